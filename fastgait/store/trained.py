"""The file that `fastgait train` writes. docs/formats.md describes it."""

from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ..errors import FastgaitError
from .container import Reader, writing
from .files import sole_writer


class Trained(NamedTuple):
    """`about` holds the method's name and version, and what it was fitted on."""

    about: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


def read_trained(path: Path) -> Trained:
    if not path.exists():
        raise FastgaitError(f"There is no model at {path}. Make one with `fastgait train --out {path}`.")
    with Reader(path, "model", "") as file:
        return held_in(file)


def held_in(file: Reader) -> Trained:
    """From a model file, or from a gallery that has a copy."""
    if not (arrays := file.arrays("model")):
        raise FastgaitError(
            f"{file.path} is damaged: its model fails a checksum. Restore it, or train again."
        )
    return Trained(file.header["model"], arrays)


def check_replaceable(path: Path) -> None:
    if path.exists():
        Reader(path, "model", "").close()


def write_trained(path: Path, trained: Trained) -> None:
    with sole_writer(path, 0):
        check_replaceable(path)
        with writing(path, "model", {"model": trained.about}, None) as writer:
            writer.arrays("model", trained.arrays)
