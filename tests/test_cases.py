"""Small inputs on which tools of this kind are known to go wrong. The expected values are from exact arithmetic."""

from fractions import Fraction
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from pytest_modelquality import Predictions, evaluate
from tests.data.helpers import expect_error


def approx_tightly(value):
    return pytest.approx(value, rel=1e-14, abs=0)


def run_check(data, check, **settings):
    return evaluate(data, check, **settings).to_dict()["checks"][0]


def test_house_price_example_gives_exact_metrics():
    prices = [150_000, 200_000, 300_000, 100_000, 180_000], [145_000, 210_000, 295_000, 110_000, 175_000]
    metrics = evaluate(prices).metrics
    assert (metrics["mse"], metrics["mae"]) == (55_000_000, 7000)
    assert metrics["r2"] == approx_tightly(float(1 - Fraction(275, 21_920)))
    assert "7% of the lowest (100,000), 2.3% of the highest (300,000)" in run_check(prices, "mae <= 5000")["reading"]


class TestRegression:
    def test_int32_does_not_wrap(self):
        data = np.array([250_000, 400_000], np.int32), np.array([180_000, 490_000], np.int32)
        assert evaluate(data).metrics["mse"] == 6.5e9

    def test_unsigned_and_half_precision_do_not_wrap_or_round(self):
        assert evaluate((np.array([200], np.uint8), np.array([100], np.uint8))).metrics["bias"] == -100
        assert evaluate((np.array([0], np.float16), np.array([1000], np.float16))).metrics["mse"] == 1e6

    def test_column_vector_is_not_broadcast(self):
        assert evaluate(([1, 2, 3], [[1], [2], [3]])).metrics["mse"] == 0

    def test_one_prediction_is_not_broadcast(self):
        with expect_error("length_mismatch", column="y_pred", row_count=1, expected_row_count=3):
            evaluate(([1, 2, 3], [2]), "mse <= 1")

    def test_r2_of_a_constant_target_is_undefined(self):
        report = evaluate(([5, 5, 5], [5, 5, 5]), "r2 >= 0")
        (check,) = report.to_dict()["checks"]
        assert (check["status"], check["value"]) == ("failed", None)
        with expect_error("constant_column", role="y_true") as raised:
            report.metrics["r2"]
        assert raised.value.summary == f"r2 is undefined: {check['reason']}"

    @pytest.mark.parametrize(
        ("data", "name", "code", "example"),
        [
            (([0, 10, 20], [1, 10, 20]), "mape", "zero_target", (0, 0)),
            (([4, 9, 2], [4, -3, 2]), "rmsle", "log_error_domain", (1, -3)),
        ],
    )
    def test_domain_violation_names_row_and_fails_only_its_check(self, data, name, code, example):
        report = evaluate(data, f"{name} <= 90%", "mae <= 5")
        assert [check["status"] for check in report.to_dict()["checks"]] == ["failed", "passed"]
        with expect_error(code, row_count=1, examples=(example,)):
            report.metrics[name]

    def test_undefined_mape_suggests_wape(self):
        assert "wape" in run_check(([0, 10], [1, 10]), "mape <= 90%")["reason"]

    @pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1, -4e15), (1e300, 0), (1e-300, 0)])
    def test_r2_is_invariant_to_scale_and_offset(self, scale, offset):
        y_true, y_pred = np.array([[1, 2, 3, 4], [2, 1, 4, 3]]) * scale + offset
        assert evaluate((y_true, y_pred)).metrics["r2"] == approx_tightly(0.2)

    def test_log_cosh_does_not_overflow(self):
        assert evaluate(([0, 0], [10_000, 0])).metrics["log_cosh"] == approx_tightly(4999.65342640972)

    def test_huber_smooth_l1_and_epsilon_insensitive_differ(self):
        metrics = evaluate(([0, 0], [1, 5])).metrics
        keys = "huber(delta=2)", "smooth_l1(beta=2)", "epsilon_insensitive(epsilon=2)"
        assert [metrics[key] for key in keys] == [4.25, 2.125, 1.5]

    def test_high_quantile_loss_penalizes_underprediction(self):
        assert evaluate(([10, 10], [6, 11])).metrics["quantile_loss(q=0.9)"] == approx_tightly(1.85)

    def test_rank_correlations_with_ties(self):
        metrics = evaluate(([1, 2, 3, 4, 5], [7, 7, 7, 9, 9])).metrics
        assert [metrics["spearman"], metrics["kendall"]] == approx_tightly([0.8660254037844386, 0.7745966692414834])

    def test_reordered_index_is_rejected(self):
        with expect_error("reordered_index"):
            evaluate((pd.Series([1, 2, 3], index=[2, 0, 1]), pd.Series([1, 2, 3])), "mae <= 1")

    def test_other_labels_against_a_default_index_pair_by_position(self):
        assert evaluate((pd.Series([1, 2, 3], index=[17, 4, 9]), pd.Series([1, 2, 3]))).metrics["mae"] == 0

    def test_constant_errors_give_zero_width_interval(self):
        y = np.arange(20.0)
        assert evaluate((y, y + np.tile([2, -2], 10))).to_dict()["metrics"]["mae"] == {"value": 2, "low": 2, "high": 2}


