"""Follow people from frame to frame, and split what each does into passes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from .figure import Figure, are_cropped, find_figures

_SMALLEST_HEIGHT = 24
_MOST_FIGURES = 8
_LOST_SECONDS = 0.4
_LONGEST_SECONDS = 20.0  # a longer track is cut, which bounds memory
_WALKING_SPEED = 0.2  # heights a second across the image
_APPROACH_SPEED = 0.04  # relative change of height a second
_THICK_COLUMN, _LIMB_REACH, _CROWN = 0.2, 0.3, 0.11  # as shares of the height
_NARROWEST_HEAD, _WIDEST_HEAD = 0.09, 0.3
_FULLEST_FIGURE = 0.4  # as a share of the height squared


def figures_in(
    matte: NDArray[np.uint8], brightness: NDArray[np.uint8] | None, number: int, time: float, zoom: float
) -> list[Figure]:
    """Every person-sized figure in one frame, largest first."""
    remaining = matte.copy()
    found = []
    for _ in range(_MOST_FIGURES):
        if np.count_nonzero(remaining > 127) < _SMALLEST_HEIGHT**2 / 10:
            break
        (figure,) = find_figures(remaining[None])
        remaining[_box(figure)] *= figure.crop[1:-1, 1:-1] <= 127
        if figure.height >= _SMALLEST_HEIGHT:
            figure = _without_streaks(figure)
            figure.number, figure.time, figure.zoom = number, time, zoom
            if brightness is not None:
                figure.grey = np.zeros_like(figure.crop)
                figure.grey[1:-1, 1:-1] = brightness[_box(figure)] * (figure.crop[1:-1, 1:-1] > 127)
            found.append(figure)
    return found


def _box(figure: Figure) -> tuple[slice, slice]:
    top, left = int(figure.top) + 1, int(figure.left) + 1
    return slice(top, top + figure.height), slice(left, left + figure.crop.shape[1] - 2)


def _without_streaks(figure: Figure) -> Figure:
    """Erase thin things out of a limb's reach: floor shadows, and lines that a creeping camera leaves."""
    thick = np.flatnonzero(np.count_nonzero(figure.crop > 127, axis=0) > _THICK_COLUMN * figure.height)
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


@dataclass(eq=False)
class _Track:
    figures: list[Figure] = field(default_factory=list)
    shared: bool = False  # holds more than one person

    @property
    def is_walker(self) -> bool:
        """Shadows and noise also make tracks, but brief or still ones."""
        first, last = self.figures[0], self.figures[-1]
        travel = abs(last.middle - first.middle) + abs(last.height - first.height)
        return self.shared or (len(self.figures) >= 5 and travel > 0.15 * last.height)


def _overlap(a: Figure, b: Figure) -> float:
    """The common part of two boxes, as a share of the smaller."""
    rows = min(a.top + a.crop.shape[0], b.top + b.crop.shape[0]) - max(a.top, b.top)
    columns = min(a.left + a.crop.shape[1], b.left + b.crop.shape[1]) - max(a.left, b.left)
    return max(rows, 0) * max(columns, 0) / min(a.crop.size, b.crop.size)


class Tracker:
    """People who touch share one figure. Their tracks end there, and new ones begin once they part."""

    def __init__(self, of_masks: bool = False) -> None:
        self._of_masks = of_masks
        self._tracks: list[_Track] = []
        self.saw_a_group = self.saw_no_crossing = False

    def see(self, figures: list[Figure], time: float) -> Iterator[list[Figure]]:
        """Take one frame's figures and yield the passes that have ended."""
        claims: list[list[_Track]] = [[] for _ in figures]
        ended, going = [], []
        for track in self._tracks:
            last = track.figures[-1]
            overlaps = [_overlap(last, figure) * figure.height for figure in figures]
            near = [index for index, overlap in enumerate(overlaps) if overlap > 0.15 * last.height]
            parted = sum(figures[index].height > 0.6 * last.height for index in near) > 1
            if (track.shared and parted) or time - last.time > _LOST_SECONDS:
                ended.append(track)
            elif near:
                claims[max(near, key=overlaps.__getitem__)].append(track)
            else:
                going.append(track)
        for figure, tracks in zip(figures, claims, strict=True):
            walkers = [t for t in tracks if t.is_walker and t.figures[-1].height > 0.5 * figure.height]
            if len(walkers) > 1:
                track = _Track(shared=True)
            else:
                track = max(walkers or tracks, key=lambda t: len(t.figures), default=_Track())
                if track.figures and time - track.figures[0].time > _LONGEST_SECONDS:
                    track = _Track(shared=track.shared)
            track.figures.append(figure)
            going.append(track)
            ended += [other for other in tracks if other is not track]
        self._tracks = going
        for track in ended:
            alone = [] if track.shared else [figure for figure in track.figures if _is_one_person(figure)]
            first, last = track.figures[0], track.figures[-1]
            travel = abs(last.middle - first.middle) / max(figure.height for figure in track.figures)
            if len(alone) >= 0.4 * len(track.figures):
                yield from _passes(
                    alone if self._of_masks and are_cropped(alone) else _whole(alone), self._of_masks
                )
            elif travel > 0.5:
                self.saw_a_group = True
            seconds = last.time - first.time
            self.saw_no_crossing |= seconds > 0.8 and travel < _WALKING_SPEED * seconds

    def finish(self) -> Iterator[list[Figure]]:
        return self.see([], np.inf)


