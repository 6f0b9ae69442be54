"""The wording of input errors. The other tests assert on codes and parameters."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pytest_modelquality import ModelQualityError, Predictions
from pytest_modelquality.data.dates import parse_date_levels
from pytest_modelquality.data.time_parsing import DEFAULT_DATE_FORMATS
from tests.data.helpers import expect_error, read_resolved_batch

TABLE = {"y_true": [1, 2], "y_pred": [1, 2], "area": [5, 6]}
CLASSIFICATION = {"task": "classification"}
TEXT_LABELS = ["ok", "fraud"]
INVALID_INPUTS = [
    (None, {}),
    ([([1], [1])] * 3, {}),
    (pl.LazyFrame(TABLE), {}),
    ({"price": [1], "y_pred": [1]}, {}),
    (TABLE | {"sample_weights": [1, 2]}, {}),
    (TABLE | {"version": "v2"}, {}),
    (TABLE | {"area": [1]}, {}),
    (TABLE, {"columns": {"sample_weight": ("aera",)}}),
    ((pd.Series([1, 2], [1, 0]), pd.Series([1, 2])), {}),
    ((pd.Series([1, 2], [1, 2]), pd.Series([1, 2], [2, 3])), {}),
    (([1], np.float64(1)), {}),
    ((np.ones(2000), np.full(2000, np.nan)), {}),
    (([1, 2], [1, "n/a"]), {}),
    (([1, 2], [1, 2**53 + 1]), {}),
    (([0, 1], np.eye(2)), CLASSIFICATION),
    (([0, 1], [0.1, 0.6]), CLASSIFICATION),
    (([0.5, 1], [0, 1]), CLASSIFICATION),
    (([1, 0, "1"], [1, 0, 1]), CLASSIFICATION),
    (([1, 0], ["1", "0"]), CLASSIFICATION),
    ((TEXT_LABELS, TEXT_LABELS), {"positive": "Fraud"}),
    (Predictions(TEXT_LABELS, y_score=[0, 1]), {}),
    (Predictions([0, 1, 2], y_score=[0, 1, 0]), {}),
    (Predictions(TEXT_LABELS, y_score=np.eye(3)[:2]), {}),
    (Predictions([0, 2], y_score=np.eye(2), classes=[0, 1]), {}),
    (Predictions([0, 1], [0, 0], y_score=[0.1, 0.4]), {"threshold": 0.3}),
    (Predictions(TEXT_LABELS, y_score={"ok": [1, 0], "other": [0, 1]}), {}),
    (Predictions(TEXT_LABELS, y_score={"fraud": [0, 1], "ok": [1, 0]}, classes=TEXT_LABELS), {}),
]


def test_error_messages_match_snapshot(assert_snapshot):
    errors = []
    for data, settings in INVALID_INPUTS:
        with pytest.raises(ModelQualityError) as raised:
            read_resolved_batch(data, **settings)
        errors.append(raised.value)
    with pytest.raises(ModelQualityError) as raised:
        read_resolved_batch(TABLE).get_column("Area")
    assert_snapshot("\n".join(f"[{error.code}] {error}\n" for error in [*errors, raised.value]))


def test_ragged_rows_error_keeps_library_message_in_details():
    with expect_error("unreadable_array") as raised:
        read_resolved_batch(([1, 2], [[1], [2, 2]]))
    assert raised.value.summary == "y_pred cannot be read as an array. Its rows may differ in length."
    assert raised.value.details


def test_date_order_conflict_survives_pickling():
    with expect_error("date_order_conflict", column="day") as raised:
        parse_date_levels(["31/01/2026", "01/31/2026"], "day", DEFAULT_DATE_FORMATS)
    restored = pickle.loads(pickle.dumps(raised.value))
    assert (type(restored), str(restored)) == (type(raised.value), str(raised.value))
