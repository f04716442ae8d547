"""Commands on single clips and the gallery."""

import json as json_text
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from ..errors import FastgaitError
from ..settings import DEFAULT_GALLERY, FRAME_RATE
from ..sources.addresses import is_address
from ..text import counted, plain
from . import options
from .console import say

if TYPE_CHECKING:
    from ..gallery.results import Identification


def _print(text: str) -> None:
    print(plain(text), flush=True)


def enroll(
    name: options.Name,
    clips: options.Clips,
    gallery: options.Gallery = Path(DEFAULT_GALLERY),
    frame_rate: options.FrameRate = FRAME_RATE,
    empty_scene: options.EmptyScene = None,
    segmenter: options.Segmenter = None,
    number: options.Passes = None,
    group: Annotated[
        list[int] | None,
        Option(metavar="N", help="Only this group of passes, as `passes` lists them. Repeatable."),
    ] = None,
    model: Annotated[
        Path | None,
        Option(
            metavar="MODEL.h5|builtin", help="Keep this model from train, or go back to the built-in one."
        ),
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Add passes that seem to show someone else, or a name like another.")
    ] = False,
) -> None:
    """Add a consenting person's walks to the gallery.

    \b
    Examples:
      fastgait enroll ana walk1.mp4 walk2.mp4
      fastgait passes hall.mp4 && fastgait enroll ana hall.mp4 --pass 3 --pass 1:23
    """
    from ..gallery.gallery import Gallery

    people = Gallery(gallery)
    added = people.enroll(
        name,
        clips,
        passes=number or (),
        groups=group or (),
        empty_scene=empty_scene,
        frame_rate=frame_rate,
        segmenter=segmenter,
        model=model,
        force=force,
    )
    _print(
        f"Enrolled {counted(added, 'pass')} of {name} in {gallery}."
        if added
        else f"These walks of {name} are already in {gallery}."
    )
    if missing := people.missing_directions(name):
        say(f"To be named from any angle, {name} still needs to walk {_listed(missing)}.")
    if people.skipped:
        raise Exit(3)


def _listed(directions: list[str]) -> str:
    words = {"toward": "toward the camera", "across": "across the view", "away": "away from the camera"}
    return ", ".join(words.get(direction, direction) for direction in directions)


def identify(
    clips: Annotated[
        list[str],
        Argument(metavar="CLIP", help="Videos, array files, folders of frames or of clips, or cameras."),
    ],
    gallery: options.Gallery = Path(DEFAULT_GALLERY),
    method: options.GalleryMethod = None,
    threshold: Annotated[
        float | None, Option(metavar="D", help="The largest distance that gives a name. Default: calibrated.")
    ] = None,
    top: Annotated[int, Option(metavar="N", help="How many candidates to list.")] = 5,
    frame_rate: options.FrameRate = FRAME_RATE,
    empty_scene: options.EmptyScene = None,
    segmenter: options.Segmenter = None,
    annotate: Annotated[
        Path | None, Option(metavar="OUT.mp4", help="Write the clip with outlines and names.")
    ] = None,
    camera: options.Cameras = None,
    no_verify: options.NoVerify = False,
    json: options.Json = False,
) -> None:
    """Name the walker in each pass, or say "unknown".

    A camera is an rtsp, rtsps, http or https address, and - is a piped stream. With either, passes are
    printed as they end, with --json one object a line.

    \b
    Examples:
      fastgait identify unknown.mp4
      fastgait identify clips/*.mp4 --json
      fastgait identify rtsp://USER:PASSWORD@192.0.2.7/stream --camera hall --json
      ffmpeg -f v4l2 -i /dev/video0 -c:v rawvideo -f nut - | fastgait identify -
    """
    from ..gallery.gallery import Gallery

    if annotate and clips[1:]:
        raise FastgaitError("--annotate takes one clip.")
    people, results, errors, found = Gallery(gallery), [], set(), False

    def report(error: FastgaitError) -> None:
        if str(error) not in errors:
            say(f"error: {error}")
        errors.add(str(error))

    is_live = "-" in clips or any(map(is_address, clips))
    try:
        for result in people.watch(
            [sys.stdin.buffer if clip == "-" else clip for clip in clips],
            method=method,
            threshold=threshold,
            top=top,
            empty_scene=empty_scene,
            frame_rate=frame_rate,
            segmenter=segmenter,
            annotate=annotate,
            cameras=camera or (),
            verify=not no_verify,
            on_error=report,
        ):
            found = True
            if not json:
                _show(result)
            elif is_live:
                print(json_text.dumps(result.as_json()), flush=True)
            else:
                results.append(result)
    except FastgaitError as error:
        report(error)
    if not found:
        raise Exit(1)
    if results:
        order = {name: place for place, name in enumerate(dict.fromkeys(result.clip for result in results))}
        results.sort(key=lambda result: (order[result.clip], result.frames))
        print(json_text.dumps({"results": [r.as_json() for r in results], "errors": sorted(errors)}))
    if errors or people.skipped:
        raise Exit(3)


