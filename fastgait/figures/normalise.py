"""Silhouettes to a Walk: keep the person, skip spoiled frames, scale, centre and face left."""

from dataclasses import dataclass
from statistics import median

import numpy as np
from numpy.typing import NDArray

from ..kernels.cutout import cut_out, redraw
from ..settings import HEIGHT, WIDTH, Settings
from .walk import Walk

_SHORTEST_FIGURE = 8
# A frame is a fragment or a merger if its height is this far from its neighbours' median.
_HEIGHT_RANGE = (0.5, 1.5)
# A top or bottom that jumps by this share of the height is a lost head or foot, or a shadow.
_JUMP = 0.05


@dataclass(slots=True)
class Figure:
    """The person in one frame. The crop has a margin of one pixel, so it may start at -1."""

    crop: NDArray[np.uint8]
    top: float
    left: float
    head: float  # mean columns, within the crop
    body: float
    frame_shape: tuple[int, int]
    number: int = 0
    time: float = 0.0
    grey: NDArray[np.uint8] | None = None

    @property
    def height(self) -> int:
        return max(len(self.crop) - 2, 0)

    @property
    def spans_frame(self) -> bool:
        return self.height >= 0.95 * self.frame_shape[0]

    @property
    def touches(self) -> tuple[bool, bool, bool]:
        """Whether the figure reaches the image's top, its bottom, and either side."""
        bottom, right = self.top + self.crop.shape[0], self.left + self.crop.shape[1]
        return self.top < 0, bottom > self.frame_shape[0], self.left < 0 or right > self.frame_shape[1]


def find_figures(frames: NDArray[np.uint8]) -> list[Figure]:
    """The person in each frame of a (T, H, W) stack, white on black."""
    crops, table = cut_out(frames)
    shape = frames.shape[1], frames.shape[2]
    return [
        Figure(crop, top, left, head, body, shape)
        for crop, (top, left, head, body) in zip(crops, table.tolist(), strict=True)
    ]


def normalise(
    figures: list[Figure],
    interval: float,
    settings: Settings,
    *,
    cropped: bool = False,
    tracked: bool = False,
) -> Walk | None:
    """The walk in these figures, or None if no frame is usable.

    Frames that were `cropped` to the person have lost their position: the image edge then cuts nothing,
    and there is no direction of travel to mirror by. Figures `tracked` in a video are known to be whole.
    """
    figures = [figure for figure in figures if figure.height >= _SHORTEST_FIGURE]
    if not tracked:
        cropped = cropped or 2 * sum(figure.spans_frame for figure in figures) > len(figures)
        figures = [figure for figure in figures if cropped or not any(figure.touches)]
    figures = _of_steady_height(figures)
    if not figures:
        return None
    tops, heights = np.array([f.top for f in figures]), np.array([f.height for f in figures], float)
    above = below = np.zeros(len(figures))
    if not cropped:
        above, below = _repairs(tops, heights), _repairs(tops + heights, heights)
    centres = np.array([getattr(figure, settings.centre) for figure in figures])
    spacing = np.maximum(heights + below - above, _SHORTEST_FIGURE) / HEIGHT
    placements = np.column_stack([0.5 + above + spacing / 2, centres - spacing * (WIDTH - 1) / 2, spacing])
    times = np.array([figure.time for figure in figures])
    travel = (figures[-1].left + figures[-1].head - figures[0].left - figures[0].head) / median(
        heights.tolist()
    )
    # Toward the camera a walker drifts sideways too, but by less than a quarter of their height a second.
    mirrored = not cropped and bool(travel > min(0.5, 0.25 * (times[-1] - times[0])))

    def draw(crops: list[NDArray[np.uint8]]) -> NDArray[np.uint8]:
        drawn = redraw(crops, placements, HEIGHT, WIDTH)
        return drawn[:, :, ::-1].copy() if mirrored else drawn

    greys = [figure.grey for figure in figures if figure.grey is not None]
    numbers = np.array([figure.number for figure in figures])
    silhouettes = draw([figure.crop for figure in figures])
    return Walk(silhouettes, times, numbers, settings, draw(greys) if greys else None, interval, mirrored)


def _running_median(values: NDArray[np.float64]) -> NDArray[np.float64]:
    if len(values) < 5:
        return values
    padded = np.concatenate([values[7:0:-1], values, values[-2:-9:-1]])
    reach = (len(padded) - len(values)) // 2
    return np.sort(padded[np.arange(len(values))[:, None] + np.arange(2 * reach + 1)], axis=1)[:, reach]


def _repairs(rows: NDArray[np.float64], heights: NDArray[np.float64]) -> NDArray[np.float64]:
    """What to add to the rows that jump away from their neighbours'."""
    offsets = _running_median(rows) - rows
    return offsets * (np.abs(offsets) > _JUMP * heights)


def _of_steady_height(figures: list[Figure]) -> list[Figure]:
    heights = np.array([figure.height for figure in figures], float)
    ratios = heights / _running_median(heights)
    low, high = _HEIGHT_RANGE
    return [figure for figure, ratio in zip(figures, ratios.tolist(), strict=True) if low < ratio < high]
