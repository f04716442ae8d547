"""The person segmenter on 1080p video. MEDIAPIPE_PYTHON names the interpreter for `peer_pose.py`."""

import os

import av
import cv2
import numpy as np
import pytest

import fastgait as library
from fastgait.store.models import are_installed
from tests.helpers import COMMAND, write_video
from tests.realdata import REAL, frames_and_truth

from .processes import run, with_peak_memory

pytestmark = pytest.mark.skipif(not (REAL and are_installed()), reason="needs the real data and the model")
PASS, EMPTY = 150, 150  # frames


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    """DAVIS's `lucia`, cut out by her true masks, crosses an enlarged still of CDnet's `pedestrians`.

    Returns the folder of clips, and the true masks of one pass at a quarter size.
    """
    folder, (frames, masks) = tmp_path_factory.mktemp("footage"), frames_and_truth("lucia")
    still = cv2.resize(frames_and_truth("pedestrians")[0][0], (1920, 1080), interpolation=cv2.INTER_CUBIC)
    passing, truth = [], []
    for index in range(PASS):
        source = index * len(frames) // PASS
        rows, columns = np.nonzero(masks[source])
        zoom = 620 / np.ptp(rows)
        move = np.array(
            [[zoom, 0, 250 + 9.5 * index - zoom * columns.mean()], [0, zoom, 300 - zoom * rows.min()]]
        )
        cover = cv2.warpAffine(np.float32(masks[source] > 0), move, (1920, 1080))
        passing.append(
            cv2.blendLinear(cv2.warpAffine(frames[source], move, (1920, 1080)), still, cover, 1 - cover)
        )
        truth.append(cover[2::4, 2::4] > 0.5)
    options = {"preset": "ultrafast", "b": "12M"}
    write_video(folder / "walking.mp4", passing + passing[::-1], 30, "libx264", options=options)
    write_video(folder / "minute.mp4", (passing + [still] * EMPTY) * 6, 30, "libx264", options=options)
    library.Gallery(folder / "gallery.h5").enroll("walker", folder / "walking.mp4")
    return folder, np.array(truth)


def identify(folder, clip):
    return with_peak_memory(*COMMAND, "identify", folder / clip, "--gallery", folder / "gallery.h5")


def overlap(found, truth):
    return f"{np.mean((found & truth).sum(axis=(1, 2)) / (found | truth).sum(axis=(1, 2))):.3f}"


def test_real_time(race, footage):
    job = "identify, one walker throughout 10 s of 1080p"
    (output, peak), notes = race(
        job, "fastgait", lambda: identify(footage[0], "walking.mp4"), rounds=2, warm=False
    )
    notes |= {"MiB": peak, "passes named": output.count(": walker")}


@pytest.mark.parametrize("ours", [True, False])
def test_half_empty_minute(race, ours, footage):
    job, (folder, truth) = "a minute of 1080p, empty half the time", footage
    if ours:
        (output, peak), notes = race(
            job, "fastgait", lambda: identify(folder, "minute.mp4"), rounds=1, warm=False
        )
        with av.open(str(folder / "minute.mp4")) as video:
            frames = [
                frame.to_ndarray(format="rgb24")
                for frame, _ in zip(video.decode(video=0), range(PASS + 60), strict=False)
            ]
        masks = library.segment(np.array(frames), frame_rate=30)[:, 2::4, 2::4]
        notes |= {"MiB": peak, "passes named": output.count(": walker")}
    else:
        python = os.environ.get("MEDIAPIPE_PYTHON") or pytest.skip("MEDIAPIPE_PYTHON is not set")
        command = python, "bench/peer_pose.py", folder / "minute.mp4", folder / "peer.npz"
        _, notes = race(job, "MediaPipe Pose", lambda: run(*command), rounds=1, warm=False)
        masks = np.unpackbits(np.load(folder / "peer.npz")["masks"], axis=2).view(bool)
    notes["IoU"] = overlap(masks[:PASS], truth)
