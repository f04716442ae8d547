"""Arrays and partitions with the slips that researchers make: the right rate, and a note on the slip."""

import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fastgait import FastgaitError, evaluate, score

from .benchmarks import made_up

PEOPLE = 30
PROBES, GALLERY = slice(PEOPLE), slice(PEOPLE, None)
METRICS = ["euclidean", "cosine"]


def walks(seed=0):
    """One probe and three gallery rows for each person."""
    random, takes = np.random.default_rng(seed), np.repeat(list("abcd"), PEOPLE)
    labels = np.arange(len(takes)) % PEOPLE + 1
    rows = random.normal(size=(PEOPLE + 1, 12))[labels] + 0.9 * random.normal(size=(len(takes), 12))
    return {"embeddings": rows, "labels": labels, "roles": np.where(takes == "a", "probe", "gallery")}


def matrix(arrays):
    rows, labels = arrays["embeddings"], arrays["labels"]
    distances = cdist(rows[PROBES], rows[GALLERY])
    return {"distances": distances, "probe_labels": labels[PROBES], "gallery_labels": labels[GALLERY]}


def hits(arrays, metric="euclidean", probes=PROBES, gallery=GALLERY):
    rows, labels = arrays["embeddings"].astype(float), arrays["labels"]
    return labels[gallery][cdist(rows[probes], rows[gallery], metric).argmin(axis=1)] == labels[probes]


def with_more(arrays, rows, **changed):
    return {key: np.concatenate([value, changed.get(key, value[rows])]) for key, value in arrays.items()}


def outcome(arrays, *dataset, **options):
    scores = evaluate(arrays, *dataset, **options)
    (result,) = scores.results
    return result.correct, result.total, " ".join(scores.notes())


RIGHT = hits(walks()).sum()


@pytest.mark.parametrize("seed", range(5))
def test_sound_arrays_get_no_note(seed):
    arrays = walks(seed)
    assert outcome(matrix(arrays)) == (hits(arrays).sum(), PEOPLE, "")
    for metric in METRICS:
        assert outcome(arrays, metric=metric) == (hits(arrays, metric).sum(), PEOPLE, "")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("size", "dtype"), [(6e4, "f2"), (1e7, "f4"), (-1e36, "f4"), (1e100, "f8")])
@pytest.mark.parametrize("wild", [[0], [PEOPLE], [2, 4, 40, 42, 44, 119]])
def test_wild_rows_spoil_only_themselves(metric, size, dtype, wild):
    arrays = walks()
    arrays["embeddings"][wild] *= size / np.abs(arrays["embeddings"][wild]).max()
    arrays["embeddings"] = arrays["embeddings"].astype(dtype)
    scores, tame = evaluate(arrays, metric=metric), ~np.isin(np.arange(PEOPLE), wild)
    assert np.array_equal((scores.probes()["rank"] == 1)[tame], hits(arrays, metric)[tame])
    assert f"usual size: {len(wild)}, such as row {wild[0]}." in scores.notes()[0]
    assert "NaN" not in scores.render("json") and "Infinity" not in scores.render("json")


def test_a_tiny_row_keeps_its_direction():
    arrays = walks()
    arrays["embeddings"][::7] *= 1e-40
    assert outcome(arrays, metric="cosine")[0] == hits(walks(), "cosine").sum()


@pytest.mark.parametrize("metric", METRICS)
def test_a_row_of_zeros_is_a_miss_or_is_not_enrolled(metric):
    arrays, zeros = walks(), [3, 50]
    expected = hits(arrays, metric, np.delete(np.arange(PEOPLE), 3), np.delete(np.arange(120), 50)[GALLERY])
    distances = matrix(arrays)
    arrays["embeddings"][zeros] = distances["distances"][3] = distances["distances"][:, 50 - PEOPLE] = 0
    for given in [arrays, distances] if metric == "euclidean" else [arrays]:
        correct, total, notes = outcome(given, metric=metric)
        assert (correct, total) == (expected.sum(), PEOPLE) and "all zeros: 2, such as row 3" in notes
    arrays["embeddings"][PROBES] = 0
    assert outcome(arrays, metric=metric)[:2] == (0, PEOPLE)
    arrays["embeddings"][:] = 0
    with pytest.raises(FastgaitError, match="nothing but zeros"):
        evaluate(arrays)


