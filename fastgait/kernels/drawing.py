"""Draw a body from its projected rings, and spoil its mask as a segmenter would."""

import math

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from .arrays import readable, require, scratch
from .jit import kernel, step
from .simd import LANES, load, maximum, minimum, splat, store, unzip

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Box = tuple[int, int, int, int]  # top, left, rows and columns
SKIP = -1  # the ink of a ring that is not joined to the next
_MARGIN = 16  # blank pixels round the working space: room for a blur, and for a vector that overhangs
_FARTHEST = 1e6


def draw_rings(
    points: Floats,
    inks: NDArray[np.int16],
    size: tuple[int, int],
    blur: Floats,
    noise: Floats,
    noise_corners: NDArray[np.int64],
    level: float,
    contrast: float,
) -> Bytes:
    """Frames (T, *size) in which the surface between each ring and the next is filled, in order.

    Args:
        points: (T, 2, rings, corners), columns then rows.
        inks: (T, rings). 255 draws, 0 erases, and `SKIP` does neither.
        blur: an odd number of weights, for the anti-aliased figure's rows and columns alike.
        noise: a square texture, which is tiled from each frame's `noise_corners` (T, 2) and added.
        level, contrast: a pixel of coverage c in 0..1 becomes 0.5 + (c - level) * contrast.
    """
    require("points", points, (None, 2, None, None), np.float32)
    count, _, rings, corners = points.shape
    require("inks", inks, (count, rings), np.int16)
    require("noise", noise, (len(noise), len(noise)), np.float32)
    require("noise_corners", noise_corners, (count, 2), np.int64)
    if not (len(blur) % 2 and len(blur) < _MARGIN and noise.size and (np.abs(points) < _FARTHEST).all()):
        raise FastgaitError("Drawing needs finite points, some noise, and a short blur of odd length.")
    reach = len(blur) // 2 + 1
    flat = points.reshape(count, 2, -1)
    starts = np.clip(flat.min(axis=2)[:, ::-1] - reach, 0, size).astype(np.int64)
    ends = np.clip(flat.max(axis=2)[:, ::-1] + reach + 1, 0, size).astype(np.int64)
    boxes = np.hstack([starts, ends - starts])
    rows, columns = (boxes[:, 2:].max(axis=0, initial=0) + 2 * _MARGIN).tolist()
    frames = np.zeros((count, *size), np.uint8)
    _draw_frames(
        readable(points).reshape(points.shape),
        readable(inks),
        boxes,
        blur.astype(np.float32),
        np.pad(noise, ((0, 0), (0, LANES)), "wrap"),
        noise_corners % len(noise),
        (float(level), float(contrast)),
        frames,
        np.zeros((2 * rows, 2 * columns), np.uint8),
        scratch(2, 2 * rows),
        scratch(2, rows, columns),
        np.zeros(columns, np.uint8),
    )
    return frames


@step
def _cross(x0: float, y0: float, x1: float, y1: float, rows: int, spans: Floats) -> None:
    """Widen each row's span to where this edge crosses the row's middle."""
    first, end = max(math.ceil(min(y0, y1) - 0.5), 0), min(math.ceil(max(y0, y1) - 0.5), rows)
    if first < end:
        slope = (x1 - x0) / (y1 - y0)
        for row in range(first, end):
            x, at = np.float32(x0 + (row + 0.5 - y0) * slope), np.uint64(row)
            spans[0, at], spans[1, at] = min(spans[0, at], x), max(spans[1, at], x)


