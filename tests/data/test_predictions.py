"""The input types that a fixture may return."""

from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality import Predictions, evaluate
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch
from tests.data.helpers import expect_error

TABLE = {"y_true": [1.0, 2.0], "y_pred": [3.0, 4.0], "area": [5, 6]}
PAIR = [1, 2], [3, 4]


@pytest.mark.parametrize(
    "data",
    [
        TABLE,
        pd.DataFrame(TABLE),
        pl.DataFrame(TABLE),
        pa.table(TABLE),
        pa.record_batch(TABLE),
        pd.DataFrame(TABLE).to_records(index=False),
        namedtuple("Result", ["area", "y_pred", "y_true"])(**TABLE),
        Predictions(*PAIR, features={"area": [5, 6]}),
        Predictions(*PAIR, features=pd.Series([5, 6], name="area")),
        Predictions(*PAIR, features=pl.DataFrame(TABLE)),
        {"y_true": [1, 2], "y_pred": [3, 4], "y_score": None, "features": pd.DataFrame({"area": [5, 6]})},
    ],
    ids=lambda data: type(data).__name__,
)
def test_every_table_type_gives_roles_and_features(data):
    batch = read_batch(data, InputOptions())
    assert (batch.y.tolist(), batch.candidate.pred.tolist()) == PAIR
    assert {name: column.values.tolist() for name, column in batch.features.items()} == {"area": [5, 6]}


def test_optional_roles_are_read():
    batch = read_batch(
        Predictions(*PAIR, sample_weight=[0, 2], row_id=["a", "b"], baseline_pred=[7, 8]), InputOptions()
    )
    assert (batch.weight.tolist(), batch.baseline.pred.tolist(), batch.ids.get_value(1)) == ([0, 2], [7, 8], "b")
    assert not batch.features


def test_feature_matrix_columns_are_numbered():
    batch = read_batch(Predictions(*PAIR, features=np.array([[1, 2], [3, 4]])), InputOptions())
    assert {name: column.values.tolist() for name, column in batch.features.items()} == {"x0": [1, 3], "x1": [2, 4]}


@pytest.mark.parametrize("name", ["collect", "dask", "column_names", "columns", "dtype", "features", "classes"])
def test_any_name_is_a_feature_in_a_frame(name):
    assert read_batch(pd.DataFrame(TABLE | {name: [7, 8]}), InputOptions()).get_column(name).values.tolist() == [7, 8]


def test_mapped_column_is_available_by_name_and_role():
    batch = read_batch({"price": [1, 2], "y_pred": [3, 4]}, InputOptions({"y_true": ("price",)}))
    assert batch.get_column("price").values.tolist() == batch.get_column("y_true").values.tolist() == [1, 2]
    assert not batch.features


def test_column_mapped_to_another_output_loses_its_default_role():
    batch = read_batch({"y_true": [0, 1], "y_pred": [0.25, 0.75]}, InputOptions({"y_score": ("y_pred",)}))
    assert (batch.candidate.pred, batch.candidate.score.tolist()) == (None, [0.25, 0.75])


def test_column_list_forms_score_matrix():
    options = InputOptions({"y_score": ("b", "a")})
    batch = read_batch({"y_true": [0, 1, 1], "a": [0, 1, 0.25], "b": [1, 0, 0.75]}, options)
    assert batch.candidate.score.tolist() == [[1, 0], [0, 1], [0.75, 0.25]]
    with expect_error("missing_values", column="y_score (a)"):
        read_batch({"y_true": [0], "a": [None], "b": [1]}, options)
    with expect_error("score_column_length_mismatch", row_counts=[1, 2]):
        read_batch({"y_true": [0], "a": [0, 1], "b": [1]}, options)


