import importlib
import logging
import os
import pkgutil

import narwhals
import pandas as pd
import polars as pl
import pytest

import pytest_modelquality
from pytest_modelquality.metrics import registry


class ExceptionRecorder(logging.Handler):
    def __init__(self):
        super().__init__()
        self.exceptions = []

    def emit(self, record):
        if record.exc_info:
            self.exceptions.append(record.exc_info[1])


@pytest.fixture(autouse=True)
def suppressed_exceptions():
    """Fail on an exception that the diagnosis reduced to a warning. A test that expects one pops it from the list."""
    logger, recorder = logging.getLogger("pytest_modelquality"), ExceptionRecorder()
    logger.setLevel(logging.DEBUG)
    logger.addHandler(recorder)
    yield recorder.exceptions
    logger.removeHandler(recorder)
    if recorder.exceptions:
        raise recorder.exceptions[0]


@pytest.fixture(autouse=True)
def _isolate_custom_metrics(monkeypatch):
    """Keep one test's metrics from overriding the built-ins in another."""
    monkeypatch.setattr(registry, "CUSTOM_METRICS", {})


@pytest.fixture(scope="session")
def _preloaded_modules():
    """Import everything once, because pytester removes what an in-process run imported from `sys.modules`.

    NumPy cannot be imported twice, and a resolved `lazy import` would keep a removed module beside its new copy.
    """
    package_modules = pkgutil.walk_packages(pytest_modelquality.__path__, "pytest_modelquality.")
    for name in (
        "filelock",
        "numpy.random",
        "scipy.special",
        "scipy.stats",
        *(module.name for module in package_modules),
    ):
        importlib.import_module(name)
    # scikit-learn and utilsforecast use narwhals, which imports a backend on first use.
    for frame in (pd.DataFrame({"x": [1]}), pl.DataFrame({"x": [1]})):
        narwhals.from_native(frame).select(narwhals.col("x") - 1)


@pytest.fixture
def pytester(_preloaded_modules, pytester):
    return pytester


@pytest.fixture
def assert_snapshot(request):
    """Compare text with the file MODULE.snapshot.txt beside the test. UPDATE_SNAPSHOTS=1 rewrites the file."""

    def compare_text(text):
        path = request.path.with_suffix(".snapshot.txt")
        if os.environ.get("UPDATE_SNAPSHOTS"):
            path.write_text(text, encoding="utf-8")
        assert text == path.read_text(encoding="utf-8")

    return compare_text
