"""Split what a tracked person does into passes: stretches of walking one way, whole and alone."""

from collections.abc import Iterator
from itertools import compress, groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from .causes import Cause
from .crowds import split_by_heads
from .figure import HEAD_SHARE, SMALLEST_HEIGHT, Figure, are_cropped
from .tracks import Track

Series = NDArray[np.float64]

# Travel is in heights of the figure, and speeds in heights a second across the scene.
_WALKING_SPEED = 0.2  # less splits fewer passes at a hesitation, and takes swaying for walking
_SPEED_SECONDS = 0.3  # to either side of a frame. Longer evens out the steps, and blurs a turn.
# A slow walker all but stops between steps, so their speed is taken over longer, and they must get somewhere.
# Lower values accept slower walkers, and more people who only shuffle.
_SLOWEST_SPEED, _SLOW_SECONDS, _SOME_TRAVEL = 0.06, 0.75, 0.5
_SLOW_PACE, _SLOW_PERCENTILE = 0.45, 75  # someone slow keeps below that speed in this percent of their frames
# Coming closer or going away. Lower values accept a farther walker, and a mask that merely changes size.
_APPROACH_SPEED = 0.04  # relative change of height a second
_STEADY_APPROACH = 0.6  # the share of the height's variance that time explains
_LASTING_SECONDS = 1.0  # to tell an approach, or walking in place. Less is often a single lurch.
_FEWEST_FOR_SPEED = 3  # frames

# How much the legs differ from their mean, as a share of their area. The less proof of travel there is, the
# more is asked. Lower values accept shorter steps, and more people who stand.
_LEG_MOTION_IN_PLACE = 0.35
_LEG_MOTION_CAMERA_MOVING = 0.25
_LEG_MOTION_CROSSING = 0.16
_LEG_MOTION_APPROACHING = 0.06  # less takes a zoom on someone who stands for a walk
# The grid on which the legs are compared: its top and its reach to each side in heights, and its size.
# A finer one sees smaller steps, and more of the outline's noise.
_LEGS_TOP, _LEGS_REACH, _LEGS_CELLS_A_HEIGHT, _LEGS_GRID = 0.7, 0.36, 50, (16, 37)

_STEERED_BY_HEADING = 0.25  # of a track's frames. With a moving camera in more, travel says too little.

# One person's shape, in shares of their height. Looser limits keep hats, hoods and bags, and let in pairs.
_WIDEST_HEAD = 0.3  # within the figure's head rows
_HEAD_SPAN = 1.4  # times the columns that it fills: the widest that a head counts, so a speck adds little
_SHOULDER_SHARE = 3  # a second head is sought in the top third
_NARROWEST_HEAD, _SECOND_HEAD = 0.09, 0.05  # it shows as two pieces so wide, in so many rows
_FULLEST_FIGURE = 0.4  # as a share of the height squared
_FRAMES_JUDGED = 8  # for whether a pass shows one person. More are surer, and cost time.
_BULK_RANGE = 0.65, 1.35  # of the usual bulk. Narrower drops more spoiled frames, and the ends of a stride.
_PAIR_SECONDS = 0.4  # of two heads without a break. Less takes a shadow on a wall for a companion.
_PARTING = 1.35  # the factor by which the area jumps as two people part or join. A stride changes it less.
_MOSTLY_ALONE = 0.4  # of a track's frames. Less keeps passes of a pair, from frames in which they overlap.

# A figure that touches the picture's edge. Looser limits keep more frames, with more of the person missing.
_CROWN = 0.11  # of the height: the widest that its top row may be
_GRAZING = 0.96  # of the usual height, for a figure whose soles touch the edge
_FEWEST_CLEAR = 3  # frames clear of that edge, to know the usual height by

# These only choose the cause that is reported for a track without a pass.
_NOTICED_SECONDS = 0.8  # a briefer track that goes nowhere needs no explaining
_BLAMED_SHARE = 0.5  # a fault is the cause if it leaves less than this share of the frames

# What makes a sequence of masks more than one pass. Lower values send more noisy masks to the tracker.
_RIVAL_AREA = 0.1  # of the person's area, for a second upright piece
_RIVAL_SHARE, _RIVAL_FRAMES = 0.1, (5, 10)  # in this share of the frames, within these bounds
_RETREAT = 0.8  # heights walked in each of the two directions
_LEAP, _RUNNING_SPEED = 0.5, 2.0  # a jump of so many heights more than a runner would cover
_FRAGMENT = 0.6  # of the usual height. A shorter figure is a piece, whose place says nothing.
_FEWEST_FRAMES = 10  # with fewer, these signs are noise


