"""The accuracy that the manual reports, on the public data sets, to within two probes."""

import shutil
import tarfile

import numpy as np
import pytest

from bench import builtin, methods, sites, trials, views
from bench.results import tables
from bench.templates import GALLERY, PROBE_SETS
from fastgait import build_cache, read_walks, score
from fastgait.matchers import network
from fastgait.recognition.rule import default_rule

from .manual import hold, hold_results
from .realdata import DATA, kth_passes

pytestmark = pytest.mark.realdata
RESULTS = tables()


@pytest.fixture(scope="module")
def casia_b(tmp_path_factory):
    return methods.side_view(tmp_path_factory.mktemp("casia"))


def test_every_method_from_the_side(casia_b):
    papers = {title: rates[:3] for title, *rates in RESULTS["published-papers"].rows}
    for method in methods.METHODS:
        results = score(casia_b, method).results
        hold_results(results, RESULTS["methods"][f"`{method}`"][:3])
        assert [result.total for result in results] == [248] * 3
        assert [result.published for result in results] == papers.get(f"`{method}`", [None] * 3)


def test_the_prw_paper_as_published(tmp_path):
    cache = methods.side_view(tmp_path, ["gei", "prw-gei"], as_published=True)
    for method in ("gei", "prw-gei"):
        hold_results(score(cache, method).results, RESULTS["as-published"][f"`{method}`"][:3])


def test_the_default_methods_take_at_most_64_kb_a_sequence(tmp_path):
    summary = build_cache(sorted((DATA / "casia-b").glob("07*")), tmp_path / "c.h5")
    assert summary.cache.stat().st_size < summary.sequences * 64_000


def test_robust_and_gei_from_one_gallery_walk(casia_b, tmp_path):
    hold_results(
        methods.from_one_walk(casia_b, tmp_path), RESULTS["robust"]["CASIA-B, one gallery walk each"]
    )


@pytest.mark.parametrize("name", methods.OTHER_SETS)
def test_robust_and_gei_on_other_data_sets(name, tmp_path):
    for title, results in methods.on_other_set(name, tmp_path):
        hold_results(results, RESULTS["robust"][title], probes=1)


@pytest.fixture(scope="module")
def three_views(tmp_path_factory):
    path = tmp_path_factory.mktemp("casia") / "views.h5"
    return build_cache([DATA / "casia-b", DATA / "casia-b-oblique"], path, methods="anyview").cache


def test_anyview_at_three_views(three_views):
    for view in ("054", "090", "126"):
        column = views.VIEWS.index(view)
        for title, options in views.ONE_VIEW.items():
            recorded = [RESULTS["one-view"][f"{title}, {probes}"][column] for probes in PROBE_SETS]
            hold_results(views.at_one_view(three_views, view, **options).results, recorded)


@pytest.mark.skipif(not (DATA / "casia-b-all").is_dir(), reason="needs all 11 views")
def test_across_eleven_views(tmp_path):
    cache = views.all_views(tmp_path)
    for title, options in views.ACROSS.items():
        hold_results(views.across(cache, **options).results, RESULTS["across-views"][title][:3], probes=20)


def test_the_built_in_model_across_casia_as_views():
    for name, hits in builtin.casia_a(network.builtin(), sites.SOURCES["CASIA-A"]()):
        hold(100 * hits.mean(), RESULTS["models-on-casia"][f"CASIA-A, {name}"][0], len(hits), probes=1)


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
