"""When each frame of a video was taken, whether its timestamps are sound, bunched or missing."""

from collections import deque
from collections.abc import Iterable, Iterator
from statistics import median
from typing import Any

from .decoding import Picture

_LONGEST_PAUSE = 600.0  # seconds. A longer jump is a clock that was reset.
_BURST_STEP = 1 / 80  # frames stamped closer than this came in one burst, or from a high-speed camera
_FASTEST_CAMERA = 400.0  # frames a second that are believed unless the container's own average says more
_LONGEST_BURST, _PIXELS_HELD = 64, 150_000_000  # a burst waits in memory for its end
_MOST_CHANGE = 3.0  # of a camera's own rate. More is a real pause, or a backlog that is catching up.
_INTERVALS_REMEMBERED = 15  # for that rate. More ride out jitter, and follow a real change later.

Step = tuple[Picture, float | None]  # with the seconds since the picture before, if its stamp tells


class Clock:
    """Gives pictures their times in seconds from the first.

    A recorder that stamps frames as they arrive gives those that the network held up nearly one stamp. Such
    a burst is spread evenly over the wait before it. `frame_rate` serves where the video names none, and
    `assumed` then says so.
    """

    def __init__(self, stream: Any, frame_rate: float) -> None:
        self._stream, self._frame_rate = stream, frame_rate
        self._intervals: deque[float] = deque(maxlen=_INTERVALS_REMEMBERED)
        self.assumed = False

    def timed(self, pictures: Iterable[Picture]) -> Iterator[tuple[Picture, float]]:
        time, number = 0.0, None
        for picture, step in self._evened(_steps(pictures)):
            if number is not None:
                if step is not None and step > 0:
                    time += step
                else:
                    time += (picture.number - number) * self._usual_interval(picture)
            number = picture.number
            yield picture, time

    def _usual_interval(self, picture: Picture) -> float:
        if self._intervals:
            return median(self._intervals)
        # Some encoders give the ticks of their clock as the rate. Without stamps, FFmpeg invents an average.
        average = None if picture.stamp is None else self._stream.average_rate
        for rate in (self._stream.codec_context.framerate, average):
            if rate and float(rate) < _FASTEST_CAMERA:
                return 1 / float(rate)
        self.assumed = True
        return 1 / self._frame_rate

    def _evened(self, steps: Iterator[Step]) -> Iterator[Step]:
        burst: list[Step] = []
        endless = believed = False
        for picture, step in steps:
            if step is None or step >= _BURST_STEP:
                yield from self._spread(burst, step)
                burst, endless = [], False
            if endless:
                yield picture, step if believed else None
                continue
            burst.append((picture, step))
            if len(burst) > min(_LONGEST_BURST, _PIXELS_HELD / (picture.frame.width * picture.frame.height)):
                endless, believed = True, self._is_high_speed(burst)
                yield from burst if believed else ((held, None) for held, _ in burst)
                burst = []
        yield from self._spread(burst, None)

    def _is_high_speed(self, burst: list[Step]) -> bool:
        average = float(self._stream.average_rate) if self._stream.average_rate else 0.0
        is_known = len(self._intervals) == self._intervals.maxlen
        fastest = max(_MOST_CHANGE / median(self._intervals) if is_known else _FASTEST_CAMERA, 2 * average)
        return _length(burst) * fastest > len(burst) - 1

    def _spread(self, burst: list[Step], next_wait: float | None) -> list[Step]:
        if not burst:
            return []
        # The first burst has no wait before it, so the one after it stands in.
        first, wait = burst[0]
        if wait is None and len(burst) > 1:
            wait = next_wait
        if wait is None:
            return burst if self._is_high_speed(burst) else [(picture, None) for picture, _ in burst]
        interval = (wait + _length(burst)) / len(burst)
        if len(burst) > 1 and self._intervals and interval > _MOST_CHANGE * median(self._intervals):
            wait -= (len(burst) - 1) * median(self._intervals) - _length(burst)
            spread = [(first, wait), *((picture, median(self._intervals)) for picture, _ in burst[1:])]
        else:
            spread = [(picture, interval) for picture, _ in burst]
        self._intervals.append(interval)
        return list(spread)


def _steps(pictures: Iterable[Picture]) -> Iterator[Step]:
    last = None
    for picture in pictures:
        step = None if last is None or picture.stamp is None else picture.stamp - last
        yield picture, step if step is not None and 0 <= step < _LONGEST_PAUSE else None
        last = picture.stamp


def _length(burst: list[Step]) -> float:
    return sum(step or 0.0 for _, step in burst[1:])
