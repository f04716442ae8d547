"""Tell from its clips' paths which data set a tree holds."""

from collections import Counter
from collections.abc import Iterable

from .clips import Clip
from .datasets import Dataset, load_datasets


def known_dataset(clips: Iterable[Clip], datasets: dict[str, Dataset]) -> Dataset | None:
    """The data set whose layout fits the most of these clips, if any fits a third."""
    places = [clip.places for clip in clips if clip.places and not clip.label]
    automatic = [dataset for dataset in datasets.values() if dataset.automatic]
    fits = [sum(dataset.label(place) is not None for place in places) for dataset in automatic]
    return (
        automatic[fits.index(max(fits))] if 3 * max(fits, default=0) > len(places) - 1 and any(fits) else None
    )


def general_layout(clips: Iterable[Clip]) -> str:
    """ "opengait" if paths differ in their last three parts, "folders" if only in the last two."""
    owners: dict[tuple[int, str], set[str]] = {}
    counts: Counter[tuple[int, str]] = Counter()
    pickled = 0
    for clip in clips:
        parts = clip.places[0].split("/") if clip.places and clip.files and not clip.label else []
        if len(parts) > 3 and clip.kind != "video":
            key = len(parts), "/".join(parts[:-3])
            counts[key] += 1
            owners.setdefault(key, set()).add(parts[-3])
            # OpenGait writes view/view.pkl, which leaves a clip one place.
            pickled += clip.kind == "pickle" and len(clip.places) == 1
    deep = bool(counts) and (len(owners[counts.most_common(1)[0][0]]) > 1 or 2 * pickled > counts.total())
    return "opengait" if deep else "folders"


def subjects_in(places: Iterable[tuple[str, ...]]) -> set[str]:
    """Whom these clips' paths name, under the layouts of the known data sets."""
    listed = list(places)
    if len(listed) < 2:
        return set()
    automatic = [dataset for dataset in load_datasets().values() if dataset.automatic]
    found = [{label.subject for place in listed if (label := dataset.label(place))} for dataset in automatic]
    return max(found, key=len)
