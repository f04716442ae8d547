"""Recognise people by their walk. docs/api.md describes the names that `__init__.pyi` lists."""

import lazy_loader

__version__ = "0.3.0"

# Imported on first use, so that the command line starts without NumPy, Numba or HDF5.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
