"""From the rule's evidence to a name, or to "unknown" and the reason."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..matchers.algebra import Classes, Floats
from ..matchers.trained import Trained
from ..threads import one_blas_thread
from .descriptions import Descriptions
from .rule import SAME_VIEW, Rule, default_rule

THRESHOLD = 1.0  # the distance at the rule's own confidence
SECONDS_TO_NAME = 0.8
_SECTOR = 45  # degrees of view within which a person's passes are averaged
_DISTANCE_SCALE = 8.0  # a distance doubles as the odds fall by 2 to this power
_NO_EVIDENCE = -30.0
_LINKED = 3.0  # the standard score above which a track's passes pool; about one stranger in 40 reaches it
_LEAST_LEAD = 0.7  # in evidence over the runner-up, which no threshold waives: twice as likely
_CLEAR_LEAD = 1.15  # that a method without the rule needs over its runner-up
_PROBES_AT_ONCE = 64
# Why a pass lies below the range of a quality, and above it.
_OUT_OF_RANGE = {
    "length": ("the figure is too unlike a walking person",) * 2,
    "strangeness": ("the figure is too unlike a filmed person", "the figure is too unlike a walking person"),
    "steadiness": ("the head's outline is too unsteady", "the masks are too coarse to show the head"),
    "blockiness": ("the outline is too ragged", "the masks are too blocky"),
    "misfit": ("", "the figure's proportions are too unlike a person's. Is the picture squeezed or tilted?"),
    "blur": ("the outline is too ragged", "the masks are too blurred"),
}


class Candidate(NamedTuple):
    name: str
    distance: float


class Verdict(NamedTuple):
    """`match` is None unless someone is close enough, and `reason` then says why.

    `confidence` is the chance that the first candidate is right, where that can be told.
    """

    match: str | None
    candidates: list[Candidate]
    threshold: float | None
    reason: str = ""
    confidence: float | None = None


class Namer:
    """Names passes after the people of some enrolled ones. It never changes, so threads may share it."""

    def __init__(
        self,
        passes: Descriptions,
        names: Any,
        model: Trained | None = None,
        rule: Rule | None = None,
        floors: dict[str, float] | None = None,
    ) -> None:
        """`floors` hold the evidence that some people's names need, since a stranger was given theirs."""
        self.rule, self._model = rule or default_rule(), model
        self.people, person_of = np.unique(names, return_inverse=True)
        self._references, self._owners = with_means(passes, person_of, self.rule)
        self._floors, self._views, self._person_of = floors or {}, passes.views, person_of
        self._peers = peers(self._views, person_of)
        self._usable = ~self.rule.covers(self._references).any(axis=1)
        self._counts = np.maximum(np.bincount(self._owners, self._usable), 1)

    def evidence(self, probes: Descriptions) -> Floats:
        """Shape (probes, people): the logarithm of the mean likelihood ratio over a person's references."""
        found = np.empty((len(probes), len(self.people)))
        for start in range(0, len(probes), _PROBES_AT_ONCE):
            block = slice(start, start + _PROBES_AT_ONCE)
            logs = self.rule.evidence(probes[block], self._references, self._model)
            ratios = np.exp(np.where(self._usable, logs, np.minimum(logs, 0) + _NO_EVIDENCE), dtype=float)
            found[block] = np.log([np.bincount(self._owners, row) / self._counts for row in ratios])
        return found

    def decide(self, probes: Descriptions, threshold: float = THRESHOLD, top: int = 5) -> list[Verdict]:
        """A verdict on each pass by itself."""
        doubts = self.doubts(probes)
        return [
            self._verdict(*pair, threshold, top) for pair in zip(self.evidence(probes), doubts, strict=True)
        ]

    @one_blas_thread()
    def decide_track(self, passes: Descriptions, threshold: float = THRESHOLD, top: int = 5) -> Verdict:
        """A verdict on a track's last pass, with the evidence of those that may be the same person."""
        if len(passes) == 1:
            return self.decide(passes, threshold, top)[0]
        doubts = self.doubts(passes)
        # A tracker can pass from one person to another, and a name must not go with it.
        linked = self.rule.standard_scores(passes[-1:], passes)[0] > _LINKED
        pooled = linked & np.array([not doubt for doubt in doubts])
        if not pooled.any():
            return self._verdict(self.evidence(passes[-1:])[0], doubts[-1], threshold, top)
        probes = with_means(passes[pooled], np.zeros(pooled.sum(), np.intp), self.rule)[0]
        return self._verdict(np.log(np.exp(self.evidence(probes)).mean(axis=0)), "", threshold, top)

    def most_evidence(self, passes: Descriptions, name: str) -> float:
        """The most that these passes give for one person, alone or pooled."""
        probes = with_means(passes, np.zeros(len(passes), np.intp), self.rule)[0]
        return float(self.evidence(probes)[:, self.people == name].max())

    def views_of(self, name: str) -> Floats:
        return np.asarray(self._views[(self.people == name)[self._person_of]])

    def doubts(self, passes: Descriptions) -> list[str]:
        """For each pass, why the rule cannot judge it, or ""."""
        found = []
        for log_seconds, sides in zip(
            passes.quality("duration").tolist(), self.rule.covers(passes), strict=True
        ):
            reasons = [
                _OUT_OF_RANGE[name][int(side > 0)]
                for name, side in zip(self.rule.ranges, sides, strict=True)
                if side
            ]
            found.append(too_short(float(np.exp(log_seconds))) or (reasons[0] if reasons else ""))
        return found

    def _verdict(self, evidence: Floats, doubt: str, threshold: float, top: int) -> Verdict:
        odds = self.rule.log_odds(evidence, rivals(evidence), self._peers)
        order = np.argsort(-odds, kind="stable")
        distances = distance_at(odds[order[:top]], self.rule).tolist()
        candidates = list(map(Candidate, map(str, self.people[order[:top]]), distances))
        best = order[0]
        if doubt:
            return Verdict(None, candidates, threshold, doubt)
        if distances[0] <= threshold and evidence[best] <= self._floors.get(candidates[0].name, -np.inf):
            return Verdict(
                None, candidates, threshold, "no closer than a pass that was rejected for this person"
            )
        if distances[0] <= threshold and evidence[best] > rivals(evidence)[best] + _LEAST_LEAD:
            reason = ""
        elif (
            distance_at(self.rule.log_odds(evidence[best], np.array(-np.inf), self._peers[best]), self.rule)
            <= threshold
        ):
            reason = "too close to call between two people"
        elif not self._usable.any():
            reason = "the enrolled passes' masks are too poor to compare with"
        else:
            reason = "nobody is close enough"
        confidence = float(np.exp(-np.logaddexp(0, -odds[best])))
        return Verdict(None if reason else candidates[0].name, candidates, threshold, reason, confidence)


