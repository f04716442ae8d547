"""The one place for JIT options, the compiled-code cache and the arrays that kernels accept."""

import hashlib
import logging
import math
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, event
from numpy.typing import DTypeLike, NDArray

# Kernels allocate nothing, so they need no reference counts. `contract` allows FMA and keeps NaN checks.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False, "no_cfunc_wrapper": True}
_CACHE_LINE = 64
# Once it has freed one large block, glibc keeps smaller ones for reuse. Until then it returns each
# kernel's working space to the system, and faulting that back in costs a fifth of a build from PNGs.
np.empty(30 << 20, np.uint8)


def _cache_folder() -> str | None:
    """A writable folder named after all kernel sources: Numba misses edits to a callee in another file."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    home = numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    try:
        folder = Path(home).expanduser() / "fastgait" / hashlib.sha256(sources).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):
        return None
    return str(folder)


_CACHE_FOLDER = _cache_folder()


class _CompileNotice(event.Listener):
    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.given = True
            later = "later runs skip this" if _CACHE_FOLDER else "set NUMBA_CACHE_DIR to keep the result"
            logging.getLogger("fastgait").info("Compiling kernels for this CPU; %s.", later)

    def on_end(self, ended: Any) -> None:
        """Numba requires both hooks."""


event.register("numba:compile", _CompileNotice())


class _QuickCache(caching.FunctionCache):
    """Numba readies its whole compiler before a load: 0.3 s that self-contained kernels do not need."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self._load_overload(signature, context)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point on its first call and keep the machine code on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if _CACHE_FOLDER:
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
        try:
            compiled._cache = _QuickCache(function)
        finally:
            numba.config.CACHE_DIR = users_folder
    return compiled


def step(function: Callable[..., Any]) -> Any:
    """Compile a loop that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def formula(function: Callable[..., Any]) -> Any:
    """Compile a few vector operations that must be inlined to stay in registers."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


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
