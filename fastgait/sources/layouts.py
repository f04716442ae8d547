"""Tell from its clips' paths which data set a root holds, or how a tree of no known kind is laid out."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from .clips import Clip, Label
from .datasets import Dataset, load_datasets
from .kinds import names_masks

GENERAL = {False: "folders", True: "opengait"}  # by whether there is a level of views
_ANGLE = re.compile(r"\d\d\d")


def known_dataset(clips: Iterable[Clip], datasets: dict[str, Dataset]) -> Dataset | None:
    """The data set whose layout fits the most of these clips, if any fits a third."""
    places = [clip.places for clip in clips if clip.places and not clip.label]
    automatic = [dataset for dataset in datasets.values() if dataset.automatic]
    fits = [sum(dataset.label(place) is not None for place in places) for dataset in automatic]
    return (
        automatic[fits.index(max(fits))] if 3 * max(fits, default=0) > len(places) - 1 and any(fits) else None
    )


def subjects_in(places: Iterable[tuple[str, ...]]) -> set[str]:
    """Whom these clips' paths name, under the layouts of the known data sets."""
    listed = list(places)
    if len(listed) < 2:
        return set()
    automatic = [dataset for dataset in load_datasets().values() if dataset.automatic]
    found = [{label.subject for place in listed if (label := dataset.label(place))} for dataset in automatic]
    return max(found, key=len)


@dataclass
class Tree:
    """One root of subject/take or subject/take/view paths.

    by_folder: an array file that is alone in its folder is named by that folder, whatever its own name.
    people: the subjects' folders that hold a clip directly. Deeper clips in them are theirs too.
    """

    root: str
    by_folder: bool = False
    has_views: bool = False
    people: frozenset[str] = frozenset()

    @classmethod
    def of(cls, root: str, clips: list[Clip], has_views: bool | None = None) -> "Tree":
        clips = [clip for clip in clips if clip.places and not clip.label]
        lone = [clip.places[0].split("/") for clip in clips if clip.alone]
        arrays = sum(clip.kind == "pickle" for clip in clips)
        tree = cls(root, by_folder=2 * len(lone) > arrays and _varies(lone, 4))
        paths = [tree._parts(clip) for clip in clips]
        if has_views is None:
            stills = [parts for parts, clip in zip(paths, clips, strict=True) if clip.kind != "video"]
            # One subject's takes and views look like several subjects' takes, but for the views' names.
            angles = all(_ANGLE.fullmatch(parts[-1]) and int(parts[-1]) % 3 == 0 for parts in stills)
            has_views = len(stills) * 2 > len(paths) and (
                _varies(stills, 3) or angles and min(map(len, stills)) > 3
            )
        tree.has_views = has_views
        folders = {"/".join(parts[:-1]) for parts in paths}
        tree.people = frozenset(
            folder for folder in folders if folder.startswith(f"{root}/") and not has_views
        )
        return tree

    def _parts(self, clip: Clip) -> list[str]:
        parts = clip.places[0].split("/")
        depth = clip.places[0].removeprefix(self.root).count("/")
        if clip.kind == "frames" and "*" in clip.name and depth < 2:
            # Several series of frames lie in a subject's own folder.
            return clip.places[-1].split("/")
        if not clip.alone or len(parts) < 4:
            return parts
        by_name = parts[-1] == parts[-2] or (depth > 2 and names_masks(parts[-1]))
        return parts[:-1] if self.by_folder or by_name else parts

    def label(self, clip: Clip) -> Label | None:
        parts = self._parts(clip) if clip.places else []
        if len(parts) < 3 + self.has_views:
            return None
        if self.has_views:
            return Label(*parts[-3:])
        folder, level = "/".join(parts[:-1]), -2
        while folder.startswith(f"{self.root}/"):
            folder = posixpath.dirname(folder)
            if folder in self.people:
                level = folder.count("/") - len(parts)
        return Label(parts[level], "/".join(parts[level + 1 :]))


def _varies(paths: list[list[str]], level: int) -> bool:
    """Whether most paths lie under a folder that holds several names at this level from the end."""
    names, counts = defaultdict(set), Counter[str]()
    for parts in paths:
        if len(parts) > level:
            names[above := "/".join(parts[:-level])].add(parts[-level])
            counts[above] += 1
    return 2 * sum(count for above, count in counts.items() if len(names[above]) > 1) > len(paths)
