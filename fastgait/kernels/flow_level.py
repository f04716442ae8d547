"""Brox's flow on one level of a pyramid.

The flow w = (u, v) from a frame I to the next, J, minimises the sum over the pixels x of

    brightness Ψ(|J(x + w) - I(x)|²) + Ψ(|∇J(x + w) - ∇I(x)|²) + smoothness Ψ(|∇u|² + |∇v|²)

where Ψ(s²) = sqrt(s² + ε²). This is the energy of Brox, Bruhn, Papenberg and Weickert (2004), except that
the two constancy terms have a penalty each, and are divided by the image's slope. Each warp linearises it
and runs red-black SOR.

Only pixels near something that is not black are solved. They are listed in blocks, each a vector of red
pixels and one of black ones from a single column. Two neighbours are linked by the product of their
stiffnesses, and SOR works on the flow times its stiffness, so that a sweep reads no links. Pixels that are
not solved have no stiffness, and so pull on nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .functions import clamp
from .jit import formula, step
from .pyramid import Lines
from .simd import (
    LANES,
    Vector,
    any_lane,
    floor,
    gather_pairs,
    interleave,
    load,
    maximum,
    ramp,
    splat,
    sqrt,
    store,
    unzip,
    where,
)

Floats = NDArray[np.float32]
Blocks = NDArray[np.int32]  # rows of: the offset within a colour's plane, the column and the top row
Around = tuple[int, int, int, int]  # a pixel's left, right, upper and lower neighbours


class Energy(NamedTuple):
    smoothness: float
    brightness: float  # the weight of brightness constancy, against 1 for gradient constancy
    contrast: float  # the squared grey-level slope below which a constraint loses weight
    data_epsilon: float
    smooth_epsilon: float
    omega: float


# Planes, as np.int64 because Numba compiles a callee anew for each Python literal.
SOLVED, U, V, FIRST, MEAN, CHANGE, SLOPE_X, SLOPE_Y, STIFFNESS, PULL_U, PULL_V = map(np.int64, range(11))
PLANES = 11
# A sweep sets PULL to (1 - ω) PULL + BASE + GAIN Σ PULL of the neighbours, where GAIN is a 2 x 2 matrix.
# No neighbour reads these, so they lie together, in the order of the sweep.
BASE_U, BASE_V, GAIN_UU, GAIN_UV, GAIN_VV, TERMS = range(0, 6 * LANES, LANES)
_ANCHOR = 1e-4  # a faint pull toward the present flow keeps the equations solvable on blank frames


@formula
def _place(
    planes: Floats, blocks: Blocks, block: int, colour: int, level: Lines
) -> tuple[int, Around, Vector]:
    """Where one colour of a block lies, where its neighbours do, and its rows."""
    offset, odd = blocks[np.uint64(block), 0], (blocks[np.uint64(block), 1] + colour) & 1
    other, pitch = offset + (1 - colour) * planes.shape[2], level[1] >> 1
    rows = 2 * ramp() + (blocks[np.uint64(block), 2] + odd)
    return (
        offset + colour * planes.shape[2],
        (other - pitch, other + pitch, other + odd - 1, other + odd),
        rows,
    )


@formula
def _get(planes: Floats, plane: int, at: int) -> Vector:
    return load(planes, 2 * plane * planes.shape[2] + at)


@formula
def _put(planes: Floats, plane: int, at: int, value: Vector) -> None:
    store(planes, 2 * plane * planes.shape[2] + at, value)


@formula
def _neighbours(planes: Floats, plane: int, around: Around) -> Vector:
    left, right, up, down = around
    return (
        _get(planes, plane, left),
        _get(planes, plane, right),
        _get(planes, plane, up),
        _get(planes, plane, down),
    )


@formula
def _sum_around(planes: Floats, plane: int, around: Around) -> Vector:
    left, right, up, down = _neighbours(planes, plane, around)
    return (left + right) + (up + down)


@formula
def _solved_around(planes: Floats, around: Around) -> Vector:
    left, right, up, down = _neighbours(planes, SOLVED, around)
    return left > 0, right > 0, up > 0, down > 0


@formula
def _gradient(planes: Floats, plane: int, at: int, around: Around, solved: Vector) -> Vector:
    """Central differences, with the border repeated."""
    own = _get(planes, plane, at)
    left, right, up, down = _neighbours(planes, plane, around)
    across = where(solved[1], right, own) - where(solved[0], left, own)
    return 0.5 * across, 0.5 * (where(solved[3], down, own) - where(solved[2], up, own))


@formula
def _lit(first: Floats, second: Floats, level: Lines, x: int, y: int) -> Vector:
    """1 for each pixel that either frame lights."""
    origin, pitch, width, height = level
    if not 0 <= x < width:
        return splat(0)
    at = origin + x * pitch + y
    return where((ramp() < height - y) & (load(first, at) + load(second, at) > 0), 1, 0)


@step
def _near_light(first: Floats, second: Floats, level: Lines, reach: int, near: Floats, work: Floats) -> None:
    """Make `near` positive within `reach` of a pixel that either frame lights; everywhere if that is -1."""
    _, pitch, width, height = level
    span = max(reach, 0)
    for y in range(-LANES, height + LANES, LANES):
        # A running count across the columns, with a margin of zeros above and below.
        count = splat(0)
        for x in range(-span, width):
            if 0 <= y < height:
                count += _lit(first, second, level, x + span, y) - _lit(first, second, level, x - span - 1, y)
            store(work, max(x, 0) * pitch + LANES + y, count)
    for x in range(width):
        for y in range(0, height + LANES, LANES):
            light = splat(1 if reach < 0 else 0)
            if y < height:
                for offset in range(-span, span + 1):
                    light += load(work, x * pitch + LANES + y + offset)
            store(near, x * pitch + y, where(ramp() < height - y, light, 0))


@formula
def _deal(image: Floats, at: int, planes: Floats, plane: int, even: int, odd: int) -> None:
    even_rows, odd_rows = unzip(load(image, at), load(image, at + LANES))
    _put(planes, plane, even, even_rows)
    _put(planes, plane, odd, odd_rows)


@formula
def _halves(planes: Floats, blocks: Blocks, block: int) -> tuple[int, int]:
    """Where a block's even rows lie, and its odd rows."""
    offset, odd = blocks[block, 0], blocks[block, 1] & 1
    return offset + odd * planes.shape[2], offset + (1 - odd) * planes.shape[2]


