"""Read pickled NumPy arrays without running anything that the file names.

Even NumPy's own constructors can be steered into forging object pointers. So the unpickler is given
inert stand-ins that only record their arguments, and the array is built here from plain bytes.
"""

import io
import pickle
import pickletools
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError
from . import limits

_MOST_OPCODES = 40 * limits.FRAMES
_NOT_AN_ARRAY = "the pickle holds something other than one numeric NumPy array or a list of them"


class _Recorded:
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _as_bytes(text: str = "", encoding: str = "latin1") -> bytes:
    """How protocols 0 to 2 spell bytes."""
    return text.encode("latin1")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] == "numpy" and name in ("_reconstruct", "_frombuffer", "ndarray", "dtype"):
            return _Recorded
        if (module, name) in (("_codecs", "encode"), ("__builtin__", "bytes")):
            return _as_bytes
        raise UnreadableError(f"{_NOT_AN_ARRAY} ({module}.{name})")


def load_pickle(data: bytes) -> Any:
    """An array, a list of arrays, or a dict's values of those two kinds."""
    try:
        # This pass checks every stated length against the file, before the unpickler allocates by it.
        for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
            if count > _MOST_OPCODES or ("PUT" in opcode.name and int(argument or 0) > _MOST_OPCODES):
                raise UnreadableError(_NOT_AN_ARRAY)
        found = _Unpickler(io.BytesIO(data), encoding="latin1").load()
    except (
        pickle.UnpicklingError,
        ValueError,
        TypeError,
        AttributeError,
        LookupError,
        EOFError,
        OverflowError,
        RecursionError,
    ) as error:
        raise UnreadableError(f"damaged or not a pickle ({error})") from error
    if not isinstance(found, dict):
        return _arrays(found)
    stacks = {
        str(key): value for key, value in found.items() if isinstance(key, str | int) and _holds_arrays(value)
    }
    if not stacks or len(stacks) > limits.FRAMES:
        raise UnreadableError(_NOT_AN_ARRAY)
    return {key: _arrays(value) for key, value in stacks.items()}


def _holds_arrays(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list | tuple) and value else value, _Recorded)


def _arrays(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return _array(value)
    built = {id(item): item for item in value}
    built = {key: _array(item) for key, item in built.items()}
    return [built[id(item)] for item in value]


def _array(array: Any) -> NDArray[Any]:
    try:
        if array.state is None:
            raw, dtype, shape, order = array.arguments[:4]
        else:
            _, shape, dtype, fortran, raw = array.state
            order = "F" if fortran else "C"
        if not re.fullmatch(r"[biuf]\d", dtype.arguments[0]):
            raise UnreadableError(_NOT_AN_ARRAY)
        flat = np.frombuffer(
            _as_bytes(raw) if isinstance(raw, str) else raw, dtype.state[1] + dtype.arguments[0]
        )
        if order == "K":
            return flat.reshape(shape).transpose(array.arguments[4])
        return flat.reshape(shape, order=order)
    except (ValueError, TypeError, AttributeError, LookupError) as error:
        raise UnreadableError(_NOT_AN_ARRAY) from error
