"""Walk folders and archives for clips.

A Source is the smallest thing that can be checked for changes without reading it: a folder of frames,
an array file, a video, a tar, or one of those inside a zip.
"""

import hashlib
import os
import posixpath
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from ..errors import FastgaitError, UnreadableError
from . import limits
from .addresses import refuse_address
from .archives import READ_ERRORS, SPLIT_ZIP, Member, members_of, tar_members, zip_members
from .arrays import stored_frames
from .clips import Clip, ClipFile, frame_series, natural_order
from .containers import is_video
from .kinds import archive_advice, best_arrays, is_clutter, split_name, why_unknown

_LEAST_NUMPY_FRAMES = 5
_MOST_UNKNOWN_FILES = 100  # more of one type in a folder are frames or data, and only the first is looked at
_SMALLEST_VIDEO = 4096


@dataclass
class Source:
    """`sketch` is its clip without the content, where that is known without reading."""

    name: str
    stamp: str  # changes whenever the content does
    size: int
    read: Callable[[], Iterator[Clip]]
    video: Path | None = None
    sketch: Clip | None = None
    unseen: bool = False  # it is a folder that cannot be listed, or a link that leads nowhere
    on_disk: bool = False  # and not in an open archive, so another process can be sent to read it

    @property
    def is_archive(self) -> bool:
        """Whether it may hold many clips."""
        return split_name(self.name)[2] == "archive" and not self.sketch

    def clips(self) -> Iterator[Clip]:
        """Raises UnreadableError if the source cannot be listed at all."""
        try:
            yield from self.read()
        except READ_ERRORS as error:
            raise UnreadableError(_cause(error)) from error


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return (
        str(error) if isinstance(error, UnreadableError) else f"cannot be read ({str(error).splitlines()[0]})"
    )


def absolute(path: str | os.PathLike[str]) -> Path:
    """Without following links, whose own names may carry the labels."""
    refuse_address(path)
    return Path(os.path.abspath(path))  # noqa: PTH100


def discover(root: Path) -> Iterator[Source]:
    """Every source under a folder, or in one file."""
    if not root.exists():
        raise FastgaitError(f"{root} does not exist. Check the path.")
    if root.is_dir():
        yield from _in_folder(root, frozenset())
    else:
        yield from _in_listing(str(root.parent), root.parent.as_posix(), [_on_disk(root)], 0, root.parent)


def find_clips(path: Path) -> Iterator[tuple[Clip, bool]]:
    """Each clip at or under `path`, and whether it is the only one."""
    unknown: list[Clip] = []

    def known() -> Iterator[Clip]:
        for clip in (clip for source in discover(path) for clip in _all_clips([source])):
            if clip.kind == "unknown":
                unknown.append(clip)
            elif clip.files or clip.problems:
                yield clip

    clips = known()
    clip, following = next(clips, None), next(clips, None)
    if clip is None and unknown:
        raise UnreadableError("{}: {}.".format(*unknown[0].problems[0]))
    if clip is None:
        raise FastgaitError(f"{path} holds no clip. Give a video, a folder of frames or an array file.")
    yield clip, following is None
    for clip in chain([following], clips) if following else ():
        yield clip, False


def stamp_of(path: Path) -> tuple[int, str]:
    """A file's size, and a stamp that also sees edits that keep the size and the date."""
    try:
        status = path.stat()
    except OSError as error:
        return 0, str(error.errno)
    return status.st_size, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _on_disk(path: Path) -> Member:
    size, stamp = stamp_of(path)
    return Member(path.name, size, path.read_bytes, 0, stamp)


def _failure(name: str, error: Exception) -> Source:
    def read() -> Iterator[Clip]:
        raise error

    return Source(name, _cause(error), 0, read, unseen=isinstance(error, OSError))


def _in_folder(folder: Path, parents: frozenset[tuple[int, int]]) -> Iterator[Source]:
    try:
        status = folder.stat()
        with os.scandir(folder) as listing:
            entries = sorted(
                (entry for entry in listing if not is_clutter(entry.name)), key=lambda entry: entry.name
            )
    except OSError as error:
        yield _failure(str(folder), error)
        return
    if (status.st_dev, status.st_ino) in parents:
        return
    folders, files = [], []
    for entry in entries:
        kind = split_name(entry.name)[2]
        if entry.is_dir():
            folders.append(folder / entry.name)
        elif kind != "frames" and entry.is_symlink() and not (folder / entry.name).exists():
            yield _failure(entry.path, OSError(0, "A link that leads nowhere"))
        elif kind != "note" and (entry.is_file() or entry.is_symlink()):
            files.append(_on_disk(folder / entry.name))
    if files or not folders:
        yield from _in_listing(str(folder), folder.as_posix(), files, 0, folder)
    for inner in folders:
        yield from _in_folder(inner, parents | {(status.st_dev, status.st_ino)})


