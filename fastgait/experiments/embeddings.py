"""A user's own embeddings or distances, checked and labelled."""

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import FastgaitError
from ..evaluation.splits import Labels, Rows, Split
from ..evaluation.tally import Trial
from ..matchers.plain import Metric, Vectors
from ..settings import PathLike
from ..sources.datasets import Dataset
from ..text import one_spelling

Given = PathLike | Mapping[str, ArrayLike]
_MOST_BYTES = 64 << 30
_COLUMNS = "labels", "types", "views", "roles"
_KEYS = (
    "embeddings",
    "distances",
    *(side + column for side in ("", "probe_", "gallery_") for column in _COLUMNS),
)


class Embeddings:
    """A user's embeddings or distances, checked, with their labels."""

    def __init__(self, given: Given, name: str, dataset: Dataset, metric: Metric) -> None:
        self.origin, arrays = (
            (str(given), _read(Path(given))) if isinstance(given, str | os.PathLike) else (name, given)
        )
        self._metric = metric
        if not isinstance(arrays, Mapping) or not {"embeddings", "distances"} & set(arrays):
            raise FastgaitError(
                f"{self.origin} needs named arrays: `embeddings` or `distances`, with `labels`, "
                "`types` and `views`."
            )
        self._is_matrix = "embeddings" not in arrays
        self._values = self._numbers(arrays, "distances" if self._is_matrix else "embeddings")
        self._sided = self._is_matrix and "probe_labels" in arrays
        if self._is_matrix and not self._sided and len(set(self._values.shape)) > 1:
            raise FastgaitError(
                f"{self.origin}: `distances` is not square, so it needs `probe_labels` and `gallery_labels`."
            )
        sides = (
            {"probe_": len(self._values), "gallery_": self._values.shape[1]}
            if self._sided
            else {"": len(self._values)}
        )
        subjects, types, views, roles = (
            np.concatenate(
                [
                    self._texts(arrays, side + column, count, column == "labels")
                    for side, count in sides.items()
                ]
            )
            for column in _COLUMNS
        )
        if self._sided and not (dataset.url and (types != "").all() and (types != "mean").all()):
            sets = np.where(roles != "", roles, np.where((types != "") & (not dataset.url), types, "probe"))
            roles = np.where(np.arange(len(roles)) < len(self._values), sets, "gallery")
        elif not (types != "").any() and not (roles != "").any():
            raise FastgaitError(
                f"{self.origin} has no `types` or `roles`, so nothing tells its gallery from its probes."
            )
        if dataset.patterns and "{view}" not in dataset.paths:
            # OpenGait has three levels for every data set, and keeps a sequence's name in the third.
            types, views = np.where(views != "", types + "/" + views, types), np.full(len(views), "")
        if "take" in dataset.patterns and not dataset.keep_case:
            types = np.strings.lower(types)
        count = len(subjects)
        self.labels = Labels(
            self.origin,
            subjects,
            types,
            views,
            roles,
            np.ones(count, np.intp),
            np.ones(count, bool),
            np.full(count, ""),
        )

    def _numbers(self, arrays: Mapping[str, Any], key: str) -> NDArray[Any]:
        values = self._array(arrays, key)
        if values.dtype.kind not in "fiub" or values.ndim not in (2, 3 - self._is_matrix) or not values.size:
            wanted = "(probes, gallery)" if self._is_matrix else "(N, C) or (N, C, parts)"
            raise FastgaitError(
                f"{self.origin}: `{key}` must be numbers of shape {wanted}, "
                f"not {values.dtype} {values.shape}."
            )
        if not (np.isfinite(values.min()) and np.isfinite(values.max())):
            row = next(index for index, row in enumerate(values) if not np.isfinite(row).all())
            raise FastgaitError(f"{self.origin}: row {row} of `{key}` holds NaN or infinity.")
        return values

    def _array(self, arrays: Mapping[str, Any], key: str) -> NDArray[Any]:
        try:
            return np.asarray(arrays[key])
        except (ValueError, TypeError, RuntimeError) as error:
            raise FastgaitError(f"{self.origin}: `{key}` is not an array: {error}") from error

    def _texts(self, arrays: Mapping[str, Any], key: str, count: int, needed: bool) -> NDArray[np.str_]:
        if key not in arrays:
            if needed:
                raise FastgaitError(f"{self.origin} has no `{key}`, which say whose each row is.")
            return np.full(count, "")
        values = self._array(arrays, key)
        if values.shape not in ((count,), (count, 1)):
            raise FastgaitError(
                f"{self.origin}: `{key}` must have one value for each of {count:,} rows, "
                f"not shape {values.shape}."
            )
        values = values.ravel()
        if values.dtype.kind == "f" and np.isfinite(values).all() and (values == values.round()).all():
            values = values.astype(np.int64)
        texts = (
            np.strings.decode(values, "utf-8", "backslashreplace")
            if values.dtype.kind == "S"
            else values.astype(str)
        )
        unique, rows = np.unique(texts, return_inverse=True)
        return np.array([one_spelling(text) for text in unique.tolist()])[rows]

    def trials(self, split: Split) -> Iterator[Trial]:
        if self._is_matrix:
            yield from (self._looked_up(split, gallery.rows) for gallery in split.galleries)
            return
        vectors = Vectors(self._values.reshape(*self._values.shape[:2], -1), self._metric)
        probes = vectors.prepared(split.probes)
        for gallery in split.galleries:
            entries = vectors.as_gallery(gallery.rows)

            def compare(picked: Rows, entries: Any = entries) -> Any:
                whole = picked[-1] - picked[0] + 1 == len(picked)
                return vectors.distances(
                    probes[:, picked[0] : picked[-1] + 1] if whole else probes[:, picked], entries
                )

            yield Trial(self.labels.subjects[gallery.rows], compare)

    def _looked_up(self, split: Split, rows: Rows) -> Trial:
        columns, probes = rows - self._sided * len(self._values), split.probes
        if columns.min() < 0 or probes.max() >= len(self._values):
            raise FastgaitError(
                f"{self.origin}: under {split.name}, the rows of `distances` must be probes, "
                "and its columns the gallery."
            )
        floats = np.result_type(self._values, np.float32)
        return Trial(
            self.labels.subjects[rows],
            lambda picked: self._values[np.ix_(probes[picked], columns)].astype(floats),
        )

    def embedded(self, rows: Rows) -> NDArray[Any]:
        if self._is_matrix:
            raise FastgaitError(f"{self.origin} holds distances, and no embeddings.")
        return self._values[rows]


def _read(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise FastgaitError(f"{path} is past the limit of {_MOST_BYTES >> 30} GiB.")
        with np.load(path) as file:
            return {key: file[key] for key in _KEYS if key in file}
    except OSError as error:
        raise FastgaitError(f"{path} cannot be read: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, MemoryError, RuntimeError) as error:
        cause = (
            "it holds Python objects, which are never loaded"
            if "pickle" in str(error)
            else str(error).rstrip(".")
        )
        raise FastgaitError(
            f"{path} is not a usable .npz file: {cause}. Save numbers and text with numpy.savez."
        ) from error
