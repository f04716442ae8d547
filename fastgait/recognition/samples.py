"""Walks as the recogniser sees them: labels, and templates that are read when they are needed."""

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..matchers.algebra import Floats, Rows
from ..matchers.matcher import Matcher, Training
from ..methods.method import Part

ReadTemplates = Callable[[str, Rows], NDArray[Any]]


@dataclass(eq=False)
class Samples:
    """Some `rows` of a store. `read(name, rows)` gives any of the templates that are `held`.

    Fits and embeddings are remembered, so that methods which share a part do the work once.
    """

    read: ReadTemplates
    held: Collection[str]
    rows: Rows
    people: NDArray[Any]  # of each of `rows`; probes need none
    views: NDArray[Any] | None = None  # labels, which only a data set's walks have
    apart: bool = False  # these people are for training alone
    _fitted: dict[Part, dict[int | None, Matcher]] = field(default_factory=dict, init=False)
    _embedded: dict[Part, dict[Matcher, Floats]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, templates: Mapping[str, NDArray[Any]], people: Any = None) -> Self:
        """From stacks in memory."""
        count = len(next(iter(templates.values())))
        labels = np.zeros(count, int) if people is None else np.asarray(people)
        return cls(partial(_picked, templates), templates, np.arange(count), labels)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, picked: NDArray[Any] | slice) -> Self:
        views = None if self.views is None else self.views[picked]
        return replace(self, rows=self.rows[picked], people=self.people[picked], views=views)

    def templates(self, name: str) -> NDArray[Any]:
        return self.read(name, self.rows)

    def fitted(self, part: Part, dimension: int | None) -> Matcher:
        fits = self._fitted.setdefault(part, {})
        if part.matcher.pretrained:
            return part.matcher
        if dimension not in fits:
            training = Training(
                self.templates(part.template.name), np.unique(self.people, return_inverse=True)[1]
            )
            training.views, training.apart = self.views, self.apart
            if (cycles := part.cycles) and cycles.name in self.held:
                training.cycles = lambda picked: self.read(cycles.name, self.rows[picked])
            matcher = fits[dimension] = copy.copy(part.matcher.sized(dimension)).fit(training)
            if (embedding := matcher.training_embedding()) is not None:
                self._embedded.setdefault(part, {})[matcher] = embedding
        return fits[dimension]

    def embedded(self, part: Part, matcher: Matcher) -> Floats:
        embeddings = self._embedded.setdefault(part, {})
        if matcher not in embeddings:
            embeddings[matcher] = matcher.embed_with_views(self.templates(part.template.name), self.views)
        return embeddings[matcher]

    def keep_only(self, parts: Collection[Part]) -> None:
        """Free what was remembered for other parts."""
        for memory in (self._fitted, self._embedded):
            for part in set(memory) - set(parts):
                del memory[part]


def _picked(templates: Mapping[str, NDArray[Any]], name: str, rows: Rows) -> NDArray[Any]:
    return templates[name][rows]
