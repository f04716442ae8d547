"""scikit-learn's objects in fastgait, and fastgait's in scikit-learn."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from fastgait import FastgaitError, Gallery, build_cache, read_walks, register_method, score
from fastgait.estimators import GaitClassifier, Templates
from fastgait.methods.registry import METHODS
from fastgait.recognition.samples import Samples


def widths(walk):
    return walk.weights() @ walk.masks.sum(axis=2)


@pytest.fixture(scope="module")
def clips(walkers):
    return sorted(walkers.glob("00[1-4]/nm-0[1-4]"))


@pytest.fixture(scope="module")
def walks(clips):
    return [read_walks(clip)[0] for clip in clips]


@pytest.fixture(scope="module")
def people(clips):
    return [clip.parent.name for clip in clips]


@pytest.mark.parametrize("method", ["robust", "prw-gei+robust"])
def test_recognisers_work_in_a_pipeline(method, walkers, walks, people):
    pipeline = make_pipeline(Templates(method), GaitClassifier(method))
    assert cross_val_score(pipeline, walks, people, cv=2).mean() > 0.9
    restored = pickle.loads(pickle.dumps(GaitClassifier(method).fit(walks, people)))
    assert restored.predict([walkers / "003/nm-05"]).tolist() == ["003"]
    with pytest.raises(FastgaitError, match="rows of Templates"):
        GaitClassifier(method).fit(np.ones((16, 5)), people)


class AnyWidth(GaitClassifier):
    """scikit-learn's checks bring rows of their own, which no real template is as narrow as."""

    def _samples(self, rows, method, people=None):
        return Samples.of({"widths": rows.astype(np.float32)}, people)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore:invalid value")
def test_scikit_learns_own_checks():
    register_method("widths", widths, matcher="euclidean")
    check_estimator(AnyWidth("widths"))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("match", ["nearst", 1]),
        ("fusion_lambda", [7, -0.1, np.nan, "0.5", None]),
        ("dimension", [0, 2.5, "3"]),
        ("method", ["gie", None, ["gei"]]),
    ],
)
def test_fit_refuses_a_bad_parameter(name, values, walks, people):
    for value in values:
        classifier = GaitClassifier(**{name: value})
        with pytest.raises(ValueError, match=name) as refusal:
            classifier.fit(walks, people)
        assert isinstance(refusal.value, FastgaitError)
        with pytest.raises(NotFittedError):
            classifier.predict(walks)


def test_every_kind_of_table_gives_the_same_distances(clips, walks, people):
    register_method("widths", widths)
    templates, classifier = Templates("widths"), GaitClassifier("widths")
    rows = templates.transform(walks)
    expected = classifier.fit(rows, people).decision_function(rows)
    table = templates.set_output(transform="pandas").fit_transform(pd.DataFrame({"clip": walks}))
    for X in (
        rows.tolist(),
        table,
        pd.read_csv(io.StringIO(table.to_csv(index=False))),
        pd.Series(walks, index=range(100, 116)),
        pd.DataFrame({"clip": map(str, clips)}),
        [[walk] for walk in walks],
    ):
        assert classifier.fit(X, pd.Series(people)).decision_function(X) == pytest.approx(expected, abs=1e-3)
        assert classifier.n_features_in_ == 128
    with pytest.warns(DataConversionWarning):
        classifier.fit(table, pd.DataFrame({"person": people}))
    assert classifier.set_params(method="gei").predict(iter(walks)).tolist() == people
    with pytest.raises(ValueError, match="same order"):
        classifier.predict(table.iloc[:, ::-1])


def test_bad_samples_and_labels_are_refused(clips, walks, people):
    for X, y, cause in (
        (walks, people[1:], "inconsistent numbers"),
        (walks, [None, *people[1:]], "missing labels"),
        (walks, pd.Series([None, *people[1:]], dtype="string"), "missing labels"),
        (walks, np.linspace(0, 1, 16), "continuous"),
        (str(clips[0]), people[:1], "in a list"),
        ([], [], "Expected 2D"),
    ):
        with pytest.raises(FastgaitError, match=cause):
            GaitClassifier("gei").fit(X, y)
    for X in ([], np.ones((3, 4)), None):
        with pytest.raises(FastgaitError, match="one or more clips"):
            Templates("gei").transform(X)
    with pytest.raises(ValueError, match="no method"):
        Templates("gie").fit(walks)


def test_a_grid_search(walks, people):
    grid = {"match": ["mean", "nearest"], "dimension": np.array([4, 6])}
    search = GridSearchCV(GaitClassifier("robust"), grid, cv=2, error_score="raise")
    assert search.fit(Templates("robust").transform(walks), people).best_score_ > 0.9


def test_a_method_brings_its_own_matcher(tree, tmp_path):
    register_method("as-is", widths, matcher="cosine")
    register_method("reduced", widths, matcher=PCA(3))
    cache = build_cache(tree, tmp_path / "c.h5", methods=["as-is", "reduced"]).cache
    scores = score(cache)
    assert [scores.embeddings(name)["embeddings"].shape[1] for name in ("as-is", "reduced")] == [128, 3]
    gallery = Gallery(tmp_path / "g.h5")
    for person in ("001", "002"):
        gallery.enroll(person, [tree / person / "nm-01", tree / person / "nm-02"])
    assert gallery.identify(tree / "002/nm-02", method="reduced")[0].candidates[0].name == "002"
    del METHODS["as-is"], METHODS["reduced"]
    assert score(cache, "as-is").results == scores.results[:3]
    with pytest.raises(FastgaitError, match="matcher of your own"):
        score(cache, "reduced")


def test_a_method_sees_labels_if_it_asks_and_follows_a_renaming(tree, tmp_path):
    register_method(
        "told", lambda walk, label: [int(label.subject), int(label.view)], matcher="euclidean", labels=True
    )
    build_cache(tree, tmp_path / "c.h5", methods="told")
    (tree / "002").rename(tree / "007")
    arrays = score(build_cache(tree, tmp_path / "c.h5", methods="told").cache).embeddings()
    assert np.unique(arrays["embeddings"], axis=0).tolist() == [[1, 90], [7, 90]]
