"""Inference of the day/month order of text dates from all rows of all files."""

from collections.abc import Callable, Iterable

import pyarrow as pa

from ..data.columns import Column, read_column
from ..data.dates import find_date_formats
from ..data.time_parsing import DEFAULT_DATE_FORMATS, NUMERIC_DATE
from .arrow import RawColumn


class DateOrderResolver:
    def __init__(self, iter_column_chunks: Callable[[str], Iterable[RawColumn]]) -> None:
        """`iter_column_chunks` yields the named column of the whole input."""
        self._iter_column_chunks = iter_column_chunks
        self._date_formats: dict[str, frozenset[str]] = {}

    def attach_date_formats(self, name: str, values: object) -> object:
        """Return `values` as a column with the input's `date_formats` if it has dates such as 01/02/2026."""
        levels = values.levels if isinstance(values, Column) else values
        if not isinstance(levels, list) or not any(map(_has_numeric_date, levels)):
            return values
        if name not in self._date_formats:
            self._date_formats[name] = self._scan_column(name)
        return read_column(values, name)._replace(date_formats=self._date_formats[name])

    def _scan_column(self, name: str) -> frozenset[str]:
        """Return the formats under which all dates of a column are valid: none if its rows conflict."""
        dates: set[str] = set()
        for values in self._iter_column_chunks(name):
            if not isinstance(values, list):
                is_encoded = pa.types.is_dictionary(values.type)
                values = (values.dictionary_decode() if is_encoded else values).unique().to_pylist()
            matches = (NUMERIC_DATE.match(value) for value in values if isinstance(value, str))
            dates.update(match[0] for match in matches if match)
        # Text such as 99/99/9999 is no date in either order, so it is not evidence.
        return DEFAULT_DATE_FORMATS.intersection(*filter(None, (find_date_formats([date]) for date in dates)))


def _has_numeric_date(value: object) -> bool:
    return isinstance(value, str) and NUMERIC_DATE.match(value) is not None
