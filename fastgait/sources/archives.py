"""List and read zip and tar archives in place. Nothing is ever written to disk."""

import io
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import IO, NamedTuple

from ..errors import UnreadableError
from . import limits
from .clips import is_clutter, split_name

# RuntimeError is how zipfile reports a password, and covers its NotImplementedError for rare methods.
READ_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)
_KEPT_IN_MEMORY = 64 << 20
_LONGEST_HEADER = 1 << 20


class Member(NamedTuple):
    """A file, or with no `read` a folder."""

    path: str
    size: int
    read: Callable[[], bytes] | None
    position: int = 0  # a compressed tar is only quick to read in this order
    stamp: str = ""


def zip_members(archive: zipfile.ZipFile, packed_size: int) -> list[Member]:
    entries = archive.infolist()
    _check_expansion(sum(entry.file_size for entry in entries), packed_size)
    return [
        Member(
            path, entry.file_size, None if entry.is_dir() else partial(archive.read, entry), 0, f"{entry.CRC}"
        )
        for entry in entries
        if (path := _wanted(entry.filename, entry.is_dir()))
    ]


class _BoundedHeader(tarfile.TarInfo):
    """tarfile reads a long-name header whole, whatever size it claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        if self.size > _LONGEST_HEADER and self.type in b"LKxgX":
            raise UnreadableError(f"a tar header is larger than the limit of {limits.mib(_LONGEST_HEADER)}")
        return super()._proc_member(archive)  # type: ignore[misc]


def tar_members(stream: IO[bytes], packed_size: int) -> list[Member]:
    """List a tar to its end. The first files are kept as they pass; later ones are read again."""
    archive = tarfile.open(fileobj=stream, tarinfo=_BoundedHeader)  # noqa: SIM115  (the caller owns `stream`)
    expanded: IO[bytes] = archive.fileobj  # type: ignore[assignment]

    def read(offset: int, size: int) -> bytes:
        expanded.seek(offset)
        return expanded.read(size)

    members: dict[str, Member] = {}
    links, kept = [], 0
    while entry := archive.next():
        archive.members.clear()  # type: ignore[attr-defined]
        _check_expansion(entry.offset_data + entry.size, packed_size)
        if not (path := _wanted(entry.name, entry.isdir())):
            continue
        if entry.isdir():
            members[path] = Member(path, 0, None)
        elif entry.issym() or entry.islnk():
            links.append(
                (path, posixpath.join(posixpath.dirname(path) if entry.issym() else "", entry.linkname))
            )
        elif entry.isfile():
            reader: Callable[[], bytes] = partial(read, entry.offset_data, entry.size)
            if kept + entry.size <= _KEPT_IN_MEMORY:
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
    for path, target in links:
        linked = members.get(posixpath.normpath(target)) or Member(path, 0, _outside)
        members[path] = linked._replace(path=path)
    return list(members.values())


def members_of(data: bytes, extension: str) -> list[Member]:
    """The members of an archive held in memory."""
    if extension == "zip":
        return zip_members(zipfile.ZipFile(io.BytesIO(data)), len(data))
    return tar_members(io.BytesIO(data), len(data))


def _outside() -> bytes:
    raise OSError("a link to a file outside the archive")


def _wanted(path: str, is_folder: bool) -> str:
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    if not parts or any(map(is_clutter, parts)) or not (is_folder or split_name(parts[-1])[2]):
        return ""
    return "/".join(parts)


def _check_expansion(expanded: int, packed: int) -> None:
    if expanded > limits.EXPANDED_BYTES:
        raise UnreadableError(f"it expands past the limit of {limits.mib(limits.EXPANDED_BYTES)}")
    if expanded > max(limits.RATIO_APPLIES_FROM, limits.EXPANSION_RATIO * packed):
        raise UnreadableError(f"it expands past the limit of {limits.EXPANSION_RATIO} times its size")
