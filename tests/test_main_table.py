"""Several models and seeds in one table, its figures, and the report's mistakes."""

import csv
import io
import json
import pickle
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fastgait
from fastgait import FastgaitError, evaluate, score
from fastgait.evaluation.metrics import holm
from fastgait.experiments.embedding_files import models

from .benchmarks import made_up
from .helpers import refusal, run

SEEDS = [f"mine-seed{seed}.npz" for seed in (1, 2, 3)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three runs of a good model, and two weak models, of which one spells its views as numbers."""
    folder, arrays = tmp_path_factory.mktemp("models"), made_up("casia-b")[0]
    random = np.random.default_rng(0)
    for name, noise in {**dict.fromkeys(SEEDS, 0.5), "weak.npz": 1.5, "alike.npz": 1.5}.items():
        own = arrays | {"embeddings": random.normal(arrays["embeddings"], noise)}
        if name == "alike.npz":
            own["views"] = own["views"].astype(int)
        order = random.permutation(len(own["views"]))
        np.savez(folder / name, **{key: value[order] for key, value in own.items()})
    return folder


@pytest.fixture(autouse=True)
def in_that_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.fixture(scope="module")
def scores(folder):
    return evaluate([folder / name for name in (*SEEDS, "weak.npz", "alike.npz")], "casia-b", against="weak")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["a.npz", "b.npz"], {"a": 1, "b": 1}),
        (["a_seed1.npz", "b.npz", "a_seed20.npz"], {"a": 2, "b": 1}),
        (["a-seed1.npz", "b-seed1.npz"], {"a-seed1": 1, "b-seed1": 1}),
        (["resnet18.npz", "resnet50.npz"], {"resnet18": 1, "resnet50": 1}),
        (["a/seed1/e.npz", "a/seed2/e.npz", "b/e.npz"], {"a/e": 2, "b/e": 1}),
        (["a/seed1.npz", "a/seed2.npz"], {"a": 2}),
        (["Ours=a.npz", "Ours=b.npz", "All=mine-*.npz"], {"Ours": 2, "All": 3}),
        ({"Ours": ["a.npz", {"embeddings": 0}], "Theirs": "mine-*.npz"}, {"Ours": 2, "Theirs": 3}),
        ([{"embeddings": 0}, {"embeddings": 0}], {"model 1": 1, "model 2": 1}),
    ],
)
def test_which_files_are_runs_of_one_model(given, expected):
    assert {name: len(runs) for name, runs in models(given).items()} == expected


def test_seeds_give_the_mean_and_deviation_of_their_own_scores(scores):
    alone = [evaluate(name, "casia-b") for name in SEEDS]
    for index, result in enumerate(scores.results[:3]):
        own = [one.results[index] for one in alone]
        rates = [one.rank1 for one in own]
        assert (result.method, [one.rank1 for one in result.runs]) == ("mine", rates)
        assert (result.rank1, result.rank1_sd) == pytest.approx((np.mean(rates), np.std(rates, ddof=1)))
        assert result.cmc == pytest.approx(np.mean([one.cmc for one in own], axis=0))
        assert result.rank1_interval[0] < result.rank1 < result.rank1_interval[1]
        assert scores.comparisons[index].difference == pytest.approx(
            result.rank1 - scores.results[3 + index].rank1
        )
    np.testing.assert_allclose(scores.matrices[0].rank1, np.mean([one.matrices[0].rank1 for one in alone], 0))
    means = [one.mean(Path(name).stem) for one, name in zip(alone, SEEDS, strict=True)]
    assert scores.overview().cells()[1][-1] == f"*{np.mean(means):.1f}±{np.std(means, ddof=1):.1f}"
    side = [one.probe_views[0].rank1["090"] for one in alone]
    assert scores.by_view().cells()[1][7] == f"*{np.mean(side):.1f}±{np.std(side, ddof=1):.1f}"
    assert set(scores.probes("mine")["method"]) == {"mine run 1", "mine run 2", "mine run 3"}
    again = pickle.loads(pickle.dumps(scores)).distances("mine run 2")
    np.testing.assert_array_equal(again["distances"], alone[1].distances()["distances"])


def test_holms_correction_rejects_what_his_procedure_does():
    assert holm([0.5, 0.001, 0.03, 0.01]) == pytest.approx([0.5, 0.004, 0.06, 0.03])
    random = np.random.default_rng(0)
    for _ in range(200):
        p_values, level, rejected = (random.random(6) ** 4).tolist(), random.random(), set()
        for step, p in enumerate(sorted(p_values)):
            if p > level / (6 - step):
                break
            rejected.add(p)
        assert {
            p for p, adjusted in zip(p_values, holm(p_values), strict=True) if adjusted <= level
        } == rejected


def test_every_row_is_tested_against_the_chosen_one(scores):
    tests = scores.comparisons
    assert [(test.first, test.second) for test in tests] == [("mine", "weak")] * 4 + [("alike", "weak")] * 4
    assert [test.p_holm for test in tests] == holm([test.p_value for test in tests])
    assert [test.p_holm < 0.05 for test in tests] == [True] * 4 + [False] * 4
    pair = evaluate("alike.npz", "casia-b", against="weak.npz").comparisons
    assert [test.p_value for test in pair] == pytest.approx([test.p_value for test in tests[4:]], abs=0.02)
    one_set, pooled = evaluate(["alike.npz", "weak.npz"], against="weak.npz").comparisons
    assert one_set.p_holm == pooled.p_holm == one_set.p_value < 1


def test_each_format_marks_the_best_and_the_significant(scores):
    rate = f"{scores.results[0].rank1:.1f}", f"{scores.results[0].rank1_sd:.1f}"
    assert "†*{}±{}".format(*rate) in str(scores)
    assert "| **{}**±{}† |".format(*rate) in scores.render("markdown")
    assert "<strong>{}</strong>±{}†".format(*rate) in scores._repr_html_()
    assert rf"\textbf{{{rate[0]}}}" in scores.render("latex") and scores.render("latex").isascii()
    header, *rows = scores.measures().cells()
    for column in ("rank-1", "mAP", "EER"):
        assert {row[0] for row in rows if "*" in row[header.index(column)]} == {"mine"}
    first = next(csv.DictReader(io.StringIO(scores.render("csv"))))
    assert (first["runs"], float(first["p_holm"])) == ("3", scores.comparisons[0].p_holm)
    assert len(json.loads(scores.render("json"))["results"][0]["runs"]) == 3


def test_cached_methods_stand_beside_files(cache):
    built_in = score(cache, "gei", match="nearest")
    found = evaluate(
        {"gei": [built_in.embeddings()] * 2},
        "casia-b",
        protocol="same-view",
        methods=["gei", "flow"],
        against="flow",
        cache=cache,
    )
    assert [row[0] for row in found.overview().rows] == ["gei", "gei (built in)", "flow"]
    assert found.mean("gei") == pytest.approx(built_in.mean("gei")) and found.results[0].rank1_sd == 0
    assert {(test.first, test.second) for test in found.comparisons} == {
        ("gei", "flow"),
        ("gei (built in)", "flow"),
    }


def test_tables_that_would_mislead_are_refused(tmp_path):
    fewer = {key: value[40:] for key, value in np.load("weak.npz").items()}
    for given, options, cause in (
        (["weak.npz", fewer], {}, "same probes and gallery in weak.npz and model 2"),
        (["A=weak.npz", "A=./weak.npz"], {}, "given twice"),
        (["weak.npz", "alike.npz"], {"name": "A"}, "NAME=FILE"),
        (["weak.npz", "alike.npz"], {"against": "week"}, r"none of the rows \(weak, alike\)"),
        (["A=none*.npz"], {}, r"none\*.npz cannot be read"),
        ([], {}, "at least one"),
    ):
        with pytest.raises(FastgaitError, match=cause):
            evaluate(given, "casia-b", **options)
    copy = Path(shutil.copy("weak.npz", tmp_path / "copy.npz"))
    found = evaluate([copy, *SEEDS[:2]], "casia-b")
    np.savez(copy, **fewer)
    with pytest.raises(FastgaitError, match="has changed"):
        found.embeddings("copy")


def test_the_command_takes_many_files(scores, tmp_path):
    files, out = ["mine=mine-*.npz", "weak.npz", "alike.npz"], tmp_path / "t.md"
    printed = run(
        "evaluate", *files, "--dataset", "casia-b", "--against", "weak", f"--save=table={out}"
    ).stdout
    assert scores.overview().text() in printed and scores.overview().markdown() in out.read_text("utf-8")
    assert "is an input" in refusal(run("evaluate", *files, f"--save=distances={SEEDS[1]}"))


def test_the_views_are_one_wide_table(scores):
    latex = scores.by_view().latex()
    assert latex.startswith(r"\begin{table*}") and latex.count(r"\begin{tabular}") == 1
    assert " & ".join(f"{view:03d}" for view in range(0, 181, 18)) + r" & mean \\" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_tables_compile_and_fit_the_page(scores, tmp_path):
    page = (
        r"\documentclass[twocolumn]{article}\begin{document}" + scores.render("latex") + "\n\\end{document}"
    )
    (tmp_path / "t.tex").write_text(page)
    command = ["pdflatex", "-halt-on-error", "t.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Overfull \\hbox" not in log and "Output written" in log


def test_figures_come_as_matplotlibs(scores):
    figure = fastgait.figure(scores)
    assert isinstance(figure, Figure) and [axes.get_title() for axes in figure.axes] == ["nm", "bg", "cl"]
    assert figure.axes[0].lines[0].get_ydata().tolist() == scores.results[0].cmc
    assert fastgait.figure(scores, "roc").axes[0].get_xscale() == "log"
    with pytest.raises(FastgaitError, match="cmc, roc, matrices"):
        fastgait.figure(scores, "curve")


def test_the_report_lists_each_wrong_probe_under_its_filters(tmp_path):
    found = evaluate("weak.npz", "casia-b")
    page = fastgait.report(found, tmp_path / "r.html").read_text("utf-8")
    options = dict(re.findall(r'<option id="(\w+)">([^<]*)', page))
    listed = {}
    for classes, cells in re.findall(r'<tr class="filtered (.*?)"><td>(.*)', page):
        condition, person, take, view, gallery_view, rank, chosen, _ = cells.split("<td>")
        assert [options[name] for name in classes.split()] == [condition, view, person]
        listed[person, take, view] = gallery_view, int(rank), chosen
    rows = pd.DataFrame(found.probes()).query("1 < rank < inf").set_index(["subject", "take", "view"])
    assert {key: rank for key, (_, rank, _) in listed.items()} == rows["rank"].groupby(
        level=[0, 1, 2]
    ).max().to_dict()
    assert set(listed.items()) <= {(r.Index, (r.gallery_view, r.rank, r.nearest)) for r in rows.itertuples()}
