"""The command line: it parses, calls the library and prints. Commands import the library when they run."""

import atexit
import gc
import os
import re
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from .. import __version__
from ..errors import FastgaitError
from ..sources.addresses import is_address, refuse_address
from . import data, demo, models, people, results, serve
from .console import say, show_logs

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        print(f"fastgait {__version__}")
        raise typer.Exit


@app.callback()
def _fastgait(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Recognise people by their walk.

    \b
    Examples:
      fastgait demo
      fastgait build-cache casia-b/ && fastgait score
      fastgait enroll ana walk1.mp4 walk2.mp4 && fastgait identify unknown.mp4

    Exit status: 0 done, 3 done but some files were unreadable, 1 or 2 error.
    """
    show_logs()


_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "datasets": data.datasets,
    "simulate": data.simulate,
    "build-cache": data.build_cache,
    "score": results.score,
    "evaluate": results.evaluate,
    "export": data.export,
    "sweep": results.sweep,
    "report": results.report,
    "train": models.train,
    "models": models.models,
    "inspect": people.inspect,
    "measure": people.measure,
    "passes": people.passes,
    "enroll": people.enroll,
    "identify": people.identify,
    "calibrate": people.calibrate,
    "list": people.list_people,
    "reject": people.reject,
    "rename": people.rename,
    "forget": people.forget,
    "serve": serve.serve,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(_command)


def _refuse_misplaced_addresses(arguments: list[str]) -> None:
    """Before parsing, since any message that repeats an argument would show a camera's password."""
    for place, argument in enumerate(arguments):
        if is_address(argument) and _is_a_source(arguments, place):
            continue
        if _is_a_scheduler(arguments, place):
            continue
        # As in --gallery=FILE and --save=table=FILE.
        parts = argument.lstrip("-").split("=", 2)
        for start in range(len(parts)):
            refuse_address("=".join(parts[start:]))


def _is_a_source(arguments: list[str], place: int) -> bool:
    """Whether a command that reads cameras takes this argument as one, and not as an option's value."""
    if arguments[0] not in ("identify", "serve"):
        return False
    commands = typer.main.get_group(app).commands
    parameters = commands[arguments[0]].params if arguments[0] in commands else []
    options = [one for one in parameters if one.param_type_name == "option"]
    return not any(arguments[place - 1] in one.opts and not getattr(one, "is_flag", False) for one in options)


def _is_a_scheduler(arguments: list[str], place: int) -> bool:
    """Whether this is a Dask cluster's address, in its place. A host and a port hold no secret."""
    given = f"--scheduler={arguments[place]}" if arguments[place - 1] == "--scheduler" else arguments[place]
    return bool(re.fullmatch(r"--scheduler=\w+://[\w.\[\]:-]+/?", given))


def _stop(number: int, _: object) -> None:
    sys.exit(128 + number)


def main() -> None:
    # Like Ctrl-C, these then unwind, so that drafts are finished or removed. `nohup` is respected.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), _stop)
    # Workers need the GIL for microseconds between kernels; at the default they wait 5 ms for a busy reader.
    sys.setswitchinterval(1e-4)
    # Imports make many objects and few cycles, so the collector would only slow the start and the exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # OpenBLAS's idle threads otherwise spin for 0.1 s after each product, on cores that decoding needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        _refuse_misplaced_addresses(sys.argv[1:])
        app(prog_name="fastgait")
    except FastgaitError as error:
        say(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"error: {os.fsdecode(error.filename or 'output')}: {error.strerror}.")
        sys.exit(1)
