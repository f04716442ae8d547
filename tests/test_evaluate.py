"""Users' own models under the benchmarks' protocols."""

import hashlib
import json
import pickle
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import fastgait
from fastgait import FastgaitError, evaluate, kernels, score
from fastgait.evaluation import tally
from fastgait.matchers import packed

from .benchmarks import made_up
from .helpers import refusal, run
from .manual import examples

# What OpenGait's evaluator (commit 0efafd4) gave for `made_up`, by data set, protocol, metric and seed.
AGREED = json.loads(Path(__file__).with_name("agreed.json").read_text())


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def measure(result, name):
    named = {"mAP": result.mean_average_precision, "mINP": result.mean_inverse_negative_penalty}
    return named[name] if name in named else result.cmc[int(name.removeprefix("rank-")) - 1]


def rates(scores):
    return [result.rank1 for result in scores.results]


@pytest.mark.parametrize("case", AGREED)
def test_protocols_agree_with_opengait(case):
    dataset, protocol, metric, seed = case.split()
    arrays, partition = made_up(dataset, int(seed))
    Path("split.json").write_text(json.dumps(partition))
    scores = evaluate(arrays, dataset, protocol=protocol, metric=metric, partition="split.json")
    for name, expected in AGREED[case].items():
        assert [measure(result, name) for result in scores.results] == pytest.approx(expected, abs=0.01)


def test_the_grew_submission_is_opengaits():
    np.savez("e.npz", **made_up("grew")[0])
    assert run("evaluate", "e.npz", "--dataset", "GREW", "--submission", "s.csv").returncode == 0
    assert hashlib.sha256(Path("s.csv").read_text().encode()).hexdigest().startswith("8f95bfd081cc9148")
    assert "--submission" in refusal(
        run("evaluate", "e.npz", "--dataset", "grew", "--protocol", "submission")
    )


def test_small_blocks_and_sampled_impostors_change_little(monkeypatch):
    arrays = made_up("ou-mvlp")[0]
    whole = evaluate(arrays, "ou-mvlp").results[0]
    for name, value in (("_PAIRS_COMPARED", 3000), ("_PAIRS_RANKED", 500), ("MOST_IMPOSTORS", 15_000)):
        monkeypatch.setattr(tally, name, value)
    parts = evaluate(arrays, "ou-mvlp").results[0]
    assert (parts.cmc, parts.mean_average_precision) == (whole.cmc, whole.mean_average_precision)
    assert 0 < abs(parts.equal_error_rate - whole.equal_error_rate) < 1.5
    assert whole.rank1_enrolled > whole.rank1 + 5 and whole.no_gallery_entry


