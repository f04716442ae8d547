"""Walk folders and archives for clips.

A Source is the smallest thing that can be checked for changes without reading it: a folder of frames,
an array file, a video, a tar, or one of those inside a zip.
"""

# Listing touches every file of a data set, and plain strings are much quicker than pathlib for that.
# ruff: noqa: PTH100, PTH110, PTH116, PTH118, PTH123

import hashlib
import os
import posixpath
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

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
        return not self.sketch and split_name(self.name)[2] == "archive"

    def clips(self) -> Iterator[Clip]:
        """Raises UnreadableError if the source cannot be listed at all."""
        return clips_from(self.read)


def clips_from(read: Callable[[], Iterator[Clip]]) -> Iterator[Clip]:
    try:
        yield from read()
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
    return Path(os.path.abspath(path))


def discover(root: Path) -> Iterator[Source]:
    """Every source under a folder, or in one file."""
    if not root.exists():
        raise FastgaitError(f"{root} does not exist. Check the path.")
    if root.is_dir():
        yield from Folder(str(root)).sources()
    else:
        yield from _in_listing(str(root.parent), root.parent.as_posix(), [_on_disk(str(root), root.name)], 0)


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


def stamp_of(path: str | Path) -> tuple[int, str]:
    """A file's size, and a stamp that also sees edits that keep the size and the date."""
    try:
        status = os.stat(path)
    except OSError as error:
        return 0, str(error.errno)
    return status.st_size, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _on_disk(path: str, name: str) -> Member:
    size, stamp = stamp_of(path)
    return Member(name, size, partial(_file_bytes, path), 0, stamp)


