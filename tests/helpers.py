import io
import pickle
import subprocess
import sys
import tarfile
import zipfile
from fractions import Fraction

import av
import h5py
import numpy as np
from PIL import Image
from scipy import ndimage

from fastgait import normalise_walk
from fastgait.simulation import TAKES, Walker

COMMAND = [sys.executable, "-m", "fastgait"]


def run(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )


def refusal(result):
    """The one line that a failed command prints."""
    assert result.returncode in (1, 2), result.stderr
    assert not result.stdout
    (line,) = [line for line in result.stderr.splitlines() if not line.startswith("Compiling")]
    return line


def contents(cache):
    """A cache's templates by (feature, subject, take, view, pass), read with plain h5py."""
    with h5py.File(cache) as file:
        keys = file["sequences"].fields(["subject", "take", "view", "pass"])[:].tolist()
        return {
            (feature, *key): template.tobytes()
            for feature, dataset in file["templates"].items()
            for key, template in zip(keys, dataset[:], strict=True)
        }


def encoded(image, kind="PNG", **options):
    out = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(out, kind, **options)
    return out.getvalue()


def masks_of(person, take="nm-01", frames=12):
    return Walker(person, take).silhouettes(frames, (80, 140), height=64) > 127


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def write_dataset(root, people, takes=TAKES):
    """Small, exact side views, as pickles in CASIA-B's layout."""
    for person in range(1, people + 1):
        for take in takes:
            masks = Walker(person, take).silhouettes(36, (72, 152), height=64)
            write_files(root, {f"{person:03d}/{take}/090/090.pkl": pickle.dumps(masks)})


def tar_of(files, mode="w:gz"):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def zip_of(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def scene(height, width, seed=0):
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(height, width, 3)), (2, 2, 0))
    return (np.array([150, 160, 140]) + 50 * texture).astype(np.float32)


def film(mattes, background=None, colour=(50, 40, 70), noise=1.5):
    """RGB frames of anti-aliased figures in front of a scene."""
    background = scene(*mattes.shape[1:]) if background is None else background
    random = np.random.default_rng(1)
    frames = np.empty((*mattes.shape, 3), np.uint8)
    for frame, matte, behind in zip(frames, mattes, np.broadcast_to(background, frames.shape), strict=True):
        cover = matte[..., None] / np.float32(255)
        grain = noise * random.standard_normal(cover.shape, np.float32)
        frame[:] = np.clip(behind * (1 - cover) + cover * np.float32(colour) + grain, 0, 255)
    return frames


def write_video(path, frames, rate=25, codec="mpeg4", rotation=0, options=None, container=None, muxing=None):
    with av.open(str(path), "w", container, muxing) as file:
        stream = file.add_stream(codec, rate=Fraction(rate), options=options)
        for index, frame in enumerate(frames):
            if index == 0:
                encoder = stream.codec_context
                encoder.height, encoder.width = frame.shape[:2]
                encoder.bit_rate = int(
                    rate * encoder.height * encoder.width * (0.5 if codec == "libx264" else 3)
                )
                if rotation:
                    stream.set_display_rotation(rotation)
            picture = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(frame), "gray" if frame.ndim == 2 else "rgb24"
            )
            file.mux(stream.encode(picture))
        file.mux(stream.encode())
    return path


def likeness(walk, other):
    """How far two walks' mean silhouettes overlap: 1 for the same."""
    a, b = walk.silhouettes.mean(axis=0), other.silhouettes.mean(axis=0)
    return np.minimum(a, b).sum() / np.maximum(a, b).sum()


def wrong_masks(mattes):
    """The same walk a pixel fatter and a pixel thinner, without its feet, and standing still."""
    footless = mattes.copy()
    footless[:, np.flatnonzero(mattes.any(axis=(0, 2)))[-8] :] = 0
    fatter, thinner = ndimage.grey_dilation(mattes, (1, 3, 3)), ndimage.grey_erosion(mattes, (1, 3, 3))
    return fatter, thinner, footless, mattes[[len(mattes) // 2] * len(mattes)]


def shows(walk, mattes, least=0.85):
    """Whether the walk is like these masks, and more like them than like any of the wrong ones."""
    truth, *wrong = (likeness(walk, normalise_walk(masks)) for masks in (mattes, *wrong_masks(mattes)))
    return truth > max(least, *wrong)
