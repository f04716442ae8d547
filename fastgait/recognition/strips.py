"""The matcher of `robust`: one LDA for each horizontal strip, joined by a geometric mean.

A bag or a coat spoils some strips. Their cosine distances cannot grow past 2, and in a geometric mean
a few close strips outweigh many middling ones, so spoiled strips cannot veto the rest.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, Labels, class_means, leading_eigenvectors
from .subspace import Plain

# Fitting on more gains little and costs the cube; everyone is still matched.
MOST_PEOPLE, _MOST_WALKS = 256, 2400
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Design:
    rows: int = 4  # of the template's 32, in a strip
    stride: int = 2
    torso: tuple[float, float] = (4.5, 21.0)
    torso_weight: float = 0.25
    shrinkage: float = 0.3
    levelling: float = 0.15  # how far LDA's weaker directions are raised toward its strongest
    learned_share: float = 0.8  # the rest is the plain cosine, which needs no gallery
    learned_floor: float = 0.1
    plain_floor: float = 0.001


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


class Strips(Plain):
    def __init__(
        self,
        templates: NDArray[Any],
        labels: Labels,
        dimension: int | None = None,
        design: Design = Design(),  # noqa: B008
    ) -> None:
        self._design = design
        height, row = templates.shape[1], templates[0, 0].size
        picked, labels = _fitted_rows(labels)
        flat = templates.reshape(len(templates), -1)[picked]
        self._size = flat.shape[1]
        self._strips: list[tuple[slice, float]] = []
        self._fits: list[tuple[NDArray[np.intp], Floats, Floats]] = []
        for start in range(design.stride - design.rows, height, design.stride):
            top, bottom = max(start, 0), min(start + design.rows, height)
            on_torso = design.torso[0] < (top + bottom) / 2 < design.torso[1]
            self._strips.append((slice(top * row, bottom * row), design.torso_weight if on_torso else 1.0))
            pixels = top * row + np.flatnonzero(np.ptp(flat[:, top * row : bottom * row], axis=0) > 1)
            part = flat.take(pixels, axis=1).astype(np.float32)
            mean = part.mean(axis=0)
            self._fits.append((pixels, mean, _fisher(part - mean, labels, design)))
        # With one person there is nothing to learn from.
        self._learned_share = design.learned_share if labels.any() else 0.0

    def embed(self, templates: NDArray[Any]) -> Floats:
        """The template itself, then its place in each strip's LDA space."""
        flat = templates.reshape(len(templates), -1)
        rows = np.empty((len(flat), self._size + sum(axes.shape[1] for _, _, axes in self._fits)), np.float32)
        rows[:, : self._size], at = flat, self._size
        for pixels, mean, axes in self._fits:
            rows[:, at : at + axes.shape[1]] = (flat.take(pixels, axis=1) - mean) @ axes
            at += axes.shape[1]
        return rows

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        logs = np.zeros((len(probes), len(gallery)), np.float32)
        at, total = self._size, sum(weight for _, weight in self._strips)
        for (plain, weight), (_, _, axes) in zip(self._strips, self._fits, strict=True):
            learned = slice(at, at + axes.shape[1])
            at = learned.stop
            for columns, share, floor in (
                (learned, self._learned_share, self._design.learned_floor),
                (plain, 1 - self._learned_share, self._design.plain_floor),
            ):
                used = np.flatnonzero(gallery[:, columns].any(axis=0))
                references = _unit(gallery[:, columns]).take(used, axis=1).T
                for start in range(0, len(probes), _ROWS_AT_ONCE):
                    rows = slice(start, start + _ROWS_AT_ONCE)
                    distances = _unit(probes[rows, columns]).take(used, axis=1) @ references
                    np.log(np.subtract(1 + floor, distances, out=distances), out=distances)
                    distances *= share * weight / total
                    logs[rows] += distances
        return np.exp(logs, out=logs)


def _fitted_rows(labels: Labels) -> tuple[NDArray[np.intp], Labels]:
    """An even sample of the people and of their walks, and its labels."""
    people = int(labels.max()) + 1
    chosen = np.linspace(0, people - 1, min(people, MOST_PEOPLE)).round()
    rows = np.flatnonzero(np.isin(labels, chosen))
    if len(rows) > _MOST_WALKS:
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_WALKS])
    return rows, np.unique(labels[rows], return_inverse=True)[1]
