"""One epoch of normalised walks from pickles, on one core, by the CPU time of the process."""

import pickle
import shutil
import time

import cv2
import numpy as np
import pytest

import fastgait
from fastgait.simulation import TAKES, Walker
from tests.realdata import DATA, REAL

from .peer_build import normalised

SUBJECTS = [f"{number:03d}" for number in range(75, 85)]


def boxed(frame):
    """The least that normalises: specks stay, and can spoil the box."""
    _, top, _, height = cv2.boundingRect(frame)
    head, scale = cv2.moments(frame[top : top + height // 8]), 128 / height
    centre = head["m10"] / max(head["m00"], 1)
    shift = np.array([[scale, 0, 49.5 - scale * centre], [0, scale, scale * (0.5 - top) - 0.5]])
    return cv2.warpAffine(frame, shift, (100, 128))


PEERS = {"OpenCV, specks removed": normalised, "OpenCV, bounding box": boxed}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("pickles")
    for subject in SUBJECTS:
        if REAL:
            shutil.unpack_archive(DATA / "casia-b" / f"{subject}.tar.gz", root, filter="data")
            continue
        for take in TAKES:
            walk = fastgait.normalise_walk(Walker(int(subject), take).silhouettes())
            frames = np.pad(walk.silhouettes[:, ::2, ::2], ((0, 0), (0, 0), (7, 7)))
            (root / subject / take / "090").mkdir(parents=True)
            (root / subject / take / "090/090.pkl").write_bytes(pickle.dumps(frames))
    return root


@pytest.mark.parametrize("contender", ["fastgait", *PEERS])
def test_loading(race, one_core, root, contender):
    files, seconds = sorted(root.rglob("*.pkl")), []
    walks = fastgait.protocol_walks(root, "same-view", jobs=1).test

    def epoch():
        start = time.process_time()
        if contender == "fastgait":
            frames = sum(len(item.walk) for item in walks)
        else:
            stacks = (pickle.loads(file.read_bytes()) for file in files)
            frames = sum(len(np.array(list(map(PEERS[contender], stack)))) for stack in stacks)
        seconds.append(time.process_time() - start)
        return frames

    frames, notes = race("an epoch of walks from pickles", contender, epoch, rounds=3)
    notes["frames a CPU second"] = round(frames / min(seconds))
    if contender == "fastgait":
        start = time.process_time()
        fastgait.protocol_walks(root, "same-view", jobs=1)
        notes["in the first reading"] = round(frames / (time.process_time() - start))
