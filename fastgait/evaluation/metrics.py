"""Identification and verification measures. Smaller distances mean more alike; a tie counts against us."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.intp]

RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 100


def ranks(distances: Floats, truth: Ints) -> Floats:
    """The place of each row's true column, from 1."""
    own = distances[np.arange(len(truth)), truth]
    return np.count_nonzero(distances <= own[:, None], axis=1).astype(float)


def average_precisions(distances: Floats, relevant: NDArray[np.bool_]) -> Floats:
    """Each row's mean precision at its relevant columns."""
    counts = np.count_nonzero(relevant, axis=1)
    rows, columns = np.nonzero(relevant)
    own = np.full((len(distances), counts.max(initial=0)), np.nan, distances.dtype)
    own[rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]] = distances[rows, columns]
    total = np.zeros(len(distances))
    for limit in own.T[:, :, None]:
        total += np.count_nonzero(own <= limit, axis=1) / np.maximum(
            np.count_nonzero(distances <= limit, axis=1), 1
        )
    return total / np.maximum(counts, 1)


class Roc(NamedTuple):
    """A staircase: at false_accepts[i] the true accept rate rises to true_accepts[i]."""

    false_accepts: Floats
    true_accepts: Floats

    def true_accepts_at(self, false_accept_rate: float) -> float:
        return float(self.true_accepts[self.false_accepts <= false_accept_rate].max(initial=0))

    @property
    def equal_error_rate(self) -> float:
        return float(np.maximum(self.false_accepts, 1 - self.true_accepts).min(initial=1))


def roc(genuine: Floats, impostors_within: Ints, impostors: int, attempts: int) -> Roc:
    """From the genuine distances and, for each, how many of the `impostors` are as close.

    `attempts` also counts genuine probes without a template, which are never accepted.
    """
    order = np.argsort(genuine)
    accepted = np.searchsorted(genuine[order], genuine[order], side="right")
    return Roc(impostors_within[order] / max(impostors, 1), accepted / max(attempts, 1))


def _by_subject(values: Floats, subjects: NDArray[np.generic]) -> tuple[NDArray[np.number], Ints]:
    groups = np.unique(subjects, return_inverse=True)[1]
    return np.bincount(groups, values), np.bincount(groups)


def interval(values: Floats, subjects: NDArray[np.generic]) -> tuple[float, float]:
    """A 95% percentile interval for the mean. Subjects are resampled, as one's probes are alike."""
    sums, counts = _by_subject(values, subjects)
    random, means = np.random.default_rng(0), []
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        picks = random.integers(len(sums), size=(_RESAMPLES_AT_ONCE, len(sums)))
        means.append(sums[picks].sum(axis=1) / counts[picks].sum(axis=1))
    ordered = np.sort(means, axis=None)
    return float(ordered[RESAMPLES // 40]), float(ordered[-1 - RESAMPLES // 40])


def paired_p_value(differences: Floats, subjects: NDArray[np.generic]) -> float:
    """Two-sided, by swapping the two methods' results at random for each subject."""
    sums = _by_subject(differences, subjects)[0]
    sums, random, as_large = sums[sums != 0], np.random.default_rng(0), 0
    for _ in range(5 * RESAMPLES // _RESAMPLES_AT_ONCE):
        signs = random.choice([-1.0, 1.0], size=(_RESAMPLES_AT_ONCE, len(sums)))
        as_large += int(np.count_nonzero(np.abs(signs @ sums) >= abs(sums.sum())))
    return (as_large + 1) / (5 * RESAMPLES + 1)
