"""The one rule that weighs two passes: how much likelier they are one person's than two strangers'.

No distance has one safe threshold, because strangers lie nearer when they share a camera, a coarse mask or
anything else that the model never saw. So the rule first predicts, from the passes' qualities, what
strangers would score, and then asks by how many of their spreads this pair stands out. It does so for two
scores: a general one, and a close one that needs the same camera and shoes but sees past any coat.

`python -m bench.fit_naming` writes its numbers to rule.json.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..matchers import network
from ..matchers.algebra import Floats, euclidean, unit
from ..matchers.bands import BANDS
from ..matchers.network import STRIPS, builtin
from ..matchers.trained import Trained
from .descriptions import OUTLINE_BANDS, QUALITIES, Descriptions

RULE_FILE = Path(__file__).with_name("rule.json")
# The network's strips, and then its bands of detail, that are compared together.
_REGIONS = {
    "crown": range(1),
    "head": range(1, 4),
    "torso": range(4, 11),
    "legs": range(11, STRIPS),
    "upper detail": range(STRIPS, STRIPS + 11),
    "lower detail": range(STRIPS + 11, STRIPS + BANDS),
}
LIKENESSES = (*_REGIONS, "outline")
_CONTRASTED = "length", "ordinariness", "strangeness"
TERMS = (
    "constant",
    *QUALITIES,
    *(f"{name} gap" for name in _CONTRASTED),
    "view gap",
    "side gap",
    "site gap",
    "coarseness",
)
_SITE = [network.SLOPE, network.RESOLUTION, network.THICKNESS, network.BLUR, network.SHADOW, network.BLOCKS]
SAME_VIEW = 25  # degrees
_HALF_VIEW_GAP = 20  # degrees
_LEAST_SPREAD = 0.6  # about half the usual, so that no mix of qualities can make a small lead look large
_ENOUGH_PEERS = 10
_UNLIKE = -5.0  # a standard score that gives no evidence
# A trained model's own opinion moves a standard score by at most this. Away from the place where it was
# trained, it takes every stranger for a match, so more would name too many of them.
_MODEL_REACH = -1.0, 0.4


class Pairs(NamedTuple):
    """What is measured of each probe and reference: (LIKENESSES or TERMS, probes, references)."""

    likenesses: Floats
    terms: Floats
    same_view: NDArray[np.bool_]


class Score(msgspec.Struct):
    """A weighted sum of likenesses. Strangers' `usual` value and their `spread` are linear in the terms.

    So is the `margin`, in spreads, that is held back where that prediction has proved unsure at a new site.
    """

    weights: dict[str, float]
    usual: dict[str, float]
    spread: dict[str, float]
    needs_same_view: bool
    margin: dict[str, float] = {}
    slope: float = 1.0
    offset: float = 0.0

    def standard(self, pairs: Pairs) -> Floats:
        """How many spreads each pair lies above strangers."""
        lead = _sum(self.weights, LIKENESSES, pairs.likenesses) - _sum(self.usual, TERMS, pairs.terms)
        scores = lead / np.maximum(_sum(self.spread, TERMS, pairs.terms), _LEAST_SPREAD)
        return np.where(pairs.same_view, scores, _UNLIKE) if self.needs_same_view else scores


class Rule(msgspec.Struct):
    """`ranges` hold the qualities that it was fitted on, and `confidence` is the least that gives a name.

    `caution` is the log odds of a stranger against a person who alone was filmed from their view. Others
    from that view would draw a stranger just as much, so it falls by `relief` for each e-fold of them.
    Two passes from one view are clearly of two people if their standard scores are under `apart`.
    Passes are grouped while their mean standard score is over `together`.
    """

    version: int
    scores: dict[str, Score]
    ranges: dict[str, tuple[float, float]]
    confidence: float = 0.95
    caution: float = 0.0
    relief: float = 0.0
    apart: float = 0.0
    together: float = 0.0

    def standard_scores(self, probes: Descriptions, references: Descriptions) -> Floats:
        """Shape (probes, references): the higher of the two."""
        pairs = measure_pairs(probes, references)
        return np.asarray(np.max([score.standard(pairs) for score in self.scores.values()], axis=0))

    def evidence(
        self, probes: Descriptions, references: Descriptions, model: Trained | None = None
    ) -> Floats:
        """The logarithm of the likelihood ratio. Either score may give it, so their ratios are added."""
        pairs, found = measure_pairs(probes, references), []
        if model:
            opinions = -np.log(model.pairs.compare(probes.trained, references.trained))
            trust = model.trust(probes.embeddings, references.embeddings)
        for score in self.scores.values():
            standard = score.standard(pairs)
            if model:
                standard += trust * np.clip(opinions - standard, *_MODEL_REACH)
            found.append(score.slope * (standard - _sum(score.margin, TERMS, pairs.terms)) + score.offset)
        return np.asarray(functools.reduce(np.logaddexp, found))

    def log_odds(self, evidence: Floats, rival: Floats, peers: Floats) -> Floats:
        """That a pass is a person, and neither a stranger nor the best of the other people, their `rival`."""
        stranger = self.caution - self.relief * np.log(np.clip(peers, 1, _ENOUGH_PEERS))
        return np.asarray(evidence - np.logaddexp(stranger, rival))

    def covers(self, passes: Descriptions) -> Floats:
        """For each pass and each of the `ranges`: 0 within it, -1 below it and 1 above it."""
        values = np.column_stack([passes.quality(name) for name in self.ranges])
        low, high = np.array(list(self.ranges.values()), np.float32).T
        return np.sign(values - np.clip(values, low, high))


@functools.cache
def default_rule() -> Rule:
    return msgspec.json.decode(RULE_FILE.read_bytes(), type=Rule)


def measure_pairs(probes: Descriptions, references: Descriptions) -> Pairs:
    regions = np.array([np.isin(range(STRIPS + BANDS), own) / len(own) for own in _REGIONS.values()])
    bands = (np.hsplit(passes.outlines, len(OUTLINE_BANDS)) for passes in (probes, references))
    outline = sum(
        weight * np.log(1.001 - unit(first) @ unit(second).T)
        for weight, first, second in zip(OUTLINE_BANDS.values(), *bands, strict=True)
    )
    distances = [*builtin().log_distances(probes.embeddings, references.embeddings, regions), outline]
    ours, theirs = probes.views[:, None], references.views
    terms = [
        np.ones((len(probes), len(references))),
        *((probes.quality(name)[:, None] + references.quality(name)) / 2 for name in QUALITIES),
        *(np.abs(probes.quality(name)[:, None] - references.quality(name)) for name in _CONTRASTED),
        1 - _HALF_VIEW_GAP / (np.abs(ours - theirs) + _HALF_VIEW_GAP),
        np.abs(np.abs(ours - 90) - np.abs(theirs - 90)) / 90,
        np.log(euclidean(probes.embeddings[:, _SITE], references.embeddings[:, _SITE]) + 0.1),
        np.maximum(-(probes.quality("resolution")[:, None] + references.quality("resolution")) / 2, 0),
    ]
    return Pairs(
        -np.array(distances, np.float32), np.array(terms, np.float32), np.abs(ours - theirs) < SAME_VIEW
    )


def _sum(weights: dict[str, float], names: tuple[str, ...], values: Floats) -> Floats:
    return np.tensordot(np.array([weights.get(name, 0) for name in names], np.float32), values, 1)
