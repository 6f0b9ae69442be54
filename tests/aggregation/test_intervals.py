"""Confidence intervals and their estimators, against SciPy, closed forms and simulated coverage."""

import math

import numpy as np
import pytest
from scipy import stats

from pytest_modelquality import Predictions, evaluate, metric
from pytest_modelquality.data.batch import ModelOutput
from pytest_modelquality.inference.jackknife import assign_buckets, compute_jackknife_error
from pytest_modelquality.inference.student_t import compute_t_critical
from pytest_modelquality.metrics import registry
from pytest_modelquality.metrics.definition import BoundMetric
from pytest_modelquality.metrics.terms import MetricInput

RANDOM = np.random.default_rng(0)
Y = RANDOM.uniform(50, 150, 40)
ERROR = RANDOM.normal(2, 8, 40)
T = stats.t.ppf(0.975, 39)


def get_interval(name, y, pred=None, **columns):
    entry = evaluate(Predictions(y, pred, **columns)).to_dict()["metrics"][name]
    return entry["low"], entry["high"]


def run_jackknife(statistic, values, is_builtin=True, rows_per_unit=1):
    """Treat each of `values` as a sampling unit that consists of `rows_per_unit` equal elements."""
    definition = registry.get_builtin("spearman").definition._replace(is_builtin=is_builtin)
    buckets = assign_buckets(BoundMetric(definition), [MetricInput(values, ModelOutput(values))])
    row_units = np.arange(len(values)).repeat(rows_per_unit)

    def evaluate_subsets(subsets):
        return np.array([statistic(values[row_units[row_indices]]) for row_indices in subsets])

    return compute_jackknife_error(evaluate_subsets, buckets, row_units)


def test_t_critical_value_matches_scipy():
    degrees = [0.1, 0.5, 1, 2, 2.9, 3, 4, 5.5, 10, 23, 29.999, 30, 299, 1e7, math.inf, *np.geomspace(1, 100, 200)]
    assert list(map(compute_t_critical, degrees)) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-7)


@pytest.mark.parametrize("alpha", [0.5, 0.25, 0.05, 0.01, 1e-4, 1e-8])
def test_t_critical_value_matches_scipy_for_paired_tests(alpha):
    degrees = [*np.geomspace(1, 1000, 300), 1e7, math.inf]
    actual = [compute_t_critical(value, alpha) for value in degrees]
    assert actual == pytest.approx(stats.t.isf(alpha, degrees), rel=1e-7)


@pytest.mark.parametrize("unit_count", [20, 40])
def test_jackknife_counts_sampling_units_and_not_rows(unit_count):
    values = ERROR[:unit_count]
    assert run_jackknife(np.mean, values, rows_per_unit=5) == pytest.approx(run_jackknife(np.mean, values))


def test_bias_has_t_interval():
    low, high = stats.ttest_1samp(ERROR, 0).confidence_interval()
    assert get_interval("bias", Y, Y + ERROR) == pytest.approx((low, high), rel=1e-5)
    assert get_interval("abs_bias", Y, Y - ERROR) == pytest.approx((low, high), rel=1e-5)
    assert get_interval("abs_bias", Y, Y + ERROR - low - 1) == pytest.approx((0, high - low - 1), rel=1e-5)


@pytest.mark.parametrize(("name", "terms"), [("mae", abs(ERROR)), ("mse", ERROR**2), ("mape", abs(ERROR) / Y)])
def test_mean_loss_has_log_scale_interval_with_tail_correction(name, terms):
    half_width = T * stats.sem(terms) / terms.mean()
    expected = terms.mean() * np.exp([-half_width, half_width + half_width**2])
    assert get_interval(name, Y, Y + ERROR) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("root", "square"), [("rmse", "mse"), ("rmsle", "msle")])
def test_root_metric_interval_is_root_of_squared_interval(root, square):
    assert get_interval(root, Y, Y + ERROR) == pytest.approx(np.sqrt(get_interval(square, Y, Y + ERROR)), rel=1e-6)


