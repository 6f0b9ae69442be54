"""Features from every dtype of container."""

import datetime
import enum

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality.data.columns import concatenate_columns, matches_literal, read_column
from pytest_modelquality.data.features import Features
from pytest_modelquality.data.hashing import factorize, mix_hashes
from tests.data.helpers import expect_error, list_values

TEXT = ["b", None, "a", "b"]
DAY, TIMESTAMP = datetime.date(2026, 1, 31), datetime.datetime(2026, 1, 31, 10, 30)
LARGE_INTEGER = 2**60 + 1
Region = enum.Enum("Region", {"NORTH": "north"}, type=str)


def build_containers(values):
    return [values, np.array(values, object), pd.Series(values), pl.Series(values), pa.array(values)]


CASES = [
    (
        TEXT,
        [
            *build_containers(TEXT),
            ["b", np.nan, "a", "b"],
            np.ma.array([*"bxab"], mask=[0, 1, 0, 0]),
            *(pd.Series(TEXT, dtype=dtype) for dtype in [object, "string", "category", pd.ArrowDtype(pa.string())]),
            pd.Categorical(TEXT, ["unused", "b", "a"]),
            pl.Series(TEXT, dtype=pl.Categorical),
            pl.Series(TEXT, dtype=pl.Enum(["b", "unused", "a"])),
            pa.array(TEXT, pa.string_view()),
            pa.chunked_array([pa.array(TEXT[:2]).dictionary_encode(), pa.array(TEXT[2:]).dictionary_encode()]),
        ],
    ),
    (["ü", "", "ab"], [np.array(["ü", "", "ab"]), np.array(["ü".encode(), b"", b"ab"])]),
    ([True, None, False], [*build_containers([True, None, False]), pd.Series([True, None, False], dtype="boolean")]),
    ([7, None], [*build_containers([7, None]), pd.Series([7, None], dtype="Int8"), np.ma.array([7, 8], mask=[0, 1])]),
    (
        [0.1, None, 1234.5],
        [
            np.float32([0.1, np.nan, 1234.5]),
            np.ma.array(np.float32([0.1, 0, 1234.5]), mask=[0, 1, 0]),
            pl.Series([0.1, None, 1234.5], dtype=pl.Float32),
        ],
    ),
    ([0.1], [np.float16([0.1])]),
    (["2026-01-31", None], [*build_containers([DAY, None]), np.array([DAY, None], "M8[ns]")]),
    (["2026-01-31"], [np.array([np.datetime64(DAY, "ns")], object), pd.Series([DAY], dtype="date32[pyarrow]")]),
    (["2026-01-31 10:30:00", None], build_containers([TIMESTAMP, None])),
    (["2026-01-31 10:30:00+01:00"], build_containers([pd.Timestamp(TIMESTAMP, tz="Europe/Paris").to_pydatetime()])),
    ([LARGE_INTEGER, 1], [*build_containers([LARGE_INTEGER, 1]), [LARGE_INTEGER, 1.0]]),
    (
        [str(LARGE_INTEGER), None],
        [
            [LARGE_INTEGER, None],
            pd.Series([LARGE_INTEGER, None], dtype="Int64"),
            pl.Series([LARGE_INTEGER, None]),
            pa.array([LARGE_INTEGER, None]),
        ],
    ),
    ([str(2**63 + 1), "1"], [[2**63 + 1, 1], np.uint64([2**63 + 1, 1])]),
    (["7", "7", "a"], [[7, "7", "a"], ["7", 7.0, "a"]]),
    (["north", "north"], [[Region.NORTH, "north"]]),
]


@pytest.mark.parametrize(
    ("expected", "values"),
    [
        pytest.param(expected, values, id=f"{expected[0]}-{type(values).__name__}")
        for expected, inputs in CASES
        for values in inputs
    ],
)
def test_every_container_gives_the_same_values(expected, values):
    features = Features({"a": values})
    assert list_values(features["a"]) == expected
    codes, levels = features["a"].encode()
    assert [levels[code] for code in codes] == expected
    assert len(levels) == len(set(expected))
    assert list_values(features.take(np.arange(len(expected))[::-1].copy())["a"]) == expected[::-1]


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([[1, 2], [3]], "unreadable_array"),
        (np.array([[1, 2], [3]], object), "unreadable_array"),
        (pd.Series([[1, 2], [3]]), "nested_values"),
        (pl.Series([[1, 2], [3]]), "unreadable_array"),
        (pa.array([[1, 2], [3]]), "unreadable_array"),
        ([{}, {}], "nested_values"),
        (pl.Series([{}, {}], dtype=pl.Object), "nested_values"),
        (pd.Series([[1, 2], [3]], dtype=pd.ArrowDtype(pa.list_(pa.int8()))), "nested_values"),
    ],
)
def test_nested_column_is_rejected_only_on_access(values, code):
    features = Features({"tags": values, "area": [1, 2]})
    assert list(features.get_scalar_columns()) == ["area"]
    with expect_error(code, column="tags"):
        features["tags"]


def test_signed_zeros_and_nans_share_a_code():
    assert len(read_column(np.array([0.0, -0.0, np.nan, -np.nan]), "a").encode()[1]) == 2


def test_columns_of_different_types_are_concatenated():
    parts = [["a", "b"], [np.nan], ["b", "c"]]
    assert list_values(concatenate_columns([read_column(part, "a") for part in parts])) == ["a", "b", None, "b", "c"]
    assert list_values(concatenate_columns([read_column(part, "a") for part in ([LARGE_INTEGER], [np.nan])])) == [
        str(LARGE_INTEGER),
        None,
    ]


@pytest.mark.parametrize(
    ("level", "matching", "different"),
    [
        ("010", "010", "10"),
        ("no", "no", "No"),
        ("2026-01-31 10:30:00", "2026-01-31T10:30", "2026-01-31"),
        ("2026-01-31", "2026-01-31 00:00:00", "2026-01-31 00:01"),
        (10, "010", "ten"),
        (True, "TRUE", "yes"),
        (LARGE_INTEGER, str(LARGE_INTEGER), str(LARGE_INTEGER - 1)),
    ],
)
def test_literal_matches_level(level, matching, different):
    assert matches_literal(level, matching)
    assert not matches_literal(level, different)


@pytest.mark.parametrize(
    ("row_count", "key_limit"), [(0, 1), (100, 10), (70_000, 5), (70_000, 3000), (70_000, 200_000), (70_000, 10**12)]
)
@pytest.mark.parametrize("is_signed", [False, True])
def test_factorize_matches_numpy_unique(row_count, key_limit, is_signed):
    keys = np.random.default_rng(0).integers(-key_limit * is_signed, key_limit, row_count)
    codes, row_indices = factorize(keys)
    assert np.array_equal(keys[row_indices][codes], keys)
    assert len(row_indices) == len(np.unique(keys))


def test_mix_hashes_matches_splitmix64():
    assert mix_hashes(np.array([0])).tolist() == [0xE220A8397B1DCDAF]