def _in_listing(
    name: str, place: str, files: list[Member], depth: int, folder: Path | None = None
) -> Iterator[Source]:
    """The sources among one folder's files. `folder` is given if they lie on disk."""
    kinds: dict[str, list[Member]] = defaultdict(list)
    for file in files:
        kinds[split_name(file.path)[2]].append(file)
    if _are_frames(kinds["pickle"]):
        kinds["frames"] += kinds.pop("pickle")
    if kinds["frames"] or not files:
        yield _frames_source(name, place, kinds["frames"], folder is not None)
    arrays = set(best_arrays(file.path for file in kinds["pickle"]))
    others: dict[str, list[Member]] = defaultdict(list)
    for file in kinds["other"] + kinds["note"]:
        others[split_name(file.path)[1]].append(file)
    unknown = [
        file for same in others.values() for file in (same if len(same) <= _MOST_UNKNOWN_FILES else same[:1])
    ]
    for file in [
        *(f for f in kinds["pickle"] if f.path in arrays),
        *kinds["video"],
        *kinds["archive"],
        *unknown,
    ]:
        stem, _, kind = split_name(file.path)
        path = folder / file.path if folder else None
        inner = str(path) if path else f"{name}/{file.path}", f"{place.rstrip('/')}/{stem}"
        if advice := archive_advice(file.path):
            yield _failure(inner[0], UnreadableError(advice))
        elif path and kind == "archive" and path.with_suffix(".z01").exists():
            yield _failure(inner[0], UnreadableError(SPLIT_ZIP))
        elif kind == "archive":
            yield from _archive_sources(*inner, file, depth, path)
        else:
            yield _file_source(*inner, file, path, alone=len(arrays) == 1 and not kinds["video"])


def _are_frames(arrays: list[Member]) -> bool:
    """Some segmenters write one NumPy file for each frame."""
    if len(arrays) < _LEAST_NUMPY_FRAMES or any(
        split_name(file.path)[1] not in ("npy", "npz") for file in arrays
    ):
        return False
    with suppress(*READ_ERRORS, UnreadableError):
        return len(stored_frames(_read(arrays[0]), "npy")) == 1
    return False


def _archive_sources(name: str, place: str, file: Member, depth: int, path: Path | None) -> Iterator[Source]:
    if not (path and split_name(file.path)[1] == "zip"):
        read = partial(_archive_clips, name, place, file, depth, path)
        yield Source(name, f"{file.size} {file.stamp}", file.size, read, on_disk=path is not None)
        return
    try:
        yield from _in_archive(name, place, zip_members(zipfile.ZipFile(path), file.size), 1)
    except (*READ_ERRORS, UnreadableError) as error:
        yield _failure(name, error)


def _archive_clips(name: str, place: str, file: Member, depth: int, path: Path | None) -> Iterator[Clip]:
    """Those of a tar on disk, or of any archive inside another."""
    if path:
        with path.open("rb") as stream:
            yield from _all_clips(_in_archive(name, place, tar_members(stream, file.size), 1))
    elif depth >= limits.NESTING:
        raise UnreadableError(f"archives nest deeper than the limit of {limits.NESTING}")
    else:
        members = members_of(_read(file), split_name(file.path)[1])
        yield from _all_clips(_in_archive(name, place, members, depth + 1))


def _all_clips(sources: Iterable[Source]) -> Iterator[Clip]:
    """Inside a tar, a nested archive that fails becomes a clip with no place, and its neighbours go on."""
    sources = list(sources)
    total = max(sum(source.size for source in sources), 1)
    for source in sources:
        try:
            for clip in source.clips():
                clip.share *= source.size / total
                yield clip
        except UnreadableError as error:
            yield Clip(source.name, (), "frames", problems=[(source.name, str(error))])


