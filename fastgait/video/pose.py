"""MediaPipe's two BlazePose networks, run through LiteRT (Bazarevsky et al., arXiv:2006.10204)."""

import math
import os
from functools import cached_property, lru_cache
from queue import LifoQueue
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from .lean_model import SIDE, WIDTH, LeanModel
from .runtime import Floats, Network

_DETECTOR_SIDE = 224
_ANCHOR_GRIDS = (28, 2), (14, 2), (7, 6)  # cells along a side, and anchors in each
_MARGIN = 1.25  # the makers' room around the circle that holds a body
NOSE, _EARS, _SHOULDERS, HIPS, ANKLES = 0, [7, 8], [11, 12], [23, 24], [27, 28]
_BODY_LANDMARKS = 33
_VISIBILITY = 3  # a landmark is x, y, depth, and the logits that it shows and that it is in the square
_MID_HIP, _CROWN = 33, 34  # two more, which place the next square

SMALLEST_SQUARE = 30  # pixels. In a smaller one the network sees people in any blur.
_OFF_CENTRE = 0.09  # of the square. Less gives truer masks, and more often takes a second call.
_SHORTEST_TRUNK = 0.12  # of the square, from the nose down to the hips. Less is someone lying or bent.
# Two squares are at one place within these shares of the side, across and down, and these ratios of sides.
# Wider limits save calls, and miss someone who walks close to another.
_NEAR_ACROSS, _NEAR_DOWN, _NEAR_SIDES = 0.12, 0.25, (0.6, 1.6)
# The shoulders' width over the torso's length, for a heading of 1 and of 0. It only splits a track into
# passes while the camera moves. A narrower range splits at a slighter turn.
_TURNING_SHOULDERS = 0.35, 0.65
# The other network checks each face, so these are lenient. Stricter ones save calls, and miss small faces.
_FACE_LOGIT, _MOST_FACES = -0.5, 30
_SAME_FACE = 0.25  # of the square: a weaker detection that is nearer than this is dropped


class Square(NamedTuple):
    """A centre and a side, in the image's pixels."""

    x: float
    y: float
    side: float

    @classmethod
    def around(cls, hips: Floats, crown: Floats) -> "Square":
        return cls(float(hips[0]), float(hips[1]), 2 * _MARGIN * float(np.hypot(*(crown - hips))))

    def is_near(self, other: "Square") -> bool:
        return (
            abs(self.x - other.x) < _NEAR_ACROSS * other.side
            and abs(self.y - other.y) < _NEAR_DOWN * other.side
            and _NEAR_SIDES[0] < self.side / other.side < _NEAR_SIDES[1]
        )


class Pose(NamedTuple):
    """What the network saw in `square`. `body` is the square that it would have liked."""

    square: Square
    presence: float
    logits: (
        Floats  # positive on the person: the square's SIDE rows, and as many of its middle columns as it saw
    )
    points: Floats  # (33, 2), in the image's pixels
    body: Square
    ankle_score: float  # from 0 to 1: how sure it is that at least one ankle shows

    @property
    def is_centred(self) -> bool:
        offset = math.hypot(self.body.x - self.square.x, self.body.y - self.square.y)
        return offset <= _OFF_CENTRE * self.square.side

    @property
    def is_upright(self) -> bool:
        across, down = self.points[HIPS].mean(axis=0) - self.points[NOSE]
        is_erect = down > max(abs(across), _SHORTEST_TRUNK * self.square.side)
        return bool(is_erect and self.body.side > SMALLEST_SQUARE)

    @property
    def heading(self) -> float:
        """The shoulders narrow as the body turns aside, and the nose shows to which side."""
        shoulders = self.points[_SHOULDERS]
        torso = max(self.points[HIPS, 1].mean() - shoulders[:, 1].mean(), 1)
        aside = np.interp(abs(shoulders[0, 0] - shoulders[1, 0]) / torso, _TURNING_SHOULDERS, (1, 0))
        return float(aside * np.sign(self.points[NOSE, 0] - self.points[_EARS, 0].mean()))


