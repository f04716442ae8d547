"""Installing the person segmenter's model, from a server and from files."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fastgait import FastgaitError, install_models
from fastgait.store import models

from .helpers import refusal, run, write_files, zip_of

CONTENTS = {file.name: file.name.encode() * 9 for file in models.FILES}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    files = [file._replace(sha256=hashlib.sha256(CONTENTS[file.name]).hexdigest()) for file in models.FILES]
    monkeypatch.setattr(models, "FILES", files)
    monkeypatch.setenv("FASTGAIT_MODELS", str(tmp_path / "models"))
    return tmp_path / "models"


def held(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_downloads_are_checked_by_their_hashes(folder, tmp_path, monkeypatch):
    served = write_files(tmp_path / "served", dict.fromkeys(CONTENTS, b"something else"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(models, "ADDRESS", f"http://127.0.0.1:{server.server_port}/")
        with pytest.raises(FastgaitError, match="expected hash"):
            install_models()
        assert not held(folder)
        write_files(served, CONTENTS)
        assert held(install_models()) == CONTENTS
        (folder / models.FILES[0].name).write_bytes(b"cut")
        with pytest.raises(FastgaitError, match="damaged"):
            models.read_model(models.FILES[0])
        monkeypatch.setattr(models, "ADDRESS", f"{models.ADDRESS}absent/")
        with pytest.raises(FastgaitError, match="cannot be downloaded.*--from"):
            install_models()
        server.shutdown()


@pytest.mark.parametrize(
    "source", ["files", f"files/{models.FILES[0].name}", "wheel", "wheel/mediapipe-0.whl"]
)
def test_files_a_wheel_or_a_folder_of_either(source, folder, tmp_path):
    write_files(tmp_path / "files", CONTENTS)
    write_files(tmp_path / "wheel", {"mediapipe-0.whl": zip_of({f"a/b/{k}": v for k, v in CONTENTS.items()})})
    assert held(install_models(tmp_path / source)) == CONTENTS and models.are_installed()


def test_other_files_are_refused(tmp_path):
    write_files(tmp_path, CONTENTS)
    assert "makers' hash" in refusal(run("models", "install", "--from", tmp_path))
    assert run("models").stdout.count("missing") == 2
