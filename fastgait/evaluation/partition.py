"""A benchmark's listed split, in OpenGait's JSON format."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from ..sources.text import read_text
from .spelling import Texts, name_key, respelt

_LISTS = "TRAIN_SET", "TEST_SET", "PROBE_SET", "GALLERY_SET"


class Partition(msgspec.Struct):
    TRAIN_SET: list[str | int]
    TEST_SET: list[str | int]
    PROBE_SET: list[str] = msgspec.field(default_factory=list)
    GALLERY_SET: list[str] = msgspec.field(default_factory=list)
    origin: str = ""

    @property
    def sequence_lists(self) -> list[str]:
        return [key for key in ("GALLERY_SET", "PROBE_SET") if getattr(self, key)]

    @staticmethod
    def lists(entries: Sequence[str | int], names: Texts) -> NDArray[np.bool_]:
        listed, (unique, rows) = _keys(entries), np.unique(names, return_inverse=True)
        return np.array([name_key(name) in listed for name in unique.tolist()], bool)[rows]

    def absent(self, key: str, names: Texts) -> list[str]:
        """The entries of one list that are not among the names."""
        held = set(respelt(names, name_key).tolist())
        return [entry for spelling, entry in _keys(getattr(self, key)).items() if spelling not in held]

    def sequences(self, key: str, names: Texts, source: str) -> NDArray[np.bool_]:
        entries = getattr(self, key)
        if not entries:
            raise FastgaitError(f"{self.origin} has no {key}, which this protocol needs.")
        found = self.lists(entries, names)
        if not found.any():
            raise FastgaitError(
                f"{source} has none of the {key} of {self.origin}. It has {names[0]}, "
                f"and that lists {entries[0]}."
            )
        return found


def _keys(entries: Sequence[str | int]) -> dict[str, str]:
    return {name_key(str(entry)): str(entry) for entry in entries}


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A list that was passed over for its name would silently change the split."""
    fields: dict[str, Any] = {}
    for written, value in pairs:
        key = re.sub("[-_ ]?SET$", "_SET", written.strip().upper())
        if key in fields:
            raise ValueError(f"it has {key} twice")
        if key in _LISTS:
            fields[key] = value
        elif isinstance(value, list) and re.search("PROBE|GALLER|QUER", key):
            raise ValueError(f"it has a list {written!r}, and the lists are {', '.join(_LISTS)}")
    return fields


def read_partition(path: Path) -> Partition:
    try:
        partition = msgspec.convert(json.loads(read_text(path), object_pairs_hook=_fields), Partition)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise FastgaitError(f"{path} is not a partition in OpenGait's JSON format: {error}.") from error
    tested = _keys(partition.TEST_SET)
    if both := [entry for key, entry in _keys(partition.TRAIN_SET).items() if key in tested]:
        raise FastgaitError(f"{path} lists {both[0]} in both TRAIN_SET and TEST_SET.")
    partition.origin = str(path)
    return partition
