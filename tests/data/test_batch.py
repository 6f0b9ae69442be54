import copy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality import Predictions
from pytest_modelquality.data.batch import BASELINE, CANDIDATE, ModelOutput
from pytest_modelquality.data.concatenation import concatenate_batches
from pytest_modelquality.data.label_encoding import LabelEncoding
from pytest_modelquality.data.label_resolution import resolve_labels
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch
from tests.data.helpers import expect_error, list_values, read_resolved_batch


def concatenate_parts(parts, **settings):
    options = InputOptions(**settings)
    batches = [resolve_labels(read_batch(part, options), options, is_complete=False) for part in parts]
    return resolve_labels(concatenate_batches(batches), options)


def list_column(batch, name):
    return list_values(batch.get_column(name))


def test_concatenate_and_take_preserve_all_columns():
    table = {
        "y_true": [1, 2, 3],
        "y_pred": [4, 5, 6],
        "baseline_pred": [7, 8, 9],
        "sample_weight": [1, 0, 2],
        "row_id": ["r1", "r2", "r3"],
        "shop": ["b", "a", None],
        "area": [1, 2, 2.5],
    }
    batch = concatenate_parts(
        [{name: values[part] for name, values in table.items()} for part in (slice(2), slice(2, 3))]
    )
    assert {name: list_column(batch, name) for name in table} == table
    subset = batch.take(np.array([2, 0])).take(np.array([0]))
    assert {name: list_column(subset, name) for name in table} == {name: values[2:] for name, values in table.items()}
    assert subset.get_source_indices().tolist() == [2]


def test_concatenation_merges_classes():
    parts = [Predictions(["fraud"], y_score=[0.2]), Predictions(["ok", "ok"], y_score=[0.9, 0.1])]
    batch = concatenate_parts(parts, positive="fraud")
    assert batch.target.classes == LabelEncoding(("fraud", "ok"), positive=0)
    assert (list_column(batch, "y_true"), list_column(batch, "y_pred")) == (
        ["fraud", "ok", "ok"],
        ["ok", "fraud", "ok"],
    )
    batch = concatenate_parts([(["c"], ["b"]), (["a"], ["c"])])
    assert (batch.y.tolist(), batch.candidate.pred.tolist()) == ([1, 0], [2, 1])


@pytest.mark.parametrize(
    ("first", "second", "code"),
    [
        (([1], [1]), Predictions([1], [1], sample_weight=[2]), "batch_roles_mismatch"),
        (Predictions([1], [1], baseline_pred=[2]), ([1], [1]), "batch_roles_mismatch"),
        (([1], [1]), (["a"], ["a"]), "batch_task_mismatch"),
        (Predictions([1], y_score=[1]), Predictions([1], y_score=[[0, 1]]), "batch_score_width_mismatch"),
        (*(Predictions([1], y_score=[[0, 1]], classes=order) for order in ([0, 1], [1, 0])), "batch_classes_mismatch"),
    ],
)
def test_schema_mismatch_is_rejected(first, second, code):
    with expect_error(code):
        concatenate_parts([first, second])


@pytest.mark.parametrize(
    "empty",
    [
        [],
        np.array([], "U1"),
        np.empty((0, 1)),
        pd.Series([], dtype=object),
        pd.Series([], dtype="category"),
        pl.Series([], dtype=pl.String),
        pl.Series([]),
        pa.chunked_array([], pa.string()),
        pa.array([]),
    ],
    ids=lambda empty: type(empty).__name__,
)
@pytest.mark.parametrize("task", [None, "regression", "classification"])
def test_empty_batch_is_ignored(empty, task):
    empty_predictions = Predictions(empty, empty, row_id=empty, features={"shop": empty})
    assert len(concatenate_parts([empty_predictions, empty_predictions], task=task)) == 0
    batch = concatenate_parts(
        [empty_predictions, Predictions([5], [6], row_id=[1], features={"shop": ["a"]}), empty_predictions], task=task
    )
    assert [list_column(batch, name) for name in ("y_true", "y_pred", "shop")] == [[5], [6], ["a"]]


@pytest.mark.parametrize("scores", [[], np.empty((0, 3))])
@pytest.mark.parametrize("classes", [None, ("a", "b", "c")])
def test_empty_score_batch_is_ignored(scores, classes):
    empty_predictions = Predictions([], y_score=scores, baseline_score=scores)
    assert len(concatenate_parts([empty_predictions], classes=classes)) == 0
    options = InputOptions(classes=classes)
    batch = resolve_labels(read_batch(empty_predictions, options), options, LabelEncoding(tuple("cab")))
    assert batch.target.classes.names == ("a", "b", "c")
    batch = concatenate_parts(
        [empty_predictions, Predictions([*"cab"], y_score=np.eye(3), baseline_score=np.eye(3))], classes=classes
    )
    assert list_column(batch, "y_pred") == ["a", "b", "c"]


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_input_arrays_are_not_modified(task):
    table = {name: np.array([3, 1, 2]) for name in ("y_true", "y_pred", "row_id", "count")}
    table |= {"sample_weight": np.array([1.0, 0.0, 2.0]), "area": np.array([-0.0, np.nan, 1])}
    table |= {"shop": np.array(["b", None, 7], object), "masked": np.ma.array([1.0, 2, 3], mask=[0, 1, 0])}
    original = copy.deepcopy(table)
    batch = read_batch(table, InputOptions(task=task))
    for column in batch.features.values():
        column.encode()
    resolve_labels(
        concatenate_batches([resolve_labels(batch, InputOptions()), batch.take(np.array([1]))]), InputOptions()
    )
    assert repr(table) == repr(original)
    assert all(values.flags.writeable for values in table.values())
    assert table["masked"].data.tolist() == [1, 2, 3]


def test_concatenation_copies_input_buffers():
    buffer = np.array([1.0, 2.0])
    batch = concatenate_batches([read_batch({"y_true": buffer, "y_pred": buffer, "area": buffer}, InputOptions())])
    buffer[:] = 0
    assert list_column(batch, "y_true") == list_column(batch, "y_pred") == list_column(batch, "area") == [1, 2]


def test_outputs_are_keyed_by_model():
    batch = read_resolved_batch(([1, 2], [3, 4]))
    assert (list(batch.outputs), batch.baseline) == ([CANDIDATE], None)
    subset = batch.with_output(BASELINE, ModelOutput(np.array([5.0, 6.0]))).take(np.array([1]))
    assert [(key, output.pred.tolist()) for key, output in subset.outputs.items()] == [
        (CANDIDATE, [4]),
        (BASELINE, [6]),
    ]
    assert subset.roles == ["y_true", "y_pred", "baseline_pred"]
    assert batch.baseline is None


def test_requiring_an_absent_array_raises():
    values = np.array([0.5])
    assert ModelOutput(values).require_pred() is ModelOutput(None, values).require_score() is values
    with pytest.raises(TypeError):
        ModelOutput(values).require_score()
    with pytest.raises(TypeError):
        ModelOutput(None, values).require_pred()
