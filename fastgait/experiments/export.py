"""Write silhouettes as OpenGait's pickles."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..clips.segmenters import Choice, SegmenterChoice
from ..errors import FastgaitError
from ..settings import PathLike
from ..sources.clips import Label
from ..sources.datasets import Dataset
from ..sources.discover import absolute
from ..store.files import private, sole_writer
from ..text import loosely, short_hash
from ..workers import Pool
from .build import listed
from .export_folder import RECORD, Entry, ExportFolder, Place
from .export_work import Drafts, ExportWork
from .plan import Drops, Plan
from .sharing import Amount, Progress, shared_out, workers_for
from .subjects import are_strangers

Links = set[frozenset[str]]  # pairs of roots that hold a clip in common


@dataclass
class ExportSummary:
    """What `export` returns.

    Attributes:
        folder, dataset: where it wrote, and the layout that it read.
        written, kept: sequences written now, and found up to date.
        unreadable, skipped: lists of (file, cause).
    """

    folder: Path
    dataset: str
    written: int = 0
    kept: int = 0
    unreadable: list[tuple[str, str]] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)


def export(
    roots: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    size: int = 64,
    views: str | Iterable[str] = (),
    dataset: str | None = None,
    datasets_file: PathLike | None = None,
    segmenter: SegmenterChoice = None,
    same_people: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> ExportSummary:
    """Write each walk under `roots` to `out/subject/type/view/view.pkl`, as uint8 (T, size, size).

    Frames get OpenGait's pretreatment, unless they have had it, and face the way they were filmed. A rerun,
    or a run after an interruption, writes only what is new or changed.

    Args:
        out: a new folder, or that of an earlier export of this size and data set.
        size: 64 or 128.
        roots, views, dataset, datasets_file, segmenter, same_people, jobs, progress: as in `build_cache`.

    Example:
        fastgait.export("casia-b", "casia-b-pkl")
    """
    if size not in (64, 128) or (jobs is not None and jobs < 1):
        raise FastgaitError("size must be 64 or 128, and jobs at least 1.")
    folder, plan = (
        Path(out).resolve(),
        Plan(
            sorted(set(map(absolute, listed(roots)))),
            [],
            listed(views),
            {},
            same_people,
            Choice(segmenter).chosen,
        ),
    )
    plan.join(None, Drops([], [], []))
    for root in plan.roots:
        if not root.exists() or folder.is_relative_to(root.resolve()):
            raise FastgaitError(
                f"{out} lies inside {root}. Choose another --out."
                if root.exists()
                else f"{root} does not exist."
            )
    if (
        folder.exists()
        and not (folder / RECORD).exists()
        and any(not p.name.startswith(f".{RECORD}") for p in folder.iterdir())
    ):
        raise FastgaitError(f"{out} holds other files. Choose a new folder with --out.")
    with workers_for(plan, jobs, is_new=not folder.exists()) as workers:
        plan.choose_dataset(dataset, Path(datasets_file) if datasets_file else None, None)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        summary = ExportSummary(Path(out), plan.dataset.name)
        with (
            sole_writer(folder / RECORD, wait=0),
            open(folder / RECORD, "a+", encoding="ascii", errors="replace", opener=private) as record,
        ):
            target = ExportFolder(folder, record)
            target.check_holds_only(plan.dataset.name, size)
            with target.drafting() as drafts:
                try:
                    _fill(target, _Reading(plan, size, drafts, workers), summary, progress)
                finally:
                    workers.stop()  # or they might leave a draft behind
    if not summary.written + summary.kept:
        example = (
            " For example, {}: {}.".format(*problems[0])
            if (problems := summary.unreadable + summary.skipped)
            else ""
        )
        raise FastgaitError(f"No usable sequences were found in {', '.join(map(str, plan.roots))}.{example}")
    return summary


def _fill(
    target: ExportFolder, reading: "_Reading", summary: ExportSummary, progress: Progress | None
) -> None:
    people = _People(reading.plan, target, _admit_roots(reading, target))
    current = frozenset(entry.content for entry in target.current_entries(reading.recipe))
    claimed: dict[Place, str] = {}
    moved: dict[str, Entry] = {}  # by clip: exported before, but to another place
    for entry, made in reading.placed(replace(reading.work, current=current), people, summary, progress):
        if entry.place in claimed:
            if claimed[entry.place] != entry.clip:
                summary.skipped.append((entry.clip, f"{claimed[entry.place]} has the same label"))
        elif held := target.in_the_way(entry):
            summary.skipped.append((entry.clip, _taken_by(held)))
        else:
            claimed[entry.place] = entry.clip
            if target.is_current(entry):
                summary.kept += len(target.entries[entry.place].files)
            elif made:
                _write(target, entry, made, summary)
            else:
                moved[entry.clip] = entry
    if moved:
        for entry, made in reading.placed(replace(reading.work, only=frozenset(moved))):
            if made and entry.clip in moved:
                _write(target, moved.pop(entry.clip), made, summary)


def _write(target: ExportFolder, entry: Entry, made: Drafts, summary: ExportSummary) -> None:
    summary.unreadable += made.problems
    if made.problems:
        entry.recipe = ""
    elif made.why_empty:
        summary.skipped.append((entry.clip, made.why_empty))
    if not made.paths:
        return
    if held := target.in_the_way(entry, len(made.paths)):
        summary.skipped.append((entry.clip, _taken_by(held)))
        return
    target.write(entry, made.paths)
    summary.written += len(made.paths)


def _taken_by(held: Entry) -> str:
    return f"{held.files[0]} holds another walk, from {held.clip}"


def _admit_roots(reading: "_Reading", target: ExportFolder) -> Links:
    """Before anything is written, refuse roots whose people would be mixed with an earlier export's."""
    plan = reading.plan
    roots, earlier = set(map(str, plan.roots)), {entry.root for entry in target.entries.values()}
    if not earlier or earlier == roots:
        return set()
    entries = [entry for entry, _ in reading.placed(replace(reading.work, only=frozenset()))]
    links: Links = set()
    for entry in entries:
        held = target.entries.get(entry.place)
        if held and held.root != entry.root and (held.content == entry.content or held.clip == entry.clip):
            links.add(frozenset((held.root, entry.root)))
            if not Path(held.root).exists():
                target.move_root(held.root, entry.root)
    people = _People(plan, target, links)
    for entry in entries:
        people.name(entry.root, entry.place[0])
        held = target.in_the_way(entry)
        if held and held.root not in roots and not people.are_shared(entry.root, held.root):
            raise FastgaitError(
                f"{target.path / held.files[0]} came from {held.clip}, and {entry.clip} is another walk with "
                "that label. Choose a new folder with --out, or add the rest with --same-people."
            )
    return links


