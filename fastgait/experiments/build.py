"""Build the feature cache, or bring it up to date."""

import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..clips.segmenters import Choice, SegmenterChoice
from ..errors import FastgaitError
from ..methods.registry import expand_methods
from ..settings import AS_PUBLISHED, DEFAULT_CACHE, PathLike, Settings
from ..sources.discover import absolute
from ..store.cache import Cache
from ..store.files import sole_writer
from ..store.journal import Journal, discard_journal, open_journal
from ..text import short_hash
from ..workers import Pool
from .plan import Drops, Found, Plan
from .sharing import Amount, Progress, shared_out, workers_for
from .subjects import settle_subjects
from .template_work import TemplateWork

log = logging.getLogger("fastgait")


@dataclass
class BuildSummary:
    """What `build_cache` returns: what the cache now holds.

    Attributes:
        cache, dataset, methods: its path, its layout and its methods.
        computed: the clips that this run had to work on.
        sequences, subjects, frames: how many it holds.
        skipped_frames, empty, without_cycle: frames left out, and sequences with no frame or no whole cycle.
        unreadable, no_walk, unlabelled: lists of (file, cause).
        duplicate, conflict: lists of (file, the clip used instead), with the same content and with another.
    """

    cache: Path
    dataset: str
    methods: list[str]
    computed: int
    sequences: int
    subjects: int
    frames: int
    skipped_frames: int
    empty: int
    without_cycle: int
    unreadable: list[tuple[str, str]] = field(default_factory=list)
    no_walk: list[tuple[str, str]] = field(default_factory=list)
    unlabelled: list[tuple[str, str]] = field(default_factory=list)
    duplicate: list[tuple[str, str]] = field(default_factory=list)
    conflict: list[tuple[str, str]] = field(default_factory=list)


