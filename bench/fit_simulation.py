"""Move some of the simulator's means until its average walker looks like the average real one.

    python -m bench.fit_simulation

It takes Gauss-Newton steps toward the normal walks of CASIA-B's subjects 001-074 at each of the 11 views,
and prints the numbers for `traits.py` and `gait.py`. The cameras are fitted too, and then dropped.
"""

import sys

import numpy as np
from scipy import ndimage

from fastgait import read_walks
from fastgait.methods.anyview import edge_channels
from fastgait.simulation import Camera, Faults, Site, Walker, gait
from fastgait.simulation.traits import TRAITS
from tests.realdata import DATA

# Each fitted mean, and the change in it that would be no surprise.
_VARYING = (
    "hip_height knee_height shoulder_height shoulder_width shoulder_slope shoulder_forward hip_width "
    "arm_length foot_length torso_depth torso_width belly chest upper_back crotch seat neck_girth head_depth "
    "head_width head_height lean head_forward nod hip_flexion knee_flexion ankle_flexion leg_splay bow_legs "
    "toes_out sway trunk_nod trunk_lag shoulder_turn arm_swing arm_flexion arm_splay arm_lag elbow_swing "
    "elbow_flexion forearm_splay"
)
STEPS = {name: TRAITS[name].people for name in _VARYING.split()}
STEPS |= {"sleeve_ease": 0.003, "top_hem": 0.025}
STEPS |= dict.fromkeys(("trouser_thigh", "trouser_knee", "trouser_hem"), 0.004)
CORRECTION_STEPS = np.repeat([[2, 1.5, 1], [3, 2.5, 1.5], [3, 3, 2]], 2)  # degrees, real and imaginary
# For each view: its angle, the camera's height, roll and distance, and the mask's thickness.
CAMERAS = np.array([(view, 1.8, -0.7, 7, 0.4) for view in range(0, 181, 18)])
CAMERA_STEPS = np.array([6, 0.35, 1.5, 1.0, 0.4])
DAMPING, ROUNDS = 0.04, 4
STEP_RATES = np.linspace(1.4, 2.5, 60)  # a second


def described(walk):
    """Its template, and its mean silhouette with two harmonics of the step."""
    apart = walk.stance - ndimage.gaussian_filter1d(walk.stance, 8)
    waves = np.exp(2j * np.pi * STEP_RATES[:, None] * walk.times)
    fits = waves.conj() @ apart
    wave = (waves * fits[:, None] / np.abs(fits[:, None]))[np.abs(fits).argmax()]
    basis = np.array([np.ones(len(walk)), wave.real, wave.imag, (wave**2).real, (wave**2).imag])
    images = np.linalg.pinv(basis.T, 0.1).astype(np.float32) @ walk.silhouettes[:, ::2, ::2].reshape(
        len(walk), -1
    )
    # The channels for the walk's start and end depend on the path more than on the person.
    return edge_channels(walk)[:, :, [0, 1, 4, 5, 6]], images.reshape(5, 64, 50)


def average(walks):
    templates, images = (np.mean(part, axis=0) for part in zip(*map(described, walks), strict=True))
    templates, images = (
        ndimage.gaussian_filter(templates, (0.6, 0.6, 0, 0)),
        ndimage.gaussian_filter(images, (0, 0.7, 0.7)),
    )
    return np.r_[templates.reshape(-1), 2 * images.reshape(-1)]


def real_averages():
    for view in CAMERAS[:, 0]:
        clips = [
            path for path in DATA.glob(f"casia-b-all/*/nm-0[12]/{view:03.0f}") if int(path.parts[-3]) < 75
        ]
        yield average(walk for clip in clips for walk in read_walks(clip) if walk.seconds > 1.4)


def simulated_averages(numbers, cameras, people):
    """(views, values). Each view has other people, who are the same at every call."""
    for name, mean in zip(STEPS, numbers, strict=False):
        TRAITS[name] = TRAITS[name]._replace(mean=mean)
    gait.CORRECTIONS[:] = numbers[len(STEPS) :].view(complex).reshape(3, 3)
    found = []
    for index, (view, height, roll, distance, thickness) in enumerate(cameras):
        camera = Camera(view, distance, height, roll=roll, pixels=62, size=(100, 170))
        faults = Faults(blur=0.5, thickness=thickness, roughness=0.15, losses=0.7, specks=3, shadow=0.04)
        found.append(average(Site(camera, faults).walk(Walker(1000 * index + n)) for n in range(people)))
    return np.array(found)


def slopes(numbers, steps):
    """How the averages change for one step in each number, and then in each camera's settings."""
    people = 7
    base = simulated_averages(numbers, CAMERAS, people)
    for moved in numbers + np.diag(steps):
        yield simulated_averages(moved, CAMERAS, people) - base
    for change in np.diag(CAMERA_STEPS):
        slope = simulated_averages(numbers, CAMERAS + change, people) - base
        yield from (slope * own[:, None] for own in np.eye(len(CAMERAS)))


def fit(real):
    steps, cameras = np.r_[list(STEPS.values()), CORRECTION_STEPS], CAMERAS.copy()
    numbers = np.r_[[TRAITS[name].mean for name in STEPS], gait.CORRECTIONS.view(float).reshape(-1)]
    columns = np.array([slope.reshape(-1).astype(np.float32) for slope in slopes(numbers, steps)])
    normal, moved = columns @ columns.T, np.zeros(len(columns))
    prior = (
        DAMPING
        * np.median(np.diag(normal)[: len(steps)])
        * np.r_[np.ones(len(steps)), np.full(cameras.size, 0.3)]
    )
    for _ in range(ROUNDS):
        error = real - simulated_averages(numbers, cameras, 40)
        print("error at each view:", np.sqrt(np.square(error).mean(axis=1)).round(2), file=sys.stderr)
        change = np.linalg.solve(normal + np.diag(prior), columns @ error.reshape(-1) - prior * moved)
        moved += change
        numbers += change[: len(steps)] * steps
        cameras += change[len(steps) :].reshape(-1, len(cameras)).T * CAMERA_STEPS
    print("cameras:", cameras.round(1).tolist(), file=sys.stderr)
    return numbers


if __name__ == "__main__":
    numbers = fit(np.array(list(real_averages())))
    for name, mean in zip(STEPS, numbers, strict=False):
        print(f"{name} {mean:.3g}")
    print("CORRECTIONS", numbers[len(STEPS) :].view(complex).reshape(3, 3).round(1).tolist())