@step
def _fill(points: Floats, ring: int, ink: int, box: Box, spans: Floats, canvas: Bytes) -> None:
    """The surface between two rings, at twice the frame's resolution."""
    top, left, rows, columns = box
    corners, highest, lowest = points.shape[2], _FARTHEST, -_FARTHEST
    for end in range(ring, ring + 2):
        for corner in range(corners):
            highest, lowest = min(highest, points[1, end, corner]), max(lowest, points[1, end, corner])
    first, stop = max(int(2 * (highest - top)) - 1, 0), min(int(2 * (lowest - top)) + 2, 2 * rows)
    for row in range(first, stop):
        spans[0, row], spans[1, row] = _FARTHEST, -_FARTHEST
    for corner in range(corners):
        before = corner - 1 if corner else corners - 1
        # Round each ring, and from one to the other.
        for a, b, other in ((ring, ring, before), (ring + 1, ring + 1, before), (ring, ring + 1, corner)):
            x0, y0 = 2.0 * (points[0, a, corner] - left), 2.0 * (points[1, a, corner] - top)
            x1, y1 = 2.0 * (points[0, b, other] - left), 2.0 * (points[1, b, other] - top)
            _cross(x0, y0, x1, y1, 2 * rows, spans)
    for row in range(first, stop):
        start = max(math.ceil(spans[0, row] - 0.5), 0)
        for column in range(start, min(math.ceil(spans[1, row] - 0.5), 2 * columns)):
            canvas[np.uint64(row), np.uint64(column)] = ink


@step
def _cover(canvas: Bytes, rows: int, columns: int, blur: Floats, planes: Floats) -> None:
    """Halve the canvas and wipe it. The second plane gets its coverage, blurred along the rows."""
    wide, pitch, reach = canvas.shape[1], planes.shape[2], blur.size // 2
    line, blurred = planes[0], planes[1]
    for y in range(-reach, rows + reach):
        for x in range(0, columns + _MARGIN // 2, LANES):
            covered = splat(0)
            if 0 <= y < rows and x < columns:
                at = 2 * (y * wide + x)
                even, odd = unzip(
                    load(canvas, at) + load(canvas, at + wide),
                    load(canvas, at + LANES) + load(canvas, at + LANES + wide),
                )
                covered = (even + odd) * (1 / (4 * 255))
                for part in (at, at + LANES, at + wide, at + wide + LANES):
                    store(canvas, part, splat(0))
            store(line, _MARGIN + x, covered)
        for x in range(0, columns, LANES):
            value = splat(0)
            for tap in range(blur.size):
                value += load(line, _MARGIN + x + tap - reach) * blur[tap]
            store(blurred, (y + reach) * pitch + x, value)


@kernel
def _draw_frames(
    points: Floats,
    inks: NDArray[np.int16],
    boxes: NDArray[np.int64],
    blur: Floats,
    noise: Floats,
    noise_corners: NDArray[np.int64],
    tone: tuple[float, float],
    frames: Bytes,
    canvas: Bytes,
    spans: Floats,
    planes: Floats,
    line: Bytes,
) -> None:
    rings, pitch, tile = points.shape[2], planes.shape[2], noise.shape[0]
    level, contrast = tone
    blurred = planes[1]
    for frame in range(len(frames)):
        top, left, rows, columns = boxes[frame, 0], boxes[frame, 1], boxes[frame, 2], boxes[frame, 3]
        for ring in range(rings - 1):
            ink = inks[frame * rings + ring]
            if ink != SKIP:
                _fill(points[frame], ring, ink, (top, left, rows, columns), spans, canvas)
        _cover(canvas, rows, columns, blur, planes)
        for y in range(rows):
            noise_row = (noise_corners[frame, 0] + y) % tile * noise.shape[1]
            for x in range(0, columns, LANES):
                value = splat(0)
                for tap in range(blur.size):
                    value += load(blurred, (y + tap) * pitch + x) * blur[tap]
                # Noise moves the outline, and fades away from it.
                near_edge = minimum(8 * minimum(value, 1 - value), 1)
                value += near_edge * load(noise, noise_row + (noise_corners[frame, 1] + x) % tile)
                store(line, x, 255 * minimum(maximum((value - level) * contrast + 0.5, 0), 1) + 0.5)
            row = frames[frame, top + y]
            for x in range(columns):
                row[np.uint64(left + x)] = line[np.uint64(x)]
