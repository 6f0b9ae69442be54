"""Standard errors, intervals and paired tests with `cluster_id`, on synthetic data."""

import math

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sklearn_metrics

from pytest_modelquality import evaluate, metric
from pytest_modelquality.aggregation import clustered_confusion, loading
from pytest_modelquality.aggregation.evaluator_set import EvaluatorSet
from pytest_modelquality.config.checks import Scope
from pytest_modelquality.data.batch import BASELINE
from pytest_modelquality.data.label_resolution import resolve_labels
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch
from pytest_modelquality.io.batching import MIN_BATCH_ROWS
from tests.metrics.examples import approx, bind_metric, take_rows
from tests.metrics.references import METRIC_KEYS

TASKS = ("regression", "binary", "multiclass")
COLUMNS = {"cluster_id": "customer"}


@pytest.fixture(autouse=True)
def _register_metric():
    @metric(better="lower")
    def compute_mean_miss(y_true, y_pred, sample_weight):
        return np.average(np.abs(y_true - y_pred), weights=sample_weight)


def make_panel(task, is_weighted=False, cluster_count=40, mean_size=6):
    """Return shuffled rows in clusters of unequal sizes. Each cluster has rows in both values of `group`."""
    rng = np.random.default_rng(cluster_count)
    customer = rng.permutation(np.arange(cluster_count).repeat(rng.integers(2, 2 * mean_size - 1, cluster_count)))

    def draw_normal(*shape):
        return rng.normal(size=(cluster_count, *shape))[customer] + rng.normal(size=(len(customer), *shape))

    if task == "regression":
        y = 20 + 2 * draw_normal()
        data = {"y_true": y, "y_pred": y + draw_normal(), "baseline_pred": y + draw_normal()}
    else:
        class_count = 2 if task == "binary" else 4
        logits = draw_normal(class_count)
        data = {"y_true": logits.argmax(axis=1)}
        for prefix in ("y", "baseline"):
            score = np.exp(logits + draw_normal(class_count))
            score /= score.sum(axis=1, keepdims=True)
            data |= {
                f"{prefix}_pred": score.argmax(axis=1),
                f"{prefix}_score": score[:, 1] if task == "binary" else score,
            }
    if is_weighted:
        data["sample_weight"] = rng.lognormal(0, 0.5, len(customer))
    return data | {"customer": customer, "group": rng.integers(2, size=len(customer))}


def build_evaluator(data, *group_columns):
    task = "classification" if "y_score" in data else "regression"
    options = InputOptions({"cluster_id": ("customer",)} if "customer" in data else {}, task)
    return EvaluatorSet(resolve_labels(read_batch(data, options), options), {})[Scope(per=group_columns)]


def compute_error(data, key, **settings):
    return build_evaluator(data).compute(bind_metric(key), error_mask=np.array([True]), **settings).errors[0]


def run_paired_test(data, key):
    test = build_evaluator(data).run_paired_test(bind_metric(key), np.array([True]))
    return test.standard_errors[0], test.degrees_of_freedom[0]


def list_keys(data):
    return [*METRIC_KEYS["classification" if "y_score" in data else "regression"], "compute_mean_miss"]


def compute_statistics(data, keys, *group_columns):
    """Return, by metric, a matrix of each segment's interval and paired test."""
    evaluator, statistics = build_evaluator(data, *group_columns), {}
    for key in keys:
        bound_metric = bind_metric(key)
        segment_mask = np.isfinite(evaluator.compute(bound_metric, relative_to=BASELINE).values)
        intervals = evaluator.compute_intervals(bound_metric, np.flatnonzero(segment_mask).tolist())
        bounds = np.reshape([interval or (np.nan, np.nan) for interval in intervals], (-1, 2))
        test = np.column_stack(evaluator.run_paired_test(bound_metric, segment_mask))
        statistics[key] = np.hstack([bounds, test[segment_mask]])
    return statistics


def assert_same_statistics(statistics, expected):
    assert sum(np.isfinite(matrix[:, :3]).all() and len(matrix) > 0 for matrix in expected.values()) > len(expected) / 2
    for key, matrix in expected.items():
        assert statistics[key] == approx(matrix, rel=1e-6, abs=1e-9), key


