"""Forecasts in every container give the same values, and invalid ones give an error that names the cause."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from tests.forecasts.panels import COLUMNS, LEVELS, POINT_COLUMNS, make_panel

FRAME, HISTORY = make_panel()
CHECKS = (
    "mase(season=7) <= 9",
    "rmsse <= 9 per horizon",
    "wql <= 9",
    "coverage(level=80%) >= 0.1 where horizon <= 2 days",
    "interval_score(level=80%) <= dummy",
    "mae <= dummy",
)


def summarize_checks(frame, history, checks=CHECKS, columns=COLUMNS):
    results = evaluate(frame, *checks, columns=columns, history=history).result.checks
    return [number for result in results for number in (result.value, result.limit, result.low, result.high)]


def split_rows(frame, row_count):
    return (frame.iloc[start : start + row_count] for start in range(0, len(frame), row_count))


def write_file(frame, path):
    frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(path, index=False)
    return path


CONVERTERS = {
    "shuffled": lambda frame, _: frame.sample(frac=1, random_state=0),
    "sorted by time": lambda frame, _: frame.sort_values("ds"),
    "reversed": lambda frame, _: frame[::-1],
    "polars": lambda frame, _: pl.from_pandas(frame),
    "polars dates": lambda frame, _: pl.from_pandas(frame).with_columns(pl.col(pl.Datetime).cast(pl.Date)),
    "arrow": lambda frame, _: pa.Table.from_pandas(frame),
    "categories": lambda frame, _: frame.astype({"unique_id": "category", "ds": "datetime64[ns]"}),
    "lists": lambda frame, _: frame.astype({"ds": str}).to_dict("list"),
    "batches": lambda frame, _: split_rows(frame, 37),
    "dask": lambda frame, _: dd.from_pandas(frame, npartitions=7),
    "csv": lambda frame, stem: write_file(frame, stem.with_suffix(".csv")),
    "parquet": lambda frame, stem: write_file(frame, stem.with_suffix(".parquet")),
}


@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_container_and_row_order_change_nothing(convert, tmp_path):
    expected = pytest.approx(summarize_checks(FRAME, HISTORY), rel=1e-9)
    assert summarize_checks(convert(FRAME, tmp_path / "backtest"), HISTORY) == expected
    assert summarize_checks(FRAME, convert(HISTORY, tmp_path / "history")) == expected


def test_keywords_equal_columns():
    predictions = Predictions(
        FRAME.y,
        FRAME.model,
        y_quantiles={level: FRAME[name] for level, name in reversed(LEVELS.items())},
        series_id=FRAME.unique_id,
        time=FRAME.ds,
        cutoff=FRAME.cutoff,
    )
    history = {"series_id": HISTORY.unique_id, "time": HISTORY.ds, "y_true": HISTORY.y}
    assert summarize_checks(predictions, history, columns=None) == summarize_checks(FRAME, HISTORY)


def test_median_serves_without_y_pred(tmp_path):
    columns = {"y_true": "y", "y_quantiles": LEVELS}
    for source in (FRAME, split_rows(FRAME, 50), write_file(FRAME, tmp_path / "quantiles.csv")):
        metrics = evaluate(source, "coverage(level=80%) >= 0.5", columns=columns).metrics
        assert metrics["mae"] == pytest.approx((FRAME[LEVELS[0.5]] - FRAME.y).abs().mean())
        assert metrics["coverage(level=0.8)"] == FRAME.y.between(FRAME[LEVELS[0.1]], FRAME[LEVELS[0.9]]).mean()


def test_prophet_frame_needs_only_columns():
    frame, history = make_panel(series_count=1)
    names = {"model": "yhat", LEVELS[0.1]: "yhat_lower", LEVELS[0.9]: "yhat_upper"}
    frame = frame.rename(columns=names)[["ds", "yhat", "yhat_lower", "yhat_upper", "y", "cutoff"]]
    columns = {"y_true": "y", "y_pred": "yhat", "time": "ds", "cutoff": "cutoff"}
    columns["y_quantiles"] = {"10%": "yhat_lower", "90%": "yhat_upper"}
    report = evaluate(
        frame, "mae <= 0 where horizon = 2 days", "mase <= 9", columns=columns, history=history[["ds", "y"]]
    )
    assert report.result.checks[0].value == pytest.approx((frame.yhat - frame.y)[1::5].abs().mean())
    assert "coverage(level=0.8)" in list(report.metrics)


@pytest.mark.parametrize(
    ("freq", "convert_times", "condition"),
    [
        ("MS", lambda times: times, "2"),
        ("QE", lambda times: times, "6"),
        ("MS", lambda times: times.dt.to_period("M"), "2"),
        ("QS", lambda times: times.dt.to_period("Q"), "6"),
        ("W", lambda times: times.dt.to_period("W"), "14 days"),
        ("h", lambda times: times, "2 hours"),
        ("3D", lambda times: times.dt.tz_localize("Europe/Berlin"), "6 days"),  # The clocks change in the backtest.
        ("D", lambda times: times.dt.day_of_year, "2"),
        ("D", lambda times: times.dt.day_of_year / 4, "0.5"),
    ],
)
def test_horizon_selects_the_second_step(freq, convert_times, condition, tmp_path):
    frame, _ = make_panel(length=35, freq=freq)
    frame = frame.assign(ds=convert_times(frame.ds), cutoff=convert_times(frame.cutoff))
    for source in (frame, write_file(frame, tmp_path / "backtest.csv")):
        check = evaluate(source, f"mae <= 0 where horizon = {condition}", columns=POINT_COLUMNS).result.checks[0]
        assert check.value == pytest.approx((frame.model - frame.y)[1::5].abs().mean())


def test_own_horizon_column_takes_precedence():
    check = evaluate(FRAME.assign(horizon=7), "mae <= 0 where horizon = 7", columns=POINT_COLUMNS).result.checks[0]
    assert check.row_count == len(FRAME)


def test_dated_records_may_share_a_time():
    predictions = Predictions([1, 2, 3], [1, 2, 6], time=["2026-01-01"] * 3, row_id=[7, 8, 9])
    assert evaluate(predictions).metrics["mae"] == 1


def test_series_match_across_types():
    numbers = {
        name: frame.unique_id.str.removeprefix("store ") for name, frame in {"new": FRAME, "old": HISTORY}.items()
    }
    frame, history = FRAME.assign(unique_id=numbers["new"].astype(int)), HISTORY.assign(unique_id=numbers["old"])
    assert summarize_checks(frame, history) == pytest.approx(summarize_checks(FRAME, HISTORY))


def omit_role(*roles):
    return {role: name for role, name in COLUMNS.items() if role not in roles}


LAST_WINDOW = FRAME[FRAME.cutoff == FRAME.cutoff.max()]
INVALID_INPUTS = [
    ("duplicate_forecasts", {"frame": pd.concat([FRAME, FRAME[7:8]])}),
    ("duplicate_forecasts", {"columns": omit_role("series_id")}),
    ("duplicate_forecasts", {"frame": pd.concat([FRAME, FRAME]).assign(row_id=range(2 * len(FRAME)))}),
    ("time_not_after_cutoff", {"frame": FRAME.assign(cutoff=FRAME.ds)}),
    ("time_type_mismatch", {"frame": FRAME.assign(cutoff=3)}),
    ("time_type_mismatch", {"history": HISTORY.assign(ds=HISTORY.ds.dt.tz_localize("UTC"))}),
    ("invalid_times", {"frame": FRAME.assign(ds="spring")}),
    ("missing_role", {"columns": omit_role("time")}),
    ("missing_role", {"history": None}),
    ("missing_role", {"check": "coverage(level=90%) >= 0.8"}),
    ("missing_role", {"check": "wql <= 1", "columns": POINT_COLUMNS}),
    ("missing_role", {"columns": {**omit_role("y_pred"), "y_quantiles": {0.1: LEVELS[0.1]}}}),
    ("missing_role", {"check": "wql <= old", "frame": FRAME.assign(old=1), "references": {"old": "old"}}),
    ("dummy_needs_history", {"check": "mae <= dummy", "history": None}),
    ("dummy_needs_history", {"check": "mae <= dummy", "history": HISTORY[HISTORY.unique_id != "store 3"]}),
    ("history_without_forecast", {"columns": omit_role("time", "cutoff")}),
    ("history_overlaps_forecast", {"frame": LAST_WINDOW, "columns": omit_role("cutoff")}),
    ("history_target_mismatch", {"history": HISTORY.assign(y=HISTORY.y * 100)}),
    ("history_series_mismatch", {"history": HISTORY.assign(unique_id=HISTORY.unique_id.str.upper())}),
    ("history_after_forecast", {"history": HISTORY.assign(ds=HISTORY.ds + pd.Timedelta(days=999))}),
    ("duplicate_history", {"history": pd.concat([HISTORY, HISTORY[:1]])}),
    ("missing_column", {"history": HISTORY.drop(columns="ds")}),
    ("missing_values", {"history": HISTORY.assign(ds=HISTORY.ds.mask(HISTORY.index == 9))}),
    ("missing_values", {"history": HISTORY.assign(unique_id=HISTORY.unique_id.mask(HISTORY.index == 9))}),
    (
        "missing_values",
        {"history": pl.from_pandas(HISTORY.assign(unique_id=HISTORY.unique_id.mask(HISTORY.index == 9)))},
    ),
    ("infinite_values", {"history": HISTORY.assign(y=np.inf)}),
    ("length_mismatch", {"history": {"unique_id": ["a"], "ds": [1, 2], "y": [1, 2]}}),
    ("unsupported_history", {"history": HISTORY.y.to_numpy()}),
    ("no_rows", {"history": HISTORY[:0]}),
    ("missing_values", {"frame": FRAME.assign(**{LEVELS[0.9]: np.nan})}),
    ("invalid_quantile_level", {"columns": {**COLUMNS, "y_quantiles": {90: LEVELS[0.9]}}}),
    ("invalid_quantile_levels", {"columns": {**COLUMNS, "y_quantiles": {"0.9": "model", "90%": LEVELS[0.9]}}}),
    ("expected_mapping", {"columns": {**COLUMNS, "y_quantiles": list(LEVELS.values())}}),
    ("prediction_is_target", {"columns": {**COLUMNS, "y_quantiles": {0.5: "y", 0.9: LEVELS[0.9]}}}),
    ("quantile_level_mismatch", {"columns": {**COLUMNS, "baseline_quantiles": {0.5: "model"}}}),
    ("expected_quantile_mapping", {"frame": Predictions([1], [1], y_quantiles=np.ones((1, 3))), "columns": None}),
    ("keys_with_outputs", {"frame": Predictions([[1, 2]], [[1, 2]], y_quantiles={0.5: [1]}), "columns": None}),
    ("length_mismatch", {"frame": Predictions([1, 2], y_quantiles={0.5: [1]}), "columns": None}),
]


@pytest.mark.parametrize(("code", "changes"), INVALID_INPUTS, ids=[code for code, _ in INVALID_INPUTS])
def test_invalid_input_is_an_error(code, changes):
    settings = {"frame": FRAME, "check": "mase <= 9", "columns": COLUMNS, "history": HISTORY} | changes
    with pytest.raises(ModelQualityError) as raised:
        evaluate(settings.pop("frame"), settings.pop("check"), **settings)
    assert raised.value.code == code
    assert "store " not in raised.value.summary
