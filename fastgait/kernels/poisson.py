"""Solve ΔU = -1 on a silhouette, with U = 0 outside it, by multigrid.

This is equation 3 of Yogarajah, Condell and Prasad, "PRW GEI: Poisson Random Walk based Gait Recognition"
(2011), with the four neighbours of their equation 1.

Gauss-Seidel sweeps soon remove an error's fine detail, but not its bulk. The bulk is solved for on a grid of
every second row and column, and so on down: a V-cycle. Three cycles serve most figures, however thick.
`poisson_grid` holds the steps.
"""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from .arrays import BYTES, padded, require, scratch
from .jit import formula, kernel, step
from .poisson_grid import (
    BAND,
    COARSE_PLANES,
    FINEST_PLANES,
    Blocks,
    Floats,
    Grid,
    calibrate,
    clear,
    correct,
    enter,
    find_residuals,
    inject,
    leave,
    relax,
    restrict,
    spread,
)
from .simd import LANES

Layout = NDArray[np.int64]  # a row for each grid, with the fields of `Grid`
_END = Grid._fields.index("end")

TOLERANCE = 1e-3
# Half-sweeps, as np.int64 because Numba compiles a callee anew for each Python literal. Each number is odd,
# so that the black pixels come last. More make a cycle dearer, and cycles fewer.
_ONCE, _ON_TEST, _ON_FINEST, _ON_COARSE, _ON_COARSEST, _ON_THIN = map(np.int64, (1, 5, 5, 3, 11, 15))
_FINEST = np.int64(0)
_OMEGA = 1.3  # over-relaxation; more removes wider errors, and leaves more of the fine ones
_THIN_OMEGA = 1.22  # the best for lines two pixels wide, which need no coarse grid
_BOOST = 1.05  # a coarse grid's correction falls short by about this much
_SETTLED = 0.6  # a grid needs no coarser one if sweeps alone shrink the test function to this share
_LEAST_RATE = 0.2  # no cycle is trusted to leave a smaller share of the error than this
_SLOW_RATE = 0.5  # after a cycle that leaves more, the sweeps are doubled, so that every shape converges


def solve_poisson(masks: NDArray[np.bool_]) -> Floats:
    """U for each (H, W) mask of a stack, to within TOLERANCE of that frame's peak."""
    require("masks", masks, (None, None, None), *BYTES)
    _, height, width = masks.shape
    # The last band of a frame may overhang, which writes zeros over the frames not yet solved.
    fields = np.zeros(masks.size + BAND * width, np.float32)[: masks.size].reshape(masks.shape)
    layout, items, blocks = _layout(height, width)
    space = scratch(items), np.empty((blocks, 4), np.int32), np.empty((2, width + LANES), np.float32)
    _solve_frames(padded(masks, LANES), fields, layout.copy(), *space)
    return fields


@functools.lru_cache(16)
def _layout(height: int, width: int) -> tuple[Layout, int, int]:
    """Every grid that a frame of this size can use, and the floats and blocks that they need in all."""
    grids: list[Grid] = []
    items = blocks = 0
    while not grids or min(height, width) > 1:
        bands, pairs = -(-height // BAND), -(-width // 2)
        # There is room for the neighbours, and for a coarser block that overhangs.
        pitch = (bands + 1 | 1) * LANES
        plane = (2 * pairs + 5) * pitch
        grids.append(Grid(len(grids), items + pitch, pitch, plane, bands, pairs, blocks, blocks))
        items += plane * (COARSE_PLANES if grids[-1].depth else FINEST_PLANES)
        blocks += bands * pairs + 1
        height, width = -(-height // 2), pairs
    return np.array(grids, np.int64), items, blocks


@formula
def _grid(layout: Layout, depth: int) -> Grid:
    row = layout[depth]
    return Grid(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7])


@step
def _coarsen(u: Floats, blocks: Blocks, layout: Layout) -> int:
    """Make as many coarse grids as the figure needs, and count them.

    A test function starts as 1 inside the figure. Sweeps with no source bend it down toward every edge and
    hole, as they do an error, and each coarse grid is made to treat it as the finer one does.
    """
    depth, before = _FINEST, 1.0
    while depth + 1 < len(layout):
        fine = _grid(layout, depth)
        relax(u, blocks, fine, 0.0, _ON_TEST, 1.0)
        _, peak = find_residuals(u, blocks, fine, 0.0)
        if peak <= _SETTLED * before:
            break
        depth, before = depth + 1, peak
        layout[depth, _END] = inject(u, blocks, fine, _grid(layout, depth))
        calibrate(u, blocks, fine, _grid(layout, depth))
    return int(depth)


@step
def _cycle(u: Floats, blocks: Blocks, layout: Layout, deepest: int, effort: int) -> float:
    """From the finest grid's residuals down to the coarsest grid and back. Returns the largest correction."""
    for depth in range(1, deepest + 1):
        grid = _grid(layout, depth)
        restrict(u, blocks, _grid(layout, depth - 1), grid)
        relax(u, blocks, grid, 1.0, _ON_COARSEST if depth == deepest else _ON_COARSE, _OMEGA)
        if depth < deepest:
            find_residuals(u, blocks, grid, 1.0)
    correction = 0.0
    for depth in range(deepest - 1, -1, -1):
        grid = _grid(layout, depth)
        correction = spread(u, blocks, grid, _grid(layout, depth + 1), _BOOST)
        correct(u, blocks, grid)
        relax(u, blocks, grid, 1.0, effort * (_ON_COARSE if depth else _ON_FINEST), _OMEGA)
    return correction


@step
def _iterate(u: Floats, blocks: Blocks, layout: Layout, deepest: int) -> None:
    """Go on until the error is within the tolerance."""
    finest = _grid(layout, _FINEST)
    if deepest == 0:
        # By the maximum principle, the error is at most U times the largest residual.
        residual = 1.0
        while residual > TOLERANCE:
            relax(u, blocks, finest, 1.0, _ON_THIN, _THIN_OMEGA)
            residual, _ = find_residuals(u, blocks, finest, 1.0)
        return
    relax(u, blocks, finest, 1.0, _ONCE, 1.0)
    effort, change = _ONCE, math.inf
    while True:
        residual, peak = find_residuals(u, blocks, finest, 1.0)
        before, change = change, _cycle(u, blocks, layout, deepest, effort) + residual / 2
        # The error left is the sum of the changes to come, each a share of the one before.
        rate = min(max(change / before, _LEAST_RATE), 0.9)
        if change * rate / (1 - rate) <= TOLERANCE * peak:
            return
        if rate > _SLOW_RATE:
            effort = 2 * effort + 1


@kernel
def _solve_frames(
    masks: NDArray[np.uint8], fields: Floats, layout: Layout, u: Floats, blocks: Blocks, bits: Floats
) -> None:
    count, height, width = fields.shape
    for frame in range(count):
        mask = masks[frame * height * width :]
        layout[0, _END] = enter(u, blocks, _grid(layout, _FINEST), mask, height, width, bits)
        deepest = _coarsen(u, blocks, layout)
        _iterate(u, blocks, layout, deepest)
        leave(u, blocks, _grid(layout, _FINEST), fields[frame])
        for depth in range(deepest + 1):
            clear(u, blocks, _grid(layout, depth))
            if depth:
                # Spreading zeros clears the finer grid's corrections.
                spread(u, blocks, _grid(layout, depth - 1), _grid(layout, depth), 0.0)
