"""The passes that a clip adds to a gallery, and the mistakes that are refused on the way."""

import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from pathlib import PurePath

import numpy as np

from ..clips.reading import Reading
from ..clips.segmenters import WORDS
from ..errors import FastgaitError
from ..methods.registry import DEFAULT_METHODS, templates_for
from ..recognition import naming
from ..recognition.recogniser import Recogniser
from ..store.gallery import Pass
from ..text import loosely, storable
from ..video.causes import Cause
from ..walks.extract import SHORTEST_PASS_SECONDS
from ..walks.walk import Walk
from .roster import Roster, Sighting, as_probes

_LONGEST_NAME = 1000
_OTHER_CLOTHES = 0.5  # the difference in log brightness of a top over trousers, or in a top's own contrast


def sightings_of(name: str, reading: Reading, walks: Iterable[Walk], force: bool) -> list[Sighting]:
    digest, label = reading.digest(), storable("/".join(PurePath(reading.name).parts[-3:]))
    sightings = []
    for walk in walks:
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
            templates = {template.name: template.compute(walk) for template in templates_for(DEFAULT_METHODS)}
            sightings.append(Sighting(entry, replace(walk), templates))
    if not sightings:
        raise FastgaitError(f"{reading.name}: {WORDS[Cause.TOO_SHORT]}.")
    sightings.sort(key=lambda sighting: sighting.entry)
    if any(later.entry.first_frame <= first.entry.last_frame for first, later in combinations(sightings, 2)):
        raise FastgaitError(
            f"{reading.name}: several people walk at once, so it is unclear which is {name}. Film them alone."
        )
    clothes = [
        (new.entry, _clothes(new.walk)) for new in sightings if new.walk.grey is not None and not force
    ]
    for (first, worn), (later, other) in combinations(clothes, 2):
        if np.abs(worn - other).max() > _OTHER_CLOTHES:
            raise FastgaitError(
                f"{reading.name}: the walkers at frames {first.first_frame} and {later.first_frame} are "
                "dressed differently, "
                f"so they may be two people. Trim the clip, or use --force if both are {name}."
            )
    return sightings


def _clothes(walk: Walk) -> np.ndarray:
    """Only ever a reason to refuse a clip. No name rests on it, and it is not kept."""
    assert walk.grey is not None
    parts = (walk.grey[:, rows][walk.silhouettes[:, rows] > 250] for rows in (slice(24, 60), slice(76, 112)))
    top, trousers = (np.log(np.percentile(part if part.size else [0], [20, 50, 80]) + 25) for part in parts)
    return np.array([top[1] - trousers[1], top[2] - top[0]])


def refuse_mistakes(
    name: str, added: list[tuple[str, Sighting]], roster: Roster, recogniser: Recogniser | None
) -> None:
    if similar := similar_name(name, roster.passes):
        raise FastgaitError(
            f"{similar} is already enrolled, and {name} differs only in letter case or spacing. "
            f"Write {similar}, or use --force if this is another person."
        )
    owners = {entry.key: entry.name for entry in roster.passes}
    for clip, new in added:
        other = owners.get(new.entry.key)
        if recogniser and not other:
            probe = as_probes(roster.method, [new.walk])
            other = recogniser.decide(probe, [new.walk.seconds], naming.CLEAR_MATCH)[0].match
        if other not in (None, name):
            raise FastgaitError(
                f"{clip}: this walk clearly matches {other}, who is already enrolled. "
                f"Nothing was added. If it is {name}, use --force."
            )


def similar_name(name: str, passes: list[Pass]) -> str | None:
    names = {entry.name for entry in passes}
    return (
        None
        if name in names
        else min((other for other in names if loosely(other) == loosely(name)), default=None)
    )


def checked_name(name: str) -> str:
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
