"""Files that released versions stored must keep opening, with the results stored beside them."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from fastgait import Gallery, score
from fastgait.simulation import Walker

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


def test_a_version_1_gallery_names_its_people_before_and_after_changes(gallery):
    people = {name.strip(): count for name, count in RESULTS["people"].items()}
    named = {person: name and name.strip() for person, name in RESULTS["named"].items()}
    assert gallery.people() == people
    for change in (
        lambda: gallery.enroll("new", Walker(9).silhouettes()),
        lambda: gallery.forget("new"),
        None,
    ):
        assert {person: gallery.identify(PROBES[person])[0].match for person in named} == named
        # Their first versions stand in. The flow of a filmed person cannot be compared with that of masks.
        for method, left_out in (("prw-gei", set()), ("flow", {"filmed"})):
            names = [name for name, _ in gallery.identify(PROBES["4"], method=method, top=9)[0].candidates]
            assert names[0] == "Four" and set(names) == set(gallery.people()) - left_out
        assert not change or change() == 1
    assert gallery.people() == people
    with h5py.File(gallery.path) as new, h5py.File(RELEASED / "gallery-1.h5") as old:
        assert new.attrs["format_version"] == 2
        assert all((new["templates"][name][:2] == held[:2]).all() for name, held in old["templates"].items())
