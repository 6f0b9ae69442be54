"""`where` and `per` compare by value, for every input type and every batch size."""

import operator
import unicodedata
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality import ModelQualityError, evaluate
from pytest_modelquality.data.columns import read_column
from pytest_modelquality.data.dates import find_date_formats, infer_time_column
from pytest_modelquality.data.features import Features
from tests.aggregation.helpers import collect_segment_rows, make_data, select_rows

TIMES = [datetime(2026, 1, 30, 10), datetime(2026, 1, 31), datetime(2026, 2, 1, 0, 30), None]
ZONED_TIMES = [time and time.replace(tzinfo=ZoneInfo("Europe/Paris")) for time in TIMES]
DURATIONS = [timedelta(days=10), timedelta(days=7), timedelta(hours=36), None]
CONTAINERS = {
    "list": list,
    "pandas": pd.Series,
    "pandas categorical": lambda values: pd.Series(values).astype("category"),
    "pandas arrow": lambda values: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values))),
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow chunks": lambda values: pa.chunked_array([pa.array(values)[:1], pa.array(values)[1:]]),
    "arrow dictionary": lambda values: pa.array(values).dictionary_encode(),
    "text": lambda values: [value and str(value) for value in values],
}


def split_batches(values, batch_size):
    data = make_data(x=values)
    for start in range(0, len(values), batch_size):
        yield {name: column[start : start + batch_size] for name, column in data.items()}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("values", [TIMES, ZONED_TIMES], ids=["naive", "zoned"])
def test_dates_are_a_column_type(container, values):
    data = make_data(x=CONTAINERS[container](values))
    assert Features(data)["x"].times.tolist() == TIMES
    assert select_rows(data, "x != 2026-01-30") == [1, 2, 3]
    assert select_rows(data, "x >= 2026-02-01") == [2]


@pytest.mark.parametrize("container", CONTAINERS)
def test_durations_are_a_column_type(container):
    data = make_data(x=CONTAINERS[container](DURATIONS))
    assert Features(data)["x"].times.tolist() == DURATIONS
    assert select_rows(data, "x <= 7 days") == [1, 2]
    assert select_rows(data, "x = 1d 12h") == [2]


@pytest.mark.parametrize("container", CONTAINERS)
def test_zoned_value_compares_instants(container):
    assert select_rows(make_data(x=CONTAINERS[container](ZONED_TIMES)), "x = 2026-01-30T23:00Z") == [1]


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y/%m/%d",
        "%d %b %Y",
        "%b %d, %Y",
        "%B %d, %Y %I:%M %p",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y %H:%M",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%dT%H:%M:%SZ",
        "%a, %d %b %Y %H:%M:%S +0100",
    ],
)
def test_text_date_notations(date_format):
    data = make_data(x=[time and time.strftime(date_format) for time in TIMES])
    assert select_rows(data, "x != 2026-01-30") == [1, 2, 3]
    assert select_rows(data, "x > 2026-01-30") == [1, 2]


@pytest.mark.parametrize("batch_size", [1, 2, 9])
@pytest.mark.parametrize(
    ("values", "scope", "expected"),
    [
        (["01", "02", "1"], "where x != 1", {"x != 1": [1]}),
        (["01", "02", "10"], "where x > 1", {"x > 1": [1, 2]}),
        (["30.0", "?", "31", 30], "where x = 30", {"x = 30": [0, 3]}),
        (["True", "?", "false"], "where x = true", {"x = true": [0]}),
        ([unicodedata.normalize("NFD", "Köln"), "Bonn", "Köln"], "where x = Köln", {"x = Köln": [0, 2]}),
        (["?", "30/01/2026", "31/01/2026"], "where x != 2026-01-30", {"x != 2026-01-30": [0, 2]}),
        (["30/01/2026", "31/01/2026"], "where x = 30/01/2026", {"x = 30/01/2026": [0]}),
        ([1, "?", "01", "1.0", "2"], "per x", {"x = 01": [0, 2, 3], "x = 2": [4], 'x = "?"': [1]}),
        (["1D", "24H"], "per x", {"x = 1D": [0], "x = 24H": [1]}),
        (["1/2/2026", "31/01/2026", "01/02/2026"], "per x", {"x = 31/01/2026": [1], "x = 01/02/2026": [0, 2]}),
        (["2026/01/31", "?", "31 Jan 2026"], "per x", {"x = 2026/01/31": [0, 2], 'x = "?"': [1]}),
        ([date(2026, 1, 31), None, datetime(2026, 1, 31)], "per x", {"x = 2026-01-31": [0, 2], "x is missing": [1]}),
        (DURATIONS[1:3], "per x", {'x = "7 days, 0:00:00"': [0], 'x = "1 day, 12:00:00"': [1]}),
    ],
)
def test_comparison_by_value_is_independent_of_batch_size(values, scope, expected, batch_size):
    assert collect_segment_rows(make_data(x=values), scope) == expected
    assert collect_segment_rows(split_batches(values, batch_size), scope) == expected


