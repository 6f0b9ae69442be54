"""Round dates and durations for the bounds of segments. Times are microseconds, since 1970 for a date."""

from datetime import datetime, time, timedelta

import numpy as np

from .arrays import Array

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_FIRST_DATE, _LAST_DATE = ((day - _EPOCH) // _MICROSECOND for day in (datetime(1, 1, 1), datetime(9999, 12, 31)))
_DURATION_UNITS = ("D", "h", "m", "s", "ms", "us")


def to_microseconds(times: Array) -> Array:
    """Return `times` as floats, with NaN for missing. Dates are clipped to the years that `where` can express."""
    counts = times.view(np.int64)
    if times.dtype.kind == "M":
        counts = counts.clip(_FIRST_DATE, _LAST_DATE)
    return np.where(np.isnat(times), np.nan, counts)


def find_round_time(is_duration: bool, low: float, high: float) -> float:
    """Return the start of the longest unit, from a year to a microsecond, in the interval (`low`, `high`]."""
    kind = "m8" if is_duration else "M8"
    end = np.array(int(high)).view(f"{kind}[us]")
    units = _DURATION_UNITS if is_duration else ("Y", "M", *_DURATION_UNITS)
    starts = (float(end.astype(f"{kind}[{unit}]").astype(end.dtype).view(np.int64)) for unit in units)
    return next((start for start in starts if start > low), high)


def format_time(is_duration: bool, microseconds: float) -> str:
    """Format a date or a duration as a value of `where`."""
    duration = timedelta(microseconds=int(microseconds))
    if is_duration:
        return str(duration).removesuffix(", 0:00:00").replace(",", "")
    moment = _EPOCH + duration
    return str(moment.date() if moment.time() == time() else moment)
