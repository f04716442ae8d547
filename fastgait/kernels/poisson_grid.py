"""The steps of multigrid for `poisson`, on one grid or between a grid and the next coarser one.

A pixel's equation is U = gain * (the sum of its four neighbours + source). On the finest grid the gain is
1/4 and the source is one number. On a coarse grid each pixel has its own.

Pixels are red and black, as on a chessboard, and each colour has a plane. People are tall, so lanes run down
the columns. Only blocks that touch the figure are visited: two columns of BAND rows, which is two vectors of
each colour. Outside the figure, the finest grid's blocks hold -0.0. That adds nothing to a neighbour, and
spares a sweep from reading a mask.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .jit import formula, step
from .simd import (
    LANES,
    Vector,
    any_lane,
    flags_from,
    interleave,
    is_minus_zero,
    largest,
    load,
    maximum,
    splat,
    store,
    store_spaced,
    unzip,
    where,
)

Floats = NDArray[np.float32]
# A block's row holds where it starts in the red plane. The finest grid adds its first column and top row,
# and a coarse grid where it starts in the finer one.
Blocks = NDArray[np.int32]
START, COLUMN, TOP, FINER = range(4)

BAND = 2 * LANES
# The planes. Residuals and corrections are of red pixels alone; sources and gains have a plane a colour.
RED, BLACK, RESIDUAL, CORRECTION, SOURCE, GAIN = map(np.int64, (0, 1, 2, 3, 4, 6))
FINEST_PLANES, COARSE_PLANES = 4, 8
_FAINTEST = 1e-12  # where the test function has fallen below this, a coarse grid has nothing to add


class Grid(NamedTuple):
    depth: int  # 0 for the finest
    origin: int  # where its first pixel lies
    pitch: int  # from one column to the next
    plane: int  # from one plane to the next
    bands: int  # its height in blocks
    pairs: int  # its width in blocks
    first: int  # its rows in the list of blocks
    end: int


@formula
def _around(u: Floats, grid: Grid, start: int, colour: int) -> tuple[Vector, Vector]:
    """For a block's pixels of one colour, in each of its two columns, the sum of their neighbours."""
    at, pitch, shift = start + (1 - colour) * grid.plane, grid.pitch, 2 * colour - 1
    shared = load(u, at) + load(u, at + pitch)
    left = shared + (load(u, at - pitch) + load(u, at + shift))
    return left, shared + (load(u, at + 2 * pitch) + load(u, at + pitch - shift))


@step
def enter(
    u: Floats, blocks: Blocks, grid: Grid, mask: NDArray[np.uint8], height: int, width: int, bits: Floats
) -> int:
    """List and count the finest grid's blocks, and set them to 1 inside the figure."""
    count = grid.first
    for band in range(grid.bands):
        top, first = band * BAND, count
        # Each column's even rows, and its odd rows, become the bits of a number.
        for x in range(0, width, LANES):
            even_rows, odd_rows, bit = splat(0), splat(0), splat(1)
            for y in range(top, top + BAND, 2):
                if y < height:
                    even_rows += where(load(mask, y * width + x) > 0, bit, 0)
                if y + 1 < height:
                    odd_rows += where(load(mask, (y + 1) * width + x) > 0, bit, 0)
                bit += bit
            store(bits[0], x, even_rows)
            store(bits[1], x, odd_rows)
        bits[0, width] = bits[1, width] = 0
        for x in range(0, width, 2):
            block = blocks[np.uint64(count)]
            block[START], block[COLUMN], block[TOP] = grid.origin + x * grid.pitch + band * LANES, x, top
            if bits[0, x] + bits[1, x] + bits[0, x + 1] + bits[1, x + 1] > 0:
                count += 1
        for block in blocks[first:count]:
            for column in range(2):
                for odd in range(2):
                    inside = flags_from(np.int32(bits[odd, np.uint64(block[COLUMN] + column)]))
                    at = block[START] + column * grid.pitch + (column ^ odd) * grid.plane
                    store(u, at, where(inside, 1.0, -0.0))
    return count


