"""Follow square patches from one image to another, by Lucas and Kanade's method."""

import math

import numpy as np
from numpy.typing import NDArray

from .arrays import require
from .jit import kernel

Floats = NDArray[np.float32]
_REACH, _STEPS = 6, 4


def follow_patches(first: Floats, second: Floats, centres: Floats, guesses: Floats) -> Floats:
    """For each (x, y) of `first`: its (dx, dy) into `second`, its texture, and the share that fails to match.

    Texture is the mean squared slope in the patch's weakest direction. Brightness may change by an offset.
    """
    require("first", first, (None, None), np.float32)
    require("second", second, first.shape, np.float32)
    require("guesses", guesses, (len(centres), 2))
    found = np.zeros((len(centres), 4), np.float32)
    found[:, :2] = guesses
    _follow(
        np.ascontiguousarray(first),
        np.ascontiguousarray(second),
        centres.round().astype(np.int64).reshape(-1, 2),
        found,
    )
    return found


@kernel
def _follow(first: Floats, second: Floats, centres: NDArray[np.int64], found: Floats) -> None:
    height, width = first.shape
    for patch in range(len(centres)):
        dx, dy = float(found[patch, 0]), float(found[patch, 1])
        for _ in range(_STEPS):
            if not abs(dx) + abs(dy) < height + width:
                break
            left, top = math.floor(dx), math.floor(dy)
            across, down = dx - left, dy - top
            count = sx = sy = se = sv = xx = xy = yy = xe = ye = ee = vv = 0.0
            x0, x1 = (
                max(centres[patch, 0] - _REACH, 1, -left),
                min(centres[patch, 0] + _REACH + 1, width - 1, width - 1 - left),
            )
            y0, y1 = (
                max(centres[patch, 1] - _REACH, 1, -top),
                min(centres[patch, 1] + _REACH + 1, height - 1, height - 1 - top),
            )
            for y in range(y0, y1):
                own, above, below, upper, lower = (
                    first[y],
                    first[y - 1],
                    first[y + 1],
                    second[y + top],
                    second[y + top + 1],
                )
                for x in range(x0, x1):
                    at, to = np.uint64(x), np.uint64(x + left)
                    a = upper[to] + across * (upper[to + np.uint64(1)] - upper[to])
                    b = lower[to] + across * (lower[to + np.uint64(1)] - lower[to])
                    error, value = a + down * (b - a) - own[at], own[at]
                    gx, gy = (
                        0.5 * (own[np.uint64(x + 1)] - own[np.uint64(x - 1)]),
                        0.5 * (below[at] - above[at]),
                    )
                    count, sx, sy, se, sv = count + 1, sx + gx, sy + gy, se + error, sv + value
                    xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
                    xe, ye, ee, vv = xe + gx * error, ye + gy * error, ee + error * error, vv + value * value
            if count < 4 * _REACH:
                found[patch, 2] = 0
                break
            xx, xy, yy = xx - sx * sx / count, xy - sx * sy / count, yy - sy * sy / count
            xe, ye = xe - sx * se / count, ye - sy * se / count
            found[patch, 2] = (xx + yy - math.sqrt((xx - yy) ** 2 + 4 * xy * xy)) / (2 * count)
            found[patch, 3] = (ee - se * se / count) / (vv - sv * sv / count + 1e-3)
            xx, yy = xx + 0.02 * count, yy + 0.02 * count
            step_x, step_y = (
                (yy * xe - xy * ye) / (xx * yy - xy * xy),
                (xx * ye - xy * xe) / (xx * yy - xy * xy),
            )
            dx, dy = dx - step_x, dy - step_y
            if abs(step_x) + abs(step_y) < 0.02:
                break
        found[patch, 0], found[patch, 1] = dx, dy
