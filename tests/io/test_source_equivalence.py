"""Batches, files and Dask frames give the same report as the same rows in memory."""

import itertools
import tempfile
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn import metrics

from pytest_modelquality import evaluate
from pytest_modelquality.aggregation import loading
from pytest_modelquality.io import batching
from pytest_modelquality.io.readers import base

ROW_COUNT = 400
# Most limits cannot be met, so that every segment is listed with its value.
SCOPES = ["", "per region", "per store, region", "per area", "per late", "where region = NA and area > 60", "anywhere"]
CASES = {
    "sums": ("regression", ["rmse <= 100", "r2 >= 0.999", "pearson >= 0.5", "max_error <= 1", "mae <= 0.1 per y_true"]),
    "scopes": ("regression", [f"mae <= 0.1 {scope}" for scope in SCOPES]),
    "ranks": ("regression", ["spearman >= 1 per region", "kendall >= 0.2", "error_quantile(q=0.9) <= 0.1 per area"]),
    "dummy": ("regression", ["mae <= dummy - 99% per region", "rmse <= dummy", "quantile_loss(q=0.8) <= dummy"]),
    "baseline": ("regression", ["mae does not regress anywhere", "rmse <= baseline - 90% per region"]),
    "binary": ("binary", ["f1 >= 0.99 per region", "mcc >= 0.1", "log_loss <= dummy", "ece <= 0.001", "brier <= 0.01"]),
    "binary ranks": ("binary", ["roc_auc >= 1 per region", "average_precision >= 0.5", "recall_at(fpr=0.1) >= 0.9"]),
    "class scopes": ("classes", [f"accuracy >= 1 {scope}" for scope in (*SCOPES, "per y_true")]),
    "classes": ("classes", ["f1(average=worst) >= 0.9", "balanced_accuracy >= dummy", "cohen_kappa does not regress"]),
    "matrix": ("matrix", ["log_loss <= 0.01 per region", "top_k_accuracy >= 0.5", "roc_auc >= 0.99"]),
}
BATCH_CONVERTERS = [
    lambda frame: frame,
    lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    pl.from_pandas,
    lambda frame: {name: column.tolist() for name, column in frame.items()},
]
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "csv.gz": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "jsonl": lambda frame, path: pl.from_pandas(frame).write_ndjson(path),
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=70),
}


def create_frame(kind, seed, weighted, sort):
    random = np.random.default_rng(seed)
    columns = {
        "region": random.choice(np.array(["north", "NA", "007", None]), ROW_COUNT),
        "store": random.integers(0, 30, ROW_COUNT),
        "area": np.where(random.random(ROW_COUNT) < 0.05, np.nan, random.uniform(20, 200, ROW_COUNT).round(1)),
        "late": np.where(
            np.arange(ROW_COUNT) < ROW_COUNT - 60, random.integers(0, 9, ROW_COUNT), random.uniform(0, 9, ROW_COUNT)
        ),
    }
    if kind == "regression":
        y_true = random.normal(1e4, 20, ROW_COUNT).round(2)
        columns |= {
            "y_pred": y_true + random.normal(2, 8, ROW_COUNT),
            "baseline_pred": y_true + random.normal(0, 7, ROW_COUNT),
        }
    elif kind == "binary":
        y_true = random.integers(0, 2, ROW_COUNT)
        columns["y_score"] = (0.3 * y_true + random.uniform(0.01, 0.69, ROW_COUNT)).round(2)
    elif kind == "matrix":
        y_true = random.integers(0, 3, ROW_COUNT)
        scores = random.random((ROW_COUNT, 3)) + 0.4 * np.eye(3)[y_true]
        columns |= dict(zip("abc", (scores / scores.sum(axis=1, keepdims=True)).T, strict=True))
    else:
        y_true, errors, baseline_errors = random.choice(
            ["cat", "dog", "NA", "owl"], (3, ROW_COUNT), p=[0.5, 0.3, 0.15, 0.05]
        )
        columns["y_pred"] = np.where(random.random(ROW_COUNT) < 0.6, y_true, errors)
        columns["baseline_pred"] = np.where(random.random(ROW_COUNT) < 0.7, y_true, baseline_errors)
    if weighted:
        columns["sample_weight"] = np.where(random.random(ROW_COUNT) < 0.1, 0, random.uniform(0.1, 3, ROW_COUNT))
    frame = pd.DataFrame({"y_true": y_true, **columns})
    # Sorted rows give batches with only one class, or a narrow range.
    return frame.sort_values("y_true", ignore_index=True) if sort else frame


def evaluate_case(data, case):
    kind, checks = CASES[case]
    columns = {"columns": {"y_score": ["a", "b", "c"]}} if kind == "matrix" else {}
    return evaluate(data, *checks, **columns).to_dict()


def flatten_report(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key_path: leaf for key, item in items for key_path, leaf in flatten_report(item, f"{path}/{key}").items()}


def is_close(actual, expected):
    return actual == (pytest.approx(expected, rel=1e-9, abs=1e-12) if isinstance(expected, float) else expected)


