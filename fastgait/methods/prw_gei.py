"""The Poisson random walk GEI of Yogarajah, Condell and Prasad.

"PRW GEI: Poisson Random Walk based Gait Recognition", 2011
"""

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..matchers.subspace import Subspace
from ..walks.cycles import LONGEST_CYCLE, USUAL_CYCLE
from ..walks.walk import Walk
from .levels import Image, to_levels
from .method import Method, Part, Template

PSI_SWEEP = tuple(range(100, 221, 10))


def psi(masks: NDArray[np.bool_], in_steps: bool = False) -> Image:
    """From equation 3's U, or `in_steps` from equation 1's, which is four times as large."""
    fields = kernels.solve_poisson(masks)
    return kernels.scaled_psi(4 * fields if in_steps else fields)


def _thin_parts(walk: Walk, thresholds: tuple[int, ...]) -> Image:
    """The mean silhouette without its thick parts, where bags and coats are, at each threshold."""
    as_published = walk.settings.procedure == "papers"
    total = np.zeros((len(thresholds), *walk.silhouettes.shape[1:]), np.float32)
    for frames in walk.stretches():
        masks = walk.silhouettes[frames] > 127
        thickness = psi(masks, in_steps=as_published)
        for image, threshold in zip(total, thresholds, strict=True):
            image += kernels.weighted_sum(masks & (thickness <= threshold), walk.weights()[frames])
    if as_published:
        # Equation 5 is a sum over one cycle, not a mean. The longest cycle fills the eight bits.
        total *= _cycle_seconds(walk) / LONGEST_CYCLE
    return to_levels(total)


def _cycle_seconds(walk: Walk) -> float:
    if walk.settings.frames == "each-cycle":
        return min(walk.seconds, LONGEST_CYCLE)
    return walk.period() or USUAL_CYCLE


def prw_gei(walk: Walk) -> Image:
    return _thin_parts(walk, (walk.settings.psi_threshold,))[0]


def prw_sweep(walk: Walk) -> Image:
    return _thin_parts(walk, PSI_SWEEP)


_STACK = Template("prw-sweep", prw_sweep, version=2).revised()
_TEMPLATE = Template("prw-gei", prw_gei, ("psi_threshold",)).revised().revised()
METHOD = Method("prw-gei", (Part(_TEMPLATE, Subspace(by_angle=True)),), psi_stack=_STACK)
SWEEP = Method(_STACK.name, (), extra=(_STACK,))
