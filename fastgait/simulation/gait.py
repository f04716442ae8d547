"""How the bones move: a few harmonics for each, around the usual curves of level walking."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .skeleton import (
    ANKLE_HEIGHT,
    BALL,
    BONES,
    CHEST,
    HEAD,
    HEEL,
    LEFT,
    PELVIS,
    PITCH,
    ROLL,
    SIDES,
    YAW,
    Array,
    Side,
)
from .traits import Traits

Harmonics = NDArray[np.complex128]
_ORDERS = np.arange(7)
_HALF_A_CYCLE = (-1.0) ** _ORDERS
_STEADY, _ONCE, _TWICE = np.eye(len(_ORDERS), dtype=complex)[:3]  # a constant, and cosines


def _harmonics(degrees: list[int]) -> Harmonics:
    return np.fft.rfft(degrees)[: len(_ORDERS)] * np.where(_ORDERS, 2, 1) / len(degrees)


# Degrees at every 5% of the cycle, from the heel's strike.
_THIGH = _harmonics([22, 21, 19, 15, 10, 5, 0, -5, -9, -13, -16, -15, -10, -2, 8, 16, 22, 25, 25, 23])
_KNEE = _harmonics([4, 5, 6, 6, 6, 6, 6, 6, 6, 8, 14, 25, 40, 55, 63, 62, 53, 37, 18, 5])
_KNEE_GIVE = _harmonics([0, 6, 11, 12, 10, 7, 4, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0])
_ANKLE = _harmonics([0, -5, -4, 1, 4, 6, 7, 8, 9, 10, 8, 0, -12, -17, -12, -5, -1, 1, 1, 0])
# What `python -m bench.fit_simulation` adds to the thigh's, the knee's and the ankle's first three harmonics.
CORRECTIONS = np.array(
    [
        [1.9 - 0.7j, -1.3 - 1.6j, -0.1 - 0.3j],
        [0.9 + 2.6j, -4.6 - 0.2j, -0.2 - 0.2j],
        [-5 + 0.6j, -1.7 - 2.5j, -1.3 - 1.1j],
    ]
)
# A person's own departure from those curves, in degrees for each harmonic.
_STYLE = np.array([0, 1.0, 0.7, 0.35, 0.15, 0, 0])
_LIMP, _UNEVEN_ARMS = 0.45, 0.25  # how far the two sides differ: a share of the style, and of the swing
_WANDER = 0.5  # degrees by which every bone drifts during a walk
_LOOKING_ABOUT = np.array([2.0, 1.0, 4.0])  # and the head


def _delayed(harmonics: Harmonics, cycles: float) -> Harmonics:
    return harmonics * np.exp(-2j * np.pi * _ORDERS * cycles)


def _at(harmonics: Harmonics, phases: Array) -> Array:
    """Shape (..., phases)."""
    return (harmonics @ np.exp(2j * np.pi * np.outer(_ORDERS, phases))).real


@dataclass
class Gait:
    """One walk's repeating motion. `stride` is in statures, and `cycle` in seconds."""

    angles: Harmonics  # (bones, 3, harmonics)
    pelvis: Harmonics  # (3, harmonics)
    stride: float
    cycle: float

    @classmethod
    def of(cls, traits: Traits, person: np.random.Generator, held: dict[Side, tuple[float, float]]) -> "Gait":
        """`held` gives the shoulder's and the elbow's flexion for each arm that does not swing."""
        real, imaginary = person.normal(size=(2, 3, BONES, 3, len(_ORDERS)))
        shared, *own = (real + 1j * imaginary) * _STYLE
        angles = np.zeros((BONES, 3, len(_ORDERS)), complex)
        _move_trunk(angles, traits, shared)
        steps, drops = [], []
        for side, limp in zip(SIDES, own, strict=True):
            style = shared + _LIMP * limp
            leg = _leg(traits, style[LEFT.thigh : LEFT.arm])
            arm = _arm(traits, style[LEFT.arm : LEFT.forearm + 1], person.normal(), held.get(side))
            step, drop = _footwork(traits, leg[:, PITCH])
            limbs = np.concatenate([leg, arm])
            if side is not LEFT:
                limbs[:, [ROLL, YAW]] *= -1
                limbs, drop = limbs * _HALF_A_CYCLE, np.roll(drop, len(drop) // 2)
            angles[side.thigh : side.forearm + 1] = limbs
            steps.append(step)
            drops.append(drop)
        # The pelvis rides on whichever foot is lower, and its mass smooths the ride.
        height = np.where(_ORDERS <= 2, _harmonics(np.maximum(*drops).tolist()), 0)
        surge, sway = 0.006 * _delayed(_TWICE, 0.14), traits["sway"] * _delayed(_ONCE, 0.28)
        stride = sum(steps) + 4 * traits["hip_width"] * np.radians(traits["hip_turn"])
        return cls(angles, np.array([surge, sway, height]), stride, traits["cycle"] / traits["pace"] ** 0.5)

    def motion(self, times: Array, random: np.random.Generator) -> tuple[Array, Array]:
        """The bones' angles (T, bones, 3) and the pelvis's place (T, 3), which is at x = 0 at time 0."""
        phases = random.random() + times / self.cycle
        speeds, starts = random.uniform(1, 3, (BONES, 3)), random.uniform(0, 2 * np.pi, (BONES, 3))
        drift = np.sin(times[:, None, None] * speeds + starts)
        drift[:, HEAD] *= _LOOKING_ABOUT / _WANDER
        pelvis = _at(self.pelvis, phases).T
        pelvis[:, 0] += self.stride * times / self.cycle
        return np.moveaxis(_at(self.angles, phases), 2, 0) + _WANDER * drift, pelvis


def _move_trunk(angles: Harmonics, traits: Traits, style: Harmonics) -> None:
    # The trunk nods once a step, and rolls and turns once a stride.
    even = _ORDERS % 2 == 0
    angles[: HEAD + 1] = 0.5 * style[: HEAD + 1] * np.array([even, ~even, ~even])
    angles[PELVIS, PITCH] -= 0.5 * traits["lean"] * _STEADY
    angles[PELVIS, ROLL] += traits["hip_drop"] * _delayed(_ONCE, 0.15)
    angles[PELVIS, YAW] -= traits["hip_turn"] * _ONCE
    angles[CHEST, PITCH] -= traits["lean"] * _STEADY + traits["trunk_nod"] * _delayed(
        _TWICE, traits["trunk_lag"]
    )
    angles[CHEST, ROLL] += traits["shoulder_drop"] * _STEADY - traits["shoulder_rock"] * _delayed(_ONCE, 0.2)
    angles[CHEST, YAW] += traits["shoulder_turn"] * _ONCE
    angles[HEAD, :, 0] += -traits["nod"], traits["head_tilt"], traits["head_turn"]


def _leg(traits: Traits, style: Harmonics) -> Harmonics:
    """The left thigh's, shin's and foot's angles, (3, 3, harmonics)."""
    pace, leg = traits["pace"], style * np.array([1, 0.35, 1])[:, None]
    thigh, knee, ankle = np.array([_THIGH, _KNEE, _ANKLE]) + np.pad(CORRECTIONS, ((0, 0), (1, 3)))
    thigh = thigh * traits["hip_swing"] * pace**0.55 + traits["hip_flexion"] * _STEADY + 0.8 * style[0, PITCH]
    knee = knee * traits["knee_swing"] * pace**0.2 + _KNEE_GIVE * traits["knee_give"] * pace
    shin = thigh - knee - traits["knee_flexion"] * _STEADY + 1.3 * style[1, PITCH]
    foot = shin + ankle * traits["ankle_swing"] + traits["ankle_flexion"] * _STEADY + 1.5 * style[2, PITCH]
    leg[:, PITCH] = thigh, shin, foot
    # A standing foot stays put while the pelvis sways over it.
    splay = traits["leg_splay"] * _STEADY - np.degrees(traits["sway"] / 0.5) * _delayed(_ONCE, 0.28)
    leg[:2, ROLL] += splay + traits["bow_legs"] * np.array([_STEADY, -_STEADY])
    leg[:, YAW, 0] += traits["knees_out"], traits["knees_out"], traits["toes_out"]
    return leg


def _arm(traits: Traits, style: Harmonics, unevenness: float, held: tuple[float, float] | None) -> Harmonics:
    """The left arm's and forearm's angles, (2, 3, harmonics)."""
    swing = -_delayed(_ONCE, traits["arm_lag"]) * np.exp(_UNEVEN_ARMS * unevenness) * traits["pace"]
    shoulder = traits["arm_flexion"] * _STEADY + max(traits["arm_swing"], 1) * swing
    elbow = traits["elbow_flexion"] * _STEADY + max(traits["elbow_swing"], 0) * _delayed(swing, 0.03)
    if held:
        shoulder, elbow = held[0] * _STEADY + 2 * swing, held[1] * _STEADY
    arm = style * np.array([1, 0.8, 1])[:, None]
    arm[:, PITCH] += shoulder, shoulder + elbow
    arm[:, ROLL, 0] += traits["arm_splay"], traits["arm_splay"] + traits["forearm_splay"] - 4
    arm[1, YAW, 0] -= traits["arms_in"]
    return arm


def _footwork(traits: Traits, pitches: Harmonics) -> tuple[float, Array]:
    """How far one foot carries the body, and how far it reaches below the hip through the cycle."""
    samples = 32
    thigh, shin, foot = np.exp(1j * np.radians(_at(pitches, np.arange(samples) / samples)))
    knee_height = traits["hip_height"] * traits["knee_height"]
    # In the plane of the walk, as forward + i * up.
    ankle = -1j * ((traits["hip_height"] - knee_height) * thigh + (knee_height - ANKLE_HEIGHT) * shin)
    heel, ball = (ankle + (x * traits["foot_length"] - 1j * ANKLE_HEIGHT) * foot for x in (HEEL, BALL))
    pushes = -np.where((heel.imag < ball.imag)[:-1], np.diff(heel.real), np.diff(ball.real))
    return float(pushes[: samples // 2].sum()), -np.minimum(heel.imag, ball.imag)
