import csv
import io
import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest

import fastgait
from fastgait import FastgaitError, Settings, build_cache, score, sweep
from fastgait.methods.registry import METHODS

from .helpers import write_dataset


def rates(scores):
    return {result.probe: result.rank1 for result in scores.results}


def test_every_method_recognises_normal_walks(cache):
    scores = score(cache, "all")
    assert {result.method for result in scores.results} == set(METHODS) - {"prw-sweep"}
    assert all(result.total == 16 and result.published is None for result in scores.results)
    assert all(result.rank1 >= 75 for result in scores.results if result.probe == "nm")


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """Among eight people every method is nearly perfect. These are enough to tell methods apart."""
    folder = tmp_path_factory.mktemp("crowd")
    write_dataset(folder / "walks", 24)
    return build_cache(folder / "walks", folder / "c.h5", methods=["gei", "prw-gei", "robust"]).cache


def test_robust_leads_and_gei_trails(crowd):
    scores = score(crowd, ["gei", "prw-gei", "robust"])
    assert scores.mean("robust") >= scores.mean("prw-gei") > scores.mean("gei")


def test_lambda_one_is_the_mii_alone(cache):
    assert rates(score(cache, "flow", fusion_lambda=1)) == rates(score(cache, "mii"))


def test_limiting_subjects_changes_no_probes_result(cache):
    halves = [score(cache, "gei+robust", subjects=subjects).results for subjects in ("001-003,8", "4-7")]
    whole = score(cache, "gei+robust").results
    assert [(a.correct + b.correct, a.total + b.total) for a, b in zip(*halves, strict=True)] == [
        (r.correct, r.total) for r in whole
    ]


@pytest.mark.parametrize(
    ("parameter", "method", "option"),
    [("lambda", "flow", "fusion_lambda"), ("dimension", "prw-gei", "dimension")],
)
def test_sweeps_equal_single_scores(parameter, method, option, cache):
    swept = sweep(parameter, cache)
    for index in (0, 1, -1):
        single = score(cache, method, **{option: swept.values[index]})
        assert rates(single) == {probe: values[index] for probe, values in swept.rank1.items()}


def test_the_psi_sweep_equals_building_with_that_threshold(cache, walkers, tmp_path):
    swept = sweep("psi", cache)
    build_cache(walkers, tmp_path / "c.h5", methods="prw-gei", settings=Settings(psi_threshold=200))
    assert rates(score(tmp_path / "c.h5")) == {
        probe: values[swept.values.index(200)] for probe, values in swept.rank1.items()
    }


def test_a_paired_test_reports_the_difference(crowd):
    scores = score(crowd, compare=("robust", "gei"))
    overall = scores.comparisons[-1]
    assert overall.difference == pytest.approx(scores.mean("robust") - scores.mean("gei"))
    assert overall.interval[0] > 0 and overall.p_value < 0.2


@pytest.fixture(scope="module")
def two_views(walkers, tmp_path_factory):
    """Subjects 071-074 train. 078 has no gallery at view 054."""
    root = tmp_path_factory.mktemp("views")
    for folder in walkers.glob("*/*/090"):
        subject, take = 70 + int(folder.parts[-3]), folder.parts[-2]
        for view in ("054", "090"):
            if (subject, view) != (78, "054") or take > "nm-04" or take < "nm":
                shutil.copytree(folder, root / f"{subject:03d}" / take / view)
    build_cache(root, root / "c.h5", methods=["gei", "robust"])
    return root / "c.h5"


def test_cross_view_pools_the_off_diagonal_and_counts_unenrolled_probes_as_misses(two_views):
    scores = score(two_views, "robust", protocol="cross-view")
    normal, matrix = scores.results[0], scores.matrices[0]
    assert (normal.correct, normal.total, normal.no_gallery_entry) == (14, 16, 2)
    assert matrix.rank1 == [[75, 100], [75, 100]] and matrix.mean_without_diagonal == 87.5
    assert "no gallery entry for their subject, counted as misses: 6" in str(scores)


def test_same_view_takes_the_side_view(two_views):
    assert score(two_views, "gei").settings["views"] == ["090"]
    with pytest.raises(FastgaitError, match="054, 090"):
        score(two_views, view="126")


