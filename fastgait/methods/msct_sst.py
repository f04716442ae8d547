"""The motion and static templates of Lam, Lee and Zhang, made for each cycle and averaged.

Lam, Lee and Zhang 2007, doi:10.1016/j.patcog.2006.11.014
"""

import numpy as np
from numpy.typing import NDArray

from ..walks.walk import Walk
from .levels import Image, to_levels
from .method import Method, Part, Template
from .msi import fading


def _outlines(masks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    padded = np.pad(masks, ((0, 0), (1, 1), (1, 1)))
    rows = padded[:, :-2] & padded[:, 1:-1] & padded[:, 2:]
    return masks & ~(rows[:, :, :-2] & rows[:, :, 1:-1] & rows[:, :, 2:])


def msct(walk: Walk) -> Image:
    """The motion silhouette contour template: the outline, fading to black over one cycle."""
    return to_levels(
        np.mean([fading(_outlines(walk.masks[c]), 1 / (c.stop - c.start)) for c in walk.cycles], axis=0)
    )


def sst(walk: Walk) -> Image:
    """The static silhouette template: the pixels inside the figure for a whole cycle."""
    return to_levels(np.mean([walk.masks[cycle].all(axis=0) for cycle in walk.cycles], axis=0))


METHOD = Method("msct-sst", (Part(Template("msct", msct).revised()), Part(Template("sst", sst).revised())))
