"""The causes, worst series, sentences and plots of forecasts."""

from pathlib import Path

import numpy as np
import pytest

from pytest_modelquality import evaluate
from pytest_modelquality.application.model_runner import RunOptions, run_model
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.reporting.charts import apply_chart_style, render_plot
from tests.forecasts.panels import COLUMNS, LEVELS, make_panel, scale_errors

FRAME, HISTORY = make_panel(series_count=30, length=80, horizon=7)
OUTPUTS = ["model", *LEVELS.values()]
MASE_CHECK, COVERAGE_CHECKS = "mase(season=7) <= 0.85", ("coverage(level=80%) >= 0.72", "coverage(level=80%) <= 0.88")


def diagnose(frame, *checks, history=HISTORY, **settings):
    return evaluate(frame, *checks, **{"columns": COLUMNS, **settings}, history=history).result


def scale_widths(factor):
    median = FRAME[LEVELS[0.5]]
    return FRAME.assign(**{name: median + factor * (FRAME[name] - median) for name in LEVELS.values()})


def shift_outputs(shifts):
    return FRAME.assign(**{name: FRAME[name] + shifts for name in OUTPUTS})


def shift_in_time(step_count):
    return shift_outputs(FRAME.groupby("unique_id").model.shift(step_count).fillna(FRAME.model) - FRAME.model)


LAST_TARGETS = FRAME[["unique_id", "cutoff"]].merge(HISTORY.rename(columns={"ds": "cutoff"})).y
FAULTS = {
    "narrow": (scale_widths(0.5), "intervals"),
    "wide": (scale_widths(2), "intervals"),
    "reversed": (FRAME.rename(columns={LEVELS[0.1]: LEVELS[0.9], LEVELS[0.9]: LEVELS[0.1]}), "intervals"),
    "late": (shift_in_time(1), "lag"),
    "early": (shift_in_time(-2), "lag"),
    "naive": (shift_outputs(LAST_TARGETS - FRAME.model), "lag"),
    "units": (FRAME.assign(**{name: FRAME[name] * 100 for name in OUTPUTS}), "units"),
    "offset": (shift_outputs(80), "bias"),
}


@pytest.mark.parametrize(("frame", "kind"), FAULTS.values(), ids=FAULTS)
def test_fault_is_named_in_any_row_order(frame, kind):
    causes, shuffled_causes = (
        diagnose(rows, MASE_CHECK, *COVERAGE_CHECKS).diagnosis.causes
        for rows in (frame, frame.sample(frac=1, random_state=0))
    )
    assert [cause.kind for cause in causes] == [kind]
    assert [cause.summary for cause in shuffled_causes] == [causes[0].summary]
    assert kind == "lag" or "all checks would pass" in causes[0].evidence


def test_lag_is_found_in_a_sample_of_shuffled_rows():
    frame, history = make_panel(series_count=2000, horizon=7)
    frame["model"] = frame.groupby("unique_id").model.shift().fillna(frame.model)
    result = diagnose(frame.sample(frac=1, random_state=0), MASE_CHECK, history=history)
    assert [cause.kind for cause in result.diagnosis.causes] == ["lag"]


@pytest.mark.parametrize("series_count", [1, 30])
def test_weaker_forecast_has_no_cause(series_count):
    frame, history = make_panel(series_count, length=80, horizon=7, window_count=6)
    for baseline, check in ((None, MASE_CHECK), (frame, "mase does not regress")):
        result = diagnose(scale_errors(frame, 1.6), check, history=history, baseline=baseline)
        assert (result.passed, result.diagnosis.causes) == (False, ())


def test_lag_is_no_cause_if_the_baseline_lags_too_or_only_intervals_fail():
    late = shift_in_time(1)
    noise = np.random.default_rng(0).normal(0, 0.05, len(late))
    noisy = late.assign(model=late.model * (1 + noise))
    assert diagnose(noisy, "mase does not regress by more than 1%", baseline=late).diagnosis.causes == ()
    assert [cause.kind for cause in diagnose(late, *COVERAGE_CHECKS).diagnosis.causes] == ["intervals"]


def test_worst_series_are_ranked_by_the_failing_metric():
    factors = FRAME.unique_id.map({"store 4": 9, "store 17": 5}).fillna(1)
    table = diagnose(scale_errors(FRAME, factors), "mase does not regress", baseline=FRAME).worst_rows
    assert table.header == ("unique_id", "rows", "mase", "baseline")
    assert [row[:2] for row in table.rows[:2]] == [("store 4", "21"), ("store 17", "21")]
    frame = shift_outputs(1e6 * (FRAME.unique_id == "store 9"))
    assert diagnose(frame, "coverage(level=80%) >= 0.9").worst_rows.rows[0] == ("store 9", "21", "0")


