"""The numbers that make a person, and how they vary.

Lengths are shares of the stature, angles are degrees, and a trait with a mean near 1 is a factor. The
means start from textbook anthropometry; `python -m bench.fit_simulation` moves most of them toward
CASIA-B's subjects 001-074.
"""

from typing import NamedTuple

import numpy as np

Traits = dict[str, float]


class Trait(NamedTuple):
    """A mean for young men, standard deviations between people and between walks, and two shifts."""

    mean: float
    people: float
    walks: float = 0.0
    female: float = 0.0
    old: float = 0.0


TRAITS = {
    # The skeleton
    "stature": Trait(1.74, 0.055, female=-0.12, old=-0.04),  # metres
    "hip_height": Trait(0.502, 0.014, female=-0.003),
    "knee_height": Trait(0.551, 0.014),  # a share of the hip's
    "shoulder_height": Trait(0.803, 0.008, 0.001),
    "shoulder_width": Trait(0.0943, 0.006, female=-0.007),
    "shoulder_slope": Trait(-0.00457, 0.006),
    "shoulder_forward": Trait(-0.015, 0.006),
    "hip_width": Trait(0.0453, 0.003, female=0.003),
    "arm_length": Trait(0.984, 0.04, female=-0.02),
    "foot_length": Trait(0.909, 0.045, female=-0.05),
    # The flesh
    "girth": Trait(1.0, 0.085, old=0.1),
    "torso_depth": Trait(0.927, 0.05),
    "torso_width": Trait(1.02, 0.04, female=-0.04),
    "belly": Trait(-0.008, 0.007, old=0.012),
    "chest": Trait(-0.00464, 0.004),
    "upper_back": Trait(-0.00133, 0.004),
    "crotch": Trait(-0.000234, 0.008),
    "bust": Trait(0.0, 0.003, female=0.013),
    "seat": Trait(-0.00731, 0.005, female=0.007),
    "arm_girth": Trait(1.0, 0.06, female=-0.08),
    "leg_girth": Trait(1.0, 0.055, female=0.03),
    "neck_girth": Trait(0.899, 0.07, female=-0.1),
    "head_depth": Trait(0.882, 0.045),
    "head_width": Trait(1.02, 0.045),
    "head_height": Trait(1.04, 0.04),
    "hair": Trait(0.005, 0.003, 0.0003, female=0.002, old=-0.003),
    # Posture
    "lean": Trait(0.252, 2.6, 0.7, female=-1.5, old=4),
    "stoop": Trait(0.0108, 0.006, 0.001, old=0.01),
    "head_forward": Trait(0.0136, 0.009, 0.002, female=-0.003, old=0.01),
    "nod": Trait(-7.27, 6.0, 4.0, old=4),
    "head_turn": Trait(0.0, 2.0, 5.0),
    "head_tilt": Trait(0.0, 2.2, 1.2),
    "shoulder_drop": Trait(0.0, 1.3, 0.4),
    # The legs' gait
    "cycle": Trait(1.06, 0.065, 0.015, female=-0.04, old=0.06),  # seconds
    "pace": Trait(1.0, 0.0, 0.03),
    "hip_swing": Trait(1.05, 0.09, 0.015, old=-0.15),
    "hip_flexion": Trait(1.95, 2.0, 0.3, old=2),
    "knee_swing": Trait(0.942, 0.07, 0.012, old=-0.1),
    "knee_flexion": Trait(0.484, 3.0, 0.4, old=3),
    "knee_give": Trait(1.05, 0.3, 0.04),  # as the leg takes the weight
    "ankle_swing": Trait(1.34, 0.18, 0.03, old=-0.2),
    "ankle_flexion": Trait(0.67, 2.5, 0.4),
    "leg_splay": Trait(-1.23, 1.2, 0.2, female=-0.8, old=1),
    "bow_legs": Trait(1.49, 1.8, female=-1.0),
    "knees_out": Trait(2.04, 4.5, 0.4, female=-3),
    "toes_out": Trait(8.09, 6.0, 0.8, female=-3),
    "hip_turn": Trait(5.0, 2.0, 0.3, female=1),
    "hip_drop": Trait(3.0, 1.2, 0.2, female=1.5),
    "sway": Trait(0.0242, 0.004, 0.0008, female=-0.002, old=0.003),
    # The trunk's and the arms' gait
    "trunk_nod": Trait(0.733, 0.5, 0.1),
    "trunk_lag": Trait(-0.0403, 0.04),  # cycles
    "shoulder_turn": Trait(7.93, 1.8, 0.4),
    "shoulder_rock": Trait(1.0, 0.9, 0.2, female=-0.5),
    "arm_swing": Trait(15.7, 5.0, 1.8, old=-3),
    "arm_flexion": Trait(0.868, 3.5, 0.8),
    "arm_splay": Trait(14.1, 2.2, 0.5),
    "arm_lag": Trait(0.022, 0.025, 0.006),  # cycles
    "elbow_swing": Trait(12.2, 5.0, 1.6),
    "elbow_flexion": Trait(17.2, 7.0, 2.0, old=5),
    "forearm_splay": Trait(-8.18, 4.0, 1.0, female=4),
    "arms_in": Trait(8.76, 9.0, 2.0),  # how far the hands swing across the body
    # Clothes, about which each outfit varies
    "top_ease": Trait(0.0108, 0.0),
    "sleeve_ease": Trait(0.00281, 0.0),
    "top_hem": Trait(0.477, 0.0, female=0.02),
    "trouser_thigh": Trait(0.0525, 0.0),
    "trouser_knee": Trait(0.0443, 0.0, female=-0.003),
    "trouser_hem": Trait(0.0386, 0.0, female=-0.002),
    "shoe_bulk": Trait(1.0, 0.0),
}
# Each person's departures from the means are scaled by a factor in this range, so that many people are alike
# and a few are odd. Were all far apart, a model would learn only their coarsest differences.
_ECCENTRICITY = 0.5, 1.05
# Traits that go together: one standard deviation of a tall, long-legged build.
_LANKY = {"stature": 0.04, "hip_height": 0.009, "foot_length": 0.04, "girth": -0.02, "trouser_hem": -0.002}
_CHILDREN = 0.02  # the share of people who are still growing


