"""Articulated stick-and-capsule walkers, with bags and coats, for the demo, the tests and the benchmarks."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Point = complex  # x + iy in body heights, y downward from the ground; the walker faces left
Limb = tuple[Point, Point, float, float]  # two ends, and the radius at each
TAKES = ("nm-01", "nm-02", "nm-03", "nm-04", "nm-05", "nm-06", "bg-01", "bg-02", "cl-01", "cl-02")

# Each trait's mean, its spread between people, and its spread between one person's walks.
_TRAITS = {
    "cycle": (1.04, 0.06, 0.02),
    "thigh": (0.245, 0.010, 0.0),
    "shin": (0.245, 0.010, 0.0),
    "swing": (0.40, 0.04, 0.015),
    "knee": (0.95, 0.12, 0.04),
    "arms": (0.35, 0.12, 0.06),
    "elbow": (0.35, 0.15, 0.06),
    "lean": (0.03, 0.03, 0.012),
    "nod": (0.15, 0.12, 0.06),
    "head": (0.058, 0.004, 0.0005),
    "chest": (0.072, 0.007, 0.001),
    "waist": (0.066, 0.007, 0.001),
    "legs": (0.034, 0.003, 0.0005),
    "foot": (0.085, 0.008, 0.001),
    "hair": (0.034, 0.008, 0.0005),
    "parting": (-0.3, 0.8, 0.03),
    "hem": (0.026, 0.005, 0.0003),
    "calf": (0.033, 0.004, 0.0003),
    "kick": (0.5, 0.2, 0.02),
    "hips": (0.05, 0.007, 0.0),
    "shoulders": (0.105, 0.01, 0.0),
}


@dataclass(frozen=True)
class Walker:
    """One walk by one made-up person. A take that starts with "bg" has a bag, and "cl" a coat.

    `view` is in degrees, as in CASIA-B: 0 from the front, and 90 from the side.
    """

    person: int
    take: str = "nm-01"
    view: float = 90

    @cached_property
    def traits(self) -> dict[str, float]:
        """Lengths in body heights, angles in radians and the cycle in seconds."""
        random = np.random.default_rng([self.person, *self.take.encode()])
        own = np.random.default_rng(self.person).normal(size=len(_TRAITS))
        traits = {
            name: mean + people * z + walks * random.normal()
            for (name, (mean, people, walks)), z in zip(_TRAITS.items(), own, strict=True)
        }
        return traits | {"phase": random.uniform(0, 2 * np.pi), "burden": random.uniform(0.7, 1.3)}

    @property
    def speed(self) -> float:
        """Body heights a second."""
        t = self.traits
        return float(4 * (t["thigh"] + t["shin"]) * np.sin(t["swing"]) / t["cycle"])

    def leg(self, phase: float) -> tuple[float, float]:
        """How far the thigh and the shin point forward of straight down."""
        t = self.traits
        thigh = t["swing"] * np.sin(phase) + 0.08
        return thigh, thigh - 0.08 - t["knee"] * max(np.cos(phase + t["kick"]), 0) ** 2

    def silhouettes(
        self,
        frames: int = 50,
        size: tuple[int, int] = (120, 240),
        *,
        height: float = 90,
        frame_rate: float = 25,
        start: float = 0.86,
    ) -> NDArray[np.uint8]:
        """Anti-aliased frames of a walk to the left, beginning at `start` of the width."""
        along, across = np.sin(np.radians(self.view)), np.cos(np.radians(self.view))
        out = np.zeros((frames, *size), np.uint8)
        for index, image in enumerate(out):
            time = index / frame_rate
            ground = complex(start * size[1] - along * self.speed * time * height, (size[0] + height) / 2)
            for side, (*ends, radius_a, radius_b) in self._limbs(
                self.traits["phase"] + 2 * np.pi * time / self.traits["cycle"]
            ):
                a, b = (ground + complex(end.real * along + side * across, end.imag) * height for end in ends)
                _draw(image, (a, b + 1e-6j, radius_a * height, radius_b * height))
        return out

    def _limbs(self, phase: float) -> Iterator[tuple[float, Limb]]:
        """Each limb as seen from the side, and how far it lies from the body's middle plane."""

        def down(length: float, forward: float) -> Point:
            return complex(1j * length * np.exp(1j * forward))

        t, sides = self.traits, ((1, phase), (-1, phase + np.pi))
        legs = {}
        for side, own in sides:
            thigh, shin = self.leg(own)
            knee = down(t["thigh"], thigh)
            ankle = knee + down(t["shin"], shin)
            legs[side * t["hips"]] = knee, ankle, ankle + down(t["foot"], 1.45 + 0.7 * shin)
        hip = -1j * (max(point.imag for leg in legs.values() for point in leg) + 0.02)
        for offset, (knee, ankle, toe) in legs.items():
            calf = hip + 0.65 * knee + 0.35 * ankle
            yield offset, (hip, hip + knee, 1.6 * t["legs"], 1.1 * t["legs"])
            yield offset, (hip + knee, calf, 1.1 * t["legs"], t["calf"])
            yield offset, (calf, hip + ankle, t["calf"], t["hem"])
            yield offset, (hip + ankle, hip + toe, 0.024, 0.015)
        shoulder = hip - down(0.81 - t["thigh"] - t["shin"] - 0.04, -t["lean"])
        head = shoulder - down(0.14, -t["nod"])
        yield 0, (shoulder, head, 0.03, 0.028)
        yield 0, (head, head + complex(-0.012, 0.022), t["head"], 0.8 * t["head"])
        yield 0.02 * t["parting"], (head, head - down(0.036, t["parting"]), 0.8 * t["head"], t["hair"])
        coat = 0.03 * t["burden"] * self.take.startswith("cl")
        for side, own in sides:
            elbow = shoulder + down(0.17, t["arms"] * np.sin(own + np.pi) - 0.05)
            hand = elbow + down(0.19, t["arms"] * np.sin(own + np.pi) + t["elbow"])
            yield side * t["shoulders"], (shoulder, elbow, 0.03 + coat, 0.025 + coat / 2)
            yield side * t["shoulders"], (elbow, hand, 0.025 + coat / 2, 0.018)
            yield side * 0.03, (hip, shoulder, t["waist"], t["chest"])
            if coat:
                yield (
                    side * 0.03,
                    (shoulder, hip + 0.08j * t["burden"], t["chest"] + coat, t["waist"] + 1.6 * coat),
                )
        if self.take.startswith("bg"):
            bag = shoulder + complex(0.09, 0.3 * t["burden"] - 0.15)
            yield 0.1, (bag, bag + 0.09j, 0.06 * t["burden"], 0.065 * t["burden"])


