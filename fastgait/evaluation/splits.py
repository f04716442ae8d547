"""Apply a protocol to a table of labels: which are fitted on, which are the gallery, which are probes."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from ..sources.clips import natural_order, same_view
from ..sources.datasets import Dataset, Protocol
from ..text import counted as how_many
from .partition import Partition
from .spelling import standard_roles

Rows = NDArray[np.intp]
Texts = NDArray[np.str_]
Mask = NDArray[np.bool_]


@dataclass
class Labels:
    """One row for each sequence. `origin` names the table in messages."""

    origin: str
    subjects: Texts
    takes: Texts
    views: Texts
    roles: Texts
    passes: Rows
    usable: Mask
    digests: Texts

    def names(self, rows: Rows) -> list[str]:
        """As OpenGait's lists spell a sequence: subject, type and view, joined by hyphens."""
        columns = (column[rows].tolist() for column in (self.subjects, self.takes, self.views))
        return ["-".join(filter(None, parts)).replace("/", "-") for parts in zip(*columns, strict=True)]


class Gallery(NamedTuple):
    view: str  # empty if it pools every view
    rows: Rows
    serves: list[str]  # probe sets


@dataclass
class Split:
    """Row numbers in `labels`. `train` and the galleries hold only rows that have templates."""

    name: str
    protocol: Protocol
    labels: Labels
    views: Texts  # of every row, as the protocol groups them
    train: Rows
    galleries: list[Gallery]
    probes: Rows
    probe_sets: dict[str, Mask]  # the probes in each; sets may overlap
    copies: int  # probes left out for being byte copies of other walks
    notices: list[str] = field(default_factory=list)  # where the partition and the labels disagree

    @cached_property
    def people(self) -> Rows:
        """A number for each row's subject."""
        return np.unique(self.labels.subjects, return_inverse=True)[1]

    @cached_property
    def cameras(self) -> Rows:
        """A number for each row's view."""
        return np.unique(self.views, return_inverse=True)[1]

    @cached_property
    def enrolled(self) -> Rows:
        return np.unique(np.concatenate([gallery.rows for gallery in self.galleries]))

    def asked(self, gallery: Gallery) -> Mask:
        """The probes that are compared with a gallery."""
        return np.any([self.probe_sets[name] for name in gallery.serves], axis=0)


def among(subjects: Texts, selection: str) -> Mask:
    """Which subjects a list such as "001-062,ana" picks. "1-9/2" is every other one, and * any text."""
    names, rows = np.unique(subjects, return_inverse=True)
    numbers = np.array([int(name) if name.isdecimal() and len(name) < 19 else -1 for name in names.tolist()])
    picked = np.zeros(len(names), bool)
    for item in map(str.strip, selection.split(",")):
        picked |= names == item
        if match := re.fullmatch(r"(\d{1,18})(?:-(\d{1,18})(?:/([1-9]\d{0,8}))?)?", item):
            first, last, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
            picked |= (numbers >= first) & (numbers <= last) & ((numbers - first) % step == 0)
        elif "*" in item and item not in names:
            picked |= np.array([fnmatchcase(name, item) for name in names.tolist()], bool)
    return picked[rows]


def checked_protocol(dataset: Dataset, name: str, partition: Partition | None, fitting: bool) -> str:
    """The protocol's own name, once it is known to exist and to have any partition that it needs."""
    name = dataset.benchmark if name == "official" and name not in dataset.protocols else name
    if name not in dataset.protocols:
        raise FastgaitError(
            f"{dataset.name} has no protocol {name!r}. Choose from: {', '.join(dataset.protocols)}."
        )
    protocol = dataset.protocols[name]
    if partition is None and (
        protocol.gallery in ("listed", "unlisted") or (fitting and protocol.train == "listed")
    ):
        raise FastgaitError(
            f"{dataset.name} lists its split in a file. Give it with --partition FILE.json, "
            "in OpenGait's format."
        )
    return name


