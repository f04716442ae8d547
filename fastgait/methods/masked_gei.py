"""The masked GEI of Bashir, Xiang and Gong, which compares two walks only where both move."""

from ..matchers.masks import PairMasked
from .gei import GEI
from .method import Method, Part

METHOD = Method("masked-gei", (Part(GEI, PairMasked()),))
