"""The template of `robust`: where the outline runs in each direction, averaged over a walk."""

import numpy as np
from numpy.typing import NDArray

from ..figures.walk import Walk
from ..kernels.edges import edge_histograms
from ..settings import WIDTH
from .levels import Image, to_levels

_COLUMNS = slice(2, 98)
_LEGS = slice(80, None)
# Rows of the half-size image over which centring passes from the head to the legs.
_NECK, _THIGH = 8, 40
_POOLING = 0.95  # the Gaussian's sigma, in half-size pixels
_STRONGEST = 0.6
_POWER = 0.8  # below 1, so that the moving limbs' faint edges count beside the torso's sharp ones


def _pool(size: int, shifts: NDArray[np.floating] | float = 0.0) -> NDArray[np.float32]:
    """A matrix that blurs and halves an axis, one for each shift."""
    offsets = np.arange(size) - np.arange(0.5, size, 2)[:, None] - np.asarray(shifts)[..., None, None]
    exponents = np.minimum((offsets.astype(np.float32) / _POOLING) ** 2, 60)
    return np.asarray(np.exp(-0.5 * exponents) / (_POOLING * (2 * np.pi) ** 0.5))


def edge_directions(walk: Walk, directions: int = 24, centre_legs: bool = True) -> Image:
    """Shape (32 rows, 24 columns, 24 directions). The options serve the ablation."""
    histograms = edge_histograms(walk.silhouettes[:, :, _COLUMNS], walk.weights(), directions)
    rows, columns, _ = histograms.shape
    # A bowed or a raised head would otherwise shift the whole body under it.
    legs = walk.weights() @ walk.silhouettes[:, _LEGS].sum(axis=1, dtype=np.uint16)
    offset = legs @ (np.arange(WIDTH) - (WIDTH - 1) / 2) / max(legs.sum(), 1)
    shifts = np.interp(np.arange(rows), [_NECK, _THIGH], [0, offset / 2 * centre_legs])
    pooled = _pool(rows) @ (_pool(columns, shifts) @ histograms).reshape(rows, -1)
    return to_levels((pooled / _STRONGEST) ** _POWER).reshape(rows // 2, columns // 2, directions)
