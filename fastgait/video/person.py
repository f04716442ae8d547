"""The `person` segmenter: BlazePose says what is a person, and a still background where their edge is."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, count

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..settings import PERSON
from ..sources.frames import Frame
from .background import BackgroundSegmenter, is_coloured
from .camera import Shot
from .causes import Cause
from .figure import Figure, figures_in, find_figures, overlap
from .pose import ANKLES, HIPS, NOSE, SIDE, Detector, Landmarker, Pose, Square, window
from .segmenter import Sight
from .upright import Poll, largest_blob

_OPENING_SECONDS = 4.0
_DELAY_SECONDS = 0.8  # frames are held this long, so that someone found late is followed back
_GRACE_SECONDS, _RETRY_SECONDS, _DETECT_SECONDS, _IDLE_SECONDS = 0.15, 0.3, 0.3, 1.5
_FRAMES_AHEAD = 3
_SEARCHES_A_FRAME, _MOST_PEOPLE = 2, 16
_CANVAS_SHORT_SIDE = 360  # small videos are outlined finer than their pixels
_SQUARE = 1.4  # body heights
_SMALLEST_SQUARE = 30  # pixels
_TOUCHING, _SAME_PERSON = 0.18, 0.75  # overlaps of two boxes
_OTHER_CLOTHES = 60.0  # the largest change of a mean colour from frame to frame
_LEAP = 0.11  # of the square: the network has gone over to someone else
_STEEPNESS = 2.0  # of the matte against the logits
_EDGE_BAND = 5  # pixels of the network's square, on either side of its outline
_AGREEMENT = 0.6, 0.72  # the background's share of the edge grows over these IoUs
_SMALL_SQUARE = 160


@dataclass
class _Moment:
    shot: Shot
    matte: NDArray[np.uint8]
    figures: list[Figure] = field(default_factory=list)
    fringe: list[Figure] = field(default_factory=list)
    turns: int | None = None

    @cached_property
    def rgb(self) -> NDArray[np.uint8]:
        return np.moveaxis(self.shot.frame.rgb(), 2, 0)

    @cached_property
    def coloured(self) -> bool:
        return is_coloured(self.shot.frame)

    @property
    def detail(self) -> float:
        """Pixels of `rgb` for one of the matte."""
        return float(self.rgb.shape[1] / len(self.matte))

    @property
    def fineness(self) -> int:
        """Pixels of the figures for one of `rgb`."""
        return math.ceil(_CANVAS_SHORT_SIDE / min(self.rgb.shape[1:]))


@dataclass
class _Followed:
    identity: int
    square: Square
    time: float
    colours: NDArray[np.float32]
    moved_at: float
    speed: complex = 0j
    mirrored: bool = False

    def expected(self, time: float) -> Square:
        step = self.speed * (time - self.time)
        return Square(self.square.x + step.real, self.square.y + step.imag, self.square.side)

    def advance(self, pose: Pose, time: float) -> None:
        step = complex(pose.body.x - self.square.x, pose.body.y - self.square.y)
        self.speed += 0.35 * (step / (time - self.time) - self.speed)
        self.square = pose.body._replace(side=0.7 * self.square.side + 0.3 * pose.body.side)
        self.time = time


class PersonSegmenter:
    name = PERSON

    def __init__(self, landmarks: bytes, detector: bytes, empty_scene: Iterable[Frame] | None = None) -> None:
        """Takes the content of the two model files."""
        self._landmarker, self._detector = Landmarker(landmarks), Detector(detector)
        self._background = BackgroundSegmenter(empty_scene, _OPENING_SECONDS, keep_detail=True)
        self._identities, self._tiles = count(), count()
        self._people: list[_Followed] = []
        self._tried: list[tuple[float, Square]] = []
        self._detected_at = -math.inf
        self._poll = Poll()

    def __call__(self, shots: Iterator[Shot]) -> Iterator[Sight]:
        held: deque[_Moment] = deque()
        queued: deque[Future[list[Sight]]] = deque()
        # The network works through its frames while this thread prepares the next ones.
        network = ThreadPoolExecutor(1)
        try:
            for shot, matte in self._background.mattes(shots):
                moment = _Moment(shot, matte)
                if self._people:
                    _ = moment.rgb
                queued.append(network.submit(self._look, moment, held))
                while queued and (queued[0].done() or len(queued) > _FRAMES_AHEAD):
                    yield from queued.popleft().result()
            for future in queued:
                yield from future.result()
        finally:
            network.shutdown(cancel_futures=True)
        yield from map(_sight, held)

    def _look(self, moment: _Moment, held: deque[_Moment]) -> list[Sight]:
        """Find the people in one more frame, and give the sights that no longer need holding."""
        self._people = [person for person in self._people if self._follow(person, moment)]
        self._search(moment, held)
        self._ask_which_way_is_up(moment)
        held.append(moment)
        sights = []
        while moment.shot.frame.time - held[0].shot.frame.time > _DELAY_SECONDS:
            sights.append(_sight(held.popleft()))
        return sights

    def _follow(self, person: _Followed, moment: _Moment) -> bool:
        """Add the person's figure to the moment, or say that they are lost."""
        time = moment.shot.frame.time
        # Every other frame is shown mirrored, so that the network's own handedness favours no direction.
        mirrored = person.mirrored = not person.mirrored
        expected = person.expected(time)
        pose = self._landmarker(moment.rgb, expected, mirrored)
        if _is_off_centre(pose) and pose.presence > 0.5:
            pose = self._landmarker(moment.rgb, pose.body._replace(side=pose.square.side), mirrored)
        figure = _figure(pose, moment) if pose.presence > 0.5 and _is_upright(pose) else None
        if figure is None:
            return _keep_at_edge(person, moment) or abs(time - person.time) < _GRACE_SECONDS
        if any(_are_one(figure, other) for other in moment.figures):
            return False
        assert figure.colours is not None
        leapt = (
            abs(pose.body.x - expected.x) > _LEAP * expected.side
            and person.speed
            and not moment.shot.restless
        )
        if (leapt or np.abs(figure.colours - person.colours).max() > _OTHER_CLOTHES) and not any(
            figure.touches
        ):
            person.identity, person.colours = next(self._identities), figure.colours
        person.colours = person.colours + 0.3 * (figure.colours - person.colours)
        person.advance(pose, time)
        if moment.shot.restless or _stands_out(figure, moment):
            person.moved_at = time
        figure.identity = person.identity
        moment.figures.append(figure)
        return abs(time - person.moved_at) < _IDLE_SECONDS

    def _search(self, moment: _Moment, held: deque[_Moment]) -> None:
        time, searches = moment.shot.frame.time, 0
        self._tried = [(when, square) for when, square in self._tried if time - when < _RETRY_SECONDS]
        for square in self._candidates(moment):
            known = [person.square for person in self._people] + [square for _, square in self._tried]
            if any(_are_near(square, other) for other in known):
                continue
            if (searches := searches + 1) > _SEARCHES_A_FRAME or len(self._people) >= _MOST_PEOPLE:
                return
            pose = self._confirmed(square, moment.rgb)
            figure = _figure(pose, moment) if pose else None
            if not (pose and figure) or any(_are_one(figure, other) for other in moment.figures):
                self._tried.append((time, square))
                continue
            assert figure.colours is not None
            person = _Followed(next(self._identities), pose.body, time, figure.colours, time)
            figure.identity = person.identity
            moment.figures.append(figure)
            self._people.append(person)
            earlier = replace(person)
            for past in reversed(held):
                if not self._follow(earlier, past):
                    break

    def _candidates(self, moment: _Moment) -> Iterator[Square]:
        """Whatever has a face, if the camera moves, then whatever stands out and belongs to nobody."""
        shot, rest = moment.shot, moment.matte.copy()
        if shot.restless and shot.frame.time - self._detected_at > _DETECT_SECONDS * (
            1 + 2 * len(self._people)
        ):
            self._detected_at = shot.frame.time
            for tile in _tiles(moment.rgb.shape[1], moment.rgb.shape[2], next(self._tiles)):
                yield from self._detector(moment.rgb, tile)
        for figure in moment.figures:
            left, top, right, bottom = (round(edge * figure.zoom / shot.frame.zoom) for edge in figure.box)
            rest[max(top - 3, 0) : bottom + 3, max(left - 3, 0) : right + 3] = 0
        for blob in figures_in(rest, None, 0, 0, 1):
            if not blob.touches[2] or blob.crop.shape[1] > 0.3 * blob.height:
                yield _square_around(blob, moment)

    def _ask_which_way_is_up(self, moment: _Moment) -> None:
        """Show the network whatever stands out, turned. It seldom sees a person who is not upright."""
        time = moment.shot.frame.time
        if self._poll.is_due(time) and not moment.shot.moving and largest_blob(moment.matte):
            if moment.figures:
                # It does sometimes take feet for a head, so those it follows must fail the other way up.
                self._poll.vote(time, [2] if self._sees_person(moment, 2) else [0])
            else:
                self._poll.vote(time, [turns for turns in range(4) if self._sees_person(moment, turns)])
        moment.turns = self._poll.turns

    def _sees_person(self, moment: _Moment, turns: int) -> bool:
        blob = largest_blob(np.ascontiguousarray(np.rot90(moment.matte, turns)))
        if blob is None or blob.crop.shape[1] > blob.height:
            return False
        return self._confirmed(_square_around(blob, moment), np.rot90(moment.rgb, turns, (1, 2))) is not None

    def _confirmed(self, square: Square, rgb: NDArray[np.uint8]) -> Pose | None:
        """The network sees a person in many things, but seldom the same one in a mirror too."""
        for _ in range(3):
            if not _SMALLEST_SQUARE < square.side < 3 * max(rgb.shape):
                return None
            pose = self._landmarker(rgb, square)
            if pose.presence < 0.2:
                return None
            if not _is_off_centre(pose) and 0.8 < pose.body.side / square.side < 1.25:
                break
            square = pose.body
        if pose.presence < 0.8 or _is_off_centre(pose) or not _is_upright(pose):
            return None
        mirror = self._landmarker(rgb, pose.square, True)
        return pose if mirror.presence > 0.8 and _iou(pose.logits > 0, mirror.logits > 0) > 0.7 else None


