"""Solve ΔU = -1 on a silhouette by red-black SOR with Chebyshev's schedule for ω.

People are tall, so lanes run down the columns. Even and odd rows lie in separate planes, which makes a
block of 16 lanes one colour and puts three of its four neighbours on cache-line boundaries. Only blocks
that touch the figure are visited.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .arrays import BYTES, readable, require, scratch
from .jit import kernel, step
from .runs import find_runs, run_buffers
from .simd import LANES, flags_from, largest, load, maximum, splat, store, store_spaced, where

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]

TOLERANCE = 1e-3
# Chebyshev's bound holds for each error mode; at one pixel several modes can add up.
_MODES_ADDING_UP = 2.0
_LARGEST_PLAIN_PEAK = 4000.0
_BAND = 2 * LANES


def solve_poisson(masks: NDArray[np.bool_]) -> Floats:
    """U for each (H, W) mask of a stack, to within TOLERANCE of that frame's peak."""
    require("masks", masks, (None, None, None), *BYTES)
    _, height, width = masks.shape
    # The last band of a frame may overhang, which writes zeros over the frames not yet solved.
    fields = np.zeros(masks.size + _BAND * width, np.float32)[: masks.size].reshape(masks.shape)
    bands = -(-height // _BAND)
    u = scratch(6, width + 2, ((bands + 1) | 1) * LANES)
    blocks = np.empty((4, bands * (width // 2 + 1) + 1, 3), np.int32)
    _solve_frames(
        readable(masks), fields, u, blocks, np.zeros(width + 1, np.int64), *run_buffers(height, width)
    )
    return fields


@step
def _cover(edges: Ints, first_run: Ints, height: int, u: Floats, toggles: Ints, blocks: Ints) -> None:
    """List the figure's blocks as (offset, lane bits, first pixel), by parity. Row 0 holds the count."""
    for group in range(4):
        blocks[group, 0, 0] = 0
    for top in range(0, height, _BAND):
        left, right = toggles.size, 0
        for y in range(top, min(top + _BAND, height)):
            for edge in range(2 * first_run[y], 2 * first_run[y + 1]):
                x = edges[edge]
                toggles[x] ^= 1 << ((y & 1) * LANES + ((y - top) >> 1))
                left, right = min(left, x), max(right, x)
        inside = 0
        for x in range(left, right + 1):
            inside ^= toggles[x]
            toggles[x] = 0
            for odd in range(2):
                bits = inside >> (odd * LANES) & 0xFFFF
                if bits:
                    group = 2 * ((x + odd) & 1) + odd
                    blocks[group, 0, 0] += 1
                    row = blocks[group, 0, 0]
                    blocks[group, row, 0] = (odd * u.shape[1] + x + 1) * u.shape[2] + top // 2
                    blocks[group, row, 1] = bits
                    blocks[group, row, 2] = (top + odd) * (u.shape[1] - 2) + x


@step
def _guess_peak(edges: Ints, first_run: Ints, height: int) -> float:
    """U's peak if each row were its longest run: a torso of width w peaks near w²/11."""
    peak, conductance = 0.3, 0.1
    for y in range(height):
        longest = 0
        for run in range(first_run[y], first_run[y + 1]):
            longest = max(longest, edges[np.uint64(2 * run + 1)] - edges[np.uint64(2 * run)])
        # A running mean of 1 / peak over about one width, since a narrow neck drains the rows near it.
        conductance += (11 / (longest + 1) ** 2 - conductance) * min(1.0, 1.5 * math.sqrt(conductance))
        peak = max(peak, 1 / conductance)
    return peak


@step
def _relax(u: Floats, blocks: Ints, jacobi: float, first: int, last: int, sources: int) -> None:
    """Half-sweeps `first` to `last`, red and black in turn, for a Jacobi radius `jacobi`.

    The right-hand side lies `sources` items after U, or is 1 if that is 0.
    """
    pitch, omega = u.shape[2], 1.0
    for half in range(last):
        gain = splat(omega / 4)
        omega = 1 / (1 - jacobi * jacobi * omega / (4 if half else 2))
        if half < first:
            continue
        for odd in range(2):
            group = blocks[2 * (half & 1) + odd]
            near = (1 - 2 * odd) * u.shape[1] * pitch
            far = near + 2 * odd - 1
            for block in range(1, group[0, 0] + 1):
                at = group[np.uint64(block), 0]
                own = load(u, at)
                around = (load(u, at - pitch) + load(u, at + pitch)) + (
                    load(u, at + near) + load(u, at + far)
                )
                residual = around - 4 * own + (load(u, at + sources) if sources else splat(1))
                store(u, at, where(flags_from(group[np.uint64(block), 1]), own + gain * residual, 0))


@step
def _peak(u: Floats, blocks: Ints) -> float:
    peak = splat(0.3)
    for group in range(2):
        for block in range(1, blocks[group, 0, 0] + 1):
            peak = maximum(peak, load(u, blocks[group, block, 0]))
    return largest(peak)


@step
def _iterate(u: Floats, blocks: Ints, assumed: float) -> None:
    """Sweep until Chebyshev's bound on the error is within the tolerance.

    No eigenvalue of -Δ lies below 1 / max U, so the bound follows from U's own peak. The schedule is
    made for an `assumed` peak, and starts again from the peak reached if that was far off.
    """
    goal = TOLERANCE / _MODES_ADDING_UP
    error = 1.0
    while error > goal:
        jacobi = 1 - 1 / (4 * assumed)
        rate = math.acosh(1 / jacobi)
        done, ahead = np.int64(0), 1 + 2.5 / rate
        while True:
            _relax(u, blocks, jacobi, done, done + math.ceil(ahead), np.int64(0))
            done += math.ceil(ahead)
            peak = _peak(u, blocks)
            # The slowest mode lags behind the schedule if the peak is higher than assumed.
            lag = math.acosh(max((1 - 1 / (4 * peak)) / jacobi, 1.0))
            slowest = math.cosh((done - 1) * lag) / math.cosh((done - 1) * rate)
            if error * slowest <= goal or not 0.5 < peak / assumed < 1.2:
                break
            ahead = math.log(error * slowest / goal) / (rate - lag)
        error *= slowest
        assumed = peak * (1 + min(2 * error, 1.0))


@step
def _refine(u: Floats, blocks: Ints) -> None:
    """Beside a large U, float32 drops the last small updates. They are solved for apart, and added."""
    pitch, half, peak = u.shape[2], u.shape[1] * u.shape[2], _peak(u, blocks)
    for stage in range(3 * (peak > _LARGEST_PLAIN_PEAK)):
        for group in range(4):
            near = (1 - 2 * (group & 1)) * half
            for block in range(1, blocks[group, 0, 0] + 1):
                at = blocks[group, block, 0]
                own = load(u, at)
                if stage == 0:
                    # Differences of neighbours are exact, where their sum would round away the 1.
                    across = (load(u, at - pitch) - own) + (load(u, at + pitch) - own)
                    down = (load(u, at + near) - own) + (load(u, at + near + 2 * (group & 1) - 1) - own)
                    store(u, at + 2 * half, across + down + 1)
                elif stage == 1:
                    store(u, at + 4 * half, own)
                    store(u, at, splat(0))
                else:
                    store(u, at, own + load(u, at + 4 * half))
        if stage == 1:
            jacobi = 1 - 1 / (4 * peak)
            sweeps = math.acosh(4 * peak / _LARGEST_PLAIN_PEAK) / math.acosh(1 / jacobi)
            _relax(u, blocks, jacobi, np.int64(0), math.ceil(sweeps), 2 * half)


@step
def _collect(u: Floats, blocks: Ints, field: Floats) -> None:
    """Move the solution into `field`, leaving zeros for the next frame."""
    width = field.shape[1]
    for group in range(4):
        for block in range(1, blocks[group, 0, 0] + 1):
            at, pixel = blocks[group, block, 0], blocks[group, block, 2]
            store_spaced(field, pixel, 2 * width, load(u, at))
            store(u, at, splat(0))


@kernel
def _solve_frames(
    masks: NDArray[np.uint8],
    fields: Floats,
    u: Floats,
    blocks: Ints,
    toggles: Ints,
    edges: Ints,
    first_run: Ints,
) -> None:
    count, height, width = fields.shape
    for frame in range(count):
        if find_runs(masks, frame * height * width, height, width, np.int64(0), edges, first_run):
            _cover(edges, first_run, height, u, toggles, blocks)
            _iterate(u, blocks, _guess_peak(edges, first_run, height))
            _refine(u, blocks)
            _collect(u, blocks, fields[frame])
