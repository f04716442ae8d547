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
from ..evaluation.splits import Mask, Rows, Split
from ..evaluation.tally import Trial
from ..matchers.packed import vectors_for
from ..matchers.plain import Metric, usual_size
from ..settings import PathLike
from ..sources.datasets import Dataset
from .embedding_labels import LABEL_KEYS, labelled, named_array

Given = PathLike | Mapping[str, ArrayLike]
_MOST_BYTES = 64 << 30
_FEWEST_ZEROS = 8  # a shorter row of zeros may well be a real one
_WILD = 100  # times the usual row's largest value: past it a row gets a notice
_WIDEST_RANGE = 1e9  # the same: past it a row is scaled back, or its squares would overflow


class Embeddings:
    """A user's embeddings or distances, checked, with their labels.

    rows: where each row of `labels` lies in the user's arrays.
    notices: what was read in a way that the user might not expect.
    """

    def __init__(self, given: Given, name: str, dataset: Dataset, metric: Metric) -> None:
        self.origin, arrays = (
            (str(given), _read(Path(given))) if isinstance(given, str | os.PathLike) else (name, given)
        )
        self.metric, self.dataset = metric, dataset
        if not isinstance(arrays, Mapping) or not {"embeddings", "distances"} & set(arrays):
            raise FastgaitError(
                f"{self.origin} needs named arrays: `embeddings` or `distances`, with `labels`, "
                "`types` and `views`."
            )
        self.is_matrix = "embeddings" not in arrays
        self._values = self._numbers(arrays, "distances" if self.is_matrix else "embeddings")
        self._sided = self.is_matrix and "probe_labels" in arrays
        if self.is_matrix and not self._sided and len(set(self._values.shape)) > 1:
            raise FastgaitError(
                f"{self.origin}: `distances` is not square, so it needs `probe_labels` and `gallery_labels`."
            )
        sides = (
            {"probe_": len(self._values), "gallery_": self._values.shape[1]}
            if self._sided
            else {"": len(self._values)}
        )
        self._peaks = self._checked_peaks()
        usable = self._usable()
        self.labels, self.rows, self.notices = labelled(arrays, sides, usable, dataset, self.origin)
        self.notices += self._odd_rows()

    def _numbers(self, arrays: Mapping[str, Any], key: str) -> NDArray[Any]:
        values = named_array(arrays, key, self.origin)
        dimensions = (2,) if self.is_matrix else (2, 3)
        if values.dtype.kind not in "fiub" or values.ndim not in dimensions or not values.size:
            wanted = "(probes, gallery)" if self.is_matrix else "(N, C) or (N, C, parts)"
            raise FastgaitError(
                f"{self.origin}: `{key}` must be numbers of shape {wanted}, "
                f"not {values.dtype} {values.shape}."
            )
        return values

    def _checked_peaks(self) -> NDArray[np.float64]:
        """Each row's largest absolute value."""
        axes = tuple(range(1, self._values.ndim))
        peaks = np.maximum(
            self._values.max(axis=axes).astype(float), -self._values.min(axis=axes).astype(float)
        )
        if (broken := np.flatnonzero(~np.isfinite(peaks))).size:
            key = "distances" if self.is_matrix else "embeddings"
            raise FastgaitError(f"{self.origin}: row {broken[0]} of `{key}` holds NaN or infinity.")
        return np.asarray(peaks)

    def _usable(self) -> Mask:
        """Zeros are what a pipeline leaves for a walk that failed. Enrolled, they would attract everyone."""
        usable = (self._peaks > 0) | (self._values[0].size < _FEWEST_ZEROS)
        if self.is_matrix:
            columns = self._values.any(axis=0) | (len(self._values) < _FEWEST_ZEROS)
            usable = np.concatenate([usable, columns]) if self._sided else usable & columns
        if not usable.any():
            raise FastgaitError(f"{self.origin} holds nothing but zeros.")
        return np.asarray(usable)

    def _odd_rows(self) -> Iterator[str]:
        if (empty := np.flatnonzero(~self.labels.usable)).size:
            yield (
                f"walks that are all zeros: {len(empty):,}, such as {self.where(empty[0])}. "
                "As probes they are misses, and they are left out of the gallery."
            )
        if self.is_matrix:
            return
        if (wild := np.flatnonzero(self._peaks[self.rows] / _WILD > usual_size(self._peaks))).size:
            yield (
                f"rows over {_WILD} times the usual size: {len(wild):,}, such as {self.where(wild[0])}. "
                "They are scored as they are."
            )

    def where(self, row: int | np.intp) -> str:
        """A row of `labels`, as the user would look it up."""
        place, count = self.rows[row], len(self._values)
        return f"row {place}" if place < count else f"column {place - count}"

    def vectors_of(self, rows: Rows) -> Iterator[tuple[Rows, NDArray[Any], Rows]]:
        """Those of the `rows` that can be compared, an array of vectors, and their places in it."""
        places, count = self.rows[rows], len(self._values)
        is_row = places < count
        yield rows[is_row], self._values, places[is_row]
        if self._sided:
            yield rows[~is_row], self._values.T, places[~is_row] - count

    def trials(self, split: Split) -> Iterator[Trial]:
        asked = self.rows[split.probes[self.labels.usable[split.probes]]]
        if self.is_matrix:
            yield from (self._looked_up(split, asked, gallery.rows) for gallery in split.galleries)
            return
        pairs = sum(int(split.asked(gallery).sum()) * len(gallery.rows) for gallery in split.galleries)
        vectors = vectors_for(
            self._in_range(), self.metric, np.union1d(asked, self.rows[split.enrolled]), pairs
        )
        probes = vectors.prepared(asked)
        for gallery in split.galleries:
            entries = vectors.as_gallery(self.rows[gallery.rows])

            def compare(picked: Rows, entries: Any = entries) -> Any:
                whole = picked[-1] - picked[0] + 1 == len(picked)
                return vectors.distances(
                    probes[:, picked[0] : picked[-1] + 1] if whole else probes[:, picked], entries
                )

            yield Trial(self.labels.subjects[gallery.rows], compare, vectors.probes_per_thread)

    def _in_range(self) -> NDArray[Any]:
        """Shape (N, C, parts). A row that is scaled keeps its direction, and stays the farthest of all."""
        values, usual = self._values.reshape(*self._values.shape[:2], -1), usual_size(self._peaks)
        smallest = usual / _WIDEST_RANGE if self.metric == "cosine" else 0
        allowed = np.clip(self._peaks, smallest, usual * _WIDEST_RANGE)
        beyond = np.flatnonzero((allowed != self._peaks) & (self._peaks > 0))
        if beyond.size:
            values = values.astype(np.result_type(values, np.float32))
            values[beyond] = values[beyond] / self._peaks[beyond, None, None] * allowed[beyond, None, None]
        return values

    def _looked_up(self, split: Split, probes: Rows, rows: Rows) -> Trial:
        columns = self.rows[rows] - (len(self._values) if self._sided else 0)
        if columns.min() < 0 or (probes >= len(self._values)).any():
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
        if self.is_matrix:
            raise FastgaitError(f"{self.origin} holds distances, and no embeddings.")
        return self._values[self.rows[rows]]


def _read(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise FastgaitError(f"{path} is past the limit of {_MOST_BYTES >> 30} GiB.")
        with np.load(path) as file:
            # Other arrays are only named, in case one is a misspelling.
            return {
                key: file[key] if key in ("embeddings", "distances", *LABEL_KEYS) else None for key in file
            }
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
