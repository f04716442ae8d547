"""Labels and roles, however researchers spell them."""

import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..text import loosely

Texts = NDArray[np.str_]

# What NumPy and pandas make of a missing value. Nan is also a name, so the case counts.
_MISSING = "", "nan", "NaN", "None", "<NA>"
_JUNK = re.compile(r"junk|unknown|unlabell?ed|distractors?|null|n/a|[-?]")
_NEGATIVE = re.compile(r"-\d+")
_MOST_JUNK_CODES = 3  # more negative labels than this are a way of numbering people, as hashes are


def bare(name: str) -> str:
    """Labels that were kept as numbers have lost their leading zeros, and floats have gained a ".0"."""
    name = re.sub(r"^(-?\d+)\.0+$", r"\1", name)
    return re.sub(r"(?<![^-])0+(?=\d+(-|$))", "", name)


def name_key(name: str) -> str:
    """Equal for all spellings of one subject or sequence."""
    return bare(loosely(name))


def respelt(texts: Texts, change: Callable[[str], str]) -> Texts:
    unique, rows = np.unique(texts, return_inverse=True)
    return np.array([change(text) for text in unique.tolist()], str)[rows]


def unified(texts: Texts, key: Callable[[str], str]) -> tuple[Texts, list[list[str]]]:
    """One spelling for the texts with one key, and the spellings of each that had several."""
    spellings = defaultdict(list)
    # A protocol's patterns have the leading zeros, so the longest whole number is kept.
    for text in sorted(np.unique(texts).tolist(), key=lambda text: ("." in text, -len(text))):
        spellings[key(text)].append(text)
    several = [group for group in spellings.values() if len(group) > 1]
    return respelt(texts, lambda text: spellings[key(text)][0]), several


def standard_roles(roles: Texts) -> Texts:
    """Each role as "train", "gallery", the name of a probe set, or "" for none."""

    def standard(role: str) -> str:
        if re.fullmatch(r"train(ing)?([-_ ]?set)?", loosely(role)):
            return "train"
        if re.fullmatch(r"galler(y|ies)([-_ ]?set)?", loosely(role)):
            return "gallery"
        return "" if role in _MISSING else role

    return unified(respelt(roles, standard), loosely)[0]


def junk_labels(subjects: Texts) -> list[str]:
    """Those that stand for nobody, such as the -1 of re-identification benchmarks."""
    names = np.unique(subjects).tolist()
    negative = [name for name in names if _NEGATIVE.fullmatch(bare(name))]
    words = [name for name in names if name in _MISSING or _JUNK.fullmatch(loosely(name))]
    return negative + words if len(negative) <= _MOST_JUNK_CODES else words
