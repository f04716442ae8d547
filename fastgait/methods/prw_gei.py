"""The Poisson random walk GEI of Yogarajah, Condell and Prasad."""

import numpy as np

from .. import kernels
from ..walks.walk import Walk
from .levels import Image, to_levels
from .method import Method, Part, Template

PSI_SWEEP = tuple(range(100, 221, 10))


def psi(walk: Walk) -> Image:
    return kernels.scaled_psi(kernels.solve_poisson(walk.masks))


def prw_silhouettes(walk: Walk, threshold: int) -> np.ndarray:
    """The silhouettes without their thick parts, where bags and coats are."""
    return walk.masks & (walk.shared(psi) <= threshold)


def prw_gei(walk: Walk) -> Image:
    return to_levels(walk.average(prw_silhouettes(walk, walk.settings.psi_threshold)))


def prw_sweep(walk: Walk) -> Image:
    """`prw_gei` at each threshold of PSI_SWEEP."""
    return to_levels(np.array([walk.average(prw_silhouettes(walk, threshold)) for threshold in PSI_SWEEP]))


_STACK = Template("prw-sweep", prw_sweep)
METHOD = Method("prw-gei", (Part(Template("prw-gei", prw_gei, ("psi_threshold",))),), psi_stack=_STACK)
SWEEP = Method(_STACK.name, (), extra=(_STACK,))
