"""The values, intervals and tests of ranking metrics, against independent references."""

import numpy as np
import pytest
import pytrec_eval
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import label_ranking_average_precision_score, ndcg_score

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from pytest_modelquality.aggregation.evaluator_set import EvaluatorSet
from pytest_modelquality.aggregation.metric_inputs import build_metric_inputs
from pytest_modelquality.aggregation.requests import DUMMY
from pytest_modelquality.config.checks import OVERALL, Scope
from pytest_modelquality.data.batch import CANDIDATE
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch
from pytest_modelquality.metrics.query_lists import QueryLists
from pytest_modelquality.metrics.ranking import bind_metric
from tests.ranking.examples import METRIC_NAMES, compute_query_values, generate_ranking, split_queries, take_rows

COLUMNS = {"query_id": "query"}
seeded = settings(max_examples=20, derandomize=True, deadline=None, database=None)
parametrize_metrics = pytest.mark.parametrize("name", METRIC_NAMES)


def approx(expected):
    return pytest.approx(expected, abs=1e-12)


def build_evaluators(data, **columns):
    options = InputOptions({role: (name,) for role, name in (COLUMNS | columns).items()})
    return EvaluatorSet(read_batch(data, options), {})


@seeded
@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 60), st.integers(1, 25))
def test_values_agree_with_trec_eval(seed, query_count, max_size, k):
    data = generate_ranking(seed, query_count, max_size, min_size=1)
    data["y_true"][0] += 1
    judgments, run = (
        {str(index): {str(row): value for row, value in enumerate(rows[column].tolist())} for index, rows in queries}
        for column in ("y_true", "y_score")
        for queries in [enumerate(split_queries(data))]
    )
    measures = {"ndcg": "ndcg", "map": "map", "mrr": "recip_rank"}
    cutoff_measures = {
        "ndcg": "ndcg_cut",
        "map": "map_cut",
        "recall": "recall",
        "precision": "P",
        "hit_rate": "success",
    }
    measures |= {f"{name}@{k}": f"{measure}_{k}" for name, measure in cutoff_measures.items()}
    results = pytrec_eval.RelevanceEvaluator(judgments, set(measures.values())).evaluate(run)
    metrics = evaluate(data, columns=COLUMNS).metrics
    assert len(results) == query_count
    for key, measure in measures.items():
        assert metrics[key] == approx(np.mean([result[measure] for result in results.values()])), key


@seeded
@given(st.integers(0, 2**32), st.integers(2, 40), st.none() | st.integers(1, 50), st.integers(0, 2))
def test_weighted_ndcg_with_ties_agrees_with_scikit_learn(seed, size, k, decimals):
    rng = np.random.default_rng(seed)
    relevance = rng.normal(size=(15, size)).clip(0)
    score, weight = (relevance + rng.normal(size=relevance.shape)).round(decimals), rng.uniform(0.1, 5, 15)
    queries = np.arange(15).repeat(size)
    predictions = Predictions(relevance.ravel(), y_score=score.ravel(), query_id=queries, sample_weight=weight[queries])
    expected = ndcg_score(relevance, score, k=k, sample_weight=weight)
    assert evaluate(predictions).metrics[f"ndcg@{k}" if k else "ndcg"] == approx(expected)


def test_map_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    relevance, score = rng.random((50, 12)) < 0.3, rng.random((50, 12))
    relevance[:, 0] = True
    predictions = Predictions(relevance.ravel(), y_score=score.ravel(), query_id=np.arange(50).repeat(12))
    assert evaluate(predictions).metrics["map"] == approx(label_ranking_average_precision_score(relevance, score))


@seeded
@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 2), st.integers(-1, 1)), min_size=1, max_size=6), min_size=1, max_size=3
    ),
    st.none() | st.integers(1, 7),
)
def test_ties_get_the_mean_over_all_their_orders(queries, k):
    rows = np.array([(index, *row) for index, query in enumerate(queries) for row in query])
    assume(rows[:, 1].any())
    data = dict(zip(("query", "y_true", "y_score"), rows.T, strict=True))
    evaluator, tied_data = build_evaluators(data)[OVERALL], data | {"y_score": np.zeros(len(rows))}
    for name in METRIC_NAMES:
        metric = bind_metric(name, k)
        assert evaluator.compute(metric).values[0] == approx(compute_query_values(name, data, k).mean()), name
        assert evaluator.compute(metric, DUMMY).values[0] == approx(compute_query_values(name, tied_data, k).mean())


def test_one_large_tie_has_the_closed_form_values():
    size = 200_000
    metrics = evaluate(Predictions(np.arange(size) == 7, y_score=np.zeros(size), query_id="only")).metrics
    assert metrics["mrr"] == pytest.approx((1 / np.arange(1, size + 1)).mean(), rel=1e-9)
    assert metrics["hit_rate@150000"] == pytest.approx(0.75, rel=1e-9)


@pytest.mark.parametrize("convert_ids", [np.asarray, lambda ids: ids * 10**15 - 3, lambda ids: ids.astype(str)])
def test_row_order_and_id_type_change_nothing(convert_ids):
    data = generate_ranking(query_count=400)
    data["y_score"] = data["y_score"].round()
    shuffled = take_rows(data, np.random.default_rng(0).permutation(len(data["query"])))
    shuffled["query"] = convert_ids(shuffled["query"])
    expected, actual = (evaluate(rows, columns=COLUMNS).result.metrics for rows in (data, shuffled))
    assert len(expected) == 7
    for first, second in zip(expected, actual, strict=True):
        assert (second.value, second.low, second.high) == approx((first.value, first.low, first.high))