def _show(result: "Identification") -> None:
    if result.time:
        span = f"{result.time:%Y-%m-%d %H:%M:%S}"
    else:
        span = "frames {}-{} ({:.1f}-{:.1f} s)".format(*result.frames, *result.seconds)
    answer = result.match or f"unknown ({result.reason})"
    if result.match and result.confidence is not None:
        # Rounded down, so that it never claims certainty.
        answer += f" (confidence {min(int(1000 * result.confidence), 999) / 1000:.3f})"
    _print(f"{result.clip}, {span}, {result.direction}: {answer}")
    for place, (name, distance) in enumerate(result.candidates, 1):
        limit = f"  (threshold {result.threshold:.3f})" if place == 1 and result.threshold is not None else ""
        _print(f"  {place}. {distance:.3f}  {name}{limit}")


def calibrate(
    clips: Annotated[
        list[str] | None, Argument(metavar="[CLIP]...", help="Clips of people who are not enrolled.")
    ] = None,
    gallery: options.Gallery = Path(DEFAULT_GALLERY),
    method: options.GalleryMethod = None,
    store: Annotated[
        str | None,
        Option(metavar="D", help="Keep this threshold for identify: a number, 'suggested' or 'default'."),
    ] = None,
    frame_rate: options.FrameRate = FRAME_RATE,
    empty_scene: options.EmptyScene = None,
    segmenter: options.Segmenter = None,
    format: options.Format = "table",
    json: options.Json = False,
) -> None:
    """Measure the gallery's error rates at each threshold.

    Each pass is left out and identified, and each person is left out and tried as a stranger.

    \b
    Examples:
      fastgait calibrate strangers/
      fastgait calibrate --store 0.9
    """
    from ..gallery.gallery import Gallery

    choice: Any = store
    with suppress(TypeError, ValueError):
        choice = float(choice)
    found = Gallery(gallery).calibrate(
        clips or (),
        method=method,
        store=choice,
        empty_scene=empty_scene,
        frame_rate=frame_rate,
        segmenter=segmenter,
    )
    print(found.render("json" if json else format))
    if store:
        say(f"identify now uses {'the default threshold' if found.stored is None else found.stored}.")


def list_people(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="List this person's clips.")] = None,
    gallery: options.Gallery = Path(DEFAULT_GALLERY),
    json: options.Json = False,
) -> None:
    """List the people in the gallery, or one person's clips."""
    from ..gallery.gallery import Gallery

    if name is not None:
        enrolled = Gallery(gallery)
        clips, missing = enrolled.clips(name), enrolled.missing_directions(name)
        if json:
            print(
                json_text.dumps({"clips": [clip._asdict() for clip in clips], "missing_directions": missing})
            )
            return
        for clip in clips:
            frames = ", ".join(f"{first}-{last}" for first, last in clip.passes)
            _print(f"{clip.id}  {clip.clip or '(name not kept)'}, frames {frames}")
        if missing:
            say(f"Not yet enrolled walking {_listed(missing)}.")
        return
    people = Gallery(gallery).people()
    if json:
        print(
            json_text.dumps({"people": [{"name": name, "passes": count} for name, count in people.items()]})
        )
        return
    for name, count in people.items():
        _print(f"{name}: {counted(count, 'pass')}")
    if not people:
        say(f"Nobody is enrolled in {gallery}.")


def forget(
    name: options.Name,
    gallery: options.Gallery = Path(DEFAULT_GALLERY),
    clip: Annotated[
        str | None, Option(metavar="ID", help="Remove only this clip, by the id or name that list shows.")
    ] = None,
    keep_model: Annotated[
        bool, Option("--keep-model", help="You know that the gallery's model was not trained on them.")
    ] = False,
) -> None:
    """Remove a person, with their silhouettes, their templates and any model that may hold them.

    \b
    Examples:
      fastgait forget ana
      fastgait list ana && fastgait forget ana --clip 3fa85f64
    """
    from ..gallery.gallery import Gallery

    removed = counted(Gallery(gallery).forget(name, clip=clip, keep_model=keep_model), "pass")
    _print(f"Removed {'' if clip is None else 'a clip of '}{name} ({removed}) from {gallery}.")


def rename(
    old: Annotated[str, Argument(metavar="OLD")],
    new: Annotated[str, Argument(metavar="NEW")],
    gallery: options.Gallery = Path(DEFAULT_GALLERY),
    force: Annotated[bool, Option("--force", help="If NEW is enrolled already, merge the two.")] = False,
) -> None:
    """Give a person another name.

    \b
    Example:
      fastgait rename ana "Ana B"
    """
    from ..gallery.gallery import Gallery

    renamed = counted(Gallery(gallery).rename(old, new, force=force), "pass")
    _print(f"Renamed {old} to {new} ({renamed}) in {gallery}.")


