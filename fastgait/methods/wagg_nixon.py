"""The model-based method of Wagg and Nixon: a body that starts from mean gait and adapts to the person."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..matchers.weighted import Weighted
from ..walks.measures import cycle_time, stance
from ..walks.walk import Walk
from .method import Method, Part, Template

Floats = NDArray[Any]
# Typical adult curves in degrees, at tenths of a cycle from heel strike, each forward of straight down.
_THIGH = np.array([22, 19, 9, -2, -11, -17, -9, 9, 22, 25])
_KNEE = np.array([5, 16, 15, 9, 6, 12, 38, 60, 50, 17])
_FOOT = np.array([100, 85, 82, 82, 78, 65, 30, 35, 68, 95])
_HARMONICS = 4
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
_FRAMES = 10, 32  # for the rough and the fine fit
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


def _waves(phases: Floats) -> Floats:
    angles = phases[:, None] * np.arange(1, _HARMONICS + 1)
    return np.column_stack([np.ones(len(phases)), np.cos(angles), np.sin(angles)])


def _basis(phases: Floats) -> Floats:
    """Shape (frames, pose, terms). The other leg repeats the first, half a cycle later."""
    trunk, shape, curve = len(_TRUNK), len(_SHAPE), 2 * _HARMONICS + 1
    basis = np.zeros((len(phases), trunk + 6 + shape, trunk + shape + 3 * curve + 2 * len(_BOB)))
    basis[:, np.r_[:trunk, trunk + 6 : trunk + 6 + shape], np.arange(trunk + shape)] = 1
    for leg in range(2):
        waves = _waves(phases + leg * np.pi)
        for joint in range(3):
            first = trunk + shape + joint * curve
            basis[:, trunk + 3 * leg + joint, first : first + curve] = waves
    for index in range(len(_BOB)):
        basis[:, index, -2 * index - 1], basis[:, index, -2 * index - 2] = (
            np.cos(2 * phases),
            np.sin(2 * phases),
        )
    return basis


@cache
def _mean_gait() -> tuple[Floats, Floats]:
    curves = np.radians([_THIGH, _THIGH - _KNEE, _FOOT]) @ np.linalg.pinv(_waves(np.arange(10) * np.pi / 5)).T
    spread = 0.25 / np.r_[1, np.tile(np.arange(1, _HARMONICS + 1), 2)]
    starts, spreads = np.transpose([*_TRUNK, *_SHAPE])
    return np.r_[starts, curves.ravel(), np.zeros(2 * len(_BOB))], np.r_[
        spreads, spread, spread, spread, np.repeat(_BOB[::-1], 2)
    ]


class _Fit(NamedTuple):
    misfit: float
    terms: Floats
    phase: float
    pace: float  # radians a second


def _refined(
    walk: Walk, frames: NDArray[np.intp], times: Floats, fit: _Fit, reaches: tuple[float, ...]
) -> _Fit:
    """One Gauss-Newton step for each reach, held back by the mean gait."""
    from ..kernels.body import Outlines

    outlines, (mean, spreads), (misfit, terms, phase, pace) = (
        Outlines(walk.silhouettes[frames]),
        _mean_gait(),
        fit,
    )
    stiffness = np.r_[_PRIOR * len(frames) / spreads**2, 100, 1000]
    for reach in reaches:
        basis, later = _basis(np.r_[phase + pace * times, phase + pace * times + 1e-4]).reshape(
            2, len(times), -1, len(terms)
        )
        poses = basis @ terms
        turning = (later @ terms - poses)[:, :, None] / 1e-4
        basis = np.concatenate([basis, turning, turning * times[:, None, None]], axis=2)
        (systems, misfit), flat = outlines.systems(poses, reach), basis.reshape(-1, basis.shape[2])
        normal = flat.T @ (systems[:, :, :-1] @ basis).reshape(flat.shape) + np.diag(stiffness)
        change = np.linalg.solve(
            normal, flat.T @ systems[:, :, -1].ravel() + stiffness * np.r_[terms - mean, 0, 0]
        )
        terms, phase, pace = terms - change[:-2], phase - change[-2], pace - change[-1]
    return _Fit(misfit, terms, phase, pace)


def fit_body(walk: Walk) -> Body:
    middle = np.flatnonzero(np.abs(walk.times - walk.times[len(walk) // 2]) <= _LONGEST_SECONDS / 2)
    pace, times = (
        2 * np.pi / (walk.shared(cycle_time) or _USUAL_CYCLE),
        walk.times[middle] - walk.times[middle].mean(),
    )
    # The legs are farthest apart at about heel strike.
    apart = stance(walk)[middle]
    phase = float(np.angle((apart - apart.mean()) @ np.exp(-2j * pace * times))) / 2
    # The frames that are fitted cover a step evenly.
    order = np.argsort((pace * times) % np.pi, kind="stable")
    few, many = (np.unique(order[np.arange(count) * len(order) // count]) for count in _FRAMES)
    tries = (
        _refined(walk, middle[few], times[few], _Fit(1, _mean_gait()[0], phase + lead, pace), _ROUGH)
        for lead in _LEADS
    )
    _, terms, phase, pace = _refined(
        walk, middle[many], times[many], min(tries, key=lambda fit: fit.misfit), _FINE
    )
    # Phase is counted from the hip's own swing, so that two walks' terms can be compared.
    phases, first = phase + pace * times, len(_TRUNK) + len(_SHAPE)
    poses, shift = _basis(phases) @ terms, np.arctan2(terms[first + 1 + _HARMONICS], terms[first + 1])
    around = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    terms = np.linalg.lstsq(_basis(around).reshape(-1, len(terms)), (_basis(around + shift) @ terms).ravel())[
        0
    ]
    return Body(middle, poses, terms, 2 * np.pi / pace)


def signature(walk: Walk) -> Floats:
    """Static shape, the Fourier terms of the joints' angles, and the cycle's length."""
    body = walk.shared(fit_body)
    return np.r_[body.terms, body.cycle].round(6)


METHOD = Method("wagg-nixon", (Part(Template("wagg-nixon", signature), Weighted()),))
