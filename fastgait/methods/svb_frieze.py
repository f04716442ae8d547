"""The shape-variation frieze pattern of Lee, Liu and Collins.

Lee, Liu and Collins 2007, doi:10.1109/CVPR.2007.383138
"""

import numpy as np

from ..matchers.symmetry import Symmetry
from ..walks.walk import Walk
from .frieze import pattern
from .levels import Image
from .method import Method, Part, Template


def svb_frieze(walk: Walk) -> Image:
    """The frieze of each frame's difference from the cycle's key frame, its first double support."""
    patterns = []
    for cycle in walk.cycles:
        masks, signal = walk.masks[cycle], walk.signal[cycle]
        patterns.append(pattern(masks ^ masks[signal[: len(signal) // 2 + 1].argmax()]))
    return np.mean(patterns, axis=0).round().astype(np.uint8)


_FRIEZE = Template("svb-frieze", svb_frieze).revised()
METHOD = Method("svb-frieze", (Part(_FRIEZE), Part(_FRIEZE, Symmetry())), fusion=lambda _: (1, 0.2))
