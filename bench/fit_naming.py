"""Fit the naming rule on simulated sites and the real tuning data, and write fastgait/recognition/rule.json.

    python -m bench.fit_naming FOLDER

FOLDER keeps the templates between runs. Of CASIA-B, only subjects 001-062 are used. The numbers that turn
evidence into a name are the boldest that hold each data set to its limit under a fit that left it out.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import product

import msgspec
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from fastgait.recognition.descriptions import QUALITIES
from fastgait.recognition.grouping import clearly_different, group
from fastgait.recognition.naming import with_means
from fastgait.recognition.rule import (
    LIKENESSES,
    RULE_FILE,
    TERMS,
    Pairs,
    Rule,
    Score,
    measure_pairs,
)

from .trials import Outcomes, casia_b_trials, other_trials, outcomes, simulated_trials

VERSION = 1  # raise it with every new fit: stored thresholds carry it
TUNING_SUBJECTS = range(1, 63)
# Each origin's share of a fit. Its trials divide that equally.
SHARES = {"CASIA-B": 4, "KTH": 3, "CASIA-A": 1, "CASIA-C": 0.5, "Weizmann": 0.5, "phone": 0.5, "simulated": 2}
# The close score is half the outline, and half the network's regions that no coat reaches.
CLOSE_WEIGHTS = {"crown": 1.0, "head": 0.2, "torso": 0.3, "legs": 2.5, "outline": 4.0}
SPREAD_TERMS = "constant", "length", "view gap", "site gap"
MARGIN_TERMS = "sideness", "coarseness"
MOST_CLOSE_MARGIN = 1.0  # more would name more people in another place, and fewer in a coat
DISTORTED = "distorted", "half as wide"  # how those trials' names end
RANGED = "length", "strangeness", "steadiness", "blockiness", "blur", "misfit"
OUTLIERS = 0.005  # the share of an origin's passes that may lie beyond each end of a range
RIDGE = 0.01
STRANGERS_A_MATCH = 10  # the ratio in a fit, which attends to the nearest strangers
MOST_NAMED, MOST_NAMED_IF_POOR = 0.01, 0.02
MOST_REFUSED, PAIRS_RIGHT = 0.02, 0.98
MOST_APART = 0.6  # more would often refuse one person's passes from two places, or in two outfits
PAIRS_A_TRIAL = 600


@dataclass
class Sample:
    """Some pairs of passes. In each trial the weights of each class add up to the trial's share."""

    likenesses: np.ndarray
    terms: np.ndarray
    same_view: np.ndarray
    same: np.ndarray
    weights: np.ndarray
    simulated: np.ndarray
    leads: np.ndarray  # the likenesses, less the mean of the trial's strangers

    @property
    def pairs(self):
        return Pairs(self.likenesses.T, self.terms.T, self.same_view)


