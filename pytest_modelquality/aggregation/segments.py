"""The segments of a scope, and the conditions that select each of them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..config.checks import Condition, Scope
from ..data.arrays import Array
from ..data.columns import Column
from ..formatting import format_literal
lazy from ..data.time_levels import TimeLevels
lazy from ..data.time_parsing import NUMERIC_DATE, WEEKDAY_FORMATS, WEEKDAY_NAMES
lazy from .binning import BinEdges, Edges

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)


class Segments(NamedTuple):
    """The non-empty segments of a scope, sorted by their keys."""

    scope: Scope
    keys: Sequence[Column]  # For each column of `scope.per`, every segment's value or bin index.
    edges: BinEdges
    row_counts: Array
    cluster_counts: Array | None = None  # None if the input has no `cluster_id`.
    unmatched_members: frozenset[Condition] = frozenset()  # The values of `in` lists that no segment has.

    @property
    def unit_counts(self) -> Array:
        """The number of independent sampling units in each segment: its clusters if there are any, else its rows."""
        return self.row_counts if self.cluster_counts is None else self.cluster_counts

    def get_conditions(self, segment_index: int) -> tuple[Condition, ...]:
        """Return the conditions on the `per` columns that select a segment from the scope's rows."""
        conditions = []
        for name, key in zip(self.scope.per, self.keys, strict=True):
            if name in self.edges:
                conditions += _build_bin_conditions(name, self.edges[name], int(key.values[segment_index]))
            else:
                conditions.append(Condition(name, "=", format_where_value(key, segment_index)))
        return tuple(conditions)

    def get_row_filter(self, segment_index: int) -> tuple[Condition, ...]:
        """Return the scope's filter, followed by the conditions that select a segment among its rows."""
        return (*self.scope.where, *self.get_conditions(segment_index))

    def format_label(self, segment_index: int, names: Sequence[str] | None = None) -> str:
        """Format a segment, or its columns `names`, as a `where` clause. Without `per`, that is the scope's filter."""
        conditions = (item for item in self.get_conditions(segment_index) if names is None or item.column in names)
        return " and ".join(map(str, conditions)) or self.scope.filter_text


def format_where_value(column: Column, row_index: int) -> str | None:
    """Return the `where` value that selects the rows equal to the given row, or None if its value is missing."""
    if isinstance(column.levels, TimeLevels):
        return column.levels.format_literal(int(column.values[row_index]))
    value = column.get_value(row_index)
    if value is not None and column.date_formats == WEEKDAY_FORMATS:
        return WEEKDAY_NAMES[int(value) - 1]
    if isinstance(value, str) and (_ISO_DATE.fullmatch(value) or NUMERIC_DATE.fullmatch(value)):
        # In a text column too, midnight needs its time if other times of that day occur.
        has_times = any(level != value and str(level).startswith(value) for level in column.levels or ())
        return f"{value} 00:00:00" if has_times else value
    return None if value is None else format_literal(value)


def _build_bin_conditions(name: str, edges: Edges, bin_index: int) -> list[Condition]:
    if bin_index > len(edges):
        return [Condition(name, "=", None)]
    conditions = []
    if bin_index > 0:
        conditions.append(Condition(name, ">=", format_literal(edges[bin_index - 1])))
    if bin_index < len(edges):
        conditions.append(Condition(name, "<", format_literal(edges[bin_index])))
    return conditions or [Condition(name, "!=", None)]
