"""Enrol consenting people from their clips, and put names to new clips."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from ..clips.reading import Clips, Reading, one_reading, readings
from ..clips.segmenters import Choice, SegmenterChoice, default_segmenter
from ..errors import FastgaitError
from ..methods.method import Method
from ..methods.registry import METHODS
from ..recognition import calibration, naming
from ..recognition.naming import Candidate
from ..recognition.recogniser import Recogniser
from ..recognition.samples import Samples
from ..settings import BACKGROUND, DEFAULT_GALLERY, FRAME_RATE, GALLERY_SETTINGS, PERSON, PathLike
from ..sources.clips import Clip
from ..sources.layouts import subjects_in
from ..store.files import sole_writer
from ..store.gallery import GalleryFile, Pass
from ..store.trained import read_trained
from ..text import counted
from ..walks.walk import Walk
from .enrolment import checked_name, refuse_mistakes, sightings_of, similar_name
from .roster import Roster, Sighting, as_probes

log = logging.getLogger("fastgait")
_WAIT_SECONDS = 120
_ID_LENGTH = 8
_HEAD_ON, _FROM_THE_SIDE = 9.5, 15.0  # leg spreads that leave no doubt
_VIEWS = {True: "across the camera's view", False: "toward the camera or away from it"}


@dataclass
class Identification:
    """What `Gallery.identify` says of one pass.

    Attributes:
        clip: its name.
        frames, seconds: the pass's first and last frame, counted from 1, and their times.
        match: the name, or None unless someone is close enough.
        reason: why there is no name.
        candidates: the nearest people, as (name, distance).
        threshold: the largest distance that gives a name.
        boxes: each frame's number, left, top, right and bottom.
    """

    clip: str
    frames: tuple[int, int]
    match: str | None
    candidates: list[Candidate]
    threshold: float | None
    reason: str = ""
    seconds: tuple[float, float] = (0.0, 0.0)
    boxes: list[list[int]] = field(default_factory=list, repr=False)


class EnrolledClip(NamedTuple):
    """`clip` is the end of its path, and `passes` the first and last frame of each."""

    id: str
    clip: str
    passes: list[tuple[int, int]]


class Gallery:
    """The people enrolled in one file. Each call reads it afresh, so processes may share it.

    A clip is a video, a folder of frames or of clips, an array file, an array of frames or masks, or a
    `Walk`. `skipped` collects (file, cause) for single frames that could not be read.

    Args:
        path: the HDF5 file, which the first `enroll` makes.

    Example:
        gallery = fastgait.Gallery("people.h5")
    """

    def __init__(self, path: PathLike = DEFAULT_GALLERY) -> None:
        self.path = Path(path).resolve()
        self.skipped: list[tuple[str, str]] = []
        self._remembered: tuple[Any, Roster] | None = None
        self._recognisers: dict[Any, Recogniser] = {}

    def people(self) -> dict[str, int]:
        """Each name, with its number of passes."""
        with GalleryFile(self.path) as file:
            return dict(sorted(Counter(entry.name for entry in file.passes).items()))

    def clips(self, name: str) -> list[EnrolledClip]:
        """The clips that someone is enrolled from, as (id, the end of the path, each pass's frames).

        Args:
            name: whose.

        Example:
            first, *others = gallery.clips("ana")
        """
        found: dict[str, EnrolledClip] = {}
        with GalleryFile(self.path) as file:
            for row in self._rows_of(checked_name(name), file.passes):
                entry = file.passes[row]
                clip = found.setdefault(entry.digest, EnrolledClip(entry.digest[:_ID_LENGTH], entry.clip, []))
                clip.passes.append((entry.first_frame, entry.last_frame))
        return list(found.values())

    def enroll(
        self,
        name: str,
        clips: Clips,
        *,
        empty_scene: PathLike | None = None,
        frame_rate: float = FRAME_RATE,
        segmenter: SegmenterChoice = None,
        model: PathLike | None = None,
        force: bool = False,
    ) -> int:
        """Add every pass in some clips, and count the new ones. If a clip fails, none is added.

        Args:
            name: any text, up to 1,000 characters.
            clips: one or several.
            empty_scene, frame_rate, segmenter: as in `read_walks`.
            model: a file from `train`. The gallery keeps a copy, and names people by it from then on.
            force: accept a clip that clearly shows someone else in the gallery, or a name that differs from
                another only in letter case.

        Example:
            gallery.enroll("ana", ["walk1.mp4", "walk2.mp4"])
        """
        trained = read_trained(Path(model)) if model else None
        name, places = checked_name(name), []
        found: dict[str, tuple[str, Sighting]] = {}
        for reading in readings(clips, empty_scene, frame_rate, self._choice(segmenter)):
            found |= {
                new.entry.key: (reading.name, new)
                for new in sightings_of(name, reading, self._walks(reading), force)
            }
            places += [reading.source.places] if isinstance(reading.source, Clip) else []
        if not found:
            raise FastgaitError(f"No clip of {name} was given.")
        if not force and len(subjects := subjects_in(places)) > 1:
            raise FastgaitError(
                f"The clips' paths name {len(subjects)} subjects of a data set. Enrol each alone, "
                "or use --force."
            )
        with self._rewriting() as old:
            before = Roster(old)
            held = {entry.key for entry in before.passes if entry.name == name}
            added = [(clip, new) for key, (clip, new) in found.items() if key not in held]
            changes_model = bool(trained and trained.about != before.header.get("model"))
            if trained and model and changes_model:
                before.use_model(trained, Path(model))
                _refuse_to_lose_people(before, self.path)
            if added or changes_model:
                earlier = before.recogniser() if len(before.samples(before.method)) else None
                if not force:
                    refuse_mistakes(name, added, before, earlier)
                before.with_more([new for _, new in added]).write(self.path, earlier)
        return len(added)

    def _choice(self, segmenter: SegmenterChoice) -> Choice:
        """Figures from two segmenters seldom match, so a gallery that has only one's goes on with it."""
        used: set[str] = set()
        if segmenter is None and self.path.exists():
            with GalleryFile(self.path) as file:
                used = Roster(file).segmenters
        if used == {BACKGROUND} and default_segmenter() == PERSON:
            return Choice(
                BACKGROUND,
                notice="This gallery uses the background segmenter. To change, enrol with `--segmenter`.",
            )
        if PERSON in used and default_segmenter() != PERSON:
            return Choice(
                BACKGROUND,
                notice="This gallery needs the person segmenter. Run `fastgait models install`.",
            )
        return Choice(segmenter)

    def _walks(self, reading: Reading) -> Iterator[Walk]:
        yield from reading.walks(GALLERY_SETTINGS)
        self.skipped += reading.skipped

    def forget(self, name: str, *, clip: PathLike | None = None) -> int:
        """Remove a person from the file's bytes, and count the passes removed.

        Args:
            name: whom.
            clip: remove only this one: an id or a path as `clips` lists them, or the clip's own file.

        Example:
            gallery.forget("ana", clip="walk2.mp4")
        """
        name = checked_name(name)
        GalleryFile(self.path).close()
        with self._rewriting() as old:
            assert old
            rows = self._rows_of(name, old.passes)
            if clip is not None:
                digest = _digest_of(str(clip), name, [old.passes[row] for row in rows])
                rows = [row for row in rows if old.passes[row].digest == digest]
            Roster(old, sorted(set(range(len(old.passes))) - set(rows))).write(self.path)
        return len(rows)

    def _rows_of(self, name: str, passes: list[Pass]) -> list[int]:
        if rows := [row for row, entry in enumerate(passes) if entry.name == name]:
            return rows
        similar = similar_name(name, passes)
        advice = f"Did you mean {similar}?" if similar else "`fastgait list` shows who is."
        raise FastgaitError(f"{name} is not in {self.path}. {advice}")

    @contextmanager
    def _rewriting(self) -> Iterator[GalleryFile | None]:
        self._remembered, self._recognisers = None, {}
        with (
            sole_writer(self.path, _WAIT_SECONDS),
            GalleryFile(self.path) if self.path.exists() else nullcontext() as old,
        ):
            yield old

    @contextmanager
    def _roster(self) -> Iterator[Roster]:
        """Recognisers are kept from call to call, until the file changes."""
        with GalleryFile(self.path) as file:
            if not self._remembered or self._remembered[0] != file.stamp:
                self._remembered, self._recognisers = (file.stamp, Roster(file)), {}
            roster = self._remembered[1]
            roster.file = file
            if not roster.passes:
                raise FastgaitError(f"{self.path} is empty. Add someone with `fastgait enroll NAME CLIP`.")
            yield roster

    def identify(
        self,
        clips: Clips,
        *,
        method: str | None = None,
        threshold: float | None = None,
        top: int = 5,
        empty_scene: PathLike | None = None,
        frame_rate: float = FRAME_RATE,
        segmenter: SegmenterChoice = None,
        annotate: PathLike | None = None,
    ) -> list[Identification]:
        """An `Identification` for each pass.

        Args:
            clips: one or several.
            method: default: the gallery's own. Others name nobody without a threshold.
            threshold: default: the one that `calibrate` stored, or else 1.
            top: how many candidates to list.
            empty_scene, frame_rate, segmenter: as in `read_walks`.
            annotate: an .mp4 file in which to write the one clip, with outlines and names.

        Example:
            print(gallery.identify("unknown.mp4")[0].match)
        """
        results = self.watch(
            clips,
            method=method,
            threshold=threshold,
            top=top,
            empty_scene=empty_scene,
            frame_rate=frame_rate,
            segmenter=segmenter,
            annotate=annotate,
        )
        return [
            result
            for _, own in groupby(results, lambda r: r.clip)
            for result in sorted(own, key=lambda r: r.frames)
        ]

    def watch(
        self,
        clips: Clips,
        *,
        method: str | None = None,
        threshold: float | None = None,
        top: int = 5,
        empty_scene: PathLike | None = None,
        frame_rate: float = FRAME_RATE,
        segmenter: SegmenterChoice = None,
        annotate: PathLike | None = None,
        on_error: Callable[[FastgaitError], None] | None = None,
    ) -> Iterator[Identification]:
        """Yield each `Identification` as soon as its pass ends, from the gallery as it is then.

        Args:
            clips: may also be a stream, such as `sys.stdin.buffer`.
            method, threshold, top, empty_scene, frame_rate, segmenter, annotate: as in `identify`.
            on_error: is handed each clip that fails, and the next goes on.

        Example:
            for result in gallery.watch("unknown.mp4"):
                print(result.seconds, result.match or result.reason)
        """
        if top < 1 or not (threshold is None or threshold >= 0):
            raise FastgaitError("top must be at least 1, and the threshold at least 0.")
        with self._roster() as roster:
            _chosen(method, roster)
        choice = self._choice(segmenter)
        if annotate is not None:
            from .annotation import annotating

            reading = one_reading(clips, empty_scene, frame_rate, replace(choice, for_drawing=True))
            with annotating(Path(annotate), reading.name) as annotator:
                reading.watch = annotator.see
                for result in self._identified(reading, method, threshold, top):
                    annotator.label(result.match, result.boxes)
                    yield result
            return
        for reading in readings(clips, empty_scene, frame_rate, choice):
            try:
                yield from self._identified(reading, method, threshold, top)
            except FastgaitError as error:
                if not on_error:
                    raise
                on_error(error)

    def _identified(
        self, reading: Reading, method: str | None, threshold: float | None, top: int
    ) -> Iterator[Identification]:
        unmatchable, results = "", 0
        for walk in self._walks(reading):
            with self._roster() as roster:
                verdict = self._verdict(roster, _chosen(method, roster), walk, threshold, top)
            if isinstance(verdict, str):
                unmatchable, verdict = verdict, naming.Verdict(None, [], None, verdict)
            else:
                results += 1
            frames, seconds = (
                (int(walk.numbers[0]), int(walk.numbers[-1])),
                (float(walk.times[0]), float(walk.times[-1])),
            )
            boxes = (
                []
                if walk.boxes is None
                else np.column_stack([walk.numbers, walk.boxes.round()]).astype(int).tolist()
            )
            yield Identification(reading.name, frames, *verdict, seconds, boxes)
        if not results:
            raise FastgaitError(f"{reading.name}: {unmatchable}.")

    def _verdict(
        self, roster: Roster, method: Method, walk: Walk, threshold: float | None, top: int
    ) -> naming.Verdict | str:
        """Or why the walk can be compared with nobody."""
        grey = walk.grey is not None
        key = method, _signatures(method) if method is not roster.method else "", grey and method.uses_grey
        if key not in self._recognisers:
            samples = _comparable(roster, method, grey)
            if isinstance(samples, str):
                return samples
            own = method is roster.method
            self._recognisers[key] = (
                roster.recogniser() if own else Recogniser(method, "looks").fit(samples).enrol(samples)
            )
        threshold = _stored_threshold(roster, method) if threshold is None else threshold
        (verdict,) = self._recognisers[key].decide(as_probes(method, [walk]), [walk.seconds], threshold, top)
        if verdict.match is None and walk.seconds >= naming.SECONDS_TO_NAME and not roster.model:
            sideways, clear = walk.is_side_view, not _HEAD_ON < walk.leg_spread < _FROM_THE_SIDE
            if clear and not any(entry.side_view == sideways for entry in roster.passes):
                return (
                    f"the walk is {_VIEWS[sideways]}, and the gallery holds only walks {_VIEWS[not sideways]}"
                )
        return verdict

    def calibrate(
        self,
        strangers: Clips = (),
        *,
        method: str | None = None,
        store: float | Literal["suggested", "default"] | None = None,
        empty_scene: PathLike | None = None,
        frame_rate: float = FRAME_RATE,
        segmenter: SegmenterChoice = None,
    ) -> calibration.Calibration:
        """Measure how often this gallery names rightly and wrongly, by leaving passes and people out.

        Args:
            strangers: clips of people who are not enrolled.
            method: default: the gallery's own.
            store: a threshold for `identify` to use from now on: a number, the "suggested" one, or the
                "default" again.
            empty_scene, frame_rate, segmenter: as in `read_walks`.

        Example:
            print(gallery.calibrate("casia-b/003/nm-01"))
        """
        if not (
            store in (None, "suggested", "default")
            or (isinstance(store, int | float) and 0 <= store < np.inf)
        ):
            raise FastgaitError(f"Store a threshold of at least 0, 'suggested' or 'default', not {store!r}.")
        with self._roster() as roster:
            chosen = _chosen(method, roster)
        others = [
            replace(walk)
            for reading in readings(strangers, empty_scene, frame_rate, self._choice(segmenter))
            for walk in self._walks(reading)
        ]
        with self._roster() as roster:
            samples = _comparable(
                roster, chosen, (others[0].grey is not None) if others else roster.passes[0].grey
            )
            if isinstance(samples, str):
                raise FastgaitError(f"{self.path}: {samples}.")
            passes = [roster.passes[row] for row in samples.rows]
            found = calibration.calibrate(
                chosen,
                samples,
                np.array([entry.digest for entry in passes]),
                np.array([entry.used_frames * (entry.interval or 1 / FRAME_RATE) for entry in passes]),
                (as_probes(chosen, others), [walk.seconds for walk in others]) if others else None,
                None if store else _stored_threshold(roster, chosen),
            )
        if store == "suggested" and found.suggested is None:
            raise FastgaitError(f"No threshold was stored. {found.notes()[0]}")
        if store is not None:
            found.stored = (
                None if store == "default" else found.suggested if store == "suggested" else float(store)
            )
            self._store(chosen, found.stored)
        return found

    def _store(self, method: Method, threshold: float | None) -> None:
        with self._rewriting() as old:
            roster = Roster(old)
            thresholds = roster.header.get("thresholds", {})
            roster.header["thresholds"] = thresholds | {method.name: [threshold, _signatures(method)]}
            roster.write(self.path)


def _refuse_to_lose_people(roster: Roster, path: Path) -> None:
    if lost := {entry.name for entry in roster.passes} - set(roster.samples(roster.method).people.tolist()):
        raise FastgaitError(
            f"{path} keeps no silhouettes of {counted(len(lost), 'person', 'people')}, such as {min(lost)}, "
            "so a model could not name them. Enrol them again first, or start another gallery."
        )


def _chosen(name: str | None, roster: Roster) -> Method:
    usable = [name for name, method in METHODS.items() if method.parts]
    if name is not None and name not in usable:
        raise FastgaitError(f"A gallery cannot match by {name!r}. Choose from: {', '.join(usable)}.")
    return roster.method if name in (None, roster.method.name) else METHODS[name]


def _signatures(method: Method) -> str:
    return " ".join(part.template.signature(GALLERY_SETTINGS) for part in method.parts)


def _stored_threshold(roster: Roster, method: Method) -> float | None:
    threshold, signatures = roster.header.get("thresholds", {}).get(method.name, (None, ""))
    if threshold is not None and signatures != _signatures(method):
        raise FastgaitError(
            f"{method.name} has changed since its threshold was stored. Give one, or run `fastgait calibrate "
            "--store default` and calibrate again."
        )
    return None if threshold is None else float(threshold)


def _comparable(roster: Roster, method: Method, grey: bool) -> Samples | str:
    """The passes that a walk can be compared with, or why there are none."""
    samples = roster.samples(method)
    if absent := {entry.name for entry in roster.passes} - set(samples.people.tolist()):
        cause = f"{method.name}'s templates cannot be made for {counted(len(absent), 'person', 'people')}"
        if not len(samples):
            return f"{cause}. Use {roster.method.name}, or enrol them again"
        log.warning("%s, such as %s. They are left out until they are enrolled again.", cause, min(absent))
    if method.uses_grey:
        samples = samples[np.array([roster.passes[row].grey == grey for row in samples.rows], bool)]
        if not len(samples):
            return f"{method.name} cannot compare grey figures from video with bare silhouettes"
    return samples


def _digest_of(clip: str, name: str, passes: list[Pass]) -> str:
    digests = {entry.digest for entry in passes if clip in (entry.digest[:_ID_LENGTH], entry.clip)}
    if not digests and Path(clip).exists():
        digests = {one_reading(clip).digest()} & {entry.digest for entry in passes}
    if len(digests) != 1:
        raise FastgaitError(
            f"{name} has {'several clips' if digests else 'no clip'} called {clip}. "
            "Give the id that `fastgait list NAME` shows."
        )
    return digests.pop()
