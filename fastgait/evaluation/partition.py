"""A benchmark's listed split, in OpenGait's JSON format."""

import json
import logging
import re
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from ..sources.text import read_text


def bare(name: str) -> str:
    """Labels that were kept as numbers have lost their leading zeros."""
    return re.sub(r"(?<![^-])0+(?=\d+(-|$))", "", name)


class Partition(msgspec.Struct):
    TRAIN_SET: list[str | int]
    TEST_SET: list[str | int]
    PROBE_SET: list[str] = msgspec.field(default_factory=list)
    GALLERY_SET: list[str] = msgspec.field(default_factory=list)
    origin: str = ""

    @staticmethod
    def lists(entries: list[str | int] | list[str], names: NDArray[np.str_]) -> NDArray[np.bool_]:
        listed, (unique, rows) = (
            {bare(str(entry)) for entry in entries},
            np.unique(names, return_inverse=True),
        )
        return np.array([bare(name) in listed for name in unique.tolist()], bool)[rows]

    def sequences(self, key: str, names: NDArray[np.str_], source: str) -> NDArray[np.bool_]:
        entries = getattr(self, key)
        if not entries:
            raise FastgaitError(f"{self.origin} has no {key}, which this protocol needs.")
        found = self.lists(entries, names)
        if not found.any():
            raise FastgaitError(
                f"{source} has none of the {key} of {self.origin}. It has {names[0]}, "
                f"and that lists {entries[0]}."
            )
        if (missing := len(set(entries)) - int(found.sum())) > 0:
            logging.getLogger("fastgait").warning(
                "%s lacks %d of the %s of %s.", source, missing, key, self.origin
            )
        return found


def read_partition(path: Path) -> Partition:
    try:
        partition = msgspec.convert(json.loads(read_text(path)), Partition)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise FastgaitError(f"{path} is not a partition in OpenGait's JSON format: {error}.") from error
    if both := set(map(str, partition.TRAIN_SET)) & set(map(str, partition.TEST_SET)):
        raise FastgaitError(f"{path} lists {min(both)} in both TRAIN_SET and TEST_SET.")
    partition.origin = str(path)
    return partition
