"""Across views: training, the model file, and galleries that hold one."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.linalg import block_diag, eigh

from fastgait import FastgaitError, Gallery, build_cache, kernels, normalise_walk, score, train
from fastgait.matchers.algebra import unit
from fastgait.matchers.view_pairs import ViewPairs
from fastgait.recognition.naming import weigh_scores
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
    matcher._fit_strips(np.array([walks] * 16), views, people, np.eye(2, dtype=np.float32))
    joined = block_diag(walks[views == 0], walks[views == 1])
    owners = np.concatenate([people[views == 0], people[views == 1]])
    means = np.array([joined[owners == person].mean(axis=0) for person in range(8)])[owners]
    expected = unit(joined @ eigh(means.T @ means, (joined - means).T @ (joined - means))[1][:, -4:])
    found = unit(
        np.vstack([walks[views == v] @ matcher.regressions_[0, v] for v in (0, 1)]) @ matcher._axes(0, 1)[0]
    )
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-3)


def test_it_beats_robust_across_views_and_fits_on_a_gallery_too(cache):
    across = score(cache, protocol="cross-view")
    errors = {
        name: sum(result.equal_error_rate for result in across.results if result.method == name)
        for name in ("anyview", "robust")
    }
    assert across.mean("anyview") >= across.mean("robust") and errors["anyview"] <= errors["robust"]
    assert score(cache, "anyview").mean("anyview") > 95


def test_training_without_view_labels(cache, tmp_path):
    clips = sorted(cache.parent.glob("0[3-5]*/*/*/*.pkl"))
    manifest = write_files(
        tmp_path, {"a.csv": "".join(["path,subject\n", *(f"{c},{c.parts[-4]}\n" for c in clips)]).encode()}
    )
    unlabelled = train(
        build_cache(manifest / "a.csv", tmp_path / "c.h5", methods="anyview").cache, tmp_path / "m.h5"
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
    gallery.forget("81")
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
    old = write_files(tmp_path, {"g.h5": (Path(__file__).parent / "released/gallery-1.h5").read_bytes()})
    with pytest.raises(FastgaitError, match="keeps no silhouettes of 6 people"):
        Gallery(old / "g.h5").enroll("new", masks(75, "nm-01", 90), model=model)
    with h5py.File(write_files(tmp_path, {"bad.h5": model.read_bytes()}) / "bad.h5", "r+") as file:
        file["model/means_"][0, 0, 0] += 1
    with pytest.raises(FastgaitError, match="bad.h5 is damaged"):
        Gallery(tmp_path / "new.h5").enroll("new", masks(75, "nm-01", 90), model=tmp_path / "bad.h5")


def test_a_small_gallery_asks_more_of_figures_from_video():
    for people, least, most in ((1, 1.4, 1.6), (30, 1, 1.01)):
        learned = np.exp(np.random.default_rng(0).normal(size=(4, people)))
        caution = weigh_scores(learned, outlined=True) / weigh_scores(learned, outlined=False)
        assert ((least < caution) & (caution < most)).all()
