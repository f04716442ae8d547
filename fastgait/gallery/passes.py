"""Every pass in some recordings, numbered and grouped by person, with no gallery."""

import io
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from ..clips.reading import Clips, Reading, readings
from ..clips.segmenters import Choice, SegmenterChoice
from ..errors import FastgaitError
from ..recognition.descriptions import Descriptions
from ..recognition.grouping import group
from ..recognition.rule import default_rule
from ..settings import FRAME_RATE, GALLERY_SETTINGS, PathLike
from ..tables import Printable, Table
from ..text import counted
from ..walks.walk import Walk
from .results import PackedWalk, direction_of
from .roster import describe_walks

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_PASSES = 5000  # grouping compares every pair
STILLS = 4  # frames of each pass that are kept for a contact sheet
PassChoice = int | str


@dataclass
class FoundPass:
    """One pass in a recording.

    Attributes:
        clip: its name.
        number: which pass of that clip, from 1.
        frames, seconds: its first and last frame, counted from 1, and their times.
        direction: as in an `Identification`.
        group: passes with one number are taken for one person, across all the clips.
    """

    clip: str
    number: int
    frames: tuple[int, int]
    seconds: tuple[float, float]
    direction: str
    group: int
    _walk: PackedWalk = field(repr=False, compare=False)
    _stills: bytes = field(default=b"", repr=False, compare=False)

    @property
    def walk(self) -> Walk:
        return self._walk.unpacked()

    def stills(self) -> "Image":
        """A few frames side by side: the grey figures, or else silhouettes, on a transparent ground."""
        from PIL import Image

        return Image.open(io.BytesIO(self._stills or _stills_of(self.walk)))

    def as_json(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("frames", "seconds", "direction", "group")}
        return {"clip": self.clip, "pass": self.number} | plain


@dataclass
class Passes(Printable):
    """The `results`, in the order of their clips and times. It prints and renders as `Scores` does."""

    results: list[FoundPass]
    skipped: list[tuple[str, str]]
    settings: dict[str, Any] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        return {"results": [found.as_json() for found in self.results], "skipped": self.skipped}

    def records(self) -> list[dict[str, Any]]:
        return [
            found.as_json()
            | {"frames": "{}-{}".format(*found.frames), "seconds": "{:.1f}-{:.1f}".format(*found.seconds)}
            for found in self.results
        ]

    def tables(self) -> list[Table]:
        columns = ["group", "clip", "pass", "frames", "seconds", "direction"]
        rows = [
            [str(record[name]) for name in columns]
            for record in sorted(self.records(), key=lambda r: r["group"])
        ]
        groups = max((found.group for found in self.results), default=0)
        return [Table(f"{counted(len(rows), 'pass')} in {counted(groups, 'group')}", columns, rows)]

    def notes(self) -> list[str]:
        return ["One person may have several groups. Enrol one with: fastgait enroll NAME CLIP... --group N"]


def passes(
    clips: Clips,
    *,
    empty_scene: PathLike | None = None,
    frame_rate: float = FRAME_RATE,
    segmenter: SegmenterChoice = None,
    on_error: Callable[[FastgaitError], None] | None = None,
) -> Passes:
    """List every pass in some recordings, grouped by person. It needs no gallery, and writes nothing.

    Args:
        clips: one or several.
        empty_scene, frame_rate, segmenter: as in `read_walks`.
        on_error: is handed each clip that fails, and the next goes on.

    Example:
        print(fastgait.passes(["walk1.mp4", "walk2.mp4"]))
    """
    found, described, skipped = [], [], []
    for reading in readings(clips, empty_scene, frame_rate, Choice(segmenter)):
        try:
            own = [_noted(reading.name, walk) for walk in reading.walks(GALLERY_SETTINGS)]
        except FastgaitError as error:
            if not on_error:
                raise
            on_error(error)
            continue
        for number, (one, description) in enumerate(sorted(own, key=lambda pair: pair[0].frames[0]), 1):
            one.number = number
            found.append(one)
            described.append(description)
        skipped += reading.skipped
    for one, label in zip(
        found, groups_of(described, [(one.clip, one.frames) for one in found]), strict=True
    ):
        one.group = label
    return Passes(found, skipped)


