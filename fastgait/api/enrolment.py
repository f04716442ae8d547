"""Enrol consenting people from their clips, and put names to new clips."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError, UnreadableError
from ..features.registry import DEFAULT_METHODS, FEATURES, METHODS, features_for
from ..recognition.decision import naming_threshold, too_close_to_call
from ..recognition.matching import MATCHERS, Comparison, fuse, fusion_weights
from ..settings import DEFAULT_GALLERY, PathLike, Settings
from ..sources.discover import absolute, find_clip
from ..store.container import pack, storable
from ..store.files import sole_writer
from ..store.gallery import GalleryFile, Pass, write_gallery

if TYPE_CHECKING:
    from ..figures.walk import Walk

log = logging.getLogger("fastgait")
SECONDS_TO_NAME = 0.8
_LONGEST_NAME = 1000
_WAIT_SECONDS = 120
_VIEWS = {True: "across the camera's view", False: "toward the camera or away from it"}


class Candidate(NamedTuple):
    name: str
    distance: float


@dataclass
class Identification:
    """One pass. `match` is None unless someone is close enough, and `reason` then says why."""

    clip: str
    frames: tuple[int, int]
    match: str | None
    candidates: list[Candidate]
    threshold: float | None
    reason: str = ""


class _Reading:
    """One clip's walks. Errors name the clip; frames that were skipped are added to `skipped`."""

    def __init__(self, path: PathLike, empty_scene: PathLike | None, skipped: list[tuple[str, str]]) -> None:
        self.name, self.clip, self._skipped = str(path), find_clip(absolute(path)), skipped
        self.clip.empty_scene = Path(empty_scene) if empty_scene else None

    def walks(self, settings: Settings) -> Iterator["Walk"]:
        from ..figures.extract import Extraction

        extraction, found = Extraction(self.clip, settings), False
        try:
            for walk in extraction:
                found = True
                yield walk
        except UnreadableError as error:
            raise UnreadableError(f"{self.name}: {error}.") from error
        if not found and extraction.problems:
            raise UnreadableError("{}: {}.".format(*extraction.problems[0]))
        if not found:
            raise FastgaitError(
                f"{self.name}: {extraction.why_none}. `fastgait inspect` shows what was seen."
            )
        self._skipped += extraction.problems
        for problem in extraction.problems:
            log.warning("Skipped %s: %s.", *problem)


def read_walks(
    clip: PathLike, *, empty_scene: PathLike | None = None, settings: Settings | None = None
) -> list["Walk"]:
    """Each pass in a video, or the one walk in a folder of silhouettes or a .pkl file."""
    return sorted(
        _Reading(clip, empty_scene, []).walks(settings or Settings()), key=lambda walk: walk.numbers[0]
    )


@dataclass
class _Sighting:
    """What is kept of a walk, so that a long video's frames need not be."""

    entry: Pass
    seconds: float
    templates: dict[str, NDArray[Any]]


