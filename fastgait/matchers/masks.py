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
_SAMPLED_PIXELS = 12  # one pixel in so many tells which masks are alike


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

        That is the projection of n (m p) less that of m (n g).
        """
        ever = np.flatnonzero(_moving(gallery).any(axis=0))
        probes, gallery, projection = (
            probes.take(ever, axis=1),
            gallery.take(ever, axis=1),
            self.projection_[ever],
        )
        masks, middle = (_moving(probes), _moving(gallery)), gallery.mean(axis=0, dtype=np.float32)
        first, second = (
            np.ascontiguousarray(((images - middle) * mask).T, np.float32)
            for images, mask in zip((probes, gallery), masks, strict=True)
        )
        projected = _under_each_mask(projection, masks[0], second)
        projected -= _under_each_mask(projection, masks[1], first).swapaxes(0, 1)
        # Per shared pixel, or a pair that shares few would look alike.
        shared = masks[0].astype(np.float32) @ masks[1].T.astype(np.float32)
        lengths = np.sqrt(np.einsum("ijk,ijk->ij", projected, projected))
        return np.where(shared, lengths / np.maximum(shared, 1), np.float32(1e6))


def _under_each_mask(projection: Floats, masks: NDArray[np.bool_], images: Floats) -> Floats:
    """The projection of each column of `images` under each mask: (masks, images, directions).

    Masks differ little, so only the usual one takes a whole product. Each other starts from the nearest that
    is done, and adds a short sum over the pixels where the two differ.
    """
    masks = np.vstack([2 * np.count_nonzero(masks, axis=0) > len(masks), masks])
    signs = np.where(masks[:, ::_SAMPLED_PIXELS], np.float32(1), np.float32(-1))
    likeness = signs @ signs.T
    # A pixel that is dropped is a row of the second half.
    signed = np.concatenate([projection, -projection])
    out = np.empty((len(masks), images.shape[1], projection.shape[1]), np.float32)
    out[0] = images[masks[0]].T @ projection[masks[0]]
    for index in range(1, len(masks)):
        nearest = likeness[index, :index].argmax()
        pixels = np.flatnonzero(masks[index] != masks[nearest])
        weights = signed.take(np.where(masks[index, pixels], pixels, pixels + len(projection)), axis=0)
        np.add(out[nearest], images.take(pixels, axis=0).T @ weights, out=out[index])
    return out[1:]
