"""What cameras, recorders and pipes really give: no clock, bursts, damage, odd mountings and stalls."""

import io
import json
import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fastgait import FastgaitError, Gallery, UnreadableError, build_cache, read_walks
from fastgait.simulation import Walker
from fastgait.sources.clock import Clock
from fastgait.sources.decoding import Picture
from fastgait.sources.video import video_frames
from fastgait.store.files import save_privately

from .helpers import COMMAND, encoded, film, likeness, run, write_files, write_video
from .realdata import DATA

MATTES = Walker(1).silhouettes(55, (120, 280), height=80)
PASS, EMPTY = film(MATTES), film(0 * MATTES[:25])
TWO_PASSES = np.concatenate([EMPTY, PASS, EMPTY, EMPTY, PASS, EMPTY])  # frames 26-80 and 131-185
KEY_FRAMES = {"g": "10", "sc_threshold": "0"}
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, named pipes or a limit on file size")


@pytest.fixture(scope="module")
def expected():
    return read_walks(PASS)[0]


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    gallery = Gallery(tmp_path_factory.mktemp("gallery") / "g.h5")
    gallery.enroll("ana", PASS)
    return gallery


@pytest.fixture(autouse=True)
def notices(caplog):
    caplog.set_level(logging.INFO, "fastgait")


def spans(walks):
    return [walk.numbers[[0, -1]].tolist() for walk in walks]


def decoded(path):
    with av.open(str(path)) as video:
        return np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


def without_a_clock(kind, path):
    if kind == "hevc":
        options = {"preset": "ultrafast", "x265-params": "log-level=none:vui-timing-info=0"}
        return write_video(path, PASS, codec="libx265", options=options, container="hevc").read_bytes()
    pictures = [encoded(frame, "PNG" if kind == "png" else "JPEG", quality=92) for frame in PASS]
    part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
    return b"".join(
        part % (len(picture), picture) if kind == "multipart" else picture for picture in pictures
    )


@pytest.mark.parametrize("kind", ["hevc", "jpeg", "multipart", "png"])
def test_a_stream_with_no_clock_takes_the_frame_rate(kind, expected, tmp_path, caplog):
    content = without_a_clock(kind, tmp_path / "a")
    (walk,) = read_walks(io.BytesIO(content), frame_rate=20)
    assert walk.interval == pytest.approx(0.05) and likeness(walk, expected) > 0.9
    assert "no clock" not in caplog.text
    (walk,) = read_walks(write_files(tmp_path, {"recording": content}) / "recording")
    assert walk.interval == pytest.approx(0.04) and caplog.text.count("no clock, so 25 frames") == 1


def test_a_raw_stream_keeps_a_rate_of_its_own(tmp_path):
    clip = write_video(tmp_path / "a.h264", PASS[:5], 30, "libx264")
    assert np.diff([frame.time for frame in video_frames(clip, 10)]) == pytest.approx([1 / 30] * 4)


def test_a_photograph_is_no_video(tmp_path):
    with pytest.raises(UnreadableError, match="not a type of file"):
        read_walks(write_files(tmp_path, {"a.thm": encoded(PASS[0], "JPEG")}) / "a.thm")


def times_of(stamps, average_rate=None):
    stream = SimpleNamespace(codec_context=SimpleNamespace(framerate=None), average_rate=average_rate)
    frame = SimpleNamespace(width=640, height=480)
    pictures = (Picture(frame, number, stamp) for number, stamp in enumerate(stamps, 1))
    return np.array([time for _, time in Clock(stream, 25).timed(pictures)])


INDEX = np.arange(300)


@pytest.mark.parametrize(
    "stamps",
    [
        INDEX // 12 * 0.6 + INDEX % 12 * 0.001,
        INDEX // 20 * 1.0,
        np.where((INDEX >= 40) & (INDEX < 60), 59 * 0.05 + (INDEX - 59) * 0.002, INDEX * 0.05),
        np.where((INDEX >= 40) & (INDEX < 160), 159 * 0.05 + (INDEX - 159) * 0.005, INDEX * 0.05),
        INDEX % 100 * 0.05,
    ],
    ids=["bursts", "whole seconds", "a stall", "a long stall", "a clock that is reset"],
)
def test_bunched_stamps_are_spread(stamps):
    assert times_of(stamps.tolist()) == pytest.approx(INDEX * 0.05, abs=0.02)


