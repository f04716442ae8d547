"""Whole jobs, as the Python API offers them and the commands call them."""
