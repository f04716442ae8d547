"""Commands that read the cache."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ..settings import DEFAULT_CACHE
from . import options


def score(
    cache: options.Cache = Path(DEFAULT_CACHE),
    method: options.Methods = None,
    fusion_lambda: options.FusionLambda = 0.5,
    view: options.View = None,
    protocol: options.Protocol = "same-view",
    subjects: options.Subjects = None,
    match: options.Match = None,
    dimension: Annotated[
        int | None, Option(metavar="N", help="PCA's dimension. Default: from the gallery's size.")
    ] = None,
    rank: Annotated[int, Option(metavar="K", help="The rank to show beside rank 1, up to 20.")] = 5,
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
      fastgait score --compare prw-gei flow --format latex
      fastgait score --protocol cross-view --method robust --method gei+prw-gei
    """
    from ..jobs import scoring

    scores = scoring.score(
        cache,
        method or (),
        protocol=protocol,
        view=view,
        subjects=subjects,
        fusion_lambda=fusion_lambda,
        match=match,
        dimension=dimension,
        rank=rank,
        compare=compare,
        datasets_file=datasets,
    )
    print(scores.render("json" if json else format))


def sweep(
    parameter: Annotated[Literal["lambda", "dimension", "psi"], Argument(help="What to vary.")],
    cache: options.Cache = Path(DEFAULT_CACHE),
    method: Annotated[str | None, Option(metavar="M", help="Default: flow for lambda, else prw-gei.")] = None,
    view: options.View = None,
    protocol: options.Protocol = "same-view",
    subjects: options.Subjects = None,
    match: options.Match = None,
    format: options.Format = "table",
    json: options.Json = False,
    datasets: options.Datasets = None,
) -> None:
    """Show rank-1 against one of the papers' parameters.

    \b
    Examples:
      fastgait sweep lambda
      fastgait sweep dimension --method gei --format csv
      fastgait build-cache casia-b/ --method prw-sweep && fastgait sweep psi
    """
    from ..jobs import scoring

    swept = scoring.sweep(
        parameter,
        cache,
        method,
        view=view,
        protocol=protocol,
        subjects=subjects,
        match=match,
        datasets_file=datasets,
    )
    print(swept.render("json" if json else format))


def report(
    cache: options.Cache = Path(DEFAULT_CACHE),
    out: Annotated[Path, Option(metavar="FILE.html", help="Where to write it.")] = Path(
        "fastgait-report.html"
    ),
    method: options.Methods = None,
    fusion_lambda: options.FusionLambda = 0.5,
    view: options.View = None,
    subjects: options.Subjects = None,
    match: options.Match = None,
    templates: Annotated[
        bool, Option(help="Show the worst mistakes' templates, which are biometric data.")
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
        fusion_lambda=fusion_lambda,
        view=view,
        subjects=subjects,
        match=match,
        datasets_file=datasets,
    )
    print(out)
