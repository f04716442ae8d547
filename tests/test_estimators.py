"""scikit-learn's objects in fastgait, and fastgait's in scikit-learn."""

import pickle

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from fastgait import FastgaitError, Gallery, build_cache, read_walks, register_method, score
from fastgait.estimators import GaitClassifier, Templates
from fastgait.methods.registry import METHODS


def widths(walk):
    return walk.weights() @ walk.masks.sum(axis=2)


@pytest.mark.parametrize("method", ["robust", "prw-gei+robust"])
def test_recognisers_work_in_a_pipeline(method, walkers):
    clips = sorted(walkers.glob("00[1-4]/nm-0[1-4]"))
    walks, people = [read_walks(clip)[0] for clip in clips], [clip.parent.name for clip in clips]
    pipeline = make_pipeline(Templates(method), GaitClassifier(method))
    assert cross_val_score(pipeline, walks, people, cv=2).mean() > 0.9
    restored = pickle.loads(pickle.dumps(GaitClassifier("robust").fit(walks, people)))
    assert restored.predict([walkers / "003/nm-05"]).tolist() == ["003"]
    with pytest.raises(FastgaitError, match="rows of Templates"):
        GaitClassifier(method).fit(np.ones((16, 5)), people)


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
