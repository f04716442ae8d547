"""Decode a clip of silhouettes to white-on-black uint8 frames."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError
from . import limits
from .clips import IMAGE_CODECS, Clip
from .pickles import load_array
from .video import plane_pixels

Batch = tuple[list[int], NDArray[np.uint8]]  # frame numbers, and the frames

_BATCH_PIXELS = 1 << 21
_PHOTOGRAPHS = "photographs, not silhouettes. Give white-on-black masks, or the video itself"
_INVERTED = "black figures on white. Invert them to white on black"


def silhouette_batches(clip: Clip, problems: list[tuple[str, str]]) -> Iterator[Batch]:
    """Stacks of equally sized frames, in order. A frame that cannot be used is added to `problems`."""
    batches = _from_images(clip, problems) if clip.kind == "frames" else _from_pickle(clip)
    names = {number: name for name, number, _ in clip.files}
    photographs: list[int] = []
    inverted = total = 0
    for numbers, raw in batches:
        frames = full_scale(raw)
        is_photograph, is_inverted = _not_silhouettes(frames)
        photographs += [numbers[index] for index in np.flatnonzero(is_photograph)]
        inverted, total = inverted + int(is_inverted.sum()), total + len(frames)
        if (is_photograph | is_inverted).any():
            frames = frames * ~(is_photograph | is_inverted)[:, None, None]
        yield numbers, frames
    if 2 * (len(photographs) + inverted) > total:
        raise UnreadableError(f"the frames are {_PHOTOGRAPHS if len(photographs) > inverted else _INVERTED}")
    problems += [
        (names.get(number, clip.name), f"frame {number} is not a silhouette") for number in photographs
    ]


def _from_pickle(clip: Clip) -> Iterator[tuple[list[int], NDArray[Any]]]:
    for _, _, content in clip.files:
        frames = load_array(content) if isinstance(content, bytes) else content
        if frames.size == 0:
            return
        if frames.ndim == 4 and 1 in (frames.shape[1], frames.shape[3]):
            frames = frames.squeeze(1 if frames.shape[1] == 1 else 3)
        if frames.ndim != 3:
            raise UnreadableError(f"the array's shape is {frames.shape}, not (frames, height, width)")
        if len(frames) > limits.FRAMES or frames[0].size > limits.PIXELS:
            raise UnreadableError(f"past the limit of {limits.FRAMES:,} frames of {limits.PIXELS:,} pixels")
        step = _BATCH_PIXELS // frames[0].size + 1
        for start in range(0, len(frames), step):
            yield list(range(start + 1, min(start + step, len(frames)) + 1)), frames[start : start + step]


def _from_images(clip: Clip, problems: list[tuple[str, str]]) -> Iterator[tuple[list[int], NDArray[Any]]]:
    for (shape, dtype), run in groupby(
        _decoded(clip, problems), key=lambda frame: (frame[1].shape, frame[1].dtype)
    ):
        numbers: list[int] = []
        for number, image in run:
            if not numbers:
                batch = np.empty((_BATCH_PIXELS // image.size + 1, *shape), dtype)
            # Copied at once, while it is in the CPU's cache and the decoder can reuse its buffer.
            batch[len(numbers)] = image
            numbers.append(number)
            if len(numbers) == len(batch):
                yield numbers, batch
                numbers = []
        if numbers:
            yield numbers, batch[: len(numbers)]


def _decoded(clip: Clip, problems: list[tuple[str, str]]) -> Iterator[tuple[int, NDArray[Any]]]:
    import av

    decoders: dict[str, Any] = {}
    for name, number, content in clip.files:
        assert isinstance(content, bytes)
        extension = name.rpartition(".")[2].lower()
        try:
            if extension not in decoders:
                decoder = decoders[extension] = av.CodecContext.create(IMAGE_CODECS[extension], "r")
                decoder.thread_count = 1
                decoder.options = {"max_pixels": str(limits.PIXELS), "err_detect": "crccheck+explode"}
            packet = av.Packet(content or b"\0")
            packet.is_keyframe = True  # or FFmpeg adds each PNG to the one before
            (frame,) = decoders[extension].decode(packet)
            yield number, _levels(frame)
        except (av.FFmpegError, ValueError):
            del decoders[extension]
            cause = f"not a whole {extension.upper()} image, or past the limit of {limits.PIXELS:,} pixels"
            problems.append((name, cause))


def _levels(frame: Any) -> NDArray[Any]:
    """One plane that is high on the figure: grey as it is, else transparency, else the brightest colour."""
    layout = frame.format
    if layout.name == "gray":
        return plane_pixels(frame.planes[0])
    if layout.name.startswith("gray"):
        return np.asarray(frame.to_ndarray())
    pixels = frame.to_ndarray(format="rgba64le" if layout.components[0].bits > 8 else "rgba")
    red, green, blue, alpha = np.moveaxis(pixels, 2, 0)
    return np.asarray(alpha if alpha.min() < alpha.max() else np.maximum(np.maximum(red, green), blue))


def full_scale(frames: NDArray[Any]) -> NDArray[np.uint8]:
    """Masks come as 0/1, 0/255, 0/65535 or floats: make each frame's brightest value 255."""
    peaks = frames.max(axis=(1, 2), keepdims=True)
    if frames.dtype == np.uint8 and ((peaks == 255) | (peaks == 0)).all():
        return frames
    if not np.isfinite(peaks).all():
        raise UnreadableError("the frames hold NaN or infinite values")
    gains = 255 / np.where(peaks > 0, peaks, 1).astype(np.float32)
    return np.asarray(np.maximum(frames * gains, 0) + 0.5).astype(np.uint8)


def _not_silhouettes(frames: NDArray[np.uint8]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which frames are mostly middle greys, and which are white along most of the border."""
    stride = max(min(frames.shape[1:]) // 32, 1)
    sample = np.ascontiguousarray(frames[:, ::stride, ::stride])
    lit, white = ((sample > level).sum(axis=(1, 2)) for level in (24, 230))
    photograph = (lit - white > 0.08 * sample[0].size) & (lit > 2.5 * white)
    border = np.concatenate([sample[:, 0], sample[:, -1], sample[:, :, 0], sample[:, :, -1]], axis=1)
    return photograph, ~photograph & ((border > 127).mean(axis=1) > 0.6)


def are_pictures(frames: NDArray[Any]) -> bool:
    if frames.dtype != np.uint8 or not frames.size:
        return False
    return frames.shape[3:] == (3,) or (
        frames.ndim == 3 and _not_silhouettes(full_scale(frames[::8]))[0].mean() > 0.5
    )
