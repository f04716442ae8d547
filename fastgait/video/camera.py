"""How far the scene has moved in the picture, which is the camera's own motion."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..sources.frames import Frame

Floats = NDArray[np.float32]

_ROWS, _LEVELS, _PATCHES = 100, 3, 60
_TEXTURE, _MISMATCH = 1.0, 0.1  # the least slope² and the most unexplained variance of a patch that counts
_KEY_SECONDS, _KEY_DISTANCE, _STILL = 2.0, 1.5, 0.06  # distances in pixels of the finest level
_FAST = 0.06  # short sides a second. Less is drift, which a background model can follow.
_SPEED_SECONDS = 0.4


class Shot(NamedTuple):
    """A frame, with the scene's (x, y) offset since the first, in pixels of `planes`."""

    frame: Frame
    offset: Floats
    moving: bool  # too fast for a background model to follow
    lost: bool  # the picture has changed all over, in a way that no one offset explains

    @property
    def camera_moved(self) -> bool:
        return self.moving or self.lost


def with_camera_motion(frames: Iterable[Frame]) -> Iterator[Shot]:
    """Each frame is lined up with a key frame, so that a slow drift adds up and noise does not."""
    key: list[Floats] = []
    key_time, lost_at = 0.0, -np.inf
    key_offset = since_key = speed = np.zeros(2, np.float32)
    recent: deque[tuple[float, Floats]] = deque()
    for frame in frames:
        short = min(frame.planes.shape[1:])
        block = max(short // _ROWS, 1)
        levels = _pyramid(frame.planes[0], block)
        found, lost = _shift(key, levels, since_key + speed) if key else (None, False)
        lost_at = frame.time if lost else lost_at
        if found is not None:
            speed, since_key = (found - since_key) * (np.abs(found - since_key) > 0.5), found
        settled = since_key if np.hypot(*since_key) > _STILL else np.zeros(2, np.float32)
        offset = key_offset + block * settled
        if not key or lost or frame.time - key_time > _KEY_SECONDS or np.hypot(*since_key) > _KEY_DISTANCE:
            key, key_time, key_offset, since_key = levels, frame.time, offset, np.zeros(2, np.float32)
        recent.append((frame.time, offset))
        while frame.time - recent[0][0] > _SPEED_SECONDS:
            recent.popleft()
        fast = np.hypot(*(offset - recent[0][1])) > _FAST * short * _SPEED_SECONDS
        yield Shot(frame, offset, bool(fast), frame.time - lost_at < _SPEED_SECONDS)


def shrunk(image: NDArray[np.uint8] | Floats, block: int) -> Floats:
    """The mean of each block of pixels."""
    rows, columns = (size // block for size in image.shape)
    bands = (
        image[: rows * block, : columns * block]
        .reshape(rows, block, columns * block)
        .sum(axis=1, dtype=np.float32)
    )
    return np.asarray(sum(bands[:, offset::block] for offset in range(block)) / np.float32(block**2))


def _pyramid(brightness: NDArray[np.uint8], block: int) -> list[Floats]:
    finest = shrunk(brightness, block)
    # Grain would pass for texture.
    finest[1:-1] = (finest[:-2] + finest[2:]) / 4 + finest[1:-1] / 2
    finest[:, 1:-1] = (finest[:, :-2] + finest[:, 2:]) / 4 + finest[:, 1:-1] / 2
    levels = [finest]
    for _ in range(_LEVELS - 1):
        levels.append(shrunk(levels[-1], 2))
    return levels


def _shift(key: list[Floats], levels: list[Floats], guess: Floats) -> tuple[Floats | None, bool]:
    """What most patches agree on, if anything, and whether the camera moved in a way that they cannot follow.

    A walker and their shadow are too narrow to carry the vote.
    """
    height, width = key[0].shape
    if min(height, width) < 32:
        return None, False
    spacing = np.sqrt(height * width / _PATCHES)
    across, down = (np.arange(spacing / 2, size - 4, spacing, dtype=np.float32) for size in (width, height))
    centres = np.column_stack([np.tile(across, len(down)), down.repeat(len(across))])
    # The fine level alone serves while the guess holds, as it does for a camera at rest.
    for coarsest in (0, _LEVELS - 1):
        found = np.tile(guess / 2 ** (coarsest + 1), (len(centres), 1))
        for level in range(coarsest, -1, -1):
            found = kernels.follow_patches(key[level], levels[level], centres / 2**level, 2 * found[:, :2])
        textured = found[:, 2] > _TEXTURE
        good = textured & (found[:, 3] < _MISMATCH)
        still = good & (np.abs(found[:, :2]).max(axis=1) < 0.2)
        if good.sum() >= 0.4 * textured.sum() and good.any():
            shift = np.sort(found[good, :2], axis=0)[good.sum() // 2]
            agreeing = good & (np.abs(found[:, :2] - shift).max(axis=1) < 0.3 + 0.35 * np.abs(shift).max())
            if agreeing.sum() >= max(8, 0.6 * good.sum()) and _columns(centres[agreeing]) > 0.7 * len(across):
                return (
                    shift if agreeing[still].all() or _columns(centres[still & ~agreeing]) < 3 else None
                ), False
        if _columns(centres[still]) >= 3:
            return None, False
    return None, _columns(centres[textured & (np.abs(found[:, :2]).max(axis=1) > 1)]) > 0.8 * len(across)


def _columns(centres: Floats) -> int:
    return len(set(centres[:, 0].tolist()))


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
