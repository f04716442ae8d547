"""Every method, the templates it needs, and how they are matched. Importing this loads no kernels."""

import hashlib
import importlib
import json
import marshal
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import FastgaitError
from ..settings import ALGORITHMS, Settings

if TYPE_CHECKING:
    from ..figures.walk import Walk


@dataclass(frozen=True)
class Feature:
    """One template for each walk. `function` is a callable, or "module.function" in this package."""

    name: str
    function: str | Callable[["Walk"], ArrayLike]
    depends_on: tuple[str, ...] = ()
    version: str = ""
    uses_grey: bool = False

    def signature(self, settings: Settings) -> str:
        """Templates may be compared only if their signatures are equal."""
        used = {
            name: value
            for name, value in asdict(settings).items()
            if name in ("centre", "frames", *self.depends_on)
        }
        return json.dumps(
            {"algorithms": ALGORITHMS, **used} | ({"version": self.version} if self.version else {})
        )

    def compute(self, walk: "Walk") -> NDArray[Any]:
        function = self.function
        if isinstance(function, str):
            module, name = function.split(".")
            function = getattr(importlib.import_module(f"{__package__}.{module}"), name)
        assert callable(function)
        template = np.atleast_1d(function(walk))
        if template.dtype.kind not in "biuf" or not template.size or not np.isfinite(template).all():
            raise FastgaitError(f"The method {self.name} must return an array of finite numbers.")
        return np.ascontiguousarray(template, np.uint8 if template.dtype == np.uint8 else "<f4")


@dataclass(frozen=True)
class Method:
    """`matched` templates are compared by `matcher`, then fused; `extra` ones are only stored."""

    matched: tuple[str, ...]
    matcher: str = "lda"
    extra: tuple[str, ...] = ()


FEATURES = {
    feature.name: feature
    for feature in (
        Feature("gei", "energy.gei"),
        Feature("geni", "energy.geni"),
        Feature("aei", "energy.aei"),
        Feature("prw-gei", "prw.prw_gei", ("psi_threshold",)),
        Feature("prw-sweep", "prw.prw_sweep"),
        Feature("mii", "flow.mii", ("flow_quality",), uses_grey=True),
        Feature("mdi-right", "flow.mdi_right", ("flow_quality",), uses_grey=True),
        Feature("mdi-left", "flow.mdi_left", ("flow_quality",), uses_grey=True),
        Feature("mdi-up", "flow.mdi_up", ("flow_quality",), uses_grey=True),
        Feature("mdi-down", "flow.mdi_down", ("flow_quality",), uses_grey=True),
        Feature("msi", "history.msi"),
        Feature("msct", "history.msct"),
        Feature("sst", "history.sst"),
        Feature("frieze", "frieze.frieze"),
        Feature("svb-frieze", "frieze.svb_frieze"),
        Feature("robust", "robust.edge_directions"),
    )
}
METHODS = {
    "tm": Method(("gei",), "direct"),
    "gei": Method(("gei",)),
    "geni": Method(("geni",)),
    "aei": Method(("aei",)),
    "masked-gei": Method(("gei",), "masked"),
    "egei": Method(("gei",), "enhanced"),
    "msi": Method(("msi",)),
    "msct-sst": Method(("msct", "sst")),
    "frieze": Method(("frieze",)),
    "svb-frieze": Method(("svb-frieze",)),
    "prw-gei": Method(("prw-gei",)),
    "prw-sweep": Method((), extra=("prw-sweep",)),
    **{name: Method((name,)) for name in ("mii", "mdi-right", "mdi-left", "mdi-up", "mdi-down")},
    "flow": Method(("mii", "mdi-right", "mdi-left", "mdi-up"), extra=("mdi-down",)),
    "robust": Method(("robust",), "strips"),
}
DEFAULT_METHODS = ("gei", "prw-gei", "flow", "robust")
PSI_SWEEP = tuple(range(100, 221, 10))
_BUILT_IN = frozenset({*METHODS, *FEATURES, "all"})


def register_method(name: str, function: Callable[["Walk"], ArrayLike], *, version: str = "") -> None:
    """Add a method: `function` turns a Walk into an array of one fixed shape, matched by PCA and LDA.

    Cached templates are made again when the function's own code changes. Change `version` when
    something that it calls or reads does.
    """
    if name in _BUILT_IN or not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise FastgaitError(
            f"{name!r} is taken or not a method name. Use lower-case letters, digits, - and _."
        )
    FEATURES[name] = Feature(
        name, function, tuple(asdict(Settings())), f"{version} {_fingerprint(function)}".strip()
    )
    METHODS[name] = Method((name,))


def _fingerprint(function: Callable[..., Any]) -> str:
    def describe(value: Any) -> Any:
        if hasattr(value, "co_code"):
            return value.co_code, value.co_names, describe(value.co_consts)
        if isinstance(value, tuple):
            return tuple(map(describe, value))
        return repr(value) if isinstance(value, int | float | str) else None

    captured = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
    parts = getattr(function, "__code__", None), getattr(function, "__defaults__", None), *captured
    return hashlib.sha256(marshal.dumps(describe(parts), 2)).hexdigest()[:12]


def expand_methods(names: Iterable[str]) -> list[str]:
    """Check method names, and spell out "all" and fusions such as "gei+flow"."""
    parts = [part for name in names for part in name.split("+")]
    for part in parts:
        if part not in METHODS and part != "all":
            raise FastgaitError(f"There is no method {part!r}. Choose from: {', '.join(METHODS)}, all.")
    return list(METHODS if "all" in parts else dict.fromkeys(parts))


def features_for(methods: Iterable[str]) -> list[Feature]:
    names = (name for method in methods for name in METHODS[method].matched + METHODS[method].extra)
    return [FEATURES[name] for name in dict.fromkeys(names)]
