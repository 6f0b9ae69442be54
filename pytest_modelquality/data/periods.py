"""The values of date parts, from each row's local time.

`hour` and `weekday` repeat. The other units are calendar periods, so May 2025 and May 2026 are different values.
"""

import re
from contextlib import suppress
from datetime import date

import numpy as np

from ..exceptions import ModelQualityError
from .arrays import Array
from .columns import Column
from .date_parts import DatePart
from .dates import get_date_formats, parse_date_levels
from .time_levels import TimeLevels
from .time_parsing import MONTH_NUMBERS, WEEKDAY_FORMATS, WEEKDAY_NAMES

_WEEKDAY_NUMBERS = frozendict(
    {name[:length].lower(): number for number, name in enumerate(WEEKDAY_NAMES, 1) for length in (3, None)}
)
_NAMED_POSITIONS = frozendict(weekday=_WEEKDAY_NUMBERS, month=MONTH_NUMBERS)
_POSITION_RANGES = frozendict(
    hour=range(24),
    day=range(1, 32),
    weekday=range(1, 8),
    week=range(1, 54),
    month=range(1, 13),
    quarter=range(1, 5),
    year=range(1000, 10_000),
)
_PERIOD_MARKERS = frozendict(week="W", month="", quarter="Q")  # The units whose label has a year and a position.
_YEAR_FACTOR = 100  # A period's number is its year times this, plus its position.
LITERAL_EXAMPLES = frozendict(
    hour="a number from 0 to 23",
    day="a date such as 2026-05-31, or a day of the month from 1 to 31",
    weekday="a name such as Monday, or a number from 1 (Monday) to 7",
    week="an ISO week such as 2026-W19, or a number from 1 to 53",
    month="a month such as 2026-05, a name such as May, or a number from 1 to 12",
    quarter="a quarter such as 2026-Q2, or a number from 1 to 4",
    year="a year such as 2026",
)


def read_dates(column: Column, part: DatePart) -> tuple[Array, TimeLevels]:
    """Return each row's level index and the levels. Raise unless every value of `column` is a date or missing."""
    if isinstance(column.levels, TimeLevels):
        if column.levels.is_duration:
            raise _build_type_error(part, "durations.")
        return column.values, column.levels
    codes, levels = column.encode()
    is_numeric = column.levels is None and not column.date_formats
    values = [None] * len(levels) if is_numeric else parse_date_levels(levels, part.source, get_date_formats(column))[0]
    for level, value in zip(levels, values, strict=True):
        if level is not None and value is None:
            problem = (
                f"{'other text' if isinstance(level, str) else 'numbers'}. Set `date_format`, or convert the column."
            )
            raise _build_type_error(part, problem, f"It holds {level!r}.")
    return codes, TimeLevels.from_values(values)


def _build_type_error(part: DatePart, problem: str, details: str = "") -> ModelQualityError:
    return ModelQualityError(
        f"{part.unit}({part.source}) needs {part.source} to hold dates, but it holds {problem}",
        details=details,
        code="date_part_type_mismatch",
        column=part.source,
    )


def compute_part_column(column: Column, part: DatePart) -> Column:
    """Return `part` of the dates in `column`. The values sort chronologically, and weekdays from Monday."""
    codes, levels = read_dates(column, part)
    if part.unit == "day":
        days, day_codes = np.unique(levels.times.astype("M8[D]"), return_inverse=True)
        return Column(day_codes[codes], TimeLevels(days.astype("M8[us]")))
    if part.unit not in _PERIOD_MARKERS:
        positions = compute_positions(part.unit, levels.times)
        values = positions[codes] if np.isnan(positions).any() else positions.astype(np.int64)[codes]
        return Column(values, date_formats=WEEKDAY_FORMATS if part.unit == "weekday" else None)
    numbers, period_codes = np.unique(compute_period_numbers(part.unit, levels.times), return_inverse=True)
    return Column(period_codes[codes], [_format_period(part.unit, number) for number in numbers.tolist()])


def compute_positions(unit: str, times: Array) -> Array:
    """Return the number that each of `times` has in its day, week, month or year, such as 5 for May. NaN if missing."""
    days = times.astype("M8[D]")
    match unit:
        case "hour":
            positions = times.astype("M8[h]").view(np.int64) % 24
        case "day":
            positions = (days - days.astype("M8[M]")).view(np.int64) + 1
        case "weekday":
            positions = (days.view(np.int64) + 3) % 7 + 1  # 1970-01-01 was a Thursday.
        case "week":
            thursdays = _find_thursdays(days)
            positions = (thursdays - thursdays.astype("M8[Y]")).view(np.int64) // 7 + 1
        case "month" | "quarter":
            positions = days.astype("M8[M]").view(np.int64) % 12 // (3 if unit == "quarter" else 1) + 1
        case _:
            positions = days.astype("M8[Y]").view(np.int64) + 1970
    return np.where(np.isnat(times), np.nan, positions)


def compute_period_numbers(unit: str, times: Array) -> Array:
    """Return a chronological number for the week, month or quarter of each of `times`. NaN if missing."""
    years = compute_positions("year", _find_thursdays(times.astype("M8[D]")) if unit == "week" else times)
    return years * _YEAR_FACTOR + compute_positions(unit, times)


def _find_thursdays(days: Array) -> Array:
    """Return the Thursday of each day's ISO week, which determines the year of that week."""
    return days + (3 - (days.view(np.int64) + 3) % 7).astype("m8[D]")


def _format_period(unit: str, number: float) -> str | None:
    if np.isnan(number):
        return None
    year, position = divmod(int(number), _YEAR_FACTOR)
    return f"{year:04}-{_PERIOD_MARKERS[unit]}{position:0{1 if unit == 'quarter' else 2}}"


def parse_position(unit: str, literal: str) -> int | None:
    """Parse a value that recurs, such as 5 or May, to the number that `compute_positions` returns."""
    if match := re.fullmatch(rf"(?ai)(?:{_PERIOD_MARKERS.get(unit, '')})?(\d{{1,4}})", literal):
        return int(match[1]) if int(match[1]) in _POSITION_RANGES[unit] else None
    return _NAMED_POSITIONS[unit].get(literal.lower()) if unit in _NAMED_POSITIONS else None


def parse_period(unit: str, literal: str) -> int | None:
    """Parse a label such as 2026-05 to the number that `compute_period_numbers` returns."""
    if unit in _PERIOD_MARKERS and (
        match := re.fullmatch(rf"(?ai)(\d{{4,6}})-{_PERIOD_MARKERS[unit]}(\d\d?)", literal)
    ):
        year, position = int(match[1]), int(match[2])
        with suppress(ValueError):
            if position in _POSITION_RANGES[unit] and (position < 53 or date.fromisocalendar(year, position, 1)):
                return year * _YEAR_FACTOR + position
    return None
