"""Live cameras: a small HTTP server and, where `mediamtx` is installed, a real RTSP server, on loopback."""

import base64
import io
import json
import logging
import select
import shutil
import signal
import socket
import subprocess
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastgait
from fastgait import FastgaitError, Gallery, Settings, cli, read_walks
from fastgait.clips.segmenters import Choice
from fastgait.clips.watching import Watch
from fastgait.gallery.identifying import Identifier
from fastgait.simulation import Walker
from fastgait.sources import connection
from fastgait.sources.addresses import Address
from fastgait.sources.clips import Clip
from fastgait.sources.frames import Scaler, Turn
from fastgait.video import person
from fastgait.walks.live import LiveExtraction

from .helpers import COMMAND, encoded, film, likeness, refusal, run, write_video

PASSWORD = "hunter2"
LOGIN = f"ana:{PASSWORD}"
ENCODING = {
    "libx264": {"tune": "zerolatency", "preset": "ultrafast", "g": "5"},
    "mjpeg": {"huffman": "default", "force_duplicated_matrix": "1"},  # as RTP needs it
}
PATIENCE = 60  # seconds. Only a test that fails waits so long.
MATTES = Walker(1).silhouettes(45, (120, 280), height=80)
PASS, EMPTY = film(MATTES), film(0 * MATTES[:15])
SCENE = np.concatenate([EMPTY[:5], PASS])


@pytest.fixture(scope="module")
def expected():
    """This also loads the kernels, for which a camera would not wait."""
    return read_walks(PASS)[0]


def paced(items, rate=25):
    start = time.monotonic()
    for index, item in enumerate(items):
        time.sleep(max(start + index / rate - time.monotonic(), 0))
        yield item


def jpegs(frames):
    for frame in frames:
        picture = encoded(frame, "JPEG", quality=90)
        yield b"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (
            len(picture),
            picture,
        )


def send(container, frames, codec="libx264"):
    stream = container.add_stream(codec, rate=25, options=ENCODING[codec])
    encoder = stream.codec_context
    encoder.height, encoder.width = PASS.shape[1:3]
    encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    encoder.thread_count, encoder.bit_rate = 1, 2_000_000
    for frame in paced(frames):
        container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if self.headers["Authorization"] != f"Basic {base64.b64encode(LOGIN.encode()).decode()}":
            self.reply(401, {"WWW-Authenticate": 'Basic realm="camera"'})
            return
        with suppress(OSError, av.FFmpegError):
            next(self.server.scripts)(self)

    def reply(self, status=200, headers=(), body=b""):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def mjpeg(self, frames):
        self.reply(headers={"Content-Type": "multipart/x-mixed-replace; boundary=cut"})
        self.wfile.writelines(paced(jpegs(frames)))

    def h264(self, frames):
        self.reply()
        with av.open(self.wfile, "w", "mpegts", {"flush_packets": "1"}) as container:
            send(container, frames)

    def stall(self):
        self.server.ended.wait()

    def log_message(self, *_):
        pass


