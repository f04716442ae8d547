"""Make the built-in model again, from simulated people alone.

    python -m bench.make_model [OUT.npz]

The same seed gives the same people. Another CPU or BLAS rounds differently, so the weights then agree in
what they do and not bit for bit. Afterwards run `python -m bench.fit_naming`.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain, islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from fastgait.matchers.bands import BANDS, POWER, band_of, principal_axes
from fastgait.matchers.learning import Schedule, learn, random_layers
from fastgait.matchers.network import (
    BUILTIN_FILE,
    CHANNELS,
    CONTEXT_COMPONENTS,
    DETAIL_COMPONENTS,
    VIEW_HARMONICS,
    Network,
    context_terms,
    view_harmonics,
)
from fastgait.methods.anyview import edge_channels, without_motion
from fastgait.simulation import Site, Walker
from fastgait.threads import cores

PEOPLE, SEED = 10_000, 0
TAKES = "nm-1", "nm-2", "nm-3", "sp-1", "bg-1", "cl-1", "cl-2", "dy-1"
STILL_WALKS = 0.03  # the share whose motion is dropped, as in the oldest galleries' templates
PEOPLE_FOR_AXES = 800
COMPONENTS, SHARPENING, LEAST_SPREAD = 80, 0.5, 0.3  # of each band
COHORT = 512  # walks that are kept, to tell how ordinary a pass is
MIXTURES = 256  # non-linear terms in the context's regression
UNITS, DIMENSIONS = 384, 64  # of each strip's hidden layer and vector
EPOCHS, PEOPLE_A_BATCH = 12, 48


def walks_of(person, seed):
    """The templates of one person's takes, each at a site of its own, and the truth of their context."""
    random, templates, contexts = np.random.default_rng([seed, person]), [], []
    for take in TAKES:
        walk = None
        while walk is None:
            site = Site.random(random)
            walk = site.walk(Walker(person, take, seed=seed))
        template, still = edge_channels(walk), random.random() < STILL_WALKS
        if still:
            template = without_motion(((template[:, :, :2] / 255) ** (1 / POWER)).mean(axis=2))
        camera, faults, turn = site.camera, site.faults, -1 if walk.mirrored else 1
        templates.append(template)
        contexts.append(
            [
                *view_harmonics(np.array([turn * camera.view]))[0],
                5 * (camera.height - 1.4) / camera.distance,
                np.log(camera.pixels / 70),
                still,
                take.startswith("cl"),
                take.startswith("bg"),
                60 * faults.blur * faults.thickness / camera.pixels,
                60 * faults.blur / camera.pixels - 0.6,
                10 * faults.shadow,
                turn * camera.roll / 3,
                faults.blocks > 1,
                1,
            ]
        )
    return np.array(templates), np.array(contexts, np.float32)


def simulated(people, seed):
    """Processes, since most of the work holds the GIL."""
    with ProcessPoolExecutor(cores(), get_context("spawn"), threadpool_limits, (1,)) as pool:
        yield from pool.map(partial(walks_of, seed=seed), range(people), chunksize=8)


def fit_axes(network, templates):
    """Whitened, and scaled for levels of 0 to 1, so that the weights lie well inside half precision."""
    lit, axes, centres = [], [], []
    for band in range(BANDS):
        cells = band_of(templates, band, CHANNELS)
        used, onto, found = principal_axes(
            cells, np.zeros(len(cells), int), COMPONENTS, SHARPENING, LEAST_SPREAD
        )
        lit.append(used)
        axes.append(255 * onto[used] / found.std(axis=0))
        centres.append(found.mean(axis=0) / found.std(axis=0))
    network.lit_, network.centres_ = np.array(lit), np.array(centres)
    network.axes_ = np.concatenate(axes).astype(np.float16).astype(np.float32)


def ridge(terms, targets, penalties):
    terms = terms.astype(float)
    return np.linalg.solve(terms.T @ terms + np.diag(penalties), terms.T @ targets).astype(np.float32)


def fit_context(network, coordinates, truth, random):
    """The mixtures are random directions among those that tell the view, about which the rest bends."""
    leading = BANDS * CONTEXT_COMPONENTS
    plain = context_terms(coordinates, np.zeros((leading, 0), np.float32))
    toward_view = ridge(plain, truth[:, : 2 * VIEW_HARMONICS], np.full(leading + 1, 500))[:-1]
    network.mixing_ = toward_view @ random.standard_normal((2 * VIEW_HARMONICS, MIXTURES), np.float32)
    penalties = np.repeat([300, 3, 0], [leading, MIXTURES, 1])
    network.context_ = ridge(context_terms(coordinates, network.mixing_), truth, penalties)
    context, details = (
        network.context(coordinates),
        coordinates[:, :, :DETAIL_COMPONENTS].reshape(len(truth), -1),
    )
    network.usual_ = ridge(context, details, np.ones(context.shape[1]))
    network.spreads_ = (details - context @ network.usual_).std(axis=0)
    return context


def fit_layers(network, coordinates, context, random):
    walks = np.arange(len(context)).reshape(-1, len(TAKES))
    steps = len(walks) // PEOPLE_A_BATCH
    epochs = (np.split(random.permutation(walks)[: steps * PEOPLE_A_BATCH], steps) for _ in range(EPOCHS))
    layers = random_layers(COMPONENTS, context.shape[1], UNITS, DIMENSIONS, random)
    schedule = Schedule(EPOCHS * steps, rate=0.01, decay=0.5, noise=0.3)
    layers = learn(layers, coordinates, context, chain.from_iterable(epochs), schedule, random)
    network.hidden_, network.gate_, network.output_ = layers


def make(people, seed=SEED):
    """The arrays to store, from each person's templates and context. `first_walks` marks the recipe."""
    network, random, people = Network(), np.random.default_rng(seed), iter(people)
    first = list(islice(people, PEOPLE_FOR_AXES))
    fit_axes(network, np.concatenate([templates for templates, _ in first]))
    found = [(network.coordinates(templates), context) for templates, context in chain(first, people)]
    coordinates, truth = map(np.concatenate, zip(*found, strict=True))
    fit_layers(network, coordinates, fit_context(network, coordinates, truth, random), random)
    vectors = network.parts(network.rows(coordinates[:COHORT]))[1].swapaxes(0, 1)
    network.cohort_ = vectors / np.linalg.norm(vectors, axis=2, keepdims=True)
    arrays = {
        name: array if name == "lit_" else array.astype(np.float16)
        for name, array in network.learned().items()
    }
    return arrays | {
        "first_walks": np.array([templates.mean(axis=(2, 4)) for templates, _ in first[:4]], np.float16)
    }


if __name__ == "__main__":
    np.savez(Path(sys.argv[1]) if sys.argv[1:] else BUILTIN_FILE, **make(simulated(PEOPLE, SEED)))
