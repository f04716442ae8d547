"""PCA followed by LDA, as both papers match their templates."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Classes, Floats, class_means, euclidean, in_blocks, leading_eigenvectors, unit
from .matcher import Matcher, Training

MOST_DIMENSIONS = 300
_LARGEST_GRAM = 1500
_OVERSAMPLING, _POWER_STEPS = 30, 2
_ROWS_AT_ONCE = 256
_ENOUGH_DIRECTIONS = 16


def default_dimension(walks: int, people: int) -> int:
    """Just above the number of people, as in the PRW paper (140 for 124), and more if each has many walks."""
    return min(max(people + 16, walks // 8), MOST_DIMENSIONS)


def principal_axes(centred: Floats, most: int) -> tuple[Floats, Floats]:
    """Orthonormal columns, by falling variance, and the rows' coordinates on them."""
    if len(centred) <= _LARGEST_GRAM:
        values, vectors = leading_eigenvectors(centred @ centred.T, most)
        return centred.T @ (vectors / np.sqrt(values)), vectors * np.sqrt(values)
    # Subspace iteration (Halko, Martinsson and Tropp) from a fixed start: linear in the number of walks.
    start = np.random.default_rng(0).standard_normal((len(centred), most + _OVERSAMPLING), np.float32)
    basis = _orthonormal(centred.T @ start)
    for _ in range(_POWER_STEPS):
        basis = _orthonormal(centred.T @ _orthonormal(centred @ basis))
    scores = centred @ basis
    vectors = leading_eigenvectors(scores.T @ scores, most)[1]
    return basis @ vectors, scores @ vectors


def _orthonormal(columns: Floats) -> Floats:
    wide = columns.astype(np.float64)
    values, vectors = np.linalg.eigh(wide.T @ wide)
    kept = values > 1e-11 * values.max(initial=0)
    return columns @ (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)


def discriminants(scores: Floats, labels: Classes, ample: float = 1.5) -> Floats:
    """LDA's directions, scaled to unit within-class variance.

    The within-class scatter is shrunk toward a sphere when there are fewer than `ample` repeated walks for
    each dimension. With one walk a person it is a sphere, and matching is plain.
    """
    scores = scores.astype(np.float64)
    means, dimension = class_means(scores, labels), scores.shape[1]
    if len(means) == 1 or dimension == 0:
        return np.eye(dimension, dtype=np.float32)
    residuals, freedom = scores - means[labels], len(scores) - len(means)
    within = residuals.T @ residuals / max(freedom, 1)
    shrinkage = max(1 - freedom / (ample * dimension), 1e-6)
    sphere = max(np.trace(within), 1e-6 * np.square(scores).sum() / len(scores)) / dimension
    whitening = np.linalg.inv(
        np.linalg.cholesky((1 - shrinkage) * within + shrinkage * sphere * np.eye(dimension))
    ).T
    if len(means) <= dimension:
        whitening = whitening @ np.linalg.qr(((means[1:] - means[0]) @ whitening).T)[0]
    return whitening.astype(np.float32)


@dataclass(eq=False)
class Subspace(Matcher):
    """Euclidean distance after PCA and LDA. Pixels that never vary are dropped first.

    With `by_angle`, LDA's vectors are brought to one length, if they have directions enough to spare it.
    """

    dimension: int | None = None
    by_angle: bool = False

    def sized(self, dimension: int | None) -> Self:
        return replace(self, dimension=dimension)

    def fit(self, training: Training) -> Self:
        flat, self._labels = training.templates.reshape(len(training.templates), -1), training.people
        self.varying_ = np.flatnonzero(flat.max(axis=0) > flat.min(axis=0))
        centred = flat.take(self.varying_, axis=1).astype(np.float32, copy=False)
        self.mean_ = centred.mean(axis=0)
        centred -= self.mean_
        most = self.dimension or default_dimension(len(flat), int(self._labels.max()) + 1)
        self.axes_, self._scores = principal_axes(centred, most)
        self.discriminants_ = self._discriminants(self._scores)
        return self

    def _discriminants(self, scores: Floats) -> Floats:
        return discriminants(scores, self._labels)

    def training_embedding(self) -> Floats:
        return self._scores

    def embed(self, templates: NDArray[Any]) -> Floats:
        flat = templates.reshape(len(templates), math.prod(templates.shape[1:]))
        return np.concatenate([self._centred(block) @ self.axes_ for block in in_blocks(flat, _ROWS_AT_ONCE)])

    def _centred(self, flat: NDArray[Any]) -> Floats:
        centred = flat.take(self.varying_, axis=1).astype(np.result_type(flat, self.mean_), copy=False)
        centred -= self.mean_
        return centred

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        return euclidean(self.vectors(probes), self.vectors(gallery))

    def vectors(self, embedded: Floats) -> Floats:
        rows = embedded[:, : len(self.discriminants_)] @ self.discriminants_
        return unit(rows) if self.by_angle and rows.shape[1] >= _ENOUGH_DIRECTIONS else rows

    def narrow(self, dimension: int) -> None:
        """Use only this many of the fitted principal components. Embeddings stay as they are."""
        self.discriminants_ = self._discriminants(self._scores[:, :dimension])

    def projection(self) -> tuple[NDArray[np.intp], Floats]:
        """The pixels used, and the matrix that takes their differences into LDA's space."""
        return self.varying_, self.axes_ @ self.discriminants_


@dataclass(eq=False)
class PublishedSubspace(Subspace):
    """The PRW paper's equations 6 to 11: LDA's eigenvectors, each of unit length, and Euclidean distance.

    The within-class scatter is shrunk only where it is singular, so that the equations have no answer.
    """

    def _discriminants(self, scores: Floats) -> Floats:
        whitening = discriminants(scores, self._labels, ample=1).astype(np.float64)
        # Where the within-class scatter is a sphere, equation 9 asks for the between-class one's axes.
        means = class_means(scores @ whitening, self._labels)[self._labels]
        vectors = whitening @ np.linalg.eigh(means.T @ means)[1]
        return unit(vectors.T).T.astype(np.float32)
