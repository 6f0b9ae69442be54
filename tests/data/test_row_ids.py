"""A `row_id` of several columns."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality import ModelQualityError, Predictions
from pytest_modelquality.data.concatenation import concatenate_batches
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch

DAYS = ["2026-01-02", "2026-01-03", "2026-02-01"]
DATES = [datetime.date.fromisoformat(day) for day in DAYS]
STORES = ["a", "b", "a"]


def read_ids(row_id, row_count=3, **options):
    return read_batch(Predictions(np.ones(row_count), np.ones(row_count), row_id=row_id), InputOptions(**options))


def hash_part(values, **options):
    return read_ids({"store": ["a"] * len(values), "part": values}, len(values), **options).ids.values.tolist()


@pytest.mark.parametrize(
    "values",
    [
        [7.0, -3.0, 0.0],
        ["7", "-3", "0"],
        ["7.0", "-3.0", "0.0"],
        ["7", -3, False],
        np.array([7, -3, 0], np.int8),
        np.array([7, -3, -0.0], np.float32),
        np.array(["7", "-3", "0"]),
        pd.Series([7, -3, 0], dtype="Int64"),
        pd.Series(["7", "-3", "0"], dtype="category"),
        pl.Series(["7", "-3", "0"]),
        pa.array([7, -3, 0]),
    ],
)
def test_integers_hash_alike_in_every_type(values):
    assert hash_part(values) == hash_part([7, -3, 0])


@pytest.mark.parametrize(
    "values",
    [
        DAYS,
        [f"{day}T00:00:00" for day in DAYS],
        [f"{day} 02:00:00+02:00" for day in DAYS],
        [day.replace("-", "/") for day in DAYS],
        np.array(DAYS, "M8[D]"),
        np.array(DAYS, "M8[ns]"),
        pd.Series(pd.to_datetime(DAYS)),
        pd.Series(pd.to_datetime(DAYS, utc=True)).dt.tz_convert("Asia/Tokyo"),
        pl.Series(DATES),
        pa.array(DATES),
    ],
)
def test_dates_hash_alike_in_every_type(values):
    assert hash_part(values) == hash_part(DATES)


def test_fractions_and_durations_hash_like_their_text():
    assert hash_part([1.5, 1e-07, 2.0]) == hash_part(["1.5", "1e-07", "2"])
    assert hash_part(np.array([1, 7], "m8[D]")) == hash_part(["1 days", "7 days 00:00:00"])


def test_date_format_applies_to_text_dates():
    assert hash_part(["02/01/2026", "03/01/2026", "01/02/2026"], date_format="%d/%m/%Y") == hash_part(DATES)


@pytest.mark.parametrize("options", [{}, {"date_format": "%d/%m/%Y"}])
def test_distinct_values_have_distinct_hashes_that_ignore_other_rows(options):
    values = ["7", "007", "1.1", "1.10", "x", "", "2026-01-02", "2026-13-45", "01/02/2026", "13/02/2026", str(2**63)]
    hashes = hash_part(values, **options)
    assert len(set(hashes)) == len(values)
    assert hashes[:1] + [hash_part(["7", value], **options)[1] for value in values[1:]] == hashes


def test_grid_of_ids_has_no_collisions():
    first, second = np.divmod(np.arange(250_000), 500)
    assert len(np.unique(read_ids([first, second], len(first)).ids.values)) == len(first)


def test_hashes_never_change():
    """Stored baselines depend on them."""
    batch = read_ids({"store": ["a"], "number": [7], "fraction": [1.5], "date": DATES[:1]}, 1)
    assert batch.ids.values.tolist() == [-8424921937349498254]


@pytest.mark.parametrize(
    "row_id",
    [
        pd.DataFrame({"store": STORES, "day": DAYS}),
        pl.DataFrame({"store": STORES, "day": DATES}),
        pl.DataFrame({"store": STORES, "day": DATES}).to_struct(),
        pa.table({"store": STORES, "day": DATES}),
        [pd.Series(STORES, name="store"), pd.Series(DAYS, name="day")],
        [STORES, DATES],
        list(zip(STORES, DATES, strict=True)),
        np.column_stack([STORES, DAYS]),
    ],
)
def test_every_container_gives_the_ids_of_named_columns(row_id):
    table = {"y_true": [1, 2, 3], "y_pred": [1, 2, 3], "store": STORES, "day": DAYS}
    expected = read_batch(table, InputOptions(columns={"row_id": ("store", "day")}))
    batch = read_ids(row_id)
    assert batch.ids.values.tolist() == expected.ids.values.tolist()
    assert batch.get_id_values().tolist() == ["a, 2026-01-02", "b, 2026-01-03", "a, 2026-02-01"]


def test_table_of_one_column_is_a_single_column_id():
    assert read_ids(pd.DataFrame({"id": [4, 5, 6]})).ids.values.tolist() == [4, 5, 6]


def test_subsets_and_concatenation_keep_the_columns():
    batch = read_ids({"store": STORES, "day": DATES})
    combined = concatenate_batches([batch.take(np.array([2])), batch.take(np.array([0]))])
    assert combined.get_id_values().tolist() == ["a, 2026-02-01", "a, 2026-01-02"]
    assert combined.ids.values.tolist() == batch.ids.values[[2, 0]].tolist()


@pytest.mark.parametrize(
    ("row_id", "code"),
    [
        ({"store": STORES, "day": [1, None, 3]}, "missing_values"),
        ({"store": STORES, "day": [1, 2]}, "length_mismatch"),
        ({"store": STORES, "day": 1}, "length_mismatch"),
        ([("a", 1), ("b",), ("c", 3)], "missing_values"),
        ({"store": pd.Series(STORES), "day": pd.Series(DAYS, index=[2, 1, 0])}, "reordered_index"),
    ],
)
def test_invalid_columns_are_rejected(row_id, code):
    with pytest.raises(ModelQualityError) as caught:
        read_ids(row_id)
    assert caught.value.code == code
