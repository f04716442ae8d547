"""What a build does with one clip, wherever it runs: label it, and make the templates that it lacks."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from ..clips.segmenters import Choice
from ..methods.method import Template
from ..settings import Settings
from ..sources.clips import Clip, Label
from ..sources.labelling import Labelling
from ..store.container import Packed, pack
from ..store.journal import Known, WalkRecord
from ..text import short_hash
from .outcomes import made_of_walks


@dataclass(slots=True)
class Report:
    """What the journal is to hold of one clip."""

    name: str
    kind: str
    digest: str = ""
    labels: list[Label] = field(default_factory=list)
    notes: list[tuple[str, str, str]] = field(default_factory=list)  # kind, file and cause
    walks: list[tuple[WalkRecord, dict[str, Packed]]] = field(default_factory=list)  # none if it was known


@dataclass(frozen=True, eq=False)
class TemplateWork:
    labelling: Labelling
    features: list[Template]
    settings: Settings
    segmenter: Choice
    reading: str  # how clips are read, which is part of their digests
    known: dict[str, Known]

    def __call__(self, clip: Clip, root: Path) -> Report:
        if clip.kind == "unknown" and not clip.label:
            return self._unknown_file(clip, root)
        label = self.labelling.label(clip, root)
        if not label:
            return self._unlabelled(clip)
        report = Report(clip.name, "frames" if clip.kind == "unknown" else clip.kind)
        # Under a layout that fits any path, an empty folder is no evidence of a sequence.
        is_sequence = clip.files or clip.problems or clip.label or self.labelling.dataset.patterns
        if is_sequence and self.labelling.wants(label.view):
            report.labels, report.digest = [label], short_hash(clip.digest(), self.reading)
            self._add_walks(report, clip, label)
        return report

    def _unknown_file(self, clip: Clip, root: Path) -> Report:
        """It has a label for each subject whose it may be, with the cause in place of a take."""
        labels = (self.labelling.label(replace(clip, places=(place,)), root) for place in clip.places)
        _, cause = clip.problems[0]
        return Report(clip.name, clip.kind, labels=[Label(one.subject, cause) for one in labels if one])

    def _unlabelled(self, clip: Clip) -> Report:
        notes = [("unreadable", file, cause) for file, cause in clip.problems]
        if cause := self.labelling.why_unlabelled(clip):
            notes.append(("unlabelled", clip.name, cause))
        return Report(clip.name, clip.kind, notes=notes)

    def _add_walks(self, report: Report, clip: Clip, label: Label) -> None:
        known = self.known.get(report.digest)
        features = [feature for feature in self.features if not known or feature.name in known.lacking]
        if known and known.clean and not features:
            return
        outcome = made_of_walks(
            clip,
            self.settings,
            self.labelling.dataset,
            self.segmenter,
            lambda walk: {one.name: pack(one.compute(walk, label), one.compressed) for one in features},
        )
        report.walks = outcome.walks
        report.notes = [("unreadable", file, cause) for file, cause in outcome.problems]
        if outcome.why_empty and not outcome.problems:
            report.notes.append(("no_walk", clip.name, outcome.why_empty))
