"""The HTTP API of `fastgait serve`, on a real server on loopback."""

import io
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
from PIL import Image

from fastgait import Gallery, normalise_walk
from fastgait.gallery import review as review_module
from fastgait.gallery.intake import Intake
from fastgait.gallery.review import Review
from fastgait.simulation import Camera, Walker
from fastgait.web import bodies
from fastgait.web.server import Server

from .helpers import COMMAND, encoded, film, refusal, run, write_video

SEED = 3
ANA, BEN = 1, 2


def mattes(person, take):
    return Walker(person, f"nm-{take:02d}", seed=SEED).silhouettes(55, (120, 280), height=80)


@cache
def walk_of(person, take):
    return normalise_walk(Walker(person, f"nm-{take:02d}", seed=SEED).film(Camera(90), 55))


@cache
def frames_of(*passes):
    gap = np.zeros((25, 120, 280), np.uint8)
    return film(np.concatenate([gap, *(part for one in passes for part in (mattes(*one), gap))]))


@cache
def video_of(*passes):
    with tempfile.TemporaryDirectory() as folder:
        return write_video(Path(folder) / "a.mp4", frames_of(*passes)).read_bytes()


class Client:
    def __init__(self, address):
        self.port, self.token = urlsplit(address).port, address.partition("token=")[2]

    @contextmanager
    def open(self, path, body=None, **headers):
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        body = json.dumps(body) if isinstance(body, dict) else body
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            yield connection.getresponse()

    def __call__(self, path, body=None, expect=200, **headers):
        with self.open(f"/api/{path}", body, **headers) as response:
            answer = json.load(response)
            assert response.status == expect, answer
            return answer

    def upload(self, video, expect=200, **query):
        return self(f"clips?{urlencode(query)}", video, expect)

    def enroll(self, name, passes, expect=200, **more):
        return self("enroll", {"name": name, "passes": passes, "consent": True} | more, expect)

    def groups(self):
        return [(one["name"], [each["id"] for each in one["passes"]]) for one in self("passes")["groups"]]


def events(response):
    for line in response:
        if line.startswith(b"event: "):
            yield line[7:].decode().strip(), json.loads(response.readline()[6:])


@contextmanager
def serving(gallery, *sources, **options):
    server = Server(Intake(Review(gallery), sources, **options), 0)
    thread = threading.Thread(target=server.serve_until_stopped)
    thread.start()
    try:
        yield server
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def site(tmp_path):
    with serving(tmp_path / "g.h5") as server:
        review = server.intake.review
        yield SimpleNamespace(
            api=Client(server.address),
            gallery=Gallery(tmp_path / "g.h5"),
            review=review,
            add=lambda *one: review.add("hall", walk_of(*one), str(one))["id"],
        )


def test_from_one_recording_to_a_working_gallery(site, tmp_path):
    api = site.api
    assert api.groups() == [] and api("people") == {"people": []}
    found = api.upload(video_of((ANA, 1), (BEN, 1), (ANA, 2)), clip="hall.mp4")["results"]
    first, second, third = (one["id"] for one in found)
    assert api.groups() == [(None, [first, third]), (None, [second])]
    with api.open(f"/api/passes/{first}/picture") as response:
        assert response.headers["Cache-Control"] == "no-store"
        assert np.ptp(np.array(Image.open(io.BytesIO(response.read())))) > 100
    assert "agreed" in api.enroll("ana", [first], 400, consent=False)["error"]
    assert not list(tmp_path.iterdir())
    assert api.enroll("ana", [first]) == api.enroll("ben", [second]) == {"added": 1}
    assert api.groups() == [("ana", [first, third]), ("ben", [second])]
    assert site.gallery.people() == {"ana": 1, "ben": 1}
    ana = api("people")["people"][0]
    assert ana["clips"][0]["clip"] == "hall.mp4" and "away" in ana["missing_directions"]


def test_corrections_and_the_commands_changes_reach_the_passes_shown(site):
    api, shown = site.api, site.add(ANA, 2)
    site.gallery.enroll("ana", walk_of(ANA, 1))
    assert api.groups() == [("ana", [shown])] and site.add(ANA, 2) == shown
    api("reject", {"name": "ana", "passes": [shown]})
    assert api.groups() == [(None, [shown])] and api("people")["people"][0]["corrected"]
    assert site.gallery.identify(walk_of(ANA, 2))[0].match is None
    api("rename", {"old": "ana", "new": "Ana B"})
    api("reject", {"name": "Ana B", "passes": []})
    assert api.groups() == [("Ana B", [shown])]
    assert api("forget", {"name": "Ana B"}) == {"removed": 1}
    assert api.groups() == [] and site.gallery.people() == {}
    api(f"passes/{shown}/picture", expect=404)


