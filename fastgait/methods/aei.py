"""The active energy image of Zhang, Zhao and Xiong."""

from .. import kernels
from ..walks.walk import Walk
from .levels import Image, to_levels
from .method import Method, Template


def aei(walk: Walk) -> Image:
    """The mean absolute difference between neighbouring silhouettes."""
    return to_levels(kernels.weighted_sum(walk.masks[1:] ^ walk.masks[:-1], walk.pair_weights()))


METHOD = Method.of(Template("aei", aei))
