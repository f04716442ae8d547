"""The person segmenter, through the command line.

FASTGAIT_BASELINE names a folder with another version's source, to race against. MEDIAPIPE_PYTHON names the
interpreter for `peer_pose.py`. The cameras need `mediamtx` on PATH.
"""

import functools
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import islice

import av
import numpy as np
import pytest

import fastgait as library
from fastgait.store.models import are_installed
from tests.helpers import COMMAND
from tests.realdata import DATA, REAL
from tests.test_live import free_port

from . import footage
from .footage import PASS
from .processes import run, with_peak_memory

pytestmark = pytest.mark.skipif(not (REAL and are_installed()), reason="needs the real data and the model")
CLIPS = {
    "3 s at 180x144": DATA / "weizmann" / "daria_walk.avi",
    "22 s at 160x120": DATA / "kth" / "person01_walking_d1_uncomp.avi",
    "7 s of 720p": DATA / "phone" / "outdoors.mp4",
    "10 s of 1080p": footage.write_walking,
    "a minute of 1080p, empty half the time": footage.write_minute,
}
MINUTE = list(CLIPS)[-1]
CAMERAS, WATCHED_SECONDS = 4, 30


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("footage")


def made(clip, folder):
    if not callable(clip):
        return clip
    if not (path := folder / f"{clip.__name__}.mp4").exists():
        clip(path)
    return path


@functools.cache
def command_and_gallery(folder, baseline):
    """With one person enrolled, and every kernel compiled."""
    command, gallery = COMMAND, folder / f"{baseline}.h5"
    if baseline:
        source = os.environ.get("FASTGAIT_BASELINE") or pytest.skip("FASTGAIT_BASELINE is not set")
        start = f"import sys; sys.path.insert(0, {source!r}); from fastgait.cli import main; main()"
        command = sys.executable, "-c", start
    if not gallery.exists():
        clip = made(footage.write_walking, folder)
        run(*command, "enroll", "walker", clip, "--gallery", gallery)
        run(*command, "identify", CLIPS["3 s at 180x144"], "--gallery", gallery)
    return command, gallery


def overlap(found):
    found, truth = found[:PASS], footage.crossing()[2]
    return f"{np.mean((found & truth).sum(axis=(1, 2)) / (found | truth).sum(axis=(1, 2))):.3f}"


@pytest.mark.parametrize("contender", ["fastgait", "--annotate", "baseline"])
@pytest.mark.parametrize("clip", CLIPS)
def test_identify(race, clip, contender, folder):
    command, gallery = command_and_gallery(folder, contender == "baseline")
    arguments = ["identify", made(CLIPS[clip], folder), "--gallery", gallery]
    if contender == "--annotate":
        arguments += ["--annotate", folder / "seen.mp4"]
    (output, peak), notes = race(
        f"identify by person, {clip}",
        contender,
        lambda: with_peak_memory(*command, *arguments),
        rounds=1 if clip == MINUTE else 3,
        warm=False,
    )
    notes |= {"MiB": peak, "passes": output.count(", frames "), "named": output.count(": walker")}


def test_mediapipe(race, folder):
    python = os.environ.get("MEDIAPIPE_PYTHON") or pytest.skip("MEDIAPIPE_PYTHON is not set")
    clip = made(CLIPS[MINUTE], folder)
    command = python, "bench/peer_pose.py", clip, folder / "peer.npz"
    _, notes = race(
        f"identify by person, {MINUTE}", "MediaPipe Pose", lambda: run(*command), rounds=1, warm=False
    )
    with av.open(str(clip)) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in islice(video.decode(video=0), PASS + 60)]
    notes["IoU"] = overlap(np.unpackbits(np.load(folder / "peer.npz")["masks"], axis=2).view(bool))
    notes["our IoU"] = overlap(library.segment(np.array(frames), frame_rate=footage.RATE)[:, 2::4, 2::4])


@contextmanager
def rtsp_server(folder):
    port, others = free_port(), ["rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"]
    settings = {"rtspTransports": ["tcp"], "rtspAddress": f"127.0.0.1:{port}", "paths": {"all_others": {}}}
    (folder / "mediamtx.yml").write_text(json.dumps(dict.fromkeys(others, False) | settings))
    with subprocess.Popen(["mediamtx", "mediamtx.yml"], cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            assert any(b"[RTSP] listener opened" in line for line in server.stdout)
            yield f"rtsp://127.0.0.1:{port}"
        finally:
            server.terminate()


@contextmanager
def published(clip, address):
    """Sends the clip's own packets in real time, so that no encoder takes a share of the cores."""
    sending, ended = threading.Event(), threading.Event()

    def publish():
        with av.open(str(clip)) as source, av.open(address, "w", "rtsp", {"rtsp_transport": "tcp"}) as out:
            stream, began = out.add_stream_from_template(source.streams.video[0]), time.monotonic()
            for index, packet in enumerate(footage.looped(source)):
                if ended.wait(began + index / footage.RATE - time.monotonic()):
                    return
                packet.stream = stream
                out.mux(packet)
                sending.set()

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        assert sending.wait(10)
        yield address
    finally:
        ended.set()
        thread.join()


def watched(command):
    """What it printed, what it logged, and the cores that it used."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        timer = threading.Timer(WATCHED_SECONDS, process.send_signal, [signal.SIGTERM])
        timer.start()
        output, log = process.communicate()
        timer.cancel()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (
        output,
        log,
        (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / WATCHED_SECONDS,
    )


@pytest.mark.skipif(not shutil.which("mediamtx"), reason="mediamtx is not on PATH")
def test_live_cameras(race, folder):
    """A walker is in view of each camera all the time. The first frame that a camera drops is logged."""
    clip, (command, gallery) = made(footage.write_camera, folder), command_and_gallery(folder, False)
    with rtsp_server(folder) as server, ExitStack() as cameras:
        addresses = [
            cameras.enter_context(published(clip, f"{server}/{number}")) for number in range(CAMERAS)
        ]
        (output, log, cores), notes = race(
            f"identify, {CAMERAS} live cameras of 720p at {footage.RATE} frames a second",
            "fastgait",
            lambda: watched([*command, "identify", *addresses, "--gallery", gallery, "--json"]),
            rounds=1,
            warm=False,
        )
    results = [json.loads(line) for line in output.splitlines()]
    passes = Counter(result["camera"] for result in results)
    assert len(passes) == CAMERAS, log
    notes |= {
        "cameras that dropped frames": log.count("dropping frames"),
        "cores": f"{cores:.2f}",
        "passes": sorted(passes.values()),
        "named": sum(result["match"] == "walker" for result in results),
    }