@step
def _enter(
    near: Floats, first: Floats, u: Floats, v: Floats, level: Lines, planes: Floats, blocks: Blocks
) -> int:
    """List the blocks to solve, copy them into the planes, and count them."""
    origin, pitch, width, height = level
    count = 0
    for y in range(0, height, 2 * LANES):
        for x in range(width):
            at = x * pitch + y
            blocks[count, 0], blocks[count, 1], blocks[count, 2] = (at + pitch) >> 1, x, y
            if any_lane(maximum(load(near, at), load(near, at + LANES)) > 0):
                count += 1
    for block in range(count):
        at, (even, odd) = blocks[block, 1] * pitch + blocks[block, 2], _halves(planes, blocks, block)
        _deal(near, at, planes, SOLVED, even, odd)
        _deal(first, origin + at, planes, FIRST, even, odd)
        _deal(u, origin + at, planes, U, even, odd)
        _deal(v, origin + at, planes, V, even, odd)
    return count


@step
def _leave(u: Floats, v: Floats, level: Lines, planes: Floats, blocks: Blocks) -> None:
    """Copy the flow back, and leave zeros where the next level must find them."""
    for block in range(len(blocks)):
        at = level[0] + blocks[block, 1] * level[1] + blocks[block, 2]
        even, odd = _halves(planes, blocks, block)
        for plane, image in ((U, u), (V, v)):
            low, high = interleave(_get(planes, plane, even), _get(planes, plane, odd))
            store(image, at, low)
            store(image, at + LANES, high)
        for plane in (SOLVED, STIFFNESS, PULL_U, PULL_V):
            _put(planes, plane, even, splat(0))
            _put(planes, plane, odd, splat(0))


