"""Clips, and how files group into them."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from .containers import is_live
from .kinds import split_name

Kind = Literal["frames", "pickle", "video", "array", "camera", "unknown"]  # "pickle" is any array file
_LAST_NUMBER = re.compile(r"(.*[^0-9]|)([0-9]+)([^0-9]*)", re.DOTALL)


@dataclass(frozen=True)
class Label:
    subject: str
    take: str
    view: str = ""
    role: str = ""  # from a manifest: "gallery", "train" or the name of a probe set


class ClipFile(NamedTuple):
    """One image of a clip, or its only array file, array or video."""

    name: str
    number: int  # the frame's, for an image
    content: Any  # a file's bytes or an array. For a video also its Path, or an open stream.


@dataclass
class Clip:
    """One recording, not yet decoded.

    name: where it is, for messages.
    places: paths that may spell its label, most specific first, with archives counted as folders.
    files: in the frames' order. A video on disk stays there.
    problems: (file, cause) for what could not be read.
    """

    name: str
    places: tuple[str, ...]
    kind: Kind
    files: list[ClipFile] = field(default_factory=list)
    problems: list[tuple[str, str]] = field(default_factory=list)
    label: Label | None = None
    empty_scene: Path | None = None
    alone: bool = False  # the only array file of its folder, once poses and the like are left aside
    share: float = 1.0  # of its source, for progress

    @classmethod
    def of_array(cls, name: str, frames: Any) -> "Clip":
        return cls(name, (), "array", [ClipFile(name, 0, frames)])

    @property
    def is_live(self) -> bool:
        return self.kind == "camera" or any(is_live(file.content) for file in self.files[:1])

    def digest(self) -> str:
        """Equal for equal content, wherever it lies."""
        digest = hashlib.sha256(f"{self.kind} {len(self.problems)}".encode())
        for _, number, content in [*self.files, ClipFile("", 0, self.empty_scene or b"")]:
            if isinstance(content, Path):
                content = _file_digest(content)
            elif not isinstance(content, bytes):
                content = hashlib.sha256(f"{content.shape}".encode() + content.tobytes()).digest()
            digest.update(b"%d %d " % (number, len(content)))
            digest.update(content)
        return digest.hexdigest()[:32]


def _file_digest(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        # Decoding meets the same error, and reports it.
        return str(error).encode(errors="replace")


def same_view(a: str, b: str) -> bool:
    """Whether two views are the same but for leading zeros."""
    return a.lstrip("0") == b.lstrip("0") and bool(a) == bool(b)


def frame_series(names: list[str]) -> dict[str, list[tuple[int, str]]]:
    """Sort one folder's images into series of (frame number, name), keyed by the names' common part.

    Images are one series if their names differ only in the last number. Beside a series, an image
    that belongs to none is a stray.
    """
    series: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for name in names:
        if match := _LAST_NUMBER.fullmatch(split_name(name)[0]):
            before, digits, after = match.groups()
            series[f"{before}{digits[:-18]}*{after}"].append((int(digits[-18:]), name))
    found = {}
    for key, frames in sorted(series.items()):
        if len({number for number, _ in frames}) == len(frames):
            found[key] = sorted(frames)
            continue
        # The same frames saved twice, in two formats or with two paddings.
        spellings = defaultdict(list)
        for number, name in sorted(frames):
            spellings[name.rpartition(".")[2]].append((number, name))
        found |= {f"{key}.{extension}": list(dict(spelt).items()) for extension, spelt in spellings.items()}
    longer = {key: frames for key, frames in found.items() if len(frames) > 1}
    if longer or len(names) == len(found) == 1:
        return longer or found
    numbered = [name for frames in found.values() for _, name in frames] or names
    return {"*": list(enumerate(sorted(numbered, key=natural_order), 1))}


def natural_order(text: str) -> list[str]:
    """A sort key that puts 9 before 10."""
    return [part.zfill(24) if part.isdigit() else part for part in re.split(r"(\d+)", text)] + [text]