class _People:
    """The subjects of this export and of earlier ones, with the roots that hold each."""

    def __init__(self, plan: Plan, target: ExportFolder, links: Links) -> None:
        self._plan, self._links = plan, links
        self._spellings: dict[str, str] = {}
        self._roots: dict[str, set[str]] = defaultdict(set)
        for (subject, _, _), entry in target.entries.items():
            self._spellings.setdefault(loosely(subject), subject)
            self._roots[loosely(subject)].add(entry.root)

    def are_shared(self, root: str, other: str) -> bool:
        return self._plan.same_people or frozenset((root, other)) in self._links

    def name(self, root: str, subject: str) -> str:
        """The subject's folder. A known data set's names hold under every root."""
        if not self._plan.is_general:
            return subject
        roots = self._roots[loosely(subject)]
        strangers = (are_strangers(subject, root, one) and not self.are_shared(root, one) for one in roots)
        if roots and root not in roots and all(strangers):
            raise FastgaitError(
                f"{root} and {min(roots)} both hold a subject {subject}. Export them to two folders, "
                "or add --same-people."
            )
        roots.add(root)
        return self._spellings.setdefault(loosely(subject), subject)


class _Reading:
    """The sources of an export, and the workers that read them."""

    def __init__(self, plan: Plan, size: int, drafts: Path, workers: Pool) -> None:
        self.plan, self._workers, self._total = plan, workers, Amount()
        self.recipe = short_hash(plan.reading, plan.segmenter_name)
        self.work = ExportWork(plan.labelling(), Choice(plan.segmenter), size, drafts)
        for found in plan.sources():
            self._total.add(found.source)

    def placed(
        self,
        work: ExportWork,
        people: _People | None = None,
        summary: ExportSummary | None = None,
        progress: Progress | None = None,
    ) -> Iterator[tuple[Entry, Drafts | None]]:
        """Each clip that is wanted, with its place. Without `people`, subjects are named as written."""
        dataset = self.plan.dataset
        summary = summary or ExportSummary(Path(), dataset.name)
        walks: dict[str, list[str]] = defaultdict(list)
        for part in shared_out(self.plan, self._total, work, self._workers, progress):
            root = str(part.found.root)
            for clip in part.results:
                summary.unreadable += clip.unreadable
                summary.skipped += clip.skipped
                if label := clip.label:
                    subject = people.name(root, label.subject) if people else label.subject
                    take, view = _levels(label, dataset, walks[subject])
                    origin = root, clip.name, clip.digest
                    yield (
                        Entry((subject, take, view), *origin, self.recipe, dataset.name, work.size),
                        clip.made,
                    )
            if part.why_unreadable:
                summary.unreadable.append((part.found.source.name, part.why_unreadable))


def _levels(label: Label, dataset: Dataset, earlier: list[str]) -> list[str]:
    """OpenGait wants a type and a view for every sequence."""
    if label.view or not dataset.patterns:
        return [label.take, label.view or "any"]
    if "/" in label.take:
        return label.take.split("/", 1)
    if not dataset.unlabelled:
        return [label.take, "any"]
    # GREW's type is 00 for training, 01 and 02 for a person's two gallery walks, and 03 for probes.
    earlier.append(label.take)
    if label.subject == dataset.unlabelled:
        return ["03", label.take]
    if not label.subject.isdecimal():
        return ["00", label.take]
    return ["01" if len(earlier) == 1 else "02", label.take]