def test_a_refusal_can_be_forced_and_a_clip_pruned(site, tmp_path):
    api, first, second = site.api, site.add(ANA, 1), site.add(ANA, 2)
    api.enroll("ana", [first])
    error = api.enroll("ANA", [second], 409)["error"]
    assert "letter case" in error and "--" not in error
    api.enroll("ANA", [second], force=True)
    api("rename", {"old": "ANA", "new": "ana"}, 409)
    api("rename", {"old": "ANA", "new": "ana", "force": True})
    assert "no clip with this id" in api("forget", {"name": "ana", "clip": str(tmp_path)}, 422)["error"]
    api("forget", {"name": "ana", "clip": api("people")["people"][0]["clips"][0]["id"]})
    assert [one["enrolled"] for one in api("passes")["groups"][0]["passes"]] == [None, "ana"]


def test_twenty_clients_get_their_own_answers(site):
    people = {"ana": ANA, "ben": BEN}
    for name, person in people.items():
        site.api.upload(video_of((person, 1)), 400, enroll=name)
        assert site.api.upload(video_of((person, 1)), enroll=name, consent="true")["added"] == 1
    videos = {name: video_of((person, 2)) for name, person in people.items()}

    def answers(number, name):
        found = site.api.upload(videos[name], clip=number)["results"]
        return [(one["clip"], one["match"]) for one in found] == [(str(number), name)]

    with ThreadPoolExecutor(20) as pool:
        assert all(pool.map(answers, range(20), [*people] * 10))


def test_passes_are_bounded_in_number_and_age(tmp_path, monkeypatch):
    review = Review(tmp_path / "g.h5", most=3, seconds=60)
    review.gallery.enroll("ana", walk_of(ANA, 1))
    passes = [(BEN, 1), (ANA, 1), (ANA, 2), (ANA, 3)]
    stranger, _, *newest = (review.add("hall", walk_of(*one), str(one))["id"] for one in passes)
    assert [one["id"] for one in review.since(0)[0]] == [stranger, *newest] and review.crowded_out == 1
    monkeypatch.setattr(review_module, "now", lambda: time.time() + 61)
    assert review.groups() == []


def test_a_damaged_gallery_is_reported_and_names_nobody(site):
    site.api.enroll("ana", [shown := site.add(ANA, 1)])
    site.gallery.path.write_bytes(b"not a gallery")
    assert site.api.groups() == [(None, [shown])] and "g.h5" in site.review.problem
    site.api.enroll("ana", [shown], 422)
    assert site.gallery.path.read_bytes() == b"not a gallery"


def test_every_request_needs_the_token_and_this_machines_name(site):
    api, shown = site.api, site.add(ANA, 1)
    requests = [(path, None) for path in ("/", "/api/events", f"/api/passes/{shown}/picture", "/absent")]
    for path, body in [*requests, ("/api/dismiss", {"passes": [shown]})]:
        for status, headers in (
            (401, {"Authorization": ""}),
            (401, {"Authorization": f"Bearer {api.token[:-1]}é"}),
            (403, {"Host": "localhost.example"}),
            (403, {"Origin": f"http://127.0.0.1:{api.port + 1}"}),
            (403, {"Origin": "null"}),
        ):
            with api.open(path, body, **headers) as response:
                assert response.status == status and "Access-Control-Allow-Origin" not in response.headers
    assert api.groups() == [(None, [shown])]
    with api.open(f"/?token={api.token}", Authorization="", Host="localhost:9") as response:
        assert response.status == 200 and "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_bad_requests_get_a_message(site, tmp_path, monkeypatch):
    api, clip = site.api, tmp_path / "a.mp4"
    clip.write_bytes(video_of((ANA, 1)))
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\n{clip}\n#EXT-X-ENDLIST\n"
    for body in (b"", str(clip), playlist, f"ffconcat version 1.0\nfile {clip}\n"):
        assert "a video" in api.upload(body, 422, clip=str(clip))["error"]
    assert "hunter2" not in api.upload(b"", 422, clip=f"http://me:hunter2@127.0.0.1:{api.port}")["error"]
    api.upload(b"", 400, enrol="ana")
    # No body follows, so only an answer that does not wait for it can come.
    api("clips", b"", 413, **{"Content-Length": str(bodies.LARGEST_UPLOAD + 1)})
    api("clips", iter([]), 411)
    api("clips", b"", 415, **{"Content-Type": "multipart/form-data; boundary=a"})
    for body in (b"{", b"[]", b'{"name": "\xff"}', {"name": 3}, {"name": "\ud800"}, b"[" * 9999):
        api("forget", body, 400)
    api.enroll(" ", [site.add(ANA, 1)], 422)
    api.enroll("ana", ["gone"], 404)
    monkeypatch.setattr(bodies, "_STALL_SECONDS", 0.1)
    api("clips", b"", 408, **{"Content-Length": "9"})
    monkeypatch.setattr(bodies, "_ALL_UPLOADS", 5)
    api.upload(b"123456", 503)
    api.upload(b"12345", 422)


