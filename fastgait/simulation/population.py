"""Write a labelled population to disk."""

import pickle
from pathlib import Path

from .walker import Walker

TAKES = ("nm-01", "nm-02", "nm-03", "nm-04", "nm-05", "nm-06", "bg-01", "bg-02", "cl-01", "cl-02")


def write_dataset(root: Path, people: int, takes: tuple[str, ...] = TAKES, frames: int = 36) -> None:
    """A tree of pickles in CASIA-B's layout."""
    for person in range(1, people + 1):
        for take in takes:
            path = root / f"{person:03d}" / take / "090" / "090.pkl"
            path.parent.mkdir(parents=True, exist_ok=True)
            masks = Walker(person, take).silhouettes(frames, (72, 80 + 2 * frames), height=64)
            path.write_bytes(pickle.dumps(masks))
