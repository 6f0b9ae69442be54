"""The rows of each query in the order of their scores, which all ranking metrics share."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.hashing import factorize
from ..data.parallel import map_row_slices
from ..exceptions import ModelQualityError
from .groups import find_run_ends, iter_group_matrices, sort_flat_indices
from .terms import MetricInput

_BLOCK_ROW_COUNT = 32_768  # On average. The temporary arrays of a block stay in the cache.
_MAX_UNSCALED_GAIN = 1e290


class QueryLists:
    """The lists of rows that are ranked. A list is the rows that one query has in one segment.

    Attributes:
        row_order: The row indices, sorted by list.
        offsets: List `i` has the rows from `offsets[i]` up to `offsets[i + 1]` of `row_order`.
        first_rows: The index of one row of each list.
        segment_indices: The segment of each list.
        gains: The relevances in `row_order`, scaled down if a sum could overflow.
    """

    def __init__(self, rows: MetricInput, segment_offsets: Array) -> None:
        """`rows` are sorted by segment, and `segment_offsets` delimits the segments."""
        self.segment_count = len(segment_offsets) - 1
        keys, dictionary = rows.columns["query_id"].encode_sparse()
        if self.segment_count > 1:
            keys = keys + (np.arange(self.segment_count) * len(dictionary.values)).repeat(np.diff(segment_offsets))
        self.row_order, self.offsets = _group_keys(keys.astype(np.int64, copy=False))
        starts = self.offsets[:-1]
        self.first_rows = starts if isinstance(self.row_order, slice) else self.row_order[starts]
        self.segment_indices = np.searchsorted(segment_offsets, self.first_rows, side="right") - 1
        self.sizes = np.diff(self.offsets)
        self.gains = rows.y[self.row_order]
        if (max_gain := self.gains.max()) > _MAX_UNSCALED_GAIN:
            self.gains = self.gains / max_gain
        self._relevant_indices = np.flatnonzero(self.gains > 0)
        self.relevant_counts = np.diff(np.searchsorted(self._relevant_indices, self.offsets))
        weights = np.ones(len(self)) if rows.weight is None else self.get_list_values(rows.weight, "sample_weight")
        weights = weights / weights.max()
        self.weights = weights / self.sum_by_segment(weights)[self.segment_indices]  # They sum to 1 in each segment.

    def __len__(self) -> int:
        return len(self.sizes)

    def get_list_values(self, row_values: Array, role: str) -> Array:
        """Return each list's value of `role`, which must be the same in all of its rows."""
        values: Array = row_values[self.first_rows]
        is_different = row_values[self.row_order] != values.repeat(self.sizes)
        if query_count := np.count_nonzero(np.logical_or.reduceat(is_different, self.offsets[:-1])):
            raise ModelQualityError(
                f"{role} differs between the rows of a query in {query_count:,} of {len(self):,} queries. A ranking "
                f"metric has one value per query, so all rows with one query_id need the same {role}.",
                code="query_role_not_constant",
                role=role,
                query_count=query_count,
            )
        return values

    def sum_by_segment(self, list_values: Array) -> Array:
        return np.bincount(self.segment_indices, list_values, self.segment_count)

    def average_by_segment(self, list_values: Array) -> Array:
        return self.sum_by_segment(self.weights * list_values) / self.sum_by_segment(self.weights)

    def rank_rows(self, score: Array) -> RankedLists:
        """Order each list by descending `score`, which has one value per row."""
        score, gains, is_tie_end = score[self.row_order], np.empty(len(score)), np.empty(len(score), bool)
        lists_by_size = np.argsort(self.sizes, kind="stable")  # A block then has few distinct sizes.

        def sort_block(block: slice) -> None:
            for _, row_index in iter_group_matrices(self.offsets, lists_by_size[block]):
                order = sort_flat_indices(negated_scores := -score[row_index])
                gains[row_index] = self.gains[row_index].take(order)
                is_tie_end[row_index] = find_run_ends(negated_scores.take(order))

        map_row_slices(sort_block, len(self), max(_BLOCK_ROW_COUNT * len(self) // len(score), 1))
        return self._build_ranked_lists(gains, np.flatnonzero(np.append(True, is_tie_end)))

    def _build_ranked_lists(self, gains: Array, tie_offsets: Array) -> RankedLists:
        """`gains` are in rank order, and `tie_offsets` delimits the runs of equal scores."""
        relevant_indices = np.flatnonzero(gains > 0)
        relevant_ties = relevant_indices
        if len(tie_offsets) <= len(gains):
            relevant_ties = np.searchsorted(tie_offsets, relevant_indices, side="right") - 1
        # For each tie that has relevant rows, the index of its first in `relevant_indices`.
        firsts = np.flatnonzero(np.diff(relevant_ties, prepend=-1))
        tie_starts, relevant_counts = tie_offsets[relevant_ties[firsts]], np.diff(firsts, append=len(relevant_ties))
        tie_sizes = tie_offsets[relevant_ties[firsts] + 1] - tie_starts
        list_indices = np.arange(len(self)).repeat(self.relevant_counts)[firsts]
        return RankedLists(
            self,
            list_indices=list_indices.repeat(tie_sizes),
            ranks=(tie_starts - self.offsets[list_indices] + 1).repeat(tie_sizes)
            + (positions := _enumerate(tie_sizes)),
            gains=(np.add.reduceat(gains[relevant_indices], firsts) / tie_sizes).repeat(tie_sizes),
            tie_positions=positions,
            tie_sizes=tie_sizes.repeat(tie_sizes),
            tied_relevant_counts=relevant_counts.repeat(tie_sizes),
            preceding_relevant_counts=(firsts - _get_starts(self.relevant_counts)[list_indices]).repeat(tie_sizes),
        )

    @cached_property
    def ideal_order(self) -> tuple[Array, Array, Array]:
        """The list index, the rank and the gain of each relevant row, if the rows are ordered by relevance."""
        gains, counts = self.gains[self._relevant_indices], self.relevant_counts
        for _, row_index in iter_group_matrices(
            np.cumulative_sum(counts, include_initial=True), np.flatnonzero(counts > 1)
        ):
            gains[row_index] = np.sort(gains[row_index])[:, ::-1]
        return np.arange(len(self)).repeat(counts), _enumerate(counts) + 1, gains


class RankedLists(NamedTuple):
    """One model's order of `lists`. A tie is a run of one or more rows with equal scores.

    The arrays have one element for each rank that a relevant row has in some order of the ties, sorted by list and
    rank. The other ranks contribute to no metric.
    """

    lists: QueryLists
    list_indices: Array
    ranks: Array  # From 1.
    gains: Array  # The mean gain of the tie.
    tie_positions: Array  # The number of preceding ranks in the same tie.
    tie_sizes: Array
    tied_relevant_counts: Array  # The number of relevant rows in the tie.
    preceding_relevant_counts: Array  # The number of relevant rows of the list with a higher score.

    def sum_by_list(self, values: Array, k: float) -> Array:
        """Return each list's sum of `values` over the ranks up to `k`."""
        return np.bincount(self.list_indices, values * (self.ranks <= k), len(self.lists)).astype(float, copy=False)


def _group_keys(keys: Array) -> tuple[Array | slice, Array]:
    """Return an order of the rows that makes equal non-negative `keys` adjacent, and the groups' offsets."""
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    max_key = int(keys.max())
    if len(starts) <= max_key + 1 and len(factorize(keys[starts])[1]) == len(starts):
        return slice(None), np.append(starts, len(keys))
    if max_key >= len(keys):
        keys, _ = factorize(keys)
    sizes = np.bincount(keys)
    order = keys.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")  # Linear time up to 16 bits.
    return order, np.cumulative_sum(sizes[sizes > 0], include_initial=True)


def _get_starts(sizes: Array) -> Array:
    return np.asarray(np.cumsum(sizes) - sizes)


def _enumerate(sizes: Array) -> Array:
    """Return each element's index in its group, for consecutive groups of the given `sizes`."""
    return np.asarray(np.arange(sizes.sum()) - _get_starts(sizes).repeat(sizes))
