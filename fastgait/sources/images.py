"""Decode a clip of image files or arrays to batches of equal frames."""

import io
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError
from . import limits
from .arrays import as_frames, stored_frames
from .clips import Clip
from .kinds import split_name

Batch = tuple[list[int], NDArray[Any]]  # frame numbers, and frames (T, H, W) or (T, H, W, channels)

_BATCH_PIXELS = 1 << 21
# Pillow would hand some other formats to outside programs.
_FORMATS = "PNG", "JPEG", "BMP", "PPM", "GIF", "TIFF", "WEBP"
_ORIENTATION = 0x0112


def image_batches(clip: Clip, problems: list[tuple[str, str]]) -> Iterator[Batch]:
    """The frames in order. One that cannot be decoded is added to `problems`."""
    if clip.kind == "frames":
        yield from _batched(_decoded(clip, problems))
        return
    ((name, _, content),) = clip.files
    frames = as_frames(content) if clip.kind == "array" else stored_frames(content, split_name(name)[1])
    if not isinstance(frames, np.ndarray):
        yield from _batched(enumerate(frames, 1))
    elif frames.size:
        step = _BATCH_PIXELS // frames[0].size + 1
        for start in range(0, len(frames), step):
            yield list(range(start + 1, min(start + step, len(frames)) + 1)), frames[start : start + step]


def _batched(frames: Iterator[tuple[int, NDArray[Any]]]) -> Iterator[Batch]:
    for (shape, dtype), run in groupby(frames, key=lambda frame: (frame[1].shape, frame[1].dtype)):
        numbers: list[int] = []
        for number, image in run:
            if not numbers:
                batch = np.empty((_BATCH_PIXELS // image.size + 1, *shape), dtype)
            # Copied at once, while it is in the CPU's cache.
            batch[len(numbers)] = image
            numbers.append(number)
            if len(numbers) == len(batch):
                yield numbers, batch
                numbers = []
        if numbers:
            yield numbers, batch[: len(numbers)]


def _decoded(clip: Clip, problems: list[tuple[str, str]]) -> Iterator[tuple[int, NDArray[Any]]]:
    from PIL import Image, ImageSequence

    for name, number, content in clip.files:
        try:
            if (extension := split_name(name)[1]) in ("npy", "npz"):
                (frame,) = stored_frames(content, extension)
                yield number, frame
                continue
            image = Image.open(io.BytesIO(content), formats=_FORMATS)
            # A lone file may be an animation or a stack of pages.
            for page, frame in enumerate(ImageSequence.Iterator(image) if len(clip.files) == 1 else [image]):
                if frame.width * frame.height > limits.PIXELS or page >= limits.FRAMES:
                    raise UnreadableError(
                        f"past the limit of {limits.FRAMES:,} frames of {limits.PIXELS:,} pixels"
                    )
                yield number + page, _pixels(frame)
        except UnreadableError as error:
            problems.append((name, str(error)))
        except Image.DecompressionBombError:
            problems.append((name, f"past the limit of {limits.PIXELS:,} pixels"))
        except (OSError, SyntaxError, ValueError, EOFError, TypeError, LookupError):
            problems.append((name, "not a whole image"))


def _pixels(image: Any) -> NDArray[Any]:
    """Grey as it is, at any depth, and all else as RGB or RGBA."""
    if image.format == "JPEG" and image.getexif().get(_ORIENTATION, 1) != 1:
        from PIL import ImageOps

        image = ImageOps.exif_transpose(image)
    if image.mode == "1":
        image = image.convert("L")
    elif image.mode not in ("L", "F") and not image.mode.startswith("I"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(image)
