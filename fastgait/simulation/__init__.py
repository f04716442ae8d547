"""Made-up people in three dimensions, their clothes, cameras and mask faults, all from a seed."""

from .camera import Camera
from .masks import Faults
from .population import TAKES
from .sites import Site
from .walker import Walker

__all__ = ["TAKES", "Camera", "Faults", "Site", "Walker"]
