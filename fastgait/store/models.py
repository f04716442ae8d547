"""The person segmenter's model files: where they are kept, and how they get there."""

import hashlib
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import FastgaitError
from ..settings import PathLike


class ModelFile(NamedTuple):
    name: str
    generation: int
    sha256: str


# Google's MediaPipe, under the Apache License 2.0, as listed in its third_party/external_files.bzl.
ADDRESS = "https://storage.googleapis.com/mediapipe-assets/"
FILES = (
    ModelFile(
        "pose_landmark_full.tflite",
        1661875894245786,
        "e9a5c5cb17f736fafd4c2ec1da3b3d331d6edbe8a0d32395855aeb2cdfd64b9f",
    ),
    ModelFile(
        "pose_detection.tflite",
        1678737489600422,
        "9ba9dd3d42efaaba86b4ff0122b06f29c4122e756b329d89dca1e297fd8f866c",
    ),
)
_LARGEST = 32 << 20
# The wheel is only read, so one platform's serves all. Many Pythons have none of their own.
_OFFLINE = (
    "`pip download --no-deps --python-version 3.11 --platform manylinux_2_28_x86_64 mediapipe==0.10.21` "
    "gets a wheel that holds them, for --from"
)


def models_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(
        os.environ.get("FASTGAIT_MODELS") or user_cache_path("fastgait", False) / "models"
    ).expanduser()


def are_installed() -> bool:
    return all((models_folder() / file.name).is_file() for file in FILES)


def read_model(file: ModelFile) -> bytes:
    path = models_folder() / file.name
    if not path.is_file():
        raise FastgaitError(f"The person segmenter needs {path}. Run `fastgait models install`.")
    if not _is_sound(content := path.read_bytes(), file):
        raise FastgaitError(f"{path} is damaged. Run `fastgait models install` again.")
    return content


def _is_sound(content: bytes, file: ModelFile) -> bool:
    return hashlib.sha256(content).hexdigest() == file.sha256


def install_models(source: PathLike | None = None) -> Path:
    """Put the person segmenter's two files in place, checked by their hashes, and return their folder.

    Args:
        source: the files, MediaPipe's wheel, or a folder holding either. Without it they are downloaded
            from their makers, which is the only use that fastgait makes of the internet.

    Example:
        fastgait.install_models("wheel")
    """
    folder = models_folder()
    folder.mkdir(parents=True, exist_ok=True)
    if source is None:
        _download(folder)
        return folder
    if not Path(source).exists():
        raise FastgaitError(f"{source} does not exist.")
    found = {
        file: content for content in _contents(Path(source)) for file in FILES if _is_sound(content, file)
    }
    for file, content in found.items():
        draft = folder / f".{file.name}.{os.getpid()}"
        draft.write_bytes(content)
        draft.replace(folder / file.name)
    missing = [file.name for file in FILES if file not in found and not (folder / file.name).is_file()]
    if missing or not found:
        raise FastgaitError(
            f"{source} holds no {' or '.join(missing) or 'model file'} with the makers' hash. {_OFFLINE}."
        )
    return folder


def _download(folder: Path) -> None:
    import pooch

    pooch.get_logger().disabled = True
    for file in FILES:
        url = f"{ADDRESS}{file.name}?generation={file.generation}"
        try:
            pooch.retrieve(url, f"sha256:{file.sha256}", file.name, folder)
        except ValueError as error:
            raise FastgaitError(f"{url} did not have the expected hash, and was not kept.") from error
        except OSError as error:
            raise FastgaitError(
                f"{url} cannot be downloaded ({type(error).__name__}). {_OFFLINE}."
            ) from error


def _contents(source: Path) -> Iterator[bytes]:
    """Whatever may be a model file. One file brings its neighbours, since both are needed."""
    paths = (
        [source]
        if source.is_file() and source.suffix in (".whl", ".zip")
        else [*(source if source.is_dir() else source.parent).iterdir()]
    )
    names = {file.name for file in FILES}
    for path in sorted(paths):
        if (".tflite" in path.name or path == source) and path.suffix not in (".whl", ".zip"):
            if path.is_file() and path.stat().st_size < _LARGEST:
                yield path.read_bytes()
        elif path == source or (source.is_dir() and path.match("mediapipe*.whl")):
            try:
                with zipfile.ZipFile(path) as wheel:
                    yield from (
                        wheel.read(e)
                        for e in wheel.infolist()
                        if e.filename.rpartition("/")[2] in names and e.file_size < _LARGEST
                    )
            except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
                raise FastgaitError(f"{path} is damaged, or is not a wheel.") from error
