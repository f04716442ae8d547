import os
import pkgutil
import shutil

import pytest
from hypothesis import settings

import fastgait
from fastgait.clips.segmenters import default_segmenter
from fastgait.methods.registry import METHODS
from fastgait.store import models

from .helpers import write_dataset
from .realdata import REAL

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_configure():
    """Hold subprocesses to pyproject.toml's rule on deprecated calls. This variable takes no patterns."""
    modules = ["__main__", *(module.name for module in pkgutil.walk_packages(fastgait.__path__, "fastgait."))]
    kinds = ["DeprecationWarning", "PendingDeprecationWarning", "FutureWarning"]
    os.environ["PYTHONWARNINGS"] = ",".join(f"error::{kind}:{name}" for kind in kinds for name in modules)


def pytest_collection_modifyitems(items):
    if not REAL:
        for item in items:
            if item.get_closest_marker("realdata"):
                item.add_marker(pytest.mark.skip(reason="the public data sets are not here"))


@pytest.fixture(autouse=True, scope="session")
def no_model_unless_asked(tmp_path_factory):
    """Drawn walkers are for the background segmenter. `with_model` gives a test the person segmenter."""
    installed = str(models.models_folder()) if default_segmenter() == "person" else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FASTGAIT_MODELS", str(tmp_path_factory.mktemp("no-models")))
        yield installed


@pytest.fixture
def with_model(no_model_unless_asked, monkeypatch):
    if not no_model_unless_asked:
        pytest.skip("the person segmenter's model is not installed")
    monkeypatch.setenv("FASTGAIT_MODELS", no_model_unless_asked)


@pytest.fixture(autouse=True)
def only_built_in_methods():
    before = dict(METHODS)
    yield
    METHODS.clear()
    METHODS.update(before)


@pytest.fixture(scope="session")
def walkers(tmp_path_factory):
    """Eight simulated people in CASIA-B's layout. Tests must not change it."""
    root = tmp_path_factory.mktemp("walkers")
    write_dataset(root, 8)
    return root


@pytest.fixture(scope="session")
def cache(walkers, tmp_path_factory):
    path = tmp_path_factory.mktemp("cache") / "all.h5"
    fastgait.build_cache(walkers, path, methods="all")
    return path


@pytest.fixture
def tree(walkers, tmp_path):
    """A copy of two people's walks, free to change."""
    for subject in ("001", "002"):
        shutil.copytree(walkers / subject, tmp_path / "tree" / subject)
    return tmp_path / "tree"
