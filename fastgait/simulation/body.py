"""A person's bare shape and their hair, as profiles."""

from dataclasses import dataclass

import numpy as np

from .mesh import BACK, FRONT, SIDE, Tube, Z, lump
from .skeleton import CHEST, HEAD, UPPER_ARM, Array
from .traits import Traits

# Each ring's height and its reach to the front, the back and the side, in thousandths of the stature.
_TORSO = [
    (465, 40, 50, 84),
    (500, 52, 76, 98),
    (545, 59, 70, 96),
    (610, 64, 50, 83),
    (670, 68, 52, 85),
    (725, 69, 62, 92),
    (775, 54, 68, 98),
    (808, 34, 61, 106),
    (828, 22, 51, 78),
    (848, 22, 40, 40),
]
_HEAD = [
    (835, 22, 40, 34),
    (864, 31, 33, 31),
    (871, 58, 31, 32),
    (892, 64, 34, 38),
    (914, 71, 41, 42),
    (940, 66, 48, 45),
    (966, 58, 45, 42),
    (985, 41, 31, 31),
    (995, 18, 9, 13),
]
_ARM = [
    (410, 14, 8, 8),
    (445, 24, 20, 15),
    (487, 16, 16, 13),
    (495, 16, 16, 14),
    (585, 24, 24, 23),
    (630, 22, 24, 22),
    (700, 27, 27, 24),
    (775, 32, 32, 28),
    (805, 28, 28, 25),
    (822, 14, 14, 10),
]
_LEG = [
    (40, 20, 22, 19),
    (58, 19, 20, 18),
    (140, 21, 28, 24),
    (215, 26, 40, 32),
    (285, 33, 31, 31),
    (370, 43, 40, 40),
    (450, 52, 51, 48),
    (520, 52, 60, 48),
]
_HIP, _KNEE, _SHOULDER = 0.52, 0.285, 0.80  # in those tables
_HAIRY = np.array([0, 0, 0, 0.1, 0.5, 0.9, 1, 1, 0.7])
_BELLY = np.array([0, 0.3, 0.8, 1, 0.7, 0.2, 0, 0, 0, 0])
_BUST = np.array([0, 0, 0, 0, 0.3, 1, 0.3, 0, 0, 0])
_SEAT = np.array([0.6, 1, 0.8, 0, 0, 0, 0, 0, 0, 0])
_UPPER_BACK = np.array([0, 0, 0, 0, 0.3, 0.8, 1, 0.8, 0.5, 0.2])
_LONG_HAIR = {0.0: 0.04, 1.0: 0.75}  # the share of men and of women


@dataclass
class Body:
    torso: Array
    head: Array
    arm: Array
    leg: Array
    hair: list[Tube]

    @classmethod
    def of(cls, traits: Traits, person: np.random.Generator) -> "Body":
        hip, shoulder, girth = traits["hip_height"], traits["shoulder_height"], traits["girth"]
        torso = _bumpy(_TORSO, 0.003, person)
        torso[:-2, 1:] *= girth * np.array([traits["torso_depth"]] * 2 + [traits["torso_width"]])
        torso[-3, SIDE] = traits["shoulder_width"] + 0.004
        torso[:, FRONT] += traits["belly"] * _BELLY + traits["bust"] * _BUST - traits["stoop"] * _UPPER_BACK
        torso[:, FRONT] += traits["chest"] * _UPPER_BACK
        torso[:, BACK] += traits["seat"] * _SEAT + (traits["stoop"] + traits["upper_back"]) * _UPPER_BACK
        torso[0, Z] += min(traits["crotch"], 0.03)
        torso[:, SIDE] += traits["seat"] * _SEAT + 0.6 * traits["belly"] * _BELLY
        torso[:, Z] = np.interp(torso[:, Z], [0, _HIP, _SHOULDER, 1], [0, hip, shoulder, shoulder + 0.2])
        torso[-2:, Z] += np.clip(traits["shoulder_slope"], -0.012, 0.02)

        head = _bumpy(_HEAD, 0.0018, person)
        head[:2, 1:] *= traits["neck_girth"] * girth**0.5
        head[2:, 1:] *= [traits["head_depth"], traits["head_depth"], traits["head_width"]]
        head[:, 1:] += max(traits["hair"], 0) * _HAIRY[:, None] * person.uniform(0.3, 1.7, 3)
        head[:, Z] = 1 - (head[-1, Z] - head[:, Z]) * traits["head_height"]
        head[0, Z] = shoulder + 0.02
        forward = traits["head_forward"] * np.minimum(np.arange(len(head)) / 2, 1)
        head[:, FRONT] += forward
        head[:, BACK] -= forward

        arm = _bumpy(_ARM, 0.001, person)
        arm[2:, 1:] *= traits["arm_girth"] * girth**0.8
        arm[:, Z] = shoulder + (arm[:, Z] - _SHOULDER) * traits["arm_length"]

        leg = _bumpy(_LEG, 0.0015, person)
        leg[:, 1:] *= traits["leg_girth"] * girth**0.7
        leg[:, Z] = np.interp(leg[:, Z], [0, _KNEE, _HIP], [0, hip * traits["knee_height"], hip])
        return cls(torso, head, arm, leg, _long_hair(traits, head, person))


def elbow_height(traits: Traits) -> float:
    return traits["shoulder_height"] - UPPER_ARM * traits["arm_length"]


def _bumpy(table: list[tuple[int, int, int, int]], size: float, person: np.random.Generator) -> Array:
    """The table in statures, with smooth bumps that are this person's own."""
    profile, noise = np.array(table) / 1000, person.normal(size=(len(table) + 1, 4))
    bumps = (noise[1:] + noise[:-1]) / 2**0.5
    profile[:, 1:] += size * (0.8 * bumps[:, 1:] + 0.6 * bumps[:, :1])
    return profile


def _long_hair(traits: Traits, head: Array, person: np.random.Generator) -> list[Tube]:
    if person.random() > _LONG_HAIR[traits["female"]]:
        return []
    back, side = head[5, BACK], head[5, SIDE]
    if person.random() < 0.45:
        # A ponytail, or with little length a bun.
        top, thickness = person.uniform(0.92, 0.985), person.uniform(0.011, 0.024)
        tail = lump(top - person.uniform(0.04, 0.16), top, thickness, thickness)
        return [Tube(tail, HEAD, (-back - person.uniform(0.2, 1) * thickness, 0), CHEST, [0.5, 0.3, 0, 0])]
    end, body = person.uniform(0.76, 0.9), person.uniform(0, 0.012)
    loose = [
        (end, -0.01, back + body + 0.25 * (0.9 - end), side * person.uniform(0.7, 1.2)),
        (0.5 * end + 0.47, 0.025, back + body + 0.1 * (0.9 - end), side + body),
        (0.95, 0.03, back + 0.002, side + 0.002),
    ]
    return [Tube(np.array(loose), HEAD, other=CHEST, blend=[0.8, 0.4, 0])]
