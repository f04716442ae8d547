"""The IoU of each segmenter's masks with the data sets' own: python -m bench.segmenters"""

import numpy as np

from fastgait import segment
from tests.realdata import DATA, frames_and_truth
from tests.rooms import decoded

from .results import record

SEGMENTERS = "person", "background"
CDNET_FIRST_SCORED, CDNET_PERSON, CDNET_UNKNOWN = 299, 255, 170


def mean_overlap(found, truth):
    both, either = (found & truth).sum(axis=(1, 2)), (found | truth).sum(axis=(1, 2))
    return np.mean(both[either > 0] / either[either > 0])


def davis(segmenter):
    frames, truth = frames_and_truth("lucia")
    return mean_overlap(segment(frames, segmenter=segmenter), truth > 0)


def cdnet(segmenter):
    frames, truth = frames_and_truth("pedestrians")
    found, truth = segment(frames, frame_rate=30, segmenter=segmenter), truth[CDNET_FIRST_SCORED:]
    found, person = found[CDNET_FIRST_SCORED:], truth == CDNET_PERSON
    return (found & person).sum() / ((found | person) & (truth != CDNET_UNKNOWN)).sum()


def weizmann(segmenter):
    overlaps = []
    for name, truth in np.load(DATA / "weizmann" / "masks.npz").items():
        found = segment(decoded(DATA / "weizmann" / f"{name}.avi"), segmenter=segmenter)
        overlaps.append(mean_overlap(found[: len(truth)], truth))
    return np.mean(overlaps)


CLIPS = {"DAVIS `lucia`, a following camera": davis, "CDnet `pedestrians`": cdnet, "Weizmann": weizmann}

if __name__ == "__main__":
    rows = [(title, *map(overlap, SEGMENTERS)) for title, overlap in CLIPS.items()]
    record("segmenters", ["IoU", *(f"`{name}`" for name in SEGMENTERS)], rows, decimals=2)
