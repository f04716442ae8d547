"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ..settings import SegmenterName

Cache = Annotated[Path, Option(metavar="FILE", help="The feature cache.")]
Gallery = Annotated[Path, Option(metavar="FILE", help="The enrolment gallery.")]
Datasets = Annotated[Path | None, Option(metavar="FILE", help="Your own layouts and protocols, in TOML.")]
Clips = Annotated[
    list[str], Argument(metavar="CLIP", help="Videos, array files, or folders of frames or of clips.")
]
Cameras = Annotated[
    list[str] | None,
    Option("--camera", metavar="NAME", help="What to call a camera. Give one for each address, in order."),
]
NoVerify = Annotated[
    bool, Option("--no-verify", help="Accept any certificate from a camera, such as a self-signed one.")
]
Passes = Annotated[
    list[str] | None,
    Option(
        "--pass", metavar="N|TIME", help="Only this pass of the clip, as in 3, 12.5s or 1:23. Repeatable."
    ),
]
Name = Annotated[str, Argument(metavar="NAME", help="Any text.")]
EmptyScene = Annotated[
    Path | None, Option(metavar="VIDEO", help="A clip of the same scene with nobody in it.")
]
FrameRate = Annotated[
    float, Option(metavar="FPS", help="Of frames that carry no clock: images, arrays, MJPEG, some raw H.264.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Format = Annotated[
    Literal["table", "json", "csv", "markdown", "latex"], Option(help="How to print the results.")
]
Methods = Annotated[
    list[str] | None,
    Option(
        metavar="M",
        help="Repeat for several; a+b fuses two; 'all' takes every one possible. Default: those cached.",
    ),
]
Protocol = Annotated[
    str | None,
    Option(
        metavar="NAME", help="same-view, cross-view, official, or another that `fastgait datasets` lists."
    ),
]
Partition = Annotated[Path | None, Option(metavar="FILE.json", help="A listed split, in OpenGait's format.")]
Ranks = Annotated[
    list[str] | None, Option(metavar="K", help="Ranks to show beside rank 1, up to 20, as in 5,10,20.")
]
Tables = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Print only conditions, measures, views or matrices. Repeat for several."),
]
Saves = Annotated[
    list[str] | None,
    Option(
        metavar="WHAT=FILE",
        help="Write table=F.csv, probes=F.csv, distances=F.npz, embeddings=F.npz, report=F.html, "
        "or cmc, roc or matrices as PDF, SVG or PNG. Repeat for several.",
    ),
]
Submission = Annotated[
    Path | None, Option(metavar="FILE.csv", help="Write GREW's submission file instead of scoring.")
]
View = Annotated[str | None, Option(metavar="V", help="Default: the side view, or the only one cached.")]
Subjects = Annotated[
    str | None, Option(metavar="LIST", help="Count only these people's probes, as in 063-124.")
]
FusionLambda = Annotated[
    float, Option(metavar="0..1", help="flow's weight on the MII; each MDI gets the rest.")
]
MatchOption = Annotated[
    Literal["mean", "nearest"] | None,
    Option(help="Match to each person's mean or nearest walk. Default: the protocol's."),
]
GalleryMethod = Annotated[
    str | None,
    Option(metavar="M", help="Default: the gallery's own. Others have no threshold until calibrated."),
]
Segmenter = Annotated[
    SegmenterName | None,
    Option(help="What finds people in video. Default: person, once its model is installed."),
]
