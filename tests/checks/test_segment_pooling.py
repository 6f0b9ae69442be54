"""`does not regress` with segments also evaluates all rows together, and a pool of the segments that are too small."""

import numpy as np
import pytest
from sklearn import metrics

from pytest_modelquality import Predictions, evaluate, metric
from pytest_modelquality.reporting.tables import format_check_notes
from tests.helpers import split_into_batches

RNG = np.random.default_rng(0)
# 100 stores of 4 rows, followed by 2 stores of 10,000 rows that dominate the overall value.
STORES = np.append(np.arange(400) // 4, 100 + np.arange(20_000) % 2)
IS_SMALL = STORES < 100
Y, ERRORS = RNG.uniform(50, 100, len(STORES)), RNG.normal(size=len(STORES))
POOL_LABEL = "100 small segments of store, pooled"


@pytest.fixture(params=[dict, split_into_batches], ids=["memory", "stream"])
def run_check(request):
    return lambda columns, check, **settings: evaluate(request.param(columns), check, **settings).result.checks[0]


def make_columns(error_factors, **other_columns):
    columns = {"y_true": Y, "y_pred": Y + error_factors * ERRORS, "baseline_pred": Y + ERRORS, "store": STORES}
    return columns | other_columns


@pytest.mark.parametrize("name", ["mae", "rmse", "r2", "median_ae", "huber(delta=9)"])
def test_per_fails_uniform_increase_within_segment_margin(run_check, name):
    result = run_check(make_columns(1.09 if "huber" in name else 1.19), f"{name} does not regress per store")
    assert (result.status, result.row_count) == ("failed", len(Y))
    assert [segment.label for segment in result.failed_segments.items] == [""]


def test_per_reports_segments_when_they_fail_with_all_rows(run_check):
    result = run_check(make_columns(np.where(STORES == 100, 2, 1)), "mae does not regress per store")
    assert [segment.label for segment in result.failed_segments.items] == ["store = 100"]
    assert any(note.startswith("All rows together fail too") for note in result.extra_notes)


def test_small_segments_with_most_rows_fail(run_check):
    columns = {name: values[:600] for name, values in make_columns(np.where(IS_SMALL, 100, 1)).items()}
    assert run_check(columns, "mae does not regress per store").status == "failed"


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("mae", metrics.mean_absolute_error),
        ("r2", metrics.r2_score),
        ("max_error", lambda y, pred, sample_weight: metrics.max_error(y, pred)),
    ],
)
def test_pool_has_value_of_its_rows(run_check, name, reference, is_weighted):
    weight = 1.0 + is_weighted * (np.arange(len(Y)) % 5)
    columns = make_columns(np.where(IS_SMALL, 2, 1), **({"sample_weight": weight} if is_weighted else {}))
    result = run_check(columns, f"{name} does not regress per store")
    (pool,) = result.failed_segments.items
    assert (result.status, pool.label, pool.row_count) == ("failed", POOL_LABEL, 400)
    expected = [
        reference(Y[IS_SMALL], columns[role][IS_SMALL], sample_weight=weight[IS_SMALL])
        for role in ("y_pred", "baseline_pred")
    ]
    assert [pool.value, pool.baseline] == pytest.approx(expected)


@pytest.mark.parametrize(("factor", "status"), [(1.199, "passed"), (1.201, "failed")])
def test_pool_has_segment_margin(run_check, factor, status):
    result = run_check(make_columns(np.where(IS_SMALL, factor, 1)), "mae does not regress per store")
    assert (result.status, result.segment_count, result.unevaluated_segments.total_count) == (status, 3, 100)


def test_pool_respects_filter(run_check):
    result = run_check(make_columns(np.where(IS_SMALL, 2, 1)), "mae does not regress per store where y_true > 60")
    assert result.failed_segments.items[0].row_count == np.sum(IS_SMALL & (Y > 60))