@step
def relax(u: Floats, blocks: Blocks, grid: Grid, source: float, halves: int, omega: float) -> None:
    """Sweep the black pixels and the red in turn.

    The first and last half-sweeps solve their equations exactly. So black pixels need no correction
    beforehand, and have no residual afterwards.
    """
    for half in range(1, halves + 1):
        colour, weight = half & 1, splat(omega if 1 < half < halves else 1.0)
        keep, gain = 1 - weight, weight * 0.25
        for index in range(grid.first, grid.end):
            start = blocks[np.uint64(index), START]
            at = start + colour * grid.plane
            for around in _around(u, grid, start, colour):
                own = load(u, at)
                if grid.depth == 0:
                    store(u, at, where(is_minus_zero(own), own, (keep * own + gain * source) + gain * around))
                else:
                    solved = load(u, at + GAIN * grid.plane) * (around + load(u, at + SOURCE * grid.plane))
                    store(u, at, own + weight * (solved - own))
                at += grid.pitch


@step
def find_residuals(u: Floats, blocks: Blocks, grid: Grid, source: float) -> tuple[float, float]:
    """Store by how much each red pixel misses its equation. Returns the largest miss, and the peak."""
    worst = peak = splat(0)
    for index in range(grid.first, grid.end):
        at = start = blocks[np.uint64(index), START]
        for around in _around(u, grid, start, RED):
            own = load(u, at)
            if grid.depth == 0:
                residual = where(is_minus_zero(own), 0, (around - 4 * own) + source)
            else:
                gain = load(u, at + GAIN * grid.plane)
                residual = where(gain > 0, around + load(u, at + SOURCE * grid.plane) - own / gain, 0)
            store(u, at + RESIDUAL * grid.plane, residual)
            worst, peak = maximum(worst, abs(residual)), maximum(peak, own)
            at += grid.pitch
    return largest(worst), largest(peak)


@step
def inject(u: Floats, blocks: Blocks, fine: Grid, coarse: Grid) -> int:
    """Copy the test function's even rows and columns to a coarse grid, and list the blocks that it lights."""
    count = coarse.first
    for band in range(coarse.bands):
        for x in range(0, 2 * coarse.pairs, 2):
            at, finer = coarse.origin + x * coarse.pitch + band * LANES, fine.origin + 2 * x * fine.pitch
            finer += band * BAND
            blocks[np.uint64(count), START], blocks[np.uint64(count), FINER], lit = at, finer, splat(0)
            for column in range(2):
                even, odd = unzip(load(u, finer), load(u, finer + LANES))
                store(u, at + column * coarse.plane, even)
                store(u, at + (1 - column) * coarse.plane, odd)
                at, finer, lit = at + coarse.pitch, finer + 2 * fine.pitch, lit + even + odd
            if any_lane(lit > 0):
                count += 1
    return count


@formula
def _gathered(u: Floats, fine: Grid, finer: int) -> tuple[Vector, Vector]:
    """The residuals that fall to a coarse column's even rows and to its odd rows.

    Each pixel takes its own, and a quarter of those of its four diagonal neighbours.
    """
    at = finer + RESIDUAL * fine.plane
    left, right, below = at - fine.pitch, at + fine.pitch, LANES
    upper = (load(u, left - 1) + load(u, left)) + (load(u, right - 1) + load(u, right))
    left, right = left + below, right + below
    lower = (load(u, left - 1) + load(u, left)) + (load(u, right - 1) + load(u, right))
    return unzip(load(u, at) + 0.25 * upper, load(u, at + below) + 0.25 * lower)


