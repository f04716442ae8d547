"""A tour of what fastgait does, on simulated people."""

import shlex
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

from ..settings import BACKGROUND
from ..text import plain
from .console import progress

_FOLDER = "fastgait-demo"
_SEED = 1  # the built-in model has not seen these people
_ENROLLED, _IN_A_COAT, _STRANGER = (1, 2, 3), 1, 4


def demo(
    people: Annotated[int, Option(min=2, max=999, metavar="N", help="How many walkers to rank.")] = 16,
    keep: Annotated[
        Path | None, Option(metavar="FOLDER", help=f"A new folder for the files. Default: {_FOLDER}.")
    ] = None,
) -> None:
    """Rank, enrol and name simulated people. It needs no data.

    \b
    Examples:
      fastgait demo
      fastgait demo --keep demo && fastgait report --cache demo/cache.h5
    """
    folder = keep or _unused_folder()
    folder.mkdir(parents=True)
    _compare_methods(folder, people)
    _name_people(folder)
    _suggest_next_steps(folder)


def _unused_folder() -> Path:
    names = (_FOLDER if number == 1 else f"{_FOLDER}-{number}" for number in count(1))
    return next(Path(name) for name in names if not Path(name).exists())


def _compare_methods(folder: Path, people: int) -> None:
    from ..experiments import build, scoring, simulating

    print(f"1. Compare methods on {people} simulated people, seen from the side.\n", flush=True)
    with progress("Simulating") as advance:
        simulating.simulate(people, folder / "walks", seed=_SEED, views=90, progress=advance)
    with progress("Building") as advance:
        build.build_cache(folder / "walks", folder / "cache.h5", progress=advance)
    results = scoring.score(folder / "cache.h5").results
    rank1 = {(result.method, result.probe): result.rank1 for result in results}
    print(f"   {'method':<9}{'normal':>8}{'bag':>8}{'coat':>8}")
    for method, about in {
        "gei": "the mean silhouette, the usual baseline",
        "prw-gei": "the Poisson random walk paper",
        "flow": "the flow field paper",
        "robust": "fastgait's own",
    }.items():
        rates = "".join(f"{rank1[method, condition]:>7.0f}%" for condition in ("nm", "bg", "cl"))
        print(f"   {method:<9}{rates}   {about}")
    print(
        "\n   Each method is shown four normal walks of everyone, and then new walks. The table gives\n"
        "   rank-1: the share of the new walks for which its first guess is the right person.\n"
    )


def _name_people(folder: Path) -> None:
    from ..gallery.gallery import Gallery
    from ..simulation import Walker
    from ..simulation.footage import write_video

    print(f"2. Enrol {len(_ENROLLED)} people from video, and watch two people go by.\n", flush=True)
    gallery = Gallery(folder / "gallery.h5")
    for person in _ENROLLED:
        walks = [Walker(person, take, seed=_SEED) for take in ("nm-01", "nm-02")]
        clip = write_video(folder / f"walker-{person}.mp4", walks)
        gallery.enroll(f"walker-{person}", clip, segmenter=BACKGROUND)
    visitors = {
        f"walker-{_IN_A_COAT}, now in a coat": Walker(_IN_A_COAT, "cl-01", seed=_SEED),
        "someone who is not enrolled": Walker(_STRANGER, seed=_SEED),
    }
    hall = write_video(folder / "hall.mp4", list(visitors.values()))
    results = gallery.identify(hall, segmenter=BACKGROUND, annotate=folder / "named.mp4")
    for visitor, result in zip(visitors, results, strict=True):
        answer = f"named {result.match}" if result.match else "unknown"
        print(f"   {result.seconds[0]:4.1f} s  {visitor}: {answer}")


def _suggest_next_steps(folder: Path) -> None:
    def path(name: str) -> str:
        return plain(shlex.quote(str(folder / name)))

    print(f"\n3. Play {path('named.mp4')} to see it. Then try these:\n")
    print(f"   fastgait identify {path('hall.mp4')} --gallery {path('gallery.h5')}")
    print(f"   fastgait report --cache {path('cache.h5')} --out {path('report.html')}")
    print("   fastgait --help")
