"""PCA followed by LDA, as both papers match their templates."""

import copy
import weakref
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, Labels, class_means, euclidean, leading_eigenvectors

MOST_DIMENSIONS = 300
_LARGEST_GRAM = 1500
_OVERSAMPLING, _POWER_STEPS = 30, 2
_ROWS_AT_ONCE = 256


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


def discriminants(scores: Floats, labels: Labels) -> Floats:
    """LDA's directions, scaled to unit within-class variance.

    The within-class scatter is shrunk toward a sphere when there are too few repeated walks to estimate
    it. With one walk a person it is a sphere, and matching is plain.
    """
    scores = scores.astype(np.float64)
    means, dimension = class_means(scores, labels), scores.shape[1]
    if len(means) == 1 or dimension == 0:
        return np.eye(dimension, dtype=np.float32)
    residuals, freedom = scores - means[labels], len(scores) - len(means)
    within = residuals.T @ residuals / max(freedom, 1)
    shrinkage = max(1 - freedom / (1.5 * dimension), 1e-6)
    sphere = max(np.trace(within), 1e-6 * np.square(scores).sum() / len(scores)) / dimension
    whitening = np.linalg.inv(
        np.linalg.cholesky((1 - shrinkage) * within + shrinkage * sphere * np.eye(dimension))
    ).T
    if len(means) <= dimension:
        whitening = whitening @ np.linalg.qr(((means[1:] - means[0]) @ whitening).T)[0]
    return whitening.astype(np.float32)


class Subspace:
    """Euclidean distance after PCA and LDA. Pixels that never vary are dropped first."""

    def __init__(
        self,
        templates: NDArray[Any],
        labels: Labels,
        dimension: int | None = None,
        gains: Floats | None = None,
    ) -> None:
        flat = templates.reshape(len(templates), -1)
        self._varying = np.flatnonzero(flat.max(axis=0) > flat.min(axis=0))
        centred = flat.take(self._varying, axis=1).astype(np.float32, copy=False)
        self._mean = centred.mean(axis=0)
        centred -= self._mean
        if gains is not None:
            centred *= gains[self._varying]
        most = dimension or default_dimension(len(flat), int(labels.max()) + 1)
        self._axes, self._scores = principal_axes(centred, most)
        self._fitted_on, self._labels = weakref.ref(templates), labels
        if gains is not None:
            self._axes *= gains[self._varying, None]
        self._discriminants = discriminants(self._scores, labels)

    def embed(self, templates: NDArray[Any]) -> Floats:
        if templates is self._fitted_on():
            return self._scores
        flat = templates.reshape(len(templates), -1)
        blocks = np.split(flat, range(_ROWS_AT_ONCE, len(flat), _ROWS_AT_ONCE))
        return np.concatenate(
            [(block.take(self._varying, axis=1) - self._mean) @ self._axes for block in blocks]
        )

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        used = len(self._discriminants)
        return euclidean(probes[:, :used] @ self._discriminants, gallery[:, :used] @ self._discriminants)

    def narrowed(self, dimension: int) -> Self:
        """The matcher for fewer principal components. It takes the same embeddings."""
        narrow = copy.copy(self)
        narrow._discriminants = discriminants(self._scores[:, :dimension], self._labels)
        return narrow

    def projection(self) -> tuple[NDArray[np.intp], Floats]:
        """The pixels used, and the matrix that takes their differences into LDA's space."""
        return self._varying, self._axes @ self._discriminants
