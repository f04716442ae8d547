"""Two-dimensional locality preserving projections, as the AEI's authors match it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, class_means, contrasts, euclidean, in_blocks
from .matcher import Matcher, Training, fitted_rows

_MOST_PEOPLE, _MOST_WALKS = 500, 2000


@dataclass(eq=False)
class Locality(Matcher):
    """Keeps the mixtures of an image's rows along which neighbours lie closest, for the images' spread.

    Neighbours are one person's walks, so the graph Laplacian's form is the scatter within people.
    """

    kept: int = 24

    def fit(self, training: Training) -> Self:
        picked, people = fitted_rows(training.people, _MOST_PEOPLE, _MOST_WALKS)
        height, flat = (
            training.templates.shape[1],
            training.templates[picked].reshape(len(picked), -1).astype(np.float32),
        )

        def scatter(images: Floats) -> Floats:
            rows = (
                images.reshape(len(images), height, flat.shape[1] // height)
                .swapaxes(0, 1)
                .reshape(height, -1)
            )
            return (rows @ rows.T).astype(float)

        means, counts = class_means(flat, people), np.bincount(people).astype(np.float32)
        within = scatter(contrasts(flat, people))
        total = within + scatter((means - counts @ means / len(flat)) * np.sqrt(counts)[:, None])
        within += (1e-3 * np.trace(within) / height + 1) * np.eye(height)
        whitening = np.linalg.inv(np.linalg.cholesky(within)).T
        self.axes_ = (
            whitening @ np.linalg.eigh(whitening.T @ total @ whitening)[1][:, -self.kept :]
        ).T.astype(np.float32)
        return self

    def embed(self, templates: NDArray[Any]) -> Floats:
        blocks = in_blocks(templates, 256)
        return np.concatenate([self.axes_ @ block.astype(np.float32) for block in blocks]).reshape(
            len(templates), self.kept * templates.shape[2]
        )

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        return euclidean(probes, gallery)
