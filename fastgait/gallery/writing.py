"""Change a gallery's file, by one writer at a time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np

from ..errors import FastgaitError
from ..methods import anyview
from ..methods.method import Template
from ..methods.registry import DEFAULT_METHODS, templates_for
from ..settings import GALLERY_SETTINGS, as_stored
from ..store.container import Packed, pack, writing
from ..store.files import sole_writer
from ..store.gallery import GalleryWriter
from ..store.migration import open_gallery
from .roster import Roster

STORED_TEMPLATES = templates_for([*DEFAULT_METHODS, anyview.METHOD.name])
_WAIT_SECONDS = 120


@contextmanager
def changing(path: Path, may_be_new: bool = False, wait: float = _WAIT_SECONDS) -> Iterator[Roster]:
    """The gallery under its writer's lock. Nothing is stored until `write`."""
    if not (may_be_new or path.exists()):
        open_gallery(path)
    with sole_writer(path, wait), open_gallery(path) if path.exists() else nullcontext() as file:
        yield Roster(path, file)


def bring_up_to_date(path: Path) -> None:
    """Store what had to be converted or described again, so that it is done once, if the file allows."""
    try:
        with changing(path, wait=0) as roster:
            if roster.file and (roster.file.outdated or not roster.is_described):
                write(roster)
    except FastgaitError as error:
        logging.getLogger("fastgait").debug("%s", error)


def write(roster: Roster) -> None:
    """Replace the file. Unless things were only added it is made afresh, so nothing dropped stays in it."""
    file = roster.file
    grown = bool(
        file
        and not file.outdated
        and roster.passes[: len(file.passes)] == file.passes
        and file.header.get("model") == roster.header.get("model")
        and file.header.get("floors", {}).keys() <= roster.header.get("floors", {}).keys()
    )
    described = vars(roster.descriptions()) if roster.passes else {}
    header = roster.header | {
        "settings": as_stored(GALLERY_SETTINGS),
        "descriptions": roster.description_signature,
    }
    with writing(roster.path, "gallery", header, file, copy=grown) as writer:
        out = GalleryWriter(writer)
        out.passes(roster.passes)
        for template in STORED_TEMPLATES:
            _write_templates(roster, out, template, grown)
        for entry in () if grown else roster.passes[: len(roster.kept)]:
            if entry.has_walk and file:
                out.walk(entry, file)
        for new in roster.added:
            out.walk(new.entry, new.walk)
        # The long vectors lose nothing that matters at half precision, and are read twice as fast.
        halved = {
            name: described[name].astype(np.float16) for name in ("embeddings", "outlines") if described
        }
        writer.arrays("descriptions", described | halved)
        if not grown and roster.stored_model:
            writer.arrays("model", roster.stored_model.arrays)


def _write_templates(roster: Roster, out: GalleryWriter, template: Template, grown: bool) -> None:
    present, stored = template.signature(GALLERY_SETTINGS), roster.stored_signatures(template.name)
    made = {i for i, signature in enumerate(stored) if signature != present and roster.can_make(template, i)}
    signatures = [present if index in made else signature for index, signature in enumerate(stored)]

    def changed() -> Iterator[tuple[int, Packed]]:
        for index in sorted(made) if grown else range(len(stored)):
            if index in made:
                yield index, pack(roster.make(template, index))
            elif stored[index] and roster.file:
                yield index, roster.file.sound(template.name, roster.kept[index])

    if any(signatures):
        out.templates(template.name, present, signatures, changed())
