"""When a walk gets a name. `python -m bench.calibrate` measures the rule."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..matchers.algebra import Floats, Labels, rows_by_label
from ..matchers.likeness import Likeness

THRESHOLD = 1.0  # of the weighed distance, whatever the gallery
CLEAR_MATCH = 0.5  # no stranger comes this near
SECONDS_TO_NAME = 0.8
_CLEAR_LEAD = 1.15
_SHORTLIST = 48
# In units of likeness:
_ONE_LOOK = 2.2  # a person's walks that are nearer than this are averaged
_RIVAL = 3.5  # people nearer than this were filmed much as the probe was
_STEADY, _STEADIEST = 0.45, 0.35  # walks that differ by less ask for a nearer probe, down to this share
_CROWDING_POWER = 1.25
# For a trained model, in standard scores among strangers:
_SCORE, _PER_DOUBLING, _SCORE_SPREAD = -3.75, -0.08, 4.0
_LEAD_WEIGHT, _USUAL_RUNNER_UP = 0.5, -1.5
_PRIOR_STRANGERS = 8  # the model's own measure of strangers' spread counts as this many people
_OUTLINED_ALONE = 0.5
_WALKS_FOR_SPREAD = 12
_STILL_CROWN = 0.004  # a cosine distance


class Candidate(NamedTuple):
    name: str
    distance: float


class Look(NamedTuple):
    """Some walks of one person that look alike. `tolerance` is below 1 if they differ unusually little."""

    prepared: Floats
    walks: int
    tolerance: float

    @classmethod
    def of(cls, likeness: Likeness, templates: NDArray[Any]) -> "Look":
        some, spread = templates[-_WALKS_FOR_SPREAD:], np.inf
        if len(some) > 1:
            spread = float(likeness.compare(some, likeness.prepare(some), np.ones(len(some), int)).max())
        mean = likeness.prepare(templates.mean(axis=0, keepdims=True, dtype=np.float32))[0]
        return cls(mean, len(templates), float(np.clip(spread / _STEADY, _STEADIEST, 1)))


class Verdict(NamedTuple):
    """`match` is None unless someone is close enough, and `reason` then says why."""

    match: str | None
    candidates: list[Candidate]
    threshold: float | None
    reason: str = ""


def looks(likeness: Likeness, templates: NDArray[Any], people: Labels) -> Labels:
    """Group each person's walks by how they look, so that two camera angles are never averaged."""
    found, count = np.empty(len(people), np.intp), 0
    for walks in rows_by_label(people):
        while walks.size:
            near = np.ones(1, bool)
            if walks.size > 1:
                first = likeness.prepare(templates[walks[:1]])
                near = likeness.compare(templates[walks], first, np.ones(1, int))[:, 0] < _ONE_LOOK
                near[0] = True
            found[walks[near]], walks, count = count, walks[~near], count + 1
    return found


def tolerances(likeness: Likeness, cycles: NDArray[Any]) -> Floats:
    """Below 1 for probes whose crown is the same in every cycle, as in rendered figures and no filmed ones.

    With no noise to allow for, a stranger lies as near as a filmed person does to themselves.
    """
    if not cycles.size:
        return np.ones(len(cycles))
    first, last = (likeness.prepare(cycles[:, index])[:, 0] for index in (0, -1))
    change = np.maximum(1 - np.einsum("ij,ij->i", first, last), 0)
    one_cycle_only = (cycles[:, 0] == cycles[:, -1]).all(axis=(1, 2, 3))
    return np.where(one_cycle_only, 1, np.clip(np.sqrt(change / _STILL_CROWN), _STEADIEST, 1))


def shortlist(learned: Floats, top: int) -> NDArray[np.bool_]:
    listed = np.zeros(learned.shape, bool)
    np.put_along_axis(listed, np.argsort(learned, axis=1, kind="stable")[:, : max(_SHORTLIST, top)], True, 1)
    return listed


def weigh(rule: Likeness, learned: Floats, alike: Floats, strict: Floats) -> Floats:
    """Join each person's likeness, plain and over their tolerance, with how they compare with the others.

    A lead under the fitted matcher is trusted only as far as there are rivals: people filmed like
    the probe. Someone who alone was filmed from the probe's angle leads everyone, and that shows nothing.
    """
    if learned.shape[1] == 1:
        return strict
    near = alike < _RIVAL
    rivals = near.sum(axis=1, keepdims=True) - near
    lead = (learned / _least_of_others(learned)) ** (rivals / (rivals + rule.half_trust))
    crowding = np.maximum(rule.crowded / _least_of_others(alike), 1) ** _CROWDING_POWER
    return np.asarray(np.maximum(strict, alike * crowding) * lead * (1 + rivals) ** rule.rivals_power)


def weigh_scores(learned: Floats, outlined: bool) -> Floats:
    """A model that was trained on other people is itself evidence that owes nothing to the gallery.

    Some probes score widely against everyone, so each is judged by its spread over the people it is not.
    Figures that the network `outlined` all look a little alike, which only other people can show.
    """
    scores, people = np.log(learned.astype(np.float64)), learned.shape[1]
    others = np.sort(scores, axis=1)[:, 1:]
    spread = np.sqrt(
        (_PRIOR_STRANGERS + (others**2).sum(axis=1, keepdims=True)) / (_PRIOR_STRANGERS + people - 1)
    )
    # A runner-up at another view, or none, says no more than an ordinary stranger would.
    runner_up = np.minimum(_least_of_others(scores), _USUAL_RUNNER_UP) if people > 1 else _USUAL_RUNNER_UP
    evidence = (scores + _LEAD_WEIGHT * (scores - runner_up)) / ((1 + _LEAD_WEIGHT) * spread)
    caution = 1 + outlined * _OUTLINED_ALONE / people**1.5
    return np.asarray(caution * np.exp((evidence - _SCORE - _PER_DOUBLING * np.log2(people)) / _SCORE_SPREAD))


def _least_of_others(distances: Floats) -> Floats:
    least, second = np.partition(distances, 1, axis=1)[:, :2].T[:, :, None]
    return np.where(distances == least, second, least)


def verdict(
    people: NDArray[Any], distances: Floats, seconds: float, threshold: float | None, top: int
) -> Verdict:
    order = np.argsort(distances, kind="stable")[: max(top, 2)]
    best, *others = ranking = [Candidate(str(people[index]), float(distances[index])) for index in order]
    if seconds < SECONDS_TO_NAME:
        reason = f"the walk is too short to tell: {seconds:.2f} s, and {SECONDS_TO_NAME} s are needed"
    elif threshold is None:
        reason = "the method has no calibrated threshold"
    elif best.distance > threshold:
        reason = "nobody is close enough"
    elif others and others[0].distance <= _CLEAR_LEAD * best.distance:
        reason = "too close to call between two people"
    else:
        reason = ""
    return Verdict(None if reason else best.name, ranking[:top], threshold, reason)
