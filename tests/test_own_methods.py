"""Users' methods: when their templates and thresholds are reused, and what their matchers are given."""

import json
import shutil
from dataclasses import asdict

import h5py
import numpy as np
import pytest

from fastgait import FastgaitError, Gallery, Settings, build_cache, read_walks, register_method, report, score
from fastgait.methods import own
from fastgait.methods.registry import METHODS
from fastgait.store.cache import Cache


def band(walk):
    return walk.average(walk.masks)[:20]


def widths(walk):
    """Of another length for each walk."""
    return walk.masks.sum(axis=2).astype(np.uint8)[: 3 + walk.masks.sum() % 7]


def gap(first, second):
    return np.abs(first[:3] - second[:3]).mean()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "c.h5"


@pytest.fixture
def gallery(tree, tmp_path):
    gallery = Gallery(tmp_path / "g.h5")
    for person in ("001", "002"):
        gallery.enroll(person, [tree / person / "nm-01", tree / person / "nm-02"])
    return gallery


def start_another_run(monkeypatch):
    monkeypatch.setattr(own, "_THIS_RUN", "later")
    del METHODS["band"]


def released_signature(version):
    return json.dumps({**asdict(Settings()), "version": version, "code": "0123456789abcdef"})


def test_templates_are_reused_only_under_a_version(tree, path):
    computed = []
    for version in ("", "", "1", "1", "2"):
        register_method("band", lambda walk: band(walk), version=version)
        computed.append(build_cache(tree, path, methods="band").computed)
    assert computed == [20, 20, 20, 0, 20]
    register_method("band", band, version="3")
    with pytest.raises(FastgaitError, match="has changed"):
        score(path)


def test_templates_without_a_version_are_scored_quietly_only_for_the_function_that_made_them(
    tree, path, monkeypatch, caplog
):
    register_method("band", band)
    expected = score(build_cache(tree, path, methods="band").cache).results
    register_method("band", band, matcher="cosine")
    assert score(path).results and not caplog.text
    register_method("band", lambda walk: 2 * band(walk))
    with pytest.raises(FastgaitError, match="has changed"):
        score(path)
    start_another_run(monkeypatch)
    register_method("band", band)
    assert score(path).results == expected and "without a version" in caplog.text


@pytest.mark.parametrize("version", ["", "1"])
def test_a_released_cache_scores_a_users_templates_without_its_sources(tree, path, version):
    register_method("band", band, version=version)
    expected = score(build_cache(tree, path, methods="band").cache).results
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 1
        file["templates/band"].attrs["signature"] = np.bytes_(released_signature(version))
    shutil.rmtree(tree)
    assert score(path).results == expected


def test_a_threshold_outlasts_its_function_only_under_a_version(gallery, tree, monkeypatch):
    gains, clip = np.ones(100), tree / "002/nm-02"
    register_method("band", lambda walk: band(walk) * gains)
    gallery.calibrate(method="band", store=1e6)
    assert gallery.identify(clip, method="band")[0].threshold == 1e6
    gains[50] = 2
    with pytest.raises(FastgaitError, match="changed since its threshold"):
        gallery.identify(clip, method="band")
    gains[50] = 1
    start_another_run(monkeypatch)
    register_method("band", band)
    with pytest.raises(FastgaitError, match="no version"):
        gallery.identify(clip, method="band")
    register_method("band", band, version="1")
    gallery.calibrate(method="band", store=1e5)
    register_method("band", lambda walk: band(walk), version="1")
    assert gallery.identify(clip, method="band")[0].threshold == 1e5


@pytest.mark.parametrize("version", ["", "1"])
def test_a_released_threshold_serves_but_not_silently_without_a_version(gallery, tree, version, caplog):
    with h5py.File(gallery.path, "r+") as file:
        header = json.loads(file.attrs["header"]) | {"thresholds": {"band": [7, released_signature(version)]}}
        file.attrs["header"] = np.bytes_(json.dumps(header))
    register_method("band", band, version=version)
    assert Gallery(gallery.path).identify(tree / "002/nm-02", method="band")[0].threshold == 7
    assert ("calibrate again" in caplog.text) == (not version)
    register_method("band", band, version="2")
    with pytest.raises(FastgaitError, match="changed since its threshold"):
        Gallery(gallery.path).identify(tree / "002/nm-02", method="band")


