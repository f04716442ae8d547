"""The motion intensity and direction images of Bashir, Xiang and Gong.

Bashir, Xiang and Gong 2009, doi:10.5244/C.23.113
"""

from functools import partial

import numpy as np

from .. import kernels
from ..matchers.subspace import Subspace
from ..settings import FLOW_WIDTH, FRAME_RATE, HEIGHT, WIDTH
from ..walks.normalise import centred_on_box
from ..walks.walk import Walk
from .levels import Image, to_levels
from .method import Method, Part, Template

COLUMNS = slice((WIDTH - FLOW_WIDTH) // 2, (WIDTH + FLOW_WIDTH) // 2)
_NAMES = "mii", "mdi-right", "mdi-left", "mdi-up", "mdi-down"


def figures(walk: Walk, start: int, stop: int) -> Image:
    """The frames of pairs `start` to `stop`, from the grey figure where there is one."""
    return (walk.silhouettes if walk.grey is None else walk.grey)[start : stop + 1, :, COLUMNS]


def _descriptors(walk: Walk) -> Image:
    as_published = walk.settings.procedure == "papers"
    weights = walk.pair_weights("burg" if as_published else None)
    if as_published and walk.settings.centre == "body":
        # This paper names no centroid. Of the whole body's middles, the box's did best.
        walk = centred_on_box(walk)
    floors = np.diff(walk.times) * FRAME_RATE * walk.settings.still_below
    total = np.zeros((len(_NAMES), HEIGHT, FLOW_WIDTH), np.float32)
    for pairs in walk.stretches():
        if weights[pairs].any():
            masks = walk.silhouettes[pairs.start : pairs.stop + 1, :, COLUMNS] > 127
            frames, inside = figures(walk, pairs.start, pairs.stop), masks[:-1] | masks[1:]
            total += kernels.flow_histograms(
                frames, walk.settings.flow_quality, inside, weights[pairs], floors[pairs]
            )
    return to_levels(total)


def _image(index: int, walk: Walk) -> Image:
    return walk.shared(_descriptors)[index]


def _equation_1(fusion_lambda: float) -> list[float]:
    """λ for the MII, and 1 - λ for each MDI."""
    return [fusion_lambda, *[1 - fusion_lambda] * 3]


def _template(index: int) -> Template:
    first = Template(_NAMES[index], partial(_image, index), ("flow_quality",), uses_grey=True)
    return first.revised(depends_on=("flow_quality", "still_below")).revised()


SINGLE_IMAGES = [
    Method(name, (Part(_template(index), Subspace(by_angle=True)),)) for index, name in enumerate(_NAMES)
]
*_MATCHED, _DOWN = (method.parts[0] for method in SINGLE_IMAGES)
METHOD = Method("flow", tuple(_MATCHED), extra=(_DOWN.template,), fusion=_equation_1)
