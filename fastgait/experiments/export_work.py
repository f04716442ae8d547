"""What an export does with one clip, wherever it runs: label it, and write drafts of its pickles."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..clips.segmenters import Choice
from ..sources.clips import Clip, Label
from ..sources.labelling import Labelling
from ..store.files import private
from .export_frames import pickled


class Drafts(NamedTuple):
    paths: list[str]  # one for each pass
    problems: list[tuple[str, str]]
    why_empty: str


@dataclass(slots=True)
class Examined:
    """One clip. Only one that is wanted has a label."""

    name: str
    label: Label | None = None
    digest: str = ""
    made: Drafts | None = None
    unreadable: list[tuple[str, str]] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class ExportWork:
    labelling: Labelling
    segmenter: Choice
    size: int
    drafts: Path
    current: frozenset[str] = frozenset()  # the digests of clips whose pickles need not be made
    only: frozenset[str] | None = None  # the names of the only clips whose pickles are made

    def __call__(self, clip: Clip, root: Path) -> Examined:
        dataset, label = self.labelling.dataset, self.labelling.label(clip, root)
        found = Examined(clip.name)
        if not (label and clip.files):
            (found.skipped if clip.kind == "unknown" else found.unreadable).extend(clip.problems)
            if cause := self.labelling.why_unlabelled(clip):
                found.skipped.append((clip.name, cause))
        elif self.labelling.wants(label.view):
            found.label, found.digest = label, clip.digest()
            if found.digest not in self.current and (self.only is None or clip.name in self.only):
                passes, problems, why_empty = pickled(clip, dataset, self.segmenter, self.size)
                found.made = Drafts(list(map(self._draft, passes)), problems, why_empty)
        return found

    def _draft(self, content: bytes) -> str:
        path = self.drafts / secrets.token_hex(8)
        with open(path, "xb", opener=private) as file:
            file.write(content)
        return str(path)
