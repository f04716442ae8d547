"""Decide which of the names in users' own trees and manifests are one person."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath

from ..text import loosely, one_spelling

log = logging.getLogger("fastgait")
# Every collection numbers its people from 1, so such a name means something only within its root.
_NUMBERED = re.compile(r"(s|p|id|sub|subj|subject|person|user|participant)?[-_ ]?\d+")
_PARTS_OF_ONE_SET = re.compile(r"(gallery|probes?|quer(y|ies)|train(ing)?|test(ing)?|val(idation)?)")


def settle_subjects(
    named: Iterable[tuple[str, str]], linked: Iterable[tuple[str, str]], same_people: bool
) -> list[tuple[str, str, str]]:
    """(root, name as written, name to use), for each (root, name) that must change.

    `linked` are pairs of roots that hold a clip in common, and so are no strangers to each other.
    """
    family: dict[str, str] = {}
    for first, second in sorted(linked):
        family[second] = family.get(first, first)
    groups = defaultdict(list)
    for root, name in sorted(named):
        groups[loosely(name)].append((root, name))
    changes, parted = [], []
    for key, group in groups.items():
        spellings = sorted({one_spelling(name) for _, name in group})
        if spellings[1:]:
            log.warning(
                "%s differ only in letter case, and are taken as one person.", " and ".join(spellings)
            )
        homes = {root: _home(family.get(root, root)) for root, _ in group}
        apart = not same_people and len(set(homes.values())) > 1 and _NUMBERED.fullmatch(key)
        if apart:
            parted.append(spellings[0])
        for root, name in group:
            final = f"{_shortest(homes[root], set(homes.values()))}/{spellings[0]}" if apart else spellings[0]
            if final != name:
                changes.append((root, name, final))
    if parted:
        log.warning(
            "Several roots hold a subject %s, so each is named after its root. If they are one person, "
            "add --same-people.",
            parted[0],
        )
    return changes


def are_strangers(name: str, root: str, other: str) -> bool:
    """Whether one name under two roots that share no clip means two people."""
    return bool(_NUMBERED.fullmatch(loosely(name))) and _home(root) != _home(other)


def _home(root: str) -> str:
    """`set/gallery` and `set/probe` are parts of `set`, and sibling roots may themselves be its subjects."""
    path = PurePath(root)
    stem = path.name.partition(".")[0].lower()
    return str(path.parent) if _PARTS_OF_ONE_SET.fullmatch(stem) or _NUMBERED.fullmatch(stem) else root


def _shortest(home: str, homes: set[str]) -> str:
    """As much of the end of a root's path as tells it from the others."""
    parts = PurePath(home).parts
    for length in range(1, len(parts)):
        if sum(PurePath(other).parts[-length:] == parts[-length:] for other in homes) == 1:
            return "/".join(parts[-length:])
    return home
