"""Numba loops over plain arrays. Each wrapper checks its arrays, because the loops check no bounds."""

import lazy_loader

# Numba is imported with the first kernel used, so most scoring never loads it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
