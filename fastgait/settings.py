"""The choices that shape a template."""

import os
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from .errors import FastgaitError

PathLike = str | os.PathLike[str]
Centre = Literal["head", "body"]
Frames = Literal["balanced", "all", "cycles", "each-cycle"]
Procedure = Literal["ours", "papers"]
Quality = Literal["fast", "accurate"]
SegmenterName = Literal["person", "background"]
PERSON, BACKGROUND = get_args(SegmenterName)

HEIGHT, WIDTH, FLOW_WIDTH = 128, 100, 88
FRAME_RATE = 25.0  # assumed for frames without a clock, and the rate at which motion is expressed
BUILTIN = "builtin"  # names the built-in model wherever a model's file may be given
DEFAULT_CACHE, DEFAULT_GALLERY = "fastgait-cache.h5", "fastgait-gallery.h5"


@dataclass(frozen=True)
class Settings:
    """How walks become templates.

    Attributes:
        centre: put the "head" or, as the papers do, the whole "body" on the middle column.
        frames: weight every phase of the step equally ("balanced"), weight "all" frames equally, keep whole
            "cycles" only, or have a cache hold a template for "each-cycle".
        psi_threshold: `prw-gei` removes pixels whose scaled Ψ exceeds this, in 1..255.
        flow_quality: passed to `optical_flow`.
        still_below: `flow` counts slower motion as still, in pixels a frame at 25 fps. The paper uses 1.
        procedure: whose steps are taken where there is no other setting: "ours" or the "papers"'. It covers
            each frame's box, the period, `prw-gei`'s equations and the matching. `build_cache`'s
            `as_published` sets it, with the papers' value for each setting above.

    Example:
        settings = fastgait.Settings(centre="body", frames="cycles")
    """

    centre: Centre = "head"
    frames: Frames = "balanced"
    psi_threshold: int = 160
    flow_quality: Quality = "fast"
    still_below: float = 1.5
    procedure: Procedure = "ours"

    def __post_init__(self) -> None:
        named = {"centre": Centre, "frames": Frames, "flow_quality": Quality, "procedure": Procedure}
        for name, choices in named.items():
            if getattr(self, name) not in get_args(choices):
                raise FastgaitError(f"{name} must be one of {', '.join(get_args(choices))}.")
        if not 1 <= self.psi_threshold <= 255:
            raise FastgaitError(f"The Ψ threshold must lie in 1..255, not {self.psi_threshold}.")
        if not 0 < self.still_below <= HEIGHT:
            raise FastgaitError(f"still_below must be above 0 and at most {HEIGHT}, not {self.still_below}.")
        # 1 and 1.0 must sign a template alike.
        object.__setattr__(self, "still_below", float(self.still_below))


def as_stored(settings: Settings) -> dict[str, Any]:
    """As headers and signatures hold them. They name the procedure only if it is the papers'."""
    values = asdict(settings)
    if settings.procedure == "ours":
        del values["procedure"]
    return values


AS_PUBLISHED = Settings("body", "cycles", 160, "accurate", still_below=1, procedure="papers")
# These never change, because a gallery cannot make every template that it holds again.
GALLERY_SETTINGS = Settings(still_below=1)


def checked_rate(frame_rate: float) -> float:
    if not 1 <= frame_rate <= 1000:
        raise FastgaitError(f"frame_rate must lie between 1 and 1000, not {frame_rate}.")
    return frame_rate
