"""The enhanced GEI's matcher: a weight for each pixel, Gabor filters, and discriminative common vectors."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, class_means, euclidean
from .matcher import Matcher, Training, fitted_rows
from .subspace import principal_axes

_SCALES, _ORIENTATIONS, _SPACING = 5, 8, 8
_MOST_PEOPLE, _MOST_WALKS = 300, 1200


def gabor_magnitudes(images: Floats) -> Floats:
    """Forty responses at every eighth pixel.

    Each filter is a product of one along the rows and one across.
    """
    found = []
    for scale, turn in product(range(_SCALES), range(_ORIENTATIONS)):
        frequency, angle = np.pi / 2 / np.sqrt(2) ** scale, np.pi * turn / _ORIENTATIONS
        down, across = (
            _taps(size, frequency, share)
            for size, share in zip(images.shape[1:], (np.sin(angle), np.cos(angle)), strict=True)
        )
        # Real pairs side by side are complex numbers, which keeps the larger product real.
        rows = (images.reshape(-1, images.shape[2]) @ across.view(np.float32)).view(np.complex64)
        found.append(
            np.abs(down.T @ rows.reshape(*images.shape[:2], across.shape[1])).reshape(
                len(images), down.shape[1] * across.shape[1]
            )
        )
    return np.hstack(found)


def _taps(size: int, frequency: float, share: float) -> NDArray[np.complex64]:
    offsets = frequency * (np.arange(size)[:, None] - np.arange(_SPACING // 2, size, _SPACING))
    return np.asarray(
        frequency * np.exp(-0.5 * (offsets / (2 * np.pi)) ** 2 + 1j * share * offsets), np.complex64
    )


@dataclass(eq=False)
class CommonVectors(Matcher):
    """Only directions in which no person's own walks differ are kept."""

    def fit(self, training: Training) -> Self:
        picked, people = fitted_rows(training.people, _MOST_PEOPLE, _MOST_WALKS)
        images = training.templates[picked]
        spread = class_means(images.reshape(len(images), -1), people).std(axis=0) + 1e-6
        self.weights_ = (spread / spread.max()).reshape(images.shape[1:])
        rows = gabor_magnitudes(images * self.weights_)
        means = class_means(rows, people)
        within = principal_axes(rows - means[people], len(rows))[0]
        means -= means.mean(axis=0)
        self.axes_ = principal_axes(means - means @ within @ within.T, len(means))[0]
        return self

    def embed(self, templates: NDArray[Any]) -> Floats:
        blocks = np.split(templates, range(64, len(templates), 64))
        return np.concatenate([gabor_magnitudes(block * self.weights_) @ self.axes_ for block in blocks])

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        return euclidean(probes, gallery)
