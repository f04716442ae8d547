"""Signs that a user's arrays are not what they were meant to be. Each gives a notice beside the rates."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..evaluation.results import Result
from ..evaluation.splits import Mask, Rows, Split
from ..evaluation.tally import Tally
from ..sources.datasets import Dataset
from ..text import counted
from .embeddings import Embeddings

_SAMPLED_NUMBERS = 16  # of a row, so that only likely duplicates are read whole
# A probe this near a gallery row, as a share of strangers' distance, differs from it by rounding alone.
_ROUNDING = 3e-3
_FEWEST_JUDGED = 10  # probes, and people. With fewer, luck explains any rate.
_CHANCE = 45, 60  # equal error rates. Past these, strangers are nearer than a probe's own person.


def about_rows(model: Embeddings, tally: Tally) -> list[str]:
    """It needs the tally's impostors, which adding it to the scores frees."""
    split = tally.split
    tested = np.union1d(split.enrolled, split.probes[split.labels.usable[split.probes]])
    originals = np.arange(len(model.rows))
    for rows, vectors, places in model.vectors_of(tested):
        originals[rows] = rows[_first_equal(vectors, places)]
    return [
        *_copied_probes(model, tally, originals),
        *_duplicates(model, split, originals),
        *_repeated_names(split, tested, model.dataset),
        *_roles(split, tested),
    ]


def _first_equal(vectors: NDArray[Any], places: Rows) -> Rows:
    """For each of these rows of `vectors`, the position of the first among them that equals it."""
    vectors = vectors.reshape(len(vectors), -1)
    sample = vectors[:, :: vectors.shape[1] // _SAMPLED_NUMBERS + 1][places]
    keys = [row.tobytes() for row in sample]
    counts, seen = Counter(keys), dict[bytes, int]()
    first = np.arange(len(places))
    for position, key in enumerate(keys):
        if counts[key] > 1:
            digest = hashlib.sha256(vectors[places[position]].tobytes()).digest()
            first[position] = seen.setdefault(digest, position)
    return first


def _copied_probes(model: Embeddings, tally: Tally, originals: Rows) -> Iterator[str]:
    split, trials = tally.split, tally.counted()
    copies = _touching(model, tally)
    for index, gallery in enumerate(split.galleries):
        # A walk may be a probe in one set and enrolled for another, so only this gallery's rows count.
        copies[index] |= np.isin(originals[split.probes], originals[gallery.rows])
    copies &= trials
    copied = np.flatnonzero(copies.any(axis=0))
    if not copied.size:
        return
    others = trials & ~copies.any(axis=0)
    rest = f" Without them, rank-1 over all probes is {tally.percent(tally.ranks == 1, others):.1f}."
    yield (
        f"probes that are copies of a gallery row, or all but: {len(copied):,} of {len(split.probes):,}, "
        f"such as {model.where(split.probes[copied[0]])}.{rest if others.any() else ''}"
    )


def _touching(model: Embeddings, tally: Tally) -> Mask:
    """The trials whose nearest entry is at no distance to speak of."""
    medians = [np.median(part[:1000]) for parts in tally.impostors.values() for part in parts if part.size]
    if not medians:
        return np.zeros(tally.least.shape, bool)
    usual = float(np.median(medians))
    if model.is_matrix:
        # The scale is unknown, and may be that of squares or cosines.
        return np.asarray(
            (np.abs(tally.least) < _ROUNDING / 10 * usual) & (tally.least.min() > -1e-3 * usual)
        )
    if model.metric == "cosine":
        # These grow as the square of the angle.
        return np.asarray(tally.least < _ROUNDING**2 * usual)
    return np.asarray(tally.least < _ROUNDING * usual)


def _duplicates(model: Embeddings, split: Split, originals: Rows) -> Iterator[str]:
    for part, rows in (("gallery rows", split.enrolled), ("probes", split.probes)):
        _, first, groups = np.unique(originals[rows], return_index=True, return_inverse=True)
        earlier = rows[first[groups]]
        repeats = np.flatnonzero(earlier != rows)
        if repeats.size:
            example = f"{model.where(rows[repeats[0]])} equals {model.where(earlier[repeats[0]])}"
            mixed = np.count_nonzero(split.people[earlier] != split.people[rows])
            yield (
                f"{part} that duplicate another, and count again: {len(repeats):,}"
                f"{f', {mixed:,} of them under another label' if mixed else ''}. For example, {example}."
            )


def _repeated_names(split: Split, tested: Rows, dataset: Dataset) -> Iterator[str]:
    """A published set has one sequence of each name."""
    if not dataset.url or (split.labels.roles != "").any() or not (split.labels.views != "").all():
        return
    repeated = [name for name, count in Counter(split.labels.names(tested)).items() if count > 1]
    if repeated:
        yield f"sequences with more than one row: {len(repeated):,}, such as {repeated[0]}."


def _roles(split: Split, tested: Rows) -> Iterator[str]:
    roles, subjects = split.labels.roles, split.labels.subjects
    if not np.isin(roles, ["", "train"]).all() and (unassigned := np.count_nonzero(roles == "")):
        yield f"left out {counted(int(unassigned), 'row')} with no role."
    if (seen := np.intersect1d(subjects[roles == "train"], subjects[tested])).size:
        yield f"tested people who also have rows with the role train: {len(seen):,}, such as {seen[0]}."


def about_rates(model: Embeddings, tally: Tally, results: list[Result]) -> list[str]:
    split, trials = tally.split, tally.counted() & tally.enrolled
    errors = [result.equal_error_rate for result in results if result.equal_error_rate is not None]
    if np.count_nonzero(trials.any(axis=0)) < _FEWEST_JUDGED or not errors:
        return []
    if model.is_matrix and np.mean(errors) > _CHANCE[1]:
        return [
            "probes lie farther from their own person than from strangers, so `distances` seems to hold "
            "similarities and these rates are wrong. Negate them."
        ]
    notices = []
    if min(errors) > _CHANCE[0]:
        notices.append("the rates are no better than chance. Check that the labels are in the rows' order.")
    wrong = tally.chosen[trials & (tally.ranks > 1) & split.labels.usable[split.probes]]
    if len(np.unique(split.people[split.enrolled])) >= _FEWEST_JUDGED and wrong.size:
        people, counts = np.unique(wrong, return_counts=True)
        if 2 * counts.max() > np.count_nonzero(trials):
            notices.append(f"most probes are taken for {people[counts.argmax()]}. Check that person's rows.")
    return notices
