"""Rank-1 of the papers' methods and of `robust`, from the side: python -m bench.methods"""

from pathlib import Path
from tempfile import TemporaryDirectory

from fastgait import build_cache, score
from tests.realdata import DATA

from .results import record
from .templates import RATES, rates_of

FLOW_IMAGES = "mii", "mdi-right", "mdi-left", "mdi-up", "mdi-down"
BASELINES = "tm", "gei", "geni", "aei", "masked-gei", "egei", "msi", "msct-sst", "frieze", "svb-frieze"
METHODS = "prw-gei", "flow", *FLOW_IMAGES, *BASELINES, "wagg-nixon", "robust"
AS_PUBLISHED = "gei", "prw-gei", "flow", "mii"
ONE_WALK = '[casia-b.protocols.one]\ngallery = ["nm-01"]\nprobes = { all = ["nm-0[56]", "bg-*", "cl-*"] }'
OTHER_SETS = {"CASIA-A": "casia-a.tar.gz", "CASIA-C": "casia-c.zip"}
COMPARED = "robust", "gei"


def side_view(folder, methods=METHODS, as_published=False):
    cache = Path(folder, "published.h5" if as_published else "side.h5")
    return build_cache(DATA / "casia-b", cache, methods=methods, as_published=as_published).cache


def from_one_walk(cache, folder):
    """The results of `COMPARED` with nm-01 as each person's only gallery walk."""
    protocol = Path(folder, "one.toml")
    protocol.write_text(ONE_WALK)
    return score(cache, COMPARED, protocol="one", datasets_file=protocol).results


def on_other_set(name, folder):
    """For each probe set, its title and the results of `COMPARED`."""
    cache = build_cache(DATA / OTHER_SETS[name], Path(folder, f"{name}.h5"), methods=COMPARED).cache
    for results in zip(*(score(cache, method).results for method in COMPARED), strict=True):
        yield f"{name}, {results[0].probe}", results


def main(folder):
    cache = side_view(folder)
    record("methods", ["Method", *RATES], [(f"`{m}`", *rates_of(score(cache, m))) for m in METHODS])
    found = [("CASIA-B, one gallery walk each", from_one_walk(cache, folder))]
    found += [row for name in OTHER_SETS for row in on_other_set(name, folder)]
    rows = [(title, *(result.rank1 for result in results)) for title, results in found]
    record("robust", ["Data and probes", *(f"`{method}`" for method in COMPARED)], rows)
    cache = side_view(folder, AS_PUBLISHED, as_published=True)
    record("as-published", ["Method", *RATES], [(f"`{m}`", *rates_of(score(cache, m))) for m in AS_PUBLISHED])


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(scratch)
