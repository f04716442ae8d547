"""The matcher of `robust`: one LDA for each horizontal strip, joined by a geometric mean.

A bag or a coat spoils some strips. Their cosine distances cannot grow past 2, and in a geometric mean
a few close strips outweigh many middling ones, so spoiled strips cannot veto the rest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import (
    Floats,
    class_means,
    contrasts,
    from_contrasts,
    in_blocks,
    leading_eigenvectors,
    sharpener,
    unit,
)
from .matcher import Matcher, Training, fitted_rows

# Fitting on more gains little and costs the cube; everyone is still matched.
MOST_PEOPLE, _MOST_WALKS, _MOST_CYCLED_WALKS = 256, 2400, 256
_MOST_DIRECTIONS = 128
_ENOUGH_WALKS = 3  # a person with fewer adds the scatter of their single cycles
_ROWS_AT_ONCE, _CACHED_ROWS = 512, 4


@dataclass(eq=False)
class Strips(Matcher):
    """Takes templates of shape (rows, columns, directions).

    `python -m bench.ablations` varies the settings.
    """

    rows: int = 6  # of the template's 32, in a strip
    stride: int = 2
    torso: tuple[float, float] = (4.5, 23.0)
    torso_weight: float = 0.15
    sharpening: float = 0.9
    shrinkage: float = 0.2
    levelling: float = 0.2  # how far LDA's weaker directions are raised toward its strongest
    enough_people: int = 50  # with fewer, the plain cosine has a share; with one it is all there is
    learned_floor: float = 0.05
    plain_floor: float = 0.001
    geometric: bool = True

    def fit(self, training: Training) -> Self:
        height, row = training.templates.shape[1], training.templates[0, 0].size
        least = 1 / self.enough_people
        self.plain_share_ = np.array(max(1 / (int(training.people.max()) + 1) - least, 0) / (1 - least))
        # Slopes turn with the view, and bulk does not.
        one_view = training.views is None or len(set(training.views.tolist())) == 1
        self.sharpening_ = np.array(self.sharpening if one_view else 0.0)
        picked, labels = fitted_rows(training.people, MOST_PEOPLE, _MOST_WALKS)
        whole = len(picked) == len(training.people)
        templates = training.templates if whole else training.templates[picked]
        varying = np.ptp(templates, axis=0).reshape(-1) > 1
        self.pixels_ = np.flatnonzero(varying)
        walks = self._pixels(templates)
        self.mean_ = walks.mean(axis=0)
        walks -= self.mean_
        counts = np.bincount(labels)[labels]
        people, repeats = int(labels.max()) + 1, int((counts > 1).sum())
        rows = np.empty_like(walks)
        rows[:people] = class_means(walks, labels)
        contrasts(walks, labels, out=rows[people:])
        few = np.flatnonzero(counts < _ENOUGH_WALKS)[:_MOST_CYCLED_WALKS]
        if training.cycles and few.size:
            by_cycle = []
            for cycles in training.cycles(picked[few]).swapaxes(0, 1):  # zeros where a walk has none
                differences = self._centred(cycles) - walks[few]
                by_cycle.append(differences[cycles.reshape(len(few), -1).any(axis=1)])
                repeats += len(by_cycle[-1])
            rows = np.concatenate([rows, *by_cycle])
        tops = np.arange(self.stride - self.rows, height, self.stride)
        self.strips_ = np.clip(np.column_stack([tops, tops + self.rows]), 0, height)
        self.spans_ = np.searchsorted(self.pixels_, self.strips_ * row)
        self.row_size_ = np.array(row)
        axes, projected = zip(*self._discriminants(rows, people, repeats), strict=True)
        self.widths_ = np.array([part.shape[1] for part in axes])
        self.axes_ = np.concatenate([part.reshape(-1) for part in axes], dtype=np.float32)
        self._embedded: Floats | None = None
        if whole:
            known = np.hstack([part[: len(walks)] for part in projected])
            self._embedded = self._with_plain(
                from_contrasts(known[:people], known[people:], labels), templates
            )
        return self

    def training_embedding(self) -> Floats | None:
        return self._embedded

    def _pixels(self, templates: NDArray[Any]) -> Floats:
        directions, pixels = templates.shape[-1], np.empty((len(templates), len(self.pixels_)), np.float32)
        sharpen = sharpener(directions, float(self.sharpening_))
        for first in range(0, len(templates), _CACHED_ROWS):
            block = templates[first : first + _CACHED_ROWS]
            cells = block.reshape(-1, directions).astype(np.float32, copy=False) @ sharpen
            cells.reshape(len(block), -1).take(self.pixels_, 1, pixels[first : first + _CACHED_ROWS], "clip")
        return pixels

    def _discriminants(self, rows: Floats, people: int, repeats: int) -> Iterator[tuple[Floats, Floats]]:
        """Each strip's shrinkage LDA, and the `rows` on its axes.

        They hold the people's means, then the scatter of `repeats` walks. It is solved among the pixels or
        among the rows, whichever are fewer.
        """
        cuts = np.unique(self.spans_).tolist()
        products: dict[tuple[int, int], Floats] = {}
        for start, end in self.spans_.tolist():
            strip = rows[:, start:end]
            if len(rows) - people < end - start:
                # Strips overlap, so each band's products serve several.
                bands = [band for band in pairwise(cuts) if start <= band[0] < end]
                products = {
                    (a, b): products[a, b] if (a, b) in products else rows[:, a:b] @ rows[:, a:b].T
                    for a, b in bands
                }
                gram = sum(products.values(), np.zeros((len(rows),) * 2, np.float32))
                pulls = -self._shrunk_solution(gram[people:, people:], gram[people:, :people], repeats)
                mix = self._levelled(gram[:people, :people] + gram[:people, people:] @ pulls)
                shares = np.concatenate([mix, pulls @ mix])
                yield strip.T @ shares, gram @ shares
            else:
                means, scatter = strip[:people], strip[people:]
                pulled = self._shrunk_solution(scatter.T @ scatter, means.T, repeats)
                axes = pulled @ self._levelled(means @ pulled)
                yield axes, strip @ axes

    def _shrunk_solution(self, scatter: Floats, right: Floats, repeats: int) -> Floats:
        shrunk = scatter.astype(np.float64)
        shrunk[np.diag_indices_from(shrunk)] += self.shrinkage * np.trace(scatter) / max(repeats, 1) or 1
        return np.linalg.solve(shrunk, right).astype(np.float32)

    def _levelled(self, between: Floats) -> Floats:
        values, vectors = leading_eigenvectors(between, min(len(between) - 1, _MOST_DIRECTIONS))
        return vectors * (values / values.max(initial=0)) ** (-0.5 - self.levelling)

    def embed(self, templates: NDArray[Any]) -> Floats:
        blocks = in_blocks(templates, _ROWS_AT_ONCE)
        return np.concatenate([self._with_plain(self._projected(self._centred(b)), b) for b in blocks])

    def _centred(self, templates: NDArray[Any]) -> Floats:
        pixels = self._pixels(templates)
        pixels -= self.mean_
        return pixels

    def _with_plain(self, rows: Floats, templates: NDArray[Any]) -> Floats:
        """The template itself follows, if the plain cosine needs it."""
        if not self.plain_share_:
            return rows
        flat = templates.reshape(len(templates), math.prod(templates.shape[1:]))
        return np.concatenate([rows, flat], axis=1, dtype=np.float32)

    def _projected(self, centred: Floats) -> Floats:
        """Each strip's LDA space."""
        rows, used, column = np.empty((len(centred), int(self.widths_.sum())), np.float32), 0, 0
        for (a, b), width in zip(self.spans_.tolist(), self.widths_.tolist(), strict=True):
            axes = self.axes_[used : used + (b - a) * width].reshape(b - a, width)
            rows[:, column : column + width] = centred[:, a:b] @ axes
            used, column = used + axes.size, column + width
        return rows

    def _terms(self) -> Iterator[tuple[slice, float, float]]:
        """Each cosine's columns, weight and floor."""
        middles, share = self.strips_.mean(axis=1), float(self.plain_share_)
        weights = np.where((self.torso[0] < middles) & (middles < self.torso[1]), self.torso_weight, 1.0)
        ends = np.cumsum(self.widths_)
        for weight, end, width, plain in zip(
            weights / weights.sum(), ends, self.widths_, ends[-1] + self.strips_ * self.row_size_, strict=True
        ):
            if share < 1:
                yield slice(end - width, end), float(weight) * (1 - share), self.learned_floor
            if share:
                yield slice(*plain), float(weight) * share, self.plain_floor

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        means = np.zeros((len(probes), len(gallery)), np.float32)
        for columns, weight, floor in self._terms():
            references = unit(gallery[:, columns]).T
            for start in range(0, len(probes), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                distances = unit(probes[rows, columns]) @ references
                np.subtract(1 + floor, distances, out=distances)
                if self.geometric:
                    np.log(distances, out=distances)
                distances *= weight
                means[rows] += distances
        return np.exp(means, out=means) if self.geometric else means
