"""A contact sheet of passes, in a block for each group."""

import io
from itertools import groupby
from math import ceil, sqrt
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from ..errors import FastgaitError
from ..gallery.passes import STILLS, FoundPass, Passes
from ..settings import HEIGHT, WIDTH, PathLike
from ..store.files import check_name, save_privately
from ..text import counted, plain

_GAP, _LINE, _HEADING = 12, 18, 40  # pixels
_FEWEST_COLUMNS = 4  # a longer sheet gets more, so that it stays about as wide as it is tall
_MOST_AT_FULL_SIZE = 1000  # passes. More are drawn at half size, which keeps the sheet small enough to open.
_BACKDROP = 190, 215, 235  # a colour, so that both pale and dark clothes stand out
_INK, _FAINT = (20, 20, 20), (95, 95, 95)
_LONGEST_LABEL = 120  # characters, more than a line can show


def contact_sheet(passes: Passes, out: PathLike) -> Path:
    """Draw a few frames of each pass, with its number, time and clip. Only its owner may read the file.

    Args:
        passes: the result of `passes`.
        out: a .png file, which is returned.

    Example:
        fastgait.contact_sheet(fastgait.passes(["walk1.mp4", "walk2.mp4"]), "passes.png")
    """
    path = Path(out)
    check_name(path, ".png")
    if not passes.results:
        raise FastgaitError(f"There is no pass to draw in {path}.")
    ordered = sorted(passes.results, key=lambda found: found.group)
    groups = [list(own) for _, own in groupby(ordered, lambda found: found.group)]
    file = io.BytesIO()
    _Sheet(groups).drawn().save(file, "PNG", compress_level=3)
    save_privately(path, file.getvalue())
    return path


class _Sheet:
    """Each pass has a card. A group's cards fill whole rows, unless the group fits beside the last one."""

    def __init__(self, groups: list[list[FoundPass]]) -> None:
        self._groups, count = groups, sum(map(len, groups))
        shrink = 1 if count <= _MOST_AT_FULL_SIZE else 2
        self._strip = STILLS * WIDTH // shrink, HEIGHT // shrink
        self._card = self._strip[0] + _GAP, self._strip[1] + 2 * _LINE + _GAP
        self._columns = min(count, max(_FEWEST_COLUMNS, ceil(sqrt(count * self._card[1] / self._card[0]))))
        # Pillow's own font has only Latin letters.
        fonts = Path(matplotlib.get_data_path(), "fonts/ttf")
        self._font = ImageFont.truetype(fonts / "DejaVuSans.ttf", 13 if shrink == 1 else 10)
        self._bold = ImageFont.truetype(fonts / "DejaVuSans-Bold.ttf", 15)

    def _corners(self) -> tuple[list[tuple[int, int]], int]:
        """The left and top of each group's block, and the sheet's height."""
        corners, column, top, bottom = [], 0, 0, 0
        for group in self._groups:
            if column + len(group) > self._columns:
                column, top = 0, bottom
            corners.append((_GAP + column * self._card[0], top))
            column += len(group)
            bottom = top + _HEADING + ceil(len(group) / self._columns) * self._card[1]
        return corners, bottom

    def drawn(self) -> Image.Image:
        corners, height = self._corners()
        sheet = Image.new("RGB", (_GAP + self._columns * self._card[0], height), "white")
        draw = ImageDraw.Draw(sheet)
        for group, (left, top) in zip(self._groups, corners, strict=True):
            right = left + min(len(group), self._columns) * self._card[0] - _GAP
            draw.rectangle((left, top + _GAP, right - 1, top + _HEADING - 4), _INK)
            title = f"Group {group[0].group}: {counted(len(group), 'pass')}"
            draw.text((left + 6, top + _GAP + 3), title, "white", self._bold)
            for index, found in enumerate(group):
                row, column = divmod(index, self._columns)
                corner = left + column * self._card[0], top + _HEADING + row * self._card[1]
                sheet.paste(self._card_of(found), corner)
        return sheet

    def _card_of(self, found: FoundPass) -> Image.Image:
        card = Image.new("RGB", (self._strip[0], self._card[1] - _GAP), "white")
        card.paste(_BACKDROP, (0, 0, *self._strip))
        stills = found.stills().resize(self._strip)
        card.paste(stills, (0, 0), stills)
        start, end = map(_clock, found.seconds)
        draw, top = ImageDraw.Draw(card), self._strip[1] + 2
        draw.text((0, top), f"Pass {found.number}, {start}-{end}, {found.direction}", _INK, self._font)
        draw.text((0, top + _LINE), self._fitted(found.clip), _FAINT, self._font)
        return card

    def _fitted(self, clip: str) -> str:
        """Paths differ at their ends, so the start gives way."""
        text = plain(clip)[-_LONGEST_LABEL:]
        while (length := self._font.getlength(text)) > self._strip[0]:
            text = "…" + text[max(int(len(text) * (1 - self._strip[0] / length)), 2) :]
        return text


def _clock(seconds: float) -> str:
    """As `--pass` takes it."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