def test_r2_interval_uses_log_of_unexplained_fraction():
    residual, total = ERROR**2, (Y - Y.mean()) ** 2
    half_width = T * stats.sem(residual / residual.mean() - total / total.mean())
    expected = 1 - residual.sum() / total.sum() * np.exp(np.array([1, -1]) * (half_width + half_width**2 / 2))
    assert get_interval("r2", Y, Y + ERROR) == pytest.approx(expected, rel=1e-5)


def test_pearson_interval_uses_fisher_transform():
    u, v = stats.zscore(Y), stats.zscore(Y + ERROR)
    r = (u * v).mean()
    half_width = T * stats.sem(u * v - r * (u**2 + v**2) / 2) / (1 - r**2)
    expected = np.tanh(np.arctanh(r) + np.array([-1, 1]) * (half_width + half_width**2))
    assert get_interval("pearson", Y, Y + ERROR) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("true_positives", "positives"), [(0, 10), (1, 10), (7, 10), (10, 10), (450, 500)])
def test_proportions_have_wilson_interval(true_positives, positives):
    y, pred = (1 * (np.arange(positives + 30) < count) for count in (positives, true_positives))
    for name, true_negatives in (("recall", 0), ("accuracy", 30)):
        binomial_test = stats.binomtest(true_positives + true_negatives, positives + true_negatives)
        expected = binomial_test.proportion_ci(method="wilson")
        assert get_interval(name, y, pred, classes=[0, 1]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["mcc", "cohen_kappa", "f1", "roc_auc"])
def test_perfect_score_on_few_rows_has_nonzero_width_interval(name):
    y = np.arange(20) % 2
    low, high = get_interval(name, y, y_score=0.1 + 0.8 * y)
    assert 0.3 < low < 0.9
    assert high == 1


def test_constant_errors_give_zero_width_interval():
    y = np.arange(20.0)
    for name in ("mae", "rmse", "median_ae"):
        assert get_interval(name, y, y + np.resize([2, -2], 20)) == (2, 2)
    assert (get_interval("mae", y, y), get_interval("r2", y, y)) == ((0, 0), (1, 1))


def test_single_row_and_maximum_have_no_interval():
    assert get_interval("mae", [1], [3]) == get_interval("max_error", Y, Y + ERROR) == (None, None)


def test_intervals_are_in_range_and_contain_value():
    for row_count in (2, 3, 5):
        for name, entry in evaluate((Y[:row_count], (Y + ERROR**3)[:row_count])).to_dict()["metrics"].items():
            if entry["low"] is not None:
                assert entry["low"] <= entry["value"] <= entry["high"] < math.inf, name
                assert entry["low"] >= 0 or name in ("bias", "r2", "explained_variance", "pearson", "spearman")


@pytest.mark.parametrize("name", ["mae", "rmse", "r2", "pearson"])
def test_interval_is_invariant_to_order_batching_and_weight_scale(name):
    expected = get_interval(name, Y, Y + ERROR)
    assert get_interval(name, Y[::-1], (Y + ERROR)[::-1]) == pytest.approx(expected)
    assert get_interval(name, Y, Y + ERROR, sample_weight=np.full(40, 1000)) == pytest.approx(expected)
    entry = evaluate((Y[i : i + 7], (Y + ERROR)[i : i + 7]) for i in range(0, 40, 7)).to_dict()["metrics"][name]
    assert (entry["low"], entry["high"]) == pytest.approx(expected)


def test_weighted_mean_has_ratio_estimator_error():
    weight = np.linspace(0.1, 3, 40)
    mean = np.average(ERROR, weights=weight)
    half_width = T * stats.sem(weight * (ERROR - mean)) / weight.mean()
    assert get_interval("bias", Y, Y + ERROR, sample_weight=weight) == pytest.approx(
        (mean - half_width, mean + half_width), rel=1e-5
    )