def test_segments_below_min_rows_are_pooled(run_check):
    columns = make_columns(np.where(IS_SMALL, 2, 1), store=np.where(IS_SMALL, STORES // 10, STORES))
    result = run_check(columns, "mae does not regress per store", min_rows=50)
    assert [(segment.label, segment.row_count) for segment in result.failed_segments.items] == [
        ("10 small segments of store, pooled", 400)
    ]


def test_anywhere_pools_rare_categories(run_check):
    stores = np.char.add("s", np.where(STORES < 50, STORES, 100).astype(str))
    result = run_check(make_columns(np.where(STORES < 50, 2, 1), store=stores), "mae does not regress anywhere")
    assert [segment.row_count for segment in result.failed_segments.items] == [200]


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("f1", lambda y, score: metrics.f1_score(y, score > 0.5)),
        ("log_loss", metrics.log_loss),
        ("roc_auc", metrics.roc_auc_score),
    ],
)
def test_classifier_pool_has_value_of_its_rows(run_check, name, reference):
    labels = (Y > 75).astype(int)
    baseline_score = 1 / (1 + np.exp(0.5 - labels - ERRORS))
    score = np.where(IS_SMALL, 1 - baseline_score, baseline_score)
    columns = {"y_true": labels, "y_score": score, "baseline_score": baseline_score, "store": STORES}
    (pool,) = run_check(columns, f"{name} does not regress per store").failed_segments.items
    assert (pool.label, pool.value) == (POOL_LABEL, pytest.approx(reference(labels[IS_SMALL], score[IS_SMALL])))


def test_custom_metric_is_pooled(run_check):
    @metric(better="lower")
    def total_error(y_true, y_pred):
        return np.abs(y_pred - y_true).sum()

    result = run_check(make_columns(np.where(IS_SMALL, 2, 1)), "total_error does not regress per store")
    assert (result.status, result.value) == ("failed", pytest.approx(2 * np.abs(ERRORS[IS_SMALL]).sum()))


def test_pool_without_baseline_value_does_not_fail(run_check):
    columns = make_columns(1, y_true=np.where(IS_SMALL, 70, Y))
    assert run_check(columns, "r2 does not regress per store").status == "passed"


def run_clustered_check(error_factors, stores, clusters):
    predictions = Predictions(
        Y, Y + error_factors * ERRORS, baseline_pred=Y + ERRORS, features={"store": stores}, cluster_id=clusters
    )
    return evaluate(predictions, "mae does not regress per store").result.checks[0]


@pytest.mark.parametrize(
    ("cluster_count", "factor", "status"),
    [(4, 2, "passed"), (5, 2, "failed"), (29, 1.4, "passed"), (30, 1.4, "failed")],
)
def test_segment_size_counts_clusters(cluster_count, factor, status):
    row_indices = np.arange(len(Y))
    clusters = np.where(IS_SMALL, row_indices % cluster_count, row_indices)
    assert run_clustered_check(np.where(IS_SMALL, factor, 1), IS_SMALL, clusters).status == status


@pytest.mark.parametrize(("cluster_count", "status"), [(4, "passed"), (40, "failed")])
def test_pool_counts_shared_clusters_once(cluster_count, status):
    clusters = np.where(IS_SMALL, STORES % cluster_count, np.arange(len(Y)))
    assert run_clustered_check(np.where(IS_SMALL, 2, 1), STORES, clusters).status == status


def test_note_names_too_few_clusters():
    result = run_clustered_check(1, 1 * IS_SMALL, np.where(IS_SMALL, STORES % 3, np.arange(len(Y))))
    expected = "1 segment not evaluated, for too few clusters: store = 1 (400 rows in 3 clusters)."
    assert format_check_notes(result) == [expected]


def test_segments_of_one_cluster_each_cannot_be_evaluated():
    result = run_clustered_check(1, STORES, STORES)
    assert (result.status, result.reason_code) == ("failed", "too_few_clusters")


def test_pool_has_mean_value_of_runs():
    runs = (
        Predictions(
            Y,
            Y + np.where(IS_SMALL, factor, 1) * ERRORS,
            baseline_pred=Y + ERRORS,
            features={"store": STORES},
            run_id=np.full(len(Y), factor),
        )
        for factor in (2, 3, 4)
    )
    (pool,) = evaluate(runs, "mae does not regress per store").result.checks[0].failed_segments.items
    assert (pool.row_count, pool.value) == (400, pytest.approx(3 * np.abs(ERRORS[IS_SMALL]).mean()))
