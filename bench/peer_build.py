"""gei, prw-gei and flow from OpenCV, SciPy and NumPy: python -m bench.peer_build ROOT OUT.npz WORKERS"""

import pickle
import sys
import tarfile
from multiprocessing import Pool
from pathlib import Path

import cv2
import numpy as np
from scipy.linalg import solveh_banded
from threadpoolctl import threadpool_limits

from tests import references


def banded(mask):
    """The Laplacian's lower bands."""
    first, second = references.neighbour_pairs(mask)
    bands = np.zeros(((second - first).max(initial=1) + 1, mask.sum()), order="F")
    bands[0], bands[second - first, first] = 4, -1
    return bands


def solve_banded(bands):
    return solveh_banded(bands, np.ones(bands.shape[1]), lower=True, check_finite=False)


def normalised(frame):
    _, _, stats, _ = cv2.connectedComponentsWithStats((frame > 127).view(np.uint8))
    pieces = stats[1:][stats[1:, 4] >= 0.01 * stats[1:, 4].max()]
    top, bottom = pieces[:, 1].min(), (pieces[:, 1] + pieces[:, 3]).max()
    head, scale = frame[top : top + (bottom - top) // 8].sum(axis=0), 128 / (bottom - top)
    centre = head @ np.arange(len(head)) / head.sum()
    return cv2.warpAffine(
        frame,
        np.array([[scale, 0, 49.5 - scale * centre], [0, scale, scale * (0.5 - top) - 0.5]]),
        (100, 128),
    )


def templates(frames):
    figures = np.array([normalised(frame) for frame in frames])
    masks, fields = figures > 127, np.zeros(figures.shape, np.float32)
    for mask, field in zip(masks, fields, strict=True):
        field[mask] = solve_banded(banded(mask))
    narrow, dis = (
        np.ascontiguousarray(figures[:, :, 6:94]),
        cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM),
    )
    flow = np.array(
        [dis.calc(a, b, None) for a, b in zip(narrow, narrow[1:], strict=False)], np.float32
    ).reshape(-1, 128, 88, 2)
    ones = np.ones(len(flow), np.float32)
    bins = references.histograms(
        flow, (masks[:-1] | masks[1:])[:, :, 6:94], ones / max(len(flow), 1), 1.5 * ones
    )
    shares = figures.mean(axis=0) / 255, (masks & (references.psi(fields) <= 160)).mean(axis=0), bins
    return [(255 * share + 0.5).astype(np.uint8) for share in shares]


def subject(path):
    cv2.setNumThreads(1)
    np.empty(30 << 20, np.uint8)  # as in fastgait, so that glibc reuses freed memory
    with threadpool_limits(1), tarfile.open(path) as archive:
        return [
            (entry.name, *templates(pickle.load(archive.extractfile(entry))))
            for entry in archive
            if entry.isfile()
        ]


if __name__ == "__main__":
    # Processes, because SciPy's banded solver holds the GIL.
    with Pool(int(sys.argv[3])) as pool:
        rows = [
            row for rows in pool.map(subject, sorted(Path(sys.argv[1]).glob("*.tar.gz")), 1) for row in rows
        ]
    np.savez(sys.argv[2], *map(np.array, zip(*sorted(rows, key=lambda row: row[0]), strict=True)))
