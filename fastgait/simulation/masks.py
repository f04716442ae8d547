"""What segmenters do to a figure: a thicker or rougher outline, lost parts, shadows and coarse pixels."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..kernels.drawing import SKIP
from .mesh import CORNERS, Mesh, Tube, lump
from .skeleton import CHEST, HEAD, PELVIS, SIDES, Array

_NEAREST = 0.2  # metres; a point nearer to the lens is drawn as if it were here
_TILE = 128
_HARD = 1000.0
# Where skin or pale cloth tends to match the scene: a bone, a place on it, and the size of the hole.
_WEAK_SPOTS = [
    (HEAD, (0.02, 0, 0.86), 0.035),
    (HEAD, (0.045, 0, 0.92), 0.03),
    (HEAD, (0, 0, 0.99), 0.04),
    (HEAD, (0.01, 0, 0.93), 0.11),
    (CHEST, (0.02, 0, 0.74), 0.05),
    (PELVIS, (0, 0, 0.56), 0.05),
    *((side.forearm, (0, side.sign * 0.1, 0.44), 0.04) for side in SIDES),
    *((side.foot, (0.05, side.sign * 0.05, 0.01), 0.04) for side in SIDES),
    *((side.shin, (0, side.sign * 0.05, 0.15), 0.035) for side in SIDES),
]


@dataclass(frozen=True)
class Faults:
    """The defaults give an exact, anti-aliased mask.

    Attributes:
        blur: pixels over which the outline is smoothed, which closes gaps and thins small parts.
        thickness: above 0 the figure grows, and below 0 it shrinks. At ±1, by about the blur.
        swelling: the spread, in statures, of a further thickness that each part of the body gets.
        roughness, grain: the strength of the noise on the outline, and its size in pixels.
        hard: black and white only, as from background subtraction.
        losses: how many parts are apt to go missing on a walk, on average.
        specks: how many small holes and blots flicker on the figure, on average.
        cut: the share of the frames, at the start or the end, in which something hides one side.
        shadow: the height on the legs, in statures, up to which their shadow is taken for the person.
        light: how far the shadow falls forward and to the left, for each unit of height.
        reflection: the same height for their mirror image in a shiny floor.
        blocks: each pixel is enlarged to a square of this many.
    """

    blur: float = 0
    thickness: float = 0
    swelling: float = 0
    roughness: float = 0
    grain: int = 1
    hard: bool = False
    losses: float = 0
    specks: float = 0
    cut: float = 0
    shadow: float = 0
    light: tuple[float, float] = (0.5, 0.5)
    reflection: float = 0
    blocks: int = 1


def _blots(faults: Faults, frames: int, random: np.random.Generator) -> list[tuple[Tube, NDArray[np.int_]]]:
    """Lumps that erase what they cover, or add to it, with their ink in each frame."""
    found = []
    for spot in random.integers(len(_WEAK_SPOTS), size=random.poisson(faults.losses)):
        bone, place, size = _WEAK_SPOTS[spot]
        # A part is lost for a stretch of the walk, while it passes something of its own colour.
        tide = np.sin(np.linspace(0, random.uniform(2, 12), frames) + random.uniform(0, 7))
        lost = tide > random.normal(min(10 * size - 0.3, 0.9), 0.5)
        found.append((_lump_near(place, size, bone, random), np.where(lost, 0, SKIP)))
    for _ in range(random.poisson(faults.specks)):
        place = *random.normal(0, 0.045, 2), random.uniform(0.3, 0.9)
        inks = random.choice([SKIP, 0, 255], frames, p=[0.88, 0.09, 0.03])
        found.append((_lump_near(place, random.uniform(0.012, 0.04), PELVIS, random), inks))
    return found


def _swollen(tube: Tube, spread: float, random: np.random.Generator) -> Tube:
    profile, (low, high, whole) = tube.profile.copy(), random.normal(0, spread, 3)
    profile[:, 1:] += whole + np.linspace(low, high, len(profile))[:, None]
    return tube._replace(profile=profile)


def _lump_near(place: tuple[float, ...], size: float, bone: int, random: np.random.Generator) -> Tube:
    x, y, z = place + random.normal(0, min(0.4 * size, 0.02), 3)
    depth, width, height = size * random.uniform(0.5, 1.3, 3)
    return Tube(lump(z - 0.7 * height, z + 0.7 * height, depth, width), bone, (x, y))


def draw(
    tubes: list[Tube],
    moves: Array,
    lens: Array,
    size: tuple[int, int],
    faults: Faults,
    random: np.random.Generator,
) -> NDArray[np.uint8]:
    """Frames of a posed body. `lens` is a camera's matrix for points in statures."""
    count = len(moves)
    blots = _blots(faults, count, random)
    if faults.swelling:
        tubes = [_swollen(tube, faults.swelling, random) for tube in tubes]
    mesh = Mesh.of(tubes + [blot for blot, _ in blots])
    posed = mesh.posed(moves)
    points = _projected(posed, lens)
    inks = np.tile(np.where(mesh.joined, 255, SKIP).astype(np.int16), (count, 1))
    solid = start = sum(len(tube.profile) for tube in tubes)
    for blot, ink in blots:
        inks[:, start : start + len(blot.profile) - 1] = ink[:, None]
        start += len(blot.profile)
    for reach, fall in ((faults.shadow, (*faults.light, 0)), (faults.reflection, (0, 0, -1))):
        if reach:
            low = np.flatnonzero(mesh.heights[:solid] < reach)
            legs = posed.reshape(count, 3, -1, CORNERS)[:, :, low].reshape(count, 3, -1)
            onto_floor = lens.copy()
            onto_floor[:, 2] = lens[:, :3] @ fall
            joined = mesh.joined[low] & np.isin(low + 1, low)
            points = np.concatenate([_projected(legs, onto_floor), points], axis=2)
            inks = np.hstack([np.tile(np.where(joined, 255, SKIP).astype(np.int16), (count, 1)), inks])
    frames = kernels.draw_rings(
        points,
        inks,
        size,
        _bell(faults.blur),
        np.float32(faults.roughness) * _noise(faults.grain),
        random.integers(_TILE, size=(count, 2)),
        0.5 - 0.35 * faults.thickness,
        _HARD if faults.hard else max(1 + 1.5 * faults.blur, 1 / (1 - 0.7 * abs(faults.thickness))),
    )
    if faults.cut:
        _cut(frames, points[:, 0].mean(axis=(1, 2)), faults.cut, random)
    return frames.repeat(faults.blocks, 1).repeat(faults.blocks, 2) if faults.blocks > 1 else frames


