"""Silhouettes as gait networks take them: OpenGait's pretreatment, which follows GaitSet's.

A frame is cut to its lit rows, scaled to the new height by cubic interpolation, and cut to a square around
its median column. Only the lit columns are scaled here, on the grid that the whole width would have.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from .arrays import padded, require, scratch
from .jit import kernel, step
from .simd import LANES, bits_above, floor, load, maximum, minimum, splat, store, store_spaced, total

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Span = tuple[int, int]  # the end is excluded

_LEAST_MASS = 10_000  # OpenGait drops a frame whose grey levels sum to no more: 39 white pixels
_SHARPNESS = -0.75  # of Keys' cubic, as OpenCV sets it
_HALF = 127
_WIDEST_EDGE = 3  # pixels of grey around a figure. More would take a matte's haze for part of the body.
_WORD = 64  # pixels that are tested at once


def pretreat(frames: Bytes, size: int) -> Bytes:
    """(T', size, size) from white-on-black (T, H, W), without the frames that show next to nothing.

    The `size` is a multiple of 16.
    """
    require("frames", frames, (None, None, None), np.uint8)
    if size <= 0 or size % 16:
        raise FastgaitError(f"size must be a multiple of 16, not {size}.")
    count, height, width = frames.shape
    out = np.zeros((count, size, size), np.uint8)
    if not frames.size:
        return out[:0]
    kept = _pretreat_frames(
        padded(frames, _WORD),
        frames.shape,
        out,
        np.empty(height, np.uint8),
        np.empty(width + _WORD, np.uint8),
        scratch(width + LANES, size),
        np.empty(size, np.uint8),
        np.empty(width * size, np.int32),
    )
    return out[:kept]


@step
def _extent(peaks: Bytes) -> Span:
    """From the first solid line to the last, with their grey edges if black lies beyond those."""
    first, last = 0, len(peaks) - 1
    while first <= last and peaks[first] <= _HALF:
        first += 1
    if first > last:
        return 0, 0
    while peaks[last] <= _HALF:
        last -= 1
    for line in range(first, first - _WIDEST_EDGE - 1, -1):
        if line == 0 or peaks[line - 1] == 0:
            first = line
            break
    for line in range(last, last + _WIDEST_EDGE + 1):
        if line == len(peaks) - 1 or peaks[line + 1] == 0:
            last = line
            break
    return first, last + 1


@step
def _box(
    frame: Bytes, height: int, width: int, row_peaks: Bytes, column_peaks: Bytes
) -> tuple[Span, Span, bool]:
    """The figure's rows and columns, and whether it has enough mass. A peak is 255, 1 for grey, or 0."""
    for y in range(height):
        row_peaks[y] = 0
    mass = 0
    for x in range(0, width, _WORD):
        inside = -1 if width - x >= _WORD else (1 << (width - x)) - 1
        lit_columns = solid_columns = 0
        for y in range(height):
            lit = bits_above(frame, y * width + x, 0) & inside
            if not lit:
                continue
            solid = bits_above(frame, y * width + x, _HALF) & inside
            lit_columns, solid_columns = lit_columns | lit, solid_columns | solid
            row_peaks[y] |= 255 if solid else 1
            if mass <= _LEAST_MASS:
                for column in range(x, min(x + _WORD, width)):
                    mass += frame[y * width + column]
        for bit in range(_WORD):
            column_peaks[x + bit] = 255 if solid_columns >> bit & 1 else lit_columns >> bit & 1
    return _extent(row_peaks), _extent(column_peaks[:width]), mass > _LEAST_MASS


@step
def _taps(index: int, spacing: float) -> tuple[int, tuple[np.float32, np.float32, np.float32, np.float32]]:
    """The first of the four source pixels under an output pixel, and their weights."""
    place = (index + 0.5) * spacing - 0.5
    before = math.floor(place)
    past, short = place - before, 1 - (place - before)
    return before - 1, (
        np.float32(_SHARPNESS * past * short * short),
        np.float32(1 + past * past * ((_SHARPNESS + 2) * past - _SHARPNESS - 3)),
        np.float32(1 + short * short * ((_SHARPNESS + 2) * short - _SHARPNESS - 3)),
        np.float32(_SHARPNESS * short * past * past),
    )


@step
def _scale_height(frame: Bytes, width: int, rows: Span, columns: Span, tall: Floats) -> None:
    """Fill `tall`, which is transposed, for the figure's columns and all that a tap beside them can reach."""
    (top, bottom), (left, right), size = rows, columns, tall.shape[1]
    for y in range(size):
        first, weights = _taps(y, (bottom - top) / size)
        a = width * min(max(top + first, top), bottom - 1)
        b = width * min(max(top + first + 1, top), bottom - 1)
        c = width * min(top + first + 2, bottom - 1)
        d = width * min(top + first + 3, bottom - 1)
        for x in range(left, right, LANES):
            value = weights[0] * load(frame, a + x) + weights[1] * load(frame, b + x)
            value = value + weights[2] * load(frame, c + x) + weights[3] * load(frame, d + x)
            store_spaced(tall, x * size + y, size, value)
    for x in range(max(left - 3, 0), min(right + 3, width)):
        if not left <= x < right:
            for y in range(0, size, LANES):
                store(tall, x * size + y, splat(0))


@step
def _scaled_column(tall: Floats, width: int, columns: Span, x: int, spacing: float, column: Bytes) -> int:
    """Fill `column` with column `x` of the scaled frame and return its sum, or 0 if it misses the figure."""
    first, weights = _taps(x, spacing)
    if first + 3 < columns[0] or first >= columns[1]:
        return 0
    last, size = width - 1, len(column)
    a, b = size * max(first, 0), size * min(max(first + 1, 0), last)
    c, d = size * min(first + 2, last), size * min(first + 3, last)
    mass = splat(0)
    for y in range(0, size, LANES):
        value = weights[0] * load(tall, a + y) + weights[1] * load(tall, b + y)
        value = value + weights[2] * load(tall, c + y) + weights[3] * load(tall, d + y)
        level = floor(minimum(maximum(value + 0.5, 0), 255))
        store(column, y, level)
        mass += level
    return int(total(mass))


@kernel
def _pretreat_frames(
    pixels: Bytes,
    shape: tuple[int, int, int],
    out: Bytes,
    row_peaks: Bytes,
    column_peaks: Bytes,
    tall: Floats,
    column: Bytes,
    masses: NDArray[np.int32],
) -> int:
    (count, height, width), size, kept = shape, out.shape[1], 0
    for index in range(count):
        frame = pixels[index * height * width :]
        rows, columns, has_mass = _box(frame, height, width, row_peaks, column_peaks)
        if not has_mass or rows[0] == rows[1]:
            continue
        scaled_width = int(size * (width / (rows[1] - rows[0])))
        if not scaled_width:
            continue
        spacing = width / scaled_width
        _scale_height(frame, width, rows, columns, tall)
        start = max(int((columns[0] - 2) / spacing) - 1, 0)
        end = min(int((columns[1] + 2) / spacing) + 1, scaled_width)
        mass = 0
        for x in range(start, end):
            masses[x] = _scaled_column(tall, width, columns, x, spacing, column)
            mass += masses[x]
        median, passed = 0, 0
        for x in range(start, end):
            passed += masses[x]
            if 2 * passed > mass:
                median = x
                break
        if median == 0:
            continue  # only a sliver at the image's edge shows, or scaling left nothing
        left = median - size // 2
        for x in range(max(left, start), min(left + size, end)):
            if _scaled_column(tall, width, columns, x, spacing, column):
                for y in range(size):
                    out[kept, y, np.uint64(x - left)] = column[y]
        kept += 1
    return kept
