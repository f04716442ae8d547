"""The matcher of `robust`: one LDA for each horizontal strip, joined by a geometric mean.

A bag or a coat spoils some strips. Their cosine distances cannot grow past 2, and in a geometric mean
a few close strips outweigh many middling ones, so spoiled strips cannot veto the rest.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, Labels, class_means, leading_eigenvectors

# Fitting on more gains little and costs the cube; everyone is still matched.
MOST_PEOPLE, _MOST_WALKS = 256, 2400
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Design:
    """The method's constants. `python -m bench.ablations` varies them."""

    rows: int = 6  # of the template's 32, in a strip
    stride: int = 2
    torso: tuple[float, float] = (4.5, 21.0)
    torso_weight: float = 0.25
    shrinkage: float = 0.2
    levelling: float = 0.2  # how far LDA's weaker directions are raised toward its strongest
    enough_people: int = 50  # with fewer, the plain cosine has a share; with one it is all there is
    learned_floor: float = 0.05
    plain_floor: float = 0.001
    geometric: bool = True


def _fisher(centred: Floats, labels: Labels, design: Design) -> Floats:
    """Shrinkage LDA in the walks' own span, where the system is as small as the gallery."""
    means = class_means(centred, labels)
    residuals = centred - means[labels]
    pulled = means.T
    if residuals.any():
        dual = len(residuals) < residuals.shape[1]
        scatter = residuals @ residuals.T if dual else residuals.T @ residuals
        scatter[np.diag_indices_from(scatter)] += design.shrinkage * np.trace(scatter) / len(residuals)
        if dual:
            pulled = pulled - residuals.T @ np.linalg.solve(scatter, residuals @ pulled)
        else:
            pulled = np.linalg.solve(scatter, pulled)
    values, vectors = leading_eigenvectors(means @ pulled, len(means) - 1)
    return pulled @ (vectors * (values / values.max(initial=0)) ** (-0.5 - design.levelling))


def _unit(rows: Floats) -> Floats:
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-20)[:, None]


class Strips:
    def __init__(
        self,
        templates: NDArray[Any],
        labels: Labels,
        dimension: int | None = None,
        design: Design | None = None,
    ) -> None:
        self._design = design = design or Design()
        height, row = templates.shape[1], templates[0, 0].size
        least = 1 / design.enough_people
        plain_share = max(1 / (int(labels.max()) + 1) - least, 0) / (1 - least)
        picked, labels = _fitted_rows(labels)
        flat = templates.reshape(len(templates), -1)[picked]
        # An embedding is the template itself, if the plain cosine needs it, then each strip's LDA space.
        self._plain_size = self._size = flat.shape[1] if plain_share else 0
        self._fits: list[tuple[NDArray[np.intp], Floats, Floats, slice]] = []
        self._terms: list[tuple[slice, float, float]] = []  # columns, weight, floor
        for start in range(design.stride - design.rows, height, design.stride):
            top, bottom = max(start, 0), min(start + design.rows, height)
            weight = design.torso_weight if design.torso[0] < (top + bottom) / 2 < design.torso[1] else 1.0
            pixels = top * row + np.flatnonzero(np.ptp(flat[:, top * row : bottom * row], axis=0) > 1)
            part = flat.take(pixels, axis=1).astype(np.float32)
            mean = part.mean(axis=0)
            axes = _fisher(part - mean, labels, design)
            columns = slice(self._size, self._size + axes.shape[1])
            self._size = columns.stop
            self._fits.append((pixels, mean, axes, columns))
            self._terms.append((columns, weight * (1 - plain_share), design.learned_floor))
            self._terms.append((slice(top * row, bottom * row), weight * plain_share, design.plain_floor))
        self._terms = [term for term in self._terms if term[1]]

    def embed(self, templates: NDArray[Any]) -> Floats:
        flat = templates.reshape(len(templates), -1)
        rows = np.empty((len(flat), self._size), np.float32)
        rows[:, : self._plain_size] = flat[:, : self._plain_size]
        for pixels, mean, axes, columns in self._fits:
            rows[:, columns] = (flat.take(pixels, axis=1) - mean) @ axes
        return rows

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        means = np.zeros((len(probes), len(gallery)), np.float32)
        total = sum(weight for _, weight, _ in self._terms)
        for columns, weight, floor in self._terms:
            references = _unit(gallery[:, columns]).T
            for start in range(0, len(probes), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                distances = _unit(probes[rows, columns]) @ references
                np.subtract(1 + floor, distances, out=distances)
                if self._design.geometric:
                    np.log(distances, out=distances)
                distances *= weight / total
                means[rows] += distances
        return np.exp(means, out=means) if self._design.geometric else means


def _fitted_rows(labels: Labels) -> tuple[NDArray[np.intp], Labels]:
    """An even sample of the people and of their walks, and its labels."""
    people = int(labels.max()) + 1
    chosen = np.linspace(0, people - 1, min(people, MOST_PEOPLE)).round()
    rows = np.flatnonzero(np.isin(labels, chosen))
    if len(rows) > _MOST_WALKS:
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_WALKS])
    return rows, np.unique(labels[rows], return_inverse=True)[1]
