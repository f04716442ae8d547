"""The template of `robust`: where the outline runs in each direction, averaged over a walk."""

import numpy as np
from numpy.typing import NDArray

from ..figures.walk import Walk
from ..kernels.edges import edge_histograms
from .levels import Image, to_levels

DIRECTIONS = 24
_COLUMNS = slice(2, 98)
_POOLING = 0.95  # the Gaussian's sigma, in half-size pixels
_STRONGEST = 0.6
POWER = 0.8  # below 1, so that the moving limbs' faint edges count beside the torso's sharp ones


def _pool(size: int) -> NDArray[np.float32]:
    offsets = np.arange(size) - np.arange(0.5, size, 2)[:, None]
    return (np.exp(-0.5 * (offsets / _POOLING) ** 2) / (_POOLING * np.sqrt(2 * np.pi))).astype(np.float32)


def edge_directions(walk: Walk, directions: int = DIRECTIONS) -> Image:
    """Shape (32 rows, 24 columns, 24 directions)."""
    histograms = edge_histograms(walk.silhouettes[:, :, _COLUMNS], walk.weights(), directions)
    rows, columns, _ = histograms.shape
    pooled = _pool(rows) @ (_pool(columns) @ histograms).reshape(rows, -1)
    return to_levels((pooled / _STRONGEST) ** POWER).reshape(rows // 2, columns // 2, directions)
