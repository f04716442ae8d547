"""How many true outlines the person segmenter finds in composed scenes of a room: `python -m bench.rooms`.

An outline is found if a mask has an IoU of 0.7 with it, and usable if that mask is not refused. A mask of
hidden legs should never be accepted. A wrong mask is one that is accepted and matches nobody.
"""

import numpy as np

from tests.rooms import HELD_OUT, SCENES, Count, measured

from .results import record


def counts():
    for title, scenes in (("all of these", SCENES), ("all of these, held out", HELD_OUT)):
        found = {name: measured(scene) for name, scene in scenes.items()}
        yield from ((name, *count) for name, count in found.items())
        yield title, *np.sum(list(found.values()), axis=0)


if __name__ == "__main__":
    record("rooms", ["Scene", *Count._fields], counts())
