"""Build the feature cache, or bring it up to date."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..errors import FastgaitError, UnreadableError
from ..methods.registry import DEFAULT_METHODS, expand_methods
from ..settings import DEFAULT_CACHE, PathLike, Settings
from ..sources.clips import Clip, same_view
from ..sources.discover import Source, absolute
from ..store.cache import Cache
from ..store.files import sole_writer
from ..store.journal import Journal, discard_journal, open_journal
from .plan import Plan, short_hash
from .workers import Outcome, Workers, process_clip, start_workers

log = logging.getLogger("fastgait")
Progress = Callable[[float], None]  # called with the share done, 0 to 1
_QUEUED_BYTES = 256 << 20


@dataclass
class BuildSummary:
    """What the cache now holds. `computed` counts the clips that this run had to work on.

    Each list holds (file, detail): the cause for `unreadable`, `no_walk` and `unlabelled`, and for
    `duplicate` (same content) and `conflict` (other content) the clip that was used instead.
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
    roots: PathLike | Iterable[PathLike],
    cache: PathLike = DEFAULT_CACHE,
    *,
    methods: str | Iterable[str] = DEFAULT_METHODS,
    views: str | Iterable[str] = (),
    dataset: str | None = None,
    datasets_file: PathLike | None = None,
    settings: Settings | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> BuildSummary:
    """Compute templates for every sequence under `roots`: folders, archives or CSV manifests.

    An existing cache is added to, and only new or changed sequences and methods are computed. It is
    replaced in one step at the end; an interrupted build resumes. `jobs` threads do the work (default:
    every core), or the Dask cluster at `scheduler`.
    """
    if jobs is not None and jobs < 1:
        raise FastgaitError(f"jobs must be at least 1, not {jobs}.")
    named = sorted({absolute(root) for root in ([roots] if isinstance(roots, str | os.PathLike) else roots)})
    for root in named:
        if not root.exists():
            raise FastgaitError(f"{root} does not exist. Give a data set's folder, archive or CSV manifest.")
    wanted = expand_methods(([methods] if isinstance(methods, str) else list(methods)) or DEFAULT_METHODS)
    plan = Plan(
        named, wanted, sorted({views} if isinstance(views, str) else set(views)), settings or Settings()
    )
    path = Path(cache).resolve()
    with sole_writer(path, wait=0), ExitStack() as stack:
        old = stack.enter_context(Cache(path)) if path.exists() else None
        if old:
            plan.join(old)
        plan.choose_dataset(dataset, Path(datasets_file) if datasets_file else None, old)
        header = plan.header()
        state, total = short_hash(header, plan.signatures), 0
        for source, stamp, earlier in plan.sources():
            state, total = short_hash(state, source.name, stamp, earlier), total + source.size
        computed = 0
        if old and old.header["state"] == state and old.is_sound():
            discard_journal(path)
        else:
            with open_journal(path, plan.signatures) as journal:
                journal.adopt(old, list(plan.carried))
                with start_workers(jobs, scheduler) as workers:
                    computed = _Run(plan, journal, workers, total, progress).compute()
                counts = journal.choose()
                refusal = _why_nothing(plan, journal) if counts["sequences"] == counts["empty"] else None
                if not refusal:
                    features = journal.complete_features()
                    for name in set(plan.carried) - set(features):
                        log.warning(
                            "Your method %s leaves the cache. Register it and build again from Python.", name
                        )
                        header["methods"].remove(name)
                    journal.write_cache(path, header | {"state": state, "counts": counts}, features)
            for template in plan.features:
                template.settle(plan.signatures[template.name])
            if refusal:
                raise FastgaitError(refusal)
        with Cache(path) as built:
            summary = BuildSummary(
                Path(cache), plan.dataset.name, built.header["methods"], computed, **built.header["counts"]
            )
            for _, kind, file, cause in built.rows("notes"):
                getattr(summary, kind).append((file, cause))
        return summary


