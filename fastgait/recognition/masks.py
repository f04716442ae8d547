"""Matchers that weight the pixels of a GEI by how much they move."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, Labels, class_means
from .subspace import Subspace

# GEI levels between these have an entropy above 0.75 bits.
_MOVING = 0.215 * 255, 0.785 * 255


def enhanced(templates: NDArray[Any], labels: Labels, dimension: int | None = None) -> Subspace:
    """EGEI: each pixel is weighted by its standard deviation over the people's mean GEIs."""
    spread = class_means(templates.reshape(len(templates), -1), labels).std(axis=0)
    return Subspace(templates, labels, dimension, spread / max(spread.max(), 1e-6))


def _moving(geis: NDArray[Any]) -> NDArray[np.bool_]:
    return (geis > _MOVING[0]) & (geis < _MOVING[1])


class PairMasked:
    """Compares two GEIs only where both move, in a subspace fitted once on the whole GEIs."""

    def __init__(self, templates: NDArray[Any], labels: Labels, dimension: int | None = None) -> None:
        self._pixels, self._projection = Subspace(templates, labels, dimension).projection()

    def embed(self, templates: NDArray[Any]) -> Floats:
        return templates.reshape(len(templates), -1).take(self._pixels, axis=1).astype(np.float32)

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        pixels = np.ascontiguousarray(probes.T)
        moving = _moving(pixels)
        distances = np.empty((len(gallery), len(probes)), np.float32)
        for row, template in zip(distances, gallery, strict=True):
            own = np.flatnonzero(_moving(template))
            both, differences = moving[own], pixels[own]
            differences -= template[own, None]
            differences *= both
            projected = self._projection[own].T @ differences
            # Per shared pixel, or a pair that shares few would look alike.
            shared = both.sum(axis=0, dtype=np.uint16)
            row[:] = np.where(shared, np.linalg.norm(projected, axis=0) / np.maximum(shared, 1), 1e6)
        return distances.T
