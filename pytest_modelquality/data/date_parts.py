"""The names of columns such as `month(date)`. `periods` computes their values."""

import re
from collections.abc import Iterable
from typing import NamedTuple

DATE_PARTS = ("hour", "day", "weekday", "week", "month", "quarter", "year")
_DATE_PART = re.compile(rf"(?ais)({'|'.join(DATE_PARTS)}) *\( *(\S.*)\)")


class DatePart(NamedTuple):
    unit: str  # One of `DATE_PARTS`.
    source: str  # The name of the date column.


def parse_date_part(name: str) -> DatePart | None:
    """Parse a column name such as `month(date)`. A column of the input that has exactly this name takes precedence."""
    match = _DATE_PART.fullmatch(name)
    return DatePart(match[1].lower(), match[2].rstrip(" ")) if match else None


def add_source_columns(names: Iterable[str]) -> set[str]:
    """Return `names`, and the date column of each date part among them."""
    names = set(names)
    return names | {part.source for name in names if (part := parse_date_part(name))}
