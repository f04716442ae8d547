"""Frieze patterns: row and column projections of the silhouette over one cycle."""

import numpy as np
from numpy.typing import NDArray

from ..figures.walk import Walk

_PHASES = 16


def _pattern(images: NDArray[np.bool_]) -> NDArray[np.float64]:
    projections = np.concatenate(
        [images.sum(axis=2, dtype=np.uint8), images.sum(axis=1, dtype=np.uint8)], axis=1
    )
    phases = np.linspace(0, len(images) - 1, _PHASES)
    return np.maximum(1 - np.abs(phases[:, None] - np.arange(len(images))), 0) @ projections


def frieze(walk: Walk) -> NDArray[np.uint8]:
    """Pixel counts, shape (16 phases, 128 rows + 100 columns)."""
    return np.mean([_pattern(walk.masks[cycle]) for cycle in walk.cycles], axis=0).round().astype(np.uint8)


def svb_frieze(walk: Walk) -> NDArray[np.uint8]:
    """The same for each frame's difference from the cycle's key frame, its first double support."""
    patterns = []
    for cycle in walk.cycles:
        masks, signal = walk.masks[cycle], walk.signal[cycle]
        patterns.append(_pattern(masks ^ masks[signal[: len(signal) // 2 + 1].argmax()]))
    return np.mean(patterns, axis=0).round().astype(np.uint8)
