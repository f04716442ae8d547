"""The one recogniser: fit, enrol, compare, decide."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ..matchers.algebra import Floats, Labels, Rows, class_means, nearest_per_label
from ..matchers.matcher import Matcher
from ..methods.method import Method
from . import naming
from .samples import Samples

# What a probe is compared with: each person's mean, each walk, or the mean of each of a person's looks.
Match = Literal["mean", "nearest", "looks"]
_WALKS_FOR_NORMALISER = 500
_PROBES_AT_ONCE = 256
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
        self._choose_parts(2 * int(training.by_network.sum()) > len(training))
        self.matchers: list[Matcher] = [training.fitted(part, self.dimension) for part in self.parts]
        return self

    def _choose_parts(self, outlined: bool) -> None:
        self._outlined, self.parts = outlined, ((outlined and self.method.outlined) or self.method).parts

    def enrol(self, gallery: Samples) -> Self:
        self._gallery = gallery
        self._entry_of, self.owners = self._grouped(gallery)
        self._entries = self._embedded_entries(gallery, self._entry_of)
        return self._with_fresh_memory()

    def enrol_more(self, gallery: Samples) -> Self:
        """Take a gallery that has grown at its end, and embed only the people who gained walks."""
        known = len(self._entry_of)
        changed = np.isin(gallery.people, gallery.people[known:])
        kept = ~np.isin(self.owners, gallery.people[known:])
        entry_of, owners = self._grouped(gallery[changed])
        entries = self._embedded_entries(gallery[changed], entry_of)
        self._entry_of = np.resize((np.cumsum(kept) - 1)[self._entry_of], len(gallery))
        self._entry_of[changed] = kept.sum() + entry_of
        self._entries = [
            np.concatenate([old[kept], new]) for old, new in zip(self._entries, entries, strict=True)
        ]
        self._gallery, self.owners = gallery, np.concatenate([self.owners[kept], owners])
        return self._with_fresh_memory()

    def _with_fresh_memory(self) -> Self:
        self.people, self.person_of = np.unique(self.owners, return_inverse=True)
        self._normalisers: dict[int, float] = {}
        self._looks: dict[int, naming.Look] = {}
        return self

    def _grouped(self, gallery: Samples) -> tuple[Labels, NDArray[Any]]:
        """Each walk's entry, and each entry's person."""
        if self.match == "nearest":
            return np.arange(len(gallery)), gallery.people
        entry_of = np.unique(gallery.people, return_inverse=True)[1]
        if self.match == "looks":
            kinds = (
                self.matchers[0].looks(gallery.embedded(self.parts[0], self.matchers[0])) * 2
                + gallery.by_network
            )
            entry_of = np.unique(entry_of * (kinds.max() + 1) + kinds, return_inverse=True)[1]
            if self.method.likeness:
                entry_of = naming.looks(self.method.likeness, self._first_templates(gallery), entry_of)
        return entry_of, gallery.people[np.unique(entry_of, return_index=True)[1]]

    def _first_templates(self, samples: Samples) -> NDArray[Any]:
        return samples.templates(self.method.parts[0].template.name)

    def _by_walk(self, matcher: Matcher) -> bool:
        return self.match == "nearest" or (matcher.nearest_walk and self.match != "mean")

    def _embedded_entries(self, gallery: Samples, entry_of: Labels) -> list[Floats]:
        entries = []
        for part, matcher in zip(self.parts, self.matchers, strict=True):
            walks = gallery.embedded(part, matcher)
            entries.append(walks if self._by_walk(matcher) else class_means(walks, entry_of))
        return entries

    def part_distances(self, probes: Samples, picked: Rows | slice = _ALL) -> Iterator[Floats]:
        """Each part's distances to the entries. Several parts are brought to one scale."""
        for index, (part, matcher) in enumerate(zip(self.parts, self.matchers, strict=True)):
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
            walks = self._gallery.embedded(self.parts[index], matcher)[::step]
            others = self._gallery.people if self._by_walk(matcher) else self.owners
            distances = matcher.compare(walks, self._entries[index])[
                self._gallery.people[::step, None] != others
            ]
            self._normalisers[index] = float(distances.mean()) if distances.any() else 1.0
        return self._normalisers[index]

    def compare(self, probes: Samples, picked: Rows | slice = _ALL) -> Floats:
        """Distances, shape (probes, entries)."""
        return fuse(self.method.weights(self.fusion_lambda), self.part_distances(probes, picked))

    def distances(self, probes: Samples, top: int = 1) -> Floats:
        """The distances that names are given by, shape (probes, people).

        Under a likeness only the nearest people are weighed, at least `top` of them; the rest are infinite.
        """
        distances = np.empty((len(probes), len(self.people)))
        for outlined in (False, True):
            rows = np.flatnonzero(probes.by_network == outlined)
            for start in range(0, len(rows), _PROBES_AT_ONCE):
                block = rows[start : start + _PROBES_AT_ONCE]
                distances[block] = self._weighed(probes[block], top, outlined)
        return distances

    def _weighed(self, probes: Samples, top: int, outlined: bool) -> Floats:
        learned, usual = nearest_per_label(self.compare(probes), self.person_of), self.method.likeness
        if not usual:
            return naming.weigh_scores(learned, outlined) if self.method.has_threshold else learned
        rule = (outlined and self.method.outlined and self.method.outlined.likeness) or usual
        listed, templates = naming.shortlist(learned, top), self._first_templates(probes)
        entries = np.flatnonzero(listed[:, self.person_of].any(axis=0))
        prepared, walks, tolerances = map(np.array, zip(*self._looks_of(entries), strict=True))
        alike, strict = np.full((2, len(probes), len(self.owners)), np.inf)
        alike[:, entries] = usual.compare(templates, prepared, walks)
        if rule is not usual:
            # The network's wider allowance holds only between two of its own figures.
            both = np.isin(entries, self._entry_of[self._gallery.by_network])
            alike[:, entries[both]] = rule.compare(templates, prepared[both], walks[both])
        elif (cycles := self.parts[0].cycles) and cycles.name in probes.held:
            tolerances = np.minimum(
                tolerances, naming.tolerances(usual, probes.templates(cycles.name))[:, None]
            )
        strict[:, entries] = alike[:, entries] / tolerances
        alike, strict = (
            np.where(listed, nearest_per_label(d, self.person_of), np.inf) for d in (alike, strict)
        )
        return naming.weigh(rule, learned, alike, strict)

    def _looks_of(self, entries: Rows) -> list[naming.Look]:
        """Only these entries' templates are read, so a large gallery costs little more than a small one."""
        assert self.method.likeness
        if missing := [entry for entry in entries.tolist() if entry not in self._looks]:
            walks = np.isin(self._entry_of, missing)
            templates, entry_of = self._first_templates(self._gallery[walks]), self._entry_of[walks]
            for entry in missing:
                self._looks[entry] = naming.Look.of(self.method.likeness, templates[entry_of == entry])
        return [self._looks[entry] for entry in entries.tolist()]

    def decide(
        self, probes: Samples, seconds: Iterable[float], threshold: float | None = None, top: int = 5
    ) -> list[naming.Verdict]:
        """A verdict on each probe, which lasted so many `seconds`."""
        if threshold is None and self.method.has_threshold:
            threshold = naming.THRESHOLD
        return [
            naming.verdict(self.people, distances, duration, threshold, top)
            for distances, duration in zip(self.distances(probes, top), seconds, strict=True)
        ]

    def state(self) -> dict[str, NDArray[Any]]:
        """Everything that `fit` and `enrol` made, as numeric arrays."""
        arrays: dict[str, NDArray[Any]] = {"entry_of": self._entry_of, "outlined": np.array(self._outlined)}
        for index, matcher in enumerate(self.matchers):
            arrays[f"{index}.entries"] = self._entries[index]
            arrays |= {f"{index}.{name}": value for name, value in matcher.learned().items()}
        return arrays

    def restore(self, state: dict[str, NDArray[Any]], gallery: Samples) -> Self:
        """Take up a `state` that was made with these settings and this gallery."""
        self._choose_parts(bool(state["outlined"]))
        self.matchers, self._entries = [], []
        for index, part in enumerate(self.parts):
            own = {
                name.partition(".")[2]: value for name, value in state.items() if name.startswith(f"{index}.")
            }
            self._entries.append(own.pop("entries"))
            self.matchers.append(copy.copy(part.matcher).restore(own))
        self._gallery, self._entry_of = gallery, state["entry_of"]
        self.owners = gallery.people[np.unique(self._entry_of, return_index=True)[1]]
        return self._with_fresh_memory()


def fuse(weights: list[float], parts: Iterable[Floats]) -> Floats:
    """The weighted mean of the parts' distances, which are left as they are."""
    remaining = iter(parts)
    total = next(remaining) if len(weights) == 1 else next(remaining) * weights[0]
    for weight, part in zip(weights[1:], remaining, strict=True):
        total += part * weight
    return total
