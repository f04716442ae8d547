"""The enhanced GEI of Yang, Zhou, Zhang, Shu and Yang.

Yang et al. 2008, doi:10.1016/j.sigpro.2008.03.006
"""

from ..matchers.gabor import CommonVectors
from .gei import GEI
from .method import Method, Part

METHOD = Method("egei", (Part(GEI, CommonVectors()),))
