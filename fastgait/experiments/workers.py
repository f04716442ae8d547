"""The work on one clip, and the places it can run: this thread, a thread pool or a Dask cluster."""

import logging
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..clips.segmenters import WORDS, Choice
from ..errors import FastgaitError, UnreadableError
from ..methods.method import Template
from ..settings import Settings
from ..sources.clips import Clip, Label
from ..sources.datasets import Dataset
from ..store.container import pack
from ..store.journal import WalkRecord
from ..threads import cores
from ..walks.walk import Walk

if TYPE_CHECKING:
    from ..walks.extract import Extraction

_WORKER_WAIT_SECONDS = 20


class Outcome(NamedTuple):
    walks: list[tuple[WalkRecord, Any]]  # with what was made of each
    problems: list[tuple[str, str]]
    why_empty: str = ""


def process_clip(
    clip: Clip,
    label: Label,
    features: list[Template],
    settings: Settings,
    dataset: Dataset,
    segmenter: Choice,
) -> Outcome:
    """Every build runs this same function on each clip, wherever it runs."""
    return made_of_walks(
        clip,
        settings,
        dataset,
        segmenter,
        lambda walk: {f.name: pack(f.compute(walk, label), f.compressed) for f in features},
    )


def made_of_walks(
    clip: Clip, settings: Settings, dataset: Dataset, segmenter: Choice, make: Callable[[Walk], Any]
) -> Outcome:
    """A clip with no walk gives one empty record."""
    from ..walks.extract import Extraction

    extraction = Extraction(clip, settings, dataset.cropped, dataset.frame_rate, segmenter)
    passes = []
    try:
        for whole in extraction:
            pieces = whole.single_cycles() if settings.frames == "each-cycle" else [whole]
            passes.append([(_record(walk, extraction, walk is whole), make(walk)) for walk in pieces])
    except UnreadableError as error:
        return Outcome([(WalkRecord(unreadable=1), {})], [*clip.problems, (clip.name, str(error))])
    if not passes:
        record = WalkRecord(
            frames=extraction.frames, unreadable=len(extraction.problems), segmenter=extraction.segmenter
        )
        return Outcome([(record, {})], extraction.problems, WORDS[extraction.why_none])
    passes.sort(key=lambda walks: walks[0][0])
    if not dataset.every_pass:
        passes = [max(passes, key=lambda walks: sum(record.used_frames for record, _ in walks))]
    return Outcome([walk for walks in passes for walk in walks], extraction.problems)


def _record(walk: Walk, extraction: "Extraction", is_whole: bool) -> WalkRecord:
    frames = extraction.frames if is_whole and not extraction.tracked else len(walk)
    first, last = walk.numbers[[0, -1]].tolist()
    cycles = walk.whole_cycles if is_whole else 1
    return WalkRecord(
        first, last, frames, len(walk), cycles, walk.period() or 0.0, len(extraction.problems), walk.segmenter
    )


@dataclass
class Workers:
    submit: Callable[..., "Future[Outcome]"]
    queue_length: int  # clips in flight: enough to keep every worker busy, few enough to bound memory


def _run_here(function: Callable[..., Outcome], *arguments: Any) -> "Future[Outcome]":
    future: Future[Outcome] = Future()
    future.set_result(function(*arguments))
    return future


@contextmanager
def start_workers(jobs: int | None, scheduler: str | None) -> Iterator[Workers]:
    from threadpoolctl import threadpool_limits

    if scheduler:
        with _cluster(scheduler) as workers:
            yield workers
        return
    jobs = jobs or cores()
    # Once it has freed one large block, glibc keeps smaller ones for reuse. Until then it returns each
    # kernel's working space to the system, and faulting that back in costs a fifth of a build from PNGs.
    np.empty(30 << 20, np.uint8)
    pool = ThreadPoolExecutor(jobs)
    try:
        with threadpool_limits(1):
            yield Workers(pool.submit, 16 * jobs) if jobs > 1 else Workers(_run_here, 0)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise FastgaitError("--scheduler needs Dask: pip install 'dask[distributed]'.") from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FastgaitError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
        ) from error
    lost = f"The cluster at {address} lost its scheduler or a task. Run the command again to resume."

    def submit(*task: Any) -> Any:
        if client.status != "running":
            raise FastgaitError(lost)
        return SimpleNamespace(result=partial(result, client.submit(*task, pure=False)))

    def result(future: Any) -> Outcome:
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=_WORKER_WAIT_SECONDS / 4)
            _threads(client, address)

    try:
        with client:
            yield Workers(submit, max(8 * _threads(client, address), 64))
    except (KilledWorker, CancelledError, ConnectionError, CommClosedError, TimeoutError) as error:
        raise FastgaitError(lost) from error
    except Exception as error:
        # A client without a scheduler fails in many ways, and none has a class of its own.
        if (
            isinstance(error, FastgaitError)
            or "distributed" not in traceback.format_tb(error.__traceback__)[-1]
        ):
            raise
        raise FastgaitError(lost) from error


def _threads(client: Any, address: str) -> int:
    """How many the cluster's workers have. Waits a while for the first worker."""
    for second in range(_WORKER_WAIT_SECONDS):
        if threads := sum(client.nthreads().values()):
            return int(threads)
        if second == 0:
            logging.getLogger("fastgait").info("Waiting for a worker to join the scheduler at %s.", address)
        time.sleep(1)
    raise FastgaitError(f"The scheduler at {address} has no workers. Start one with `dask worker {address}`.")
