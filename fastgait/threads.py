"""Work side by side on this machine's cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def side_by_side(
    function: Callable[[Item], Made], items: Iterable[Item], most: int | None = None
) -> list[Made]:
    """Small products and factorisations share the cores better one to each than each across all."""
    from threadpoolctl import threadpool_limits

    pool = ThreadPoolExecutor(min(cores(), most or cores()))
    try:
        with threadpool_limits(1):
            return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)
