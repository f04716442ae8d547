"""Enrol consenting people from their clips, and put names to new clips."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..clips.reading import Clips, Reading, listed, one_reading, readings
from ..clips.segmenters import Choice, SegmenterChoice, default_segmenter
from ..clips.watching import Watch
from ..errors import FastgaitError
from ..recognition.calibration import Calibration
from ..settings import BACKGROUND, BUILTIN, DEFAULT_GALLERY, FRAME_RATE, GALLERY_SETTINGS, PERSON, PathLike
from ..sources.addresses import is_address
from ..store.container import stamp_of
from ..store.gallery import Pass
from ..store.migration import open_gallery
from ..store.trained import read_model
from ..walks.walk import Walk
from . import calibrating, editing
from .enrolment import new_passes, refuse_mistakes, refuse_several_subjects
from .identifying import Identifier
from .index import Index, other_method
from .names import checked_name, rows_of
from .passes import FoundPass, PassChoice, chosen_walks
from .results import EnrolledClip, Identification
from .roster import Roster
from .writing import bring_up_to_date, changing, write

Results = Identification | FoundPass | Iterable[Identification | FoundPass]


class Gallery:
    """The people enrolled in one file. Each call sees it as it then is. Threads and processes may share it.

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
        self._remembered: Index | None = None
        self._indexing = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    def _current_index(self) -> Index | None:
        index = self._remembered
        return index if index and self.path.exists() and index.stamp == stamp_of(self.path) else None

    def _passes(self) -> list[Pass]:
        if index := self._current_index():
            return index.passes
        with open_gallery(self.path) as file:
            passes, outdated = file.passes, file.outdated
        if outdated:
            bring_up_to_date(self.path)
        return passes

    def index(self) -> Index:
        """It is kept from call to call, until the file changes."""
        with self._indexing:
            if not (index := self._current_index()):
                self._remembered = None  # its memory is freed before the next is read
                index = self._remembered = Index(self.path)
            return index

    def people(self) -> dict[str, int]:
        """Each name, with its number of passes."""
        return dict(sorted(Counter(entry.name for entry in self._passes()).items()))

    def clips(self, name: str) -> list[EnrolledClip]:
        """The clips that someone is enrolled from, as (id, the end of the path, each pass's frames).

        Args:
            name: whose.

        Example:
            first, *others = gallery.clips("ana")
        """
        passes = self._passes()
        return editing.clips_of([passes[row] for row in rows_of(checked_name(name), passes, self.path)])

    def missing_directions(self, name: str) -> list[str]:
        """The directions in which someone has not been enrolled walking. They are named less often in those.

        Args:
            name: whose.

        Example:
            print(gallery.missing_directions("ana"))
        """
        rows_of(name := checked_name(name), self._passes(), self.path)
        return self.index().missing_directions(name)

    def enroll(
        self,
        name: str,
        clips: Clips | Results,
        *,
        passes: PassChoice | Iterable[PassChoice] = (),
        groups: int | Iterable[int] = (),
        empty_scene: PathLike | None = None,
        frame_rate: float = FRAME_RATE,
        segmenter: SegmenterChoice = None,
        model: PathLike | None = None,
        force: bool = False,
    ) -> int:
        """Add the passes in some clips, and count the new ones. If a clip fails, none is added.

        Args:
            name: any text, up to 1,000 characters.
            clips: one or several, or results of `identify`, `watch` or `passes`.
            passes: only these of one clip, each a number or a time such as "12.5s" or "1:23".
            groups: only these groups, as `passes` numbers them for the same clips.
            empty_scene, frame_rate, segmenter: as in `read_walks`.
            model: a file from `train`, of which the gallery keeps a copy; or "builtin", to drop that copy.
            force: accept passes that clearly show different people or someone else in the gallery, or a name
                that differs from another only in letter case.

        Example:
            gallery.enroll("ana", ["walk1.mp4", "walk2.mp4"])
        """
        stored = None if model is None or str(model) == BUILTIN else read_model(Path(model))
        if (passes or groups) and self.segmenter_choice(segmenter).notice:
            raise FastgaitError(
                f"{self.path} and `fastgait passes` choose different segmenters, which number passes "
                "differently. Give the same --segmenter to both commands."
            )
        name, read = checked_name(name), self._read(clips, empty_scene, frame_rate, segmenter)
        if not read:
            raise FastgaitError(f"No clip of {name} was given.")
        chosen = _chosen(read, passes, groups)
        found = {
            new.entry.key: new
            for clip, own in zip(read, chosen, strict=True)
            for new in new_passes(name, *clip, own, force)
        }
        if not force:
            refuse_several_subjects(
                [reading for (reading, _), own in zip(read, chosen, strict=True) if own != []]
            )
        with changing(self.path, may_be_new=True) as roster:
            held = {entry.key for entry in roster.passes if entry.name == name}
            roster.add([new for key, new in found.items() if key not in held])
            changes_model = model is not None and (stored and stored.about) != roster.header.get("model")
            if model is not None and changes_model:
                roster.use_model(stored, Path(model))
            if roster.added and not force:
                refuse_mistakes(name, roster)
            if roster.added or changes_model:
                write(roster)
        return len(roster.added)

    def _read(
        self,
        clips: Clips | Results,
        empty_scene: PathLike | None,
        frame_rate: float,
        segmenter: SegmenterChoice,
    ) -> list[tuple[Reading, list[Walk]]]:
        """Each clip, with its walks in order."""
        given: Any = [clips] if isinstance(clips, Identification | FoundPass) else clips
        given = list(given) if isinstance(given, Iterator) and not hasattr(given, "read") else given
        if isinstance(given, Reading):
            sources: Iterable[Reading] = [given]
        elif isinstance(given, list | tuple) and all(
            isinstance(one, Identification | FoundPass) for one in given
        ):
            sources = (Reading(result.clip, result.walk) for result in given)
        else:
            sources = readings(given, empty_scene, frame_rate, self.segmenter_choice(segmenter))
        found = []
        for reading in sources:
            reading.digest()  # a stream has none, and is refused before it is waited for
            found.append((reading, sorted(self._walks(reading), key=lambda walk: walk.numbers[0])))
        return found

    def segmenter_choice(self, segmenter: SegmenterChoice) -> Choice:
        """Figures from two segmenters match less well, so a gallery that has only one's goes on with it."""
        used: set[str] = set()
        if segmenter is None and self.path.exists():
            used = {entry.segmenter for entry in self._passes()} - {""}
        if used == {BACKGROUND} and default_segmenter() == PERSON:
            notice = "This gallery uses the background segmenter. To change, enrol with `--segmenter`."
            return Choice(BACKGROUND, notice=notice)
        if PERSON in used and default_segmenter() != PERSON:
            notice = "This gallery needs the person segmenter. Run `fastgait models install`."
            return Choice(BACKGROUND, notice=notice)
        return Choice(segmenter)

    def _walks(self, reading: Reading) -> Iterator[Walk]:
        yield from reading.walks(GALLERY_SETTINGS)
        self.skipped += reading.skipped

    def forget(self, name: str, *, clip: PathLike | None = None, keep_model: bool = False) -> int:
        """Remove a person from the file's bytes, and count the passes removed.

        A trained model that may hold them goes too, and the built-in one takes its place.

        Args:
            name: whom.
            clip: remove only this one: an id or a path as `clips` lists them, or the clip's own file.
            keep_model: you know that the gallery's model was not trained on them.

        Example:
            gallery.forget("ana", clip="walk2.mp4")
        """
        name = checked_name(name)
        with changing(self.path) as roster:
            removed = editing.forget(roster, name, None if clip is None else str(clip), keep_model)
            write(roster)
        self._remembered = None
        return removed

    def rename(self, old: str, new: str, *, force: bool = False) -> int:
        """Give a person another name, and count their passes.

        Args:
            old, new: the names.
            force: if `new` is enrolled already, merge the two.

        Example:
            gallery.rename("ana", "Ana B")
            gallery.rename("Ana B", "ana")
        """
        old, new = checked_name(old), checked_name(new)
        with changing(self.path) as roster:
            renamed = editing.rename(roster, old, new, force)
            write(roster)
        return renamed

    def reject(
        self,
        name: str,
        clips: Clips | Results,
        *,
        passes: PassChoice | Iterable[PassChoice] = (),
        empty_scene: PathLike | None = None,
        frame_rate: float = FRAME_RATE,
        segmenter: SegmenterChoice = None,
    ) -> None:
        """Say "that was not them". The name then needs more evidence than those passes gave.

        The gallery keeps one number for the person, and nothing of the passes.

        Args:
            name: who it was not.
            clips: results of `identify` or `watch`, or clips. An empty list undoes the person's corrections.
            passes, empty_scene, frame_rate, segmenter: as in `enroll`.

        Example:
            gallery.reject("ana", "casia-b/003/nm-01")
        """
        name, read = checked_name(name), self._read(clips, empty_scene, frame_rate, segmenter)
        walks = [
            walk
            for (_, walks), own in zip(read, _chosen(read, passes, ()), strict=True)
            for index, walk in enumerate(walks)
            if own is None or index in own
        ]
        with changing(self.path) as roster:
            editing.reject(roster, name, walks)
            write(roster)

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
            method: another than the gallery's own, "anyview". It names nobody without a threshold.
            threshold: default: the one that `calibrate` stored, or else 1.
            top: how many candidates to list.
            empty_scene, frame_rate, segmenter: as in `read_walks`.
            annotate: an .mp4 file in which to write the one clip, with outlines and names.

        Example:
            print(gallery.identify("unknown.mp4")[0].match)
        """
        sources = listed(clips)
        if any(map(is_address, sources)):
            raise FastgaitError("A camera never ends, so `identify` would never return. Use `Gallery.watch`.")
        results = self.watch(
            sources,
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
        cameras: str | Sequence[str] = (),
        verify: bool = True,
        on_error: Callable[[FastgaitError], None] | None = None,
    ) -> Iterator[Identification]:
        """Yield each `Identification` as soon as its pass ends, from the gallery as it is then.

        [Cameras](cameras.md) are read all at once, until you leave the loop.

        Args:
            clips: may also be cameras' addresses, as text, or a stream such as `sys.stdin.buffer`.
            method, threshold, top, empty_scene, frame_rate, segmenter, annotate: as in `identify`.
            cameras: a name for each address, in order. Default: the address, without its secrets.
            verify: False accepts any certificate from an rtsps or https camera, such as a self-signed one.
            on_error: is handed each clip that fails, and each camera whose first connection does. The
                others go on.

        Example:
            for result in gallery.watch("unknown.mp4"):
                print(result.seconds, result.match or result.reason)
        """
        identifier = Identifier(self.index, other_method(method), threshold, top)
        self.index()
        sources, choice = listed(clips), self.segmenter_choice(segmenter)
        if annotate is not None:
            if cameras or any(map(is_address, sources)):
                raise FastgaitError("A camera cannot be annotated. Record a clip, and annotate that.")
            given = sources[0] if len(sources) == 1 else sources
            reading = one_reading(given, empty_scene, frame_rate, replace(choice, for_drawing=True))
            yield from self._annotated(reading, identifier, Path(annotate))
            return
        watch = Watch(
            sources,
            cameras=cameras,
            settings=GALLERY_SETTINGS,
            empty_scene=empty_scene,
            frame_rate=frame_rate,
            segmenter=choice,
            verify=verify,
            on_error=on_error,
        )
        watch.skipped = self.skipped
        try:
            for seen in watch:
                try:
                    yield identifier.of_pass(seen)
                except FastgaitError as error:
                    if not on_error:
                        raise
                    on_error(error)
        finally:
            watch.stop()

    def _annotated(self, reading: Reading, identifier: Identifier, out: Path) -> Iterator[Identification]:
        from .annotation import annotating

        with annotating(out, reading.name) as annotator:
            reading.watch = annotator.see
            for walk in self._walks(reading):
                result = identifier(reading.name, walk, walk.track)
                annotator.label(result.match, result.boxes)
                yield result

    def calibrate(
        self,
        strangers: Clips = (),
        *,
        method: str | None = None,
        store: float | Literal["suggested", "default"] | None = None,
        empty_scene: PathLike | None = None,
        frame_rate: float = FRAME_RATE,
        segmenter: SegmenterChoice = None,
    ) -> Calibration:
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
        other = other_method(method)
        self.index()
        sources = readings(strangers, empty_scene, frame_rate, self.segmenter_choice(segmenter))
        walks = [replace(walk) for reading in sources for walk in self._walks(reading)]
        with open_gallery(self.path) as file:
            roster = Roster(self.path, file)
            if other:
                found = calibrating.by_method(roster, other, walks, store is None)
            else:
                found = calibrating.by_rule(roster, walks, store is None)
        if store == "suggested" and found.suggested is None:
            raise FastgaitError(f"No threshold was stored. {found.notes()[0]}")
        if store is not None:
            found.stored = (
                None if store == "default" else found.suggested if store == "suggested" else float(store)
            )
            with changing(self.path) as roster:
                calibrating.store(roster, other, found.stored)
                write(roster)
        return found


def _chosen(
    read: list[tuple[Reading, list[Walk]]],
    passes: PassChoice | Iterable[PassChoice],
    groups: int | Iterable[int],
) -> list[list[int]] | list[None]:
    """For each clip, which walks were chosen, or None for all."""
    passes = list(passes) if isinstance(passes, Iterable) and not isinstance(passes, str) else [passes]
    groups = list(groups) if isinstance(groups, Iterable) else [groups]
    return chosen_walks(read, passes, groups) if passes or groups else [None] * len(read)
