"""The feature cache. docs/formats.md describes the file."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ..errors import FastgaitError
from ..evaluation.splits import Labels
from ..settings import PathLike
from ..sources.datasets import Dataset, load_datasets, parse_dataset
from .container import Reader
from .headers import CacheHeader

# Each table's columns: `str`, or a dtype.
TABLES: dict[str, dict[str, type | str]] = {
    "sequences": {
        **dict.fromkeys(("subject", "take", "view", "role", "kind", "clip", "digest"), str),
        **dict.fromkeys(("pass", "first_frame", "last_frame", "frames", "used_frames", "cycles"), "<i8"),
        "period": "<f8",
        "unreadable": "<i8",
    },
    "segmenters": {"name": str},
    "sources": dict.fromkeys(("name", "stamp"), str),
    "clips": dict.fromkeys(("source", "name", "subject", "take", "view", "role", "kind", "digest"), str),
    "notes": dict.fromkeys(("source", "kind", "file", "cause"), str),
}


class Cache(Reader):
    header: CacheHeader

    def __init__(self, path: PathLike) -> None:
        path = Path(path)
        if not path.exists():
            raise FastgaitError(
                f"There is no cache at {path}. "
                "Make one with `fastgait build-cache ROOT`, or name it with --cache."
            )
        super().__init__(path, "cache", "Run build-cache again to repair it.")

    @cached_property
    def sequences(self) -> NDArray[np.void]:
        """One row for each template, sorted by subject, take, view and pass."""
        return self.table("sequences")

    def dataset(self, own_file: Path | None) -> Dataset:
        """The definition that the cache was built with, unless `own_file` has a newer one."""
        stored = self.header["dataset"]
        if own_file and stored["name"] in (datasets := load_datasets(own_file)):
            return datasets[stored["name"]]
        held = parse_dataset(stored["name"], stored, str(self.path))
        current = load_datasets().get(held.name)
        if not current or current.title != held.title:
            return held
        # Built-in protocols are today's, unless the user had changed them.
        own = {
            name: p
            for name, p in held.protocols.items()
            if name not in current.protocols or p.rule != current.protocols[name].rule
        }
        return replace(
            held,
            protocols=current.protocols | own,
            benchmark=current.benchmark,
            unlabelled=current.unlabelled,
        )

    def text(self, column: str) -> NDArray[np.str_]:
        return np.strings.decode(self.sequences[column], "utf-8")

    @cached_property
    def segmenters(self) -> NDArray[np.str_]:
        """Which found each sequence's figures, or "" for masks. The first release had only one."""
        if "segmenters" in self.file:
            return np.strings.decode(self.table("segmenters")["name"], "utf-8")
        return np.where(self.text("kind") == "video", "background", "")

    @property
    def incomplete(self) -> list[str]:
        """The templates that some sequences lack, because they could not be made when those were added."""
        return list(self.header.get("incomplete", []))

    def labels(self) -> Labels:
        subjects, takes, views, roles = map(self.text, ("subject", "take", "view", "role"))
        return Labels(
            str(self.path),
            subjects,
            takes,
            views,
            roles,
            self.sequences["pass"],
            self.sequences["used_frames"] > 0,
            self.text("digest"),
        )

    def usable_rows(self) -> Iterator[tuple[int, str, int]]:
        """(row, digest, pass) of each sequence that has templates."""
        for row, values in enumerate(self.rows("sequences")):
            sequence = dict(zip(TABLES["sequences"], values, strict=True))
            if sequence["used_frames"]:
                yield row, sequence["digest"], sequence["pass"]

    def is_sound(self) -> bool:
        return all(
            self.packed(feature, row)
            for row, _, _ in self.usable_rows()
            for feature in self.signatures
            if feature not in self.incomplete
        )
