"""Elementary functions on vectors."""

import math

from .jit import formula
from .simd import Vector, maximum, minimum, split_exponent, where


@formula
def clamp(value: Vector, low: Vector, high: Vector) -> Vector:
    return minimum(maximum(value, low), high)


@formula
def log2(value: Vector) -> Vector:
    """By the series for artanh; good to 2e-6."""
    mantissa, exponent = split_exponent(value)
    z = (mantissa - 1) / (mantissa + 1)
    square = z * z
    series = 1 + square * (1 / 3 + square * (1 / 5 + square * (1 / 7 + square * (1 / 9))))
    return exponent + z * series * (2 / math.log(2))


@formula
def turns(x: Vector, y: Vector) -> Vector:
    """The angle of (x, y) in turns, 0 to 1, to within a tenth of a degree."""
    ratio = minimum(abs(x), abs(y)) / maximum(maximum(abs(x), abs(y)), 1e-6)
    angle = ratio / 8 + ratio * (1 - ratio) * (0.2447 + 0.0663 * ratio) * (0.5 / math.pi)
    angle = where(abs(y) > abs(x), 0.25 - angle, angle)
    angle = where(x < 0, 0.5 - angle, angle)
    return where(y < 0, 1 - angle, angle)
