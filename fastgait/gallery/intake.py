"""Feed a review from recordings, cameras and uploads, and say how each is doing."""

import logging
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from ..clips.cameras import StoppedError
from ..clips.reading import Reading, readings
from ..clips.segmenters import Choice, SegmenterChoice
from ..clips.watching import Watch
from ..errors import FastgaitError
from ..settings import FRAME_RATE, GALLERY_SETTINGS, PathLike
from ..sources.addresses import is_address, refuse_address
from ..sources.clips import Clip, ClipFile
from ..text import storable
from .review import Review

log = logging.getLogger("fastgait")
_PROBLEMS_KEPT = 10
_REFRESH_SECONDS = 0.5
_LONGEST_LABEL = 200


class Intake:
    """`sources` and the options are as in `Watch`. Sources are read on threads, from `start` to `stop`."""

    def __init__(
        self,
        review: Review,
        sources: Sequence[str] = (),
        *,
        cameras: Sequence[str] = (),
        empty_scene: PathLike | None = None,
        frame_rate: float = FRAME_RATE,
        segmenter: SegmenterChoice = None,
        verify: bool = True,
    ) -> None:
        self.review, self.stopped = review, threading.Event()
        self._empty_scene, self._frame_rate, self._segmenter = empty_scene, frame_rate, segmenter
        self._clips = [source for source in sources if not is_address(source)]
        for path in [*self._clips, *([empty_scene] if empty_scene else [])]:
            refuse_address(path)
            if not Path(path).exists():
                raise FastgaitError(f"{path} does not exist.")
        self._watch = Watch(
            [source for source in sources if is_address(source)],
            cameras=cameras,
            settings=GALLERY_SETTINGS,
            empty_scene=empty_scene,
            frame_rate=frame_rate,
            segmenter=self._choice(),
            verify=verify,
            on_error=self._note,
        )
        self._reading: dict[str, dict[str, Any]] = {}
        self._problems: deque[str] = deque(maxlen=_PROBLEMS_KEPT)
        self._threads = [
            threading.Thread(target=self._run, args=[job], name="intake", daemon=True)
            for job in (self._read_clips, self._read_cameras, self._keep_fresh)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self.stopped.set()
        self._watch.stop()

    def join(self, seconds: float) -> None:
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(seconds)

    def status(self) -> dict[str, Any]:
        """It takes no lock. Cameras appear by their names, which hold no secret."""
        return {
            "cameras": [camera._asdict() for camera in self._watch.status()],
            "reading": [dict(progress) for progress in list(self._reading.values())],
            "problems": [*self._problems, *filter(None, [self.review.problem])],
        }

    def identify(self, name: str, video: bytes) -> dict[str, Any]:
        """Judge and hold each pass of an uploaded video."""
        reading = self._uploaded(name, video)
        results = sorted(self._judged(reading), key=lambda result: result["frames"])
        return {"results": results, "skipped": reading.skipped}

    def enroll(self, person: str, name: str, video: bytes, force: bool) -> dict[str, Any]:
        """Enrol every pass of an uploaded video."""
        reading = self._uploaded(name, video)
        with self._in_progress(reading):
            return {"added": self.review.enroll(person, reading, force), "skipped": reading.skipped}

    def _choice(self) -> Choice:
        return self.review.gallery.segmenter_choice(self._segmenter)

    def _uploaded(self, name: str, video: bytes) -> Reading:
        """The name is a label alone. Bytes are only ever decoded as one video, never as a playlist."""
        if is_address(name):
            raise FastgaitError("Send a video's bytes. Only the command line can give a camera's address.")
        name = storable(PurePath(name).name[-_LONGEST_LABEL:].replace("\0", "")) or "upload"
        return Reading(
            name, Clip(name, (), "video", [ClipFile(name, 0, video)]), self._frame_rate, self._choice()
        )

    @contextmanager
    def _in_progress(self, reading: Reading) -> Iterator[str]:
        key = uuid.uuid4().hex
        progress = self._reading[key] = {"clip": reading.name, "frames": 0}

        def after_frame() -> None:
            if self.stopped.is_set():
                raise StoppedError
            progress["frames"] += 1

        reading.after_frame = after_frame
        try:
            yield key
        finally:
            del self._reading[key]

    def _judged(self, reading: Reading) -> Iterator[dict[str, Any]]:
        with self._in_progress(reading) as recording:
            for walk in reading.walks(GALLERY_SETTINGS):
                yield self.review.add(reading.name, walk, recording)

    def _read_clips(self) -> None:
        for clip in self._clips:
            with self._noting_errors():
                for reading in readings(clip, self._empty_scene, self._frame_rate, self._choice()):
                    with self._noting_errors():
                        deque(self._judged(reading), maxlen=0)
                    if reading.skipped:
                        self._problems.append("{}: {}.".format(*reading.skipped[0]))

    def _read_cameras(self) -> None:
        for seen in self._watch:
            self.review.add(seen.source, seen.walk, f"{seen.connection} {seen.source}", seen.time)

    def _keep_fresh(self) -> None:
        while not self.stopped.wait(_REFRESH_SECONDS):
            self.review.refresh()

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except FastgaitError as error:
            self._note(error)

    def _note(self, error: FastgaitError) -> None:
        log.warning("%s", error)
        self._problems.append(str(error))

    def _run(self, job: Callable[[], None]) -> None:
        try:
            with suppress(StoppedError):
                job()
        except Exception:
            self._problems.append("Reading has stopped on an unexpected error. The terminal shows it.")
            raise