@pytest.mark.parametrize(
    ("data", "code", "parameters"),
    [
        (None, "unsupported_predictions", {"type": "NoneType"}),
        (0.93, "unsupported_predictions", {"type": "float"}),
        (np.ones((2, 2)), "unsupported_predictions", {"type": "ndarray"}),
        ([PAIR] * 3, "unsupported_predictions", {"type": "list"}),
        (pl.LazyFrame(TABLE), "unsupported_predictions", {"type": "LazyFrame"}),
        ({"price": [1], "y_pred": [1]}, "missing_role", {"role": "y_true", "available": ["price", "y_pred"]}),
        ({"y_true": [1]}, "missing_role", {"role": "y_pred"}),
        (TABLE | {"sample_weights": [1, 2]}, "misspelled_role", {"role": "sample_weight"}),
        (TABLE | {"version": "v2"}, "length_mismatch", {"column": "version", "row_count": None}),
        (TABLE | {"area": [1]}, "length_mismatch", {"column": "area", "row_count": 1}),
        (TABLE | {"row_id": ["a", None]}, "missing_values", {"column": "row_id"}),
        (
            pd.DataFrame([[1, 2, 3]], columns=["y_true", "y_pred", "y_pred"]),
            "duplicate_columns",
            {"columns": ["y_pred"]},
        ),
    ],
)
def test_invalid_input_is_rejected(data, code, parameters):
    with expect_error(code, **parameters):
        read_batch(data, InputOptions())


def test_unknown_column_error_lists_available_columns():
    with expect_error("unknown_column", column="aera", available=["y_true", "y_pred", "area"]):
        read_batch(TABLE, InputOptions({"sample_weight": ("aera",)}))
    with expect_error("unknown_column", column="Area", available=["area", "y_true", "y_pred"]):
        read_batch(TABLE, InputOptions()).get_column("Area")


@pytest.mark.parametrize(
    "index",
    [pd.RangeIndex(3), pd.CategoricalIndex([*"abc"]), pd.MultiIndex.from_product([["a"], range(3)])],
    ids=lambda index: type(index).__name__,
)
def test_reordered_index_is_rejected(index):
    ordered = pd.Series([1, 2, 3], index)
    shuffled = ordered.iloc[[2, 0, 1]]
    with expect_error("reordered_index", columns=("y_true", "y_pred"), row_index=0):
        read_batch((shuffled, ordered), InputOptions())
    with expect_error("reordered_index", columns=("area", "y_true")):
        read_batch(Predictions(ordered, [1, 2, 3], features=shuffled.to_frame("area")), InputOptions())
    assert read_batch((shuffled, shuffled.copy()), InputOptions()).y.tolist() == [3, 1, 2]


@pytest.mark.parametrize(
    "index", [[7, 0, 1], [*"cab"], pd.date_range("2026-01-01", periods=3), pd.MultiIndex.from_product([[0], range(3)])]
)
def test_other_labels_against_a_default_index_pair_by_position(index):
    batch = read_batch((pd.Series([1, 2, 3], index), pd.Series([4, 5, 6])), InputOptions())
    assert (batch.y.tolist(), batch.candidate.pred.tolist()) == ([1, 2, 3], [4, 5, 6])


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2026-01-01", periods=5),
        pd.RangeIndex(10, 15),
        pd.MultiIndex.from_product([["a"], range(5)]),
    ],
)
@pytest.mark.parametrize("role", ["y_pred", "sample_weight", "baseline_pred", "features"])
def test_partly_overlapping_indexes_are_rejected(index, role):
    y_true, shifted = pd.Series([1.0, 2, 3, 4], index[:4]), pd.Series([2.0, 3, 4, 5], index[1:])
    with expect_error("overlapping_index", shared_count=3):
        evaluate(Predictions(y_true, **{"y_pred": y_true, role: shifted}))


@pytest.mark.parametrize("index", [pd.RangeIndex(3), [0, 1, 2], [20, 21, 22]])
def test_default_or_disjoint_index_pairs_by_position(index):
    assert evaluate((pd.Series([1.0, 2, 3], [7, 0, 2]), pd.Series([1.0, 2, 3], index))).metrics["mae"] == 0
