"""Seeded embeddings in the shape of each benchmark, labelled as OpenGait labels them."""

from itertools import product
from string import ascii_letters

import numpy as np


def _numbered(digits, numbers):
    return [f"{number:0{digits}d}" for number in numbers]


_CASIA_B = [f"{kind}-0{n}" for kind, count in (("nm", 6), ("bg", 2), ("cl", 2)) for n in range(1, count + 1)]
_CASIA_E = [
    "-".join(parts)
    for parts in product("HL", ("scene1", "scene2", "scene3", "scene3_s"), ("nm", "bg", "cl"), "12")
]
_SUSTECH = ["00-nm", "01-nm", "01-bg", "02-bg-ub", "01-cl", "03-cr", "02-uf", "01-oc", "04-nm-nt", "05-cl-nt"]
# People, types and views.
SHAPES = {
    "casia-b": (_numbered(3, range(75, 95)), _CASIA_B, _numbered(3, range(0, 181, 18))),
    "ou-mvlp": (_numbered(5, [*range(2, 120, 2), 10307]), ["00", "01"], _numbered(3, (0, 15, 90, 180, 270))),
    "casia-e": (_numbered(3, range(990, 1010)), _CASIA_E, _numbered(3, (0, 90, 180, 270))),
    "sustech1k": (_numbered(4, range(30)), _SUSTECH, ["000", "000-far", "090", "270-near"]),
    "ccpg": (
        _numbered(3, range(100, 130)),
        ["U0_D0", "U0_D0_BG", "U0_D3", "U1_D0", "U1_D1", "U2_D2", "U3_D3"],
        ["01_0", "01_1", "02_0", "09_0", "10_3"],
    ),
    "gait3d": (_numbered(4, range(150)), ["camid0_videoid2", "camid31_videoid1"], ["seq0", "seq1"]),
    "ccgr-mini": (
        _numbered(1, range(601, 680)),
        ["CL1", "BGCR1", "NM2"],
        ["0_1.avi", "67_2.avi", "over.avi"],
    ),
    "grew": (_numbered(5, range(1, 120)), ["01", "02", "03"], ["video"]),
}


def made_up(dataset, seed=0):
    """The arrays, and a partition.

    A fifth of the sequences are missing, so cells differ and some probes have no match.
    """
    random, (people, types, views) = np.random.default_rng(seed), SHAPES[dataset]
    rows = np.array(list(np.ndindex(len(people), len(types), len(views))))
    rows = random.permutation(rows[random.random(len(rows)) < 0.8])
    effects = zip((people, types, views), rows.T, (1, 0.5, 0.5), strict=True)
    vectors = sum(size * random.normal(size=(len(names), 8, 3))[index] for names, index, size in effects)
    labels, types, views = (
        np.array(names)[index] for names, index in zip(SHAPES[dataset], rows.T, strict=True)
    )
    if dataset == "grew":
        labels = np.where(types == "03", "probe", labels)
        views = np.array(["".join(name) for name in random.choice(list(ascii_letters), (len(rows), 8))])
    vectors = (vectors + random.normal(size=vectors.shape)).astype(np.float32)
    names = ["-".join(parts) for parts in zip(labels, types, views, strict=True)]
    partition = {
        "TRAIN_SET": [],
        "TEST_SET": sorted(set(labels.tolist())),
        "PROBE_SET": names[::3],
        "GALLERY_SET": names[::5],
    }
    return {"embeddings": vectors, "labels": labels, "types": types, "views": views}, partition
