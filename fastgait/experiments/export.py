"""Write silhouettes as OpenGait's pickles."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..clips.segmenters import Choice, SegmenterChoice
from ..errors import FastgaitError, UnreadableError
from ..settings import PathLike
from ..sources.clips import Clip, Label
from ..sources.datasets import Dataset
from ..sources.discover import absolute
from ..store.files import private, sole_writer
from ..text import loosely
from .build import Progress, listed
from .export_folder import RECORD, Entry, ExportFolder, Place
from .export_frames import Pickled, pickled
from .plan import Drops, Plan, short_hash
from .subjects import are_strangers
from .workers import start_workers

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
    plan.choose_dataset(dataset, Path(datasets_file) if datasets_file else None, None)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    summary = ExportSummary(Path(out), plan.dataset.name)
    with (
        sole_writer(folder / RECORD, wait=0),
        open(folder / RECORD, "a+", encoding="ascii", errors="replace", opener=private) as record,
        start_workers(jobs, None) as workers,
    ):
        target, queue = ExportFolder(folder, record), deque[tuple[Entry, Any]]()
        target.check_holds_only(plan.dataset.name, size)
        people = _People(plan, target, _admit_roots(plan, target, size))
        claimed: dict[Place, str] = {}
        for clip, entry in _placed(plan, size, people, summary, progress):
            if entry.place in claimed:
                if claimed[entry.place] != clip.name:
                    summary.skipped.append((clip.name, f"{claimed[entry.place]} has the same label"))
            elif held := target.in_the_way(entry):
                summary.skipped.append((clip.name, _taken_by(held)))
            else:
                claimed[entry.place] = clip.name
                if target.is_current(entry):
                    summary.kept += len(target.entries[entry.place].files)
                else:
                    task = pickled, clip, plan.dataset, Choice(plan.segmenter), size
                    queue.append((entry, workers.submit(*task)))
            while len(queue) > workers.queue_length // 4:
                entry, future = queue.popleft()
                _write(target, entry, future.result(), summary)
        for entry, future in queue:
            _write(target, entry, future.result(), summary)
    if not summary.written + summary.kept:
        example = (
            " For example, {}: {}.".format(*problems[0])
            if (problems := summary.unreadable + summary.skipped)
            else ""
        )
        raise FastgaitError(f"No usable sequences were found in {', '.join(map(str, plan.roots))}.{example}")
    return summary


def _write(target: ExportFolder, entry: Entry, made: Pickled, summary: ExportSummary) -> None:
    summary.unreadable += made.problems
    if made.problems:
        entry.recipe = ""
    elif made.why_empty:
        summary.skipped.append((entry.clip, made.why_empty))
    if not made.passes:
        return
    if held := target.in_the_way(entry, len(made.passes)):
        summary.skipped.append((entry.clip, _taken_by(held)))
        return
    target.write(entry, made.passes)
    summary.written += len(made.passes)


def _taken_by(held: Entry) -> str:
    return f"{held.files[0]} holds another walk, from {held.clip}"


def _admit_roots(plan: Plan, target: ExportFolder, size: int) -> Links:
    """Before anything is written, refuse roots whose people would be mixed with an earlier export's."""
    roots, earlier = set(map(str, plan.roots)), {entry.root for entry in target.entries.values()}
    if not earlier or earlier == roots:
        return set()
    entries = [entry for _, entry in _placed(plan, size, None, ExportSummary(target.path, ""), None)]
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


def _placed(
    plan: Plan, size: int, people: _People | None, summary: ExportSummary, progress: Progress | None
) -> Iterator[tuple[Clip, Entry]]:
    """Each clip that is wanted, with its place. Without `people`, subjects are named as written."""
    recipe = short_hash(plan.reading, plan.segmenter_name)
    sources = list(plan.sources())
    walks: dict[str, list[str]] = defaultdict(list)
    for done, (source, _, root, _) in enumerate(sources, 1):
        try:
            for clip in plan.clips(source):
                label = plan.label(clip, root)
                if not (label and clip.files):
                    (summary.skipped if clip.kind == "unknown" else summary.unreadable).extend(clip.problems)
                    if clip.files and not plan.dataset.is_empty_scene(clip):
                        summary.skipped.append((clip.name, f"the path does not end in {plan.dataset.paths}"))
                elif plan.wants(label.view):
                    subject = people.name(str(root), label.subject) if people else label.subject
                    clip.empty_scene = plan.dataset.empty_scene_for(source.video) if source.video else None
                    take, view = _levels(label, plan.dataset, walks[subject])
                    origin = str(root), clip.name, clip.digest()
                    yield clip, Entry((subject, take, view), *origin, recipe, plan.dataset.name, size)
        except UnreadableError as error:
            summary.unreadable.append((source.name, str(error)))
        if progress:
            progress(done / len(sources))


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