def _square_around(blob: Figure, moment: _Moment) -> Square:
    square = blob.middle + 0.5, blob.top + 1 + blob.height / 2, _SQUARE * blob.height
    return Square(*(value * moment.detail for value in square))


def _keep_at_edge(person: _Followed, moment: _Moment) -> bool:
    """The network loses someone who is half out of the picture, whom the background still shows."""
    frame, square = moment.shot.frame, person.square
    for blob in (
        ()
        if moment.shot.restless
        else figures_in(moment.matte, frame.planes[0], frame.number, frame.time, frame.zoom)
    ):
        x, y = blob.middle * moment.detail, (blob.top + blob.height / 2) * moment.detail
        if blob.touches[2] and max(abs(x - square.x), abs(y - square.y)) < 0.3 * square.side:
            moment.fringe.append(blob)
            person.speed = 0j
            return abs(frame.time - person.time) < _IDLE_SECONDS
    return False


def _sight(moment: _Moment) -> Sight:
    for first, second in combinations(moment.figures, 2):
        if overlap(first, second) > _TOUCHING:
            first.flaw = second.flaw = Cause.TOO_CLOSE
    return Sight(moment.shot, moment.figures, fringe=moment.fringe, turns=moment.turns)


def _tiles(height: int, width: int, turn: int) -> list[Square]:
    """The whole frame, and each of some smaller squares in turn, for smaller people."""
    side = 0.6 * max(height, width)
    places = [
        (x, y)
        for x in np.linspace(min(side, width) / 2, width - min(side, width) / 2, 1 + 2 * (width > side))
        for y in np.linspace(min(side, height) / 2, height - min(side, height) / 2, 1 + 2 * (height > side))
    ]
    return [Square(width / 2, height / 2, max(height, width)), Square(*places[turn % len(places)], side)]


