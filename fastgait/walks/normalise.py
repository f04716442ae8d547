"""Silhouettes to a Walk: keep the person, skip spoiled frames, scale, centre and face left."""

from dataclasses import replace
from statistics import median, mode

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..settings import FRAME_RATE, HEIGHT, WIDTH, Settings
from ..video.figure import Figure, are_cropped
from .cycles import frame_stride
from .facing import faces_right
from .walk import Walk

_SHORTEST_FIGURE = 8
# A frame is a fragment or a merger if its height is this far from its neighbours' median.
_HEIGHT_RANGE = (0.5, 1.5)
# A top or bottom that jumps by this share of the height is a lost head or foot, or a shadow.
_JUMP = 0.05


def normalise(
    figures: list[Figure],
    settings: Settings,
    *,
    cropped: bool = False,
    tracked: bool = False,
    segmenter: str = "",
    track: int = 1,
    interval: float | None = None,
) -> Walk | None:
    """The walk in these figures, or None if no frame is usable.

    In frames that were `cropped` to the person, the image edge cuts nothing. Figures that were `tracked`
    are known to be whole.
    """
    interval = interval or usual_interval(figures)
    figures = [figure for figure in figures if figure.height >= _SHORTEST_FIGURE]
    cropped = cropped or not figures or are_cropped(figures)
    if not (tracked or cropped):
        usual = mode(figure.frame_shape for figure in figures)
        figures = [figure for figure in figures if figure.frame_shape == usual and not any(figure.touches)]
    figures = _of_steady_height(figures)
    if not figures:
        return None
    tops, heights = np.array([f.top for f in figures]), np.array([f.height for f in figures], float)
    above = below = np.zeros(len(figures))
    if not cropped and settings.procedure == "ours":
        above, below = _repairs(tops, heights), _repairs(tops + heights, heights)
    centres = np.array([getattr(figure, settings.centre) for figure in figures])
    spacing = np.maximum(heights + below - above, _SHORTEST_FIGURE) / HEIGHT
    placements = np.column_stack([0.5 + above + spacing / 2, centres - spacing * (WIDTH - 1) / 2, spacing])
    times = np.array([figure.time for figure in figures])
    silhouettes = kernels.redraw([figure.crop for figure in figures], placements, HEIGHT, WIDTH)
    greys = [figure.grey for figure in figures if figure.grey is not None]
    grey = kernels.redraw(greys, placements, HEIGHT, WIDTH) if greys else None
    slowing = 1 if tracked else frame_stride(silhouettes, interval)
    times, interval = times * slowing, interval * slowing
    travel = (figures[-1].place - figures[0].place) / median(heights.tolist())
    # Toward the camera a walker drifts sideways too, but by less than a quarter of their height a second.
    crosses = not cropped and abs(travel) > max(0.3, min(0.5, 0.25 * (times[-1] - times[0])))
    mirrored = bool(travel > 0) if crosses else faces_right(silhouettes, np.diff(times) < 1.6 * interval)
    if mirrored:
        silhouettes, grey = silhouettes[:, :, ::-1].copy(), None if grey is None else grey[:, :, ::-1].copy()
    numbers, zoom = np.array([figure.number for figure in figures]), figures[0].zoom
    boxes = zoom * np.array([figure.box for figure in figures])
    return Walk(
        silhouettes,
        times,
        numbers,
        settings,
        grey,
        interval,
        mirrored,
        boxes,
        zoom * spacing,
        segmenter,
        track,
        zoom * np.array([figure.place for figure in figures]) if not cropped else None,
        timed=slowing == 1,
    )


def centred_on_box(walk: Walk) -> Walk:
    """The same walk, with the middle of each frame's bounding box on the middle column."""
    lit = walk.silhouettes.max(axis=1) > 127
    shifts = (lit.argmax(axis=1) - lit[:, ::-1].argmax(axis=1)) / 2
    placements = np.column_stack([np.zeros(len(walk)), shifts, np.ones(len(walk))])
    silhouettes = kernels.redraw(list(walk.silhouettes), placements, HEIGHT, WIDTH)
    grey = None if walk.grey is None else kernels.redraw(list(walk.grey), placements, HEIGHT, WIDTH)
    return replace(walk, silhouettes=silhouettes, grey=grey)


def usual_interval(figures: list[Figure]) -> float:
    steps = np.sort(np.diff([figure.time for figure in figures]))
    return round(float(steps[(len(steps) - 1) // 2]), 9) if steps.size else 1 / FRAME_RATE


def _running_median(values: NDArray[np.float64]) -> NDArray[np.float64]:
    if len(values) < 5:
        return values
    padded = np.concatenate([values[7:0:-1], values, values[-2:-9:-1]])
    reach = (len(padded) - len(values)) // 2
    return np.sort(padded[np.arange(len(values))[:, None] + np.arange(2 * reach + 1)], axis=1)[:, reach]


def _repairs(rows: NDArray[np.float64], heights: NDArray[np.float64]) -> NDArray[np.float64]:
    """What to add to the rows that jump away from their neighbours'."""
    offsets = _running_median(rows) - rows
    return np.where(np.abs(offsets) > _JUMP * heights, offsets, 0.0)


def _of_steady_height(figures: list[Figure]) -> list[Figure]:
    heights = np.array([figure.height for figure in figures], float)
    ratios = heights / _running_median(heights)
    low, high = _HEIGHT_RANGE
    return [figure for figure, ratio in zip(figures, ratios.tolist(), strict=True) if low < ratio < high]
