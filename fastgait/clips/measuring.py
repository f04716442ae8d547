"""Cadence, stride and speed of each pass in some clips."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from .. import __version__
from ..errors import FastgaitError
from ..settings import FRAME_RATE, PathLike, Settings
from ..tables import Printable, Table
from ..walks.measures import check_height
from .reading import Clips, readings
from .segmenters import Choice, SegmenterChoice

_COLUMNS = {"cycle_time": "cycle (s)", "stride": "stride (heights)", "speed": "speed (heights/s)"}
_IN_METRES = {"stride_metres": "stride (m)", "speed_metres": "speed (m/s)"}


@dataclass
class Measurements(Printable):
    """Each result has `clip`, `frames` and the fields of `Measures`. `skipped` holds unreadable frames."""

    results: list[dict[str, Any]]
    settings: dict[str, Any]
    skipped: list[tuple[str, str]]

    def records(self) -> list[dict[str, Any]]:
        return [
            result
            | {
                "frames": "{}-{}".format(*result["frames"]),
                "step_times": " ".join(f"{t:.3f}" for t in result["step_times"] or ()),
            }
            for result in self.results
        ]

    def tables(self) -> list[Table]:
        columns = _COLUMNS | (_IN_METRES if self.settings["height"] else {})
        rows = [
            [
                r["clip"],
                r["frames"],
                r["cadence"] or "-",
                *(f"{r[key]:.2f}" if r[key] else "-" for key in columns),
            ]
            for r in self.records()
        ]
        return [Table("", ["clip", "frames", "steps a minute", *columns.values()], rows)]

    def notes(self) -> list[str]:
        return ["A dash is what the clip cannot show. These are not clinical measurements."]


def measure(
    clips: Clips,
    *,
    height: float | None = None,
    frame_rate: float = FRAME_RATE,
    empty_scene: PathLike | None = None,
    segmenter: SegmenterChoice = None,
    on_error: Callable[[FastgaitError], None] | None = None,
) -> Measurements:
    """Cadence, cycle and step times, stride and speed, for each pass.

    Args:
        clips: one or several, as `Gallery` takes them.
        height: the person's, in metres.
        frame_rate, empty_scene, segmenter: as in `read_walks`.
        on_error: is handed each clip that fails, and the next goes on.

    Returns:
        `results`, a dict for each pass with `clip`, `frames` and the fields of `Measures`. It prints and
        renders as `Scores` does.

    Example:
        print(fastgait.measure("walk1.mp4", height=1.72).results[0]["speed_metres"])
    """
    check_height(height)
    found = Measurements([], {"fastgait": __version__, "height": height, "frame_rate": frame_rate}, [])
    for reading in readings(clips, empty_scene, frame_rate, Choice(segmenter)):
        try:
            passes = [
                {
                    "clip": reading.name,
                    "frames": walk.numbers[[0, -1]].tolist(),
                    **asdict(walk.measures(height)),
                }
                for walk in reading.walks(Settings())
            ]
        except FastgaitError as error:
            if not on_error:
                raise
            on_error(error)
            continue
        found.results += sorted(passes, key=lambda result: result["frames"])
        found.skipped += reading.skipped
    return found
