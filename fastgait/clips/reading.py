"""Whatever a caller gives as clips, to walks."""

import hashlib
import io
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError, UnreadableError
from ..settings import FRAME_RATE, PathLike, Settings, checked_rate
from ..sources import limits
from ..sources.addresses import refuse_address
from ..sources.clips import Clip, ClipFile
from ..sources.discover import absolute, find_clips
from ..walks.extract import Extraction, Preview
from ..walks.walk import Walk
from .segmenters import WORDS, Choice, SegmenterChoice

log = logging.getLogger("fastgait")
ClipLike = PathLike | NDArray[Any] | Walk | BinaryIO
Clips = ClipLike | Iterable[ClipLike]


@dataclass
class Reading:
    """One clip. Errors name it, and single frames that were skipped are added to `skipped`."""

    name: str
    source: Clip | Walk
    frame_rate: float = FRAME_RATE
    segmenter: Choice = field(default_factory=Choice)
    watch: Callable[[Preview], None] | None = None
    after_frame: Callable[[], None] | None = None
    skipped: list[tuple[str, str]] = field(default_factory=list)

    def digest(self) -> str:
        if isinstance(self.source, Walk):
            return hashlib.sha256(self.source.silhouettes.tobytes()).hexdigest()[:32]
        if self.source.is_live:
            raise FastgaitError("A stream can be identified but not enrolled. Save it to a file first.")
        return self.source.digest()

    def walks(self, settings: Settings) -> Iterator[Walk]:
        if isinstance(self.source, Walk):
            if self.source.settings not in (settings, Settings()):
                raise FastgaitError(f"{self.name} was normalised with other settings. Use the defaults.")
            yield self.source if self.source.settings == settings else replace(self.source, settings=settings)
            return
        segmenter = replace(self.segmenter, live=self.source.is_live)
        extraction = Extraction(self.source, settings, False, self.frame_rate, segmenter, self.watch)
        extraction.after_frame = partial(self._after_frame, extraction)
        found = False
        try:
            for walk in extraction:
                found = True
                yield walk
        except UnreadableError as error:
            raise UnreadableError(f"{self.name}: {error}.") from error
        if not found:
            raise self._why_none(extraction)
        self.report(extraction)

    def _after_frame(self, extraction: Extraction) -> None:
        if extraction.clip.is_live:
            self.report(extraction)
        if self.after_frame:
            self.after_frame()

    def _why_none(self, extraction: Extraction) -> FastgaitError:
        why = f"{WORDS[extraction.why_none]}. `fastgait inspect` shows what was seen."
        if not extraction.problems:
            return FastgaitError(f"{self.name}: {why}")
        file, cause = extraction.problems[0]
        if extraction.clip.kind == "video" and extraction.frames:
            return UnreadableError(f"{self.name}: {cause}. In what could be read, {why}")
        return UnreadableError(f"{file}: {cause}.")

    def report(self, extraction: Extraction) -> None:
        """Log what has been assumed or left out since the last call."""
        while extraction.remarks:
            log.info("%s: %s.", self.name, extraction.remarks.pop(0))
        while extraction.left_out:
            cause, first, last = extraction.left_out.popleft()
            why = WORDS[cause].partition(". ")[0]
            log.info("%s, frames %d-%d: left out, since %s.", self.name, first, last, why)
        for file, problem in extraction.problems:
            if extraction.clip.kind == "video":
                log.warning("%s: %s. The sound frames were used.", self.name, problem)
            else:
                log.warning("Skipped %s: %s.", file, problem)
            if len(self.skipped) < limits.FRAMES:
                self.skipped.append((file, problem))
        extraction.problems.clear()


def readings(
    clips: Clips,
    empty_scene: PathLike | None = None,
    frame_rate: float = FRAME_RATE,
    segmenter: Choice | None = None,
) -> Iterator[Reading]:
    """A folder or an archive gives each clip in it."""
    checked_rate(frame_rate)
    clips = listed(clips)
    for given in [*clips, empty_scene]:
        refuse_address(given)
    for number, given in enumerate(clips, 1):
        yield from named_readings(given, number, empty_scene, frame_rate, segmenter or Choice())


def named_readings(
    given: ClipLike, number: int, empty_scene: PathLike | None, frame_rate: float, segmenter: Choice
) -> Iterator[Reading]:
    """The clips in one of a caller's arguments. Its `number` names what has no name."""
    if isinstance(given, Walk):
        yield Reading(f"walk {number}", given)
        return
    for name, clip in _named(given, number):
        clip.empty_scene = Path(empty_scene) if empty_scene else None
        yield Reading(name, clip, frame_rate, segmenter)


def listed(clips: Clips) -> list[Any]:
    """One item for each clip, though a clip may itself be a list of frames."""
    if isinstance(clips, str | os.PathLike | np.ndarray | io.IOBase) or not isinstance(clips, Iterable):
        return [clips]
    items = list(clips)
    shapes = [item.shape for item in items if isinstance(item, np.ndarray)]
    are_frames = shapes and len(shapes) == len(items) and all(len(s) == 2 or s[2:] == (3,) for s in shapes)
    if are_frames and len(set(shapes)) > 1:
        raise FastgaitError("The frames of one clip must all have one size.")
    return [np.array(items)] if are_frames else items


def _named(given: Any, number: int) -> Iterator[tuple[str, Clip]]:
    if isinstance(given, np.ndarray):
        yield f"array {number}", Clip.of_array(f"array {number}", given)
        return
    if isinstance(given, io.BufferedIOBase | io.RawIOBase):
        yield "-", Clip("-", (), "video", [ClipFile("-", 0, given)])
        return
    if not isinstance(given, str | os.PathLike):
        raise FastgaitError(f"A clip is a path, an array of frames or a Walk, not {type(given).__name__}.")
    path = absolute(given)
    if path.is_fifo():
        yield str(given), Clip(str(given), (), "video", [ClipFile(str(given), 0, path)])
        return
    for clip, alone in find_clips(path):
        yield str(given) if alone else os.path.join(given, os.path.relpath(clip.name, path)), clip  # noqa: PTH118


def one_reading(
    clip: Clips,
    empty_scene: PathLike | None = None,
    frame_rate: float = FRAME_RATE,
    segmenter: Choice | None = None,
) -> Reading:
    found = readings(clip, empty_scene, frame_rate, segmenter)
    reading, another = next(found, None), next(found, None)
    if reading is None or another:
        raise FastgaitError(f"{clip} holds {'several clips' if another else 'no clip'}. Give one.")
    return reading


def read_walks(
    clip: ClipLike,
    *,
    empty_scene: PathLike | None = None,
    settings: Settings | None = None,
    frame_rate: float = FRAME_RATE,
    segmenter: SegmenterChoice = None,
) -> list[Walk]:
    """Each pass in one clip, in order.

    Args:
        clip: a video, a folder of frames, an array file, or an array (T, H, W) or RGB (T, H, W, 3).
        empty_scene: a video of the same scene with nobody in it.
        settings: how the figures are centred and weighted.
        frame_rate: of frames that carry no clock.
        segmenter: "person", "background", or your own function from an RGB frame to a mask. Default: person
            if its model is installed.

    Example:
        first, *others = fastgait.read_walks("walk1.mp4")
    """
    walks = one_reading(clip, empty_scene, frame_rate, Choice(segmenter)).walks(settings or Settings())
    return sorted(walks, key=lambda walk: walk.numbers[0])
