"""From templates to distances between probes and people, for one matcher or a fusion of several."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, Labels, class_means
from .direct import Direct
from .masks import PairMasked, enhanced
from .strips import Strips
from .subspace import Subspace

Match = Literal["mean", "nearest"]


class Matcher(Protocol):
    """Made from training templates, their labels and, if it has a PCA step, a dimension."""

    def embed(self, templates: NDArray[Any]) -> Floats:
        """Rows that `compare` takes, and whose mean stands for the mean template."""

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        """Distances, shape (probes, gallery)."""


MATCHERS: dict[str, Callable[[NDArray[Any], Labels, int | None], Matcher]] = {
    "direct": Direct,
    "lda": Subspace,
    "masked": PairMasked,
    "enhanced": enhanced,
    "strips": Strips,
}
_WALKS_FOR_NORMALISER = 500


@dataclass
class Comparison:
    """Embedded probes against an embedded gallery: its people's means, or each of its walks.

    With `by_person`, distances to walks are reduced to each person's nearest, to be fused with means.
    """

    matcher: Matcher
    probes: Floats
    gallery: Floats
    labels: Labels
    match: Match = "mean"
    by_person: bool = False

    @cached_property
    def _entries(self) -> Floats:
        return class_means(self.gallery, self.labels) if self.match == "mean" else self.gallery

    def distances(self) -> Floats:
        """Shape (probes, entries)."""
        distances = self.matcher.compare(self.probes, self._entries)
        return nearest_per_person(distances, self.labels) if self.by_person else distances

    kept_distances = cached_property(distances)

    @cached_property
    def normaliser(self) -> float:
        """The mean distance between different people, from the gallery alone."""
        step = len(self.gallery) // _WALKS_FOR_NORMALISER + 1
        different = self.labels[::step, None] != entry_labels(self.labels, self.match)
        distances = self.matcher.compare(self.gallery[::step], self._entries)[different]
        return float(distances.mean()) if distances.any() else 1.0


def entry_labels(labels: Labels, match: Match) -> Labels:
    """Whose each column of the distances is."""
    return np.arange(labels.max() + 1) if match == "mean" else labels


def fusion_weights(features: Sequence[str], fusion_lambda: float) -> list[float]:
    """Equation 1 of the flow paper: λ for the MII and 1 - λ for each MDI. Other templates share equally."""
    if "mii" in features and len(features) > 1:
        return [fusion_lambda if feature == "mii" else 1 - fusion_lambda for feature in features]
    return [1.0] * len(features)


def fuse(parts: Sequence[tuple[float, Comparison]], keep: bool = False) -> Floats:
    """The weighted mean of normalised distances. One part keeps its own scale."""
    if len(parts) == 1:
        return parts[0][1].distances()
    total = sum(weight for weight, _ in parts)
    terms = (
        (part.kept_distances if keep else part.distances()) * (weight / total / part.normaliser)
        for weight, part in parts
    )
    return reduce(operator.iadd, terms)


def nearest_per_person(distances: Floats, owners: Labels) -> Floats:
    """Shape (probes, people), from distances to entries."""
    if np.array_equal(owners, np.arange(len(owners))):
        return distances
    order = np.argsort(owners, kind="stable")
    return np.minimum.reduceat(
        distances[:, order], np.flatnonzero(np.diff(owners[order], prepend=-1)), axis=1
    )
