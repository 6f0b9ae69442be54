"""Construction of series, axes and plots on two numeric axes."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from ...data.arrays import Array
from ...results import CauseKind
from ..plot_data import PlotAxis, PlotMark, PlotRole, PlotSeries, XYPlot
from .context import PlotContext

type Coordinates = Array | Sequence[float]

_MAX_MAGNITUDE = 1e150  # The square of a larger value overflows.
_MIN_AXIS_LENGTH = 1e-200


def clip_magnitude(values: Array) -> Array:
    """Clip `values` to a range in which their differences and squares are finite."""
    return np.asarray(np.clip(values, -_MAX_MAGNITUDE, _MAX_MAGNITUDE))


def build_axis(label: str, *values: Coordinates | float, is_percent: bool = False) -> PlotAxis:
    """Return an axis that spans all `values`. It has a positive length even if they are all equal."""
    low, high = min(float(np.min(part)) for part in values), max(float(np.max(part)) for part in values)
    magnitude = max(abs(low), abs(high))
    if high - low <= max(magnitude * 1e-12, _MIN_AXIS_LENGTH):
        padding = magnitude / 10 if magnitude > _MIN_AXIS_LENGTH else 1
        low, high = low - padding, high + padding
    return PlotAxis(label=label, low=low, high=high, is_percent=is_percent)


def build_series(mark: PlotMark, role: PlotRole, label: str, x: Coordinates, y: Coordinates) -> PlotSeries:
    """Return a series without its non-finite points. For a histogram, `x` holds the bin edges."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    if mark not in ("area", "steps"):
        is_finite = np.isfinite(x) & np.isfinite(y)
        x, y = x[is_finite], y[is_finite]
    return PlotSeries(mark=mark, role=role, label=label, x=x.tolist(), y=y.tolist())


def build_xy_plot(
    context: PlotContext,
    title: str,
    caption: str,
    x_axis: PlotAxis,
    y_axis: PlotAxis,
    all_series: Sequence[PlotSeries],
    cause_kinds: Collection[CauseKind] = (),
) -> XYPlot:
    """Return a plot of the series that have points.

    It counts as showing the likely cause if a series has the role "cause", or if the cause is one of `cause_kinds`.
    """
    rounded_series = [_round_series(series, x_axis, y_axis) for series in all_series if series["x"]]
    return XYPlot(
        kind="xy",
        title=title,
        caption=caption,
        shows_cause=context.cause_kind in cause_kinds or any(series["role"] == "cause" for series in rounded_series),
        is_sampled=context.is_sampled,
        x_axis=x_axis,
        y_axis=y_axis,
        series=rounded_series,
    )


def _round_series(series: PlotSeries, x_axis: PlotAxis, y_axis: PlotAxis) -> PlotSeries:
    return {**series, "x": _round_coordinates(series["x"], x_axis), "y": _round_coordinates(series["y"], y_axis)}


def _round_coordinates(values: list[float], axis: PlotAxis) -> list[float]:
    """Round to a small fraction of a pixel, which shortens the JSON."""
    decimals = 4 - math.floor(math.log10(axis["high"] - axis["low"]))
    return [round(value, decimals) for value in values]


def assign_quantile_bins(values: Array, weights: Array, max_bin_count: int) -> Array:
    """Return each row's index among non-empty bins of about equal weight. Equal values get the same bin."""
    _, value_indices = np.unique(values, return_inverse=True)
    fractions = np.bincount(value_indices, weights) / weights.sum()
    bin_indices = np.minimum((np.cumsum(fractions) - fractions / 2) * max_bin_count, max_bin_count - 1).astype(np.intp)
    _, consecutive_indices = np.unique(bin_indices, return_inverse=True)
    return consecutive_indices[value_indices]


def compute_bin_means(bin_indices: Array, x: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """Return the weighted means of `x` and of `y` in each bin."""
    bin_weights = np.bincount(bin_indices, weights)
    return np.bincount(bin_indices, x * weights) / bin_weights, np.bincount(bin_indices, y * weights) / bin_weights
