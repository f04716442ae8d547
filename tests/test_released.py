"""Files that released versions stored must keep opening, with the results stored beside them."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from fastgait import Gallery, score
from fastgait.methods.method import Method
from fastgait.methods.registry import METHODS
from fastgait.simulation import Walker
from fastgait.store.files import sole_writer

RELEASED = Path(__file__).parent / "released"
RESULTS = json.loads((RELEASED / "results-1.json").read_text())


PROBES = dict(np.load(RELEASED / "probes-1.npz"))


@pytest.fixture
def gallery(tmp_path):
    return Gallery(shutil.copy(RELEASED / "gallery-1.h5", tmp_path))


def test_a_version_1_cache_scores_without_its_sources():
    scores = score(RELEASED / "cache-1.h5", list(RESULTS["cache"]))
    found = {name: [r.correct for r in scores.results if r.method == name] for name in RESULTS["cache"]}
    # These three have other matchers now.
    moved = {"masked-gei": [4, 4, 3], "aei": [4, 4, 3], "egei": [4, 3, 2]}
    assert found == RESULTS["cache"] | moved


def test_a_version_1_gallery_ranks_its_people_before_and_after_changes(gallery):
    people = {name.strip(): count for name, count in RESULTS["people"].items()}
    named = {person: name and name.strip() for person, name in RESULTS["named"].items()}
    assert gallery.people() == people
    for change in (
        lambda: gallery.enroll("new", Walker(9, seed=1).silhouettes()),
        lambda: gallery.forget("new"),
        None,
    ):
        # These are stick figures, at the edge of what the naming rule takes for a person.
        for person, name in named.items():
            (result,), (by_robust,) = (gallery.identify(PROBES[person], method=m) for m in (None, "robust"))
            assert result.match in (name, None) and name in (by_robust.candidates[0].name, None)
        assert [gallery.identify(PROBES[person])[0].match for person in "34"] == ["three", "Four"]
        # Their first versions stand in. The flow of a filmed person cannot be compared with that of masks.
        for method, left_out in (("prw-gei", set()), ("flow", {"filmed"})):
            names = [name for name, _ in gallery.identify(PROBES["4"], method=method, top=9)[0].candidates]
            assert names[0] == "Four" and set(names) == set(gallery.people()) - left_out
        assert not change or change() == 1
    assert gallery.people() == people
    with h5py.File(gallery.path) as new, h5py.File(RELEASED / "gallery-1.h5") as old:
        assert all((new["templates"][name][:2] == held[:2]).all() for name, held in old["templates"].items())


def test_a_version_1_gallery_of_lifelike_people_names_them(tmp_path):
    """One of them was filmed walking to the right, which that version did not turn."""
    gallery = Gallery(shutil.copy(RELEASED / "gallery-1-people.h5", tmp_path))
    with np.load(RELEASED / "probes-2.npz") as probes:
        names = {name: gallery.identify(masks)[0].match for name, masks in probes.items()}
    assert names == {"ana": "ana", "bo": "bo", "stranger": None}


def test_a_threshold_stored_for_a_templates_earlier_version_still_holds(gallery, monkeypatch):
    with monkeypatch.context() as patch:
        (part,) = METHODS["gei"].parts
        patch.setitem(METHODS, "gei", Method.of(part.template.stand_ins[0]))
        gallery.calibrate(method="gei", store=1e6)
    assert Gallery(gallery.path).identify(PROBES["4"], method="gei")[0].match == "Four"


def test_a_version_1_gallery_is_migrated_once_or_else_in_memory(gallery):
    with sole_writer(gallery.path, 0):
        assert gallery.identify(PROBES["3"])[0].match == "three"
    assert gallery.path.read_bytes() == (RELEASED / "gallery-1.h5").read_bytes()
    Gallery(gallery.path).people()
    migrated = gallery.path.stat().st_ino
    Gallery(gallery.path).identify(PROBES["1"])
    with h5py.File(gallery.path) as file:
        assert file.attrs["format_version"] == 3 and gallery.path.stat().st_ino == migrated


def test_a_version_2_gallery_keeps_its_people_and_thresholds(tmp_path):
    """It was made from the version 1 gallery, with two more people, and thresholds for `robust` and `gei`."""
    gallery, probes = (
        Gallery(shutil.copy(RELEASED / "gallery-2.h5", tmp_path)),
        np.load(RELEASED / "probes-2.npz"),
    )
    assert gallery.people() == {"ana": 1, "bo": 2, "one": 2, "three": 2}
    for name, masks in probes.items():
        (result,) = gallery.identify(masks)
        assert (result.match, result.threshold) == (name if name != "stranger" else None, 0.95)
    assert gallery.identify(probes["bo"], method="gei")[0].match == "bo"
    assert gallery.identify(PROBES["3"])[0].match == "three"
    with h5py.File(gallery.path) as file:
        assert file.attrs["format_version"] == 3 and "fit" not in file and len(file["walks"]) == 3
