"""Why something that moved gave no walk. The front ends put these into words."""

from enum import IntEnum, auto


class Cause(IntEnum):
    """In rising order of how well each explains a clip that gave nothing."""

    NOBODY = auto()
    NO_USABLE_FRAME = auto()
    STANDING = auto()
    TOO_SHORT = auto()
    NO_CROSSING = auto()
    CUT_OFF = auto()
    HIDDEN = auto()
    TOO_CLOSE = auto()
    MOVING_CAMERA = auto()
    NOT_UPRIGHT = auto()
