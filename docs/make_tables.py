"""Fill the manual's tables from bench/results.json: python -m docs.make_tables

A line `<!-- NAME -->` in a page is followed by the table of that name, from `excerpts` or else as recorded.
"""

import re
from pathlib import Path

from bench.results import tables

from .excerpts import excerpts

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MARKED = re.compile(r"^(<!-- ([\w-]+) -->\n)(?:\|.*\n)*", re.MULTILINE)


def filled(text):
    recorded = tables()
    shown = recorded | dict(excerpts(recorded))
    return MARKED.sub(lambda found: found[1] + shown[found[2]].markdown(), text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")