def test_templates_of_varying_length_are_cached_and_scored_by_their_distance(tree, path, tmp_path):
    register_method("widths", widths, distance=gap, version="1")
    build_cache(tree, path, methods="widths")
    assert build_cache(tree, path, methods=["widths", "gei"]).computed == 20
    made = {clip.parts[-2:]: widths(read_walks(clip)[0]) for clip in sorted(tree.glob("*/*"))}
    with Cache(path) as cache:
        assert all(map(np.array_equal, cache.templates("widths", range(20)), made.values()))
    assert len({len(template) for template in made.values()}) > 2
    scores = score(path, ["widths", "gei+widths"])
    found = scores.distances("widths")
    for row, *probe in zip(found["distances"], found["probe_labels"], found["probe_types"], strict=True):
        for distance, person in zip(row, found["gallery_labels"], strict=True):
            enrolled = [made[person, f"nm-0{take}"].astype(float) for take in "1234"]
            assert distance == pytest.approx(min(gap(made[tuple(probe)], one) for one in enrolled))
    with pytest.raises(FastgaitError, match="no embeddings"):
        scores.embeddings("widths")
    with pytest.raises(FastgaitError, match="mean"):
        score(path, "widths", match="mean")
    register_method("widths", widths, distance=lambda a, b: 1 / (1 + gap(a, b)), version="1")
    assert "chosen: " in report(path, tmp_path / "r.html", methods="widths").read_text()


def test_varying_templates_are_checked_repaired_and_carried(tree, path):
    register_method("widths", widths, distance=gap, version="1")
    expected = score(build_cache(tree, path, methods="widths").cache).results
    with h5py.File(path, "r+") as file:
        file["templates/widths"][5] ^= 1
    with pytest.raises(FastgaitError, match="checksum"):
        score(path)
    assert build_cache(tree, path, methods="widths").computed == 1
    method = METHODS.pop("widths")
    build_cache(tree, path, methods="gei")
    METHODS["widths"] = method
    assert score(path, "widths").results == expected


def test_a_gallery_matches_by_a_distance(gallery, tree):
    register_method("widths", widths, distance=gap, version="1")
    nearest, other = gallery.identify(tree / "002/nm-02", method="widths")[0].candidates
    assert (nearest.name, nearest.distance) == ("002", 0) and other.distance > 0
    assert gallery.calibrate(method="widths").own_passes == 4
    register_method("widths", widths)
    with pytest.raises(FastgaitError, match="one shape"):
        gallery.identify(tree / "002/nm-02", method="widths")


@pytest.mark.parametrize("value", [np.nan, -1, None, [1, 2]])
def test_a_distance_must_be_a_number(gallery, tree, value):
    register_method("widths", widths, distance=lambda a, b: value)
    with pytest.raises(FastgaitError, match="one finite number"):
        gallery.identify(tree / "002/nm-02", method="widths")


@pytest.mark.parametrize(("function", "distance"), [(band, None), (widths, gap)])
def test_a_matcher_gets_views_and_templates_in_their_own_shape(gallery, tree, path, function, distance):
    seen = []

    class Rows:
        def fit(self, templates, people, views):
            seen.append((templates[0].ndim, people.tolist(), set(views)))

        def embed(self, templates, views):
            seen.append((len(templates), len(views), set(views)))
            return [template.mean(axis=0) for template in templates]

    register_method("mine", function, matcher=Rows(), distance=distance)
    assert score(build_cache(tree, path, methods="mine").cache).results
    assert seen == [(2, [0] * 4 + [1] * 4, {"090"}), (8, 8, {"090"}), (12, 12, {"090"})]
    assert gallery.identify(tree / "002/nm-02", method="mine")[0].candidates
    assert seen[-1] == (1, 1, {""})
