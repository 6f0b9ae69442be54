"""The join of a history with the evaluated rows, which finds the range of earlier targets for each window."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_list
from .arrays import Array
from .batch import PredictionBatch
from .columns import Column, concatenate_columns
from .forecast_times import to_time_axis, validate_same_kind
from .hashing import factorize, mix_hashes
from .history import History
from .history_table import HistoryTable
from .target import WINDOW_KEY

_MAX_COMPARED_ROW_COUNT = 4096
_TARGET_TOLERANCE = 0.01  # Relative. A history that holds an evaluated row may have it rounded or revised.


def attach_history(batch: PredictionBatch, table: HistoryTable) -> PredictionBatch:
    """Return the whole input `batch` with its history. `table` is a result of `sort_history_table`."""
    times = to_time_axis(batch.keys["time"])
    validate_same_kind(table.times, "time", times, "the predictions' time")
    columns = {role: batch.keys[role] for role in ("series_id", "cutoff") if role in batch.keys}
    row_windows, window_rows = _index_windows(columns, len(batch))
    window_columns = {role: column.take(window_rows) for role, column in columns.items()}
    starts, series_ends = _locate_series(table, window_columns.get("series_id"), len(window_rows))
    history_times = table.times.values
    if cutoff := window_columns.get("cutoff"):
        ends = _search_ranges(history_times, starts, series_ends, to_time_axis(cutoff).values)
        _validate_shared_targets(batch, table, starts[row_windows], series_ends[row_windows], times.values)
    else:
        ends = _exclude_evaluated_times(history_times, starts, series_ends, row_windows, times.values)
    if not (ends > starts).any():
        raise ModelQualityError("It has no row before the forecasts of any series.", code="history_after_forecast")
    last_indices = np.maximum(ends - 1, starts)
    last_times = history_times[last_indices]
    time_steps = last_times - history_times[np.maximum(last_indices - 1, starts)]
    time_steps[last_times - history_times[starts] != time_steps * (last_indices - starts)] = 0
    history = History(
        table.targets, history_times, starts, ends, window_columns, last_times, time_steps, row_windows, times.values
    )
    return replace(batch, keys={**batch.keys, WINDOW_KEY: Column(row_windows)}, history=history)


def _index_windows(columns: Mapping[str, Column], row_count: int) -> tuple[Array, Array]:
    """Return each row's window index, and one row of each window."""
    keys = np.zeros(row_count, np.int64)
    for column in columns.values():
        codes, dictionary = column.encode_sparse()
        keys = keys * len(dictionary.values) + codes
    return factorize(keys)


def _locate_series(table: HistoryTable, window_series: Column | None, window_count: int) -> tuple[Array, Array]:
    """Return the range of the table's rows for each window's series. It is empty if the table lacks the series."""
    if window_series is None:
        return np.zeros(window_count, np.intp), np.full(window_count, len(table.targets))
    run_codes, window_codes, code_count = _encode_jointly(table.series, window_series)
    starts, ends = np.zeros((2, code_count), np.intp)
    starts[run_codes], ends[run_codes] = table.offsets[:-1], table.offsets[1:]
    if not ends[window_codes].any():
        old_ids, new_ids = (format_list(series.encode()[1], 3) for series in (table.series, window_series))
        raise ModelQualityError(
            "It has none of the predictions' series.",
            details=f"Its series_id has {old_ids}, and theirs {new_ids}.",
            code="history_series_mismatch",
        )
    return starts[window_codes], ends[window_codes]


def _encode_jointly(first: Column, second: Column) -> tuple[Array, Array, int]:
    """Return the codes of both columns, which are equal for equal ids, and a bound on the codes."""
    if isinstance(first.levels, list) and isinstance(second.levels, list) and first.levels == second.levels:
        return first.values, second.values, len(first.levels)
    codes, dictionary = concatenate_columns([first, second]).to_uniform_type().encode_sparse()
    return codes[: len(first.values)], codes[len(first.values) :], len(dictionary.values)


def _search_ranges(values: Array, starts: Array, ends: Array, limits: Array, inclusive: bool = True) -> Array:
    """Return, for each sorted range of `values`, the index after the values up to its limit, by binary search."""
    lows, highs = starts, ends
    for _ in range(int((ends - starts).max()).bit_length()):
        middles = (lows + highs) >> 1
        probes = values.take(middles, mode="clip")
        is_within = (probes <= limits if inclusive else probes < limits) & (lows < highs)
        lows, highs = np.where(is_within, middles + 1, lows), np.where(is_within, highs, middles)
    return lows


def _exclude_evaluated_times(times: Array, starts: Array, ends: Array, row_windows: Array, row_times: Array) -> Array:
    """Return the end of each series' history before its first evaluated time. Raise if the two periods overlap."""
    first_times, last_times = np.full(len(starts), row_times.max()), np.full(len(starts), row_times.min())
    np.minimum.at(first_times, row_windows, row_times)
    if ((times[ends - 1] < first_times) | (starts == ends)).all():
        return ends
    np.maximum.at(last_times, row_windows, row_times)
    earlier_ends = _search_ranges(times, starts, ends, first_times, inclusive=False)
    if overlap_count := np.count_nonzero(_search_ranges(times, starts, ends, last_times) > earlier_ends):
        raise ModelQualityError(
            f"It overlaps the forecast in {overlap_count:,} of {len(starts):,} series, so the model may have been "
            "trained on the targets. End it before the first evaluated time, or give the role cutoff.",
            code="history_overlaps_forecast",
            series_count=overlap_count,
        )
    return earlier_ends


def _validate_shared_targets(
    batch: PredictionBatch, table: HistoryTable, starts: Array, ends: Array, row_times: Array
) -> None:
    """Raise if the history has evaluated rows too, and mostly with other targets, as it does in another unit."""
    is_compared = (table.times.values[ends - 1] >= row_times) & (ends > starts) & (batch.y != 0)
    if not len(row_indices := np.flatnonzero(is_compared)):
        return
    if len(row_indices) > _MAX_COMPARED_ROW_COUNT:  # A sample that does not depend on the order of the rows.
        hashes = mix_hashes(batch.y[row_indices].view(np.int64) + row_times[row_indices].astype(np.int64))
        row_indices = row_indices[hashes <= np.partition(hashes, _MAX_COMPARED_ROW_COUNT)[_MAX_COMPARED_ROW_COUNT]]
    starts, ends, row_times = starts[row_indices], ends[row_indices], row_times[row_indices]
    indices = _search_ranges(table.times.values, starts, ends, row_times, inclusive=False)
    is_shared = (table.times.values[indices] == row_times) & ~np.isnan(table.targets[indices])
    is_equal = np.isclose(table.targets[indices], batch.y[row_indices], rtol=_TARGET_TOLERANCE, atol=0)
    if 2 * np.count_nonzero(is_equal & is_shared) < np.count_nonzero(is_shared):
        raise ModelQualityError(
            "At most of the evaluated times that it has too, its y_true differs from the predictions' y_true. "
            "Both must be the same targets, in the same unit.",
            code="history_target_mismatch",
        )