def test_messages_match_snapshot(assert_snapshot):
    lines = []
    for frame, _ in list(FAULTS.values())[:6]:
        cause = diagnose(frame, MASE_CHECK, *COVERAGE_CHECKS).diagnosis.causes[0]
        lines += [cause.text, f"  {cause.evidence}", f"  {cause.hint}"]
    names = "mase", "rmsse(season=7)", "wql", "interval_width(level=80%)", "interval_score(level=80%)"
    for frame in (FRAME, scale_errors(scale_widths(0.5), 1.8)):
        checks = diagnose(frame, *(f"{name} <= 0" for name in names), "coverage(level=80%) >= 1").checks
        lines += [f"{check.value_text}: {check.interpretation}" for check in checks]
    assert_snapshot("\n".join(lines) + "\n")


def test_interval_regression_is_repaired_by_the_baseline_width():
    (cause,) = diagnose(scale_widths(0.2), "wql does not regress", baseline=scale_widths(0.6)).diagnosis.causes
    assert (cause.kind, cause.evidence.split(",")[0]) == ("intervals", "With intervals 3 times as wide")


def test_ordinary_errors_of_a_large_series_are_not_outliers():
    sizes = np.where(FRAME.unique_id == "store 0", 1000, 1)
    frame = FRAME.assign(**{name: FRAME[name] * sizes for name in ("y", *OUTPUTS)})
    assert diagnose(frame, "mae <= 50", history=None).diagnosis.causes == ()


def build_plots(frame, *checks, history=HISTORY, **settings):
    config = read_keywords(checks, {"columns": COLUMNS, "history": history, **settings}, Path(__file__))
    plots = run_model(config, frame, options=RunOptions(plots=True)).result.plots["plots"]
    with apply_chart_style():
        assert all(render_plot(plot, "plot").startswith("<svg") for plot in plots[:4])
    return {plot["title"]: {series["label"]: series["y"] for series in plot.get("series", ())} for plot in plots}


def test_plots_show_the_worst_series_and_each_horizon():
    frame = scale_errors(FRAME, np.where(FRAME.unique_id == "store 4", 9, 1))
    plots, rows = build_plots(frame.sample(frac=1, random_state=0), "mase <= 0.1"), frame[frame.unique_id == "store 4"]
    series = plots["Forecast for store 4"]
    assert series["forecast"] == pytest.approx(rows.model.tolist(), rel=1e-3)
    assert series["actual"] == pytest.approx(HISTORY[HISTORY.unique_id == "store 4"].y[-45:].tolist(), rel=1e-3)
    assert series["80% interval"] == pytest.approx([*rows[LEVELS[0.1]], *rows[LEVELS[0.9]][::-1]], rel=1e-3)
    expected = frame.y.between(frame[LEVELS[0.1]], frame[LEVELS[0.9]]).groupby(frame.ds - frame.cutoff).mean()
    assert plots["coverage(level=0.8) over horizon"]["model"] == pytest.approx(expected.tolist(), abs=1e-3)
    assert list(plots["mase over horizon"]) == ["naive forecast", "model"]


@pytest.mark.parametrize("row_count", [1, 2, 21])
@pytest.mark.parametrize("freq", ["s", "YS"])
def test_plot_of_one_series_without_history_draws_any_time_span(freq, row_count):
    frame = make_panel(series_count=1, horizon=7, freq=freq)[0][:row_count]
    plots = build_plots(frame, "mae <= 0", history=None, columns={"y_true": "y", "y_pred": "model", "time": "ds"})
    assert len(plots["Forecast and actual values"]["actual"]) == row_count


@pytest.mark.parametrize(("step_count", "expected"), [(1, "1 step ahead"), (-1, "lags the target by 1 step")])
def test_shifted_seasonal_component_under_noise_is_found_with_the_baseline(step_count, expected):
    steps = (FRAME.ds - FRAME.ds.min()).dt.days
    noise = np.random.default_rng(0).normal(0, 10, len(FRAME))
    baseline = FRAME.assign(y=100 + 10 * np.sin(steps) + noise, model=100 + 10 * np.sin(steps))
    shifted = baseline.assign(model=100 + 10 * np.sin(steps + step_count))
    assert "lag" not in [cause.kind for cause in diagnose(shifted, "mae <= 9", history=None).diagnosis.causes]
    cause = diagnose(shifted, "mae does not regress", baseline=baseline, history=None).diagnosis.causes[0]
    assert (cause.kind, expected in cause.text) == ("lag", True)
