"""Fit a body of tapered limbs to silhouettes' outlines, by Gauss-Newton steps on its Fourier terms.

The body follows Wagg and Nixon 2004, doi:10.1109/AFGR.2004.1301502, who fit theirs to grey edges.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from .arrays import readable, require
from .jit import kernel, step

# A frame's pose. Angles are forward of straight down, and the body faces left.
(
    HIP_X, HIP_Y, SCALE, LEAN, NOD, THIGH, SHIN, FOOT, OTHER_THIGH, OTHER_SHIN, OTHER_FOOT,
    THIGH_LENGTH, SHIN_LENGTH, FOOT_LENGTH, HEEL_LENGTH, TORSO_LENGTH, NECK_LENGTH, HEAD_LENGTH,
    HIP_RADIUS, KNEE_RADIUS, CALF_RADIUS, ANKLE_RADIUS, HEEL_RADIUS, TOE_RADIUS,
    WAIST_RADIUS, CHEST_RADIUS, NECK_RADIUS, JAW_RADIUS, CROWN_RADIUS,
    WAIST_X, HEAD_X,
) = range(31)  # fmt: skip
POSE, LIMBS = 31, 9
_NUDGE = 1e-4
_MOST_POINTS = 400  # of a frame's outline
_SPACING = 3  # pixels between the rows, and the columns, at which it is read
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


@step
def _limb(limbs: Floats, index: int, a: complex, b: complex, radius_a: float, radius_b: float) -> None:
    limb = limbs[index]
    limb[0], limb[1], limb[2], limb[3], limb[4], limb[5] = a.real, a.imag, b.real, b.imag, radius_a, radius_b


@step
def _down(length: float, forward: float) -> complex:
    return complex(-length * math.sin(forward), length * math.cos(forward))


@step
def _place(pose: Floats, limbs: Floats) -> None:
    hip, scale = complex(pose[HIP_X], pose[HIP_Y]), pose[SCALE]
    for leg in range(2):
        knee = hip + _down(scale * pose[THIGH_LENGTH], pose[THIGH + 3 * leg])
        ankle = knee + _down(scale * pose[SHIN_LENGTH], pose[SHIN + 3 * leg])
        sole = _down(1.0, pose[FOOT + 3 * leg])
        _limb(limbs, 3 * leg, hip, knee, pose[HIP_RADIUS], pose[KNEE_RADIUS])
        _limb(limbs, 3 * leg + 1, knee, ankle, pose[CALF_RADIUS], pose[ANKLE_RADIUS])
        _limb(
            limbs,
            3 * leg + 2,
            ankle - pose[HEEL_LENGTH] * sole,
            ankle + pose[FOOT_LENGTH] * sole,
            pose[HEEL_RADIUS],
            pose[TOE_RADIUS],
        )
    shoulder = hip - _down(scale * pose[TORSO_LENGTH], -pose[LEAN])
    jaw = shoulder - _down(scale * pose[NECK_LENGTH], 0.0) - pose[HEAD_X]
    _limb(limbs, 6, hip + complex(pose[WAIST_X], -4.0), shoulder, pose[WAIST_RADIUS], pose[CHEST_RADIUS])
    _limb(limbs, 7, shoulder, jaw, pose[NECK_RADIUS], pose[NECK_RADIUS])
    _limb(limbs, 8, jaw, jaw - _down(pose[HEAD_LENGTH], -pose[NOD]), pose[JAW_RADIUS], pose[CROWN_RADIUS])


@kernel
def _place_all(poses: Floats, limbs: Floats) -> None:
    for frame in range(len(poses)):
        _place(poses[frame], limbs[frame])


@kernel
def _trace(
    images: NDArray[np.uint8], height: int, width: int, points: Floats, counts: NDArray[np.int64]
) -> None:
    """Where each image crosses half grey, along some rows and, at the head and the feet, some columns."""
    for frame in range(len(counts)):
        count = 0
        for y in range(height + 1):
            by_column = y < height // 10 or y > height - height // 7
            for x in range(1, width if by_column or y % _SPACING == frame % _SPACING else 0):
                at = (frame * height + y) * width + x
                own = images[at] - 127.5 if y < height else -127.5
                for vertical in range(2):
                    if vertical and by_column and x % _SPACING == frame % _SPACING:
                        before = images[at - width] - 127.5 if y else -127.5
                    elif not vertical and y < height and y % _SPACING == frame % _SPACING:
                        before = images[at - 1] - 127.5
                    else:
                        continue
                    if own * before < 0 and count < _MOST_POINTS:
                        back = own / (own - before)
                        points[frame, count, 0], points[frame, count, 1] = (
                            x - back * (1 - vertical),
                            y - back * vertical,
                        )
                        count += 1
        counts[frame] = count


@step
def _gather(limbs: Floats, x: float, y: float, reach: float, sums: Floats, slopes: Floats) -> float:
    """Add one point to the sums of the limb that it lies deepest in or nearest to, and give its cost."""
    least, nearest = 1e9, 0
    for index in range(LIMBS):
        ax, ay, dx, dy = (
            limbs[index, 0],
            limbs[index, 1],
            limbs[index, 2] - limbs[index, 0],
            limbs[index, 3] - limbs[index, 1],
        )
        if abs(y - ay - dy / 2) > abs(dy) / 2 + 16:
            continue
        along = min(max(((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy + 1e-9), 0.0), 1.0)
        across, down = x - ax - along * dx, y - ay - along * dy
        length = math.sqrt(across * across + down * down) + 1e-9
        gap = length - limbs[index, 4] - along * (limbs[index, 5] - limbs[index, 4])
        if gap < least:
            least, nearest = gap, index
            slopes[0], slopes[1], slopes[4] = (
                (along - 1) * across / length,
                (along - 1) * down / length,
                along - 1,
            )
            slopes[2], slopes[3], slopes[5] = -along * across / length, -along * down / length, -along
    # Cauchy's weight: hands lie far from every limb, and hardly pull.
    weight, slopes[6] = 1 / (1 + (least / reach) ** 2), least
    for i in range(6):
        for j in range(7):
            sums[nearest, i, j] += weight * slopes[i] * slopes[j]
    return 1 - weight


@step
def _system(pose: Floats, points: Floats, reach: float, work: Floats, sums: Floats, out: Floats) -> float:
    """One frame's JᵀWJ beside JᵀWr. The limbs' derivatives by the pose are finite differences."""
    limbs, slopes, cost = work[POSE], work[POSE + 1, 0], 0.0
    _place(pose, limbs)
    sums.fill(0)
    out.fill(0)
    for index in range(len(points)):
        cost += _gather(limbs, points[index, 0], points[index, 1], reach, sums, slopes)
    for p in range(POSE):
        pose[p] += _NUDGE
        _place(pose, work[p])
        pose[p] -= _NUDGE
    for limb in range(LIMBS):
        for p in range(POSE):
            moves, moved = work[p, limb], 0.0
            for i in range(6):
                moves[i] = (moves[i] - limbs[limb, i]) / _NUDGE
                moved += abs(moves[i])
            moves[6] = moved
            if moved < _NUDGE:
                continue
            for j in range(7):
                slopes[j] = 0
                for i in range(6):
                    slopes[j] += moves[i] * sums[limb, i, j]
            out[p, POSE] += slopes[6]
            for q in range(p + 1):
                if work[q, limb, 6] >= _NUDGE:
                    for j in range(6):
                        out[p, q] += slopes[j] * work[q, limb, j]
                    out[q, p] = out[p, q]
    return cost


@step
def _pose_at(phase: float, terms: Ints, values: Floats, pose: Floats, turning: Floats, waves: Floats) -> None:
    """The pose, its derivative by the phase, and each term's factor for the first and the second leg."""
    pose.fill(0)
    turning.fill(0)
    for term in range(len(terms)):
        part, harmonic = terms[term, 0], terms[term, 1]
        angle = harmonic * phase - terms[term, 2] * math.pi / 2
        wave, slope = math.cos(angle), -harmonic * math.sin(angle)
        later = (1 - 2 * (harmonic % 2)) * (THIGH <= part <= FOOT)  # half a cycle
        waves[term, 0], waves[term, 1] = wave, wave * later
        for leg, factor in ((0, 1), (3 * abs(later), later)):
            pose[part + leg] += values[term] * wave * factor
            turning[part + leg] += values[term] * slope * factor


