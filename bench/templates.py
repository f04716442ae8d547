"""`robust` templates of CASIA-B walks, for experiments on the matcher."""

from dataclasses import dataclass

import numpy as np

from fastgait.features.robust import edge_directions
from fastgait.recognition.matching import Comparison
from fastgait.recognition.strips import Strips
from tests.realdata import casia_walks

FOLDERS = ("casia-b", "casia-b-oblique")
GALLERY = ("nm-01", "nm-02", "nm-03", "nm-04")
PROBE_SETS = ("nm", "bg", "cl")


@dataclass
class Templates:
    values: np.ndarray
    subjects: np.ndarray
    takes: np.ndarray
    views: np.ndarray
    seconds: np.ndarray

    @classmethod
    def of(cls, folders, subjects, feature=edge_directions):
        rows = [
            (feature(walk), int(label.subject), label.take, label.view, len(walk) * walk.interval)
            for folder in folders
            for label, walk in casia_walks(folder, subjects)
        ]
        return cls(*map(np.array, zip(*rows, strict=True)))

    def in_set(self, name):
        return np.strings.startswith(self.takes, name)

    def match(self, gallery, probes, design=None):
        """The people in the gallery, and each probe's distance to each."""
        people, labels = np.unique(self.subjects[gallery], return_inverse=True)
        matcher = Strips(self.values[gallery], labels, design=design)
        embedded = matcher.embed(self.values[probes]), matcher.embed(self.values[gallery])
        return people, Comparison(matcher, *embedded, labels).distances()