def test_training_people_offsets_and_numeric_labels_change_nothing():
    arrays = made_up("ou-mvlp")[0]
    numbers, expected = arrays["labels"].astype(int), rates(evaluate(arrays, "ou-mvlp"))
    doubled = {key: np.concatenate([value, value]) for key, value in arrays.items()}
    doubled["labels"] = np.concatenate([numbers, numbers % 10307 // 2 * 2 + 1])
    doubled["embeddings"] = 1e-9 * (doubled["embeddings"].astype(float) + 5000)
    assert rates(evaluate(doubled, "OUMVLP")) == expected


def test_distances_give_the_same_scores_as_their_embeddings():
    arrays = made_up("casia-b")[0]
    scores, vectors = evaluate(arrays, "casia-b"), arrays.pop("embeddings")
    square = np.linalg.norm(vectors[:, None] - vectors, axis=2).mean(axis=2)
    assert rates(evaluate(arrays | {"distances": square}, "casia-b")) == rates(scores)
    assert rates(evaluate(pickle.loads(pickle.dumps(scores)).distances(), "casia-b")) == rates(scores)
    plain = {
        "distances": [[1, 2, 3], [1, 2, 3]],
        "probe_labels": ["a", "b"],
        "gallery_labels": ["a", "a", "b"],
    }
    (result,) = evaluate(plain).results
    assert result.cmc[:3] == [50, 50, 100] and result.mean_inverse_negative_penalty == pytest.approx(200 / 3)


def test_an_unofficial_split_says_so_in_every_format():
    arrays = made_up("casia-b")[0]
    scores = evaluate(arrays, "casia-b")
    assert "20 people are tested, not 50" in str(scores)
    assert all("unofficial" in scores.render(kind) for kind in ("table", "json", "csv", "markdown", "latex"))
    whole = {key: np.concatenate([value] * 3) for key, value in arrays.items()}
    whole["labels"] = np.concatenate([np.minimum(arrays["labels"].astype(int) + n, 124) for n in (0, 20, 40)])
    assert "unofficial" not in str(evaluate(whole, "casia-b"))
    assert "--subjects" in str(evaluate(whole, "casia-b", subjects="075-100"))


def test_a_paired_test_matches_walks_by_name(cache):
    arrays = made_up("casia-b")[0]
    backwards = {key: value[::-1] for key, value in arrays.items()}
    assert {
        (c.difference, c.p_value) for c in evaluate(arrays, "casia-b", against=backwards).comparisons
    } == {(0, 1)}
    with pytest.raises(FastgaitError, match="same probes"):
        evaluate(arrays, "casia-b", against={key: value[40:] for key, value in arrays.items()})
    built_in = score(cache, "gei", match="nearest")
    own = evaluate(built_in.embeddings(), "casia-b", protocol="same-view", against="robust", cache=cache)
    assert rates(own)[:3] == rates(built_in)
    assert own.comparisons[-1].difference == pytest.approx(
        built_in.mean("gei") - score(cache, "robust").mean("robust")
    )


def test_every_probe_comes_out_as_rows_and_arrays(cache):
    scores = score(cache, ["gei", "flow"])
    rows, matrix = pd.DataFrame(scores.probes()), scores.distances("gei")
    hits = 100 * rows["rank"].eq(1).groupby([rows["method"], rows["probe"]], sort=False).mean()
    assert list(hits) == pytest.approx(rates(scores)) and rows["rank"].eq(1).equals(
        rows["nearest"].eq(rows["subject"])
    )
    assert matrix["distances"].shape == (48, 8)
    # Methods scored side by side each have one BLAS thread, which rounds a little differently.
    np.testing.assert_allclose(
        np.sort(matrix["distances"].min(axis=1)), np.sort(rows["nearest_distance"][:48]), 2e-4
    )
    with pytest.raises(FastgaitError, match="gei, flow"):
        scores.embeddings()


def test_the_command_prints_scores_json_and_saves_each_part(cache):
    np.savez("mine.npz", **made_up("casia-b")[0])
    files = {
        "probes": "p.csv",
        "cmc": "c.pdf",
        "roc": "r.svg",
        "matrices": "m.png",
        "report": "r.html",
        "distances": "d.npz",
    }
    saves = [f"--save={what}={name}" for what, name in files.items()]
    printed = json.loads(
        run("evaluate", "mine.npz", "--dataset", "casia-b", "--json", "--rank", "5,10", *saves).stdout
    )
    assert printed.keys() == score(cache, "gei").as_json().keys() and printed["ranks"] == [5, 10]
    starts = [Path(name).read_bytes()[:4] for name in files.values()]
    assert starts == [b"meth", b"%PDF", b"<?xm", b"\x89PNG", b"<!do", b"PK\3\4"]
    assert "is an input" in refusal(run("evaluate", "mine.npz", "--save", "distances=mine.npz"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a: a["embeddings"].__setitem__((7, 0, 0), np.nan), "row 7 of `embeddings` holds NaN"),
        (lambda a: a.update(labels=a["labels"][1:]), "one value for each"),
        (lambda a: a.update(labels=a["labels"].astype(object)), "Python objects"),
        (lambda a: a.pop("labels"), "no `labels`"),
        (lambda a: a.pop("types"), "no `types`"),
        (lambda a: a.pop("views"), "two views"),
        (lambda a: a.update(embeddings=a["embeddings"][:, 0, 0]), "must be numbers of shape"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(change, cause):
    arrays = made_up("casia-b")[0]
    change(arrays)
    np.savez("bad.npz", **arrays)
    with pytest.raises(FastgaitError, match=cause) as caught:
        evaluate("bad.npz", "casia-b")
    assert "bad.npz" in str(caught.value)


def test_a_listed_split_needs_its_file():
    arrays, partition = made_up("gait3d")
    for content, cause in (
        (None, "--partition"),
        ("[", "OpenGait's JSON"),
        (json.dumps(partition | {"PROBE_SET": []}), "no PROBE_SET"),
    ):
        Path("split.json").write_text(content or "")
        with pytest.raises(FastgaitError, match=cause):
            evaluate(arrays, "gait3d", partition=content and "split.json")


def test_a_notebook_shows_tables_and_pictures(walkers):
    shown = evaluate(made_up("casia-b")[0], "casia-b", name="<b>")._repr_html_()
    assert "<td>&lt;b&gt;</td>" in shown and "<b>" not in shown
    assert fastgait.inspect(walkers / "001/nm-01")._repr_png_().startswith(b"\x89PNG")


def test_the_manuals_example_makes_a_latex_table_with_a_test():
    exec("".join(examples("evaluation.md")), names := {})
    assert re.search(r"minus baseline.*all & \d.* & 0\.000\d", Path("table.tex").read_text(), re.DOTALL)
    # OpenGait hands over an array of (N, C, parts), and lists of text.
    arrays = made_up("casia-b")[0]
    handed = {key: value if key == "embeddings" else value.tolist() for key, value in arrays.items()}
    names["save_for_fastgait"](handed, "CASIA-B", out="saved.npz")
    assert rates(evaluate("saved.npz", "casia-b")) == rates(evaluate(arrays, "casia-b"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_and_fits_one_column():
    arrays = made_up("casia-b")[0]
    tables = evaluate(arrays, "casia-b", name="my_model-v2 & 10%", against=arrays, rank=[5, 10, 20]).render(
        "latex"
    )
    Path("t.tex").write_text(
        r"\documentclass[twocolumn]{article}\begin{document}" + tables + "\n\\end{document}"
    )
    log = subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], capture_output=True, text=True, check=True
    ).stdout
    assert "Overfull \\hbox" not in log


@pytest.mark.skipif(not kernels.can_pack(), reason="needs AVX2")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("shape", [(1, 1), (7, 1), (64, 3)])
def test_packed_vectors_keep_their_distances(metric, shape):
    random, rows = np.random.default_rng(0), np.arange(550)
    embeddings = random.normal(size=(len(rows), *shape)) * 10 ** random.uniform(-1, 1, (len(rows), 1, 1))
    vectors = packed.PackedVectors(embeddings, metric, rows)
    found = vectors.distances(vectors.prepared(rows[:251]), vectors.as_gallery(rows[251:]))
    exact = np.mean([cdist(part[:251], part[251:], metric) for part in np.moveaxis(embeddings, 2, 0)], axis=0)
    # As in float32, the root of a square that is nearly zero keeps half of its digits.
    assert (
        np.abs(found - exact).max() < 1e-3 * exact.max()
        and np.median(np.abs(found - exact)) < 3e-5 * exact.max()
    )


@pytest.mark.skipif(not kernels.can_pack(), reason="needs AVX2")
def test_a_large_evaluation_is_packed_and_gives_the_same_rates(monkeypatch):
    arrays = made_up("ou-mvlp")[0]
    plain = evaluate(arrays, "ou-mvlp").results[0]
    monkeypatch.setattr(packed, "_WORTH_PACKING", 0)
    monkeypatch.delattr(packed.Vectors, "distances")
    rounded = evaluate(arrays, "ou-mvlp").results[0]
    assert rounded.cmc == pytest.approx(plain.cmc, abs=0.05)
    assert rounded.equal_error_rate == pytest.approx(plain.equal_error_rate, abs=0.05)