def build_cache(
    roots: PathLike | Iterable[PathLike] = (),
    cache: PathLike = DEFAULT_CACHE,
    *,
    methods: str | Iterable[str] = (),
    views: str | Iterable[str] = (),
    dataset: str | None = None,
    datasets_file: PathLike | None = None,
    settings: Settings | Mapping[str, Any] | None = None,
    as_published: bool | None = None,
    segmenter: SegmenterChoice = None,
    same_people: bool = False,
    drop_roots: PathLike | Iterable[PathLike] = (),
    drop_views: str | Iterable[str] = (),
    drop_methods: str | Iterable[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> BuildSummary:
    """Compute templates for every sequence of a data set, and keep them in a cache.

    An existing cache is added to, and loses nothing that is not dropped. Only new or changed sequences and
    methods are computed. The file is replaced in one step at the end; an interrupted build resumes.

    Args:
        roots: folders, archives or CSV manifests. Default: the cache's.
        cache: the HDF5 file.
        methods: names, or "all". Default: gei, prw-gei, flow and robust.
        views: as in "090". Default: all.
        dataset: the layout. Default: recognised from the paths.
        datasets_file: your own layouts and protocols.
        settings: all of them, or some in a dict. Default: the cache's.
        as_published: follow the two papers in every step that they state, as `score` then does too. The
            default methods are then gei, prw-gei and flow. False returns a cache to the default settings.
            A dict of `settings` changes either.
        segmenter: as in `read_walks`. Default: the cache's, or the best at hand.
        same_people: take subjects with the same number under different roots as one person.
        drop_roots, drop_views, drop_methods: what to remove from the cache.
        jobs: how many cores to use. Default: all. A large job has a process for each, and a small one, or one
            with your own methods or segmenter, has threads.
        scheduler: the address of a Dask cluster to run on.
        progress: called with the share done, 0 to 1.

    Example:
        summary = fastgait.build_cache("casia-b", "casia.h5", views="090")
    """
    check_jobs(jobs)
    chosen = asdict(settings) if isinstance(settings, Settings) else settings or {}
    if as_published is not None:
        if isinstance(settings, Settings):
            raise FastgaitError("With as_published, give the settings that are to differ in a dict.")
        chosen = {**asdict(AS_PUBLISHED if as_published else Settings()), **chosen}
    plan = Plan(
        sorted(set(map(absolute, listed(roots)))),
        expand_methods(listed(methods)),
        sorted(set(listed(views))),
        chosen,
        same_people,
        Choice(segmenter).chosen,
    )
    drops = Drops(list(map(absolute, listed(drop_roots))), listed(drop_views), listed(drop_methods))
    path = Path(cache).resolve()
    with sole_writer(path, wait=0):
        with Cache(path) if path.exists() else nullcontext() as old:
            plan.join(old, drops)
            check_roots(plan.roots)
            with workers_for(plan, jobs, is_new=not old, scheduler=scheduler) as workers:
                plan.choose_dataset(dataset, Path(datasets_file) if datasets_file else None, old)
                computed = update(plan, path, old, workers, progress)
        with Cache(path) as built:
            summary = BuildSummary(
                Path(cache), plan.dataset.name, built.header["methods"], computed, **built.header["counts"]
            )
            for _, kind, file, cause in built.rows("notes"):
                getattr(summary, "unreadable" if kind == "unknown" else kind).append((file, cause))
        return summary


def listed(values: Any) -> list[Any]:
    """One name or path, or several."""
    return [values] if isinstance(values, str | os.PathLike) else list(values)


def check_jobs(jobs: int | None) -> None:
    if jobs is not None and jobs < 1:
        raise FastgaitError(f"jobs must be at least 1, not {jobs}.")


def check_roots(roots: list[Path]) -> None:
    for root in roots:
        if not root.exists():
            raise FastgaitError(f"{root} does not exist. Give a data set's folder, archive or CSV manifest.")


def update(plan: Plan, path: Path, old: Cache | None, workers: Pool, progress: Progress | None) -> int:
    """Bring the file up to the plan, and count the clips that had to be worked on."""
    header, unseen = plan.header(), [(str(root), str(root)) for root in plan.unseen_roots]
    state, total = short_hash(header, plan.signatures, unseen, plan.segmenter_name), Amount()
    for source, stamp, root, inherited, _ in plan.sources():
        state = short_hash(state, source.name, stamp, inherited)
        total.add(source)
        if source.unseen:
            unseen.append((source.name, str(root)))
    if old and old.header["state"] == state and old.is_sound():
        discard_journal(path)
        return 0
    with open_journal(path, plan.signatures) as journal:
        journal.adopt(old, list(plan.carried))
        for name, root_name in unseen:
            journal.keep_unseen(name, root_name, plan.labelling().wants)
        journal.forget_other_segmenters(plan.segmenter_name)
        computed = _compute(plan, journal, workers, total, progress)
        journal.forget_gone()
        journal.note_unknown_files(by_folder=not plan.dataset.patterns)
        spellings = (
            settle_subjects(journal.subjects(), journal.linked_roots(), plan.same_people)
            if plan.is_general
            else []
        )
        counts = journal.choose(spellings)
        refusal = _why_nothing(plan, journal) if counts["sequences"] == counts["empty"] else None
        if not refusal:
            incomplete = journal.incomplete_features()
            _check_incomplete(incomplete, plan, old, unseen)
            header["roots"] = [
                root
                for root in header["roots"]
                if Path(root) not in plan.unseen_roots or root in dict(journal.subjects())
            ]
            journal.write_cache(path, {**header, "state": state, "counts": counts, "incomplete": incomplete})
    if refusal:
        raise FastgaitError(refusal)
    return computed


def _check_incomplete(names: list[str], plan: Plan, old: Cache | None, unseen: list[tuple[str, str]]) -> None:
    for name in names:
        if name in plan.carried:
            log.warning(
                "Your method %s lacks the new sequences. Register it and build again from Python.", name
            )
        elif old and old.signatures.get(name, plan.signatures[name]) != plan.signatures[name]:
            raise FastgaitError(
                f"{name} must be made again, and {unseen[0][0]} cannot be seen. The cache is unchanged. "
                "Bring it back, or remove it with --drop-root."
            )
        else:
            log.warning("%s cannot be scored until a build can see %s.", name, unseen[0][0])


def _why_nothing(plan: Plan, journal: Journal) -> str:
    start = f"No usable sequences were found in {', '.join(map(str, plan.roots)) or 'what is left'}"
    examples = {kind: f"{file}: {cause}" for kind, file, cause in journal.notes()}
    for kind in ("unreadable", "unknown", "no_walk", "unlabelled"):
        if kind in examples:
            return f"{start}. For example, {examples[kind]}."
    if plan.views:
        return f"{start} at view {', '.join(plan.views)}. Leave out --view to take every view."
    return f"{start}. Expected images, array files or videos; `fastgait datasets` lists the layouts."


def _compute(plan: Plan, journal: Journal, workers: Pool, total: Amount, progress: Progress | None) -> int:
    """Have the workers read each source that has changed, record what they find, and count the clips."""

    def has_changed(found: Found) -> bool:
        return journal.begin_source(found.source.name, found.stamp, found.inherited, str(found.root))

    work = TemplateWork(
        plan.labelling(),
        plan.features,
        plan.settings,
        Choice(plan.segmenter),
        plan.reading,
        journal.known_clips(),
    )
    computed = 0
    for part in shared_out(plan, total, work, workers, progress, has_changed):
        source = part.found.source.name
        for report in part.results:
            for label in report.labels:
                journal.add_clip(source, report.name, label, report.kind, report.digest)
            for note in report.notes:
                journal.add_note(source, *note)
            if report.walks:
                journal.add_walks(report.digest, report.walks)
                computed += 1
        if part.why_unreadable:
            journal.add_note(source, "unreadable", source, part.why_unreadable)
        if part.is_last:
            journal.end_source(source, part.found.stamp)
    return computed
