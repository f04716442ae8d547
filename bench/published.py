"""Other people's figures, which the manual sets beside ours: python -m bench.published"""

from fastgait.sources.datasets import load_datasets

from .results import record
from .templates import PROBE_SETS, RATES, with_mean

# Rank-1 on CASIA-B's subjects 075-124 across 11 views, trained on 001-074: nm, bg and cl.
NETWORKS = {
    "GaitSet": ((95.8, 90.0, 75.4), "OpenGait"),
    "GaitBase": ((97.6, 94.0, 77.4), "OpenGait"),
    "GaitGL": ((97.4, 94.5, 83.8), "OpenGait"),
    "GaitGS": ((98.2, 96.5, 89.7), "arXiv:2305.19700"),
}


def papers():
    """`score` prints these too, so their home is datasets.toml."""
    for method, rates in load_datasets()["casia-b"].protocols["same-view"].published.items():
        yield f"`{method}`", *with_mean([rates[name] for name in PROBE_SETS])


if __name__ == "__main__":
    source = "Table I of Yogarajah, Condell and Prasad, 2011; Table 1 of Bashir, Xiang and Gong, 2009"
    record("published-papers", ["Method", *RATES], papers(), source=source)
    rows = [(name, *with_mean(rates), source) for name, (rates, source) in NETWORKS.items()]
    record("published-networks", ["Network", *RATES, "Source"], rows, source="as each row says")
