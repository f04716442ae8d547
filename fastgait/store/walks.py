"""A whole walk as one array of bytes, which is quicker to read back than any deflated one.

It is the length of a JSON header, the header, and the arrays that the header lists.
"""

import json
import math
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..settings import HEIGHT, WIDTH, Settings
from ..walks.walk import Walk

Bytes = NDArray[np.uint8]
_LENGTH_BYTES = 4
_IMAGES = "silhouettes", "grey"
_WHITE = np.uint64(2**64 - 1)


def as_bytes(walk: Walk) -> Bytes:
    """All but its settings, which a cache holds once."""
    held = {one.name: getattr(walk, one.name) for one in fields(walk) if one.init and one.name != "settings"}
    arrays = {name: held.pop(name) for name in list(held) if isinstance(held[name], np.ndarray)}
    for name in _IMAGES:
        if name in arrays:
            arrays[name], arrays[f"{name} flags"] = _without_flat_areas(arrays[name])
    forms = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    header = json.dumps([held, forms], default=np.generic.item).encode()
    pieces = len(header).to_bytes(_LENGTH_BYTES), header, *(array.tobytes() for array in arrays.values())
    return np.frombuffer(b"".join(pieces), np.uint8)


def from_bytes(data: Bytes, settings: Settings) -> Walk:
    start = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES].tobytes())
    held: dict[str, Any]
    held, forms = json.loads(data[_LENGTH_BYTES:start].tobytes())
    for name, (dtype, shape) in forms.items():
        # The copy is aligned.
        held[name] = np.frombuffer(data, dtype, math.prod(shape), start).reshape(shape).copy()
        start += held[name].nbytes
    for name in _IMAGES:
        if name in forms:
            held[name] = _with_flat_areas(held[name], held.pop(f"{name} flags"))
    return Walk(settings=settings, **held)


def _without_flat_areas(images: Bytes) -> tuple[NDArray[np.uint64], Bytes]:
    """Of each eight pixels, most are all black or all white. Gives the rest, and flags for white and rest."""
    eights = np.ascontiguousarray(images).reshape(-1).view(np.uint64)
    white = eights == _WHITE
    mixed = (eights != 0) & ~white
    return eights[np.flatnonzero(mixed)], np.packbits([white, mixed], axis=1)


def _with_flat_areas(rest: NDArray[np.uint64], flags: Bytes) -> Bytes:
    white, mixed = np.unpackbits(flags, axis=1).view(np.int8)
    eights = (-white).astype(np.int64).view(np.uint64)  # -1 has every bit set
    eights[np.flatnonzero(mixed.view(bool))] = rest
    return eights.view(np.uint8).reshape(-1, HEIGHT, WIDTH)
