"""Installing: the person segmenter's model and runtime, and the rules that keep every Python working."""

import hashlib
import re
import subprocess
import sys
import threading
import tomllib
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import h5py
import pytest
from h5py._objects import phil
from packaging import tags
from packaging.requirements import Requirement

from fastgait import FastgaitError, install_models
from fastgait.cli.models import models as models_command
from fastgait.clips import segmenters
from fastgait.store import models
from fastgait.video.background import BackgroundSegmenter

from .helpers import refusal, run, write_files, zip_of
from .manual import ROOT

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


def test_the_offline_recipe_is_the_one_that_ci_runs():
    (recipe,) = re.findall("`(.*)`", models._OFFLINE)
    for path in ("docs/install.md", ".ci/run"):
        assert recipe in (ROOT / path).read_text(encoding="utf-8").replace("--quiet ", "")


def test_without_litert_person_says_why_and_background_takes_over(folder, tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    with pytest.raises(FastgaitError, match="LiteRT.*Intel Macs"):
        segmenters.Choice("person")(None)
    with pytest.raises(FastgaitError, match="LiteRT.*Intel Macs"):
        models_command("install", write_files(tmp_path / "files", CONTENTS))
    segmenters._say_once.cache_clear()
    with caplog.at_level("INFO", "fastgait"):
        assert models.are_installed() and isinstance(segmenters.Choice()(None), BackgroundSegmenter)
    assert "LiteRT" in caplog.text and "models install" not in caplog.text


def test_a_litert_that_does_not_load_is_explained(folder, tmp_path, monkeypatch):
    install_models(write_files(tmp_path / "files", CONTENTS))
    monkeypatch.setattr(segmenters, "has_runtime", lambda: True)
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    with pytest.raises(FastgaitError, match="LiteRT, which does not load"):
        segmenters.Choice("person")(None)


@pytest.mark.parametrize(
    ("system", "machine", "python", "has_wheel"),
    [
        ("linux", "x86_64", "3.11", True),
        ("linux", "aarch64", "3.14", True),
        ("darwin", "arm64", "3.13", True),
        ("win32", "AMD64", "3.12", True),
        ("darwin", "x86_64", "3.12", False),
        ("linux", "armv7l", "3.11", False),
        ("freebsd14", "amd64", "3.11", False),
        ("linux", "x86_64", "3.15", False),
    ],
)
def test_litert_is_required_only_where_it_has_a_wheel(system, machine, python, has_wheel):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    (marker,) = [one.marker for one in map(Requirement, project["dependencies"]) if "litert" in one.name]
    place = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    assert marker.evaluate(place) == has_wheel


@pytest.mark.parametrize(
    ("abi", "platform", "has_wheel"),
    [
        ("cp314", "manylinux_2_28_x86_64", True),
        ("cp314", "musllinux_1_2_x86_64", False),
        ("cp314t", "manylinux_2_28_x86_64", False),
    ],
)
def test_a_build_leaves_litert_out_where_no_marker_can(abi, platform, has_wheel, monkeypatch):
    builder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(ROOT))
    monkeypatch.setattr(tags, "sys_tags", lambda: iter([tags.Tag("cp314", abi, platform)]))
    names = {Requirement(line).name for line in builder.metadata.core.dependencies}
    assert "numba" in names and ("ai-edge-litert" in names) == has_wheel


def test_h5py_reads_a_raw_chunk_under_its_lock(tmp_path):
    """Our threads read chunks beside other reads, and HDF5 is not safe for that by itself."""
    with h5py.File(tmp_path / "a.h5", "w") as file, ThreadPoolExecutor(1) as pool:
        dataset = file.create_dataset("a", data=[1], chunks=(1,)).id
        with phil:
            assert wait([pool.submit(dataset.read_direct_chunk, (0,))], timeout=0.2).not_done


def test_our_own_deprecated_call_fails_here_and_in_a_subprocess():
    with pytest.raises(DeprecationWarning):
        warnings.warn_explicit("old", DeprecationWarning, "models.py", 1, models.__name__)
    code = f"import warnings; warnings.warn_explicit('old', FutureWarning, 'a.py', 1, {models.__name__!r})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 1
