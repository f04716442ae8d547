"""What every matcher is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, Labels, Rows


@dataclass
class Training:
    """What a matcher may learn from. `cycles` reads some walks' single-cycle templates, if any are kept."""

    templates: NDArray[Any]
    people: Labels
    cycles: Callable[[Rows], NDArray[Any]] | None = None


class Matcher(ABC):
    """A dataclass of settings. What `fit` learns is kept in arrays whose names end in an underscore."""

    version = 1  # raise it when `fit` changes, so that stored fits are made again
    nearest_walk = False  # whether it is defined on single walks, and not on people's means

    @abstractmethod
    def fit(self, training: Training) -> Self: ...

    @abstractmethod
    def embed(self, templates: NDArray[Any]) -> Floats:
        """Rows that `compare` takes, and whose mean stands for the mean template."""

    @abstractmethod
    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        """Distances, shape (probes, gallery)."""

    def training_embedding(self) -> Floats | None:
        """The training templates' rows, if fitting gave them for nothing."""
        return None

    def sized(self, dimension: int | None) -> Self:
        """The same with another PCA dimension, if it has one."""
        return self

    def learned(self) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(value) for name, value in vars(self).items() if name.endswith("_")}

    def restore(self, learned: dict[str, NDArray[Any]]) -> Self:
        vars(self).update(learned)
        return self
