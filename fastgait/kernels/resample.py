"""Separable resampling with a triangle filter: linear when enlarging, anti-aliased when shrinking."""

import math

import numpy as np
from numpy.typing import NDArray

from .arrays import scratch
from .jit import step
from .simd import LANES, load, maximum, ramp, splat, store

Floats = NDArray[np.float32]
Grid = tuple[int, int, int, int]  # offset of the first pixel, row pitch, height, width
Axis = tuple[float, float]  # where output pixel 0 lies in the source, and the distance between outputs


def resample_buffer(source_height: int, source_width: int) -> Floats:
    """Working space for `resample` from a source of at most this size."""
    return scratch((source_height + source_width + 4 * LANES) * LANES)


@step
def resample(
    source: Floats, grid: Grid, down: Axis, across: Axis, out: Floats, to: Grid, work: Floats
) -> None:
    """Fill the grid `to` of `out`, repeating the source's border. Up to a vector past a row is spoiled.

    A vector of output columns is a band matrix times the source row, which needs no gathers.
    """
    origin, pitch, height, width = grid
    reach_x, reach_y = max(across[1], 1.0), max(down[1], 1.0)
    table = height * LANES
    # Right to left, so that the lanes that overhang a row land on pixels not yet written.
    for x in range((to[3] - 1) // LANES * LANES, -1, -LANES):
        centre = across[0] + x * across[1]
        first = math.floor(centre - reach_x) + 1
        last = math.ceil(centre + (LANES - 1) * across[1] + reach_x) - 1
        low, high = min(max(first, 0), width - 1), min(max(last, 0), width - 1)
        for column in range(high - low + 1):
            store(work, table + column * LANES, splat(0))
        weights = splat(0)
        for column in range(first, last + 1):
            weight = maximum(1 - abs(ramp() * across[1] + (centre - column)) * (1 / reach_x), 0)
            at = table + (min(max(column, low), high) - low) * LANES
            store(work, at, load(work, at) + weight)
            weights += weight
        scale = 1 / weights
        for y in range(0, height, 2):
            below = min(y + 1, height - 1)
            upper = lower = splat(0)
            for column in range(low, high + 1):
                weight = load(work, table + (column - low) * LANES)
                upper += weight * source[np.uint64(origin + y * pitch + column)]
                lower += weight * source[np.uint64(origin + below * pitch + column)]
            store(work, y * LANES, upper * scale)
            store(work, below * LANES, lower * scale)
        for y in range(to[2]):
            middle = down[0] + y * down[1]
            value, share = splat(0), 0.0
            for row in range(math.floor(middle - reach_y) + 1, math.ceil(middle + reach_y)):
                part = reach_y - abs(row - middle)
                value += load(work, min(max(row, 0), height - 1) * LANES) * part
                share += part
            store(out, to[0] + y * to[1] + x, value * (1 / share))
