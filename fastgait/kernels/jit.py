"""The one place for JIT options and the compiled-code cache.

Numba's private names only make kernels quicker to compile and to load. Each is looked for first, and
done without if a release has moved it.
"""

import functools
import hashlib
import logging
import os
import pickle
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numba

# `contract` allows FMA and keeps NaN checks.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}
_PREPARING = threading.Lock()
_LONGEST_COMPILE = 30  # seconds to wait for another process, which may have been suspended


def _options(**private: bool) -> dict[str, Any]:
    # Kernels allocate nothing, so they need no reference counts.
    private |= {"_nrt": False, "no_cfunc_wrapper": True}
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return _OPTIONS
    return _OPTIONS | {name: value for name, value in private.items() if hasattr(CPUTargetOptions, name)}


@functools.cache
def _cache_folder() -> Path | None:
    """A writable folder named after all kernel sources: Numba misses edits to a callee in another file."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    try:
        folder = Path(home).expanduser() / "fastgait" / hashlib.sha256(sources).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):
        return None
    return folder


@functools.cache
def _announce_compiling() -> None:
    later = "later runs skip this" if _cache_folder() else "set NUMBA_CACHE_DIR to keep the result"
    logging.getLogger("fastgait").info("Compiling kernels for this CPU; %s.", later)


def _load_quickly(compiled: Any) -> None:
    """Numba readies its whole compiler before a load: 0.3 s that self-contained kernels do not need."""
    with suppress(AttributeError):
        if "_nrt" in compiled.targetoptions:
            compiled._cache.load_overload = compiled._cache._load_overload


class kernel:
    """An entry point. Its first call compiles it, or loads the machine code from disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._files = f"*/{function.__module__.rpartition('.')[2]}.{function.__name__}-*"
        self.compiled: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if self.compiled is None:
            with _PREPARING:
                if self.compiled is None:
                    with self._one_process_compiling():
                        return self._first_call(arguments)
        return self.compiled(*arguments)

    @contextmanager
    def _one_process_compiling(self) -> Iterator[None]:
        """A build's other workers wait, and then load the result."""
        with ExitStack() as held:
            if not self._stored() and (folder := _cache_folder()):
                from filelock import FileLock

                with suppress(OSError, NotImplementedError):  # without locks, each compiles for itself
                    held.enter_context(FileLock(folder / f"{self._function.__name__}.lock", _LONGEST_COMPILE))
            yield

    def _first_call(self, arguments: tuple[Any, ...]) -> Any:
        try:
            compiled = self._dispatcher()
            result = compiled(*arguments)
        except (EOFError, pickle.UnpicklingError, ValueError, TypeError):
            # A crash or a full disk can leave the stored code cut short.
            for path in self._stored():
                path.unlink(missing_ok=True)
            compiled = self._dispatcher()
            result = compiled(*arguments)
        self.compiled = compiled
        return result

    def _stored(self) -> list[Path]:
        folder = _cache_folder()
        return list(folder.glob(self._files)) if folder else []

    def _dispatcher(self) -> Any:
        if not self._stored():
            _announce_compiling()
        compiled = numba.njit(nogil=True, **_options())(self._function)
        if folder := _cache_folder():
            users_folder, numba.config.CACHE_DIR = getattr(numba.config, "CACHE_DIR", ""), str(folder)
            try:
                compiled = numba.njit(nogil=True, cache=True, **_options())(self._function)
            finally:
                numba.config.CACHE_DIR = users_folder
            _load_quickly(compiled)
        return compiled


def step(function: Callable[..., Any]) -> Any:
    """Compile a loop that only kernels call."""
    return numba.njit(**_options(no_cpython_wrapper=True))(function)


def formula(function: Callable[..., Any]) -> Any:
    """Compile a few vector operations that must be inlined to stay in registers."""
    return numba.njit(**_options(no_cpython_wrapper=True, forceinline=True))(function)
