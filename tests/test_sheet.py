"""The contact sheet of `passes`."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import fastgait
from fastgait import FastgaitError, Passes
from fastgait.reports.sheet import contact_sheet
from fastgait.simulation import Walker

from .helpers import film, refusal, run, write_video

MATTES = Walker(1).silhouettes(45, (120, 280), height=80)


@pytest.fixture(scope="module")
def found():
    (one,) = fastgait.passes(film(MATTES, colour=(60, 60, 60))).results
    return one


def cards(path):
    """The rows and columns of each pass's pictures."""
    inked = (np.asarray(Image.open(path)) < 255).any(axis=2)
    boxes = ndimage.find_objects(ndimage.label(inked)[0])
    return [(rows, columns) for rows, columns in boxes if rows.stop - rows.start > 100]


@pytest.mark.parametrize("sizes", [[1], [5, 1, 2, 2], [60], [1] * 60])
def test_every_pass_has_a_card_of_its_own(sizes, found, tmp_path):
    results = [replace(found, group=group) for group, size in enumerate(sizes, 1) for _ in range(size)]
    out = contact_sheet(Passes(results[::-1], []), tmp_path / "a.png")
    image, boxes = Image.open(out), cards(out)
    assert len(boxes) == sum(sizes) and 1 / 3 < image.width / image.height < 3
    assert all(50 < np.median(card[card < 100]) < 70 for card in (np.asarray(image)[box] for box in boxes))
    assert out.stat().st_mode & 0o077 == 0


def test_stills_face_as_in_the_clip_and_masks_give_silhouettes():
    left, right = (np.asarray(one.stills()) for one in fastgait.passes([MATTES, MATTES[..., ::-1]]).results)
    turned = right[:, 99::-1, 1] > 127
    assert not left[..., 0].any() and ((left[:, :100, 1] > 127) != turned).sum() < 0.1 * turned.sum()


def test_labels_are_plain_text_that_fits(found, tmp_path, monkeypatch):
    written, text = [], ImageDraw.ImageDraw.text
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda *given: (written.append(given[2]), text(*given)))
    names = ["$x^$ <b>\n\udcff Зоя.mp4", "folder/" * 500 + "end.mp4"]
    results = [replace(found, clip=name, number=7, seconds=(59.96, 83.0), group=2) for name in names]
    contact_sheet(Passes(results, []), tmp_path / "a.png")
    assert written[0] == "Group 2: 2 passes" and written[1].startswith("Pass 7, 1:00.0-1:23.0, ")
    assert written[2] == "$x^$ <b>\\n\\udcff Зоя.mp4"
    assert written[4].startswith("…") and written[4].endswith("folder/end.mp4") and len(written[4]) < 80


def test_the_command_lists_and_draws_what_it_could_read(tmp_path):
    clip, out = write_video(tmp_path / "a.mp4", film(MATTES)), tmp_path / "a.png"
    assert "must end in .png" in refusal(run("passes", clip, "--sheet", clip))
    with pytest.raises(FastgaitError, match="no pass"):
        contact_sheet(Passes([], []), out)
    (tmp_path / "bad.mp4").write_bytes(b"no video")
    result = run("passes", clip, tmp_path / "bad.mp4", "--json", "--sheet", out)
    assert result.returncode == 3 and len(json.loads(result.stdout)["results"]) == len(cards(out)) == 1
