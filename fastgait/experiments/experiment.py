"""Run methods on one split of a cache, fitting each part once however many methods and sweeps use it."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np

from ..errors import FastgaitError
from ..evaluation.splits import Split
from ..evaluation.tally import Trial
from ..matchers.algebra import Floats, Rows
from ..matchers.plain import Plain
from ..methods.method import Method, Part, Template, fused
from ..methods.published import PublishedMatching
from ..methods.registry import METHODS, expand_methods
from ..recognition.recogniser import Match, Recogniser
from ..recognition.samples import ReadTemplates, Samples
from ..settings import Settings
from ..store.cache import Cache


class Experiment:
    """`pretrained` stands in for the registered method of its name."""

    def __init__(
        self,
        cache: Cache,
        split: Split,
        match: Match | None,
        dimension: int | None,
        pretrained: Method | None = None,
    ) -> None:
        self.cache, self.split, self.dimension, self.pretrained = cache, split, dimension, pretrained
        self.match = match or ("nearest" if split.protocol.match == "nearest" else None)
        self.training = self._samples(split.train)
        self.training.apart = not np.isin(split.train, split.enrolled).any()
        self.probes = self._samples(split.probes[split.labels.usable[split.probes]])
        self.galleries = [
            self.training if np.array_equal(g.rows, split.train) else self._samples(g.rows)
            for g in split.galleries
        ]
        self.settings = Settings(**cache.header["settings"])
        self._unregistered: dict[str, Method] = {}
        self._as_published = PublishedMatching()

    def _samples(self, rows: Rows) -> Samples:
        return Samples(
            self.cache.templates,
            set(self.cache.signatures) - set(self.cache.incomplete),
            rows,
            self.split.labels.subjects[rows],
            self.split.views[rows],
        )

    def reading(self, read: ReadTemplates) -> "Experiment":
        """The same split over other templates."""
        other = Experiment(self.cache, self.split, self.match, self.dimension, self.pretrained)
        for samples in other._all_samples():
            samples.read = read
        return other

    @property
    def rows(self) -> Rows:
        """Every walk that the split reads."""
        return np.unique(np.concatenate([samples.rows for samples in self._all_samples()]))

    def _all_samples(self) -> list[Samples]:
        return [self.training, self.probes, *self.galleries]

    def method(self, name: str) -> Method:
        """One method, or a fusion such as "gei+flow"."""
        return self.following_cache(fused([self._single(part) for part in name.split("+")]))

    def following_cache(self, method: Method) -> Method:
        """Templates that were made by the papers' procedure are matched by it too."""
        return self._as_published(method) if self.settings.procedure == "papers" else method

    def _single(self, name: str) -> Method:
        cache = self.cache
        if name not in METHODS and name in cache.signatures and name in cache.header["methods"]:
            # Users' methods can be scored from the cache without being registered.
            self.require(name, {name})
            metric, template = json.loads(cache.signatures[name]).get("matcher"), Template(name, np.asarray)
            if metric == "own":
                raise FastgaitError(
                    f"{name} has a matcher of your own. Register it and score from Python, "
                    "or choose another --method."
                )
            return self._unregistered.setdefault(
                name, Method(name, (Part(template, Plain(metric)) if metric else Part(template),))
            )
        if name == "all" or not METHODS[expand_methods([name])[0]].parts:
            raise FastgaitError(
                f"{name} cannot be scored like that. See `fastgait sweep --help` and `fastgait score --help`."
            )
        if self.pretrained and name == self.pretrained.name:
            return self.pretrained
        if not len(self.training):
            raise FastgaitError(
                f"{name} needs people to fit on, and {cache.path} has none for this protocol."
            )
        method = METHODS[name]
        self.require(name, method.matched)
        if any(part.template.changed_since(cache.signatures[part.template.name]) for part in method.parts):
            raise FastgaitError(
                f"Your method {name} has changed since {cache.path} was built, or is a new function with no "
                "version. Call build_cache again."
            )
        if method.uses_grey and len(set((cache.segmenters[self.rows] != "").tolist())) > 1:
            raise FastgaitError(
                f"{name} cannot compare grey figures from video with bare silhouettes, "
                f"and {cache.path} has both. "
                "Keep them in separate caches, or choose another --method."
            )
        return method

    def require(self, method: str, templates: set[str]) -> None:
        if templates & set(self.cache.incomplete):
            raise FastgaitError(
                f"{method} lacks some of the sequences in {self.cache.path}. "
                "Build again with every root in sight, "
                "from Python if the method is your own."
            )
        if not templates <= set(self.cache.signatures):
            raise FastgaitError(
                f"{method} is not in {self.cache.path}. "
                f"Add it with `fastgait build-cache ROOT --method {method}`."
            )

    def keep_only(self, methods: list[Method]) -> None:
        for samples in self._all_samples():
            samples.keep_only([part for method in methods for part in method.parts])

    def recognisers(self, method: Method, fusion_lambda: float) -> Iterator[Recogniser]:
        """One for each gallery."""
        for gallery in self.galleries:
            yield (
                Recogniser(method, self.match, fusion_lambda, self.dimension)
                .fit(self.training)
                .enrol(gallery)
            )

    def run(self, method: Method, fusion_lambda: float) -> Iterator[Trial]:
        for recogniser in self.recognisers(method, fusion_lambda):
            yield Trial(recogniser.owners, partial(self._compare, recogniser))

    def _compare(self, recogniser: Recogniser, picked: Rows) -> Floats:
        return recogniser.compare(self.probes, picked if len(picked) < len(self.probes) else slice(None))

    def embedded(self, method: Method, rows: Rows) -> Floats:
        """Each part's rows, side by side."""
        recogniser, samples = next(self.recognisers(method, 0.5)), self._samples(rows)
        return np.hstack(
            [
                matcher.vectors(samples.embedded(part, matcher)).reshape(len(rows), -1)
                for part, matcher in zip(method.parts, recogniser.matchers, strict=True)
            ]
        )
