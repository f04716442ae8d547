"""Compare two GEIs only where both move."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats
from .matcher import Matcher, Training
from .subspace import Subspace

# GEI levels between these have an entropy above 0.4 bits.
_MOVING = 0.08 * 255, 0.92 * 255
_PROBES, _ENTRIES = 768, 128  # at once


def _moving(geis: NDArray[Any]) -> NDArray[np.bool_]:
    return (geis > _MOVING[0]) & (geis < _MOVING[1])


@dataclass(eq=False)
class PairMasked(Matcher):
    """The differences are projected by a subspace that is fitted once, on the whole GEIs."""

    dimension: int | None = None

    def sized(self, dimension: int | None) -> Self:
        return replace(self, dimension=dimension)

    def fit(self, training: Training) -> Self:
        self.pixels_, self.projection_ = Subspace(self.dimension).fit(training).projection()
        return self

    def embed(self, templates: NDArray[Any]) -> Floats:
        return templates.reshape(len(templates), -1).take(self.pixels_, axis=1)

    def vectors(self, embedded: Floats) -> Floats:
        return embedded.astype(np.float32)

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        distances = np.empty((len(probes), len(gallery)), np.float32)
        for row, column in product(range(0, len(probes), _PROBES), range(0, len(gallery), _ENTRIES)):
            rows, columns = slice(row, row + _PROBES), slice(column, column + _ENTRIES)
            distances[rows, columns] = self._compare_block(probes[rows], gallery[columns])
        return distances

    def _compare_block(self, probes: Floats, gallery: Floats) -> Floats:
        """The projection of m n (p - g), for a probe p that moves at m and an entry g that moves at n.

        That is the projection of n (m p) less that of m (n g). Masks differ little from the usual one, so
        each is a product for the usual mask, and a short sum over the pixels where it departs from that.
        """
        ever = np.flatnonzero(_moving(gallery).any(axis=0))
        probes, gallery, projection = (
            probes.take(ever, axis=1),
            gallery.take(ever, axis=1),
            self.projection_[ever],
        )
        masks = _moving(probes), _moving(gallery)
        usual, middle = masks[1].mean(axis=0) > 0.5, gallery.mean(axis=0, dtype=np.float32)
        first, second = (
            np.ascontiguousarray(((images - middle) * mask).T, np.float32)
            for images, mask in zip((probes, gallery), masks, strict=True)
        )
        base = projection * usual[:, None]
        projected = (first.T @ base)[:, None] - second.T @ base
        for index, mask in enumerate(masks[1]):
            projected[:, index] += _departure(projection, mask, usual, first)
        for index, mask in enumerate(masks[0]):
            projected[index] -= _departure(projection, mask, usual, second)
        # Per shared pixel, or a pair that shares few would look alike.
        shared = masks[0].astype(np.float32) @ masks[1].T.astype(np.float32)
        lengths = np.sqrt(np.einsum("ijk,ijk->ij", projected, projected))
        return np.where(shared, lengths / np.maximum(shared, 1), np.float32(1e6))


def _departure(
    projection: Floats, mask: NDArray[np.bool_], usual: NDArray[np.bool_], images: Floats
) -> Floats:
    """What `mask` adds to the projection of each column of `images` under the `usual` one."""
    added, removed = np.flatnonzero(mask > usual), np.flatnonzero(mask < usual)
    pixels = np.concatenate([added, removed])
    weights = projection.take(pixels, axis=0)
    weights[len(added) :] *= -1
    return images.take(pixels, axis=0).T @ weights