def _noted(clip: str, walk: Walk) -> tuple[FoundPass, Descriptions]:
    described = describe_walks([walk])
    frames, seconds = (
        (int(walk.numbers[0]), int(walk.numbers[-1])),
        (float(walk.times[0]), float(walk.times[-1])),
    )
    direction = direction_of(described.views[0])
    # A packed walk has its silhouettes, but has lost its grey figures.
    stills = b"" if walk.grey is None else _stills_of(walk)
    return FoundPass(clip, 0, frames, seconds, direction, 0, PackedWalk(walk), stills), described


def _stills_of(walk: Walk) -> bytes:
    """As a PNG, from even steps through the pass, facing as they did in the clip."""
    from PIL import Image

    picked = ((np.arange(STILLS) + 0.5) * len(walk) / STILLS).astype(int)
    masks = walk.silhouettes[picked]
    frames = np.stack([np.zeros_like(masks) if walk.grey is None else walk.grey[picked], masks], axis=-1)
    if walk.mirrored:
        frames = frames[:, :, ::-1]
    file = io.BytesIO()
    Image.fromarray(np.concatenate(list(frames), axis=1)).save(file, "PNG", compress_level=1)
    return file.getvalue()


def groups_of(described: list[Descriptions], spans: list[tuple[str, tuple[int, int]]]) -> list[int]:
    """Each pass's group, from 1. `spans` give their clips and frames: nobody walks beside themselves."""
    if not described:
        return []
    if len(described) > MOST_PASSES:
        raise FastgaitError(f"At most {MOST_PASSES:,} passes can be grouped at once. Give fewer clips.")
    clips, (first, last) = np.array([clip for clip, _ in spans]), np.array([frames for _, frames in spans]).T
    at_once = (clips[:, None] == clips) & (first[:, None] <= last) & (first <= last[:, None])
    return [label + 1 for label in group(Descriptions.joined(described), default_rule(), at_once).tolist()]


def chosen_walks(
    clips: list[tuple[Reading, list[Walk]]], choices: Iterable[PassChoice], groups: Iterable[int]
) -> list[list[int]]:
    """For each clip, which of its walks the user chose. They are in order of their first frames."""
    chosen: list[set[int]] = [set() for _ in clips]
    for choice in choices:
        if len(clips) > 1:
            raise FastgaitError("--pass takes one clip. To choose across several, use --group.")
        chosen[0].add(_one_pass(choice, clips[0][0].name, clips[0][1]))
    if groups := list(groups):
        places = [
            (clip, index, walk) for clip, (_, walks) in enumerate(clips) for index, walk in enumerate(walks)
        ]
        spans = [(str(clip), (int(walk.numbers[0]), int(walk.numbers[-1]))) for clip, _, walk in places]
        labels = groups_of([describe_walks([walk]) for *_, walk in places], spans)
        if absent := set(groups) - set(labels):
            raise FastgaitError(
                f"There is no group {min(absent)}: these clips have {max(labels)}. "
                "Give the same clips as to `fastgait passes`."
            )
        for (clip, index, _), label in zip(places, labels, strict=True):
            if label in groups:
                chosen[clip].add(index)
    return list(map(sorted, chosen))


def _one_pass(choice: PassChoice, clip: str, walks: list[Walk]) -> int:
    text, advice = str(choice).strip(), "`fastgait passes` lists them."
    if re.fullmatch(r"[0-9]{1,9}", text):
        if not 1 <= int(text) <= len(walks):
            raise FastgaitError(f"{clip} has no pass {text}: it has {counted(len(walks), 'pass')}. {advice}")
        return int(text) - 1
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?s|([0-9]{1,4}:){1,2}[0-9]{1,2}(\.[0-9]+)?", text):
        raise FastgaitError(f"A pass is a number such as 3, or a time such as 12.5s or 1:23, not {text!r}.")
    time = sum(
        float(part) * 60**place for place, part in enumerate(reversed(text.removesuffix("s").split(":")))
    )
    during = [
        index for index, walk in enumerate(walks) if walk.times[0] - 0.5 <= time <= walk.times[-1] + 0.5
    ]
    if len(during) != 1:
        many = f"passes {', '.join(str(index + 1) for index in during)}" if during else "no pass"
        raise FastgaitError(f"{clip} has {many} at {text}. Give a number: {advice}")
    return during[0]


def overlap(frames: Iterable[tuple[int, int]]) -> bool:
    return any(a[0] <= b[1] and b[0] <= a[1] for a, b in combinations(frames, 2))
