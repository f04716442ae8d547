"""Separable resampling with a triangle filter: linear when enlarging, anti-aliased when shrinking."""

import math

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from .arrays import require, scratch
from .jit import kernel, step
from .simd import LANES, load, maximum, ramp, splat, store

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Axis = tuple[float, float]  # where output pixel 0 lies in the crop, and the distance between outputs


def redraw(crops: list[Bytes], placements: NDArray[np.float64], height: int, width: int) -> Bytes:
    """Resample each crop to (height, width), zero beyond its edge.

    A placement is the crop's (row, column) under output pixel (0, 0), and the crop pixels per output pixel.
    """
    require("placements", placements, (len(crops), 3))
    if (
        not (np.abs(placements) < 1 << 24).all()
        or (placements[:, 2] <= 0).any()
        or any(crop.dtype != np.uint8 for crop in crops)
    ):
        raise FastgaitError("Crops must be uint8, and their placements finite, with positive spacings.")
    shapes = np.array([crop.shape for crop in crops], np.int64).reshape(-1, 2)
    tallest, widest = shapes.max(axis=0, initial=0).tolist()
    # NumPy would give up the GIL and wait for it again at every crop.
    pixels = np.frombuffer(b"".join([*(crop.tobytes() for crop in crops), bytes(LANES)]), np.uint8)
    out = np.zeros(len(crops) * height * width + LANES, np.uint8)
    space = (
        scratch((tallest + 3) * widest + LANES),
        scratch(widest + 1, LANES),
        scratch(tallest + 3, width + LANES),
    )
    _redraw_frames(pixels, shapes, np.ascontiguousarray(placements, np.float64), height, width, out, *space)
    return out[:-LANES].reshape(len(crops), height, width)


@step
def _along_rows(
    crop: Floats, rows: int, columns: int, across: Axis, x: int, table: Floats, stretched: Floats
) -> None:
    """One vector of output columns. It is a band matrix times each row, which needs no gathers."""
    reach = max(across[1], 1.0)
    centre = across[0] + x * across[1]
    first, end = math.floor(centre - reach) + 1, math.ceil(centre + (LANES - 1) * across[1] + reach)
    low, high, weights = max(first, 0), min(end, columns), splat(0)
    # Counted from a multiple of 16, so that every vector width rounds alike.
    steps, anchor = ramp() + x % 16, across[0] + (x - x % 16) * across[1]
    for column in range(first, end):
        weight = maximum(1 - abs(steps * across[1] + (anchor - column)) * (1 / reach), 0)
        weights += weight
        if low <= column < high:
            store(table, column * LANES, weight)
    scale, pitch = 1 / weights, stretched.shape[1]
    for y in range(0, rows, 4):
        a = b = c = d = splat(0)
        for column in range(low, high):
            weight, at = load(table, column * LANES), y * columns + column
            a, b = a + weight * crop[np.uint64(at)], b + weight * crop[np.uint64(at + columns)]
            c, d = (
                c + weight * crop[np.uint64(at + 2 * columns)],
                d + weight * crop[np.uint64(at + 3 * columns)],
            )
        for row, value in enumerate((a, b, c, d)):
            store(stretched, (y + row) * pitch + x, value * scale)


@step
def _down_columns(
    stretched: Floats, rows: int, middle: float, reach: float, left: int, right: int, out: Bytes
) -> None:
    """One output row, which lies at `middle` in the crop."""
    first, end, share = math.floor(middle - reach) + 1, math.ceil(middle + reach), 0.0
    for row in range(first, end):
        share += reach - abs(row - middle)
    scale = splat(1 / share)
    for x in range(left, right, LANES):
        value = splat(0)
        for row in range(max(first, 0), min(end, rows)):
            value += load(stretched, row * stretched.shape[1] + x) * (reach - abs(row - middle))
        store(out, x, maximum(value * scale, 0) + 0.5)


@kernel
def _redraw_frames(
    pixels: Bytes,
    shapes: NDArray[np.int64],
    placements: NDArray[np.float64],
    height: int,
    width: int,
    out: Bytes,
    crop: Floats,
    table: Floats,
    stretched: Floats,
) -> None:
    used = 0
    for frame in range(len(shapes)):
        rows, columns = shapes[frame, 0], shapes[frame, 1]
        top, start, spacing = placements[frame, 0], placements[frame, 1], placements[frame, 2]
        for at in range(0, rows * columns, LANES):
            store(crop, at, load(pixels, used + at))
        used += rows * columns
        # Only these output columns can see the crop.
        reach = max(spacing, 1.0)
        left = int(min(max((-reach - start) / spacing, 0), width)) // LANES * LANES
        right = int(min(max((columns + reach - start) / spacing + 1, 0), width))
        for x in range(left, right, LANES):
            _along_rows(crop, rows, columns, (start, spacing), x, table, stretched)
        # What overhangs a row must be zero, since it lands on the next.
        for y in range(rows):
            store(stretched, y * stretched.shape[1] + width, splat(0))
        for y in range(height):
            _down_columns(
                stretched, rows, top + y * spacing, reach, left, right, out[(frame * height + y) * width :]
            )
