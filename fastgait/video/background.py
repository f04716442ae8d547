"""Separate walkers from the scene of a fixed camera."""

import numpy as np
from numpy.typing import NDArray

from ..kernels.background import Mixture
from ..kernels.cutout import redraw
from ..kernels.outline import Outliner


def reduction(height: int, width: int) -> int:
    return max(min(height, width) // 240, 1)


Bytes = NDArray[np.uint8]

START_SECONDS = 8.0  # the scene is first taken from this much video
_SAMPLES = 15
_MEMORY_SECONDS = 1.3
_BESIDE = 16  # columns searched on either side of a change, for its faint parts
_TO_YUV = np.array([[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]], np.float32)
_YUV_OFFSET = np.array([0.5, 128.5, 128.5], np.float32)[:, None, None]


class Segmenter:
    """Frames are (channels, H, W): brightness, then optionally two chroma planes."""

    def __init__(self, opening: list[Bytes]) -> None:
        """`opening` is the video's first START_SECONDS, or a clip of the empty scene."""
        samples = np.array([opening[pick] for pick in _picks(len(opening))])
        # Exposure drifts, and a median across exposures would favour the walker's frames.
        reference = np.median(samples[:, 0, ::4, ::4], axis=0)
        neutral = np.floor(_YUV_OFFSET[: samples.shape[1]])
        for sample in samples:
            sample[:] = np.clip(
                (sample - neutral) / np.float32(_gain(sample, reference)) + (neutral + 0.5), 0, 255
            )
        self._mixture = Mixture(samples)
        self._outliner = Outliner(*samples.shape[2:])
        self._disturbed: Bytes | None = None

    def matte(self, frame: Bytes, seconds: float) -> Bytes:
        """The walkers, white with grey edges, in the next frame, which follows the last by `seconds`."""
        gain = _gain(frame, self._mixture.background[0, ::4, ::4])
        changed = self._mixture.update(frame, min(seconds / _MEMORY_SECONDS, 0.2), gain, self._disturbed)
        solid = changed[:-4] & changed[1:-3] & changed[2:-2] & changed[3:-1] & changed[4:]
        columns = np.flatnonzero((solid[:, :-2] & solid[:, 1:-1] & solid[:, 2:]).any(axis=0))
        if not columns.size:
            self._disturbed = None
            return np.zeros(changed.shape, np.uint8)
        around = range(
            max(int(columns[0]) - _BESIDE, 0), min(int(columns[-1]) + 3 + _BESIDE, changed.shape[1])
        )
        matte, self._disturbed = self._outliner.outline(frame, self._mixture.planes, changed, gain, around)
        return matte


def segment_frames(frames: Bytes, frame_rate: float) -> NDArray[np.bool_]:
    """The walkers in a (T, H, W) or RGB (T, H, W, 3) stack. Large frames are reduced, as videos are."""
    masks = np.zeros(frames.shape[:3], bool)
    if not masks.size:
        return masks
    height, width = frames.shape[1:3]
    factor = reduction(height, width)
    small = height // factor, width // factor

    def planes(frame: Bytes) -> Bytes:
        channels = [frame] if frame.ndim == 2 else list(np.moveaxis(frame, 2, 0))
        reduced = (
            redraw(
                channels, np.tile([(factor - 1) / 2, (factor - 1) / 2, factor], (len(channels), 1)), *small
            )
            if factor > 1
            else np.array(channels)
        )
        if frame.ndim == 2:
            return reduced
        return np.minimum(np.tensordot(_TO_YUV, reduced, 1) + _YUV_OFFSET, 255).astype(np.uint8)

    opening = frames[: max(round(START_SECONDS * frame_rate), 1)]
    segmenter = Segmenter([planes(opening[pick]) for pick in _picks(len(opening))])
    for mask, frame in zip(masks, frames, strict=True):
        found = segmenter.matte(planes(frame), 1 / frame_rate)
        if factor == 1:
            mask[:] = found > 127
        elif found.any():
            origin = 0.5 / factor - 0.5
            mask[:] = redraw([found], np.array([[origin, origin, 1 / factor]]), height, width)[0] > 127
    return masks


def _picks(count: int) -> NDArray[np.intp]:
    return np.linspace(0, count - 1, min(count, _SAMPLES)).round().astype(np.intp)


def _gain(frame: Bytes, sampled_scene: NDArray[np.floating]) -> float:
    """How much brighter the frame is than the scene, by the median pixel."""
    ratios = ((frame[0, ::4, ::4] + np.float32(1)) / (sampled_scene + 1)).reshape(-1)
    return float(np.partition(ratios, ratios.size // 2)[ratios.size // 2])
