"""The HDF5 layout that caches and galleries share: a header, tables, and a template for each table row.

Strings have fixed lengths throughout, because HDF5 keeps no checksum for the variable-length kind.
"""

import io
import json
import math
import zlib as standard_zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import h5py
import numpy as np
from isal import isal_zlib as zlib  # the same format, several times as fast
from numpy.typing import NDArray

from .. import __version__
from ..errors import FastgaitError
from .files import replacing

FORMAT_VERSIONS = {"cache": 2, "gallery": 3, "model": 2}
_ROWS_AT_ONCE = 1024
_BYTES_IN_A_CHUNK = 1 << 16
_HDF5_ERRORS = (OSError, KeyError, RuntimeError, ValueError, TypeError)


class Packed(NamedTuple):
    """A template as HDF5's gzip filter stores it. `form` is its dtype and shape, as JSON."""

    form: str
    data: bytes


def pack(template: NDArray[Any], compressed: bool = True) -> Packed:
    # ISA-L has no level that only stores.
    data = zlib.compress(template.data, 1) if compressed else standard_zlib.compress(template.data, 0)
    return Packed(json.dumps([template.dtype.str, template.shape]), data)


def unpack(packed: Packed) -> NDArray[Any]:
    dtype, shape = json.loads(packed.form)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.frombuffer(zlib.decompress(packed.data, bufsize=size), dtype).reshape(shape)


def _as_values(column: NDArray[Any]) -> list[Any]:
    values: list[Any] = column.tolist()
    return list(map(bytes.decode, values)) if column.dtype.kind == "S" else values


