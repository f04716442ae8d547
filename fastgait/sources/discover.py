"""Walk folders and archives for clips.

A Source is the smallest thing that can be checked for changes without reading it: a folder of frames,
a pickle, a video, a tar, or one of those inside a zip.
"""

import hashlib
import os
import posixpath
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import cast

from ..errors import FastgaitError, UnreadableError
from . import limits
from .archives import READ_ERRORS, Member, members_of, tar_members, zip_members
from .clips import Clip, Kind, frame_series, is_clutter, natural_order, split_name


@dataclass
class Source:
    name: str
    stamp: str  # changes whenever the content does
    size: int
    read: Callable[[], Iterator[Clip]]
    video: Path | None = None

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
    return Path(os.path.abspath(path))  # noqa: PTH100


def discover(root: Path) -> Iterator[Source]:
    """Every source under a folder, or in one file."""
    if not root.exists():
        raise FastgaitError(f"{root} does not exist. Check the path.")
    if root.is_dir():
        yield from _in_folder(root, frozenset())
    else:
        yield from _on_disk(root)


def find_clips(path: Path) -> Iterator[tuple[Clip, bool]]:
    """Each clip at or under `path`, and whether it is the only one."""
    clips = (
        clip for source in discover(path) for clip in _all_clips([source]) if clip.files or clip.problems
    )
    clip, following = next(clips, None), next(clips, None)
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


def _failure(name: str, error: Exception) -> Source:
    def read() -> Iterator[Clip]:
        raise error

    return Source(name, _cause(error), 0, read)


def _in_folder(folder: Path, parents: frozenset[tuple[int, int]]) -> Iterator[Source]:
    try:
        status = folder.stat()
        with os.scandir(folder) as listing:
            entries = [(entry.name, entry.is_dir()) for entry in listing if not is_clutter(entry.name)]
    except OSError as error:
        yield _failure(str(folder), error)
        return
    if (status.st_dev, status.st_ino) in parents:
        return
    images, others = [], []
    for name, is_folder in entries:
        kind = "folder" if is_folder else split_name(name)[2]
        if kind == "frames":
            size, stamp = stamp_of(folder / name)
            images.append(Member(name, size, (folder / name).read_bytes, 0, stamp))
        elif kind:
            others.append((name, is_folder))
    if images or not others:
        yield _frames_source(str(folder), folder.as_posix(), images)
    for name, is_folder in sorted(others):
        if is_folder:
            yield from _in_folder(folder / name, parents | {(status.st_dev, status.st_ino)})
        else:
            yield from _on_disk(folder / name)


def _on_disk(path: Path) -> Iterator[Source]:
    stem, extension, kind = split_name(path.name)
    name, place, (size, stamp) = str(path), (path.parent / stem).as_posix(), stamp_of(path)
    if extension == "zip":
        try:
            yield from _in_archive(name, place, zip_members(zipfile.ZipFile(path), size), 1)
        except (*READ_ERRORS, UnreadableError) as error:
            yield _failure(name, error)
    elif kind == "archive":

        def read() -> Iterator[Clip]:
            with path.open("rb") as stream:
                yield from _all_clips(_in_archive(name, place, tar_members(stream, size), 1))

        yield Source(name, stamp, size, read)
    elif kind == "video":
        yield Source(
            name, stamp, size, lambda: iter([Clip(name, (place,), "video", [(name, 0, path)])]), path
        )
    elif kind == "pickle":
        yield _file_source(name, place, Member(path.name, size, path.read_bytes, 0, stamp), 0)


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
    def locate(inner: str) -> tuple[str, str]:
        # `ana/walk1.zip` holding `walk1/` is one level, not two.
        repeats = inner.partition("/")[0] == posixpath.basename(place)
        return f"{name}/{inner}".rstrip(
            "/"
        ), f"{posixpath.dirname(place) if repeats else place}/{inner}".rstrip("/")

    folders: dict[str, list[Member]] = defaultdict(list)
    parents = {member.path.rpartition("/")[0] for member in members}
    found: list[tuple[int, Source]] = []
    for member in members:
        folder, _, base = member.path.rpartition("/")
        stem, _, kind = split_name(base)
        if member.read is None:
            if member.path not in parents:
                folders[member.path] = []
        elif kind == "frames":
            folders[folder].append(Member(base, *member[1:]))
        else:
            inner_place = locate(posixpath.join(folder, stem))[1]
            found.append((member.position, _file_source(f"{name}/{member.path}", inner_place, member, depth)))
    for folder, images in folders.items():
        found.append(
            (min((image.position for image in images), default=0), _frames_source(*locate(folder), images))
        )
    found.sort(key=lambda entry: (entry[0], natural_order(entry[1].name)))
    return (source for _, source in found)


def _read(member: Member) -> bytes:
    if member.size > limits.SEQUENCE_BYTES:
        raise UnreadableError(f"larger than the limit of {limits.mib(limits.SEQUENCE_BYTES)}")
    assert member.read
    return member.read()


def _file_source(name: str, place: str, member: Member, depth: int) -> Source:
    _, extension, kind = split_name(posixpath.basename(member.path))

    def read() -> Iterator[Clip]:
        if kind == "archive":
            if depth >= limits.NESTING:
                raise UnreadableError(f"archives nest deeper than the limit of {limits.NESTING}")
            yield from _all_clips(_in_archive(name, place, members_of(_read(member), extension), depth + 1))
            return
        folder, stem = posixpath.split(place)
        places = (folder,) if stem == posixpath.basename(folder) else (place, folder)
        clip = Clip(name, places if kind == "pickle" else (place,), cast(Kind, kind))
        _load(clip, name, 0, member)
        yield clip

    return Source(name, f"{member.size} {member.stamp}", member.size, read)


def _frames_source(name: str, place: str, images: list[Member]) -> Source:
    stamps = sorted((image.path, image.size, image.stamp) for image in images)
    stamp = hashlib.sha256(ascii(stamps).encode()).hexdigest()[:32]
    return Source(
        name, stamp, sum(image.size for image in images), partial(_frame_clips, name, place, images)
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
            clip.files.sort(key=lambda file: file[1])
        yield clip


def _load(clip: Clip, name: str, number: int, member: Member) -> None:
    try:
        clip.files.append((name, number, _read(member)))
    except (*READ_ERRORS, UnreadableError) as error:
        clip.problems.append((name, _cause(error)))
