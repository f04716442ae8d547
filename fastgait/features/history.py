"""Lam and Lee's motion-history templates, each made for one cycle and averaged over a walk's cycles."""

import numpy as np
from numpy.typing import NDArray

from ..figures.walk import Walk
from .levels import Image, to_levels


def _fading(images: NDArray[np.bool_], loss: float) -> NDArray[np.float32]:
    """1 where the last image is set, and `loss` less for each frame since a pixel was last set."""
    age = np.where(images.any(axis=0), images[::-1].argmax(axis=0), np.inf)
    return np.maximum(1 - loss * age, 0).astype(np.float32)


def msi(walk: Walk) -> Image:
    """The motion silhouettes image: a pixel loses one grey level for each frame outside the figure."""
    return to_levels(np.mean([_fading(walk.masks[cycle], 1 / 255) for cycle in walk.cycles], axis=0))


def msct(walk: Walk) -> Image:
    """The motion silhouette contour template: the outline, fading to black over one cycle."""
    padded = np.pad(walk.masks, ((0, 0), (1, 1), (1, 1)))
    rows = padded[:, :-2] & padded[:, 1:-1] & padded[:, 2:]
    contours = walk.masks & ~(rows[:, :, :-2] & rows[:, :, 1:-1] & rows[:, :, 2:])
    return to_levels(np.mean([_fading(contours[c], 1 / (c.stop - c.start)) for c in walk.cycles], axis=0))


def sst(walk: Walk) -> Image:
    """The static silhouette template: the pixels inside the figure for a whole cycle."""
    return to_levels(np.mean([walk.masks[cycle].all(axis=0) for cycle in walk.cycles], axis=0))
