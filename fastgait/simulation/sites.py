"""A place where people are filmed: its camera, its segmenter and its frame rate."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..settings import FRAME_RATE, Settings
from ..video.figure import find_figures
from ..walks.normalise import normalise
from ..walks.walk import Walk
from .camera import Camera
from .masks import Faults
from .walker import Walker

_CEILING_CAMERAS = 0.12
_COARSE_MASKS = 0.09
_NETWORKS = 0.4  # the rest subtract a background
_SLOW_CAMERAS = 0.06
_USUAL_SPEED = 1.35  # metres a second


@dataclass(frozen=True)
class Site:
    """A walker is in view for about so many `seconds`."""

    camera: Camera
    faults: Faults
    frame_rate: float = FRAME_RATE
    seconds: float = 2.0

    @classmethod
    def random(cls, random: np.random.Generator, view: float | None = None) -> "Site":
        """From waist height to a ceiling's corner, near or far, and all round unless `view` is given."""
        view = random.uniform(0, 360) if view is None else view
        distance = float(np.exp(random.uniform(np.log(3.5), np.log(13))))
        height = random.uniform(2, 3.2) if random.random() < _CEILING_CAMERAS else random.uniform(1, 2)
        coarse = random.random() < _COARSE_MASKS
        pixels = random.uniform(20, 50) if coarse else random.uniform(55, 100)
        # The path ends before it comes too near for the frame to hold the walker.
        seconds = min(random.uniform(1, 2.8), 0.7 * distance / _USUAL_SPEED)
        path = seconds * _USUAL_SPEED / 1.7 * abs(np.sin(np.radians(view)))
        pan = random.normal(0, 7) * min(6 / distance, 1)
        width = pixels * (1.5 * path + 1.2 + 1.5 * distance * abs(np.radians(pan)))
        camera = Camera(
            view,
            distance,
            height,
            pan,
            roll=random.normal(0, 1.4),
            pixels=pixels,
            size=(round(2 * pixels), round(width)),
            aspect=float(np.exp(random.normal(0, 0.02))),
        )
        faults = _network(random, pixels) if random.random() < _NETWORKS else _subtraction(random, pixels)
        if coarse and random.random() < 0.4:
            faults = replace(faults, hard=True, blocks=int(random.integers(2, 5)))
        rate = random.uniform(7, 16) if random.random() < _SLOW_CAMERAS else random.choice([25, 25, 30])
        return cls(camera, faults, float(rate), seconds)

    def film(self, walker: Walker) -> NDArray[np.uint8]:
        return walker.film(self.camera, round(self.seconds * self.frame_rate), self.frame_rate, self.faults)

    def walk(self, walker: Walker) -> Walk | None:
        return walk_in(self.film(walker), self.frame_rate)


def walk_in(masks: NDArray[np.uint8], frame_rate: float) -> Walk | None:
    """One walker's masks as fastgait would normalise them, or None if they hold no usable frame."""
    figures = find_figures(masks)
    for index, figure in enumerate(figures):
        figure.number, figure.time = index + 1, index / frame_rate
    return normalise(figures, Settings(), tracked=True)


def _subtraction(random: np.random.Generator, pixels: float) -> Faults:
    """Sharp and ragged, with holes, and some of the floor's shadow."""
    return Faults(
        blur=random.uniform(0.5, 1.1) * max(pixels / 100, 0.6),
        thickness=float(np.clip(random.normal(0.35, 0.35), -0.8, 1.1)),
        swelling=random.uniform(0, 0.002),
        roughness=random.uniform(0.03, 0.2),
        grain=int(random.integers(1, 4)),
        hard=True,
        losses=random.exponential(0.8),
        specks=random.exponential(3),
        cut=random.uniform(0.05, 0.3) if random.random() < 0.3 else 0,
        shadow=0.02 + random.exponential(0.04) if random.random() < 0.35 else 0,
        light=(random.normal(0, 0.7), random.normal(0, 0.7)),
        reflection=random.uniform(0.02, 0.07) if random.random() < 0.03 else 0,
    )


def _network(random: np.random.Generator, pixels: float) -> Faults:
    """Smooth and whole, but vague about hands, feet and the gap between the legs."""
    return Faults(
        blur=random.uniform(0.005, 0.016) * pixels,
        thickness=float(np.clip(random.normal(0.1, 0.3), -0.7, 0.9)),
        swelling=random.uniform(0.0005, 0.003),
        roughness=random.uniform(0.03, 0.16),
        grain=max(round(random.uniform(0.03, 0.08) * pixels), 1),
        losses=random.exponential(0.3),
        shadow=random.uniform(0.02, 0.07) if random.random() < 0.1 else 0,
        light=(random.normal(0, 0.5), random.normal(0, 0.5)),
    )
