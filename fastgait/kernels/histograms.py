"""The flow paper's five-bin histogram of motion at each pixel (its section 2.2)."""

import numpy as np
from numpy.typing import NDArray

from .arrays import BYTES, padded, readable, require, scratch
from .jit import formula, kernel
from .simd import LANES, Vector, any_lane, load, load_some, ramp, store, unzip, where

Floats = NDArray[np.float32]
_BINS = 5


def flow_histograms(
    flow: Floats, inside: NDArray[np.bool_], weights: NDArray[np.floating], floors: NDArray[np.floating]
) -> Floats:
    """The weighted count of still, right, left, up and down, shape (5, H, W), over the pixels `inside`.

    `flow` is (T, H, W, 2). It is smoothed by a 3x3 Gaussian; shorter than its frame's floor is still.
    """
    require("inside", inside, (len(weights), None, None), *BYTES)
    require("flow", flow, (*inside.shape, 2), np.float32)
    require("floors", floors, weights.shape)
    height, width = inside.shape[1:]
    bins = scratch(_BINS, height, -(-width // LANES) * LANES)
    per_frame = (readable(np.asarray(values, np.float32)) for values in (weights, floors))
    _count(readable(flow), padded(inside, LANES), width, *per_frame, bins)
    return bins[:, :, :width]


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


@kernel
def _count(
    flow: Floats, inside: NDArray[np.uint8], width: int, weights: Floats, floors: Floats, bins: Floats
) -> None:
    _, height, pitch = bins.shape
    items = 2 * width
    for frame in range(weights.size):
        top = frame * height
        for y in range(height):
            rows = (top + max(y - 1, 0)) * items, (top + y) * items, (top + min(y + 1, height - 1)) * items
            for x in range(0, width, LANES):
                counted = (load(inside, (top + y) * width + x) > 0) & (ramp() < width - x)
                if not any_lane(counted):
                    continue
                dx, dy = unzip(_smooth(flow, rows, 2 * x, items), _smooth(flow, rows, 2 * x + LANES, items))
                moving = counted & (dx * dx + dy * dy >= floors[frame] * floors[frame])
                at = y * pitch + x
                for hit in (
                    counted & ~moving,
                    moving & (dx > 0),
                    moving & (dx < 0),
                    moving & (dy < 0),
                    moving & (dy > 0),
                ):
                    store(bins, at, load(bins, at) + where(hit, weights[frame], 0))
                    at += height * pitch
