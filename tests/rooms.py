"""Scenes of a room, composed from cut-out walkers, so that each person's true outline is known."""

import functools
from itertools import islice
from typing import NamedTuple

import av
import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from fastgait.clips.segmenters import Choice
from fastgait.simulation import Walker
from fastgait.sources.frames import Scaler, Turn
from fastgait.video.camera import with_camera_motion
from fastgait.video.figure import iou
from fastgait.video.segmenter import SegmentedFrame

from . import helpers
from .realdata import DATA, frames_and_truth

SIZE, FRAME_RATE = (360, 480), 10
EMPTY_FRAMES = 42  # before anyone comes
MATCH = 0.7  # the IoU from which a mask counts as a true outline
IN_VIEW = 0.9  # of a person's area, for their outline to be asked for
LEGS_HIDDEN = 0.2  # of their height, from the floor, for it to be refused


def decoded(path, start=0, stop=None, step=1):
    with av.open(str(path)) as video:
        frames = islice(video.decode(video=0), start, stop, step)
        return np.array([frame.to_ndarray(format="rgb24") for frame in frames])


def cut_out(frame, mask):
    rows, columns = ndimage.find_objects(mask.astype(np.uint8))[0]
    return np.dstack([frame, 255 * mask.astype(np.uint8)])[rows, columns]


def dressed(mask):
    """Hair, face, shirt, trousers and shoes, darker toward the edge. That is enough for the network."""
    parts = np.digitize(np.linspace(0, 1, len(mask)), [0.05, 0.14, 0.52, 0.95])
    colours = np.array([(35, 25, 20), (215, 160, 130), (40, 70, 50), (40, 50, 90), (25, 25, 25)])
    light = np.minimum(0.6 + 0.07 * ndimage.distance_transform_edt(mask), 1.1)
    return (colours[parts][:, None] * light[..., None]).astype(np.uint8)


@functools.cache
def actor(name):
    """RGBA cut-outs, about ten to a second. "back" walks away, and the others cross to the right."""
    if isinstance(name, Walker):
        masks = name.silhouettes(30, (260, 900), height=180, frame_rate=FRAME_RATE, start=0.15) > 127
        boxes = [mask[ndimage.find_objects(mask.astype(np.uint8))[0]] for mask in masks]
        return [cut_out(dressed(mask), mask) for mask in boxes]
    if name == "back":
        frames = decoded(DATA / "vtest.avi", 500, 696)[:, 250:, 100:420]
        lawn, found = np.median(frames[::15], axis=0), []
        for frame in frames[-32:]:
            pieces, _ = ndimage.label(ndimage.binary_closing(np.abs(frame - lawn).max(axis=2) > 35))
            found.append(cut_out(frame, pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()))
        return found
    if name == "lucia":
        frames, masks = frames_and_truth(name)
        return [cut_out(frame, mask > 0) for frame, mask in zip(frames[::2], masks[::2], strict=True)]
    masks = np.load(DATA / "weizmann" / "masks.npz")[f"{name}_walk"]
    frames = decoded(DATA / "weizmann" / f"{name}_walk.avi")
    leftward = np.nonzero(masks[0])[1].mean() > np.nonzero(masks[-1])[1].mean()
    found = [cut_out(frame, mask) for frame, mask in zip(frames[::2], masks[::2], strict=False)]
    return [picture[:, ::-1] for picture in found] if leftward else found


class Route(NamedTuple):
    """An actor's column, the row of their feet and their height, at the start and at the end."""

    actor: str | Walker
    start: tuple[float, float, float]
    end: tuple[float, float, float]
    coat: tuple[int, int, int] | None = None  # another person is made of the same: mirrored, and in this coat


class Scene(NamedTuple):
    routes: list[Route]
    furniture: tuple = ()  # each a kind, its left and right columns, its top and bottom rows, and a colour
    frames: int = 30
    empty_frames: int = EMPTY_FRAMES


def away(column, gap, depth=0, coat=None, actor="back"):
    """`gap` is in heights to the side of `column`, and `depth` in shares of a height farther off."""
    near, far = 210 * (1 - depth), 135 * (1 - depth)
    return Route(
        actor, (column + gap * near, 95 + 1.2 * near, near), (240 + gap * far, 95 + 1.2 * far, far), coat
    )


def across(name, height=170, lead=0):
    feet = 95 + 1.2 * height
    return Route(name, (90 + lead, feet, height), (390 + lead, feet, height))


