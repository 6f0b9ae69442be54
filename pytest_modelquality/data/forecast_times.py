"""Conversion of the roles `time` and `cutoff` to numbers that sort and subtract."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ..exceptions import ModelQualityError
from .arrays import Array, reject_rows
from .columns import Column, Level
from .dates import infer_time_column
from .equality import parse_number
from .time_levels import TimeLevels

type TimeKind = Literal["numbers", "dates", "dates with a time zone", "durations"]

_PERIOD = re.compile(
    r"(?P<start>\d{4}-\d\d-\d\d)/[\d-]{10}|(?P<month>\d{4}-\d\d)|(?P<year>\d{4})[ -]?Q(?P<quarter>[1-4])", re.ASCII
)
_MICROSECONDS_PER_DAY = 86_400_000_000


class TimeAxis(NamedTuple):
    """The times of some rows: numbers, or microseconds in UTC."""

    values: Array
    kind: TimeKind


def parse_times(column: Column, name: str, date_format: str | None) -> Column:
    """Return `column`, which has no missing values, as numbers, dates or durations."""
    if date_format and column.date_formats is None:
        column = column._replace(date_formats=frozenset({date_format}))
    column = infer_time_column(column, name)
    if column.levels is not None and not isinstance(column.levels, TimeLevels):
        codes, levels = column.encode()
        if (starts := _parse_periods(levels)) is not None:
            return Column(codes, TimeLevels(starts))
        numbers = np.array([parse_number(level) for level in levels], np.float64)[codes]
        if (is_text := np.isnan(numbers)).any():
            hint = 'Convert it to dates or numbers, or set `date_format`, such as "%b %Y".'
            values = np.array(levels, object)[codes]
            reject_rows(name, values, is_text, "neither a date nor a number", hint, code="invalid_times")
        column = Column(numbers)
    if column.values.dtype.kind == "f" and (is_infinite := np.isinf(column.values)).any():
        reject_rows(name, column.values, is_infinite, "infinite", code="infinite_values")
    return column


def _parse_periods(levels: Sequence[Level]) -> Array | None:
    """Return the first day of each of `levels` if they are all months, quarters or weeks, as pandas prints periods."""
    starts = []
    for match in (_PERIOD.fullmatch(str(level)) for level in levels):
        if match is None:
            return None
        starts.append(match["start"] or match["month"] or f"{match['year']}-{3 * int(match['quarter']) - 2:02}")
    try:
        return np.array(starts, "M8[us]")
    except ValueError:
        return None


def to_time_axis(column: Column) -> TimeAxis:
    """Convert a result of `parse_times`."""
    levels = column.levels
    if not isinstance(levels, TimeLevels):
        return TimeAxis(column.values, "numbers")
    kind: TimeKind = "dates" if np.isnat(levels.utc_offsets).all() else "dates with a time zone"
    values = levels.compute_utc_times().view(np.int64)[column.values]
    return TimeAxis(values, "durations" if levels.is_duration else kind)


def validate_same_kind(first: TimeAxis, first_name: str, second: TimeAxis, second_name: str) -> None:
    if first.kind != second.kind:
        raise ModelQualityError(
            f"{first_name} holds {first.kind}, but {second_name} holds {second.kind}. Convert them to one type.",
            code="time_type_mismatch",
            kinds=(first.kind, second.kind),
        )


def compute_horizon(time: Column, cutoff: Column) -> Column:
    """Return `time - cutoff`: a number, a count of months for monthly dates, or else a duration."""
    if not (isinstance(time.levels, TimeLevels) and isinstance(cutoff.levels, TimeLevels)):
        return Column(time.values - cutoff.values)
    local_times = np.concatenate([time.levels.times, cutoff.levels.times])
    has_whole_days = not time.levels.is_duration and not (local_times.view(np.int64) % _MICROSECONDS_PER_DAY).any()
    if has_whole_days and _are_monthly(local_times):
        months = local_times.astype("M8[M]").view(np.int64)
        return Column(months[time.values] - months[len(time.levels) :][cutoff.values])
    # In local time, a day is a day even if the clocks change.
    ends, starts = (
        (levels.times if has_whole_days else levels.compute_utc_times()).view(np.int64)
        for levels in (time.levels, cutoff.levels)
    )
    if len(starts) == 1:  # Saves encoding the rows again.
        return Column(time.values, TimeLevels((ends - starts).view("m8[us]")))
    codes, dictionary = Column(ends[time.values] - starts[cutoff.values]).encode_sparse()
    return Column(codes, TimeLevels(dictionary.values.view("m8[us]")))


def _are_monthly(dates: Array) -> bool:
    """Return whether `dates` all have one day of the month, or are all the last day of a month."""
    days = dates.astype("M8[D]")
    months = days.astype("M8[M]")
    day_indices = days - months.astype("M8[D]")
    return bool(
        (day_indices == day_indices[0]).all() or ((days + np.timedelta64(1, "D")).astype("M8[M]") != months).all()
    )
