"""Variational optical flow after Brox, Bruhn, Papenberg and Weickert (ECCV 2004).

The energy has brightness constancy, gradient constancy and smoothness, each under the robust penalty
sqrt(s² + ε²). It is minimised coarse to fine; each warp linearises it and runs red-black SOR.

Every level has an odd width and is stored flat, so a pixel's colour is the parity of its index. Planes
hold the red pixels, then the black ones, which makes each pass one dense loop of whole vectors.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from .arrays import readable, require, scratch
from .functions import clamp
from .jit import formula, kernel, step
from .resample import Grid, resample, resample_buffer
from .simd import (
    LANES,
    Vector,
    floor,
    gather_pairs,
    interleave,
    load,
    ramp,
    splat,
    sqrt,
    store,
    unzip,
    where,
)

Floats = NDArray[np.float32]
Level = tuple[int, int, int]  # zeros before each colour's pixels, height, width
Around = tuple[int, int, int, int]  # offsets from a pixel to its left, right, upper and lower neighbours


class Energy(NamedTuple):
    smoothness: float
    brightness: float  # the weight of brightness constancy, against 1 for gradient constancy
    contrast: float  # the squared grey-level slope below which a constraint loses weight
    data_epsilon: float
    smooth_epsilon: float
    omega: float


class Schedule(NamedTuple):
    finest: float  # size of the finest level solved, relative to the frame
    shrink: float
    coarsest: int  # shortest side allowed, in pixels
    warps: int
    finest_warps: int
    sweeps: int
    energy: Energy


SCHEDULES = {
    "fast": Schedule(0.5, 0.55, 6, 3, 5, 8, Energy(0.35, 0.27, 2.0, 0.1, 5e-5, 1.95)),
    "accurate": Schedule(1.0, 0.85, 7, 5, 10, 4, Energy(0.68, 0.3, 0.7, 0.002, 4e-5, 1.95)),
}

# Planes, as np.int64 because Numba compiles a callee anew for each Python literal.
# The flow (U, V) solves M (U, V) = B + Σ link * neighbour; INVERSE_* is ω times M's inverse.
X, Y, U, V, FIRST, MEAN, CHANGE, SLOPE_X, SLOPE_Y, STIFFNESS = map(np.int64, range(10))
LINK_RIGHT, LINK_DOWN, INVERSE_UU, INVERSE_UV, INVERSE_VV, B_U, B_V = map(np.int64, range(10, 17))
_PLANES = 17
_ANCHOR = 1e-4  # a faint pull toward the present flow keeps M invertible on blank frames


def brox_flow(frames: NDArray[np.uint8], quality: str) -> Floats:
    """(dx, dy) from each frame of a (T, H, W) stack to the next."""
    require("frames", frames, (None, None, None), np.uint8)
    if quality not in SCHEDULES:
        raise FastgaitError(f"quality must be 'fast' or 'accurate', not {quality!r}.")
    schedule = SCHEDULES[quality]
    count, height, width = frames.shape
    shape = (max(count - 1, 0), height, width, 2)
    flow = np.empty(math.prod(shape) + 2 * LANES, np.float32)
    if math.prod(shape):
        levels = _levels(height, width, schedule)
        rows, columns = map(int, levels[0, 2:])
        margin = (columns // (2 * LANES) + 1) * LANES
        half = (rows * columns // (2 * LANES) + 2) * LANES + 2 * margin
        pyramids = scratch(2, int((levels[:, 2] * levels[:, 3]).sum()) + columns + 2 * LANES)
        flat = scratch(3, (height * (width + 1) // LANES + 3) * LANES)
        space = pyramids, flat, scratch(_PLANES, 2 * half + LANES), resample_buffer(height, width + 1)
        effort = schedule.warps, schedule.finest_warps, schedule.sweeps
        energy = tuple(map(np.float32, schedule.energy))
        _flow_frames(
            readable(frames), count, (0, width, height, width), flow, levels, margin, *space, effort, energy
        )
    return flow[: -2 * LANES].reshape(shape)


def _levels(height: int, width: int, schedule: Schedule) -> NDArray[np.int64]:
    """The grid of each pyramid level, finest first."""
    grids: list[Grid] = []
    offset, scale = 0, schedule.finest
    while not grids or min(height, width) * scale >= schedule.coarsest:
        rows, columns = max(round(height * scale), 1), round(width * scale) | 1
        grids.append((offset, columns, rows, columns))
        offset += rows * columns
        scale *= schedule.shrink
    return np.array(grids, np.int64)


@formula
def _colour(planes: Floats, level: Level, colour: int) -> tuple[int, int, Around]:
    """The index range of one colour within a plane, and the way to its neighbours."""
    margin, height, width = level
    half = (planes.shape[1] - LANES) // 2
    start = colour * half + margin
    left = (1 - 2 * colour) * half + colour - 1
    return (
        start,
        start + (height * width + 1) // 2,
        (left, left + 1, left - width // 2, left + 1 + width // 2),
    )


@formula
def _get(planes: Floats, plane: int, at: int) -> Vector:
    return load(planes, plane * planes.shape[1] + at)


@formula
def _put(planes: Floats, plane: int, at: int, value: Vector) -> None:
    store(planes, plane * planes.shape[1] + at, value)


@formula
def _neighbours(planes: Floats, plane: int, at: int, around: Around) -> Vector:
    at += plane * planes.shape[1]
    left, right, up, down = around
    return load(planes, at + left), load(planes, at + right), load(planes, at + up), load(planes, at + down)


@formula
def _inside(x: Vector, y: Vector, level: Level) -> Vector:
    """Which of the four neighbours exist."""
    _, height, width = level
    return (x > 0) & (y < height), (x < width - 1) & (y < height), (y > 0) & (y < height), y < height - 1


@formula
def _gradient(planes: Floats, plane: int, at: int, around: Around, inside: Vector) -> Vector:
    """Central differences, with the border repeated."""
    own = _get(planes, plane, at)
    left, right, up, down = _neighbours(planes, plane, at, around)
    across = where(inside[1], right, own) - where(inside[0], left, own)
    return 0.5 * across, 0.5 * (where(inside[3], down, own) - where(inside[2], up, own))


@step
def _split(flat: Floats, offset: int, planes: Floats, plane: int, level: Level, gain: float) -> None:
    red, end, _ = _colour(planes, level, np.int64(0))
    black = _colour(planes, level, np.int64(1))[0]
    for index in range(0, end - red, LANES):
        even, odd = unzip(load(flat, offset + 2 * index), load(flat, offset + 2 * index + LANES))
        _put(planes, plane, red + index, even * gain)
        _put(planes, plane, black + index, odd * gain)


@step
def _weave(
    even: Floats, at_even: int, odd: Floats, at_odd: int, count: int, out: Floats, gains: Vector
) -> None:
    """out[2i], out[2i + 1] = even[i], odd[i], each times its gain."""
    for index in range(0, count, LANES):
        low, high = interleave(load(even, at_even + index) * gains[0], load(odd, at_odd + index) * gains[1])
        store(out, 2 * index, low)
        store(out, 2 * index + LANES, high)


@step
def _number_pixels(planes: Floats, level: Level) -> None:
    width = level[2]
    for colour in range(2):
        start, end, _ = _colour(planes, level, colour)
        x, y = 2 * ramp() + colour, splat(0)
        for at in range(start, end, LANES):
            rows = floor((x + 0.5) * (1 / width))
            x, y = x - rows * width, y + rows
            _put(planes, X, at, x)
            _put(planes, Y, at, y)
            x += 2 * LANES


@step
def _warp(planes: Floats, level: Level, second: Floats, offset: int) -> None:
    """Pull the second frame back along the flow, and compare it with the first."""
    _, height, width = level
    for colour in range(2):
        start, end, _ = _colour(planes, level, colour)
        for at in range(start, end, LANES):
            x = clamp(_get(planes, X, at) + _get(planes, U, at), 0, width - 1)
            y = clamp(_get(planes, Y, at) + _get(planes, V, at), 0, height - 1)
            column, row = floor(x), floor(y)
            upper, upper_right = gather_pairs(second, offset, width, row, column)
            lower, lower_right = gather_pairs(second, offset + width, width, row, column)
            upper += (x - column) * (upper_right - upper)
            lower += (x - column) * (lower_right - lower)
            first = _get(planes, FIRST, at)
            change = upper + (y - row) * (lower - upper) - first
            _put(planes, CHANGE, at, change)
            _put(planes, MEAN, at, first + 0.5 * change)


@step
def _differentiate(planes: Floats, level: Level, energy: Vector) -> None:
    """The image's slopes, and the robust weight of the smoothness term."""
    smoothness, _, _, _, epsilon, _ = energy
    for colour in range(2):
        start, end, around = _colour(planes, level, colour)
        for at in range(start, end, LANES):
            inside = _inside(_get(planes, X, at), _get(planes, Y, at), level)
            ix, iy = _gradient(planes, MEAN, at, around, inside)
            ux, uy = _gradient(planes, U, at, around, inside)
            vx, vy = _gradient(planes, V, at, around, inside)
            _put(planes, SLOPE_X, at, ix)
            _put(planes, SLOPE_Y, at, iy)
            roughness = ux * ux + uy * uy + vx * vx + vy * vy + epsilon
            _put(planes, STIFFNESS, at, smoothness / sqrt(roughness))


