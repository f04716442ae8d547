"""Clips, and how files group into them."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Kind = Literal["frames", "pickle", "video", "array"]

IMAGE_CODECS = {"png": "png", "jpg": "mjpeg", "jpeg": "mjpeg", "bmp": "bmp"}
_KINDS = (
    dict.fromkeys(IMAGE_CODECS, "frames")
    | dict.fromkeys(("avi", "mp4", "mov", "m4v", "mkv", "webm"), "video")
    | dict.fromkeys(("zip", "tar", "tar.gz", "tgz", "tar.bz2", "tar.xz"), "archive")
    | {"pkl": "pickle"}
)
_LAST_NUMBER = re.compile(r"(.*[^0-9]|)([0-9]+)([^0-9]*)", re.DOTALL)
_ENERGY_IMAGE = re.compile(r"(^|[-_ ])gei([-_ ]|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Label:
    subject: str
    take: str
    view: str = ""
    role: str = ""  # from a manifest: "gallery" or the name of a probe set


@dataclass
class Clip:
    """One recording, not yet decoded.

    name: where it is, for messages.
    places: paths that may spell its label, most specific first, with archives counted as folders.
    files: (name, frame number, content) of each image, or of the one pickle or video. A video on disk
        stays there.
    problems: (file, cause) for what could not be read.
    """

    name: str
    places: tuple[str, ...]
    kind: Kind
    files: list[tuple[str, int, Any]] = field(default_factory=list)
    problems: list[tuple[str, str]] = field(default_factory=list)
    label: Label | None = None
    empty_scene: Path | None = None
    share: float = 1.0  # of its source, for progress

    def digest(self) -> str:
        """Equal for equal content, wherever it lies."""
        digest = hashlib.sha256(f"{self.kind} {len(self.problems)}".encode())
        for _, number, content in [*self.files, ("", 0, self.empty_scene or b"")]:
            if isinstance(content, Path):
                content = _file_digest(content)
            elif not isinstance(content, bytes):
                content = content.tobytes()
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


def split_name(name: str) -> tuple[str, str, str | None]:
    """A file name's stem, its extension in lower case, and what it holds: a Kind, "archive" or None."""
    stem, dot, extension = name.rpartition(".")
    extension = extension.lower()
    if stem[-4:].lower() == ".tar" and f"tar.{extension}" in _KINDS:
        stem, extension = stem[:-4], f"tar.{extension}"
    if not dot or extension not in _KINDS:
        return name, "", None
    kind = _KINDS[extension]
    is_energy_image = kind == "frames" and "gei" in stem.lower() and _ENERGY_IMAGE.search(stem)
    return stem, extension, None if is_energy_image else kind


def same_view(a: str, b: str) -> bool:
    """Whether two views are the same but for leading zeros."""
    return a.lstrip("0") == b.lstrip("0") and bool(a) == bool(b)


def is_clutter(name: str) -> bool:
    """Files and folders that operating systems leave behind."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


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
