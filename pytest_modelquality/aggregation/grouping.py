"""Assignment of rows to the segments of a scope."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..config.checks import Condition, Scope
from ..data.arrays import Array
from ..data.batch import PredictionBatch
from ..data.columns import Column
from ..data.hashing import factorize
from ..data.parallel import map_row_slices, move_rows
from ..exceptions import ModelQualityError
from ..formatting import format_list
from ..metrics.groups import select_groups
from .conditions import collect_date_formats, filter_rows, find_unmatched_members
lazy from ..data.equality import merge_equal_levels
lazy from .binning import (
    HEAD_ROW_COUNT,
    MAX_UNBINNED_NUMBERS,
    BinEdges,
    assign_bins,
    compute_column_edges,
    count_distinct_values,
    needs_bins,
)

_MIN_BLOCK_BITS = 16
MAX_SEGMENTS = 1_000_000
MAX_ANYWHERE_CATEGORIES = 100  # `anywhere` excludes a text column with more distinct values.


@dataclass(frozen=True)
class GroupedRows:
    """The rows of a scope, with their groups. The non-empty groups, sorted by key, are the scope's segments."""

    batch: PredictionBatch
    codes: Array | None  # Each row's group index; None if the scope has no `per`.
    keys: list[Column]  # For each grouping column, every group's value.
    edges: BinEdges
    date_formats: Mapping[str, frozenset[str]]  # The possible formats of each text column that was read as dates.
    unfiltered_row_count: int
    unmatched_members: frozenset[Condition] = frozenset()  # The values of `in` lists that none of the rows has.

    @property
    def group_count(self) -> int:
        return len(self.keys[0].values) if self.keys else 1

    def find_segment_groups(self, row_counts: Array) -> Array:
        """Return the group index of each segment, given each group's number of rows."""
        group_indices = np.flatnonzero(row_counts)
        _, order = rank_keys([key.take(group_indices) for key in self.keys], len(group_indices))
        return np.asarray(group_indices[order])

    @cached_property
    def segment_positions(self) -> tuple[Array | None, Array]:
        """Each row's index after a stable sort by segment, or None without `per`, and the segments' offsets."""
        if self.codes is None:
            return None, np.array([0, len(self.batch)] if len(self.batch) else [0])
        return _compute_sorted_positions(self.codes, self.group_count, self.find_segment_groups)

    @cached_property
    def segment_order(self) -> tuple[Array | slice, Array]:
        """The row indices sorted by segment, and the offsets that delimit the segments in them."""
        positions, offsets = self.segment_positions
        return slice(None) if positions is None else move_rows(np.arange(len(positions)), positions), offsets

    def select_segments(self, segment_indices: Array) -> tuple[Array | slice, Array]:
        """Return `segment_order` for the segments at `segment_indices` only."""
        row_order, offsets = self.segment_order
        if isinstance(row_order, slice):
            return row_order, offsets
        positions, selected_offsets = select_groups(offsets, segment_indices)
        return row_order[positions], selected_offsets

    @cached_property
    def segment_rows(self) -> list[Array | slice]:
        """The row indices of each segment."""
        row_order, offsets = self.segment_order
        slices = [slice(start, stop) for start, stop in pairwise(offsets.tolist())]
        return [row_slice if isinstance(row_order, slice) else row_order[row_slice] for row_slice in slices]


def group_rows(batch: PredictionBatch, scope: Scope, bins: BinEdges, is_complete: bool = True) -> GroupedRows:
    """Filter and group `batch`. Quantile bins are computed only if it `is_complete`, that is, holds all rows."""
    filtered_batch = filter_rows(batch, scope.where)
    columns, edges = [], {}
    for name in scope.per:
        column = filtered_batch.get_column(name)
        if name in bins:
            edges[name] = bins[name]
        elif is_complete and needs_bins(column, scope.bins_integers(name)):
            edges[name] = compute_column_edges(column)
        if name in edges:
            column = assign_bins(batch.features.apply_date_format(column), name, edges[name])
        columns.append(merge_equal_levels(column))
    codes, keys = encode_groups(columns) if columns else (None, [])
    date_formats = collect_date_formats(batch, scope.where, scope.per, edges)
    unmatched_members = find_unmatched_members(filtered_batch, scope.where)
    grouped_rows = GroupedRows(filtered_batch, codes, keys, edges, date_formats, len(batch), unmatched_members)
    if codes is not None and grouped_rows.group_count > MAX_SEGMENTS:
        validate_segment_count(int(np.count_nonzero(np.bincount(codes))), scope)
    return grouped_rows


def validate_segment_count(segment_count: int, scope: Scope) -> None:
    if segment_count > MAX_SEGMENTS:
        raise ModelQualityError(
            f"`per {format_list(scope.per)}` makes more than the limit of {MAX_SEGMENTS:,} segments. "
            "Use a coarser column, or give its edges in `bins`.",
            code="too_many_segments",
            columns=scope.per,
            limit=MAX_SEGMENTS,
        )


