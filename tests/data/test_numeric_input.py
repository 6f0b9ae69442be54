"""Targets and predictions of a regression, from every dtype of container."""

import pickle
import re
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality import Predictions
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.target import Task
from pytest_modelquality.data.validation import read_batch
from tests.data.helpers import expect_error

REGRESSION = InputOptions(task="regression")
WITH_MISSING = [1, None, 3]


class Tensor:
    """A fake PyTorch tensor that requires a gradient."""

    def __init__(self, values, detached=False, bfloat=False):
        self.values, self.detached, self.bfloat = np.asarray(values), detached, bfloat
        self.shape, self.ndim = self.values.shape, self.values.ndim
        self.dtype = "torch.bfloat16" if bfloat else f"torch.{self.values.dtype}"

    def detach(self):
        return Tensor(self.values, True, self.bfloat)

    def cpu(self):
        return self

    def float(self):
        return Tensor(self.values.astype(np.float32), self.detached)

    def is_floating_point(self):
        return self.values.dtype.kind == "f"

    def element_size(self):
        return 2 if self.bfloat else self.values.itemsize

    def numpy(self):
        if not self.detached or self.bfloat:
            raise RuntimeError("Cannot convert this tensor.")
        return self.values

    def __array__(self, *args, **kwargs):
        return self.numpy()


def read_y_pred(values):
    return read_batch(([1, 2, 3], values), REGRESSION)


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, 3],
        (1.0, 2, np.float32(3)),
        range(1, 4),
        [[1], [2], [3]],
        [Decimal(1), Fraction(2), 3],
        *(np.array([1, 2, 3], dtype) for dtype in [*"bBhHiIqQefdgO", ">i4", ">f8"]),
        np.array([[1], [2], [3]]),
        np.array([3, 0, 2, 0, 1])[::-2],
        np.ma.array([1, 2, 3]),
        np.ma.array([1.0, 2, 3], mask=False),
        *(
            pd.Series([1, 2, 3], dtype=dtype)
            for dtype in ["Int64", "Float32", "category", "int8[pyarrow]", "Sparse[int]"]
        ),
        pd.Series([1, 2, 3], index=["detach", "mask", "filled"]),
        pd.Index([1, 2, 3]),
        pd.DataFrame({"a": [1, 2, 3]}),
        pl.Series([1, 2, 3], dtype=pl.UInt8),
        pl.Series([Decimal(1), Decimal(2), Decimal(3)]),
        pl.DataFrame({"a": [1, 2, 3]}),
        pa.array([1, 2, 3]).dictionary_encode(),
        pa.chunked_array([[1], [2, 3]]),
        Tensor([[1.0], [2.0], [3.0]]),
        Tensor([1.0, 2.0, 3.0], bfloat=True),
        [Tensor(1.0), Tensor(2.0), Tensor(3.0)],
    ],
    ids=lambda values: type(values).__name__,
)
def test_every_container_gives_the_same_floats(values):
    batch = read_batch((values, values), InputOptions())
    assert batch.target.task is Task.REGRESSION
    assert batch.y.dtype == batch.candidate.pred.dtype == np.float64
    assert batch.y.tolist() == batch.candidate.pred.tolist() == [1, 2, 3]


def test_narrow_integers_do_not_overflow():
    batch = read_batch((np.int32([250000, 400000]), np.int32([180000, 490000])), REGRESSION)
    assert np.mean((batch.candidate.pred - batch.y) ** 2) == 6.5e9


def test_checksum_overflow_is_not_an_error():
    assert read_batch(([1e308, 1e308], [0, 0]), REGRESSION).y.tolist() == [1e308, 1e308]


@pytest.mark.parametrize(
    "values",
    [
        WITH_MISSING,
        [1, np.nan, 3],
        [1, pd.NA, 3],
        [Decimal(1), Decimal("NaN"), 3],
        np.ma.array([1, 2, 3], mask=[0, 1, 0]),
        np.ma.array([1.0, 2, 3], mask=[0, 1, 0]),
        list(np.ma.array([[1], [2], [3]], mask=[0, 1, 0])),
        *(pd.Series(WITH_MISSING, dtype=dtype) for dtype in ["Int64", "Float64", "category", "int64[pyarrow]", object]),
        pd.Series([True, None, False], dtype="boolean"),
        pl.Series(WITH_MISSING),
        pa.array(WITH_MISSING),
        pa.chunked_array([pa.array(WITH_MISSING).dictionary_encode()]),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(WITH_MISSING).dictionary_encode())),
    ],
    ids=lambda values: type(values).__name__,
)
def test_missing_values_are_rejected(values):
    with expect_error("missing_values", column="y_pred", invalid_count=1, row_count=3, row_indices=[1], values=["nan"]):
        read_y_pred(values)


