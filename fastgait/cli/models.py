"""Commands that install or make models."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ..errors import FastgaitError
from ..settings import DEFAULT_CACHE
from ..text import plain
from . import options


def models(
    action: Annotated[
        Literal["install"] | None, Argument(metavar="[install]", help="Without it, show the state.")
    ] = None,
    source: Annotated[
        Path | None,
        Option(
            "--from", metavar="FILE_OR_FOLDER", help="The files, MediaPipe's wheel, or a folder of either."
        ),
    ] = None,
) -> None:
    """Show or install the person segmenter's model.

    It is Google's BlazePose (Apache-2.0, 9 MB), kept in $FASTGAIT_MODELS or else in your cache folder.
    Where its makers' server cannot be reached, take it from MediaPipe's wheel, as in the second example.

    \b
    Examples:
      fastgait models install
      pip download --no-deps --python-version 3.11 -d wheel \\
        --platform manylinux_2_28_x86_64 mediapipe==0.10.21
      fastgait models install --from wheel
    """
    from ..store import models as files
    from ..video.runtime import NO_RUNTIME, has_runtime

    if source and not action:
        raise FastgaitError("--from goes with `fastgait models install`.")
    if action:
        files.install_models(source)
    print(plain(str(files.models_folder())))
    for file in files.FILES:
        present = (files.models_folder() / file.name).is_file() and files.read_model(file)
        print(f"  {file.name}: {'installed' if present else 'missing. Run `fastgait models install`'}")
    if not has_runtime():
        if action:
            raise FastgaitError(NO_RUNTIME)
        print(NO_RUNTIME)


def train(
    out: Annotated[Path, Option(metavar="MODEL.h5", help="Where to write the model.")],
    cache: options.Cache = Path(DEFAULT_CACHE),
    subjects: Annotated[str | None, Option(metavar="LIST", help="As in 001-074. Default: everyone.")] = None,
    real_only: Annotated[
        bool, Option("--real-only", help="Let no simulated people join them: quicker, and less accurate.")
    ] = False,
) -> None:
    """Improve on the built-in model with a data set of real people.

    \b
    Example:
      fastgait build-cache casia-b/ --method anyview && fastgait train --out model.h5
      fastgait score --cache other.h5 --model model.h5
      fastgait enroll ana side.mp4 --model model.h5
    """
    from ..experiments import training

    print(plain(str(training.train(cache, out, subjects=subjects, simulated=not real_only))))