def passes(track: Track, trusted: bool, until: float = np.inf) -> Iterator[list[Figure] | Cause]:
    """Each pass, or why a track that looks like a walk has none.

    If the figures are `trusted` to be people, they may walk without crossing the picture, as they do before
    a following camera. Otherwise only travel shows that they are. Passes that go on after the time `until`
    are left out, before the costly checks.
    """
    figures, seconds = track.figures, track.figures[-1].time - track.figures[0].time
    travel = abs(figures[-1].place - figures[0].place) / max(figure.height for figure in figures)
    known = figures[0].identity is not None
    if track.shared:
        alone = []
    elif known:
        alone = figures
    else:
        alone = _of_one_person(figures)
    seen = [figure for figure in alone if figure.flaw is None]
    whole = seen if trusted and not known and seen and are_cropped(seen) else _whole(seen)
    found = list(_runs(whole, trusted)) if len(alone) >= _MOSTLY_ALONE * len(figures) else []
    found = [run for run in found if run[-1].time <= until]
    if known:
        found = [_of_steady_bulk(run) for run in found if _takes_steps(run) and _mostly_one_person(run)]
    yield from found
    if found or (travel < _SOME_TRAVEL and seconds < _NOTICED_SECONDS):
        return
    if len(alone) < _MOSTLY_ALONE * len(figures) and (travel > _SOME_TRAVEL or known):
        yield Cause.TOO_CLOSE
    elif len(seen) < _BLAMED_SHARE * len(alone):
        yield Cause.HIDDEN
    elif len(whole) < _BLAMED_SHARE * len(seen) and (travel > _SOME_TRAVEL or known):
        yield Cause.CUT_OFF
    elif travel < _WALKING_SPEED * seconds:
        yield Cause.STANDING if trusted else Cause.NO_CROSSING


def _takes_steps(figures: list[Figure]) -> bool:
    """Legs change their outline little on the way to the camera or from it."""
    motion = _leg_motion(figures)
    if motion > _LEG_MOTION_CROSSING:
        return True
    times, heights = np.array([(figure.time, figure.height) for figure in figures]).T
    return motion > _LEG_MOTION_APPROACHING and _approaches(times, heights)


def _of_one_person(figures: list[Figure]) -> list[Figure]:
    """Two people in line have the outline of one, as when one overtakes.

    So a figure that shows two heads holds two people from when they joined until they part. The track
    may then go on with either, so only its longest stretch without a pair is kept.
    """
    single = [_is_one_person(figure) for figure in figures]
    if all(single):
        return figures
    areas = np.log1p([figure.area for figure in figures])
    jumps = np.flatnonzero(np.abs(np.diff(areas)) > np.log(_PARTING)) + 1
    stretches: list[list[Figure]] = [[]]
    for start, end in pairwise([0, *jumps.tolist(), len(figures)]):
        if _shows_a_pair(figures[start:end], single[start:end]):
            stretches.append([])
        else:
            stretches[-1] += compress(figures[start:end], single[start:end])
    return max(stretches, key=len)


def _shows_a_pair(figures: list[Figure], single: list[bool]) -> bool:
    since = None
    for figure, is_single in zip(figures, single, strict=True):
        if is_single or len(split_by_heads(figure)) < 2:
            since = None
        elif since is None:
            since = figure.time
        elif figure.time - since >= _PAIR_SECONDS:
            return True
    return False


