"""The arrays that kernels accept, and their working space."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..errors import FastgaitError

_CACHE_LINE = 64
BYTES = np.dtype(bool), np.dtype(np.uint8)


def require(name: str, array: NDArray[Any], shape: tuple[int | None, ...], *dtypes: DTypeLike) -> None:
    """Refuse an array that a kernel would misread. None in `shape` allows any length."""
    fits = array.ndim == len(shape)
    if not fits or (shape.count(None) < len(shape) and not all(map(_allows, shape, array.shape))):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise FastgaitError(f"{name} must have shape ({wanted}), not {array.shape}.")
    if dtypes and array.dtype not in dtypes:
        raise FastgaitError(
            f"{name} must be {' or '.join(str(np.dtype(d)) for d in dtypes)}, not {array.dtype}."
        )


def _allows(wanted: int | None, length: int) -> bool:
    return wanted is None or wanted == length


def readable(array: NDArray[Any]) -> NDArray[Any]:
    """A flat read-only view, so that every memory layout shares one compiled signature."""
    flat = array.ravel()
    flat = flat.view(np.uint8) if flat.dtype.kind == "b" else flat
    flat.setflags(write=False)
    return flat


def padded(array: NDArray[Any], extra: int) -> NDArray[np.uint8]:
    """A flat copy of some bytes, with zeros after it for the vector that overhangs."""
    flat = np.empty(array.size + extra, np.uint8)
    flat[: array.size].reshape(array.shape)[...] = array.view(np.uint8)
    flat[array.size :] = 0
    return flat


def scratch(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)
