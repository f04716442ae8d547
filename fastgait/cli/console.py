"""Messages and progress, on stderr."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..text import plain

_SECONDS_BETWEEN_LINES = 10


def say(message: str) -> None:
    print(plain(message), file=sys.stderr, flush=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


def show_logs() -> None:
    logger = logging.getLogger("fastgait")
    logger.handlers = [_Handler()]
    logger.setLevel(logging.INFO)


@contextmanager
def progress(title: str) -> Iterator[Callable[[float], None]]:
    """A bar with the time remaining on a terminal, and a line now and then in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
            task = bar.add_task(title, total=1)
            yield lambda share: bar.update(task, completed=share)
        return
    mark: tuple[float, float] | None = None

    def line(share: float) -> None:
        """The pace is that since the last line, so compiling and resumed work do not skew it."""
        nonlocal mark
        now = time.monotonic()
        then, earlier = mark = mark or (now, share)
        if earlier < share < 1 and now - then > _SECONDS_BETWEEN_LINES:
            mark = now, share
            seconds = (now - then) * (1 - share) / (share - earlier)
            say(f"{title}: {share:.0%}, about {seconds:.0f} s remaining")

    yield line
