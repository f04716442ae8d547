"""The motion intensity and direction images of Bashir, Xiang and Gong."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..settings import FLOW_WIDTH, FRAME_RATE, WIDTH
from ..walks.walk import Walk
from .levels import Image, to_levels
from .method import Method, Template

COLUMNS = slice((WIDTH - FLOW_WIDTH) // 2, (WIDTH + FLOW_WIDTH) // 2)
_NAMES = "mii", "mdi-right", "mdi-left", "mdi-up", "mdi-down"
_PAIRS_AT_ONCE = 80  # keeps a long walk's memory flat


def flow_fields(walk: Walk, start: int, stop: int) -> NDArray[np.float32]:
    """The flow of pairs `start` to `stop`, from the grey figure where there is one."""
    figures = walk.silhouettes if walk.grey is None else walk.grey
    return kernels.brox_flow(figures[start : stop + 1, :, COLUMNS], walk.settings.flow_quality)


def _descriptors(walk: Walk) -> Image:
    weights, inside = walk.pair_weights("burg"), (walk.masks[:-1] | walk.masks[1:])[:, :, COLUMNS]
    floors = np.diff(walk.times) * FRAME_RATE  # one pixel a frame at 25 fps
    total = np.zeros((len(_NAMES), *inside.shape[1:]), np.float32)
    for start in range(0, len(weights), _PAIRS_AT_ONCE):
        pairs = slice(start, start + _PAIRS_AT_ONCE)
        if weights[pairs].any():
            total += kernels.flow_histograms(
                flow_fields(walk, start, pairs.stop), inside[pairs], weights[pairs], floors[pairs]
            )
    return to_levels(total)


def _image(index: int, walk: Walk) -> Image:
    return walk.shared(_descriptors)[index]


def _equation_1(fusion_lambda: float) -> list[float]:
    """λ for the MII, and 1 - λ for each MDI."""
    return [fusion_lambda, *[1 - fusion_lambda] * 3]


SINGLE_IMAGES = [
    Method.of(Template(name, partial(_image, index), ("flow_quality",), uses_grey=True))
    for index, name in enumerate(_NAMES)
]
*_MATCHED, _DOWN = (method.parts[0] for method in SINGLE_IMAGES)
METHOD = Method("flow", tuple(_MATCHED), extra=(_DOWN.template,), fusion=_equation_1)
