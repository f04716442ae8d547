"""The enhanced GEI of Yang, Zhou, Zhang, Shu and Yang."""

from ..matchers.gabor import CommonVectors
from .gei import GEI
from .method import Method, Part

METHOD = Method("egei", (Part(GEI, CommonVectors()),))
