"""The passes in any mix of clips and cameras, as they end."""

import io
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from queue import Empty, Full, Queue
from time import monotonic
from typing import Any

from ..errors import FastgaitError
from ..settings import FRAME_RATE, PathLike, Settings, checked_rate
from ..sources.addresses import Address, is_address, refuse_address
from ..sources.clips import Clip
from .cameras import Camera, CameraStatus, Pass, StoppedError
from .reading import Clips, Reading, listed, named_readings
from .segmenters import Choice

_MOST_WAITING = 16  # passes. Then their cameras drop frames until the caller takes some.
_POLL_SECONDS = 0.05  # between checks for a stop. Less answers sooner, and wakes more often.
_UNWIND_SECONDS = 1.0  # for the threads to finish the frame that they are on


class Watch:
    """Iterate once, for each `Pass` as it ends. `stop` and `status` may be called from any thread.

    Each camera is read on its own thread, and connected again whenever it drops or stalls. Clips are read
    one after another, beside the cameras. With a camera, only `stop` or leaving the loop ends the watch.

    Args:
        sources: clips, and cameras' addresses as text.
        cameras: a name for each address, in order. Default: the address, without its secrets.
        settings, empty_scene, frame_rate, segmenter: as in `read_walks`.
        verify: whether an rtsps or https camera must show a trusted certificate.
        on_error: is handed, in the iterating thread, each clip that fails and each camera whose first
            connection does. The others go on. Default: raise it.

    Example:
        for seen in Watch(["rtsp://192.0.2.7/stream", "old.mp4"], cameras=["hall"]):
            print(seen.source, seen.time, len(seen.walk))
    """

    def __init__(
        self,
        sources: Clips,
        *,
        cameras: str | Sequence[str] = (),
        settings: Settings | None = None,
        empty_scene: PathLike | None = None,
        frame_rate: float = FRAME_RATE,
        segmenter: Choice | None = None,
        verify: bool = True,
        on_error: Callable[[FastgaitError], None] | None = None,
    ) -> None:
        checked_rate(frame_rate)
        refuse_address(empty_scene)
        self.skipped: list[tuple[str, str]] = []  # the file and cause of each frame that clips lost
        self._settings, self._on_error = settings or Settings(), on_error
        self._options = empty_scene, frame_rate, segmenter or Choice()
        self._stopped = threading.Event()
        given = list(enumerate(listed(sources), 1))
        self._clips = [(number, source) for number, source in given if not is_address(source)]
        addresses = [Address(source) for _, source in given if is_address(source)]
        if addresses and any(isinstance(source, io.IOBase) for _, source in self._clips):
            raise FastgaitError("A piped stream cannot be read beside cameras. Give one or the other.")
        self._cameras = [
            Camera(address, self._camera_reading(name), verify, self._stopped)
            for address, name in zip(addresses, _names(addresses, cameras), strict=True)
        ]

    def stop(self) -> None:
        """End the iteration at once. Passes that are under way are lost."""
        self._stopped.set()

    def status(self) -> list[CameraStatus]:
        """Of each camera, in the order given."""
        return [camera.status() for camera in self._cameras]

    def __iter__(self) -> Iterator[Pass]:
        try:
            for found in self._merged() if self._cameras else self._in_clips():
                if isinstance(found, Pass):
                    yield found
                elif self._on_error and isinstance(found, FastgaitError):
                    self._on_error(found)
                else:
                    raise found
        except StoppedError:
            pass
        finally:
            self.stop()

    def _check(self) -> None:
        if self._stopped.is_set():
            raise StoppedError

    def _camera_reading(self, name: str) -> Reading:
        empty_scene, frame_rate, segmenter = self._options
        clip = Clip(name, (), "camera", empty_scene=Path(empty_scene) if empty_scene else None)
        return Reading(name, clip, frame_rate, replace(segmenter, live=True))

    def _in_clips(self) -> Iterator[Pass | Exception]:
        places = count(1)
        for number, given in self._clips:
            try:
                for reading in named_readings(given, number, *self._options):
                    yield from self._in_clip(reading, next(places))
            except FastgaitError as error:
                yield error

    def _in_clip(self, reading: Reading, place: int) -> Iterator[Pass | Exception]:
        self._check()
        reading.after_frame, reading.skipped = self._check, self.skipped
        try:
            for walk in reading.walks(self._settings):
                yield Pass(reading.name, walk, clip=place)
        except FastgaitError as error:
            yield error

    def _in_camera(self, camera: Camera) -> Iterator[Pass | Exception]:
        try:
            yield from camera.passes(self._settings, self._check)
        except FastgaitError as error:
            camera.fail(str(error))
            yield error

    def _merged(self) -> Iterator[Pass | Exception]:
        waiting: Queue[Pass | Exception] = Queue(_MOST_WAITING)
        threads = [
            threading.Thread(target=self._feed, args=[found, waiting], name="watch", daemon=True)
            for found in [self._in_clips(), *map(self._in_camera, self._cameras)]
        ]
        try:
            for thread in threads:
                thread.start()
            while any(thread.is_alive() for thread in threads) or not waiting.empty():
                self._check()
                if found := _taken_from(waiting):
                    yield found
        finally:
            self.stop()
            deadline = monotonic() + _UNWIND_SECONDS
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(max(deadline - monotonic(), 0))

    def _feed(self, found: Iterator[Pass | Exception], waiting: Queue[Pass | Exception]) -> None:
        with suppress(StoppedError):
            try:
                for one in found:
                    self._put(one, waiting)
            except Exception as error:
                self._put(error, waiting)

    def _put(self, found: Pass | Exception, waiting: Queue[Pass | Exception]) -> None:
        while True:
            self._check()
            with suppress(Full):
                return waiting.put(found, timeout=_POLL_SECONDS)


def _taken_from(queue: Queue[Any]) -> Any:
    with suppress(Empty):
        return queue.get(timeout=_POLL_SECONDS)
    return None


def _names(addresses: list[Address], given: str | Sequence[str]) -> list[str]:
    names = [name.strip() for name in ([given] if isinstance(given, str) else given)]
    if not names:
        # Cameras behind one recorder may differ only in the query, which is not shown.
        shown = list(map(str, addresses))
        return [f"{name} #{place}" if shown.count(name) > 1 else name for place, name in enumerate(shown, 1)]
    if len(names) != len(addresses):
        raise FastgaitError(f"Give one camera name for each address: {len(addresses)}, not {len(names)}.")
    if len(set(names)) < len(names) or not all(names) or any(map(is_address, names)):
        raise FastgaitError("Each camera needs a name of its own, which is not an address.")
    return names
