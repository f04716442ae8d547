"""Whose a clip is, and whether its view is wanted."""

from pathlib import Path
from typing import NamedTuple

from .clips import Clip, Label, same_view
from .datasets import Dataset
from .layouts import Tree


class Labelling(NamedTuple):
    dataset: Dataset
    trees: dict[Path, Tree | None]  # by root, where its own shape gives the labels
    views: list[str]  # empty for all
    dropped_views: list[str]

    def label(self, clip: Clip, root: Path) -> Label | None:
        tree = self.trees[root]
        return clip.label or (tree.label(clip) if tree else self.dataset.label(clip.places))

    def why_unlabelled(self, clip: Clip) -> str:
        """For a clip with no label: the cause to report, or "" if it holds no walk that could have one."""
        if not clip.files or self.dataset.is_empty_scene(clip):
            return ""
        return f"the path does not end in {self.dataset.paths}"

    def rules_out(self, sketch: Clip | None, root: Path) -> bool:
        """Whether a source's path alone shows that its view is not wanted, so that it need not be read."""
        if not sketch or not (self.views or self.dropped_views):
            return False
        if sketch.kind == "frames" and self.trees[root]:
            return False  # the images' names may hold part of the label
        label = self.label(sketch, root)
        return label is not None and not self.wants(label.view)

    def wants(self, view: str) -> bool:
        return (not self.views or among_views(view, self.views)) and not among_views(view, self.dropped_views)


def among_views(view: str, views: list[str]) -> bool:
    return any(same_view(view, other) for other in views)
