"""Follow square patches from one image to another (Lucas and Kanade, IJCAI 1981).

Each step solves (Σ g gᵀ) d = Σ g e for the shift d, where g is the first image's gradient and e the images'
difference. Both are taken less their means over the patch, so that brightness may change by an offset.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .arrays import require
from .jit import formula, kernel
from .simd import LANES, Vector, load_some, ramp, splat, total, where

Floats = NDArray[np.float32]
_REACH = 6  # pixels from a patch's centre. A larger patch is surer, and more often holds a walker.
_FEWEST_PIXELS = (
    4 * _REACH
)  # of a patch that the image's edge cuts. With fewer it counts as having no texture.
_STEPS, _SETTLED = 4, 0.02  # the most steps, and the pixels of a last one. More are more exact, and slower.
_DAMPING = 0.02  # a squared slope that is added to each pixel's, so that a flat patch stays where it is


def follow_patches(first: Floats, second: Floats, centres: Floats, guesses: Floats) -> Floats:
    """For each (x, y) of `first`: its (dx, dy) into `second`, its texture, and the share that fails to match.

    Texture is the mean squared slope in the patch's weakest direction.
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


@formula
def _between(image: Floats, at: int, share: Vector, inside: Vector) -> Vector:
    left = load_some(image, at, inside)
    return left + share * (load_some(image, at + 1, inside) - left)


@kernel
def _follow(first: Floats, second: Floats, centres: NDArray[np.int64], found: Floats) -> None:
    height, width = first.shape
    for patch in range(len(centres)):
        dx, dy = float(found[patch, 0]), float(found[patch, 1])
        for _ in range(_STEPS):
            if not abs(dx) + abs(dy) < height + width:
                break
            left, top = math.floor(dx), math.floor(dy)
            x0 = max(centres[patch, 0] - _REACH, 1, -left)
            x1 = min(centres[patch, 0] + _REACH + 1, width - 1, width - 1 - left)
            y0 = max(centres[patch, 1] - _REACH, 1, -top)
            y1 = min(centres[patch, 1] + _REACH + 1, height - 1, height - 1 - top)
            count = max(x1 - x0, 0) * max(y1 - y0, 0)
            if count < _FEWEST_PIXELS:
                found[patch, 2] = 0
                break
            # Sums of the slopes x and y, the error e and the value v, and of their products.
            sx = sy = se = sv = sxx = sxy = syy = sxe = sye = see = svv = splat(0)
            across, down, level = splat(dx - left), splat(dy - top), first[y0, x0]
            for x in range(x0, x1, LANES):
                inside = ramp() < x1 - x
                for at in range(y0 * width + x, y1 * width + x, width):
                    upper = _between(second, at + top * width + left, across, inside)
                    lower = _between(second, at + (top + 1) * width + left, across, inside)
                    own = load_some(first, at, inside)
                    error, value = upper + down * (lower - upper) - own, where(inside, own - level, 0)
                    gx = 0.5 * (load_some(first, at + 1, inside) - load_some(first, at - 1, inside))
                    gy = 0.5 * (load_some(first, at + width, inside) - load_some(first, at - width, inside))
                    sx, sy, se, sv = sx + gx, sy + gy, se + error, sv + value
                    sxx, sxy, syy = sxx + gx * gx, sxy + gx * gy, syy + gy * gy
                    sxe, sye, see, svv = (
                        sxe + gx * error,
                        sye + gy * error,
                        see + error * error,
                        svv + value * value,
                    )
            mx, my, me, mv = total(sx) / count, total(sy) / count, total(se) / count, total(sv) / count
            xx, xy, yy = (
                total(sxx) / count - mx * mx,
                total(sxy) / count - mx * my,
                total(syy) / count - my * my,
            )
            xe, ye = total(sxe) / count - mx * me, total(sye) / count - my * me
            found[patch, 2] = (xx + yy - math.sqrt((xx - yy) ** 2 + 4 * xy * xy)) / 2
            found[patch, 3] = (total(see) / count - me * me) / (total(svv) / count - mv * mv + 1e-5)
            xx, yy = xx + _DAMPING, yy + _DAMPING
            determinant = xx * yy - xy * xy
            step_x, step_y = (yy * xe - xy * ye) / determinant, (xx * ye - xy * xe) / determinant
            dx, dy = dx - step_x, dy - step_y
            if abs(step_x) + abs(step_y) < _SETTLED:
                break
        found[patch, 0], found[patch, 1] = dx, dy
