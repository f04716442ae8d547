"""A data set's labelled walks by index, to train on and to embed.

Archives and videos cannot be read at random, so a build reads everything once and keeps the walks in a
cache. The labels and the split are then those of `score`.
"""

import json
import logging
import operator
import os
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..clips.segmenters import Choice, SegmenterChoice
from ..errors import FastgaitError
from ..evaluation.partition import read_partition
from ..evaluation.splits import Labels, Rows, checked_protocol, split
from ..methods.method import Template
from ..settings import PathLike, Settings, as_stored
from ..sources.discover import absolute
from ..store.cache import Cache
from ..store.files import sole_writer
from ..store.scratch import ScratchFolder
from ..store.walks import as_bytes, from_bytes
from ..text import counted
from ..walks.walk import Walk
from .build import check_jobs, check_roots, listed, update
from .plan import Drops, Plan
from .sharing import Progress, workers_for

log = logging.getLogger("fastgait")
_WAIT_SECONDS = 86_400  # each process of a training run may ask for the same file


class _WholeWalk(Template):
    def signature(self, settings: Settings) -> str:
        return json.dumps({"algorithms": self.version, **as_stored(settings), "varying": True})


_WALKS = _WholeWalk("whole walks", as_bytes, compressed=False)  # no method's name has a space


class LabelledWalk(NamedTuple):
    """An item of `Walks`.

    Attributes:
        walk: the `Walk`.
        person: the subject's number within this part, from 0: a class to train on.
        subject, take, view: the label.
    """

    walk: Walk
    person: int
    subject: str
    take: str
    view: str


class _File:
    """The cache of walks. Each process opens it for itself."""

    def __init__(self, path: Path) -> None:
        self.path, self.state = path, ""
        self._opened: dict[int, tuple[Cache, Settings]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": {}}

    def walk(self, row: int) -> Walk:
        if os.getpid() not in self._opened:
            cache = Cache(self.path) if self.path.exists() else None
            if not cache or cache.header["state"] != self.state:
                raise FastgaitError(f"{self.path} is gone or has changed. Call protocol_walks again.")
            self._opened[os.getpid()] = cache, Settings(**cache.header["settings"])
        cache, settings = self._opened[os.getpid()]
        return from_bytes(cache.templates(_WALKS.name, [row])[0], settings)


class Walks:
    """One part of a protocol. It has a length, and an index gives a `LabelledWalk`.

    Attributes:
        people: (N,), each walk's `person`, for a sampler.
        labels: each walk's `labels`, `types` and `views`, and any `roles`, as `evaluate` takes them.
    """

    def __init__(self, file: _File, labels: Labels, rows: Rows) -> None:
        self._file, self._rows = file, rows
        self.people: NDArray[np.intp] = np.unique(labels.subjects[rows], return_inverse=True)[1]
        self.labels: dict[str, NDArray[np.str_]] = {
            "labels": labels.subjects[rows],
            "types": labels.takes[rows],
            "views": labels.views[rows],
        }
        if (labels.roles[rows] != "").any():
            self.labels["roles"] = labels.roles[rows]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> LabelledWalk:
        index = operator.index(index)
        label = (str(self.labels[column][index]) for column in ("labels", "types", "views"))
        return LabelledWalk(self._file.walk(int(self._rows[index])), int(self.people[index]), *label)

    def __iter__(self) -> Iterator[LabelledWalk]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'walk')} of {counted(len(set(self.people)), 'person', 'people')}>"


@dataclass(frozen=True)
class ProtocolWalks:
    """What `protocol_walks` returns. Each part is a `Walks`.

    Attributes:
        dataset: the layout's name, as `evaluate` takes it.
        train: what methods are fitted on. It is the gallery if the protocol sets nobody apart.
        gallery, probe: those that are enrolled, and those that are ranked.
        test: both of those, each once: the walks to embed for `evaluate`.
    """

    dataset: str
    train: Walks
    gallery: Walks
    probe: Walks
    test: Walks


def protocol_walks(
    roots: PathLike | Iterable[PathLike],
    protocol: str = "official",
    *,
    partition: PathLike | None = None,
    keep: PathLike | None = None,
    views: str | Iterable[str] = (),
    dataset: str | None = None,
    datasets_file: PathLike | None = None,
    settings: Settings | Mapping[str, Any] | None = None,
    segmenter: SegmenterChoice = None,
    same_people: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> ProtocolWalks:
    """A data set's labelled walks, in a protocol's parts. PyTorch's `DataLoader` takes each part.

    Every clip is read once, and its walks wait on disk. Sequences with no usable frame are left out.

    Args:
        protocol: default: the data set's benchmark.
        partition: the listed split, in OpenGait's JSON format.
        keep: a file for the walks, so that the next call reads only new and changed clips. Default: a
            temporary one, which is deleted with the last of the parts.
        roots, views, dataset, datasets_file, settings, segmenter, same_people, jobs, progress: as in
            `build_cache`.

    Example:
        walk, person, subject, take, view = fastgait.protocol_walks("casia-b", "same-view").gallery[0]
    """
    check_jobs(jobs)
    lists = read_partition(Path(partition)) if partition else None
    plan = Plan(
        sorted(set(map(absolute, listed(roots)))),
        [],
        sorted(set(listed(views))),
        asdict(settings) if isinstance(settings, Settings) else settings or {},
        same_people,
        Choice(segmenter).chosen,
    )
    plan.join(None, Drops([], [], []))
    plan.methods, plan.extra = [], [_WALKS]
    check_roots(plan.roots)
    plan.choose_dataset(dataset, Path(datasets_file) if datasets_file else None, None)
    checked_protocol(plan.dataset, protocol, lists, fitting=True)  # before the long reading
    file = _File(Path(keep).resolve()) if keep else _temporary_file()
    with sole_writer(file.path, _WAIT_SECONDS):
        with Cache(file.path) if file.path.exists() else nullcontext() as old:
            if old and old.header["methods"]:
                raise FastgaitError(f"{keep} is a cache of templates. Keep the walks in another file.")
            with workers_for(plan, jobs, is_new=not old) as workers:
                update(plan, file.path, old, workers, progress)
        with Cache(file.path) as cache:
            file.state, labels = cache.header["state"], cache.labels()
            _warn_of_notes(cache)
    labels.origin = ", ".join(map(str, plan.roots))
    part = split(labels, plan.dataset, protocol, None, None, lists, fitting=False)
    for notice in part.notices:
        log.warning("%s", notice)
    if not part.train.size:
        log.warning("%s has nobody to train on under %s.", labels.origin, part.name)
    probes = part.probes[labels.usable[part.probes]]
    parts = part.train, part.enrolled, probes, np.union1d(part.enrolled, probes)
    return ProtocolWalks(plan.dataset.name, *(Walks(file, labels, rows) for rows in parts))


def _temporary_file() -> _File:
    folder = ScratchFolder("fastgait-walks-")
    file = _File(folder.path / "walks.h5")
    weakref.finalize(file, _delete, folder, file._opened)
    return file


def _delete(folder: ScratchFolder, opened: dict[int, tuple[Cache, Settings]]) -> None:
    if os.getpid() in opened:  # Windows cannot delete an open file
        opened[os.getpid()][0].close()
    folder.delete()


def _warn_of_notes(cache: Cache) -> None:
    notes = [
        (file, f"it has the label of {cause}" if kind == "conflict" else cause)
        for _, kind, file, cause in cache.rows("notes")
        if kind != "duplicate"
    ]
    if notes:
        log.warning("Left out %s, such as %s: %s.", counted(len(notes), "file"), *notes[0])
