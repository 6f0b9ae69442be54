"""What a ranker's report says: interpretations, notes, worst queries, causes and plots."""

import numpy as np
import pytest

from pytest_modelquality import Predictions, evaluate, metric
from pytest_modelquality.aggregation.sampling import MAX_SAMPLE_ROWS, Sampler, sample_rows
from pytest_modelquality.api import build_report
from pytest_modelquality.application.model_runner import RunOptions
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch
from tests.ranking.examples import compute_query_values, generate_ranking, take_rows

COLUMNS = {"query_id": "query"}
DATA = generate_ranking(query_count=300, min_size=10)
SCORE = DATA["y_score"]
NOISE = np.random.default_rng(1).normal(size=len(SCORE))


def test_interpretations(assert_snapshot):
    keys = ["ndcg", "ndcg@5", "map", "map@5", "mrr", "mrr@5", "recall@5", "precision@5", "hit_rate", "hit_rate@5"]
    result = evaluate(DATA, *(f"{key} >= 1" for key in keys), columns=COLUMNS).result
    assert_snapshot("".join(f"{check.value_text}: {check.interpretation}\n" for check in result.checks))


@pytest.mark.parametrize(
    ("y_true", "query_id", "expected"),
    [
        ([1, 0, 0, 0, 0, 0], [0, 0, 1, 1, 2, 2], "2 of 3 queries have no relevant row"),
        ([1, 2, 3, 4, 5, 1], [0, 0, 1, 1, 2, 2], "Every row is relevant"),
        ([1, 1, 1, 1, 1, 1], [0, 1, 2, 3, 4, 5], "Every query has one row"),
    ],
)
def test_note_on_queries_whose_value_is_independent_of_the_model(y_true, query_id, expected):
    (note,) = evaluate(Predictions(y_true, y_score=np.arange(6), query_id=query_id)).result.notes
    assert note.startswith(expected)


def test_worst_queries_have_the_largest_losses_against_the_baseline():
    data = DATA | {"y_score": SCORE + 2 * NOISE, "baseline_score": SCORE}
    losses = compute_query_values("ndcg", data, None, "baseline_score") - compute_query_values("ndcg", data)
    table = evaluate(data, "ndcg does not regress", columns=COLUMNS).result.worst_rows
    assert table.header == ("query_id", "rows", "relevant", "ndcg", "baseline")
    assert losses[[int(row[0]) for row in table.rows]] == pytest.approx(np.sort(losses)[::-1][:5])


def test_worst_queries_are_in_the_worst_segment_and_have_a_relevant_row():
    data = DATA | {"y_score": np.where(DATA["country"] == "it", -SCORE, SCORE)}
    table = evaluate(data, "mrr >= 0.5 per country", columns=COLUMNS).result.worst_rows
    assert (table.title, len(table.rows)) == ("Worst queries where country = it", 5)
    for query, row_count, relevant_count, _ in table.rows:
        rows = take_rows(data, data["query"] == int(query))
        assert set(rows["country"]) == {"it"}
        assert (int(row_count), int(relevant_count)) == (len(rows["y_true"]), np.count_nonzero(rows["y_true"]))
        assert int(relevant_count) > 0


@pytest.mark.parametrize("has_baseline", [True, False])
@pytest.mark.parametrize(
    ("score", "expected_kinds"),
    [
        pytest.param(-SCORE, ["reversed"], id="reversed"),
        pytest.param(DATA["query"] * 0.1, ["constant"], id="constant_per_query"),
        pytest.param(np.random.default_rng(0).permutation(SCORE), ["shuffled"], id="shuffled"),
        pytest.param(np.roll(SCORE, 1), ["row_shift"], id="shifted"),
        pytest.param(SCORE + 2 * NOISE, [], id="weaker"),
        pytest.param(1 / (1 + np.exp(-SCORE - 2 * NOISE)), [], id="weaker_probabilities"),
    ],
)
def test_causes(score, expected_kinds, has_baseline):
    data = DATA | {"y_score": score} | ({"baseline_score": SCORE} if has_baseline else {})
    result = evaluate(data, "ndcg@5 does not regress" if has_baseline else "ndcg@5 >= 0.5", columns=COLUMNS).result
    assert not result.passed
    assert [cause.kind for cause in result.diagnosis.causes] == expected_kinds


