"""One clip to its walks' records, and whatever is to be made of each walk."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ..clips.segmenters import WORDS, Choice
from ..errors import UnreadableError
from ..settings import Settings
from ..sources.clips import Clip
from ..sources.datasets import Dataset
from ..store.journal import WalkRecord
from ..walks.walk import Walk

if TYPE_CHECKING:
    from ..walks.extract import Extraction


class Outcome(NamedTuple):
    walks: list[tuple[WalkRecord, Any]]  # with what was made of each
    problems: list[tuple[str, str]]
    why_empty: str = ""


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
