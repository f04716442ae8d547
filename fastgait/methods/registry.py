"""Every method by name, the user's own included."""

import re
from collections.abc import Callable, Iterable
from typing import Any, get_args

from numpy.typing import ArrayLike

from ..errors import FastgaitError
from ..matchers.plain import Metric, Plain
from . import (
    aei,
    anyview,
    egei,
    flow,
    frieze,
    gei,
    geni,
    masked_gei,
    msct_sst,
    msi,
    prw_gei,
    robust,
    svb_frieze,
    wagg_nixon,
)
from .method import Method, Part, Template
from .own import OwnTemplate

METHODS = {
    method.name: method
    for method in (
        gei.DIRECT,
        gei.METHOD,
        geni.METHOD,
        aei.METHOD,
        masked_gei.METHOD,
        egei.METHOD,
        msi.METHOD,
        msct_sst.METHOD,
        frieze.METHOD,
        svb_frieze.METHOD,
        wagg_nixon.METHOD,
        prw_gei.METHOD,
        prw_gei.SWEEP,
        *flow.SINGLE_IMAGES,
        flow.METHOD,
        robust.METHOD,
        anyview.METHOD,
    )
}
DEFAULT_METHODS = tuple(module.METHOD.name for module in (gei, prw_gei, flow, robust))
_BUILT_IN = frozenset({"all", *METHODS, *(t.name for method in METHODS.values() for t in method.templates)})


def register_method(
    name: str,
    function: Callable[..., ArrayLike],
    *,
    version: str = "",
    matcher: Any = None,
    labels: bool = False,
) -> None:
    """Add a method of your own, which is then cached, scored and usable in galleries like the others.

    Args:
        name: lower-case letters, digits, - and _.
        function: turns a `Walk` into an array of one fixed shape.
        version: stands for whatever fastgait cannot see into, such as a file that the function reads.
            Without it such a method is computed again by every build.
        matcher: by default PCA and LDA. "euclidean" or "cosine" match the arrays as they are. An object with
            scikit-learn's `fit` and `transform` is copied and fitted, and its output matched by Euclidean
            distance; only Python can then score the method.
        labels: call `function(walk, label)`, where the label has a `subject`, a `take` and a `view`. Such a
            method is computed again by every build.

    Example:
        fastgait.register_method("widths", lambda walk: walk.weights() @ walk.masks.sum(axis=2))
    """
    if name in _BUILT_IN or not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise FastgaitError(
            f"{name!r} is taken or not a method name. Use lower-case letters, digits, - and _."
        )
    if not callable(function):
        raise FastgaitError(f"The method {name} needs a function that takes a Walk.")
    is_metric = isinstance(matcher, str) and matcher in get_args(Metric)
    if not (matcher is None or is_metric or (hasattr(matcher, "fit") and hasattr(matcher, "transform"))):
        raise FastgaitError(
            f"The matcher of {name} must be 'euclidean', 'cosine', or have fit and transform."
        )
    kind = "" if matcher is None else matcher if is_metric else "own"
    template = OwnTemplate(name, function, label=version, sees_labels=labels, matcher=kind)
    part = (
        Part(template)
        if matcher is None
        else Part(template, Plain(matcher) if is_metric else Plain(transformer=matcher))
    )
    METHODS[name] = Method(name, (part,))


def expand_methods(names: Iterable[str]) -> list[str]:
    """Check method names, and spell out "all" and fusions such as "gei+flow"."""
    parts = [part for name in names for part in name.split("+")]
    for part in parts:
        if part not in METHODS and part != "all":
            raise FastgaitError(f"There is no method {part!r}. Choose from: {', '.join(METHODS)}, all.")
    return list(METHODS if "all" in parts else dict.fromkeys(parts))


def templates_for(methods: Iterable[str]) -> list[Template]:
    return list(dict.fromkeys(template for name in methods for template in METHODS[name].templates))
