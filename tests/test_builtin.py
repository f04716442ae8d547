"""The built-in model, against a small rerun of the recipe that makes it."""

import numpy as np
import pytest

from bench import make_model
from fastgait.matchers.learning import _SHARPNESS, gradients, random_layers
from fastgait.matchers.network import BUILTIN_FILE, Network, builtin, forward


@pytest.fixture(scope="module")
def people():
    return [make_model.walks_of(person, make_model.SEED) for person in range(48)]


def test_a_small_rerun_draws_the_same_people_and_learns_the_same_things(people, monkeypatch):
    for name, value in {"COMPONENTS": 48, "UNITS": 32, "EPOCHS": 25, "PEOPLE_A_BATCH": 24}.items():
        monkeypatch.setattr(make_model, name, value)
    arrays = make_model.make(people)
    with np.load(BUILTIN_FILE) as shipped:
        assert set(shipped) == set(arrays) and BUILTIN_FILE.stat().st_size < 12e6
        np.testing.assert_allclose(arrays["first_walks"], shipped["first_walks"], atol=0.5)
    others = np.concatenate([make_model.walks_of(person, 1)[0] for person in range(10)])
    owners, pairs = np.arange(80) // 8, np.triu_indices(80, 1)
    same = (owners[:, None] == owners)[pairs]
    small, whole = (
        np.log(network.compare(rows := network.embed(others), rows))[pairs]
        for network in (Network().restore(arrays), builtin())
    )
    assert np.corrcoef(small, whole)[0, 1] > 0.5
    leads = [(logs[~same].mean() - logs[same].mean()) / logs[~same].std() for logs in (small, whole)]
    assert 0.5 < leads[0] < leads[1]


def test_it_reads_the_view(people):
    templates, contexts = map(np.concatenate, zip(*people, strict=True))
    views = np.degrees(np.arccos(contexts[:, 0]))
    assert np.median(np.abs(builtin().views(builtin().embed(templates)) - views)) < 6


def test_the_gradients_are_those_of_the_contrastive_loss():
    random, owners = np.random.default_rng(0), np.arange(12) // 3
    layers = random_layers(4, 3, 24, 5, random)
    coordinates, context = (
        random.standard_normal((12, 16, 4), np.float32),
        random.standard_normal((12, 3), np.float32),
    )

    def loss(layers):
        vectors = forward(layers, coordinates, context).vectors
        units = vectors / np.linalg.norm(vectors, axis=2, keepdims=True)
        chances = np.exp(_SHARPNESS * units @ units.swapaxes(1, 2)) * (1 - np.eye(12))
        chances /= chances.sum(axis=2, keepdims=True)
        return -np.log(chances[:, (owners[:, None] == owners) & ~np.eye(12, dtype=bool)]).mean(axis=1).sum()

    slopes = gradients(layers, forward(layers, coordinates, context), 3)
    for name, slope in slopes._asdict().items():
        step = 1e-6 * random.standard_normal(slope.shape)
        up, down = (loss(layers._replace(**{name: getattr(layers, name) + sign * step})) for sign in (1, -1))
        assert (up - down) / 2 == pytest.approx((slope * step).sum(), rel=1e-2)