def compute_ratio_error(numerators, denominators, clusters):
    """Return the textbook cluster-robust standard error of a ratio of two sums."""
    residuals = np.bincount(clusters, numerators - numerators.sum() / denominators.sum() * denominators)
    return math.sqrt(len(residuals) / (len(residuals) - 1) * np.square(residuals).sum()) / denominators.sum()


@pytest.mark.parametrize("is_weighted", [False, True])
def test_moment_errors_match_closed_form(is_weighted):
    data = make_panel("regression", is_weighted)
    y, clusters, weight = data["y_true"], data["customer"], data.get("sample_weight", np.ones(len(data["y_true"])))
    errors, baseline_errors = np.abs(data["y_pred"] - y), np.abs(data["baseline_pred"] - y)
    assert compute_error(data, "mae")[:2] == approx((compute_ratio_error(weight * errors, weight, clusters), 39), 1e-7)
    squared_deviations = (y - np.average(y, weights=weight)) ** 2
    expected = compute_ratio_error(weight * errors**2, weight * squared_deviations, clusters)
    assert compute_error(data, "r2")[:2] == approx((expected, 39), 1e-7)
    expected = compute_ratio_error(weight * (errors - baseline_errors), weight, clusters)
    assert run_paired_test(data, "mae") == approx((expected, 39), 1e-7)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_count_errors_match_closed_form(is_weighted):
    data = make_panel("binary", is_weighted)
    y, pred, clusters = data["y_true"], data["y_pred"], data["customer"]
    weight = data.get("sample_weight", np.ones(len(y)))
    expected = compute_ratio_error(weight * y * pred, weight * pred, clusters)
    assert compute_error(data, "precision")[:2] == approx((expected, 39), 1e-7)
    gains = weight * (y == pred) - weight * (y == data["baseline_pred"])
    expected = compute_ratio_error(gains, weight, clusters)
    assert compute_error(data, "accuracy", relative_to=BASELINE)[:2] == approx((expected, 39), 1e-7)
    # The exact standard deviation over all ways to swap the two models' predictions by cluster.
    expected = np.linalg.norm(np.bincount(clusters, gains)) / weight.sum()
    assert run_paired_test(data, "accuracy") == approx((expected, math.inf))


def test_many_confusion_cells_match_derivatives_of_scikit_learn(monkeypatch):
    monkeypatch.setattr(clustered_confusion, "_BLOCK_COUNTS", 500)
    rng = np.random.default_rng(0)
    y, clusters = rng.integers(12, size=900), rng.integers(10, size=900)
    pred = np.where(rng.random(900) < clusters / 10, y, rng.integers(12, size=900))
    data = {"y_true": y, "y_pred": pred, "y_score": np.eye(12)[pred], "customer": clusters}

    def compute_mcc(cluster, step):
        return sklearn_metrics.matthews_corrcoef(y, pred, sample_weight=1 + step * (clusters == cluster))

    influences = [(compute_mcc(cluster, 1e-4) - compute_mcc(cluster, -1e-4)) / 2e-4 for cluster in range(10)]
    assert compute_error(data, "mcc").standard_error == approx(np.linalg.norm(influences) * math.sqrt(10 / 9), 1e-6)


def test_auc_errors_match_obuchowski():
    data = make_panel("binary", cluster_count=15, mean_size=30)
    data["y_true"][:30], data["customer"][:30] = np.arange(30) % 2, np.arange(30) // 2  # Both classes in each cluster.
    is_positive, clusters = data["y_true"] == 1, data["customer"]

    def sum_influences(score):
        is_ordered = score[is_positive, np.newaxis] > score[~is_positive]
        residuals = (is_ordered - is_ordered.mean()) / is_ordered.size
        totals = np.bincount(clusters[is_positive], residuals.sum(axis=1))
        return (totals + np.bincount(clusters[~is_positive], residuals.sum(axis=0))) * math.sqrt(15 / 14)

    influences, baseline_influences = sum_influences(data["y_score"]), sum_influences(data["baseline_score"])
    error = compute_error(data, "roc_auc")
    assert error.standard_error == approx(np.linalg.norm(influences))
    assert 2 < error.degrees_of_freedom <= 14
    assert run_paired_test(data, "roc_auc")[0] == approx(np.linalg.norm(influences - baseline_influences))


