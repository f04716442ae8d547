"""Private files that are replaced whole, by one writer at a time."""

import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import FastgaitError


def beside(path: Path, purpose: str) -> Path:
    """The hidden companion of `path`."""
    return path.with_name(f".{path.name}.{purpose}")


def private(path: str | Path, flags: int) -> int:
    """An opener for files that only their owner may read."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o600)


@contextmanager
def sole_writer(path: Path, wait: float) -> Iterator[None]:
    """Hold the lock for `path`. The system frees it if the process dies."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(beside(path, "lock"), timeout=wait, mode=0o600):
            beside(path, "new").unlink(missing_ok=True)
            yield
    except Timeout as error:
        raise FastgaitError(f"Another process is writing {path}. Try again when it has finished.") from error
    except OSError as error:
        raise FastgaitError(
            f"{path} cannot be written: {error.strerror}. What it held is unchanged."
        ) from error


class _Draft(io.FileIO):
    """HDF5 cannot close a file cleanly after a failed write, so it is never told of one."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0


@contextmanager
def replacing(path: Path, copy: bool = False) -> Iterator[io.FileIO]:
    """An empty file or a copy, which replaces `path` once it is on disk. Call under `sole_writer`."""
    draft = beside(path, "new")
    try:
        with _Draft(draft, "x+", opener=private) as file:
            try:
                if copy:
                    shutil.copyfile(path, draft)
                yield file
            finally:
                if file.failure:
                    raise file.failure
            os.fsync(file.fileno())
        draft.replace(path)
        if os.name == "posix":
            folder = os.open(path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
    finally:
        draft.unlink(missing_ok=True)


def check_name(path: Path, *suffixes: str) -> None:
    """The suffix keeps a slip of the hand from overwriting a cache or a clip."""
    if path.suffix.lower() not in suffixes:
        raise FastgaitError(f"{path} must end in {' or '.join(suffixes)}. Choose another name.")


def save_privately(path: Path, content: bytes) -> None:
    try:
        path.unlink(missing_ok=True)
        with open(path, "xb", opener=private) as file:
            file.write(content)
    except OSError as error:
        raise FastgaitError(f"{path} cannot be written: {error.strerror}.") from error
