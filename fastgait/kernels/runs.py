"""Masks as words of bits, and as horizontal runs. Silhouettes are mostly empty, so most kernels start here.

Runs are numbered in reading order.
"""

import numpy as np
from numpy.typing import NDArray

from .jit import formula, step
from .simd import bits_above, count_bits, lowest_bit

# A row for each word that holds or follows a lit pixel: its 64 bits, the same moved one pixel to the right,
# the number of runs begun before it, its row and first column, and the word above it. Word 0 is blank.
Words = NDArray[np.int64]
BITS, MOVED, BEFORE, ROW, COLUMN, ABOVE = range(6)
# While packing: the word last seen in each stretch of 64 columns, and the row below it.
_LATEST, _ROW_BELOW = 6, 7


def word_buffer(height: int, width: int) -> Words:
    return np.empty(((height + 1) * ((width + 63) >> 6) + 2, 8), np.int64)


def most_runs(height: int, width: int) -> int:
    return height * ((width + 1) >> 1)


def run_buffers(height: int, width: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Room for `list_runs` on the busiest mask of this size."""
    return np.empty(2 * most_runs(height, width) + 1, np.int32), np.empty(height + 1, np.int32)


@formula
def _bits_from(pixels: NDArray[np.uint8], at: int, level: int) -> int:
    """A bit for each of the next 64 pixels, or for as many as are left."""
    if at <= pixels.size - 64:
        return int(bits_above(pixels, at, level))
    bits, last = 0, pixels.size - 1
    while last >= at:
        bits, last = bits << 1 | (pixels[np.uint64(last)] > level), last - 1
    return bits


@step
def pack_words(
    pixels: NDArray[np.uint8], origin: int, height: int, width: int, level: int, words: Words
) -> tuple[Words, int]:
    """The words of the pixels above `level` in the frame that starts at `origin`, and the number of runs."""
    # First the lit words alone are found, in a loop short enough to keep its counters in registers.
    count = 1
    for y in range(height):
        at, x, carry = origin + y * width, 0, 0
        while x < width:
            bits = _bits_from(pixels, at + x, level)
            if width - x < 64:
                bits &= (1 << (width - x)) - 1
            if bits | carry:
                word = words[np.uint64(count)]
                word[BITS], word[MOVED], word[ROW], word[COLUMN] = bits, bits << 1 | carry, y, x
                carry, count = bits >> 63 & 1, count + 1
            x += 64
    words[0, BITS] = words[0, MOVED] = words[0, BEFORE] = runs = 0
    for x in range(0, width, 64):
        words[np.uint64(x >> 6), _LATEST], words[np.uint64(x >> 6), _ROW_BELOW] = 0, 0
    for index in range(1, count):
        word = words[np.uint64(index)]
        stretch = words[np.uint64(word[COLUMN] >> 6)]
        word[BEFORE], word[ABOVE] = runs, stretch[_LATEST] if stretch[_ROW_BELOW] == word[ROW] else 0
        stretch[_LATEST], stretch[_ROW_BELOW] = index, word[ROW] + 1
        runs += count_bits(word[BITS] & ~word[MOVED])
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
