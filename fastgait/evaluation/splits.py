"""Apply a protocol to a table of labels: which are fitted on, which are the gallery, which are probes."""

import re
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from ..sources.clips import natural_order, same_view
from ..sources.datasets import Dataset, Protocol

Rows = NDArray[np.intp]
Texts = NDArray[np.str_]
_TRAINING_ROLES = "train", "training"


@dataclass
class Labels:
    """One row for each sequence. `origin` names the table in messages."""

    origin: str
    subjects: Texts
    takes: Texts
    views: Texts
    roles: Texts
    passes: Rows
    usable: NDArray[np.bool_]
    digests: Texts


@dataclass
class Split:
    """Row numbers in the cache. `train` and `galleries` hold only rows that have templates."""

    name: str
    protocol: Protocol
    train: Rows
    galleries: dict[str, Rows]  # by view
    probes: Rows
    probe_sets: dict[str, NDArray[np.bool_]]  # the probes in each; sets may overlap
    subjects: Texts  # of every row in the cache, as are the next two
    views: Texts
    usable: NDArray[np.bool_]
    copies: int  # probes left out for being byte copies of other walks

    @property
    def set_names(self) -> list[str]:
        return list(self.probe_sets)


def among(subjects: Texts, selection: str) -> NDArray[np.bool_]:
    """Which subjects a list of names and ranges such as "001-062,ana" picks."""
    names, rows = np.unique(subjects, return_inverse=True)
    numbers = np.array([int(name) if name.isdecimal() and len(name) < 19 else -1 for name in names.tolist()])
    picked = np.zeros(len(names), bool)
    for item in map(str.strip, selection.split(",")):
        picked |= names == item
        if match := re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", item):
            picked |= (numbers >= int(match[1])) & (numbers <= int(match[2] or match[1]))
    return picked[rows]


def split(labels: Labels, dataset: Dataset, name: str, view: str | None, counted: str | None) -> Split:
    if name not in dataset.protocols:
        raise FastgaitError(
            f"{dataset.name} has no protocol {name!r}. Choose from: {', '.join(dataset.protocols)}."
        )
    protocol = dataset.protocols[name]
    subjects, views, usable = labels.subjects, labels.views, labels.usable
    enrolled, sets = _roles(labels, protocol)
    scored = _views(sorted(set(views.tolist())), view, dataset, protocol.cross_view)
    in_view = np.isin(views, scored)
    training = among(subjects, protocol.train) if protocol.train else np.zeros_like(usable)
    training |= np.isin(labels.roles, _TRAINING_ROLES)
    gallery = in_view & usable & ~training & enrolled
    probes = in_view & ~training & ~enrolled & np.any([np.zeros_like(usable), *sets.values()], axis=0)
    train = in_view & usable & training if protocol.train or training.any() else gallery
    copies = _copies(labels, gallery | train, probes, sets)
    probes &= ~copies
    wanted = protocol.gallery if isinstance(protocol.gallery, str) else ", ".join(protocol.gallery)
    if not gallery.any():
        outside = f" of subjects outside {protocol.train}" if protocol.train else ""
        raise FastgaitError(
            f"The gallery is empty: {labels.origin} has no usable walks{outside} for it ({wanted}). "
            "Add them with build-cache."
        )
    if not train.any():
        raise FastgaitError(
            f"{name} fits on subjects {protocol.train or 'with the role train'}, "
            f"and {labels.origin} has none. "
            "Add them with build-cache."
        )
    if not probes.any():
        raise FastgaitError(
            f"{labels.origin} has no probes: every walk is in the gallery ({wanted}). Add more walks."
        )
    if counted:
        probes &= among(subjects, counted)
        if not probes.any():
            raise FastgaitError(
                f"No probe belongs to the subjects {counted!r}. Give names or ranges, such as 063-124."
            )
    galleries = {key: rows for key in scored if (rows := np.flatnonzero(gallery & (views == key))).size}
    return Split(
        name,
        protocol,
        np.flatnonzero(train),
        galleries,
        np.flatnonzero(probes),
        {name: members[probes] for name, members in sets.items() if members[probes].any()},
        subjects,
        views,
        usable,
        int(copies.sum()),
    )


def _views(cached: list[str], view: str | None, dataset: Dataset, cross_view: bool) -> list[str]:
    listed = ", ".join(key or "(unnamed)" for key in cached)
    if cross_view:
        if view is not None or len(cached) < 2:
            raise FastgaitError(
                f"A cross-view protocol takes no --view and needs two views or more; the cache has {listed}."
            )
        return cached
    if view is None and len(cached) == 1:
        return cached
    for key in cached:
        if same_view(key, dataset.side_view if view is None else view):
            return [key]
    missing = "No side view is" if view is None else f"View {view} is not"
    raise FastgaitError(f"{missing} in the cache. Choose with --view: {listed}.")


def _copies(
    labels: Labels, fitted: NDArray[np.bool_], probes: NDArray[np.bool_], sets: dict[str, NDArray[np.bool_]]
) -> NDArray[np.bool_]:
    """Probes that repeat a walk that is enrolled or fitted on, or a probe of the same sets and view."""
    walks = list(zip(labels.digests.tolist(), labels.passes.tolist(), strict=True))
    known, seen = {walks[row] for row in np.flatnonzero(fitted)}, set()
    copies = np.zeros_like(probes)
    for row in np.flatnonzero(probes & labels.usable & (labels.digests != "")):
        probe = (
            walks[row],
            labels.subjects[row],
            labels.views[row],
            *(members[row] for members in sets.values()),
        )
        copies[row] = walks[row] in known or probe in seen
        seen.add(probe)
    return copies


def _roles(labels: Labels, protocol: Protocol) -> tuple[NDArray[np.bool_], dict[str, NDArray[np.bool_]]]:
    """Which rows are in the gallery, and which belong to each probe set."""
    if given := set(labels.roles.tolist()) - {"", *_TRAINING_ROLES}:
        return labels.roles == "gallery", {name: labels.roles == name for name in sorted(given - {"gallery"})}
    walks = list(zip(labels.takes.tolist(), labels.passes.tolist(), strict=True))

    def fitting(patterns: list[str]) -> NDArray[np.bool_]:
        fits = {
            (take, number): any(
                fnmatchcase(f"{take}#{number}" if "#" in pattern else take, pattern) for pattern in patterns
            )
            for take, number in set(walks)
        }
        return np.array([fits[walk] for walk in walks])

    sets = {name: fitting(patterns) for name, patterns in protocol.probes.items()}
    if isinstance(protocol.gallery, list):
        return fitting(protocol.gallery), sets
    people, enrolled = defaultdict(list), np.zeros(len(walks), bool)
    for row, person in enumerate(zip(labels.subjects.tolist(), labels.views.tolist(), strict=True)):
        people[person].append(row)
    for rows in people.values():
        # Passes of one video share a scene, so they are split only if that video is all there is.
        by_take = len({walks[row][0] for row in rows}) > 1
        units = {row: walks[row][0] if by_take else str(walks[row][1]) for row in rows}
        ordered = sorted(set(units.values()), key=natural_order)
        chosen = set(ordered[: 1 if protocol.gallery == "first" else (len(ordered) + 1) // 2])
        enrolled[rows] = [units[row] in chosen for row in rows]
    return enrolled, sets
