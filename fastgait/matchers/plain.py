"""Distances between vectors as they are, and users' own transformers before them."""

import copy
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ..threads import side_by_side
from .algebra import Floats, Rows
from .matcher import Matcher, Training

Metric = Literal["euclidean", "cosine"]
_TILE = 768  # two tiles of distances stay in a core's own cache
_ROWS_AT_ONCE = 32


class Vectors:
    """Embeddings (N, C, parts), whose distance is the mean over the parts.

    Each is stored with its squared length and a 1, so that one product gives squared distances.
    """

    probes_per_thread: int | None = None  # none, as `distances` shares out its own work

    def __init__(self, embeddings: NDArray[Any], metric: Metric, rows: Rows) -> None:
        """About the middle of the `rows` in use, squared lengths are small and lose fewer digits.

        Medians give the middle and the scale, since one wild row would move a mean.
        """
        some = embeddings[rows[:: len(rows) // 64 + 1]].astype(float)
        self._embeddings, self._metric = embeddings, metric
        centre = np.median(some, axis=0) if metric == "euclidean" else np.zeros(some.shape[1:])
        self._scale = float(2.0 ** np.round(np.log2(usual_size(np.abs(some - centre).max(axis=(1, 2))))))
        self._centre = centre.astype(np.result_type(embeddings, np.float32))
        # From a sum over the parts, to their mean in the user's units.
        self._to_mean = (self._scale if metric == "euclidean" else 1) / embeddings.shape[2]

    def prepared(self, rows: Rows) -> Floats:
        """Shape (parts, rows, numbers)."""
        _, length, parts = self._embeddings.shape
        out = np.empty((parts, len(rows), self._stored_length(length)), np.float32)

        def prepare(start: int) -> None:
            block = self._embeddings[rows[start : start + _ROWS_AT_ONCE]] - self._centre
            block /= self._scale
            self._store(block.transpose(2, 0, 1), out[:, start : start + _ROWS_AT_ONCE])

        side_by_side(prepare, range(0, len(rows), _ROWS_AT_ONCE))
        return out

    def _stored_length(self, length: int) -> int:
        return length + 2

    def _store(self, centred: Floats, into: Floats) -> None:
        vectors = into[:, :, :-2]
        vectors[:] = centred
        into[:, :, -2], into[:, :, -1] = np.einsum("pnc,pnc->pn", vectors, vectors), 1
        if self._metric == "cosine":
            vectors /= np.maximum(np.sqrt(into[:, :, -2:-1]), 1e-20)

    def as_gallery(self, rows: Rows) -> Any:
        out = self.prepared(rows)
        if self._metric == "cosine":
            out[:, :, :-2] *= -1
            out[:, :, -2] = 0
        else:
            out[:, :, :-2] *= -2
            out[:, :, -2:] = out[:, :, :-3:-1].copy()
        return out

    def distances(self, probes: Floats, gallery: Any) -> Floats:
        """Between what `prepared` and `as_gallery` gave."""
        out = np.empty((probes.shape[1], gallery.shape[1]), np.float32)

        def fill(tile: tuple[slice, slice]) -> None:
            total, part = np.zeros((2, *out[tile].shape), np.float32)
            for first, second in zip(probes[:, tile[0]], gallery[:, tile[1]], strict=True):
                np.matmul(first, second.T, out=part)
                total += np.sqrt(np.abs(part, out=part), out=part) if self._metric == "euclidean" else part
            out[tile] = total * self._to_mean

        side_by_side(fill, product(_even_slices(len(out), 2), _even_slices(out.shape[1], 1)))
        return out


def usual_size(sizes: NDArray[Any]) -> float:
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0


def _even_slices(length: int, multiple: int) -> list[slice]:
    count = -(-length // (_TILE * multiple)) * multiple
    return [slice(length * index // count, length * (index + 1) // count) for index in range(count)]


@dataclass(eq=False)
class Plain(Matcher):
    """Flat templates under a metric, after any `transformer` with scikit-learn's `fit` and `transform`."""

    metric: Metric = "euclidean"
    transformer: Any = None

    def fit(self, training: Training) -> Self:
        if self.transformer is not None:
            self._fitted = copy.deepcopy(self.transformer)
            self._fitted.fit(_flat(training.templates), training.people)
        return self

    def embed(self, templates: NDArray[Any]) -> Floats:
        rows = _flat(templates)
        return (
            rows
            if self.transformer is None or not len(rows)
            else np.asarray(self._fitted.transform(rows), np.float32)
        )

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        rows = np.arange(len(probes) + len(gallery))
        vectors = Vectors(np.concatenate([probes, gallery])[:, :, None], self.metric, rows)
        return vectors.distances(
            vectors.prepared(rows[: len(probes)]), vectors.as_gallery(rows[len(probes) :])
        )


def _flat(templates: NDArray[Any]) -> Floats:
    return templates.reshape(len(templates), int(np.prod(templates.shape[1:]))).astype(np.float32)
