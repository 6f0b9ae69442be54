"""The explanation of a check agrees with its outcome, and cannot change it."""

from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import trapezoid
from sklearn.metrics import roc_auc_score

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from pytest_modelquality.application.model_runner import RunOptions, run_model
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.diagnostics import detectors


@pytest.mark.parametrize(("offset", "direction"), [(-50, "too low"), (50, "too high")])
def test_violated_bias_bound_is_not_reported_as_leak(offset, direction):
    y = np.arange(100.0, 200.0)
    checks = evaluate((y, y + offset), "bias >= -5", "bias <= 5").to_dict()["checks"]
    (interpretation,) = (check["reading"] for check in checks if check["status"] == "failed")
    assert direction in interpretation
    assert "leak" not in interpretation


@pytest.mark.parametrize("labels", [(0, 1), ("cat", "dog")])
def test_roc_plot_of_two_logit_columns_has_metric_area(labels):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 400)
    logits = rng.normal(0, 3, (400, 1)) + rng.normal(0, 0.4, (400, 2)) + np.eye(2)[y]
    config = read_keywords(["roc_auc >= 0.5"], {}, Path.cwd())
    result = run_model(config, Predictions(np.array(labels)[y], y_score=logits), options=RunOptions(plots=True)).result
    (plot,) = (plot for plot in result.plots["plots"] if plot["title"] == "ROC curve")
    areas = [trapezoid(series["y"], series["x"]) for series in plot["series"] if series["role"] in ("model", "class")]
    expected = roc_auc_score(y, logits[:, 1] - logits[:, 0])
    assert areas
    assert areas == pytest.approx([expected] * len(areas), abs=0.005)
    assert result.checks[0].value == pytest.approx(expected)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_worst_rows_and_confusion_matrix_cover_only_the_failing_scope(is_streamed):
    is_golden = np.arange(100) >= 90
    y_pred = np.ones(100, int)
    y_pred[[0, 1, 2, 3, 4, 5, 93, 97]] = 0
    table = {"y_true": np.ones(100, int), "y_pred": y_pred, "golden": is_golden}
    result = evaluate(iter([table]) if is_streamed else table, "accuracy >= 1 where golden = true").result
    assert [row[0] for row in result.worst_rows.rows] == ["93", "97"]
    assert result.confusion_matrix.rows[1] == ("1", "2", "8")


def test_worst_rows_of_a_small_scope_are_found_outside_the_sample():
    rng = np.random.default_rng(0)
    errors, is_golden = rng.uniform(10, 20, 400_000), np.arange(400_000) % 100_000 == 777
    errors[is_golden] = [2, 4, 3, 1]
    report = evaluate({"y_true": 0 * errors, "y_pred": errors, "golden": is_golden}, "mae <= 1 where golden = true")
    assert [row[0] for row in report.result.worst_rows.rows] == ["100777", "200777", "777", "300777"]


def test_change_in_abs_bias_names_the_metric_that_it_is_a_percentage_of():
    y, errors = np.zeros(1000), np.tile([-10.0, 10.0], 500)
    report = evaluate(Predictions(y, errors + 3, baseline_pred=errors + 0.1), "abs_bias does not regress")
    assert report.to_dict()["checks"][0]["message"].startswith(
        "abs_bias = 3: from 0.1, worse by 29% of the baseline's mae ("
    )


def test_get_returns_the_default_for_an_undefined_metric():
    metrics = evaluate(([0, 10], [1, 12])).metrics
    assert (metrics.get("mape"), metrics.get("mape", -1), metrics.get("mae")) == (None, -1, 1.5)


def test_get_does_not_hide_modified_arrays():
    y = np.arange(100_000.0)
    metrics = evaluate((y, y + 1), "mae <= 2").metrics
    y[:] = 0
    with pytest.raises(ModelQualityError) as error:
        metrics.get("median_ae")
    assert error.value.code == "input_modified"


def test_exception_in_a_detector_keeps_the_outcome_and_adds_a_warning(monkeypatch, suppressed_exceptions):
    def raise_error(_):
        raise IndexError("row value 12345")

    monkeypatch.setattr(detectors, "DETECTORS", [detectors.DETECTORS[0]._replace(detect=raise_error)])
    y = np.arange(100.0)
    result = evaluate((y, y + 3), "mae <= 5", warn="mae <= 1").to_dict()
    assert (result["passed"], [check["status"] for check in result["checks"]]) == (True, ["passed", "warned"])
    assert isinstance(suppressed_exceptions.pop(), IndexError)
    assert "IndexError" in result["notes"][-1]
    assert "12345" not in str(result)