def window(
    channels: NDArray[np.uint8], square: Square, side: int, width: int | None = None
) -> NDArray[np.uint8]:
    """A square of a (channels, H, W) image at a new size, or only its middle `width` columns.

    Past the image, its edge is repeated.
    """
    spacing, size = square.side / side, (side, width or side)
    origin, spans, padding = [], [], [(0, 0)]
    for middle, length, limit in zip((square.y, square.x), size, channels.shape[1:], strict=True):
        reach = (length / 2 + 1) * spacing + 2  # the filter reaches past the outermost pixels
        start, stop = min(int(middle - reach), limit - 1), max(int(middle + reach) + 1, 1)
        origin.append(middle - (length - 1) / 2 * spacing - 0.5 - start)
        spans.append(slice(max(start, 0), stop))
        padding.append((max(-start, 0), max(stop - limit, 0)))
    cut = channels[:, spans[0], spans[1]]
    if any(map(any, padding)):
        cut = np.pad(cut, padding, "edge")
    return kernels.redraw(list(cut), np.array([[*origin, spacing]] * len(cut)), *size)


class _LeanNetwork:
    def __init__(self, model: LeanModel) -> None:
        self.body = Network(model.content.tobytes())
        shape = SIDE // 2, WIDTH // 2
        self.mask_head = kernels.MaskHead(model.depthwise, model.pointwise, model.last, shape)


@lru_cache(maxsize=1)
def _idle_networks(model: LeanModel) -> LifoQueue[_LeanNetwork | None]:
    """A place for each core, which all clips and cameras share. None is a network that is yet to be made."""
    idle: LifoQueue[_LeanNetwork | None] = LifoQueue()
    for _ in range(os.cpu_count() or 1):
        idle.put(None)
    return idle


class Landmarker:
    """Outlines the one person in the middle of a square. Any thread may call it."""

    def __init__(self, model: LeanModel) -> None:
        self._model, self._idle = model, _idle_networks(model)

    def _run(self, picture: NDArray[np.uint8], mirrored: bool) -> tuple[Floats, float, Floats]:
        network = self._idle.get()
        try:
            network = network or _LeanNetwork(self._model)
            marks, presence, features = network.body(picture, mirrored=mirrored)
            return marks, float(presence[0]), network.mask_head(features)
        finally:
            self._idle.put(network)

    def __call__(self, rgb: NDArray[np.uint8], square: Square, mirrored: bool = False) -> Pose:
        """`rgb` is (3, H, W). The network is shown it `mirrored` if asked, and the answer is turned back."""
        marks, presence, logits = self._run(window(rgb, square, SIDE, WIDTH), mirrored)
        marks, direction = marks.reshape(-1, 5), -1 if mirrored else 1
        points = (marks[:, :2] / SIDE - 0.5) * (direction * square.side, square.side) + square[:2]
        body = Square.around(points[_MID_HIP], points[_CROWN])
        ankle_score = (1 + math.tanh(marks[ANKLES, _VISIBILITY].max() / 2)) / 2
        return Pose(square, presence, logits[:, ::direction], points[:_BODY_LANDMARKS], body, ankle_score)


class Detector:
    """Finds people by their faces and shoulders, so it misses small walkers and backs."""

    def __init__(self, model: bytes) -> None:
        self._model = model

    @cached_property
    def _network(self) -> Network:
        """A fixed camera never needs it."""
        return Network(self._model)

    def __call__(self, rgb: NDArray[np.uint8], square: Square) -> list[Square]:
        boxes, scores = self._network(window(rgb, square, _DETECTOR_SIDE), black=-1)
        anchors = np.concatenate(
            [
                ((np.indices((n, n))[::-1].reshape(2, -1).T + 0.5) / n).repeat(each, axis=0)
                for n, each in _ANCHOR_GRIDS
            ]
        )
        found: list[Square] = []
        for index in np.argsort(-scores[:, 0])[: min(np.count_nonzero(scores > _FACE_LOGIT), _MOST_FACES)]:
            hips, crown = (
                boxes[index, 4:8].reshape(2, 2) / _DETECTOR_SIDE + anchors[index] - 0.5
            ) * square.side + square[:2]
            body = Square.around(hips, crown)
            if all(
                abs(body.x - other.x) + abs(body.y - other.y) > _SAME_FACE * other.side for other in found
            ):
                found.append(body)
        return found
