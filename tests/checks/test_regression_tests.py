"""Each boundary of `does not regress`, from both sides. The targets are 0, so a prediction equals its error."""

import math

import numpy as np
import pytest
from scipy import stats

from pytest_modelquality import Predictions, evaluate, metric

BASELINE_ERROR = 10.0
JUST_BELOW, JUST_ABOVE = 0.999, 1.001


def run_check(
    y_pred, check="mae does not regress", baseline_pred=BASELINE_ERROR, y_true=0, weight=None, groups=None, **settings
):
    y_true, baseline_pred = (np.broadcast_to(values, len(y_pred)) for values in (y_true, baseline_pred))
    features = None if groups is None else {"g": groups}
    predictions = Predictions(y_true, y_pred, baseline_pred=baseline_pred, sample_weight=weight, features=features)
    return evaluate(predictions, check, **settings).result.checks[0]


def run_segment_check(
    y_pred, other_count=3, check="mae does not regress per g", other_error=BASELINE_ERROR, **settings
):
    """Run `check` with `y_pred` as segment 0, beside `other_count` other segments of 30 rows.

    Under `per`, those improve to no error, so that all rows together do not decide the status.
    """
    other_errors = np.full(other_count * 30, other_error)
    groups = np.append(np.zeros(len(y_pred), int), 1 + np.arange(len(other_errors)) // 30)
    baseline_pred = np.append(np.full(len(y_pred), BASELINE_ERROR), other_errors)
    other_pred = 0 * other_errors if " per " in check else other_errors
    return run_check(np.append(y_pred, other_pred), check, baseline_pred, groups=groups, **settings)


def make_uniform_increase(increase, row_count):
    """Return errors with the same relative `increase` in every row, which is significant at any level."""
    return np.full(row_count, BASELINE_ERROR * (1 + increase))


def make_single_row_increase(increase, row_count):
    """Return errors whose whole increase is in one row, which gives a t statistic of 1."""
    return np.append(np.full(row_count - 1, BASELINE_ERROR), BASELINE_ERROR * (1 + increase * row_count))


def make_errors_with_p_value(increase, row_count, p_value):
    """Return errors for which a one-sided paired t-test gives `p_value`."""
    z_scores = stats.zscore(np.arange(row_count) ** 4.0, ddof=1)
    standard_deviation = increase * math.sqrt(row_count) / stats.t.isf(p_value, row_count - 1)
    errors = BASELINE_ERROR * (1 + increase + z_scores * standard_deviation)
    assert errors.min() > 0
    test = stats.ttest_rel(errors, np.full(row_count, BASELINE_ERROR), alternative="greater")
    assert test.pvalue == pytest.approx(p_value)
    return errors


def list_labels(segments):
    return [segment.label for segment in segments.items]


@pytest.mark.parametrize(("settings", "margin"), [({}, 0.05), ({"margin": "1%"}, 0.01), ({"margin": "35%"}, 0.35)])
def test_significant_increase_fails_just_above_margin(settings, margin):
    result = run_check(make_uniform_increase(margin, 50), **settings)
    assert (result.status, result.limit) == ("passed", pytest.approx(BASELINE_ERROR * (1 + margin)))
    assert run_check(make_uniform_increase(margin * 1.000001, 50), **settings).status == "failed"


def test_zero_margin_allows_only_rounding_error():
    assert run_check(make_uniform_increase(1e-14, 50), margin=0).status == "passed"
    assert run_check(make_uniform_increase(1e-4, 50), margin=0).status == "failed"


@pytest.mark.parametrize(
    ("increase", "status"), [(0.05, "passed"), (0.0501, "warned"), (0.2, "warned"), (0.2001, "failed")]
)
@pytest.mark.parametrize("row_count", [1, 10, 1000])
def test_insignificant_increase_warns_until_it_is_large(row_count, increase, status):
    assert run_check(make_single_row_increase(increase, row_count)).status == status


def test_margin_above_large_increase_takes_precedence():
    assert run_check(make_single_row_increase(0.3, 100), margin="35%").status == "passed"
    assert run_check(make_single_row_increase(0.36, 100), margin="35%").status == "failed"


@pytest.mark.parametrize("row_count", [4, 12, 200])
def test_significance_is_paired_t_test_at_one_percent(row_count):
    assert run_check(make_errors_with_p_value(0.08, row_count, 0.0099)).status == "failed"
    assert run_check(make_errors_with_p_value(0.08, row_count, 0.0101)).status == "warned"


@pytest.mark.parametrize(("row_count", "margin"), [(30, 0.2), (300, 0.2), (29, 0.5), (5, 0.5)])
@pytest.mark.parametrize("extra_margin", [0, 0.1])
def test_segments_get_wider_margins(row_count, margin, extra_margin):
    assert (
        run_segment_check(make_uniform_increase(margin + extra_margin, row_count), margin=0.05 + extra_margin).status
        == "passed"
    )
    result = run_segment_check(
        make_uniform_increase((margin + extra_margin) * JUST_ABOVE, row_count), margin=0.05 + extra_margin
    )
    assert [(segment.label, segment.row_count) for segment in result.failed_segments.items] == [("g = 0", row_count)]
    assert result.limit == pytest.approx(BASELINE_ERROR * (1 + margin + extra_margin))


@pytest.mark.parametrize(
    ("row_count", "segment_count", "large_increase"),
    [(30, 4, 0.5), (30, 20, 0.5), (30, 400, 0.5 * math.sqrt(2)), (29, 4, 2), (29, 400, 2 * math.sqrt(2))],
)
def test_large_increase_threshold_grows_with_segment_count(row_count, segment_count, large_increase):
    assert (
        run_segment_check(make_single_row_increase(large_increase * JUST_BELOW, row_count), segment_count - 1).status
        != "failed"
    )
    assert (
        run_segment_check(make_single_row_increase(large_increase * JUST_ABOVE, row_count), segment_count - 1).status
        == "failed"
    )


@pytest.mark.parametrize("segment_count", [2, 4, 50])
def test_alpha_is_divided_by_segment_count(segment_count):
    assert (
        run_segment_check(make_errors_with_p_value(0.25, 30, 0.0099 / segment_count), segment_count - 1).status
        == "failed"
    )
    result = run_segment_check(make_errors_with_p_value(0.25, 30, 0.0101 / segment_count), segment_count - 1)
    assert (result.status, list_labels(result.inconclusive_segments)) == ("warned", ["g = 0"])


def test_small_segment_warns_only_above_noise_floor():
    assert run_segment_check(make_errors_with_p_value(0.6, 6, 0.49 / 10), 9).status == "warned"
    y_pred = make_errors_with_p_value(0.6, 6, 0.51 / 10)
    result = run_segment_check(y_pred, 9)
    assert result.status == "passed"
    assert result.limit == pytest.approx(BASELINE_ERROR + stats.t.isf(0.05, 5) * stats.sem(y_pred))
    assert run_segment_check(make_single_row_increase(0.3, 30), 9).status == "warned"


def test_large_increase_uses_overall_loss_when_segment_loss_is_lower():
    overall_error = (BASELINE_ERROR + 3 * 90) / 4
    assert (
        run_segment_check(
            make_single_row_increase(0.5 * overall_error / BASELINE_ERROR * JUST_BELOW, 30), other_error=90
        ).status
        == "warned"
    )
    assert (
        run_segment_check(
            make_single_row_increase(0.5 * overall_error / BASELINE_ERROR * JUST_ABOVE, 30), other_error=90
        ).status
        == "failed"
    )
    assert run_segment_check(make_uniform_increase(0.21, 30), other_error=90).status == "failed"


def test_custom_metric_scale_is_not_floored_at_overall_value():
    @metric(better="lower")
    def total_error(y_true, y_pred):
        return np.abs(y_pred - y_true).sum()

    assert (
        run_segment_check(make_single_row_increase(0.51, 30), 9, "total_error does not regress per g").status
        == "failed"
    )
    assert (
        run_segment_check(make_single_row_increase(0.49, 30), 9, "total_error does not regress per g").status
        == "warned"
    )


def test_squared_metric_squares_extra_margin():
    assert run_check(make_uniform_increase(1.051**0.5 - 1, 50), "mse does not regress").status == "failed"
    result = run_segment_check(make_uniform_increase(0.1, 30), check="mse does not regress per g")
    assert (result.status, result.limit) == ("passed", pytest.approx(BASELINE_ERROR**2 * (1.15**2 + 0.05)))


@pytest.mark.parametrize(
    ("row_count", "min_rows", "is_evaluated"), [(4, 1, False), (5, 1, True), (9, 10, False), (10, 10, True)]
)
def test_segments_below_min_rows_are_listed_as_unevaluated(row_count, min_rows, is_evaluated):
    result = run_segment_check(make_uniform_increase(9, row_count), min_rows=min_rows)
    assert result.status == ("failed" if is_evaluated else "passed")
    assert list_labels(result.unevaluated_segments) == ([] if is_evaluated else ["g = 0"])
    assert result.segment_count == 3 + is_evaluated


def test_check_without_evaluated_segments_fails():
    result = run_check(make_uniform_increase(0, 8), "mae does not regress per g", groups=np.arange(8) // 4)
    assert (result.status, result.reason_code) == ("failed", "segments_too_small")


@pytest.mark.parametrize(("row_count", "status"), [(90, "failed"), (89, "passed")])
def test_filter_with_half_of_rows_uses_overall_margin(row_count, status):
    assert (
        run_segment_check(make_uniform_increase(0.1, row_count), check="mae does not regress where g = 0").status
        == status
    )


@pytest.mark.parametrize("scope", ["per g", "anywhere"])
def test_check_with_segments_also_evaluates_all_rows(scope):
    y_pred, groups = make_uniform_increase(0.1, 120), np.arange(120) % 2
    result = run_check(y_pred, f"mae does not regress {scope}", groups=groups)
    assert (result.status, list_labels(result.failed_segments)) == ("failed", [""])  # The empty label is for all rows.


def test_anywhere_detects_segment_regression_within_overall_margin():
    assert run_segment_check(make_uniform_increase(0.3, 30), 9, "mae does not regress").status == "passed"
    result = run_segment_check(make_uniform_increase(0.3, 30), 9, "mae does not regress anywhere")
    assert list_labels(result.failed_segments) == ["g = 0"]


def test_weights_apply_to_change_and_standard_error():
    y_pred, is_worse = np.append(make_uniform_increase(0.1, 50), make_uniform_increase(-0.1, 50)), np.arange(100) < 50
    assert run_check(y_pred).status == "passed"
    assert run_check(y_pred, weight=np.where(is_worse, 9, 1)).status == "failed"
    assert run_check(y_pred, weight=np.where(is_worse, 9e-9, 1e-9)).status == "failed"
    # The same weighted change from one heavily weighted row has the standard error of that row.
    noisy_errors = np.append(make_uniform_increase(0.1, 1), BASELINE_ERROR + np.resize([-9, 9], 8))
    assert run_check(noisy_errors, weight=[8, *[1] * 8], margin="4%").status == "warned"
    assert run_check(make_single_row_increase(9, 50), weight=[*[1] * 49, 0]).status == "passed"


@pytest.mark.parametrize("check", ["mae does not regress", "mae does not regress per g"])
def test_perfect_baseline_allows_no_error(check):
    groups = np.arange(20) % 2
    assert run_check(np.zeros(20), check, baseline_pred=0, groups=groups).status == "passed"
    result = run_check(np.append(np.zeros(19), 1e-6), check, baseline_pred=0, groups=groups)
    assert (result.status, result.limit, result.baseline) == ("failed", 0, 0)


@pytest.mark.parametrize("scope", ["", "per g", "anywhere"])
@pytest.mark.parametrize(("side", "reason_code"), [("model", "undefined_metric"), ("baseline", "undefined_limit")])
def test_undefined_value_on_either_side_fails(scope, side, reason_code):
    valid_pred, invalid_pred = np.ones(20), np.append(np.ones(19), -5)
    y_pred, baseline_pred = (invalid_pred, valid_pred) if side == "model" else (valid_pred, invalid_pred)
    result = run_check(y_pred, f"rmsle does not regress {scope}", baseline_pred, groups=np.arange(20) % 2)
    assert (result.status, result.reason_code) == ("failed", reason_code)


def test_only_anywhere_skips_segment_with_undefined_baseline():
    y, groups = np.append(np.zeros(10), np.arange(10)), np.arange(20) // 10
    assert run_check(y + 1, "r2 does not regress per g", y + 1, y, groups=groups).status == "failed"
    result = run_check(y + 1, "r2 does not regress anywhere", y + 1, y, groups=groups)
    assert (result.status, list_labels(result.unevaluated_segments)) == ("passed", ["g = 0"])


def test_anywhere_fails_segment_with_constant_predictions():
    y = np.arange(200.0)
    result = run_check(np.where(y < 10, 5, y), "pearson does not regress anywhere", y, y, groups=y < 10)
    assert [(segment.row_count, segment.value) for segment in result.failed_segments.items if segment.label] == [
        (10, None)
    ]


def test_max_error_has_no_significance_test():
    assert run_check(make_uniform_increase(0.15, 100), "max_error does not regress").status == "warned"


def test_overall_margin_applies_although_most_weights_are_zero():
    assert run_check(make_uniform_increase(0.1, 100), weight=[1] * 40 + [0] * 60).status == "failed"


def test_standard_error_of_r2_is_compared_with_change_in_r2():
    y, errors = np.arange(200.0), np.resize([1.0, -1.0], 200)
    y_pred = y + errors + 6 * (y == 0)  # One row increases the loss by 11%.
    assert run_check(y_pred, "r2 does not regress", y + errors, y).status == "warned"


def test_low_r2_is_compared_on_its_errors():
    y = np.resize([1.0, -1.0], 200)
    assert run_check(0.03 * y, "r2 does not regress", 0.05 * y, y).status == "passed"


def test_anywhere_fails_classifier_segment_with_flipped_labels():
    y, is_flipped = np.arange(2000) % 2, np.arange(2000) < 20
    baseline_pred = np.where(np.arange(2000) >= 1500, 1 - y, y)
    y_pred = np.where(is_flipped, 1 - y, baseline_pred)
    assert (
        run_check(y_pred, "accuracy does not regress anywhere", baseline_pred, y, groups=is_flipped).status == "failed"
    )


@pytest.mark.parametrize(("run_count", "status"), [(1, "warned"), (3, "passed")])
def test_segment_with_several_runs_warns_only_above_noise_floor(run_count, status):
    y_pred, groups = np.append(make_single_row_increase(0.3, 30), np.full(270, BASELINE_ERROR)), np.arange(300) // 30
    baseline_pred = np.full(300, BASELINE_ERROR)
    runs = (
        Predictions(
            np.zeros(300),
            y_pred + index / 1000,
            baseline_pred=baseline_pred,
            features={"g": groups},
            run_id=np.full(300, index),
        )
        for index in range(run_count)
    )
    assert evaluate(runs, "mae does not regress per g").result.checks[0].status == status


@pytest.mark.parametrize(
    ("row_count", "baseline_error", "status"), [(29, 1, "passed"), (30, 1, "failed"), (10, BASELINE_ERROR, "failed")]
)
def test_rare_integer_value_has_margin_of_overall_loss(row_count, baseline_error, status):
    groups = np.append(np.full(row_count, 50), np.arange(2000) % 50)
    baseline_pred = np.where(groups == 50, baseline_error, BASELINE_ERROR)
    y_pred = np.where(groups == 50, 2, 1) * baseline_pred
    assert run_check(y_pred, "mae does not regress anywhere", baseline_pred, groups=groups).status == status


def test_integer_value_warns_only_above_noise_floor():
    y_pred = np.append(make_single_row_increase(0.3, 30), np.full(1470, BASELINE_ERROR))
    assert run_check(y_pred, "mae does not regress anywhere", groups=np.arange(1500) // 30).status == "passed"