BLACK, DARK, DENIM, WOOD = (6, 6, 10), (28, 26, 30), (60, 72, 98), (120, 80, 48)
RED, BLUE = (130, 25, 20), (30, 60, 120)
BACK_WALL = (("sofa", 70, 250, 195, 280, DARK), ("table", 270, 420, 205, 282, DARK))
SCENES = {
    "away, an arm apart": Scene([away(200, -0.2), away(200, 0.2, coat=RED)]),
    "away, shoulder to shoulder": Scene([away(200, -0.14), away(200, 0.14, coat=RED)]),
    "away, three abreast": Scene([away(260, -0.3, 0.08, BLUE), away(260, 0), away(260, 0.3, 0.05, RED)]),
    "away, from the first frame": Scene([away(200, -0.16), away(200, 0.16, 0.1, RED)], empty_frames=0),
    "across, close behind": Scene([across("eli", 150, 30), across("daria", 170, -35)]),
    "crossing": Scene([across("eli", 150), Route("back", (330, 320, 190), (170, 295, 168), BLUE)]),
    "before dark furniture": Scene([across("moshe")], BACK_WALL),
    "black before black": Scene(
        [Route("back", (110, 300, 170), (370, 290, 160))], (("sofa", 90, 390, 195, 280, BLACK),)
    ),
    "denim before denim": Scene([across("daria")], (("sofa", 90, 390, 205, 296, (62, 62, 76)),)),
    "before pale furniture": Scene(
        [across("lucia")], (("table", 70, 220, 205, 285, WOOD), ("sofa", 240, 420, 195, 285, DENIM))
    ),
    "away, between furniture": Scene(
        [away(240, 0)], (("sofa", 130, 330, 170, 245, DARK), ("table", 275, 400, 230, 320, DARK))
    ),
    "behind a sofa": Scene([across("lucia")], (("sofa", 130, 350, 235, 330, DARK),)),
    "behind a low bench": Scene([across("eli")], (("sofa", 130, 350, 255, 320, DENIM),)),
    "away, behind a sofa": Scene([away(240, 0, 0.1)], (("sofa", 130, 350, 225, 345, DARK),)),
}
# No setting was chosen on these.
HELD_OUT = {
    "across, a pair": Scene([across("shahar", 175, 25), across("ira", 160, -30)]),
    "across, three in file": Scene(
        [across("denis", 150, 55), across("lucia", 165), across("lena", 150, -55)]
    ),
    "away, two in black": Scene([away(300, -0.15), away(300, 0.15, 0.04, (4, 4, 4))]),
    "away, a pair past furniture": Scene(
        [away(220, -0.17, 0, BLUE), away(220, 0.17, 0.12)],
        (("sofa", 110, 300, 160, 232, DARK), ("table", 305, 430, 225, 315, WOOD)),
    ),
    "behind a black sofa": Scene([across("shahar")], (("sofa", 150, 330, 228, 325, BLACK),)),
    "behind a wooden chest": Scene([across("ira", 180)], (("sofa", 140, 340, 250, 335, WOOD),)),
}


@functools.cache
def lobby():
    picture = np.median(decoded(DATA / "phone" / "shiny-floor.mp4", step=20)[:, 620:1160], axis=0)
    return Image.fromarray(picture.astype(np.uint8)).resize(SIZE[::-1], Image.LANCZOS)