@step
def _warp(planes: Floats, blocks: Blocks, level: Lines, second: Floats) -> None:
    """Pull the second frame back along the flow, and compare it with the first."""
    origin, pitch, width, height = level
    for colour in range(2):
        for block in range(len(blocks)):
            at, _, rows = _place(planes, blocks, block, colour, level)
            x = clamp(blocks[block, 1] + _get(planes, U, at), 0, width - 1)
            y = clamp(rows + _get(planes, V, at), 0, height - 1)
            column, row = floor(x), floor(y)
            left, left_below = gather_pairs(second, origin, pitch, column, row)
            right, right_below = gather_pairs(second, origin + pitch, pitch, column, row)
            left += (y - row) * (left_below - left)
            right += (y - row) * (right_below - right)
            first = _get(planes, FIRST, at)
            change = left + (x - column) * (right - left) - first
            _put(planes, CHANGE, at, change)
            _put(planes, MEAN, at, first + 0.5 * change)


@step
def _differentiate(planes: Floats, blocks: Blocks, level: Lines, energy: Vector) -> None:
    """The image's slopes, and the stiffness: the root of the smoothness term's robust weight."""
    smoothness, _, _, _, epsilon, _ = energy
    for colour in range(2):
        for block in range(len(blocks)):
            at, around, _ = _place(planes, blocks, block, colour, level)
            solved = _solved_around(planes, around)
            ix, iy = _gradient(planes, MEAN, at, around, solved)
            _put(planes, SLOPE_X, at, ix)
            _put(planes, SLOPE_Y, at, iy)
            ux, uy = _gradient(planes, U, at, around, solved)
            vx, vy = _gradient(planes, V, at, around, solved)
            stiffness = sqrt(2 * smoothness / sqrt(ux * ux + uy * uy + vx * vx + vy * vy + epsilon))
            _put(planes, STIFFNESS, at, where(_get(planes, SOLVED, at) > 0, stiffness, 0))


@step
def _linearise(planes: Floats, system: Floats, blocks: Blocks, level: Lines, energy: Vector) -> None:
    """Build each pixel's two Euler-Lagrange equations around the present flow."""
    _, brightness, contrast, epsilon, _, omega = energy
    _, _, width, height = level
    for colour in range(2):
        for block in range(len(blocks)):
            at, around, y = _place(planes, blocks, block, colour, level)
            solved = _solved_around(planes, around)
            ixx, ixy = _gradient(planes, SLOPE_X, at, around, solved)
            iyy = _gradient(planes, SLOPE_Y, at, around, solved)[1]
            ixt, iyt = _gradient(planes, CHANGE, at, around, solved)
            x, u, v = blocks[block, 1], _get(planes, U, at), _get(planes, V, at)
            seen = (abs(x + u - (width - 1) / 2) < width / 2) & (abs(y + v - (height - 1) / 2) < height / 2)

            # Each constraint is divided by its own slope, so residuals are in pixels, not grey levels.
            slope_x, slope_y = ixx * ixx + ixy * ixy + contrast, ixy * ixy + iyy * iyy + contrast
            both = slope_x * slope_y
            robust = where(
                seen, 1 / sqrt(both * (slope_y * ixt * ixt + slope_x * iyt * iyt + epsilon * both)), 0
            )
            along_x, along_y = slope_y * robust, slope_x * robust
            ix, iy, it = _get(planes, SLOPE_X, at), _get(planes, SLOPE_Y, at), _get(planes, CHANGE, at)
            slope = ix * ix + iy * iy + contrast
            value = where(seen, brightness / sqrt(slope * (it * it + epsilon * slope)), 0)
            uu = value * ix * ix + along_x * ixx * ixx + along_y * ixy * ixy + _ANCHOR
            uv = value * ix * iy + along_x * ixx * ixy + along_y * ixy * iyy
            vv = value * iy * iy + along_x * ixy * ixy + along_y * iyy * iyy + _ANCHOR
            right_u = uu * u + uv * v - (value * ix * it + along_x * ixx * ixt + along_y * ixy * iyt)
            right_v = uv * u + vv * v - (value * iy * it + along_x * ixy * ixt + along_y * iyy * iyt)

            stiffness = _get(planes, STIFFNESS, at)
            links = stiffness * _sum_around(planes, STIFFNESS, around)
            uu, vv = uu + links, vv + links
            gain = stiffness * omega / maximum(uu * vv - uv * uv, _ANCHOR**2)
            row = (colour * len(blocks) + block) * TERMS
            store(system, row + BASE_U, gain * (vv * right_u - uv * right_v))
            store(system, row + BASE_V, gain * (uu * right_v - uv * right_u))
            store(system, row + GAIN_UU, gain * stiffness * vv)
            store(system, row + GAIN_UV, gain * stiffness * uv)
            store(system, row + GAIN_VV, gain * stiffness * uu)
            _put(planes, PULL_U, at, stiffness * u)
            _put(planes, PULL_V, at, stiffness * v)


