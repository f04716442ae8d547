"""Variational optical flow, coarse to fine.

Brox, Bruhn, Papenberg and Weickert, "High Accuracy Optical Flow Estimation Based on a Theory for Warping"
(ECCV 2004), which Bashir, Xiang and Gong (2009) adopt in their section 2.1.

People are tall, so the pyramids are stored by columns, with their levels side by side. `flow_level` solves
each level.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from .arrays import BYTES, padded, require, scratch
from .flow_level import PLANES, TERMS, Energy, solve_level
from .histograms import BINS, count_motion, smooth_along
from .jit import formula, kernel, step
from .pyramid import Lines, double_across, double_along, double_flow, halve, transpose
from .simd import LANES, Vector, interleave, load, splat, store

Floats = NDArray[np.float32]


class Schedule(NamedTuple):
    halved: bool  # whether the finest level solved is half the frame's size
    coarsest: int  # shortest side allowed, in pixels
    warps: int
    finest_warps: int
    sweeps: int
    reach: int  # how far into a black background each level is solved, in its own pixels
    energy: Energy


SCHEDULES = {
    "fast": Schedule(True, 5, 3, 2, 10, 2, Energy(0.37, 0.4, 17.0, 0.06, 1.8e-4, 1.9)),
    "accurate": Schedule(False, 5, 24, 16, 6, 4, Energy(0.47, 0.55, 6.0, 0.01, 8e-6, 1.95)),
}


def brox_flow(frames: NDArray[np.uint8], quality: str) -> Floats:
    """(dx, dy) from each frame of a (T, H, W) stack to the next."""
    require("frames", frames, (None, None, None), np.uint8)
    shape = (max(len(frames) - 1, 0), *frames.shape[1:], 2)
    flow = np.empty(math.prod(shape) + 2 * LANES, np.float32)
    _solve(frames, quality, flow, np.empty(0, np.uint8), np.empty((0, 2), np.float32), scratch(BINS, 0, 0))
    return flow[: -2 * LANES].reshape(shape)


def flow_histograms(
    frames: NDArray[np.uint8],
    quality: str,
    inside: NDArray[np.bool_],
    weights: NDArray[np.floating],
    floors: NDArray[np.floating],
) -> Floats:
    """`count_motion` over that flow, with a mask, a weight and a floor for each pair: shape (5, H, W).

    Each field is counted while it is in the CPU's cache, and none is kept.
    """
    require("inside", inside, (len(weights), None, None), *BYTES)
    pairs, height, width = inside.shape
    require("frames", frames, (pairs + 1, height, width), np.uint8)
    require("floors", floors, (pairs,))
    bins, rules = scratch(BINS, height, -(-width // LANES) * LANES), np.column_stack([weights, floors])
    _solve(frames, quality, np.empty(0, np.float32), padded(inside, LANES), rules.astype(np.float32), bins)
    return bins[:, :, :width]


def _solve(
    frames: NDArray[np.uint8],
    quality: str,
    flow: Floats,
    inside: NDArray[np.uint8],
    rules: Floats,
    bins: Floats,
) -> None:
    if quality not in SCHEDULES:
        raise FastgaitError(f"quality must be 'fast' or 'accurate', not {quality!r}.")
    schedule, (count, height, width) = SCHEDULES[quality], frames.shape
    if not frames[1:].size:
        return
    levels = _levels(height, width, schedule)
    pitch, columns, rows = levels[0, 1:].tolist()
    whole = (LANES, (width // (2 * LANES) + 2) * 2 * LANES, height, width)
    pyramid = int(levels[-1, 0]) + (int(levels[-1, 2]) + LANES + 1) * pitch
    image = max((height + LANES + 1) * whole[1], (columns + LANES + 1) * pitch)
    blocks = columns * -(-rows // (2 * LANES))
    _flow_frames(
        padded(frames, LANES),
        count,
        whole,
        flow,
        (inside, rules, bins, np.empty(2 * bins[0].size // LANES + 2, np.int32)),
        levels,
        (int(schedule.halved), schedule.warps, schedule.finest_warps, schedule.sweeps, schedule.reach),
        tuple(map(np.float32, schedule.energy)),
        scratch(4, _staggered(pyramid)),
        scratch(4, _staggered(image)),
        scratch(PLANES, 2, _staggered((columns + 2) * pitch // 2)),
        scratch(2 * blocks * TERMS),
        np.empty((blocks, 3), np.int32),
    )


def _staggered(items: int) -> int:
    """Rounded up to an odd number of cache lines, so that planes fall into different cache sets."""
    return (items // 16 + 1 | 1) * 16


def _levels(height: int, width: int, schedule: Schedule) -> NDArray[np.int64]:
    """The columns of each pyramid level, finest first."""
    rows, columns = (-(-side // 2) if schedule.halved else side for side in (height, width))
    pitch = (-(-rows // (2 * LANES)) + 1) * 2 * LANES
    levels: list[Lines] = [(pitch, pitch, columns, rows)]
    while min(rows := -(-rows // 2), columns := -(-columns // 2)) >= schedule.coarsest:
        levels.append((levels[-1][0] + (levels[-1][2] + 1) * pitch, pitch, columns, rows))
    return np.array(levels, np.int64)


@formula
def _level(levels: NDArray[np.int64], depth: int) -> Lines:
    return levels[depth, 0], levels[depth, 1], levels[depth, 2], levels[depth, 3]


@step
def _build_pyramid(
    frames: NDArray[np.uint8],
    frame: int,
    whole: Lines,
    halved: int,
    levels: NDArray[np.int64],
    pyramid: Floats,
    work: Floats,
) -> None:
    origin, pitch, height, width = whole
    stored = (frame * height * width, width, height, width)
    if halved:
        rows = (origin, pitch, levels[0, 3], levels[0, 2])
        halve(frames, stored, work[0], rows, work[1])
        transpose(work[0], rows, pyramid, _level(levels, np.int64(0)))
    else:
        transpose(frames, stored, pyramid, _level(levels, np.int64(0)))
    for depth in range(1, len(levels)):
        halve(pyramid, _level(levels, depth - 1), pyramid, _level(levels, depth), work[1])


@step
def _to_rows(u: Floats, v: Floats, finest: Lines, whole: Lines, halved: int, work: Floats) -> Lines:
    """Put the flow in work[0] and work[1], by rows of the frame's width. If halved, it has half as many."""
    origin, pitch, _, width = whole
    rows = (origin, pitch, finest[3], finest[2])
    for axis, component in enumerate((u, v)):
        transpose(component, finest, work[2 if halved else axis], rows)
        if halved:
            double_along(work[2], rows, work[axis, origin:], pitch)
    return origin, pitch, finest[3], width


