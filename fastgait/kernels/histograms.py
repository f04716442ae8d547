"""The five-bin histogram of motion at each pixel.

Bashir, Xiang and Gong, "Gait Representation Using Flow Fields" (2009), doi:10.5244/C.23.113: the 3x3 Gaussian
of section 2.1, and steps 1 to 3 of section 2.2. Step 4's division by the cycle's length is in the weights.
"""

import numpy as np
from numpy.typing import NDArray

from .jit import formula, step
from .pyramid import Lines, repeat_ends
from .simd import LANES, any_lane, load, ramp, store, where

Floats = NDArray[np.float32]
BINS = 5  # still, right, left, up and down


@step
def smooth_along(source: Floats, lines: Lines, out: Floats) -> None:
    """The filter (1, 2, 1) along each line, with the border repeated."""
    origin, pitch, count, length = lines
    repeat_ends(source, lines)
    for line in range(count):
        for at in range(origin + line * pitch, origin + line * pitch + length, LANES):
            store(out, at, load(source, at - 1) + load(source, at + 1) + 2 * load(source, at))


@formula
def _taps(y: int, height: int, halved: int) -> tuple[float, float, float]:
    """The weights of three stored rows in the smoothed row y, which also undo `smooth_along`'s gain."""
    if not halved:
        return 1 / 16, 2 / 16, 1 / 16
    # Linear doubling and the filter (1, 2, 1), in one.
    if y & 1:
        return 1 / 16, 10 / 16, 5 / 16
    if y == height - 1:
        return 6 / 16, 10 / 16, 0.0
    return 5 / 16, 10 / 16, 1 / 16


@step
def count_motion(
    flow_x: Floats,
    flow_y: Floats,
    rows: Lines,
    halved: int,
    inside: NDArray[np.uint8],
    rule: Floats,
    bins: Floats,
    listed: NDArray[np.int32],
) -> None:
    """Add one field to `bins` (5, H, whole vectors), over the pixels `inside`.

    The field comes from `smooth_along`. If `halved`, its rows have yet to be doubled. The rule is the
    field's weight, and the floor below which motion is still.
    """
    (_, height, pitch), (origin, apart, count, width) = bins.shape, rows
    weight, floor = rule[0], rule[1]
    found = 0
    # Listing the figure's vectors first spares two mispredicted branches a row.
    for y in range(height):
        for x in range(0, width, LANES):
            listed[np.uint64(found)], listed[np.uint64(found + 1)] = y, x
            if any_lane(load(inside, y * width + x) > 0):
                found += 2
    for index in range(0, found, 2):
        y, x = listed[np.uint64(index)], listed[np.uint64(index + 1)]
        row, taps = y >> halved, _taps(y, height, halved)
        at = origin + row * apart + x
        above, below = at - apart if row > 0 else at, at + apart if row < count - 1 else at
        dx = taps[0] * load(flow_x, above) + taps[1] * load(flow_x, at) + taps[2] * load(flow_x, below)
        dy = taps[0] * load(flow_y, above) + taps[1] * load(flow_y, at) + taps[2] * load(flow_y, below)
        counted = (load(inside, y * width + x) > 0) & (ramp() < width - x)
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