def _cut(
    frames: NDArray[np.uint8], middles: NDArray[np.floating], share: float, random: np.random.Generator
) -> None:
    """A straight edge closes in from one side, up to the figure's middle in the first or the last frame."""
    if random.random() < 0.5:
        frames, middles = frames[::-1], middles[::-1]
    if random.random() < 0.5:
        frames, middles = frames[:, :, ::-1], frames.shape[2] - middles
    clear = np.linspace(0, 0.1 * frames.shape[1], round(share * len(frames)))
    for frame, middle, gap in zip(frames, middles, clear, strict=False):
        frame[:, : max(int(middle - gap), 0)] = 0


def _projected(points: NDArray[np.float32], lens: Array) -> NDArray[np.float32]:
    seen = lens[:, :3].astype(np.float32) @ points + lens[:, 3:].astype(np.float32)
    return (seen[:, :2] / np.maximum(seen[:, 2:], _NEAREST)).reshape(len(points), 2, -1, CORNERS)


def _bell(sigma: float) -> NDArray[np.float32]:
    reach = min(int(2 * sigma + 0.5), 7)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 0.1)) ** 2)
    return np.asarray(weights / weights.sum(), np.float32)


@functools.cache
def _noise(grain: int) -> NDArray[np.float32]:
    """A seamless texture of unit spread."""
    waves = np.fft.fftfreq(_TILE) ** 2
    smoothing = np.exp(-0.5 * (np.pi * grain) ** 2 * (waves[:, None] + waves))
    texture = np.fft.ifft2(np.fft.fft2(np.random.default_rng(0).normal(size=(_TILE, _TILE))) * smoothing).real
    return np.asarray(texture / texture.std(), np.float32)
