"""Forget, rename and correct people. Each function edits a roster, which the caller then writes."""

import logging
from pathlib import Path

import numpy as np

from ..clips.reading import one_reading
from ..errors import FastgaitError, NeedsForceError
from ..sources.datasets import load_datasets
from ..store.gallery import Pass
from ..text import loosely
from ..walks.walk import Walk
from .index import namer_of
from .names import refuse_similar_name, rows_of
from .results import EnrolledClip
from .roster import Roster, describe_walks

ID_LENGTH = 8
# How far above a rejected pass's evidence a name then needs to be. More also stops that stranger's other
# passes, and costs the person more of their own.
_REJECTION_MARGIN = 1.5


def clips_of(passes: list[Pass]) -> list[EnrolledClip]:
    found: dict[str, EnrolledClip] = {}
    for entry in passes:
        clip = found.setdefault(entry.digest, EnrolledClip(entry.digest[:ID_LENGTH], entry.clip, []))
        clip.passes.append((entry.first_frame, entry.last_frame))
    return list(found.values())


def forget(roster: Roster, name: str, clip: str | None, keep_model: bool) -> int:
    rows = own = rows_of(name, roster.passes, roster.path)
    if clip is not None:
        digest = _digest_of(clip, name, [roster.passes[row] for row in own])
        rows = [row for row in own if roster.passes[row].digest == digest]
    if rows == own:
        roster.header["floors"] = _without(roster.header.get("floors", {}), name)
        if roster.model:
            _settle_model(roster, name, rows, keep_model)
    roster.remove(rows)
    return len(rows)


def _digest_of(clip: str, name: str, passes: list[Pass]) -> str:
    digests = {entry.digest for entry in passes if clip in (entry.digest[:ID_LENGTH], entry.clip)}
    if not digests and Path(clip).exists():
        digests = {one_reading(clip).digest()} & {entry.digest for entry in passes}
    if len(digests) != 1:
        raise FastgaitError(
            f"{name} has {'several clips' if digests else 'no clip'} called {clip}. "
            "Give the id that `fastgait list NAME` shows."
        )
    return digests.pop()


def _settle_model(roster: Roster, name: str, rows: list[int], keep_model: bool) -> None:
    """A model holds its training people, so it stays only if this person cannot well be one of them."""
    assert roster.model
    about, public = roster.header["model"], load_datasets()
    listed = loosely(name) in map(loosely, about.get("subjects", ()))
    known = listed or roster.model.pairs.was_trained_on(roster.descriptions().trained[rows]).any()
    if known and keep_model:
        raise FastgaitError(
            f"The model in {roster.path} seems to have been trained on {name}, so it cannot be kept. "
            "Leave out --keep-model, then train without them and give the new model with --model."
        )
    of_public_data = about.get("dataset", "") in public and public[about["dataset"]].url
    if known or not (keep_model or of_public_data):
        roster.use_model(None, roster.path)
        logging.getLogger("fastgait").warning(
            "The gallery's trained model %s %s, so it was dropped, and the built-in one is used. "
            "The model's own file is unchanged. To use a model again, give it with `enroll --model`.",
            "was trained on" if known else "may have been trained on",
            name,
        )


def rename(roster: Roster, old: str, new: str, force: bool) -> int:
    rows, others = rows_of(old, roster.passes, roster.path), set(roster.names.tolist()) - {old}
    if not force:
        if new in others:
            raise NeedsForceError(
                f"{new} is already enrolled. If {old} is the same person, use --force to merge them."
            )
        refuse_similar_name(new, others)
    held = {entry.key for entry in roster.passes if entry.name == new and new != old}
    for row in rows:
        roster.passes[row] = roster.passes[row]._replace(name=new)
    roster.remove([row for row in rows if roster.passes[row].key in held])
    floors = roster.header.get("floors", {})
    if old in floors:
        roster.header["floors"] = _without(floors, old) | {new: max(floors[old], floors.get(new, -np.inf))}
    return len(rows)


def reject(roster: Roster, name: str, walks: list[Walk]) -> None:
    """With no walks, the person's corrections are undone."""
    rows_of(name, roster.passes, roster.path)
    floors = roster.header.get("floors", {})
    if not walks:
        roster.header["floors"] = _without(floors, name)
        return
    namer = namer_of(roster, roster.descriptions())
    evidence = namer.most_evidence(describe_walks(walks, roster.model), name)
    roster.header["floors"] = floors | {name: max(evidence + _REJECTION_MARGIN, floors.get(name, -np.inf))}


def _without(floors: dict[str, float], name: str) -> dict[str, float]:
    return {other: floor for other, floor in floors.items() if other != name}
