"""Predictions that can be read only once: iterators, large files and Dask data frames."""

import tracemalloc
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from pytest_modelquality.application.model_runner import run_model
from pytest_modelquality.config.checks import OVERALL
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.io.batching import MIN_BATCH_ROWS
from pytest_modelquality.reasons import Reason
from tests.metrics.examples import bind_metric


@pytest.mark.parametrize("row_count", [10, MIN_BATCH_ROWS])
def test_source_may_reuse_its_buffers(row_count):
    def generate_batches():
        y, pred, shop = np.zeros(row_count), np.zeros(row_count), np.zeros(row_count, int)
        for error in (1, 9, 2):
            pred[:], shop[:] = error, error
            yield {"y_true": y, "y_pred": pred, "shop": shop}

    report = evaluate(generate_batches(), "median_ae <= 5 per shop", "mae <= 5")
    assert [check["value"] for check in report.to_dict()["checks"]] == [9, 4]
    assert report.result.worst_rows.rows[0][1:] == ("0", "9", "+9")


@pytest.mark.parametrize(
    ("second_batch", "code", "location"),
    [
        (([1, 2], [1, np.nan]), "missing_values", "row 1 of batch 2"),
        (([1, 2], [1]), "length_mismatch", "batch 2"),
        (Predictions([1], [1], sample_weight=[2]), "batch_roles_mismatch", "batch 2"),
        ({"y_true": [1], "y_pred": [1], "shop": ["a"]}, "feature_mismatch", "shop"),
    ],
)
def test_error_identifies_batch(second_batch, code, location):
    with pytest.raises(ModelQualityError, match=location, check=lambda error: error.code == code):
        evaluate(iter([([1], [1]), second_batch]), "mae <= 1")


def test_error_identifies_partition():
    frame = pd.DataFrame({"y_true": [1.0, 2, 3, 4], "y_pred": [1, 2, 3, np.nan]})
    with pytest.raises(
        ModelQualityError, match="row 1 of partition 1", check=lambda error: error.code == "missing_values"
    ):
        evaluate(dd.from_pandas(frame, npartitions=2), "mae <= 1")


def test_undefined_reason_has_row_index_in_whole_stream():
    ones = np.ones(MIN_BATCH_ROWS)
    run = run_model(read_keywords((), {}, Path.cwd()), iter([(ones, ones), ([1, 0], [1, 1])]))
    reason = run.evaluators[OVERALL].compute(bind_metric("mape")).get_reason(0)
    assert reason == Reason("zero_target", {"row_count": 1, "examples": ((MIN_BATCH_ROWS + 1, 0),)})


def test_scope_may_use_row_id_column():
    batches = iter([{"y_true": [1, 2], "y_pred": [1, 9], "shop": ["a", "b"]}] * 2)
    report = evaluate(batches, "median_ae <= 1 per shop", columns={"row_id": "shop"})
    assert report.to_dict()["checks"][0]["value"] == 7


def test_memory_is_independent_of_row_count():
    def measure_peak_bytes(batch_count):
        random = np.random.default_rng(0)
        columns = {"y_true": random.random(MIN_BATCH_ROWS), "shop": random.integers(0, 50, MIN_BATCH_ROWS)}
        tracemalloc.start()
        assert evaluate(({**columns, "y_pred": columns["y_true"] + 1} for _ in range(batch_count)), "mae <= 2 per shop")
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    # Retaining the 40 additional batches would take 63 MB.
    assert measure_peak_bytes(60) < measure_peak_bytes(20) + 5_000_000


@pytest.mark.parametrize("change", [lambda path: path.unlink(), lambda path: path.write_text("y_true,y_pred\n7,77\n")])
def test_report_shows_evaluated_rows_after_file_changes(tmp_path, change):
    (path := tmp_path / "scores.csv").write_text("y_true,y_pred\n1,2\n3,9\n")
    report = evaluate(path, "mae <= 1")
    change(path)
    assert report.result.worst_rows.rows[0] == ("1", "3", "9", "+6")


@pytest.mark.parametrize("labels", ["abc", (1, 2, 3), (0, 1, 2)])
def test_score_columns_match_classes_that_appear_in_later_batches(labels):
    batches = (
        Predictions(
            np.full(MIN_BATCH_ROWS, label), y_score=np.tile(np.roll([0.6, 0.3, 0.1], index), (MIN_BATCH_ROWS, 1))
        )
        for index, label in enumerate(labels)
    )
    assert evaluate(batches).metrics["log_loss"] == pytest.approx(-np.log(0.6))


def test_column_missing_in_first_batch_is_binned(monkeypatch):
    monkeypatch.setattr("pytest_modelquality.aggregation.grouping.MAX_SEGMENTS", 1000)
    ones = np.ones(MIN_BATCH_ROWS)
    batches = ({"y_true": ones, "y_pred": ones, "x": x} for x in (ones * np.nan, np.linspace(0, 1, MIN_BATCH_ROWS)))
    assert evaluate(batches, "mae <= 1 per x").result.checks[0].segment_count == 6


@pytest.mark.parametrize("keep_predictions", [False, True])
def test_fused_dask_partitions_give_the_pandas_report(tmp_path, keep_predictions):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(4000, 6)), columns=["y_true", "y_pred", "a", "b", "c", "d"])
    frame.loc[3900:, "y_pred"] += 50
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path)
    lazy_frame = dd.read_parquet(tmp_path)
    if keep_predictions:
        frame, lazy_frame = frame[["y_true", "y_pred"]], lazy_frame[["y_true", "y_pred"]]
    expected, actual = (
        evaluate(source[source.y_true > -1], "mae <= 1", keep_predictions=keep_predictions).result
        for source in (frame, lazy_frame)
    )
    assert actual.row_count == expected.row_count
    assert actual.worst_rows == expected.worst_rows
    assert actual.diagnosis == expected.diagnosis


def test_dask_text_labels_sorted_by_class_with_unnamed_score_columns():
    codes = np.repeat([2, 0, 1], 40)
    scores = np.random.default_rng(0).dirichlet(np.ones(3), 120)
    frame = pd.DataFrame(scores, columns=["x", "y", "z"]).assign(y_true=np.array(["cat", "dog", "owl"])[codes])
    report = evaluate(dd.from_pandas(frame, npartitions=6), "accuracy >= 0.9", columns={"y_score": ["x", "y", "z"]})
    assert report.metrics["accuracy"] == np.mean(scores.argmax(axis=1) == codes)
    assert (
        report.result.worst_rows
        == evaluate(frame, "accuracy >= 0.9", columns={"y_score": list("xyz")}).result.worst_rows
    )
