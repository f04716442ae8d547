"""Sizes past which input is refused. docs/data.md lists them."""

PIXELS = 4096 * 4096
FRAMES = 20_000
NESTING = 4
SEQUENCE_BYTES = 512 << 20  # one pickle, all of a sequence's images, or one file inside an archive
FIGURE_BYTES = 512 << 20  # a sequence's frames once cropped to the person
EXPANDED_BYTES = 256 << 30
EXPANSION_RATIO, RATIO_APPLIES_FROM = 700, 1 << 30
TEXT_BYTES = 256 << 20


def mib(size: int) -> str:
    return f"{size >> 20:,} MiB"