def split(
    labels: Labels,
    dataset: Dataset,
    name: str,
    view: str | None,
    counted: str | None,
    partition: Partition | None = None,
    fitting: bool = True,
) -> Split:
    """`counted` limits the probes to some subjects. Without `fitting`, nobody is needed to train on."""
    name = checked_protocol(dataset, name, partition, fitting)
    protocol, labels = dataset.protocols[name], replace(labels, roles=standard_roles(labels.roles))
    views = (
        np.strings.partition(labels.views, protocol.view_ends_at)[0]
        if protocol.view_ends_at
        else labels.views
    )
    held = [
        key for key in np.unique(views).tolist() if not any(same_view(key, v) for v in protocol.ignored_views)
    ]
    scored = _views(held, view, dataset, protocol, labels.origin)
    training, tested = _people(labels, protocol, partition)
    in_view, anonymous = (
        np.isin(views, scored),
        (labels.subjects == dataset.unlabelled) & bool(dataset.unlabelled),
    )
    enrolled, sets = _roles(labels, protocol, partition)
    enrolled = {key: rows & ~anonymous for key, rows in enrolled.items()}
    eligible = in_view & tested & (anonymous == protocol.unlabelled_probes)
    galleries = {key: rows & in_view & tested & labels.usable for key, rows in enrolled.items()}
    gallery = np.any(list(galleries.values()), axis=0)
    apart = bool(protocol.train or training.any() or len(galleries) > 1)
    train = in_view & labels.usable & training if apart else gallery
    copies = np.zeros_like(gallery)
    for key, rows in galleries.items():
        served = {
            one: members & eligible & ~enrolled[key] for one, members in sets.items() if key in ("", one)
        }
        repeated = _copies(
            labels, rows | train, np.any([np.zeros_like(rows), *served.values()], axis=0), served
        )
        sets |= {one: members & ~repeated for one, members in served.items()}
        copies |= repeated
    probes = np.any([np.zeros_like(gallery), *sets.values()], axis=0)
    wanted = protocol.gallery if isinstance(protocol.gallery, str) else ", ".join(protocol.gallery)
    wanted = "the role gallery" if _has_roles(labels) else wanted
    if lists := _lists_used(labels, protocol, partition):
        wanted = f"by the partition's {' and '.join(lists)}, among its TEST_SET"
    remedy = " Add them with build-cache." if fitting else ""
    if not gallery.any():
        outside = f" of subjects outside {protocol.train}" if protocol.train and not partition else ""
        raise FastgaitError(
            f"The gallery is empty: {labels.origin} has no usable walks{outside} for it ({wanted}).{remedy}"
        )
    if fitting and not train.any():
        raise FastgaitError(
            f"{name} fits on subjects {protocol.train or 'with the role train'}, "
            f"and {labels.origin} has none.{remedy}"
        )
    if not probes.any():
        raise FastgaitError(
            f"{labels.origin} has no probes for {name}: "
            f"every walk is in the gallery ({wanted}) or in no probe set. Add more walks."
        )
    if counted:
        probes &= among(labels.subjects, counted)
        if not probes.any():
            raise FastgaitError(
                f"No probe belongs to the subjects {counted!r}. Give names or ranges, such as 063-124."
            )
    sets = {key: members[probes] for key, members in sets.items() if members[probes].any()}
    found = [
        Gallery(
            one, np.flatnonzero(rows & (protocol.pooled or views == one)), [s for s in sets if key in ("", s)]
        )
        for key, rows in galleries.items()
        for one in ([""] if protocol.pooled else scored)
    ]
    found = [one for one in found if one.rows.size and one.serves]
    if not found:
        raise FastgaitError(f"No probe set in {labels.origin} has its gallery.")
    notices = list(_about_partition(labels, protocol, partition, name)) if partition else []
    if fitting:
        # Sweeps and training have no notes to show them in.
        for notice in notices:
            logging.getLogger("fastgait").warning("%s", notice)
    return Split(
        name,
        protocol,
        labels,
        views,
        np.flatnonzero(train),
        found,
        np.flatnonzero(probes),
        sets,
        int(copies.sum()),
        notices,
    )


def _has_roles(labels: Labels) -> bool:
    """Whether the roles, and not the protocol, say which rows are the gallery."""
    return not np.isin(labels.roles, ["", "train"]).all()


def _lists_used(labels: Labels, protocol: Protocol, partition: Partition | None) -> list[str]:
    """A partition's lists of sequences replace a rule of thumb, but not roles or a benchmark's own rule."""
    if partition is None or _has_roles(labels):
        return []
    if protocol.gallery in ("half", "first"):
        return partition.sequence_lists
    if protocol.gallery in ("listed", "unlisted"):
        return ["GALLERY_SET" if protocol.gallery == "listed" else "PROBE_SET"]
    return []


def _about_partition(labels: Labels, protocol: Protocol, partition: Partition, name: str) -> Iterator[str]:
    used, source = _lists_used(labels, protocol, partition), labels.origin
    if unused := [key for key in partition.sequence_lists if key not in used]:
        reason = f"{source} gives the roles" if _has_roles(labels) else f"{name} has a rule of its own"
        yield f"Not used from {partition.origin}: {' and '.join(unused)}, since {reason}."
    names = np.array(labels.names(np.arange(len(labels.subjects)))) if used else labels.subjects
    for key in ("TEST_SET", *used):
        if absent := partition.absent(key, labels.subjects if key == "TEST_SET" else names):
            yield f"{source} lacks {len(absent):,} of the {key} of {partition.origin}, such as {absent[0]}."
    people = np.unique(labels.subjects[labels.roles != "train"])
    if (unlisted := people[~partition.lists(partition.TRAIN_SET + partition.TEST_SET, people)]).size:
        yield (
            f"Left out {how_many(len(unlisted), 'person', 'people')} of {source}, such as {unlisted[0]}, "
            f"whom {partition.origin} lists in neither TRAIN_SET nor TEST_SET."
        )
    if len(used) == 2:
        both = names[
            partition.lists(partition.GALLERY_SET, names) & partition.lists(partition.PROBE_SET, names)
        ]
        if both.size:
            yield (
                f"{partition.origin} has {how_many(len(both), 'sequence')}, such as {both[0]}, in both "
                "GALLERY_SET and PROBE_SET. They are enrolled, and are no probes."
            )