def encode_groups(columns: Sequence[Column]) -> tuple[Array, list[Column]]:
    """Return each row's group index, and each column's value per group. Some groups may be empty."""
    codes, first_key = columns[0].encode_sparse()
    keys = [first_key]
    for index, column in enumerate(columns[1:]):
        column_codes, column_key = column.encode_sparse()
        level_count = len(column_key.values)
        # Only the first step allocates, which costs more than the arithmetic.
        codes = np.multiply(codes, level_count, out=codes if index else None, dtype=np.intp)
        codes += column_codes
        combination_count = len(keys[0].values) * level_count
        if combination_count <= max(len(codes) // 8, 256):  # A few empty groups cost less than a factorization.
            combinations = np.arange(combination_count)
        else:
            dense_codes, representative_rows = factorize(codes)
            codes, combinations = dense_codes, codes[representative_rows]
        keys = [*(key.take(combinations // level_count) for key in keys), column_key.take(combinations % level_count)]
    return codes, keys


def rank_keys(keys: Sequence[Column], row_count: int) -> tuple[Array, Array]:
    """Return the dense lexicographic rank of each row of `keys`, and the first row that has each rank."""
    ranks, first_rows = np.zeros(row_count, np.intp), np.zeros(min(row_count, 1), np.intp)
    for key in keys:
        values = key.compute_sort_keys()
        distinct_values, key_ranks = np.unique(values, return_inverse=True)
        combined_ranks = ranks * len(distinct_values) + key_ranks
        _, first_rows, ranks = np.unique(combined_ranks, return_index=True, return_inverse=True)
    return ranks, first_rows


def sort_by_code(codes: Array, group_count: int) -> tuple[Array, Array]:
    """Return the row indices in stable order of `codes`, and the `group_count + 1` offsets that delimit the groups."""
    positions, offsets = _compute_sorted_positions(codes, group_count, lambda _: np.arange(group_count))
    return move_rows(np.arange(len(positions)), positions), offsets


def _compute_sorted_positions(
    codes: Array, group_count: int, order_groups: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """Return each row's index after a stable sort by group, and the groups' offsets.

    `order_groups` maps the groups' row counts to their order. This is a counting sort of cache-sized blocks.
    """
    index_bits = max(_MIN_BLOCK_BITS, group_count.bit_length())
    block_size, key_type = 1 << index_bits, np.min_scalar_type((group_count + 1) << index_bits)
    counts = map_row_slices(lambda block: np.bincount(codes[block], minlength=group_count), len(codes), block_size)
    cumulative_counts = np.vstack([np.zeros(group_count, np.intp), *counts]).cumsum(axis=0)
    group_indices = order_groups(cumulative_counts[-1])
    offsets = np.concatenate([[0], cumulative_counts[-1][group_indices].cumsum()])
    group_starts, positions = np.zeros(group_count, np.intp), np.empty(len(codes), np.min_scalar_type(len(codes)))
    group_starts[group_indices] = offsets[:-1]
    block_indices = np.arange(min(block_size, len(codes)), dtype=key_type)

    def position_block(block: slice) -> None:
        block_number, keys = block.start >> index_bits, codes[block].astype(key_type)
        keys <<= index_bits
        keys |= block_indices[: len(keys)]
        keys.sort()
        keys &= block_size - 1
        shifts = group_starts + cumulative_counts[block_number + 1] - counts[block_number].cumsum()
        positions[block][keys.astype(np.intp)] = shifts.repeat(counts[block_number]) + block_indices[: len(keys)]

    map_row_slices(position_block, len(codes), block_size)
    return positions, offsets


def is_groupable_feature(batch: PredictionBatch, name: str) -> bool:
    """Return whether `anywhere` can group by the feature `name`."""
    if name in batch.segment_keys:
        return not has_too_many_categories(batch.keys[name])
    try:
        head = batch.features.take(np.arange(min(len(batch), HEAD_ROW_COUNT)))  # Avoids encoding a whole id column.
        return not (has_too_many_categories(head[name]) or has_too_many_categories(batch.features[name]))
    except ModelQualityError:
        return False


def needs_per_value_scope(column: Column) -> bool:
    """Return whether `anywhere` bins `column` although its integers or dates are few enough to be categories."""
    if column.is_text or count_distinct_values(column.take(slice(HEAD_ROW_COUNT))) > MAX_ANYWHERE_CATEGORIES:
        return False
    if needs_bins(column, bins_integers=False):
        return False
    return MAX_UNBINNED_NUMBERS < count_distinct_values(column) <= MAX_ANYWHERE_CATEGORIES


def has_too_many_categories(column: Column) -> bool:
    return (
        column.is_text
        and len(column.levels or ()) > MAX_ANYWHERE_CATEGORIES
        and count_distinct_values(column) > MAX_ANYWHERE_CATEGORIES
    )
