"""Read the edges of `bins` that are dates or durations."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from ..data.time_parsing import TimeValue, parse_date, parse_duration
from .nodes import ConfigNodeError, Node, read_text

_DATE_PREFIX = re.compile(r"\d+[-/]\d|\d+\.\d+\.\d{4}")


def read_time_edges(column: str, node: Node, items: Sequence[Node]) -> tuple[str, ...] | None:
    """Return the texts of `items`, or None if none of them is a date or a duration."""
    texts = tuple(read_text(item, allow_comment=True) for item in items)
    # No format is given, so a date whose meaning depends on the day/month order is rejected.
    values = [parse_date(text, "%F") or parse_duration(text, allow_abbreviations=True) for text in texts]
    if not (any(values) or any(map(_DATE_PREFIX.match, texts))):
        return None
    times = list(filter(None, values))
    if len(times) < len(texts) or len({(type(value.time), value.utc_offset is None) for value in times}) > 1:
        raise ConfigNodeError(
            node,
            f"The edges for {column} must be all numbers, all durations such as 7 days, or all dates such as "
            f"2026-12-31 (each with a time zone, or none), got [{', '.join(texts)}].",
            "invalid_time_edges",
        )
    if any(lower >= upper for lower, upper in pairwise(map(_compute_sort_key, times))):
        summary = f"The edges for {column} must increase, got [{', '.join(texts)}]."
        raise ConfigNodeError(node, summary, "unsorted_bin_edges")
    return texts


def _compute_sort_key(value: TimeValue) -> timedelta:
    time = value.time - datetime.min if isinstance(value.time, datetime) else value.time
    return time - (value.utc_offset or timedelta())
