"""Scopes: `per`, `where`, `anywhere`, `bins` and `min_rows`."""

import datetime

import numpy as np
import pandas as pd
import pytest

from pytest_modelquality import ModelQualityError, evaluate
from pytest_modelquality.aggregation.binning import find_round_number
from tests.aggregation.helpers import collect_segment_rows, make_data, select_rows
from tests.helpers import run_check

_DAYS = [datetime.datetime(2026, 1, day, hour) for day, hour in ((1, 0), (1, 9), (2, 0), (31, 23))]
COLUMNS = {
    "text": ["a", "b", "A", "a", None],
    "keywords": ["and", "a and b", "per", "x or y", "missing", "is missing", "where", "anywhere", "does not regress"],
    "punctuation": [
        '"',
        "'",
        "it's",
        '"a"',
        "a,b",
        "a=b",
        ">50K",
        "<= 5",
        "#1",
        "a\\b",
        "(",
        "a)",
        "50%",
        "`",
        "a & b",
        "!",
    ],
    "blank": ["", " ", " a", "a ", "a", "a  b", "a b", "a\nb", "\t", "\x1b[31m", "\xa0", "\u2028", None],
    "unicode": ["é", "e\u0301", "北", "≤", "“a”", "😀", "ß", "SS"],
    "text like numbers": ["010", "10", "1e1", "10.0", "1,000", "true", "True", "nan", "inf", "None"],
    "mixed": [1, "a", 2.5, True, None],
    "integers": [3, -3, 0, 3, 1000, 1_000_000],
    "large ids": np.array([2**53, 2**53 + 1, -(2**53), -(2**53) - 1, 2**63 - 1, -(2**63)]),
    "unsigned ids": np.array([2**64 - 1, 2**64 - 2, 1], np.uint64),
    "large ids with missing": pd.array([2**53, 2**53 + 1, None], "Int64"),
    "integral floats": [1.0, -0.0, 0.0, 1e16, 1e300, np.nan, np.inf, -np.inf],
    "fractions": [*np.random.default_rng(0).normal(size=30), np.nan, np.inf, -np.inf],
    "adjacent floats": 0.1 + np.arange(12) * np.spacing(0.1),
    "thousands": 1.001 + np.arange(12) / 1000,
    "tiny": np.arange(12) * 1e-300,
    "float32": np.arange(12, dtype=np.float32) / 10,
    "one fraction": [0.5, 0.5, np.nan],
    "mostly one value": [0.5] * 20 + [0.1, 0.9],
    "all missing": [np.nan, np.nan],
    "booleans": [True, False, None, True],
    "dates": pd.to_datetime([*_DAYS, None]),
    "zoned dates": pd.to_datetime(_DAYS).tz_localize("UTC"),
    "text dates": ["31/01/2026", "31/1/2026", "31/01/2026 10:00", "01/02/2026", None],
    "ambiguous dates": ["01/02/2026", "1/2/2026", "01/02/2026 10:00", "02/01/2026"],
    "mixed zones": ["2026-01-31 10:00+01:00", "2026-01-31 09:00Z", "2026-01-31 10:00Z"],
    "nanoseconds": pd.to_datetime(["2026-01-31 10:00:00.000000001", "2026-01-31 10:00:00.000000002"]),
    "negative durations": pd.to_timedelta([-1.5, 0, 0.25], "D"),
    "codes like durations": ["1D", "24H"],
    "durations": pd.to_timedelta([1, 2, None], "D"),
    "categories": pd.Categorical(["b", "a", None], categories=["c", "b", "a"]),
    "intervals": pd.cut([1, 5, 9], [0, 4, 10]),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_segments_partition_rows_and_labels_round_trip(kind):
    data = make_data(x=COLUMNS[kind])
    rows_by_label = collect_segment_rows(data, "per x")
    assert sorted(index for row_indices in rows_by_label.values() for index in row_indices) == list(
        range(len(data["x"]))
    )
    assert {label: select_rows(data, label) for label in rows_by_label} == rows_by_label


@pytest.mark.parametrize("name", ["shop id", "per", "a and b", "a,b", "size <", 'say "x"', "größe", "is"])
def test_labels_round_trip_with_unusual_column_names(name):
    data = make_data(**{name: list("aab")})
    rows_by_label = collect_segment_rows(data, "anywhere")
    del rows_by_label[""]
    assert {label: select_rows(data, label) for label in rows_by_label} == rows_by_label
    assert sorted(rows_by_label.values()) == [[0, 1], [2]]


def test_multiple_columns_give_observed_combinations():
    data = make_data(shop=["a", "a", "b", None, "a"], size=[1, 2, 1, 1, 1], area=[5, 5, 5, 5, 50.5])
    rows_by_label = collect_segment_rows(data, "per shop, size, area", bins={"area": [10]})
    assert rows_by_label == {
        "shop = a and size = 1 and area < 10": [0],
        "shop = a and size = 2 and area < 10": [1],
        "shop = b and size = 1 and area < 10": [2],
        "shop is missing and size = 1 and area < 10": [3],
        "shop = a and size = 1 and area >= 10": [4],
    }
    assert {label: select_rows(data, label) for label in rows_by_label} == rows_by_label


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("x = 2", [1]),
        ("x = 2.0", [1]),
        ("x != 2", [0, 2, 3]),
        ("x < 2", [0]),
        ("x <= 2", [0, 1]),
        ("x > 2", [2]),
        ("x ≥ 2", [1, 2]),
        ("x is missing", [3]),
        ("x is not missing and shop != a", [1]),
        ("y_pred > 2", [2, 3]),
        ("day >= 2026-01-02", [2, 3]),
        ("day > 2026-01-01T09:00 and day < 2026-01-31 23:00:01", [2, 3]),
    ],
)
def test_where_selects_matching_rows(condition, expected):
    assert select_rows(make_data(x=[1, 2, 2.5, None], shop=list("abaa"), day=_DAYS), condition) == expected


