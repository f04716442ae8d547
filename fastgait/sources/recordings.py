"""Open a clip of any kind as what it shows: masks, or pictures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError
from .clips import Clip
from .frames import Frame, Scaler, Turn
from .images import Batch, image_batches
from .masks import MaskStyle, is_blank, mask_style, strays
from .video import FASTEST_RATE, Listener, ignore, video_frames

Problems = list[tuple[str, str]]
_WIDEST_STRIDE = 6  # numbers that step by more are a way of naming, as in 10, 20, 30, and skip no frames
_STRIDE_SPREAD = 1.5  # such numbers step evenly: their usual step is within this factor of their least
_FRAMES_JUDGED, _VOTES = 5, 3  # for whether frames are masks. More are surer, and delay the start.
_BLANK_RANGE = 8  # levels. A frame with no more is blank but for noise; more would pass over a dim scene.
# A frame among masks is a picture if this share of it lies between these levels. Less blames soft edges.
_GREY_SHARE, _GREYS = 0.3, (24, 230)


class MaskBatch(NamedTuple):
    numbers: list[int]
    times: NDArray[np.float64]
    masks: NDArray[np.uint8]  # (T, H, W), white on black
    zoom: float = 1.0  # the source's pixels for one of theirs

    def frames(self) -> Iterator[tuple[int, float, NDArray[np.uint8]]]:
        return zip(self.numbers, self.times.tolist(), self.masks, strict=True)


@dataclass
class Recording:
    """One of `masks` and `pictures` is set. Masks that are no video can be read `again`."""

    masks: Iterator[MaskBatch] | None = None
    pictures: Iterator[Frame] | None = None
    again: Callable[[], Iterator[MaskBatch]] | None = None


def open_recording(
    clip: Clip, frame_rate: float, problems: Problems, on_remark: Listener = ignore
) -> Recording:
    """Frames that cannot be used are added to `problems`. `frame_rate` is for frames without a clock."""
    if clip.kind == "video":

        def on_damage(cause: str) -> None:
            problems.append((clip.name, cause))

        return open_frames(video_frames(clip.files[0].content, frame_rate, on_damage, on_remark))
    numbers = [file.number for file in clip.files]
    steps = [later - number for number, later in pairwise(numbers)]
    unit = min(steps) if steps and _WIDEST_STRIDE < min(steps) > median(steps) / _STRIDE_SPREAD else 1

    def clock(found: list[int]) -> NDArray[np.float64]:
        return (np.array(found) - (numbers[0] if clip.kind == "frames" else 1)) / (unit * frame_rate)

    batches = image_batches(clip, problems)
    for batch in batches:
        # Blank frames before the first that shows anything hold no walk.
        if (style := _judged(batch[1])) is None:
            return Recording(pictures=_pictures(chain([batch], batches), clock, clip, problems))
        if style != "blank":
            first = _masks(chain([batch], batches), {_form(batch[1]): style}, clock, clip, problems)
            return Recording(first, again=lambda: _masks(image_batches(clip, []), {}, clock, clip, []))
    return Recording(iter(()))


def _form(frames: NDArray[Any]) -> tuple[Any, ...]:
    return frames.dtype, frames.shape[3:]


def _judged(frames: NDArray[Any], strict: bool = False) -> Any:
    """A MaskStyle, None for pictures, or "blank". A few frames vote, so that one stray cannot decide."""
    votes: list[MaskStyle | None] = []
    spread = [round(share * (len(frames) - 1)) for share in (0.5, 1, 0, 0.75, 0.25)]
    for index in dict.fromkeys([*spread, *range(len(frames))]):
        if not is_blank(frames[index]):
            votes.append(mask_style(frames[index], strict))
            if (votes[-1] and not strict) or len(votes) == _VOTES:
                break
    if not votes:
        return "blank"
    return None if strict and None in votes else votes[-1]


def _masks(
    batches: Iterator[Batch],
    styles: dict[Any, Any],
    clock: Callable[[list[int]], Any],
    clip: Clip,
    problems: Problems,
) -> Iterator[MaskBatch]:
    for numbers, frames in batches:
        style = styles.get(_form(frames)) or _judged(frames)
        if isinstance(style, MaskStyle):
            masks = styles.setdefault(_form(frames), style).read(frames)
            spoiled = strays(masks)
        else:
            masks, spoiled = np.zeros(frames.shape[:3], np.uint8), np.full(len(frames), style is None)
        if spoiled.any():
            names = {file.number: file.name for file in clip.files}
            # A frame that is nearly all white is a segmenter's failure, and skipped like an empty one.
            problems += [
                (names.get(numbers[index], clip.name), f"frame {numbers[index]} is not a silhouette")
                for index in np.flatnonzero(spoiled)
                if style is None
                or np.mean((masks[index] > _GREYS[0]) & (masks[index] < _GREYS[1])) > _GREY_SHARE
            ]
            masks = np.where(spoiled[:, None, None], np.uint8(0), masks)
        yield MaskBatch(numbers, clock(numbers), masks)


def _pictures(
    batches: Iterator[Batch], clock: Callable[[list[int]], Any], clip: Clip, problems: Problems
) -> Iterator[Frame]:
    scaler, size, kept = None, None, -np.inf
    for numbers, frames in batches:
        if size not in (None, frames.shape[1:3]):
            raise UnreadableError("the frames are photographs of several sizes. Give whole frames, or masks")
        size = frames.shape[1:3]
        scaler = scaler or Scaler(size[0], size[1], Turn())
        for number, time, image in zip(numbers, clock(numbers).tolist(), as_bytes(frames), strict=True):
            if time - kept >= 1 / FASTEST_RATE:
                kept = time
                yield scaler.frame_of(image, number, time)


def as_bytes(frames: NDArray[Any]) -> NDArray[np.uint8]:
    """Pictures in 8 bits, without transparency."""
    frames = frames[..., :3] if frames.ndim == 4 else frames
    if frames.dtype == np.uint8:
        return frames
    peak = float(frames.max())
    return np.clip(frames * (255 if peak <= 1 else 1 if peak <= 255 else 255 / peak), 0, 255).astype(np.uint8)


def open_frames(frames: Iterator[Frame]) -> Recording:
    """A black lead-in, or the empty start of a video of masks, is passed over."""
    opening: list[Frame] = []
    for frame in frames:
        if opening or np.ptp(frame.planes.reshape(3, -1), axis=1).max() > _BLANK_RANGE:
            opening.append(frame)
        if len(opening) == _FRAMES_JUDGED:
            break
    style = (
        _judged(np.array([frame.planes for frame in opening]).transpose(0, 2, 3, 1), strict=True)
        if opening
        else None
    )
    if not isinstance(style, MaskStyle):
        return Recording(pictures=chain(opening, frames))
    return Recording(
        MaskBatch(
            [frame.number],
            np.array([frame.time]),
            style.read(np.moveaxis(frame.planes, 0, 2)[None]),
            frame.zoom,
        )
        for frame in chain(opening, frames)
    )
