"""What one core can do at best: the floor under any kernel's time."""

import numba
import pytest

from fastgait.kernels.arrays import scratch
from fastgait.kernels.simd import LANES, load, splat, store, total

JOB = f"limits: time for a million {4 * LANES}-byte vectors"
KIB = 256  # floats


@numba.njit
def read(array, repeats):
    a = b = c = d = e = f = g = h = splat(0)
    for _ in range(repeats):
        for at in range(0, array.size, 8 * LANES):
            a, b = a + load(array, at), b + load(array, at + LANES)
            c, d = c + load(array, at + 2 * LANES), d + load(array, at + 3 * LANES)
            e, f = e + load(array, at + 4 * LANES), f + load(array, at + 5 * LANES)
            g, h = g + load(array, at + 6 * LANES), h + load(array, at + 7 * LANES)
    return total(a + b + c + d + e + f + g + h)


@numba.njit
def write(array, repeats):
    for repeat in range(repeats):
        for at in range(0, array.size, LANES):
            store(array, at, splat(repeat))


@pytest.mark.parametrize(
    ("function", "cache", "size"),
    [(read, "L1", 16), (read, "L2", 256), (read, "L3", 4096), (write, "L3", 4096)],
    ids=["read-L1", "read-L2", "read-L3", "write-L3"],
)
def test_limit(race, function, cache, size):
    array, repeats = scratch(size * KIB), (1 << 18) // size
    array[:] = 1
    millions = array.size * repeats / LANES / 1e6
    race(JOB, f"{function.__name__} in {cache}", lambda: function(array, repeats), per=millions, rounds=30)
