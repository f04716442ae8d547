"""What a person wears and carries, as tubes over their body."""

from dataclasses import dataclass, field

import numpy as np

from .body import Body, elbow_height
from .mesh import BACK, FRONT, SIDE, Tube, Z, lump, resampled
from .skeleton import ANKLE_HEIGHT, CHEST, HEAD, LEFT, PELVIS, RIGHT, SIDES, Array, Side
from .traits import Traits

_SHOE = np.array([(0, 116, 37, 27), (16, 119, 41, 29), (34, 78, 39, 26), (62, 28, 31, 22)]) / 1000
_SKIRTS = 0.15  # of women's outfits
_SHORTS = 0.07
_LONG_COATS = 0.3  # of coats


@dataclass
class Outfit:
    """`held` gives the shoulder's and the elbow's flexion for each arm that is kept from swinging."""

    tubes: list[Tube] = field(default_factory=list)
    held: dict[Side, tuple[float, float]] = field(default_factory=dict)

    def add_top(self, body: Body, traits: Traits, random: np.random.Generator, coat: bool) -> float:
        """A shirt or a jacket, or else a `coat`. Returns how thick it is."""
        thickness = random.uniform(0.006, 0.022) if coat else random.normal(0, 0.004)
        ease = max(traits["top_ease"] + thickness, 0.001)
        hem = traits["top_hem"] + random.normal(-0.04 if coat else 0, 0.028)
        if coat and random.random() < _LONG_COATS:
            hem = random.uniform(0.2, 0.42)
        chest, neck = body.torso[5, Z], body.torso[-1, Z]
        top = resampled(body.torso, np.r_[np.linspace(hem, chest, 5), body.torso[6:, Z]])
        # Cloth hangs from the chest and the seat, and does not follow the waist in.
        hanging = np.maximum.accumulate(top[4::-1, 1:])[::-1]
        seat = body.torso[1]
        hanging[top[:5, Z] < seat[Z]] = np.maximum(hanging[0], seat[1:])
        top[:5, 1:] += (hanging - top[:5, 1:]) * np.where(top[:5, :1] < seat[Z], 1, random.uniform(0.5, 1))
        top[:, 1:] += ease * np.array([1, 1.1, 1.1, 1.1, 1, 0.9, 0.6, 0.6, 0.5])[:, None]
        top[:, 1:] += random.normal(0, 0.0012 + 0.1 * ease, (len(top), 3))
        top[:5, 1:] += np.maximum(0.58 - top[:5, :1], 0) * random.uniform(-0.02, 0.11)
        top[-3:, Z] += 0.4 * ease
        self.tubes.append(_round_the_hips(top, traits))
        if random.random() < (0.75 if coat else 0.4):
            radius = 0.036 + ease * random.uniform(0.3, 1)
            collar = lump(neck - 0.02, neck + random.uniform(0.01, 0.03) + ease / 2, radius, radius, 0.9)
            self.tubes.append(Tube(collar, CHEST, (0.4 * traits["head_forward"] - 0.008, 0)))
        if random.random() < (0.35 if coat else 0.06):
            hood = lump(neck - random.uniform(0.06, 0.1), neck + random.uniform(0, 0.035), 0.035, 0.06)
            self.tubes.append(Tube(hood, CHEST, (-random.uniform(0.045, 0.07), 0)))

        arm, elbow = body.arm.copy(), elbow_height(traits)
        sleeve = max(traits["sleeve_ease"] + 0.6 * thickness, 0.001)
        covered = slice(3 if coat or random.random() < 0.8 else 6, -1)
        arm[covered, 1:] = np.maximum(arm[covered, 1:], random.uniform(0.016, 0.024)) + sleeve
        for side in SIDES:
            axis, bend = (
                (traits["shoulder_forward"], side.sign * traits["shoulder_width"]),
                _below(arm, elbow),
            )
            self.tubes.append(Tube(arm, side.arm, axis, side.forearm, bend))
        return thickness

    def add_legwear(self, body: Body, traits: Traits, random: np.random.Generator) -> None:
        leg, knee = body.leg.copy(), traits["hip_height"] * traits["knee_height"]
        if random.random() < _SKIRTS * traits["female"]:
            heights = np.linspace(random.uniform(0.12, 0.4), body.torso[1, Z], 4)
            flare = (heights[-1] - heights[:, None]) * random.uniform(-0.03, 0.15)
            self.tubes.append(_round_the_hips(np.column_stack([heights, body.torso[1, 1:] + flare]), traits))
        else:
            looseness, flare = random.normal(0, [0.0035, 0.003])
            cuff, bend = traits["trouser_hem"] + looseness + flare, traits["trouser_knee"] + looseness
            cloth = np.interp(
                leg[:, Z], [0.05, knee, 0.5], [cuff, bend, traits["trouser_thigh"] + looseness]
            )[:, None]
            cloth = cloth * [1, 1.05, random.uniform(0.82, 1)] + random.normal(0, 0.001, (len(leg), 3))
            covered = slice(5 if random.random() < _SHORTS else int(random.random() < 0.35), None)
            leg[covered, 1:] = np.maximum(leg[covered, 1:] + 0.002, cloth[covered])
        self.tubes.append(Tube(body.torso[:4], PELVIS))
        for side in SIDES:
            axis = 0, side.sign * traits["hip_width"]
            self.tubes.append(Tube(leg, side.thigh, axis, side.shin, _below(leg, knee)))

    def add_shoes(self, traits: Traits, random: np.random.Generator) -> None:
        shoe, bulk = _SHOE.copy(), traits["shoe_bulk"] * np.exp(random.normal(0, 0.1))
        shoe[:, [FRONT, BACK]] *= traits["foot_length"] * random.normal(1, 0.025)
        shoe[:, [Z, SIDE]] *= bulk, bulk**0.5
        shoe[-1, Z] = max(shoe[-1, Z], ANKLE_HEIGHT + 0.01)
        self.tubes += [Tube(shoe, side.foot, (0, side.sign * traits["hip_width"])) for side in SIDES]

    def add_bag(self, traits: Traits, random: np.random.Generator) -> None:
        side = LEFT if random.random() < 0.5 else RIGHT
        kind, (length, height, thickness) = random.random(), random.uniform(0.7, 1.3, 3)
        if kind < 0.35:
            top = traits["shoulder_height"] + random.uniform(-0.07, 0.01)
            rucksack = lump(top - 0.24 * height, top, 0.05 * thickness, 0.085 * length, 0.65)
            self.tubes.append(Tube(rucksack, CHEST, (-0.06 - 0.04 * thickness, 0)))
        elif kind < 0.8:
            # On a strap: at the hip or under the arm, and anywhere from the front to the back.
            top, turn = random.uniform(0.52, 0.7), np.radians(random.normal(110, 35))
            satchel = lump(top - 0.16 * height, top, 0.08 * length, 0.04 * thickness, 0.85)
            satchel[:, SIDE] += 0.04 * np.cos(turn) ** 2
            satchel[:, [FRONT, BACK]] -= 0.025 * np.cos(turn) ** 2
            self.tubes.append(Tube(satchel, PELVIS, (0.1 * np.cos(turn), side.sign * 0.125 * np.sin(turn))))
            if random.random() < 0.5:
                self.held[side] = random.uniform(-15, 5), random.uniform(20, 120)
        else:
            top = elbow_height(traits) - random.uniform(0.17, 0.22)
            case = lump(top - 0.16 * height, top, 0.095 * length, 0.028 * thickness, 0.9)
            self.tubes.append(
                Tube(case, side.forearm, (traits["shoulder_forward"], side.sign * traits["shoulder_width"]))
            )
            self.held[side] = -3, 6

    def add_hat(self, body: Body, random: np.random.Generator) -> None:
        hat = body.head[5:] + random.uniform(0.003, 0.012)
        hat[0, FRONT] += random.choice([0, 0.04])
        self.tubes.append(Tube(hat, HEAD))


def _below(profile: Array, joint: float) -> Array:
    """Each ring's share of the bone that hangs from this joint."""
    return np.clip(0.5 + (joint - profile[:, Z]) / 0.06, 0, 1)


def _round_the_hips(profile: Array, traits: Traits) -> Tube:
    hip = traits["hip_height"]
    upper = np.clip((profile[:, Z] - hip) / 0.14, 0, 1)
    return Tube(profile, PELVIS, other=CHEST, blend=upper, drape=np.clip((hip - profile[:, Z]) / 0.1, 0, 0.8))
