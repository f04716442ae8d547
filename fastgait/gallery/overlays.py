"""Draw outlines and names on a picture that stays in YUV, as the decoder gave it and the encoder takes it."""

import functools
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

from ..text import plain

Bytes = NDArray[np.uint8]

_OUTLINE, _NAMED, _UNKNOWN = (255, 200, 40), (20, 130, 60), (90, 90, 90)
_LARGE_PICTURE = 400  # pixels on the short side, from which an outline is twice as thick
_LINES_A_PICTURE, _SMALLEST_FONT = 24, 9  # a label's size, over the short side and in pixels
_PADDING = 4  # pixels around a label's text, and between it and the head
_LONGEST_NAME = 40
# From RGB to video's levels of Y, U and V, by ITU-R BT.601.
_MATRIX = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112.0], [112.0, -93.786, -18.214]]) / 255
_LEVELS = 16, 128, 128


def as_yuv(rgb: ArrayLike) -> Bytes:
    """The last axis holds the three channels."""
    return np.asarray(np.rint(np.asarray(rgb) @ _MATRIX.T + _LEVELS), np.uint8)


def joined(planes: Sequence[Bytes]) -> Bytes:
    """Y, and U and V at half size, as one array in I420's order. H.264 needs sides of even length."""
    height, width = (length // 2 * 2 for length in planes[0].shape)
    picture = np.empty((height * 3 // 2, width), np.uint8)
    for to, plane in zip(_planes(picture), planes, strict=True):
        to[:] = plane[: len(to), : to.shape[1]]
    return picture


def _planes(picture: Bytes) -> list[Bytes]:
    height, width = len(picture) * 2 // 3, picture.shape[1]
    return [picture[:height], *picture[height:].reshape(2, height // 2, width // 2)]


def draw_outline(picture: Bytes, mask: NDArray[np.bool_]) -> None:
    """Video keeps colour at half size, so a line needs two pixels: one on each side of the edge."""
    brightness, *colours = _planes(picture)
    mask, reach = mask[: len(brightness), : brightness.shape[1]], 1 if min(mask.shape) < _LARGE_PICTURE else 2
    rows = np.flatnonzero(mask.any(axis=1))
    if not rows.size:
        return
    columns = np.flatnonzero(mask[rows[0] : rows[-1] + 1].any(axis=0))
    top, left = (max(int(first) - reach, 0) // 2 * 2 for first in (rows[0], columns[0]))
    around = mask[top : rows[-1] + 1 + reach, left : columns[-1] + 1 + reach]
    edge = np.zeros_like(around)
    for lines, marks in ((around, edge), (around.T, edge.T)):
        differs = lines[reach:] != lines[:-reach]
        marks[reach:] |= differs
        marks[:-reach] |= differs
    down, across = np.divmod(np.flatnonzero(edge), edge.shape[1])
    y, u, v = as_yuv(_OUTLINE)
    brightness[top + down, left + across] = y
    for plane, level in zip(colours, (u, v), strict=True):
        plane[(top + down) // 2, (left + across) // 2] = level


def draw_name(picture: Bytes, name: str | None, box: Sequence[float]) -> None:
    """Above the box's left, top, right and bottom, and within the picture."""
    planes = _planes(picture)
    height, width = planes[0].shape
    label = _label(name, max(min(height, width) // _LINES_A_PICTURE, _SMALLEST_FONT))[:height, :width]
    rows, columns = label.shape[:2]
    top = int(np.clip(box[1] - _PADDING - rows, 0, height - rows)) // 2
    left = int(np.clip((box[0] + box[2] - columns) / 2, 0, width - columns)) // 2
    planes[0][2 * top : 2 * top + rows, 2 * left : 2 * left + columns] = label[..., 0]
    for channel in (1, 2):
        planes[channel][top : top + rows // 2, left : left + columns // 2] = label[::2, ::2, channel]


@functools.lru_cache(maxsize=32)
def _label(name: str | None, size: int) -> Bytes:
    """(H, W, 3) in YUV, with sides of even length."""
    # Pillow's own font has only Latin letters.
    home = Path(find_spec("matplotlib").origin).parent  # type: ignore[union-attr, arg-type]
    font = ImageFont.truetype(home / "mpl-data/fonts/ttf/DejaVuSans-Bold.ttf", size)
    text = plain(name or "unknown")[:_LONGEST_NAME]
    left, top, right, bottom = font.getbbox(text)
    width, height = (int(length) // 2 * 2 + 2 * _PADDING for length in (right - left, bottom - top))
    image = Image.new("RGB", (width, height), _NAMED if name else _UNKNOWN)
    ImageDraw.Draw(image).text((_PADDING - left, _PADDING - top), text, "white", font)
    return as_yuv(np.asarray(image))
