"""Write normalised silhouettes as OpenGait's pickles."""

import json
import os
import pickle
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from ..clips.segmenters import Choice, SegmenterChoice
from ..errors import FastgaitError, UnreadableError
from ..settings import HEIGHT, WIDTH, PathLike, Settings
from ..sources.clips import Clip, Label
from ..sources.datasets import Dataset
from ..sources.discover import absolute
from ..store.files import beside, private, sole_writer
from ..text import loosely, storable
from ..walks.walk import Walk
from .build import Progress, listed
from .plan import Drops, Plan, short_hash
from .subjects import settle_subjects
from .workers import made_of_walks, start_workers

_RECORD = ".fastgait-export"
_SETTINGS = Settings(centre="body")  # as OpenGait centres its frames
_LONGEST_NAME = 200  # bytes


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

    Figures fill the height, are centred on the body and face the way they were filmed. A rerun, or a run
    after an interruption, writes only what is new or changed.

    Args:
        out: a new folder, or an earlier export's.
        size: 64 or 128.
        roots, views, dataset, datasets_file, segmenter, same_people, jobs, progress: as in `build_cache`.

    Example:
        fastgait.export("casia-b", "casia-b-pkl")
    """
    if size not in (64, HEIGHT) or (jobs is not None and jobs < 1):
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
        and not (folder / _RECORD).exists()
        and any(not p.name.startswith(f".{_RECORD}") for p in folder.iterdir())
    ):
        raise FastgaitError(f"{out} holds other files. Choose a new folder with --out.")
    plan.choose_dataset(dataset, Path(datasets_file) if datasets_file else None, None)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    summary = ExportSummary(Path(out), plan.dataset.name)
    with (
        sole_writer(folder / _RECORD, wait=0),
        open(folder / _RECORD, "a+", encoding="ascii", errors="replace", opener=private) as record,
        start_workers(jobs, None) as workers,
    ):
        writer, queue = _Writer(folder, record, summary), deque[Any]()
        for clip, place in _placed(plan, summary, progress):
            digest = short_hash(clip.digest(), plan.reading, size, plan.segmenter_name)
            if writer.claims(clip.name, place, digest):
                queue.append(
                    (
                        clip.name,
                        place,
                        digest,
                        workers.submit(_pickles, clip, plan.dataset, Choice(plan.segmenter), size),
                    )
                )
            while len(queue) > workers.queue_length // 4:
                writer.write(*queue.popleft())
        while queue:
            writer.write(*queue.popleft())
    if not summary.written + summary.kept:
        example = (
            " For example, {}: {}.".format(*problems[0])
            if (problems := summary.unreadable + summary.skipped)
            else ""
        )
        raise FastgaitError(f"No usable sequences were found in {', '.join(map(str, plan.roots))}.{example}")
    return summary


def _placed(
    plan: Plan, summary: ExportSummary, progress: Progress | None
) -> Iterator[tuple[Clip, list[str]]]:
    """Each clip that is wanted, with its subject, type and view."""
    sources = list(plan.sources())
    spellings: dict[str, set[tuple[str, str]]] = defaultdict(set)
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
                    subject = (
                        _one_person(spellings[loosely(label.subject)], str(root), label.subject, plan)
                        if plan.is_general
                        else label.subject
                    )
                    clip.empty_scene = plan.dataset.empty_scene_for(source.video) if source.video else None
                    yield clip, [subject, *_levels(label, plan.dataset, walks[subject])]
        except UnreadableError as error:
            summary.unreadable.append((source.name, str(error)))
        if progress:
            progress(done / len(sources))


def _one_person(seen: set[tuple[str, str]], root: str, name: str, plan: Plan) -> str:
    if (
        seen
        and (root, name) not in seen
        and any("/" in final for _, _, final in settle_subjects([*seen, (root, name)], [], plan.same_people))
    ):
        raise FastgaitError(
            f"{root} and {min(seen)[0]} both hold a subject {name}. Export them to two folders, "
            "or add --same-people."
        )
    first = next(iter({spelling for _, spelling in seen}), name)
    seen.add((root, first))
    return first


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
    return [
        "03"
        if label.subject == dataset.unlabelled
        else f"0{min(len(earlier), 2) * label.subject.isdecimal()}",
        label.take,
    ]


def _pickles(clip: Clip, dataset: Dataset, segmenter: Choice, size: int) -> Any:
    return made_of_walks(
        clip, _SETTINGS, dataset, segmenter, lambda walk: pickle.dumps(_frames(walk, size), protocol=4)
    )


def _frames(walk: Walk, size: int) -> NDArray[np.uint8]:
    figures, margin = walk.silhouettes, (HEIGHT - WIDTH) * size // HEIGHT // 2
    if size < HEIGHT:
        rows = np.add(figures[:, ::2], figures[:, 1::2], dtype=np.uint16)
        figures = (rows[:, :, ::2] + rows[:, :, 1::2] + 2) >> 2
    frames = np.zeros((len(walk), size, size), np.uint8)
    frames[:, :, margin:-margin] = figures[:, :, ::-1] if walk.mirrored else figures
    return frames


def _safe(name: str) -> str:
    """A label as one folder's name on any system."""
    safe = re.sub(r'[\x00-\x1f/\\:*?"<>|%]|^\.|[. ]$', lambda match: f"%{ord(match[0]):02X}", storable(name))
    return safe if 0 < len(safe.encode()) <= _LONGEST_NAME else f"{safe[:40]}~{short_hash(name)[:12]}"


