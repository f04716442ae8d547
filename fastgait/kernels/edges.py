"""Histograms of edge direction at each pixel, summed over a walk."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .arrays import readable, require, scratch
from .functions import turns
from .jit import formula, kernel
from .simd import LANES, Vector, any_lane, load, minimum, sqrt, store, unzip

Floats = NDArray[np.float32]


def edge_histograms(
    frames: NDArray[np.uint8], weights: NDArray[np.floating], directions: int, stops: Iterable[int]
) -> Iterator[Floats]:
    """Weighted edge strength by direction at half size, (H/2, W/2, directions), summed up to each stop.

    W is a multiple of 32, and `stops` rise. Direction 0 is an edge that brightens to the right; the next
    ones turn toward brightening downward.
    """
    height, width = frames.shape[1] // 2, frames.shape[2] // (2 * LANES) * LANES
    require("frames", frames, (len(weights), 2 * height, 2 * width), np.uint8)
    bins = np.zeros((height, width, directions + 1), np.float32)
    space = *scratch(2, height + 6, width + LANES), scratch(2 * LANES)
    for start, stop in pairwise([0, *stops]):
        _add_frames(
            readable(frames[start:stop]), readable(weights[start:stop].astype(np.float32)), bins, *space
        )
        sums = bins[..., :directions].copy()
        sums[..., 0] += bins[..., directions]
        yield sums


@formula
def _blur_row(plane: Floats, at: int) -> Vector:
    return load(plane, at - 1) + load(plane, at + 1) + 2 * load(plane, at)


@kernel
def _add_frames(
    frames: NDArray[np.uint8], weights: Floats, bins: Floats, small: Floats, smooth: Floats, lanes: Floats
) -> None:
    height, width, directions = bins.shape[0], bins.shape[1], bins.shape[2] - 1
    pitch = small.shape[1]
    for frame in range(weights.size):
        for y in range(height):
            for x in range(0, width, LANES):
                at = (frame * height + y) * 4 * width + 2 * x
                low = load(frames, at) + load(frames, at + 2 * width)
                even, odd = unzip(low, load(frames, at + LANES) + load(frames, at + LANES + 2 * width))
                store(small, (y + 3) * pitch + x, even + odd)
        for at in range(2 * pitch, (height + 4) * pitch, LANES):
            store(
                smooth,
                at,
                _blur_row(small, at - pitch) + _blur_row(small, at + pitch) + 2 * _blur_row(small, at),
            )
        gain = weights[frame] / (255 * 4 * 16)
        for y in range(height):
            for x in range(0, width, LANES):
                at = (y + 3) * pitch + x
                across = load(smooth, at + 1) - load(smooth, at - 1)
                down = load(smooth, at + pitch) - load(smooth, at - pitch)
                strength = sqrt(across * across + down * down)
                if not any_lane(strength > 0):
                    continue
                store(lanes, 0, strength * gain)
                store(lanes, LANES, minimum(turns(across, down) * directions, directions - 1e-3))
                for lane in range(LANES):
                    first = np.uint32(lanes[LANES + lane])
                    share = lanes[lane] * (lanes[LANES + lane] - np.float32(first))
                    bins[y, x + lane, first] += lanes[lane] - share
                    bins[y, x + lane, first + np.uint32(1)] += share
