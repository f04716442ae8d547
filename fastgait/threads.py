"""Work side by side on this machine's cores."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _BlasLimit:
    """BLAS has one setting for the process, so the first thread to come sets it and the last restores it."""

    def __init__(self) -> None:
        self._lock, self._users, self._restore = threading.Lock(), 0, ExitStack()

    @functools.cached_property
    def _libraries(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas")

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._restore.enter_context(self._libraries.limit(limits=1))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._restore.close()


# For small products, such as one walk's. Shared among threads they take longer, and far longer on busy cores.
one_blas_thread = _BlasLimit().held


def side_by_side(
    function: Callable[[Item], Made], items: Iterable[Item], most: int | None = None
) -> list[Made]:
    """Small products and factorisations share the cores better one to each than each across all."""
    pool = ThreadPoolExecutor(min(cores(), most or cores()))
    try:
        with one_blas_thread():
            return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)
