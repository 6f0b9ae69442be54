"""MASE (`power` 1) and RMSSE (`power` 2): one value per series and cutoff, and then their mean."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import MAX_EXAMPLE_COUNT, Array
from ..data.hashing import factorize
from ..data.history import History
from ..data.target import WINDOW_KEY
from ..reasons import Reason
from .definition import GroupedValues
from .groups import find_unit_offsets, repeat_groups
from .standard_errors import compute_sandwich_errors
from .terms import ABS_ERROR, ERROR, MetricInput


class WindowErrors(NamedTuple):
    """The scaled error of each cell, which is the rows that a window has in one group."""

    values: Array  # NaN where the window has no positive, finite scale, or no rows.
    groups: Array
    windows: Array
    weights: Array  # The sum over the cell's rows.
    scales: Array
    row_cells: Array
    row_losses: Array  # Each row's absolute error to the `power`.

    @property
    def is_undefined(self) -> Array:
        return np.asarray(np.isnan(self.values) & (self.weights > 0))


def get_valid_scales(history: History, season: float, power: int) -> Array:
    """Return each window's scale, or NaN unless it is positive and finite."""
    scales = history.get_scales(int(season), power)
    return np.where((scales > 0) & np.isfinite(scales), scales, np.nan)


@np.errstate(all="ignore")
def compute_window_errors(rows: MetricInput, offsets: Array, power: int, season: float) -> WindowErrors:
    scales = get_valid_scales(rows.target.require_history(), season, power)
    row_windows = rows.columns[WINDOW_KEY].values
    row_cells, keys = row_windows, np.arange(len(scales))
    if len(offsets) > 2:
        row_keys = row_windows + np.arange(0, (len(offsets) - 1) * len(scales), len(scales)).repeat(np.diff(offsets))
        row_cells, cell_rows = factorize(row_keys)
        keys = row_keys[cell_rows]
    groups, windows = np.divmod(keys, len(scales))
    losses = rows[ABS_ERROR] if power == 1 else np.square(rows[ERROR])
    weight = None if rows.weight is None else rows.weight / rows.weight.max()
    weights = np.bincount(row_cells, weight, len(keys))
    sums = np.bincount(row_cells, losses if weight is None else losses * weight, len(keys))
    values = (sums / weights / scales[windows]) ** (1 / power)
    return WindowErrors(values, groups, windows, weights, scales[windows], row_cells, losses)


@np.errstate(all="ignore")
def compute_means(rows: MetricInput, offsets: Array, power: int, season: float, undefined: str) -> GroupedValues:
    """Return each group's mean over its windows. One without a scale makes it NaN, unless `undefined` is "skip"."""
    errors, group_count = compute_window_errors(rows, offsets, power, season), len(offsets) - 1
    is_defined, is_undefined = ~np.isnan(errors.values), errors.is_undefined
    defined_counts = np.bincount(errors.groups, is_defined, group_count)
    means = np.bincount(errors.groups, np.where(is_defined, errors.values, 0), group_count) / defined_counts
    if not is_undefined.any():
        return GroupedValues(means)
    history, windows = rows.target.require_history(), np.unique(errors.windows[is_undefined])
    group_mask = defined_counts == 0 if undefined == "skip" else np.bincount(errors.groups, is_undefined) > 0
    parameters = {}
    if group_count == 1:  # Undefined windows are not counted per group.
        series_count, names = history.name_windows(windows, MAX_EXAMPLE_COUNT)
        parameters = {"series_count": series_count, "windows": names, "window_count": len(windows)}
    return GroupedValues(np.where(group_mask, np.nan, means), [(group_mask, Reason("no_history_scale", parameters))])


@np.errstate(all="ignore")
def compute_standard_errors(
    rows: MetricInput,
    baseline_rows: MetricInput | None,
    offsets: Array,
    row_clusters: Array | None,
    power: int,
    season: float,
) -> tuple[Array, Array]:
    """Return each group's cluster-robust standard error by the delta method, and its degrees of freedom."""
    influences, is_defined = _compute_influences(rows, offsets, power, season)
    if baseline_rows is not None:
        influences -= _compute_influences(baseline_rows, offsets, power, season)[0]
    row_units = np.arange(len(rows)) if row_clusters is None else row_clusters
    unit_starts = find_unit_offsets(offsets, row_clusters)[:-1]
    unit_counts = np.add.reduceat(np.bincount(row_units, is_defined) > 0, unit_starts)
    square_sums = np.add.reduceat(np.square(np.bincount(row_units, np.where(is_defined, influences, 0))), unit_starts)
    return compute_sandwich_errors(square_sums, unit_counts), np.where(unit_counts > 1, unit_counts - 1, np.inf)


def _compute_influences(rows: MetricInput, offsets: Array, power: int, season: float) -> tuple[Array, Array]:
    """Return each row's part of the deviation of its group's mean, and a mask of the rows whose window has a scale."""
    errors = compute_window_errors(rows, offsets, power, season)
    is_defined, values = ~np.isnan(errors.values), errors.values[errors.row_cells]
    losses = errors.row_losses / errors.scales[errors.row_cells]
    if power == 2:  # The tangent of the square root at the window's value. Its mean over the window is that value.
        losses = np.where(values > 0, (losses / values + values) / 2, 0)
    shares = (1 if rows.weight is None else rows.weight / rows.weight.max()) / errors.weights[errors.row_cells]
    window_counts = np.bincount(errors.groups, is_defined)
    means = np.bincount(errors.groups, np.where(is_defined, errors.values, 0)) / window_counts
    influences = shares * (losses - repeat_groups(means, offsets)) / repeat_groups(window_counts, offsets)
    return influences, is_defined[errors.row_cells]