@pytest.mark.parametrize("junk", [-1, -100, -1.0, np.nan, "-1", "", "None", "Unknown", "junk"])
def test_junk_labels_are_nobody(junk):
    arrays = walks()
    arrays["labels"] = arrays["labels"].astype(type(junk))
    noisy = with_more(arrays, [0, 1, 2], labels=[junk] * 3, roles=["probe", "gallery", "gallery"])
    backwards = {key: value[::-1] for key, value in noisy.items()}
    correct, total, notes = outcome(backwards)
    assert (correct, total) == (RIGHT, PEOPLE) and "left out 3 rows labelled" in notes
    assert np.array_equal(evaluate(backwards).embeddings()["embeddings"], arrays["embeddings"][::-1])


def test_negative_numbers_may_be_peoples_names():
    arrays = walks()
    assert outcome(arrays | {"labels": arrays["labels"] - 15}) == (RIGHT, PEOPLE, "")


@pytest.mark.parametrize(
    ("probes", "gallery"), [("{}", "{:03}"), ("{}.0", "{}"), ("p{}", "P{}"), (" {} ", "{:05}")]
)
def test_spellings_of_a_label_are_one_person(probes, gallery):
    arrays = matrix(walks())
    for key, form in (("probe_labels", probes), ("gallery_labels", gallery)):
        arrays[key] = [form.format(label) for label in arrays[key]]
    correct, _, notes = outcome(arrays)
    assert correct == RIGHT and "taken as one person (30 people)" in notes


def test_spellings_of_a_view_are_one_view():
    arrays = made_up("casia-b")[0]
    views = arrays["views"].copy()
    views[::2] = views[::2].astype(int)
    assert evaluate(arrays | {"views": views}, "casia-b").results == evaluate(arrays, "casia-b").results


@pytest.mark.parametrize("train", ["Train", "TRAINING", "train_set", " train "])
def test_roles_are_read_in_any_spelling(train):
    arrays = with_more(walks(), [0, 1], labels=[77, 78], roles=[train] * 2)
    arrays["roles"][[5, 60, 61]] = "Probe", "GALLERY", "Gallery"
    assert outcome(arrays) == (RIGHT, PEOPLE, "")


@pytest.mark.parametrize("metric", [*METRICS, None])
@pytest.mark.parametrize("rounding", [0, 1e-6])
def test_probes_that_copy_gallery_rows_are_noted_with_the_rate_of_the_rest(metric, rounding):
    arrays = with_more(
        walks(), [4, 5], embeddings=walks()["embeddings"][[4, 5]] + rounding, roles=["gallery"] * 2
    )
    notes = outcome(arrays, metric=metric)[2] if metric else outcome(matrix(arrays))[2]
    rest = np.delete(hits(arrays, metric or "euclidean"), [4, 5]).mean()
    assert "copies of a gallery row" in notes and "2 of 30, such as row 4" in notes
    assert f"is {100 * rest:.1f}." in notes


