"""Paired tests of several methods against one, probe by probe."""

import numpy as np

from ..errors import FastgaitError
from . import metrics
from .metrics import Floats
from .results import PairedTest
from .spelling import name_key
from .splits import Mask, Split
from .tally import Tally


def paired_tests(tally: Tally, hits: dict[str, Floats], baseline: str) -> list[PairedTest]:
    """Each other method against the baseline, on each probe set and on all together.

    `hits` holds, in the order of `tally`, the share of a method's runs that ranked each probe first.
    """
    probe_sets = [name for name in tally.split.probe_sets if tally.counted(name).any()]
    tests = [
        _test(tally, (method, baseline), hits[method] - hits[baseline], probe_set)
        for method in [name for name in hits if name != baseline] or [baseline]
        for probe_set in [*probe_sets, None]
    ]
    # With one probe set, "all" repeats its test, which must not count twice.
    repeats = 2 if len(probe_sets) == 1 else 1
    adjusted = metrics.holm([test.p_value for test in tests[::repeats]])
    for index, test in enumerate(tests):
        test.p_holm = adjusted[index // repeats]
    return tests


def _test(tally: Tally, names: tuple[str, str], gains: Floats, probe_set: str | None) -> PairedTest:
    counted = tally.counted(probe_set)
    arguments = gains[counted], tally.subjects(counted), tally.weights(counted)
    (low, high), p = metrics.interval(*arguments), metrics.paired_p_value(*arguments)
    return PairedTest(
        *names, probe_set or "all", tally.percent(gains, counted), (100 * low, 100 * high), p, p
    )


def aligned_hits(names: tuple[str, str], split: Split, other: Tally) -> Mask:
    """The other's hits, in this split's order.

    A cache also lists walks with no template, which may be absent here.
    """
    if other.split is split:
        return np.asarray(other.ranks == 1)
    ours, theirs = ([name_key(name) for name in s.labels.names(s.probes)] for s in (split, other.split))
    present = set(ours)
    kept = [
        i
        for i, name in enumerate(theirs)
        if name in present or other.split.labels.usable[other.split.probes[i]]
    ]
    galleries = [[(name_key(g.view), sorted(g.serves)) for g in s.galleries] for s in (split, other.split)]
    people = [set(map(name_key, s.labels.subjects[s.enrolled].tolist())) for s in (split, other.split)]
    if (
        sorted(ours) != sorted(theirs[i] for i in kept)
        or sorted(galleries[0]) != sorted(galleries[1])
        or people[0] != people[1]
    ):
        odd = present ^ {theirs[i] for i in kept} or people[0] ^ people[1]
        raise FastgaitError(
            f"A comparison needs the same probes and gallery in {names[0]} and {names[1]}."
            + (f" Only one has {min(odd)}." if odd else "")
        )
    columns = np.empty(len(ours), int)
    columns[np.argsort(ours, kind="stable")] = sorted(kept, key=theirs.__getitem__)
    rows = np.array([galleries[1].index(key) for key in galleries[0]])
    return np.asarray(other.ranks[np.ix_(rows, columns)] == 1)