def drawn_furniture(kind, left, right, top, bottom, colour):
    layer = Image.new("RGBA", SIZE[::-1])
    pen, light = ImageDraw.Draw(layer), tuple(value + 14 for value in colour)
    if kind == "table":
        pen.rectangle((left, top, right, top + 12), light)
        for column in np.linspace(left + 3, right - 15, 4):
            pen.rectangle((column, top + 12, column + 12, bottom), colour)
    else:
        edges = np.linspace(left, right, 5)
        pen.rectangle((left, top + 5, right, bottom), tuple(value // 2 for value in colour))
        for start, end in zip(edges, edges[1:], strict=False):
            pen.rounded_rectangle((start + 1, top, end - 1, (top + bottom) / 2), 7, colour)
            pen.rounded_rectangle((start + 1, (top + bottom) / 2 + 2, end - 1, bottom - 5), 5, light)
    pixels = np.array(layer, np.float32)
    pixels[..., :3] += ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 14, SIZE), 1.5)[..., None]
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def drawn_person(route, index, progress):
    """The row of their feet, and a layer that shows them."""
    pictures = actor(route.actor)
    column, feet, height = np.add(route.start, progress * np.subtract(route.end, route.start))
    picture = pictures[index % len(pictures)]
    if route.coat:
        picture = pictures[(index + 2) % len(pictures)][:, ::-1].copy()
        coat = picture[len(picture) // 6 : len(picture) * 3 // 5, :, :3]
        coat[:] = np.minimum(coat + np.array(route.coat), 255)
    zoom, middle = height / len(picture), np.nonzero(picture[: len(picture) // 2, :, 3])[1].mean()
    resized = Image.fromarray(picture).resize((round(picture.shape[1] * zoom), round(height)), Image.BICUBIC)
    layer = Image.new("RGBA", SIZE[::-1])
    layer.paste(resized, (round(column - zoom * middle), round(feet - height)))
    return feet, layer


def composed(scene):
    """The frames, and for each a list of its people: all of their outline, and the part that shows."""
    furniture = [(piece[4], drawn_furniture(*piece), False) for piece in scene.furniture]
    frames, truth = [], []
    is_simulated = all(isinstance(route.actor, Walker) for route in scene.routes)
    backdrop = Image.fromarray(helpers.scene(*SIZE).astype(np.uint8)) if is_simulated else lobby()
    grain = np.random.default_rng(0).normal(0, 1.5, (5, *SIZE, 1)).astype(np.float32)
    for index in range(-scene.empty_frames, scene.frames):
        routes = scene.routes if index >= 0 else []
        layers = furniture + [(*drawn_person(route, index, index / scene.frames), True) for route in routes]
        picture, people = backdrop.copy(), []
        for _, layer, is_person in sorted(layers, key=lambda layer: layer[0]):
            picture.paste(layer, mask=layer)
            cover = np.asarray(layer.getchannel("A")) > 127
            people = [(whole, shown & ~cover) for whole, shown in people]
            if is_person:
                people.append((cover, cover))
        frames.append((np.asarray(picture) + grain[index % len(grain)]).clip(0, 255).astype(np.uint8))
        truth.append(people)
    return np.array(frames), truth


def segmented_frames(frames, frame_rate=FRAME_RATE, segmenter=None):
    scaler = Scaler(*frames.shape[1:3], Turn())
    pictures = (scaler.frame_of(image, index + 1, index / frame_rate) for index, image in enumerate(frames))
    return list((segmenter or Choice("person")(None))(with_camera_motion(pictures)))


class Count(NamedTuple):
    outlines: int  # true ones that are in view
    found: int  # of those, with a mask that matches
    usable: int  # and that is not refused
    hidden: int  # people whose legs are hidden
    outlined: int  # of those, with a mask that matches the part that shows
    accepted: int  # or with any that is not refused
    wrong: int  # masks that are not refused, and match nobody's whole outline


def counted(seen, truth):
    counts = dict.fromkeys(Count._fields, 0)
    for segmented, people in zip(seen, truth, strict=True):
        masks = [
            (SegmentedFrame(segmented.shot, [figure]).mask(SIZE), figure.flaw) for figure in segmented.figures
        ]
        for mask, flaw in masks:
            counts["wrong"] += flaw is None and all(iou(mask, whole) < MATCH for whole, _ in people)
        for whole, shown in people:
            if not shown.any():
                continue
            rows, shown_rows = np.flatnonzero(whole.any(axis=1)), np.flatnonzero(shown.any(axis=1))
            if shown.sum() >= IN_VIEW * whole.sum() and rows[-1] - shown_rows[-1] < 0.03 * len(rows):
                flaws = [flaw for mask, flaw in masks if iou(mask, shown) >= MATCH]
                counts["outlines"] += 1
                counts["found"] += bool(flaws)
                counts["usable"] += None in flaws
            elif rows[-1] - shown_rows[-1] >= LEGS_HIDDEN * len(rows):
                counts["hidden"] += 1
                counts["outlined"] += any(iou(mask, shown) >= MATCH for mask, _ in masks)
                counts["accepted"] += any(flaw is None and iou(mask, shown) > 0.3 for mask, flaw in masks)
    return Count(**counts)


def measured(scene):
    frames, truth = composed(scene)
    return counted(segmented_frames(frames), truth)
