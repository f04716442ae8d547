"""Cross-view rank-1 in PyTorch: python -m bench.peer_evaluate FILE.npz GALLERY_TYPES PROBE_SET...

Types are joined by commas.
"""

import sys

import numpy as np
import torch

with np.load(sys.argv[1]) as file:
    embeddings = torch.from_numpy(file["embeddings"])
    people = torch.from_numpy(np.unique(file["labels"], return_inverse=True)[1])
    types, views = file["types"], file["views"]


def by_view(wanted):
    """The people and the (parts, N, C) embeddings at each view."""
    picked = [np.isin(types, wanted.split(",")) & (views == view) for view in np.unique(views)]
    return [(people[rows], embeddings[rows].permute(2, 0, 1).contiguous()) for rows in picked]


galleries = by_view(sys.argv[2])
for probe_set in sys.argv[3:]:
    cells = []
    for truth, probes in by_view(probe_set):
        for owners, gallery in galleries:
            distances = torch.zeros(len(truth), len(owners))
            for first, second in zip(probes, gallery, strict=True):
                distances += torch.cdist(first, second)
            cells.append((owners[distances.argmin(dim=1)] == truth).double().mean())
    print(f"{100 * np.reshape(cells, (len(galleries), -1))[~np.eye(len(galleries), dtype=bool)].mean():.2f}")