def test_where_compares_fractional_seconds():
    assert select_rows(make_data(at=["2026-01-01 09:00:00", "2026-01-01 09:00:00.5"]), "at > 2026-01-01 09:00") == [1]


def test_per_within_where():
    assert collect_segment_rows(make_data(shop=list("abab"), x=[1, 1, 1, 0]), "per shop where x > 0") == {
        "shop = a": [0, 2],
        "shop = b": [1],
    }


@pytest.mark.parametrize("scope", ["where shop = c", "per shop where x > 5", "anywhere where x > 5", "where x = one"])
def test_empty_scope_fails(scope):
    check = run_check(make_data(shop=list("ab"), x=[1, 2]), f"mae <= 100 {scope}")
    assert check.status == "failed"
    assert check.reason_code == "no_matching_rows"


@pytest.mark.parametrize(
    ("scope", "settings", "code", "parameters"),
    [
        ("per shops", {}, "unknown_column", {"column": "shops"}),
        ("where shop > 1", {}, "condition_type_mismatch", {"expected_type": "numbers"}),
        ("where x = 1,000", {}, "non_numeric_condition", {"correction": "1000"}),
        ("where x != 1k", {}, "non_numeric_condition", {"correction": "1000"}),
        ("per shop", {"bins": {"shop": [1]}}, "non_numeric_bins", {"column": "shop"}),
    ],
)
def test_invalid_scope_raises(scope, settings, code, parameters):
    with pytest.raises(ModelQualityError) as caught:
        evaluate(make_data(shop=list("ab"), x=[1, 2]), f"mae <= 100 {scope}", **settings)
    assert caught.value.code == code
    assert {name: caught.value.parameters[name] for name in parameters} == parameters


def test_fractional_column_gets_five_quantile_bins_with_round_edges():
    rows_by_label = collect_segment_rows(make_data(x=np.arange(20) + 0.37), "per x")
    assert sorted(rows_by_label.values()) == np.arange(20).reshape(5, 4).tolist()
    assert rows_by_label["x >= 4 and x < 8"] == [4, 5, 6, 7]


@pytest.mark.parametrize(("low", "high", "edge"), [(-1, 1, 0), (97.3, 104, 100), (0.12, 0.13, 0.13), (-7.5, -6.2, -7)])
def test_edge_minimizes_significant_digits(low, high, edge):
    assert find_round_number(low, high) == edge


