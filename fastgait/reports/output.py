"""Pictures of people are biometric data, so they are saved for their owner only."""

from pathlib import Path

from ..errors import FastgaitError
from ..store.files import private


def check_name(path: Path, *suffixes: str) -> None:
    """The suffix keeps a slip of the hand from overwriting a cache or a clip."""
    if path.suffix.lower() not in suffixes:
        raise FastgaitError(f"{path} must end in {' or '.join(suffixes)}. Choose another name with --out.")


def save_privately(path: Path, content: bytes) -> None:
    try:
        path.unlink(missing_ok=True)
        with open(path, "xb", opener=private) as file:
            file.write(content)
    except OSError as error:
        raise FastgaitError(f"{path} cannot be written: {error.strerror}.") from error
