"""Commands that score."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from ..errors import FastgaitError
from ..settings import DEFAULT_CACHE
from . import options


def score(
    cache: options.Cache = Path(DEFAULT_CACHE),
    method: options.Methods = None,
    model: Annotated[
        str | None,
        Option(metavar="builtin|MODEL.h5", help="Score anyview by this model, and fit nothing on the cache."),
    ] = None,
    fusion_lambda: options.FusionLambda = 0.5,
    view: options.View = None,
    protocol: options.Protocol = None,
    partition: options.Partition = None,
    subjects: options.Subjects = None,
    match: options.MatchOption = None,
    dimension: Annotated[
        int | None, Option(metavar="N", help="PCA's dimension. Default: from the gallery's size.")
    ] = None,
    rank: options.Ranks = None,
    table: options.Tables = None,
    save: options.Saves = None,
    submission: options.Submission = None,
    compare: Annotated[
        tuple[str, str] | None, Option(metavar="M M", help="Test two methods against each other.")
    ] = None,
    format: options.Format = "table",
    json: options.Json = False,
    datasets: options.Datasets = None,
) -> None:
    """Score the cached methods.

    Rates are percentages. TAR is the true accept rate at 1% false accepts.

    \b
    Examples:
      fastgait score --fusion-lambda 0.5
      fastgait score --method robust --subjects 063-124 --json
      fastgait score --model builtin --protocol cross-view
      fastgait score --compare prw-gei flow --format latex
      fastgait score --protocol cross-view --method robust --method gei+prw-gei
    """
    from ..experiments import scoring

    if submission:
        from ..experiments import evaluating

        print(
            evaluating.submission(
                submission, method="+".join(method or ()), model=model, cache=cache, partition=partition
            )
        )
        return
    saves = _saves(save, [cache])
    scores = scoring.score(
        cache,
        method or (),
        model=model,
        protocol=protocol,
        partition=partition,
        view=view,
        subjects=subjects,
        fusion_lambda=fusion_lambda,
        match=match,
        dimension=dimension,
        rank=_ranks(rank),
        tables=_tables(table),
        compare=compare,
        datasets_file=datasets,
    )
    _deliver(scores, "json" if json else format, saves)


def evaluate(
    embeddings: Annotated[
        list[str],
        Argument(metavar="[NAME=]FILE.npz...", help="embeddings or distances, with labels, types and views."),
    ],
    dataset: Annotated[str | None, Option(metavar="NAME", help="Whose protocol applies.")] = None,
    protocol: Annotated[str | None, Option(metavar="NAME", help="Default: the data set's benchmark.")] = None,
    partition: options.Partition = None,
    metric: Annotated[Literal["euclidean", "cosine"], Option(help="Averaged over the parts.")] = "euclidean",
    name: Annotated[
        str | None, Option("--name", metavar="TEXT", help="For tables. Default: the file's.")
    ] = None,
    method: Annotated[
        list[str] | None, Option(metavar="M", help="A method in --cache to show too. Repeat for several.")
    ] = None,
    against: Annotated[
        str | None,
        Option(metavar="NAME|FILE|M", help="Test the others against this row, file, or method in --cache."),
    ] = None,
    cache: options.Cache = Path(DEFAULT_CACHE),
    model: Annotated[
        str | None, Option(metavar="builtin|MODEL.h5", help="Show anyview too, scored by this model.")
    ] = None,
    view: options.View = None,
    subjects: options.Subjects = None,
    rank: options.Ranks = None,
    table: options.Tables = None,
    save: options.Saves = None,
    submission: options.Submission = None,
    format: options.Format = "table",
    json: options.Json = False,
    datasets: options.Datasets = None,
) -> None:
    """Score your own models' embeddings or distances.

    Files that are given one NAME, or whose paths differ only as in seed1 and seed2, are runs of one model.

    \b
    Examples:
      fastgait evaluate mine.npz --dataset casia-b --against baseline.npz --format latex
      fastgait evaluate mine-seed*.npz baseline.npz --dataset casia-b --method gei --against baseline
      fastgait evaluate mine.npz --dataset gait3d --partition Gait3D.json --save cmc=cmc.pdf
      fastgait evaluate mine.npz --dataset grew --submission submission.csv
    """
    from ..experiments import evaluating
    from ..experiments.embedding_files import files, models, runs_of

    given = runs_of(models(embeddings))
    if submission:
        if len(given) > 1:
            raise FastgaitError(f"A submission is of one file, not {len(given)}.")
        print(
            evaluating.submission(
                submission, given[0], dataset=dataset or "grew", partition=partition, metric=metric
            )
        )
        return
    if against:
        given += runs_of(models(against))
    saves = _saves(save, [cache, *files(given)])
    scores = evaluating.evaluate(
        embeddings,
        dataset,
        protocol=protocol,
        partition=partition,
        metric=metric,
        name=name,
        methods=method or (),
        against=against,
        cache=cache,
        model=model,
        view=view,
        subjects=subjects,
        rank=_ranks(rank),
        tables=_tables(table),
        datasets_file=datasets,
    )
    _deliver(scores, "json" if json else format, saves)


def _ranks(given: list[str] | None) -> list[int]:
    try:
        return [int(rank) for text in given or () for rank in text.split(",")]
    except ValueError as error:
        raise FastgaitError("--rank takes whole numbers, as in 5,10,20.") from error


def _tables(given: list[str] | None) -> list[Any]:
    return [name for text in given or () for name in text.split(",")]


def _saves(given: list[str] | None, inputs: list[Path], of_sweep: bool = False) -> list[tuple[Any, Path]]:
    """Checked before the work, so that a slip costs nothing."""
    from ..reports.saving import check_part

    saves = [(what, Path(file)) for what, _, file in (text.partition("=") for text in given or ())]
    for what, path in saves:
        check_part(what, path, of_sweep)
        if path.resolve() in map(Path.resolve, inputs):
            raise FastgaitError(f"{path} is an input. Choose another name with --save.")
    return saves


def _deliver(scores: Any, format: str, saves: list[tuple[Any, Path]]) -> None:
    from ..reports.saving import save

    print(scores.render(format))
    for what, path in saves:
        save(scores, what, path)


def sweep(
    parameter: Annotated[Literal["lambda", "dimension", "psi"], Argument(help="What to vary.")],
    cache: options.Cache = Path(DEFAULT_CACHE),
    method: Annotated[str | None, Option(metavar="M", help="Default: flow for lambda, else prw-gei.")] = None,
    view: options.View = None,
    protocol: options.Protocol = None,
    partition: options.Partition = None,
    subjects: options.Subjects = None,
    match: options.MatchOption = None,
    save: Annotated[
        list[str] | None,
        Option(metavar="WHAT=FILE", help="Write table=F.csv, or curve as PDF, SVG or PNG. Repeat for both."),
    ] = None,
    format: options.Format = "table",
    json: options.Json = False,
    datasets: options.Datasets = None,
) -> None:
    """Show rank-1 against one of the papers' parameters.

    \b
    Examples:
      fastgait sweep lambda --save curve=lambda.pdf
      fastgait sweep dimension --method gei --format csv
      fastgait build-cache casia-b/ --method prw-sweep && fastgait sweep psi
    """
    from ..experiments import scoring

    saves = _saves(save, [cache], of_sweep=True)
    swept = scoring.sweep(
        parameter,
        cache,
        method,
        view=view,
        protocol=protocol,
        partition=partition,
        subjects=subjects,
        match=match,
        datasets_file=datasets,
    )
    _deliver(swept, "json" if json else format, saves)


def report(
    cache: options.Cache = Path(DEFAULT_CACHE),
    out: Annotated[Path, Option(metavar="FILE.html", help="Where to write it.")] = Path(
        "fastgait-report.html"
    ),
    method: options.Methods = None,
    fusion_lambda: options.FusionLambda = 0.5,
    view: options.View = None,
    protocol: options.Protocol = None,
    partition: options.Partition = None,
    subjects: options.Subjects = None,
    match: options.MatchOption = None,
    templates: Annotated[
        bool, Option(help="List the mistakes by name, the worst with templates, which are biometric data.")
    ] = True,
    datasets: options.Datasets = None,
) -> None:
    """Write tables, curves and mistakes to one HTML file.

    \b
    Example:
      fastgait report --method all --out results.html
    """
    from ..reports.report import report

    report(
        cache,
        out,
        method or (),
        templates=templates,
        protocol=protocol,
        partition=partition,
        fusion_lambda=fusion_lambda,
        view=view,
        subjects=subjects,
        match=match,
        datasets_file=datasets,
    )
    print(out)
