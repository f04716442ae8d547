"""A clip of any kind to its walks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from statistics import median

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError
from ..settings import FRAME_RATE, Settings
from ..sources import limits
from ..sources.clips import Clip
from ..sources.silhouettes import are_pictures, silhouette_batches
from ..sources.video import VideoFrame, array_frames, video_frames
from ..video.camera import CameraWatch
from ..video.figure import Figure, find_figures
from ..video.tracks import Tracker, figures_in
from .normalise import normalise
from .walk import Walk

START_SECONDS = 8.0
SHORTEST_PASS_SECONDS = 0.6
TOO_SHORT = "the walk is too short. Film at least three steps with the whole person in view"
_MOVING_CAMERA = "the camera is moving. Film from a tripod or another fixed place"
_NO_CROSSING = (
    "no walker crosses the view: whoever moves stays in place, or walks toward the camera or away from it. "
    "Film from the side, or add a clip of the empty scene"
)
Watcher = Callable[[int, NDArray[np.uint8], NDArray[np.bool_]], None]  # frame number, brightness, mask


@dataclass
class Extraction:
    """Iterate to get the walks; afterwards the other fields say what was left out, and why."""

    clip: Clip
    settings: Settings
    cropped: bool = False
    frame_rate: float = FRAME_RATE
    watch: Watcher | None = None
    frames: int = 0
    problems: list[tuple[str, str]] = field(default_factory=list)
    why_none: str = "no usable frame: each is empty, or the image edge cuts the figure"

    def __iter__(self) -> Iterator[Walk]:
        self.problems = list(self.clip.problems)
        if not self.clip.files:
            return
        content = self.clip.files[0][2]
        if self.clip.kind == "video":
            yield from self._from_video(video_frames(content))
        elif self.clip.kind == "array" and are_pictures(content):
            yield from self._from_video(array_frames(content, self.frame_rate))
        else:
            yield from self._from_silhouettes()

    def _from_silhouettes(self) -> Iterator[Walk]:
        figures: list[Figure] = []
        size = 0
        for numbers, frames in silhouette_batches(self.clip, self.problems):
            for number, frame, figure in zip(numbers, frames, find_figures(frames), strict=True):
                figure.number = number
                figures.append(figure)
                size += figure.crop.size
                if self.watch:
                    self.watch(number, frame, frame > 127)
            if size > limits.FIGURE_BYTES:
                raise UnreadableError(f"its figures are past the limit of {limits.mib(limits.FIGURE_BYTES)}")
        self.frames = len(figures)
        # Frames numbered 10, 20, 30 have no gaps; a handful numbered 4, 9, 30 do.
        steps = [later.number - figure.number for figure, later in pairwise(figures)]
        unit = min(steps) if steps and median(steps) < 1.5 * min(steps) else 1
        for figure in figures:
            figure.time = (figure.number - figures[0].number) / unit / self.frame_rate
        resized = len({figure.frame_shape for figure in figures}) > 1
        cropped = self.cropped or resized or self.clip.kind == "pickle"
        if walk := normalise(figures, 1 / self.frame_rate, self.settings, cropped=cropped):
            yield walk

    def _from_video(self, frames: Iterator[VideoFrame]) -> Iterator[Walk]:
        from ..video.background import Segmenter

        opening = _opening(frames)
        scene = _opening(video_frames(self.clip.empty_scene)) if self.clip.empty_scene else opening
        if scene[0].planes.shape != opening[0].planes.shape:
            raise UnreadableError(f"the empty scene {self.clip.empty_scene} has another frame size")
        interval = (
            median(later.time - frame.time for frame, later in pairwise(opening)) if opening[1:] else 1.0
        )
        channels = 3 if any(frame.planes[1:].std() > 0.5 for frame in opening[::32]) else 1
        segmenter = Segmenter([frame.planes[:channels] for frame in scene])
        camera, tracker = CameraWatch(), Tracker()
        self.why_none = (
            "no walker was found. The whole person must be in view, walking, and stand out from the scene"
        )
        for number, time, planes in chain(_drained(opening), frames):
            self.frames += 1
            matte = segmenter.matte(planes[:channels], interval)
            mask = matte > 127
            camera.see(planes[0], mask, time)
            if self.watch:
                self.watch(number, planes[0], mask)
            yield from self._usable(
                tracker.see(figures_in(matte, planes[0], number, time), time), interval, camera
            )
        yield from self._usable(tracker.finish(), interval, camera)
        if camera.share_moving() > 0.4:
            self.why_none = _MOVING_CAMERA
        elif tracker.saw_a_group:
            self.why_none = "the walkers are too close together to tell apart. Film one at a time"
        elif tracker.saw_no_crossing and self.why_none != _MOVING_CAMERA:
            self.why_none = _NO_CROSSING

    def _usable(self, passes: Iterable[list[Figure]], interval: float, camera: CameraWatch) -> Iterator[Walk]:
        for figures in passes:
            walk = normalise(figures, interval, self.settings, tracked=True)
            if camera.share_moving(figures[0].time, figures[-1].time) > 0.7:
                self.why_none = _MOVING_CAMERA
            elif walk and len(walk) * interval >= SHORTEST_PASS_SECONDS:
                yield walk
            elif walk:
                self.why_none = TOO_SHORT


def _opening(frames: Iterator[VideoFrame]) -> list[VideoFrame]:
    opening = []
    for frame in frames:
        opening.append(frame)
        if frame.time - opening[0].time >= START_SECONDS:
            break
    return opening


def _drained(frames: list[VideoFrame]) -> Iterator[VideoFrame]:
    """Free each frame as it is used."""
    while frames:
        yield frames.pop(0)
