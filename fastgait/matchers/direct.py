"""Template matching with no subspace: the sum of absolute differences between 8-bit images."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats
from .matcher import Matcher, Training

_PIXELS_AT_ONCE = 256  # their 8-bit values sum within 16 bits
_PROBES_AT_ONCE = 768


@dataclass(eq=False)
class Direct(Matcher):
    nearest_walk = True

    def fit(self, training: Training) -> Self:
        return self

    def embed(self, templates: NDArray[Any]) -> Floats:
        return templates.reshape(len(templates), -1)

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        """By |a - b| = a + b - 2 min(a, b), in 16-bit lanes and over the gallery's lit pixels only."""
        lit = np.flatnonzero(gallery.any(axis=0))
        references = gallery.take(lit, axis=1).round().astype(np.uint16)
        shared = np.zeros((len(gallery), len(probes)), np.uint32)
        for first in range(0, len(probes), _PROBES_AT_ONCE):
            chosen = slice(first, first + _PROBES_AT_ONCE)
            pixels = np.ascontiguousarray(probes[chosen].take(lit, axis=1).T, np.uint16)
            for start in range(0, len(lit), _PIXELS_AT_ONCE):
                block = pixels[start : start + _PIXELS_AT_ONCE]
                smaller = np.empty_like(block)
                for sums, reference in zip(
                    shared, references[:, start : start + _PIXELS_AT_ONCE, None], strict=True
                ):
                    sums[chosen] += np.minimum(block, reference, out=smaller).sum(axis=0, dtype=np.uint16)
        totals = probes.sum(axis=1, dtype=np.float32)[:, None] + references.sum(axis=1, dtype=np.float32)
        return totals - 2 * shared.T.astype(np.float32)
