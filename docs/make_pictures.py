"""Draw the manual's pictures, from simulated walkers: python -m docs.make_pictures"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import fastgait
from fastgait.simulation import Camera, Faults, Site, Walker

HERE = Path(__file__).parent
TAKES = {"nm-05": "walking", "bg-01": "with a bag", "cl-01": "in a coat"}
PEOPLE = 16
SEED = 1  # the built-in model has not seen these people


def overview(folder):
    """Three walks of one person, their templates, and what a gallery says of each."""
    gallery = fastgait.Gallery(folder / "gallery.h5")
    for person in range(1, PEOPLE + 1):
        walks = [Walker(person, f"nm-0{take}", seed=SEED).silhouettes() for take in (1, 2, 3)]
        gallery.enroll(f"walker {person}", walks, force=True)
    figure = Figure(figsize=(12, 2.1), layout="constrained")
    for panel, (take, title) in zip(figure.subfigures(1, 3, wspace=0.04), TAKES.items(), strict=True):
        masks = Walker(1, take, seed=SEED).silhouettes()
        walk, (result,) = fastgait.normalise_walk(masks), gallery.identify(masks)
        images = {
            "frame": walk.silhouettes[walk.signal.argmax()],
            **fastgait.templates(walk, "gei", "prw-gei"),
        }
        for axes, (name, image) in zip(panel.subplots(1, 3), images.items(), strict=True):
            axes.imshow(image, cmap="gray" if name == "frame" else "magma")
            axes.set(xlabel=name, xticks=[], yticks=[])
        panel.suptitle(f"{title}: {f'named {result.match}' if result.match else 'unknown'}")
    figure.savefig(HERE / "overview.png", dpi=90)


def crowd():
    """A frame of each of 14 people: exact masks above, and the same walks at random sites below."""
    figure, random = Figure(figsize=(12, 2.9), facecolor="black"), np.random.default_rng(SEED)
    grid = figure.subplots(
        2, 14, gridspec_kw={"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0, "hspace": 0}
    )
    for person, pair in enumerate(grid.T, 1):
        walker = Walker(person, ("nm-01", "bg-01", "cl-01", "dy-01")[person % 4], seed=SEED)
        site = Site.random(random)
        exact = Site(Camera(site.camera.view, pixels=200, size=(280, 280)), Faults(), seconds=0.1)
        for axes, place in zip(pair, (exact, site), strict=True):
            masks = place.film(walker)
            frame = masks[len(masks) // 2]
            rows, columns = np.nonzero(frame)
            height, middle = np.ptp(rows), (columns.min() + columns.max()) / 2
            axes.imshow(frame, cmap="gray", interpolation="antialiased")
            axes.set_xlim(middle - 0.33 * height, middle + 0.33 * height)
            axes.set_ylim(rows.max() + 0.05 * height, rows.min() - 0.05 * height)
            axes.set_axis_off()
    figure.savefig(HERE / "simulation.png", dpi=90)


def demo(folder):
    """The demo's annotated clip, and the naming tutorial's contact sheet."""
    for command in (
        "demo --keep demo",
        "passes demo/walker-1.mp4 demo/walker-2.mp4 --segmenter background --sheet passes.png",
    ):
        subprocess.run([sys.executable, "-m", "fastgait", *command.split()], cwd=folder, check=True)
    Image.open(folder / "passes.png").save(HERE / "passes.png", optimize=True)
    with av.open(str(folder / "demo/named.mp4")) as clip:
        frames = [frame.to_image() for frame in clip.decode(video=0)][::2]
    # One small palette for all frames, so that the still scene compresses away.
    palette = Image.fromarray(np.vstack(frames[::10])).quantize(16, Image.Quantize.FASTOCTREE)
    first, *others = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(HERE / "demo.gif", save_all=True, append_images=others, duration=80, loop=0)


if __name__ == "__main__":
    crowd()
    with TemporaryDirectory() as scratch:
        overview(Path(scratch))
        demo(Path(scratch))
        np.save(
            clip := Path(scratch, "simulated-bag.npy"),
            Walker(1, "bg-01", seed=SEED).silhouettes(60, (180, 400), height=130),
        )
        fastgait.inspect(clip, HERE / "inspect.png")
