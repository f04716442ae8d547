"""Enrol consenting people from their clips, and put names to new clips."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple

import numpy as np

from ..errors import FastgaitError
from ..methods.method import Method
from ..methods.registry import DEFAULT_METHODS, METHODS, templates_for
from ..recognition import calibration, naming
from ..recognition.naming import Candidate
from ..recognition.recogniser import Recogniser
from ..recognition.samples import Samples
from ..settings import DEFAULT_GALLERY, FRAME_RATE, PathLike, Settings
from ..sources.clips import Clip
from ..sources.layouts import subjects_in
from ..store.files import sole_writer
from ..store.gallery import GalleryFile, Pass
from ..text import counted, loosely, storable
from ..walks.extract import SHORTEST_PASS_SECONDS, TOO_SHORT
from ..walks.walk import Walk
from .reading import Clips, Reading, one_reading, readings
from .roster import Roster, Sighting

log = logging.getLogger("fastgait")
_LONGEST_NAME = 1000
_WAIT_SECONDS = 120
_ID_LENGTH = 8
_HEAD_ON, _FROM_THE_SIDE = 9.5, 15.0  # leg spreads that leave no doubt
_VIEWS = {True: "across the camera's view", False: "toward the camera or away from it"}


@dataclass
class Identification:
    """One pass. `match` is None unless someone is close enough, and `reason` then says why."""

    clip: str
    frames: tuple[int, int]
    match: str | None
    candidates: list[Candidate]
    threshold: float | None
    reason: str = ""


class EnrolledClip(NamedTuple):
    """`clip` is the end of its path, and `passes` the first and last frame of each."""

    id: str
    clip: str
    passes: list[tuple[int, int]]


class Gallery:
    """The people enrolled in one file. Each call reads it afresh, so processes may share it.

    A clip is a video, a folder of frames or of clips, an array file, an array of frames or masks, or a
    `Walk`. `skipped` collects (file, cause) for single frames that could not be read.

    Example:
        gallery = fastgait.Gallery("people.h5")
        gallery.enroll("ana", ["walk1.mp4", "walk2.mp4"])
        print(gallery.identify("unknown.mp4")[0].match)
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
        """The clips enrolled under a name. `forget` takes their ids."""
        found: dict[str, EnrolledClip] = {}
        with GalleryFile(self.path) as file:
            for row in self._rows_of(_checked_name(name), file.passes):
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
        force: bool = False,
    ) -> int:
        """Add every pass in `clips` under `name`, and count the new ones. If a clip fails, none is added.

        Without `force`, a clip that clearly shows someone else in the gallery is refused, and so is a name
        that differs from another only in letter case.
        """
        name, places = _checked_name(name), []
        found: dict[str, tuple[str, Sighting]] = {}
        for reading in readings(clips, empty_scene, frame_rate):
            found |= {new.entry.key: (reading.name, new) for new in self._sightings(reading, name)}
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
            if added:
                earlier = before.recogniser() if len(before.samples(before.method)) else None
                if not force:
                    _refuse_mistakes(name, added, before, earlier)
                after = Roster(old, added=[new for _, new in added])
                after.header = before.header
                after.write(self.path, earlier)
        return len(added)

    def _sightings(self, reading: Reading, name: str) -> list[Sighting]:
        digest, label = reading.digest(), storable("/".join(PurePath(reading.name).parts[-3:]))
        sightings = []
        for walk in self._walks(reading):
            if walk.seconds >= SHORTEST_PASS_SECONDS:
                frames = int(walk.numbers[0]), int(walk.numbers[-1]), len(walk)
                entry = Pass(
                    name,
                    digest,
                    *frames,
                    walk.is_side_view,
                    walk.grey is not None,
                    label,
                    walk.interval,
                    walk.segmenter,
                )
                templates = {
                    template.name: template.compute(walk) for template in templates_for(DEFAULT_METHODS)
                }
                sightings.append(Sighting(entry, replace(walk), templates))
        if not sightings:
            raise FastgaitError(f"{reading.name}: {TOO_SHORT}.")
        sightings.sort(key=lambda sighting: sighting.entry)
        if any(
            later.entry.first_frame <= first.entry.last_frame for first, later in combinations(sightings, 2)
        ):
            raise FastgaitError(
                f"{reading.name}: several people walk at once, so it is unclear which is {name}. "
                "Film them alone."
            )
        return sightings

    def _walks(self, reading: Reading) -> Iterator[Walk]:
        yield from reading.walks(Settings())
        self.skipped += reading.skipped

    def forget(self, name: str, *, clip: PathLike | None = None) -> int:
        """Remove a person, or only one `clip` of theirs, from the file's bytes. Counts the passes removed.

        `clip` is an id or a path as `clips` lists them, or the clip's own file.
        """
        name = _checked_name(name)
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
        similar = _similar_name(name, passes)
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
    ) -> list[Identification]:
        """One result for each pass, with its `top` nearest people.

        `method` defaults to the gallery's own. `threshold` defaults to the one that `calibrate` stored, or
        else to the method's. Methods without one name nobody.
        """
        return [
            result
            for reading in readings(clips, empty_scene, frame_rate)
            for result in sorted(
                self.watch(reading, method, threshold, top), key=lambda result: result.frames
            )
        ]

    def watch(
        self, reading: Reading, method: str | None, threshold: float | None, top: int
    ) -> Iterator[Identification]:
        """Each pass's result as soon as the pass ends, against the gallery as it is then."""
        if top < 1 or not (threshold is None or threshold >= 0):
            raise FastgaitError("top must be at least 1, and the threshold at least 0.")
        with self._roster() as roster:
            _chosen(method, roster)
        unmatchable, results = "", 0
        for walk in self._walks(reading):
            with self._roster() as roster:
                verdict = self._verdict(roster, _chosen(method, roster), walk, threshold, top)
            if isinstance(verdict, str):
                unmatchable, verdict = verdict, naming.Verdict(None, [], None, verdict)
            else:
                results += 1
            yield Identification(reading.name, (int(walk.numbers[0]), int(walk.numbers[-1])), *verdict)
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
        (verdict,) = self._recognisers[key].decide(_as_probes(method, [walk]), [walk.seconds], threshold, top)
        if verdict.match is None and walk.seconds >= naming.SECONDS_TO_NAME:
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
    ) -> calibration.Calibration:
        """Measure how often this gallery names rightly and wrongly, by leaving passes and people out.

        Args:
            strangers: clips of people who are not enrolled.
            store: a threshold for `identify` to use from now on: a number, the "suggested" one, or the
                "default" again.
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
            for reading in readings(strangers, empty_scene, frame_rate)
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
                (_as_probes(chosen, others), [walk.seconds for walk in others]) if others else None,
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


def _chosen(name: str | None, roster: Roster) -> Method:
    usable = [name for name, method in METHODS.items() if method.parts]
    if name is not None and name not in usable:
        raise FastgaitError(f"A gallery cannot match by {name!r}. Choose from: {', '.join(usable)}.")
    return roster.method if name in (None, roster.method.name) else METHODS[name]


def _signatures(method: Method) -> str:
    return " ".join(part.template.signature(Settings()) for part in method.parts)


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


def _as_probes(method: Method, walks: list[Walk]) -> Samples:
    return Samples.of(
        {template.name: np.array(list(map(template.compute, walks))) for template in method.templates}
    )


def _refuse_mistakes(
    name: str, added: list[tuple[str, Sighting]], roster: Roster, recogniser: Recogniser | None
) -> None:
    if similar := _similar_name(name, roster.passes):
        raise FastgaitError(
            f"{similar} is already enrolled, and {name} differs only in letter case or spacing. "
            f"Write {similar}, or use --force if this is another person."
        )
    owners = {entry.key: entry.name for entry in roster.passes}
    for clip, new in added:
        other = owners.get(new.entry.key)
        if recogniser and not other:
            probe = _as_probes(roster.method, [new.walk])
            other = recogniser.decide(probe, [new.walk.seconds], naming.CLEAR_MATCH)[0].match
        if other not in (None, name):
            raise FastgaitError(
                f"{clip}: this walk clearly matches {other}, who is already enrolled. "
                f"Nothing was added. If it is {name}, use --force."
            )


def _similar_name(name: str, passes: list[Pass]) -> str | None:
    names = {entry.name for entry in passes}
    return (
        None
        if name in names
        else min((other for other in names if loosely(other) == loosely(name)), default=None)
    )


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


def _checked_name(name: str) -> str:
    """Composed and trimmed, so that the same name typed twice is one person."""
    if (
        not isinstance(name, str)
        or not name.strip()
        or len(name) > _LONGEST_NAME
        or "\0" in name
        or storable(name) != name
    ):
        raise FastgaitError(f"A name must be 1 to {_LONGEST_NAME} characters of valid text.")
    return unicodedata.normalize("NFC", name).strip()
