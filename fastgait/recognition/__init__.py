"""The recogniser behind `score`, `identify` and `calibrate`, in NumPy. Knows no files."""
