"""Recent passes, held in memory until someone names, corrects or dismisses them."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from time import time as now
from typing import Any

from ..clips.reading import Reading
from ..errors import FastgaitError
from ..recognition.descriptions import Descriptions
from ..recognition.naming import Verdict
from ..settings import PathLike
from ..store.container import stamp_of
from ..store.gallery import Pass
from ..store.headers import model_id
from ..walks.walk import Walk
from .editing import clips_of
from .gallery import Gallery
from .identifying import Identifier
from .index import Index
from .names import checked_name
from .passes import groups_of
from .pictures import film_strip
from .results import Identification, direction_of
from .roster import describe_walks

MOST_PASSES = 200  # each takes about 150 kB, and grouping compares every pair
LONGEST_SECONDS = 24 * 3600


class GoneError(FastgaitError):
    """The pass is no longer held."""


@dataclass
class ReviewedPass:
    """One pass under review. `recording` is equal for passes whose frames are counted together."""

    result: Identification
    described: Descriptions
    digest: str
    recording: str
    track: Hashable
    picture: bytes
    loop_seconds: float
    arrived: float
    serial: int = 0
    enrolled: str | None = None
    rejected: set[str] = field(default_factory=set)

    @property
    def name(self) -> str | None:
        return self.enrolled or self.result.match

    def as_json(self) -> dict[str, Any]:
        found = {key: value for key, value in self.result.as_json().items() if key != "boxes"}
        return found | {
            "enrolled": self.enrolled,
            "rejected": sorted(self.rejected),
            "loop_seconds": self.loop_seconds,
        }


class Review:
    """The newest passes, judged again whenever the gallery changes. Threads may share it.

    Nothing is written but by `enroll`, `reject`, `rename` and `forget`. `version` rises with each change.
    """

    def __init__(self, gallery: PathLike, most: int = MOST_PASSES, seconds: float = LONGEST_SECONDS) -> None:
        self.gallery, self.most, self.seconds = Gallery(gallery), most, seconds
        self.version = self.serial = self.crowded_out = 0
        self.problem = ""  # why the gallery cannot be read
        self._held: dict[str, ReviewedPass] = {}
        self._lock = threading.RLock()
        self._stamp: Any = None
        self._index: Index | None = None
        self._judge: Identifier | None = None
        self._owners: dict[str, str] = {}
        self._labels: dict[int, int] = {}  # each pass's group, by its serial
        self._grouping = threading.Lock()
        self.refresh()
        if self.problem:
            raise FastgaitError(self.problem)

    def add(self, clip: str, walk: Walk, recording: str, time: datetime | None = None) -> dict[str, Any]:
        """Judge a pass and hold it. One that is held already, from a clip read twice, keeps its id.

        Only a camera's pass has a `time`.
        """
        digest, picture = Reading(clip, walk).digest(), film_strip(walk)
        result = Identification.of(clip, walk, match=None, candidates=[], threshold=None)
        result.boxes = []
        if time:
            result.camera, result.time = clip, time
        with self._lock:
            self.refresh()
            for held in () if time else self._held.values():
                if held.digest == digest and held.result.frames == result.frames:
                    return held.as_json() | {"clip": clip}
            described = self._describe(walk)
            result.direction = direction_of(described.views[0])
            track, serial = (recording, walk.track), self.serial + 1
            new = ReviewedPass(result, described, digest, recording, track, *picture, now(), serial)
            self._decide(new)
            self._held[result.id], self.serial = new, serial
            if len(self._held) > self.most:
                self._make_room()
            self.version += 1
            return new.as_json()

    def _make_room(self) -> None:
        """The more common kind loses its oldest, so that known people do not crowd out the unnamed."""
        named = [key for key, held in self._held.items() if held.name]
        unnamed = [key for key, held in self._held.items() if not held.name]
        del self._held[max(named, unnamed, key=len)[0]]
        self.crowded_out += 1

    def refresh(self) -> None:
        """Drop the passes that are too old, and follow the gallery's file, whoever changed it."""
        with self._lock:
            self.dismiss([key for key, held in self._held.items() if now() - held.arrived > self.seconds])
            stamp = stamp_of(self.gallery.path) if self.gallery.path.exists() else None
            if stamp == self._stamp:
                return
            self._stamp, model = stamp, self._model_id()
            try:
                index = self.gallery.index() if stamp and self.gallery.people() else None
                self._owners = {entry.digest: entry.name for entry in index.passes} if index else {}
                self.problem = ""
            except FastgaitError as error:
                self._owners, self.problem, index = {}, str(error), None
            self._index, self._judge = index, Identifier(lambda: index) if index else None
            for held in self._held.values():
                if model != self._model_id():
                    held.described = self._describe(held.result.walk)
                self._decide(held)
            self.version += 1

    def _model_id(self) -> str | None:
        return model_id(self._index.header) if self._index else None

    def _describe(self, walk: Walk) -> Descriptions:
        return describe_walks([walk], self._index.model if self._index else None)

    def _decide(self, held: ReviewedPass) -> None:
        if self._judge:
            verdict = self._judge.verdict(held.described, held.track)
        else:
            verdict = Verdict(
                None, [], None, "the gallery cannot be read" if self.problem else "nobody is enrolled"
            )
        if verdict.match in held.rejected:
            verdict = verdict._replace(match=None, reason="it was rejected for this person")
        vars(held.result).update(verdict._asdict())
        held.enrolled = self._owners.get(held.digest)

    def groups(self) -> list[dict[str, Any]]:
        """Unnamed passes grouped by their walks, and then the others by name."""
        with self._lock:
            self.refresh()
            passes = [(replace(held), held.name, held.as_json()) for held in self._held.values()]
        # Only a new unnamed pass regroups, so that naming one group does not rearrange the others.
        # It compares every pair, and so has a lock of its own, which new passes do not wait for.
        with self._grouping:
            if any(name is None and held.serial not in self._labels for held, name, _ in passes):
                spans = [(held.recording, held.result.frames) for held, _, _ in passes]
                labels = groups_of([held.described for held, _, _ in passes], spans)
                self._labels = dict(zip((held.serial for held, _, _ in passes), labels, strict=True))
            found: dict[tuple[str, int], list[dict[str, Any]]] = {}
            for held, name, plain in passes:
                found.setdefault((name, 0) if name else ("", self._labels[held.serial]), []).append(plain)
        return [{"name": name or None, "passes": found[name, label]} for name, label in sorted(found)]

    def since(self, serial: int) -> tuple[list[dict[str, Any]], int]:
        """The passes that came after this `serial`, and the present one."""
        with self._lock:
            return [held.as_json() for held in self._held.values() if held.serial > serial], self.serial

    def people(self) -> list[dict[str, Any]]:
        """Everyone enrolled. `corrected` says whether a pass was rejected for them."""
        if not (self.gallery.path.exists() and self.gallery.people()):
            return []
        index, own = self.gallery.index(), defaultdict[str, list[Pass]](list)
        for entry in index.passes:
            own[entry.name].append(entry)
        return [
            {
                "name": name,
                "passes": len(passes),
                "clips": [clip._asdict() for clip in clips_of(passes)],
                "missing_directions": index.missing_directions(name),
                "corrected": name in index.header.get("floors", {}),
            }
            for name, passes in sorted(own.items())
        ]

    def picture(self, key: str) -> bytes:
        return self._chosen([key])[0].picture

    def _chosen(self, keys: Iterable[str]) -> list[ReviewedPass]:
        try:
            with self._lock:
                return [self._held[key] for key in dict.fromkeys(keys)]
        except KeyError:
            raise GoneError("A pass is no longer held: it was dismissed, or it grew too old.") from None

    def dismiss(self, keys: Iterable[str]) -> int:
        with self._lock:
            dismissed = [key for key in keys if self._held.pop(key, None)]
            if dismissed:
                self.version += 1
            return len(dismissed)

    def enroll(self, name: str, passes: Iterable[str] | Reading, force: bool = False) -> int:
        """Some held passes by their ids, or a whole clip. They are on disk once this returns."""
        given: Any = passes if isinstance(passes, Reading) else [one.result for one in self._chosen(passes)]
        added = self.gallery.enroll(name, given, force=force)
        self.refresh()
        return added

    def reject(self, name: str, keys: Iterable[str]) -> None:
        """With no passes, the person's corrections are undone."""
        name, chosen = checked_name(name), self._chosen(keys)
        self.gallery.reject(name, [held.result for held in chosen])
        with self._lock:
            for held in chosen:
                held.rejected.add(name)
            for held in () if chosen else self._held.values():
                held.rejected.discard(name)
            self._stamp = None  # another thread may have judged them before they were marked
            self.refresh()

    def rename(self, old: str, new: str, force: bool = False) -> int:
        old, new = checked_name(old), checked_name(new)
        renamed = self.gallery.rename(old, new, force=force)
        with self._lock:
            for held in self._held.values():
                held.rejected = {new if name == old else name for name in held.rejected}
            self.refresh()
        return renamed

    def forget(self, name: str, clip: str | None = None) -> int:
        """A whole person's pictures go too. `clip` is an id, and never a path."""
        name = checked_name(name)
        if clip is not None and clip not in [one.id for one in self.gallery.clips(name)]:
            raise FastgaitError(f"{name} has no clip with this id.")
        with self._lock:
            theirs = [key for key, held in self._held.items() if held.name == name]
        removed = self.gallery.forget(name, clip=clip)
        with self._lock:
            if clip is None:
                self.dismiss(theirs)
                for held in self._held.values():
                    held.rejected.discard(name)
            self.refresh()
        return removed
