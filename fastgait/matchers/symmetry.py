"""Match friezes by how a cycle's two halves differ."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats
from .matcher import Training
from .subspace import Subspace


@dataclass(eq=False)
class Symmetry(Subspace):
    """PCA and LDA on the symmetry map: the first half of the phases against the second."""

    def fit(self, training: Training) -> Self:
        return super().fit(replace(training, templates=_symmetry_map(training.templates)))

    def embed(self, templates: NDArray[Any]) -> Floats:
        return super().embed(_symmetry_map(templates))


def _symmetry_map(friezes: NDArray[Any]) -> Floats:
    first, second = np.split(friezes.astype(np.float32), 2, axis=1)
    return np.asarray(np.abs(first - second))
