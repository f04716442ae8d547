"""A clip of any kind to its walks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from statistics import median

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError
from ..settings import FRAME_RATE, Settings
from ..sources import limits
from ..sources.clips import Clip
from ..sources.frames import Frame
from ..sources.recordings import MaskBatch, open_recording
from ..sources.video import video_frames
from ..video.camera import CameraWatch
from ..video.figure import Figure, find_figures
from ..video.tracks import Tracker, figures_in, is_one_pass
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
    tracked: bool = False
    problems: list[tuple[str, str]] = field(default_factory=list)
    why_none: str = "no usable frame: each is empty, or the image edge cuts the figure"

    def __iter__(self) -> Iterator[Walk]:
        self.problems = list(self.clip.problems)
        if not self.clip.files:
            return
        recording = open_recording(self.clip, self.frame_rate, self.problems)
        if recording.pictures:
            yield from self._from_video(recording.pictures)
        elif recording.masks:
            yield from self._from_masks(recording.masks, recording.again)

    def _from_masks(
        self, batches: Iterator[MaskBatch], again: Callable[[], Iterator[MaskBatch]] | None
    ) -> Iterator[Walk]:
        """Most sequences of masks hold one pass by one person, and need no tracker."""
        if again:
            figures = self._largest_figures(batches)
            if self.cropped or is_one_pass(figures):
                if walk := normalise(figures, self.settings, cropped=self.cropped):
                    yield walk
                return
            batches = again()
        self.tracked, self.frames, tracker = True, 0, Tracker(of_masks=True)
        for batch in batches:
            for number, time, mask in zip(batch.numbers, batch.times.tolist(), batch.masks, strict=True):
                self.frames += 1
                if self.watch and not again:
                    self.watch(number, mask, mask > 127)
                yield from self._usable(
                    tracker.see(figures_in(mask, None, number, time, batch.zoom), time), CameraWatch(), ""
                )
        yield from self._usable(tracker.finish(), CameraWatch(), "")

    def _largest_figures(self, batches: Iterator[MaskBatch]) -> list[Figure]:
        figures, size = [], 0
        for batch in batches:
            for number, time, mask, figure in zip(
                batch.numbers, batch.times.tolist(), batch.masks, find_figures(batch.masks), strict=True
            ):
                figure.number, figure.time = number, time
                figures.append(figure)
                size += figure.crop.size
                if self.watch:
                    self.watch(number, mask, mask > 127)
            if size > limits.FIGURE_BYTES:
                raise UnreadableError(f"its figures are past the limit of {limits.mib(limits.FIGURE_BYTES)}")
        self.frames = len(figures)
        return figures

    def _from_video(self, frames: Iterator[Frame]) -> Iterator[Walk]:
        from ..video.background import Segmenter

        self.tracked = True
        opening = _opening(frames)
        self.why_none = (
            "no walker was found. The whole person must be in view, walking, and stand out from the scene"
        )
        if not opening:
            return
        scene = _opening(video_frames(self.clip.empty_scene)) if self.clip.empty_scene else opening
        if scene[0].planes.shape != opening[0].planes.shape:
            raise UnreadableError(f"the empty scene {self.clip.empty_scene} has another frame size")
        interval = (
            median(later.time - frame.time for frame, later in pairwise(opening)) if opening[1:] else 1.0
        )
        channels = 3 if any(frame.planes[1:].std() > 0.5 for frame in opening[::32]) else 1
        segmenter = Segmenter([frame.planes[:channels] for frame in scene])
        camera, tracker = CameraWatch(), Tracker()
        for frame in chain(_drained(opening), frames):
            number, time, planes = frame.number, frame.time, frame.planes
            self.frames += 1
            matte = segmenter.matte(planes[:channels], interval)
            mask = matte > 127
            camera.see(planes[0], mask, time)
            if self.watch:
                self.watch(number, planes[0], mask)
            yield from self._usable(
                tracker.see(figures_in(matte, planes[0], number, time, frame.zoom), time), camera
            )
        yield from self._usable(tracker.finish(), camera)
        if camera.share_moving() > 0.4:
            self.why_none = _MOVING_CAMERA
        elif tracker.saw_a_group:
            self.why_none = "the walkers are too close together to tell apart. Film one at a time"
        elif tracker.saw_no_crossing and self.why_none != _MOVING_CAMERA:
            self.why_none = _NO_CROSSING

    def _usable(
        self, passes: Iterator[list[Figure]], camera: CameraWatch, segmenter: str = "background"
    ) -> Iterator[Walk]:
        for figures in passes:
            walk = normalise(figures, self.settings, tracked=True, segmenter=segmenter)
            if camera.share_moving(figures[0].time, figures[-1].time) > 0.7:
                self.why_none = _MOVING_CAMERA
            elif walk and walk.seconds >= SHORTEST_PASS_SECONDS:
                yield walk
            elif walk:
                self.why_none = TOO_SHORT


def _opening(frames: Iterator[Frame]) -> list[Frame]:
    opening = []
    for frame in frames:
        frame.lighten()
        opening.append(frame)
        if frame.time - opening[0].time >= START_SECONDS:
            break
    return opening


def _drained(frames: list[Frame]) -> Iterator[Frame]:
    """Free each frame as it is used."""
    while frames:
        yield frames.pop(0)