@pytest.mark.parametrize("scale", [1e-300, 5e307])
def test_ndcg_is_independent_of_the_relevance_scale(scale):
    data = generate_ranking()
    metrics = evaluate(data | {"y_true": data["y_true"] * scale}, columns=COLUMNS).metrics
    assert metrics["ndcg"] == approx(compute_query_values("ndcg", data).mean())


@parametrize_metrics
@pytest.mark.parametrize("column", ["country", "genre"])
def test_a_segment_ranks_its_own_rows_of_each_query(name, column):
    data = generate_ranking(query_count=40)
    evaluators, metric = build_evaluators(data), bind_metric(name, 3)
    segments = [take_rows(data, data[column] == value) for value in np.unique(data[column])]
    query_values = [compute_query_values(name, rows, 3) for rows in segments]
    estimate = evaluators[Scope(per=(column,))].compute(metric, error_mask=np.ones(len(segments), bool))
    assert estimate.values == approx([values.mean() for values in query_values])
    assert estimate.standard_errors == approx(list(map(stats.sem, query_values)))
    assert estimate.degrees_of_freedom.tolist() == [len(values) - 1 for values in query_values]
    rows = build_metric_inputs(build_evaluators(segments[0]).batch)[CANDIDATE]
    assert metric.compute(rows) == approx(query_values[0].mean())


@parametrize_metrics
def test_paired_test_is_the_t_test_of_per_query_values(name):
    data = generate_ranking(query_count=60)
    data["baseline_score"] = data["y_score"] + np.random.default_rng(1).normal(size=len(data["query"]))
    differences = compute_query_values(name, data, 5) - compute_query_values(name, data, 5, "baseline_score")
    test = build_evaluators(data)[OVERALL].run_paired_test(bind_metric(name, 5), np.array([True]))
    assert (test.standard_errors[0], test.degrees_of_freedom[0]) == approx((stats.sem(differences), 59))


def test_cluster_id_groups_queries_for_the_standard_error():
    data = generate_ranking(query_count=60)
    cluster_means = compute_query_values("ndcg", data).reshape(12, 5).mean(axis=1)
    evaluator = build_evaluators(data | {"user": data["query"] // 5}, cluster_id="user")[OVERALL]
    estimate = evaluator.compute(bind_metric("ndcg"), error_mask=np.array([True]))
    assert (estimate.standard_errors[0], estimate.degrees_of_freedom[0]) == approx((stats.sem(cluster_means), 11))


def test_perfect_ranking_has_wilsons_interval():
    predictions = Predictions([1, 0] * 20, y_score=[2, 1] * 20, query_id=np.arange(20).repeat(2))
    result = evaluate(predictions, "hit_rate@1 >= 1").result.checks[0]
    assert result.status == "passed"
    assert result.low == pytest.approx(stats.binomtest(20, 20).proportion_ci(method="wilson").low, abs=1e-6)


def test_zero_weight_removes_a_row_from_its_query():
    data = generate_ranking(query_count=30)
    row_mask = data["genre"] != "drama"
    metrics = evaluate(data | {"sample_weight": row_mask * 2.0}, columns=COLUMNS).metrics
    assert metrics["map"] == approx(compute_query_values("map", take_rows(data, row_mask)).mean())


@pytest.mark.parametrize("role", ["sample_weight", "cluster_id"])
def test_role_that_varies_within_a_query_is_an_error(role):
    predictions = Predictions([1, 0, 1, 0], y_score=[1, 2, 3, 4], query_id=[0, 0, 1, 1], **{role: [1, 1, 2, 3]})
    with pytest.raises(ModelQualityError) as error:
        evaluate(predictions, "ndcg >= 0.5")
    assert (error.value.code, error.value.parameters) == ("query_role_not_constant", {"role": role, "query_count": 1})


def test_rows_are_sorted_once_for_all_metrics_and_intervals(monkeypatch):
    calls, rank_rows = [], QueryLists.rank_rows
    monkeypatch.setattr(QueryLists, "rank_rows", lambda *arguments: calls.append(1) or rank_rows(*arguments))
    result = evaluate(generate_ranking(), columns=COLUMNS).result
    assert all(metric.low < metric.value < metric.high for metric in result.metrics)
    assert len(calls) == 1


def test_reductions_take_the_values_of_segments():
    data = generate_ranking(query_count=80)
    values = compute_query_values("ndcg", data, 5)
    countries = np.array([rows["country"][0] for rows in split_queries(data)])
    expected = {
        "difference(ndcg@5, by=country)": np.ptp([values[countries == name].mean() for name in set(countries)]),
        "median(ndcg@5, by=query)": np.median(values),
        "mean(ndcg@5, by=query_id)": values.mean(),
    }
    for key, value in expected.items():
        check = evaluate(data, f"{key} < 0" if "difference" in key else f"{key} > 1", columns=COLUMNS).result.checks[0]
        assert check.value == approx(value)
        assert check.low <= value <= check.high


def test_check_without_any_relevant_row_fails():
    data = generate_ranking(query_count=40)
    data |= {"baseline_score": data["y_score"], "y_true": data["y_true"] * (data["country"] != "de")}
    checks = "ndcg does not regress where country = de", "ndcg does not regress per country"
    assert [check.status for check in evaluate(data, *checks, columns=COLUMNS).result.checks] == ["failed", "passed"]
    with pytest.raises(ModelQualityError) as error:
        evaluate(data | {"y_true": 0 * data["y_true"]}, columns=COLUMNS).metrics["map"]
    assert error.value.code == "all_targets_zero"
