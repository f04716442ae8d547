"""One walk by one made-up person."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..settings import FRAME_RATE
from . import masks
from .body import Body
from .camera import Camera
from .clothes import Outfit
from .gait import Gait
from .masks import Faults
from .mesh import Tube
from .skeleton import CHEST, HEAD, SIDES, Array, joints, pose
from .traits import Traits, person_traits, walk_traits

_FAR = 100  # metres, from where perspective hardly shows
_ANOTHER_DAY = 2.0  # times the variation between walks a minute apart
_HATS, _POCKETS, _COATS = 0.1, 0.15, 0.35  # shares of other days
_COAT_SPLAY = 200  # degrees by which a coat pushes the arms out, for each stature of its thickness


@dataclass(frozen=True)
class Walker:
    """The same arguments always give the same walk.

    Attributes:
        person: any number from 0.
        take: any text. Its first letters choose the condition: "bg" carries a bag, "cl" wears a coat, "sp"
            walks at another speed and with another bearing, and "dy" comes on another day, in other clothes
            and shoes.
        view: the degrees from which `silhouettes` looks: 0 at the face, and 90 from the side.
        seed: another seed gives other people.
    """

    person: int
    take: str = "nm-01"
    view: float = 90
    seed: int = 0

    def _random(self, purpose: str, this_take: bool) -> np.random.Generator:
        words = f"{purpose} {self.take}" if this_take else purpose
        return np.random.default_rng([self.seed, self.person, int.from_bytes(words.encode())])

    @cached_property
    def traits(self) -> Traits:
        """As `traits.TRAITS` lists them."""
        random, person = self._random("walk", True), person_traits(self._random("person", False))
        traits = walk_traits(person, random, _ANOTHER_DAY if self.take.startswith(("dy", "sp")) else 1)
        if self.take.startswith("sp"):
            traits["pace"] *= random.uniform(0.75, 1.3)
        return traits

    @cached_property
    def _dressed(self) -> tuple[list[Tube], Gait]:
        traits, outfit, today = dict(self.traits), Outfit(), self._random("today", True)
        body, another_day = Body.of(traits, self._random("body", False)), self.take.startswith("dy")
        coat = self.take.startswith("cl") or (another_day and today.random() < _COATS)
        thickness = outfit.add_top(body, traits, self._random("top", coat or another_day), coat)
        traits["arm_splay"] += _COAT_SPLAY * thickness
        outfit.add_legwear(body, traits, self._random("legwear", another_day))
        outfit.add_shoes(traits, self._random("shoes", another_day))
        if self.take.startswith("bg"):
            outfit.add_bag(traits, today)
        if another_day and today.random() < _HATS:
            outfit.add_hat(body, today)
        if (coat or another_day) and today.random() < _POCKETS:
            outfit.held |= dict.fromkeys(SIDES, (today.uniform(-20, -8), today.uniform(40, 70)))
        head = Tube(body.head, HEAD, other=CHEST, blend=np.arange(len(body.head)) == 0)
        return [head, *body.hair, *outfit.tubes], Gait.of(traits, self._random("gait", False), outfit.held)

    @property
    def gait(self) -> Gait:
        return self._dressed[1]

    @property
    def speed(self) -> float:
        """Statures a second."""
        return self.gait.stride / self.gait.cycle

    def motion(self, times: Array) -> tuple[Array, Array]:
        """The bones' angles in degrees (T, bones, 3), and the pelvis's place in statures (T, 3)."""
        return self.gait.motion(times, self._random("motion", True))

    def film(
        self, camera: Camera, frames: int, frame_rate: float = FRAME_RATE, faults: Faults | None = None
    ) -> NDArray[np.uint8]:
        """Masks (frames, rows, columns) of a walk whose middle is where the camera looks."""
        lens = camera.matrix()
        lens[:, :3] *= self.traits["stature"]
        return self._drawn((np.arange(frames) - (frames - 1) / 2) / frame_rate, lens, camera.size, faults)

    def silhouettes(
        self,
        frames: int = 50,
        size: tuple[int, int] = (120, 240),
        *,
        height: float = 90,
        frame_rate: float = FRAME_RATE,
        start: float = 0.86,
    ) -> NDArray[np.uint8]:
        """Exact masks from far away, `height` pixels tall, beginning at `start` of the frame's width."""
        lens = Camera(self.view, _FAR, 0.85, pixels=height, size=size).matrix()
        lens[:, :3] *= 1.7
        lens[0] += (start - 0.5) * size[1] * lens[2]
        return self._drawn(np.arange(frames) / frame_rate, lens, size, None)

    def _drawn(
        self, times: Array, lens: Array, size: tuple[int, int], faults: Faults | None
    ) -> NDArray[np.uint8]:
        moves = pose(joints(self.traits), *self.motion(times))
        return masks.draw(self._dressed[0], moves, lens, size, faults or Faults(), self._random("mask", True))
