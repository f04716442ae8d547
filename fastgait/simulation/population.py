"""Who is filmed for a simulated data set, how often, and where."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from ..settings import FRAME_RATE
from .camera import Camera
from .masks import Faults
from .sites import Site
from .walker import Walker

TAKES = ("nm-01", "nm-02", "nm-03", "nm-04", "nm-05", "nm-06", "bg-01", "bg-02", "cl-01", "cl-02")
_ALL_TAKES = (*TAKES, "sp-01", "sp-02", "dy-01", "dy-02")
_CONDITIONS = "nm", "bg", "cl", "sp", "dy"
_VIEWS = range(0, 181, 18)
_NUMBERS = 1 << 32  # of seeds and of sites
# A level camera and a good background subtraction.
_STUDIO = Site(
    Camera(distance=7, pixels=90, size=(140, 260)),
    Faults(blur=0.7, thickness=0.3, swelling=0.001, roughness=0.1, grain=2, hard=True, losses=0.5, specks=2),
)


@dataclass(frozen=True)
class Population:
    """Each of a person's `takes` is one walk, filmed from all `views` at one site."""

    seed: int
    views: list[int]
    takes: list[str]
    sites: int | None
    clean: bool

    @classmethod
    def of(
        cls,
        seed: int,
        views: int | Iterable[int],
        conditions: str | Iterable[str],
        sites: int | None,
        clean: bool,
    ) -> "Population":
        """Checks the options that `fastgait.simulate` describes, and fills in their defaults."""
        degrees = list(views) if isinstance(views, Iterable) else [views]
        named = [conditions] if isinstance(conditions, str) else list(conditions)
        for name in named:
            if name not in _CONDITIONS:
                raise FastgaitError(f"There is no condition {name!r}. Choose from: {', '.join(_CONDITIONS)}.")
        return cls(
            _whole("The seed", seed, 0, _NUMBERS - 1),
            sorted({_whole("A view", view, 0, 359) for view in degrees or _VIEWS}),
            [take for take in _ALL_TAKES if take[:2] in ("nm", *named)] if named else list(TAKES),
            None if sites is None else _whole("The number of sites", sites, 1, _NUMBERS),
            bool(clean),
        )

    def film(self, person: int, take: str) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        """Each view, and its masks."""
        walker = Walker(person, take, seed=self.seed)
        for view in self.views:
            site = self._site(person, take, view)
            yield view, (replace(site, faults=Faults()) if self.clean else site).film(walker)

    def _site(self, person: int, take: str, view: int) -> Site:
        if self.sites is None:
            return replace(_STUDIO, camera=replace(_STUDIO.camera, view=view))
        number = int(np.random.default_rng([self.seed, person, *take.encode()]).integers(self.sites))
        site = Site.random(np.random.default_rng([self.seed, number, *b"site"]), view)
        # Array files have no clock, so their readers assume this rate.
        return replace(site, frame_rate=FRAME_RATE)


def _whole(what: str, value: object, least: int, most: int) -> int:
    if not (isinstance(value, int | np.integer) and least <= value <= most):
        raise FastgaitError(f"{what} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)