class Gallery:
    """The people enrolled in one file. Each call reads it afresh, so processes may share it.

    `skipped` collects (file, cause) for single frames that could not be read.
    """

    def __init__(self, path: PathLike = DEFAULT_GALLERY) -> None:
        self.path = Path(path).resolve()
        self.skipped: list[tuple[str, str]] = []
        self._fits: dict[Any, Any] = {}

    def people(self) -> dict[str, int]:
        """Each name, with its number of passes."""
        with GalleryFile(self.path) as file:
            return dict(sorted(Counter(entry.name for entry in file.passes).items()))

    def enroll(
        self, name: str, clips: PathLike | Iterable[PathLike], *, empty_scene: PathLike | None = None
    ) -> int:
        """Add every pass in `clips` under `name` and count the new ones. If a clip fails, none is added."""
        from ..figures.extract import SHORTEST_PASS_SECONDS, TOO_SHORT

        name = _checked_name(name)
        found: dict[Pass, _Sighting] = {}
        for clip in _listed(clips):
            sightings = [
                s
                for s in self._see(clip, empty_scene, DEFAULT_METHODS, name)
                if s.seconds >= SHORTEST_PASS_SECONDS
            ]
            if not sightings:
                raise FastgaitError(f"{clip}: {TOO_SHORT}.")
            if any(
                later.entry.first_frame <= first.entry.last_frame
                for first, later in combinations(sightings, 2)
            ):
                raise FastgaitError(
                    f"{clip}: several people walk at once, so it is unclear which is {name}. Film them alone."
                )
            found |= {sighting.entry: sighting for sighting in sightings}
        with (
            sole_writer(self.path, _WAIT_SECONDS),
            GalleryFile(self.path) if self.path.exists() else nullcontext() as old,
        ):
            held = old.passes if old else []
            for other in {entry.name for entry in held if entry._replace(name=name) in found} - {name}:
                log.warning("The same clip is already enrolled as %s.", other)
            added = [
                (entry, {key: pack(t) for key, t in s.templates.items()})
                for entry, s in found.items()
                if entry not in held
            ]
            if added:
                write_gallery(self.path, old, range(len(held)), added)
        return len(added)

    def forget(self, name: str) -> int:
        """Remove a person from the file's bytes, and count their passes."""
        name = _checked_name(name)
        with (
            sole_writer(self.path, _WAIT_SECONDS) if self.path.exists() else nullcontext(),
            GalleryFile(self.path) as old,
        ):
            kept = [row for row, entry in enumerate(old.passes) if entry.name != name]
            if len(kept) == len(old.passes):
                raise FastgaitError(f"{name} is not in {self.path}. `fastgait list` shows who is.")
            write_gallery(self.path, old, kept, [])
            self._fits.clear()
            return len(old.passes) - len(kept)

    def identify(
        self,
        clips: PathLike | Iterable[PathLike],
        *,
        method: str = "robust",
        threshold: float | None = None,
        top: int = 5,
        empty_scene: PathLike | None = None,
    ) -> list[Identification]:
        """One result for each pass, with its `top` nearest people.

        Only `robust` has a calibrated threshold; other methods name nobody unless one is given.
        """
        if top < 1 or not (threshold is None or threshold >= 0):
            raise FastgaitError("top must be at least 1, and the threshold at least 0.")
        with GalleryFile(self.path) as file:
            if not file.passes:
                raise FastgaitError(f"{self.path} is empty. Add someone with `fastgait enroll NAME CLIP`.")
            usable = [
                name
                for name, known in METHODS.items()
                if known.matched and set(known.matched) <= set(file.signatures)
            ]
            if method not in usable:
                raise FastgaitError(
                    f"A gallery cannot match by {method!r}. Choose from: {', '.join(usable)}."
                )
            if self._fits.get("passes") != file.passes:
                self._fits = {"passes": file.passes}
            results = []
            for clip in _listed(clips):
                sightings = self._see(clip, empty_scene, [method], "")
                rankings = [self._rank(file, method, sighting) for sighting in sightings]
                if all(isinstance(ranking, str) for ranking in rankings):
                    raise FastgaitError(f"{clip}: {rankings[0]}.")
                for sighting, ranking in zip(sightings, rankings, strict=True):
                    results.append(_decide(str(clip), sighting, ranking, method, threshold, top))
            return results

    def _see(
        self, clip: PathLike, empty_scene: PathLike | None, methods: Iterable[str], name: str
    ) -> list[_Sighting]:
        reading, sightings = _Reading(clip, empty_scene, self.skipped), []
        digest = reading.clip.digest() if name else ""
        for walk in reading.walks(Settings()):
            first, last = int(walk.numbers[0]), int(walk.numbers[-1])
            entry = Pass(name, digest, first, last, len(walk), walk.is_side_view, walk.grey is not None)
            templates = {feature.name: feature.compute(walk) for feature in features_for(methods)}
            sightings.append(_Sighting(entry, len(walk) * walk.interval, templates))
        return sorted(sightings, key=lambda sighting: sighting.entry)

    def _rank(self, file: GalleryFile, name: str, sighting: _Sighting) -> list[Candidate] | str:
        """Everyone comparable, nearest first, or why nobody is."""
        method, probe = METHODS[name], sighting.entry
        rows = [row for row, entry in enumerate(file.passes) if entry.side_view == probe.side_view]
        if not rows and sighting.seconds < SECONDS_TO_NAME:
            return []
        if not rows:
            own, other = _VIEWS[probe.side_view], _VIEWS[not probe.side_view]
            return f"the walk is {own}, and the gallery holds only walks {other}"
        if FEATURES[method.matched[0]].uses_grey:
            rows = [row for row in rows if file.passes[row].grey == probe.grey]
            if not rows:
                return f"{name} cannot compare grey figures from video with bare silhouettes. Use robust"
        people, labels = np.unique([file.passes[row].name for row in rows], return_inverse=True)
        parts = []
        for weight, feature in zip(fusion_weights(method.matched, 0.5), method.matched, strict=True):
            key = feature, method.matcher, tuple(rows)
            if key not in self._fits:
                templates = file.templates(feature, rows)
                matcher = MATCHERS[method.matcher](templates, labels, None)
                self._fits[key] = Comparison(matcher, np.empty(0), matcher.embed(templates), labels)
            comparison = self._fits[key]
            comparison.probes = comparison.matcher.embed(sighting.templates[feature][None])
            parts.append((weight, comparison))
        (distances,) = fuse(parts)
        return [
            Candidate(str(people[index]), float(distances[index]))
            for index in np.argsort(distances, kind="stable")
        ]


def _decide(
    clip: str,
    sighting: _Sighting,
    ranking: list[Candidate] | str,
    method: str,
    threshold: float | None,
    top: int,
) -> Identification:
    frames = sighting.entry.first_frame, sighting.entry.last_frame
    if isinstance(ranking, str):
        return Identification(clip, frames, None, [], None, ranking)
    if threshold is None and method == "robust" and ranking:
        threshold = naming_threshold(len(ranking))
    if sighting.seconds < SECONDS_TO_NAME:
        reason = (
            f"the walk is too short to tell: {sighting.seconds:.2f} s, and {SECONDS_TO_NAME} s are needed"
        )
    elif threshold is None:
        reason = f"{method} has no calibrated threshold"
    elif ranking[0].distance > threshold:
        reason = "nobody is close enough"
    elif ranking[1:] and too_close_to_call(ranking[0].distance, ranking[1].distance):
        reason = "too close to call between two people"
    else:
        reason = ""
    return Identification(clip, frames, None if reason else ranking[0].name, ranking[:top], threshold, reason)


def _listed(clips: PathLike | Iterable[PathLike]) -> Iterable[PathLike]:
    return clips if isinstance(clips, Iterable) and not isinstance(clips, str) else [clips]


def _checked_name(name: str) -> str:
    """Composed, so that the same name typed on two systems is one person."""
    if not name.strip() or len(name) > _LONGEST_NAME or "\0" in name or storable(name) != name:
        raise FastgaitError(f"A name must be 1 to {_LONGEST_NAME} characters of valid text.")
    return unicodedata.normalize("NFC", name)