def stamp_of(path: Path) -> tuple[int, int, int]:
    """It changes whenever the file is replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _opened(path: Path) -> h5py.File:
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        # HDF5 insists on one locking mode for a file that this process already has open.
        if "locking" not in str(error):
            raise
        return h5py.File(path, "r")


class Reader:
    """An open cache or gallery. A writer replacing the file meanwhile does not disturb it."""

    def __init__(self, path: Path, kind: str, remedy: str, content: io.BytesIO | None = None) -> None:
        """`content` is read in the file's place."""
        self.path, self._remedy = path, remedy
        self._datasets: dict[str, tuple[Any, NDArray[np.uint32], str]] = {}
        try:
            self.stamp = stamp_of(path)
            self.file = h5py.File(content) if content else _opened(path)
        except _HDF5_ERRORS as error:
            cause = (
                "may not be read by you"
                if isinstance(error, PermissionError)
                else "is open for writing in another program"
                if "open for write" in str(error)
                else f"is damaged or not a fastgait {kind}"
            )
            raise FastgaitError(
                f"{path} {cause}. It was left as it is; move it away or choose another file."
            ) from error
        with self.checked():
            attributes = self.file.attrs
            if "format" not in attributes or not np.array_equal(
                attributes["format"], f"fastgait-{kind}".encode()
            ):
                raise FastgaitError(
                    f"{path} is not a fastgait {kind}. It was left as it is; choose another file."
                )
            self.version = int(attributes["format_version"])
            if self.version > FORMAT_VERSIONS[kind]:
                raise FastgaitError(
                    f"{path} has format version {self.version}, newer than the "
                    f"{FORMAT_VERSIONS[kind]} that fastgait {__version__} reads. Upgrade fastgait."
                )
            self.header: Any = json.loads(attributes["header"])

    @cached_property
    def signatures(self) -> dict[str, str]:
        """Of the templates held, by name."""
        with self.checked():
            return {name: item.attrs["signature"].decode() for name, item in self.file["templates"].items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.file.close()

    @contextmanager
    def checked(self, damage: str = "its index fails a checksum") -> Iterator[None]:
        try:
            yield
        except (*_HDF5_ERRORS, AttributeError) as error:
            raise FastgaitError(
                f"{self.path} is damaged: {damage}. Restore it, or delete it and start again."
            ) from error

    def table(self, name: str) -> NDArray[np.void]:
        with self.checked():
            return np.asarray(self.file[name][:])

    def rows(self, name: str) -> Iterator[tuple[Any, ...]]:
        """A table's rows with text decoded, a few at a time."""
        with self.checked():
            table = self.file[name]
            for start in range(0, len(table), _ROWS_AT_ONCE):
                block = table[start : start + _ROWS_AT_ONCE]
                columns = (block[name] for name in block.dtype.names)
                yield from zip(*map(_as_values, columns), strict=True)

    def _dataset(self, feature: str) -> tuple[Any, NDArray[np.uint32], str]:
        if feature not in self._datasets:
            with self.checked():
                dataset = self.file["templates"][feature]
                form = json.dumps([dataset.dtype.str, dataset.shape[1:]])
                self._datasets[feature] = dataset.id, self.file["checksums"][feature][:], form
        return self._datasets[feature]

    @cached_property
    def _varying(self) -> dict[str, tuple[Any, NDArray[np.void]]]:
        """For templates of varying shape: their bytes end to end, and each row's start, end and form."""
        with self.checked():
            extents = self.file.get("extents", {})
            return {name: (self.file["templates"][name], table[:]) for name, table in extents.items()}

    def packed(self, feature: str, row: int) -> Packed | None:
        """None if the template is absent or fails its checksum."""
        dataset, checksums, form = self._dataset(feature)
        try:
            if feature in self._varying:
                joined, extents = self._varying[feature]
                start, end, spelt = extents[row].tolist()
                if start == end:
                    return None
                data, form = joined[start:end].tobytes(), spelt.decode()
            else:
                data = dataset.read_direct_chunk((row,) + (0,) * (dataset.rank - 1))[1]
        except (*_HDF5_ERRORS, MemoryError):
            return None
        return Packed(form, data) if zlib.crc32(data) == checksums[row] else None

    def sound(self, feature: str, row: int) -> Packed:
        if packed := self.packed(feature, row):
            return packed
        raise FastgaitError(
            f"{self.path} is damaged: {feature} template {row} fails its checksum. {self._remedy}"
        )

    def templates(self, feature: str, rows: Sequence[int] | NDArray[np.intp]) -> NDArray[Any]:
        """A stack, or for templates of varying shape an array of arrays."""
        if feature in self._varying:
            return np.fromiter((unpack(self.sound(feature, row)) for row in rows), object)
        dtype, shape = json.loads(self._dataset(feature)[2])
        out = np.empty((len(rows), *shape), dtype)
        for template, row in zip(
            out.reshape(len(out), math.prod(shape)), np.asarray(rows).tolist(), strict=True
        ):
            data = zlib.decompress(self.sound(feature, row).data, bufsize=template.nbytes)
            template[:] = np.frombuffer(data, dtype)
        return out

    def arrays(self, group: str) -> dict[str, NDArray[Any]] | None:
        """A group that `Writer.arrays` wrote, or None if it is absent or damaged."""
        with self.checked():
            found = {
                name: (item[...], item.attrs["crc32"]) for name, item in self.file.get(group, {}).items()
            }
        sound = all(zlib.crc32(array) == checksum for array, checksum in found.values())
        return {name: array for name, (array, _) in found.items()} if found and sound else None


class Writer:
    def __init__(self, file: h5py.File) -> None:
        self.file = file

    def table(self, name: str, columns: dict[str, Any], count: int, rows: Iterable[Sequence[Any]]) -> None:
        """`columns` gives each column's dtype, or for text its greatest length in bytes."""
        dtype = np.dtype(
            [
                (key, h5py.string_dtype("utf-8", max(kind, 1)) if isinstance(kind, int) else kind)
                for key, kind in columns.items()
            ]
        )
        table = self._column(self.file, name, count, dtype)
        remaining = iter(rows)
        for start in range(0, count, _ROWS_AT_ONCE):
            batch = list(islice(remaining, _ROWS_AT_ONCE))
            block = np.empty(len(batch), dtype)
            for key, values in zip(columns, zip(*batch, strict=True), strict=True):
                block[key] = list(map(str.encode, values)) if isinstance(values[0], str) else values
            table[start : start + len(batch)] = block

    def templates(
        self, feature: str, signature: str, count: int, templates: Iterable[tuple[int, Packed]]
    ) -> None:
        """Store (row, template) pairs, beside any that the file has. Rows left out read as zeros."""
        checksums, dataset, form = np.zeros(count, np.uint32), self.file["templates"].get(feature), None
        if dataset is not None:
            checksums[: len(dataset)] = self.file["checksums"][feature]
            dataset.resize(count, axis=0)
        for row, packed in templates:
            if form is None:
                form = packed.form
                dtype, shape = json.loads(form)
            if dataset is None:
                layout = {"chunks": (1, *shape), "maxshape": (None, *shape), "compression": "gzip"}
                dataset = self.file["templates"].create_dataset(feature, (count, *shape), dtype, **layout)
            if packed.form != form:
                raise FastgaitError(
                    f"The method {feature} must return one shape and type, not {form} and {packed.form}. "
                    "Shapes may vary if it has a `distance`."
                )
            dataset.id.write_direct_chunk((row,) + (0,) * len(shape), packed.data)
            checksums[row] = zlib.crc32(packed.data)
        if dataset is not None:
            dataset.attrs["signature"] = np.bytes_(signature)
        self._column(self.file["checksums"], feature, count, checksums.dtype)[:] = checksums

    def varying_templates(
        self, feature: str, signature: str, count: int, templates: Iterable[tuple[int, Packed]]
    ) -> None:
        """Store (row, template) pairs of any shapes, end to end."""
        joined = self.file["templates"].create_dataset(
            feature, (0,), np.uint8, chunks=(_BYTES_IN_A_CHUNK,), maxshape=(None,)
        )
        joined.attrs["signature"] = np.bytes_(signature)
        checksums, extents, end = np.zeros(count, np.uint32), [(0, 0, "")] * count, 0
        for row, packed in templates:
            start, end = end, end + len(packed.data)
            joined.resize((end,))
            joined[start:end] = np.frombuffer(packed.data, np.uint8)
            checksums[row], extents[row] = zlib.crc32(packed.data), (start, end, packed.form)
        columns = {"start": "<i8", "end": "<i8", "form": max(len(form) for _, _, form in extents)}
        self.table(f"extents/{feature}", columns, count, extents)
        self._column(self.file["checksums"], feature, count, checksums.dtype)[:] = checksums

    def arrays(self, group: str, arrays: dict[str, NDArray[Any]]) -> None:
        self.file.pop(group, None)
        for name, array in arrays.items():
            stored = np.asarray(array, order="C")
            # In chunks, a grown array fits into the room that the last one left.
            chunks = (
                (max(min(len(stored), (1 << 20) // stored[0].nbytes), 1), *stored.shape[1:])
                if stored.size > 1
                else None
            )
            self.file.create_dataset(f"{group}/{name}", data=stored, chunks=chunks).attrs["crc32"] = (
                zlib.crc32(stored.data)
            )

    @staticmethod
    def _column(group: Any, name: str, count: int, dtype: Any) -> Any:
        filters = (
            {"chunks": (min(count, _ROWS_AT_ONCE),), "compression": "gzip", "fletcher32": True}
            if count
            else {}
        )
        group.pop(name, None)
        return group.create_dataset(name, (count,), dtype, **filters)


@contextmanager
def writing(
    path: Path, kind: str, header: Mapping[str, Any], old: Reader | None, copy: bool = False
) -> Iterator[Writer]:
    """Replace `path` with what the block writes, into an empty file or into a `copy` of the old one.

    Call under `sole_writer`. `old` is closed first, because Windows cannot replace an open file.
    """
    with replacing(path, copy) as stream, new_file(stream, kind, header, copy) as writer:
        yield writer
        if old:
            old.close()


@contextmanager
def new_file(stream: io.IOBase, kind: str, header: Mapping[str, Any], copy: bool = False) -> Iterator[Writer]:
    """In an empty stream, or in one that holds a `copy` of an earlier file."""
    with h5py.File(stream, "r+" if copy else "w", libver=("v110", "v110")) as file:
        # Otherwise HDF5's index cache grows with the number of templates.
        configuration = file.id.get_mdc_config()
        configuration.max_size = configuration.initial_size
        file.id.set_mdc_config(configuration)
        file.attrs["format"] = np.bytes_(f"fastgait-{kind}")
        file.attrs["format_version"] = FORMAT_VERSIONS[kind]
        file.attrs["header"] = np.bytes_(json.dumps({**header, "fastgait": __version__}))
        file.require_group("templates")
        file.require_group("checksums")
        yield Writer(file)
