"""The enrolment gallery's file. docs/formats.md describes it."""

import io
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import FastgaitError
from ..settings import FRAME_RATE, GALLERY_SETTINGS, HEIGHT, WIDTH
from ..walks.walk import Walk
from .container import Packed, Reader, Writer
from .headers import GalleryHeader

# Each frame's fields, by the attribute of a `Walk` that they hold. A walk may lack the last three.
_FRAME_FIELDS = {
    "silhouettes": ("silhouette", "u1", (HEIGHT, WIDTH)),
    "times": ("time", "<f8", ()),
    "numbers": ("number", "<i8", ()),
    "boxes": ("box", "<f8", (4,)),
    "scales": ("scale", "<f8", ()),
    "places": ("place", "<f8", ()),
}
_WALK_ATTRIBUTES = "mirrored", "track", "timed"
_FRAMES_IN_A_CHUNK = 64


class Pass(NamedTuple):
    """A row of the table `passes`."""

    name: str
    digest: str
    first_frame: int
    last_frame: int
    used_frames: int
    side_view: bool
    grey: bool
    clip: str = ""
    interval: float = 1 / FRAME_RATE
    segmenter: str = ""
    has_walk: bool = True  # whether its silhouettes are kept
    twin: int = 0  # tells apart the passes of one clip that have the same frames

    @property
    def key(self) -> str:
        """The same for the same pass of the same content."""
        key = f"{self.digest}-{self.first_frame}-{self.last_frame}"
        return f"{key}-{self.twin}" if self.twin else key

    @property
    def seconds(self) -> float:
        return self.used_frames * self.interval


class GalleryFile(Reader):
    """Open one with `migration.open_gallery`, which brings older formats up to date."""

    header: GalleryHeader

    def __init__(self, path: Path, content: io.BytesIO | None = None) -> None:
        if not path.exists():
            raise FastgaitError(
                f"There is no gallery at {path}. "
                "Start one with `fastgait enroll NAME CLIP`, or name it with --gallery."
            )
        super().__init__(
            path, "gallery", "Restore the file, or forget that person and enrol them again.", content
        )
        self.outdated = False  # whether the file on disk has an older format

    @cached_property
    def passes(self) -> list[Pass]:
        return [Pass(*row) for row in self.rows("passes")]

    def row_signatures(self, template: str) -> list[str]:
        """What each pass's template was made under, or "" where it has none."""
        if template not in self.signatures:
            return [""] * len(self.passes)
        return [signature for (signature,) in self.rows(f"signatures/{template}")]

    def sound(self, feature: str, row: int) -> Packed:
        try:
            return super().sound(feature, row)
        except FastgaitError as error:
            raise FastgaitError(f"{error} The template is {self.passes[row].name}'s.") from error

    def walk(self, entry: Pass) -> Walk:
        with self.checked(f"the silhouettes of {entry.name} fail their checksum"):
            stored = self.file["walks"][entry.key]
            frames = stored[:]
            held = {name: stored.attrs[name].item() for name in _WALK_ATTRIBUTES if name in stored.attrs}
        held |= {
            name: frames[field].copy()
            for name, (field, *_) in _FRAME_FIELDS.items()
            if field in frames.dtype.names
        }
        return Walk(settings=GALLERY_SETTINGS, interval=entry.interval, segmenter=entry.segmenter, **held)


class GalleryWriter:
    """Adds to an empty file, or to a copy of a gallery."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self._file = writer, writer.file

    def passes(self, passes: list[Pass]) -> None:
        kinds = {str: None, int: "<i8", bool: "u1", float: "<f8"}
        columns = {
            name: kinds[kind] or max((len(getattr(entry, name).encode()) for entry in passes), default=0)
            for name, kind in Pass.__annotations__.items()
        }
        self._writer.table("passes", columns, len(passes), passes)

    def templates(
        self, name: str, present: str, signatures: list[str], changed: Iterator[tuple[int, Packed]]
    ) -> None:
        self._writer.templates(name, present, len(signatures), changed)
        width = max(map(len, signatures))
        self._writer.table(f"signatures/{name}", {"signature": width}, len(signatures), zip(signatures))

    def walk(self, entry: Pass, source: Walk | GalleryFile) -> None:
        walks = self._file.require_group("walks")
        if entry.key in walks:
            return
        if isinstance(source, GalleryFile):
            with source.checked():
                walks.copy(source.file["walks"][entry.key], entry.key)
            return
        fields = {name: field for name, field in _FRAME_FIELDS.items() if getattr(source, name) is not None}
        frames = np.empty(len(source), list(fields.values()))
        for name, (field, *_) in fields.items():
            frames[field] = getattr(source, name)
        chunks = (min(len(frames), _FRAMES_IN_A_CHUNK),)
        stored = walks.create_dataset(entry.key, data=frames, chunks=chunks, compression=1, fletcher32=True)
        stored.attrs.update({name: getattr(source, name) for name in _WALK_ATTRIBUTES})
