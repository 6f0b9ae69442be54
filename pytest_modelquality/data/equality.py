"""Equality by value of text levels, shared by `where` and `per`."""

import math
import re
import unicodedata
from collections.abc import Hashable
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np

from .columns import Column, Level
from .time_levels import TimeLevels
from .time_parsing import DAY_FIRST, MONTH_FIRST, TimeValue, parse_date, parse_duration

_NUMBER = re.compile(r"\s*[+-]?(?:(?P<integer>\d{1,400})|(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)\s*", re.ASCII)
_BOOLEANS = {"true": True, "false": False}
_TIME_PREFIX = re.compile(r"\s*[+-]?(?:\d|[A-Za-z]{3,9}[.,]? +\w)")
# An ASCII word or a UUID, as most ids are. Either equals no other ASCII text.
_OPAQUE_TEXT = re.compile(
    r"(?!(?:true|false)$)[a-z_][!-~]*|[\da-f]{8}(?:-[\da-f]{4}){4}[\da-f]{8}", re.ASCII | re.IGNORECASE
)


def parse_number(level: Level) -> float | None:
    """Return the number that `level` holds or spells, if any. Integers stay exact."""
    if not isinstance(level, str):
        return level
    if match := _NUMBER.fullmatch(level):
        if match["integer"]:
            return int(level)
        return number if math.isfinite(number := float(level)) else None
    return _BOOLEANS.get(level.lower())


def normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text)


@lru_cache(16_384, typed=True)  # Each batch of a stream repeats the levels.
def _compute_value_key(level: Level, date_formats: tuple[str, ...]) -> Hashable:
    if not isinstance(level, str):
        return level
    if (number := parse_number(level)) is not None:
        return level.strip() if number % 1 else number  # 1.1 and 1.10 may be two versions.
    if _TIME_PREFIX.match(level):
        if any(dates := [parse_date(level, date_format) for date_format in date_formats]):
            return tuple(date and _compute_time_key(date) for date in dates)
        if duration := parse_duration(level):
            return _compute_time_key(duration)
    return normalize_text(level)


def _compute_time_key(value: TimeValue) -> Hashable:
    time = value.time - datetime.min if isinstance(value.time, datetime) else value.time
    return time - (value.utc_offset or timedelta()), value.nanosecond, value.utc_offset is None


def merge_equal_levels(column: Column) -> Column:
    """Give one code to the rows whose levels have the same value, such as `01` and `1`.

    The first level in sort order that occurs represents them, so the result is independent of batch boundaries.
    """
    levels = column.levels
    if levels is None:
        return column
    if isinstance(levels, TimeLevels):
        value_codes = levels.rank_values()
    elif all(_OPAQUE_TEXT.fullmatch(level) for level in levels if isinstance(level, str)):
        return column
    else:
        date_formats, codes_by_key = tuple(column.date_formats or (DAY_FIRST, MONTH_FIRST)), dict[Hashable, int]()
        keys = (_compute_value_key(level, date_formats) for level in levels)
        value_codes = np.fromiter(
            (codes_by_key.setdefault(key, len(codes_by_key)) for key in keys), np.intp, len(levels)
        )
    if value_codes.max(initial=-1) + 1 == len(levels):
        return column
    sorted_codes = np.argsort(column.rank_levels())
    sorted_codes = sorted_codes[np.bincount(column.values, minlength=len(levels))[sorted_codes] > 0]
    used_values, first_indices = np.unique(value_codes[sorted_codes], return_index=True)
    representatives = np.zeros(len(levels), np.intp)
    representatives[used_values] = sorted_codes[first_indices]
    return column._replace(values=representatives[value_codes][column.values])