@pytest.mark.parametrize(("column", "value", "change"), [("country", "de", 9 * NOISE), ("genre", "drama", 9)])
def test_segment_of_queries_or_items_is_a_cause(column, value, change):
    data = DATA | {"y_score": SCORE + 0.1 * NOISE + change * (DATA[column] == value), "baseline_score": SCORE}
    (cause,) = evaluate(data, "ndcg@5 does not regress", columns=COLUMNS).result.diagnosis.causes
    assert cause.segment == f"{column} = {value}"


def test_sample_has_whole_queries_however_the_rows_are_batched():
    data = generate_ranking(query_count=5000)
    data = take_rows(data, np.random.default_rng(0).permutation(len(data["query"])))
    options = InputOptions({"query_id": ("query",)})
    batch, sampler = read_batch(data, options), Sampler(options)
    for row_indices in np.array_split(np.arange(len(batch)), 9):
        sampler.update(read_batch(take_rows(data, row_indices), options))
    row_indices = sample_rows(batch).batch.source_indices
    assert MAX_SAMPLE_ROWS <= len(row_indices) < MAX_SAMPLE_ROWS + 30
    assert np.array_equal(row_indices, np.flatnonzero(np.isin(data["query"], data["query"][row_indices])))
    assert np.array_equal(sampler.compute(batch.target).batch.source_indices, row_indices)
    result = evaluate(data | {"y_score": -data["y_score"]}, "map >= dummy", columns=COLUMNS).result
    assert [cause.kind for cause in result.diagnosis.causes] == ["reversed"]


@pytest.mark.parametrize("score", [np.roll(SCORE, 1), np.where(DATA["country"] == "de", -SCORE, SCORE)])
def test_plots_show_the_metric_by_k_and_the_cause(score, tmp_path):
    data = DATA | {"y_score": score, "baseline_score": SCORE}
    config = read_keywords(["map@5 does not regress"], {"columns": COLUMNS}, tmp_path)
    plots = build_report(config, data, tmp_path, options=RunOptions(plots=True)).result.plots["plots"]
    assert plots[0]["shows_cause"]
    assert [plot["title"] for plot in plots[1:]] == ["map by k", "ndcg by k", "recall by k"]
    series = {series["label"]: series for series in plots[1]["series"]}
    assert list(series) == ["random order", "baseline", "model"]
    assert series["model"]["x"] == list(range(1, 21))
    assert series["model"]["y"][6] == pytest.approx(compute_query_values("map", data, 7).mean(), abs=1e-4)


def test_own_metric_reads_the_queries():
    @metric(better="higher")
    def relevant_score(y_true, y_score, query_id):
        return y_score[(y_true > 0) & (query_id < 200)].mean()

    data = DATA | {"y_score": SCORE - 1, "baseline_score": SCORE}
    result = evaluate(data, "relevant_score does not regress", "relevant_score >= dummy", columns=COLUMNS).result
    assert [check.status for check in result.checks] == ["failed", "passed"]
    assert result.checks[0].value == pytest.approx(SCORE[(DATA["y_true"] > 0) & (DATA["query"] < 200)].mean() - 1)


def test_check_per_query_lists_the_worst_of_all_queries():
    table = evaluate(DATA, "ndcg >= 0.5 per query", columns=COLUMNS).result.worst_rows
    assert (table.title, len(table.rows)) == ("Worst queries", 5)


def test_reference_column_ranks_the_rows():
    report = evaluate(
        DATA | {"popularity": NOISE}, "map >= popular", columns=COLUMNS, references={"popular": "popularity"}
    )
    assert report.result.checks[0].limit == pytest.approx(compute_query_values("map", DATA | {"y_score": NOISE}).mean())
