"""People's names, as users type them."""

import unicodedata
from pathlib import Path

from ..errors import FastgaitError, NeedsForceError
from ..store.gallery import Pass
from ..text import loosely, storable

_LONGEST_NAME = 1000


def checked_name(name: str) -> str:
    """Composed and trimmed, so that the same name typed twice is one person."""
    if (
        not isinstance(name, str)
        or not name.strip()
        or len(name) > _LONGEST_NAME
        or "\0" in name
        or storable(name) != name
    ):
        raise FastgaitError(f"A name must be 1 to {_LONGEST_NAME} characters of valid text.")
    return unicodedata.normalize("NFC", name).strip()


def _similar(name: str, names: set[str]) -> str | None:
    if name in names:
        return None
    return min((other for other in names if loosely(other) == loosely(name)), default=None)


def refuse_similar_name(name: str, names: set[str]) -> None:
    if similar := _similar(name, names):
        raise NeedsForceError(
            f"{similar} is already enrolled, and {name} differs only in letter case or spacing. "
            f"Write {similar}, or use --force if this is another person."
        )


def rows_of(name: str, passes: list[Pass], gallery: Path) -> list[int]:
    if rows := [row for row, entry in enumerate(passes) if entry.name == name]:
        return rows
    similar = _similar(name, {entry.name for entry in passes})
    advice = f"Did you mean {similar}?" if similar else "`fastgait list` shows who is."
    raise FastgaitError(f"{name} is not in {gallery}. {advice}")
