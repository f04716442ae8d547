"""Which of some unnamed passes show one person."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..matchers.algebra import Classes, Floats, in_blocks
from .descriptions import Descriptions
from .rule import SAME_VIEW, Rule

Mask = NDArray[np.bool_]
_ROWS_AT_ONCE = 128
_OTHER_VIEW_WEIGHT = 0.5  # of a pair from different views, which tells less
_DRESSED_ALIKE = 0.8  # what like clothes add to a standard score: someone may hurry back through a clip
_RAGGED = 0.5  # a strangeness above which bad masks alone can part one person's passes
_USUAL_MEDIAN, _MOST_SHIFT = 0.5, 1.0  # of a pass's standard scores against strangers


def average_linkage(scores: Floats, weights: NDArray[Any], threshold: float) -> Classes:
    """Join the two groups with the highest weighted mean score, while it is over the threshold.

    Groups are numbered in the order of their first members. Pairs of weight 0 tell nothing.
    """
    sums, totals, groups = (scores * weights).astype(float), weights.astype(float), np.arange(len(scores))
    np.fill_diagonal(totals, 0)
    means = np.divide(sums, totals, out=np.full(sums.shape, -np.inf), where=totals > 0)
    best = means.max(axis=1, initial=-np.inf)
    while best.max(initial=-np.inf) > threshold:
        kept, gone = sorted((int(best.argmax()), int(means[best.argmax()].argmax())))
        stale = (means[:, kept] == best) | (means[:, gone] == best)
        groups[groups == gone] = kept
        for table in (sums, totals):
            table[kept] = table[:, kept] = table[kept] + table[gone]
            table[gone] = table[:, gone] = table[kept, kept] = 0
        means[gone] = means[:, gone] = -np.inf
        means[kept] = means[:, kept] = np.divide(
            sums[kept], totals[kept], out=means[gone].copy(), where=totals[kept] > 0
        )
        best = np.maximum(best, means[kept])
        stale = (stale & (best > -np.inf)) | np.isin(np.arange(len(best)), (kept, gone))
        best[stale] = means[stale].max(axis=1)
    return np.unique(groups, return_inverse=True)[1]


def _scores(passes: Descriptions, rule: Rule) -> tuple[Floats, Mask, Mask]:
    """Each pair's higher standard score, whether the rule covers both, and whether they share a view."""
    blocks = in_blocks(np.arange(len(passes)), _ROWS_AT_ONCE)
    scores = np.concatenate([rule.standard_scores(passes[rows], passes) for rows in blocks])
    covered, views = ~rule.covers(passes).any(axis=1), passes.views
    return (scores + scores.T) / 2, np.outer(covered, covered), np.abs(views[:, None] - views) < SAME_VIEW


def group(passes: Descriptions, rule: Rule, at_once: Mask | None = None) -> Classes:
    """A number for each pass. Pairs that are marked as seen `at_once` are of two people."""
    scores, covered, same_view = _scores(passes, rule)
    # Most pairs are of strangers, so a pass's median shows how alike this camera makes everyone look.
    shifts = np.clip(np.median(scores, axis=1) - _USUAL_MEDIAN, -_MOST_SHIFT, _MOST_SHIFT)
    scores -= (shifts[:, None] + shifts) / 2
    if at_once is not None:
        scores = np.where(at_once, -1e9, scores)
    return average_linkage(scores, covered * np.where(same_view, 1, _OTHER_VIEW_WEIGHT), rule.together)


def clearly_different(
    passes: Descriptions, rule: Rule, dressed_alike: Mask | None = None
) -> tuple[int, int] | None:
    """Two passes that cannot well be of one person, if any. Only clean ones from one view can show it."""
    scores, covered, same_view = _scores(passes, rule)
    clean = passes.quality("strangeness") < _RAGGED
    covered &= np.outer(clean, clean)
    margins = scores - rule.apart
    if dressed_alike is not None:
        margins[dressed_alike] += _DRESSED_ALIKE
    groups = average_linkage(margins, covered & same_view, 0)
    apart = np.where(covered & same_view & (groups[:, None] != groups), margins, np.inf)
    first, second = np.unravel_index(apart.argmin(), apart.shape)
    return (int(first), int(second)) if apart.min() < 0 else None
