"""Detect people whom no track holds yet: propose squares cheaply, and let the network confirm them."""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .crowds import are_companions, split_by_heads, without_neighbours
from .figure import Figure, figures_in, grown, iou
from .pose import SMALLEST_SQUARE, Detector, Landmarker, Pose, Square
from .working_frame import WorkingFrame

# These bound the network's calls. Searching more often finds a newcomer sooner, and costs time.
_RETRY_SECONDS = 0.3  # before a square that held nobody is tried again
_FACE_SECONDS = 0.3  # between searches for faces in an empty picture
_FACE_SECONDS_A_PERSON = 0.6  # more, for each person who is already tracked
_TRIES_A_FRAME = 2
_CENTRING_STEPS = 3  # in which the square must settle on its person

_SQUARE_HEIGHTS = 1.4  # the side that the network likes best around a person
_TILE_SIDE = 0.6  # of the picture's long side. Smaller tiles find smaller faces, and take longer to go round.
_CLAIMED_MARGIN = 3  # pixels of the matte around a tracked person, which hide their blur
# Width over height. A narrower blob at the picture's side is too little of a person to outline.
_SLIVER = 0.3
_LARGEST_SQUARE = 3  # long sides of the picture. In a larger one, too little of the person is in view.

# A detection must pass all of these. Stricter ones start fewer false tracks, and miss more people.
_HOPELESS, _CERTAIN = 0.2, 0.8  # presence scores
_RIGHT_SIZE = 0.8, 1.25  # of the square that the network asks for, over the one it was shown
_MIRROR_IOU = 0.7  # between the masks from the picture and from its mirror image


class Proposal(NamedTuple):
    """Where a person may be, and the others that stand out together with them."""

    square: Square
    neighbours: Sequence[Figure] = ()


class PersonDetector:
    def __init__(self, landmarker: Landmarker, faces: Detector) -> None:
        self._landmarker, self._faces = landmarker, faces
        self._failures: list[tuple[float, Square]] = []
        self._faces_sought_at = -math.inf
        self._tile_turns = count()

    def proposals(self, working: WorkingFrame, tracked: list[Square]) -> Iterator[Proposal]:
        """The few that are worth the network's time. The caller adds to `tracked` as it starts tracks."""
        self._failures = [(at, square) for at, square in self._failures if working.time - at < _RETRY_SECONDS]
        tries = 0
        for proposal in self._all_proposals(working, len(tracked)):
            known = tracked + [square for _, square in self._failures]
            if any(proposal.square.is_near(other) for other in known):
                continue
            tries += 1
            if tries > _TRIES_A_FRAME:
                return
            yield proposal

    def detect(self, proposal: Proposal, working: WorkingFrame) -> Pose | None:
        picture = without_neighbours(working, proposal.square, [*working.figures, *proposal.neighbours])
        return confirmed(self._landmarker, picture, proposal.square)

    def set_aside(self, proposal: Proposal, working: WorkingFrame) -> None:
        """It held nobody new. A blob that was split in vain costs no more tries than a whole one."""
        squares = [proposal.square, *(square_around(part, working) for part in proposal.neighbours)]
        self._failures += [(working.time, square) for square in squares]

    def _all_proposals(self, working: WorkingFrame, people: int) -> Iterator[Proposal]:
        """Whatever has a face, if the camera moves, then whatever stands out and belongs to nobody.

        While nothing stands out, the scene is empty, and no network is run.
        """
        blobs = figures_in(_unclaimed(working), None, 0, 0, working.shot.frame.zoom)
        if not blobs:
            return
        wait = _FACE_SECONDS + _FACE_SECONDS_A_PERSON * people
        if working.shot.camera_moved and working.time - self._faces_sought_at > wait:
            self._faces_sought_at = working.time
            for tile in _tiles(*working.size, next(self._tile_turns)):
                yield from map(Proposal, self._faces(working.rgb, tile))
        for blob in blobs:
            if blob.touches.side and blob.crop.shape[1] <= _SLIVER * blob.height:
                continue
            # While the camera moves, a blob is mostly scenery.
            parts = [blob] if working.shot.camera_moved else split_by_heads(blob)
            for part in parts:
                yield Proposal(square_around(part, working), [other for other in parts if other is not part])


def _unclaimed(working: WorkingFrame) -> NDArray[np.uint8]:
    """The matte without those who are tracked.

    Each claims their box, with the shadow and blur in it. But the boxes of two companions would cover a third
    between them, so those claim only their masks.
    """
    matte = working.matte.copy()
    for figure in working.figures:
        if any(are_companions(figure, other) for other in working.figures if other is not figure):
            matte[grown(working.mask(figure, matte.shape), _CLAIMED_MARGIN)] = 0
        else:
            matte[working.box_in_matte(figure, _CLAIMED_MARGIN)] = 0
    return matte


def square_around(blob: Figure, working: WorkingFrame) -> Square:
    """For a blob of the matte."""
    square = blob.middle + 0.5, blob.top + 1 + blob.height / 2, _SQUARE_HEIGHTS * blob.height
    return Square(*(value * working.detail for value in square))


def confirmed(landmarker: Landmarker, rgb: NDArray[np.uint8], square: Square) -> Pose | None:
    """The network sees a person in many things, but seldom the same one in a mirror too."""
    for _ in range(_CENTRING_STEPS):
        if not SMALLEST_SQUARE < square.side < _LARGEST_SQUARE * max(rgb.shape):
            return None
        pose = landmarker(rgb, square)
        if pose.presence < _HOPELESS:
            return None
        if pose.is_centred and _RIGHT_SIZE[0] < pose.body.side / square.side < _RIGHT_SIZE[1]:
            break
        square = pose.body
    if pose.presence < _CERTAIN or not pose.is_centred or not pose.is_upright:
        return None
    mirror = landmarker(rgb, pose.square, True)
    if mirror.presence > _CERTAIN and iou(pose.logits > 0, mirror.logits > 0) > _MIRROR_IOU:
        return pose
    return None


def _tiles(height: int, width: int, turn: int) -> list[Square]:
    """The whole frame, and each of some smaller squares in turn, for smaller people."""
    side = _TILE_SIDE * max(height, width)

    def centres(length: int) -> list[float]:
        return [side / 2, length / 2, length - side / 2] if length > side else [length / 2]

    places = [(x, y) for x in centres(width) for y in centres(height)]
    return [Square(width / 2, height / 2, max(height, width)), Square(*places[turn % len(places)], side)]