@step
def _relax(planes: Floats, system: Floats, blocks: Blocks, level: Lines, sweeps: int, omega: float) -> None:
    """Red-black SOR, solving for both components of a pixel together."""
    keep, pitch = splat(1 - omega), level[1] >> 1
    left_u = left_v = beside_u = beside_v = splat(0)
    for half in range(2 * sweeps):
        colour, expected = half & 1, -1
        for block in range(len(blocks)):
            offset, odd = blocks[np.uint64(block), 0], (blocks[np.uint64(block), 1] + colour) & 1
            at, other = offset + colour * planes.shape[2], offset + (1 - colour) * planes.shape[2]
            # Loads bound this loop, so a block hands two of its four neighbours on to the next column.
            if offset != expected:
                left_u, left_v = _get(planes, PULL_U, other - pitch), _get(planes, PULL_V, other - pitch)
                beside_u, beside_v = _get(planes, PULL_U, other), _get(planes, PULL_V, other)
            right_u, right_v = _get(planes, PULL_U, other + pitch), _get(planes, PULL_V, other + pitch)
            u = (left_u + right_u) + (beside_u + _get(planes, PULL_U, other + 2 * odd - 1))
            v = (left_v + right_v) + (beside_v + _get(planes, PULL_V, other + 2 * odd - 1))
            left_u, left_v, beside_u, beside_v = beside_u, beside_v, right_u, right_v
            expected = offset + pitch
            row = (colour * len(blocks) + block) * TERMS
            cross = load(system, row + GAIN_UV)
            kept_u = load(system, row + BASE_U) + keep * _get(planes, PULL_U, at)
            kept_v = load(system, row + BASE_V) + keep * _get(planes, PULL_V, at)
            _put(planes, PULL_U, at, kept_u + load(system, row + GAIN_UU) * u - cross * v)
            _put(planes, PULL_V, at, kept_v + load(system, row + GAIN_VV) * v - cross * u)
    for colour in range(2):
        for block in range(len(blocks)):
            at = _place(planes, blocks, block, colour, level)[0]
            stiffness = _get(planes, STIFFNESS, at)
            solved, softness = stiffness > 0, 1 / stiffness
            _put(planes, U, at, where(solved, _get(planes, PULL_U, at) * softness, _get(planes, U, at)))
            _put(planes, V, at, where(solved, _get(planes, PULL_V, at) * softness, _get(planes, V, at)))


@step
def solve_level(
    first: Floats,
    second: Floats,
    u: Floats,
    v: Floats,
    level: Lines,
    effort: tuple[int, int, int],
    energy: Vector,
    planes: Floats,
    system: Floats,
    blocks: Blocks,
    work: Floats,
) -> None:
    """Improve the flow (u, v) between two pyramids on one level, whose lines are columns."""
    warps, sweeps, reach = effort
    _near_light(first, second, level, reach, work[0], work[1])
    blocks = blocks[: _enter(work[0], first, u, v, level, planes, blocks)]
    for _ in range(warps):
        _warp(planes, blocks, level, second)
        _differentiate(planes, blocks, level, energy)
        _linearise(planes, system, blocks, level, energy)
        _relax(planes, system, blocks, level, sweeps, energy[-1])
    _leave(u, v, level, planes, blocks)
