"""Measure a gallery's error rates on itself, by leaving passes and people out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..matchers.algebra import rows_by_label
from ..tables import Printable, Table
from ..text import counted
from ..threads import side_by_side
from . import naming

_FOLDS = 5
_MOST_PROBES_A_FOLD = 400
_STRANGERS_NAMED = 0.01  # the most that a suggested threshold lets through
# With no error in n tries the true rate may still be 3/n, and one person's walks are not independent.
_ENOUGH_STRANGERS, _ENOUGH_PEOPLE, _ENOUGH_OWN = 100, 10, 20
_CLEARANCE = 0.85  # with little data, a suggestion lies this far under the nearest stranger
_STEPS = 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.4, 1.6, 2.0


class Rates(NamedTuple):
    """Counts of passes at one threshold."""

    threshold: float
    named_rightly: int
    named_wrongly: int
    strangers_named: int


@dataclass
class Calibration(Printable):
    """What `identify` would do at each threshold. It prints and renders as `Scores` does.

    Attributes:
        rates: counts of passes, as (threshold, named_rightly, named_wrongly, strangers_named).
        own_passes: passes of enrolled people that were left out and then identified.
        stranger_passes: passes identified while their person was not in the gallery.
        people, enough_data: how many are enrolled, and whether the counts can support a suggestion.
        suggested: the largest threshold that names at most 1% wrongly. With too little data it is the
            default, or less if a stranger came near; a method with no default then has None.
        default, stored: the method's own threshold, and any that the gallery keeps.
    """

    rates: list[Rates]
    own_passes: int
    stranger_passes: int
    people: int
    enough_data: bool
    suggested: float | None
    default: float | None
    stored: float | None
    settings: dict[str, Any]

    def records(self) -> list[dict[str, Any]]:
        totals = {"own_passes": self.own_passes, "stranger_passes": self.stranger_passes}
        return [rates._asdict() | totals for rates in self.rates]

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"rates": [rates._asdict() for rates in self.rates]}

    def tables(self) -> list[Table]:
        marks = {"default": self.default, "stored": self.stored, "suggested": self.suggested}
        totals = self.own_passes, self.own_passes, self.stranger_passes
        rows = [
            [
                f"{threshold:.3g}",
                *(
                    f"{n}/{total} ({n / total:.1%})" if total else "-"
                    for n, total in zip(counts, totals, strict=True)
                ),
                ", ".join(mark for mark, value in marks.items() if value == threshold),
            ]
            for threshold, *counts in self.rates
        ]
        header = ["threshold", "named rightly", "named wrongly", "strangers named", ""]
        return [
            Table(f"{counted(self.people, 'person', 'people')}, by {self.settings['method']}", header, rows)
        ]

    def notes(self) -> list[str]:
        if not self.enough_data and self.default:
            advice = "No stranger came near, so the default stands."
            if self.suggested != self.default:
                advice = "A stranger came near: keep the tighter threshold with --store suggested."
            return [
                f"{advice} To loosen the default takes {_ENOUGH_OWN} passes of enrolled people and "
                f"{_ENOUGH_STRANGERS} of strangers, from {_ENOUGH_PEOPLE} people or clips; there are "
                f"{self.own_passes} and {self.stranger_passes}."
            ]
        if not self.enough_data:
            return [
                f"There is too little data to tell: {counted(self.own_passes, 'pass')} of enrolled people "
                "and "
                f"{self.stranger_passes} of strangers. "
                f"A suggestion needs {_ENOUGH_OWN} and {_ENOUGH_STRANGERS}, "
                f"from {_ENOUGH_PEOPLE} people or clips. Enrol more passes, or give clips of strangers."
            ]
        if self.suggested is None:
            return [
                f"Every threshold names more than {_STRANGERS_NAMED:.0%} wrongly. Is someone enrolled twice?"
            ]
        return [
            "Passes filmed together are more alike than passes on other days, so expect fewer names in use. "
            "Keep a threshold with --store."
        ]


def calibrate(
    verdicts: Callable[[NDArray[np.bool_], Any], list[naming.Verdict]],
    names: NDArray[Any],
    clips: NDArray[Any],
    strangers: int,
    default: float | None,
    stored: float | None,
    method: str,
) -> Calibration:
    """`names` and `clips` are those of the gallery's passes, besides which there are so many `strangers`.

    `verdicts` enrols some of those passes, and judges others by their rows, or with None the strangers.
    """

    def tried(fold: tuple[NDArray[np.bool_], bool]) -> tuple[list[naming.Verdict], NDArray[Any], bool]:
        left_out, as_strangers = fold
        probes = np.flatnonzero(left_out)[:: int(left_out.sum()) // _MOST_PROBES_A_FOLD + 1]
        return verdicts(~left_out, probes), names[probes], as_strangers

    right: list[float] = []
    wrong: list[float] = []
    unknown: list[float] = []
    for found, truths, as_strangers in side_by_side(tried, _folds(names, clips), _FOLDS):
        for verdict, name in zip(found, truths, strict=True):
            (unknown if as_strangers else right if _first(verdict) == name else wrong).append(
                _needed(verdict)
            )
    if strangers:
        unknown += map(_needed, verdicts(np.ones(len(names), bool), None))

    def rates_at(limit: float) -> Rates:
        return Rates(
            limit, *(int(np.count_nonzero(np.array(needs) <= limit)) for needs in (right, wrong, unknown))
        )

    finite = [distance for distance in unknown or right if distance < np.inf]
    scale = default or (float(np.quantile(finite, 0.01 if unknown else 0.9)) if finite else 1.0)
    thresholds = {float(f"{step * scale:.3g}") for step in _STEPS} | (
        {stored} if stored is not None else set()
    )
    people, own = len(set(names.tolist())), len(right) + len(wrong)
    sources = (people if people > 1 else 0) + strangers
    enough = own >= _ENOUGH_OWN and len(unknown) >= _ENOUGH_STRANGERS and sources >= _ENOUGH_PEOPLE
    suggested = None
    if enough:
        steps = map(rates_at, thresholds)
        safe = [
            r
            for r in steps
            if max(r.strangers_named / len(unknown), r.named_wrongly / own) <= _STRANGERS_NAMED
        ]
        suggested = max(safe).threshold if safe else None
    if default and suggested is None:
        suggested = float(f"{min([default, *(_CLEARANCE * distance for distance in wrong + unknown)]):.3g}")
        thresholds.add(suggested)
    rates = list(map(rates_at, sorted(thresholds)))
    return Calibration(
        rates, own, len(unknown), people, enough, suggested, default, stored, {"method": method}
    )


def _first(verdict: naming.Verdict) -> str:
    return verdict.candidates[0].name


def _needed(verdict: naming.Verdict) -> float:
    """The least threshold at which the verdict gives its name."""
    return verdict.candidates[0].distance if verdict.match is not None else np.inf


def _folds(people: NDArray[Any], clips: NDArray[Any]) -> Iterator[tuple[NDArray[np.bool_], bool]]:
    """Which passes to leave out, and whether their people go with them."""
    person = np.unique(people, return_inverse=True)[1]
    turn = np.full(len(people), -1)
    for rows in rows_by_label(person):
        # Passes of one clip share a scene, so they are parted only if that clip is all there is.
        units = np.unique(clips[rows], return_inverse=True)[1]
        if len(rows) > 1:
            turn[rows] = (units if units.any() else np.arange(len(rows))) % _FOLDS
    for fold in range(turn.max() + 1):
        yield turn == fold, False
    for fold in range(min(int(person.max()) + 1, 2 * _FOLDS) if person.any() else 0):
        yield person % (2 * _FOLDS) == fold, True