def person_traits(random: np.random.Generator) -> Traits:
    """Also gives `female`, which is 0 or 1, and `old`, which rises from 0 at 25 years to 1 at 80."""
    female, old = float(random.random() < 0.45), float(random.random() ** 6)
    departures = random.normal(size=len(TRAITS)) * random.uniform(*_ECCENTRICITY)
    traits = {
        name: trait.mean + trait.people * z + trait.female * female + trait.old * old
        for (name, trait), z in zip(TRAITS.items(), departures.tolist(), strict=True)
    }
    lankiness = random.normal()
    for name, change in _LANKY.items():
        traits[name] += lankiness * change
    if random.random() < _CHILDREN:
        grown = random.uniform(0.75, 0.95)
        traits["stature"] *= grown
        traits["cycle"] *= grown**0.5
    # Heads differ less than statures, so a short person's is a larger share.
    head_share = (TRAITS["stature"].mean / traits["stature"]) ** 0.6
    for name in ("head_depth", "head_width", "head_height"):
        traits[name] *= head_share
    traits["shoulder_height"] -= 0.13 * (head_share - 1)
    return traits | {"female": female, "old": old}


def walk_traits(person: Traits, random: np.random.Generator, variation: float) -> Traits:
    """The person on one walk. A `variation` of 1 is that between walks a minute apart."""
    changes = zip(TRAITS.items(), random.normal(size=len(TRAITS)).tolist(), strict=True)
    return person | {name: person[name] + variation * trait.walks * z for (name, trait), z in changes}