@pytest.mark.parametrize(
    ("stamps", "average"),
    [(INDEX / 240, None), (INDEX / 1000, 1000), (INDEX / 30 + 9 * (INDEX > 70), 15), (INDEX**1.2 / 50, 16)],
    ids=["fast", "very fast", "a pause", "slowing"],
)
def test_sound_stamps_are_kept(stamps, average):
    assert times_of(stamps.tolist(), average) == pytest.approx(stamps)


@given(st.lists(st.sampled_from([None, -3, 0, 0, 0.001, 0.011, 0.04, 0.5, 1000]), max_size=150))
def test_any_stamps_give_rising_times(steps):
    stamps = np.cumsum([step or 0 for step in steps]).tolist()
    times = times_of([None if step is None else stamp for step, stamp in zip(steps, stamps, strict=True)])
    assert len(times) == len(steps) and (np.diff(times) > 0).all()


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_a_walk_stamped_in_bursts(suffix, expected, tmp_path):
    tick, size = Fraction(1, 1000), {"width": PASS.shape[2], "height": PASS.shape[1]}
    with av.open(str(clip := tmp_path / f"a.{suffix}"), "w") as file:
        stream = file.add_stream("libx264", 25, {"crf": "16", "preset": "veryfast"}, time_base=tick, **size)
        for index, image in enumerate(PASS):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = index // 11 * 440 + index % 11, tick
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    (walk,) = read_walks(clip)
    assert len(walk) == len(expected) and walk.period() == pytest.approx(expected.period(), rel=0.02)


