"""Masks as horizontal runs. Silhouettes are mostly empty, so most kernels start here."""

import numpy as np
from numpy.typing import NDArray

from .jit import step
from .simd import bits_above, lowest_bit


def run_buffers(height: int, width: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Room for `find_runs` on the busiest mask of this size."""
    return np.empty(height * (width + 1) + 2, np.int32), np.empty(height + 1, np.int32)


@step
def find_runs(
    pixels: NDArray[np.uint8],
    origin: int,
    height: int,
    width: int,
    level: int,
    edges: NDArray[np.int32],
    first_run: NDArray[np.int32],
) -> int:
    """Find the runs of pixels above `level` in the frame that starts at `origin`, and count them.

    Run r covers columns edges[2r] to edges[2r + 1], end excluded. Row y owns runs first_run[y] to
    first_run[y + 1], end excluded.
    """
    count = 0
    for y in range(height):
        first_run[y] = count >> 1
        for x in range(0, width, 64):
            at = origin + y * width + x
            if at + 64 <= pixels.size:
                bits = bits_above(pixels, at, level)
            else:
                bits = 0
                for bit in range(pixels.size - at):
                    bits |= (pixels[at + bit] > level) << bit
            changes = bits ^ (bits << 1 | count & 1)
            if width - x < 64:
                changes &= (1 << (width - x)) - 1
            while changes:
                edges[np.uint64(count)] = x + lowest_bit(changes)
                count += 1
                changes &= changes - 1
        edges[np.uint64(count)] = width
        count += count & 1
    first_run[height] = count >> 1
    return count >> 1
