"""The accuracy that the manual reports, on the public data sets, to within two probes."""

import shutil
import tarfile

import numpy as np
import pytest

from fastgait import build_cache, read_walks, score

from .manual import hold, hold_results, rows
from .realdata import DATA, kth_passes

pytestmark = pytest.mark.realdata
PROBE_SETS = "nm", "bg", "cl"


@pytest.fixture(scope="module")
def casia_b(tmp_path_factory):
    methods = [*rows("docs/methods.md", "Published"), "robust"]
    return build_cache(DATA / "casia-b", tmp_path_factory.mktemp("casia") / "b.h5", methods=methods).cache


def test_the_papers_methods(casia_b):
    for method, (ours, _, theirs, _) in rows("docs/methods.md", "Published").items():
        scores = score(casia_b, method)
        hold_results(scores, ours)
        assert [result.total for result in scores.results] == [248] * 3
        assert [result.published for result in scores.results] == (theirs or [None] * 3)


def test_the_default_methods_take_at_most_64_kb_a_sequence(tmp_path):
    summary = build_cache(sorted((DATA / "casia-b").glob("07*")), tmp_path / "c.h5")
    assert summary.cache.stat().st_size < summary.sequences * 64_000


def test_robust_from_the_side(casia_b, tmp_path):
    table, own = rows("docs/robust.md", "Probes"), tmp_path / "one.toml"
    hold_results(score(casia_b, "robust"), table["CASIA-B 090, 124 subjects"][1])
    own.write_text(
        '[casia-b.protocols.one]\ngallery = ["nm-01"]\nprobes = { all = ["nm-0[56]", "bg-*", "cl-*"] }'
    )
    scores = score(casia_b, "robust", protocol="one", datasets_file=own)
    hold_results(scores, table["the same, with nm-01 as the only gallery walk"][1])


@pytest.mark.parametrize(
    ("archive", "name"),
    [("casia-a.tar.gz", "CASIA-A, side view, 20 subjects"), ("casia-c.zip", "CASIA-C, 10 subjects")],
)
def test_robust_and_gei_on_other_data_sets(archive, name, tmp_path):
    build_cache(DATA / archive, tmp_path / "c.h5", methods=["gei", "robust"])
    for method, published in zip(("robust", "gei"), rows("docs/robust.md", "Probes")[name][1:], strict=True):
        hold_results(score(tmp_path / "c.h5", method), published, probes=1)


@pytest.fixture(scope="module")
def three_views(tmp_path_factory):
    path = tmp_path_factory.mktemp("casia") / "views.h5"
    return build_cache(
        [DATA / "casia-b", DATA / "casia-b-oblique"], path, methods=["robust", "anyview"]
    ).cache


def test_at_and_among_three_views(three_views):
    at_one, among = rows("docs/anyview.md", "| View"), rows("docs/anyview.md", "Means")
    for view in (54, 90, 126):
        published = [at_one[probes][view // 18][0] for probes in PROBE_SETS]
        hold_results(score(three_views, "anyview", view=f"{view:03d}"), published)
        hold_results(score(three_views, "robust", view=f"{view:03d}"), published)
    for method, name in (
        ("anyview", "anyview among 054, 090 and 126 alone"),
        ("robust", "robust among those three"),
    ):
        hold_results(score(three_views, method, protocol="cross-view"), among[name][0])


@pytest.mark.skipif(not (DATA / "casia-b-all").is_dir(), reason="needs all 11 views")
def test_across_eleven_views(tmp_path):
    cache = build_cache(DATA / "casia-b-all", tmp_path / "c.h5", methods=["robust", "anyview"]).cache
    table = np.array(list(rows("docs/anyview.md", "Probe view").values()))[:, :, 0]
    ours = score(cache, "anyview", protocol="cross-view")
    hold([list(means.rank1.values()) for means in ours.probe_views], table[:, :11], 1000)
    hold_results(ours, table[:, 11])
    hold_results(score(cache, "robust", protocol="cross-view"), table[:, 12])


def test_raw_frames_build_at_every_view_and_agree_with_pretreated_ones(casia_b, tmp_path):
    assert build_cache(DATA / "casia-b-raw", tmp_path / "raw.h5", methods="gei").sequences == 330
    for subject in ("068", "104"):
        with tarfile.open(DATA / "casia-b-raw" / f"{subject}.tar.gz") as archive:
            wanted = [entry for entry in archive if "nm-05-090" in entry.name or "nm-06-090" in entry.name]
            archive.extractall(tmp_path / "probes", wanted, filter="data")
    mixed = shutil.copy(casia_b, tmp_path / "mixed.h5")
    assert len(build_cache(tmp_path / "probes", mixed).conflict) == 4
    results = score(
        mixed, ["gei", "geni", "aei", "prw-gei", "flow", "robust", "wagg-nixon"], subjects="068,104"
    ).results
    assert [result.correct for result in results if result.probe == "nm"] == [4] * 7


def test_kth_passes_are_found_whole():
    for video, passes in kth_passes().items():
        walks = read_walks(video)
        for first, last in passes:
            (walk,) = [
                walk for walk in walks if first - 5 <= walk.numbers[0] and walk.numbers[-1] <= last + 5
            ]
            assert len(walk) > 0.3 * (last - first) and walk.is_side_view
