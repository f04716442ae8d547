"""The gait entropy image of Bashir, Xiang and Gong.

Bashir, Xiang and Gong 2009, doi:10.1049/ic.2009.0230
"""

import numpy as np

from ..walks.walk import Walk
from .levels import Image, to_levels
from .method import Method, Template


def geni(walk: Walk) -> Image:
    """Each pixel's Shannon entropy, in bits."""
    lit = np.clip(walk.average(walk.masks), 1e-6, 1 - 1e-6)
    return to_levels(-lit * np.log2(lit) - (1 - lit) * np.log2(1 - lit))


METHOD = Method.of(Template("geni", geni).revised())