def _why_nothing(plan: Plan, journal: Journal) -> str:
    start = f"No usable sequences were found in {', '.join(map(str, plan.roots))}"
    examples = {kind: f"{file}: {cause}" for kind, file, cause in journal.notes()}
    for kind in ("unreadable", "no_walk", "unlabelled"):
        if kind in examples:
            return f"{start}. For example, {examples[kind]}."
    if plan.views:
        return f"{start} at view {', '.join(plan.views)}. Leave out --view to take every view."
    return (
        f"{start}. Expected silhouette images, .pkl files or videos; `fastgait datasets` lists the layouts."
    )


class _Run:
    """Reads sources on this thread, hands their clips to the workers, and records results in order."""

    def __init__(
        self, plan: Plan, journal: Journal, workers: Workers, total: int, progress: Progress | None
    ) -> None:
        self._plan, self._journal, self._workers = plan, journal, workers
        self._features, self._reading = plan.features, plan.reading
        self._total, self._progress = max(total, 1), progress
        self._queue: deque[tuple[Callable[[], None], int]] = deque()
        self._queued_bytes = self._done = self._computed = 0

    def compute(self) -> int:
        for source, stamp, earlier in self._plan.sources():
            left = source.size
            if self._journal.begin_source(source.name, stamp, earlier):
                try:
                    for clip in self._plan.clips(source):
                        share = min(int(source.size * clip.share), left)
                        self._add(source, clip)
                        self._later(partial(self._advance, share))
                        left -= share
                except UnreadableError as error:
                    self._journal.add_note(source.name, "unreadable", source.name, str(error))
                self._later(partial(self._journal.end_source, source.name, stamp))
            self._later(partial(self._advance, left))
        while self._queue:
            self._queue.popleft()[0]()
        return self._computed

    def _later(self, action: Callable[[], None], size: int = 0) -> None:
        """Run `action` once everything before it is recorded."""
        self._queue.append((action, size))
        self._queued_bytes += size
        while len(self._queue) > 3 * self._workers.queue_length or self._queued_bytes > _QUEUED_BYTES:
            first, freed = self._queue.popleft()
            self._queued_bytes -= freed
            first()

    def _advance(self, size: int) -> None:
        self._done += size
        if self._progress:
            self._progress(min(self._done / self._total, 1.0))

    def _add(self, source: Source, clip: Clip) -> None:
        dataset, journal = self._plan.dataset, self._journal
        label = clip.label or dataset.label(clip.places)
        if not label:
            for file, cause in clip.problems:
                journal.add_note(source.name, "unreadable", file, cause)
            if clip.files and not dataset.is_empty_scene(clip):
                journal.add_note(
                    source.name,
                    "unlabelled",
                    clip.name,
                    f"the path does not end in {' or '.join(dataset.layouts)}",
                )
            return
        if self._plan.views and not any(same_view(label.view, view) for view in self._plan.views):
            return
        # Under a layout that fits any path, an empty folder is no evidence of a sequence.
        if not (clip.files or clip.problems or clip.label or dataset.patterns):
            return
        clip.empty_scene = dataset.empty_scene_for(source.video) if source.video else None
        digest = short_hash(clip.digest(), self._reading)
        journal.add_clip(source.name, clip.name, label, clip.kind, digest)
        lacking = journal.lacking(digest)
        features = [feature for feature in self._features if lacking is None or feature.name in lacking]
        if features or not journal.was_clean(digest):
            future = self._workers.submit(process_clip, clip, features, self._plan.settings, dataset)
            size = sum(len(content) for _, _, content in clip.files if isinstance(content, bytes))
            self._later(partial(self._record, source.name, clip.name, digest, future), size)

    def _record(self, source: str, clip: str, digest: str, future: "Future[Outcome]") -> None:
        outcome = future.result()
        for file, cause in outcome.problems:
            self._journal.add_note(source, "unreadable", file, cause)
        if outcome.why_empty and not outcome.problems:
            self._journal.add_note(source, "no_walk", clip, outcome.why_empty)
        self._journal.add_walks(digest, outcome.walks)
        self._computed += 1