@step
def _solve(system: Floats) -> None:
    """Elimination on the upper half of a positive definite matrix. Its last column becomes the solution."""
    size = len(system)
    for i in range(size):
        for j in range(i + 1, size):
            factor = system[i, j] / system[i, i]
            for k in range(j, size + 1):
                system[j, k] -= factor * system[i, k]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            system[i, size] -= system[i, j] * system[j, size]
        system[i, size] /= system[i, i]


@kernel
def _refine(
    points: Floats,
    counts: Ints,
    times: Floats,
    terms: Ints,
    prior: Floats,
    reaches: Floats,
    values: Floats,
    work: Floats,
    sums: Floats,
    frame_system: Floats,
    vectors: Floats,
    waves: Floats,
    system: Floats,
) -> float:
    count, cost = len(terms), 0.0
    pose, turning, pulled = vectors[0], vectors[1], vectors[2]
    for reach in reaches:
        system.fill(0)
        cost = 0.0
        for frame in range(len(times)):
            _pose_at(values[count] + values[count + 1] * times[frame], terms, values, pose, turning, waves)
            cost += _system(pose, points[frame, : counts[frame]], reach, work, sums, frame_system)
            # The chain rule, from the pose to the terms, the phase and the pace.
            for i in range(count + 2):
                lever = times[frame] if i > count else 1.0
                for p in range(POSE + 1):
                    if i < count:
                        part = terms[i, 0]
                        pulled[p] = (
                            waves[i, 0] * frame_system[part, p]
                            + waves[i, 1] * frame_system[min(part + 3, POSE - 1), p]
                        )
                    else:
                        pulled[p] = 0
                        for q in range(OTHER_FOOT + 1):
                            pulled[p] += lever * turning[q] * frame_system[q, p]
                for j in range(i, count):
                    system[i, j] += (
                        waves[j, 0] * pulled[terms[j, 0]]
                        + waves[j, 1] * pulled[min(terms[j, 0] + 3, POSE - 1)]
                    )
                turned = 0.0
                for q in range(OTHER_FOOT + 1):
                    turned += turning[q] * pulled[q]
                system[i, count] += turned
                system[i, count + 1] += turned * times[frame]
                system[i, count + 2] += pulled[POSE]
        for i in range(count + 2):
            system[i, i] += prior[i, 1]
            if i < count:
                system[i, count + 2] += prior[i, 1] * (values[i] - prior[i, 0])
        _solve(system)
        for i in range(count + 2):
            values[i] -= system[i, count + 2]
    return cost


