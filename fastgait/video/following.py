"""Track each detected person with the network, which is shown the square where they should be next."""

from collections.abc import Iterable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray

from .causes import Cause
from .crowds import is_beside, without_neighbours
from .figure import Figure, figures_in, overlap
from .matting import figure_of
from .pose import Landmarker, Pose, Square
from .working_frame import WorkingFrame

_PRESENT = 0.5  # the presence score that keeps a track. It is lower than the one that starts it.
_GRACE_SECONDS = 0.15  # a track outlives misses for so long. Longer, and it may take up whoever comes by.
_IDLE_SECONDS = 1.5  # a track ends once it has matched the background so long, and costs no more calls
_STANDING_OUT = 0.05  # of its box must differ from the background, or the figure counts as idle
# The next frame is begun before this one is known, if it lies within this time of the person's last figure.
# That keeps two cores busy. Longer, and the square is more often off centre, which takes a second call.
_FORESIGHT_SECONDS = 0.11

# The newest frame's weight in each running mean. More follows a change sooner, and jitters more.
_SPEED_WEIGHT, _SIDE_WEIGHT, _COLOUR_WEIGHT = 0.35, 0.3, 0.3

# Signs that the network has gone over to someone else. Lower ones cut more true tracks in two.
_OTHER_CLOTHES = 60.0  # the change of a mean colour from frame to frame
_LEAP = 0.11  # of the square, from where the person was expected

# Two tracks hold one person if their boxes overlap so much, and middles and tops are within these heights.
# Looser limits end more doubles, and more tracks of people who pass each other.
_SAME_BOX, _SAME_MIDDLE, _SAME_TOP = 0.75, 0.08, 0.15
_AT_EDGE = 0.3  # of the square: how far from it a blob at the picture's side may still be its person


@dataclass(eq=False)
class _Track:
    """All of this is as it was at `time`, when the person was last seen."""

    identity: int
    square: Square
    figure: Figure
    colours: NDArray[np.float32]
    time: float
    stood_out_at: float
    velocity: complex = 0j  # x + yj, in pixels a second
    mirrored: bool = False
    next_pose: Future[Pose] | None = None  # under way, for the frame that comes next

    @property
    def legs_hidden(self) -> bool:
        return self.figure.flaw == Cause.HIDDEN and not any(self.figure.touches)

    def expected_square(self, time: float) -> Square:
        step = self.velocity * (time - self.time)
        return Square(self.square.x + step.real, self.square.y + step.imag, self.square.side)

    def expected_figure(self, working: WorkingFrame) -> Figure:
        step = self.velocity * (working.time - self.time) * working.fineness
        return replace(self.figure, left=self.figure.left + step.real, top=self.figure.top + step.imag)

    def update(self, pose: Pose, figure: Figure) -> None:
        step = complex(pose.body.x - self.square.x, pose.body.y - self.square.y)
        self.velocity += _SPEED_WEIGHT * (step / (figure.time - self.time) - self.velocity)
        side = (1 - _SIDE_WEIGHT) * self.square.side + _SIDE_WEIGHT * pose.body.side
        self.colours = self.colours + _COLOUR_WEIGHT * (_colours(figure) - self.colours)
        self.square, self.figure, self.time = pose.body._replace(side=side), figure, figure.time