def _people(labels: Labels, protocol: Protocol, partition: Partition | None) -> tuple[Mask, Mask]:
    """The rows of those who are trained on, and of those who are tested."""
    training = labels.roles == "train"
    if partition:
        training |= partition.lists(partition.TRAIN_SET, labels.subjects)
        return training, partition.lists(partition.TEST_SET, labels.subjects) & ~training
    if protocol.train not in ("", "listed"):
        training |= among(labels.subjects, protocol.train)
    return training, ~training


def _views(held: list[str], view: str | None, dataset: Dataset, protocol: Protocol, origin: str) -> list[str]:
    listed = ", ".join(key or "(unnamed)" for key in held)
    if protocol.cross_view and (view is not None or len(held) < 2):
        raise FastgaitError(
            f"A cross-view protocol takes no --view and needs two views or more; {origin} has {listed}."
        )
    if view is None and (protocol.cross_view or protocol.pooled or len(held) == 1):
        return held
    for key in held:
        if same_view(key, dataset.side_view if view is None else view):
            return [key]
    missing = "No side view is" if view is None else f"View {view} is not"
    raise FastgaitError(f"{missing} in {origin}. Choose with --view: {listed}.")


def _copies(labels: Labels, fitted: Mask, probes: Mask, sets: dict[str, Mask]) -> Mask:
    """Probes that repeat a walk that is enrolled or fitted on, or a probe of the same sets and view."""
    if not np.any(labels.digests != ""):
        return np.zeros_like(probes)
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


def _roles(
    labels: Labels, protocol: Protocol, partition: Partition | None
) -> tuple[dict[str, Mask], dict[str, Mask]]:
    """The rows in the gallery of each probe set, or under "" in that of all, and the rows in each set."""
    if given := set(labels.roles.tolist()) - {"", "train"}:
        return {"": labels.roles == "gallery"}, {
            name: labels.roles == name for name in sorted(given - {"gallery"})
        }
    walks = list(zip(labels.takes.tolist(), labels.passes.tolist(), strict=True))

    def fitting(patterns: list[str]) -> Mask:
        fits = {
            (take, number): any(
                fnmatchcase(f"{take}#{number}" if "#" in pattern else take, pattern) for pattern in patterns
            )
            for take, number in set(walks)
        }
        return np.array([fits[walk] for walk in walks])

    sets = {name: fitting(patterns) for name, patterns in protocol.probes.items()}
    if isinstance(protocol.gallery, list):
        return {"": fitting(protocol.gallery)}, sets
    if isinstance(protocol.gallery, dict):
        return {name: fitting(patterns) for name, patterns in protocol.gallery.items()}, sets
    if protocol.groups:
        names, person_of = np.unique(labels.subjects, return_inverse=True)
        group = person_of * len(protocol.groups) // len(names)
        return {"": np.choose(group, [fitting(patterns) for patterns in protocol.groups])}, sets
    if lists := _lists_used(labels, protocol, partition):
        assert partition
        names = np.array(labels.names(np.arange(len(walks))))
        listed = {key: partition.sequences(key, names, labels.origin) for key in lists}
        if "PROBE_SET" in listed:
            sets = {name: members & listed["PROBE_SET"] for name, members in sets.items()}
        return {"": listed["GALLERY_SET"] if "GALLERY_SET" in listed else ~listed["PROBE_SET"]}, sets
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
    return {"": enrolled}, sets


def why_unofficial(part: Split, partition: Partition | None, changes: list[str]) -> str | None:
    """How a split differs from its benchmark's. `changes` are options that the user set."""
    protocol, labels = part.protocol, part.labels
    if not protocol.official or (labels.roles != "").any():
        return "the benchmark defines no such split"
    tested = np.union1d(part.enrolled, part.probes)
    for what, numbers in (("people", part.people), ("views", part.cameras)):
        if (count := len(np.unique(numbers[tested]))) != protocol.official.get(what, count):
            return f"{count:,} {what} are tested, not {protocol.official[what]:,}"
    if protocol.train == "listed":
        if not partition:
            changes = [*changes, "no --partition"]
    elif partition and (not protocol.train or among(labels.subjects[tested], protocol.train).any()):
        changes = [*changes, "another partition"]
    return f"it was scored with {' and '.join(changes)}" if changes else None
