"""Numba loops over plain arrays. Serial, free of the GIL, and importing nothing else of ours."""
