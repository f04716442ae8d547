"""Ψ = log(U + |∇U|²), scaled to 0..255 over each frame's silhouette (PRW paper, section III-B)."""

import math

import numpy as np
from numpy.typing import NDArray

from .functions import log2
from .jit import kernel, readable, scratch
from .simd import (
    LANES,
    any_lane,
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
    psi = np.zeros(fields.size + LANES, np.uint8)
    blocks = fields.shape[1] * (fields.shape[2] // LANES + 1)
    _scale_frames(readable(fields), fields.shape, psi, scratch(blocks * LANES), np.empty(blocks, np.int64))
    return psi[:-LANES].reshape(fields.shape)


@kernel
def _scale_frames(
    fields: Floats,
    shape: tuple[int, int, int],
    psi: NDArray[np.uint8],
    logs: Floats,
    places: NDArray[np.int64],
) -> None:
    count, height, width = shape
    for frame in range(count):
        blocks, low, high = 0, splat(math.inf), splat(-math.inf)
        for y in range(height):
            for x in range(0, width, LANES):
                at, column = (frame * height + y) * width + x, ramp() + x
                u = load_some(fields, at, column < width)
                inside = u > 0
                if not any_lane(inside):
                    continue
                left = load_some(fields, at - 1, inside & (column > 0))
                right = load_some(fields, at + 1, inside & (column < width - 1))
                up = load_some(fields, at - width, inside & (splat(y) > 0))
                down = load_some(fields, at + width, inside & (splat(y) < height - 1))
                log = log2(u + 0.25 * ((right - left) * (right - left) + (down - up) * (down - up)))
                low = minimum(low, where(inside, log, math.inf))
                log = where(inside, log, -math.inf)
                high = maximum(high, log)
                store(logs, blocks * LANES, log)
                places[blocks] = at
                blocks += 1
        lowest = -largest(0 - low)
        gain = 255 / max(largest(high) - lowest, 1e-3)
        for block in range(blocks):
            scaled = maximum((load(logs, block * LANES) - lowest) * gain, 0)
            store(psi, places[block], minimum(scaled + 0.9999, 255))
