"""MediaPipe's two BlazePose networks, run through LiteRT (Bazarevsky et al., arXiv:2006.10204)."""

import importlib.util
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..errors import FastgaitError

Floats = NDArray[np.float32]

NO_RUNTIME = (
    "The person segmenter runs on LiteRT, which is not installed. It has no wheel for Intel Macs, musl Linux "
    "or the very newest Pythons; anywhere else, run `pip install ai-edge-litert`."
)
_STANDARD_ERROR = threading.Lock()
SIDE = 256  # of the landmark network's input and mask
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
_NEAR_ACROSS, _NEAR_DOWN, _NEAR_SIDES = 0.12, 0.25, (0.6, 1.6)
_TURNING_SHOULDERS = 0.35, 0.65  # their width over the torso's length, from the side and from the front
_FACE_LOGIT, _MOST_FACES = -0.5, 30  # the threshold is lenient, since the other network checks each face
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
    logits: Floats  # (SIDE, SIDE), positive on the person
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


def window(channels: NDArray[np.uint8], square: Square, side: int) -> NDArray[np.uint8]:
    """A square of a (channels, H, W) image at a new size. Past the image, its edge is repeated."""
    spacing = square.side / side
    reach = square.side / 2 + spacing + 2
    rows, columns = (
        np.arange(int(middle - reach), int(middle + reach) + 1) for middle in (square.y, square.x)
    )
    cut = channels[:, max(rows[0], 0) : max(rows[-1] + 1, 1), max(columns[0], 0) : max(columns[-1] + 1, 1)]
    if cut.shape[1:] != (len(rows), len(columns)):
        cut = channels.take(rows, axis=1, mode="clip").take(columns, axis=2, mode="clip")
    corner = spacing / 2 - square.side / 2 - 0.5
    placement = square.y + corner - rows[0], square.x + corner - columns[0], spacing
    return kernels.redraw(list(cut), np.tile(placement, (len(cut), 1)), side, side)


def has_runtime() -> bool:
    return importlib.util.find_spec("ai_edge_litert") is not None


@contextmanager
def _without_banner() -> Iterator[None]:
    """LiteRT announces its CPU delegate on the process's standard error, and has no switch for that."""
    with _STANDARD_ERROR, Path(os.devnull).open("wb") as nowhere:
        kept = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)
            os.close(kept)


class _Network:
    def __init__(self, model: bytes) -> None:
        try:
            from ai_edge_litert.interpreter import Interpreter
        except (ImportError, OSError) as error:
            raise FastgaitError(
                f"The person segmenter runs on LiteRT, which does not load here ({error}). "
                "Install ai-edge-litert again, or use the background segmenter."
            ) from error

        # A build's workers already have a core each.
        alone = threading.current_thread() is threading.main_thread()
        self._interpreter = Interpreter(model_content=model, num_threads=min(1 + alone, os.cpu_count() or 1))
        with _without_banner():
            self._interpreter.allocate_tensors()
        self._input = self._interpreter.tensor(self._interpreter.get_input_details()[0]["index"])
        self._outputs = [details["index"] for details in self._interpreter.get_output_details()]

    def run(self, channels: NDArray[np.uint8], low: float, outputs: int) -> list[Floats]:
        """The input is scaled to lie between `low` and 1."""
        for index in range(3):
            self._input()[0, :, :, index] = channels[index] * np.float32((1 - low) / 255) + np.float32(low)
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index)[0] for index in self._outputs[:outputs]]


class Landmarker(_Network):
    """Outlines the one person in the middle of a square."""

    def __call__(self, rgb: NDArray[np.uint8], square: Square, mirrored: bool = False) -> Pose:
        """`rgb` is (3, H, W). The network is shown it `mirrored` if asked, and the answer is turned back."""
        flip = slice(None, None, -1 if mirrored else 1)
        marks, presence, logits = self.run(window(rgb, square, SIDE)[:, :, flip], 0, 3)
        marks = marks.reshape(-1, 5)
        points = (marks[:, :2] / SIDE - 0.5) * (flip.step * square.side, square.side) + square[:2]
        body = Square.around(points[_MID_HIP], points[_CROWN])
        ankle_score = (1 + math.tanh(marks[ANKLES, _VISIBILITY].max() / 2)) / 2
        return Pose(
            square, float(presence[0]), logits[:, flip, 0], points[:_BODY_LANDMARKS], body, ankle_score
        )


class Detector(_Network):
    """Finds people by their faces and shoulders, so it misses small walkers and backs."""

    def __call__(self, rgb: NDArray[np.uint8], square: Square) -> list[Square]:
        boxes, scores = self.run(window(rgb, square, _DETECTOR_SIDE), -1, 2)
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
