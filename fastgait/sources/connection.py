"""One connection to a camera, whose frames are received and decoded on threads of their own.

    receiver -> packets -> decoder -> frames -> whoever calls `stretches`

Neither queue may fall far behind the camera: late packets and late frames are dropped.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from queue import Empty, Queue
from statistics import fmean
from time import monotonic
from typing import Any

from ..errors import UnreadableError
from ..settings import FRAME_RATE
from .addresses import Address
from .containers import CONNECT_SECONDS, Video, camera_fault, opened_camera
from .decoding import Decoder, Picture
from .frames import Frame
from .video import Listener, frames_of

STALL_SECONDS = 5.0  # without a packet, after which the connection is given up
_KEY_FRAME_SECONDS = 30.0  # without a picture. Some cameras send key frames 10 s apart or more.
# After this long without a frame, the passes under way are ended. Less cuts passes at a network's hiccups,
# and more delays those that end as the camera stalls.
_LULL_SECONDS = 0.5
_HABIT_SECONDS = 15.0  # two lulls within this time show a camera that always sends in batches
_LULL_MARGIN = 1.5  # times such a camera's longest lull. More cuts fewer passes, and ends them later.
_POLL_SECONDS = 0.05  # between checks for a stop. Less answers sooner, and wakes more often.

# Larger queues ride out a longer stall, and cost memory and delay.
_LATE_PACKET_SECONDS, _MOST_PACKETS = 1.0, 256
_MOST_FRAMES, _MOST_PIXELS = 100, 150_000_000  # that wait to be segmented
# Once the waiting frames would take this long to work through, they are thinned: each further second
# puts so many seconds between those that are kept. Even gaps keep a track whole, where a long one cuts it.
_TOLERATED_SECONDS, _THINNING = 0.3, 0.2
# A caller that is quicker than the camera is catching up, as it must after learning the scene. It is allowed
# this backlog instead. More drops fewer frames, and gives names later meanwhile.
_CATCHING_UP_SECONDS = 2.0
_COSTS_REMEMBERED, _COSTS_IGNORED = 20, 3  # a few slow frames, as when kernels load, are soon made up for
_DELAYS_REMEMBERED = 250  # few enough that a camera's clock does not drift meanwhile


class LostError(UnreadableError):
    """The connection failed or ended."""


class Connection:
    """`check` is called while waiting, and may raise to end the wait.

    `frame_rate`, unless it is the default, times a stream that has no clock. Otherwise arrival does.
    """

    def __init__(
        self,
        address: Address,
        frame_rate: float,
        verify: bool,
        on_damage: Listener,
        check: Callable[[], None],
    ) -> None:
        self._address, self._frame_rate, self._verify = address, frame_rate, verify
        self._on_damage, self._check = on_damage, check
        self._packets: Queue[tuple[Any, float] | None] = Queue(_MOST_PACKETS)
        self._frames: Queue[tuple[Frame, float]] = Queue()
        self._closed = threading.Event()
        self._fault = ""  # only text leaves the threads, since PyAV's errors hold the whole address
        self._packets_dropped = self._frames_overflowed = self._frames_thinned = 0
        self._arrival = self._last_frame_at = monotonic()
        self._give_up_at = monotonic() + CONNECT_SECONDS
        self._lulls: deque[tuple[float, float]] = deque(maxlen=2)  # when each ended, and its length
        self._delays: deque[float] = deque(maxlen=_DELAYS_REMEMBERED)
        self._receiver = threading.Thread(target=self._receive, name=f"receive {address}", daemon=True)
        self._receiver.start()

    @property
    def dropped(self) -> int:
        """How many frames were left out to keep up."""
        return self._packets_dropped + self._frames_overflowed + self._frames_thinned

    @property
    def is_open(self) -> bool:
        """Even after `close`, since nothing can wake FFmpeg while it waits for the camera."""
        return self._receiver.is_alive()

    def close(self) -> None:
        self._closed.set()
        with suppress(Empty):
            while True:
                self._frames.get_nowait()

    def wall_clock(self, time: float) -> datetime:
        """When the frame with this `time` was taken, by the least delayed of its neighbours."""
        age = monotonic() - (time + min(self._delays))
        return (datetime.now(UTC) - timedelta(seconds=age)).astimezone()

    def stretches(self) -> Iterator[Iterator[Frame]]:
        """The frames between one lull and the next. It ends only by a LostError that says why."""
        while first := self._next_frame(_KEY_FRAME_SECONDS):
            self._delays.clear()
            yield self._stretch(first)
        if self._fault:
            raise LostError(self._fault)
        if monotonic() > self._give_up_at:
            raise LostError("the camera stalled" if self._delays else "the camera does not answer")
        raise LostError("the camera sends no picture that can be decoded")

    def _stretch(self, first: tuple[Frame, float]) -> Iterator[Frame]:
        waiting: tuple[Frame, float] | None = first
        kept = -float("inf")
        costs: deque[float] = deque(maxlen=_COSTS_REMEMBERED)  # the seconds that the caller spent on a frame
        times: deque[float] = deque(maxlen=_COSTS_REMEMBERED)
        while waiting:
            frame, arrival = waiting
            self._delays.append(arrival - frame.time)
            times.append(frame.time)
            cost = fmean(sorted(costs)[:-_COSTS_IGNORED] or [0.0])
            is_catching_up = cost * (len(times) - 1) < times[-1] - times[0]
            tolerated = _CATCHING_UP_SECONDS if is_catching_up else _TOLERATED_SECONDS
            if frame.time - kept >= _THINNING * (self._frames.qsize() * cost - tolerated):
                kept, began = frame.time, monotonic()
                yield frame
                costs.append(monotonic() - began)
            else:
                self._frames_thinned += 1
            waiting = self._next_frame(self._longest_lull())

    def _longest_lull(self) -> float:
        recent = [length for ended, length in self._lulls.copy() if monotonic() - ended < _HABIT_SECONDS]
        return _LULL_MARGIN * max(recent) if len(recent) > 1 else _LULL_SECONDS

    def _next_frame(self, patience: float) -> tuple[Frame, float] | None:
        """With the time at which it arrived. None if the last was `patience` ago, or no more will come."""
        while True:
            self._check()
            is_over = self._fault or monotonic() > min(self._give_up_at, self._last_frame_at + patience)
            with suppress(Empty):
                return self._frames.get(block=not is_over, timeout=_POLL_SECONDS)
            if is_over:
                return None

    def _receive(self) -> None:
        from av import FFmpegError
        from av.logging import Capture

        fault = "the connection dropped"
        # A program may have turned on FFmpeg's messages, which repeat the address.
        with Capture() as messages:
            try:
                with opened_camera(self._address, self._verify) as video, suppress(FFmpegError):
                    self._pass_packets_on(video, messages)
            except Exception as error:
                fault = camera_fault(error)
        self._fault = self._fault or fault

    def _pass_packets_on(self, video: Video, messages: list[Any]) -> None:
        queued = video._replace(packets=self._timely_packets())
        decoder = threading.Thread(target=self._decode, args=[queued], name=f"decode {self._address}")
        decoder.daemon = True
        decoder.start()
        try:
            for packet in video.packets:
                if self._closed.is_set() or self._fault:
                    break
                messages.clear()
                self._give_up_at = monotonic() + STALL_SECONDS
                self._packets.put((packet, monotonic()))
        finally:
            # The decoder uses the container, which must outlive it.
            self._packets.put(None)
            decoder.join()

    def _timely_packets(self) -> Iterator[Any]:
        """Frames are predicted from earlier ones, so dropping goes on until a key frame."""
        dropping = False
        for packet, arrival in iter(self._packets.get, None):
            self._arrival = arrival
            is_late = monotonic() - arrival > _LATE_PACKET_SECONDS
            dropping = is_late or (dropping and not packet.is_keyframe)
            if dropping:
                self._packets_dropped += 1
            elif not self._closed.is_set():
                yield packet

    def _decode(self, video: Video) -> None:
        try:
            pictures = map(self._stamped, Decoder(video, self._on_damage, is_camera=True))
            for frame in frames_of(video, pictures, self._frame_rate):
                self._hand_over(frame)
        except Exception as error:
            self._fault = camera_fault(error)
        # The receiver must never wait on a full queue.
        deque(video.packets, maxlen=0)

    def _stamped(self, picture: Picture) -> Picture:
        if picture.stamp is None and self._frame_rate == FRAME_RATE:
            return picture._replace(stamp=self._arrival)
        return picture

    def _hand_over(self, frame: Frame) -> None:
        now = monotonic()
        if now - self._last_frame_at > _LULL_SECONDS and self._delays:
            self._lulls.append((now, now - self._last_frame_at))
        self._last_frame_at = now
        if self._frames.qsize() >= min(_MOST_FRAMES, _MOST_PIXELS / (frame.size[0] * frame.size[1])):
            with suppress(Empty):
                self._frames.get_nowait()
                self._frames_overflowed += 1
        self._frames.put((frame, self._arrival))
