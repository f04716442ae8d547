"""The frames in a .pkl, .npy or .npz file, or in an array."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError
from . import limits
from .clips import natural_order
from .kinds import best_arrays
from .pickles import load_pickle

_MOST_COORDINATES = 4  # x, y, z and a confidence


def stored_frames(data: bytes, extension: str) -> Sequence[NDArray[Any]] | NDArray[Any]:
    found = _load_numpy(data) if extension in ("npy", "npz") else load_pickle(data)
    if isinstance(found, dict):
        found = _chosen(found)
    if not isinstance(found, list):
        return as_frames(found)
    _check_size(len(found), max((frame.size for frame in found), default=0))
    if sum(frame.nbytes for frame in found) > limits.SEQUENCE_BYTES:
        raise UnreadableError(f"larger than the limit of {limits.mib(limits.SEQUENCE_BYTES)}")
    return [as_frames(frame[None])[0] for frame in found if frame.size]


def _load_numpy(data: bytes) -> NDArray[Any] | dict[str, NDArray[Any]]:
    try:
        found = np.load(io.BytesIO(data), allow_pickle=False)
        if isinstance(found, np.ndarray):
            return found
        if sum(member.file_size for member in found.zip.infolist()) > limits.SEQUENCE_BYTES:
            raise UnreadableError(f"it expands past the limit of {limits.mib(limits.SEQUENCE_BYTES)}")
        return {name: np.asarray(found[name]) for name in found.files}
    except (
        ValueError,
        OSError,
        EOFError,
        MemoryError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise UnreadableError("damaged, or not a NumPy file of plain numbers") from error


def _chosen(arrays: dict[str, Any]) -> Any:
    """One stack among several named arrays, or all of them if each is a frame."""
    images = {name: item for name, item in arrays.items() if isinstance(item, list) or item.ndim > 1}
    stacks = [name for name, item in images.items() if isinstance(item, list) or item.ndim > 2]
    if not stacks:
        return [images[name] for name in sorted(images, key=natural_order)]
    large = [
        n for n in stacks if isinstance(images[n], list) or min(images[n].shape[1:3]) > _MOST_COORDINATES
    ]
    first, *others = best_arrays(large or stacks)
    if others:
        raise UnreadableError(
            f"it holds several stacks of frames, such as {first} and {others[0]}. Save one a file"
        )
    return images[first]


def as_frames(array: NDArray[Any]) -> NDArray[Any]:
    """Shape (T, H, W) or (T, H, W, channels), from the orders that libraries use."""
    if array.dtype.kind not in "biuf":
        raise UnreadableError(f"the array holds {array.dtype}, not real numbers")
    frames = array[None] if array.ndim == 2 else array
    if frames.ndim == 4 and frames.shape[1] in (1, 3) and (frames.shape[3] > 4 or frames.shape[1] == 1):
        frames = np.moveaxis(frames, 1, 3)
    if frames.ndim == 4 and frames.shape[3] == 1:
        frames = frames[..., 0]
    if not frames.size:
        return np.zeros((0, 0, 0), np.uint8)
    if frames.ndim not in (3, 4) or frames.shape[3:] not in ((), (3,), (4,)):
        raise UnreadableError(f"the array's shape is {array.shape}, not (frames, height, width)")
    _check_size(len(frames), frames.shape[1] * frames.shape[2])
    if min(frames.shape[1:3]) <= _MOST_COORDINATES:
        raise UnreadableError(
            f"its shape, {array.shape}, is that of poses (joint positions), not of silhouettes"
        )
    return frames


def _check_size(frames: int, pixels: int) -> None:
    if frames > limits.FRAMES or pixels > limits.PIXELS:
        raise UnreadableError(f"past the limit of {limits.FRAMES:,} frames of {limits.PIXELS:,} pixels")
