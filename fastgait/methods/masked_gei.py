"""The masked GEI of Bashir, Xiang and Gong, which compares two walks only where both move.

Bashir, Xiang and Gong 2010, doi:10.1016/j.patrec.2010.05.027
"""

from ..matchers.masks import PairMasked
from .gei import GEI
from .method import Method, Part

METHOD = Method("masked-gei", (Part(GEI, PairMasked()),))