@contextmanager
def http_camera(*scripts):
    """Each script answers one request, and they repeat. Gives the server, with its `address`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.scripts, server.paths, server.ended = cycle(scripts), [], threading.Event()
        server.shown = f"http://127.0.0.1:{server.server_port}/video"
        server.address = server.shown.replace("//", f"//{LOGIN}@") + f"?pwd={PASSWORD}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()


@contextmanager
def watching(*arguments, **options):
    """The watch and its passes, which end if a test waits too long."""
    watch = Watch(*arguments, **options)
    timer, passes = threading.Timer(PATIENCE, watch.stop), iter(watch)
    timer.start()
    try:
        yield watch, passes
    finally:
        timer.cancel()
        passes.close()


def wait_until(is_done):
    deadline = time.monotonic() + PATIENCE
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def failure(sources, **options):
    """The message, once all that a traceback or a debugger would show has been searched for the password."""
    with pytest.raises(FastgaitError) as caught, watching(sources, **options) as (_, passes):
        next(passes)
    error = caught.value
    assert PASSWORD not in "".join(traceback.format_exception(error))
    while error:
        assert PASSWORD not in repr(error) + repr(vars(error))
        error = error.__cause__ or error.__context__
    return str(caught.value)


def test_cameras_and_clips_are_merged_and_a_stall_or_a_drop_holds_back_no_pass(expected, monkeypatch, caplog):
    monkeypatch.setattr(connection, "STALL_SECONDS", 1.5)
    caplog.set_level(logging.INFO)
    ends = []

    def stalls(camera):
        camera.mjpeg(SCENE)
        ends.append(datetime.now(UTC))
        camera.stall()

    with (
        http_camera(stalls) as hall,
        http_camera(lambda camera: camera.h264(SCENE)) as door,
        watching([hall.address, PASS, door.address], cameras=["hall", "door"]) as (watch, passes),
    ):
        assert [status.state for status in watch.status()] == ["connecting"] * 2
        seen = {}
        for found in passes:
            seen[found.source, found.connection] = found, watch.status()[0].state
            if ("hall", 2) in seen and ("door", 2) in seen:
                break
    assert set(seen) >= {("array 2", 0), ("hall", 1), ("hall", 2), ("door", 1), ("door", 2)}
    assert all(likeness(found.walk, expected) > 0.8 for found, _ in seen.values())
    first, state = seen["hall", 1]
    assert state == "live" and first.walk.track != seen["hall", 2][0].walk.track
    assert abs((first.time - ends[0]).total_seconds()) < 0.5 and seen["array 2", 0][0].time is None
    assert first.walk.period() == pytest.approx(expected.period(), rel=0.1)
    assert "hall: the camera stalled. Reconnecting." in caplog.text and "door: connected again" in caplog.text
    assert [status.state for status in watch.status()] == ["stopped"] * 2
    assert PASSWORD not in caplog.text + repr(vars(watch)) + repr(seen) + repr(threading.enumerate())


def lateness(frames, **options):
    """Each walk, and the seconds of video that had been read past its end when it came."""
    scaler, read = Scaler(*frames.shape[1:3], Turn()), []

    def stream():
        for number, frame in enumerate(frames, 1):
            read.append(number / 25)
            yield scaler.frame_of(frame, number, read[-1])

    extraction = LiveExtraction(Clip("camera", (), "camera"), Settings(), **options)
    return [(walk, read[-1] - walk.times[-1]) for walk in extraction.walks_in(stream())]


@pytest.mark.parametrize("ending", ["vanishes", "leaves", "turns", "stops"])
def test_a_pass_comes_within_a_second_however_it_ends(ending):
    rest = {
        "vanishes": [],
        "leaves": [film(Walker(1).silhouettes(110, (120, 280), height=80)[45:])],
        "turns": [PASS[::-1]],
        "stops": [PASS[[-1] * 50]],
    }[ending]
    frames = np.concatenate([SCENE, *rest, *[EMPTY] * 3])
    found, whole = lateness(frames), read_walks(np.concatenate([frames, *[EMPTY] * 4]))
    assert len(found) == len(whole) == (2 if ending == "turns" else 1)
    for (walk, late), same in zip(found, whole, strict=True):
        assert late < 0.8 and likeness(walk, same) > 0.9 and walk.track == found[0][0].track


def test_a_slow_reader_drops_frames_and_stays_with_the_camera(caplog):
    caplog.set_level(logging.INFO)
    sent, behind = [], []

    def brightening():
        """Each frame's brightness is its number."""
        for level in range(20, 250):
            sent.append(level)
            yield np.dstack([np.full(PASS.shape[1:3], level, np.uint8), PASS[0, ..., 1], PASS[0, ..., 2]])

    def slow(image):
        behind.append((sent[-1] - image[..., 0].mean()) / 25)
        time.sleep(0.01 if len(behind) < 42 else 0.16)
        if len(behind) == 60:
            watch.stop()
        return np.zeros(image.shape[:2])

    with (
        http_camera(lambda camera: camera.mjpeg(brightening())) as camera,
        watching(camera.address, segmenter=Choice(slow)) as (watch, passes),
    ):
        assert not list(passes)
    # Had it looked at every frame, it would be more than 2.2 s behind.
    assert behind[-1] < 1.7 and watch.status()[0].dropped > 10
    assert caplog.text.count("dropping frames") == 1


def test_a_reader_that_takes_nothing_holds_few_frames(monkeypatch):
    monkeypatch.setattr(connection, "_MOST_FRAMES", 3)
    with http_camera(lambda camera: camera.mjpeg(cycle(EMPTY))) as camera:
        link = connection.Connection(Address(camera.address), 25, True, print, lambda: None)
        wait_until(lambda: link.dropped > 10)
        assert next(next(link.stretches())).number > 10
        link.close()
        wait_until(lambda: not link.is_open)


