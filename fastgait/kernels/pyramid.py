"""Halve, double and transpose an image that is stored as lines, be they its rows or its columns.

Lines start `pitch` items apart. Each function may read and spoil two vectors past a line's end, and the
item before its start. What it writes past the end is zero, so that no leftover can grow from frame to frame.
"""

import numpy as np
from numpy.typing import NDArray

from .jit import step
from .simd import LANES, interleave, load, ramp, store, store_spaced, unzip, where

Floats = NDArray[np.float32]
Lines = tuple[int, int, int, int]  # where the first starts, their pitch, their number and their length


@step
def _repeat_ends(image: Floats, lines: Lines) -> None:
    origin, pitch, count, length = lines
    for line in range(count):
        at = origin + line * pitch
        image[at - 1], image[at + length] = image[at], image[at + length - 1]
        image[at + length + 1] = image[at + length]


@step
def halve(source: Floats, lines: Lines, out: Floats, to: Lines, work: Floats) -> None:
    """By the filter (1, 3, 3, 1) / 8 along both axes, with the border repeated."""
    origin, pitch, count, length = lines
    for line in range(to[2]):
        outer = origin + max(2 * line - 1, 0) * pitch, origin + min(2 * line + 2, count - 1) * pitch
        inner = origin + 2 * line * pitch, origin + min(2 * line + 1, count - 1) * pitch
        for at in range(0, length, LANES):
            near = load(source, inner[0] + at) + load(source, inner[1] + at)
            far = load(source, outer[0] + at) + load(source, outer[1] + at)
            store(work, LANES + line * pitch + at, far + 3 * near)
    _repeat_ends(work, (np.int64(LANES), pitch, to[2], length))
    for line in range(to[2]):
        for at in range(0, to[3], LANES):
            start = LANES + line * pitch + 2 * at
            before, first = unzip(load(work, start - 1), load(work, start - 1 + LANES))
            second, after = unzip(load(work, start + 1), load(work, start + 1 + LANES))
            mean = (before + after + 3 * (first + second)) * (1 / 64)
            store(out, to[0] + line * to[1] + at, where(ramp() < to[3] - at, mean, 0))


@step
def double_flow(source: Floats, lines: Lines, out: Floats, to: Lines, work: Floats) -> None:
    """Enlarge linearly, and double the values, since they are distances. `out` may be `source`."""
    origin, pitch, count, length = lines
    _repeat_ends(source, lines)
    for line in range(count):
        for at in range(0, length, LANES):
            start = origin + line * pitch + at
            own = 3 * load(source, start)
            low, high = interleave(own + load(source, start - 1), own + load(source, start + 1))
            store(work, line * to[1] + 2 * at, low * (1 / 8))
            store(work, line * to[1] + 2 * at + LANES, high * (1 / 8))
    for line in range(to[2]):
        near, far = (line >> 1) * to[1], min(max((line >> 1) + 2 * (line & 1) - 1, 0), count - 1) * to[1]
        for at in range(0, to[3], LANES):
            value = 3 * load(work, near + at) + load(work, far + at)
            store(out, to[0] + line * to[1] + at, where(ramp() < to[3] - at, value, 0))


@step
def transpose(source: Floats, lines: Lines, out: Floats, to: Lines) -> None:
    """`out` needs room for a vector's worth of lines more."""
    origin, pitch, count, length = lines
    for at in range(0, length, LANES):
        for line in range(count):
            store_spaced(out, to[0] + at * to[1] + line, to[1], load(source, origin + line * pitch + at))