def _file_bytes(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def _failure(name: str, error: Exception) -> Source:
    read = partial(fail, _cause(error))
    return Source(name, _cause(error), 0, read, unseen=isinstance(error, OSError), on_disk=True)


def fail(cause: str) -> Iterator[Clip]:
    """The `read` of a source that has been found unreadable."""
    raise UnreadableError(cause)


class Folder(NamedTuple):
    path: str
    parents: frozenset[tuple[int, int]] = frozenset()  # their devices and inodes, as a link may lead back up
    alone: bool = False  # without the folders inside it

    def sources(self) -> Iterator[Source]:
        try:
            entries, folders = self._scanned()
        except OSError as error:
            yield _failure(self.path, error)
            return
        if entries is None:
            return
        files = []
        for entry in entries:
            kind = split_name(entry.name)[2]
            if kind != "frames" and entry.is_symlink() and not os.path.exists(entry.path):
                yield _failure(entry.path, OSError(0, "A link that leads nowhere"))
            elif kind != "note" and (entry.is_file() or entry.is_symlink()):
                files.append(_on_disk(entry.path, entry.name))
        if files or not folders:
            yield from _in_listing(self.path, self.path.replace(os.sep, "/"), files, 0)
        if not self.alone:
            for inner in folders:
                yield from inner.sources()

    def split(self) -> list["Folder"]:
        """Parts that give the same sources, in the same order."""
        with suppress(OSError):
            if not self.alone and (folders := self._scanned()[1]):
                return [self._replace(alone=True), *folders]
        return [self]

    def _scanned(self) -> tuple[list[os.DirEntry[str]] | None, list["Folder"]]:
        """Its files and its folders. One that lies inside itself has None."""
        status = os.stat(self.path)
        if (status.st_dev, status.st_ino) in self.parents:
            return None, []
        parents = self.parents | {(status.st_dev, status.st_ino)}
        files, folders = [], []
        with os.scandir(self.path) as listing:
            for entry in sorted(listing, key=attrgetter("name")):
                if is_clutter(entry.name):
                    continue
                if _is_folder(entry):
                    folders.append(Folder(entry.path, parents))
                else:
                    files.append(entry)
        return files, folders


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that goes round
        return False


def _in_listing(name: str, place: str, files: list[Member], depth: int) -> Iterator[Source]:
    """The sources among one folder's files. `depth` counts the archives around it, so 0 is on disk."""
    kinds: dict[str, list[Member]] = defaultdict(list)
    for file in files:
        kinds[split_name(file.path)[2]].append(file)
    if _are_frames(kinds["pickle"]):
        kinds["frames"] += kinds.pop("pickle")
    if kinds["frames"] or not files:
        yield _frames_source(name, place, kinds["frames"], on_disk=depth == 0)
    arrays = kinds["pickle"]
    if len(arrays) > 1:
        best = set(best_arrays(file.path for file in arrays))
        arrays = [file for file in arrays if file.path in best]
    alone = len(arrays) == 1 and not kinds["video"]
    for file in [*arrays, *kinds["video"], *kinds["archive"], *_worth_a_look(kinds["other"] + kinds["note"])]:
        stem, _, kind = split_name(file.path)
        inner = os.path.join(name, file.path) if depth == 0 else f"{name}/{file.path}"
        inner_place = f"{place.rstrip('/')}/{stem}"
        if advice := archive_advice(file.path):
            yield _failure(inner, UnreadableError(advice))
        elif kind != "archive":
            yield _file_source(inner, inner_place, file, depth == 0, alone)
        elif depth == 0 and Path(inner).with_suffix(".z01").exists():
            yield _failure(inner, UnreadableError(SPLIT_ZIP))
        else:
            yield from _archive_sources(inner, inner_place, file, depth)


def _worth_a_look(unknown: list[Member]) -> list[Member]:
    by_type: dict[str, list[Member]] = defaultdict(list)
    for file in unknown:
        by_type[split_name(file.path)[1]].append(file)
    return [
        file for same in by_type.values() for file in (same if len(same) <= _MOST_UNKNOWN_FILES else same[:1])
    ]


def _are_frames(arrays: list[Member]) -> bool:
    """Some segmenters write one NumPy file for each frame."""
    if len(arrays) < _LEAST_NUMPY_FRAMES or any(
        split_name(file.path)[1] not in ("npy", "npz") for file in arrays
    ):
        return False
    with suppress(*READ_ERRORS, UnreadableError):
        return len(stored_frames(_read(arrays[0]), "npy")) == 1
    return False


def _archive_sources(name: str, place: str, file: Member, depth: int) -> Iterator[Source]:
    if depth > 0 or split_name(file.path)[1] != "zip":
        read = partial(_archive_clips, name, place, file, depth)
        yield Source(name, f"{file.size} {file.stamp}", file.size, read, on_disk=depth == 0)
        return
    try:
        yield from _in_archive(name, place, zip_members(zipfile.ZipFile(name), file.size), 1)
    except (*READ_ERRORS, UnreadableError) as error:
        yield _failure(name, error)


def _archive_clips(name: str, place: str, file: Member, depth: int) -> Iterator[Clip]:
    """Those of a tar on disk, or of any archive inside another."""
    if depth == 0:
        with open(name, "rb") as stream:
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


def _file_source(name: str, place: str, file: Member, on_disk: bool, alone: bool) -> Source:
    """An array file, a video, or a file of another type, which may yet be a video."""
    kind = split_name(file.path)[2]
    return Source(
        name,
        f"{file.size} {file.stamp}",
        file.size,
        partial(_file_clips, name, place, file, on_disk, alone),
        Path(name) if on_disk and kind == "video" else None,
        _file_sketch(name, place, kind, alone) if kind in ("pickle", "video") else None,
        on_disk=on_disk,
    )


def _file_sketch(name: str, place: str, kind: str, alone: bool) -> Clip:
    if kind == "pickle":
        return Clip(name, (place, posixpath.dirname(place)), "pickle", alone=alone)
    return Clip(name, (place,), "video")


def _file_clips(name: str, place: str, file: Member, on_disk: bool, alone: bool) -> Iterator[Clip]:
    kind = split_name(file.path)[2]
    clip, is_known = _file_sketch(name, place, kind, alone), kind in ("pickle", "video")
    if kind != "pickle" and on_disk:
        clip.files.append(ClipFile(name, 0, Path(name)))
    elif is_known or _SMALLEST_VIDEO < file.size < limits.SEQUENCE_BYTES:
        _load(clip, name, 0, file)
    if is_known or (clip.files and is_video(clip.files[0].content)):
        yield clip
    else:
        places = place, posixpath.dirname(place)
        yield Clip(name, places, "unknown", problems=[(name, why_unknown(file.path))])


def _frames_source(name: str, place: str, images: list[Member], on_disk: bool) -> Source:
    stamps = sorted((image.path, image.size, image.stamp) for image in images)
    stamp = hashlib.sha256(ascii(stamps).encode()).hexdigest()[:32]
    if on_disk:
        # In this form a source is quick to send to a worker.
        names, sizes = "/".join(image.path for image in images), [image.size for image in images]
        read = partial(_frame_clips_on_disk, name, place, names, sizes)
    else:
        read = partial(_frame_clips, name, place, images)
    return Source(
        name,
        stamp,
        sum(image.size for image in images),
        read,
        sketch=Clip(name, (place,), "frames") if images else None,
        on_disk=on_disk,
    )


def _frame_clips_on_disk(folder: str, place: str, names: str, sizes: list[int]) -> Iterator[Clip]:
    images = [
        Member(name, size, partial(_file_bytes, folder + os.sep + name))
        for name, size in zip(names.split("/"), sizes, strict=False)
    ]
    return _frame_clips(folder, place, images)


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
