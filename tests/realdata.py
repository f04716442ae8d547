"""Where the public data sets are, if this machine has them. docs/development.md lists the files."""

import os
import re
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from fastgait.settings import Settings
from fastgait.sources.datasets import load_datasets
from fastgait.sources.discover import discover
from fastgait.walks.extract import Extraction

DATA = Path(os.environ.get("FASTGAIT_DATA") or Path(__file__).parents[2] / "shared" / "data")
REAL = (DATA / "casia-b").is_dir()


def casia_clips(folder="casia-b", subjects=range(1, 125)):
    """(label, clip) for these subjects' sequences."""
    dataset = load_datasets()["casia-b"]
    for subject in subjects:
        for source in discover(DATA / folder / f"{subject:03d}.tar.gz"):
            yield from ((dataset.label(clip.places), clip) for clip in source.clips() if clip.files)


def casia_walks(folder="casia-b", subjects=range(1, 125)):
    for label, clip in casia_clips(folder, subjects):
        yield from ((label, walk) for walk in Extraction(clip, Settings()))


def kth_passes():
    """Each KTH video's path, with the makers' (first, last) frames of its passes."""
    lines = filter(str.strip, (DATA / "kth" / "passes.txt").read_text().splitlines())
    return {
        DATA / "kth" / f"{line.split()[0]}_uncomp.avi": [
            (int(a), int(b)) for a, b in re.findall(r"(\d+)-(\d+)", line)
        ]
        for line in lines
    }


def frames_and_truth(name):
    """The frames of `lucia` or `pedestrians`, and their makers' masks."""
    with zipfile.ZipFile(DATA / "masks" / f"{name}.zip") as archive:
        names = sorted(name for name in archive.namelist() if name[-1] != "/")
        return [
            np.array([Image.open(archive.open(name)) for name in names if part in name])
            for part in ("frames/", "truth/")
        ]
