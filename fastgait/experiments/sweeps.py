"""The papers' three sweeps. They show curves; no default is ever taken from them."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Literal

from numpy.typing import NDArray

from ..errors import FastgaitError
from ..evaluation.tally import Trial
from ..matchers.algebra import Rows
from ..matchers.subspace import MOST_DIMENSIONS, Subspace, default_dimension
from ..methods.method import Method
from ..methods.prw_gei import PSI_SWEEP
from ..recognition.recogniser import fuse
from .experiment import Experiment

Parameter = Literal["lambda", "dimension", "psi"]
Points = Iterator[tuple[float, Iterable[Trial]]]


def over_lambda(experiment: Experiment, method: Method) -> Points:
    if not method.uses_lambda:
        raise FastgaitError(f"λ weights the parts of flow, and {method.name} has none. Leave out --method.")
    galleries = [
        (one.owners, list(one.part_distances(experiment.probes)))
        for one in experiment.recognisers(method, 0.5)
    ]
    for step in range(11):
        yield (
            step / 10,
            [
                Trial(owners, fuse(method.weights(step / 10), parts).__getitem__)
                for owners, parts in galleries
            ],
        )


def over_dimension(experiment: Experiment, method: Method, fusion_lambda: float) -> Points:
    """130 to 300 for CASIA-B's 124 people, and in proportion for other galleries. PCA runs once."""
    if not all(isinstance(part.matcher, Subspace) for part in method.parts):
        raise FastgaitError(
            f"{method.name} has no single PCA step to sweep. Choose a method such as prw-gei."
        )
    walks, people = len(experiment.training), len(set(experiment.training.people.tolist()))
    usual, most = default_dimension(walks, people), max(min(walks - 1, MOST_DIMENSIONS), 1)
    dimensions = sorted(
        {min(max(round(value * min(usual / 140, 1)), 1), most) for value in range(130, 301, 10)}
    )
    wide = Experiment(experiment.cache, experiment.split, experiment.match, dimensions[-1])
    for dimension in dimensions:
        for part in method.parts:
            matcher = wide.training.fitted(part, wide.dimension)
            assert isinstance(matcher, Subspace)
            matcher.narrow(dimension)
        yield dimension, wide.run(method, fusion_lambda)


def over_psi(experiment: Experiment, method: Method) -> Points:
    if not (stack := method.psi_stack):
        raise FastgaitError(f"The Ψ threshold belongs to prw-gei, not {method.name}. Leave out --method.")
    experiment.require(stack.name, {stack.name})
    stacks = {}

    def layer(index: int, name: str, rows: Rows) -> NDArray[Any]:
        if rows.tobytes() not in stacks:
            stacks[rows.tobytes()] = experiment.cache.templates(stack.name, rows)
        return stacks[rows.tobytes()][:, index]

    for index, threshold in enumerate(PSI_SWEEP):
        yield threshold, experiment.reading(partial(layer, index)).run(method, 0.5)
