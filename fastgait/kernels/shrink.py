"""Shrink one plane of a picture: each new pixel is the mean of the area that it covers."""

import math

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from .arrays import require, scratch
from .functions import clamp
from .jit import kernel, step
from .simd import LANES, floor, gather_pairs, load, maximum, minimum, ramp, splat, store, unzip

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]


def shrink_plane(
    plane: Bytes, width: int, out: Bytes, new_width: int, gain: float = 1.0, offset: float = 0.0
) -> None:
    """Fill `new_width` columns of `out` from `width` columns of `plane`, times `gain` plus `offset`.

    Both arrays are contiguous, and may have rows that are longer than those widths, as a decoder's are.
    """
    for array, columns in ((plane, width), (out, new_width)):
        require("A plane", array, (None, None), np.uint8)
        if not (array.flags.c_contiguous and len(array) and 0 < columns <= array.shape[1]):
            raise FastgaitError("A plane must be contiguous, and hold its width.")
    source = plane.view()
    source.setflags(write=False)
    line = scratch(width + 2 * math.ceil(width / new_width) + 4 * LANES)
    _shrink(
        source, width, np.float32(gain), np.float32(offset), line, scratch(new_width + LANES), out, new_width
    )


@step
def _add_rows(plane: Bytes, width: int, top: float, bottom: float, line: Floats) -> None:
    """The sum of the rows between two heights, each weighted by how much of it lies there."""
    whole, first = width // LANES * LANES, int(top)
    for row in range(first, min(math.ceil(bottom), len(plane))):
        share, pixels = np.float32(min(bottom, row + 1) - max(top, row)), plane[row]
        if row == first:
            for x in range(0, whole, LANES):
                store(line, x, load(pixels, x) * share)
            for x in range(whole, width):
                line[x] = pixels[x] * share
        else:
            for x in range(0, whole, LANES):
                store(line, x, load(line, x) + load(pixels, x) * share)
            for x in range(whole, width):
                line[x] += pixels[x] * share


@step
def _add_columns(line: Floats, width: int, sums: Floats, new_width: int) -> None:
    """The same along a row. Halving needs no gathers, and is all that most videos need."""
    if width == new_width:
        for x in range(0, width, LANES):
            store(sums, x, load(line, x))
        return
    while width % (2 * new_width) == 0:
        width //= 2
        to = sums if width == new_width else line
        for x in range(0, width, LANES):
            even, odd = unzip(load(line, 2 * x), load(line, 2 * x + LANES))
            store(to, x, even + odd)
        if width == new_width:
            return
    spacing = width / new_width
    for x in range(0, new_width, LANES):
        left = minimum(ramp() + x, new_width - 1) * spacing
        right, column, total = left + spacing, floor(left), splat(0)
        for _ in range(math.ceil(spacing) // 2 + 1):
            first, second = gather_pairs(line, 0, 0, splat(0), column)
            total += first * maximum(minimum(right, column + 1) - maximum(left, column), 0)
            total += second * clamp(right - (column + 1), 0, 1)
            column += 2
        store(sums, x, total)


@kernel
def _shrink(
    plane: Bytes,
    width: int,
    gain: float,
    offset: float,
    line: Floats,
    sums: Floats,
    out: Bytes,
    new_width: int,
) -> None:
    spacing, whole = len(plane) / len(out), new_width // LANES * LANES
    scale, rounded = np.float32(gain * new_width / (spacing * width)), offset + np.float32(0.5)
    for y in range(len(out)):
        _add_rows(plane, width, y * spacing, (y + 1) * spacing, line)
        _add_columns(line, width, sums, new_width)
        row = out[y]
        for x in range(0, whole, LANES):
            store(row, x, clamp(load(sums, x) * scale + rounded, 0, 255))
        for x in range(whole, new_width):
            row[x] = min(max(sums[x] * scale + rounded, 0), 255)
