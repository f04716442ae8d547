"""Derive the naming thresholds on CASIA-B subjects 001-062, then measure them on 063-124.

python -m bench.calibrate
"""

import numpy as np

from fastgait.api.enrolment import SECONDS_TO_NAME
from fastgait.recognition.decision import CALIBRATED_SIZES, naming_threshold, too_close_to_call

from .templates import FOLDERS, GALLERY, PROBE_SETS, Templates

STRANGERS_NAMED = 0.004


def derive():
    """For each size, the distance that few strangers come within, whether people enrol one walk or four."""
    data = Templates.of(FOLDERS, range(1, 63))
    random = np.random.default_rng(0)
    for size in CALIBRATED_SIZES:
        limits = []
        for takes in (GALLERY[:1], GALLERY):
            nearest = []
            for view in sorted(set(data.views)):
                for _ in range(40):
                    enrolled = np.isin(data.subjects, random.choice(np.arange(1, 63), size, replace=False))
                    gallery = enrolled & (data.views == view) & np.isin(data.takes, takes)
                    if gallery.any():
                        nearest += list(data.match(gallery, ~enrolled & (data.views == view))[1].min(axis=1))
            limits.append(np.quantile(nearest, STRANGERS_NAMED))
        print(f"{size} people: derived {min(limits):.3f}, in use {naming_threshold(size):.3f}", flush=True)


def open_set_rates(data, size):
    """Subjects 063-093 in galleries of `size`, and 094-124 as strangers.

    Returns the share of strangers' walks named, overall and in the worst gallery, then the share of each
    probe set named rightly.
    """
    strangers, right = [], {name: [] for name in PROBE_SETS}
    for first in range(63, 95 - size, size):
        enrolled = (data.subjects >= first) & (data.subjects < first + size)
        gallery = enrolled & np.isin(data.takes, GALLERY)
        people, distances = data.match(gallery, np.ones_like(gallery))
        best, second = np.sort(np.column_stack([distances, np.full(len(distances), np.inf)]), axis=1).T[:2]
        named = (
            (best <= naming_threshold(size))
            & ~too_close_to_call(best, second)
            & (data.seconds >= SECONDS_TO_NAME)
        )
        strangers.append(named[data.subjects >= 94].mean())
        correct = named & (people[distances.argmin(axis=1)] == data.subjects)
        for name in PROBE_SETS:
            right[name] += list(correct[enrolled & ~gallery & data.in_set(name)])
    return np.mean(strangers), np.max(strangers), *(np.mean(right[name]) for name in PROBE_SETS)


if __name__ == "__main__":
    derive()
    held_out = Templates.of(("casia-b",), range(63, 125))
    print("people | strangers named | in the worst gallery | nm | bg | cl")
    for people in (1, 3, 10, 31):
        print(people, *(f"{100 * rate:.1f}" for rate in open_set_rates(held_out, people)), sep=" | ")
