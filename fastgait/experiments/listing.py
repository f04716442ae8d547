"""The sources under one root. A tree of folders is listed once, and a large one by the workers.

A job goes through its sources several times. In between they are kept packed, at some tens of bytes a file.
"""

import pickle
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from isal import isal_zlib

from ..sources.discover import Folder, Source, discover
from ..sources.manifest import is_manifest, manifest_sources
from ..workers import Pool

CLIPS_FOR_PROCESSES = 300  # fewer are done before a process would have started
_FOLDERS_FOR_WORKERS = 2000  # fewer are listed here before a worker would have started
_FOLDERS_A_TASK = 50


class Listing:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._parts: list[tuple[list[Folder], bytes | None]] = []

    def make(self, workers: Pool, is_new: bool) -> None:
        """If the job `is_new`, all that is found will be read, and workers can get ready meanwhile."""
        if is_manifest(self._root) or not self._root.is_dir():
            return
        folders = _parts_of(Folder(str(self._root)))
        tasks = [
            folders[start : start + _FOLDERS_A_TASK] for start in range(0, len(folders), _FOLDERS_A_TASK)
        ]
        count = sum(not folder.alone for folder in folders)
        if count >= (CLIPS_FOR_PROCESSES if is_new else _FOLDERS_FOR_WORKERS):
            workers.expect_much()
        if count >= _FOLDERS_FOR_WORKERS and workers.sees_files and workers.is_far:
            results = [workers.submit(_packed, task) for task in tasks]
            self._parts = [(task, result()) for task, result in zip(tasks, results, strict=True)]
        else:
            self._parts = [(task, _packed(task)) for task in tasks]

    def __iter__(self) -> Iterator[Source]:
        if not self._parts:
            yield from manifest_sources(self._root) if is_manifest(self._root) else discover(self._root)
        for folders, packed in self._parts:
            yield from pickle.loads(isal_zlib.decompress(packed)) if packed else _sources_in(folders)


def _parts_of(root: Folder) -> list[Folder]:
    """Level by level, until there are many, or until the last one shows that they hold only files."""
    folders = [root]
    while len(folders) < _FOLDERS_FOR_WORKERS and len(folders[-1].split()) > 1:
        folders = [part for folder in folders for part in folder.split()]
    return folders


def _sources_in(folders: list[Folder]) -> Iterator[Source]:
    return chain.from_iterable(folder.sources() for folder in folders)


def _packed(folders: list[Folder]) -> bytes | None:
    """None if they hold a zip, whose sources serve only while it is open."""
    sources = []
    for source in _sources_in(folders):
        if not source.on_disk:
            return None
        sources.append(source)
    return isal_zlib.compress(pickle.dumps(sources, pickle.HIGHEST_PROTOCOL), 1)
