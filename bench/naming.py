"""The error rates of naming, with each data set under a fit that left it out.

    python -m bench.naming FOLDER [MODEL.h5]

FOLDER keeps the templates between runs. CASIA-B is scored on subjects 063-124, whom no fit has seen. With a
model from `fastgait train`, it prints the shipped rule's rates with that model on subjects 075-124, and
records nothing.
"""

import re
import sys

import msgspec
import numpy as np

from fastgait.experiments.training import load_model
from fastgait.recognition.rule import default_rule

from .fit_naming import (
    by_name,
    dozens,
    grouped_pairs,
    one_camera_each,
    rules_without_each,
    tuning_trials,
    use_margins,
)
from .results import Table, record
from .trials import casia_b_trials, other_trials

SURE = 0.99
NAMING = ["Site", "Strangers named", "Named from one pass", "Named from up to four", "Wrong at 0.99"]
GROUPING = ["Camera", "Grouped pairs right", "True pairs found"]


def wrong_when_sure(found, rule):
    """With as many strangers' passes as enrolled people's."""
    sure = found.confidence(rule) >= SURE
    weights = np.where(found.enrolled, 1 / found.enrolled.sum(), 1 / (~found.enrolled).sum()) * sure
    return weights @ ~found.right / max(weights.sum(), 1e-9)


def percent(share):
    """None if there was nothing to count, as where each person has one pass."""
    return None if np.isnan(share) else 100 * share


def naming(results, rule):
    for (name, _), found in results.items():
        kinds = found.takes.astype("U2")
        usual = found[~np.isin(kinds, ["bg", "cl"])]
        named = (usual[usual.several == several].named(rule).mean() for several in (False, True))
        yield name, *map(percent, (found.strangers_named(rule).max(), *named, wrong_when_sure(found, rule)))
        if name == "CASIA-B 090":
            for kind in ("bg", "cl"):
                own = found[(kinds == kind) & (found.size == 31)]
                named = (percent(own[own.several == several].named(rule)[0]) for several in (False, True))
                yield f"{name}, {kind}, 31 enrolled", None, *named, None


def with_the_worst(rows):
    views = [row for row in rows if re.fullmatch(r"CASIA-B \d+", row[0])]
    worst_view = max(views, key=lambda row: row[1])
    strangers, wrong = (max(row[column] or 0.0 for row in rows) for column in (1, 4))
    return [*rows, ("CASIA-B, the worst view", *worst_view[1:]), ("the worst", strangers, None, None, wrong)]


def grouping(trials, rules):
    for trial in one_camera_each(trials):
        shares = np.mean([grouped_pairs(rules[trial.origin], side) for side in dozens(trial)], axis=0)
        yield trial.name, *map(percent, shares)


if __name__ == "__main__":
    folder, shipped = sys.argv[1], default_rule()
    model = load_model(sys.argv[2]).matcher if sys.argv[2:] else None
    trials = [*casia_b_trials(folder, range(75 if model else 63, 125), model), *other_trials(folder, model)]
    rules = dict.fromkeys((trial.origin for trial in trials), shipped)
    if not model:
        for origin, rule in rules_without_each(*tuning_trials(folder)).items():
            use_margins(rule, {name: score.margin for name, score in shipped.scores.items()})
            rules[origin] = msgspec.structs.replace(shipped, scores=rule.scores, ranges=rule.ranges)
    rates = with_the_worst(list(naming(by_name(trials, rules, model), shipped)))
    for name, header, rows in (("naming", NAMING, rates), ("grouping", GROUPING, grouping(trials, rules))):
        if model:
            print(Table(header, list(rows)).markdown())
        else:
            record(name, header, rows)
