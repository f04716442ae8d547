"""The enrolment gallery. docs/formats.md describes the file."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..errors import FastgaitError
from ..features.registry import FEATURES
from ..settings import Settings
from .container import Packed, Reader, writing


class Pass(NamedTuple):
    name: str
    digest: str
    first_frame: int
    last_frame: int
    used_frames: int
    side_view: bool
    grey: bool


class GalleryFile(Reader):
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise FastgaitError(
                f"There is no gallery at {path}. "
                "Start one with `fastgait enroll NAME CLIP`, or name it with --gallery."
            )
        super().__init__(path, "gallery", "Restore the file, or forget that person and enrol them again.")

    @cached_property
    def passes(self) -> list[Pass]:
        return [Pass._make([*row[:5], *map(bool, row[5:])]) for row in self.rows("passes")]

    def sound(self, feature: str, row: int) -> Packed:
        try:
            return super().sound(feature, row)
        except FastgaitError as error:
            raise FastgaitError(f"{error} The template is {self.passes[row].name}'s.") from error


def write_gallery(
    path: Path, old: GalleryFile | None, kept: Sequence[int], added: Sequence[tuple[Pass, dict[str, Packed]]]
) -> None:
    """A fresh file of the `kept` rows and the `added` passes, so nothing dropped stays in its bytes."""
    earlier = [old.passes[row] for row in kept] if old else []
    passes = earlier + [entry for entry, _ in added]
    widest = max((len(entry.name.encode()) for entry in passes), default=0)
    columns = dict(zip(Pass._fields, (widest, 32, "<i8", "<i8", "<i8", "u1", "u1"), strict=True))
    signatures = (
        old.signatures
        if old and kept
        else {n: FEATURES[n].signature(Settings()) for n in (added[0][1] if added else ())}
    )
    with writing(path, "gallery", {"settings": asdict(Settings())}) as writer:
        writer.table("passes", columns, len(passes), passes)
        for feature, signature in signatures.items():
            templates = [old.sound(feature, row) for row in kept] if old else []
            templates += [packed[feature] for _, packed in added]
            writer.templates(feature, signature, len(passes), enumerate(templates))
