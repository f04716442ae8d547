"""Read, crop and resize with OpenCV: python -m bench.peer_export FOLDER OUT PROCESSES"""

import pickle
import sys
from multiprocessing import Pool
from pathlib import Path

import cv2
import numpy as np


def aligned(path):
    image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    rows = np.flatnonzero(image.any(axis=1))
    if len(rows) < 8:
        return None
    figure = image[rows[0] : rows[-1] + 1]
    figure = cv2.resize(figure, (figure.shape[1] * 64 // len(figure), 64), interpolation=cv2.INTER_CUBIC)
    mass = figure.sum(axis=0).cumsum()
    middle = np.searchsorted(mass, mass[-1] / 2)
    return np.pad(figure, ((0, 0), (32, 32)))[:, middle : middle + 64]


def convert(folder):
    frames = [frame for frame in map(aligned, sorted(folder.glob("*.png"))) if frame is not None]
    out = Path(sys.argv[2], *folder.parts[-3:])
    out.mkdir(parents=True, exist_ok=True)
    (out / f"{folder.name}.pkl").write_bytes(pickle.dumps(np.array(frames)))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with Pool(int(sys.argv[3])) as pool:
        pool.map(convert, sorted(Path(sys.argv[1]).glob("*/*/*")))
