"""Articulated stick-and-capsule walkers, with bags and coats, for the demo, the tests and the benchmarks."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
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
}


@dataclass(frozen=True)
class Walker:
    """One walk by one made-up person. A take that starts with "bg" has a bag, and "cl" a coat."""

    person: int
    take: str = "nm-01"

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
        random = np.random.default_rng([self.person, *self.take.encode()])
        own = np.random.default_rng(self.person).normal(size=len(_TRAITS))
        traits = {
            name: mean + people * z + walks * random.normal()
            for (name, (mean, people, walks)), z in zip(_TRAITS.items(), own, strict=True)
        }
        first_phase, burden = random.uniform(0, 2 * np.pi), random.uniform(0.7, 1.3)
        speed = 4 * (traits["thigh"] + traits["shin"]) * np.sin(traits["swing"]) / traits["cycle"]
        out = np.zeros((frames, *size), np.uint8)
        for index, image in enumerate(out):
            time = index / frame_rate
            ground = complex(start * size[1] - speed * time * height, (size[0] + height) / 2)
            for a, b, radius_a, radius_b in self._limbs(
                traits, first_phase + 2 * np.pi * time / traits["cycle"], burden
            ):
                _draw(image, (ground + a * height, ground + b * height, radius_a * height, radius_b * height))
        return out

    def _limbs(self, t: dict[str, float], phase: float, burden: float) -> Iterator[Limb]:
        def down(length: float, forward: float) -> Point:
            return complex(1j * length * np.exp(1j * forward))

        legs = []
        for side in (phase, phase + np.pi):
            thigh = t["swing"] * np.sin(side) + 0.08
            shin = thigh - 0.08 - t["knee"] * max(np.cos(side + 0.5), 0) ** 2
            knee = down(t["thigh"], thigh)
            ankle = knee + down(t["shin"], shin)
            legs.append((knee, ankle, ankle + down(t["foot"], 1.45 + 0.7 * shin)))
        hip = -1j * (max(point.imag for leg in legs for point in leg) + 0.02)
        for knee, ankle, toe in legs:
            yield hip, hip + knee, 1.6 * t["legs"], 1.1 * t["legs"]
            yield hip + knee, hip + ankle, 1.1 * t["legs"], 0.75 * t["legs"]
            yield hip + ankle, hip + toe, 0.024, 0.015
        shoulder = hip - down(0.81 - t["thigh"] - t["shin"] - 0.04, -t["lean"])
        head = shoulder - down(0.14, -t["nod"])
        yield hip, shoulder, t["waist"], t["chest"]
        yield shoulder, head, 0.03, 0.028
        yield head, head + complex(-0.012, 0.022), t["head"], 0.8 * t["head"]
        coat = 0.022 * burden * self.take.startswith("cl")
        for side in (phase, phase + np.pi):
            elbow = shoulder + down(0.17, t["arms"] * np.sin(side) - 0.05)
            yield shoulder, elbow, 0.03 + coat, 0.025 + coat / 2
            yield elbow, elbow + down(0.19, t["arms"] * np.sin(side) + t["elbow"]), 0.025 + coat / 2, 0.018
        if coat:
            yield shoulder, hip + 0.08j * burden, t["chest"] + coat, t["waist"] + 1.6 * coat
        if self.take.startswith("bg"):
            bag = shoulder + complex(0.09, 0.3 * burden - 0.15)
            yield bag, bag + 0.09j, 0.06 * burden, 0.065 * burden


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