def test_waits_grow_while_a_camera_is_away(monkeypatch, caplog):
    waits = []

    def wait(seconds):
        waits.append((seconds, watch.status()[0].state))
        if len(waits) == 7:
            watch.stop()

    scripts = [lambda camera: camera.mjpeg(EMPTY[:5]), *[lambda camera: camera.reply(503)] * 9]
    with http_camera(*scripts) as camera, watching(camera.address) as (watch, passes):
        monkeypatch.setattr(watch._stopped, "wait", wait)
        assert not list(passes)
    assert waits == [(seconds, "reconnecting") for seconds in (0.5, 1, 2, 4, 8, 15, 15)]
    assert caplog.text.count("Reconnecting") == 2


def test_another_thread_stops_a_watch_that_waits_for_an_answer():
    with http_camera(Handler.stall) as camera, watching(camera.address) as (watch, passes):
        threading.Thread(target=lambda: (wait_until(lambda: camera.paths), watch.stop())).start()
        assert not list(passes)
        # It did not wait for FFmpeg, which is still waiting for the camera.
        assert f"receive {camera.shown}" in [thread.name for thread in threading.enumerate()]
    watch = Watch([PASS, PASS])
    assert len([watch.stop() for _ in watch]) == 1


@pytest.fixture
def ffmpeg_talks(caplog, capfd):
    caplog.set_level(1, "libav")
    av.logging.set_level(av.logging.TRACE)
    yield
    av.logging.set_level(None)
    logged = "".join(record.getMessage() for record in caplog.get_records("call"))
    assert PASSWORD not in logged + "".join(capfd.readouterr())


PLAYLIST = b"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n%s\n#EXT-X-ENDLIST\n"
SNAPSHOT = encoded(PASS[0], "JPEG")


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((404,), "no stream at this path"),
        ((200, {"Content-Type": "text/html"}, b"<html>Log in</html>"), "no video"),
        ((200, {"Content-Type": "application/x-mpegurl"}, PLAYLIST % b"other.ts"), "no video"),
        ((302, {"Location": "/other"}), "redirect"),
        ((200, {"Content-Length": len(SNAPSHOT)}, SNAPSHOT), "one picture"),
    ],
)
def test_a_first_connection_that_fails_says_why(reply, words, ffmpeg_talks):
    with http_camera(lambda camera: camera.reply(*reply)) as camera:
        message = failure(camera.address)
    assert message.startswith(f"{camera.shown}: ") and words in message
    assert all(path.startswith("/video") for path in camera.paths)


def test_a_camera_that_fails_leaves_the_others_running(ffmpeg_talks):
    with http_camera(Handler.stall) as camera, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        wrong = camera.address.replace("ana", "bea")
        refused = f"rtsp://{LOGIN}@127.0.0.1:{deaf.getsockname()[1]}/a"
        assert "the user name or the password" in failure(wrong) and "was refused" in failure(refused)
        errors = []
        with watching([wrong, PASS, refused], on_error=errors.append) as (watch, passes):
            assert len(list(passes)) == 1
    assert len(errors) == 2 and [status.state for status in watch.status()] == ["failed"] * 2


@given(st.text("ab1@:/?#&=%; \n\\[]", max_size=4), st.text("ab1@:/?#&=%; \n\\[]", max_size=4))
def test_no_spelling_of_a_password_is_shown(before, after):
    secret = before + PASSWORD + after
    for form in (
        "rtsp://ana:{}@cam/a",
        "HTTP://cam/a?pwd={}",
        "rtsp://cam/user=a_password={}",
        "rtps://a:{}@b",
    ):
        try:
            shown = repr(Address(form.format(secret)))
        except FastgaitError as error:
            shown = str(error)
        assert PASSWORD not in shown


def test_cameras_get_names_of_their_own():
    addresses = [f"rtsp://{LOGIN}@nvr.invalid:554/cam/live?channel={number}" for number in (1, 2)]
    names = [status.name for status in Watch(addresses).status()]
    assert names == ["rtsp://nvr.invalid:554/cam/live #1", "rtsp://nvr.invalid:554/cam/live #2"]
    for wrong in (["hall"], ["hall", "hall"], ["hall", " "], addresses):
        with pytest.raises(FastgaitError, match="name"):
            Watch(addresses, cameras=wrong)