def with_means(passes: Descriptions, person_of: Classes, rule: Rule) -> tuple[Descriptions, Classes]:
    """The passes, then the mean of those that a person has from one view, in which noise cancels."""
    sectors = np.round(passes.views / _SECTOR).astype(np.intp)
    groups = np.where(rule.covers(passes).any(axis=1), -1, person_of * (sectors.max() + 1) + sectors)
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    several = (sizes[group_of] > 1) & (groups >= 0)
    if not several.any():
        return passes, person_of
    _, first, labels = np.unique(groups[several], return_index=True, return_inverse=True)
    return Descriptions.joined([passes, passes[several].means(labels)]), np.r_[
        person_of, person_of[several][first]
    ]


def rivals(evidence: Floats) -> Floats:
    """For each person (..., people), the best evidence for another."""
    if evidence.shape[-1] == 1:
        return np.full(evidence.shape, -np.inf)
    second, best = np.split(np.sort(evidence)[..., -2:], 2, axis=-1)
    return np.where(evidence == best, second, best)


def peers(views: Floats, owners: Classes) -> Floats:
    """How many people, themselves included, were filmed from each person's rarest view."""
    degrees, near = np.round(views).astype(int), np.zeros((owners.max() + 1, 181), bool)
    for offset in range(1 - SAME_VIEW, SAME_VIEW):
        near[owners, np.clip(degrees + offset, 0, 180)] = True
    found = np.full(len(near), np.inf)
    np.minimum.at(found, owners, near.sum(axis=0)[degrees])
    return found


def distance_at(odds: Any, rule: Rule) -> Floats:
    """1 at the rule's own confidence, and less for higher log odds."""
    return np.asarray(np.exp((np.log(rule.confidence / (1 - rule.confidence)) - odds) / _DISTANCE_SCALE))


def too_short(seconds: float) -> str:
    if seconds > SECONDS_TO_NAME - 1e-4:
        return ""
    return f"the walk is too short to tell: {seconds:.2f} s, and {SECONDS_TO_NAME} s are needed"


def by_distance(
    people: NDArray[Any], distances: Floats, seconds: float, threshold: float | None, top: int
) -> Verdict:
    """For methods that give only distances, and so need a threshold from the user."""
    order = np.argsort(distances, kind="stable")[: max(top, 2)]
    ranking = [Candidate(str(people[index]), float(distances[index])) for index in order]
    best, *others = ranking
    if short := too_short(seconds):
        reason = short
    elif threshold is None:
        reason = "the method has no calibrated threshold"
    elif best.distance > threshold:
        reason = "nobody is close enough"
    elif others and others[0].distance <= _CLEAR_LEAD * best.distance:
        reason = "too close to call between two people"
    else:
        reason = ""
    return Verdict(None if reason else best.name, ranking[:top], threshold, reason)