def _draw(image: NDArray[np.uint8], limb: Limb) -> None:
    a, b, radius_a, radius_b = limb
    reach = max(radius_a, radius_b) + 2
    top, left = (max(int(min(ends) - reach), 0) for ends in ((a.imag, b.imag), (a.real, b.real)))
    patch = image[
        top : max(int(max(a.imag, b.imag) + reach), 0), left : max(int(max(a.real, b.real) + reach), 0)
    ]
    offsets = np.arange(patch.shape[1]) + 1j * np.arange(patch.shape[0])[:, None] + (complex(left, top) - a)
    along = np.minimum(np.maximum((offsets / (b - a)).real, 0), 1)
    cover = radius_a + 0.5 + along * (radius_b - radius_a) - np.abs(offsets - along * (b - a))
    np.maximum(patch, 255 * np.minimum(cover, 1), out=patch, casting="unsafe")


def write_dataset(root: Path, people: int, takes: tuple[str, ...] = TAKES, frames: int = 36) -> None:
    """A tree of pickles in CASIA-B's layout."""
    for person in range(1, people + 1):
        for take in takes:
            path = root / f"{person:03d}" / take / "090" / "090.pkl"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(
                pickle.dumps(Walker(person, take).silhouettes(frames, (72, 80 + 2 * frames), height=64))
            )
