"""The enhanced GEI of Yang, Zhou, Zhang, Shu and Yang."""

from ..matchers.subspace import Subspace
from .gei import GEI
from .method import Method, Part

METHOD = Method("egei", (Part(GEI, Subspace(by_spread=True)),))
