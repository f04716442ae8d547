"""The motion intensity and direction images of Bashir, Xiang and Gong."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..figures.walk import Walk
from ..kernels.flow import SCHEDULES, brox_flow
from ..kernels.histograms import BINS, flow_histograms
from ..settings import FLOW_WIDTH, FRAME_RATE, WIDTH
from .levels import Image, to_levels

COLUMNS = slice((WIDTH - FLOW_WIDTH) // 2, (WIDTH + FLOW_WIDTH) // 2)
_PAIRS_AT_ONCE = 80  # keeps a long walk's memory flat


def flow_fields(walk: Walk, start: int, stop: int) -> NDArray[np.float32]:
    """The flow of pairs `start` to `stop`, from the grey figure where there is one."""
    figures = walk.silhouettes if walk.grey is None else walk.grey
    return brox_flow(figures[start : stop + 1, :, COLUMNS], SCHEDULES[walk.settings.flow_quality])


def _descriptors(walk: Walk) -> Image:
    weights, inside = walk.pair_weights("burg"), (walk.masks[:-1] | walk.masks[1:])[:, :, COLUMNS]
    floors = np.diff(walk.times) * FRAME_RATE  # one pixel a frame at 25 fps
    total = np.zeros((len(BINS), *inside.shape[1:]), np.float32)
    for start in range(0, len(weights), _PAIRS_AT_ONCE):
        pairs = slice(start, start + _PAIRS_AT_ONCE)
        if weights[pairs].any():
            total += flow_histograms(
                flow_fields(walk, start, pairs.stop), inside[pairs], weights[pairs], floors[pairs]
            )
    return to_levels(total)


def _bin(name: str) -> Callable[[Walk], Image]:
    return lambda walk: walk.shared(_descriptors)[BINS.index(name)]


mii, mdi_right, mdi_left, mdi_up, mdi_down = map(_bin, ("still", "right", "left", "up", "down"))
