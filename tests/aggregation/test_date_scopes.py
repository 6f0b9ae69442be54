"""Date parts, `in` lists and bins of dates. Expected values come from `datetime` and pandas."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from pytest_modelquality import evaluate
from tests.aggregation.helpers import collect_segment_rows, make_data, select_rows
from tests.helpers import expect_error, run_check

# Around ISO weeks that belong to the adjacent year, before 1970, and on a leap day.
TIMES = [
    *(datetime(year, 12, 27, 23) + timedelta(hours=31 * step) for year in (1968, 2020, 2024) for step in range(8)),
    datetime(2024, 2, 29),
    datetime(2024, 7, 1, 0, 30),
]
LABELS = {
    "hour": lambda time: str(time.hour),
    "day": lambda time: f"{time:%F}",
    "weekday": lambda time: f"{time:%A}",
    "week": lambda time: f"{time:%G-W%V}",
    "month": lambda time: f"{time:%Y-%m}",
    "quarter": lambda time: f"{time.year}-Q{(time.month + 2) // 3}",
    "year": lambda time: str(time.year),
}
CONVERTERS = {
    "objects": list,
    "zoned": lambda times: pd.Series(times).dt.tz_localize("Asia/Tokyo"),
    "text": lambda times: [time and f"{time:%d/%m/%Y %H:%M}" for time in times],
}


def make_daily_frame(day_count=360, seed=0):
    generator, days = np.random.default_rng(seed), pd.date_range("2025-07-01", periods=day_count).repeat(5)
    y = generator.normal(100, 20, len(days))
    predictions = {name: y + generator.normal(0, 5, len(y)) for name in ("y_pred", "baseline_pred")}
    return pd.DataFrame({"y_true": y, **predictions, "row_id": np.arange(len(y)), "day": days})


@pytest.mark.parametrize("converter", CONVERTERS)
@pytest.mark.parametrize("unit", LABELS)
def test_segments_follow_local_calendar_and_labels_select_them(unit, converter):
    data, expected = make_data(at=CONVERTERS[converter]([*TIMES, None])), {f"{unit}(at) is missing": [len(TIMES)]}
    for index, time in enumerate(TIMES):
        expected.setdefault(f"{unit}(at) = {LABELS[unit](time)}", []).append(index)
    assert collect_segment_rows(data, f"per {unit}(at)") == expected
    for label in [*list(expected)[:3], *list(expected)[-2:]]:
        assert select_rows(data, label) == expected[label]


@pytest.mark.parametrize(
    ("condition", "is_selected"),
    [
        ("month(at) = 1", lambda time: time.month == 1),
        ("MONTH( at ) in (feb, July)", lambda time: time.month in (2, 7)),
        ("month(at) >= 2024-07", lambda time: time >= datetime(2024, 7, 1)),
        ("month('at') != 2021-01", lambda time: (time.year, time.month) != (2021, 1)),
        ("weekday(at) >= Saturday", lambda time: time.isoweekday() >= 6),
        ("weekday(at) not in (1, Tue)", lambda time: time.isoweekday() > 2),
        ("week(at) = 53", lambda time: time.isocalendar().week == 53),
        ("week(at) < 2021-W01", lambda time: time.isocalendar().year < 2021),
        ("quarter(at) = Q4", lambda time: time.month > 9),
        ("day(at) > 28", lambda time: time.day > 28),
        ("day(at) <= 2020-12-29", lambda time: time.date() <= date(2020, 12, 29)),
        ("hour(at) < 6 and year(at) > 1969", lambda time: time.hour < 6 and time.year > 1969),
        ("at in (2024-02-29, 2024-07-01)", lambda time: time.month in (2, 7)),
    ],
)
def test_condition_on_date_part(condition, is_selected):
    assert select_rows(make_data(at=TIMES), condition) == [index for index, at in enumerate(TIMES) if is_selected(at)]


@pytest.mark.parametrize(
    ("values", "scope", "code"),
    [
        ([1, 2], "per month(at)", "date_part_type_mismatch"),
        (["2026-01-01", "soon"], "per month(at)", "date_part_type_mismatch"),
        ([timedelta(1), timedelta(2)], "per day(at)", "date_part_type_mismatch"),
        (["01/02/2026", "03/04/2026"], "per month(at)", "ambiguous_date_order"),
        (TIMES, "per month(other)", "unknown_column"),
        (TIMES, "where month(at) != 13", "invalid_date_part_value"),
        (TIMES, "where weekday(at) != 0", "invalid_date_part_value"),
        (TIMES, "where week(at) != 2025-W53", "invalid_date_part_value"),
        (TIMES, "where at in ()", "invalid_value_list"),
        (TIMES, "where at in (1, 2) or at = 3", "invalid_value_list"),
    ],
)
def test_invalid_scope_is_an_error(values, scope, code):
    with expect_error(code):
        run_check(make_data(at=values), f"mae <= 0 {scope}")


def test_date_format_applies_to_integers():
    data = make_data(at=[20260131, 20260201, 20260228])
    expected = {"month(at) = 2026-01": [0], "month(at) = 2026-02": [1, 2]}
    assert collect_segment_rows(data, "per month(at)", date_format="%Y%m%d") == expected


def test_column_named_like_the_syntax_takes_precedence():
    data = make_data(**{"month(at)": ["a", "b"], "at": TIMES[:2], "size in (cm)": [1, 5]})
    assert collect_segment_rows(data, "per month(at)") == {"month(at) = a": [0], "month(at) = b": [1]}
    assert select_rows(data, "month(at) = b") == select_rows(data, "size in (cm) > 3") == [1]


@pytest.mark.parametrize(
    ("values", "condition", "expected"),
    [
        (["a", "b, c", None, "01", "1"], "x in ('b, c', 1)", [1, 3, 4]),
        (["a", "b", None], "x not in (a, z)", [1, 2]),
        ([2**60, 2**60 + 1, 5], f"x in ({2**60 + 1}, 5,)", [1, 2]),
        ([True, False], "x in (true)", [0]),
        ([timedelta(7), timedelta(1), timedelta(hours=2)], "x in (7 days, 2h)", [0, 2]),
    ],
)
def test_membership_compares_by_value(values, condition, expected):
    assert select_rows(make_data(x=values), condition) == expected


@pytest.mark.parametrize("kind", ["frame", "batches", "csv", "dask"])
def test_listed_id_without_a_row_fails(create_source, kind):
    frame = make_daily_frame(20).assign(sample_weight=lambda frame: frame.row_id != 50).astype({"sample_weight": float})
    checks = [f"mae <= 1e9 where row_id in ({ids})" for ids in ("2, 98", "2, 98, 777", "2, 50")]
    results = evaluate(create_source(frame, kind), *checks, min_rows=30).result.checks
    assert (results[0].status, results[0].row_count) == ("passed", 2)
    assert [(result.status, result.reason_code) for result in results[1:]] == [("failed", "unmatched_members")] * 2
    assert "has `row_id = 777`." in results[1].summary


@pytest.mark.parametrize("metric", ["mae", "median_ae"])
@pytest.mark.parametrize("kind", ["batches", "csv", "dask"])
def test_sources_give_the_segments_of_memory(create_source, kind, metric):
    frame = make_daily_frame(120)
    checks = [f"{metric} <= 0 {scope}" for scope in ("per month(day), weekday(day) where day(day) < 20", "anywhere")]

    def collect_values(source, check):
        return {segment.label: segment.value for segment in run_check(source, check).failed_segments.items}

    for check in checks:
        assert collect_values(create_source(frame, kind), check) == pytest.approx(collect_values(frame, check))


@pytest.mark.usefixtures("create_source")
def test_batches_must_agree_on_the_day_month_order():
    batches = (make_data(at=[text]) for text in ("31/01/2026", "01/31/2026"))
    with expect_error("date_order_conflict"):
        evaluate(batches, "mae <= 1 per month(at)")


@pytest.mark.parametrize(
    ("values", "edges", "labels"),
    [
        (
            ["2026-01-31 23:59", "2026-02-01", "2026-03-01 10:30", None],
            [date(2026, 2, 1), "2026-03-01 10:30"],
            ["x < 2026-02-01", 'x >= 2026-02-01 and x < "2026-03-01 10:30"', 'x >= "2026-03-01 10:30"', "x is missing"],
        ),
        (
            [timedelta(0), timedelta(1), timedelta(7)],
            ["12h", timedelta(7)],
            ["x < 12h", 'x >= 12h and x < "7 days, 0:00:00"', 'x >= "7 days, 0:00:00"'],
        ),
    ],
)
def test_bins_of_times(values, edges, labels):
    data = make_data(x=values)
    assert collect_segment_rows(data, "per x", bins={"x": edges}) == {label: [i] for i, label in enumerate(labels)}
    assert [select_rows(data, label) for label in labels] == [[index] for index in range(len(labels))]


@pytest.mark.parametrize(
    ("values", "edges", "code"),
    [
        (TIMES, ["2026-02-01", "2026-01-01"], "unsorted_bin_edges"),
        (TIMES, ["2026-02-01", 5], "invalid_time_edges"),
        (TIMES, ["01/02/2026"], "invalid_time_edges"),
        (TIMES, ["2026-02-30"], "invalid_time_edges"),
        (TIMES, ["7 days"], "invalid_time_condition"),
        (TIMES, [5], "non_numeric_bins"),
        ([1, 2], ["2026-02-01"], "non_numeric_condition"),
    ],
)
def test_invalid_time_edges(values, edges, code):
    with expect_error(code):
        run_check(make_data(x=values), "mae <= 0 per x", bins={"x": edges})


@pytest.mark.parametrize(("name", "columns"), [("day", {}), ("time", {"time": "day", "series_id": "shop"})])
def test_anywhere_finds_and_names_a_regression_since_a_date(name, columns):
    frame = make_daily_frame().assign(shop=lambda rows: rows.row_id % 50)
    frame["y_pred"] = frame.baseline_pred + np.where(frame.day >= "2026-05-01", frame.y_pred - frame.y_true, 0) * 1.5
    report = evaluate(frame, "mae does not regress anywhere", margin="20%", columns=columns)
    (segment,) = report.result.checks[0].failed_segments.items
    assert (segment.label, segment.row_count) == (f"{name} >= 2026-05-01", (frame.day >= "2026-05-01").sum())
    assert f"{name} >= 2026-05-01" in report.to_dict()["causes"][0]["text"]


def test_anywhere_keeps_a_segment_per_day_for_few_days():
    labels = [item.label for item in run_check(make_daily_frame(30), "mae <= 0 anywhere").failed_segments.items]
    assert sum(label.startswith("day = ") for label in labels) == 30
    assert sum("day <" in label or "day >=" in label for label in labels) == 5


@pytest.mark.parametrize("seed", range(6))
def test_automatic_time_bins_partition_the_rows_and_labels_select_them(seed):
    generator = np.random.default_rng(seed)
    offsets = (generator.lognormal(0, seed + 1, 50) * 10.0 ** (7 + seed // 2)).clip(max=1e17).astype("m8[us]")
    offsets[: 5 * seed], offsets[-1] = offsets[0], np.timedelta64("NaT", "us")
    data = make_data(x=np.datetime64("1969-12-31") + offsets if seed % 2 else -offsets)
    rows_by_label = collect_segment_rows(data, "anywhere")
    bins = {label: rows for label, rows in rows_by_label.items() if "<" in label or ">=" in label}
    assert len(bins) >= 3
    assert sorted(index for rows in bins.values() for index in rows) == list(range(49))
    assert {label: select_rows(data, label) for label in bins} == bins
