"""Write api.md from the docstrings: python -m docs.make_api"""

import inspect
import re
import textwrap
from functools import reduce
from pathlib import Path

import fastgait
import fastgait.estimators

PAGE = Path(__file__).with_name("api.md")
# In this order the examples run, each with what the earlier ones made.
SECTIONS = {
    "Data sets": "build_cache BuildSummary Settings export ExportSummary simulate",
    "Scoring": "score evaluate submission sweep report save figure Scores Scores.mean Scores.render "
    "Scores.probes Scores.distances Scores.embeddings",
    "Galleries": "install_models train Gallery Gallery.enroll Gallery.identify Gallery.watch Identification "
    "passes Passes FoundPass contact_sheet Gallery.calibrate Calibration Gallery.people Gallery.clips "
    "Gallery.missing_directions Gallery.reject Gallery.rename Gallery.forget",
    "Walks": "read_walks segment normalise_walk inspect measure Measures Walk Walk.masks Walk.linked "
    "Walk.period Walk.cycles Walk.measures Walk.weights Walk.average",
    "Single steps": "templates poisson_field optical_flow label_components",
    "Walks for training": "protocol_walks ProtocolWalks Walks LabelledWalk",
    "Your own methods": "register_method estimators.Templates estimators.GaitClassifier",
    "Errors": "FastgaitError UnreadableError",
}
INTRODUCTION = """# API reference

Everything here is imported from `fastgait`, and is typed; `fastgait.estimators` needs its own import. The
[Python guide](python.md) shows the parts together. This page is made from the docstrings.
"""


def names():
    return " ".join(SECTIONS.values()).split()


def found(name):
    return reduce(getattr, name.split("."), fastgait)


def parameters(item):
    """Those that a caller gives. Results, errors and properties have none."""
    if isinstance(item, property) or (inspect.isclass(item) and "Args:" not in item.__doc__):
        return None
    given = inspect.signature(item).parameters.values()
    return [one.replace(annotation=one.empty) for one in given if one.name != "self"]


def parts(item):
    """The docstring's text, and its sections by title."""
    text, *rest = re.split(r"\n\n(Args|Attributes|Returns|Example):\n", inspect.getdoc(item))
    return text, dict(zip(rest[::2], map(textwrap.dedent, rest[1::2]), strict=True))


def entry(name):
    item = found(name)
    text, sections = parts(item)
    lines = [f"### `{name}`"]
    if given := parameters(item):
        call = f"{name.rpartition('.')[2]}{inspect.Signature(given)}"
        lines.append(textwrap.fill(call, 110, initial_indent=" " * 4, subsequent_indent=" " * 8))
    lines.append(text)
    for title, body in sections.items():
        if title == "Example":
            lines.append(f"```python\n{body}\n```")
        elif title == "Returns":
            lines.append(f"**Returns:** {body}")
        else:
            body = re.sub(
                r"^(\w[\w, ]*):", lambda keys: f"- `{keys[1].replace(', ', '`, `')}`:", body, flags=re.M
            )
            lines.append(body.replace("\n    ", "\n  "))
    return "\n\n".join(lines)


def page():
    sections = [
        "\n\n".join([f"## {title}", *map(entry, listed.split())]) for title, listed in SECTIONS.items()
    ]
    return INTRODUCTION + "\n" + "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
