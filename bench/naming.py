"""The error rates of naming, with each data set under a fit that left it out. Prints Markdown.

    python -m bench.naming FOLDER [MODEL.h5]

FOLDER keeps the templates between runs. CASIA-B is scored on subjects 063-124, whom no fit has seen. With a
model from `fastgait train`, it gives the shipped rule's rates with that model, on subjects 075-124.
"""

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
from .templates import row
from .trials import casia_b_trials, other_trials

SURE = 0.99


def wrong_when_sure(found, rule):
    """With as many strangers' passes as enrolled people's."""
    sure = found.confidence(rule) >= SURE
    weights = np.where(found.enrolled, 1 / found.enrolled.sum(), 1 / (~found.enrolled).sum()) * sure
    return weights @ ~found.right / max(weights.sum(), 1e-9)


def report(results, rule):
    row("site", "strangers named at the worst size", "named from one pass", "from several", "wrong at 0.99")
    for (name, _), found in results.items():
        kinds = found.takes.astype("U2")
        usual = found[~np.isin(kinds, ["bg", "cl"])]
        named = (usual[usual.several == several].named(rule).mean() for several in (False, True))
        row(name, found.strangers_named(rule).max(), *named, wrong_when_sure(found, rule))
        if name == "CASIA-B 090":
            for kind in ("bg", "cl"):
                own = found[(kinds == kind) & (found.size == 31)]
                row(
                    f"{name}, {kind}, 31 enrolled",
                    "",
                    *(own[own.several == s].named(rule)[0] for s in (False, True)),
                )


if __name__ == "__main__":
    folder, shipped = sys.argv[1], default_rule()
    model = load_model(sys.argv[2]).matcher if sys.argv[2:] else None
    trials = [*casia_b_trials(folder, range(75 if model else 63, 125), model), *other_trials(folder, model)]
    rules = dict.fromkeys((trial.origin for trial in trials), shipped)
    if not model:
        for origin, rule in rules_without_each(*tuning_trials(folder)).items():
            use_margins(rule, {name: score.margin for name, score in shipped.scores.items()})
            rules[origin] = msgspec.structs.replace(shipped, scores=rule.scores, ranges=rule.ranges)
    report(by_name(trials, rules, model), shipped)
    row("camera", "grouped pairs that are right", "true pairs found")
    for trial in one_camera_each(trials):
        row(
            trial.name, *np.mean([grouped_pairs(rules[trial.origin], side) for side in dozens(trial)], axis=0)
        )
