"""A worker's task: some sources to read, or clips already read, and the work to do on each clip."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from ..errors import UnreadableError
from ..sources.clips import Clip
from ..sources.discover import clips_from
from .memory import keep_freed_memory

Result = TypeVar("Result")


class Piece(NamedTuple):
    read: Callable[[], Iterator[Clip]]
    root: Path
    empty_scene: Path | None


def work_on(work: Callable[[Clip, Path], Result], pieces: list[Piece]) -> list[tuple[list[Result], str]]:
    """For each piece, its clips' results, and why it could not be read to its end."""
    keep_freed_memory()
    done = []
    for piece in pieces:
        results, why_unreadable = [], ""
        try:
            for clip in clips_from(piece.read):
                clip.empty_scene = piece.empty_scene
                results.append(work(clip, piece.root))
        except UnreadableError as error:
            why_unreadable = str(error)
        done.append((results, why_unreadable))
    return done
