"""Worker processes, for work that would keep threads waiting for the GIL.

Each is a fresh interpreter that imports only what its tasks name. Unlike `multiprocessing`'s, it never runs
the user's script again, inherits no lock, and ends the moment that its parent does.
"""

import logging
import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from .errors import FastgaitError

log = logging.getLogger("fastgait")
_ONE_BLAS_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# Ctrl-C must reach only the parent, which then ends its workers.
_OWN_GROUP: dict[str, Any] = (
    {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}  # type: ignore[attr-defined]
    if os.name == "nt"
    else {"process_group": 0}
)
# Imports make many objects and few cycles, so the collector's usual threshold would only slow the start.
_PROGRAM = "import gc; gc.set_threshold(100_000); import {imports}; fastgait.processes.serve()"


def can_start_processes() -> bool:
    """In a frozen or an embedding program, `sys.executable` is no Python."""
    name = Path(sys.executable or "").name.lower()
    return name.startswith("python") and not getattr(sys, "frozen", False)


class Process:
    """One worker. It imports the `modules` at once, while its parent is still busy with other things."""

    def __init__(self, modules: tuple[str, ...], on_message: Callable[[int, str], None]) -> None:
        self._on_message = on_message
        self._function: Callable[[Any], Any] | None = None
        # The script's own folder may be how it found fastgait, and it may have left that folder since.
        paths = [*map(str, sys.path), str(Path(__file__).parents[1])]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM.format(imports=", ".join((__name__, *modules)))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_BLAS_THREAD | {"PYTHONPATH": os.pathsep.join(paths)},
            **_OWN_GROUP,
        )

    def call(self, function: Callable[[Any], Any], task: Any) -> Any:
        """`function(task)`, for one thread at a time. The same function as last time is not sent again."""
        assert self._process.stdin and self._process.stdout
        try:
            _send(self._process.stdin, (None if function is self._function else function, task))
            self._function = function
            kind, content = pickle.load(self._process.stdout)
            while kind == "message":
                self._on_message(*content)
                kind, content = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise FastgaitError(
                "A worker process was ended, perhaps for lack of memory. "
                "Run the command again to resume, with fewer --jobs."
            ) from error
        if kind == "error":
            raise content
        return content

    def kill(self) -> None:
        """A worker writes nothing but drafts, so it can be ended at any moment."""
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:
            self.kill()


def _send(pipe: IO[bytes], item: object) -> None:
    pipe.write(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


class _Forwarder(logging.Handler):
    def __init__(self, replies: IO[bytes]) -> None:
        super().__init__()
        self._replies = replies

    def emit(self, record: logging.LogRecord) -> None:
        _send(self._replies, ("message", (record.levelno, record.getMessage())))


def serve() -> None:
    """A worker's life. This thread only listens, so it learns of the parent's end in the middle of a task."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what a library prints must not pass for a reply
    log.addHandler(_Forwarder(replies))
    log.setLevel(logging.INFO)
    tasks: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_answer, args=(tasks, replies)).start()
    try:
        while True:
            tasks.put(pickle.load(sys.stdin.buffer))
    except (EOFError, pickle.UnpicklingError):
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)


def _answer(tasks: "queue.SimpleQueue[Any]", replies: IO[bytes]) -> None:
    function: Any = None
    try:
        while True:
            new_function, task = tasks.get()
            function = new_function or function
            try:
                reply = "result", function(task)
            except Exception as error:
                if not isinstance(error, FastgaitError):
                    error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                reply = "error", error
            _send(replies, reply)
    finally:
        os._exit(1)  # the parent must never wait for a worker that cannot answer
