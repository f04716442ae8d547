"""Score a cache with scikit-learn: python -m bench.peer_score CACHE SOLVER DIMENSION FEATURE..."""

import sys

import h5py
import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier


def read(cache, feature):
    """The gallery and its people, then the probes and theirs."""
    with h5py.File(cache) as file:
        sequences, templates = file["sequences"][:], file["templates"][feature][:]
    gallery = np.isin(sequences["take"], [b"nm-01", b"nm-02", b"nm-03", b"nm-04", b"01"])
    templates, people = (
        templates.reshape(len(templates), -1),
        np.unique(sequences["subject"], return_inverse=True)[1],
    )
    return templates[gallery], people[gallery], templates[~gallery], people[~gallery]


def predict(gallery, people, probes, solver, dimension):
    pca = PCA(dimension, svd_solver=solver, copy=False, random_state=0)
    gallery, probes = pca.fit_transform(gallery.astype(np.float32)), pca.transform(probes.astype(np.float32))
    # scikit-learn's LDA refuses a gallery with one walk a person.
    if len(people) > people.max() + 1:
        lda = LinearDiscriminantAnalysis().fit(gallery, people)
        gallery, probes = lda.transform(gallery), lda.transform(probes)
    return KNeighborsClassifier(1, algorithm="brute").fit(gallery, people).predict(probes)


if __name__ == "__main__":
    for name in sys.argv[4:]:
        *data, truth = read(sys.argv[1], name)
        print(f"{100 * np.mean(predict(*data, sys.argv[2], int(sys.argv[3])) == truth):.1f}")