def assert_same_report(actual, expected):
    assert {check["status"] for check in expected["checks"]} <= {"passed", "warned", "failed"}
    # A stream's summary omits the unchecked metrics that need all rows in memory.
    assert {"mae", "r2"} <= set(actual["metrics"]) or {"accuracy", "f1"} <= set(actual["metrics"])
    expected = {**expected, "metrics": {name: expected["metrics"][name] for name in actual["metrics"]}}
    actual, expected = (
        {key: report[key] for key in ("task", "rows", "passed", "metrics", "checks", "causes")}
        for report in (actual, expected)
    )
    actual, expected = flatten_report(actual), flatten_report(expected)
    pairs = {key_path: (actual.get(key_path), expected.get(key_path)) for key_path in expected | actual}
    assert not [(key_path, *pair) for key_path, pair in pairs.items() if not is_close(*pair)]


def split_frame(frame, split_indices):
    return [frame.iloc[start:end] for start, end in itertools.pairwise([0, *sorted(split_indices), len(frame)])]


@pytest.fixture(scope="module", autouse=True)
def _stream_small_inputs():
    """Lower the size thresholds, so that these small inputs span several batches whose states are merged."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batching, "MIN_BATCH_ROWS", 2)
        patch.setattr(loading, "LARGE_ROW_COUNT", 100)
        patch.setattr(base, "CHUNK_ROWS", 90)
        yield


parametrize_cases = pytest.mark.parametrize("case", CASES)
frame_options = st.tuples(st.integers(0, 10_000), st.booleans(), st.booleans())
split_index_lists = st.lists(st.integers(0, ROW_COUNT), min_size=1, max_size=6)


def limit_examples(count):
    return settings(max_examples=count, deadline=None, derandomize=True, database=None, phases=[Phase.generate])


@parametrize_cases
@limit_examples(8)
@given(options=frame_options, split_indices=split_index_lists, convert=st.sampled_from(BATCH_CONVERTERS))
def test_batches_match_memory(case, options, split_indices, convert):
    frame = create_frame(CASES[case][0], *options)
    assert_same_report(evaluate_case(map(convert, split_frame(frame, split_indices)), case), evaluate_case(frame, case))


@parametrize_cases
@pytest.mark.parametrize("suffix", WRITERS)
@limit_examples(2)
@given(options=frame_options, split_indices=st.sets(st.integers(20, ROW_COUNT - 20), max_size=2))
def test_files_match_memory(case, suffix, options, split_indices):
    frame = create_frame(CASES[case][0], *options)
    with tempfile.TemporaryDirectory() as directory:
        for number, part in enumerate(split_frame(frame, split_indices), 9):
            WRITERS[suffix](part, Path(directory, f"part-{number}.{suffix}"))
        assert_same_report(evaluate_case(f"{directory}/part-*", case), evaluate_case(frame, case))


@pytest.mark.parametrize("last_code", ["007", "1.50", "none"])
@pytest.mark.parametrize("scope", ["per code", "where code = 7", "where code != 007", "anywhere"])
def test_integer_column_with_late_text_matches_memory(tmp_path, scope, last_code):
    frame = create_frame("regression", seed=3, weighted=False, sort=False)
    frame["code"] = [str(store) for store in frame.store[:-1]] + [last_code]
    frame.loc[ROW_COUNT - 2, "code"] = "x"
    frame.to_csv(tmp_path / "p.csv")
    actual, expected = (evaluate(data, f"mae <= 0.1 {scope}").to_dict() for data in (tmp_path / "p.csv", frame))
    assert_same_report(actual, expected)


def to_dask_frame(frame, split_indices):
    return dd.from_delayed([dask.delayed(part) for part in split_frame(frame, split_indices)], meta=frame.iloc[:0])


@parametrize_cases
@limit_examples(4)
@given(options=frame_options, split_indices=split_index_lists)
def test_dask_frame_matches_memory(case, options, split_indices):
    frame = create_frame(CASES[case][0], *options)
    assert_same_report(evaluate_case(to_dask_frame(frame, split_indices), case), evaluate_case(frame, case))


def test_distributed_cluster_matches_memory():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    with LocalCluster(**options, dashboard_address=None) as cluster, Client(cluster) as client:
        for case in ("scopes", "ranks", "binary", "classes"):
            frame = create_frame(CASES[case][0], seed=1, weighted=True, sort=True)
            assert_same_report(
                evaluate_case(to_dask_frame(frame, range(0, ROW_COUNT, 40)), case), evaluate_case(frame, case)
            )
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(executed) == 2
    assert min(executed.values()) > 0


def test_streamed_file_matches_scikit_learn(tmp_path):
    frame = create_frame("regression", seed=2, weighted=True, sort=False)
    frame.to_csv(tmp_path / "p.csv")
    report = evaluate(tmp_path / "p.csv", "r2 >= 0", "mae <= 100 where region = NA").to_dict()
    segment = frame[frame.region == "NA"]
    expected = [
        metrics.r2_score(frame.y_true, frame.y_pred, sample_weight=frame.sample_weight),
        metrics.mean_absolute_error(segment.y_true, segment.y_pred, sample_weight=segment.sample_weight),
    ]
    assert [check["value"] for check in report["checks"]] == pytest.approx(expected, rel=1e-9)
