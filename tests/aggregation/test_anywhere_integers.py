"""`anywhere` evaluates a column of up to 100 integers per value, in addition to its bins."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from pytest_modelquality.aggregation.plan import LARGE_ROW_COUNT
from pytest_modelquality.io.batching import MIN_BATCH_ROWS
from tests.helpers import run_check

BIN_COUNT = 5


def build_frame(stores):
    """Return errors of 1 for the baseline, which the model doubles in store 17."""
    errors = np.where(stores == 17, 2.0, 1.0)
    return pd.DataFrame({"y_true": 0.0, "y_pred": errors, "baseline_pred": 1.0, "store": stores})


def split_frame(frame):
    return (frame[start : start + MIN_BATCH_ROWS] for start in range(0, len(frame), MIN_BATCH_ROWS))


def list_failed_labels(result):
    return [segment.label for segment in result.failed_segments.items]


@pytest.mark.parametrize("dtype", [int, float, str])
def test_regression_in_one_store_fails_for_every_dtype(dtype):
    rng = np.random.default_rng(0)
    frame = build_frame(np.arange(5000) % 50).astype({"store": dtype})
    frame["y_pred"] *= (noise := rng.normal(size=5000)) + rng.normal(0, 0.3, 5000)
    frame["baseline_pred"] *= noise + rng.normal(0, 0.3, 5000)
    result = run_check(frame, "mae does not regress anywhere")
    assert (result.status, list_failed_labels(result)[0]) == ("failed", "store = 17")


@pytest.mark.parametrize(
    ("stores", "settings", "expected_count"),
    [
        (np.arange(20), {}, 20),
        (np.arange(21), {}, BIN_COUNT + 21),
        (np.arange(100), {}, BIN_COUNT + 100),
        (np.arange(101), {}, BIN_COUNT),
        (np.append(np.arange(50), 0.5), {}, BIN_COUNT),
        (np.arange(50), {"bins": {"store": [25]}}, 2),
    ],
)
def test_segments_depend_on_the_values(stores, settings, expected_count):
    result = run_check(build_frame(np.tile(stores, 3)), "mae <= 5 anywhere", **settings)
    assert result.segment_count == 1 + expected_count


@pytest.mark.parametrize("check", ["mae <= 1.9 anywhere", "accuracy >= 0.1 anywhere"])
@pytest.mark.parametrize(("store_count", "is_sorted"), [(30, False), (30, True), (20, True), (101, True)])
def test_streams_have_the_segments_of_memory(check, store_count, is_sorted):
    stores = np.arange(6 * MIN_BATCH_ROWS) % store_count
    frame = build_frame(np.sort(stores) if is_sorted else stores).assign(y_true=float("accuracy" in check))
    expected = run_check(frame, check)
    assert list_failed_labels(expected) == (["store = 17"] if store_count <= 100 else [])
    for source in (split_frame(frame), dd.from_pandas(frame, npartitions=6)):
        result = run_check(source, check)
        assert (result.segment_count, result.value) == (expected.segment_count, pytest.approx(expected.value))
        assert list_failed_labels(result) == list_failed_labels(expected)


def test_large_file_is_evaluated_per_value(tmp_path):
    build_frame(np.arange(LARGE_ROW_COUNT + 1) % 50).to_parquet(tmp_path / "large.parquet")
    assert list_failed_labels(run_check(tmp_path / "large.parquet", "mae <= 1.9 anywhere")) == ["store = 17"]
