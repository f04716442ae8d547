"""Score methods and run sweeps. Both read the cache alone."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, get_args

from numpy.typing import NDArray

from ..errors import FastgaitError
from ..evaluation import summary
from ..evaluation.details import Details
from ..evaluation.partition import read_partition
from ..evaluation.results import Scores, Sweep, TableName
from ..evaluation.splits import Split, split
from ..evaluation.tally import Tally, Trial
from ..matchers.algebra import Floats, Rows
from ..matchers.subspace import Subspace
from ..matchers.weighted import Weighted
from ..methods import anyview, flow, prw_gei
from ..methods.method import Method
from ..methods.published import departures
from ..methods.registry import METHODS
from ..recognition.recogniser import Match
from ..recognition.samples import ReadTemplates
from ..settings import DEFAULT_CACHE, PathLike, Settings
from ..store.cache import Cache
from ..text import counted
from ..threads import side_by_side
from . import sweeps
from .experiment import Experiment
from .memory import keep_freed_memory
from .training import Model, load_model, require_templates

# With more walks, one method's products fill the cores, and a second would double the memory.
_WALKS_SIDE_BY_SIDE, _METHODS_AT_ONCE = 5000, 4


@dataclass
class Study:
    """One split of one cache, under one set of matching options."""

    experiment: Experiment
    fusion_lambda: float
    settings: dict[str, Any]
    options: dict[str, Any]  # with which `study` opens it again

    def methods(self, asked: str | Iterable[str]) -> list[str]:
        """With none asked, those the cache was built for; with "all", every one that its templates allow."""
        cache = self.experiment.cache
        names = [asked] if isinstance(asked, str) else list(asked)
        if pretrained := self.experiment.pretrained:
            names = names or [pretrained.name]
            if not {pretrained.name, "all"} & {part for name in names for part in name.split("+")}:
                raise FastgaitError(
                    f"A model serves {pretrained.name} alone. Add --method {pretrained.name}."
                )
        held = [name for name in cache.header["methods"] if name not in METHODS or METHODS[name].parts]
        for name in [
            name
            for name in held
            if (METHODS[name].matched if name in METHODS else {name}) & set(cache.incomplete)
        ]:
            held.remove(name)
            if not names or "all" in names:
                logging.getLogger("fastgait").warning("%s lacks some sequences, and is left out.", name)
        possible = [
            name
            for name, method in METHODS.items()
            if method.parts and method.matched <= set(cache.signatures) - set(cache.incomplete)
        ]
        names = [name for name in names or held if name != "all"] + (
            possible + held if "all" in names else []
        )
        if not names:
            raise FastgaitError(
                f"{cache.path} holds no method to score. Add one with `fastgait build-cache ROOT`."
            )
        return list(dict.fromkeys(names))

    def tallies(self, methods: list[str]) -> Iterator[tuple[str, Tally]]:
        experiment, chosen = self.experiment, list(map(self.experiment.method, methods))
        groups = _sharing_parts(chosen)
        if len(groups) == 1 or len(experiment.rows) > _WALKS_SIDE_BY_SIDE:
            return self._tallied(experiment, chosen)
        keep_freed_memory()
        read = _reading_once(experiment.cache.templates, groups)
        found = side_by_side(
            lambda group: list(self._tallied(experiment.reading(read), group)),
            sorted(groups, key=_is_slow)[::-1],
            _METHODS_AT_ONCE,
        )
        by_name = dict(chain.from_iterable(found))
        return ((method.name, by_name[method.name]) for method in chosen)

    def _tallied(self, experiment: Experiment, methods: list[Method]) -> Iterator[tuple[str, Tally]]:
        for index, method in enumerate(methods):
            experiment.keep_only(methods[index:])
            yield method.name, Tally(experiment.split, experiment.run(method, self.fusion_lambda))

    def details(self, label: str, method: str, tally: Tally) -> Details:
        cache = self.experiment.cache
        return Details(
            label,
            tally,
            partial(_reopened, cache.path.resolve(), cache.header["state"], self.options, method),
        )

    def scores(self, methods: list[str], rank: summary.Ranks = None) -> tuple[Scores, dict[str, Tally]]:
        scores, tallies = summary.empty_scores(self.experiment.split, self.settings, rank), {}
        for name, tally in self.tallies(methods):
            summary.add(scores, name, tally)
            tallies[name], scores._details[name] = tally, self.details(name, name, tally)
        protocol = self.experiment.split.protocol
        ours = {"view": self.settings["views"][0], "subjects": self.settings["gallery_subjects"]}
        if ours.items() >= protocol.published_for.items() and not self.settings["subjects"]:
            for result in scores.results:
                if self.fusion_lambda == 0.5 or not self.experiment.method(result.method).uses_lambda:
                    result.published = protocol.published.get(result.method, {}).get(result.probe)
        return scores, tallies

    def sweep(self, parameter: sweeps.Parameter, method: str | None = None) -> Sweep:
        if parameter not in get_args(sweeps.Parameter):
            raise FastgaitError(f"Sweep one of {', '.join(get_args(sweeps.Parameter))}, not {parameter!r}.")
        default = (flow if parameter == "lambda" else prw_gei).METHOD
        # The stack stands in for the method's own template, which the cache then need not hold.
        chosen = (
            self.experiment.following_cache(default)
            if parameter == "psi" and method in (None, default.name)
            else self.experiment.method(method or default.name)
        )
        if parameter == "dimension":
            points = sweeps.over_dimension(self.experiment, chosen, self.fusion_lambda)
        else:
            points = (sweeps.over_lambda if parameter == "lambda" else sweeps.over_psi)(
                self.experiment, chosen
            )
        part = self.experiment.split
        tallies = {value: Tally(part, trials, ranks_only=True) for value, trials in points}
        rates = {name: [tally.rate(name) for tally in tallies.values()] for name in part.probe_sets}
        swept = {"lambda": "fusion_lambda", "dimension": "dimension", "psi": "psi_threshold"}[parameter]
        return Sweep(chosen.name, parameter, list(tallies), rates, self.settings | {swept: "swept"})


def _sharing_parts(methods: list[Method]) -> list[list[Method]]:
    """Groups that have no part in common."""
    groups: list[list[Method]] = []
    for method in methods:
        joined = [group for group in groups if any(set(other.parts) & set(method.parts) for other in group)]
        groups = [*(group for group in groups if group not in joined), [*chain(*joined), method]]
    return groups


def _is_slow(group: list[Method]) -> bool:
    """Slow groups start first, so that the cores finish together. The last listed are the slowest."""
    parts = {part for method in group for part in method.parts}
    return len(parts) > 1 or not isinstance(parts.pop().matcher, Subspace | Weighted)


def _reading_once(read: ReadTemplates, groups: list[list[Method]]) -> ReadTemplates:
    """The same as `read`, but it keeps the templates that several groups match."""
    users = Counter(name for group in groups for name in {n for method in group for n in method.matched})
    kept: dict[tuple[str, bytes], NDArray[Any]] = {}

    def read_once(name: str, rows: Rows) -> NDArray[Any]:
        if users[name] < 2:
            return read(name, rows)
        key = name, rows.tobytes()
        if key not in kept:
            kept[key] = read(name, rows)
        return kept[key]

    return read_once


@dataclass
class _Cached:
    opened: Study
    method: str

    def trials(self) -> Iterator[Trial]:
        experiment = self.opened.experiment
        return experiment.run(experiment.method(self.method), self.opened.fusion_lambda)

    def embedded(self, rows: Rows) -> Floats:
        return self.opened.experiment.embedded(self.opened.experiment.method(self.method), rows)


@contextmanager
def _reopened(cache: Path, state: str, options: dict[str, Any], method: str) -> Iterator[_Cached]:
    with study(cache, **options) as opened:
        if opened.experiment.cache.header["state"] != state:
            raise FastgaitError(f"{cache} has changed since it was scored. Score it again.")
        yield _Cached(opened, method)


@contextmanager
def study(
    cache: PathLike,
    *,
    protocol: str | None = None,
    partition: PathLike | None = None,
    view: str | None = None,
    subjects: str | None = None,
    fusion_lambda: float = 0.5,
    match: Match | None = None,
    dimension: int | None = None,
    datasets_file: PathLike | None = None,
    model: PathLike | None = None,
) -> Iterator[Study]:
    options = {key: value for key, value in locals().items() if key != "cache"}
    if not 0 <= fusion_lambda <= 1:
        raise FastgaitError(
            f"The fusion weight λ must lie between 0 and 1, not {fusion_lambda}. The paper uses 0.5."
        )
    if match not in (None, *get_args(Match)):
        raise FastgaitError(f"match must be 'mean' or 'nearest', not {match!r}.")
    if dimension is not None and dimension < 1:
        raise FastgaitError(f"The PCA dimension must be at least 1, not {dimension}.")
    with Cache(Path(cache)) as opened:
        dataset = opened.dataset(Path(datasets_file) if datasets_file else None)
        listed = read_partition(Path(partition)) if partition else None
        protocol = protocol or (
            "same-view" if "same-view" in dataset.protocols and not listed else dataset.benchmark
        )
        part = split(opened.labels(), dataset, protocol, view, subjects, listed, fitting=model is None)
        pretrained = None
        if model is not None:
            require_templates(opened)
            loaded = load_model(model)
            pretrained = anyview.with_model(loaded.matcher)
            part.notices += _seen_in_training(loaded, dataset.name, part)
        if part.protocol.pooled and part.protocol.cross_view and (match or part.protocol.match) != "nearest":
            raise FastgaitError(f"{part.name} leaves out single gallery walks, so it needs --match nearest.")
        part.notices += _as_published(Settings(**opened.header["settings"]), fusion_lambda, match, dimension)
        settings = {
            **summary.described(part, dataset, listed, subjects, match),
            "built_by": opened.header["fastgait"],
            "fusion_lambda": fusion_lambda,
            "dimension": dimension or "auto",
            **opened.header["settings"],
            **({"model": Path(model).name} if model else {}),
        }
        yield Study(Experiment(opened, part, match, dimension, pretrained), fusion_lambda, settings, options)


def _as_published(
    settings: Settings, fusion_lambda: float, match: Match | None, dimension: int | None
) -> list[str]:
    """Says that the papers were followed, and what the user chose otherwise."""
    if settings.procedure != "papers":
        return []
    changed = departures(settings)
    if fusion_lambda != 0.5:
        changed["λ"] = fusion_lambda
    if match == "nearest":
        changed["match"] = match
    if dimension:
        changed["dimension"] = dimension
    exceptions = ", ".join(f"{name} = {value}" for name, value in changed.items())
    return [
        f"Made and matched as published, but for {exceptions}."
        if changed
        else "Made and matched as published."
    ]


def _seen_in_training(model: Model, dataset: str, part: Split) -> list[str]:
    if model.about is None:
        return []
    seen = set(model.about.get("subjects", ())) & set(part.labels.subjects[part.probes].tolist())
    if not seen or model.about["dataset"] != dataset:
        return []
    return [
        f"The model learned from {counted(len(seen), 'subject')} named as probes are, such as {min(seen)}. "
        "If they are the same people, these rates are too high."
    ]


def score(
    cache: PathLike = DEFAULT_CACHE,
    methods: str | Iterable[str] = (),
    *,
    model: PathLike | None = None,
    protocol: str | None = None,
    partition: PathLike | None = None,
    view: str | None = None,
    subjects: str | None = None,
    fusion_lambda: float = 0.5,
    match: Match | None = None,
    dimension: int | None = None,
    rank: summary.Ranks = None,
    tables: Iterable[TableName] = (),
    compare: tuple[str, str] | None = None,
    datasets_file: PathLike | None = None,
) -> Scores:
    """Fit methods on a cache's gallery or training subjects, and rank its probes.

    Args:
        cache: a file from `build_cache`.
        methods: names; "a+b" fuses two, and "all" takes every one possible. Default: those cached.
        model: "builtin", or a file from `train`. `anyview` then uses it, and fits nothing on this cache.
        protocol: default: "same-view". "official" is the data set's benchmark.
        partition: the listed split, in OpenGait's JSON format.
        view: default: the side view, or the only one cached.
        subjects: count only these people's probes, as in "063-124". The gallery stays whole.
        fusion_lambda: `flow`'s weight on the MII, 0 to 1. Each MDI gets the rest.
        match: to each person's "mean" or "nearest" walk. Default: the protocol's.
        dimension: PCA's. Default: from the gallery's size.
        rank: one or several, up to 20, that tables show beside rank 1.
        tables: which to print, of "conditions", "measures", "views" and "matrices".
        compare: two methods for a paired test.
        datasets_file: your own protocols.

    Example:
        scores = fastgait.score("casia.h5", ["prw-gei", "robust"], compare=("robust", "prw-gei"))
    """
    with study(
        cache,
        protocol=protocol,
        partition=partition,
        view=view,
        subjects=subjects,
        fusion_lambda=fusion_lambda,
        match=match,
        dimension=dimension,
        datasets_file=datasets_file,
        model=model,
    ) as opened:
        names = opened.methods(methods or compare or ())
        scores, tallies = opened.scores(list(dict.fromkeys([*names, *(compare or ())])), rank)
        scores.shown = list(tables)
        if compare:
            scores.comparisons = summary.compare(compare, tallies[compare[0]], tallies[compare[1]])
        return scores


def sweep(
    parameter: sweeps.Parameter, cache: PathLike = DEFAULT_CACHE, method: str | None = None, **options: Any
) -> Sweep:
    """Rank-1 as one parameter varies.

    Args:
        parameter: "lambda", "dimension" or "psi".
        cache: a file from `build_cache`. For "psi" it must hold "prw-sweep".
        method: default: "flow" for λ, and else "prw-gei".
        options: the split and the matching, as in `score`.

    Returns:
        The `values` tried, and `rank1` at each by probe set. It prints and renders as `Scores` does.

    Example:
        print(fastgait.sweep("lambda", "casia.h5"))
    """
    with study(cache, **options) as opened:
        return opened.sweep(parameter, method)