def test_small_sample_uses_leave_one_out_jackknife():
    values = ERROR[:20]
    leave_one_out = np.array([np.delete(values, index).std() for index in range(20)])
    error, degrees_of_freedom = run_jackknife(np.std, values)
    assert error == pytest.approx(math.sqrt(19 * leave_one_out.var()))
    assert degrees_of_freedom == pytest.approx(min(19, 2 * 20 / (stats.kurtosis(leave_one_out, fisher=False) - 1)))


def test_variance_from_one_outlier_has_few_degrees_of_freedom():
    values = np.append(np.zeros(499), 100)
    assert 2 < run_jackknife(np.mean, values)[1] < 2.5


@pytest.mark.parametrize(("row_count", "is_builtin"), [(500, True), (50_000, True), (50_000, False)])
def test_jackknife_estimates_standard_error_of_sorted_rows(row_count, is_builtin):
    values = np.sort(np.random.default_rng(1).normal(size=row_count))
    assert run_jackknife(np.mean, values, is_builtin)[0] == pytest.approx(stats.sem(values), rel=0.35)


def test_custom_sum_has_standard_error_of_sum():
    @metric(better="lower")
    def sum_errors(y_true, y_pred):
        return (y_pred - y_true).sum()

    error = np.random.default_rng(2).normal(size=5000)
    result = evaluate((np.zeros(5000), error), "sum_errors <= 1e9").to_dict()["checks"][0]
    assert result["high"] - result["low"] == pytest.approx(2 * 1.96 * math.sqrt(5000), rel=0.35)


@pytest.mark.parametrize("row_count", [30, 300])
def test_coverage_with_normal_errors(row_count):
    true_values = {
        "mae": 6 * math.sqrt(2 / math.pi),
        "rmse": 6,
        "median_ae": 6 * stats.norm.ppf(0.75),
        "r2": 1 - 6**2 / 15**2,
        "pearson": 15 / math.hypot(15, 6),
        "spearman": 6 / math.pi * math.asin(15 / math.hypot(15, 6) / 2),
    }
    random, covered_counts = np.random.default_rng(row_count), dict.fromkeys(true_values, 0)
    for _ in range(200):
        y = random.normal(100, 15, row_count)
        entries = evaluate((y, y + random.normal(0, 6, row_count))).to_dict()["metrics"]
        for name, value in true_values.items():
            covered_counts[name] += entries[name]["low"] <= value <= entries[name]["high"]
    assert all(180 <= count < 200 for count in covered_counts.values()), covered_counts


def test_coverage_of_auc():
    random, y, covered_count = np.random.default_rng(0), np.arange(200) % 4 == 0, 0
    for _ in range(150):
        entry = evaluate(Predictions(y, y_score=random.normal(size=200) + 1.5 * y)).to_dict()["metrics"]["roc_auc"]
        covered_count += entry["low"] <= stats.norm.cdf(1.5 / math.sqrt(2)) <= entry["high"]
    assert 135 <= covered_count < 150


def get_custom_interval(function, y_true, y_pred):
    metric(better="higher", name="custom")(function)
    result = evaluate(Predictions(y_true, y_pred), "custom >= -1e9").to_dict()["checks"][0]
    return result["low"], result["high"]


def compute_accuracy(y_true, y_pred):
    return np.mean(y_true == y_pred)


@pytest.mark.parametrize("row_count", [2, 3, 4])
def test_under_five_rows_only_class_counts_have_intervals(row_count):
    y = np.arange(row_count) % 2
    assert get_interval("log_loss", y, y_score=np.linspace(0.01, 0.6, row_count)) == (None, None)
    assert get_interval("mae", Y[:row_count], (Y + ERROR)[:row_count]) == (None, None)
    expected = stats.binomtest(row_count, row_count).proportion_ci(method="wilson")
    assert get_interval("accuracy", y, y, classes=[0, 1]) == pytest.approx(expected)


