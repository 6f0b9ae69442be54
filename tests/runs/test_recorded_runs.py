"""Runs in a stored baseline, through real pytest runs. The data is synthetic."""

import json

import numpy as np
import pytest

CONFTEST = """
import os

import numpy as np
import pytest

from pytest_modelquality import Predictions


@pytest.fixture
def predictions():
    y = np.arange(200.0)
    errors = np.where(y % 2, 1, -1) * (1 + y % 3) / (1 + y % 3).mean()
    scales = map(float, os.environ["RUN_ERRORS"].split())
    return (Predictions(y, y + scale * errors, run_id=seed) for seed, scale in enumerate(scales))
"""


@pytest.fixture
def run_project(pytester, monkeypatch):
    """Return a function that runs pytest on one run per MAE in `errors`, and returns the model's JSON entry."""
    pytester.makeconftest(CONFTEST)
    pytester.makefile(".yml", metrics="keep_predictions: true\nchecks: [mae does not regress]")

    def run_pytest(errors, option="--model-quality"):
        monkeypatch.setenv("RUN_ERRORS", " ".join(map(str, errors)))
        pytester.runpytest(option, "--model-quality-report=report.json")
        return json.loads((pytester.path / "report.json").read_text())["models"][0]

    return run_pytest


@pytest.mark.parametrize(
    ("baseline_errors", "errors", "expected_status"),
    [
        ([9.5, 10, 10.5, 9, 11], [10.8], "warned"),
        ([10, 10.1, 9.9, 10, 10], [10.8], "failed"),
        ([10], [10.8], "failed"),
        ([10], [10.3, 10.8, 11.3, 9.8, 11.8], "warned"),
        ([9.5, 10, 10.5, 9, 11], [11, 9, 10.2], "passed"),
    ],
)
def test_status_allows_for_spread_of_either_model(run_project, baseline_errors, errors, expected_status):
    run_project(baseline_errors, "--model-quality-update")
    model = run_project(errors)
    (check,) = model["checks"]
    assert (model["rows"], model["runs"], model["baseline_runs"]) == (200, len(errors), len(baseline_errors))
    assert (check["value"], check["baseline"]) == pytest.approx((np.mean(errors), np.mean(baseline_errors)))
    assert check["status"] == expected_status
