"""Share a data set's clips out among workers, and take their results back in order.

Where it can, a worker reads a source itself. All that this process reads or works out is time that more
cores cannot shorten.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from ..errors import UnreadableError
from ..methods.own import OwnTemplate
from ..sources.clips import Clip
from ..sources.discover import Source, fail
from ..threads import cores
from ..workers import Pool, Workers
from .cluster import cluster_at
from .listing import CLIPS_FOR_PROCESSES
from .pieces import Piece, work_on
from .plan import Found, Plan

Result = TypeVar("Result")
Progress = Callable[[float], None]  # called with the share done, 0 to 1

# Work is counted in clips of silhouettes, which take 2 to 10 ms each.
_PACKED_BYTES_A_CLIP = 25_000
_CLIPS_A_VIDEO = 30
_CLIPS_A_TASK = 12  # more would save little on messages, and leave workers idle at the end
_LARGEST_ARCHIVE_SENT = 16 << 20  # all of its results are held at once
_TASKS_A_WORKER = 4  # waiting, so that one slow clip leaves no other worker idle
_QUEUED_BYTES = 256 << 20
# Every task needs these, and Numba, which the last one imports.
_MODULES = "fastgait.experiments.pieces", "fastgait.walks.extract", "fastgait.kernels.cutout"


@dataclass
class Amount:
    """How much some sources hold. `clips` is an estimate."""

    size: int = 0
    clips: float = 0.0

    def add(self, source: Source) -> None:
        self.size += source.size
        self.clips += _clips_in(source)


def _clips_in(source: Source) -> float:
    if source.is_archive:
        return max(source.size / _PACKED_BYTES_A_CLIP, 1)
    return _CLIPS_A_VIDEO if source.video else 1


@contextmanager
def workers_for(plan: Plan, jobs: int | None, is_new: bool, scheduler: str | None = None) -> Iterator[Pool]:
    """Start the workers, and list the plan's roots. A job that `is_new` has all of its sources to read."""
    has_own = callable(plan.segmenter) or any(isinstance(one, OwnTemplate) for one in plan.features)
    with cluster_at(scheduler) if scheduler else Workers(jobs or cores(), _MODULES, has_own) as workers:
        listings = [plan.listing(root) for root in plan.roots + plan.earlier_roots]
        for listing in listings:
            listing.make(workers, is_new)
        if is_new and not workers.is_far:
            counts = accumulate(map(_clips_in, chain.from_iterable(listings)))
            if any(count >= CLIPS_FOR_PROCESSES for count in counts):
                workers.expect_much()
        yield workers


class Part(NamedTuple, Generic[Result]):
    """The results for some clips of one source. Its last part says whether it could be read to its end."""

    found: Found
    results: list[Result]
    why_unreadable: str
    is_last: bool


class _Order(NamedTuple):
    """A piece, with what this process must remember of it."""

    piece: Piece
    found: Found
    is_last: bool
    size: int  # of the source, for progress
    clips: float
    held: int = 0  # bytes


@dataclass
class _Task:
    orders: list[_Order] = field(default_factory=list)
    clips: float = 0.0
    held: int = 0
    result: Callable[[], Any] = list


def shared_out(
    plan: Plan,
    total: Amount,
    work: Callable[[Clip, Path], Result],
    workers: Pool,
    progress: Progress | None,
    is_wanted: Callable[[Found], bool] = lambda _: True,
) -> Iterator[Part[Result]]:
    """`work(clip, its root)` for each clip of the plan's sources that are wanted."""
    done = 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        if progress:
            progress(min(done / max(total.size, 1), 1.0))

    def orders() -> Iterator[_Order]:
        left, wanted, labelling = total.clips, 0.0, plan.labelling()
        for found in plan.sources():
            clips = _clips_in(found.source)
            left -= clips
            if not is_wanted(found) or labelling.rules_out(found.source.sketch, found.root):
                advance(found.source.size)
                continue
            if (wanted := wanted + clips) >= CLIPS_FOR_PROCESSES:
                workers.expect_much()
            if _is_sent_whole(found.source, plan, workers, left):
                piece = Piece(found.source.read, found.root, found.empty_scene)
                yield _Order(piece, found, True, found.source.size, clips)
            else:
                yield from _clip_by_clip(found, plan)

    for task in _finished(_tasks(orders(), workers), partial(work_on, work), workers):
        for order, (results, why_unreadable) in zip(task.orders, task.result(), strict=True):
            yield Part(order.found, results, why_unreadable, order.is_last)
            advance(order.size)


def _is_sent_whole(source: Source, plan: Plan, workers: Pool, clips_left: float) -> bool:
    if plan.is_opened(source) or not (workers.sees_files and workers.is_far):
        return False
    if not source.is_archive:
        return source.on_disk
    # The other workers need enough to do while one has the archive.
    return source.size <= _LARGEST_ARCHIVE_SENT and clips_left >= _clips_in(source) * (workers.jobs - 1)


def _clip_by_clip(found: Found, plan: Plan) -> Iterator[_Order]:
    def piece(read: Callable[[], Iterator[Clip]]) -> Piece:
        return Piece(read, found.root, found.empty_scene)

    left, end = found.source.size, piece(partial(iter, ()))
    try:
        for clip in plan.clips(found.source):
            size = min(int(found.source.size * clip.share), left)
            held = sum(len(file.content) for file in clip.files if isinstance(file.content, bytes))
            clips = _CLIPS_A_VIDEO if clip.kind == "video" else 1
            yield _Order(piece(partial(iter, [clip])), found, False, size, clips, held)
            left -= size
    except UnreadableError as error:
        end = piece(partial(fail, str(error)))
    yield _Order(end, found, True, left, 0)


def _tasks(orders: Iterator[_Order], workers: Pool) -> Iterator[_Task]:
    task = _Task()
    for order in orders:
        task.orders.append(order)
        task.clips += order.clips
        task.held += order.held
        is_full = task.clips >= (_CLIPS_A_TASK if workers.is_far else 1)
        if is_full or task.held * workers.jobs * _TASKS_A_WORKER > _QUEUED_BYTES:
            yield task
            task = _Task()
    if task.orders:
        yield task


def _finished(
    tasks: Iterator[_Task], function: Callable[[list[Piece]], Any], workers: Pool
) -> Iterator[_Task]:
    """Submit the tasks, and give each back in turn once enough others are waiting behind it."""
    waiting: deque[_Task] = deque()
    clips, held = 0.0, 0
    for task in tasks:
        task.result = workers.submit(function, [order.piece for order in task.orders])
        waiting.append(task)
        clips, held = clips + task.clips, held + task.held
        while waiting and (held > _QUEUED_BYTES or _are_enough(waiting, clips, workers.jobs)):
            first = waiting.popleft()
            clips, held = clips - first.clips, held - first.held
            yield first
    yield from waiting


def _are_enough(waiting: deque[_Task], clips: float, jobs: int) -> bool:
    """Whether all workers stay busy until the first task is done, which may be a whole archive."""
    return jobs == 1 or (len(waiting) > _TASKS_A_WORKER * jobs and clips > 2 * jobs * waiting[0].clips)
