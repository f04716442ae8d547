"""The accuracy that the manual reports, on the public data sets, to within two probes."""

import shutil
import tarfile

import numpy as np
import pytest

from bench import builtin, sites, trials
from bench.templates import GALLERY
from fastgait import build_cache, read_walks, score
from fastgait.matchers import network
from fastgait.recognition.rule import default_rule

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


def test_the_prw_paper_as_published(tmp_path):
    methods, table = ["gei", "prw-gei"], rows("docs/methods.md", "Rank-1, as published")
    cache = build_cache(DATA / "casia-b", tmp_path / "c.h5", methods=methods, as_published=True).cache
    for method in methods:
        hold_results(score(cache, method), np.ravel(table[method][:3]))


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
    return build_cache([DATA / "casia-b", DATA / "casia-b-oblique"], path, methods="anyview").cache


def test_anyview_at_three_views(three_views):
    table = rows("docs/anyview.md", "| View")
    for view in (54, 90, 126):
        built_in, fitted = (
            [table[f"{name}, {probes}"][view // 18][0] for probes in PROBE_SETS]
            for name in ("Built-in", "Fitted on the gallery")
        )
        hold_results(score(three_views, "anyview", view=f"{view:03d}"), fitted)
        hold_results(score(three_views, model="builtin", view=f"{view:03d}"), built_in)


@pytest.mark.skipif(not (DATA / "casia-b-all").is_dir(), reason="needs all 11 views")
def test_across_eleven_views(tmp_path):
    cache = build_cache(DATA / "casia-b-all", tmp_path / "c.h5", methods=["robust", "anyview"]).cache
    table = rows("docs/anyview.md", "Across 11 views")
    for name, options in (
        ("Built-in", {"model": "builtin"}),
        ("Trained", {}),
        ("robust, trained", {"methods": "robust"}),
    ):
        scores = score(cache, **{"methods": "anyview"} | options, protocol="cross-view")
        hold_results(scores, np.ravel(table[name][:3]), probes=20)


def test_the_built_in_model_across_casia_as_views():
    table = rows("docs/anyview.md", "Gallery and probes")
    for name, hits in builtin.casia_a(network.builtin(), sites.SOURCES["CASIA-A"]()):
        hold([100 * hits.mean()], table[f"CASIA-A, {name}"][0], len(hits), probes=1)


def strangers_and_own(enrolled, probes):
    """The shares that the shipped rule names: of strangers at the worst size, and of own normal walks."""
    found = trials.outcomes(trials.Trial("", "", enrolled, probes), default_rule())
    usual = found[~np.isin(found.takes.astype("U2"), ["bg", "cl"])]
    return found.strangers_named(default_rule()).max(), usual.named(default_rule()).mean()


def test_strangers_stay_unknown_among_people_who_set_nothing():
    passes = sites.from_data_set(
        *(
            DATA / folder / f"{subject:03d}.tar.gz"
            for folder in ("casia-b", "casia-b-oblique")
            for subject in range(63, 125)
        )
    )
    side, enrolled = trials.side_of(passes, None), np.isin(passes.takes, GALLERY)
    for home, tried, least in (("090", "090", 0.9), ("054", "054", 0.9), ("090", "126", 0.25)):
        strangers, own = strangers_and_own(
            side[enrolled & (passes.scenes == home)], side[~enrolled & (passes.scenes == tried)]
        )
        assert strangers <= 0.01 and own >= least, (home, tried)


def test_one_second_from_a_phone_names_its_person_and_no_other():
    side = trials.side_of(sites.phone(), None)
    strangers, own = strangers_and_own(side, side)
    assert strangers == 0 and own >= 0.8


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


@pytest.mark.usefixtures("with_model")
def test_kth_indoors_is_named_and_ranked_from_outdoors():
    videos = sites.videos(sorted(DATA.glob("kth/*_d[14]_*.avi")), "person")
    passes = sites.Passes.of(((name[6:8], name[17:19], take), walk) for name, take, walk in videos)
    model, indoors, side = network.builtin(), passes.scenes == "d4", trials.side_of(passes, None)
    assert builtin.hits(model, passes, model.embed(passes.templates), ~indoors, indoors).mean() >= 0.9
    strangers, own = strangers_and_own(side[indoors], side[indoors])
    assert strangers <= 0.01 and own >= 0.8 and strangers_and_own(side[~indoors], side[indoors])[0] <= 0.01
