"""A Dask cluster as a build's workers."""

import logging
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ..errors import FastgaitError

_WORKER_WAIT_SECONDS = 20
_LOST = "The cluster at {} lost its scheduler or a task. Run the command again to resume."
_LEAST_JOBS = 16  # to queue tasks for, as more workers may join


class Cluster:
    """A `Pool` of other machines."""

    sees_files = False
    is_far = True

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._sent: dict[Callable[[Any], Any], Any] = {}
        self.jobs = max(_threads(client, address), _LEAST_JOBS)

    def expect_much(self) -> None:
        """Its processes are running already."""

    def stop(self) -> None:
        self._client.close()

    def submit(self, function: Callable[[Any], Any], task: Any) -> Callable[[], Any]:
        if self._client.status != "running":
            raise FastgaitError(_LOST.format(self._address))
        if function not in self._sent:
            # As a task's result it is sent once, and made again if its worker dies.
            self._sent[function] = self._client.submit(lambda: function, pure=False)
        return partial(
            self._result, self._client.submit(_call, self._sent[function], lambda: task, pure=False)
        )

    def _result(self, future: Any) -> Any:
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=_WORKER_WAIT_SECONDS / 4)
            _threads(self._client, self._address)


def _call(function: Callable[[Any], Any], wrapped_task: Callable[[], Any]) -> Any:
    """Dask would search a bare task's lists for futures of its own."""
    return function(wrapped_task())


@contextmanager
def cluster_at(address: str) -> Iterator[Cluster]:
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
    try:
        with client:
            yield Cluster(client, address)
    except (KilledWorker, CancelledError, ConnectionError, CommClosedError, TimeoutError) as error:
        raise FastgaitError(_LOST.format(address)) from error
    except Exception as error:
        # A client without a scheduler fails in many ways, and none has a class of its own.
        if (
            isinstance(error, FastgaitError)
            or "distributed" not in traceback.format_tb(error.__traceback__)[-1]
        ):
            raise
        raise FastgaitError(_LOST.format(address)) from error


def _threads(client: Any, address: str) -> int:
    """How many the cluster's workers have. Waits a while for the first worker."""
    for second in range(_WORKER_WAIT_SECONDS):
        if threads := sum(client.nthreads().values()):
            return int(threads)
        if second == 0:
            logging.getLogger("fastgait").info("Waiting for a worker to join the scheduler at %s.", address)
        time.sleep(1)
    raise FastgaitError(f"The scheduler at {address} has no workers. Start one with `dask worker {address}`.")
