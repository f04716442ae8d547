"""The flow paper's five-bin histogram of motion at each pixel (its section 2.2)."""

import numpy as np
from numpy.typing import NDArray

from .jit import formula, step
from .simd import LANES, Vector, any_lane, load, load_some, ramp, store, unzip, where

Floats = NDArray[np.float32]
BINS = 5  # still, right, left, up and down


@formula
def _smooth_down(flow: Floats, rows: tuple[int, int, int], item: int, wanted: Vector) -> Vector:
    if wanted is None:
        return load(flow, rows[0] + item) + load(flow, rows[2] + item) + 2 * load(flow, rows[1] + item)
    upper, lower = load_some(flow, rows[0] + item, wanted), load_some(flow, rows[2] + item, wanted)
    return upper + lower + 2 * load_some(flow, rows[1] + item, wanted)


@formula
def _smooth(flow: Floats, rows: tuple[int, int, int], item: int, items: int) -> Vector:
    """Interleaved flow components under the binomial filter, with the border repeated."""
    if 2 <= item <= items - LANES - 2:
        own = _smooth_down(flow, rows, item, None)
        left, right = _smooth_down(flow, rows, item - 2, None), _smooth_down(flow, rows, item + 2, None)
    else:
        place = ramp() + item
        has_left, has_right = (place >= 2) & (place < items), place < items - 2
        own = _smooth_down(flow, rows, item, place < items)
        left = where(has_left, _smooth_down(flow, rows, item - 2, has_left), own)
        right = where(has_right, _smooth_down(flow, rows, item + 2, has_right), own)
    return (left + right + 2 * own) * (1 / 16)


@step
def count_motion(
    flow: Floats, inside: NDArray[np.uint8], width: int, weight: np.float32, floor: np.float32, bins: Floats
) -> None:
    """Add one field, flat (H, W, 2), to `bins` (5, H, whole vectors), over the pixels `inside`.

    It is smoothed by a 3x3 Gaussian, and motion shorter than `floor` is still.
    """
    _, height, pitch = bins.shape
    items = 2 * width
    for y in range(height):
        rows = max(y - 1, 0) * items, y * items, min(y + 1, height - 1) * items
        for x in range(0, width, LANES):
            counted = (load(inside, y * width + x) > 0) & (ramp() < width - x)
            if not any_lane(counted):
                continue
            dx, dy = unzip(_smooth(flow, rows, 2 * x, items), _smooth(flow, rows, 2 * x + LANES, items))
            moving, at = counted & (dx * dx + dy * dy >= floor * floor), y * pitch + x
            for hit in (
                counted & ~moving,
                moving & (dx > 0),
                moving & (dx < 0),
                moving & (dy < 0),
                moving & (dy > 0),
            ):
                store(bins, at, load(bins, at) + where(hit, weight, 0))
                at += height * pitch
