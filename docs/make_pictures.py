"""Draw the manual's pictures, from synthetic walkers: python -m docs.make_pictures"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure

import fastgait
from fastgait.synthetic import Walker

HERE = Path(__file__).parent
TAKES = {"nm-05": "walking", "bg-01": "with a bag", "cl-01": "in a coat"}
PEOPLE = 16


def overview(folder):
    """Three walks of one person, their templates, and what a gallery says of each."""
    gallery = fastgait.Gallery(folder / "gallery.h5")
    for person in range(1, PEOPLE + 1):
        walks = [Walker(person, f"nm-0{take}").silhouettes() for take in (1, 2, 3)]
        gallery.enroll(f"walker {person}", walks, force=True)
    figure = Figure(figsize=(12, 2.1), layout="constrained")
    for panel, (take, title) in zip(figure.subfigures(1, 3, wspace=0.04), TAKES.items(), strict=True):
        masks = Walker(1, take).silhouettes()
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


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        overview(Path(scratch))
        np.save(
            clip := Path(scratch, "synthetic-bag.npy"),
            Walker(1, "bg-01").silhouettes(60, (180, 400), height=130),
        )
        fastgait.inspect(clip, HERE / "inspect.png")
