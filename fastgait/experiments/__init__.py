"""The researcher's work: build, export, train, score, evaluate and sweep. It knows no gallery."""
