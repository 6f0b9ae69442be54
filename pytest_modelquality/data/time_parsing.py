"""Parsing of one date or duration from text."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
DEFAULT_DATE_FORMATS = frozenset({DAY_FIRST, MONTH_FIRST})
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?", re.ASCII)
NUMERIC_DATE = re.compile(r"\s*\d\d?[-/.]\d\d?[-/.]\d{4}")  # The notation whose meaning depends on the day/month order.

_MONTH_NAMES = "january february march april may june july august september october november december"
MONTH_NUMBERS = frozendict(
    {name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, None)}
)
WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
WEEKDAY_FORMATS = frozenset({"%u"})  # The `date_formats` of a column of ISO weekday numbers.
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r"(?: ?(?P<meridiem>[ap]m))?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<offset_hours>\d\d?):?(?P<offset_minutes>\d\d)?)?"
    r"(?: [a-z]{2,4}t| utc| ?\[[\w/+-]+\])?)?"
)
_DATE_PATTERNS = [
    re.compile(date + _TIME, re.ASCII)
    for date in (
        r"(?P<year>\d{4})(?P<separator>[-/.])(?P<month>\d\d?)(?P=separator)(?P<day>\d\d?)",
        r"(?P<leading>\d\d?)(?P<separator>[-/.])(?P<trailing>\d\d?)(?P=separator)(?P<year>\d{4})",
        _WEEKDAY + r"(?P<day>\d\d?)[ -](?P<month>[a-z]{3,9})[.,]?[ -](?P<year>\d{4})",
        _WEEKDAY + r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_DURATION_UNITS = {
    spelling: unit
    for unit, abbreviation in (
        ("weeks", "w"),
        ("days", "d"),
        ("hours", "h"),
        ("minutes", "min"),
        ("seconds", "s"),
        ("milliseconds", "ms"),
        ("microseconds", "us"),
    )
    for spelling in (unit, unit[:-1], abbreviation)
}
_DURATION_TERM = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]++),? ?", re.ASCII)
_DURATION = re.compile(
    rf"(?P<sign>[+-]?)(?P<terms>(?:{_DURATION_TERM.pattern})*)"
    r"(?:\+?(?P<hours>\d+):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d)(?:\.(?P<fraction>\d{1,9}))?)?",
    re.ASCII,
)


class TimeValue(NamedTuple):
    """A local date and time, or a duration."""

    time: datetime | timedelta
    utc_offset: timedelta | None = None
    nanosecond: int = 0
    is_whole_day: bool = False  # The text has no time of day.


def parse_date(text: str, date_format: str) -> TimeValue | None:
    """Parse `text` with the `strptime` format `date_format`, or as a common notation with its day/month order."""
    if date_format not in DEFAULT_DATE_FORMATS and (value := _parse_custom_date(text, date_format)):
        return value
    with suppress(ValueError):
        if ISO_DATE.fullmatch(text):  # The most common notation has a faster parser.
            return TimeValue(datetime.fromisoformat(text), None, 0, ":" not in text)
        for pattern in _DATE_PATTERNS:
            if match := pattern.fullmatch(text.strip().lower()):
                return _build_date(match.groupdict(), date_format)
    return None


def _parse_custom_date(text: str, date_format: str) -> TimeValue | None:
    try:
        parsed = datetime.strptime(text.strip(), date_format)
    except ValueError, re.PatternError:  # A repeated directive raises the latter.
        return None
    has_time = re.search("%[HIXTRc]", date_format)
    return TimeValue(parsed.replace(tzinfo=None), parsed.utcoffset(), is_whole_day=not has_time)


def _build_date(fields: dict[str, str], date_format: str) -> TimeValue | None:
    if "leading" not in fields:
        day, month = fields["day"], fields["month"]
    elif re.match("%d.%m", date_format):
        day, month = fields["leading"], fields["trailing"]
    elif re.match("%m.%d", date_format):
        day, month = fields["trailing"], fields["leading"]
    else:
        return None
    hour, minute, second = (int(fields[name] or 0) for name in ("hour", "minute", "second"))
    if fields["meridiem"]:
        hour = hour % 12 + 12 * (fields["meridiem"] == "pm")
    microsecond, nanosecond = _split_fraction(fields["fraction"])
    utc_offset = timedelta() if fields["utc"] else None
    if fields["sign"]:
        utc_offset = timedelta(hours=int(fields["offset_hours"]), minutes=int(fields["offset_minutes"] or 0))
        utc_offset = -utc_offset if fields["sign"] == "-" else utc_offset
    month_number = MONTH_NUMBERS.get(month) or int(month)
    time = datetime(int(fields["year"]), month_number, int(day), hour, minute, second, microsecond)
    return TimeValue(time, utc_offset, nanosecond, not fields["hour"])


def _split_fraction(digits: str | None) -> tuple[int, int]:
    """Return the microseconds and remaining nanoseconds of the decimal fraction of a second."""
    return divmod(int(digits.ljust(9, "0")), 1000) if digits else (0, 0)


def parse_duration(text: str, allow_abbreviations: bool = False) -> TimeValue | None:
    """Parse `7 days` or the text of a Python or pandas timedelta. In data, `1D` is more often a code than a day."""
    match = _DURATION.fullmatch(text.strip().lower())
    if not match or not (match["terms"] or match["hours"]):
        return None
    if not allow_abbreviations and re.search(r"(?<![a-z])(?!day)[a-z]{1,3}(?![a-z])", match["terms"]):
        return None
    microseconds, nanosecond = _split_fraction(match["fraction"])
    hours, minutes, seconds = (float(match[name] or 0) for name in ("hours", "minutes", "seconds"))
    try:
        terms = [
            timedelta(**{_DURATION_UNITS[unit]: float(amount)})
            for amount, unit in _DURATION_TERM.findall(match["terms"])
        ]
        clock = timedelta(hours=hours, minutes=minutes, seconds=seconds, microseconds=microseconds)
        # In "-1 day, 23:00:00", the sign applies to the days only.
        total = sum(terms, timedelta()) if terms else clock
        total = (-total if match["sign"] == "-" else total) + (clock if terms else timedelta())
    except KeyError, OverflowError:
        return None
    return TimeValue(total, nanosecond=nanosecond) if abs(total.days) < 10**8 else None
