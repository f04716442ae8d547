"""Sums of absolute differences between 8-bit images: Σ |probe - entry| over the pixels.

`tm` matches by it. That is the direct template matching in table I of Yogarajah, Condell and Prasad (2011).
"""

import numpy as np
from numpy.typing import NDArray

from .arrays import readable, require
from .jit import kernel
from .simd import COMPARED, byte_differences

_BYTES_AT_ONCE = 1 << 18  # of the gallery, so that they stay in a core's own cache


def absolute_differences(probes: NDArray[np.uint8], gallery: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Between each row of `probes` and each of `gallery`, which hold at most 8 million pixels."""
    require("probes", probes, (None, None), np.uint8)
    require("gallery", gallery, (None, probes.shape[1]), np.uint8)
    out = np.empty((len(probes), len(gallery)), np.float32)
    size = probes.shape[1]
    _add_differences(readable(probes), readable(gallery), size, _BYTES_AT_ONCE // (size + 1) + 1, out)
    return out


@kernel
def _add_differences(
    probes: NDArray[np.uint8], gallery: NDArray[np.uint8], size: int, block: int, out: NDArray[np.float32]
) -> None:
    whole = size - size % COMPARED
    for first in range(0, out.shape[1], block):
        for row in range(len(out)):
            probe = probes[row * size :]
            for column in range(first, min(first + block, out.shape[1])):
                entry, total = gallery[column * size :], 0
                for pixel in range(0, whole, COMPARED):
                    total += byte_differences(probe, pixel, entry, pixel)
                for pixel in range(whole, size):
                    total += abs(int(np.int32(probe[np.uint64(pixel)]) - np.int32(entry[np.uint64(pixel)])))
                out[row, column] = total
