"""The file that `fastgait train` writes. docs/formats.md describes it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from .container import Reader, writing
from .files import sole_writer
from .headers import AboutModel


class StoredModel(NamedTuple):
    about: AboutModel
    arrays: dict[str, NDArray[Any]]


def read_model(path: Path) -> StoredModel:
    if not path.exists():
        raise FastgaitError(
            f"There is no model at {path}. Make one with `fastgait train --out {path}`, or give `builtin`."
        )
    with Reader(path, "model", "") as file:
        return held_in(file)


def held_in(file: Reader) -> StoredModel:
    """From a model file, or from a gallery that has a copy."""
    if not (arrays := file.arrays("model")):
        raise FastgaitError(
            f"{file.path} is damaged: its model fails a checksum. Restore it, or train again."
        )
    about = file.header["model"]
    return StoredModel(about, arrays if "trust_" in arrays else _from_version_1(about, arrays))


def _from_version_1(about: AboutModel, arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """It has no cohort, and is trusted in full at the views that its labels name, or else at all."""
    strips, _, _, people = arrays["regressions_"].shape
    labelled = all(view.isdecimal() and int(view) < 360 for view in about["views"])
    angles = np.array(about["views"], float) if labelled else np.arange(0.0, 181, 10)
    return arrays | {
        "cohort_": np.zeros((0, strips, people), np.float32),
        "cohort_views_": np.zeros(0, int),
        "angles_": np.minimum(angles, 360 - angles),
        "trust_": np.array(1.0),
        "builtin_strangers_": np.array([-0.1, 0.1]),
    }


def check_replaceable(path: Path) -> None:
    if path.exists():
        Reader(path, "model", "").close()


def write_model(path: Path, model: StoredModel) -> None:
    with sole_writer(path, 0):
        check_replaceable(path)
        with writing(path, "model", {"model": model.about}, None) as writer:
            writer.arrays("model", model.arrays)
