"""What a build must end up holding: the request, joined with what the cache already has."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from ..errors import FastgaitError, UnreadableError
from ..methods.method import Template
from ..methods.registry import METHODS, templates_for
from ..settings import Settings
from ..sources.clips import Clip
from ..sources.datasets import Dataset, choose_dataset, load_datasets
from ..sources.discover import Source, discover, stamp_of
from ..sources.layouts import general_layout, known_dataset
from ..sources.manifest import manifest_sources
from ..store.cache import Cache

log = logging.getLogger("fastgait")
_SAMPLED_CLIPS = 10
_READING_VERSION = 1  # raise it when the same files give other walks, so that they are read again


def short_hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@dataclass
class Plan:
    roots: list[Path]
    methods: list[str]
    views: list[str]  # empty for all
    settings: Settings
    earlier_roots: list[Path] = field(default_factory=list)
    carried: dict[str, str] = field(default_factory=dict)  # signatures of users' methods not registered now
    dataset: Dataset = field(init=False)
    _opened: dict[str, Iterator[Clip]] = field(default_factory=dict)

    def join(self, old: Cache) -> None:
        """Keep the old cache's roots, views and methods as well."""
        header = old.header
        for root in map(Path, header["roots"]):
            if root not in self.roots and root.exists():
                self.earlier_roots.append(root)
            elif root not in self.roots:
                log.warning("%s is gone, so its sequences leave the cache.", root)
        self.views = sorted({*self.views, *header["views"]}) if self.views and header["views"] else []
        self.methods = [name for name in METHODS if name in self.methods or name in header["methods"]]
        if header["settings"] == asdict(self.settings):
            self.carried = {name: old.signatures[name] for name in header["methods"] if name not in METHODS}
        else:
            log.info("The settings differ from the cache's, so the templates they affect are made again.")

    def choose_dataset(self, name: str | None, own_file: Path | None, old: Cache | None) -> None:
        datasets = load_datasets(own_file)
        held = old.dataset(own_file) if old else None
        if name:
            self.dataset = (
                held
                if held and held.name == name and name not in datasets
                else choose_dataset(datasets, name)
            )
        elif old and held and {str(root) for root in self.roots} <= set(old.header["roots"]) and not own_file:
            self.dataset = held
        else:
            self.dataset = self._recognise(({held.name: held} if held else {}) | datasets)
        if old and held and held.name != self.dataset.name and self.earlier_roots:
            raise FastgaitError(
                f"{old.path} holds {held.name}, and {self.roots[0]} looks like {self.dataset.name}. "
                "Choose another file with --cache, or name the layout with --dataset."
            )

    def _recognise(self, datasets: dict[str, Dataset]) -> Dataset:
        sample: list[Clip] = []
        for source in self._found(self.roots):
            # What is read here is kept, so that a large archive is not listed twice.
            clips, first = source.clips(), []
            try:
                for clip in clips:
                    first.append(clip)
                    if clip.files:
                        sample.append(clip)
                    if len(sample) >= _SAMPLED_CLIPS:
                        break
            except UnreadableError:
                continue
            if any(clip.files for clip in first):
                self._opened[source.name] = chain(first, clips)
            if len(sample) >= _SAMPLED_CLIPS:
                break
        if dataset := known_dataset(sample, datasets):
            return dataset
        everything = [replace(clip, files=[("", 0, b"")]) for clip in self._all_clips() if clip.files]
        return known_dataset(everything, datasets) or datasets[general_layout(everything)]

    def _all_clips(self) -> Iterator[Clip]:
        sources = sum(1 for _ in self._found(self.roots))
        for source in islice(self._found(self.roots), 0, None, sources // 500 + 1):
            try:
                yield from source.clips()
            except UnreadableError:
                continue

    @staticmethod
    def _found(roots: Sequence[Path]) -> Iterator[Source]:
        for root in roots:
            yield from manifest_sources(root) if root.suffix.lower() in (".csv", ".tsv") else discover(root)

    def sources(self) -> Iterator[tuple[Source, str, bool]]:
        """Each source, a stamp of it and of how it is read, and whether only an earlier build named it."""
        context = short_hash(self.reading, self.views)
        for roots, earlier in ((self.roots, False), (self.earlier_roots, True)):
            for source in self._found(roots):
                scene = self.dataset.empty_scene_for(source.video) if source.video else None
                yield source, short_hash(source.stamp, context, scene and stamp_of(scene)), earlier

    def clips(self, source: Source) -> Iterator[Clip]:
        return self._opened.pop(source.name, None) or source.clips()

    @property
    def reading(self) -> str:
        return short_hash(self.dataset.reading, _READING_VERSION)

    @property
    def features(self) -> list[Template]:
        return templates_for(self.methods)

    @cached_property
    def signatures(self) -> dict[str, str]:
        return {feature.name: feature.signature(self.settings) for feature in self.features} | self.carried

    def header(self) -> dict[str, Any]:
        return {
            "dataset": msgspec.to_builtins(self.dataset),
            "settings": asdict(self.settings),
            "methods": [*self.methods, *self.carried],
            "views": self.views,
            "roots": sorted(map(str, self.roots + self.earlier_roots)),
        }
