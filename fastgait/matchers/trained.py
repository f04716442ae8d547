"""A model trained on real people: their pairs of views where those apply, and the built-in one besides."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, rows_by_label
from .matcher import Matcher, Training, fitted_rows
from .network import builtin
from .view_pairs import ViewPairs
from .views import training_views

MOST_PEOPLE, MOST_WALKS = 200, 16_000
_ENOUGH_PEOPLE = 150  # with so many real people, simulated ones add nothing but time
_HALF_TRUST = 12  # with this many real people, their fit weighs as much as the built-in model
# A walk this many degrees from every training view counts in full, and one this far not at all.
_SEEN, _UNSEEN = 12, 27
_WALKS_FOR_STRANGERS = 500


@dataclass(eq=False)
class Trained(Matcher):
    """Distances are e to the power of a standard score among strangers.

    `simulate` gives simulated people's walks for each camera's view in degrees and slope. An embedded row
    is the built-in model's, followed by that of the pairs of views.
    """

    pairs: ViewPairs = field(default_factory=ViewPairs)
    simulate: Callable[[tuple[tuple[float, float], ...]], list[Training]] | None = None

    def fit(self, training: Training) -> Self:
        picked, people = fitted_rows(training.people, MOST_PEOPLE, MOST_WALKS)
        if len(picked) < len(training.people):
            views = None if training.views is None else training.views[picked]
            training = Training(training.templates[picked], people, views=views)
        network, count = builtin(), int(people.max()) + 1
        rows = network.embed(training.templates)
        at_views = [rows[own] for own in rows_by_label(training_views(training)[0])]
        self.angles_ = np.array([np.median(network.views(own)) for own in at_views])
        simulated = None
        if self.simulate and count < _ENOUGH_PEOPLE:
            slopes = [float(np.median(network.slopes(own))) for own in at_views]
            simulated = _joined(self.simulate(tuple(zip(self.angles_.tolist(), slopes, strict=True))))
        self.pairs = copy.copy(self.pairs).fit(training, simulated)
        self.trust_ = np.array(count / (count + _HALF_TRUST))
        some = np.random.default_rng(0).permutation(len(rows))[:_WALKS_FOR_STRANGERS]
        logs = np.log(network.compare(rows[some], rows[some]))[people[some, None] != people[some]]
        self.builtin_strangers_ = np.array([logs.mean(), logs.std() + 1e-6] if logs.size else [0, 1])
        return self

    def learned(self) -> dict[str, NDArray[Any]]:
        return super().learned() | self.pairs.learned()

    def restore(self, learned: dict[str, NDArray[Any]]) -> Self:
        self.pairs = copy.copy(self.pairs).restore(learned)
        self.angles_, self.trust_ = learned["angles_"], learned["trust_"]
        self.builtin_strangers_, self.pretrained = learned["builtin_strangers_"], True
        return self

    def embed(self, templates: NDArray[Any]) -> Floats:
        return np.hstack([builtin().embed(templates), self.pairs.embed(templates)])

    def trust(self, probes: Floats, gallery: Floats) -> Floats:
        """How far the pairs of views are to be trusted, from 0 to 1, for the built-in model's rows."""
        return float(self.trust_) * np.outer(self._seen(probes), self._seen(gallery))

    def _seen(self, embedded: Floats) -> Floats:
        gaps = np.abs(builtin().views(embedded)[:, None] - self.angles_).min(axis=1)
        return np.interp(gaps, [_SEEN, _UNSEEN], [1, 0]).astype(np.float32)

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        (mean, spread), trust = self.builtin_strangers_.tolist(), self.trust(probes, gallery)
        (probes, own_probes), (gallery, own_gallery) = _split(probes), _split(gallery)
        scores = np.log(self.pairs.compare(own_probes, own_gallery))
        general = (np.log(builtin().compare(probes, gallery)) - mean) / spread
        return np.exp(np.clip(trust * scores + (1 - trust) * general, -60, 60))


def _split(embedded: Floats) -> list[Floats]:
    return np.split(embedded, [builtin().width], axis=1)


def _joined(at_views: list[Training]) -> Training:
    views = np.repeat(np.arange(len(at_views)), [len(own.people) for own in at_views])
    templates = np.concatenate([own.templates for own in at_views])
    return Training(templates, np.concatenate([own.people for own in at_views]), views=views)
