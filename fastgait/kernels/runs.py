"""Masks as words of bits, and as horizontal runs. Silhouettes are mostly empty, so most kernels start here.

Runs are numbered in reading order.
"""

import numpy as np
from numpy.typing import NDArray

from .jit import step
from .simd import bits_above, count_bits, lowest_bit

# A row for each word that holds or follows a lit pixel: its 64 bits, the same moved one pixel to the right,
# the number of runs begun before it, its row and first column, and the word above it. Word 0 is blank.
Words = NDArray[np.int64]
BITS, MOVED, BEFORE, ROW, COLUMN, ABOVE = range(6)
_LATEST = 6  # while packing: the word last seen in each stretch of 64 columns


def word_buffer(height: int, width: int) -> Words:
    return np.empty(((height + 1) * ((width + 63) >> 6) + 2, 8), np.int64)


def most_runs(height: int, width: int) -> int:
    return height * ((width + 1) >> 1)


def run_buffers(height: int, width: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Room for `list_runs` on the busiest mask of this size."""
    return np.empty(2 * most_runs(height, width) + 1, np.int32), np.empty(height + 1, np.int32)


@step
def pack_words(
    pixels: NDArray[np.uint8], origin: int, height: int, width: int, level: int, words: Words
) -> tuple[Words, int]:
    """The words of the pixels above `level` in the frame that starts at `origin`, and the number of runs."""
    words[0, BITS] = words[0, MOVED] = words[0, BEFORE] = 0
    for x in range(0, width, 64):
        words[x >> 6, _LATEST] = 0
    count, runs = 1, 0
    for y in range(height):
        carry = 0
        for x in range(0, width, 64):
            at, stretch = origin + y * width + x, np.uint64(x >> 6)
            if at + 64 <= pixels.size:
                bits = bits_above(pixels, at, level)
            else:
                bits = 0
                for bit in range(pixels.size - at):
                    bits |= (pixels[at + bit] > level) << bit
            if width - x < 64:
                bits &= (1 << (width - x)) - 1
            if not bits | carry:
                words[stretch, _LATEST] = 0
                continue
            word, moved = words[np.uint64(count)], bits << 1 | carry
            word[BITS], word[MOVED], word[BEFORE], word[ROW], word[COLUMN] = bits, moved, runs, y, x
            word[ABOVE], words[stretch, _LATEST] = words[stretch, _LATEST], count
            carry, runs, count = bits >> 63 & 1, runs + count_bits(bits & ~moved), count + 1
    return words[:count], runs


@step
def list_runs(words: Words, width: int, edges: NDArray[np.int32], first_run: NDArray[np.int32]) -> None:
    """Run r covers columns edges[2r] to edges[2r + 1], and row y owns runs first_run[y] to first_run[y + 1].

    Ends are excluded.
    """
    count, index = 0, 1
    for y in range(len(first_run)):
        first_run[y] = count >> 1
        while index < len(words) and words[index, ROW] == y:
            changes = words[index, BITS] ^ words[index, MOVED]
            while changes:
                edges[np.uint64(count)] = words[index, COLUMN] + lowest_bit(changes)
                count += 1
                changes &= changes - 1
            index += 1
        edges[np.uint64(count)] = width
        count += count & 1
