"""One state of a gallery's file, ready to name passes. Threads may share it."""

import functools
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import FastgaitError
from ..methods import anyview
from ..methods.method import Method
from ..methods.registry import METHODS
from ..recognition import naming
from ..recognition.descriptions import Descriptions
from ..recognition.naming import Namer, Verdict
from ..recognition.recogniser import Recogniser
from ..recognition.rule import default_rule
from ..recognition.samples import Samples
from ..settings import GALLERY_SETTINGS
from ..store.headers import GalleryHeader
from ..store.migration import open_gallery
from ..text import counted
from ..walks.walk import Walk
from .results import DIRECTIONS, direction_of
from .roster import Roster, as_probes
from .writing import bring_up_to_date

log = logging.getLogger("fastgait")


class Index:
    def __init__(self, path: Path) -> None:
        with _up_to_date(path) as roster:
            if not (roster.passes and roster.file):
                raise FastgaitError(f"{path} is empty. Add someone with `fastgait enroll NAME CLIP`.")
            self.path, self.stamp, self.passes = path, roster.file.stamp, roster.passes
            self.header, self.model = roster.header, roster.model
            self.namer = namer_of(roster, roster.descriptions())
        self._recognisers: dict[Any, Recogniser] = {}
        self._fitting = threading.Lock()

    def missing_directions(self, name: str) -> list[str]:
        held = set(map(direction_of, self.namer.views_of(name).tolist()))
        return [direction for direction in DIRECTIONS if direction not in held]

    def by_rule(self, track: Descriptions, threshold: float | None, top: int) -> Verdict:
        """On the last pass of a track."""
        return self.namer.decide_track(
            track, rule_threshold(self.header) if threshold is None else threshold, top
        )

    def by_method(self, method: Method, walk: Walk, threshold: float | None, top: int) -> Verdict:
        grey = walk.grey is not None
        key = method, signatures(method), grey and method.uses_grey
        with self._fitting:
            if key not in self._recognisers:
                with open_gallery(self.path) as file:
                    samples = comparable(Roster(self.path, file), method, grey)
                    self._recognisers[key] = Recogniser(method).fit(samples).enrol(samples)
        recogniser = self._recognisers[key]
        (distances,) = recogniser.compare(as_probes(method, [walk]))
        threshold = method_threshold(self.header, method) if threshold is None else threshold
        return naming.by_distance(recogniser.owners, distances, walk.seconds, threshold, top)


@contextmanager
def _up_to_date(path: Path) -> Iterator[Roster]:
    with open_gallery(path) as file:
        if not file.outdated and (roster := Roster(path, file)).is_described:
            yield roster
            return
    bring_up_to_date(path)
    with open_gallery(path) as file:
        yield Roster(path, file)


def namer_of(roster: Roster, passes: Descriptions) -> Namer:
    """For the descriptions of the roster's first passes."""
    return Namer(passes, roster.names[: len(passes)], roster.model, floors=roster.header.get("floors", {}))


def other_method(name: str | None) -> Method | None:
    """None stands for the gallery's own, under the naming rule."""
    usable = [name for name, method in METHODS.items() if method.parts]
    if name is not None and name not in usable:
        raise FastgaitError(f"A gallery cannot match by {name!r}. Choose from: {', '.join(usable)}.")
    return None if name is None or name == anyview.METHOD.name else METHODS[name]


def rule_threshold(header: GalleryHeader) -> float:
    """One that was stored under another version of the rule may still tighten it, but never loosen it."""
    stored = header.get("naming")
    if stored is None or stored["threshold"] is None:
        return naming.THRESHOLD
    if stored["rule"] == default_rule().version:
        return float(stored["threshold"])
    threshold = min(float(stored["threshold"]), naming.THRESHOLD)
    _warn_once(
        f"The stored threshold is of another naming rule, so {threshold:g} is used. Run `fastgait calibrate`."
    )
    return threshold


@functools.cache
def _warn_once(message: str) -> None:
    log.warning(message)


def signatures(method: Method) -> str:
    return " ".join(part.template.identity(GALLERY_SETTINGS) for part in method.parts)


def method_threshold(header: GalleryHeader, method: Method) -> float | None:
    threshold, stored = header.get("thresholds", {}).get(method.name, (None, ""))
    versions = product(*((part.template, *part.template.stand_ins) for part in method.parts))
    serving = (" ".join(template.identity(GALLERY_SETTINGS) for template in each) for each in versions)
    if threshold is not None and not (
        stored in serving or method.parts[0].template.takes_threshold_of(stored)
    ):
        raise FastgaitError(
            f"{method.name} has changed since its threshold was stored, or is your own and has no version. "
            "Give a threshold, or run `fastgait calibrate --store default` and calibrate again."
        )
    return None if threshold is None else float(threshold)


def comparable(roster: Roster, method: Method, grey: bool) -> Samples:
    """The passes that this method can compare a walk with."""
    samples = roster.samples(method)
    if absent := set(roster.names.tolist()) - set(samples.people.tolist()):
        cause = f"{method.name}'s templates cannot be made for {counted(len(absent), 'person', 'people')}"
        if not len(samples):
            raise FastgaitError(f"{roster.path}: {cause}. Leave out --method, or enrol them again.")
        log.warning("%s, such as %s. They are left out until they are enrolled again.", cause, min(absent))
    if method.uses_grey:
        samples = samples[np.array([roster.passes[row].grey == grey for row in samples.rows])]
        if not len(samples):
            raise FastgaitError(
                f"{roster.path}: {method.name} cannot compare grey figures from video with bare silhouettes."
            )
    return samples
