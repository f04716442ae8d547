"""The gait energy image of Han and Bhanu, and direct template matching on it.

Han and Bhanu 2006, doi:10.1109/TPAMI.2006.38
"""

from ..matchers.direct import Direct
from ..walks.walk import Walk
from .levels import Image, to_levels
from .method import Method, Part, Template


def gei(walk: Walk) -> Image:
    """The mean silhouette."""
    return to_levels(walk.average(walk.silhouettes) / 255)


GEI = Template("gei", gei).revised()
METHOD = Method.of(GEI)
DIRECT = Method("tm", (Part(GEI, Direct()),))
