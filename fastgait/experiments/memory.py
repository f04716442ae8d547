"""Spare long jobs the cost of asking the system for the same memory again and again."""

import functools

import numpy as np


@functools.cache
def keep_freed_memory() -> None:
    """Once it has freed one large block, glibc keeps smaller ones for reuse.

    Until then it returns each kernel's working space to the system, and faulting that back in costs a fifth
    of a build from PNGs.
    """
    np.empty(30 << 20, np.uint8)