@step
def _linearise(planes: Floats, level: Level, energy: Vector) -> None:
    """Build each pixel's two Euler-Lagrange equations around the present flow."""
    _, brightness, contrast, epsilon, _, omega = energy
    _, height, width = level
    for colour in range(2):
        start, end, around = _colour(planes, level, colour)
        for at in range(start, end, LANES):
            x, y, u, v = _get(planes, X, at), _get(planes, Y, at), _get(planes, U, at), _get(planes, V, at)
            inside = _inside(x, y, level)
            ix, iy, it = _get(planes, SLOPE_X, at), _get(planes, SLOPE_Y, at), _get(planes, CHANGE, at)
            ixx, ixy = _gradient(planes, SLOPE_X, at, around, inside)
            iyy = _gradient(planes, SLOPE_Y, at, around, inside)[1]
            ixt, iyt = _gradient(planes, CHANGE, at, around, inside)

            # Each constraint is divided by its own slope, so residuals are in pixels, not grey levels.
            value = 1 / (ix * ix + iy * iy + contrast)
            along_x = 1 / (ixx * ixx + ixy * ixy + contrast)
            along_y = 1 / (ixy * ixy + iyy * iyy + contrast)
            seen = (abs(2 * (x + u) - (width - 1)) < width) & (abs(2 * (y + v) - (height - 1)) < height)
            value = where(seen, value * brightness / sqrt(value * it * it + epsilon), 0)
            robust = where(seen, 1 / sqrt(along_x * ixt * ixt + along_y * iyt * iyt + epsilon), 0)
            along_x, along_y = along_x * robust, along_y * robust
            uu = value * ix * ix + along_x * ixx * ixx + along_y * ixy * ixy + _ANCHOR
            uv = value * ix * iy + along_x * ixx * ixy + along_y * ixy * iyy
            vv = value * iy * iy + along_x * ixy * ixy + along_y * iyy * iyy + _ANCHOR
            ut = value * ix * it + along_x * ixx * ixt + along_y * ixy * iyt
            vt = value * iy * it + along_x * ixy * ixt + along_y * iyy * iyt
            _put(planes, B_U, at, uu * u + uv * v - ut)
            _put(planes, B_V, at, uv * u + vv * v - vt)

            own = _get(planes, STIFFNESS, at)
            left, right, up, down = _neighbours(planes, STIFFNESS, at, around)
            right, down = where(inside[1], own + right, 0), where(inside[3], own + down, 0)
            links = where(inside[0], own + left, 0) + right + where(inside[2], own + up, 0) + down
            _put(planes, LINK_RIGHT, at, right)
            _put(planes, LINK_DOWN, at, down)
            uu, vv = uu + links, vv + links
            gain = where(y < height, omega / (uu * vv - uv * uv), 0)
            _put(planes, INVERSE_UU, at, gain * vv)
            _put(planes, INVERSE_UV, at, gain * uv)
            _put(planes, INVERSE_VV, at, gain * uu)


