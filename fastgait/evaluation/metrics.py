"""Identification and verification measures. Smaller distances mean more alike; a tie counts against us."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.intp]

RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 100
_ROUNDING = 1e-9


class Ranking(NamedTuple):
    """For each probe. Without a relevant entry the rank and the distance are infinite, and the rest 0."""

    rank: Floats  # of the nearest relevant entry, from 1
    distance: Floats  # to that entry
    precision: Floats  # the mean over the relevant entries
    last_precision: Floats  # at the farthest of them, which Ye et al. call the inverse negative penalty


def ranking(relevant: Floats, others: Floats) -> Ranking:
    """From each probe's distances to its own entries and to the rest, both padded with infinity.

    Both are sorted in place.
    """
    relevant.sort(axis=1)
    others.sort(axis=1)
    real = np.isfinite(relevant)
    own, wrong, counts = _at_most(relevant, relevant), _at_most(others, relevant), real.sum(axis=1)
    precisions = np.where(real, own / (own + wrong), 0)
    last = precisions[np.arange(len(counts)), counts - 1]
    rank = np.where(counts > 0, wrong[:, 0] + 1.0, np.inf)
    return Ranking(rank, relevant[:, 0], precisions.sum(axis=1) / np.maximum(counts, 1), last)


def _at_most(ordered: Floats, limits: Floats) -> Ints:
    """`searchsorted` to the right, in every row at once."""
    rows, length = np.arange(len(ordered))[:, None], ordered.shape[1]
    found = np.zeros(limits.shape, np.intp)
    for power in reversed(range(length.bit_length())):
        tried = np.minimum(found + (1 << power), length)
        found = np.where(ordered[rows, tried - 1] <= limits, tried, found)
    return found


class Roc(NamedTuple):
    """A staircase: at false_accepts[i] the true accept rate rises to true_accepts[i]."""

    false_accepts: Floats
    true_accepts: Floats
    thresholds: Floats

    def true_accepts_at(self, false_accept_rate: float) -> float:
        steps = self.false_accepts.searchsorted(false_accept_rate, "right")
        return float(self.true_accepts[steps - 1]) if steps else 0.0

    def threshold_at(self, false_accept_rate: float) -> float | None:
        """Distances up to this are accepted. None if no probe can be at that rate."""
        steps = self.false_accepts.searchsorted(false_accept_rate, "right")
        return float(self.thresholds[steps - 1]) if steps else None

    @property
    def equal_error_rate(self) -> float:
        return float(np.maximum(self.false_accepts, 1 - self.true_accepts).min(initial=1))


def roc(genuine: Floats, impostors_within: Ints, impostors: int, attempts: int) -> Roc:
    """From the genuine distances and, for each, how many of the `impostors` are as close.

    `attempts` also counts genuine probes without a template, which are never accepted.
    """
    order = np.argsort(genuine)
    accepted = np.searchsorted(genuine[order], genuine[order], side="right")
    return Roc(impostors_within[order] / max(impostors, 1), accepted / max(attempts, 1), genuine[order])


def _by_subject(
    values: Floats, subjects: NDArray[np.generic], weights: Floats | None
) -> tuple[NDArray[np.number], NDArray[np.number]]:
    groups, weights = (
        np.unique(subjects, return_inverse=True)[1],
        np.ones(len(values)) if weights is None else weights,
    )
    return np.bincount(groups, values * weights), np.bincount(groups, weights)


@lru_cache(2)
def _resamples(subjects: int) -> list[NDArray[np.uint8]]:
    """How often each subject is drawn in each resample. Every method of a table needs the same ones."""
    random, offsets, blocks = np.random.default_rng(0), subjects * np.arange(_RESAMPLES_AT_ONCE)[:, None], []
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        picks = random.integers(subjects, size=(_RESAMPLES_AT_ONCE, subjects)) + offsets
        blocks.append(
            np.bincount(picks.reshape(-1), minlength=picks.size).astype(np.uint8).reshape(picks.shape)
        )
    return blocks


def interval(
    values: Floats, subjects: NDArray[np.generic], weights: Floats | None = None
) -> tuple[float, float]:
    """A 95% percentile interval for the mean. Subjects are resampled, as one's probes are alike."""
    sums_and_counts = np.column_stack(_by_subject(values, subjects, weights))
    sums, counts = np.concatenate([draws @ sums_and_counts for draws in _resamples(len(sums_and_counts))]).T
    ordered = np.sort(sums / counts)
    return float(ordered[RESAMPLES // 40]), float(ordered[-1 - RESAMPLES // 40])


def paired_p_value(
    differences: Floats, subjects: NDArray[np.generic], weights: Floats | None = None
) -> float:
    """Two-sided, by swapping the two methods' results at random for each subject."""
    sums = _by_subject(differences, subjects, weights)[0]
    sums, random, as_large = sums[np.abs(sums) > _ROUNDING], np.random.default_rng(0), 0
    for _ in range(5 * RESAMPLES // _RESAMPLES_AT_ONCE):
        signs = random.choice([-1.0, 1.0], size=(_RESAMPLES_AT_ONCE, len(sums)))
        as_large += int(np.count_nonzero(np.abs(signs @ sums) >= abs(sums.sum()) - _ROUNDING))
    return (as_large + 1) / (5 * RESAMPLES + 1)


def holm(p_values: list[float]) -> list[float]:
    """Adjusted so that the chance of any false finding is at most the level, however the tests depend.

    Holm, Scandinavian Journal of Statistics 6 (1979): the smallest of m is multiplied by m, the next by
    m - 1, and so on. None may fall below an earlier one.
    """
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(p_values), 0, -1))
    return [min(float(p), 1.0) for p in adjusted]
