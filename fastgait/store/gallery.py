"""The enrolment gallery's file. docs/formats.md describes it."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import FastgaitError
from ..settings import BACKGROUND, GALLERY_SETTINGS, HEIGHT, WIDTH
from ..walks.facing import energy_faces_right
from ..walks.walk import Walk
from .container import Packed, Reader, Writer, pack, unpack

_FRAME = np.dtype([("silhouette", "u1", (HEIGHT, WIDTH)), ("time", "<f8"), ("number", "<i8")])
_OPPOSITES = {"mdi-right": "mdi-left", "mdi-left": "mdi-right"}
_FRAMES_IN_A_CHUNK = 64


class Pass(NamedTuple):
    """A row of the table `passes`. Format 1 has the columns up to `grey`, and keeps no silhouettes."""

    name: str
    digest: str
    first_frame: int
    last_frame: int
    used_frames: int
    side_view: bool
    grey: bool
    clip: str = ""
    interval: float = 0.0  # 0 if no silhouettes are kept
    segmenter: str = ""

    @property
    def key(self) -> str:
        """The same for the same frames of the same content."""
        return f"{self.digest}-{self.first_frame}-{self.last_frame}"


class GalleryFile(Reader):
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise FastgaitError(
                f"There is no gallery at {path}. "
                "Start one with `fastgait enroll NAME CLIP`, or name it with --gallery."
            )
        super().__init__(path, "gallery", "Restore the file, or forget that person and enrol them again.")
        self._facing: dict[int, bool] = {}

    @cached_property
    def passes(self) -> list[Pass]:
        found = [Pass(name.strip(), *rest) for name, *rest in self.rows("passes")]
        return [
            entry if self.version > 1 else entry._replace(segmenter=BACKGROUND * entry.grey)
            for entry in found
        ]

    def row_signatures(self, template: str) -> list[str]:
        """What each pass's template was made under, or "" where it has none."""
        if self.version > 1 and template in self.signatures:
            return [signature for (signature,) in self.rows(f"signatures/{template}")]
        return [self.signatures.get(template, "")] * len(self.passes)

    def sound(self, feature: str, row: int) -> Packed:
        try:
            return super().sound(feature, row)
        except FastgaitError as error:
            raise FastgaitError(f"{error} The template is {self.passes[row].name}'s.") from error

    def packed(self, feature: str, row: int) -> Packed | None:
        """Format 1 never turned cropped frames. Its passes that face right are mirrored as they are read."""
        if self.version > 1 or not self._faces_right(row):
            return super().packed(feature, row)
        found = super().packed(_OPPOSITES.get(feature, feature), row)
        if found is None:
            return None
        image = unpack(found)[:, ::-1]
        # The last axis, if there is a third, is of directions: 0 points right, and the next ones turn down.
        return pack(
            np.ascontiguousarray(
                image if image.ndim == 2 else np.roll(image[..., ::-1], image.shape[2] // 2 + 1, axis=2)
            )
        )

    def _faces_right(self, row: int) -> bool:
        if row not in self._facing:
            entry, cues = self.passes[row], [Reader.packed(self, name, row) for name in ("gei", *_OPPOSITES)]
            images = [unpack(cue) for cue in cues if cue]
            self._facing[row] = not entry.grey and len(images) == len(cues) and energy_faces_right(*images)
        return self._facing[row]

    def walk(self, entry: Pass) -> Walk:
        with self.checked(f"the silhouettes of {entry.name} fail their checksum"):
            frames = self.file["walks"][entry.key][:]
        return Walk(
            frames["silhouette"].copy(),
            frames["time"],
            frames["number"],
            GALLERY_SETTINGS,
            interval=entry.interval,
        )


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
        frames = np.empty(len(source), _FRAME)
        frames["silhouette"], frames["time"], frames["number"] = (
            source.silhouettes,
            source.times,
            source.numbers,
        )
        chunks = (min(len(frames), _FRAMES_IN_A_CHUNK),)
        walks.create_dataset(entry.key, data=frames, chunks=chunks, compression=1, fletcher32=True)