def sample_of(trial):
    """All that are near, and a weighted draw from the rest, of the pairs with passes and with their means."""
    people, person_of = np.unique(trial.enrolled.people, return_inverse=True)
    everything = Rule(0, {}, {"duration": (-np.inf, np.inf)})
    if np.isin(trial.enrolled.rows, trial.probes.rows).any():
        # A mean must not hold the probe, so it is of each person's first two passes alone.
        first_two = np.concatenate([np.flatnonzero(person_of == person)[:2] for person in range(len(people))])
        enrolled, person_of = trial.enrolled[first_two], person_of[first_two]
        kept = ~np.isin(trial.probes.rows, enrolled.rows)[:, None]
    else:
        enrolled, kept = trial.enrolled, np.ones((len(trial.probes.rows), 1), bool)
    references, owners = with_means(enrolled.passes, person_of, everything)
    *measured, same_view = measure_pairs(trial.probes.passes, references)
    likenesses, terms = (part.reshape(len(part), -1).T for part in measured)
    same, random = trial.probes.people[:, None] == people[owners], np.random.default_rng(0)
    own, others = random.permutation(np.flatnonzero(same & kept))[:PAIRS_A_TRIAL], np.flatnonzero(~same)
    nearest, rest = np.split(
        others[np.argsort(-likenesses[others].sum(axis=1))], [min(len(others) // 8, PAIRS_A_TRIAL)]
    )
    drawn = random.permutation(rest)[:PAIRS_A_TRIAL]
    rows = np.r_[own, nearest, drawn]
    each = [1 / max(len(own), 40), 1 / len(others), len(rest) / len(drawn) / len(others)]
    weights = np.repeat(each, [len(own), len(nearest), len(drawn)])
    simulated, leads = (
        np.full(len(rows), trial.origin == "simulated"),
        likenesses[rows] - likenesses[others].mean(axis=0),
    )
    return Sample(
        likenesses[rows],
        terms[rows],
        same_view.reshape(-1)[rows],
        same.reshape(-1)[rows],
        weights,
        simulated,
        leads,
    )


def joined(trials, samples):
    counts = Counter(trial.origin for trial in trials)
    whole = Sample(*map(np.concatenate, zip(*(vars(sample).values() for sample in samples), strict=True)))
    shares = [SHARES[trial.origin] / counts[trial.origin] for trial in trials]
    whole.weights *= np.repeat(shares, [len(sample.same) for sample in samples])
    return whole


def logistic(values, same, weights):
    """The weights of the columns, and then the offset, that best give the log likelihood ratio of `same`."""
    columns = np.column_stack([values, np.ones(len(values))])
    weights = weights * np.where(same, 1 / weights[same].sum(), STRANGERS_A_MATCH / weights[~same].sum())

    def loss(numbers):
        odds = columns @ numbers - np.log(STRANGERS_A_MATCH)
        value = weights @ np.logaddexp(0, np.where(same, -odds, odds)) + 1e-4 * numbers @ numbers
        return value, (weights * (expit(odds) - same)) @ columns + 2e-4 * numbers

    return minimize(loss, np.zeros(columns.shape[1]), jac=True).x


def regression(names, sample, rows, values):
    """Ridge regression on some terms. Simulated strangers lie farther apart, and get their own constant."""
    columns = np.column_stack(
        [sample.terms[rows][:, [TERMS.index(name) for name in names]], sample.simulated[rows]]
    )
    weights = sample.weights[rows] / sample.weights[rows].sum()
    variances = weights @ np.square(columns - weights @ columns)
    found = np.linalg.solve(
        (columns.T * weights) @ columns + np.diag(RIDGE * variances), (columns.T * weights) @ values
    )
    return dict(zip(names, found.round(4).tolist(), strict=False)), columns @ found


def fit_score(weights, sample, needs_same_view):
    """The spread is that of the strangers who lie above the usual, since only they are ever named."""
    counted = sample.same_view | (not needs_same_view)
    scores = sample.likenesses @ [weights.get(name, 0) for name in LIKENESSES]
    strangers = np.flatnonzero(counted & ~sample.same)
    usual, expected = regression(TERMS, sample, strangers, scores[strangers])
    leads = scores[strangers] - expected
    spread = regression(SPREAD_TERMS, sample, strangers[leads > 0], leads[leads > 0])[0]
    score, real = Score(weights, usual, spread, needs_same_view), counted & ~sample.simulated
    slope, offset = logistic(
        score.standard(sample.pairs)[real, None], sample.same[real], sample.weights[real]
    )
    # Each of the two scores gives half of the likelihood ratio.
    score.slope, score.offset = round(float(slope), 3), round(float(offset - np.log(2)), 3)
    return score


def ranges(trials):
    found = defaultdict(list)
    for trial in trials:
        found[trial.origin] += [trial.enrolled.passes.qualities, trial.probes.passes.qualities]
    ends = np.array([np.quantile(np.vstack(own), [OUTLIERS, 1 - OUTLIERS], axis=0) for own in found.values()])
    lows, highs = ends[:, 0].min(axis=0).round(3).tolist(), ends[:, 1].max(axis=0).round(3).tolist()
    return {name: (lows[QUALITIES.index(name)], highs[QUALITIES.index(name)]) for name in RANGED}


def allow_for_misfit(score, sample):
    """Distorted figures draw strangers together far more than any others, and would bend the whole fit."""
    rows = ~sample.same & (sample.same_view | (not score.needs_same_view))
    spreads = sample.terms[rows] @ [score.spread.get(name, 0) for name in TERMS]
    misfit, leads = sample.terms[rows, TERMS.index("misfit")], score.standard(sample.pairs)[rows] * spreads
    weighted = sample.weights[rows] * misfit
    score.usual["misfit"] = round(score.usual["misfit"] + float(weighted @ leads / (weighted @ misfit)), 4)


def fit(trials, samples):
    """Distorted figures set one number of each score, and no range."""
    kinds = {False: [], True: []}
    for trial, sample in zip(trials, samples, strict=True):
        kinds[trial.name.endswith(DISTORTED)].append((trial, sample))
    (trials, samples), distorted = zip(*kinds[False], strict=True), joined(*zip(*kinds[True], strict=True))
    sample = joined(trials, samples)
    general = logistic(sample.leads[:, :-1], sample.same, sample.weights)[:-1]
    general = dict(zip(LIKENESSES, general.round(3).tolist(), strict=False))
    scores = {"general": fit_score(general, sample, False), "close": fit_score(CLOSE_WEIGHTS, sample, True)}
    for score in scores.values():
        allow_for_misfit(score, distorted)
    return Rule(VERSION, scores, ranges(trials))


def rules_without_each(trials, samples):
    """For each real origin, the rule of a fit that left it out."""
    found = {}
    for origin in dict.fromkeys(trial.origin for trial in trials if trial.origin != "simulated"):
        kept = [index for index, trial in enumerate(trials) if trial.origin != origin]
        found[origin] = fit([trials[index] for index in kept], [samples[index] for index in kept])
    return found


def fit_margins(trials, samples, rules):
    """For each score, the margin that names most pairs of one person under fits that left their site out.

    The limit on strangers is a steep cost. A smooth step stands in for the threshold, so that it has a slope.
    """
    real = [(trial, sample) for trial, sample in zip(trials, samples, strict=True) if trial.origin in rules]
    scores = np.hstack([[own.standard(s.pairs) for own in rules[t.origin].scores.values()] for t, s in real])
    terms = np.vstack([sample.terms[:, [TERMS.index(name) for name in MARGIN_TERMS]] for _, sample in real])
    cells = np.concatenate([2 * index + sample.same for index, (_, sample) in enumerate(real)])
    weights = np.concatenate([sample.weights for _, sample in real])
    weights /= np.bincount(cells, weights)[cells]
    limits = np.array([MOST_NAMED_IF_POOR if trial.poor else MOST_NAMED for trial, _ in real])
    worth = np.array([0.3 if trial.poor else 1 for trial, _ in real])

    def loss(numbers, softness):
        lead = (scores - numbers[:2, None]).max(axis=0) - terms @ numbers[2:]
        strangers, own = np.bincount(cells, weights * expit(lead / softness), 2 * len(real)).reshape(-1, 2).T
        return 0.1 * np.maximum(strangers / limits - 0.8, 0).sum() - own @ worth / worth.sum()

    numbers = np.r_[5.0, 5.0, np.zeros(len(MARGIN_TERMS))]
    for softness in (0.25, 0.1):
        numbers = minimize(loss, numbers, (softness,)).x
    shared = dict(zip(MARGIN_TERMS, numbers[2:].round(2).tolist(), strict=True))
    # From the side, the general score has none.
    side = -shared["sideness"]
    extra = round(float(min(numbers[1] - numbers[0], MOST_CLOSE_MARGIN)), 2)
    return {"general": shared | {"constant": side}, "close": shared | {"constant": round(side + extra, 2)}}


def use_margins(rule, margins):
    for name, score in rule.scores.items():
        score.margin = margins[name]


def by_name(trials, rules, model=None):
    found = defaultdict(list)
    for trial in trials:
        if trial.origin in rules:
            found[trial.name, trial.poor].append(outcomes(trial, rules[trial.origin], model))
    return {key: Outcomes.joined(parts) for key, parts in found.items()}


def fit_caution(rule, results):
    """Name the most people, while strangers stay within their limit at every site and size of gallery."""
    limits = {key: MOST_NAMED_IF_POOR if key[1] else MOST_NAMED for key in results}
    strangers = {key: found[~found.enrolled] for key, found in results.items()}
    own = [found[found.enrolled][::5] for (_, poor), found in results.items() if not poor]
    best = 0, None
    for confidence, relief in product((0.9, 0.93, 0.95, 0.97), (0, 0.3, 0.6, 0.9)):
        tried, (low, high) = msgspec.structs.replace(rule, confidence=confidence, relief=relief), (-2, 8)
        for _ in range(8):
            tried.caution = round((low + high) / 2, 2)
            safe = all(found.strangers_named(tried).max() <= limits[key] for key, found in strangers.items())
            low, high = (low, tried.caution) if safe else (tried.caution, high)
        tried.caution = high
        named = np.mean([found.named(tried).mean() for found in own])
        best = max(best, (named, tried), key=lambda pair: pair[0])
    return best[1]


def fit_apart(rule, trials):
    """The highest score at which few people's passes from one camera are refused as two people's."""
    sides = [trial.enrolled for trial in trials]
    people = [side.passes[side.people == person] for side in sides for person in np.unique(side.people)]
    for apart in np.arange(MOST_APART, -2, -0.1).round(1).tolist():
        rule.apart = apart
        if np.mean([clearly_different(passes, rule) is not None for passes in people]) <= MOST_REFUSED:
            return


def grouped_pairs(rule, side):
    """Of the pairs that are grouped, the share that is right; and of the true pairs, the share found."""
    groups, others = group(side.passes, rule), ~np.eye(len(side.people), dtype=bool)
    grouped, true = (groups[:, None] == groups) & others, (side.people[:, None] == side.people) & others
    return (grouped & true).sum() / max(grouped.sum(), 1), (grouped & true).sum() / max(true.sum(), 1)


def dozens(trial):
    """Its passes, twelve people at a time."""
    people = np.unique(trial.enrolled.people)
    return [
        trial.enrolled[np.isin(trial.enrolled.people, some)]
        for some in np.array_split(people, len(people) // 12 or 1)
    ]


def fit_together(rule, trials):
    """The least score at which each camera's grouped pairs are right enough."""
    for together in np.arange(2, 8, 0.1).round(1).tolist():
        rule.together = together
        shares = (np.mean([grouped_pairs(rule, side)[0] for side in dozens(trial)]) for trial in trials)
        if min(shares) >= PAIRS_RIGHT:
            return


def one_camera_each(trials):
    return [trial for trial in trials if trial.one_camera and not trial.poor]


def tuning_trials(folder):
    trials = [*casia_b_trials(folder, TUNING_SUBJECTS), *other_trials(folder), *simulated_trials(folder)]
    return trials, list(map(sample_of, trials))


if __name__ == "__main__":
    trials, samples = tuning_trials(sys.argv[1])
    rule, others = fit(trials, samples), rules_without_each(trials, samples)
    margins = fit_margins(trials, samples, others)
    for each in (rule, *others.values()):
        use_margins(each, margins)
    rule = fit_caution(rule, by_name(trials, others))
    fit_apart(rule, one_camera_each(trials))
    fit_together(rule, one_camera_each(trials))
    RULE_FILE.write_bytes(msgspec.json.format(msgspec.json.encode(rule)) + b"\n")
