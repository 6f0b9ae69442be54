"""A check's own margin, and the margin of a custom score from 0 to 1."""

import math
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from pytest_modelquality import metric
from pytest_modelquality.checks.margins import compute_allowed_increase, is_over_margin
from pytest_modelquality.config.keywords import read_keywords
from tests.helpers import run_check, split_into_batches

ROW_INDICES = np.arange(1000)


def parse_check(text):
    return read_keywords([text], {}, Path()).checks[0]


def make_error_columns(errors, segment_row_count=30):
    """Return columns whose baseline has an error of 10 in every row. Shop 1 has the first rows."""
    return {
        "y_true": np.zeros(1000),
        "y_pred": np.full(1000, errors, float),
        "baseline_pred": np.full(1000, 10.0),
        "shop": 1 * (segment_row_count > ROW_INDICES),
    }


@pytest.mark.parametrize("convert", [dict, split_into_batches])
@pytest.mark.parametrize(("margin", "limit"), [("0.1", 10.1), ("4", 14), ("1%", 10.1), ("40%", 14), ("0", 10)])
@pytest.mark.parametrize("name", ["mae", "bias"])
def test_own_margin_replaces_model_margin(convert, name, margin, limit):
    check = f"{name} does not regress by more than {margin}"
    result = run_check(convert(make_error_columns(limit)), check, margin="20%")
    assert (result.status, result.limit) == ("passed", pytest.approx(limit))
    assert run_check(convert(make_error_columns(limit + 1e-4)), check, margin="20%").status == "failed"


@pytest.mark.parametrize("convert", [dict, split_into_batches])
@pytest.mark.parametrize("scope", ["per shop", "anywhere", "where shop = 1"])
@pytest.mark.parametrize("margin", ["0.1", "1%"])
@pytest.mark.parametrize(("row_count", "limit"), [(30, 11.6), (10, 14.6)])
def test_segments_add_their_allowance_to_own_margin(convert, scope, margin, row_count, limit):
    def run_with_segment_error(error):
        columns = make_error_columns(np.where(row_count > ROW_INDICES, error, 10), row_count)
        return run_check(convert(columns), f"mae does not regress by more than {margin} {scope}")

    assert run_with_segment_error(limit).status == "passed"
    result = run_with_segment_error(limit + 1e-4)
    assert (result.status, result.limit) == ("failed", pytest.approx(limit))


def test_insignificant_increase_over_own_margin_warns():
    columns = make_error_columns(10 + 200 * (ROW_INDICES == 0))
    assert run_check(columns, "mae does not regress by more than 0.1").status == "warned"


@pytest.mark.parametrize(
    ("name", "reference"), [("r2", metrics.r2_score), ("pearson", lambda y, pred: np.corrcoef(y, pred)[0, 1])]
)
def test_absolute_margin_is_in_metric_units(name, reference):
    y, noise = np.random.default_rng(0).normal(size=(2, 1000))
    columns = {"y_true": y, "y_pred": y + 0.3 * noise, "baseline_pred": y + 0.3 * noise}
    result = run_check(columns, f"{name} does not regress by more than 0.005")
    assert result.limit == pytest.approx(reference(y, y + 0.3 * noise) - 0.005)


def test_rule_states_absolute_margin():
    assert run_check(make_error_columns(10), "mae does not regress by more than 0.1 per shop").rule == (
        "Rule: The model fails if it is over 0.1 worse with p < 0.01, or over both that and 20% worse. A segment fails "
        "if it is over 0.1 + 15% worse with adjusted p < 0.01, or over both that and 50% worse. The tolerance is wider "
        "for a low baseline loss, and under 30 rows (0.1 + 45% and 200%)."
    )


@pytest.fixture
def hit_rate():
    @metric(better="higher")
    def hit_rate(y_true, y_pred):
        return np.mean(np.abs(y_true - y_pred) < 0.5)


@pytest.mark.usefixtures("hit_rate")
@pytest.mark.parametrize(
    ("check", "reference_value", "scale_value", "expected"),
    [
        ("mae does not regress", 10, None, 0.5),
        ("mae <= baseline", 10, None, 0.5),
        ("mae does not regress by more than 2", 10, None, 2),
        ("mae does not regress by more than 2%", 10, None, 0.2),
        ("r2 does not regress by more than 0.09", 0.84, None, 0.5 - 0.4),
        ("accuracy does not regress", 0.9, None, 0.005),
        ("hit_rate does not regress", 0.9, None, 0.005),
        ("hit_rate does not regress", 90, None, 4.5),
        ("bias does not regress", 1, 10, 0.5),
        ("bias does not regress by more than 2", 1, None, 2),
        ("bias does not regress", 1, None, math.nan),
    ],
)
def test_allowed_increase(check, reference_value, scale_value, expected):
    allowed_increase = compute_allowed_increase(parse_check(check), 0.05, reference_value, scale_value)
    assert allowed_increase == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(("value", "expected"), [(0.895, False), (0.8949, True), (1, False), (math.nan, False)])
def test_is_over_margin_allows_rounding(value, expected):
    assert is_over_margin(parse_check("accuracy does not regress"), 0.05, value, 0.9) is expected


def make_label_columns(is_wrong, is_baseline_wrong):
    y = ROW_INDICES % 2
    return {"y_true": y, "y_pred": y ^ is_wrong, "baseline_pred": y ^ is_baseline_wrong, "shop": ROW_INDICES // 100}


@pytest.mark.usefixtures("hit_rate")
@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("convert", [dict, split_into_batches])
@pytest.mark.parametrize("scope", ["", "per shop"])
@pytest.mark.parametrize(
    ("baseline_error_count", "error_count", "status"),
    [(10, 55, "failed"), (2, 3, "warned"), (0, 1, "warned"), (100, 104, "passed"), (10, 5, "passed")],
)
def test_custom_score_is_guarded_as_accuracy(task, convert, scope, baseline_error_count, error_count, status):
    ranks = np.random.default_rng(0).permutation(1000)
    columns = make_label_columns(ranks < error_count, ranks < baseline_error_count)
    expected = run_check(columns, f"accuracy does not regress {scope}")
    result = run_check(convert(columns), f"hit_rate does not regress {scope}", task=task)
    assert result.status == expected.status == status
    if not scope:
        assert (result.limit, result.change.difference) == pytest.approx((expected.limit, expected.change.difference))
        # An improvement is worded by its p-value, which is McNemar's for one metric and the jackknife's for the other.
        assert result.summary == expected.summary or error_count < baseline_error_count


def test_custom_regression_score_that_collapses_through_one_row_fails():
    @metric(better="higher")
    def fit_score(y_true, y_pred):
        return metrics.r2_score(y_true, y_pred)

    y = np.sin(ROW_INDICES)
    columns = {"y_true": y, "y_pred": 0.9 * y + 100 * (ROW_INDICES == 0), "baseline_pred": 0.9 * y}
    assert run_check(columns, "fit_score does not regress").status == "failed"


def test_segment_value_below_one_does_not_bound_total():
    @metric(better="higher")
    def total_profit(y_pred):
        return y_pred.sum()

    baseline_pred = np.full(1000, 0.0099)  # 0.99 per shop.
    columns = {"y_true": baseline_pred, "y_pred": 0.97 * baseline_pred, "baseline_pred": baseline_pred}
    assert (
        run_check(columns | {"shop": ROW_INDICES // 100}, "total_profit does not regress per shop").status == "passed"
    )
