"""Worker processes give what one thread gives, and are as safe to stop."""

import logging
import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fastgait import FastgaitError, build_cache, export, workers
from fastgait.experiments import listing, sharing
from fastgait.processes import Process
from fastgait.sources.discover import Folder
from fastgait.threads import one_blas_thread

from .helpers import contents, encoded, masks_of, tar_of, write_files, zip_of

# No `__main__` guard: run again in a worker, it would print twice.
SCRIPT = """
import signal, time, fastgait
from fastgait.experiments import sharing
sharing.CLIPS_FOR_PROCESSES = 1
signal.signal(signal.SIGINT, signal.default_int_handler)
print("started", flush=True)
def stall(share):
    print("working", flush=True)
    time.sleep(60)
fastgait.build_cache({root!r}, {cache!r}, methods="gei", jobs=2, progress=stall)
"""


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Arrays and frames, on disk and in each kind of archive, and some files that cannot be read."""
    root = tmp_path_factory.mktemp("mixed")

    def files(person):
        masks = masks_of(person)
        frames = {f"{person:03d}/nm-02/090/{n:03d}.png": encoded(mask) for n, mask in enumerate(masks)}
        return frames | {f"{person:03d}/nm-01/090/090.pkl": pickle.dumps(masks)}

    write_files(root, {"001.tar.gz": tar_of(files(1)), "002.tar.gz": tar_of(files(2)), "003.tar.gz": b"cut"})
    write_files(root, files(4) | files(5) | {"005/nm-03/090/090.pkl": b"not a pickle"})
    zipped = zip_of({"006.tar.gz": tar_of(files(6))} | files(7))
    write_files(root, {"zipped/more.zip": zipped})
    return root


@pytest.fixture
def started(monkeypatch):
    """Make even a small job use processes for everything, and collect the tasks that they are given."""
    monkeypatch.setattr(sharing, "CLIPS_FOR_PROCESSES", 1)
    monkeypatch.setattr(sharing, "_CLIPS_A_TASK", 2)
    monkeypatch.setattr(listing, "_FOLDERS_FOR_WORKERS", 4)
    monkeypatch.setattr(listing, "_FOLDERS_A_TASK", 2)
    tasks, call = [], Process.call
    monkeypatch.setattr(Process, "call", lambda *arguments: tasks.append(arguments) or call(*arguments))
    return tasks


def pickles_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.pkl")}


def test_processes_build_and_export_what_one_thread_does(mixed, started, tmp_path):
    alone = build_cache(mixed, tmp_path / "1.h5", methods="gei", jobs=1)
    export(mixed, tmp_path / "1", jobs=1)
    assert not started and alone.sequences == 13 and len(alone.unreadable) == 2
    shared = build_cache(mixed, tmp_path / "2.h5", methods="gei", jobs=2)
    assert started and shared.unreadable == alone.unreadable
    assert contents(tmp_path / "1.h5") == contents(tmp_path / "2.h5")
    assert export(mixed, tmp_path / "2", jobs=2).written == 12
    assert pickles_in(tmp_path / "1") == pickles_in(tmp_path / "2")
    assert not list(tmp_path.glob("2/.*drafts"))


def test_a_small_job_or_a_users_own_function_starts_no_process(mixed, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "Process", None)
    assert build_cache(mixed, tmp_path / "1.h5", methods="gei", jobs=2).computed == 13
    monkeypatch.setattr(sharing, "CLIPS_FOR_PROCESSES", 1)
    own = build_cache(mixed, tmp_path / "2.h5", methods="gei", jobs=2, segmenter=lambda frame: frame)
    assert own.computed == 13


def test_a_folders_parts_hold_its_sources_in_order(mixed):
    parts = [Folder(str(mixed))]
    whole = [(source.name, source.stamp) for source in parts[0].sources()]
    for _ in range(4):
        parts = [part for folder in parts for part in folder.split()]
        assert [(source.name, source.stamp) for part in parts for source in part.sources()] == whole
    assert len(parts) > 10


def test_a_worker_passes_on_errors_and_messages_and_its_death_is_explained():
    heard = []
    process = Process((), lambda *message: heard.append(message))
    try:
        assert process.call(print, "not a reply") is None
        process.call(logging.getLogger("fastgait").warning, "take care")
        assert heard == [(logging.WARNING, "take care")]
        with pytest.raises(ValueError, match="invalid literal"):
            process.call(int, "x")
        with pytest.raises(FastgaitError, match="fewer --jobs"):
            process.call(os._exit, 9)
    finally:
        process.close()


def is_running(process):
    with suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_no_worker_outlives_a_stopped_script(stop, mixed, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT.format(root=str(mixed), cache=str(tmp_path / "c.h5")))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], process_group=0, **pipes) as script:
        assert [script.stdout.readline(), script.stdout.readline()] == ["started\n", "working\n"]
        processes = [path.parent for path in Path("/proc").glob("[0-9]*/status")]
        children = [one.name for one in processes if is_child(one, script.pid)]
        os.killpg(script.pid, getattr(signal, stop))
        output, errors = script.communicate(timeout=30)
    assert len(children) == 2 and not output and errors.count("Traceback") == (stop == "SIGINT")
    deadline = time.monotonic() + 10
    while any(map(is_running, children)):
        assert time.monotonic() < deadline
    assert build_cache(mixed, tmp_path / "c.h5", methods="gei", jobs=1).sequences == 13


def is_child(process, parent):
    with suppress(OSError):
        return f"PPid:\t{parent}\n" in (process / "status").read_text()
    return False


def test_blas_gets_its_threads_back_when_the_last_user_leaves():
    def threads():
        return [one["num_threads"] for one in threadpool_info() if "numpy" in one["filepath"]]

    with threadpool_limits(2):
        before, first, second = threads(), one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert set(threads()) <= {1}
        second.__exit__(None, None, None)
        assert threads() == before