def _is_off_centre(pose: Pose) -> bool:
    return math.hypot(pose.body.x - pose.square.x, pose.body.y - pose.square.y) > 0.09 * pose.square.side


def _is_upright(pose: Pose) -> bool:
    across, down = pose.points[HIPS].mean(axis=0) - pose.points[NOSE]
    return bool(down > max(abs(across), 0.12 * pose.square.side) and pose.body.side > _SMALLEST_SQUARE)


def _are_near(a: Square, b: Square) -> bool:
    return abs(a.x - b.x) < 0.12 * b.side and abs(a.y - b.y) < 0.25 * b.side and 0.6 < a.side / b.side < 1.6


def _are_one(a: Figure, b: Figure) -> bool:
    return (
        overlap(a, b) > _SAME_PERSON
        and abs(a.middle - b.middle) < 0.08 * a.height
        and abs(a.top - b.top) < 0.15 * a.height
    )


def _iou(a: NDArray[np.bool_], b: NDArray[np.bool_]) -> float:
    return int(np.count_nonzero(a & b)) / max(int(np.count_nonzero(a | b)), 1)


def _stands_out(figure: Figure, moment: _Moment) -> bool:
    left, top, right, bottom = (round(edge * figure.zoom / moment.shot.frame.zoom) for edge in figure.box)
    return bool(
        np.count_nonzero(moment.matte[top:bottom, left:right]) > 0.05 * (bottom - top) * (right - left)
    )


