"""What a gallery says of a pass, and of the clips that it holds."""

import pickle
import uuid
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib as zlib

from ..recognition.naming import Candidate
from ..walks.walk import Walk

# Each names 45 degrees of the camera's view of the walker, from the face round to the back.
DIRECTIONS = "toward", "diagonally toward", "across", "diagonally away", "away"


def direction_of(view: float) -> str:
    return DIRECTIONS[round(view / 45)]


class PackedWalk:
    """A walk without its grey figures, at a twentieth of its size, so that many results can be kept."""

    def __init__(self, walk: Walk) -> None:
        fields = {name: value for name, value in vars(walk).items() if name not in ("grey", "_shared")}
        self._data = zlib.compress(pickle.dumps(fields), 1)

    def unpacked(self) -> Walk:
        return Walk(**pickle.loads(zlib.decompress(self._data)))


@dataclass
class Identification:
    """What `Gallery.identify` says of one pass.

    Attributes:
        clip: its name, or the camera's.
        frames, seconds: the pass's first and last frame, counted from 1, and their times. A camera's count
            from the start of its connection.
        match: the name, or None unless someone is close enough.
        confidence: the chance that the first candidate is right, from 0 to 1. None where it cannot be told.
        reason: why there is no name.
        candidates: the nearest people, as (name, distance).
        threshold: the largest distance that gives a name.
        direction: "toward" the camera, "diagonally toward", "across", "diagonally away" or "away".
        boxes: each frame's number, left, top, right and bottom.
        id: no other result has it.
        camera, time: the camera's name, and when the pass ended, in the local time zone. None for a clip.
    """

    clip: str
    frames: tuple[int, int]
    match: str | None
    candidates: list[Candidate]
    threshold: float | None
    reason: str = ""
    seconds: tuple[float, float] = (0.0, 0.0)
    boxes: list[list[int]] = field(default_factory=list, repr=False)
    confidence: float | None = None
    direction: str = ""
    id: str = field(default_factory=lambda: uuid.uuid4().hex, compare=False)
    camera: str | None = None
    time: datetime | None = None

    __slots__ = ("__dict__", "_walk")  # so that `vars` and `asdict` give plain values alone

    @classmethod
    def of(cls, clip: str, walk: Walk, **findings: Any) -> "Identification":
        boxes = (
            []
            if walk.boxes is None
            else np.column_stack([walk.numbers, walk.boxes.round()]).astype(int).tolist()
        )
        frames, seconds = (
            (int(walk.numbers[0]), int(walk.numbers[-1])),
            (float(walk.times[0]), float(walk.times[-1])),
        )
        result = cls(clip, frames, seconds=seconds, boxes=boxes, **findings)
        object.__setattr__(result, "_walk", PackedWalk(walk))
        return result

    @property
    def walk(self) -> Walk:
        """The pass's silhouettes. They are in memory alone, until the result is enrolled."""
        packed: PackedWalk = object.__getattribute__(self, "_walk")
        return packed.unpacked()

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {
            "candidates": [candidate._asdict() for candidate in self.candidates],
            "time": self.time.isoformat(timespec="milliseconds") if self.time else None,
        }


class EnrolledClip(NamedTuple):
    """`clip` is the end of its path, and `passes` the first and last frame of each."""

    id: str
    clip: str
    passes: list[tuple[int, int]]
