"""Plots of a regression: predicted against true values, residuals, and the distribution of errors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...config.checks import Scope
from ...data.arrays import Array
from ...data.hashing import mix_hashes
from ...formatting import format_count, format_number, format_percent, format_signed
from ...results import CauseKind
from ..plot_data import PlotAxis, PlotSeries, XYPlot
from .context import PlotContext
from .series import assign_quantile_bins, build_axis, build_series, build_xy_plot, clip_magnitude, compute_bin_means

_MAX_POINTS = 900
_MIN_SEGMENT_POINTS = 60  # A small segment is oversampled to this many points, so that it is visible.
_WORST_ROW_COUNT = 5
_MAX_OUTLIERS = 60
_MAX_HISTOGRAM_BINS = 40
_MAX_TREND_BINS = 12
_MIN_ROWS_PER_TREND_BIN = 20
_TAIL_FRACTION = 0.005  # The fraction of rows at either end that an axis may exclude.
_MIN_ROWS_TO_TRIM_HISTOGRAM = 400
_ERROR_AXIS_LABEL = "error (predicted − true)"
_LINEAR_CAUSES = (CauseKind.SIGN, CauseKind.UNITS, CauseKind.STANDARDIZED, CauseKind.SHRUNK, CauseKind.SHUFFLED)


class _ScatterRows(NamedTuple):
    """The indices of the rows that the scatter plots draw."""

    ordinary: Array
    in_segment: Array  # Rows of the segment that the cause names.
    worst: Array  # Rows with the largest errors. Each is also in one of the other two.


def iter_regression_plots(context: PlotContext) -> Iterator[XYPlot]:
    y, pred = clip_magnitude(context.batch.y), clip_magnitude(context.batch.candidate.require_pred())
    errors = pred - y
    scatter_rows = _select_scatter_rows(context, np.abs(errors))
    yield _build_prediction_plot(context, y, pred, scatter_rows)
    yield _build_residual_plot(context, pred, errors, scatter_rows)
    yield _build_error_histogram(context, y, errors)


def _select_scatter_rows(context: PlotContext, absolute_errors: Array) -> _ScatterRows:
    """Select a deterministic random subset of the rows, and add the worst rows."""
    cause_mask = context.cause_mask
    shuffled_indices = np.argsort(mix_hashes(context.batch.get_source_indices()), kind="stable")
    if context.is_sampled:  # The sample overrepresents the worst rows, which would distort the plot.
        shuffled_indices = shuffled_indices[~context.inputs.sample.is_worst[shuffled_indices]]
    subset_indices = shuffled_indices[:_MAX_POINTS]
    segment_point_count = max(int(cause_mask[subset_indices].sum()), _MIN_SEGMENT_POINTS)
    segment_indices = shuffled_indices[cause_mask[shuffled_indices]][:segment_point_count]
    worst_indices = _find_worst_rows(context, absolute_errors)
    indices = np.unique(np.concatenate([subset_indices, segment_indices, worst_indices]))
    return _ScatterRows(indices[~cause_mask[indices]], indices[cause_mask[indices]], worst_indices)


def _find_worst_rows(context: PlotContext, absolute_errors: Array) -> Array:
    """Return the indices of the largest nonzero errors, in descending order."""
    indices, count = np.argsort(-absolute_errors, kind="stable"), _WORST_ROW_COUNT
    if context.cause_kind is CauseKind.OUTLIERS:
        # The outliers end at the largest ratio between consecutive errors in the top 5%. The median damps the ratios.
        top_errors = absolute_errors[indices[: len(indices) // 20 + 2]] + np.median(absolute_errors)
        count = min(int(np.nan_to_num(top_errors[:-1] / top_errors[1:]).argmax()) + 1, _MAX_OUTLIERS)
    indices = indices[:count]
    return indices[absolute_errors[indices] > 0]


def _compute_range(context: PlotContext, values: Array) -> Array:
    """Return the minimum and maximum. Exclude extremes that would compress the rest, unless they are the cause."""
    low, high = np.quantile(values, [_TAIL_FRACTION, 1 - _TAIL_FRACTION])
    width = high - low
    if context.cause_kind is not CauseKind.OUTLIERS and 0 < width * 6 < np.ptp(values):
        values = values[(values >= low - width) & (values <= high + width)]
    return np.array([values.min(), values.max()])


def _build_scatter(
    context: PlotContext, rows: _ScatterRows, x: Array, y: Array, x_axis: PlotAxis, y_axis: PlotAxis
) -> tuple[list[PlotSeries], str]:
    """Return the series of points, and the sentences to append to the caption if not all rows are drawn."""
    is_visible = (x >= x_axis["low"]) & (x <= x_axis["high"]) & (y >= y_axis["low"]) & (y <= y_axis["high"])
    rows = _ScatterRows(*(indices[is_visible[indices]] for indices in rows))
    segment_label = Scope(context.cause_conditions).filter_text
    all_series = [
        build_series("points", "model", "other rows" if segment_label else "", x[rows.ordinary], y[rows.ordinary]),
        build_series("points", "cause", segment_label, x[rows.in_segment], y[rows.in_segment]),
        build_series("rings", context.get_role(CauseKind.OUTLIERS), "worst rows", x[rows.worst], y[rows.worst]),
    ]
    point_count, row_count = len(rows.ordinary) + len(rows.in_segment), context.inputs.sample.population_size
    note = f" {point_count:,} of the {format_count(row_count, 'row')} are drawn." if point_count < row_count else ""
    return all_series, note if is_visible.all() else f"{note} A few are outside the axes."


def _build_prediction_plot(context: PlotContext, y: Array, pred: Array, rows: _ScatterRows) -> XYPlot:
    true_range, predicted_range = _compute_range(context, y), _compute_range(context, pred)
    shared_range = np.concatenate([true_range, predicted_range])

    def choose_range(own_range: Array) -> Array:
        # Equal axes put the diagonal at 45 degrees, but would collapse values on a much smaller scale to a line.
        is_much_smaller = 0 < np.ptp(own_range) * 10 < np.ptp(shared_range)
        return own_range if is_much_smaller and context.cause_kind is not CauseKind.CONSTANT else shared_range

    x_axis = build_axis("true", true_range if context.cause_kind is CauseKind.OUTLIERS else choose_range(true_range))
    y_axis = build_axis("predicted", choose_range(predicted_range))
    all_series, note = _build_scatter(context, rows, y, pred, x_axis, y_axis)
    diagonal = [max(x_axis["low"], y_axis["low"]), min(x_axis["high"], y_axis["high"])]
    all_series.append(build_series("line", "reference", "perfect", diagonal, diagonal))
    all_series += _iter_cause_lines(context, y, pred)
    caption = "The further a row is from the dashed line, the larger its error." + note
    return build_xy_plot(context, "Predicted against true", caption, x_axis, y_axis, all_series)


def _iter_cause_lines(context: PlotContext, y: Array, pred: Array) -> Iterator[PlotSeries]:
    """Yield the lines that the affected rows follow instead of the diagonal."""
    selection = context.cause_mask if context.cause_conditions else slice(None)
    y, pred, weights = y[selection], pred[selection], context.weights[selection] / context.weights[selection].sum()
    x_range = _compute_range(context, y)
    match context.cause_kind:
        case CauseKind.BIAS:
            offset = float(weights @ (pred - y))
            yield build_series("line", "cause", f"offset of {_format_mean_error(offset)}", x_range, x_range + offset)
        case CauseKind.CONSTANT:
            median = float(np.median(pred))
            yield build_series("line", "cause", f"constant at about {format_number(median)}", x_range, [median, median])
        case CauseKind.CLIPPED:
            weights_by_bound = {bound: weights @ (pred == bound) for bound in (pred.min(), pred.max())}
            for bound, weight in weights_by_bound.items():
                if weight >= max(weights_by_bound.values()) / 4:
                    yield build_series("line", "cause", f"clipped at {format_number(bound)}", x_range, [bound, bound])
        case CauseKind.LOG:
            curve = compute_bin_means(assign_quantile_bins(y, weights, 30), y, pred, weights)
            yield build_series("line", "cause", "mean prediction", *curve)
        case kind if kind in _LINEAR_CAUSES:
            true_mean, predicted_mean = weights @ y, weights @ pred
            slope = (weights * (y - true_mean)) @ (pred - predicted_mean) / (weights @ (y - true_mean) ** 2)
            yield build_series("line", "cause", "fitted line", x_range, predicted_mean + slope * (x_range - true_mean))
        case _:
            return


def _format_mean_error(error: float) -> str:
    return format_signed(float(f"{error:.3g}"))


def _build_residual_plot(context: PlotContext, pred: Array, errors: Array, rows: _ScatterRows) -> XYPlot:
    x_axis = build_axis("predicted", _compute_range(context, pred))
    y_axis = build_axis(_ERROR_AXIS_LABEL, _compute_range(context, errors), 0)
    all_series, note = _build_scatter(context, rows, pred, errors, x_axis, y_axis)
    all_series.append(build_series("line", "reference", "no error", [x_axis["low"], x_axis["high"]], [0, 0]))
    bin_count = min(len(pred) // _MIN_ROWS_PER_TREND_BIN, _MAX_TREND_BINS)
    if bin_count > 1:
        trend = compute_bin_means(assign_quantile_bins(pred, context.weights, bin_count), pred, errors, context.weights)
        all_series.append(build_series("line_with_points", context.get_role(CauseKind.SHRUNK), "mean error", *trend))
    caption = "The errors of an unbiased model are centered on zero at every predicted value." + note
    return build_xy_plot(context, "Residuals", caption, x_axis, y_axis, all_series)


def _build_error_histogram(context: PlotContext, y: Array, errors: Array) -> XYPlot:
    weights, baseline = context.weights, context.batch.baseline
    errors_by_model = [errors]  # The candidate's, then the baseline's if it has predictions.
    if baseline is not None and baseline.pred is not None:
        errors_by_model.append(clip_magnitude(baseline.pred) - y)
    representative_rows = ~context.inputs.sample.is_worst if context.is_sampled else slice(None)
    tail = _TAIL_FRACTION if len(y) >= _MIN_ROWS_TO_TRIM_HISTOGRAM else 0
    ranges = [np.quantile(values[representative_rows], [tail, 1 - tail]) for values in errors_by_model]
    x_axis = build_axis(_ERROR_AXIS_LABEL, *ranges, 0)
    bin_count = int(np.clip(2 * len(y) ** 0.5, 5, _MAX_HISTOGRAM_BINS))
    edges = np.linspace(x_axis["low"], x_axis["high"], bin_count + 1)
    fractions, *baseline_fractions = (np.histogram(values, edges, weights=weights)[0] for values in errors_by_model)
    y_axis = build_axis("fraction of rows", fractions, *baseline_fractions, 0, is_percent=True)
    all_series = [
        build_series("area", "model", "this model" if baseline_fractions else "", edges, fractions),
        *(build_series("steps", "baseline", "baseline", edges, values) for values in baseline_fractions),
        build_series("line", "reference", "no error", [0, 0], [0, y_axis["high"]]),
    ]
    mean_error = float(weights @ errors)
    if x_axis["low"] <= mean_error <= x_axis["high"]:
        role, label = context.get_role(CauseKind.BIAS), f"mean {_format_mean_error(mean_error)}"
        all_series.append(build_series("line", role, label, [mean_error, mean_error], [0, y_axis["high"]]))
    caption = f"{format_percent(float(weights @ (errors > 0)))} of the rows are predicted too high."
    if (excluded_fraction := 1 - fractions.sum()) > 1e-9:
        caption += f" {format_percent(excluded_fraction, digits=1)} are outside the axis."
    return build_xy_plot(context, "Distribution of errors", caption, x_axis, y_axis, all_series)
