"""Users' matchers and distance functions, which see templates in their own shape."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from .algebra import Floats
from .matcher import Matcher, Training
from .plain import Plain

Distance = Callable[[NDArray[Any], NDArray[Any]], float]
_ROUNDING = 1e-4  # one minus a cosine can fall this far below 0


def as_objects(arrays: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """Arrays of any shapes, as one that can be indexed by rows."""
    return np.fromiter(arrays, object)


@dataclass(eq=False)
class Own(Matcher):
    """The user's `learner` has `fit(templates, people, views)` and `embed(templates, views)`.

    What it embeds, or without it each template, is compared by `distance`, or else as Euclidean vectors.
    """

    method: str
    learner: Any = None
    distance: Distance | None = None

    def __post_init__(self) -> None:
        self.nearest_walk = self.distance is not None
        self.has_means = self.distance is None

    def fit(self, training: Training) -> Self:
        if self.learner is not None:
            self._fitted = copy.deepcopy(self.learner)
            views = _known(training.views, len(training.people))
            self._fitted.fit(self._given(training.templates), training.people, views)
        return self

    def _given(self, templates: NDArray[Any]) -> Any:
        """As float32, since differences of bytes would wrap round."""
        if self.distance is None:
            return templates.astype(np.float32)
        return [np.array(template, np.float32) for template in templates]

    def embed(self, templates: NDArray[Any]) -> Floats:
        return self.embed_with_views(templates, None)

    def embed_with_views(self, templates: NDArray[Any], views: NDArray[Any] | None) -> Floats:
        rows = self._given(templates)
        if self.learner is not None and len(rows):
            rows = self._fitted.embed(rows, _known(views, len(rows)))
            rows = [np.asarray(row, np.float32) for row in (() if rows is None else rows)]
            if len(rows) != len(templates) or not all(np.isfinite(row).all() for row in rows):
                raise FastgaitError(
                    f"The matcher of {self.method} must embed each template as finite numbers."
                )
        if self.distance is not None:
            return as_objects(rows)
        if len({row.shape for row in rows}) > 1:
            raise FastgaitError(
                f"The matcher of {self.method} must embed in one shape, or have a `distance`."
            )
        return Plain().embed(np.asarray(rows))

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        if self.distance is None:
            return Plain().compare(probes, gallery)
        distances = np.empty((len(probes), len(gallery)), np.float32)
        for row, probe in zip(distances, probes, strict=True):
            found = np.array([self.distance(probe, entry) for entry in gallery])
            are_numbers = found.shape == row.shape and found.dtype.kind in "biuf"
            if not (are_numbers and np.isfinite(found).all() and (found > -_ROUNDING).all()):
                raise FastgaitError(
                    f"The distance of {self.method} must return one finite number, 0 or more."
                )
            row[:] = np.maximum(found, 0)
        return distances

    def vectors(self, embedded: Floats) -> Floats:
        if self.distance is not None:
            raise FastgaitError(f"{self.method} has a distance of your own, and so no embeddings.")
        return embedded


def _known(views: NDArray[Any] | None, count: int) -> NDArray[Any]:
    return np.full(count, "") if views is None else views