@contextmanager
def camera_showing(frames):
    """An MJPEG camera on loopback, which shows an empty scene before the event is set and after `frames`."""
    pictures, go = [encoded(frame, "JPEG", quality=92) for frame in frames], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            left = iter(pictures)
            for _ in range(3000):
                picture = next(left, pictures[0]) if go.is_set() else pictures[0]
                try:
                    self.wfile.write(b"--f\r\nContent-Type: image/jpeg\r\n\r\n%b\r\n" % picture)
                except OSError:
                    return
                time.sleep(0.04)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://me:hunter2@127.0.0.1:{server.server_port}/video", go
        server.shutdown()


def test_a_cameras_passes_are_streamed_without_its_password(tmp_path, caplog):
    gallery, said = Gallery(tmp_path / "g.h5"), []
    gallery.enroll("ana", frames_of((ANA, 1)))
    with camera_showing(frames_of((ANA, 2))) as (address, go), serving(gallery.path, address) as server:
        api, deadline = Client(server.address), time.monotonic() + 60
        with api.open("/api/events") as response:
            for kind, content in events(response):
                said.append(content)
                if kind == "status" and content["cameras"][0]["state"] == "live":
                    go.set()
                if kind == "pass" or time.monotonic() > deadline:
                    break
        assert content["candidates"][0]["name"] == "ana" and content["time"]
        api.enroll("ana", [content["id"]], force=True)
        assert "hunter2" not in str([said, api("people"), api("passes"), caplog.text])
    assert b"hunter2" not in gallery.path.read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGINT"])
def test_the_command_keeps_what_was_confirmed_and_writes_nothing_else(ending, tmp_path):
    (tmp_path / "hall.mp4").write_bytes(video_of((ANA, 1)))
    (tmp_path / "bad.mp4").write_bytes(b"nothing")
    command = [*COMMAND, "serve", "bad.mp4", "hall.mp4", "--port", "0", "--gallery", "g.h5"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes
    ) as process:
        try:
            api, deadline = Client(process.stdout.readline().strip()), time.monotonic() + 120
            while not (groups := api.groups()) and time.monotonic() < deadline:
                time.sleep(0.1)
            with api.open("/api/events") as response:
                status = next(content for kind, content in events(response) if kind == "status")
                assert "bad.mp4" in status["problems"][0]
                api.enroll("ana", groups[0][1])
                process.send_signal(getattr(signal, ending))
                _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert "Traceback" not in errors and api.token not in errors
    assert Gallery(tmp_path / "g.h5").people() == {"ana": 1}
    assert {path.name for path in tmp_path.iterdir() if path.stat().st_size} == {
        "bad.mp4",
        "hall.mp4",
        "g.h5",
    }


def test_the_commands_mistakes_get_one_line(site, tmp_path):
    assert "--port" in refusal(run("serve", "--port", site.api.port, cwd=tmp_path))
    assert "does not exist" in refusal(run("serve", "absent.mp4", cwd=tmp_path))
    code = "import sys, fastgait.cli; sys.modules['starlette'] = None; fastgait.cli.main()"
    result = subprocess.run(
        [sys.executable, "-c", code, "serve"], capture_output=True, text=True, check=False
    )
    assert "web extra" in refusal(result)