class _Writer:
    """The record has a JSON line for each clip whose files are whole."""

    def __init__(self, folder: Path, record: TextIO, summary: ExportSummary) -> None:
        self._folder, self._record, self._summary = folder, record, summary
        self._claimed: dict[tuple[str, ...], str] = {}
        self._done: dict[tuple[str, ...], tuple[str, list[str]]] = {}
        record.seek(0)
        for line in record:
            try:
                place, digest, files = json.loads(line)
                self._done[tuple(place)] = (
                    digest,
                    [name for name in files if (folder / name).resolve().is_relative_to(folder)],
                )
            except (ValueError, TypeError):
                continue  # cut short by a kill
        record.write("\n")

    def claims(self, clip: str, place: list[str], digest: str) -> bool:
        """Whether this clip has to be worked on."""
        if (first := self._claimed.setdefault(tuple(place), clip)) != clip:
            self._summary.skipped.append((clip, f"{first} has the same label"))
            return False
        known, files = self._done.get(tuple(place), ("", []))
        if known == digest and all((self._folder / name).is_file() for name in files):
            self._summary.kept += len(files)
            return False
        return True

    def write(self, clip: str, place: list[str], digest: str, future: Any) -> None:
        outcome, (subject, take, view), files = future.result(), place, []
        self._summary.unreadable += outcome.problems
        self._summary.skipped += [(clip, outcome.why_empty)] * bool(
            outcome.why_empty and not outcome.problems
        )
        for number, content in enumerate((content for _, content in outcome.walks if content), 1):
            files.append(
                "/".join(
                    [*map(_safe, (subject, take + f"#{number}" * (number > 1), view)), f"{_safe(view)}.pkl"]
                )
            )
            path, draft = self._folder / files[-1], beside(self._folder / _RECORD, "new")
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(draft, "wb", opener=private) as file:
                file.write(content)
            draft.replace(path)
        self._summary.written += len(files)
        if files:
            for name in set(self._done.get(tuple(place), ("", []))[1]) - set(files):
                if (self._folder / name).exists():
                    (self._folder / name).unlink()
                    os.removedirs((self._folder / name).parent)
            print(
                json.dumps([place, "" if outcome.problems else digest, files]), file=self._record, flush=True
            )
