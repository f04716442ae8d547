"""Weighted sums of frames, which most templates are.

With weights of 1 / T this is the gait energy image of Han and Bhanu (2006). Over the thin parts of each
silhouette it is equation 5 of Yogarajah, Condell and Prasad (2011).
"""

import numpy as np
from numpy.typing import NDArray

from .arrays import BYTES, readable, require
from .jit import kernel


def weighted_sum(
    frames: NDArray[np.uint8] | NDArray[np.bool_], weights: NDArray[np.floating]
) -> NDArray[np.float32]:
    """Σ weights[t] * frames[t] over a (T, ...) stack."""
    require("The images", frames, (len(weights), *frames.shape[1:]), *BYTES)
    out = np.zeros(frames.shape[1:], np.float32)
    _add_frames(readable(frames), readable(weights.astype(np.float32)), out.reshape(-1))
    return out


@kernel
def _add_frames(frames: NDArray[np.uint8], weights: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    for frame in range(weights.size):
        weight = weights[frame]
        for index in range(out.size):
            out[index] += weight * np.float32(frames[np.uint64(frame * out.size + index)])
