"""Across views: training, the model file, and galleries that hold one."""

import json
import pickle

import h5py
import numpy as np
import pytest
from scipy.linalg import block_diag, eigh

from fastgait import FastgaitError, Gallery, build_cache, kernels, normalise_walk, score, train
from fastgait.experiments.training import load_model
from fastgait.matchers.algebra import unit
from fastgait.matchers.network import builtin
from fastgait.matchers.strips import Strips
from fastgait.matchers.view_pairs import ViewPairs, Walks
from fastgait.methods.anyview import TEMPLATE
from fastgait.simulation import Walker

from . import references
from .helpers import refusal, run, write_files

TAKES, VIEWS = ("nm-01", "nm-02", "nm-05"), (18, 54, 90)


def masks(person, take, view):
    return Walker(person, take, view).silhouettes(30, (72, 140), height=64)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Subjects 035-074 train."""
    root = tmp_path_factory.mktemp("views")
    files = {
        f"{p:03}/{t}/{v:03}/{v:03}.pkl": pickle.dumps(masks(p, t, v))
        for p in range(35, 87)
        for t in TAKES
        for v in VIEWS
    }
    return build_cache(write_files(root, files), root / "c.h5", methods=["anyview", "robust"]).cache


@pytest.fixture(scope="module")
def model(cache):
    assert (
        run("train", "--cache", cache, "--subjects", "001-074", "--out", cache.with_name("m.h5")).returncode
        == 0
    )
    return cache.with_name("m.h5")


def test_the_channels_match_the_plain_histograms():
    frames, weights = (
        normalise_walk(masks(1, "nm-01", 54)).silhouettes[:6, :, 2:98],
        np.random.default_rng(0).random((6, 5)),
    )
    found = kernels.edge_channels(frames, weights, np.ones(6), 12)
    for channel, shares in ((found[..., 3], weights[:, 3]), (found[..., 5:].sum(axis=3), np.full(6, 1 / 6))):
        expected = references.edge_histograms(frames, shares, 12)
        np.testing.assert_allclose(channel, expected, atol=0.01 * expected.max())
    bar = np.zeros((5, 128, 96), np.uint8)
    for index, frame in enumerate(bar):
        frame[:, 30 + 2 * index : 60 + 2 * index] = 255
    left_edge, right_edge = kernels.edge_channels(bar, weights[:5], np.ones(5), 12)[30].sum(axis=0)[
        [0, 6], 5:7
    ]
    assert left_edge[0] == right_edge[1] == 0 < min(left_edge[1], right_edge[0])


def test_a_pair_of_views_is_matched_by_lda_on_the_joined_vectors():
    random, people, views = np.random.default_rng(0), np.arange(8).repeat(20), np.tile([0, 1], 80)
    walks = (random.normal(size=(8, 6))[people] + random.normal(size=(160, 6))).astype(np.float32)
    matcher = ViewPairs(components=6, bands=1, shrinkage=0)
    matcher.directions_ = 4
    matcher._fit_strips(
        Walks(np.array([walks] * 16), views, people, np.ones(160)), np.eye(2, dtype=np.float32)
    )
    joined = block_diag(walks[views == 0], walks[views == 1])
    owners = np.concatenate([people[views == 0], people[views == 1]])
    means = np.array([joined[owners == person].mean(axis=0) for person in range(8)])[owners]
    expected = unit(joined @ eigh(means.T @ means, (joined - means).T @ (joined - means))[1][:, -4:])
    found = unit(
        np.vstack([walks[views == v] @ matcher.regressions_[0, v] for v in (0, 1)]) @ matcher._axes(0, 1)[0]
    )
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-3)


def errors(scores):
    return sum(result.equal_error_rate for result in scores.results)


def test_it_beats_robust_across_views_and_fits_on_a_gallery_too(cache, model):
    across, robust = (
        score(cache, protocol="cross-view", model=model),
        score(cache, "robust", protocol="cross-view"),
    )
    assert across.mean("anyview") >= robust.mean("robust") and errors(across) < errors(robust)
    assert score(cache, "anyview").mean("anyview") > 95


def test_a_model_scores_a_cache_without_fitting_on_it(cache, model, monkeypatch):
    monkeypatch.setattr(Strips, "fit", None)
    monkeypatch.setattr(ViewPairs, "fit", None)
    general = score(cache, model="builtin", protocol="cross-view")
    assert general.mean("anyview") > 90 and general.settings["model"] == "builtin" and not general.notices
    assert "too high" in score(cache, model=model).notes()[0]
    with pytest.raises(FastgaitError, match="serves anyview alone"):
        score(cache, "robust", model="builtin")


def test_a_model_is_the_built_in_one_at_views_that_it_never_saw(model):
    templates = np.array(
        [TEMPLATE.compute(normalise_walk(masks(p, "nm-01", v))) for v in (126, 90) for p in range(80, 86)]
    )
    ours, general = (
        np.log(matcher.compare(rows := matcher.embed(templates), rows))
        for matcher in (load_model(model).matcher, load_model("builtin").matcher)
    )
    # From far away, some walks that recede look just like walks that approach.
    unseen = builtin().views(builtin().embed(templates)) > 118
    assert unseen.sum() > 2 and np.corrcoef(ours[unseen].ravel(), general[unseen].ravel())[0, 1] > 0.9999
    assert np.corrcoef(ours[6:, 6:].ravel(), general[6:, 6:].ravel())[0, 1] < 0.999


def test_training_without_view_labels(cache, tmp_path):
    clips = sorted(cache.parent.glob("0[3-5]*/*/*/*.pkl"))
    manifest = write_files(
        tmp_path, {"a.csv": "".join(["path,subject\n", *(f"{c},{c.parts[-4]}\n" for c in clips)]).encode()}
    )
    unlabelled = train(
        build_cache(manifest / "a.csv", tmp_path / "c.h5", methods="anyview").cache,
        tmp_path / "m.h5",
        simulated=False,
    )
    gallery = Gallery(tmp_path / "g.h5")
    for person in range(75, 81):
        gallery.enroll(str(person), masks(person, "nm-01", 90), model=unlabelled)
    assert (
        sum(gallery.identify(masks(p, "nm-05", 54))[0].candidates[0].name == str(p) for p in range(75, 81))
        >= 5
    )


def test_a_gallery_with_a_model_names_from_other_and_untrained_views(model, tmp_path):
    gallery, copy = Gallery(tmp_path / "g.h5"), write_files(tmp_path, {"m.h5": model.read_bytes()}) / "m.h5"
    gallery.enroll("75", masks(75, "nm-01", 90))
    gallery.enroll("76", masks(76, "nm-01", 90), model=copy)
    copy.unlink()
    for person in range(77, 82):
        gallery.enroll(str(person), masks(person, "nm-01", 90))
    gallery.forget("81", keep_model=True)
    results = {(p, v): gallery.identify(masks(p, "nm-05", v))[0] for p in range(75, 87) for v in (18, 54, 72)}
    own = [(str(person), result) for (person, _), result in results.items() if person < 81]
    assert sum(result.candidates[0].name == name for name, result in own) >= 15
    assert sum(result.match == name for name, result in own) >= 6
    assert sum(result.match not in (None, str(person)) for (person, _), result in results.items()) <= 1
    assert gallery.calibrate().settings == {"method": "anyview"}


def test_mistakes(cache, model, tmp_path):
    assert "needs 12 people" in refusal(
        run("train", "--cache", cache, "--subjects", "35-40", "--out", tmp_path / "m.h5")
    )
    assert "not a fastgait model" in refusal(run("train", "--cache", cache, "--out", cache))
    with h5py.File(write_files(tmp_path, {"bad.h5": model.read_bytes()}) / "bad.h5", "r+") as file:
        file["model/means_"][0, 0, 0] += 1
    with pytest.raises(FastgaitError, match="bad.h5 is damaged"):
        Gallery(tmp_path / "new.h5").enroll("new", masks(75, "nm-01", 90), model=tmp_path / "bad.h5")


def holds_a_model(gallery):
    with h5py.File(gallery.path) as file:
        return "model" in file


def test_forget_leaves_nobody_inside_a_model(model, tmp_path):
    gallery = Gallery(tmp_path / "g.h5")
    for name, person in (("ana", 40), ("bo", 80), ("cy", 81)):
        gallery.enroll(name, masks(person, "nm-06", 90), model=model)
    gallery.forget("bo")
    with pytest.raises(FastgaitError, match="trained on ana"):
        gallery.forget("ana", keep_model=True)
    assert holds_a_model(gallery)
    gallery.forget("ana")
    assert not holds_a_model(gallery) and gallery.path.stat().st_size < 2e6
    assert gallery.identify(masks(81, "nm-01", 90))[0].match == "cy"


def test_a_model_of_format_1_scores_and_names(cache, model, tmp_path):
    """Such a file takes 60 MB, so one is made here from the arrays and the header that it had."""
    old = write_files(tmp_path, {"old.h5": model.read_bytes()}) / "old.h5"
    with h5py.File(old, "r+") as file:
        for name in ("cohort_", "cohort_views_", "angles_", "trust_", "builtin_strangers_"):
            del file["model"][name]
        about = json.loads(file.attrs["header"])["model"]
        about = {key: about[key] for key in ("method", "id", "people", "walks", "views")}
        about["signature"] = '{"algorithms": 1, "centre": "head", "frames": "balanced"} 1'
        file.attrs.update(format_version=1, header=np.bytes_(json.dumps({"model": about})))
    assert score(cache, protocol="cross-view", model=old).mean("anyview") > 90
    gallery = Gallery(tmp_path / "g.h5")
    for person in (80, 81):
        gallery.enroll(str(person), masks(person, "nm-01", 90), model=old)
    assert gallery.identify(masks(80, "nm-05", 90))[0].match == "80"
    # It does not say whom it was trained on.
    gallery.forget("81")
    assert not holds_a_model(gallery)
