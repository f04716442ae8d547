"""Template matching with no subspace: the sum of absolute differences between 8-bit images."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from .algebra import Floats
from .matcher import Matcher, Training


@dataclass(eq=False)
class Direct(Matcher):
    nearest_walk = True

    def fit(self, training: Training) -> Self:
        return self

    def embed(self, templates: NDArray[Any]) -> Floats:
        return templates.reshape(len(templates), -1)

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        """A gallery of means is rounded to whole levels. Where it is all black, a probe counts as it is."""
        lit = np.flatnonzero(gallery.any(axis=0))
        entries = gallery.take(lit, axis=1) if gallery.dtype == np.uint8 else gallery[:, lit].round()
        inside = np.asarray(probes.take(lit, axis=1), np.uint8)
        outside = probes.sum(axis=1, dtype=np.int32) - inside.sum(axis=1, dtype=np.int32)
        distances = kernels.absolute_differences(inside, np.asarray(entries, np.uint8))
        return distances + outside[:, None].astype(np.float32)
