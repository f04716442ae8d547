"""A CSV file that lists clips and says whose they are."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from ..errors import FastgaitError
from ..text import one_spelling
from .addresses import refuse_address
from .clips import Clip, Label
from .discover import Source, absolute, discover
from .text import read_text

_FILES_BESIDE_A_CLIP = 50
_COLUMNS = {
    "path": "path",
    "clip": "path",
    "file": "path",
    "subject": "subject",
    "person": "subject",
    "name": "subject",
}
_COLUMNS |= {name: name for name in ("take", "view", "role")}


class MissingClipError(FastgaitError):
    """A manifest lists a file that is not there."""


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv")


def manifest_sources(manifest: Path) -> Iterator[Source]:
    listed: dict[Path, tuple[int, dict[str, str]]] = {}
    for line, row in _rows(manifest):
        where = f"{manifest}, line {line}"
        if not (row.get("path") and row.get("subject")):
            raise FastgaitError(f"{where}: each row needs a path and a subject.")
        if not (manifest.parent / row["path"]).exists():
            refuse_address(row["path"], f"{where}: ")
        written = row["path"].replace("\\", "/")
        path = absolute(manifest.parent / written)
        if "\0" in written or not path.exists():
            raise MissingClipError(f"{where}: {path} does not exist. Paths start from the manifest's folder.")
        first_line, first_row = listed.setdefault(path, (line, row))
        if first_row != row:
            raise FastgaitError(
                f"{where}: {path} has other labels on line {first_line}. List each clip once."
            )
        sources = list(islice(discover(path), _FILES_BESIDE_A_CLIP))
        sources = [source for source in sources if source.sketch] or sources
        if len(sources) != 1:
            raise FastgaitError(f"{where}: {path} must be one video, one folder of frames or one array file.")
        cells = row["subject"], row.get("take") or written, row.get("view", ""), row.get("role", "").lower()
        label = Label(*map(one_spelling, cells))
        (source,) = sources
        yield replace(
            source,
            name=f"{source.name} ({where})",
            stamp=f"{source.stamp} {label!a}",
            read=partial(_labelled, source, label),
            sketch=Clip(source.name, (), "frames", label=label),
        )


def _labelled(source: Source, label: Label) -> Iterator[Clip]:
    return (replace(clip, label=label) for clip in source.clips())


def _rows(manifest: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the first line that names a path and a subject column, whatever separates them."""
    text = read_text(manifest)
    try:
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                names = [_COLUMNS.get(cell.strip().lower()) for cell in cells]
                if "path" in names and "subject" in names:
                    break
            else:
                continue
            if any(name and names.count(name) > 1 for name in names):
                raise FastgaitError(
                    f"{manifest}, line {reader.line_num}: two columns mean the same. Keep one."
                )
            for values in reader:
                if any(value.strip() for value in values[len(names) :]):
                    raise FastgaitError(
                        f"{manifest}, line {reader.line_num}: more cells than columns. "
                        f"Quote any {delimiter!r}."
                    )
                if any(value.strip() for value in values) and values != cells:
                    yield (
                        reader.line_num,
                        {name: value.strip() for name, value in zip(names, values, strict=False) if name},
                    )
            return
    except csv.Error as error:
        raise FastgaitError(f"{manifest} is not valid CSV: {error}.") from error
    raise FastgaitError(f"{manifest} needs a header with the columns path and subject.")
