"""The Poisson random walk GEI of Yogarajah, Condell and Prasad."""

import numpy as np

from ..figures.walk import Walk
from ..kernels.poisson import solve_poisson
from ..kernels.psi import scaled_psi
from .levels import Image, to_levels
from .registry import PSI_SWEEP


def psi(walk: Walk) -> Image:
    return scaled_psi(solve_poisson(walk.masks))


def prw_silhouettes(walk: Walk, threshold: int) -> np.ndarray:
    """The silhouettes without their thick parts, where bags and coats are."""
    return walk.masks & (walk.shared(psi) <= threshold)


def prw_gei(walk: Walk) -> Image:
    return to_levels(walk.average(prw_silhouettes(walk, walk.settings.psi_threshold)))


def prw_sweep(walk: Walk) -> Image:
    """`prw_gei` at each threshold of PSI_SWEEP."""
    return to_levels(np.array([walk.average(prw_silhouettes(walk, threshold)) for threshold in PSI_SWEEP]))
