"""Plots of a forecast: single series against their targets, and metrics by horizon. They use all rows."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ...aggregation.conditions import filter_rows
from ...aggregation.requests import DUMMY
from ...config.checks import Check, Scope
from ...data.arrays import Array
from ...data.batch import BASELINE, CANDIDATE, ModelKey, PredictionBatch
from ...data.columns import Column
from ...data.forecast_times import TimeAxis, to_time_axis
from ...data.target import HORIZON_KEY, WINDOW_KEY
from ...data.time_levels import TimeLevels
from ...diagnostics.error_tables import find_explained_outcome
from ...exceptions import ModelQualityError
from ...formatting import format_literal, format_percent
from ...metrics.definition import BoundMetric
from ...metrics.forecasts import find_widest_interval, list_interval_levels
from ...metrics.registry import get_builtin
from ...results import CauseKind
from ..plot_data import PlotAxis, PlotRole, PlotSeries, XYPlot
from ..series import rank_series, select_series_metric
from .context import PlotContext
from .series import build_axis, build_series, build_xy_plot, clip_magnitude

_MAX_POINT_COUNT = 200
_MIN_HISTORY_POINT_COUNT = 24
_MAX_MARKED_POINT_COUNT = 40
_MICROSECONDS_BY_UNIT = frozendict(days=86_400e6, hours=3600e6, minutes=60e6, seconds=1e6)


def iter_forecast_plots(context: PlotContext) -> Iterator[XYPlot]:
    batch, outcomes = context.inputs.evaluators.batch, context.inputs.outcomes
    if batch is None or not batch.is_time_series:
        return
    evaluated = [outcome for outcome in outcomes if outcome.reason is None]
    check = evaluated[0].check if evaluated else None
    if any(outcome.is_violated for outcome in evaluated):
        check = find_explained_outcome(evaluated).check
    for plot in (
        *_iter_series_plots(context, filter_rows(batch, ()), check),
        *_iter_horizon_plots(context, batch, check),
    ):
        plot["is_sampled"] = False
        yield plot


def _iter_series_plots(context: PlotContext, batch: PredictionBatch, check: Check | None) -> Iterator[XYPlot]:
    if (series := batch.keys.get("series_id")) is None:
        yield _build_series_plot(context, batch, "Forecast and actual values", "")
        return
    ranking, (codes, names) = rank_series(context.inputs, check), series.encode()
    subjects = {(len(ranking.values) - 1) // 2: "A typical series", 0: "The worst series"}
    for index, subject in sorted(subjects.items()):
        if (name := ranking.names.get_value(index)) in names:
            rows = batch.take(np.flatnonzero(codes == names.index(name)))
            caption = f"{subject} by {ranking.metric.key}. " if len(names) > 1 else ""
            yield _build_series_plot(context, rows, f"Forecast for {format_literal(name)}", caption)


def _build_series_plot(context: PlotContext, batch: PredictionBatch, title: str, caption: str) -> XYPlot:
    """Plot the last times of one series, each with the forecast from its latest cutoff."""
    times = to_time_axis(batch.keys["time"])
    cutoffs = to_time_axis(batch.keys["cutoff"]).values if "cutoff" in batch.keys else np.zeros(len(batch))
    order = np.lexsort((-cutoffs, times.values))
    row_indices = order[np.unique(times.values[order], return_index=True)[1]][-_MAX_POINT_COUNT:]
    if len(np.unique(cutoffs)) > 1:
        caption += "Each time shows the forecast from the latest cutoff before it."
    batch, times = batch.take(row_indices), times._replace(values=times.values[row_indices])
    past_times, past_targets = _get_recent_history(batch, times.values[0])
    all_x, x_axis = _convert_times(times._replace(values=np.append(past_times, times.values)), "time")
    x, mark = all_x[len(past_times) :], "line" if len(batch) > _MAX_MARKED_POINT_COUNT else "line_with_points"
    all_series = list[PlotSeries]()
    if level := find_widest_interval(levels := batch.quantile_levels):
        quantiles = clip_magnitude(batch.candidate.require_score())
        lower, upper = (quantiles[:, levels.index(end)] for end in list_interval_levels(level))
        label, role = f"{format_percent(level, digits=6)} interval", context.get_role(CauseKind.INTERVALS, "model")
        all_series.append(build_series("band", role, label, np.append(x, x[::-1]), np.append(lower, upper[::-1])))
    all_series.append(build_series("line", "trend", "actual", all_x, clip_magnitude(np.append(past_targets, batch.y))))
    if batch.baseline:
        all_series.append(
            build_series("line", "baseline", "baseline", x, clip_magnitude(batch.baseline.require_pred()))
        )
    all_series.append(build_series(mark, "model", "forecast", x, clip_magnitude(batch.candidate.require_pred())))
    y_axis = build_axis("value", *(series["y"] for series in all_series))
    return build_xy_plot(context, title, caption.strip(), x_axis, y_axis, all_series, [CauseKind.LAG])


def _get_recent_history(batch: PredictionBatch, first_time: float) -> tuple[Array, Array]:
    """Return the times and targets that precede the first row of `batch`."""
    if (history := batch.history) is None:
        return np.zeros(0), np.zeros(0)
    window = batch.keys[WINDOW_KEY].values[0]
    end = history.ends[window]
    indices = np.arange(max(history.starts[window], end - max(len(batch) // 2, _MIN_HISTORY_POINT_COUNT)), end)
    indices = indices[history.times[indices] < first_time]
    return history.times[indices], history.targets[indices]


def _convert_times(times: TimeAxis, label: str) -> tuple[Array, PlotAxis]:
    """Return coordinates and their axis: days since 1970 for dates, and a unit of suitable size for durations."""
    x = times.values.astype(float)
    if times.kind == "numbers":
        return x, build_axis(label, x)
    if times.kind == "durations":
        unit = next((unit for unit, size in _MICROSECONDS_BY_UNIT.items() if np.abs(x).max() >= 3 * size), "seconds")
        x = x / _MICROSECONDS_BY_UNIT[unit]
        return x, build_axis(f"{label} in {unit}", x)
    x = x / _MICROSECONDS_BY_UNIT["days"]
    padding = 0 if np.ptp(x) else 1  # The default padding of a single value would be years.
    axis = build_axis(label if times.kind == "dates" else f"{label} (UTC)", x - padding, x + padding)
    return x, {**axis, "is_date": True}


def _iter_horizon_plots(context: PlotContext, batch: PredictionBatch, check: Check | None) -> Iterator[XYPlot]:
    """Plot the error and the coverage by horizon or, for several series without a cutoff, by time."""
    column = HORIZON_KEY if HORIZON_KEY in (*batch.keys, *batch.features) else "time"
    if column == "time" and "series_id" not in batch.keys:
        return
    metric = select_series_metric(check)
    metrics = [get_builtin("mae") if metric.definition.better == "neither" else metric]
    if level := find_widest_interval(batch.quantile_levels):
        metrics.append(get_builtin("coverage")._replace(explicit_arguments=(("level", level),)))
    yield from filter(None, (_build_horizon_plot(context, column, metric) for metric in metrics))


def _build_horizon_plot(context: PlotContext, column: str, metric: BoundMetric) -> XYPlot | None:
    evaluator = context.inputs.evaluators[Scope().subdivide((column,))]
    keys: Column = evaluator.segments.keys[0]
    is_ordered = not evaluator.segments.edges and (keys.levels is None or isinstance(keys.levels, TimeLevels))
    if not (is_ordered and 1 < len(keys.values) <= 5 * _MAX_POINT_COUNT):
        return None
    (x, x_axis), all_series = _convert_times(to_time_axis(keys), column), list[PlotSeries]()
    models: list[tuple[ModelKey, PlotRole, str]] = [(BASELINE, "baseline", "baseline"), (CANDIDATE, "model", "model")]
    caption = "Errors normally grow with the horizon." if column == HORIZON_KEY else "Over all series."
    if is_coverage := metric.definition.better == "neither":
        caption = "The share of targets in the interval should be near its level throughout."
        all_series.append(build_series("line", "reference", "level", x, np.full(len(x), metric.arguments["level"])))
    elif metric.definition.has_dummy and evaluator.schema.target.history:
        models.insert(0, (DUMMY, "reference", "naive forecast"))
    for model, role, label in models:
        mark = "line_with_points" if model == CANDIDATE and len(x) <= _MAX_MARKED_POINT_COUNT else "line"
        with suppress(ModelQualityError):  # The baseline or the dummy may be unavailable.
            all_series.append(
                build_series(mark, role, label, x, clip_magnitude(evaluator.compute(metric, model).values))
            )
    if not all_series or not all_series[-1]["y"]:
        return None
    bounds = (series["y"] for series in all_series if series["y"])
    y_axis = build_axis(metric.key, 0, *bounds, is_percent=is_coverage or metric.definition.is_percent)
    cause_kinds = [CauseKind.INTERVALS] if is_coverage else []
    return build_xy_plot(context, f"{metric.key} over {column}", caption, x_axis, y_axis, all_series, cause_kinds)
