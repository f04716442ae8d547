"""A gallery's passes, those in its file and new ones, with their templates and descriptions."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from ..experiments.training import restored
from ..matchers.algebra import Rows, in_blocks
from ..matchers.network import builtin
from ..matchers.trained import Trained
from ..methods import anyview
from ..methods.method import Method, Template
from ..recognition import descriptions
from ..recognition.descriptions import Descriptions, describe
from ..recognition.samples import Samples
from ..settings import GALLERY_SETTINGS
from ..store.gallery import GalleryFile, Pass
from ..store.headers import GalleryHeader, model_id
from ..store.trained import StoredModel, held_in
from ..walks.walk import Walk

_TEMPLATES_AT_ONCE = 512


@dataclass
class NewPass:
    """A pass that is not in the file yet, and the name of the clip that it came from."""

    entry: Pass
    walk: Walk
    templates: dict[str, NDArray[Any]]
    clip: str


class Roster:
    """The `kept` rows of a gallery file, then the `added` passes. A change edits it, and then writes it."""

    def __init__(self, path: Path, file: GalleryFile | None) -> None:
        self.path, self.file = path, file
        self.passes = list(file.passes) if file else []
        self.kept, self.added = list(range(len(self.passes))), list[NewPass]()
        self.header = file.header.copy() if file else GalleryHeader()
        self._signatures: dict[str, list[str]] = {}

    @property
    def names(self) -> NDArray[Any]:
        return np.array([entry.name for entry in self.passes], object)

    def add(self, passes: list[NewPass]) -> None:
        self.added += passes
        self.passes += [new.entry for new in passes]

    def remove(self, rows: list[int]) -> None:
        """Before any is added."""
        left = sorted(set(range(len(self.passes))) - set(rows))
        self.kept, self.passes = [self.kept[row] for row in left], [self.passes[row] for row in left]

    @cached_property
    def stored_model(self) -> StoredModel | None:
        return held_in(self.file) if self.file and "model" in self.header else None

    @cached_property
    def model(self) -> Trained | None:
        return restored(self.stored_model, self.path) if self.stored_model else None

    def use_model(self, stored: StoredModel | None, origin: Path) -> None:
        """None leaves the built-in model alone."""
        self.stored_model, self.model = stored, restored(stored, origin) if stored else None
        self.header.pop("model", None)
        if stored:
            self.header["model"] = stored.about

    def stored_signatures(self, name: str) -> list[str]:
        """The signature under which the file holds each pass's template, or ""."""
        if name not in self._signatures:
            self._signatures[name] = self.file.row_signatures(name) if self.file else []
        return [self._signatures[name][row] for row in self.kept] + [""] * len(self.added)

    def can_make(self, template: Template, index: int) -> bool:
        """Grey figures are pictures, so they are never kept."""
        entry = self.passes[index]
        return index >= len(self.kept) or bool(entry.has_walk and not (template.uses_grey and entry.grey))

    def make(self, template: Template, index: int) -> NDArray[Any]:
        if index < len(self.kept):
            assert self.file
            return template.compute(self.file.walk(self.passes[index]))
        new = self.added[index - len(self.kept)]
        return new.templates[template.name] if template.name in new.templates else template.compute(new.walk)

    def _served(self, template: Template) -> NDArray[np.bool_]:
        """For each pass, whether the file holds this template, or a stand-in for one that cannot be made."""
        stored = np.array(self.stored_signatures(template.name), object)
        served = stored == template.signature(GALLERY_SETTINGS)
        for earlier in template.stand_ins:
            for index in np.flatnonzero(stored == earlier.signature(GALLERY_SETTINGS)).tolist():
                served[index] = not self.can_make(template, index)
        return np.asarray(served, bool)

    def samples(self, method: Method) -> Samples:
        """The passes that have this method's templates or their stand-ins, or can have them made again."""
        templates = {template.name: template for template in method.templates}
        served = {name: self._served(template) for name, template in templates.items()}

        def read(name: str, indices: Rows) -> NDArray[Any]:
            found = {}
            good = indices[served[name][indices]].tolist()
            if good and self.file:
                found = dict(zip(good, self.file.templates(name, [self.kept[i] for i in good]), strict=True))
            for index in indices.tolist():
                if index not in found and self.can_make(templates[name], index):
                    found[index] = self.make(templates[name], index)
            # Only a method's optional templates can be absent here. They read as zeros.
            blank = np.zeros_like(next(iter(found.values()))) if found else np.zeros((0, 0))
            return templates[name].stacked([found.get(index, blank) for index in indices.tolist()])

        usable = np.ones(len(self.passes), bool)
        for name in method.matched:
            stale = np.flatnonzero(~served[name])
            usable[stale] &= np.array(
                [self.can_make(templates[name], index) for index in stale.tolist()], bool
            )
        return Samples(read, templates, np.flatnonzero(usable), self.names[usable])

    @property
    def description_signature(self) -> str:
        """Equal for descriptions that were made in the same way."""
        template, model = anyview.TEMPLATE.signature(GALLERY_SETTINGS), model_id(self.header)
        return json.dumps([descriptions.VERSION, descriptions.QUALITIES, template, builtin().identity, model])

    @property
    def is_described(self) -> bool:
        return self.header.get("descriptions") == self.description_signature

    @cached_property
    def _stored_descriptions(self) -> Descriptions | None:
        arrays = self.file.arrays("descriptions") if self.file else None
        return (
            Descriptions(**{name: array.astype(np.float32) for name, array in arrays.items()})
            if arrays
            else None
        )

    def descriptions(self) -> Descriptions:
        """Those that the file holds, if they are still good, and the rest from their templates."""
        parts, stored = [], self._stored_descriptions if self.is_described else None
        if stored:
            parts.append(stored if len(stored) == len(self.kept) else stored[self.kept])
        missing = np.arange(len(self.kept) if stored else 0, len(self.passes))
        if missing.size:
            samples = self.samples(anyview.METHOD)
            if lost := np.setdiff1d(missing, samples.rows).tolist():
                raise FastgaitError(
                    f"{self.path} is damaged: a template of {self.passes[lost[0]].name} fails its checksum. "
                    "Restore the file, or forget that person and enrol them again."
                )
            for rows in in_blocks(missing, _TEMPLATES_AT_ONCE):
                seconds = [self.passes[row].seconds for row in rows]
                parts.append(describe(samples.read(anyview.TEMPLATE.name, rows), seconds, self.model))
        return parts[0] if len(parts) == 1 else Descriptions.joined(parts)


def describe_walks(walks: list[Walk], model: Trained | None = None) -> Descriptions:
    templates = np.array([walk.shared(anyview.TEMPLATE.compute) for walk in walks])
    return describe(templates, [walk.seconds for walk in walks], model)


def as_probes(method: Method, walks: list[Walk]) -> Samples:
    return Samples.of(
        {template.name: template.stacked(list(map(template.compute, walks))) for template in method.templates}
    )
