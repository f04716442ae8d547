"""What every matcher is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Classes, Floats, Rows


@dataclass
class Training:
    """What a matcher may learn from.

    cycles: reads some walks' single-cycle templates, if any are kept.
    views: each walk's label, if there are any.
    apart: whether these people are others than those who will be enrolled.
    """

    templates: NDArray[Any]
    people: Classes
    cycles: Callable[[Rows], NDArray[Any]] | None = None
    views: NDArray[Any] | None = None
    apart: bool = False


class Matcher(ABC):
    """A dataclass of settings. What `fit` learns is kept in arrays whose names end in an underscore."""

    pretrained = False  # whether it has learned all that it will, from other people
    nearest_walk = False  # whether it is defined on single walks, and not on people's means
    has_means = True  # whether embedded rows can be averaged at all

    @abstractmethod
    def fit(self, training: Training) -> Self: ...

    @abstractmethod
    def embed(self, templates: NDArray[Any]) -> Floats:
        """Rows that `compare` takes, and whose mean stands for the mean template."""

    def embed_with_views(self, templates: NDArray[Any], views: NDArray[Any] | None) -> Floats:
        """Only users' matchers read the view labels of the walks that they embed."""
        return self.embed(templates)

    @abstractmethod
    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        """Distances, shape (probes, gallery)."""

    def vectors(self, embedded: Floats) -> Floats:
        """Embedded rows as users are given them: the last form that they take before they are compared."""
        return embedded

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


def fitted_rows(labels: Classes, most_people: int, most_walks: int) -> tuple[Rows, Classes]:
    """An even sample of the people and of their walks, and its labels."""
    people = int(labels.max()) + 1
    chosen = np.linspace(0, people - 1, min(people, most_people)).round()
    rows = np.flatnonzero(np.isin(labels, chosen))
    if len(rows) > most_walks:
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:most_walks])
    return rows, np.unique(labels[rows], return_inverse=True)[1]