@pytest.mark.parametrize(
    ("values", "code", "examples"),
    [
        ([np.inf, 2, -np.inf], "infinite_values", {0: "inf", 2: "-inf"}),
        ([1, "n/a", 3], "non_numeric_values", {1: "'n/a'"}),
        (np.array(["1", "2", "3"]), "non_numeric_values", {0: "'1'", 1: "'2'", 2: "'3'"}),
        (pd.Series([1, 2, "secret"]), "non_numeric_values", {2: "'secret'"}),
        (np.array([1, 2**53 + 1, 3]), "inexact_integers", {1: "9007199254740993"}),
        ([1.5, 2**53 + 1, 3], "inexact_integers", {1: "9007199254740993"}),
        ([1, 2**70 + 1, 3], "inexact_integers", {1: "1180591620717411303425"}),
    ],
)
def test_invalid_values_are_shown_only_in_details(values, code, examples):
    with expect_error(code, column="y_pred", invalid_count=len(examples), row_indices=list(examples)) as raised:
        read_y_pred(values)
    for row_index, value in examples.items():
        assert f"{row_index} ({value})" in raised.value.details
        assert value not in raised.value.summary.split()


@pytest.mark.parametrize(
    ("values", "code", "parameters"),
    [
        ([2], "length_mismatch", {"row_count": 1, "expected_row_count": 3}),
        (2, "not_a_column", {"type": "int"}),
        (Tensor(2.0), "not_a_column", {"type": "Tensor"}),
        ({1, 2, 3}, "not_a_column", {"type": "set"}),
        (iter([1, 2, 3]), "not_a_column", {"type": "list_iterator"}),
        (np.ones((3, 2)), "multiple_columns", {"shape": (3, 2)}),
        (np.ones((1, 3)), "multiple_columns", {"shape": (1, 3)}),
        ([[1], [2, 2], [3]], "unreadable_array", {}),
        ([1j, 2, 3], "non_numeric_dtype", {"dtype": "complex128"}),
        ([10**400, 2, 3], "integer_overflow", {}),
        (np.array([1, 2, 3], "M8[D]"), "non_numeric_dtype", {"dtype": "datetime64[D]"}),
        (pd.Series(np.array([1, 2, 3], "m8[s]")), "non_numeric_dtype", {"dtype": "timedelta64[s]"}),
    ],
)
def test_input_that_is_no_numeric_column_is_rejected(values, code, parameters):
    with expect_error(code, column="y_pred", **parameters):
        read_y_pred(values)


def test_invalid_rows_error_lists_first_rows_and_can_be_relocated_after_pickling():
    data = {"price": np.full(2000, np.nan), "y_pred": np.ones(2000)}
    with expect_error("missing_values", column="y_true (price)", invalid_count=2000, row_indices=[0, 1, 2]) as raised:
        read_batch(data, InputOptions({"y_true": ("price",)}, "regression"))
    error = raised.value
    relocated = pickle.loads(pickle.dumps(error)).with_locations(lambda row_index: f"line {row_index + 2}")
    assert (relocated.summary, relocated.code, relocated.parameters) == (error.summary, error.code, error.parameters)
    assert re.findall(r"line \d+", relocated.details) == ["line 2", "line 3", "line 4"]


@pytest.mark.parametrize(
    ("weight", "code"), [([1, -1], "negative_weight"), ([1, None], "missing_values"), ([1], "length_mismatch")]
)
def test_invalid_weights_are_rejected(weight, code):
    with expect_error(code, column="sample_weight"):
        read_batch(Predictions([1, 2], [1, 2], sample_weight=weight), REGRESSION)


def test_tensors_are_read_as_labels_scores_and_features():
    predictions = Predictions(
        Tensor([1, 0]), y_score=[Tensor([0.25, 0.75]), Tensor([1.0, 0.0])], features={"a": Tensor([5, 6])}
    )
    batch = read_batch(predictions, InputOptions())
    assert batch.candidate.score.tolist() == [[0.25, 0.75], [1, 0]]
    assert batch.take(np.array([1])).get_column("a").values.tolist() == [6]
