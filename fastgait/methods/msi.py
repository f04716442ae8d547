"""Lam and Lee's motion silhouettes image, made for each cycle and averaged.

Lam and Lee 2006, doi:10.1007/11608288_81
"""

import numpy as np
from numpy.typing import NDArray

from ..walks.walk import Walk
from .levels import Image, to_levels
from .method import Method, Template


def fading(images: NDArray[np.bool_], loss: float) -> NDArray[np.float32]:
    """1 where the last image is set, and `loss` less for each frame since a pixel was last set."""
    age = np.where(images.any(axis=0), images[::-1].argmax(axis=0), np.inf)
    return np.maximum(1 - loss * age, 0).astype(np.float32)


def msi(walk: Walk) -> Image:
    """A pixel loses one grey level for each frame outside the figure."""
    return to_levels(np.mean([fading(walk.masks[cycle], 1 / 255) for cycle in walk.cycles], axis=0))


METHOD = Method.of(Template("msi", msi).revised())
