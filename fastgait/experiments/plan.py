"""What a build must end up holding: the request, joined with what the cache already has."""

import logging
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..clips.segmenters import SegmenterChoice, default_segmenter
from ..errors import FastgaitError, UnreadableError
from ..methods.method import Template
from ..methods.registry import DEFAULT_METHODS, METHODS, PAPERS_METHODS, templates_for
from ..settings import PERSON, Settings, as_stored
from ..sources.clips import Clip
from ..sources.datasets import Dataset, choose_dataset, load_datasets
from ..sources.discover import Source, discover, stamp_of
from ..sources.kinds import split_name
from ..sources.labelling import Labelling, among_views
from ..sources.layouts import GENERAL, Tree, known_dataset
from ..sources.manifest import MissingClipError, is_manifest, manifest_sources
from ..store.cache import Cache
from ..store.headers import CacheContents
from ..text import short_hash
from .listing import Listing

log = logging.getLogger("fastgait")
_READING_VERSION = 3  # raise it when the same files give other walks, so that they are read again
_SAMPLED_CLIPS, _SAMPLED_ARCHIVES = 10, 12


class Drops(NamedTuple):
    roots: list[Path]
    views: list[str]
    methods: list[str]


class Found(NamedTuple):
    source: Source
    stamp: str  # of the source, and of how it is read
    root: Path
    inherited: bool  # only an earlier build named its root
    empty_scene: Path | None


@dataclass
class Plan:
    roots: list[Path]
    methods: list[str]  # empty for the default ones
    views: list[str]  # empty for all
    chosen_settings: Mapping[str, Any]
    same_people: bool = False
    segmenter: SegmenterChoice = None
    settings: Settings = field(default_factory=Settings)
    earlier_roots: list[Path] = field(default_factory=list)
    unseen_roots: list[Path] = field(default_factory=list)
    dropped_views: list[str] = field(default_factory=list)
    carried: dict[str, str] = field(default_factory=dict)  # signatures of users' methods not registered now
    extra: list[Template] = field(default_factory=list)  # stored for no method
    dataset: Dataset = field(init=False)
    _listings: dict[Path, Listing] = field(default_factory=dict)
    _trees: dict[Path, Tree] = field(default_factory=dict)
    _opened: dict[str, Iterator[Clip]] = field(default_factory=dict)

    def join(self, old: Cache | None, drops: Drops) -> None:
        """Keep the old cache's roots, views, methods and settings too, but for what is dropped."""
        if not old and (any(drops) or not self.roots):
            raise FastgaitError(
                "Give a data set's folder, archive or CSV manifest. There is no cache to change yet."
            )
        self.settings = Settings(**{**(old.header["settings"] if old else {}), **self.chosen_settings})
        usual_methods = PAPERS_METHODS if self.settings.procedure == "papers" else DEFAULT_METHODS
        if not old:
            self.methods = self.methods or list(usual_methods)
            return
        header, held_roots = old.header, list(map(Path, old.header["roots"]))
        _check_drops(drops, old)
        # The best segmenter at hand takes over unless one was named, but a missing model resets nothing.
        self.segmenter = (
            self.segmenter or header.get("segmenter") or (PERSON if PERSON in old.segmenters else None)
        )
        self.same_people |= header.get("same_people", False)
        self.unseen_roots = [root for root in held_roots if root not in drops.roots and not _can_see(root)]
        self.earlier_roots = [
            root for root in held_roots if root not in [*self.roots, *drops.roots, *self.unseen_roots]
        ]
        only_changes = bool(any(drops) or not self.roots)
        keeps_views = only_changes or bool(self.methods and set(self.roots) <= set(held_roots))
        self.roots = [root for root in self.roots if root not in [*drops.roots, *self.unseen_roots]]
        dropped = [view for view in header.get("dropped_views", []) if not among_views(view, self.views)]
        self.dropped_views = sorted({*dropped, *drops.views})
        self.views = (
            sorted({*self.views, *header["views"]}) if header["views"] and (self.views or keeps_views) else []
        )
        asked = self.methods or (() if only_changes or self.unseen_roots else usual_methods)
        kept = [name for name in header["methods"] if name not in drops.methods]
        self.methods = [name for name in METHODS if name in asked or name in kept]
        self.carried = {name: old.signatures[name] for name in kept if name not in METHODS}
        if not (self.methods or self.carried):
            raise FastgaitError(f"That would leave {old.path} with no method. Delete the file instead.")
        for root in self.unseen_roots:
            log.warning("%s cannot be seen. Its sequences stay in the cache; --drop-root removes them.", root)
        if Settings(**header["settings"]) != self.settings:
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
        elif (
            old
            and held
            and {str(root) for root in self.roots} <= set(old.header["roots"])
            and not (own_file and self.roots)
        ):
            self.dataset = held
        else:
            self.dataset = self._recognise(({held.name: held} if held else {}) | datasets)
        kept = self.earlier_roots or self.unseen_roots
        if old and held and held.name != self.dataset.name and kept:
            if not {held.name, self.dataset.name} <= set(GENERAL.values()):
                raise FastgaitError(
                    f"{old.path} holds {held.name}, and {(self.roots or kept)[0]} looks like "
                    f"{self.dataset.name}. "
                    "Choose another file with --cache, or name the layout with --dataset."
                )
            self.dataset = held
        # A general layout that the user names holds for every root, also in later builds.
        self._named_layout = bool(name or (old and self.dataset is held and old.header.get("named_layout")))

    @property
    def is_general(self) -> bool:
        """Whether the tree's own shape gives the labels. Its subjects' names are then the user's own."""
        return (
            self.dataset.name in GENERAL.values()
            and not self.dataset.patterns
            and len(self.dataset.layouts) == 1
            and self.dataset.paths.startswith("{subject}/{take}")
        )

    def listing(self, root: Path) -> Listing:
        return self._listings.setdefault(root, Listing(root))

    def _recognise(self, datasets: dict[str, Dataset]) -> Dataset:
        sample: list[Clip] = []
        for source in chain.from_iterable(map(self.listing, self.roots)):
            # What is read here is kept, so that a large archive is not listed twice.
            clips, first = source.clips(), []
            with suppress(UnreadableError):
                for clip in clips:
                    first.append(clip)
                    if clip.files:
                        sample.append(clip)
                    if len(sample) >= _SAMPLED_CLIPS:
                        break
                if any(clip.files for clip in first):
                    self._opened[source.name] = chain(first, clips)
            if len(sample) >= _SAMPLED_CLIPS:
                break
        if dataset := known_dataset(sample, datasets):
            return dataset
        sketches = {root: list(_sketches(self.listing(root))) for root in self.roots}
        self._trees = {root: Tree.of(_place(root), clips) for root, clips in sketches.items()}
        views = any(tree.has_views for tree in self._trees.values())
        return known_dataset(chain(*sketches.values()), datasets) or datasets[GENERAL[views]]

    def _tree(self, root: Path) -> Tree | None:
        if not self.is_general:
            return None
        if root not in self._trees:
            views = self.dataset.name == GENERAL[True] if self._named_layout else None
            self._trees[root] = Tree.of(_place(root), list(_sketches(self.listing(root))), views)
        return self._trees[root]

    def labelling(self) -> Labelling:
        trees = {root: self._tree(root) for root in self.roots + self.earlier_roots}
        return Labelling(self.dataset, trees, self.views, self.dropped_views)

    def sources(self) -> Iterator[Found]:
        for root in self.roots + self.earlier_roots:
            tree, inherited = self._tree(root), root not in self.roots
            shape = tree and (tree.by_folder, tree.has_views, sorted(tree.people))
            context = short_hash(self.reading, self.views, self.dropped_views, shape)
            for source in self.listing(root):
                scene = self.dataset.empty_scene_for(source.video) if source.video else None
                stamp = short_hash(
                    source.stamp, context, scene and stamp_of(scene), source.sketch and source.sketch.alone
                )
                yield Found(source, stamp, root, inherited, scene)

    def is_opened(self, source: Source) -> bool:
        """Whether this process has begun to read it."""
        return source.name in self._opened

    def clips(self, source: Source) -> Iterator[Clip]:
        return self._opened.pop(source.name, None) or source.clips()

    @property
    def reading(self) -> str:
        if self.settings.frames == "each-cycle":
            return short_hash(self.dataset.reading, _READING_VERSION, "by cycle")
        return short_hash(self.dataset.reading, _READING_VERSION)

    @property
    def features(self) -> list[Template]:
        return [*templates_for(self.methods), *self.extra]

    @cached_property
    def signatures(self) -> dict[str, str]:
        return {feature.name: feature.signature(self.settings) for feature in self.features} | self.carried

    @cached_property
    def segmenter_name(self) -> str:
        """A user's own function may have changed, so what it found is never used again."""
        return (
            f"own {secrets.token_hex(8)}"
            if callable(self.segmenter)
            else self.segmenter or default_segmenter()
        )

    def header(self) -> CacheContents:
        return {
            "dataset": msgspec.to_builtins(self.dataset),
            "named_layout": self._named_layout,
            "settings": as_stored(self.settings),
            "methods": [*self.methods, *self.carried],
            "segmenter": None if callable(self.segmenter) else self.segmenter,
            "views": self.views,
            "dropped_views": self.dropped_views,
            "same_people": self.same_people,
            "roots": sorted(map(str, self.roots + self.earlier_roots + self.unseen_roots)),
        }


