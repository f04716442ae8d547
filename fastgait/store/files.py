"""Private files that are replaced whole, by one writer at a time."""

import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import FastgaitError

_OPEN_FILES = "/proc/self/fd"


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

    with _naming_failures(path):
        try:
            with FileLock(beside(path, "lock"), timeout=wait, mode=0o600):
                beside(path, "new").unlink(missing_ok=True)
                yield
        except Timeout as error:
            raise FastgaitError(
                f"Another process is writing {path}. Try again when it has finished."
            ) from error


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FastgaitError(
            f"{path} cannot be written: {error.strerror}. What it held is unchanged."
        ) from error


class Draft(io.FileIO):
    """HDF5 and FFmpeg cannot close a file cleanly after a failed write, so they are never told of one."""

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

    def raise_failure(self) -> None:
        if self.failure:
            raise self.failure


@contextmanager
def replacing(path: Path, copy: bool = False) -> Iterator[io.FileIO]:
    """An empty file or a copy, which replaces `path` once it is on disk. Call under `sole_writer`."""
    draft = beside(path, "new")
    try:
        with Draft(draft, "x+", opener=private) as file:
            try:
                if copy:
                    shutil.copyfile(path, draft)
                yield file
            finally:
                file.raise_failure()
            os.fsync(file.fileno())
        _move(draft, path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def saving(path: Path) -> Iterator[Draft]:
    """An empty file, which replaces `path` once it is on disk. It needs no lock.

    Until then it has no name where the system allows that, so not even a kill leaves it behind.
    """
    draft = beside(path, secrets.token_hex(4))
    try:
        with _naming_failures(path):
            nameless = _nameless_file(path.parent)
            file = nameless or Draft(draft, "x+", opener=private)
        with file:
            yield file
            with _naming_failures(path):
                file.raise_failure()
                os.fsync(file.fileno())
                if nameless:
                    # Only with a descriptor does Python make the call that follows this link.
                    os.link(f"{_OPEN_FILES}/{file.fileno()}", draft, src_dir_fd=file.fileno())
                file.close()
                _move(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink()


def _nameless_file(folder: Path) -> Draft | None:
    """Only Linux has them, and not on every file system."""
    if hasattr(os, "O_TMPFILE") and Path(_OPEN_FILES).is_dir():
        with suppress(OSError):
            return Draft(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600), "r+")
    return None


def _move(draft: Path, path: Path) -> None:
    draft.replace(path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


def check_name(path: Path, *suffixes: str) -> None:
    """The suffix keeps a slip of the hand from overwriting a cache or a clip."""
    if path.suffix.lower() not in suffixes:
        raise FastgaitError(f"{path} must end in {' or '.join(suffixes)}. Choose another name.")


def save_privately(path: Path, content: bytes) -> None:
    with saving(path) as file:
        file.write(content)