def test_probability_losses_are_bounded_by_their_worst_value():
    y, score = [0, 1] * 5, [0.01, 0.99] * 4 + [0.01, 0.001]
    assert get_interval("log_loss", y, y_score=score)[1] == pytest.approx(52 * math.log(2))
    assert get_interval("brier", y, y_score=score)[1] == 1
    assert get_interval("brier", [0, 1, 2] * 3, y_score=np.eye(3)[[0, 1, 2, 0, 1, 2, 0, 1, 0]])[1] == 2


@pytest.mark.parametrize("name", ["log_loss", "brier", "ece"])
def test_probability_losses_need_five_minority_rows_for_an_interval(name):
    score = np.linspace(0.01, 0.05, 30)
    for minority_count in (0, 4, 5):
        interval = get_interval(name, 1 * (np.arange(30) < minority_count), y_score=score, classes=[0, 1])
        assert (interval == (None, None)) == (minority_count < 5)
    report = evaluate(Predictions(np.arange(30) % 2, y_score=score), f"{name} <= 0.9 where y_true = 0")
    result = report.to_dict()["checks"][0]
    assert result["low"] < result["value"] < result["high"]


@pytest.mark.parametrize(("row_count", "error_count"), [(8, 1), (20, 1), (100, 2), (1000, 3), (100, 98)])
@pytest.mark.parametrize("scale", [1, 100, -1])
def test_custom_proportion_stays_in_range(row_count, error_count, scale):
    y = np.arange(row_count) % 2
    pred = np.where(np.arange(row_count) < error_count, 1 - y, y)
    interval = get_custom_interval(lambda y_true, y_pred: scale * compute_accuracy(y_true, y_pred), y, pred)
    low, high = sorted(np.divide(interval, scale))
    wilson = stats.binomtest(row_count - error_count, row_count).proportion_ci(method="wilson")
    assert 0 <= low <= wilson.low + 0.01
    assert wilson.high - 0.01 <= high <= 1


def test_perfect_custom_proportion_has_no_interval():
    y = np.arange(30) % 2
    assert get_custom_interval(compute_accuracy, y, y) == (None, None)


@pytest.mark.parametrize("mean", [0.1, 0.9, -0.9, 99.9])
def test_unbounded_custom_metric_keeps_its_t_interval(mean):
    errors = ERROR[:20] - ERROR[:20].mean() + mean
    low, high = get_custom_interval(lambda y_true, y_pred: np.mean(y_pred - y_true), Y[:20], Y[:20] + errors)
    assert (low, high) == pytest.approx(stats.ttest_1samp(errors, 0).confidence_interval(), abs=0.3)
    assert (low + high) / 2 == pytest.approx(mean)


def test_custom_count_is_positive_and_not_capped_at_one():
    y = np.arange(100) % 2
    low, high = get_custom_interval(lambda y_true, y_pred: np.sum(y_true != y_pred) * 0.9, y, np.append(1, y[1:]))
    assert 0 < low < 0.9 < 4 < high


@pytest.mark.parametrize(("row_count", "shift"), [(50, 0), (1000, 0), (1000, 0.1)])
def test_coverage_of_ece(row_count, shift):
    random, covered_count = np.random.default_rng(0), 0
    for _ in range(100):
        score = random.uniform(0, 0.9, row_count)
        low, high = get_interval("ece", random.random(row_count) < score + shift, y_score=score)
        covered_count += low <= shift <= high
    assert covered_count >= 92
    assert low > 0 or not shift


@pytest.mark.parametrize("bias", [0, 0.2])
def test_coverage_of_abs_bias(bias):
    random = np.random.default_rng(0)
    intervals = [get_interval("abs_bias", Y, Y + random.normal(bias, 1, len(Y))) for _ in range(100)]
    assert sum(low <= bias <= high for low, high in intervals) >= 90
