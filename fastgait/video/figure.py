"""The person in one frame."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from .causes import Cause

HALF = 127  # a level of a matte above this is inside the figure
HEAD_SHARE = 8  # a head takes the top eighth of a figure
SMALLEST_HEIGHT = 24  # pixels. Less finds farther people, whose outlines no longer tell them apart.
_SMALLEST_AREA = SMALLEST_HEIGHT**2 / 10  # that of a thin person of that height
_MOST_FIGURES = 8  # in one matte. Each takes one more search of it.
_SPANNING = 0.95  # of the frame's height. Less takes someone near the camera for a cropped frame.
# A column that is filled to this share of the height is body, and limbs reach so far past the last such one.
# A shorter reach erases more shadow, and the tips of long strides.
_THICK_COLUMN, _LIMB_REACH = 0.2, 0.3
# Heights between two middles. People who walk shoulder to shoulder are a little farther apart.
_IN_LINE = 0.2


class Edges(NamedTuple):
    """Which edges of the picture a figure reaches."""

    top: bool
    bottom: bool
    side: bool

    @property
    def top_or_bottom(self) -> bool:
        return self.top or self.bottom


@dataclass(slots=True)
class Figure:
    """The person in one frame. The crop has a margin of one pixel, so it may start at -1."""

    crop: NDArray[np.uint8]
    top: float
    left: float
    head: float  # mean columns, within the crop
    body: float
    frame_shape: tuple[int, int]
    rival: float = 0.0  # the largest upright piece beside it, as a share of its area
    zoom: float = 1.0  # the source's pixels for one of its own
    number: int = 0
    time: float = 0.0
    grey: NDArray[np.uint8] | None = None
    offset: float = 0.0  # how far the camera has carried the scene to the right, in the figure's pixels
    identity: int | None = None  # from a segmenter that follows people itself
    heading: float = 0.0  # from the same: -1 facing left, 1 facing right, 0 toward the camera or away
    camera_moved: bool = False  # if so, `offset` is only a guess
    flaw: Cause | None = None
    colours: NDArray[np.float32] | None = None  # of the clothes, to follow people by and never to name them
    height: int = field(init=False)

    def __post_init__(self) -> None:
        self.height = max(len(self.crop) - 2, 0)

    @property
    def mask(self) -> NDArray[np.bool_]:
        return self.crop > HALF

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @property
    def middle(self) -> float:
        return self.left + self.body

    @property
    def place(self) -> float:
        """The middle, in the scene and not in the picture."""
        return self.middle - self.offset

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        rows, columns = self.crop.shape
        return self.left + 1, self.top + 1, self.left + columns - 1, self.top + rows - 1

    @property
    def spans_frame(self) -> bool:
        return self.height >= _SPANNING * self.frame_shape[0]

    @property
    def touches(self) -> Edges:
        bottom, right = self.top + self.crop.shape[0], self.left + self.crop.shape[1]
        return Edges(self.top < 0, bottom > self.frame_shape[0], self.left < 0 or right > self.frame_shape[1])


def find_figures(frames: NDArray[np.uint8]) -> list[Figure]:
    """The person in each frame of a (T, H, W) stack, white on black."""
    crops, table = kernels.cut_out(frames)
    shape = frames.shape[1], frames.shape[2]
    return [
        Figure(crop, top, left, head, body, shape, rival)
        for crop, (top, left, head, body, rival) in zip(crops, table.tolist(), strict=True)
    ]


def are_cropped(figures: list[Figure]) -> bool:
    """Whether the frames were cut to the person, and so have lost their place in the scene."""
    usual = Counter(figure.frame_shape for figure in figures).most_common(1)
    spanning, of_other_sizes = sum(figure.spans_frame for figure in figures), len(figures) - usual[0][1]
    return max(spanning, of_other_sizes) > len(figures) / 2


def figures_in(
    matte: NDArray[np.uint8], brightness: NDArray[np.uint8] | None, number: int, time: float, zoom: float
) -> list[Figure]:
    """Every person-sized figure in one frame, largest first."""
    remaining = matte.copy()
    found = []
    for _ in range(_MOST_FIGURES):
        if np.count_nonzero(remaining > HALF) < _SMALLEST_AREA:
            break
        (figure,) = find_figures(remaining[None])
        remaining[_box(figure)][figure.mask[1:-1, 1:-1]] = 0
        if figure.height >= SMALLEST_HEIGHT:
            figure = _without_streaks(figure)
            figure.number, figure.time, figure.zoom = number, time, zoom
            if brightness is not None:
                figure.grey = np.zeros_like(figure.crop)
                np.copyto(figure.grey[1:-1, 1:-1], brightness[_box(figure)], where=figure.mask[1:-1, 1:-1])
            found.append(figure)
    return found


def _box(figure: Figure) -> tuple[slice, slice]:
    top, left = int(figure.top) + 1, int(figure.left) + 1
    return slice(top, top + figure.height), slice(left, left + figure.crop.shape[1] - 2)


def _without_streaks(figure: Figure) -> Figure:
    """Erase thin things out of a limb's reach: floor shadows, and lines that a creeping camera leaves."""
    thick = np.flatnonzero(np.count_nonzero(figure.mask, axis=0) > _THICK_COLUMN * figure.height)
    if not thick.size:
        return figure
    reach = round(_LIMB_REACH * figure.height)
    start, end = max(int(thick[0]) - reach, 0), int(thick[-1]) + reach
    if start == 0 and end >= figure.crop.shape[1]:
        return figure
    (trimmed,) = find_figures(figure.crop[None, :, start:end])
    return replace(
        trimmed,
        top=figure.top + trimmed.top,
        left=figure.left + start + trimmed.left,
        frame_shape=figure.frame_shape,
    )


def overlap(a: Figure, b: Figure) -> float:
    """The common part of two boxes, as a share of the smaller."""
    rows = min(a.top + a.crop.shape[0], b.top + b.crop.shape[0]) - max(a.top, b.top)
    columns = min(a.left + a.crop.shape[1], b.left + b.crop.shape[1]) - max(a.left, b.left)
    return max(rows, 0) * max(columns, 0) / min(a.crop.size, b.crop.size)


def are_in_line(a: Figure, b: Figure) -> bool:
    """Whether one stands before the other, and not beside them."""
    return overlap(a, b) > 0 and abs(a.middle - b.middle) < _IN_LINE * max(a.height, b.height)


def iou(a: NDArray[np.bool_], b: NDArray[np.bool_]) -> float:
    """The intersection of two masks over their union."""
    return int(np.count_nonzero(a & b)) / max(int(np.count_nonzero(a | b)), 1)


def grown(mask: NDArray[np.bool_], pixels: int) -> NDArray[np.bool_]:
    """Dilated by so many pixels along each axis."""
    for _ in range(2):
        source, mask = mask, mask.copy()
        for step in range(1, pixels + 1):
            mask[step:] |= source[:-step]
            mask[:-step] |= source[step:]
        mask = mask.T
    return mask
