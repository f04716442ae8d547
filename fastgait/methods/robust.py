"""`robust`: where the outline runs in each direction, averaged over a walk and matched strip by strip."""

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..matchers.strips import Strips
from ..walks.walk import Walk
from .levels import Image, to_levels
from .method import Method, Part, Template
from .pooling import COLUMNS, Pooling

_STRONGEST = 0.6
_POWER = 0.8  # below 1, so that the moving limbs' faint edges count beside the torso's sharp ones
_CYCLES, _LEAST_CYCLES = 5, 1.25  # a shorter walk has no cycles to tell apart


def edge_directions(walk: Walk, directions: int = 24, centre_legs: bool = True) -> Image:
    """Shape (6, 32 rows, 24 columns, directions): the whole walk, then five stretches of one cycle.

    The options serve the ablation.
    """
    weights, pooling = walk.weights(), Pooling.of(walk, centre_legs)
    length = min(max(round((walk.period() or 1) / walk.interval), 1), len(walk))
    if len(walk) < _LEAST_CYCLES * length:
        length = len(walk)
    starts = np.linspace(0, len(walk) - length, _CYCLES).round().astype(int).tolist()
    stops = sorted({*starts, *(start + length for start in starts)})
    running = kernels.edge_histograms(walk.silhouettes[:, :, COLUMNS], weights, directions, stops)
    sums = {stop: pooling(found) for stop, found in zip(stops, running, strict=True)}
    means = [sums[len(walk)]]
    for start in starts:
        share = float(weights[start : start + length].sum())
        means.append(np.maximum(sums[start + length] - sums[start], 0) / share if share else means[0])
    return to_levels((np.array(means) / _STRONGEST) ** _POWER)


def strengths(template: Image) -> NDArray[np.floating]:
    """A template's mean edge strengths, in half as many directions."""
    fine = _STRONGEST * (template / 255) ** (1 / _POWER)
    return fine[..., ::2] + (fine[..., 1::2] + np.roll(fine[..., 1::2], 1, axis=-1)) / 2


def _whole(walk: Walk) -> Image:
    return walk.shared(edge_directions)[0]


def _cycles(walk: Walk) -> Image:
    return walk.shared(edge_directions)[1:]


EDGES = Template("robust", _whole).revised()
METHOD = Method("robust", (Part(EDGES, Strips(), Template("robust-cycles", _cycles).revised()),))
