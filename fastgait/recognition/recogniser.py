"""The one recogniser: fit, enrol, compare."""

from collections.abc import Iterable, Iterator
from typing import Literal, Self

import numpy as np

from ..errors import FastgaitError
from ..matchers.algebra import Classes, Floats, Rows, class_means, nearest_per_label
from ..matchers.matcher import Matcher
from ..methods.method import Method
from .samples import Samples

# What a probe is compared with: each person's mean, or each walk.
Match = Literal["mean", "nearest"]
_WALKS_FOR_NORMALISER = 500
_ALL = slice(None)


class Recogniser:
    """Tells people apart by one method. The constructor only stores settings.

    After `enrol`, the gallery is a list of entries, and `owners` holds the person of each.
    """

    def __init__(
        self,
        method: Method,
        match: Match | None = None,
        fusion_lambda: float = 0.5,
        dimension: int | None = None,
    ) -> None:
        self.method, self.match, self.fusion_lambda, self.dimension = method, match, fusion_lambda, dimension

    def fit(self, training: Samples) -> Self:
        self.matchers: list[Matcher] = [training.fitted(part, self.dimension) for part in self.method.parts]
        return self

    def enrol(self, gallery: Samples) -> Self:
        if self.match == "mean" and not all(matcher.has_means for matcher in self.matchers):
            raise FastgaitError(
                f"{self.method.name} has a distance between single walks, so it cannot match to a mean."
            )
        self._gallery = gallery
        if self.match == "nearest":
            self.owners, self._entry_of = gallery.people, np.arange(len(gallery))
        else:
            self.owners, self._entry_of = np.unique(gallery.people, return_inverse=True)
        self._entries = self._embedded_entries(gallery, self._entry_of)
        self._normalisers: dict[int, float] = {}
        return self

    def _by_walk(self, matcher: Matcher) -> bool:
        return self.match == "nearest" or (matcher.nearest_walk and self.match != "mean")

    def _embedded_entries(self, gallery: Samples, entry_of: Classes) -> list[Floats]:
        entries = []
        for part, matcher in zip(self.method.parts, self.matchers, strict=True):
            walks = gallery.embedded(part, matcher)
            entries.append(walks if self._by_walk(matcher) else class_means(walks, entry_of))
        return entries

    def part_distances(self, probes: Samples, picked: Rows | slice = _ALL) -> Iterator[Floats]:
        """Each part's distances to the entries. Several parts are brought to one scale."""
        for index, (part, matcher) in enumerate(zip(self.method.parts, self.matchers, strict=True)):
            distances = matcher.compare(probes.embedded(part, matcher)[picked], self._entries[index])
            if self._by_walk(matcher):
                distances = nearest_per_label(distances, self._entry_of)
            if len(self.matchers) > 1:
                distances /= self._normaliser(index)
            yield distances

    def _normaliser(self, index: int) -> float:
        """The mean distance between different people, from the gallery alone."""
        if index not in self._normalisers:
            matcher, step = self.matchers[index], len(self._gallery) // _WALKS_FOR_NORMALISER + 1
            walks = self._gallery.embedded(self.method.parts[index], matcher)[::step]
            others = self._gallery.people if self._by_walk(matcher) else self.owners
            distances = matcher.compare(walks, self._entries[index])[
                self._gallery.people[::step, None] != others
            ]
            self._normalisers[index] = float(distances.mean()) if distances.any() else 1.0
        return self._normalisers[index]

    def compare(self, probes: Samples, picked: Rows | slice = _ALL) -> Floats:
        """Distances, shape (probes, entries)."""
        return fuse(self.method.weights(self.fusion_lambda), self.part_distances(probes, picked))


def fuse(weights: list[float], parts: Iterable[Floats]) -> Floats:
    """The weighted mean of the parts' distances, which are left as they are."""
    remaining = iter(parts)
    total = next(remaining) if len(weights) == 1 else next(remaining) * weights[0]
    for weight, part in zip(weights[1:], remaining, strict=True):
        total += part * weight
    return total
