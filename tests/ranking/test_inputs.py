"""Spellings, bad input, and the sources that a ranking can come from."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from pytest_modelquality.aggregation import loading
from tests.ranking.examples import compute_query_values, generate_ranking, take_rows

COLUMNS = {"query_id": "query"}
SMALL = {"y_true": [1, 0, 0, 2], "y_score": [1, 2, 3, 4], "query": ["a", "a", "b", "b"]}


@pytest.mark.parametrize("spelling", ["recall@1", "Recall @ 1", "recall(k=1)", "recall( K = 1 )", "hit_ratio@1"])
def test_cutoff_spellings(spelling):
    result = evaluate(SMALL, f"{spelling} >= 0.5", columns=COLUMNS).result
    assert (result.task, result.checks[0].status, result.checks[0].value) == ("ranking", "passed", 0.5)


@pytest.mark.parametrize(
    ("check", "code"),
    [
        ("ndcg@0 >= 0.5", "invalid_argument"),
        ("ndcg(k=2.5) >= 0.5", "invalid_argument"),
        ("ndcg@k >= 0.5", "invalid_cutoff"),
        ("ndcg@ >= 0.5", "invalid_cutoff"),
        ("ndcg@5@5 >= 0.5", "invalid_cutoff"),
        ("ndcg@5(k=5) >= 0.5", "duplicate_parameter"),
        ("mae@5 <= 1", "unexpected_parameters"),
        ("recall(k=5, class=1) >= 0.5", "unknown_parameter"),
        ("ndcg@5 >= 2", "limit_out_of_range"),
        ("mae <= 1", "query_id_without_ranking"),
        ("roc_auc >= 0.5", "query_id_without_ranking"),
    ],
)
def test_invalid_check(check, code):
    with pytest.raises(ModelQualityError) as error:
        evaluate(SMALL, check, columns=COLUMNS)
    assert error.value.code == code


@pytest.mark.parametrize(
    ("changes", "settings", "code"),
    [
        ({"y_true": [1, -1, 0, 2]}, {}, "negative_relevance"),
        ({"y_true": [1, np.nan, 0, 2]}, {}, "missing_values"),
        ({"y_score": [1, np.nan, 0, 2]}, {}, "missing_values"),
        ({"query": ["a", None, "b", "b"]}, {}, "missing_values"),
        ({"query": ["a", "b"]}, {}, "length_mismatch"),
        ({"y_score": np.ones((4, 2))}, {}, "ranking_score_matrix"),
        ({"y_pred": [1, 0, 0, 1], "baseline_pred": [1, 0, 0, 1]}, {}, "missing_role"),
        ({}, {"columns": {"row_id": "query"}}, "missing_role"),
        ({}, {"task": "ranking", "threshold": 0.5}, "setting_conflicts_with_task"),
    ],
)
def test_invalid_input(changes, settings, code):
    with pytest.raises(ModelQualityError) as error:
        evaluate(SMALL | changes, "ndcg >= 0.5", **{"columns": COLUMNS} | settings)
    assert error.value.code == code


def test_predictions_serve_as_scores():
    predictions = Predictions([1, 0], [4.5, 3.0], query_id=7, baseline_pred=[1, 2])
    check = evaluate(predictions, "mrr > baseline").result.checks[0]
    assert (check.value, check.baseline) == (1, 0.5)


def test_feature_named_query_id_does_not_replace_the_role():
    assert evaluate(SMALL | {"query_id": [0, 1, 2, 3]}, columns=COLUMNS).metrics["mrr"] == 0.75


@pytest.mark.parametrize("source", ["batches", "csv", "parquet", "streamed_parquet", "dask"])
def test_sources_agree_with_memory_when_queries_span_batches(source, tmp_path, monkeypatch):
    data = generate_ranking(query_count=120)
    data["baseline_score"] = data["y_score"]
    data["y_score"] = np.where(data["country"] == "fr", -data["y_score"], data["y_score"]).round(1)
    data["query"] = np.char.add("q", data["query"].astype(str))
    frame = pd.DataFrame(take_rows(data, np.random.default_rng(0).permutation(len(data["query"]))))
    parts = [frame[start : start + 400] for start in range(0, len(frame), 400)]
    for index, part in enumerate(parts):
        part.to_csv(tmp_path / f"{index}.csv", index=False)
        part.to_parquet(tmp_path / f"{index}.parquet", index=False)
    if source == "streamed_parquet":
        monkeypatch.setattr(loading, "LARGE_ROW_COUNT", 500)
    sources = {"batches": iter(parts), "dask": dd.from_pandas(frame, npartitions=5)}
    checks = ("ndcg@5 does not regress", "map >= dummy + 0.2 per genre", "recall@3 >= 0.2 where country != uk")
    predictions = sources.get(source, tmp_path / f"*.{source.removeprefix('streamed_')}")
    expected, actual = (evaluate(rows, *checks, columns=COLUMNS).result for rows in (frame, predictions))
    assert expected.checks[0].baseline == pytest.approx(compute_query_values("ndcg", data, 5, "baseline_score").mean())
    for first, second in zip(expected.checks + expected.metrics, actual.checks + actual.metrics, strict=True):
        assert (second.value, second.low, second.high) == pytest.approx((first.value, first.low, first.high), abs=1e-12)
    assert [check.status for check in actual.checks] == [check.status for check in expected.checks]
    assert (actual.worst_rows, actual.notes) == (expected.worst_rows, expected.notes)
    assert [cause.segment for cause in actual.diagnosis.causes] == ["country = fr"]


def test_baseline_source_must_have_the_same_queries():
    def build_predictions(query_id, y_score):
        return Predictions([1, 0, 1, 0], y_score=y_score, query_id=query_id)

    model = build_predictions([0, 0, 1, 1], [1, 2, 4, 3])
    check = evaluate(model, "mrr >= baseline", baseline=build_predictions([0, 0, 1, 1], [2, 1, 4, 3])).result.checks[0]
    assert (check.status, check.value, check.baseline) == ("failed", 0.75, 1)
    with pytest.raises(ModelQualityError, match="query_id") as error:
        evaluate(model, "mrr >= baseline", baseline=build_predictions([1, 1, 0, 0], [4, 3, 2, 1]))
    assert error.value.code == "baseline_rows_mismatch"


@pytest.mark.parametrize(("checks", "settings"), [(["mrr > 0"], {}), ([], {"task": "ranking"})])
def test_plain_precision_is_for_the_whole_list_if_the_config_says_ranking(checks, settings):
    predictions = Predictions([1, 0, 0, 0, 1, 0], y_score=np.arange(6), query_id=[0, 0, 0, 0, 1, 1])
    assert evaluate(predictions, "precision > 0", *checks, **settings).result.checks[0].value == (1 / 4 + 1 / 2) / 2