def test_only_a_caller_gives_an_address_and_only_to_a_watch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with http_camera(Handler.stall) as camera:
        address = camera.address
        Path("list.csv").write_text(f"path,subject\n{address},ana\n")
        for call in (
            lambda: read_walks(address),
            lambda: read_walks(PASS, empty_scene=address),
            lambda: fastgait.Gallery("g.h5").enroll("ana", [PASS, address]),
            lambda: fastgait.build_cache(Path(address), "c.h5"),
            lambda: fastgait.build_cache("list.csv", "c.h5"),
            lambda: fastgait.export(address, "out"),
            lambda: list(Watch(Path(address))),
        ):
            with pytest.raises(FastgaitError, match=f"{camera.shown} is an address") as caught:
                call()
            assert PASSWORD not in "".join(traceback.format_exception(caught.value))
        concat = f"ffconcat version 1.0\nfile '{address}'\n".encode()
        session = f"v=0\nc=IN IP4 127.0.0.1\nm=video {camera.server_port} RTP/AVP 26\n".encode()
        for content in (PLAYLIST % address.encode(), concat, session):
            Path("clip.mp4").write_bytes(content)
            for clip in ("clip.mp4", io.BytesIO(content)):
                assert "not a video" in failure(clip)
    assert not camera.paths


@pytest.fixture
def gallery(tmp_path):
    people = Gallery(tmp_path / "g.h5")
    people.enroll("ana", PASS)
    return people


def test_a_gallery_watches_cameras_and_enrols_what_they_saw(gallery, monkeypatch):
    tracks, pool = [], Identifier._by_rule
    monkeypatch.setattr(Identifier, "_by_rule", lambda *given: tracks.append(given[2]) or pool(*given))
    with http_camera(lambda camera: camera.mjpeg(SCENE)) as camera:
        with pytest.raises(FastgaitError, match=r"never ends.*Gallery\.watch"):
            gallery.identify([PASS, camera.address])
        with pytest.raises(FastgaitError, match="cannot be annotated"):
            next(gallery.watch(camera.address, annotate=gallery.path.with_suffix(".mp4")))
        with pytest.raises(FastgaitError, match="piped stream"):
            next(gallery.watch([camera.address, io.BytesIO()]))
        assert not camera.paths
        results = gallery.watch([camera.address, PASS, camera.address])
        seen = [next(results) for _ in range(3)]
        results.close()
    assert {result.camera for result in seen} == {None, f"{camera.shown} #1", f"{camera.shown} #2"}
    assert len(set(tracks)) == len({result.id for result in seen}) == 3
    assert gallery.enroll("ana", next(result for result in seen if result.camera)) == 1
    assert PASSWORD.encode() not in gallery.path.read_bytes()


def test_passes_pool_only_within_one_clip_or_connection(tmp_path):
    np.save(tmp_path / "a.npy", MATTES)
    first, again = Watch([tmp_path / "a.npy"] * 2)
    assert first.source == again.source and first.track != again.track
    assert first.track != first._replace(connection=2).track


