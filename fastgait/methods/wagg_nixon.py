"""The model-based method of Wagg and Nixon: a body that starts from mean gait and adapts to the person.

Wagg and Nixon 2004, doi:10.1109/AFGR.2004.1301502
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..matchers.weighted import Weighted
from ..walks.walk import Walk
from .method import Method, Part, Template

Floats = NDArray[Any]
# Typical adult curves in degrees, at tenths of a cycle from heel strike, each forward of straight down.
_THIGH = np.array([22, 19, 9, -2, -11, -17, -9, 9, 22, 25])
_KNEE = np.array([5, 16, 15, 9, 6, 12, 38, 60, 50, 17])
_FOOT = np.array([100, 85, 82, 82, 78, 65, 30, 35, 68, 95])
_HARMONICS = 4
_SWING = 0.25  # radians by which a joint's first harmonic may be expected to differ
# The rest of the pose, in the kernel's order: its start, and how far it may be expected to move from there.
_TRUNK = (52, 8), (65, 2), (1, 0.001), (0.03, 0.2), (0.1, 0.3)
_SHAPE = (
    (30, 1), (29, 2), (10, 3), (1, 2), (34, 4), (17, 3), (5, 2),
    (8.5, 3), (5.5, 2), (5.5, 2), (3.5, 2), (3.5, 1), (2.2, 1), (10, 4), (9.5, 4), (5, 2), (7, 2), (7.5, 2),
    (0, 2), (2, 4),
)  # fmt: skip
_BOB = (
    1.5,
    1.5,
    0.03,
    0.03,
)  # the same for the hip's place, the scale and the lean, which repeat with each step
_LEADS = 0.15, 0.6  # radians by which each try starts out of phase
_ROUGH, _FINE = (8, 5, 3, 2), (2, 1.5, 1, 1)  # the reach in pixels, at each iteration
_FRAMES = 10, 20  # for the rough and the fine fit
_PRIOR, _LONGEST_SECONDS, _USUAL_CYCLE = 0.5, 5.0, 1.05


class Body(NamedTuple):
    """The model fitted to some `frames` of a walk. `terms` are its static shape and its Fourier terms."""

    frames: NDArray[np.intp]
    poses: Floats
    terms: Floats
    cycle: float

    def angles(self) -> tuple[Floats, Floats]:
        """Both hips' and both knees' flexion in degrees, each (frames, 2). A hip's is from the vertical."""
        from ..kernels.body import OTHER_SHIN, OTHER_THIGH, SHIN, THIGH

        hips = np.degrees(self.poses[:, [THIGH, OTHER_THIGH]])
        return hips, hips - np.degrees(self.poses[:, [SHIN, OTHER_SHIN]])


@cache
def _mean_gait() -> tuple[NDArray[np.int64], Floats, Floats]:
    """The terms as the kernel takes them, their mean values, and their spreads."""
    trunk, harmonics = len(_TRUNK), range(1, _HARMONICS + 1)
    rows = [(part, 0, 0, *usual) for part, usual in enumerate(_TRUNK)]
    # Three joints of each leg lie between.
    rows += [(part, 0, 0, *usual) for part, usual in enumerate(_SHAPE, trunk + 6)]
    for joint, curve in enumerate(np.fft.rfft(np.radians([_THIGH, _THIGH - _KNEE, _FOOT])) / 5, trunk):
        rows.append((joint, 0, 0, curve[0].real / 2, _SWING))
        rows += [
            (joint, k, sine, (curve[k] * 1j**sine).real, _SWING / k) for k in harmonics for sine in (0, 1)
        ]
    rows += [(part, 2, sine, 0, spread) for part, spread in enumerate(_BOB) for sine in (0, 1)]
    table = np.array(rows)
    return table[:, :3].astype(np.int64), table[:, 3], table[:, 4]


def fit_body(walk: Walk) -> Body:
    from ..kernels.body import THIGH, Outlines, poses_at

    middle = np.flatnonzero(np.abs(walk.times - walk.times[len(walk) // 2]) <= _LONGEST_SECONDS / 2)
    pace, times = (
        2 * np.pi / (walk.period() or _USUAL_CYCLE),
        walk.times[middle] - walk.times[middle].mean(),
    )
    # The legs are farthest apart at about heel strike.
    apart = walk.stance[middle]
    phase = float(np.angle((apart - apart.mean()) @ np.exp(-2j * pace * times))) / 2
    # The frames that are fitted cover a step evenly.
    order = np.argsort((pace * times) % np.pi, kind="stable")
    terms, mean, spreads = _mean_gait()
    fits = [(0.0, np.r_[mean, phase + lead, pace]) for lead in _LEADS]
    for count, reaches in zip(_FRAMES, (_ROUGH, _FINE), strict=True):
        some = np.unique(order[np.arange(count) * len(order) // count])
        outlines = Outlines(walk.silhouettes[middle[some]])
        prior = np.column_stack([fits[0][1], np.r_[_PRIOR * len(some) / spreads**2, 100, 1000]])
        prior[:-2, 0] = mean
        fits = [
            min(
                (outlines.refine(times[some], terms, start, prior, reaches) for _, start in fits),
                key=lambda fit: fit[0],
            )
        ]
    values = fits[0][1]
    # Phase is counted from the hip's own swing, so that two walks' terms can be compared.
    turned, sines = values[:-2].copy(), np.flatnonzero(terms[:, 2])
    waves, harmonics = values[sines - 1] + 1j * values[sines], terms[sines, 1]
    waves *= np.exp(-1j * harmonics * np.angle(waves[(terms[sines, 0] == THIGH) & (harmonics == 1)]))
    turned[sines - 1], turned[sines] = waves.real, waves.imag
    return Body(middle, poses_at(times, terms, values), turned, 2 * np.pi / values[-1])


def signature(walk: Walk) -> Floats:
    """Static shape, the Fourier terms of the joints' angles, and the cycle's length."""
    body = walk.shared(fit_body)
    return np.r_[body.terms, body.cycle].round(6)


METHOD = Method("wagg-nixon", (Part(Template("wagg-nixon", signature).revised(), Weighted()),))