def reject(
    name: options.Name,
    clips: Annotated[list[str] | None, Argument(metavar="[CLIP]...", help="Clips of someone else.")] = None,
    number: options.Passes = None,
    undo: Annotated[bool, Option("--undo", help="Drop this person's corrections.")] = False,
    gallery: options.Gallery = Path(DEFAULT_GALLERY),
    frame_rate: options.FrameRate = FRAME_RATE,
    empty_scene: options.EmptyScene = None,
    segmenter: options.Segmenter = None,
) -> None:
    """Say "that was not them", so that the mistake is not made again.

    The gallery keeps one number for the person, and nothing of the stranger.

    \b
    Example:
      fastgait reject ana hall.mp4 --pass 3
    """
    from ..gallery.gallery import Gallery

    if undo == bool(clips):
        raise FastgaitError("Give either the clip that was wrongly named, or --undo.")
    Gallery(gallery).reject(
        name,
        clips or [],
        passes=number or (),
        empty_scene=empty_scene,
        frame_rate=frame_rate,
        segmenter=segmenter,
    )
    _print(f"Dropped the corrections for {name}." if undo else f"{name} now needs a closer match than that.")


def passes(
    clips: options.Clips,
    sheet: Annotated[
        Path | None, Option(metavar="OUT.png", help="Also draw a few frames of each pass, group by group.")
    ] = None,
    frame_rate: options.FrameRate = FRAME_RATE,
    empty_scene: options.EmptyScene = None,
    segmenter: options.Segmenter = None,
    format: options.Format = "table",
    json: options.Json = False,
) -> None:
    """List every pass in some recordings, grouped by person. It needs no gallery.

    \b
    Example:
      fastgait passes hall.mp4 --sheet passes.png && fastgait enroll ana hall.mp4 --group 1
    """
    from ..gallery.passes import passes
    from ..store.files import check_name

    if sheet:
        check_name(sheet, ".png")
    failures: list[Exception] = []
    found = passes(
        clips, empty_scene=empty_scene, frame_rate=frame_rate, segmenter=segmenter, on_error=failures.append
    )
    try:
        _deliver(found, "json" if json else format, failures)
    finally:
        # After the list, which a sheet that cannot be written must not cost, and whatever the exit status.
        if sheet and found.results:
            from ..reports.sheet import contact_sheet

            say(f"Wrote {contact_sheet(found, sheet)}.")


def _deliver(found: Any, format: str, failures: list[Exception]) -> None:
    for failure in failures:
        say(f"error: {failure}")
    if found.results:
        print(found.render(format).rstrip())
    if failures or found.skipped or not found.results:
        raise Exit(3 if found.results else 1)


def inspect(
    clip: Annotated[
        str, Argument(metavar="CLIP", help="A video, a folder of silhouette frames or a .pkl file.")
    ],
    out: Annotated[Path, Option(metavar="FILE.png", help="Where to write the picture.")] = Path(
        "fastgait-inspect.png"
    ),
    number: Annotated[int, Option("--pass", min=1, metavar="N", help="Which pass of a video to show.")] = 1,
    frame_rate: options.FrameRate = FRAME_RATE,
    empty_scene: options.EmptyScene = None,
    segmenter: options.Segmenter = None,
) -> None:
    """Picture one walk at each stage.

    If there is no walk, the picture shows what the segmenter saw.

    \b
    Example:
      fastgait inspect walk1.mp4 --pass 2 --out stages.png
    """
    from ..reports.stages import inspect

    inspect(clip, out, number=number, empty_scene=empty_scene, frame_rate=frame_rate, segmenter=segmenter)
    print(out)


def measure(
    clips: options.Clips,
    height: Annotated[
        float | None, Option(metavar="METRES", help="The person's, for stride and speed in metres.")
    ] = None,
    frame_rate: options.FrameRate = FRAME_RATE,
    empty_scene: options.EmptyScene = None,
    segmenter: options.Segmenter = None,
    format: options.Format = "table",
    json: options.Json = False,
) -> None:
    """Measure cadence, stride and speed. These are not clinical measurements.

    \b
    Example:
      fastgait measure walk1.mp4 --height 1.72
    """
    from ..clips.measuring import measure

    failures: list[Exception] = []
    found = measure(
        clips,
        height=height,
        frame_rate=frame_rate,
        empty_scene=empty_scene,
        segmenter=segmenter,
        on_error=failures.append,
    )
    _deliver(found, "json" if json else format, failures)
