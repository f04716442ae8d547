"""Gait energy, entropy and active energy images."""

import numpy as np

from ..figures.walk import Walk
from ..kernels.averages import weighted_sum
from .levels import Image, to_levels


def gei(walk: Walk) -> Image:
    """The mean silhouette."""
    return to_levels(walk.average(walk.silhouettes) / 255)


def geni(walk: Walk) -> Image:
    """Each pixel's Shannon entropy, in bits."""
    lit = np.clip(walk.average(walk.masks), 1e-6, 1 - 1e-6)
    return to_levels(-lit * np.log2(lit) - (1 - lit) * np.log2(1 - lit))


def aei(walk: Walk) -> Image:
    """The mean absolute difference between neighbouring silhouettes."""
    return to_levels(weighted_sum(walk.masks[1:] ^ walk.masks[:-1], walk.pair_weights()))
