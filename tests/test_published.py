"""`--as-published` is held to plain references of both papers' whole pipelines."""

import json
import pickle
import shutil
from functools import partial

import h5py
import numpy as np
import pytest

import fastgait
from fastgait import FastgaitError, Gallery, Settings, build_cache, normalise_walk, score
from fastgait.methods.registry import METHODS
from fastgait.settings import AS_PUBLISHED, GALLERY_SETTINGS
from fastgait.simulation import Walker
from fastgait.store.cache import Cache

from . import papers
from .helpers import contents, run, write_files

PEOPLE, DIMENSION = 3, 6
GALLERY, PROBES = ("nm-01", "nm-02", "nm-03", "nm-04"), ("bg-01", "cl-01")
FLOW_PARTS = "mii", "mdi-right", "mdi-left", "mdi-up"
OWNERS = np.repeat(range(PEOPLE), len(GALLERY))
accurate_flow = partial(fastgait.optical_flow, quality="accurate")


@pytest.fixture(scope="module")
def masks():
    """The gallery's walks and then the probes', by person and take."""
    return {
        (person, take): Walker(person, take).silhouettes(44, (84, 200), height=72) > 127
        for takes in (GALLERY, PROBES)
        for person in range(1, PEOPLE + 1)
        for take in takes
    }


@pytest.fixture(scope="module")
def root(masks, tmp_path_factory):
    files = {f"{person:03d}/{take}/090/090.pkl": pickle.dumps(one) for (person, take), one in masks.items()}
    return write_files(tmp_path_factory.mktemp("walks"), files)


@pytest.fixture(scope="module")
def published(root, tmp_path_factory):
    return build_cache(root, tmp_path_factory.mktemp("published") / "c.h5", as_published=True).cache


def cached(cache, name, masks):
    with Cache(cache) as file:
        labels = file.labels()
        keys = list(zip(labels.subjects.astype(int).tolist(), labels.takes.tolist(), strict=True))
        return file.templates(name, np.arange(len(keys)))[[keys.index(key) for key in masks]] / 255


def scored(cache, method, **options):
    """Distances from the probes, in the order of `masks`, to each person."""
    found = score(cache, method, dimension=DIMENSION, **options).distances()
    return found["distances"][np.lexsort([found["probe_types"], found["probe_labels"]])]


def split(templates):
    return templates[: len(OWNERS)], OWNERS, templates[len(OWNERS) :]


def test_prw_gei_follows_its_paper(masks, published):
    reference = np.array([papers.prw_gei(one) for one in masks.values()])
    frames_counted = 50 * cached(published, "prw-gei", masks)
    # Eight bits round to a fifth of a frame.
    assert reference.max() > 20 and (np.abs(frames_counted - reference) > 0.11).mean() < 0.01
    expected = papers.distances(*split(reference), DIMENSION)
    np.testing.assert_allclose(scored(published, "prw-gei") * 50 / 255, expected, rtol=0.02)


def test_flow_follows_its_paper(masks, published):
    reference = np.array([papers.motion_descriptors(one, accurate_flow) for one in masks.values()])
    ours = np.stack([cached(published, name, masks) for name in FLOW_PARTS], axis=1)
    assert np.abs(ours - reference).mean() < 0.001
    for fusion_lambda in (0.5, 0.9):
        expected = papers.fused_distances(*split(reference), DIMENSION, fusion_lambda=fusion_lambda)
        weights = fusion_lambda + 3 * (1 - fusion_lambda)  # fastgait divides equation 1 by their sum
        found = scored(published, "flow", fusion_lambda=fusion_lambda)
        np.testing.assert_allclose(found * weights, expected, rtol=0.04)


def test_a_plain_brox_flow_gives_like_descriptors(masks, published):
    key = 1, "nm-01"
    for name, reference in zip(
        FLOW_PARTS, papers.motion_descriptors(masks[key], papers.brox_flow), strict=True
    ):
        (ours,) = cached(published, name, [key])
        # A torso sways in its box by about a pixel a frame, where two solvers fall on either side of still.
        assert np.corrcoef(ours.ravel(), reference.ravel())[0, 1] > 0.8, name


def test_a_frames_box_is_not_repaired(masks):
    headless = masks[1, "nm-01"].copy()
    headless[20, : np.flatnonzero(headless[20].any(axis=1))[0] + 8] = False
    assert normalise_walk(headless, settings=AS_PUBLISHED).masks[20, 0].any()
    assert not normalise_walk(headless).masks[20, :8].any()


def test_results_say_how_far_the_papers_were_followed(published, root, tmp_path):
    scores = score(published)
    assert list(dict.fromkeys(result.method for result in scores.results)) == ["gei", "prw-gei", "flow"]
    assert "Made and matched as published." in scores.notes()
    cache = build_cache(
        root, tmp_path / "c.h5", methods="gei", as_published=True, settings={"centre": "head"}
    )
    assert "but for centre = head, match = nearest." in " ".join(score(cache.cache, match="nearest").notes())
    with pytest.raises(FastgaitError, match="in a dict"):
        build_cache(root, tmp_path / "c.h5", as_published=True, settings=Settings())


def test_sweeps_and_added_methods_follow_the_cache(published, masks, tmp_path):
    cache = shutil.copy(published, tmp_path / "c.h5")
    build_cache(cache=cache, methods="prw-sweep")
    assert np.array_equal(cached(cache, "prw-sweep", masks)[:, 6], cached(cache, "prw-gei", masks))
    rates = {result.probe: result.rank1 for result in score(cache, "prw-gei").results}
    for parameter, place in (("psi", 6), ("dimension", -1)):
        swept = fastgait.sweep(parameter, cache)
        assert {probe: values[place] for probe, values in swept.rank1.items()} == rates


def test_the_command_turns_a_cache_and_turns_it_back(root, published, tmp_path):
    cache = build_cache(root, tmp_path / "c.h5", methods="prw-gei").cache
    defaults = contents(cache)
    assert run("build-cache", "--cache", cache, "--as-published").returncode == 0
    assert contents(cache).items() <= contents(published).items()
    build_cache(cache=cache, as_published=False)
    assert contents(cache) == defaults
    with h5py.File(cache) as file:
        assert "procedure" not in json.loads(file.attrs["header"])["settings"]


def test_only_the_papers_procedure_enters_a_signature():
    (template,) = METHODS["gei"].templates
    assert template.signature(GALLERY_SETTINGS) == '{"algorithms": 2, "centre": "head", "frames": "balanced"}'
    assert template.signature(Settings(procedure="papers")) != template.signature(Settings())


def test_models_and_galleries_refuse_the_papers_walks(root, masks, tmp_path):
    cache = build_cache(root, tmp_path / "c.h5", methods="anyview", settings={"procedure": "papers"}).cache
    with pytest.raises(FastgaitError, match="other settings"):
        score(cache, model="builtin")
    with pytest.raises(FastgaitError, match="other settings"):
        Gallery(tmp_path / "g.h5").enroll("ana", normalise_walk(masks[1, "nm-01"], settings=AS_PUBLISHED))
    assert not (tmp_path / "g.h5").exists()