def _is_one_person(figure: Figure) -> bool:
    """False for a head that is too wide, a second head lower down, or too much bulk."""
    height, inside = figure.height, figure.crop > 127
    head = np.flatnonzero(inside[: 2 + height // 8].any(axis=0))
    if min(head[-1] - head[0], 1.4 * head.size) >= _WIDEST_HEAD * height:
        return False
    rows, columns = np.nonzero(np.diff(inside[: height // 3], axis=1))
    thick = np.bincount(rows[::2], columns[1::2] - columns[::2] > _NARROWEST_HEAD * height)
    return bool(
        np.count_nonzero(thick > 1) < 0.05 * height and np.count_nonzero(inside) < _FULLEST_FIGURE * height**2
    )


def _whole(figures: list[Figure]) -> list[Figure]:
    """Leave out figures that the image edge cuts, but keep those whose crown or soles only graze it."""

    def loses_head(figure: Figure) -> bool:
        return figure.touches[0] and int(np.count_nonzero(figure.crop[1] > 127)) > _CROWN * figure.height

    figures = [figure for figure in figures if not (figure.touches[2] or loses_head(figure))]
    clear = [figure.height for figure in figures if not figure.touches[1]]
    full = 0.96 * np.median(clear) if 3 <= len(clear) <= len(figures) / 2 else np.inf
    return [figure for figure in figures if not figure.touches[1] or figure.height >= full]


def _passes(figures: list[Figure], in_place: bool) -> Iterator[list[Figure]]:
    """Split a track where its person turns or stands still."""
    if len(figures) < 3:
        return
    times, middles, heights = np.array([(f.time, f.middle, f.height) for f in figures]).T
    before, after = (np.clip(times + shift, times[0], times[-1]) for shift in (-0.3, 0.3))
    speeds = (np.interp(after, times, middles) - np.interp(before, times, middles)) / (after - before)
    directions = np.sign(speeds) * (np.abs(speeds) > _WALKING_SPEED * np.median(heights))
    for direction, run in groupby(range(len(figures)), key=directions.__getitem__):
        picked = list(run)
        if (
            direction
            or _approaches(times[picked], heights[picked])
            or (in_place and len(picked) == len(figures) and is_stepping(figures))
        ):
            yield [figures[index] for index in picked]


def _approaches(times: NDArray[np.float64], heights: NDArray[np.float64]) -> bool:
    if times[-1] - times[0] < 1:
        return False
    growth = np.polyfit(times, np.log(heights), 1)[0]
    return bool(abs(growth) > _APPROACH_SPEED and np.corrcoef(times, heights)[0, 1] ** 2 > 0.6)


def is_stepping(figures: list[Figure]) -> bool:
    """Whether the legs move as a walker's do."""
    placements = np.array([(0.7 * f.height, f.body - 0.36 * f.height, f.height / 50) for f in figures])
    legs = kernels.redraw([figure.crop for figure in figures], placements, 16, 37).astype(np.float32)
    return bool(np.abs(legs - legs.mean(axis=0)).sum() > 0.35 * legs.sum())


def is_one_pass(figures: list[Figure]) -> bool:
    """Whether these, the largest figure of each frame, are one person who crosses at most once, alone."""
    figures = [figure for figure in figures if figure.height >= _SMALLEST_HEIGHT]
    if len(figures) < 10 or are_cropped(figures):
        return True
    rivals, times, middles, heights = np.array([(f.rival, f.time, f.middle, f.height) for f in figures]).T
    if np.count_nonzero(rivals > 0.1) >= max(5, 0.1 * min(len(figures), 100)):
        return False
    places, whole = middles / np.median(heights), heights > 0.6 * np.median(heights)
    places, times = places[whole], times[whole]
    retreats = (np.maximum.accumulate(places) - places).max(), (places - np.minimum.accumulate(places)).max()
    leaps = np.abs(np.diff(places)) > 0.5 + 2 * np.diff(times)
    return bool(min(retreats) < 0.8 and not leaps.any())