class TestClassification:
    def test_score_columns_follow_the_given_classes(self):
        data = Predictions(["spam", "ham"], y_score=[[0.9, 0.1], [0.2, 0.8]], classes=["spam", "ham"])
        assert evaluate(data).metrics["log_loss"] == approx_tightly(0.16425203348601803)

    def test_scores_that_do_not_sum_to_one_have_no_log_loss(self):
        report = evaluate(Predictions([0, 1], y_score=[[0.9, 0.1], [0.05, 0.05]]), "log_loss <= 10")
        assert not report.passed
        with expect_error("not_probabilities", examples=((1, 0.1),)):
            report.metrics["log_loss"]

    def test_single_class_segment_has_log_loss_but_no_roc_auc(self):
        data = {"y_true": [1, 1, 0, 1], "y_score": [0.2, 0.4, 0.1, 0.9], "shop": ["a", "a", "b", "b"]}
        assert run_check(data, "log_loss <= 5 where shop = a")["value"] == approx_tightly(1.2628643221541277)
        (failed,) = run_check(data, "roc_auc >= 0.5 per shop")["failed_segments"]
        assert (failed["segment"], failed["value"]) == ("shop = a", None)
        assert "every row is of class 1" in failed["remark"]

    def test_auc_with_ties_in_any_row_order(self):
        y, score = np.array([0, 1, 0, 1]), np.array([0.3, 0.3, 0.3, 0.8])
        orders = map(list, permutations(range(4)))
        assert {evaluate(Predictions(y[order], y_score=score[order])).metrics["roc_auc"] for order in orders} == {0.75}

    def test_precision_is_undefined_without_predicted_positives(self):
        report = evaluate(([1, 1, 0, 0], [0, 0, 0, 0]), "precision >= 0")
        assert (report.passed, report.metrics["f1"]) == (False, 0)
        with expect_error("class_never_predicted", class_label="1"):
            report.metrics["precision"]

    def test_integer_and_text_labels_are_rejected(self):
        with expect_error("label_type_mismatch", types=("int", "str")):
            evaluate(([1, 0, 1], ["1", "0", "1"]), "accuracy >= 0")

    def test_scores_in_y_pred_are_rejected(self):
        with expect_error("fractional_labels", column="y_pred"):
            evaluate(([0, 1, 1], [0.1, 0.6, 0.8]), "f1 >= 0")

    def test_positive_class_is_required_for_text_labels(self):
        with expect_error("positive_class_required", classes=("fraud", "ok")):
            evaluate((["fraud", "ok"], ["fraud", "ok"]), "f1 >= 0")


class TestCheckOutcomes:
    def test_report_without_checks_does_not_pass(self):
        report = evaluate(([1], [1]))
        assert report.to_dict()["passed"] is None
        with expect_error("no_checks"):
            bool(report)

    def test_misspelled_key_is_rejected(self):
        with expect_error("unknown_key", key="check") as raised:
            evaluate(([1], [2]), check=["mae <= 0"])
        assert "checks" in raised.value.summary

    def test_nan_prediction_is_rejected(self):
        with expect_error("missing_values", column="y_pred"):
            evaluate(([1, 2], [1, np.nan]), "mae <= 1")

    @pytest.mark.parametrize("limit", ["nan", "inf", "1e999"])
    def test_non_finite_limit_is_rejected(self, limit):
        with expect_error("invalid_number"):
            evaluate(([1], [1]), f"mae <= {limit}")

    @pytest.mark.parametrize("check", ["mae <= 0", "mae <= baseline + 5%", "mae does not regress"])
    @pytest.mark.parametrize(("error", "status"), [(1, "failed"), (0, "passed")])
    def test_zero_is_valid_as_limit_and_baseline(self, check, error, status):
        y = np.arange(1.0, 11)
        report = evaluate(Predictions(y, y + error, baseline_pred=y), check)
        assert report.to_dict()["checks"][0]["status"] == status
        assert "inf" not in str(report).split()

    def test_small_violation_is_visible_in_report(self):
        report = evaluate(([0], [10_000.004]), "mae <= 10000")
        assert not report.passed
        assert "10,000.004" in str(report)

    def test_rounding_error_is_not_a_violation(self):
        assert evaluate(([1, 2, 3], [1, 2, 3]), "pearson >= 1").passed

    def test_missing_values_form_a_segment(self):
        data = {"y_true": [1, 1, 1, 1], "y_pred": [1, 1, 1, 99], "region": ["a", "a", "b", None]}
        failed = run_check(data, "mae <= 50 per region")["failed_segments"]
        assert [(segment["segment"], segment["value"]) for segment in failed] == [("region is missing", 98)]

    def test_text_resembling_booleans_or_numbers_matches_literally(self):
        data = {"y_true": ["no", "no", "yes"], "y_pred": ["no", "yes", "yes"], "country": ["NO", "SE", "NO"]}
        assert evaluate(data, positive="no").metrics["recall"] == 0.5
        assert run_check(data, "accuracy >= 0 where country = NO")["value"] == 1
        assert evaluate((["010", "10", "8"], ["010", "8", "10"])).metrics["recall(class=010)"] == 1
