"""Trials of naming: who is enrolled from which scene, and which passes are then tried against them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fastgait.matchers.bands import POWER
from fastgait.methods.anyview import without_motion
from fastgait.recognition.descriptions import Descriptions, describe
from fastgait.recognition.naming import Namer, peers

from .sites import PEOPLE_A_SITE, load
from .templates import GALLERY

GALLERY_SIZES = 1, 3, 10, 31, 100
KTH_CHANGES = {
    "another place": [("d1", "d4"), ("d4", "d1")],
    "other clothes": [("d1", "d3"), ("d3", "d1")],
    "both": [("d4", "d3"), ("d3", "d4")],
    "a diagonal walk": [("d1", "d2")],
}


@dataclass
class Side:
    """Some passes of one data set. `rows` tell when two sides hold the same pass."""

    passes: Descriptions
    people: np.ndarray
    takes: np.ndarray
    rows: np.ndarray

    def __getitem__(self, picked):
        return Side(*(column[picked] for column in vars(self).values()))


@dataclass
class Trial:
    """`origin` is the data set, which a fit leaves out whole. Trials of one `name` are reported together."""

    origin: str
    name: str
    enrolled: Side
    probes: Side
    one_camera: bool = True
    poor: bool = False  # a hard view or poor masks, at which more strangers may be named


def side_of(passes, model, still=False):
    templates = passes.templates
    if still:
        templates = np.array(
            [without_motion(((own[:, :, :2] / 255) ** (1 / POWER)).mean(axis=2)) for own in templates]
        )
    return Side(
        describe(templates, passes.seconds, model), passes.people, passes.takes, np.arange(len(templates))
    )


def casia_b_trials(folder, subjects, model=None):
    passes = load("CASIA-B", folder)
    passes = passes[np.isin(passes.people.astype(int), subjects)]
    side, enrolled, views = side_of(passes, model), np.isin(passes.takes, GALLERY), passes.scenes
    for view in np.unique(views).tolist():
        at_view = views == view
        yield Trial(
            "CASIA-B",
            f"CASIA-B {view}",
            side[enrolled & at_view],
            side[~enrolled & at_view],
            poor=view != "090",
        )
    some = np.isin(passes.takes, ["nm-05", "cl-01"])
    for name, home, others in (
        ("090, tried at 054 to 126", "090", ["054", "072", "108", "126"]),
        ("090, tried at the other views", "090", ["000", "018", "036", "144", "162", "180"]),
        ("036, tried at others", "036", ["000", "018", "054", "144"]),
        ("162, tried at others", "162", ["018", "126", "144", "180"]),
    ):
        if home in views and np.isin(others, views).any():
            probes = side[some & np.isin(views, others)]
            yield Trial("CASIA-B", f"CASIA-B {name}", side[enrolled & (views == home)], probes, False, True)
    still = side_of(passes[enrolled & (views == "090")], model, still=True)
    still.rows += len(views)
    yield Trial(
        "CASIA-B",
        "CASIA-B 090, from a version 1 gallery",
        still,
        side[~enrolled & (views == "090")],
        poor=True,
    )
    passes = load("CASIA-B, poorer", folder)
    passes = passes[np.isin(passes.people.astype(int), subjects)]
    side, first = side_of(passes, model), passes.takes == "nm-01"
    for scene in np.unique(passes.scenes).tolist():
        own = passes.scenes == scene
        yield Trial("CASIA-B", f"CASIA-B, {scene}", side[own & first], side[own & ~first], poor=True)


def other_trials(folder, model=None):
    for source in ("CASIA-A", "CASIA-C", "KTH", "KTH, background", "Weizmann", "phone"):
        passes, origin = load(source, folder), source.partition(",")[0]
        side, poor = side_of(passes, model), "background" in source
        scenes = {scene: side[passes.scenes == scene] for scene in np.unique(passes.scenes).tolist()}
        for scene, own in scenes.items():
            yield Trial(origin, f"{source} {scene}" if len(scenes) > 1 else source, own, own, poor=poor)
        changes = {"KTH": KTH_CHANGES, "CASIA-A": {"another view": [("00", "45"), ("45", "90")]}}.get(
            origin, {}
        )
        for change, pairs in changes.items():
            yield from (
                Trial(origin, f"{source}, {change}", scenes[a], scenes[b], False, poor) for a, b in pairs
            )
        if source == "KTH":
            still = side_of(passes, model, still=True)[passes.scenes == "d4"]
            yield Trial(origin, "KTH d4, from a version 1 gallery", still, scenes["d4"], poor=True)


def simulated_trials(folder):
    for source in ("simulated", "simulated, blocky", "simulated, distorted"):
        passes = load(source, folder)
        side, groups = side_of(passes, None), passes.people.astype(int) // PEOPLE_A_SITE
        for group in np.unique(groups):
            home = (groups == group) & np.isin(passes.takes, ["nm-1", "nm-2"])
            enrolled = side[home]
            if group % 10 == 0:
                enrolled.passes = side_of(passes[home], None, still=True).passes
            yield Trial("simulated", source, enrolled, side[groups == group], False, True)


@dataclass
class Outcomes:
    """For each probe of each gallery: the evidence for the first two people, and what the truth is."""

    size: np.ndarray
    several: np.ndarray  # whether each person enrolled more than one pass
    best: np.ndarray  # -inf for a probe outside the rule's range
    second: np.ndarray
    peers: np.ndarray
    enrolled: np.ndarray
    right: np.ndarray
    takes: np.ndarray

    @classmethod
    def joined(cls, parts):
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, picked):
        return Outcomes(*(column[picked] for column in vars(self).values()))

    def confidence(self, rule):
        return expit(rule.log_odds(self.best, self.second, self.peers))

    def by_size(self, values):
        return np.array([values[self.size == size].mean() for size in np.unique(self.size)])

    def strangers_named(self, rule):
        strangers = self[~self.enrolled]
        return strangers.by_size(strangers.confidence(rule) >= rule.confidence)

    def named(self, rule):
        own = self[self.enrolled]
        return own.by_size(own.right & (own.confidence(rule) >= rule.confidence))


def outcomes(trial, rule, model=None):
    """Random galleries of each size that leaves a fifth of the people, or one, as strangers."""
    random, found = np.random.default_rng(0), []
    people, probes = np.unique(trial.enrolled.people), trial.probes
    own_rows = [np.flatnonzero(trial.enrolled.people == person) for person in people]
    shared = np.isin(trial.enrolled.rows, probes.rows).any()
    sizes = sorted({min(size, max(len(people) * 4 // 5, 1)) for size in GALLERY_SIZES})
    for several in (False, True):
        for _ in range(4 if shared else 1):
            # Where the probes are the enrolled passes' fellows, each person keeps one back.
            most = [max(min(len(rows) - shared, 4), 1) if several else 1 for rows in own_rows]
            rows = np.concatenate(
                [random.permutation(own)[:count] for own, count in zip(own_rows, most, strict=True)]
            )
            namer = Namer(trial.enrolled.passes[rows], trial.enrolled.people[rows], model, rule)
            evidence, judged = namer.evidence(probes.passes), np.equal(namer.doubts(probes.passes), "")
            fresh, views = ~np.isin(probes.rows, trial.enrolled.rows[rows]), trial.enrolled.passes[rows].views
            owners = np.repeat(np.arange(len(people)), most)
            for size in sizes:
                for _ in range(max(len(people) // size, 8)):
                    chosen = np.sort(random.permutation(len(people))[:size])
                    held, enrolled = np.isin(owners, chosen), np.isin(probes.people, people[chosen])
                    ranked, first = np.sort(evidence[:, chosen]), evidence[:, chosen].argmax(axis=1)
                    columns = (
                        np.full(len(first), size),
                        np.full(len(first), several),
                        np.where(judged, ranked[:, -1], -np.inf),
                        ranked[:, -2] if size > 1 else np.full(len(first), -np.inf),
                        peers(views[held], chosen.searchsorted(owners[held]))[first],
                        enrolled,
                        people[chosen][first] == probes.people,
                        probes.takes,
                    )
                    found.append(Outcomes(*columns)[fresh | ~enrolled])
    return Outcomes.joined(found)
