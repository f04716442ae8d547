"""The command that serves the review page."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import FastgaitError
from ..settings import DEFAULT_GALLERY, FRAME_RATE
from . import options
from .console import say


def serve(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="[CLIP_OR_ADDRESS]...", help="Recordings, and cameras' RTSP or HTTP addresses."),
    ] = None,
    gallery: options.Gallery = Path(DEFAULT_GALLERY),
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free one.")] = 8750,
    camera: options.Cameras = None,
    no_verify: options.NoVerify = False,
    frame_rate: options.FrameRate = FRAME_RATE,
    empty_scene: options.EmptyScene = None,
    segmenter: options.Segmenter = None,
) -> None:
    """Review, name and correct passes on a page in your browser.

    It listens on this machine alone, and prints the page's address with its token.

    \b
    Examples:
      fastgait serve hall.mp4
      fastgait serve rtsp://192.0.2.7/stream --camera hall
    """
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise FastgaitError("serve needs the web extra. In fastgait's folder, run: pip install '.[web]'")
    from ..gallery.intake import Intake
    from ..gallery.review import Review
    from ..web.server import Server

    intake = Intake(
        Review(gallery),
        sources or (),
        cameras=camera or (),
        empty_scene=empty_scene,
        frame_rate=frame_rate,
        segmenter=segmenter,
        verify=not no_verify,
    )
    server = Server(intake, port)
    say("Open this address, and keep its token to yourself. Ctrl-C stops the server.")
    print(server.address, flush=True)
    server.serve_until_stopped()