def test_other_slips_are_noted():
    arrays, distances = walks(), matrix(walks())
    hub = distances["distances"].copy()
    hub[:, 6] = -1e6
    benchmark = made_up("casia-b")[0]
    for given, note in (
        (with_more(arrays, [3]), "probes that duplicate another, and count again: 1. For example, row 120"),
        (with_more(arrays, [40], labels=[2]), "1 of them under another label"),
        (matrix(with_more(arrays, [40])), "column 90 equals column 10"),
        (with_more(arrays, [3], roles=["train"]), "also have rows with the role train: 1, such as 4"),
        (with_more(arrays, [3], roles=["nan"]), "left out 1 row with no role"),
        (distances | {"distances": -distances["distances"]}, "seems to hold similarities"),
        (distances | {"distances": 1 / (1 + distances["distances"])}, "seems to hold similarities"),
        (distances | {"distances": hub}, "most probes are taken for 7"),
        (
            arrays | {"labels": np.r_[np.roll(arrays["labels"][PROBES], 1), arrays["labels"][GALLERY]]},
            "chance",
        ),
        (arrays | {"View": arrays["labels"]}, "name it `views`"),
    ):
        assert note in outcome(given)[2]
    twice = with_more(benchmark, [0], embeddings=benchmark["embeddings"][[1]] + 1)
    assert "sequences with more than one row: 1" in evaluate(twice, "casia-b").notes()[0]


def test_notes_reach_every_format_for_both_files_and_stay_text(tmp_path):
    arrays = walks()
    arrays["labels"] = np.strings.add("\x1b<b>", arrays["labels"].astype(str))
    np.savez(tmp_path / "other.npz", **with_more(arrays, [3], roles=["train"]))
    scores = evaluate(arrays, against=tmp_path / "other.npz")
    (note,) = scores.notes()
    assert "other.npz: tested people" in note and json.loads(scores.render("json"))["notes"] == [note]
    for text in (*map(scores.render, ("table", "csv", "markdown", "latex")), scores._repr_html_()):
        assert "tested people" in text and "\x1b" not in text


@pytest.fixture
def listed(tmp_path):
    """Evaluates rows without roles under a partition, in which a take stands for all its sequences."""
    arrays = walks()
    del arrays["roles"]
    arrays |= {"types": np.repeat(list("abcd"), PEOPLE), "views": [90] * 120}

    def run(more=None, **lists):
        people = [f"{number:03}" for number in range(1, PEOPLE + 1)]
        content = {"TRAIN_SET": [], "TEST_SET": people} | {
            key: [f"{one}-{take}-090" for one in people for take in takes]
            if isinstance(takes, str)
            else takes
            for key, takes in lists.items()
        }
        (tmp_path / "split.json").write_text(json.dumps(content))
        return outcome(arrays | (more or {}), partition=tmp_path / "split.json")

    return run


def test_a_partitions_lists_make_the_split(listed):
    assert listed(PROBE_SET="a") == listed(GALLERY_SET="bcd") == listed(probe_set="A") == (RIGHT, PEOPLE, "")
    assert listed(PROBE_SET="a", GALLERY_SET="d") == (
        hits(walks(), gallery=slice(90, None)).sum(),
        PEOPLE,
        "",
    )


def test_where_a_partition_does_not_fit_is_noted_or_refused(listed):
    assert "lacks 30 of the PROBE_SET" in listed(PROBE_SET="az")[2]
    assert "Left out 28 people" in listed(TEST_SET=[1, 2, 99])[2]
    assert "in both GALLERY_SET and PROBE_SET" in listed(PROBE_SET="ab", GALLERY_SET="bcd")[2]
    assert "PROBE_SET, since model gives the roles" in listed({"roles": walks()["roles"]}, PROBE_SET="b")[2]
    for lists, cause in (
        ({"TRAIN_SET": [7]}, "7 in both TRAIN_SET and TEST_SET"),
        ({"QUERY_SET": "a"}, "a list 'QUERY_SET'"),
        ({"PROBE_SET": "z"}, "none of the PROBE_SET"),
    ):
        with pytest.raises(FastgaitError, match=cause):
            listed(**lists)


def test_score_notes_the_lists_that_a_benchmark_does_not_use(cache, tmp_path):
    lists = {"TRAIN_SET": [], "TEST_SET": list(range(1, 9)), "PROBE_SET": ["001-nm-01-090"]}
    (tmp_path / "split.json").write_text(json.dumps(lists))
    scores = score(cache, "gei", protocol="same-view", partition=tmp_path / "split.json")
    assert "PROBE_SET, since same-view has a rule of its own" in scores.notes()[0]
