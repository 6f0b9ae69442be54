"""Checks with an operator, at and around their limits."""

import pytest

from pytest_modelquality import ModelQualityError, evaluate


def is_passed(check, error, baseline=None):
    columns = {"y_true": [0.0, 0.0], "y_pred": [error, error]}
    if baseline is not None:
        columns["baseline_pred"] = [baseline, baseline]
    return evaluate(columns, check).passed


@pytest.mark.parametrize(
    ("check", "error", "expected"),
    [
        ("mae <= 10", 10, True),
        ("mae < 10", 10, False),
        ("mae < 10", 10 - 1e-14, True),
        ("mae <= 10", 10 * (1 + 5e-13), True),
        ("mae <= 10", 10 * (1 + 2e-12), False),
        ("mae <= 1e-20", 2e-20, False),
        ("mae <= 0", 0, True),
        ("mae <= 0", 1e-300, False),
    ],
)
def test_fixed_limits(check, error, expected):
    assert is_passed(check, error) is expected


@pytest.mark.parametrize(
    ("check", "error", "baseline", "expected"),
    [
        ("mae <= baseline + 5%", 105, 100, True),
        ("mae <= baseline + 5%", 105.001, 100, False),
        ("mae <= baseline - 5", 95, 100, True),
        ("mae <= baseline - 5", 95.001, 100, False),
        ("mae <= baseline + 5%", 0, 0, True),
        ("mae <= baseline + 5%", 1, 0, False),
        ("mae < baseline", 100 - 1e-13, 100, False),
        ("mae < baseline", 99.999, 100, True),
        ("mae <= baseline - 0.3", 0, 0.1 + 0.2 - 1e-16, True),
    ],
)
def test_baseline_limits(check, error, baseline, expected):
    assert is_passed(check, error, baseline) is expected


def test_percent_offset_is_relative_to_baseline_magnitude():
    columns = {"y_true": [0, 2], "y_pred": [2.05, 4.05], "baseline_pred": [2, 4]}  # R² of -3.2025, from -3
    assert evaluate(columns, "r2 >= baseline - 7%").passed
    assert not evaluate(columns, "r2 >= baseline - 6%").passed


@pytest.mark.parametrize(
    ("bound", "expected"), [(">= 0.75", True), ("> 0.75", False), (">= 0.751", False), ("> 0.749", True)]
)
def test_lower_bounds(bound, expected):
    assert evaluate(([0, 1, 1, 0], [0, 1, 1, 1]), f"accuracy {bound}").passed is expected


def test_score_near_zero_has_rounding_tolerance_of_one():
    y = [0.1, 0.2, 0.7, 1.3]
    constant = y, [sum(y) / 4 + 1e-7] * 4  # R² is about -4e-14.
    assert evaluate(constant, "r2 >= 0").passed
    assert not evaluate(constant, "r2 > dummy").passed


def test_undefined_limit_fails():
    columns = {"y_true": [1, 2, 3], "y_pred": [1, 2, 3], "baseline_pred": [2, 2, 2]}
    for operator in (">=", ">"):
        (check,) = evaluate(columns, f"pearson {operator} baseline").result.checks
        assert (check.status, check.limit, check.reason_code) == ("failed", None, "undefined_limit")


SHOP_COLUMNS = {"y_true": [0] * 4, "y_pred": [1, 1, 1, 9], "shop": list("aaab")}


@pytest.mark.parametrize(
    ("check", "min_rows", "status", "unevaluated_labels"),
    [
        ("mae <= 5 per shop", 1, "failed", []),
        ("mae <= 5 per shop", 3, "passed", ["shop = b"]),
        ("mae <= 5 per shop", 4, "failed", ["shop = b", "shop = a"]),
        ("mae <= 5 where shop = a", 3, "passed", []),
        ("mae <= 5 where shop = a", 4, "failed", ["shop = a"]),
        ("mae <= 5 where shop = c", 1, "failed", []),
        ("mae <= 5", 9, "passed", []),
        ("mae <= 5 anywhere", 2, "passed", ["shop = b"]),
        ("mae <= 2 anywhere", 2, "failed", ["shop = b"]),
    ],
)
def test_min_rows_excludes_segments_and_empty_scope_fails(check, min_rows, status, unevaluated_labels):
    (result,) = evaluate(SHOP_COLUMNS, check, min_rows=min_rows).result.checks
    assert result.status == status
    assert [segment.label for segment in result.unevaluated_segments.items] == unevaluated_labels


def test_warn_downgrades_violations_but_not_errors():
    report = evaluate(SHOP_COLUMNS, warn=["mae <= 1", "mape <= 1%", "mae <= baseline", "mae <= 1 where shop = c"])
    assert report.passed
    assert {check["status"] for check in report.to_dict()["checks"]} == {"warned"}
    with pytest.raises(ModelQualityError) as error:
        evaluate(SHOP_COLUMNS, warn="mae <= 1 per shpo")
    assert (error.value.code, error.value.parameters["column"]) == ("unknown_column", "shpo")
