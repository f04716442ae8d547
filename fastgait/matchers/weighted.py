"""Nearest neighbour on a few measurements, each weighted by how well it tells the gallery's people apart."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, class_means, euclidean
from .matcher import Matcher, Training

_PRIOR_WALKS = 40  # with few repeated walks, the measurements are taken as independent


@dataclass(eq=False)
class Weighted(Matcher):
    """Decorrelates within people, and weights each direction by its share of variance between them."""

    nearest_walk = True

    def fit(self, training: Training) -> Self:
        rows, people = training.templates.astype(float), training.people
        self.mean_, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-5
        rows = (rows - self.mean_) / spread
        residuals = rows - class_means(rows, people)[people]
        within = (residuals.T @ residuals + 0.3 * _PRIOR_WALKS * np.eye(len(spread))) / (
            len(rows) - people.max() - 1 + _PRIOR_WALKS
        )
        whitening = np.linalg.inv(np.linalg.cholesky(within)).T
        totals, axes = np.linalg.eigh((rows @ whitening).T @ (rows @ whitening) / len(rows))
        self.axes_ = whitening @ axes * np.sqrt(1 - 1 / np.maximum(totals, 1.02)) / spread[:, None]
        return self

    def embed(self, templates: NDArray[Any]) -> Floats:
        return np.asarray((templates - self.mean_) @ self.axes_, np.float32)

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        return euclidean(probes, gallery)
