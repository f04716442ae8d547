"""Choose a segmenter, and put into words why it found no walk."""

import functools
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import FastgaitError
from ..settings import SegmenterName
from ..sources.frames import Frame
from ..store import models
from ..video.background import BackgroundSegmenter
from ..video.causes import Cause
from ..video.person import PersonSegmenter
from ..video.runtime import NO_RUNTIME, has_runtime
from ..video.segmenter import FunctionSegmenter, Segmenter
from .networks import person_networks

SegmenterChoice = SegmenterName | Callable[[NDArray[np.uint8]], ArrayLike] | None

WORDS = {
    Cause.NOBODY: "no walker was found. The whole person must be in view, and stand out from the scene",
    Cause.NO_USABLE_FRAME: "no usable frame: each is empty, or the image edge cuts the figure",
    Cause.NO_CROSSING: (
        "no walker crosses the view: whoever moves stays in place, "
        "or walks toward the camera or away from it. "
        "Film from the side, or add a clip of the empty scene"
    ),
    Cause.STANDING: "the person is not walking. Film at least three steps",
    Cause.TOO_SHORT: "the walk is too short. Film at least three steps with the whole person in view",
    Cause.CUT_OFF: "the edge of the picture cuts the walker. Film the whole person, from head to feet",
    Cause.HIDDEN: "the walker's legs are hidden. Film with nothing in front of them",
    Cause.TOO_CLOSE: "the walkers are too close together to tell apart. Film one at a time",
    Cause.MOVING_CAMERA: "the camera is moving. Film from a fixed place, or use the person segmenter",
    Cause.NOT_UPRIGHT: (
        "the picture was sideways, upside down or stretched until the first walker showed that. "
        "A stream is put right only from there on, so save it to a file"
    ),
}


def default_segmenter() -> SegmenterName:
    return "person" if models.are_installed() and has_runtime() else "background"


@functools.cache
def _say_once(message: str) -> None:
    logging.getLogger("fastgait").info(message)


@dataclass(frozen=True)
class Choice:
    """Makes a segmenter for each clip that needs one. `notice` is logged when the first is made."""

    chosen: SegmenterChoice = None
    for_drawing: bool = False
    notice: str = ""
    live: bool = False  # someone waits for each pass

    def __post_init__(self) -> None:
        if not (self.chosen is None or callable(self.chosen) or self.chosen in get_args(SegmenterName)):
            raise FastgaitError(
                f"The segmenter must be 'person', 'background' or a function, not {self.chosen!r}."
            )

    def __call__(self, empty_scene: Iterable[Frame] | None) -> Segmenter:
        if self.notice:
            _say_once(self.notice)
        if callable(self.chosen):
            return FunctionSegmenter(self.chosen)
        if (self.chosen or default_segmenter()) == PersonSegmenter.name:
            return PersonSegmenter(*person_networks(), empty_scene, self.live)
        if not self.chosen:
            advice = "Run `fastgait models install` once for a much better one."
            _say_once(f"Using the background segmenter. {advice if has_runtime() else NO_RUNTIME}")
        return BackgroundSegmenter(empty_scene, keep_detail=self.for_drawing)
