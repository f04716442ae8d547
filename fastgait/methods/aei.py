"""The active energy image of Zhang, Zhao and Xiong.

Zhang, Zhao and Xiong 2010, doi:10.1016/j.sigpro.2010.01.024
"""

import numpy as np

from .. import kernels
from ..matchers.locality import Locality
from ..walks.walk import Walk
from .levels import Image, to_levels
from .method import Method, Part, Template


def aei(walk: Walk) -> Image:
    """The mean absolute difference between neighbouring silhouettes."""
    weights, total = walk.pair_weights(), np.zeros(walk.silhouettes.shape[1:], np.float32)
    for pairs in walk.stretches():
        masks = walk.masks[pairs.start : pairs.stop + 1]
        total += kernels.weighted_sum(masks[1:] ^ masks[:-1], weights[pairs])
    return to_levels(total)


METHOD = Method("aei", (Part(Template("aei", aei).revised(), Locality()),))