def test_the_command_prints_each_pass_at_once_until_it_is_interrupted(gallery):
    with http_camera(lambda camera: camera.mjpeg(SCENE)) as camera:
        command = [
            *COMMAND,
            "identify",
            "--json",
            camera.address,
            "--camera",
            "hall",
            "--gallery",
            gallery.path,
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert select.select([process.stdout], [], [], PATIENCE)[0]
                line = process.stdout.readline()
            finally:
                process.send_signal(signal.SIGTERM)
            messages = process.stderr.read()
    result = json.loads(line)
    assert process.returncode == 128 + signal.SIGTERM and PASSWORD not in line + messages
    assert (result["camera"], result["candidates"][0]["name"]) == ("hall", "ana")
    assert result["id"] and result["direction"] and "confidence" in result
    assert 0 < (datetime.now(UTC) - datetime.fromisoformat(result["time"])).total_seconds() < PATIENCE


@pytest.mark.parametrize(
    "arguments",
    [
        "{}",
        "identify a.mp4 --gallery {}",
        "identify --gallery={}",
        "identify {} --camera {}",
        "identify --camera{}",
        "score --cache {}",
        "score --save table={}",
        "score --save=table={}",
        "evaluate {}",
        "models install --from {}",
        "list ana {}",
        "enroll {} a.mp4",
        "enroll identify {}",
    ],
)
def test_a_misplaced_address_is_refused_without_its_password(arguments):
    with pytest.raises(FastgaitError, match="is an address") as caught:
        cli._refuse_misplaced_addresses(
            arguments.replace("{}", f"rtsp://{LOGIN}@cam.invalid/a?pwd={PASSWORD}").split()
        )
    assert PASSWORD not in str(caught.value)


def test_the_command_line_is_checked_before_it_is_parsed():
    line = refusal(run("list", "ana", f"rtsp://{LOGIN}@cam.invalid/a"))
    assert "rtsp://cam.invalid/a is an address" in line and PASSWORD not in line


def test_only_live_sources_get_the_shorter_hold(with_model, monkeypatch, tmp_path):
    holds = []

    def note(segmenter, shots):
        holds.append(segmenter._delay)
        raise FastgaitError("seen")

    monkeypatch.setattr(person.PersonSegmenter, "__call__", note)
    clip = write_video(tmp_path / "a.nut", PASS, container="nut")
    with http_camera(lambda camera: camera.mjpeg(SCENE)) as camera:
        for source in (clip, io.BytesIO(clip.read_bytes()), camera.address):
            assert failure(source) == "seen"
    assert holds == [0.8, 0.4, 0.4]


@pytest.fixture(scope="module")
def rtsp_server(tmp_path_factory):
    """The ports for rtsp and rtsps, and the server's own certificate."""
    if not (shutil.which("mediamtx") and shutil.which("openssl")):
        pytest.skip("mediamtx or openssl is not on PATH")
    folder, plain, secure = tmp_path_factory.mktemp("mediamtx"), free_port(), free_port()
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost"
    names = "subjectAltName=DNS:localhost,IP:127.0.0.1"
    subprocess.run([*certify.split(), "-addext", names], cwd=folder, check=True, capture_output=True)
    rights = [{"action": "publish"}, {"action": "read"}]
    settings = dict.fromkeys(
        ["rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"], False
    ) | {
        "rtspTransports": ["tcp"],
        "rtspAddress": f"127.0.0.1:{plain}",
        "rtspsAddress": f"127.0.0.1:{secure}",
        "rtspEncryption": "optional",
        "rtspServerKey": "key.pem",
        "rtspServerCert": "cert.pem",
        "authInternalUsers": [{"user": "ana", "pass": PASSWORD, "permissions": rights}],
        "paths": {"all_others": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    with subprocess.Popen(["mediamtx", "mediamtx.yml"], cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            assert any(b"[RTSPS] listener opened" in line for line in server.stdout)
            yield plain, secure, folder / "cert.pem"
        finally:
            server.terminate()


@contextmanager
def published(address, codec):
    """A camera that shows the empty scene, and whatever is added to the list that this gives."""
    queued, sending, ended = [], threading.Event(), threading.Event()

    def frames():
        for count, empty in enumerate(cycle(EMPTY)):
            if ended.is_set():
                return
            if count == 2:
                sending.set()
            yield queued.pop(0) if queued else empty

    def publish():
        with av.open(address, "w", "rtsp", {"rtsp_transport": "tcp"}) as container:
            send(container, frames(), codec)

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        assert sending.wait(PATIENCE)
        yield queued
    finally:
        ended.set()
        thread.join()


def test_an_rtsp_camera_is_read_before_and_after_a_drop(rtsp_server, expected, monkeypatch):
    plain, secure, certificate = rtsp_server
    address, secured = f"rtsp://{LOGIN}@127.0.0.1:{plain}/hall", f"rtsps://{LOGIN}@127.0.0.1:{secure}/hall"
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    seen = []

    def are_all(state):
        return all(status.state == state for status in watch.status())

    with watching([address, secured], cameras=["plain", "secure"]) as (watch, passes):
        reader = threading.Thread(target=seen.extend, args=[passes])
        try:
            for count, codec in ((2, "libx264"), (4, "mjpeg")):
                with published(address, codec) as queued:
                    if count == 2:
                        reader.start()
                    wait_until(lambda: are_all("live"))
                    queued += list(PASS)
                    wait_until(lambda count=count: len(seen) == count)
                wait_until(lambda: are_all("reconnecting"))
        finally:
            watch.stop()
            reader.join()
    assert {(found.source, found.connection) for found in seen} == {
        (name, number) for name in ("plain", "secure") for number in (1, 2)
    }
    assert all(likeness(found.walk, expected) > 0.8 for found in seen)


def test_an_rtsp_camera_that_refuses_says_why(rtsp_server, ffmpeg_talks):
    plain, secure, _ = rtsp_server
    assert "the user name or the password" in failure(f"rtsp://ana:{PASSWORD}x@127.0.0.1:{plain}/hall")
    assert "no stream at this path" in failure(f"rtsp://{LOGIN}@127.0.0.1:{plain}/none?pwd={PASSWORD}")
    secured = f"rtsps://{LOGIN}@127.0.0.1:{secure}/none"
    assert "certificate" in failure(secured)
    assert "no stream at this path" in failure(secured, verify=False)
