"""Commands on single clips and the gallery."""

import json as json_text
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..errors import FastgaitError
from ..settings import DEFAULT_GALLERY
from . import options
from .console import say


def _print(text: str) -> None:
    from ..evaluation.tables import plain

    print(plain(text))


def _passes(count: int) -> str:
    return f"{count} pass{'es' * (count != 1)}"


def enroll(
    name: options.Name,
    clips: options.Clips,
    gallery: options.Gallery = Path(DEFAULT_GALLERY),
    empty_scene: options.EmptyScene = None,
) -> None:
    """Add a consenting person's walks to the gallery.

    \b
    Example:
      fastgait enroll ana walk1.mp4 walk2.mp4
    """
    from ..api.enrolment import Gallery

    people = Gallery(gallery)
    added = people.enroll(name, clips, empty_scene=empty_scene)
    _print(
        f"Enrolled {_passes(added)} of {name} in {gallery}."
        if added
        else f"These walks of {name} are already in {gallery}."
    )
    if people.skipped:
        raise Exit(3)


def identify(
    clips: options.Clips,
    gallery: options.Gallery = Path(DEFAULT_GALLERY),
    method: Annotated[str, Option(metavar="M", help="Only robust has a calibrated threshold.")] = "robust",
    threshold: Annotated[
        float | None, Option(metavar="D", help="The largest distance that gives a name. Default: calibrated.")
    ] = None,
    top: Annotated[int, Option(metavar="N", help="How many candidates to list.")] = 5,
    empty_scene: options.EmptyScene = None,
    json: options.Json = False,
) -> None:
    """Name the walker in each pass, or say "unknown".

    \b
    Examples:
      fastgait identify unknown.mp4
      fastgait identify clips/*.mp4 --json
    """
    from ..api.enrolment import Gallery

    people, results, errors = Gallery(gallery), [], set()
    for clip in clips:
        try:
            results += people.identify(
                clip, method=method, threshold=threshold, top=top, empty_scene=empty_scene
            )
        except FastgaitError as error:
            if str(error) not in errors:
                say(f"error: {error}")
            errors.add(str(error))
    if not results:
        raise Exit(1)
    if json:
        rows = [
            vars(result) | {"candidates": [candidate._asdict() for candidate in result.candidates]}
            for result in results
        ]
        print(json_text.dumps({"results": rows, "errors": sorted(errors)}))
    else:
        for result in results:
            verdict = result.match or f"unknown ({result.reason})"
            _print(f"{result.clip}, frames {result.frames[0]}-{result.frames[1]}: {verdict}")
            for place, (name, distance) in enumerate(result.candidates, 1):
                limit = (
                    f"  (threshold {result.threshold:.3f})"
                    if place == 1 and result.threshold is not None
                    else ""
                )
                _print(f"  {place}. {distance:.3f}  {name}{limit}")
    if errors or people.skipped:
        raise Exit(3)


def list_people(gallery: options.Gallery = Path(DEFAULT_GALLERY), json: options.Json = False) -> None:
    """List the people in the gallery."""
    from ..api.enrolment import Gallery

    people = Gallery(gallery).people()
    if json:
        print(
            json_text.dumps({"people": [{"name": name, "passes": count} for name, count in people.items()]})
        )
        return
    for name, count in people.items():
        _print(f"{name}: {_passes(count)}")
    if not people:
        say(f"Nobody is enrolled in {gallery}.")


def forget(name: options.Name, gallery: options.Gallery = Path(DEFAULT_GALLERY)) -> None:
    """Remove a person and all their templates.

    \b
    Example:
      fastgait forget ana
    """
    from ..api.enrolment import Gallery

    _print(f"Removed {name} ({_passes(Gallery(gallery).forget(name))}) from {gallery}.")


def inspect(
    clip: Annotated[
        str, Argument(metavar="CLIP", help="A video, a folder of silhouette frames or a .pkl file.")
    ],
    out: Annotated[Path, Option(metavar="FILE.png", help="Where to write the picture.")] = Path(
        "fastgait-inspect.png"
    ),
    number: Annotated[int, Option("--pass", min=1, metavar="N", help="Which pass of a video to show.")] = 1,
    empty_scene: options.EmptyScene = None,
) -> None:
    """Picture one walk at each stage.

    If there is no walk, the picture shows what the segmenter saw.

    \b
    Example:
      fastgait inspect walk1.mp4 --pass 2 --out stages.png
    """
    from ..pictures.stages import inspect

    inspect(clip, out, number=number, empty_scene=empty_scene)
    print(out)
