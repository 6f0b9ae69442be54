"""Tables of moment sums by group key. The keys let the tables of different batches be merged."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from ..config.checks import Condition, Scope
from ..data.columns import Column, concatenate_columns
from .grouping import GroupedRows, rank_keys
from .metric_inputs import build_metric_inputs
from .moment_sums import MomentRequest, MomentSums, compute_moment_sums
lazy from ..data.dates import AmbiguousDateError, DateOrderConflictError, infer_time_column
lazy from ..data.equality import merge_equal_levels
lazy from .binning import BinEdges, assign_bins, compute_column_edges, needs_bins
lazy from .merging import concatenate_sums, merge_groups


class GroupedSums(NamedTuple):
    """The non-empty groups, sorted by key. The first keys are the scope's `per` columns, and others may follow."""

    keys: list[Column]
    edges: BinEdges
    sums: MomentSums
    date_formats: Mapping[str, frozenset[str]]  # As in `GroupedRows`. Batches must agree on the day/month order.
    unfiltered_row_count: int
    unmatched_members: frozenset[Condition] = frozenset()

    @property
    def group_count(self) -> int:
        return len(self.sums.row_counts)


def sum_groups(rows: GroupedRows, request: MomentRequest) -> GroupedSums:
    inputs, keys = build_metric_inputs(rows.batch), rows.keys
    sums = compute_moment_sums(inputs, request, rows.codes, rows.group_count, rows.batch.get_source_indices)
    if keys or not len(rows.batch):
        group_indices = rows.find_segment_groups(sums.row_counts)
        keys, sums = [key.take(group_indices) for key in keys], sums.take(group_indices)
    return GroupedSums(keys, rows.edges, sums, rows.date_formats, rows.unfiltered_row_count, rows.unmatched_members)


def merge_tables(tables: Sequence[GroupedSums], scope: Scope) -> GroupedSums:
    """Merge the tables of consecutive batches."""
    *row_offsets, row_count = accumulate((table.unfiltered_row_count for table in tables), initial=0)
    tables_by_offset = {offset: table for offset, table in zip(row_offsets, tables, strict=True) if table.group_count}
    first, *others = list(tables_by_offset.values()) or tables[:1]
    parts = [table.sums.offset_rows(offset) for offset, table in tables_by_offset.items()] or [first.sums]
    merged = GroupedSums(first.keys, first.edges, concatenate_sums(parts), _intersect_date_formats(tables), row_count)
    merged = merged._replace(unmatched_members=frozenset.intersection(*(table.unmatched_members for table in tables)))
    if not others:
        return merged
    key_parts = zip(first.keys, *(table.keys for table in others), strict=True)
    keys = [concatenate_columns(columns).to_uniform_type() for columns in key_parts]
    for index in range(len(scope.per)):  # Further keys are class labels, which are distinct even if equal as numbers.
        with suppress(AmbiguousDateError):  # Grouping does not need the day/month order.
            keys[index] = infer_time_column(keys[index], "")
        keys[index] = merge_equal_levels(keys[index])
    return _merge_equal_keys(merged._replace(keys=keys))


def apply_quantile_bins(table: GroupedSums, scope: Scope) -> GroupedSums:
    """Bin the columns that turned out to need it only after the first batch of a stream."""
    keys, edges = list(table.keys), dict(table.edges)
    for index, name in enumerate(scope.per):
        if name not in edges and needs_bins(keys[index], scope.bins_integers(name)):
            edges[name] = compute_column_edges(keys[index], table.sums.row_counts)
            keys[index] = assign_bins(keys[index], name, edges[name])
    return table if edges == table.edges else _merge_equal_keys(table._replace(keys=keys, edges=edges))


def _intersect_date_formats(tables: Sequence[GroupedSums]) -> dict[str, frozenset[str]]:
    shared_formats: dict[str, frozenset[str]] = {}
    for table in tables:
        for name, date_formats in table.date_formats.items():
            shared_formats[name] = shared_formats.get(name, date_formats) & date_formats
            if not shared_formats[name]:
                raise DateOrderConflictError(name)
    return shared_formats


def _merge_equal_keys(table: GroupedSums) -> GroupedSums:
    codes, first_rows = rank_keys(table.keys, table.group_count)
    keys = [key.take(first_rows) for key in table.keys]
    return table._replace(keys=keys, sums=merge_groups(table.sums, codes, len(first_rows)))
