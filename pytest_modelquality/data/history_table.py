"""Conversion of a history in any container to arrays that are sorted by series and time."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_count, format_list, format_literal
from .arrays import Array, get_series_library, to_float_array, to_numpy
from .columns import Column, concatenate_columns, read_column
from .forecast_times import TimeAxis, parse_times, to_time_axis, validate_same_kind
from .options import InputOptions
from .parallel import map_row_slices
from .predictions import Predictions, count_rows, split_table
from .validation import read_complete_column

_SLICE_ROW_COUNT = 2**19
_MIN_MEAN_RUN_LENGTH = 4  # With shorter runs of one series, encoding every row is faster.


class HistoryTable(NamedTuple):
    """Rows in runs of one series each. Run `i` has the id `series[i]` and the rows from `offsets[i]`."""

    series: Column
    offsets: Array  # Ends with the number of rows.
    times: TimeAxis
    targets: Array  # NaN where a target is missing.


def get_history_columns(options: InputOptions, has_series: bool) -> dict[str, str]:
    """Return the name of each of the history's columns, by role."""
    roles = ("y_true", "time", "series_id") if has_series else ("y_true", "time")
    return {role: options.columns.get(role, (role,))[0] for role in roles}


def read_history_table(data: Any, options: InputOptions, has_series: bool) -> HistoryTable:
    """Read one frame, mapping or `Predictions`, with its rows in input order."""
    columns = _select_columns(data, get_history_columns(options, has_series))
    targets = to_float_array(to_numpy(columns["y_true"], "y_true"), "y_true", allow_missing=True)
    for role, values in columns.items():
        if count_rows(values) != len(targets):
            raise ModelQualityError(
                f"y_true has {format_count(len(targets), 'row')}, and {role} must have one value for each.",
                code="length_mismatch",
                column=role,
            )
    if has_series:
        series, starts = _read_series_runs(columns["series_id"])
    else:
        series, starts = Column(np.zeros(1, np.int64)), np.zeros(1, np.intp)
    times = _read_times(columns["time"], options.date_format)
    return HistoryTable(series, np.append(starts, len(targets)), times, targets)


def _select_columns(data: Any, names: Mapping[str, str]) -> dict[str, Any]:
    table = data.get_roles() if isinstance(data, Predictions) else split_table(data)
    if table is None:
        raise ModelQualityError(
            f"It must be a data frame or mapping with the columns {format_list(names.values())}, "
            f"got {type(data).__name__}.",
            code="unsupported_history",
        )
    columns = {role: table.get(name, table.get(role)) for role, name in names.items()}
    if missing_names := [names[role] for role, values in columns.items() if values is None]:
        raise ModelQualityError(
            f"It lacks {format_list(missing_names)}; its columns are {format_list(table, 30) or 'none'}.",
            code="missing_column",
            columns=missing_names,
        )
    return columns


def _read_series_runs(values: Any) -> tuple[Column, Array]:
    """Return the id and the first row of each run of equal ids. Most histories have one run per series."""
    library = get_series_library(values)
    array = values.array if library == "pandas" else values

    def compare_neighbors(rows: slice) -> Array:
        return np.asarray(array[rows.start + 1 : rows.stop + 1] != array[rows])

    if len(array) > 1 and (library in ("pandas", "polars") or isinstance(values, np.ndarray)):
        try:
            is_new = np.concatenate(map_row_slices(compare_neighbors, len(array) - 1, _SLICE_ROW_COUNT))
        except TypeError:  # The column has a missing value or a nested type, which is reported below.
            is_new = np.zeros(0, object)
        if is_new.dtype == bool and is_new.ndim == 1:
            starts = np.append(0, np.flatnonzero(is_new) + 1)
            if len(starts) * _MIN_MEAN_RUN_LENGTH <= len(array):
                heads = read_column(values.iloc[starts] if library == "pandas" else values[starts], "series_id")
                if heads.values.dtype.kind == "i" and None not in (heads.levels or ()):
                    return heads, starts
    column = read_complete_column(values, "series_id")
    starts = np.flatnonzero(np.append(len(column.values) > 0, column.values[1:] != column.values[:-1]))
    return column.take(starts), starts


def _read_times(values: Any, date_format: str | None) -> TimeAxis:
    """Read the column `time`. Dates without a time zone need no dictionary, which would cost more than all else."""
    dtype = getattr(values, "dtype", None)
    is_polars_date = str(dtype).startswith("Date") and not getattr(dtype, "time_zone", None)
    if is_polars_date or (isinstance(dtype, np.dtype) and dtype.kind == "M"):
        microseconds = np.asarray(values).astype("M8[us]", copy=False).view(np.int64)
        if microseconds.ndim == 1 and microseconds.min(initial=0) > np.iinfo(np.int64).min:  # There is no NaT.
            return TimeAxis(microseconds, "dates")
    return to_time_axis(parse_times(read_complete_column(values, "time"), "time", date_format))


def concatenate_history_tables(tables: Sequence[HistoryTable]) -> HistoryTable:
    for table in tables:
        validate_same_kind(tables[0].times, "time in one batch", table.times, "time in another")
    lengths = np.concatenate([np.diff(table.offsets) for table in tables])
    return HistoryTable(
        concatenate_columns([table.series for table in tables]),
        np.cumulative_sum(lengths, include_initial=True),
        tables[0].times._replace(values=np.concatenate([table.times.values for table in tables])),
        np.concatenate([table.targets for table in tables]),
    )


def sort_history_table(table: HistoryTable) -> HistoryTable:
    """Return the non-empty `table` with one run per series, each in increasing time, and with its own targets."""
    series, times = table.series.to_uniform_type(), table.times.values
    run_codes, dictionary = series.encode_sparse()
    if np.bincount(run_codes).max() == 1:
        is_increasing = times[1:] > times[:-1]
        is_increasing[table.offsets[1:-1] - 1] = True
        if is_increasing.all():
            return table._replace(series=series, targets=table.targets.copy())
    time_codes, distinct_times = Column(times).encode_sparse()
    time_ranks = np.argsort(np.argsort(distinct_times.values))[time_codes]
    keys = run_codes.astype(np.int64).repeat(np.diff(table.offsets)) * len(distinct_times.values) + time_ranks
    order = np.argsort(keys)
    keys = keys[order]
    codes = keys // len(distinct_times.values)
    if len(duplicate_indices := np.flatnonzero(keys[1:] == keys[:-1])):
        index = int(duplicate_indices[0])
        first_row, second_row = sorted(order[index : index + 2].tolist())
        label = format_literal(dictionary.get_value(int(codes[index])))
        raise ModelQualityError(
            f"{format_count(len(duplicate_indices), 'row')} repeat the time of another row of the same series. "
            "Each series must have one target per time, and several series need series_id.",
            details=f"For example, rows {first_row} and {second_row}, of series {label}.",
            code="duplicate_history",
            duplicate_count=len(duplicate_indices),
        )
    starts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1]))
    sorted_times = table.times._replace(values=times[order])
    return HistoryTable(
        dictionary.take(codes[starts]), np.append(starts, len(keys)), sorted_times, table.targets[order]
    )
