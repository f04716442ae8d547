"""Read the text files that users write."""

from pathlib import Path

from ..errors import FastgaitError
from . import limits


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > limits.TEXT_BYTES:
            raise FastgaitError(f"{path} is larger than the limit of {limits.mib(limits.TEXT_BYTES)}.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise FastgaitError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise FastgaitError(f"{path} cannot be read: {error.strerror}.") from error