def test_jackknife_leaves_out_whole_clusters():
    data = make_panel("regression", cluster_count=12)
    subsets = [take_rows(data, data["customer"] != cluster) for cluster in range(12)]
    values = [stats.spearmanr(subset["y_true"], subset["y_pred"]).statistic for subset in subsets]
    error = compute_error(data, "spearman")
    assert error.standard_error == approx(math.sqrt(11 * np.var(values)))
    assert error.degrees_of_freedom <= 11


def test_quantile_interval_matches_woodruff():
    data = make_panel("regression")
    errors = np.abs(data["y_pred"] - data["y_true"])
    is_above = errors > np.quantile(errors, 0.5, method="inverted_cdf")
    cdf_error = compute_ratio_error(is_above, np.ones(len(errors)), data["customer"])
    effective_row_count = is_above.var() / cdf_error**2
    half_width = stats.t.ppf(0.975, 39) * math.sqrt(0.25 / effective_row_count) + 0.5 / effective_row_count
    (interval,) = build_evaluator(data).compute_intervals(bind_metric("median_ae"), [0])
    assert interval == approx(tuple(np.quantile(errors, [0.5 - half_width, 0.5 + half_width])), 1e-6)


def test_proportion_interval_is_wilson_for_effective_trials():
    data = make_panel("binary")
    is_correct = data["y_true"] == data["y_pred"]
    error = compute_ratio_error(is_correct, np.ones(len(is_correct)), data["customer"])
    (interval,) = build_evaluator(data).compute_intervals(bind_metric("accuracy"), [0])
    for bound in interval:  # Wilson's bounds are the proportions whose score statistic is the critical value.
        bound_error = error * math.sqrt(bound * (1 - bound) / is_correct.var())
        assert abs(is_correct.mean() - bound) / bound_error == approx(stats.t.ppf(0.975, 39), 1e-6)


def test_perfect_recall_has_one_trial_per_cluster_with_positive_rows():
    clusters = np.arange(200) // 10
    y = ((clusters < 7) & (np.arange(200) % 10 < 3)).astype(int)
    data = {"y_true": y, "y_pred": y, "y_score": y * 1.0, "customer": clusters}
    (interval,) = build_evaluator(data).compute_intervals(bind_metric("recall"), [0])
    assert interval == approx(tuple(stats.binomtest(7, 7).proportion_ci(method="wilson")))


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("task", TASKS)
class TestEveryMetric:
    def test_one_row_per_cluster_equals_no_clusters(self, task, is_weighted):
        data = make_panel(task, is_weighted)
        row_count, keys = len(data.pop("customer")), list_keys(data)
        statistics = compute_statistics(data | {"customer": np.arange(row_count)[::-1]}, keys, "group")
        assert_same_statistics(statistics, compute_statistics(data, keys, "group"))

    @pytest.mark.parametrize("has_single_rows", [False, True])
    def test_duplicating_rows_within_clusters_changes_nothing(self, task, is_weighted, has_single_rows):
        data = make_panel(task, is_weighted)
        if has_single_rows:
            data["customer"] = np.arange(len(data["y_true"]))
        # An unweighted quantile is interpolated between rows, so duplicates change its value itself.
        keys = [key for key in list_keys(data) if is_weighted or not key.startswith(("median", "error_quantile"))]
        duplicated = take_rows(data, np.tile(np.arange(len(data["y_true"])), 3))
        assert_same_statistics(compute_statistics(duplicated, keys), compute_statistics(data, keys))

    def test_row_order_changes_nothing(self, task, is_weighted):
        data = make_panel(task, is_weighted)
        data["customer"], keys = data["customer"].astype(str), list_keys(data)
        shuffled = take_rows(data, np.random.default_rng(0).permutation(len(data["y_true"])))
        assert_same_statistics(compute_statistics(shuffled, keys), compute_statistics(data, keys))

    def test_segment_equals_its_rows_alone(self, task, is_weighted):
        data = make_panel(task, is_weighted)
        statistics = compute_statistics(data, keys := list_keys(data), "group")
        expected = compute_statistics(take_rows(data, data["group"] == 1), keys)
        assert_same_statistics({key: matrix[-1:] for key, matrix in statistics.items()}, expected)


