"""From 64x64 frames to embeddings, against a deep network on the same cores."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import fastgait
from fastgait.matchers.matcher import Training
from fastgait.matchers.view_pairs import ViewPairs

from . import inputs
from .processes import CORES


def template(frames):
    return fastgait.templates(fastgait.normalise_walk(frames), "anyview")["anyview"]


@pytest.mark.parametrize("ours", [True, False])
def test_frames_to_embeddings(race, ours):
    job = "a frame, from pretreated silhouettes to embeddings"
    clips = [
        inputs.resized(np.pad(walk.silhouettes, ((0, 0), (0, 0), (14, 14))), 64, 64)
        for walk in inputs.walks()
    ]
    if ours:
        clips *= 15
        templates = np.array([template(clip) for clip in clips])
        # The cost of embedding depends on the model's size alone: 74 people and 11 views.
        noisy = templates[np.arange(814) % 20] | np.random.default_rng(0).integers(
            4, size=(814, 1, *templates.shape[2:]), dtype=np.uint8
        )
        model = ViewPairs().fit(Training(noisy, np.arange(814) // 11, views=np.arange(814) % 11))

        def embed():
            with threadpool_limits(1), ThreadPoolExecutor(CORES) as pool:
                made = np.array(list(pool.map(template, clips)))
            return model.embed(made)

        race(job, "fastgait anyview", embed, per=sum(map(len, clips)), rounds=3)
    else:
        pytest.importorskip("torch").set_num_threads(CORES)
        from .peer_network import Network

        network, clips = Network(), clips[:4]
        race(
            job,
            "GaitBase's shape, PyTorch",
            lambda: [network(clip[:, :, 10:54]) for clip in clips],
            per=sum(map(len, clips)),
            rounds=2,
        )
