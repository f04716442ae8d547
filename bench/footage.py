"""Video for the benchmarks: DAVIS's `lucia`, cut out by her true masks, before CDnet's `pedestrians`."""

import functools
from itertools import count, islice

import av
import cv2
import numpy as np

from tests.helpers import write_video
from tests.realdata import frames_and_truth

RATE, PASS = 30, 150  # frames a second, and in one crossing


@functools.cache
def crossing():
    """The empty scene at 1080p, the frames of one pass, and their true masks at a quarter size."""
    frames, masks = frames_and_truth("lucia")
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
    return still, passing, np.array(truth)


def write_walking(path):
    """Ten seconds, there and back."""
    _, passing, _ = crossing()
    write_video(path, passing + passing[::-1], RATE, "libx264", options={"preset": "ultrafast", "b": "12M"})


def write_minute(path):
    """Six passes, with an empty scene for as long after each."""
    still, passing, _ = crossing()
    once, options = path.with_suffix(".once.mp4"), {"preset": "ultrafast", "b": "12M"}
    write_video(once, passing + [still] * PASS, RATE, "libx264", options=options)
    with av.open(str(once)) as source, av.open(str(path), "w") as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        for packet in islice(looped(source), 12 * PASS):
            packet.stream = stream
            out.mux(packet)


def write_camera(path):
    """The ten seconds as a 720p camera codes them: 4 Mbit/s, CABAC, no B-frames, a key frame each second."""
    small = [cv2.resize(frame, (1280, 720), interpolation=cv2.INTER_AREA) for frame in crossing()[1]]
    options = {"preset": "superfast", "b": "4M", "bf": "0", "g": str(RATE)}
    write_video(path, small + small[::-1], RATE, "libx264", options=options)


def looped(source):
    """An open video's packets over and over, with a clock that runs on."""
    stream = source.streams.video[0]
    for lap in count():
        source.seek(0)
        for packet in source.demux(stream):
            if packet.size:
                packet.pts, packet.dts = (
                    packet.pts + lap * stream.duration,
                    packet.dts + lap * stream.duration,
                )
                yield packet