@step
def _relax(planes: Floats, level: Level, omega: float) -> None:
    """One red-black SOR sweep, solving for both components of a pixel together."""
    keep = splat(1 - omega)
    for colour in range(2):
        start, end, around = _colour(planes, level, colour)
        for at in range(start, end, LANES):
            left, right = _get(planes, LINK_RIGHT, at + around[0]), _get(planes, LINK_RIGHT, at)
            up, down = _get(planes, LINK_DOWN, at + around[2]), _get(planes, LINK_DOWN, at)
            u, v = _neighbours(planes, U, at, around), _neighbours(planes, V, at, around)
            pull_u = _get(planes, B_U, at) + left * u[0] + right * u[1] + up * u[2] + down * u[3]
            pull_v = _get(planes, B_V, at) + left * v[0] + right * v[1] + up * v[2] + down * v[3]
            cross = _get(planes, INVERSE_UV, at)
            _put(
                planes,
                U,
                at,
                keep * _get(planes, U, at) + _get(planes, INVERSE_UU, at) * pull_u - cross * pull_v,
            )
            _put(
                planes,
                V,
                at,
                keep * _get(planes, V, at) + _get(planes, INVERSE_VV, at) * pull_v - cross * pull_u,
            )


@step
def _resize(source: Floats, grid: Grid, out: Floats, to: Grid, work: Floats) -> None:
    down, across = grid[2] / to[2], grid[3] / to[3]
    resample(source, grid, (0.5 * down - 0.5, down), (0.5 * across - 0.5, across), out, to, work)


