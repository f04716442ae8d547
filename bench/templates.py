"""What the accuracy scripts share: the templates of CASIA-B's walks, and the columns of its rates."""

from dataclasses import dataclass

import numpy as np

from fastgait.recognition.samples import Samples
from fastgait.store.cache import Cache

GALLERY = ("nm-01", "nm-02", "nm-03", "nm-04")
PROBE_SETS = ("nm", "bg", "cl")
RATES = (*PROBE_SETS, "Mean")


@dataclass
class Walks:
    samples: Samples
    takes: np.ndarray
    views: np.ndarray
    seconds: np.ndarray

    @classmethod
    def cached(cls, path, method):
        with Cache(path) as cache:
            labels, used = cache.labels(), cache.sequences["used_frames"]
            rows = np.flatnonzero(used)
            stacks = {template.name: cache.templates(template.name, rows) for template in method.templates}
        samples = Samples.of(stacks, labels.subjects[rows].astype(int))
        return cls(samples, labels.takes[rows], labels.views[rows], used[rows] / 25)

    @property
    def subjects(self):
        return self.samples.people

    def in_set(self, name):
        return np.strings.startswith(self.takes, name) & ~np.isin(self.takes, GALLERY)


def with_mean(rates):
    return *rates, np.mean(rates)


def rates_of(scores):
    """The `RATES` of one method's scores."""
    return with_mean([result.rank1 for result in scores.results])