def _matte(pose: Pose, moment: _Moment) -> NDArray[np.uint8]:
    """The network blurs a small figure, so the background gives the edge if it sees much the same one.

    That takes colour: in grey, clothes too often match the ground.
    """
    matte = 127.5 + 127.5 * np.tanh(pose.logits * np.float32(_STEEPNESS / 2))
    if (
        not moment.shot.restless
        and pose.square.side < _SMALL_SQUARE
        and moment.detail == 1
        and moment.coloured
    ):
        changed = window(moment.matte[None], Square(*(value / moment.detail for value in pose.square)), SIDE)[
            0
        ]
        inside = pose.logits > 0
        near, deep = _grown(inside, _EDGE_BAND), ~_grown(~inside, _EDGE_BAND)
        trust = float(
            np.interp(_iou(inside, (changed > 127) & _grown(near, 2 * _EDGE_BAND)), _AGREEMENT, (0, 1))
        )
        matte += np.float32(trust) * (changed - matte) * (near & ~deep)
    return np.asarray(matte, np.uint8)


def _grown(mask: NDArray[np.bool_], pixels: int) -> NDArray[np.bool_]:
    for _ in range(2):
        source, mask = mask, mask.copy()
        for step in range(1, pixels + 1):
            mask[step:] |= source[:-step]
            mask[:-step] |= source[step:]
        mask = mask.T
    return mask


def _figure(pose: Pose, moment: _Moment) -> Figure | None:
    """The pose's mask, within the picture."""
    matte, fineness, frame = _matte(pose, moment), moment.fineness, moment.shot.frame
    x, y, side = (value * fineness for value in pose.square)
    shape = moment.rgb.shape[1] * fineness, moment.rgb.shape[2] * fineness
    rows, columns = (np.flatnonzero((matte > 127).any(axis=axis)) for axis in (1, 0))
    if not rows.size:
        return None
    scale, corner = side / SIDE, np.array([y, x]) - side / 2
    start = np.maximum(corner + (np.array([rows[0], columns[0]]) - 2) * scale, 0).astype(int)
    size = np.minimum(corner + (np.array([rows[-1], columns[-1]]) + 3) * scale + 1, shape).astype(int) - start
    if size.min() < 3:
        return None
    placement = [[*((start + 0.5 - corner) / scale - 0.5), 1 / scale]]
    (figure,) = find_figures(kernels.redraw([matte], np.array(placement), *size.tolist()))
    if figure.height < 0.2 * side:
        return None
    figure.top, figure.left, figure.frame_shape = figure.top + start[0], figure.left + start[1], shape
    figure.number, figure.time, figure.zoom = frame.number, frame.time, frame.size[0] / shape[0]
    _paint(figure, moment)
    figure.heading, figure.adrift = pose.heading, moment.shot.restless
    ankles = pose.points[ANKLES, 1].max() * fineness
    if ankles - figure.box[3] > 0.08 * figure.height and not figure.touches[1]:
        figure.flaw = Cause.HIDDEN
    return figure


def _paint(figure: Figure, moment: _Moment) -> None:
    """Give the figure its grey levels, and the mean colours of its upper and its lower half."""
    inside, fineness = figure.crop > 127, moment.fineness
    top, left = int(figure.top), int(figure.left)
    rows, columns = (
        np.arange(start, start + length) // fineness
        for start, length in zip((top, left), inside.shape, strict=True)
    )
    rows, columns = rows.clip(0, moment.rgb.shape[1] - 1), columns.clip(0, moment.rgb.shape[2] - 1)
    figure.grey = (
        moment.rgb[1, rows[0] : rows[-1] + 1].take(columns, axis=1).take(rows - rows[0], axis=0) * inside
    )
    step = max(figure.height // 32, 1)
    colours, weights = moment.rgb[:, rows[::step, None], columns[::step]], inside[::step, ::step]
    halves = slice(len(weights) // 7, len(weights) // 2), slice(len(weights) // 2, None)
    sums = [
        (colours[:, half] * weights[half]).sum(axis=(1, 2)) / np.maximum(weights[half].sum(), 1)
        for half in halves
    ]
    figure.colours = np.array(sums, np.float32)
