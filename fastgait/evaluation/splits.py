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


@dataclass
class Split:
    """Row numbers in the cache. `train` and `galleries` hold only rows that have templates."""

    name: str
    protocol: Protocol
    train: Rows
    galleries: dict[str, Rows]  # by view
    probes: Rows
    probe_sets: Texts  # the set that each probe belongs to
    subjects: Texts  # of every row in the cache, as are the next two
    views: Texts
    usable: NDArray[np.bool_]

    @property
    def set_names(self) -> list[str]:
        present = set(self.probe_sets.tolist())
        return [name for name in self.protocol.probes if name in present] + sorted(
            present - set(self.protocol.probes)
        )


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
    roles = _roles(labels, protocol)
    scored = _views(sorted(set(views.tolist())), view, dataset, protocol.cross_view)
    in_view = np.isin(views, scored)
    training = among(subjects, protocol.train) if protocol.train else np.zeros_like(usable)
    gallery = in_view & usable & ~training & (roles == "gallery")
    probes = in_view & ~training & (roles != "gallery") & (roles != "")
    train = in_view & usable & training if protocol.train else gallery
    wanted = protocol.gallery if isinstance(protocol.gallery, str) else ", ".join(protocol.gallery)
    if not gallery.any():
        outside = f" of subjects outside {protocol.train}" if protocol.train else ""
        raise FastgaitError(
            f"The gallery is empty: {labels.origin} has no usable walks{outside} for it ({wanted}). "
            "Add them with build-cache."
        )
    if not train.any():
        raise FastgaitError(
            f"{name} fits on subjects {protocol.train}, and {labels.origin} has none. "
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
        roles[probes],
        subjects,
        views,
        usable,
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


def _roles(labels: Labels, protocol: Protocol) -> Texts:
    """For each row: "gallery", a probe set's name, or "" if the protocol leaves it out."""
    given = labels.roles
    if (given != "").any():
        return given
    walks = list(zip(labels.takes.tolist(), labels.passes.tolist(), strict=True))

    def fits(take: str, number: int, patterns: list[str]) -> bool:
        return any(
            fnmatchcase(f"{take}#{number}" if "#" in pattern else take, pattern) for pattern in patterns
        )

    sets = {
        walk: next((name for name, p in protocol.probes.items() if fits(*walk, p)), "") for walk in set(walks)
    }
    if isinstance(protocol.gallery, list):
        sets |= {walk: "gallery" for walk in sets if fits(*walk, protocol.gallery)}
        return np.array([sets[walk] for walk in walks])
    roles = [sets[walk] for walk in walks]
    people = defaultdict(list)
    for row, person in enumerate(zip(labels.subjects.tolist(), labels.views.tolist(), strict=True)):
        people[person].append(row)
    for rows in people.values():
        # Passes of one video share a scene, so they are split only if that video is all there is.
        by_take = len({walks[row][0] for row in rows}) > 1
        units = {row: walks[row][0] if by_take else str(walks[row][1]) for row in rows}
        ordered = sorted(set(units.values()), key=natural_order)
        enrolled = set(ordered[: 1 if protocol.gallery == "first" else (len(ordered) + 1) // 2])
        for row in rows:
            if units[row] in enrolled:
                roles[row] = "gallery"
    return np.array(roles)