@pytest.mark.parametrize("factor", [1e-170, 1e170])
def test_extreme_scales_keep_relative_errors(factor):
    data = make_panel("regression", is_weighted=True)
    scaled = data | {role: data[role] * factor for role in ("y_true", "y_pred", "sample_weight")}
    for key, unit in (("rmse", factor), ("pearson", 1)):
        assert compute_error(scaled, key).standard_error == approx(unit * compute_error(data, key).standard_error, 1e-6)


def test_unit_counts_are_clusters_with_positive_weight():
    columns = {"y_true": np.arange(6.0), "y_pred": np.ones(6), "group": list("bbbaaa")}
    assert build_evaluator(columns, "group").segments.unit_counts.tolist() == [3, 3]
    columns |= {"customer": list("xxyxyz"), "sample_weight": [1, 1, 0, 1, 1, 1]}
    segments = build_evaluator(columns, "group").segments
    assert (segments.row_counts.tolist(), segments.unit_counts.tolist()) == ([3, 2], [3, 1])


@pytest.mark.parametrize(
    ("task", "key"),
    [
        *(("regression", key) for key in ("mae", "median_ae", "spearman", "compute_mean_miss")),
        *(("binary", key) for key in ("roc_auc", "ece")),
    ],
)
def test_few_clusters_give_no_interval_and_one_gives_no_test(task, key):
    data = make_panel(task)
    evaluator = build_evaluator(data | {"customer": data["customer"] % 4})
    assert evaluator.compute_intervals(bind_metric(key), [0]) == [None]
    assert math.isnan(run_paired_test(data | {"customer": data["customer"] * 0}, key)[0])


def test_rare_class_in_few_clusters_gives_no_log_loss_interval():
    data = make_panel("binary")
    evaluator = build_evaluator(data | {"y_true": (data["customer"] < 4).astype(int)})
    assert evaluator.compute_intervals(bind_metric("log_loss"), [0]) == [None]


def test_change_in_one_cluster_is_not_significant():
    clusters = np.arange(1000) // 25
    data = {"y_true": np.zeros(1000), "y_pred": 1.0 + 4 * (clusters == 0), "baseline_pred": np.ones(1000)}
    assert evaluate(data, "mae does not regress").to_dict()["checks"][0]["status"] == "failed"
    report = evaluate(data | {"customer": clusters}, "mae does not regress", columns=COLUMNS)
    assert report.to_dict()["checks"][0]["status"] == "warned"


@pytest.mark.parametrize("source_kind", ["batches", "dask", "files"])
@pytest.mark.parametrize(
    ("task", "checks"),
    [
        ("regression", ["mae <= 0 per group", "r2 >= 1 where group = 1", "mae does not regress anywhere"]),
        ("binary", ["f1 >= 1 per group", "log_loss <= 0", "accuracy does not regress anywhere"]),
    ],
)
def test_clusters_that_span_batches_give_in_memory_result(task, checks, source_kind, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "LARGE_ROW_COUNT", 10)  # Files are streamed above this size.
    frame = pd.DataFrame(make_panel(task, is_weighted=True, mean_size=MIN_BATCH_ROWS // 15))
    frame["customer"] = "c" + frame["customer"].astype(str)
    parts = [frame[start : start + MIN_BATCH_ROWS] for start in range(0, len(frame), MIN_BATCH_ROWS)]
    assert len(parts) > 1
    source = dd.from_pandas(frame, npartitions=3) if source_kind == "dask" else iter(parts)
    if source_kind == "files":
        for index, part in enumerate(parts):
            part.to_parquet(tmp_path / f"{index}.parquet", index=False)
        source = str(tmp_path / "*.parquet")
    results, expected_results = (evaluate(data, *checks, columns=COLUMNS).to_dict() for data in (source, frame))
    assert [check["status"] for check in results["checks"]] == [check["status"] for check in expected_results["checks"]]
    pairs = list(zip(results["checks"][:2], expected_results["checks"], strict=False))
    pairs += [
        (results["metrics"][key], entry) for key, entry in expected_results["metrics"].items() if entry.get("low")
    ]
    for result, expected in pairs:
        assert expected["low"] < expected["high"]
        assert (result["low"], result["high"]) == approx((expected["low"], expected["high"]), 1e-7)
