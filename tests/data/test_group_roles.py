"""`cluster_id`, `run_id` and a composite `row_id` through every kind of source."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from pytest_modelquality.aggregation import loading
from pytest_modelquality.data.concatenation import concatenate_batches, copy_batch
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch
from pytest_modelquality.io.batching import iter_validated_batches
from pytest_modelquality.io.files import read_files
from pytest_modelquality.io.progress import Progress

FRAME = pd.DataFrame(
    {
        "y_true": 0.0,
        "y_pred": [1.0, 2, 3, 4, 5, 9],
        "customer": ["1.1", "1.1", "1.10", "1.10", "7", "7"],
        "date": pd.to_datetime(["2026-01-01", "2026-01-02"] * 3),
    }
)
COLUMNS = {"cluster_id": "customer", "row_id": ["customer", "date"]}
FILE_WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
}


@pytest.fixture(params=["memory", "batches", "dask", "streamed", *FILE_WRITERS])
def create_source(request, tmp_path, monkeypatch):
    def convert_frame(frame):
        match request.param:
            case "memory":
                return frame
            case "batches":
                return iter([frame[:3], frame[3:]])
            case "dask":
                return dd.from_pandas(frame, npartitions=2)
            case "streamed":
                monkeypatch.setattr(loading, "LARGE_ROW_COUNT", 1)
        suffix = request.param if request.param in FILE_WRITERS else "csv"
        FILE_WRITERS[suffix](frame, tmp_path / f"rows.{suffix}")
        return tmp_path / f"rows.{suffix}"

    return convert_frame


def collect_segments(source, scope, **settings):
    (check,) = evaluate(source, f"mae <= 0 {scope}", **settings).result.checks
    return {segment.label: segment.value for segment in check.failed_segments.items}


def read_roles(**roles):
    return read_batch(Predictions([1, 2, 3], [1, 2, 3], **roles), InputOptions())


@pytest.mark.parametrize("name", ["customer", "cluster_id"])
def test_scope_names_the_cluster_column(create_source, name):
    segments = collect_segments(create_source(FRAME), f"per {name}", columns=COLUMNS)
    assert segments == {f"{name} = 1.1": 1.5, f"{name} = 1.10": 3.5, f"{name} = 7": 7}


def test_scope_names_a_column_of_the_row_id(create_source):
    segments = collect_segments(create_source(FRAME), "per date where customer != 7", columns=COLUMNS)
    assert sorted(segments.values()) == [2, 3]


def test_scope_cannot_name_a_composite_row_id(create_source):
    with pytest.raises(ModelQualityError, check=lambda error: error.code == "composite_row_id_in_scope"):
        collect_segments(create_source(FRAME), "per row_id", columns=COLUMNS)


def test_value_is_the_mean_over_the_declared_runs(create_source):
    frame = pd.DataFrame({"y_true": 0.0, "y_pred": [1.0, 1, 1, 3, 3, 3], "seed": [0, 0, 0, 1, 1, 1]})
    report = evaluate(create_source(frame), "rmse <= 9", columns={"run_id": "seed"})
    assert (report.result.row_count, report.metrics["rmse"]) == (3, 2)


@pytest.mark.parametrize("name", ["run_id", "cluster_id"])
def test_name_does_not_assign_a_role(create_source, name):
    frame = FRAME.assign(**{name: [1, 1, 1, 1, 2, np.nan]})
    segments = collect_segments(create_source(frame), f"per {name}")
    assert segments == {f"{name} = 1": 2.5, f"{name} = 2": 5, f"{name} is missing": 9}


@pytest.mark.parametrize("columns", [{"cluster_id": "group"}, {"run_id": "group"}, {"row_id": ["date", "group"]}])
def test_missing_value_or_column_is_an_error(create_source, columns):
    with pytest.raises(ModelQualityError, check=lambda error: error.code == "missing_values"):
        evaluate(create_source(FRAME.assign(group=[1, 1, 1, 2, 2, np.nan])), "mae <= 9", columns=columns)
    with pytest.raises(ModelQualityError, check=lambda error: error.code in ("unknown_column", "missing_column")):
        evaluate(create_source(FRAME), "mae <= 9", columns=columns)


@pytest.mark.parametrize("suffix", FILE_WRITERS)
def test_file_has_the_row_ids_of_its_frame(tmp_path, suffix):
    frame = FRAME.assign(number=[1.0, 2, 3, 4, 5, 6.5])
    options = InputOptions(columns={"row_id": ("customer", "date", "number")})
    FILE_WRITERS[suffix](frame, tmp_path / f"rows.{suffix}")
    raw_batches = read_files(f"rows.{suffix}", tmp_path, options, (), False, ())
    (batch,) = iter_validated_batches(raw_batches, options, Progress())
    assert batch.ids.values.tolist() == read_batch(frame, options).ids.values.tolist()


def test_keyword_and_feature_of_the_same_name_coexist():
    batch = read_roles(run_id=[5, 5, 6], features={"run_id": [1, 2, 3]})
    assert (batch.runs.values.tolist(), batch.get_column("run_id").values.tolist()) == ([5, 5, 6], [1, 2, 3])


@pytest.mark.parametrize(("value", "expected"), [(4, 4), (np.int64(4), 4), ("seed a", "seed a")])
def test_single_value_applies_to_every_row(value, expected):
    runs = read_roles(run_id=value).runs
    assert [runs.get_value(index) for index in range(3)] == [expected] * 3


def test_subsets_and_copies_keep_the_roles():
    clusters = np.array([7, 8, 9])
    batch = read_roles(cluster_id=clusters, run_id=[0, 1, 2])
    clusters[:] = 0
    subset = copy_batch(batch.take(np.array([2, 0])))
    assert (subset.clusters.values.tolist(), subset.runs.values.tolist()) == ([9, 7], [2, 0])
    assert {"cluster_id", "run_id"} <= set(subset.roles)


def test_number_and_its_text_are_one_cluster():
    batch = concatenate_batches([read_roles(cluster_id=[7, 7, 8]), read_roles(cluster_id=["7", "x", 8.0])])
    assert batch.clusters.encode()[0].tolist() == [0, 0, 1, 0, 2, 1]


@pytest.mark.parametrize(
    ("second_roles", "code"),
    [({}, "batch_roles_mismatch"), ({"cluster_id": [1, 2]}, "length_mismatch")],
)
def test_batches_must_have_the_same_roles(second_roles, code):
    batches = [Predictions([1], [1], cluster_id=[1]), Predictions([1], [1], **second_roles)]
    with pytest.raises(ModelQualityError, check=lambda error: error.code == code):
        evaluate(iter(batches), "mae <= 1")
