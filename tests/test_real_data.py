"""The accuracy that the docs report, on the public data sets."""

import shutil
import tarfile

import av
import numpy as np
import pytest

from bench.calibrate import MIXES, mixed_rates, side_view_rates
from bench.templates import Walks
from fastgait import build_cache, read_walks, score, segment
from fastgait.methods import robust

from .realdata import DATA, kth_passes

pytestmark = pytest.mark.realdata


@pytest.fixture(scope="module")
def casia_b(tmp_path_factory):
    path = tmp_path_factory.mktemp("casia") / "b.h5"
    build_cache(
        DATA / "casia-b", path, methods=["gei", "geni", "aei", "prw-gei", "flow", "robust", "wagg-nixon"]
    )
    return path


def test_the_papers_rates_are_reached(casia_b):
    expected = {
        "prw-gei": [246, 229, 122],
        "flow": [244, 204, 137],
        "tm": [232, 195, 92],
        "gei": [247, 181, 56],
        "geni": [245, 218, 96],
        "aei": [233, 226, 157],
        "masked-gei": [239, 214, 112],
        "egei": [246, 225, 43],
        "wagg-nixon": [242, 120, 51],
        "robust": [248, 248, 246],
    }
    results = score(casia_b, expected).results
    assert all(result.total == 248 for result in results) and all(result.published for result in results[:21])
    np.testing.assert_allclose(
        np.reshape([result.correct for result in results], (-1, 3)), list(expected.values()), atol=2
    )
    assert casia_b.stat().st_size < 1240 * 64_000


@pytest.fixture(scope="module")
def three_views(tmp_path_factory):
    path = tmp_path_factory.mktemp("casia") / "views.h5"
    return build_cache([DATA / "casia-b", DATA / "casia-b-oblique"], path, methods="robust").cache


def test_one_gallery_walk_a_person(casia_b, tmp_path):
    own = tmp_path / "one.toml"
    own.write_text(
        '[casia-b.protocols.one]\ngallery = ["nm-01"]\nprobes = { all = ["nm-0[56]", "bg-*", "cl-*"] }'
    )
    (result,) = score(casia_b, "robust", protocol="one", datasets_file=own).results
    assert result.total == 744 and result.total - result.correct <= 12


def test_robust_at_and_across_other_views(three_views):
    assert min(score(three_views, view=view).mean("robust") for view in ("054", "126")) >= 95.5
    assert (
        np.array([result.rank1 for result in score(three_views, protocol="cross-view").results])
        >= [96, 92, 75]
    ).all()


@pytest.mark.parametrize("archive", ["casia-a.tar.gz", "casia-c.zip"])
def test_robust_is_no_worse_than_gei_elsewhere(archive, tmp_path):
    build_cache(DATA / archive, tmp_path / "c.h5", methods=["gei", "robust"])
    gei, robust = (
        [result.correct for result in score(tmp_path / "c.h5", method).results]
        for method in ("gei", "robust")
    )
    assert (np.array(robust) >= gei).all()


def test_raw_frames_build_at_every_view_and_agree_with_pretreated_ones(casia_b, tmp_path):
    assert build_cache(DATA / "casia-b-raw", tmp_path / "raw.h5", methods="gei").sequences == 330
    for subject in ("068", "104"):
        with tarfile.open(DATA / "casia-b-raw" / f"{subject}.tar.gz") as archive:
            wanted = [entry for entry in archive if "nm-05-090" in entry.name or "nm-06-090" in entry.name]
            archive.extractall(tmp_path / "probes", wanted, filter="data")
    mixed = shutil.copy(casia_b, tmp_path / "mixed.h5")
    assert len(build_cache(tmp_path / "probes", mixed).conflict) == 4
    normal = [result for result in score(mixed, subjects="068,104").results if result.probe == "nm"]
    assert [result.correct for result in normal] == [4] * 7


def test_strangers_are_rejected_and_enrolled_people_named(three_views):
    walks = Walks.cached(three_views, robust.METHOD)
    for size, coats in ((1, 0.55), (3, 0.55), (31, 0.8)):
        strangers, _, normal, _, coat = side_view_rates(walks, size)
        assert strangers <= 0.02 and normal >= 0.9 and coat >= coats
    for mix in MIXES:
        _, worst_view, normal = mixed_rates(walks, mix, 10, 12)
        assert worst_view <= 0.02 and normal >= 0.9


def test_weizmann_masks():
    overlaps = []
    for name, truth in np.load(DATA / "weizmann" / "masks.npz").items():
        with av.open(DATA / "weizmann" / f"{name}.avi") as video:
            found = segment(np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]))[
                : len(truth)
            ]
        overlaps.append(np.mean((found & truth).sum(axis=(1, 2)) / (found | truth).sum(axis=(1, 2))))
    assert np.mean(overlaps) >= 0.86


def test_kth_passes_are_found_and_named(tmp_path):
    for video, passes in kth_passes().items():
        walks = read_walks(video)
        for first, last in passes:
            assert sum(first - 5 <= walk.numbers[0] and walk.numbers[-1] <= last + 5 for walk in walks) == 1
    build_cache(DATA / "kth", tmp_path / "c.h5", methods="robust")
    rates = {result.probe: result.rank1 for result in score(tmp_path / "c.h5").results}
    assert rates["d1"] >= 95 and rates["d4"] >= 50
