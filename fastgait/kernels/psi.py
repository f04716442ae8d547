"""Ψ = log(U + |∇U|²), scaled to 0..255 over each frame's silhouette.

Yogarajah, Condell and Prasad, "PRW GEI: Poisson Random Walk based Gait Recognition" (2011): Φ is their
equation 4, and Ψ and its scaling follow it in section III-B.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .arrays import readable, require, scratch
from .functions import clamp, log2
from .jit import formula, kernel
from .simd import (
    LANES,
    Vector,
    any_lane,
    floor,
    largest,
    load,
    load_some,
    maximum,
    minimum,
    ramp,
    splat,
    store,
    where,
)

Floats = NDArray[np.float32]


def scaled_psi(fields: Floats) -> NDArray[np.uint8]:
    """Ψ for a (T, H, W) stack of U, rounded up so that `Ψ > 160` is exact; 0 outside the silhouette."""
    require("fields", fields, (None, None, None), np.float32)
    psi = np.zeros(fields.size + LANES, np.uint8)
    pixels = math.prod(fields.shape[1:])
    space = scratch(pixels + LANES), np.empty(pixels // LANES + 1, np.int64)
    _scale_frames(readable(fields), fields.shape, psi, *space)
    return psi[:-LANES].reshape(fields.shape)


@formula
def _within(fields: Floats, origin: int, size: int, at: int) -> Vector:
    """Pixels from `at` on in a flat frame, and zero beyond its ends."""
    return load_some(fields, origin + at, (ramp() >= -at) & (ramp() < size - at))


@formula
def _with_neighbours(fields: Floats, origin: int, size: int, width: int, at: int) -> Vector:
    """The pixels from `at` on, and those to their left, to their right, above and below."""
    column, own = np.uint32(at) % np.uint32(width), origin + at
    if width <= at < size - width and 0 < column < width - LANES:
        left, right = load(fields, own - 1), load(fields, own + 1)
        return load(fields, own), left, right, load(fields, own - width), load(fields, own + width)
    x = ramp() + column
    x -= width * floor((x + 0.5) * (1 / width))
    return (
        _within(fields, origin, size, at),
        where(x > 0, _within(fields, origin, size, at - 1), 0),
        where(x < width - 1, _within(fields, origin, size, at + 1), 0),
        _within(fields, origin, size, at - width),
        _within(fields, origin, size, at + width),
    )


@kernel
def _scale_frames(
    fields: Floats,
    shape: tuple[int, int, int],
    psi: NDArray[np.uint8],
    phis: Floats,
    filled: NDArray[np.int64],
) -> None:
    count, height, width = shape
    size = height * width
    for frame in range(count):
        origin, found = frame * size, 0
        # Listing the figure's blocks first spares two mispredicted branches a row.
        for at in range(0, size - LANES + 1, LANES):
            filled[np.uint64(found)] = at
            if any_lane(load(fields, origin + at) > 0):
                found += 1
        if size % LANES:
            filled[found], found = size - size % LANES, found + 1
        low, high = splat(math.inf), splat(0)
        for index in range(found):
            u, left, right, up, down = _with_neighbours(fields, origin, size, width, filled[np.uint64(index)])
            phi = where(u > 0, u + 0.25 * ((right - left) * (right - left) + (down - up) * (down - up)), 0)
            low, high = minimum(low, where(u > 0, phi, math.inf)), maximum(high, phi)
            store(phis, index * LANES, phi)
        lowest = largest(log2(splat(-largest(0 - low))))
        gain = 255 / max(largest(log2(splat(largest(high)))) - lowest, 1e-3)
        for index in range(found):
            scaled = (log2(load(phis, index * LANES)) - lowest) * gain
            store(psi, origin + filled[np.uint64(index)], clamp(scaled + 0.9999, 0, 255))