@step
def _enlarge_flow(planes: Floats, level: Level, flat: Floats, to: Grid, work: Floats) -> None:
    """Resize U into flat[0] and V into flat[1]."""
    _, height, width = level
    red, end, _ = _colour(planes, level, np.int64(0))
    black = _colour(planes, level, np.int64(1))[0]
    for axis in range(2):
        _weave(planes[U + axis], red, planes[U + axis], black, end - red, flat[2], (1.0, 1.0))
        _resize(flat[2], (0, width, height, width), flat[axis], to, work)


@kernel
def _flow_frames(
    frames: NDArray[np.uint8],
    count: int,
    whole: Grid,
    flow: Floats,
    levels: NDArray[np.int64],
    margin: int,
    pyramids: Floats,
    flat: Floats,
    planes: Floats,
    work: Floats,
    effort: tuple[int, int, int],
    energy: Vector,
) -> None:
    warps, finest_warps, sweeps = effort
    size = whole[2] * whole[3]
    for frame in range(count):
        first, second = pyramids[1 - frame % 2], pyramids[frame % 2]
        source, grid = flat[2], whole
        for index in range(size):
            source[np.uint64(index)] = frames[np.uint64(frame * size + index)]
        for depth in range(len(levels)):
            to = (levels[depth, 0], levels[depth, 1], levels[depth, 2], levels[depth, 3])
            _resize(source, grid, second, to, work)
            source, grid = second, to
        if frame == 0:
            continue
        level = (margin, grid[2], grid[3])
        for index in range(grid[2] * grid[3] + 2 * LANES):
            flat[0, index] = flat[1, index] = 0
        for depth in range(len(levels) - 1, -1, -1):
            offset, height, width = levels[depth, 0], levels[depth, 2], levels[depth, 3]
            if depth < len(levels) - 1:
                _enlarge_flow(planes, level, flat, (np.int64(0), width, height, width), work)
            gains, level = (width / level[2], height / level[1]), (margin, height, width)
            for axis in range(2):
                _split(flat[axis], np.int64(0), planes, U + axis, level, gains[axis])
            _split(first, offset, planes, FIRST, level, 1.0)
            _number_pixels(planes, level)
            for _ in range(warps if depth else finest_warps):
                _warp(planes, level, second, offset)
                _differentiate(planes, level, energy)
                _linearise(planes, level, energy)
                for _ in range(sweeps):
                    _relax(planes, level, energy[-1])
        _enlarge_flow(planes, level, flat, whole, work)
        gains = (whole[3] / level[2], whole[2] / level[1])
        _weave(flat[0], np.int64(0), flat[1], np.int64(0), size, flow[2 * (frame - 1) * size :], gains)
