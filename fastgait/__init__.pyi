from .errors import FastgaitError as FastgaitError
from .errors import UnreadableError as UnreadableError
from .evaluation.results import Scores as Scores
from .jobs.arrays import label_components as label_components
from .jobs.arrays import normalise_walk as normalise_walk
from .jobs.arrays import optical_flow as optical_flow
from .jobs.arrays import poisson_field as poisson_field
from .jobs.arrays import segment as segment
from .jobs.arrays import templates as templates
from .jobs.build import BuildSummary as BuildSummary
from .jobs.build import build_cache as build_cache
from .jobs.gallery import Gallery as Gallery
from .jobs.gallery import Identification as Identification
from .jobs.reading import read_walks as read_walks
from .jobs.scoring import score as score
from .jobs.scoring import sweep as sweep
from .methods.registry import register_method as register_method
from .recognition.calibration import Calibration as Calibration
from .reports.report import report as report
from .reports.stages import inspect as inspect
from .settings import Settings as Settings
from .walks.walk import Walk as Walk

__version__: str
from .jobs.training import train as train
from .store.models import install_models as install_models
