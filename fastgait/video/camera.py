"""How far the scene has moved in the picture, which is the camera's own motion."""

import functools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..sources.frames import Frame

Floats = NDArray[np.float32]

# Distances are in pixels of a small copy of the picture, the finest level of a pyramid.
_ROWS = 100  # at least, along its short side. More sees a slighter drift, and costs time.
_FEWEST_ROWS = 32  # a smaller picture has too few patches to tell the camera's motion from a walker's
_LEVELS = 3  # each further one doubles the largest jump that can be followed
_PATCHES = 60  # more vote more surely, and cost time
_BORDER = 4  # no patch is centred nearer the edge, where too little of it would be left

# The key frame is replaced after so long, or so far. Later measures a slow drift better, and a change worse.
_KEY_SECONDS, _KEY_DISTANCE = 2.0, 1.5
_NOISE = 0.06  # a smaller offset is none. Less lets a fixed camera wander, and more misses a creep.
_STEADY_STEP = 0.5  # a step as long is expected again in the next frame. A shorter one is as likely a shake.
_FAST = 0.06  # short sides a second. Less is drift, which a background model can follow.
_SPEED_SECONDS = 0.4  # over which that is measured. Longer ignores a jolt, and notices a pan later.

# Which patches vote. Stricter limits leave fewer voters, who are more often right.
_TEXTURE = 1.0  # the least squared slope
_MISMATCH = 0.1  # the most variance that the shift leaves unexplained
_STILL_PATCH, _MOVED_PATCH = 0.2, 1.0  # a patch has stayed below the first shift, and moved above the second
# What a shift needs to win. Less of each lets a walker who fills the picture pass for the camera.
_MATCHED_SHARE = 0.4  # of the textured patches
_AGREEING_SHARE, _FEWEST_AGREEING = 0.6, 8  # of those that match
_AGREEING_COLUMNS = 0.7  # of the grid's
_TOLERANCE, _TOLERANCE_SHARE = 0.3, 0.35  # pixels, and of the shift. More allows for parallax and roll.
_STILL_COLUMNS = 3  # with still patches in so many, the camera is at rest. Fewer may be a clock's overlay.
_UPSET_COLUMNS = 0.8  # with moved patches in this share, and no winner, the camera has zoomed or turned


class Shot(NamedTuple):
    """A frame, with the scene's (x, y) offset since the first, in pixels of `planes`."""

    frame: Frame
    offset: Floats
    moving: bool  # too fast for a background model to follow
    lost: bool  # the picture has changed all over, in a way that no one offset explains

    @property
    def camera_moved(self) -> bool:
        return self.moving or self.lost


class _Pyramid:
    """A frame's brightness at falling sizes. The coarser ones are made only if the camera moves."""

    def __init__(self, brightness: NDArray[np.uint8], block: int) -> None:
        finest = _shrunk(brightness, block)
        # Grain would pass for texture.
        finest[1:-1] = (finest[:-2] + finest[2:]) / 4 + finest[1:-1] / 2
        finest[:, 1:-1] = (finest[:, :-2] + finest[:, 2:]) / 4 + finest[:, 1:-1] / 2
        self._levels = [finest]

    def __getitem__(self, level: int) -> Floats:
        while len(self._levels) <= level:
            self._levels.append(_shrunk(self._levels[-1], 2))
        return self._levels[level]


