"""Why a check is not evaluated, how an update changes its outcome, and what it requests from a stream."""

from pathlib import Path

import numpy as np
import pytest

from pytest_modelquality import evaluate
from pytest_modelquality.application.model_runner import run_model
from pytest_modelquality.baselines.provider import BaselineProvider
from pytest_modelquality.checks.runner import run_checks
from pytest_modelquality.checks.updates import adjust_for_update
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.reasons import Reason

RNG = np.random.default_rng(0)
Y, ERRORS = RNG.uniform(1, 9, 400), RNG.normal(0.5, 1, 400)
REGRESSION_COLUMNS = {"y_true": Y, "y_pred": Y + 1.3 * ERRORS, "baseline_pred": Y + ERRORS, "shop": np.arange(400) % 2}
COLUMNS_WITHOUT_BASELINE_SCORE = {"y_true": [0, 1], "y_score": [0.2, 0.8], "baseline_pred": [0, 1]}
NO_BASELINE = BaselineProvider()


def run_check(data, check, baseline=NO_BASELINE, **settings):
    model = read_keywords([check], settings, Path())
    return run_checks(model, run_model(model, data).evaluators, baseline)[0]


def run_update(data, check, baseline, *, accept):
    model = read_keywords([check], {"keep_predictions": True}, Path())
    evaluators = run_model(model, data).evaluators
    return adjust_for_update(run_checks(model, evaluators, baseline)[0], model, evaluators, baseline, accept=accept)


@pytest.mark.parametrize(
    "check",
    [
        "rmse <= dummy per shop",
        "rmse <= baseline per shop",
        "bias does not regress per shop",
        "mae does not regress per shop",
        # The summary has neither of these metrics, so only the check requests their sums.
        "huber(delta=2) <= baseline per shop",
        "huber(delta=2) does not regress per shop",
        "huber(delta=2) <= 0 per shop where y_true > 2",
        "msle <= dummy where y_pred > 0 and baseline_pred > 0",
    ],
)
def test_stream_gives_same_result_as_in_memory_input(check):
    expected = evaluate(REGRESSION_COLUMNS, check).result.checks[0]
    result = evaluate(iter([REGRESSION_COLUMNS]), check).result.checks[0]
    assert (result.status, result.limit) == (expected.status, pytest.approx(expected.limit))
    assert (result.message, result.interpretation) == (expected.message, expected.interpretation)


def test_undefined_metric_is_reported_before_missing_baseline():
    outcome = run_check(([0, 1], [1, 1]), "mape <= baseline")
    assert (outcome.status, outcome.is_baseline_missing, outcome.reason.code) == ("failed", False, "undefined_metric")
    assert outcome.reason.parameters["cause"].code == "zero_target"


def test_supplied_baseline_without_scores_does_not_fall_back_to_stored_value():
    outcome = run_check(COLUMNS_WITHOUT_BASELINE_SCORE, "roc_auc >= baseline", BaselineProvider({"roc_auc": 0.5}, None))
    assert (outcome.status, outcome.error.code) == ("error", "missing_role")
    assert outcome.error.parameters["role"] == "baseline_score"


def test_stored_predictions_without_scores_count_as_missing_baseline():
    baseline = BaselineProvider({"roc_auc": 0.5}, None, has_stored_predictions=True)
    outcome = run_check(COLUMNS_WITHOUT_BASELINE_SCORE, "roc_auc >= baseline", baseline)
    assert (outcome.status, outcome.is_baseline_missing, outcome.reason.code) == ("failed", True, "metric_not_stored")


@pytest.mark.parametrize("check", ["mae does not regress", "mae <= baseline per y_true"])
def test_check_on_baseline_rows_requires_keep_predictions(check):
    outcome = run_check(([1], [1]), check)
    assert (outcome.status, outcome.error.code) == ("error", "keep_predictions_required")


@pytest.mark.parametrize(
    ("stored_values", "check", "reason_code"),
    [
        ({}, "mae <= baseline", "metric_not_stored"),
        ({"mae": 9}, "mae <= baseline per y_true", "predictions_not_stored"),
    ],
)
def test_baseline_without_metric_or_predictions_fails(stored_values, check, reason_code):
    outcome = run_check(([1], [1]), check, BaselineProvider(stored_values, None), keep_predictions=True)
    assert (outcome.status, outcome.is_baseline_missing, outcome.reason.code) == ("failed", True, reason_code)


@pytest.mark.parametrize(("check", "min_row_count"), [("mae <= 1", 3), ("mae does not regress", 5)])
def test_too_small_segments_report_min_row_count(check, min_row_count):
    columns = {"y_true": [1, 2], "y_pred": [1, 2], "baseline_pred": [1, 2]}
    outcome = run_check(columns, f"{check} per y_true", min_rows=3)
    assert outcome.reason == Reason("segments_too_small", {"min_row_count": min_row_count})


@pytest.mark.parametrize("check", ["rmsle <= baseline", "rmsle does not regress"])
@pytest.mark.parametrize(("y_pred", "baseline_pred", "row_count"), [([-5, 1], [-5, -5], 1), ([1, 1], [-5, -5], 2)])
def test_undefined_reason_is_from_model_before_baseline(check, y_pred, baseline_pred, row_count):
    outcome = run_check({"y_true": [0, 0], "y_pred": y_pred, "baseline_pred": baseline_pred}, check)
    reason = outcome.scope_outcomes[0].get_undefined_reason(0)
    assert (reason.code, reason.parameters["row_count"]) == ("log_error_domain", row_count)


def test_dummy_limit_uses_dummy_value():
    assert run_check(([0, 4], [1, 3]), "mae <= dummy").scope_outcomes[0].thresholds == [2]


def test_min_rows_does_not_exclude_ungrouped_scope_of_anywhere():
    columns = {"y_true": [0] * 3, "y_pred": [9] * 3, "shop": list("aab")}
    outcome = run_check(columns, "mae <= 1 anywhere where shop = a", min_rows=5)
    assert (outcome.status, outcome.reason) == ("failed", None)
    assert run_check(columns, "mae <= 9 anywhere", min_rows=5).status == "passed"


@pytest.mark.parametrize(
    ("metric", "error", "stored_values", "accept", "expected"),
    [
        ("mae", 10.5, {"mae": 10}, False, ("skipped", "baseline_pending")),
        ("mae", 10.6, {"mae": 10}, False, ("failed", "worse_than_stored_value")),
        ("mae", 10.6, {"mae": 10}, True, ("skipped", "baseline_pending")),
        ("mae", 99, {}, False, ("skipped", "baseline_pending")),
        ("bias", 99, {"bias": 0.0}, False, ("skipped", "baseline_pending")),  # Its scale needs the baseline's rows.
    ],
)
def test_update_without_stored_predictions_compares_stored_value(metric, error, stored_values, accept, expected):
    baseline = BaselineProvider(stored_values, None)
    outcome = run_update(([0], [error]), f"{metric} does not regress", baseline, accept=accept)
    assert (outcome.status, outcome.reason.code) == expected


@pytest.mark.parametrize(
    ("check", "accept", "status"),
    [("mae <= baseline", True, "warned"), ("mae <= baseline", False, "failed"), ("mae <= 1", True, "failed")],
)
def test_accept_downgrades_only_baseline_checks(check, accept, status):
    outcome = run_update(([0], [2]), check, BaselineProvider({"mae": 1}, None), accept=accept)
    assert (outcome.status, outcome.is_accepted) == (status, status == "warned")
