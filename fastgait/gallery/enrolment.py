"""The passes that clips add to a gallery, and the mistakes that are refused on the way."""

from collections import Counter
from dataclasses import replace
from itertools import combinations
from pathlib import PurePath

import numpy as np

from ..clips.reading import Reading
from ..clips.segmenters import WORDS
from ..errors import FastgaitError, NeedsForceError
from ..recognition.descriptions import Descriptions
from ..recognition.grouping import clearly_different
from ..recognition.rule import default_rule
from ..sources.clips import Clip
from ..sources.layouts import subjects_in
from ..store.gallery import Pass
from ..text import storable
from ..video.causes import Cause
from ..walks.extract import SHORTEST_PASS_SECONDS
from ..walks.walk import Walk
from .index import namer_of
from .names import refuse_similar_name
from .passes import overlap
from .roster import NewPass, Roster
from .writing import STORED_TEMPLATES

_CLEAR_MATCH = 0.6  # a distance that no stranger reached in the rule's trials
_OTHER_CLOTHES = 0.5  # the difference in log brightness of a top over trousers, or in a top's own contrast


def new_passes(
    name: str, reading: Reading, walks: list[Walk], chosen: list[int] | None, force: bool
) -> list[NewPass]:
    """From the `chosen` ones of a clip's walks, or from all."""
    digest, label = reading.digest(), storable("/".join(PurePath(reading.name).parts[-3:]))
    found, spans = [], Counter[tuple[int, int]]()
    for index, walk in enumerate(walks):
        span = int(walk.numbers[0]), int(walk.numbers[-1])
        spans[span] += 1
        if walk.seconds >= SHORTEST_PASS_SECONDS and (chosen is None or index in chosen):
            looks = walk.is_side_view, walk.grey is not None
            entry = Pass(
                name,
                digest,
                *span,
                len(walk),
                *looks,
                label,
                walk.interval,
                walk.segmenter,
                twin=spans[span] - 1,
            )
            templates = {template.name: template.compute(walk) for template in STORED_TEMPLATES}
            found.append(NewPass(entry, replace(walk), templates, reading.name))
    if not found and chosen != []:
        raise FastgaitError(f"{reading.name}: {WORDS[Cause.TOO_SHORT]}.")
    if overlap((new.entry.first_frame, new.entry.last_frame) for new in found):
        raise FastgaitError(
            f"{reading.name}: several people walk at once, so it is unclear which is {name}. "
            "List them with `fastgait passes`, and choose with --pass."
        )
    if not force:
        _refuse_other_clothes(name, found)
    return found


def _refuse_other_clothes(name: str, found: list[NewPass]) -> None:
    clothes = [(new, _clothes(new.walk)) for new in found if new.walk.grey is not None]
    for (first, worn), (later, other) in combinations(clothes, 2):
        if np.abs(worn - other).max() > _OTHER_CLOTHES:
            raise NeedsForceError(
                f"{first.clip}: the walkers at frames {first.entry.first_frame} and "
                f"{later.entry.first_frame} are dressed differently, so they may be two people. "
                f"Choose with --pass, or use --force if both are {name}."
            )


def _clothes(walk: Walk) -> np.ndarray:
    """Only ever a reason to refuse a clip. No name rests on it, and it is not kept."""
    assert walk.grey is not None
    parts = (walk.grey[:, rows][walk.silhouettes[:, rows] > 250] for rows in (slice(24, 60), slice(76, 112)))
    top, trousers = (np.log(np.percentile(part if part.size else [0], [20, 50, 80]) + 25) for part in parts)
    return np.array([top[1] - trousers[1], top[2] - top[0]])


def refuse_several_subjects(readings: list[Reading]) -> None:
    places = [reading.source.places for reading in readings if isinstance(reading.source, Clip)]
    if len(subjects := subjects_in(places)) > 1:
        raise NeedsForceError(
            f"The clips' paths name {len(subjects)} subjects of a data set. Enrol each alone, or use --force."
        )


def refuse_mistakes(name: str, roster: Roster) -> None:
    """For a roster to which the passes have been added."""
    earlier = roster.passes[: len(roster.kept)]
    refuse_similar_name(name, {entry.name for entry in earlier})
    described = roster.descriptions()
    added, owners = described[len(earlier) :], {entry.key: entry.name for entry in earlier}
    matches = [None] * len(added) if not earlier else _clear_matches(roster, described[: len(earlier)], added)
    for new, match in zip(roster.added, matches, strict=True):
        if (other := owners.get(new.entry.key, match)) not in (None, name):
            raise NeedsForceError(
                f"{new.clip}: this walk clearly matches {other}, who is already enrolled. "
                f"Nothing was added. If it is {name}, use --force."
            )
    # The passes of one video have already been held to the same clothes.
    digests = np.array([new.entry.digest for new in roster.added])
    one_video = (digests[:, None] == digests) & np.array([new.entry.grey for new in roster.added])
    if pair := clearly_different(added, default_rule(), one_video):
        first, second = (
            f"{roster.added[index].clip} at frame {roster.added[index].entry.first_frame}" for index in pair
        )
        raise NeedsForceError(
            f"{first} and {second} show different people, to judge by their walks. Nothing was added. "
            f"Choose with --pass, or use --force if both are {name}."
        )


def _clear_matches(roster: Roster, earlier: Descriptions, added: Descriptions) -> list[str | None]:
    return [verdict.match for verdict in namer_of(roster, earlier).decide(added, _CLEAR_MATCH, 1)]
