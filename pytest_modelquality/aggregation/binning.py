"""Discretization of the numbers, dates and durations that define segments."""

import math
import operator
from collections.abc import Mapping

import numpy as np

from ..config.checks import Condition
from ..data.arrays import Array
from ..data.columns import Column
from ..data.time_levels import TimeLevels
from ..exceptions import ModelQualityError
lazy from ..data.time_rounding import find_round_time, format_time, to_microseconds
lazy from .comparisons import evaluate_condition

type Edges = tuple[float | str, ...]  # Numbers, or else dates or durations in the notation of `where`.
type BinEdges = Mapping[str, Edges]  # By column name.

_QUANTILE_BIN_COUNT = 5
MAX_UNBINNED_NUMBERS = 20  # Under `anywhere`, a column of numbers or times with more distinct values is binned.
_MAX_TIME_EDGE_SHIFT = 0.05  # The fraction of the rows that rounding a date or duration may move to the next bin.
_MIN_BINARY_SEARCH_EDGES = 16
HEAD_ROW_COUNT = 1000  # The first rows usually determine whether a column has many distinct values.


def needs_bins(column: Column, bins_integers: bool) -> bool:
    """Return whether a column has fractional values or, with `bins_integers`, many distinct numbers or times."""
    if column.is_text:
        return False
    for values in (column.values[:HEAD_ROW_COUNT], column.values):
        if bins_integers:
            if count_distinct_values(Column(values, column.levels)) > MAX_UNBINNED_NUMBERS:
                return True
        elif values.dtype.kind == "f" and ((values != np.floor(values)) & ~np.isnan(values)).any():
            return True
    return False


def count_distinct_values(column: Column) -> int:
    """Count the distinct values that occur in `column`, excluding missing values."""
    if isinstance(column.levels, TimeLevels):
        return int(np.count_nonzero(~np.isnat(column.levels.times[np.unique(column.values)])))
    _, levels = column.encode()
    return sum(level is not None for level in levels)


def compute_column_edges(column: Column, row_counts: Array | None = None) -> Edges:
    """Return round edges of bins of about equal size. Equal values share a bin.

    `row_counts` gives the number of rows that each entry of `column` represents, and defaults to 1.
    """
    if not isinstance(levels := column.levels, TimeLevels):
        return _compute_quantile_edges(column.values, row_counts)
    level_row_counts = np.bincount(column.values, row_counts, len(levels))
    times = np.where(level_row_counts > 0, to_microseconds(levels.times), np.nan)
    exact_edges = _compute_quantile_edges(times, level_row_counts)
    edges = _round_time_edges(exact_edges, times, level_row_counts, levels.is_duration)
    return tuple(format_time(levels.is_duration, edge) for edge in edges)


def _round_time_edges(edges: tuple[float, ...], times: Array, row_counts: Array, is_duration: bool) -> list[float]:
    """Move each edge to the start of a year, a month or a shorter unit, past a limited fraction of the rows."""
    order = np.argsort(times)[: np.count_nonzero(~np.isnan(times))]
    sorted_times, cumulative_counts = times[order], np.cumsum(row_counts[order])
    rounded_edges = set()
    for index in np.searchsorted(sorted_times, edges).tolist():
        shifts = np.array([-1, 1]) * _MAX_TIME_EDGE_SHIFT * cumulative_counts[-1]
        low_index, high_index = np.searchsorted(cumulative_counts, cumulative_counts[index - 1] + shifts)
        low, high = sorted_times[[low_index, min(high_index, len(order) - 1)]].tolist()
        rounded_edges.add(find_round_time(is_duration, low, high))
    return sorted(rounded_edges)


def _compute_quantile_edges(values: Array, row_counts: Array | None) -> tuple[float, ...]:
    is_finite, steps = np.isfinite(values), range(1, _QUANTILE_BIN_COUNT)
    if not is_finite.any():
        return ()
    if row_counts is None:
        sorted_values = np.sort(values[is_finite])
        quantile_indices = [math.ceil(len(sorted_values) * step / _QUANTILE_BIN_COUNT) - 1 for step in steps]
    else:
        order = np.argsort(values[is_finite])
        sorted_values, cumulative_counts = values[is_finite][order], np.cumsum(row_counts[is_finite][order])
        ranks = [cumulative_counts[-1] * step / _QUANTILE_BIN_COUNT for step in steps]
        quantile_indices = np.searchsorted(cumulative_counts, ranks).tolist()
    edges = set()
    for quantile in sorted_values[quantile_indices]:
        bin_start = int(np.searchsorted(sorted_values, quantile, side="right"))
        if bin_start == len(sorted_values):
            bin_start = int(np.searchsorted(sorted_values, quantile))
        if bin_start:
            edges.add(find_round_number(float(sorted_values[bin_start - 1]), float(sorted_values[bin_start])))
    return tuple(sorted(edges))


def find_round_number(low: float, high: float) -> float:
    """Return the number with the fewest significant digits in the interval (`low`, `high`]."""
    if low < 0 <= high:
        return 0.0
    candidates = (float(f"{point:.{digits}g}") for digits in range(1, 18) for point in (high, low / 2 + high / 2))
    return next((candidate for candidate in candidates if low < candidate <= high), high)


def assign_bins(column: Column, name: str, edges: Edges) -> Column:
    """Return each row's bin index. Missing values get the index after the last bin."""
    has_times = any(isinstance(edge, str) for edge in edges)
    if column.levels is not None and edges and not has_times:
        raise ModelQualityError(
            f"`bins` has edges for {name}, but that column does not hold numbers.", code="non_numeric_bins", column=name
        )
    if len(edges) < _MIN_BINARY_SEARCH_EDGES or column.float_dtype is not None or has_times:
        bin_indices = np.zeros(len(column.values), np.min_scalar_type(len(edges) + 1))
        for edge in edges:
            bin_indices += (
                _match_time_edge(column, name, edge) if isinstance(edge, str) else column.compare(operator.ge, edge)
            )
    else:
        bin_indices = np.searchsorted(edges, column.values, side="right")
    missing_mask = evaluate_condition(column, Condition(name, "=", None))
    return Column(np.where(missing_mask, len(edges) + 1, bin_indices).astype(np.int64))


def _match_time_edge(column: Column, name: str, edge: str) -> Array:
    """Return the mask of rows from `edge` on. It is that of `where`, so a bin's label selects exactly its rows."""
    try:
        return evaluate_condition(column, Condition(name, ">=", edge))
    except ModelQualityError as error:
        raise error.with_context(f"`bins` has the edge {edge} for {name}. ") from None
