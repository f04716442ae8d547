"""The timings in results.json."""

from contextlib import redirect_stdout

from .results import record, tables

_HEADER = ["Job", "Contender", "µs", "Notes"]


def update(races):
    """`races` gives each job's contenders, and for each of those its seconds and notes."""
    held = tables().get("timings")
    rows = [row for row in (held.rows if held else []) if row[0] not in races]
    for job, contenders in races.items():
        for name, (seconds, notes) in contenders.items():
            rows.append([job, name, 1e6 * seconds, dict(notes)])
    with redirect_stdout(None):
        record("timings", _HEADER, sorted(rows, key=lambda row: row[0]), source="pytest bench")
