"""The folder that `export` writes to, and its record of where each sequence came from."""

import functools
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import msgspec

from ..errors import FastgaitError
from ..sources.layouts import GENERAL
from ..store.files import beside
from ..text import loosely, short_hash, storable

RECORD = ".fastgait-export"
Place = tuple[str, str, str]  # subject, type and view
_LONGEST_NAME = 200  # bytes


class Entry(msgspec.Struct):
    """One clip. The record has a JSON line for each whose files are whole."""

    place: Place
    root: str
    clip: str
    content: str  # the clip's digest
    recipe: str  # how it was read; empty if it must be read again
    dataset: str
    size: int
    files: list[str] = []


class ExportFolder:
    def __init__(self, path: Path, record: TextIO) -> None:
        self.path, self._record = path, record
        record.seek(0)
        latest = {entry.place: entry for line in record if (entry := self._entry(line))}
        # A sequence that the user has deleted makes way for any other.
        self.entries = {
            place: entry
            for place, entry in latest.items()
            if any((path / name).is_file() for name in entry.files)
        }
        self._owners = {loosely(name): entry for entry in self.entries.values() for name in entry.files}
        record.write("\n")

    def _entry(self, line: str) -> Entry | None:
        try:
            fields = json.loads(line)
            if isinstance(fields, list):
                raise FastgaitError(
                    f"{self.path} was written by an earlier fastgait, whose frames were not OpenGait's. "
                    "Choose a new folder with --out."
                )
            entry = msgspec.convert(fields, Entry)
        except ValueError:
            return None  # cut short by a kill
        entry.files = [name for name in entry.files if (self.path / name).resolve().is_relative_to(self.path)]
        return entry

    def check_holds_only(self, dataset: str, size: int) -> None:
        for entry in self.entries.values():
            if entry.size != size:
                raise FastgaitError(
                    f"{self.path} holds frames of size {entry.size}, and a network takes one size. "
                    f"Give --size {entry.size}, or choose a new folder with --out."
                )
            if entry.dataset != dataset and not {entry.dataset, dataset} <= set(GENERAL.values()):
                raise FastgaitError(
                    f"{self.path} holds {entry.dataset}, and this looks like {dataset}, whose people are "
                    "others. Choose a new folder with --out, or name the layout with --dataset."
                )

    def is_current(self, wanted: Entry) -> bool:
        held = self.entries.get(wanted.place)
        return (
            held is not None
            and (held.content, held.recipe) == (wanted.content, wanted.recipe)
            and all((self.path / name).is_file() for name in held.files)
        )

    def current_entries(self, recipe: str) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.recipe == recipe and self.is_current(entry)]

    def in_the_way(self, wanted: Entry, passes: int = 1) -> Entry | None:
        """Another source's sequence that writing this one would destroy."""
        for name in _files(wanted.place, passes):
            held = self._owners.get(loosely(name))
            if held is None or not (self.path / name).exists():
                continue
            if held.place != wanted.place:
                # Letter case parts two names on some systems only, and a second pass takes a type's name.
                if name not in self.entries.get(wanted.place, wanted).files:
                    return held
            elif held.root != wanted.root and held.clip != wanted.clip and held.content != wanted.content:
                return held
        return None

    def move_root(self, old: str, new: str) -> None:
        for entry in self.entries.values():
            if entry.root == old:
                entry.root = new
                self._note(entry)

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """A hidden folder for files that are not yet whole, or not yet known to be wanted."""
        drafts = beside(self.path / RECORD, "drafts")
        shutil.rmtree(drafts, ignore_errors=True)  # a kill leaves one
        drafts.mkdir(0o700)
        try:
            yield drafts
        finally:
            shutil.rmtree(drafts, ignore_errors=True)

    def write(self, entry: Entry, drafts: list[str]) -> None:
        """Move the drafts of its passes to their places."""
        entry.files = _files(entry.place, len(drafts))
        for name, draft in zip(entry.files, drafts, strict=True):
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            os.replace(draft, path)  # noqa: PTH105
            self._owners[loosely(name)] = entry
        for name in set(self.entries.get(entry.place, entry).files) - set(entry.files):
            if (self.path / name).exists():
                (self.path / name).unlink()
                os.removedirs((self.path / name).parent)
        self.entries[entry.place] = entry
        self._note(entry)

    def _note(self, entry: Entry) -> None:
        print(json.dumps(msgspec.structs.asdict(entry)), file=self._record, flush=True)


def _files(place: Place, passes: int) -> list[str]:
    subject, take, view = place
    takes = [take, *(f"{take}#{number}" for number in range(2, passes + 1))]
    return [f"{_safe(subject)}/{_safe(name)}/{_safe(view)}/{_safe(view)}.pkl" for name in takes]


@functools.lru_cache(maxsize=1024)
def _safe(name: str) -> str:
    """A label as one folder's name on any system."""
    safe = re.sub(r'[\x00-\x1f/\\:*?"<>|%]|^\.|[. ]$', lambda match: f"%{ord(match[0]):02X}", storable(name))
    return safe if 0 < len(safe.encode()) <= _LONGEST_NAME else f"{safe[:40]}~{short_hash(name)[:12]}"
