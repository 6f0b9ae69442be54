"""Work on all segments at once gives the results of each segment alone, and none is skipped for its size."""

import numpy as np
import pytest
from scipy import stats

from pytest_modelquality import evaluate
from pytest_modelquality.aggregation.grouping import sort_by_code
from pytest_modelquality.aggregation.requests import DUMMY
from pytest_modelquality.data.batch import BASELINE
from pytest_modelquality.inference.student_t import compute_t_critical, compute_t_criticals
from pytest_modelquality.metrics.groups import sort_matrix
from pytest_modelquality.metrics.kendall import compute_kendall_taus
from tests.metrics.examples import bind_metric, build_evaluator, take_rows


@pytest.mark.parametrize("role", [None, "sample_weight", "cluster_id"])
@pytest.mark.parametrize("key", ["median_ae", "spearman", "roc_auc", "average_precision"])
def test_paired_errors_equal_those_of_each_segment_alone(key, role):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(6).repeat([2, 9, 40, 40, 90, 5500]))
    signal, model, baseline = rng.normal(size=(3, len(groups))).round(2)
    if key in ("median_ae", "spearman"):
        task, data = "regression", {"y_true": signal, "y_pred": signal + model, "baseline_pred": signal + baseline}
    else:
        task, data = "classification", {"y_true": (signal > 0) * 1, "y_score": signal + model}
        data["baseline_score"] = signal + baseline
    if role:
        data[role] = rng.integers(1, 30, len(groups))

    def compute_errors(evaluator):
        is_defined = ~np.isnan(evaluator.compute(bind_metric(key)).values)
        estimate = evaluator.compute(bind_metric(key), relative_to=BASELINE, error_mask=is_defined)
        return np.array([estimate.standard_errors, estimate.degrees_of_freedom])

    expected = np.hstack(
        [compute_errors(build_evaluator(take_rows(data, groups == index), task)) for index in range(6)]
    )
    actual = compute_errors(build_evaluator(data | {"group": groups}, task, "group"))
    assert np.isfinite(expected[:, 2:]).all()
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


@pytest.mark.parametrize("shape", [(1, 9000), (300, 33)])
@pytest.mark.parametrize("extreme", [0.0, -0.0, 5e-324, np.inf, -np.inf])
def test_sort_matrix_orders_values_that_differ_in_their_last_bits(shape, extreme):
    rng = np.random.default_rng(0)
    values = rng.choice([-1.0, 1.0], shape) * (1 + rng.integers(0, 50, shape) * np.finfo(float).eps)
    values[:, 3:5] = extreme
    order, sorted_values = sort_matrix(values)
    np.testing.assert_array_equal(sorted_values, np.sort(values))
    np.testing.assert_array_equal(values.take(order), sorted_values)
    np.testing.assert_array_equal(np.sort(order), np.arange(values.size).reshape(shape))


@pytest.mark.parametrize("group_count", [1, 50, 32_767, 32_768, 70_000])
def test_sort_by_code_is_stable_across_blocks(group_count):
    codes = np.random.default_rng(0).integers(0, group_count, 140_000)
    order, offsets = sort_by_code(codes, group_count)
    np.testing.assert_array_equal(order, np.argsort(codes, kind="stable"))
    np.testing.assert_array_equal(np.diff(offsets), np.bincount(codes, minlength=group_count))


@pytest.mark.parametrize(("size", "value_count"), [(30, 4), (30, 10**9), (1024, 50), (1024, 10**9), (1025, 50)])
def test_kendall_taus_match_scipy(size, value_count):
    y, noise = np.random.default_rng(0).integers(0, value_count, (2, 3, size)).astype(float)
    expected = [stats.kendalltau(*group).statistic for group in zip(y, y + noise, strict=True)]
    np.testing.assert_allclose(compute_kendall_taus(y, y + noise), expected, rtol=1e-12)


def test_many_t_critical_values_match_single_ones():
    degrees = np.append(np.linspace(1, 40, 4000), np.inf)
    expected = [compute_t_critical(value, 1e-6) for value in degrees[::100].tolist()]
    np.testing.assert_allclose(compute_t_criticals(degrees, 1e-6)[::100], expected, rtol=1e-6)


@pytest.mark.parametrize("error", [0.1, 0.3, 0.7])
def test_rounding_of_a_large_segment_does_not_fail_an_exact_limit(error):
    shops = (np.arange(140_000) >= 139_000) * 1
    data = {"y_true": np.zeros(len(shops)), "y_pred": np.full(len(shops), error), "shop": shops}
    assert evaluate(data, f"mae <= {error} per shop", task="regression").passed


def test_note_names_passing_dummy_in_many_segments():
    y = np.random.default_rng(0).normal(size=10_000)
    report = evaluate({"y_true": y, "y_pred": y / 2, "shop": np.arange(len(y)) % 500}, "huber <= 10 per shop")
    assert "would pass every check too" in " ".join(str(report).split())


def test_lead_over_dummy_is_checked_in_many_groups():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=60_000)
    data = {"y_true": signal + 4 * rng.normal(size=len(signal)), "y_pred": 0 * signal, "baseline_pred": signal}
    (result,) = evaluate(
        data | {"shop": np.arange(len(signal)) % 1200}, "mean(rmse, by=shop) does not regress"
    ).result.checks
    assert result.status == "failed"
    assert "lead over the dummy" in result.summary


@pytest.mark.parametrize("is_weighted", [False, True])
def test_dummy_of_median_error_is_half_of_the_shortest_half(is_weighted):
    y = np.sort(-np.random.default_rng(0).exponential(size=40_001))  # The best window starts past the first block.
    data = {"y_true": y, "y_pred": y} | ({"sample_weight": np.ones(len(y))} if is_weighted else {})
    (actual,) = build_evaluator(data, "regression").compute(bind_metric("median_ae"), DUMMY).values
    assert actual == pytest.approx((y[20_000:] - y[:20_001]).min() / 2)
