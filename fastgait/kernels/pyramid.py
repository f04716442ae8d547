"""Halve, double and transpose an image that is stored as lines, be they its rows or its columns.

Lines start `pitch` items apart. Each function may read and spoil two vectors past a line's end, and the
item before its start. What it writes past the end is zero, so that no leftover can grow from frame to frame.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .jit import formula, step
from .simd import LANES, Vector, interleave, load, ramp, store, store_spaced, unzip, where

Floats = NDArray[np.float32]
Lines = tuple[int, int, int, int]  # where the first starts, their pitch, their number and their length


@step
def repeat_ends(image: Floats, lines: Lines) -> None:
    """Copy each line's first item to the place before it, and its last to the two after it."""
    origin, pitch, count, length = lines
    for line in range(count):
        at = origin + line * pitch
        image[at - 1], image[at + length] = image[at], image[at + length - 1]
        image[at + length + 1] = image[at + length]


@step
def halve(source: NDArray[Any], lines: Lines, out: Floats, to: Lines, work: Floats) -> None:
    """By the filter (1, 3, 3, 1) / 8 along both axes, with the border repeated.

    The pitch of `to` must hold a line of the source.
    """
    origin, pitch, count, length = lines
    for line in range(to[2]):
        outer = origin + max(2 * line - 1, 0) * pitch, origin + min(2 * line + 2, count - 1) * pitch
        inner = origin + 2 * line * pitch, origin + min(2 * line + 1, count - 1) * pitch
        for at in range(0, length, LANES):
            near = load(source, inner[0] + at) + load(source, inner[1] + at)
            far = load(source, outer[0] + at) + load(source, outer[1] + at)
            store(work, LANES + line * to[1] + at, far + 3 * near)
    repeat_ends(work, (np.int64(LANES), to[1], to[2], length))
    for line in range(to[2]):
        for at in range(0, to[3], LANES):
            start = LANES + line * to[1] + 2 * at
            before, first = unzip(load(work, start - 1), load(work, start - 1 + LANES))
            second, after = unzip(load(work, start + 1), load(work, start + 1 + LANES))
            mean = (before + after + 3 * (first + second)) * (1 / 64)
            store(out, to[0] + line * to[1] + at, where(ramp() < to[3] - at, mean, 0))


@step
def double_along(source: Floats, lines: Lines, work: Floats, pitch: int) -> None:
    """The first half of `double_flow`."""
    repeat_ends(source, lines)
    for line in range(lines[2]):
        for at in range(0, lines[3], LANES):
            start = lines[0] + line * lines[1] + at
            own = 3 * load(source, start)
            low, high = interleave(own + load(source, start - 1), own + load(source, start + 1))
            store(work, line * pitch + 2 * at, low * (1 / 8))
            store(work, line * pitch + 2 * at + LANES, high * (1 / 8))


@formula
def double_across(work: Floats, lines: Lines, pitch: int, line: int, at: int) -> Vector:
    """The second half, for one vector of the result."""
    far = min(max((line >> 1) + 2 * (line & 1) - 1, 0), lines[2] - 1)
    return 3 * load(work, (line >> 1) * pitch + at) + load(work, far * pitch + at)


@step
def double_flow(flow: Floats, lines: Lines, to: Lines, work: Floats) -> None:
    """Enlarge one level linearly into another, and double the values, since they are distances."""
    double_along(flow, lines, work, to[1])
    for line in range(to[2]):
        for at in range(0, to[3], LANES):
            value = double_across(work, lines, to[1], line, at)
            store(flow, to[0] + line * to[1] + at, where(ramp() < to[3] - at, value, 0))


@step
def transpose(source: NDArray[Any], lines: Lines, out: Floats, to: Lines) -> None:
    """`out` needs room for a vector's worth of lines more."""
    origin, pitch, count, length = lines
    for at in range(0, length, LANES):
        for line in range(count):
            store_spaced(out, to[0] + at * to[1] + line, to[1], load(source, origin + line * pitch + at))
