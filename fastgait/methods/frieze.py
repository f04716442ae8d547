"""The frieze pattern of Liu, Collins and Tsin: row and column projections over one cycle.

Liu, Collins and Tsin 2002, doi:10.1007/3-540-47967-8_44
"""

import numpy as np
from numpy.typing import NDArray

from ..walks.walk import Walk
from .levels import Image
from .method import Method, Template

_PHASES = 16


def pattern(images: NDArray[np.bool_]) -> NDArray[np.float64]:
    projections = np.concatenate(
        [images.sum(axis=2, dtype=np.uint8), images.sum(axis=1, dtype=np.uint8)], axis=1
    )
    phases = np.linspace(0, len(images) - 1, _PHASES)
    return np.maximum(1 - np.abs(phases[:, None] - np.arange(len(images))), 0) @ projections


def frieze(walk: Walk) -> Image:
    """Pixel counts, shape (16 phases, 128 rows + 100 columns)."""
    return np.mean([pattern(walk.masks[cycle]) for cycle in walk.cycles], axis=0).round().astype(np.uint8)


METHOD = Method.of(Template("frieze", frieze).revised())
