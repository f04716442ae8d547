"""`anyview`: edge directions split by phase, time and motion, matched through a projection for each view."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..matchers.algebra import bell
from ..matchers.anyview import AnyView
from ..matchers.bands import POWER
from ..matchers.matcher import Matcher, Training
from ..matchers.trained import Trained
from ..settings import FRAME_RATE
from ..threads import cores
from ..walks.walk import Walk
from ..workers import Workers
from .levels import Image
from .method import Method, Part, Template
from .pooling import COLUMNS, Pooling

_DIRECTIONS = 12
_TICK_SECONDS, _TREND_SECONDS = 0.04, 0.4
_SIMULATED_PEOPLE = 100  # each costs about 20 ms a view when a model is trained
_SWING = 1.5  # legs that spread and close by this many pixels show the phase well


def _wave(values: NDArray[np.float64], interval: float) -> NDArray[np.float64]:
    """The signal without its noise and its trend, at unit spread."""
    reach = int(3 * _TREND_SECONDS / interval) + 1
    fine, coarse = (
        bell(np.arange(-reach, reach + 1)[None], seconds / interval)[0]
        for seconds in (_TICK_SECONDS, _TREND_SECONDS)
    )
    wave = np.convolve(np.pad(values, reach, "edge"), fine, "valid") - np.convolve(
        np.pad(values, reach, "symmetric"), coarse, "valid"
    )
    return np.asarray(wave / (wave.std() + 1e-6))


def _opening(walk: Walk) -> NDArray[np.float64]:
    """Near 1 while the legs part, and near 0 while they close. Head-on, only their area tells."""
    spread = walk.stance
    apart = _wave(spread, walk.interval) * min(spread.std() / _SWING, 1) + 0.5 * _wave(
        walk.signal, walk.interval
    )
    rate = _wave(np.gradient(apart), walk.interval) if len(walk) > 1 else apart
    return np.asarray(0.5 + 0.5 * np.tanh(1.25 * rate))


def edge_channels(walk: Walk) -> Image:
    """Shape (32 rows, 24 columns, 7 channels, 12 directions).

    The channels are the legs opening and closing, the start and the end of the walk, between which the
    camera's angle changes, and edges that advance, retreat and rest.
    """
    opening, progress = _opening(walk), np.linspace(0, 1, len(walk))
    shares = np.column_stack([0 * opening, opening, 1 - opening, (1 - progress) ** 2, progress**2]) + 1e-6
    shares *= walk.weights()[:, None]
    paces = np.full(len(walk), 1 / (FRAME_RATE * walk.interval))
    found = kernels.edge_channels(
        walk.silhouettes[:, :, COLUMNS], shares / shares.sum(axis=0), paces, _DIRECTIONS
    )
    pooled = np.clip(Pooling.of(walk)(found)[..., 1:], 0, 1)
    return np.asarray(255 * pooled ** np.float32(POWER) + 0.5, np.uint8).swapaxes(2, 3)


def without_motion(outline: NDArray[np.floating]) -> Image:
    """The template of a walk known only by its mean edge strengths (32, 24, 12), all taken to rest."""
    template = np.zeros((*outline.shape[:2], 7, _DIRECTIONS), np.uint8)
    template[:, :, [0, 1, 2, 3, 6]] = (255 * np.clip(outline, 0, 1) ** POWER + 0.5)[:, :, None]
    return template


def simulated_walks(cameras: tuple[tuple[float, float], ...]) -> list[Training]:
    """The same made-up people at every call, each with and without a bag and a coat.

    Each camera is a view in degrees and a slope.
    """
    jobs = min(cores(), len(cameras))
    with Workers(jobs, (__name__,)) as workers:
        workers.expect_much()
        results = [workers.submit(_filmed, camera) for camera in cameras]
        return [result() for result in results]


def _filmed(view_and_slope: tuple[float, float]) -> Training:
    from ..simulation import Camera, Faults, Site, Walker

    view, slope = view_and_slope
    camera = Camera(view, distance=7, height=1.4 + 7 * slope, pixels=60, size=(100, 150))
    site = Site(camera, Faults(blur=0.5, thickness=0.45, roughness=0.15, losses=0.4, specks=2), seconds=1.6)
    found = [
        (edge_channels(walk), person)
        for person, take in product(range(_SIMULATED_PEOPLE), ("nm", "bg", "cl"))
        if (walk := site.walk(Walker(person, take)))
    ]
    templates, people = zip(*found, strict=True)
    return Training(np.array(templates), np.array(people))


def with_model(model: Matcher) -> Method:
    """The method under the built-in model, or one from `train`."""
    return Method(METHOD.name, (Part(TEMPLATE, model),))


TEMPLATE = Template("anyview", edge_channels).revised()
METHOD = Method("anyview", (Part(TEMPLATE, AnyView(Trained(simulate=simulated_walks))),))