NASTY = '=<b>&$\\x_|{"%\x1b[31m'


@pytest.fixture(scope="module")
def nasty(walkers, tmp_path_factory):
    """Odd text in every label, and the last two people's probes swapped so that there are mistakes."""
    manifest = tmp_path_factory.mktemp("nasty") / "clips.csv"
    with manifest.open("w") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "subject", "take", "view", "role"])
        for person, shown in ((1, 1), (2, 3), (3, 2)):
            writer.writerow(
                [walkers / f"00{person}/nm-01/090", f"{NASTY}{person}", f"{NASTY}a", NASTY, "gallery"]
            )
            writer.writerow([walkers / f"00{shown}/nm-05/090", f"{NASTY}{person}", f"{NASTY}b", NASTY, NASTY])
    build_cache(manifest, manifest.with_suffix(".h5"))
    return manifest.with_suffix(".h5")


def test_formats_keep_text_as_text_and_carry_the_settings(nasty):
    scores = score(nasty, "robust")
    assert json.loads(scores.render("json"))["results"][0]["probe"] == NASTY
    (row,) = csv.DictReader(io.StringIO(scores.render("csv")))
    assert row["probe"].startswith("'=") and (row["correct"], row["total"]) == ("1", "3")
    assert r"=\<b\>\&\$\\x\_\|" in scores.render("markdown")
    assert r"=\textless{}b\textgreater{}\&\$\textbackslash{}x\_\textbar{}\{" in scores.render("latex")
    for format in ("table", "json", "csv", "markdown", "latex"):
        text = scores.render(format)
        assert fastgait.__version__ in text and "balanced" in text and "\x1b" not in text


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def images(self):
        return [attributes for tag, attributes in self.tags if tag == "img"]


def test_the_report_is_self_contained_and_escapes_names(nasty, tmp_path):
    page = Page(fastgait.report(nasty, tmp_path / "r.html"))
    assert not {"b", "script", "link"} & {tag for tag, _ in page.tags}
    assert all(image["src"].startswith("data:") for image in page.images())
    assert sum(image["alt"].startswith("chosen") for image in page.images()) >= 2
    assert (tmp_path / "r.html").stat().st_mode & 0o077 == 0
    assert len(Page(fastgait.report(nasty, tmp_path / "r.html", templates=False)).images()) == 3


def test_the_report_shows_view_matrices(two_views, tmp_path):
    described = [image["alt"] for image in Page(fastgait.report(two_views, tmp_path / "r.html")).images()]
    assert described[:3] == ["CMC curves", "ROC curves", "View matrices"]


def test_a_gallery_of_one_walk_of_one_person_can_be_scored(tree, tmp_path):
    build_cache([tree / "001/nm-01", tree / "001/nm-05"], tmp_path / "c.h5", methods="all")
    assert np.all([(r.correct, r.equal_error_rate) == (1, None) for r in score(tmp_path / "c.h5").results])
    assert Page(fastgait.report(tmp_path / "c.h5", tmp_path / "r.html", "flow")).images()


def test_methods_score_the_same_together_as_alone(cache):
    together = score(cache, ["flow", "tm", "gei", "mii", "gei+robust"]).results
    assert list(dict.fromkeys(result.method for result in together)) == [
        "flow",
        "tm",
        "gei",
        "mii",
        "gei+robust",
    ]
    for method in ("flow", "tm", "mii", "gei+robust"):
        alone = score(cache, method).results
        assert [r.cmc for r in together if r.method == method] == [r.cmc for r in alone]


def test_the_report_pictures_templates_of_varying_length(tree, tmp_path):
    def widths(walk):
        return walk.masks.sum(axis=(1, 2))

    # The farthest is taken for the nearest, so that there are mistakes.
    fastgait.register_method("widths", widths, distance=lambda a, b: 1 / (1 + abs(a.mean() - b.mean())))
    build_cache(tree, tmp_path / "c.h5", methods="widths")
    described = [
        image["alt"] for image in Page(fastgait.report(tmp_path / "c.h5", tmp_path / "r.html")).images()
    ]
    assert any(text.startswith("chosen") and text.endswith("view 090") for text in described)
