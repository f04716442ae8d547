"""Silhouettes as gait networks take them: OpenGait's pretreatment, which follows GaitSet's.

A frame is cut to its lit rows, scaled to the new height by cubic interpolation, and cut to a square around
its median column. Only the lit columns are scaled here, on the grid that the whole width would have.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .arrays import readable, require
from .jit import kernel, step

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Span = tuple[int, int]  # the end is excluded

_LEAST_MASS = 10_000  # OpenGait drops a frame whose grey levels sum to no more: 39 white pixels
_SHARPNESS = -0.75  # of Keys' cubic, as OpenCV sets it
_HALF = 127
_WIDEST_EDGE = 3  # pixels of grey around a figure. More would take a matte's haze for part of the body.


def pretreat(frames: Bytes, size: int) -> Bytes:
    """(T', size, size) from white-on-black (T, H, W), without the frames that show next to nothing."""
    require("frames", frames, (None, None, None), np.uint8)
    count, height, width = frames.shape
    out = np.zeros((count, size, size), np.uint8)
    if not frames.size:
        return out[:0]
    kept = _pretreat_frames(
        readable(frames).reshape(frames.shape),
        out,
        np.empty(height, np.uint8),
        np.empty(width, np.uint8),
        np.empty((width, size), np.float32),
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
def _box(frame: Bytes, row_peaks: Bytes, column_peaks: Bytes) -> tuple[Span, Span, int]:
    """The figure's rows and columns, and the sum of the frame's grey levels."""
    height, width = frame.shape
    for x in range(width):
        column_peaks[x] = 0
    mass = 0
    for y in range(height):
        row, peak = frame[y], np.uint8(0)
        for x in range(width):
            peak = max(peak, row[x])
        row_peaks[y] = peak
        if peak:
            for x in range(width):
                column_peaks[x] = max(column_peaks[x], row[x])
                mass += row[x]
    return _extent(row_peaks), _extent(column_peaks), mass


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
def _scale_height(frame: Bytes, rows: Span, columns: Span, tall: Floats) -> None:
    """Fill `tall`, which is transposed, for the figure's columns and all that a tap beside them can reach."""
    (top, bottom), (left, right), (width, size) = rows, columns, tall.shape
    for x in range(max(left - 3, 0), min(right + 3, width)):
        for y in range(size):
            tall[x, y] = 0
    for y in range(size):
        first, weights = _taps(y, (bottom - top) / size)
        a = frame[min(max(top + first, top), bottom - 1)]
        b = frame[min(max(top + first + 1, top), bottom - 1)]
        c = frame[min(top + first + 2, bottom - 1)]
        d = frame[min(top + first + 3, bottom - 1)]
        for x in range(np.uint64(left), np.uint64(right)):
            tall[x, y] = weights[0] * a[x] + weights[1] * b[x] + weights[2] * c[x] + weights[3] * d[x]


@step
def _scaled_column(tall: Floats, columns: Span, x: int, spacing: float, column: Bytes) -> int:
    """Fill `column` with column `x` of the scaled frame and return its sum, or 0 if it misses the figure."""
    first, weights = _taps(x, spacing)
    if first + 3 < columns[0] or first >= columns[1]:
        return 0
    last = len(tall) - 1
    a, b = tall[max(first, 0)], tall[min(max(first + 1, 0), last)]
    c, d = tall[min(first + 2, last)], tall[min(first + 3, last)]
    mass = 0
    for y in range(len(column)):
        value = weights[0] * a[y] + weights[1] * b[y] + weights[2] * c[y] + weights[3] * d[y]
        column[y] = int(min(max(value + 0.5, 0.0), 255.0))
        mass += column[y]
    return mass


@kernel
def _pretreat_frames(
    frames: Bytes,
    out: Bytes,
    row_peaks: Bytes,
    column_peaks: Bytes,
    tall: Floats,
    column: Bytes,
    masses: NDArray[np.int32],
) -> int:
    width, size, kept = frames.shape[2], out.shape[1], 0
    for index in range(len(frames)):
        rows, columns, mass = _box(frames[index], row_peaks, column_peaks)
        if mass <= _LEAST_MASS or rows[0] == rows[1]:
            continue
        scaled_width = int(size * (width / (rows[1] - rows[0])))
        if not scaled_width:
            continue
        spacing = width / scaled_width
        _scale_height(frames[index], rows, columns, tall)
        start = max(int((columns[0] - 2) / spacing) - 1, 0)
        end = min(int((columns[1] + 2) / spacing) + 1, scaled_width)
        total = 0
        for x in range(start, end):
            masses[x] = _scaled_column(tall, columns, x, spacing, column)
            total += masses[x]
        median, passed = 0, 0
        for x in range(start, end):
            passed += masses[x]
            if 2 * passed > total:
                median = x
                break
        if median == 0:
            continue  # only a sliver at the image's edge shows, or scaling left nothing
        left = median - size // 2
        for x in range(max(left, start), min(left + size, end)):
            if _scaled_column(tall, columns, x, spacing, column):
                for y in range(size):
                    out[kept, y, x - left] = column[y]
        kept += 1
    return kept
