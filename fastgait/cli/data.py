"""Commands that read and write data sets."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ..settings import DEFAULT_CACHE, Centre, Frames, Quality
from ..text import counted, plain
from . import options
from .console import progress, say

if TYPE_CHECKING:
    from ..experiments.build import BuildSummary

_EXAMPLES_SHOWN = 5


def build_cache(
    roots: Annotated[
        list[Path] | None, Argument(metavar="ROOT...", help="Folders, archives or CSV manifests.")
    ] = None,
    cache: options.Cache = Path(DEFAULT_CACHE),
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="The layout. Default: recognised from the paths.")
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(metavar="M", help="Repeat for several, or 'all'. Default: gei, prw-gei, flow, robust."),
    ] = None,
    view: Annotated[
        list[str] | None, Option(metavar="V", help="Repeat for several. Default: every view.")
    ] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Cores to use. Default: all.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    as_published: Annotated[
        bool | None,
        Option(
            "--as-published/--with-defaults",
            help="Follow the two papers in every step, as `score` then does; or go back to our settings.",
            show_default=False,
        ),
    ] = None,
    centre: Annotated[
        Centre | None, Option(help="What goes on the middle column; the papers use the body. Default: head.")
    ] = None,
    frames: Annotated[
        Frames | None,
        Option(
            help="Weight phases equally (default), weight frames equally, keep whole cycles, "
            "or make a template of each cycle."
        ),
    ] = None,
    psi_threshold: Annotated[
        int | None, Option(metavar="1..255", help="prw-gei removes pixels above this. Default: 160.")
    ] = None,
    flow_quality: Annotated[
        Quality | None, Option(help="Solve the flow at half (default) or at full size.")
    ] = None,
    still_below: Annotated[
        float | None,
        Option(metavar="PIXELS", help="flow counts slower motion as still; the paper uses 1. Default: 1.5."),
    ] = None,
    segmenter: options.Segmenter = None,
    same_people: Annotated[
        bool, Option("--same-people", help="Subject 001 is one person under every root.")
    ] = False,
    drop_root: Annotated[
        list[Path] | None, Option(metavar="ROOT", help="Remove a root from the cache.")
    ] = None,
    drop_view: Annotated[list[str] | None, Option(metavar="V", help="Remove a view from the cache.")] = None,
    drop_method: Annotated[
        list[str] | None, Option(metavar="M", help="Remove a method from the cache.")
    ] = None,
    datasets: options.Datasets = None,
) -> None:
    """Compute templates for a data set and cache them.

    An existing cache is added to and keeps its settings. An interrupted run resumes.

    \b
    Examples:
      fastgait build-cache casia-b/
      fastgait build-cache GaitDatasetB-silh.zip --view 090 --method all
      fastgait build-cache casia-b/ --as-published --cache papers.h5
      fastgait build-cache my-clips.csv --cache mine.h5
      fastgait build-cache --drop-method flow
    """
    from ..experiments import build

    chosen = {
        "centre": centre,
        "frames": frames,
        "psi_threshold": psi_threshold,
        "flow_quality": flow_quality,
        "still_below": still_below,
    }
    with progress("Building") as advance:
        summary = build.build_cache(
            roots or (),
            cache,
            methods=method or (),
            views=view or (),
            dataset=dataset,
            datasets_file=datasets,
            settings={name: value for name, value in chosen.items() if value is not None},
            as_published=as_published,
            segmenter=segmenter,
            same_people=same_people,
            drop_roots=drop_root or (),
            drop_views=drop_view or (),
            drop_methods=drop_method or (),
            jobs=jobs,
            scheduler=scheduler,
            progress=advance,
        )
    _summarise(summary)
    if summary.unreadable:
        raise Exit(3)


def _summarise(summary: "BuildSummary") -> None:
    for file, cause in summary.unreadable:
        say(f"warning: skipped {file}: {cause}.")
    for file, used in summary.conflict:
        say(f"warning: {file} differs from {used}, which is used for that sequence.")
    for notes, wording in (
        (summary.no_walk, "{}: {}."),
        (summary.unlabelled, "skipped {}: {}."),
        (summary.duplicate, "{} repeats {}."),
    ):
        for note in notes[:_EXAMPLES_SHOWN]:
            say(f"warning: {wording.format(*note)}")
        if notes[_EXAMPLES_SHOWN:]:
            say(f"warning: {len(notes) - _EXAMPLES_SHOWN} more like that are in the cache's notes table.")
    held = f"{summary.sequences:,} sequences of {summary.subjects:,} subjects"
    print(plain(f"{summary.cache}: {held}, read as {summary.dataset}"))
    print(f"  methods: {', '.join(summary.methods)}")
    print(f"  clips computed in this run: {summary.computed:,}")
    print(f"  frames: {summary.frames:,}, of which {summary.skipped_frames:,} empty, cut or spoiled")
    for label, count in {
        "empty sequences (no template)": summary.empty,
        "short walks with no whole cycle (all frames used)": summary.without_cycle,
        "duplicate sequences": len(summary.duplicate) + len(summary.conflict),
        "clips outside the layout": len(summary.unlabelled),
        "unreadable files": len(summary.unreadable),
    }.items():
        if count:
            print(f"  {label}: {count:,}")


def export(
    roots: Annotated[list[Path], Argument(metavar="ROOT...", help="Folders, archives or CSV manifests.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="A new folder, or that of an earlier export.")],
    size: Annotated[int, Option(metavar="64|128", help="The frames' height and width.")] = 64,
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="The layout. Default: recognised from the paths.")
    ] = None,
    view: Annotated[
        list[str] | None, Option(metavar="V", help="Repeat for several. Default: every view.")
    ] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Cores to use. Default: all.")] = None,
    segmenter: options.Segmenter = None,
    same_people: Annotated[
        bool, Option("--same-people", help="Subject 001 is one person under every root.")
    ] = False,
    datasets: options.Datasets = None,
) -> None:
    """Write silhouettes as OpenGait's pretreated pickles. An interrupted run resumes.

    \b
    Example:
      fastgait export GaitDatasetB-silh.zip --out casia-b-pkl
    """
    from ..experiments.export import export

    with progress("Exporting") as advance:
        summary = export(
            roots,
            out,
            size=size,
            views=view or (),
            dataset=dataset,
            datasets_file=datasets,
            segmenter=segmenter,
            same_people=same_people,
            jobs=jobs,
            progress=advance,
        )
    for file, cause in summary.unreadable + summary.skipped:
        say(f"warning: skipped {file}: {cause}.")
    print(
        plain(
            f"{out}: {summary.written:,} sequences written and {summary.kept:,} kept, "
            f"read as {summary.dataset}"
        )
    )
    if summary.unreadable:
        raise Exit(3)


def datasets(datasets: options.Datasets = None) -> None:
    """List the data sets whose layouts are known."""
    from ..sources.datasets import load_datasets

    for dataset in load_datasets(datasets).values():
        print(plain(f"{dataset.name}: {dataset.title}"))
        for label, text in {
            "layout": dataset.paths,
            "protocols": ", ".join(dataset.protocols),
            "from": dataset.url,
            "tried on": f"real {dataset.tried}" if dataset.tried else "no real files (untried)",
        }.items():
            if text:
                print(plain(f"  {label:<10} {text}"))


def simulate(
    people: Annotated[int, Option(metavar="N", help="How many, up to 1,000,000 walks in all.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="A new folder, or that of an earlier run.")],
    seed: Annotated[int, Option(metavar="S", help="Another seed gives other people.")] = 1,
    view: Annotated[
        list[int] | None,
        Option(
            metavar="0..359", help="Degrees; 0 sees the face. Repeat for several. Default: 0, 18, ... 180."
        ),
    ] = None,
    condition: Annotated[
        list[str] | None,
        Option(
            metavar="C",
            help="Walks to add to the six normal ones: bg (a bag), cl (a coat), sp (another speed) or "
            "dy (another day); nm adds none. Repeat for several. Default: bg, cl.",
        ),
    ] = None,
    sites: Annotated[
        int | None,
        Option(
            metavar="N", help="Spread the walks over N random cameras and segmenters. Default: one studio."
        ),
    ] = None,
    clean: Annotated[bool, Option("--clean", help="Exact masks, with none of a segmenter's faults.")] = False,
    jobs: Annotated[int | None, Option(metavar="N", help="Cores to use. Default: all.")] = None,
) -> None:
    """Write a data set of made-up people. An interrupted run resumes.

    \b
    Examples:
      fastgait simulate --people 100 --out sim && fastgait build-cache sim && fastgait score
      fastgait simulate --people 500 --out wild --sites 200 --condition bg --condition dy
    """
    from ..experiments.simulating import simulate

    with progress("Simulating") as advance:
        simulate(
            people,
            out,
            seed=seed,
            views=view or (),
            conditions=condition or (),
            sites=sites,
            clean=clean,
            jobs=jobs,
            progress=advance,
        )
    print(plain(f"{out}: {counted(people, 'simulated person', 'simulated people')} of seed {seed}"))