def test_per_merges_unicode_forms():
    data = make_data(x=["Köln", unicodedata.normalize("NFD", "Köln"), "Bonn"])
    assert sorted(collect_segment_rows(data, "per x").values()) == [[0, 1], [2]]


def test_class_labels_are_not_merged_across_batches():
    batches = ({"y_true": ["01", "1"], "y_pred": ["1", "1"]} for _ in range(2))
    assert evaluate(batches, "accuracy >= 0", positive="1").metrics["accuracy"] == 0.5


@pytest.mark.parametrize(
    ("values", "condition", "code", "parameters"),
    [
        (["01/02/2026", "02/01/2026"], "x != 2026-01-02", "ambiguous_date_order", {}),
        (["31/01/2026", "01/31/2026"], "x != 2026-01-31", "date_order_conflict", {}),
        (["30/01/26", "31/01/26"], "x != 2026-01-30", "condition_type_mismatch", {"expected_type": "dates"}),
        ([20260130, 20260131], "x != 2026-01-30", "non_numeric_condition", {"is_date": True}),
        ([7, 8], "x != 7 days", "non_numeric_condition", {"is_date": False}),
        (["30", "?"], "x > 3", "condition_type_mismatch", {"expected_type": "numbers"}),
        (["30,0", "?"], "x != 30", "ambiguous_number_text", {}),
        (["10000", "?"], "x != 10_000", "ambiguous_number_text", {}),
        (TIMES, "x != 2026-01", "invalid_time_condition", {"column_type": "dates"}),
        (TIMES, "x > 5", "invalid_time_condition", {"column_type": "dates"}),
        (TIMES, "x > 2026-01-30T10:00Z", "time_zone_mismatch", {}),
        (DURATIONS, "x != 7", "invalid_time_condition", {"column_type": "durations"}),
    ],
)
def test_incomparable_value_raises(values, condition, code, parameters):
    for data in (make_data(x=values), split_batches(values, 1)):
        with pytest.raises(ModelQualityError) as caught:
            evaluate(data, f"mae <= 100 where {condition}")
        assert caught.value.code == code
        assert {name: caught.value.parameters[name] for name in parameters} == parameters


@pytest.mark.parametrize("metric", ["mae", "median_absolute_error"])
@pytest.mark.parametrize(
    ("values", "date_format"),
    [
        (["01/02/2026", "02/01/2026"], "%d/%m/%Y"),
        (["02/01/2026", "01/02/2026"], "%m/%d/%Y"),
        (["01.02.26", "?"], "%d.%m.%y"),
        ([20260201, 20260102], "%Y%m%d"),
    ],
)
def test_date_format_setting(values, date_format, metric):
    for data in (make_data(x=values), split_batches(values, 1)):
        report = evaluate(data, f"{metric} <= 100 where x = 2026-02-01", date_format=date_format)
        assert report.result.checks[0].value == 1


@pytest.mark.parametrize("values", [["01/02/2026", "02/01/2026"], ["31/01/2026", "01/31/2026"]])
def test_ambiguous_dates_are_accepted_without_a_comparison(values):
    assert sorted(collect_segment_rows(split_batches(values, 1), "per x").values()) == [[0], [1]]


def test_rows_outside_a_subset_determine_the_date_order():
    subset = Features({"x": ["31/01/2026", "01/02/2026"]}).take(np.array([1]))
    assert subset["x"].times.tolist() == [datetime(2026, 2, 1)]


def test_date_formats_of_chunks_combine_by_intersection():
    date_formats = find_date_formats(["01/02/2026", ""]) & find_date_formats(["31/01/2026"])
    column = read_column(["01/02/2026", None], "x")
    assert infer_time_column(column._replace(date_formats=date_formats), "x").times.tolist() == [
        datetime(2026, 2, 1),
        None,
    ]
    assert not find_date_formats(["31/01/2026", "north"])
    with pytest.raises(ModelQualityError, check=lambda error: error.code == "ambiguous_date_order"):
        infer_time_column(column._replace(date_formats=find_date_formats(["01/02/2026"])), "x")


@pytest.mark.parametrize(("symbol", "compare"), [("=", operator.eq), ("<=", operator.le), (">", operator.gt)])
@pytest.mark.parametrize("target", [0.1, 0.123456789, 1 / 3, 16777217.0, 1.1e10])
def test_float32_feature_compares_as_numpy(symbol, compare, target):
    values = np.array([0, 0.1, 0.123456789, 1 / 3, 16777217, 1.1e10, 1e20], np.float32)
    expected = np.flatnonzero(compare(values, target)).tolist()
    assert select_rows(make_data(x=values), f"x {symbol} {target!r}") == expected


def test_float32_bins_agree_with_where():
    data = make_data(x=np.array([0, 0.123456789], np.float32))
    rows_by_label = collect_segment_rows(data, "per x", bins={"x": [0.123456792]})
    assert rows_by_label == {"x < 0.123456792": [0], "x >= 0.123456792": [1]}