def _check_drops(drops: Drops, old: Cache) -> None:
    views = sorted(set(old.text("view").tolist())) if drops.views else []
    for kind, absent, held in (
        ("root", [root for root in drops.roots if str(root) not in old.header["roots"]], old.header["roots"]),
        ("view", [view for view in drops.views if not among_views(view, views)], views),
        (
            "method",
            [name for name in drops.methods if name not in old.header["methods"]],
            old.header["methods"],
        ),
    ):
        if absent:
            raise FastgaitError(f"{old.path} has no {kind} {absent[0]}. It has: {', '.join(held)}.")


def _can_see(root: Path) -> bool:
    """An unplugged drive leaves an empty folder, or none, or a manifest whose files are missing."""
    try:
        if is_manifest(root) and root.exists():
            return bool(list(manifest_sources(root)))
        return root.exists() and any(source.size for source in discover(root))
    except (MissingClipError, OSError):
        return False


def _place(root: Path) -> str:
    return (root if root.is_dir() else root.with_name(split_name(root.name)[0])).as_posix()


def _sketches(sources: Iterable[Source]) -> Iterator[Clip]:
    """A root's clips without their content. Of tars, which must be read to be listed, only the first few."""
    archives = 0
    for source in sources:
        if source.sketch:
            yield source.sketch
        elif source.size and (archives := archives + 1) <= _SAMPLED_ARCHIVES:
            with suppress(UnreadableError):
                yield from (replace(clip, files=[]) for clip in source.clips() if clip.files)
