"""The edited pose network, against the makers' own file."""

import shutil
from dataclasses import astuple

import numpy as np
import pytest

from fastgait import kernels
from fastgait.clips import networks
from fastgait.simulation import Walker
from fastgait.store import models
from fastgait.video import lean_model
from fastgait.video.figure import iou
from fastgait.video.graph import Graph
from fastgait.video.lean_model import LOGITS, SIDE, WIDTH
from fastgait.video.pose import Landmarker, Square, window
from fastgait.video.runtime import Network

from . import rooms

pytestmark = pytest.mark.usefixtures("with_model")
SQUARE = Square(240, 215, 235)


@pytest.fixture(scope="module")
def picture():
    frames, _ = rooms.composed(rooms.Scene([rooms.across(Walker(1, view=270))], frames=2, empty_frames=0))
    return np.moveaxis(frames[1], 2, 0)


def test_the_mask_head_computes_what_the_makers_layers_do(picture):
    graph, (lean, _) = Graph(models.read_model(models.FILES[0])), networks.person_networks()
    graph.keep_outputs([lean_model.MASK_FEATURES, LOGITS])
    features, logits = Network(graph.content())(window(picture, SQUARE, SIDE))
    head = kernels.MaskHead(lean.depthwise, lean.pointwise, lean.last, features.shape[:2])
    for _ in range(2):
        np.testing.assert_allclose(head(features), logits[..., 0], rtol=1e-3, atol=0.01)


@pytest.mark.parametrize("contrast", [1, 0.3])
def test_the_lean_network_sees_what_the_makers_does(picture, contrast):
    picture = (150 + contrast * (picture - 150.0)).astype(np.uint8)
    original = Network(models.read_model(models.FILES[0]))
    marks, presence, logits, *_ = original(window(picture, SQUARE, SIDE))
    pose, margin = Landmarker(networks.person_networks()[0])(picture, SQUARE), (SIDE - WIDTH) // 2
    assert min(presence[0], pose.presence) > 0.8
    assert iou(pose.logits > 0, logits[:, margin:-margin, 0] > 0) > 0.96
    points = (marks.reshape(-1, 5)[:33, :2] / SIDE - 0.5) * SQUARE.side + SQUARE[:2]
    assert np.median(np.abs(pose.points - points)) < 2


def test_the_kept_copy_is_used_mended_and_done_without(tmp_path, monkeypatch):
    lean, _ = networks.person_networks()
    for file in models.FILES:
        shutil.copy(models.models_folder() / file.name, tmp_path)
    monkeypatch.setenv("FASTGAIT_MODELS", str(tmp_path))
    made = []
    monkeypatch.setattr(lean_model, "made_lean", lambda original: made.append(1) or lean)

    def times_made():
        networks._lean.cache_clear()
        assert all(map(np.array_equal, astuple(networks.person_networks()[0]), astuple(lean)))
        return len(made)

    assert [times_made(), times_made()] == [1, 1]
    (kept,) = tmp_path.glob("lean-*")
    content = kept.read_bytes()
    for count, damaged in enumerate([content[:1000], content[:9000] + bytes(99) + content[9099:], b""], 2):
        kept.write_bytes(damaged)
        assert [times_made(), times_made()] == [count, count]
    kept.unlink()
    kept.mkdir()
    assert [times_made(), times_made()] == [5, 6]
