"""Run methods on one split, fitting each template's matcher once however many methods and sweeps use it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from ..features.registry import FEATURES, METHODS, Method, expand_methods
from ..recognition.algebra import Floats
from ..recognition.matching import (
    MATCHERS,
    Comparison,
    Match,
    entry_labels,
    fuse,
    fusion_weights,
    nearest_per_person,
)
from ..store.cache import Cache
from .splits import Rows, Split

Comparisons = dict[str, Comparison]  # by gallery view


@dataclass
class Trial:
    """The usable probes against one view's gallery."""

    view: str
    people: NDArray[np.str_]
    owners: Rows  # the person of each column of `entries`
    entries: Floats
    distances: Floats  # (probes, people)
    truth: Rows  # each probe's person, or -1 if the gallery lacks them


class Experiment:
    def __init__(self, cache: Cache, split: Split, match: Match | None, dimension: int | None) -> None:
        self.cache, self.split, self.asked_match, self.dimension = cache, split, match, dimension
        self.match = match or split.protocol.match
        self.probes = split.probes[split.usable[split.probes]]
        self._fitted: dict[tuple[str, str], Comparisons] = {}

    def method(self, name: str) -> Method:
        """Users' methods can be scored from the cache without being registered."""
        if name not in METHODS and name in self.cache.signatures and name in self.cache.header["methods"]:
            return Method((name,))
        if name == "all" or not METHODS[expand_methods([name])[0]].matched:
            raise FastgaitError(
                f"{name} cannot be scored like that. See `fastgait sweep --help` and `fastgait score --help`."
            )
        self.require(name, METHODS[name].matched)
        return METHODS[name]

    def require(self, method: str, features: tuple[str, ...]) -> None:
        if not set(features) <= set(self.cache.signatures):
            raise FastgaitError(
                f"{method} is not in {self.cache.path}. "
                f"Add it with `fastgait build-cache ROOT --method {method}`."
            )

    def parts(self, name: str, fusion_lambda: float) -> list[tuple[float, tuple[str, str]]]:
        """The weight and (feature, matcher) of each part of a method, or of a fusion such as "gei+flow"."""
        parts = []
        for method in map(self.method, name.split("+")):
            weights = fusion_weights(method.matched, fusion_lambda)
            parts += [
                (w / sum(weights), (f, method.matcher)) for w, f in zip(weights, method.matched, strict=True)
            ]
        return parts

    def fitted(self, feature: str, matcher: str) -> Comparisons:
        if (feature, matcher) not in self._fitted:
            if feature in FEATURES and FEATURES[feature].uses_grey:
                self._refuse_mixed_figures(feature)
            self._fitted[feature, matcher] = self.fit(
                lambda rows: self.cache.templates(feature, rows), matcher
            )
        return self._fitted[feature, matcher]

    def keep_only(self, keys: set[tuple[str, str]]) -> None:
        self._fitted = {key: fitted for key, fitted in self._fitted.items() if key in keys}

    def fit(self, templates: Callable[[Rows], NDArray[Any]], matcher_name: str) -> Comparisons:
        train = templates(self.split.train)
        matcher = MATCHERS[matcher_name](train, self._labels(self.split.train), self.dimension)
        probes = matcher.embed(templates(self.probes))
        # Direct template matching is, by its definition, to the nearest walk.
        direct = matcher_name == "direct" and self.match == "mean" and not self.asked_match
        return {
            view: Comparison(
                matcher,
                probes,
                matcher.embed(train if np.array_equal(rows, self.split.train) else templates(rows)),
                self._labels(rows),
                "nearest" if direct else self.match,
                by_person=direct,
            )
            for view, rows in self.split.galleries.items()
        }

    def trials(self, parts: list[tuple[float, Comparisons]], keep: bool = False) -> Iterator[Trial]:
        """`keep` holds on to each part's distances, for sweeps that fuse them again."""
        subjects = self.split.subjects[self.probes]
        for view, rows in self.split.galleries.items():
            people = np.unique(self.split.subjects[rows])
            owners = entry_labels(self._labels(rows), self.match)
            entries = fuse([(weight, part[view]) for weight, part in parts], keep)
            places = np.minimum(np.searchsorted(people, subjects), len(people) - 1)
            truth = np.where(people[places] == subjects, places, -1)
            yield Trial(view, people, owners, entries, nearest_per_person(entries, owners), truth)

    def run(self, name: str, fusion_lambda: float, keep: bool = False) -> Iterator[Trial]:
        return self.trials(
            [(weight, self.fitted(*key)) for weight, key in self.parts(name, fusion_lambda)], keep
        )

    def _labels(self, rows: Rows) -> Rows:
        return np.unique(self.split.subjects[rows], return_inverse=True)[1]

    def _refuse_mixed_figures(self, feature: str) -> None:
        rows = np.concatenate([self.split.train, self.probes, *self.split.galleries.values()])
        if len(set((self.cache.text("kind")[rows] == "video").tolist())) > 1:
            raise FastgaitError(
                f"{feature} cannot compare grey figures from video with bare silhouettes, "
                f"and {self.cache.path} has both. "
                "Keep them in separate caches, or choose another --method."
            )
