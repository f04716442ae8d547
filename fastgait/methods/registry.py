"""Every method by name, the user's own included."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, get_args

from numpy.typing import ArrayLike

from ..errors import FastgaitError
from ..matchers.matcher import Matcher
from ..matchers.own import Distance, Own
from ..matchers.plain import Metric, Plain
from ..matchers.subspace import Subspace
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
PAPERS_METHODS = tuple(module.METHOD.name for module in (gei, prw_gei, flow))
_BUILT_IN = frozenset({"all", *METHODS, *(t.name for method in METHODS.values() for t in method.templates)})


def register_method(
    name: str,
    function: Callable[..., ArrayLike],
    *,
    version: str = "",
    matcher: Any = None,
    distance: Distance | None = None,
    labels: bool = False,
) -> None:
    """Add a method of your own, which is then cached, scored and usable in galleries like the others.

    Only Python can score a method that has a matcher object or a `distance`.

    Args:
        name: lower-case letters, digits, - and _.
        function: turns a `Walk` into an array, of one fixed shape unless there is a `distance`.
        version: change it whenever the method changes. Stored templates and thresholds are reused while it
            stays the same. Without it every build computes the templates, and a threshold lasts for one run.
        matcher: by default PCA and LDA. "euclidean" or "cosine" match the arrays as they are. An object is
            copied and fitted, and its output matched by Euclidean distance. With
            `fit(templates, people, views)` and `embed(templates, views)` it gets templates in their own
            shape, and with scikit-learn's `fit` and `transform` flat rows.
        distance: `distance(probe, enrolled)` is 0 or more for two templates, or two of `embed`'s outputs,
            which may then differ in shape. A person is as near as their nearest walk.
        labels: call `function(walk, label)`, where the label has a `subject`, a `take` and a `view`. Such a
            method is computed again by every build.

    Example:
        fastgait.register_method("widths", lambda walk: walk.weights() @ walk.masks.sum(axis=2), version="1")
    """
    if name in _BUILT_IN or not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise FastgaitError(
            f"{name!r} is taken or not a method name. Use lower-case letters, digits, - and _."
        )
    if not callable(function):
        raise FastgaitError(f"The method {name} needs a function that takes a Walk.")
    chosen, kind = _matcher_for(name, matcher, distance)
    template = OwnTemplate(
        name, function, label=version, sees_labels=labels, matcher=kind, varying=distance is not None
    )
    # Other matchers can be tried on the templates that this same function has just made.
    earlier = METHODS[name].parts[0].template if name in METHODS else None
    if isinstance(earlier, OwnTemplate) and earlier.function == function:
        template = replace(template, function_token=earlier.function_token)
    METHODS[name] = Method(name, (Part(template, chosen),))


def _matcher_for(name: str, matcher: Any, distance: Distance | None) -> tuple[Matcher, str]:
    """The matcher, and what a cache says of it."""
    transforms = hasattr(matcher, "fit") and hasattr(matcher, "transform")
    embeds = hasattr(matcher, "fit") and hasattr(matcher, "embed") and not transforms
    if distance is not None and not (callable(distance) and (matcher is None or embeds)):
        raise FastgaitError(
            f"The distance of {name} must be a function, alone or with a matcher that has fit and embed."
        )
    if embeds or distance is not None:
        return Own(name, matcher, distance), "own"
    if transforms:
        return Plain(transformer=matcher), "own"
    if matcher is None:
        return Subspace(), ""
    if matcher in get_args(Metric):
        return Plain(matcher), matcher
    raise FastgaitError(
        f"The matcher of {name} must be 'euclidean', 'cosine', or have fit and either embed or transform."
    )


def expand_methods(names: Iterable[str]) -> list[str]:
    """Check method names, and spell out "all" and fusions such as "gei+flow"."""
    parts = [part for name in names for part in name.split("+")]
    for part in parts:
        if part not in METHODS and part != "all":
            raise FastgaitError(f"There is no method {part!r}. Choose from: {', '.join(METHODS)}, all.")
    return list(METHODS if "all" in parts else dict.fromkeys(parts))


def templates_for(methods: Iterable[str]) -> list[Template]:
    return list(dict.fromkeys(template for name in methods for template in METHODS[name].templates))
