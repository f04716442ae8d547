"""From video's Y, U and V to red, green and blue, as ITU-R BT.601 and BT.709 define it."""

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from .arrays import require
from .functions import clamp
from .jit import formula, kernel
from .simd import LANES, Vector, interleave, load, store

Bytes = NDArray[np.uint8]
_STEP = 32  # pixels: two vectors on any CPU


def yuv_to_rgb(
    planes: list[Bytes], weights: tuple[float, float], full_range: bool, box: tuple[slice, slice], out: Bytes
) -> None:
    """Fill at least the rows and columns `box` of `out`, which is (3, H, W) with W even and at least 32.

    `planes` are Y, and U and V at half size, whose rows may be padded. `weights` are red's and blue's in Y.
    """
    require("out", out, (3, None, None), np.uint8)
    _, height, width = out.shape
    for plane, step in zip(planes, (1, 2, 2), strict=True):
        require("A plane", plane, (-(-height // step), None), np.uint8)
        if not plane.flags.c_contiguous or plane.shape[1] * step < width:
            raise FastgaitError("A plane must be contiguous, and as wide as the picture.")
    if width < _STEP or width % 2 or not out.flags.c_contiguous:
        raise FastgaitError("The picture must be contiguous, and of an even width of at least 32.")
    red, blue = weights
    black, gain, colour = (0, 1, 2) if full_range else (16, 255 / 219, 2 * 255 / 224)
    v_red, u_blue, green = colour * (1 - red), colour * (1 - blue), 1 - red - blue
    factors = [gain, 0.5 - black * gain, v_red, -u_blue * blue / green, -v_red * red / green, u_blue]
    (top, bottom, _), (left, right, _) = box[0].indices(height), box[1].indices(width)
    y, u, v = (plane.view() for plane in planes)
    for plane in (y, u, v):
        plane.setflags(write=False)
    _convert(y, u, v, np.array(factors, np.float32), top, bottom, left // 2 * 2, right, out)


@formula
def _put(row: Bytes, x: int, first: Vector, second: Vector, colour: Vector) -> None:
    """Each colour serves two pixels."""
    low, high = interleave(colour, colour)
    store(row, x, clamp(first + low, 0, 255))
    store(row, x + LANES, clamp(second + high, 0, 255))


@kernel
def _convert(
    y: Bytes,
    u: Bytes,
    v: Bytes,
    factors: NDArray[np.float32],
    top: int,
    bottom: int,
    left: int,
    right: int,
    out: Bytes,
) -> None:
    gain, offset, v_red = factors[0], factors[1], factors[2]
    u_green, v_green, u_blue = factors[3], factors[4], factors[5]
    for row in range(top, bottom):
        for start in range(left, right, 2 * LANES):
            x = min(start, out.shape[2] - 2 * LANES)
            first, second = load(y[row], x) * gain + offset, load(y[row], x + LANES) * gain + offset
            blueness, redness = load(u[row // 2], x // 2) - 128, load(v[row // 2], x // 2) - 128
            _put(out[0, row], x, first, second, redness * v_red)
            _put(out[1, row], x, first, second, blueness * u_green + redness * v_green)
            _put(out[2, row], x, first, second, blueness * u_blue)