@step
def calibrate(u: Floats, blocks: Blocks, fine: Grid, coarse: Grid) -> None:
    """Choose the gains with which the test function has the residuals that it has on the finer grid.

    So the coarse grid feels edges, gaps and holes that lie between its own pixels.
    """
    for block in blocks[coarse.first : coarse.end]:
        red, black = _around(u, coarse, block[START], RED), _around(u, coarse, block[START], BLACK)
        for column in range(2):
            residuals = _gathered(u, fine, block[FINER] + 2 * column * fine.pitch)
            for odd in range(2):
                at = block[START] + column * coarse.pitch + (column ^ odd) * coarse.plane
                own, around = load(u, at), black[column] if column ^ odd else red[column]
                # A lone pixel's gain is held to 1/2.
                pull = maximum(around + maximum(0 - residuals[odd], 0), 2 * own)
                store(u, at + GAIN * coarse.plane, where(own > _FAINTEST, own / pull, 0))
                store(u, at + SOURCE * coarse.plane, splat(0))


@step
def restrict(u: Floats, blocks: Blocks, fine: Grid, coarse: Grid) -> None:
    """Make the finer grid's residuals the coarse grid's sources, and sweep its red pixels from zero."""
    for index in range(coarse.first, coarse.end):
        at, finer = np.int64(blocks[np.uint64(index), START]), blocks[np.uint64(index), FINER]
        for column in range(2):
            even, odd = _gathered(u, fine, finer + 2 * column * fine.pitch)
            red, black = (odd, even) if column else (even, odd)
            store(u, at + (SOURCE + RED) * coarse.plane, red)
            store(u, at + (SOURCE + BLACK) * coarse.plane, black)
            store(u, at, red * load(u, at + GAIN * coarse.plane))
            at += coarse.pitch


@step
def spread(u: Floats, blocks: Blocks, fine: Grid, coarse: Grid, boost: float) -> float:
    """Store the coarse solution, times `boost`, as the finer grid's corrections. Returns the largest."""
    most = splat(0)
    for index in range(coarse.first, coarse.end):
        start, finer = blocks[np.uint64(index), START], blocks[np.uint64(index), FINER]
        for column in range(2):
            at, to = start + column * coarse.pitch, finer + 2 * column * fine.pitch + CORRECTION * fine.plane
            even = boost * load(u, at + column * coarse.plane)
            odd = boost * load(u, at + (1 - column) * coarse.plane)
            upper, lower = interleave(even, odd)
            store(u, to, upper)
            store(u, to + LANES, lower)
            most = maximum(most, maximum(abs(even), abs(odd)))
    return largest(most)


@step
def correct(u: Floats, blocks: Blocks, grid: Grid) -> None:
    """Add the corrections to the red pixels. Those of odd columns take the mean of four."""
    for index in range(grid.first, grid.end):
        at = blocks[np.uint64(index), START]
        left, beside = at + CORRECTION * grid.plane, at + grid.pitch
        right, own = left + 2 * grid.pitch, load(u, left)
        between = 0.25 * ((own + load(u, left + 1)) + (load(u, right) + load(u, right + 1)))
        even, odd = load(u, at), load(u, beside)
        if grid.depth == 0:
            store(u, at, where(is_minus_zero(even), even, even + own))
            store(u, beside, where(is_minus_zero(odd), odd, odd + between))
        else:
            store(u, at, even + own)
            store(u, beside, where(load(u, beside + GAIN * grid.plane) > 0, odd + between, 0))


@step
def leave(u: Floats, blocks: Blocks, grid: Grid, field: Floats) -> None:
    """Copy the finest grid's solution into `field`."""
    width = field.shape[1]
    for block in blocks[grid.first : grid.end]:
        for column in range(min(2, width - block[COLUMN])):
            for odd in range(2):
                value = abs(load(u, block[START] + column * grid.pitch + (column ^ odd) * grid.plane))
                store_spaced(field, (block[TOP] + odd) * width + block[COLUMN] + column, 2 * width, value)


@step
def clear(u: Floats, blocks: Blocks, grid: Grid) -> None:
    """Leave zeros where the next frame's blocks may look for neighbours."""
    for index in range(grid.first, grid.end):
        for plane in range(RESIDUAL + 1):
            at = blocks[np.uint64(index), START] + plane * grid.plane
            store(u, at, splat(0))
            store(u, at + grid.pitch, splat(0))
