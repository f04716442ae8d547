"""Silhouettes to a Walk: keep the person, skip spoiled frames, scale, centre and face left."""

from statistics import median

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..settings import HEIGHT, WIDTH, Settings
from ..video.figure import Figure
from .walk import Walk

_SHORTEST_FIGURE = 8
# A frame is a fragment or a merger if its height is this far from its neighbours' median.
_HEIGHT_RANGE = (0.5, 1.5)
# A top or bottom that jumps by this share of the height is a lost head or foot, or a shadow.
_JUMP = 0.05


def normalise(
    figures: list[Figure],
    interval: float,
    settings: Settings,
    *,
    cropped: bool = False,
    tracked: bool = False,
    zoom: float = 1.0,
) -> Walk | None:
    """The walk in these figures, or None if no frame is usable.

    Frames that were `cropped` to the person have lost their position: the image edge then cuts nothing,
    and there is no direction of travel to mirror by. Figures `tracked` in a video are known to be whole.
    The source has `zoom` pixels for each of the figures'.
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
        drawn = kernels.redraw(crops, placements, HEIGHT, WIDTH)
        return drawn[:, :, ::-1].copy() if mirrored else drawn

    greys = [figure.grey for figure in figures if figure.grey is not None]
    numbers = np.array([figure.number for figure in figures])
    silhouettes = draw([figure.crop for figure in figures])
    grey, boxes = draw(greys) if greys else None, zoom * np.array([figure.box for figure in figures])
    return Walk(silhouettes, times, numbers, settings, grey, interval, mirrored, boxes, zoom * spacing)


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
