"""Keep one camera connected, and give its passes."""

import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from time import monotonic
from typing import Literal, NamedTuple

from ..errors import UnreadableError
from ..settings import Settings
from ..sources.addresses import Address
from ..sources.clips import Clip
from ..sources.connection import Connection, LostError
from ..text import counted
from ..walks.live import LiveExtraction
from ..walks.walk import Walk
from .reading import Reading

log = logging.getLogger("fastgait")
State = Literal["connecting", "live", "reconnecting", "failed", "stopped"]

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 15.0  # seconds before connecting again. Each failure doubles the wait.
_SOUND_SECONDS = 10.0  # a connection that lasted so long was no failure, and resets that wait
_MOST_CONNECTIONS = 4  # that a camera may keep open without sending video
_NOTICE_SECONDS = 60.0  # between notices of one kind. Less tells sooner, and fills the log.


class Pass(NamedTuple):
    """One walk, and where and when it was seen.

    Attributes:
        source: the clip's or the camera's name.
        walk: from a camera, its frame numbers and times count from the start of the connection.
        time: when a camera took its last frame, in the local time zone. None for a clip.
        connection: which of the camera's connections saw it, from 1, or 0 for a clip.
        clip: which of the clips it is in, from 1, or 0 for a camera. Two clips may have one name.
    """

    source: str
    walk: Walk
    time: datetime | None = None
    connection: int = 0
    clip: int = 0

    @property
    def track(self) -> tuple[str, int, int, int]:
        """Passes of one watch that share it are of one person, who was never out of sight."""
        return self.source, self.connection, self.clip, self.walk.track


class CameraStatus(NamedTuple):
    """`dropped` counts the frames that were left out to keep up. `problem` says why it is not live."""

    name: str
    state: State
    connections: int
    dropped: int
    problem: str


class StoppedError(Exception):
    """Unwinds whatever is reading, once it has been asked to stop."""


@dataclass
class Camera:
    """`reading` has its name and its options, and logs what its extraction leaves out."""

    address: Address
    reading: Reading
    verify: bool
    stopped: threading.Event
    _state: State = "connecting"
    _problem: str = ""
    _connections: int = 0  # that gave a picture
    _open: list[Connection] = field(default_factory=list)
    _dropped_before: int = 0  # by connections that have left `_open`
    _dropped_told: int = 0
    _noticed_at: dict[str, float] = field(default_factory=dict)

    def status(self) -> CameraStatus:
        state = "stopped" if self.stopped.is_set() and self._state != "failed" else self._state
        dropped = self._dropped_before + sum(connection.dropped for connection in self._open)
        return CameraStatus(self.reading.name, state, self._connections, dropped, self._problem)

    def passes(self, settings: Settings, check: Callable[[], None]) -> Iterator[Pass]:
        """Ends only when `check` raises. A first connection that fails is an error: it may be a typo."""
        reading = self.reading
        assert isinstance(reading.source, Clip)
        extraction = LiveExtraction(reading.source, settings, False, reading.frame_rate, reading.segmenter)

        def after_frame() -> None:
            check()
            self.report(extraction)

        extraction.after_frame = after_frame
        wait = _FIRST_WAIT
        while True:
            began, connections = monotonic(), self._connections
            try:
                yield from self._passes_of_one_connection(extraction, check)
            except LostError as error:
                self._lost(str(error))
            except UnreadableError as error:
                raise UnreadableError(f"{reading.name}: {error}.") from error
            if self._connections > connections and monotonic() - began > _SOUND_SECONDS:
                wait = _FIRST_WAIT
            self.stopped.wait(wait)
            check()
            wait = min(2 * wait, _LONGEST_WAIT)

    def fail(self, problem: str) -> None:
        self._state, self._problem = "failed", problem

    def _passes_of_one_connection(
        self, extraction: LiveExtraction, check: Callable[[], None]
    ) -> Iterator[Pass]:
        connection = self._connect(check)
        try:
            for frames in connection.stretches():
                self._is_live()
                for walk in extraction.walks_in(frames):
                    time = connection.wall_clock(float(walk.times[-1]))
                    yield Pass(self.reading.name, walk, time, self._connections)
                self.report(extraction)
        finally:
            connection.close()

    def _connect(self, check: Callable[[], None]) -> Connection:
        for ended in [connection for connection in self._open if not connection.is_open]:
            self._open = [connection for connection in self._open if connection is not ended]
            self._dropped_before += ended.dropped
        if len(self._open) >= _MOST_CONNECTIONS:
            raise LostError("the camera keeps its connections open, but sends no video")
        connection = Connection(self.address, self.reading.frame_rate, self.verify, self._damaged, check)
        self._open = [*self._open, connection]
        return connection

    def _is_live(self) -> None:
        if self._state != "live":
            log.info("%s: connected%s.", self.reading.name, " again" if self._connections else "")
            self._state, self._problem, self._connections = "live", "", self._connections + 1

    def _lost(self, problem: str) -> None:
        if not self._connections:
            raise UnreadableError(f"{self.reading.name}: {problem}.") from None
        if problem != self._problem:
            log.warning("%s: %s. Reconnecting.", self.reading.name, problem)
        self._state, self._problem = "reconnecting", problem

    def _damaged(self, cause: str) -> None:
        if self._is_time_for("damage"):
            log.warning("%s: %s. The sound frames were used.", self.reading.name, cause)

    def report(self, extraction: LiveExtraction) -> None:
        self.reading.report(extraction)
        dropped = self.status().dropped
        if dropped > self._dropped_told and self._is_time_for("dropping"):
            self._dropped_told = dropped
            log.info(
                "%s: dropping frames to keep up (%s so far).", self.reading.name, counted(dropped, "frame")
            )

    def _is_time_for(self, notice: str) -> bool:
        if notice in self._noticed_at and monotonic() - self._noticed_at[notice] < _NOTICE_SECONDS:
            return False
        self._noticed_at[notice] = monotonic()
        return True
