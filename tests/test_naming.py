"""The naming rule, on simulated people whom neither it nor the built-in model has seen."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from fastgait import Walk
from fastgait.gallery.roster import describe_walks
from fastgait.recognition.grouping import average_linkage, group
from fastgait.recognition.naming import Namer
from fastgait.recognition.rule import default_rule
from fastgait.simulation import Camera, Faults, Site, Walker

MASKS = Faults(blur=0.7, thickness=0.3, roughness=0.1, hard=True, specks=2)
PEOPLE = np.arange(24)


def filmed(person, take, view=90):
    return Site(Camera(view, pixels=70, size=(110, 200)), MASKS, seconds=1.6).walk(
        Walker(person, take, seed=5)
    )


@pytest.fixture(scope="module")
def passes():
    takes = {
        "enrolled": ("nm-1", 90),
        "again": ("nm-2", 90),
        "turned": ("nm-3", 60),
        "turned again": ("nm-4", 60),
    }
    return {
        name: describe_walks([filmed(person, *take) for person in PEOPLE]) for name, take in takes.items()
    }


def names(verdicts):
    return np.array([verdict.match or "" for verdict in verdicts])


@pytest.mark.parametrize("size", [1, 3, 12])
def test_own_people_are_named_and_strangers_are_not(passes, size):
    own, strangers = [], []
    for enrolled in np.split(PEOPLE, 24 // size):
        found = names(Namer(passes["enrolled"][enrolled], enrolled.astype(str)).decide(passes["again"]))
        own += list(found[enrolled] == enrolled.astype(str))
        strangers += list(np.delete(found, enrolled) != "")
    assert np.mean(own) > 0.9 and np.mean(strangers) < 0.01


def test_the_confidence_follows_the_distance_and_top_changes_neither(passes):
    namer = Namer(passes["enrolled"][:12], PEOPLE[:12].astype(str))
    few, many = (namer.decide(passes["turned"], top=top) for top in (1, 12))
    assert [(v.match, v.confidence, v.candidates[0]) for v in few] == [
        (v.match, v.confidence, v.candidates[0]) for v in many
    ]
    assert [bool(v.match) for v in few] == [v.confidence >= default_rule().confidence for v in few]
    assert any(v.match for v in few) and max(v.confidence for v in few[12:]) < 0.99


def test_someone_who_alone_was_filmed_from_another_angle_captures_no_strangers(passes):
    enrolled = type(passes["enrolled"]).joined([passes["enrolled"][1:12], passes["turned"][:1]])
    found = names(Namer(enrolled, np.r_[1:12, 0].astype(str)).decide(passes["turned again"]))
    assert found[0] == "0" and not any(found[12:])


def test_what_is_no_walker_is_unknown_with_the_reason():
    bars = np.zeros((40, 128, 100), np.uint8)
    for index, frame in enumerate(bars):
        frame[:, 30 - index % 8 : 70 + index % 8] = 255
    described = describe_walks([Walk(bars, np.arange(40) / 25, np.arange(40))])
    (verdict,) = Namer(described, ["ana"]).decide(described, threshold=1e6)
    assert verdict.match is None and verdict.confidence is None and "too" in verdict.reason


def test_a_tracks_passes_pool_their_evidence_unless_the_person_changes(passes):
    namer, walk = Namer(passes["enrolled"][:12], PEOPLE[:12].astype(str)), filmed(3, "nm-5")
    short = describe_walks([Walk(walk.silhouettes[:18], walk.times[:18], walk.numbers[:18])])
    joined = type(short).joined
    assert "too short" in namer.decide_track(short).reason
    assert namer.decide_track(joined([passes["again"][3:4], short])).match == "3"
    changed = [namer.decide_track(passes["again"][[3, stranger]]).match for stranger in PEOPLE[12:]]
    assert changed == [None] * 12


def test_passes_are_grouped_by_person_but_not_if_seen_at_once(passes):
    both = type(passes["again"]).joined([passes["enrolled"][:12], passes["again"][:12]])
    first, second = group(both, default_rule()).reshape(2, 12)
    assert (
        first.tolist() == [*range(12)]
        and (second == first).sum() >= 11
        and (second[second != first] >= 12).all()
    )
    assert len(set(group(both, default_rule(), np.ones((24, 24), bool)))) == 24


@given(st.integers(0, 999), st.integers(2, 25), st.floats(0.2, 0.8))
def test_average_linkage_matches_scipys(seed, count, threshold):
    distances = np.random.default_rng(seed).random(count * (count - 1) // 2)
    ours = average_linkage(-squareform(distances), np.ones((count, count)), -threshold)
    theirs = fcluster(linkage(distances, "average"), threshold, "distance")
    np.testing.assert_array_equal(ours[:, None] == ours, theirs[:, None] == theirs)
