"""Run a gallery's own passes, and any strangers', through the calibration, and store a threshold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..methods import anyview
from ..methods.method import Method
from ..recognition import calibration, naming
from ..recognition.calibration import Calibration
from ..recognition.naming import Namer, Verdict
from ..recognition.recogniser import Recogniser
from ..recognition.rule import default_rule
from ..walks.walk import Walk
from .index import comparable, method_threshold, rule_threshold, signatures
from .roster import Roster, as_probes, describe_walks

Mask = NDArray[np.bool_]


def by_rule(roster: Roster, strangers: list[Walk], with_stored: bool) -> Calibration:
    passes, names, floors = roster.descriptions(), roster.names, roster.header.get("floors", {})

    def verdicts(enrolled: Mask, probes: Any) -> list[Verdict]:
        tried = describe_walks(strangers, roster.model) if probes is None else passes[probes]
        return Namer(passes[enrolled], names[enrolled], roster.model, floors=floors).decide(tried, np.inf, 1)

    stored = with_stored and "naming" in roster.header and roster.header["naming"]["threshold"] is not None
    return calibration.calibrate(
        verdicts,
        names,
        np.array([entry.digest for entry in roster.passes]),
        len(strangers),
        naming.THRESHOLD,
        rule_threshold(roster.header) if stored else None,
        anyview.METHOD.name,
    )


def by_method(roster: Roster, method: Method, strangers: list[Walk], with_stored: bool) -> Calibration:
    samples = comparable(
        roster, method, strangers[0].grey is not None if strangers else roster.passes[0].grey
    )
    passes = [roster.passes[row] for row in samples.rows]

    def verdicts(enrolled: Mask, probes: Any) -> list[Verdict]:
        gallery = samples[enrolled]
        recogniser = Recogniser(method).fit(gallery).enrol(gallery)
        distances = recogniser.compare(as_probes(method, strangers) if probes is None else samples[probes])
        seconds = (
            [one.seconds for one in strangers] if probes is None else [passes[row].seconds for row in probes]
        )
        return [
            naming.by_distance(recogniser.owners, *pair, np.inf, 1)
            for pair in zip(distances, seconds, strict=True)
        ]

    clips, stored = np.array([entry.digest for entry in passes]), None
    if with_stored:
        stored = method_threshold(roster.header, method)
    return calibration.calibrate(verdicts, samples.people, clips, len(strangers), None, stored, method.name)


def store(roster: Roster, method: Method | None, threshold: float | None) -> None:
    if method:
        roster.header["thresholds"] = roster.header.get("thresholds", {}) | {
            method.name: (threshold, signatures(method))
        }
    else:
        roster.header["naming"] = {"threshold": threshold, "rule": default_rule().version}
