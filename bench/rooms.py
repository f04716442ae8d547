"""How many true outlines the person segmenter finds in composed scenes of a room: `python -m bench.rooms`.

An outline is found if a mask has an IoU of 0.7 with it, and usable if that mask is not refused. A mask of
hidden legs should never be accepted. A wrong mask is one that is accepted and matches nobody.
"""

import numpy as np

from tests.rooms import HELD_OUT, SCENES, Count, measured


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main():
    print_row("Scene", *Count._fields)
    print_row(*["---"] * (1 + len(Count._fields)))
    for title, scenes in (("all of these", SCENES), ("all of these, held out", HELD_OUT)):
        counts = []
        for name, scene in scenes.items():
            counts.append(measured(scene))
            print_row(name, *counts[-1])
        print_row(f"**{title}**", *np.sum(counts, axis=0))


if __name__ == "__main__":
    main()
