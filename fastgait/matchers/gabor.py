"""The enhanced GEI's matcher: a weight for each pixel, Gabor filters, and discriminative common vectors."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, class_means, contrasts, euclidean, in_blocks
from .matcher import Matcher, Training, fitted_rows
from .subspace import principal_axes

_SCALES, _ORIENTATIONS, _SPACING = 5, 8, 8
_DISTINCT = _ORIENTATIONS // 2 + 1
_MOST_PEOPLE, _MOST_WALKS = 300, 1200
_IMAGES_AT_ONCE = 32
_FAINTEST = 1e-4  # the weight of a pixel that no gallery walk lights is below this


def gabor_magnitudes(images: NDArray[Any], weights: Floats) -> Floats:
    """Forty responses of the weighted images, at every eighth pixel.

    Each filter is a product of one along the rows and one down the columns. Orientations that mirror each
    other share both, but for a sign.
    """
    (height, width), found = weights.shape, []
    lit = np.flatnonzero(weights.max(axis=0) > _FAINTEST)
    used = slice(lit[0], lit[-1] + 1)
    across, down = _filters(width, np.cos), _filters(height, np.sin)
    for block in in_blocks(images, _IMAGES_AT_ONCE):
        pixels = np.multiply(
            block[:, :, used].swapaxes(0, 1), weights[:, None, used], order="C", dtype=np.float32
        )
        rows = across[:, :, used].reshape(-1, pixels.shape[2]) @ pixels.reshape(-1, pixels.shape[2]).T
        # Axes: filter, real or imaginary across, column, real or imaginary down, row, image.
        sums = down[:, None] @ rows.reshape(len(across), -1, height, len(block))
        sums = sums.reshape(_SCALES, _DISTINCT, 2, across.shape[1] // 2, 2, down.shape[1] // 2, len(block))
        (rr, ri), (ir, ii) = sums.transpose(2, 4, 0, 1, 3, 5, 6)
        mirrored = np.square((rr + ii)[:, 1:-1]) + np.square((ri - ir)[:, 1:-1])
        squares = np.concatenate([np.square(rr - ii) + np.square(ri + ir), mirrored], axis=1)
        found.append(np.sqrt(squares).reshape(math.prod(squares.shape[:-1]), len(block)).T)
    return np.concatenate(found)


@cache
def _filters(size: int, share: Callable[[float], float]) -> Floats:
    """Shape (scales x orientations up to a right angle, real taps then imaginary ones, size)."""
    filters = []
    for scale, turn in product(range(_SCALES), range(_DISTINCT)):
        frequency = np.pi / 2 / np.sqrt(2) ** scale
        offsets = frequency * (np.arange(size) - np.arange(_SPACING // 2, size, _SPACING)[:, None])
        exponents = -0.5 * (offsets / (2 * np.pi)) ** 2 + 1j * share(np.pi * turn / _ORIENTATIONS) * offsets
        # Taps far out would be denormal numbers, which are slow.
        taps = np.where(exponents.real > -20, frequency * np.exp(exponents), 0)
        filters.append(np.concatenate([taps.real, taps.imag]))
    return np.array(filters, np.float32)


@dataclass(eq=False)
class CommonVectors(Matcher):
    """Only directions in which no person's own walks differ are kept."""

    def fit(self, training: Training) -> Self:
        picked, people = fitted_rows(training.people, _MOST_PEOPLE, _MOST_WALKS)
        images = training.templates[picked]
        spread = class_means(images.reshape(len(images), -1), people).std(axis=0) + 1e-6
        self.weights_ = (spread / spread.max()).reshape(images.shape[1:])
        rows = gabor_magnitudes(images, self.weights_)
        means = class_means(rows, people)
        within = principal_axes(contrasts(rows, people), len(rows))[0]
        means -= means.mean(axis=0)
        self.axes_ = principal_axes(means - means @ within @ within.T, len(means))[0]
        self._embedded = rows @ self.axes_ if len(picked) == len(training.people) else None
        return self

    def training_embedding(self) -> Floats | None:
        return self._embedded

    def embed(self, templates: NDArray[Any]) -> Floats:
        blocks = in_blocks(templates, 256)
        return np.concatenate([gabor_magnitudes(block, self.weights_) @ self.axes_ for block in blocks])

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        return euclidean(probes, gallery)