def _of_steady_bulk(figures: list[Figure]) -> list[Figure]:
    """Leave out frames in which something that passes by has joined the figure, or hides part of it."""
    bulks = np.array([figure.area / figure.height**2 for figure in figures])
    shares = bulks / np.sort(bulks)[len(bulks) // 2]
    low, high = _BULK_RANGE
    return [figure for figure, share in zip(figures, shares, strict=True) if low < share < high]


def _mostly_one_person(figures: list[Figure]) -> bool:
    some = figures[:: len(figures) // _FRAMES_JUDGED + 1]
    return sum(map(_is_one_person, some)) >= len(some) / 2


def _is_one_person(figure: Figure) -> bool:
    """False for a head that is too wide, a second head lower down, or too much bulk."""
    height, inside = figure.height, figure.mask
    head = np.flatnonzero(inside[: 2 + height // HEAD_SHARE].any(axis=0))
    if min(head[-1] - head[0], _HEAD_SPAN * head.size) >= _WIDEST_HEAD * height:
        return False
    rows, columns = np.nonzero(np.diff(inside[: height // _SHOULDER_SHARE], axis=1))
    thick = np.bincount(rows[::2], columns[1::2] - columns[::2] > _NARROWEST_HEAD * height)
    return bool(
        np.count_nonzero(thick > 1) < _SECOND_HEAD * height
        and np.count_nonzero(inside) < _FULLEST_FIGURE * height**2
    )


def _whole(figures: list[Figure]) -> list[Figure]:
    """Leave out figures that the image edge cuts, but keep those whose crown or soles only graze it."""

    def loses_head(figure: Figure) -> bool:
        return figure.touches.top and int(np.count_nonzero(figure.mask[1])) > _CROWN * figure.height

    figures = [figure for figure in figures if not (figure.touches.side or loses_head(figure))]
    clear = [figure.height for figure in figures if not figure.touches.bottom]
    full = _GRAZING * np.median(clear) if _FEWEST_CLEAR <= len(clear) <= len(figures) / 2 else np.inf
    return [figure for figure in figures if not figure.touches.bottom or figure.height >= full]


def _runs(figures: list[Figure], trusted: bool) -> Iterator[list[Figure]]:
    """Split a track where its person turns or stands still."""
    if len(figures) < _FEWEST_FOR_SPEED:
        return
    times, places, heights = np.array([(f.time, f.place, f.height) for f in figures]).T
    positions = places / np.median(heights)
    speeds = _speeds(times, positions, _SPEED_SECONDS)
    directions = np.where(np.abs(speeds) > _WALKING_SPEED, np.sign(speeds), 0)
    # Someone who comes toward the camera sways and drifts, which is no change of direction.
    if np.abs(speeds).mean() < _WALKING_SPEED and _approaches(times, heights):
        if trusted:
            directions[:] = 0
    else:
        for direction, picked in _slow_crossings(times, positions, speeds):
            if _leg_motion([figures[index] for index in picked]) > _LEG_MOTION_CROSSING:
                directions[picked] = direction
    if sum(figure.camera_moved for figure in figures) > _STEERED_BY_HEADING * len(figures):
        near = np.abs(times[:, None] - times) < _SPEED_SECONDS
        directions = np.round(near @ [figure.heading for figure in figures] / near.sum(axis=1))
    for direction, picked in _alike(directions):
        chosen = [figures[index] for index in picked]
        lasting = times[picked[-1]] - times[picked[0]] > _LASTING_SECONDS
        may_be_in_place = trusted and (lasting or len(picked) == len(figures))
        if (
            (direction and (not chosen[0].camera_moved or _leg_motion(chosen) > _LEG_MOTION_CAMERA_MOVING))
            or (may_be_in_place and _leg_motion(chosen) > _LEG_MOTION_IN_PLACE)
            or _approaches(times[picked], heights[picked])
        ):
            yield chosen


def _speeds(times: Series, positions: Series, reach: float) -> Series:
    before, after = (np.clip(times + shift, times[0], times[-1]) for shift in (-reach, reach))
    return np.asarray(
        (np.interp(after, times, positions) - np.interp(before, times, positions)) / (after - before)
    )


def _alike(directions: Series) -> Iterator[tuple[float, list[int]]]:
    """Each stretch of one direction, and its frames."""
    for direction, run in groupby(range(len(directions)), key=directions.__getitem__):
        yield direction, list(run)


def _slow_crossings(times: Series, positions: Series, speeds: Series) -> Iterator[tuple[float, list[int]]]:
    """The stretches in which someone goes one way, too slowly for `speeds` to show it in every frame."""
    steady = _speeds(times, positions, _SLOW_SECONDS)
    for direction, picked in _alike(np.where(np.abs(steady) > _SLOWEST_SPEED, np.sign(steady), 0)):
        travel = direction * (positions[picked[-1]] - positions[picked[0]])
        if travel > _SOME_TRAVEL and np.percentile(np.abs(speeds[picked]), _SLOW_PERCENTILE) < _SLOW_PACE:
            yield direction, picked


def _approaches(times: Series, heights: Series) -> bool:
    if times[-1] - times[0] < _LASTING_SECONDS:
        return False
    growth = np.polyfit(times, np.log(heights), 1)[0]
    return bool(abs(growth) > _APPROACH_SPEED and np.corrcoef(times, heights)[0, 1] ** 2 > _STEADY_APPROACH)


def _leg_motion(figures: list[Figure]) -> float:
    placements = np.array(
        [
            (_LEGS_TOP * f.height, f.body - _LEGS_REACH * f.height, f.height / _LEGS_CELLS_A_HEIGHT)
            for f in figures
        ]
    )
    legs = kernels.redraw([figure.crop for figure in figures], placements, *_LEGS_GRID).astype(np.float32)
    return float(np.abs(legs - legs.mean(axis=0)).sum() / max(legs.sum(), 1))


def is_one_pass(figures: list[Figure]) -> bool:
    """Whether these, the largest figure of each frame, are one person who crosses at most once, alone."""
    figures = [figure for figure in figures if figure.height >= SMALLEST_HEIGHT]
    if len(figures) < _FEWEST_FRAMES or are_cropped(figures):
        return True
    rivals, times, middles, heights = np.array([(f.rival, f.time, f.middle, f.height) for f in figures]).T
    if np.count_nonzero(rivals > _RIVAL_AREA) >= np.clip(_RIVAL_SHARE * len(figures), *_RIVAL_FRAMES):
        return False
    places, whole = middles / np.median(heights), heights > _FRAGMENT * np.median(heights)
    places, times = places[whole], times[whole]
    retreats = (np.maximum.accumulate(places) - places).max(), (places - np.minimum.accumulate(places)).max()
    leaps = np.abs(np.diff(places)) > _LEAP + _RUNNING_SPEED * np.diff(times)
    return bool(min(retreats) < _RETREAT and not leaps.any())