@step
def _write(dx: Floats, dy: Floats, rows: Lines, height: int, halved: int, out: Floats) -> None:
    origin, pitch, _, width = rows
    dx, dy = dx[origin:], dy[origin:]
    for y in range(height):
        for x in range(0, width, LANES):
            if halved:
                pair = double_across(dx, rows, pitch, y, x), double_across(dy, rows, pitch, y, x)
            else:
                pair = load(dx, y * pitch + x), load(dy, y * pitch + x)
            low, high = interleave(pair[0], pair[1])
            store(out, 2 * (y * width + x), low)
            store(out, 2 * (y * width + x) + LANES, high)


@kernel
def _flow_frames(
    frames: NDArray[np.uint8],
    count: int,
    whole: Lines,
    flow: Floats,
    counting: tuple[NDArray[np.uint8], Floats, Floats, NDArray[np.int32]],
    levels: NDArray[np.int64],
    effort: tuple[int, int, int, int, int],
    energy: Vector,
    pyramids: Floats,
    work: Floats,
    planes: Floats,
    system: Floats,
    blocks: NDArray[np.int32],
) -> None:
    """Keep each field in `flow`, or count it if there are rules to count by."""
    halved, warps, finest_warps, sweeps, reach = effort
    (inside, rules, bins, listed), pixels = counting, whole[2] * whole[3]
    u, v, top = pyramids[2], pyramids[3], len(levels) - 1
    for frame in range(count):
        first, second = pyramids[1 - frame % 2], pyramids[frame % 2]
        _build_pyramid(frames, frame, whole, halved, levels, second, work)
        if frame == 0:
            continue
        level = _level(levels, top)
        for at in range(level[0], level[0] + level[1] * level[2], LANES):
            store(u, at, splat(0))
            store(v, at, splat(0))
        for depth in range(top, -1, -1):
            coarser, level = level, _level(levels, depth)
            if depth < top:
                double_flow(u, coarser, level, work[0])
                double_flow(v, coarser, level, work[0])
            # The coarsest level is solved whole, so that the background has a flow too.
            turns = (warps if depth else finest_warps, sweeps, reach if depth < top else -1)
            solve_level(first, second, u, v, level, turns, energy, planes, system, blocks, work)
        pair, rows = frame - 1, _to_rows(u, v, level, whole, halved, work)
        if len(rules):
            smooth_along(work[0], rows, work[2])
            smooth_along(work[1], rows, work[3])
            count_motion(work[2], work[3], rows, halved, inside[pair * pixels :], rules[pair], bins, listed)
        else:
            _write(work[0], work[1], rows, whole[2], halved, flow[2 * pair * pixels :])