def damaged(path, index):
    """A copy in which one frame's data stops a third of the way through."""
    out = path.with_stem("damaged")
    with av.open(str(path)) as source, av.open(str(out), "w") as file:
        stream = file.add_stream_from_template(source.streams.video[0])
        for place, whole in enumerate(packet for packet in source.demux() if packet.size):
            packet = av.Packet(bytes(whole)[: whole.size // 3] if place == index else bytes(whole))
            packet.pts, packet.dts, packet.time_base = whole.pts, whole.dts, whole.time_base
            packet.is_keyframe, packet.stream = whole.is_keyframe, stream
            file.mux(packet)
    return out


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {"bf": "0"}),
        ("a.mkv", "libx264", {}),
        ("a.ts", "libx264", {"bf": "0"}),
        ("a.avi", "mpeg4", {"sc_threshold": "1000000000"}),
    ],
)
def test_damage_costs_only_the_frames_up_to_the_next_key_frame(name, codec, options, tmp_path, caplog):
    whole = write_video(tmp_path / name, TWO_PASSES, codec=codec, options=KEY_FRAMES | options)
    sound, walks = {frame.number: frame for frame in video_frames(whole)}, read_walks(whole)
    for index in (0, 1, 10, 53, 59, 201):
        said = []
        frames = list(video_frames(damaged(whole, index), on_damage=said.append))
        assert len(sound) - 13 <= len(frames) < len(sound)
        assert all(np.array_equal(frame.planes, sound[frame.number].planes) for frame in frames)
        # A broadcast stream may begin anywhere, and lose a frame where it was joined.
        assert len(said) == (0 if name == "a.ts" and index in (0, 59) else 1)
    assert "damaged" not in caplog.text
    first, second = read_walks(damaged(whole, 53))
    assert likeness(first, walks[0]) > 0.9 and likeness(second, walks[1]) > 0.98
    assert f"{whole.with_stem('damaged')}: the video is damaged at frames 5" in caplog.text


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_broadcast_stream_joined_late_begins_at_its_first_key_frame(codec, tmp_path):
    options = KEY_FRAMES | {"bf": "2"} | ({"sc_threshold": "1000000000"} if codec == "mpeg2video" else {})
    content, said = write_video(tmp_path / "a.ts", PASS, codec=codec, options=options).read_bytes(), []
    late, decodable = content[len(content) // 10 : -1000], 0
    with av.open(io.BytesIO(late)) as video:
        for packet in video.demux():
            with suppress(av.InvalidDataError):
                decodable += len(packet.decode())
    assert len(list(video_frames(late, on_damage=said.append))) >= decodable - 4 > 20 and not said


def test_damage_is_reported_by_commands_and_builds(tmp_path):
    clip = damaged(write_video(tmp_path / "a.mp4", TWO_PASSES, codec="libx264", options=KEY_FRAMES), 100)
    done = run("measure", clip, "--json")
    assert (
        done.returncode == 3 and len(json.loads(done.stdout)["results"]) == 2 and "damaged at" in done.stderr
    )
    summary = build_cache(
        write_files(tmp_path / "set", {"ana/a.mp4": clip.read_bytes()}), tmp_path / "c.h5", methods="gei"
    )
    assert summary.sequences and "damaged at" in summary.unreadable[0][1]


def test_damage_does_not_hide_why_nobody_was_found(tmp_path):
    clip = damaged(write_video(tmp_path / "a.mp4", EMPTY, codec="libx264", options=KEY_FRAMES), 10)
    with pytest.raises(UnreadableError, match="damaged at frames.*no walker"):
        read_walks(clip)


class Dropped(io.BytesIO):
    """A connection that is reset where its data ends."""

    def seekable(self):
        return False

    def read1(self, size):
        if data := super().read1(size):
            return data
        raise ConnectionResetError


@pytest.mark.parametrize(
    ("container", "codec"),
    [("nut", "rawvideo"), ("yuv4mpegpipe", "rawvideo"), ("flv", "flv"), ("mpegts", "libx264")],
)
def test_a_stream_that_breaks_off_keeps_the_pass_before(container, codec, expected, tmp_path, caplog):
    content = write_video(tmp_path / "a", TWO_PASSES[:100], codec=codec, container=container).read_bytes()
    for kind in (io.BytesIO, Dropped):
        (walk,) = read_walks(kind(content[:-900]))
        assert likeness(walk, expected) > 0.9
    assert "cut short" in caplog.text


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_camera_on_its_side_or_upside_down(turns, expected, tmp_path, caplog):
    (walk,) = read_walks(np.rot90(PASS, turns, (1, 2)))
    assert np.array_equal(walk.silhouettes, expected.silhouettes) and np.array_equal(
        walk.boxes, expected.boxes
    )
    assert ("upside down" if turns == 2 else "on its side") in caplog.text


def test_a_turned_clip_is_annotated_upright_and_once(gallery, tmp_path):
    clip, empty = (
        write_video(tmp_path / name, np.rot90(frames, 1, (1, 2)))
        for name, frames in (("a.mp4", PASS), ("empty.mp4", EMPTY))
    )
    (result,) = gallery.identify(clip, empty_scene=empty, annotate=tmp_path / "seen.mp4")
    assert result.match == "ana" and decoded(tmp_path / "seen.mp4").shape == PASS.shape


def test_a_turned_stream_is_right_from_its_second_pass(expected, tmp_path, caplog):
    frames = np.rot90(np.concatenate([PASS, *[EMPTY] * 7, PASS, EMPTY, EMPTY, EMPTY]), 2, (1, 2))
    (walk,) = read_walks(io.BytesIO(write_video(tmp_path / "a.nut", frames).read_bytes()))
    assert walk.numbers[0] > 230 and likeness(walk, expected) > 0.9 and "left out" in caplog.text
    with pytest.raises(FastgaitError, match="upside down"):
        read_walks(io.BytesIO(write_video(tmp_path / "a.nut", frames[:55]).read_bytes()))


@pytest.mark.parametrize(
    ("shown", "stored"), [((1280, 720), (640, 720)), ((704, 576), (704, 288)), ((640, 720), (640, 720))]
)
def test_half_size_modes_are_stretched_back_and_crops_are_not(shown, stored, expected, caplog):
    rows = round(280 * shown[1] / shown[0])
    frames = film(np.pad(MATTES, ((0, 0), (rows - 120, 0), (0, 0))))
    (walk,) = read_walks(
        np.array([Image.fromarray(frame).resize(stored, Image.BILINEAR) for frame in frames])
    )
    assert likeness(walk, expected) > 0.87 and ("stretched back" in caplog.text) == (shown != stored)


@pytest.mark.parametrize("is_stream", [False, True])
def test_a_short_pass_between_two_good_ones_gets_a_notice(is_stream, tmp_path, caplog):
    clip = write_video(tmp_path / "a.nut", np.concatenate([PASS, EMPTY, PASS[20:32], EMPTY, PASS]))
    assert len(read_walks(io.BytesIO(clip.read_bytes()) if is_stream else clip)) == 2
    assert caplog.text.count("left out") == 1
    assert "frames 81-92: left out, since the walk is too short" in caplog.text


def test_a_few_steps_back_within_one_track_get_a_notice(caplog):
    order = [*range(30), *range(28, 15, -1), *range(17, 55)]
    assert len(read_walks(PASS[order])) == 2 and caplog.text.count("too short") == 1


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    frames = np.concatenate([PASS, *[EMPTY] * 8])
    return write_video(tmp_path_factory.mktemp("stream") / "a.nut", frames).read_bytes()


@posix
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_stalled_stream_can_be_stopped(name, status, stream, gallery, tmp_path):
    if name == "SIGKILL" and sys.platform != "linux":
        pytest.skip("only Linux has files without a name")
    with subprocess.Popen(
        [*COMMAND, "identify", "-", "--gallery", gallery.path, "--annotate", tmp_path / "seen.mp4"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell's background jobs ignore Ctrl-C, and pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(stream)
        process.stdin.flush()
        assert b"ana" in process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        process.send_signal(getattr(signal, name))
        assert process.wait(60) == status and b"Traceback" not in process.stderr.read()
    assert [path.name for path in tmp_path.iterdir()] == ([] if name == "SIGKILL" else ["seen.mp4"])
    assert name == "SIGKILL" or len(decoded(tmp_path / "seen.mp4")) > 55


@pytest.mark.parametrize("share", [0, 0.001, 0.9])
def test_an_interruption_inside_a_read_is_not_swallowed(share, stream):
    class Interrupted(Dropped):
        def read1(self, size):
            if data := io.BytesIO.read1(self, size):
                return data
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(video_frames(Interrupted(stream[: int(share * len(stream))])))


@posix
def test_a_named_pipe_is_a_stream(stream, gallery, tmp_path):
    os.mkfifo(pipe := tmp_path / "camera")
    threading.Thread(target=pipe.write_bytes, args=[stream], daemon=True).start()
    assert [result.match for result in gallery.identify(pipe)] == ["ana"]
    with pytest.raises(FastgaitError, match="not enrolled"):
        gallery.enroll("ben", pipe)


@pytest.fixture(params=["nameless drafts", "named drafts"])
def drafts(request, monkeypatch):
    if request.param == "named drafts":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)


@posix
@pytest.mark.usefixtures("drafts")
def test_a_full_disk_keeps_the_earlier_file(gallery, tmp_path):
    import resource

    writers = {
        "seen.mp4": lambda path: gallery.identify(PASS, annotate=path),
        "scores.csv": lambda path: save_privately(path, bytes(9000)),
    }
    for name, write in writers.items():
        write(path := tmp_path / name)
        good, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
        try:
            with pytest.raises(FastgaitError, match=f"{name} cannot be written: File too large"):
                write(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert path.read_bytes() == good and path.stat().st_mode & 0o077 == 0
    assert {path.name for path in tmp_path.iterdir()} == set(writers)


@pytest.mark.usefixtures("drafts")
def test_an_interrupted_or_unreadable_file_keeps_the_earlier_annotation(gallery, tmp_path):
    gallery.identify(PASS, annotate=tmp_path / "seen.mp4")
    out, calls = tmp_path / "seen.mp4", iter(range(20))
    good = out.read_bytes()

    def interrupted(frame):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return frame[..., 1] < 95

    with pytest.raises(KeyboardInterrupt):
        gallery.identify(PASS, segmenter=interrupted, annotate=out)
    with pytest.raises(UnreadableError):
        gallery.identify(io.BytesIO(b"no video"), annotate=out)
    assert out.read_bytes() == good and list(tmp_path.iterdir()) == [out]


@pytest.mark.realdata
@pytest.mark.usefixtures("with_model")
@pytest.mark.parametrize("clip", ["kth/person01_walking_d1_uncomp.avi", "weizmann/denis_walk.avi"])
def test_the_person_segmenter_finds_which_way_is_up(clip):
    frames = decoded(DATA / clip)[:70]
    (upright,) = read_walks(frames)
    for turns in (1, 2, 3):
        (walk,) = read_walks(np.rot90(frames, turns, (1, 2)))
        assert spans([walk]) == spans([upright]) and likeness(walk, upright) > 0.97


@pytest.mark.realdata
@pytest.mark.usefixtures("with_model")
def test_the_person_segmenter_on_a_half_width_recording_and_on_a_crop_of_that_size():
    frames = decoded(DATA / "weizmann/denis_walk.avi")[:45]
    cadence = (plain := read_walks(frames)[0]).measures().cadence
    for rows, columns in ((0, 38), (29, 0)):
        padded = np.pad(frames, ((0, 0), (rows, rows), (columns, columns), (0, 0)), "edge")
        (walk,) = read_walks(np.array([Image.fromarray(frame).resize((640, 720)) for frame in padded]))
        assert likeness(walk, plain) > 0.8 and walk.measures().cadence == pytest.approx(cadence, rel=0.05)
