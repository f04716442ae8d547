"""List and read zip and tar archives in place. Nothing is ever written to disk."""

import io
import lzma
import posixpath
import stat
import tarfile
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO, Any, NamedTuple, cast

from isal import igzip, isal_zlib

from ..errors import UnreadableError
from . import limits
from .kinds import is_clutter, split_name

# RuntimeError covers zipfile's NotImplementedError for rare methods.
READ_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zlib.error,
    cast("type[Exception]", isal_zlib.error),
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)
SPLIT_ZIP = "the last part of a split archive. Join or unpack the parts first, for example with 7-Zip"
_KEPT_IN_MEMORY = 64 << 20
_LONGEST_HEADER = 1 << 20
_ENCRYPTED, _UTF_8 = 0x1, 0x800  # flags of a zip entry
_LINKS_IN_A_CHAIN, _MOST_LINKED = 8, 2_000_000


class Member(NamedTuple):
    """A file, or with no `read` a folder."""

    path: str
    size: int
    read: Callable[[], bytes] | None
    position: int = 0  # a compressed tar is only quick to read in this order
    stamp: str = ""


class _ZipFileReader:
    """Reads one file of an open zip. The zip cannot be sent to a worker, so the file's bytes are."""

    def __init__(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> None:
        self._archive, self._entry = archive, entry

    def __call__(self) -> bytes:
        return self._archive.read(self._entry)

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return partial, (bytes, self())
        except READ_ERRORS as error:
            return partial, (_damaged, str(error))


def _damaged(cause: str) -> bytes:
    raise zipfile.BadZipFile(cause)


def zip_members(archive: zipfile.ZipFile, packed_size: int) -> list[Member]:
    entries = archive.infolist()
    if any(entry.flag_bits & _ENCRYPTED for entry in entries):
        raise UnreadableError("the archive is encrypted. Unpack it with its password first")
    if any(entry.volume for entry in entries):
        raise UnreadableError(SPLIT_ZIP)
    _check_expansion(sum(entry.file_size for entry in entries), packed_size)
    members, links = {}, {}
    for entry in entries:
        path = _cleaned(_zip_name(entry))
        if stat.S_ISLNK(entry.external_attr >> 16) and entry.file_size < 4096:
            links[path] = posixpath.join(
                posixpath.dirname(path), archive.read(entry).decode(errors="replace")
            )
        else:
            read = None if entry.is_dir() else _ZipFileReader(archive, entry)
            members[path] = Member(path, entry.file_size, read, 0, f"{entry.CRC}")
    return _with_links(members, links)


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 without saying so, and zipfile then reads it as code page 437."""
    if not entry.flag_bits & _UTF_8:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


class _BoundedHeader(tarfile.TarInfo):
    """tarfile reads a long-name header whole, whatever size it claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        if self.size > _LONGEST_HEADER and self.type in b"LKxgX":
            raise UnreadableError(f"a tar header is larger than the limit of {limits.mib(_LONGEST_HEADER)}")
        return super()._proc_member(archive)  # type: ignore[misc]


class _Tar(tarfile.TarFile):
    """Inflates with ISA-L, which is several times as fast as zlib."""

    @classmethod
    def gzopen(cls, name: Any, mode: Any = "r", fileobj: Any = None, *_: Any, **options: Any) -> Any:
        try:
            return cls.taropen(name, mode, igzip.IGzipFile(fileobj=fileobj, mode="rb"), **options)
        except igzip.BadGzipFile as error:
            raise tarfile.ReadError("not a gzip file") from error


def tar_members(stream: IO[bytes], packed_size: int) -> list[Member]:
    """List a tar to its end. The first files are kept as they pass; later ones are read again."""
    archive = _Tar.open(fileobj=stream, tarinfo=_BoundedHeader)
    expanded: IO[bytes] = archive.fileobj  # type: ignore[assignment]

    def read(entry: tarfile.TarInfo) -> bytes:
        return archive.extractfile(entry).read()  # type: ignore[union-attr]

    members, links, kept, holes = {}, {}, 0, 0
    while entry := archive.next():
        archive.members.clear()  # type: ignore[attr-defined]
        if entry.issparse():
            holes += entry.size
        _check_expansion(entry.offset_data + entry.size + holes, packed_size)
        path = _cleaned(entry.name)
        if entry.isdir():
            members[path] = Member(path, 0, None)
        elif entry.issym() or entry.islnk():
            links[path] = (
                posixpath.join(posixpath.dirname(path), entry.linkname)
                if entry.issym()
                else _cleaned(entry.linkname)
            )
        elif entry.isfile():
            reader: Callable[[], bytes] = partial(read, entry)
            if kept + entry.size <= _KEPT_IN_MEMORY and not entry.issparse():
                kept += entry.size
                # Reading the padding too leaves tarfile at the next header, with no seek.
                reader = partial(bytes, expanded.read(archive.offset - entry.offset_data)[: entry.size])
            members[path] = Member(path, entry.size, reader, entry.offset_data)
    # tarfile takes a damaged header for the end, and gzip checks its CRC only at the true end.
    expanded.seek(archive.offset)
    while rest := expanded.read(1 << 20):
        _check_expansion(expanded.tell(), packed_size)
        if rest.count(0) < len(rest):
            raise UnreadableError("the archive is damaged part-way")
    return _with_links(members, links)


def members_of(data: bytes, extension: str) -> list[Member]:
    """The members of an archive held in memory."""
    if extension == "zip":
        return zip_members(zipfile.ZipFile(io.BytesIO(data)), len(data))
    return tar_members(io.BytesIO(data), len(data))


def _with_links(members: dict[str, Member], links: dict[str, str]) -> list[Member]:
    """The wanted members, with each link standing for the file or the folder that it leads to."""
    # A link to a folder that holds it would go round for ever.
    targets = {path: posixpath.normpath(target) for path, target in links.items()}
    targets = {
        path: target
        for path, target in targets.items()
        if target != "." and not path.startswith(f"{target}/")
    }
    for _ in range(_LINKS_IN_A_CHAIN if targets else 0):
        paths, before = sorted(members), len(members)
        for path, target in targets.items():
            inside = paths[bisect_left(paths, f"{target}/") : bisect_left(paths, f"{target}0")]
            if target in members:
                inside.insert(0, target)
            for found in inside:
                linked = path + found[len(target) :]
                members.setdefault(linked, members[found]._replace(path=linked))
            if len(members) > _MOST_LINKED:
                raise UnreadableError(f"its links lead to more files than the limit of {_MOST_LINKED:,}")
        if len(members) == before:
            break
    folders = {posixpath.dirname(path) for path in members} if targets else set()
    members |= {
        path: Member(path, 0, _outside) for path in targets if path not in members and path not in folders
    }
    return [member for path, member in members.items() if _is_wanted(path, member.read is None)]


def _outside() -> bytes:
    raise OSError("a link to a file outside the archive")


def _cleaned(path: str) -> str:
    return "/".join(part for part in path.replace("\\", "/").split("/") if part not in ("", ".", ".."))


def _is_wanted(path: str, is_folder: bool) -> bool:
    parts = path.split("/")
    return (
        bool(path) and not any(map(is_clutter, parts)) and (is_folder or split_name(parts[-1])[2] != "note")
    )


def _check_expansion(expanded: int, packed: int) -> None:
    if expanded > limits.EXPANDED_BYTES:
        raise UnreadableError(f"it expands past the limit of {limits.mib(limits.EXPANDED_BYTES)}")
    if expanded > max(limits.RATIO_APPLIES_FROM, limits.EXPANSION_RATIO * packed):
        raise UnreadableError(f"it expands past the limit of {limits.EXPANSION_RATIO} times its size")