@kernel
def _poses(
    phases: Floats, terms: Ints, values: Floats, poses: Floats, turning: Floats, waves: Floats
) -> None:
    for frame in range(len(phases)):
        _pose_at(phases[frame], terms, values, poses[frame], turning, waves)


def _check(terms: Ints, values: Floats) -> None:
    require("terms", terms, (None, 3), np.int64)
    require("values", values, (len(terms) + 2,), np.float64)
    if terms.min() < 0 or terms[:, 0].max() >= POSE:
        raise FastgaitError("Each term must belong to a part of the pose.")


def poses_at(times: Floats, terms: Ints, values: Floats) -> Floats:
    """Shape (T, POSE).

    Each of `terms` is a part of the pose, a harmonic, and 1 for a sine. `values` ends in phase and pace.
    """
    _check(terms, values)
    poses = np.zeros((len(times), POSE))
    _poses(values[-2] + values[-1] * times, terms, values, poses, np.zeros(POSE), np.zeros((len(terms), 2)))
    return poses


class Outlines:
    """Some silhouettes' edge points."""

    def __init__(self, silhouettes: NDArray[np.uint8]) -> None:
        require("silhouettes", silhouettes, (None, None, None), np.uint8)
        self._points, self._counts = (
            np.zeros((len(silhouettes), _MOST_POINTS, 2)),
            np.zeros(len(silhouettes), np.int64),
        )
        _trace(readable(silhouettes), *silhouettes.shape[1:], self._points, self._counts)

    def refine(
        self, times: Floats, terms: Ints, values: Floats, prior: Floats, reaches: tuple[float, ...]
    ) -> tuple[float, Floats]:
        """The misfit, and `values` after a step for each reach: points beyond it count less than half.

        `prior` holds each value's mean, and how stiffly it is held there.
        """
        _check(terms, values)
        require("times", times, self._counts.shape, np.float64)
        require("prior", prior, (len(values), 2), np.float64)
        shapes = (
            (POSE + 2, LIMBS, 7),
            (LIMBS, 6, 7),
            (POSE, POSE + 1),
            (3, POSE + 1),
            (len(terms), 2),
            (len(values), len(values) + 1),
        )
        values = values.copy()
        return _refine(
            self._points,
            self._counts,
            times,
            terms,
            prior,
            np.array(reaches, float),
            values,
            *map(np.zeros, shapes),
        ), values


def limbs_of(poses: Floats) -> Floats:
    """Shape (T, LIMBS, 6): each limb's two ends as x and y, then the radius at each."""
    require("poses", poses, (None, POSE), np.float64)
    limbs = np.zeros((len(poses), LIMBS, 6))
    _place_all(poses.copy(), limbs)
    return limbs
