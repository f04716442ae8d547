"""The arrays that kernels accept, and their working space."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..errors import FastgaitError

_CACHE_LINE = 64
BYTES = np.uint8, np.bool_


def require(name: str, array: NDArray[Any], shape: tuple[int | None, ...], *dtypes: DTypeLike) -> None:
    """Refuse an array that a kernel would misread. None in `shape` allows any length."""
    if array.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, array.shape, strict=True)):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise FastgaitError(f"{name} must have shape ({wanted}), not {array.shape}.")
    if dtypes and array.dtype not in dtypes:
        raise FastgaitError(
            f"{name} must be {' or '.join(str(np.dtype(d)) for d in dtypes)}, not {array.dtype}."
        )


def readable(array: NDArray[Any]) -> NDArray[Any]:
    """A flat read-only view, so that every memory layout shares one compiled signature."""
    flat = np.ascontiguousarray(array).reshape(-1)
    flat.setflags(write=False)
    return flat.view(np.uint8) if flat.dtype == bool else flat


def scratch(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)