class Follower:
    """Adds each tracked person's figure to the frames, under an identity that lasts while it is sure."""

    def __init__(self, landmarker: Landmarker, workers: Executor) -> None:
        self._landmarker, self._workers = landmarker, workers
        self._tracks: list[_Track] = []
        self._identities = count()

    @property
    def squares(self) -> list[Square]:
        return [track.square for track in self._tracks]

    def advance(self, working: WorkingFrame, upcoming: WorkingFrame | None) -> None:
        """Follow everyone into `working`. The next call must be for `upcoming`."""
        going = []
        for place, track in enumerate(self._tracks):
            waiting = [other.expected_figure(working) for other in self._tracks[place + 1 :]]
            if self._follow(track, working, upcoming, [*working.figures, *waiting]):
                going.append(track)
        self._tracks = going

    def start(self, detection: Pose, working: WorkingFrame, earlier: Iterable[WorkingFrame]) -> bool:
        """Begin a track, if this is someone new, and follow it back through `earlier`, the latest first."""
        figure = figure_of(detection, working)
        if figure is None or _is_taken(figure, working):
            return False
        figure.identity = next(self._identities)
        working.figures.append(figure)
        track = _Track(figure.identity, detection.body, figure, _colours(figure), working.time, working.time)
        self._tracks.append(track)
        backward = replace(track)
        for past, before in pairwise([*earlier, None]):
            if past is None or not self._follow(backward, past, before, past.figures):
                break
        return True

    def _pose(
        self, track: _Track, working: WorkingFrame, upcoming: WorkingFrame | None, neighbours: list[Figure]
    ) -> Pose:
        """What the network sees where the person is expected."""
        # Every other frame is shown mirrored, so that the network's own handedness favours no direction.
        track.mirrored = not track.mirrored
        expected, begun, track.next_pose = track.expected_square(working.time), track.next_pose, None
        picture = None
        if any(is_beside(expected, neighbour, working) for neighbour in neighbours):
            # Neighbours are painted out, so their places must be known first.
            picture = without_neighbours(working, expected, neighbours)
            pose = self._landmarker(picture, expected, track.mirrored)
        else:
            begun = begun or self._begin(working, expected, track.mirrored)
            if upcoming and abs(upcoming.time - track.time) <= _FORESIGHT_SECONDS:
                track.next_pose = self._begin(
                    upcoming, track.expected_square(upcoming.time), not track.mirrored
                )
            pose = begun.result()
        if not pose.is_centred and pose.presence > _PRESENT:
            centred = pose.body._replace(side=pose.square.side)
            pose = self._landmarker(
                working.rgb_around(centred) if picture is None else picture, centred, track.mirrored
            )
        return pose

    def _begin(self, working: WorkingFrame, square: Square, mirrored: bool) -> Future[Pose]:
        return self._workers.submit(lambda: self._landmarker(working.rgb_around(square), square, mirrored))

    def _follow(
        self, track: _Track, working: WorkingFrame, upcoming: WorkingFrame | None, neighbours: list[Figure]
    ) -> bool:
        """Add the track's figure to the frame, if it shows, and say whether the track goes on."""
        pose = self._pose(track, working, upcoming, neighbours)
        figure = None
        if pose.presence > _PRESENT and pose.is_upright:
            figure = figure_of(pose, working, track.legs_hidden)
        if figure is None:
            return _waits_at_edge(track, working) or abs(working.time - track.time) < _GRACE_SECONDS
        if _is_taken(figure, working):
            return False
        if _is_someone_else(track, pose, figure, working):
            track.identity, track.colours = next(self._identities), _colours(figure)
        track.update(pose, figure)
        if working.shot.camera_moved or _stands_out(figure, working):
            track.stood_out_at = working.time
        figure.identity = track.identity
        working.figures.append(figure)
        return abs(working.time - track.stood_out_at) < _IDLE_SECONDS


def _colours(figure: Figure) -> NDArray[np.float32]:
    assert figure.colours is not None
    return figure.colours


def _is_someone_else(track: _Track, pose: Pose, figure: Figure, working: WorkingFrame) -> bool:
    if any(figure.touches):
        return False
    if np.abs(_colours(figure) - track.colours).max() > _OTHER_CLOTHES:
        return True
    if not track.velocity or working.shot.camera_moved:
        return False
    expected = track.expected_square(working.time)
    return abs(pose.body.x - expected.x) > _LEAP * expected.side


def _is_taken(figure: Figure, working: WorkingFrame) -> bool:
    """Whether another track has this person."""
    return any(
        overlap(figure, other) > _SAME_BOX
        and abs(figure.middle - other.middle) < _SAME_MIDDLE * figure.height
        and abs(figure.top - other.top) < _SAME_TOP * figure.height
        for other in working.figures
    )


def _stands_out(figure: Figure, working: WorkingFrame) -> bool:
    box = working.matte[working.box_in_matte(figure)]
    return bool(np.count_nonzero(box) > _STANDING_OUT * box.size)


def _waits_at_edge(track: _Track, working: WorkingFrame) -> bool:
    """The network loses someone who is half out of the picture, whom the background still shows."""
    if working.shot.camera_moved:
        return False
    frame, square = working.shot.frame, track.square
    for blob in figures_in(working.matte, frame.planes[0], frame.number, frame.time, frame.zoom):
        x, y = blob.middle * working.detail, (blob.top + blob.height / 2) * working.detail
        if blob.touches.side and max(abs(x - square.x), abs(y - square.y)) < _AT_EDGE * square.side:
            working.fringe.append(blob)
            track.velocity = 0j
            return abs(frame.time - track.time) < _IDLE_SECONDS
    return False