@pytest.mark.parametrize("extra_edges", [[], list(range(200, 220))])
def test_bins_include_lower_edge(extra_edges):
    rows_by_label = collect_segment_rows(
        make_data(x=[79, 80, 119, 120, None]), "per x", bins={"x": [80, 120, 150, *extra_edges]}
    )
    assert rows_by_label == {
        "x < 80": [0],
        "x >= 80 and x < 120": [1, 2],
        "x >= 120 and x < 150": [3],
        "x is missing": [4],
    }


def test_segments_below_min_rows_are_listed_and_not_evaluated():
    data = make_data(shop=list("aab"))
    check = run_check(data, "mae <= 2 per shop", min_rows=2)
    assert check.status == "passed"
    assert [(segment.label, segment.row_count) for segment in check.unevaluated_segments.items] == [("shop = b", 1)]
    assert not evaluate(data, "mae <= 2 per shop").passed
    assert not evaluate(data, "mae <= 100 per shop", min_rows=3).passed


def test_per_y_true():
    labels = {"y_true": ["cat", "dog", "dog", "owl"], "y_pred": ["cat", "dog", "cat", "cat"]}
    failed_segments = run_check(labels, "accuracy >= 0.9 per y_true").failed_segments.items
    assert [(segment.label, segment.value) for segment in failed_segments] == [
        ("y_true = owl", 0),
        ("y_true = dog", 0.5),
    ]
    y = np.arange(100) + 0.5
    (worst,) = run_check((y, y.clip(max=80)), "mae <= 1 per y_true").failed_segments.items
    assert (worst.label, worst.row_count, worst.value) == ("y_true >= 80", 20, 10)


def test_anywhere_evaluates_overall_and_per_feature():
    row_indices = np.arange(210)
    features = {
        "twenty": row_indices % 20 / 2,
        "more": row_indices % 21,
        "hundred": [f"t{index % 100}" for index in row_indices],
        "ids": [f"t{index % 101}" for index in row_indices],
    }
    check = run_check({"y_true": 0 * row_indices, "y_pred": 1 + row_indices, **features}, "mae <= 0 anywhere")
    counts_by_column = {}
    for segment in check.failed_segments.items:
        counts_by_column.setdefault(segment.label.partition(" ")[0], []).append(segment.row_count)
    assert {name: (len(row_counts), sum(row_counts)) for name, row_counts in counts_by_column.items()} == {
        "": (1, 210),
        "twenty": (20, 210),
        "more": (5 + 21, 2 * 210),  # Its bins, and its values.
        "hundred": (100, 210),
    }
    assert "ids" in " ".join(check.notes)


@pytest.mark.parametrize("features", [{}, {"id": [f"r{index}" for index in range(101)]}])
def test_anywhere_requires_groupable_feature(features):
    with pytest.raises(ModelQualityError, check=lambda error: error.code == "no_groupable_features"):
        evaluate({"y_true": np.ones(101), "y_pred": np.ones(101), **features}, "mae <= 1 anywhere")


def test_many_segments_are_evaluated_with_bounded_output():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"store": rng.permutation(30_000) % 3000 * 7919, "y_true": 0, "y_pred": rng.random(30_000)})
    expected = frame.groupby("store").y_pred.mean().sort_values(ascending=False)
    expected = expected[expected > 0.4]
    report = evaluate(frame, "mae <= 0.4 per store")
    check = report.to_dict()["checks"][0]
    assert check["segments"]["judged"] == 3000
    assert [entry["segment"] for entry in check["failed_segments"]] == [f"store = {store}" for store in expected.index]
    assert [entry["value"] for entry in check["failed_segments"]] == pytest.approx(expected.tolist())
    assert len(str(report).splitlines()) < 100


def test_segment_count_is_limited():
    ids = np.arange(1_000_001)
    data = {"y_true": ids, "y_pred": ids, "id": ids, "low": ids % 1000, "high": ids // 1000}
    assert evaluate(data, "mae <= 0 per id where id > 0").passed
    for columns in ("id", "low, high"):
        with pytest.raises(ModelQualityError, check=lambda error: error.code == "too_many_segments"):
            evaluate(data, f"mae <= 0 per {columns}")
