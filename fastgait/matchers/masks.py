"""Compare two GEIs only where both move."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats
from .matcher import Matcher, Training
from .subspace import Subspace

# GEI levels between these have an entropy above 0.4 bits.
_MOVING = 0.08 * 255, 0.92 * 255


def _moving(geis: NDArray[Any]) -> NDArray[np.bool_]:
    return (geis > _MOVING[0]) & (geis < _MOVING[1])


@dataclass(eq=False)
class PairMasked(Matcher):
    """The differences are projected by a subspace that is fitted once, on the whole GEIs."""

    dimension: int | None = None

    def sized(self, dimension: int | None) -> Self:
        return replace(self, dimension=dimension)

    def fit(self, training: Training) -> Self:
        self.pixels_, self.projection_ = Subspace(self.dimension).fit(training).projection()
        return self

    def embed(self, templates: NDArray[Any]) -> Floats:
        return templates.reshape(len(templates), -1).take(self.pixels_, axis=1).astype(np.float32)

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        pixels = np.ascontiguousarray(probes.T)
        moving = _moving(pixels)
        distances = np.empty((len(gallery), len(probes)), np.float32)
        for row, template in zip(distances, gallery, strict=True):
            own = np.flatnonzero(_moving(template))
            both, differences = moving[own], pixels[own]
            differences -= template[own, None]
            differences *= both
            projected = self.projection_[own].T @ differences
            # Per shared pixel, or a pair that shares few would look alike.
            shared = both.sum(axis=0, dtype=np.uint16)
            row[:] = np.where(shared, np.linalg.norm(projected, axis=0) / np.maximum(shared, 1), 1e6)
        return distances.T