def with_camera_motion(frames: Iterable[Frame]) -> Iterator[Shot]:
    """Each frame is lined up with a key frame, so that a slow drift adds up and noise does not."""
    key: _Pyramid | None = None
    key_time, lost_at = 0.0, -math.inf
    key_offset = since_key = step = zero = np.zeros(2, np.float32)
    recent: deque[tuple[float, Floats]] = deque()
    for frame in frames:
        short = min(frame.planes.shape[1:])
        block = max(short // _ROWS, 1)
        pyramid = _Pyramid(frame.planes[0], block)
        found, lost = _shift(key, pyramid, since_key + step) if key else (None, False)
        if lost:
            lost_at = frame.time
        if found is not None:
            step = np.where(np.abs(found - since_key) > _STEADY_STEP, found - since_key, zero)
            since_key = found
        distance = math.hypot(*since_key)
        offset = key_offset + block * since_key if distance > _NOISE else key_offset
        if not key or lost or frame.time - key_time > _KEY_SECONDS or distance > _KEY_DISTANCE:
            key, key_time, key_offset, since_key = pyramid, frame.time, offset, zero
        recent.append((frame.time, offset))
        while frame.time - recent[0][0] > _SPEED_SECONDS:
            recent.popleft()
        fast = math.hypot(*(offset - recent[0][1])) > _FAST * short * _SPEED_SECONDS
        yield Shot(frame, offset, fast, frame.time - lost_at < _SPEED_SECONDS)


def _shrunk(image: NDArray[np.uint8] | Floats, block: int) -> Floats:
    """The mean of each block of pixels."""
    rows, columns = (size // block * block for size in image.shape)
    bands = image[:rows:block, :columns].astype(np.float32)
    for offset in range(1, block):
        bands += image[offset:rows:block, :columns]
    return np.asarray(sum(bands[:, offset::block] for offset in range(block)) / np.float32(block**2))


@functools.lru_cache(maxsize=16)
def _patch_grid(height: int, width: int) -> tuple[Floats, int]:
    """The (x, y) of each patch, row by row, and how many there are in a row."""
    spacing = math.sqrt(height * width / _PATCHES)
    across, down = (
        np.arange(spacing / 2, size - _BORDER, spacing, dtype=np.float32) for size in (width, height)
    )
    return np.column_stack([np.tile(across, len(down)), down.repeat(len(across))]), len(across)


def _shift(key: _Pyramid, pyramid: _Pyramid, guess: Floats) -> tuple[Floats | None, bool]:
    """What most patches agree on, if anything, and whether the camera moved in a way that they cannot follow.

    A walker and their shadow are too narrow to carry the vote.
    """
    if min(key[0].shape) < _FEWEST_ROWS:
        return None, False
    centres, columns = _patch_grid(*key[0].shape)

    def columns_with(flags: NDArray[np.bool_]) -> int:
        return len(set(centres[flags, 0].tolist()))

    # The fine level alone serves while the guess holds, as it does for a camera at rest.
    for coarsest in (0, _LEVELS - 1):
        shifts = np.broadcast_to(guess / 2 ** (coarsest + 1), centres.shape)
        for level in range(coarsest, -1, -1):
            found = kernels.follow_patches(key[level], pyramid[level], centres / 2**level, 2 * shifts)
            shifts = found[:, :2]
        lengths, textured = np.abs(shifts).max(axis=1), found[:, 2] > _TEXTURE
        matched = textured & (found[:, 3] < _MISMATCH)
        still, voters = matched & (lengths < _STILL_PATCH), np.count_nonzero(matched)
        if voters and voters >= _MATCHED_SHARE * np.count_nonzero(textured):
            shift = np.sort(shifts[matched], axis=0)[voters // 2]
            tolerance = _TOLERANCE + _TOLERANCE_SHARE * np.abs(shift).max()
            agreeing = matched & (np.abs(shifts - shift).max(axis=1) < tolerance)
            has_majority = np.count_nonzero(agreeing) >= max(_FEWEST_AGREEING, _AGREEING_SHARE * voters)
            if has_majority and columns_with(agreeing) > _AGREEING_COLUMNS * columns:
                return (shift if columns_with(still & ~agreeing) < _STILL_COLUMNS else None), False
        if columns_with(still) >= _STILL_COLUMNS:
            return None, False
    return None, columns_with(textured & (lengths > _MOVED_PATCH)) > _UPSET_COLUMNS * columns


def moved(
    image: NDArray[np.uint8], x: float, y: float, beyond: NDArray[np.uint8] | None = None
) -> NDArray[np.uint8]:
    """A (channels, H, W) image sampled at an offset.

    What lies past its edge comes from `beyond`, or the edge.
    """
    _, height, width = image.shape
    margin = int(np.ceil(max(abs(x), abs(y))))
    padded = np.pad(image, ((0, 0), (margin, margin), (margin, margin)), "edge")
    out = kernels.redraw(list(padded), np.tile([y + margin, x + margin, 1.0], (len(image), 1)), height, width)
    if beyond is not None:
        rows, columns = np.arange(height)[:, None] + y, np.arange(width) + x
        np.copyto(
            out,
            beyond,
            where=(rows < -0.5) | (rows > height - 0.5) | (columns < -0.5) | (columns > width - 0.5),
        )
    return out
