"""Ψ = log(U + |∇U|²), scaled to 0..255 over each frame's silhouette (PRW paper, section III-B)."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .arrays import readable, require, scratch
from .functions import clamp, log2
from .jit import kernel
from .simd import (
    LANES,
    any_lane,
    flags_from,
    largest,
    load,
    load_some,
    maximum,
    minimum,
    splat,
    store,
    where,
)

Floats = NDArray[np.float32]


def scaled_psi(fields: Floats) -> NDArray[np.uint8]:
    """Ψ for a (T, H, W) stack of U, rounded up so that `Ψ > 160` is exact; 0 outside the silhouette."""
    require("fields", fields, (None, None, None), np.float32)
    psi = np.zeros(fields.size + LANES, np.uint8)
    present = _present(*fields.shape[1:])
    space = scratch(len(present) * LANES), np.empty(len(present), np.int64)
    _scale_frames(readable(fields), fields.shape, present, psi, *space)
    return psi[:-LANES].reshape(fields.shape)


@lru_cache(4)
def _present(height: int, width: int) -> NDArray[np.uint16]:
    """For each block of a flat frame, lane bits: its pixels, then their left, right, upper and lower ones."""
    rows, columns = np.divmod(np.arange(-(-height * width // LANES) * LANES), width)
    sides = np.array([columns >= 0, columns > 0, columns < width - 1, rows > 0, rows < height - 1])
    return np.packbits(sides & (rows < height), axis=1, bitorder="little").view("<u2").T.copy()


@kernel
def _scale_frames(
    fields: Floats,
    shape: tuple[int, int, int],
    present: NDArray[np.uint16],
    psi: NDArray[np.uint8],
    phis: Floats,
    filled: NDArray[np.int64],
) -> None:
    count, height, width = shape
    for frame in range(count):
        origin, found = frame * height * width, 0
        # Listing the figure's blocks first spares two mispredicted branches a row. The last may overhang.
        for block in range(len(present)):
            filled[np.uint64(found)] = block
            found += block == len(present) - 1 or any_lane(load(fields, origin + block * LANES) > 0)
        low, high = splat(math.inf), splat(0)
        for index in range(found):
            at, lanes = origin + filled[index] * LANES, present[np.uint64(filled[index])]
            u = load_some(fields, at, flags_from(lanes[0]))
            left = load_some(fields, at - 1, flags_from(lanes[1]))
            right = load_some(fields, at + 1, flags_from(lanes[2]))
            up = load_some(fields, at - width, flags_from(lanes[3]))
            down = load_some(fields, at + width, flags_from(lanes[4]))
            phi = where(u > 0, u + 0.25 * ((right - left) * (right - left) + (down - up) * (down - up)), 0)
            low, high = minimum(low, where(u > 0, phi, math.inf)), maximum(high, phi)
            store(phis, index * LANES, phi)
        lowest = largest(log2(splat(-largest(0 - low))))
        gain = 255 / max(largest(log2(splat(largest(high)))) - lowest, 1e-3)
        for index in range(found):
            scaled = (log2(load(phis, index * LANES)) - lowest) * gain
            store(psi, origin + filled[index] * LANES, clamp(scaled + 0.9999, 0, 255))
