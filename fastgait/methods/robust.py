"""`robust`: where the outline runs in each direction, averaged over a walk and matched strip by strip."""

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..matchers.likeness import Likeness
from ..matchers.strips import Strips
from ..settings import WIDTH
from ..walks.walk import Walk
from .levels import Image, to_levels
from .method import Method, Part, Template

_COLUMNS = slice(2, 98)
_LEGS = slice(80, None)
# Rows of the half-size image over which centring passes from the head to the legs.
_NECK, _THIGH = 8, 40
_POOLING = 0.95  # the Gaussian's sigma, in half-size pixels
_STRONGEST = 0.6
_POWER = 0.8  # below 1, so that the moving limbs' faint edges count beside the torso's sharp ones
_CYCLES = 5


def _pool(size: int, shifts: NDArray[np.floating] | float = 0.0) -> NDArray[np.float32]:
    """A matrix that blurs and halves an axis, one for each shift."""
    offsets = np.arange(size) - np.arange(0.5, size, 2)[:, None] - np.asarray(shifts)[..., None, None]
    exponents = np.minimum((offsets.astype(np.float32) / _POOLING) ** 2, 60)
    return np.asarray(np.exp(-0.5 * exponents) / (_POOLING * (2 * np.pi) ** 0.5))


def edge_directions(walk: Walk, directions: int = 24, centre_legs: bool = True) -> Image:
    """Shape (6, 32 rows, 24 columns, directions): the whole walk, then five stretches of one cycle.

    The options serve the ablation.
    """
    weights, rows, columns = walk.weights(), 64, 48
    # A bowed or a raised head would otherwise shift the whole body under it.
    legs = weights @ walk.silhouettes[:, _LEGS].sum(axis=1, dtype=np.uint16)
    offset = legs @ (np.arange(WIDTH) - (WIDTH - 1) / 2) / max(legs.sum(), 1)
    down, across = (
        _pool(rows),
        _pool(columns, np.interp(np.arange(rows), [_NECK, _THIGH], [0, offset / 2 * centre_legs])),
    )

    length = min(max(round((walk.period() or 1) / walk.interval), 1), len(walk))
    starts = np.linspace(0, len(walk) - length, _CYCLES).round().astype(int).tolist()
    stops = sorted({*starts, *(start + length for start in starts)})
    running = kernels.edge_histograms(walk.silhouettes[:, :, _COLUMNS], weights, directions, stops)
    sums = {
        stop: down @ (across @ found).reshape(rows, -1) for stop, found in zip(stops, running, strict=True)
    }
    means = [sums[len(walk)]]
    for start in starts:
        share = float(weights[start : start + length].sum())
        means.append(np.maximum(sums[start + length] - sums[start], 0) / share if share else means[0])
    return to_levels((np.array(means) / _STRONGEST) ** _POWER).reshape(
        -1, rows // 2, columns // 2, directions
    )


def _whole(walk: Walk) -> Image:
    return walk.shared(edge_directions)[0]


def _cycles(walk: Walk) -> Image:
    return walk.shared(edge_directions)[1:]


EDGES = Template("robust", _whole)
METHOD = Method("robust", (Part(EDGES, Strips(), Template("robust-cycles", _cycles)),), likeness=Likeness())
