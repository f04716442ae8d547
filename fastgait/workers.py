"""This machine's cores as a job's workers: threads at first, and processes once those would pay."""

import logging
import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Protocol, Self

from .processes import Process, can_start_processes
from .threads import one_blas_thread


class Pool(Protocol):
    jobs: int
    sees_files: bool  # whether a worker can read this machine's files

    @property
    def is_far(self) -> bool:
        """Whether tasks are pickled and sent, so that a few should go together."""

    def expect_much(self) -> None:
        """The job is large enough to be worth a slow start."""

    def submit(self, function: Callable[[Any], Any], task: Any) -> Callable[[], Any]:
        """Start `function(task)`. Calling what is returned waits for the result."""

    def stop(self) -> None:
        """End all tasks, finished or not."""


class Workers:
    """Users' own functions stay on threads, with `threads_only`: they may need anything in this process."""

    sees_files = True

    def __init__(self, jobs: int, modules: tuple[str, ...], threads_only: bool = False) -> None:
        """A process imports the `modules` while it waits for its first task."""
        self.jobs, self._modules, self._threads_only = jobs, modules, threads_only
        self._may_start = jobs > 1 and not threads_only and can_start_processes()
        self._threads = ThreadPoolExecutor(jobs)
        self._processes: list[Process] = []
        self._idle: queue.SimpleQueue[Process] = queue.SimpleQueue()
        self._said: set[str] = set()
        self._limits = ExitStack()

    def __enter__(self) -> Self:
        self._limits.enter_context(one_blas_thread())
        if self._threads_only:
            from threadpoolctl import threadpool_limits

            self._limits.enter_context(threadpool_limits(1))  # also of the libraries that those functions use
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.kill()
        self._threads.shutdown()
        for process in self._processes:
            process.close()
        self._limits.close()
        self._processes = []

    @property
    def is_far(self) -> bool:
        return bool(self._processes)

    def expect_much(self) -> None:
        while self._may_start and len(self._processes) < self.jobs:
            try:
                self._processes.append(Process(self._modules, self._say_once))
            except OSError:  # the system allows no more
                self._may_start = False
            else:
                self._idle.put(self._processes[-1])

    def submit(self, function: Callable[[Any], Any], task: Any) -> Callable[[], Any]:
        if self._processes:
            return self._threads.submit(self._in_a_process, function, task).result
        if self.jobs > 1:
            return self._threads.submit(function, task).result
        result = function(task)
        return lambda: result

    def _in_a_process(self, function: Callable[[Any], Any], task: Any) -> Any:
        process = self._idle.get()
        try:
            return process.call(function, task)
        finally:
            self._idle.put(process)

    def _say_once(self, level: int, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            logging.getLogger("fastgait").log(level, "%s", message)
