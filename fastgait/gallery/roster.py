"""A gallery's passes as the recogniser needs them, whatever release stored them, and their next file."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..experiments.training import method_of
from ..matchers.algebra import Rows
from ..methods import robust
from ..methods.method import Method, Template
from ..methods.registry import DEFAULT_METHODS, templates_for
from ..recognition.recogniser import Recogniser
from ..recognition.samples import Samples
from ..settings import GALLERY_SETTINGS, PERSON
from ..store.container import Packed, pack, writing
from ..store.gallery import GalleryFile, GalleryWriter, Pass
from ..store.trained import Trained, held_in
from ..walks.walk import Walk

# The fit is renewed once the passes have grown by this share for each person that it holds: at every
# enrolment in a small gallery, and on doubling at a thousand people. Those enrolled between are embedded.
_GROWTH_PER_PERSON = 1e-3


@dataclass
class Sighting:
    """A pass that is not in the file yet."""

    entry: Pass
    walk: Walk
    templates: dict[str, NDArray[Any]]


class Roster:
    """Some rows of a gallery file, then some new sightings."""

    def __init__(
        self, file: GalleryFile | None, kept: list[int] | None = None, added: list[Sighting] | None = None
    ) -> None:
        self.file, self._added = file, added or []
        self._kept = kept if kept is not None else list(range(len(file.passes))) if file else []
        self.passes = [file.passes[row] for row in self._kept if file] + [new.entry for new in self._added]
        self.header: dict[str, Any] = dict(file.header) if file else {}
        self._signatures: dict[str, list[str]] = {}

    @cached_property
    def method(self) -> Method:
        """The one that names people unless another is asked for."""
        return method_of(self.model, self.file.path if self.file else Path()) if self.model else robust.METHOD

    @cached_property
    def model(self) -> Trained | None:
        return held_in(self.file) if self.file and "model" in self.header else None

    def use_model(self, model: Trained, origin: Path) -> None:
        self.model, self.method, self.header["model"] = model, method_of(model, origin), model.about
        self.header.get("thresholds", {}).pop(self.method.name, None)

    def with_more(self, added: list[Sighting]) -> "Roster":
        grown = Roster(self.file, self._kept, added)
        grown.header, grown.model, grown.method = self.header, self.model, self.method
        return grown

    @property
    def segmenters(self) -> set[str]:
        return {entry.segmenter for entry in self.passes} - {""}

    def _stored(self, name: str) -> list[str]:
        """The signature under which the file holds each pass's template."""
        if name not in self._signatures:
            held = self.file.row_signatures(name) if self.file else []
            self._signatures[name] = [held[row] for row in self._kept] + [""] * len(self._added)
        return self._signatures[name]

    def _can_make(self, template: Template, index: int) -> bool:
        """Grey figures are pictures, so they are never kept."""
        entry = self.passes[index]
        return index >= len(self._kept) or bool(entry.interval and not (template.uses_grey and entry.grey))

    def _served(self, template: Template) -> NDArray[np.bool_]:
        """For each pass, whether the file holds this template, or a stand-in for one that cannot be made."""
        stored = np.array(self._stored(template.name), object)
        served = stored == template.signature(GALLERY_SETTINGS)
        if template.stand_in:
            for index in np.flatnonzero(stored == template.stand_in.signature(GALLERY_SETTINGS)).tolist():
                served[index] = not self._can_make(template, index)
        return np.asarray(served, bool)

    def _make(self, template: Template, index: int) -> NDArray[Any]:
        if index < len(self._kept):
            assert self.file
            return template.compute(self.file.walk(self.passes[index]))
        new = self._added[index - len(self._kept)]
        return new.templates[template.name] if template.name in new.templates else template.compute(new.walk)

    def samples(self, method: Method) -> Samples:
        """The passes that have this method's templates or their stand-ins, or can have them made again."""
        templates = {template.name: template for template in method.templates}
        served = {name: self._served(template) for name, template in templates.items()}

        def read(name: str, indices: Rows) -> NDArray[Any]:
            found = {}
            good = indices[served[name][indices]].tolist()
            if good and self.file:
                found = dict(zip(good, self.file.templates(name, [self._kept[i] for i in good]), strict=True))
            for index in indices.tolist():
                if index not in found and self._can_make(templates[name], index):
                    found[index] = self._make(templates[name], index)
            # Only a method's optional templates can be absent here. They read as zeros.
            blank = np.zeros_like(next(iter(found.values()))) if found else np.zeros((0, 0))
            return np.array([found.get(index, blank) for index in indices.tolist()])

        usable = np.ones(len(self.passes), bool)
        for name in method.matched:
            stale = np.flatnonzero(~served[name])
            usable[stale] &= np.array(
                [self._can_make(templates[name], index) for index in stale.tolist()], bool
            )
        names = np.array([entry.name for entry in self.passes], object)
        outlined = np.array([entry.segmenter == PERSON for entry in self.passes], bool)
        return Samples(read, templates, np.flatnonzero(usable), names[usable], outlined=outlined[usable])

    def _fit_signature(self) -> str:
        methods = self.method, self.method.outlined or self.method
        parts = [
            (p.template.signature(GALLERY_SETTINGS), repr(p.matcher), p.matcher.version)
            for m in methods
            for p in m.parts
        ]
        return json.dumps(
            [self.method.name, parts, repr(self.method.likeness), self.header.get("model", {}).get("id")]
        )

    def recogniser(self) -> Recogniser:
        """The stored one if it is still good, and otherwise one fitted now."""
        samples, recogniser = self.samples(self.method), Recogniser(self.method, "looks")
        fit = self.header.get("fit", {})
        if self.file and fit.get("signature") == self._fit_signature() and (state := self.file.arrays("fit")):
            return recogniser.restore(state, samples)
        self.header.pop("fit", None)
        return recogniser.fit(samples).enrol(samples)

    def write(self, path: Path, earlier: Recogniser | None = None) -> None:
        """Replace the file. Unless passes were only added, it is made afresh, so nothing dropped stays in it.

        `earlier` is the recogniser of the passes that were there before.
        """
        grown = bool(self.file and self.file.version > 1 and len(self._kept) == len(self.file.passes))
        state = self._fit(earlier)
        header = self.header | {"settings": asdict(GALLERY_SETTINGS), "method": self.method.name}
        with writing(path, "gallery", header, self.file, copy=grown) as writer:
            out = GalleryWriter(writer)
            out.passes(self.passes)
            for template in templates_for([*DEFAULT_METHODS, self.method.name]):
                self._write_templates(out, template, grown)
            for entry in () if grown else self.passes[: len(self._kept)]:
                if entry.interval and self.file:
                    out.walk(entry, self.file)
            for new in self._added:
                out.walk(new.entry, new.walk)
            writer.arrays("fit", state)
            if self.model and not (grown and self.file and self.file.header.get("model") == self.model.about):
                writer.arrays("model", self.model.arrays)

    def _fit(self, earlier: Recogniser | None) -> dict[str, NDArray[Any]]:
        samples, fit = self.samples(self.method), self.header.pop("fit", None)
        if not len(samples):
            return {}
        if (
            earlier
            and fit
            and (self.model or len(samples) < fit["passes"] * (1 + _GROWTH_PER_PERSON * fit["people"]))
        ):
            self.header["fit"] = fit
            return earlier.enrol_more(samples).state()
        recogniser = Recogniser(self.method, "looks").fit(samples).enrol(samples)
        self.header["fit"] = {
            "signature": self._fit_signature(),
            "passes": len(samples),
            "people": len(recogniser.people),
        }
        return recogniser.state()

    def _write_templates(self, out: GalleryWriter, template: Template, grown: bool) -> None:
        present, stored = template.signature(GALLERY_SETTINGS), self._stored(template.name)
        made = {
            i for i, signature in enumerate(stored) if signature != present and self._can_make(template, i)
        }
        signatures = [present if index in made else signature for index, signature in enumerate(stored)]

        def changed() -> Iterator[tuple[int, Packed]]:
            for index in sorted(made) if grown else range(len(stored)):
                if index in made:
                    yield index, pack(self._make(template, index))
                elif stored[index] and self.file:
                    yield index, self.file.sound(template.name, self._kept[index])

        if any(signatures):
            out.templates(template.name, present, signatures, changed())


def as_probes(method: Method, walks: list[Walk]) -> Samples:
    templates = {template.name: np.array(list(map(template.compute, walks))) for template in method.templates}
    return Samples.of(templates, outlined=np.array([walk.segmenter == PERSON for walk in walks]))
