"""`inspect` reads a clip as the other commands do, and says the same about it."""

import numpy as np

from fastgait import inspect
from fastgait.reports.stages import _Sampler
from fastgait.walks.extract import Preview

from .helpers import encoded, run, write_video
from .test_cameras import KEY_FRAMES, PASS, TWO_PASSES, damaged


def test_damage_is_named(tmp_path, caplog):
    clip = damaged(write_video(tmp_path / "a.mp4", TWO_PASSES, codec="libx264", options=KEY_FRAMES), 10)
    assert inspect(clip, tmp_path / "seen.png").is_file()
    assert "damaged at frames" in caplog.text


def test_frames_from_before_the_picture_was_turned_are_not_drawn():
    sampler, sideways, upright = _Sampler(), np.zeros((8, 6), np.uint8), np.zeros((6, 8), np.uint8)
    for number in range(1, 300):
        sampler(Preview(number, number / 25, 8, lambda: (sideways, sideways > 0)))
    for number in range(1, 11):
        sampler(Preview(number, number / 25, 6, lambda: (upright, upright > 0), attempt=1))
    assert list(sampler.seen) == list(range(1, 11))
    assert {frame.shape for frame, _ in sampler.seen.values()} == {upright.shape}


def test_the_frame_rate_is_taken(tmp_path):
    clip = tmp_path / "a.mjpeg"
    clip.write_bytes(b"".join(encoded(frame, "JPEG", quality=95) for frame in PASS))
    assumed = run("inspect", clip, "--out", tmp_path / "assumed.png")
    given = run("inspect", clip, "--out", tmp_path / "given.png", "--frame-rate", "20")
    assert "no clock" in assumed.stderr and "no clock" not in given.stderr
    assert (tmp_path / "assumed.png").read_bytes() != (tmp_path / "given.png").read_bytes()