def _in_archive(name: str, place: str, members: list[Member], depth: int) -> Iterator[Source]:
    parents = {member.path.rpartition("/")[0] for member in members}
    folders: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        folder, _, base = member.path.rpartition("/")
        if member.read:
            folders[folder].append(Member(base, *member[1:]))
        elif member.path not in parents:
            folders[member.path] = []
    first = {folder: min((file.position for file in files), default=0) for folder, files in folders.items()}
    for folder in sorted(folders, key=lambda folder: (first[folder], natural_order(folder))):
        # `ana/walk1.zip` holding `walk1/` is one level, not two.
        base = posixpath.dirname(place) if folder.partition("/")[0] == posixpath.basename(place) else place
        files = sorted(folders[folder], key=lambda file: (file.position, file.path))
        yield from _in_listing(f"{name}/{folder}".rstrip("/"), f"{base}/{folder}".rstrip("/"), files, depth)


def _read(member: Member) -> bytes:
    if member.size > limits.SEQUENCE_BYTES:
        raise UnreadableError(f"larger than the limit of {limits.mib(limits.SEQUENCE_BYTES)}")
    assert member.read
    return member.read()


def _file_source(name: str, place: str, file: Member, path: Path | None, alone: bool) -> Source:
    """An array file, a video, or a file of another type, which may yet be a video."""
    kind, sketch = split_name(file.path)[2], None
    if kind == "pickle":
        sketch = Clip(name, (place, posixpath.dirname(place)), "pickle", alone=alone)
    elif kind == "video":
        sketch = Clip(name, (place,), "video")
    read = partial(_file_clips, name, place, file, path, sketch)
    video = path if kind == "video" else None
    return Source(name, f"{file.size} {file.stamp}", file.size, read, video, sketch, on_disk=path is not None)


def _file_clips(
    name: str, place: str, file: Member, path: Path | None, sketch: Clip | None
) -> Iterator[Clip]:
    """The one clip. Without a `sketch`, the file's name does not say what it holds."""
    clip = replace(sketch, files=[], problems=[]) if sketch else Clip(name, (place,), "video")
    if clip.kind == "video" and path:
        clip.files.append(ClipFile(name, 0, path))
    elif sketch or _SMALLEST_VIDEO < file.size < limits.SEQUENCE_BYTES:
        _load(clip, name, 0, file)
    if sketch or (clip.files and is_video(clip.files[0].content)):
        yield clip
    else:
        places = place, posixpath.dirname(place)
        yield Clip(name, places, "unknown", problems=[(name, why_unknown(file.path))])


def _frames_source(name: str, place: str, images: list[Member], on_disk: bool) -> Source:
    stamps = sorted((image.path, image.size, image.stamp) for image in images)
    stamp = hashlib.sha256(ascii(stamps).encode()).hexdigest()[:32]
    read = partial(_frame_clips, name, place, images)
    return Source(
        name,
        stamp,
        sum(image.size for image in images),
        read,
        sketch=Clip(name, (place,), "frames") if images else None,
        on_disk=on_disk,
    )


def _frame_clips(name: str, place: str, images: list[Member]) -> Iterator[Clip]:
    by_name = {image.path: image for image in images}
    series = frame_series(list(by_name))
    for key, frames in series.items():
        prefix = key.partition("*")[0].rstrip("-_ ")
        places = (place, f"{place}/{prefix}") if prefix else (place,)
        clip = Clip(f"{name}/{key}" if len(series) > 1 else name, places, "frames")
        if len(frames) > limits.FRAMES:
            clip.problems.append((clip.name, f"more frames than the limit of {limits.FRAMES:,}"))
        elif sum(by_name[image].size for _, image in frames) > limits.SEQUENCE_BYTES:
            clip.problems.append((clip.name, f"larger than the limit of {limits.mib(limits.SEQUENCE_BYTES)}"))
        else:
            for number, image in sorted(frames, key=lambda frame: by_name[frame[1]].position):
                _load(clip, f"{name}/{image}", number, by_name[image])
            clip.files.sort(key=lambda file: file.number)
        yield clip


def _load(clip: Clip, name: str, number: int, member: Member) -> None:
    try:
        clip.files.append(ClipFile(name, number, _read(member)))
    except (*READ_ERRORS, UnreadableError) as error:
        clip.problems.append((name, _cause(error)))
