"""Decode the frames of a video that are sound, and say which were not."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from .containers import BROADCAST, PICTURE_STREAMS, Video

# A file is cut short if it ends before this share of its promised length, less these seconds. Headers are
# seldom exact, so stricter limits call sound files damaged.
_PROMISED_SHARE, _SLACK_SECONDS = 0.98, 0.5
_SEAM_FRAMES = 4  # the most that a broadcast stream loses where it was cut or joined
_PACKETS_IN_FLIGHT = 64  # more than any decoder holds
_PACKETS_REMEMBERED = 2000  # more than lie between two key frames


class Picture(NamedTuple):
    """PyAV's frame, its number from 1, and its timestamp in seconds if it has one."""

    frame: Any
    number: int
    stamp: float | None


@dataclass
class Decoder:
    """Frames are predicted from earlier ones, so damage smears on until the next key frame.

    All those frames are left out, and `on_damage` is told of each such stretch.
    """

    video: Video
    on_damage: Callable[[str], None]
    is_camera: bool = False
    _end: float = 0.0  # of the packets so far, in seconds
    _broke_off: bool = False
    _recent_pts: deque[int] = field(default_factory=partial(deque, maxlen=_PACKETS_REMEMBERED))

    def __iter__(self) -> Iterator[Picture]:
        number = last_sound = last_damaged = 0
        last_pts = None
        for frame, stamp in self._frames():
            number += 1
            if frame is None:
                last_damaged = number
                continue
            if number > last_sound + 1:
                if not self._is_fresh_start(frame, number - last_damaged, last_sound > 0):
                    continue
                # A decoder that has lost a key frame drops what follows without a word.
                number = max(number, last_sound + self._packets_between(last_pts, frame.pts) + 1)
                if self._is_loss(last_sound + 1, number - 1):
                    self.on_damage(f"the video is damaged at {_frames(last_sound + 1, number - 1)}")
            last_sound, last_pts = number, frame.pts
            yield Picture(frame, number, stamp)
        if self.is_camera:
            return
        if shortfall := self._shortfall():
            self.on_damage(f"the video is damaged or cut short: {shortfall}")
        elif self._broke_off or self._is_loss(last_sound + 1, number):
            self.on_damage(f"the video is damaged or cut short after frame {last_sound}")

    @property
    def _format(self) -> str:
        return str(self.video.container.format.name)

    @property
    def _is_broadcast(self) -> bool:
        return self.is_camera or self._format in BROADCAST

    def _is_fresh_start(self, frame: Any, since_damage: int, has_begun: bool) -> bool:
        """Any key frame, but for one from before the damage that the decoder was still holding back."""
        if not frame.key_frame:
            return False
        opens_file = not self._is_broadcast and frame.pts == min(self._recent_pts, default=None)
        held_back = self.video.stream.codec_context.reorder_depth if has_begun or opens_file else 0
        return bool(since_damage > held_back)

    def _packets_between(self, start: int | None, end: int | None) -> int:
        if end is None:
            return 0
        return sum((start is None or start < pts) and pts < end for pts in set(self._recent_pts))

    def _is_loss(self, first: int, last: int) -> bool:
        if self._is_broadcast:
            return first > 1 and last - first >= _SEAM_FRAMES
        return last >= first

    def _frames(self) -> Iterator[tuple[Any, float | None]]:
        """Each frame and its stamp, in the order of showing. A damaged frame is None."""
        from av import FFmpegError

        codec = self.video.stream.codec_context
        # Each thread that works on a frame of its own delays the output by one.
        codec.thread_type = "SLICE" if self.is_camera else "AUTO"
        # AVI has no presentation times, so reordered frames get scrambled ones. Its packets' are in order.
        by_packet, stamped = self._format == "avi", self._format not in PICTURE_STREAMS
        stamps: deque[float] = deque()
        spoiled: deque[int | None] = deque(maxlen=_PACKETS_IN_FLIGHT)
        for packet in self._packets():
            if packet is not None and by_packet:
                stamps.append(float(packet.dts * packet.time_base))
            if packet is not None and packet.is_corrupt:
                spoiled.append(packet.pts)
            try:
                frames = codec.decode(packet)
            except FFmpegError:
                frames = [None]
            for frame in frames:
                stamp = stamps.popleft() if stamps else None
                if frame is None or frame.is_corrupt:
                    yield None, None
                elif frame.pts in spoiled:
                    spoiled.remove(frame.pts)
                    yield None, None
                else:
                    if stamped and stamp is None and frame.pts is not None:
                        stamp = float(frame.pts * self.video.stream.time_base)
                    yield frame, stamp

    def _packets(self) -> Iterator[Any]:
        """The video's packets as far as they can be read, then the None that empties the decoder."""
        from av import FFmpegError

        corrupt = False
        try:
            for packet in self.video.packets:
                if not packet.size:
                    continue
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    self._end = max(self._end, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream is self.video.stream:
                    corrupt = packet.is_corrupt
                    if packet.pts is not None and not packet.is_discard:
                        self._recent_pts.append(packet.pts)
                    yield packet
            self._broke_off = corrupt and not self._is_broadcast
        except (FFmpegError, OSError):
            self._broke_off = True
        yield None

    def _shortfall(self) -> str:
        """How much sooner the video ended than its header promised, if it did."""
        container, stream = self.video.container, self.video.stream
        # An edit list shortens the duration but not the number of frames, and only AVI's duration is a guess.
        if self._format == "avi":
            promised = float(stream.frames * stream.time_base)
        else:
            promised = (container.duration or 0) / 1e6
        if self._is_broadcast or self._end >= _PROMISED_SHARE * promised - _SLACK_SECONDS:
            return ""
        return f"it ends after {self._end:.1f} s of {promised:.1f}"


def _frames(first: int, last: int) -> str:
    return f"frame {first}" if first == last else f"frames {first}-{last}"
