"""Reductions of groups' values, for all segments at once, with their linearizations."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..metrics.definition import ReductionKind
from ..metrics.quantiles import Z_95


class QuantileBounds(NamedTuple):
    """Per segment, the order statistics that enclose a quantile with 95% confidence."""

    low: Array
    high: Array
    sparsity: Array  # The inverse of the density between them.
    lacks_low: Array  # There are too few groups below the quantile, and `low` is only the minimum.
    lacks_high: Array


class GroupValues:
    """A metric's value in each group. A group whose value is NaN takes no part.

    Attributes:
        group_segments: The index of each group's segment, in ascending order.
        counts: The number of groups that take part in each segment.
    """

    def __init__(self, values: Array, group_segments: Array, segment_count: int) -> None:
        self.values, self.group_segments, self.segment_count = values, group_segments, segment_count
        self.is_included = ~np.isnan(values)
        self.counts = np.bincount(group_segments[self.is_included], minlength=segment_count)

    @cached_property
    def _order(self) -> Array:
        return np.lexsort((self.values, self.group_segments))  # NaN sorts last.

    @cached_property
    def _offsets(self) -> Array:
        return np.searchsorted(self.group_segments, np.arange(self.segment_count + 1))

    def list_groups(self, segment_index: int) -> Array:
        """Return the indices of those groups of a segment that take part."""
        start, stop = self._offsets[segment_index : segment_index + 2]
        return np.asarray(start + np.flatnonzero(self.is_included[start:stop]))

    def find_groups(self, ranks: Array | int) -> Array:
        """Return, per segment, the index of the group whose value has the given rank, clipped to those that exist."""
        valid_ranks = np.clip(ranks, 0, np.maximum(self.counts - 1, 0)).astype(np.intp)
        return np.asarray(self._order[self._offsets[:-1] + valid_ranks])

    def sum_by_segment(self, group_terms: Array) -> Array:
        return np.bincount(self.group_segments, np.where(self.is_included, group_terms, 0), self.segment_count)

    @np.errstate(all="ignore")
    def reduce(self, kind: ReductionKind, level: float) -> Array:
        """Return each segment's value, or NaN if it has too few groups. `level` applies to a quantile."""
        if kind == "mean":
            # Averaging deviations is exact if all values are equal.
            pivots = np.fmax.reduceat(self.values, self._offsets[:-1])
            deviations = self.values - pivots[self.group_segments]
            return np.asarray(pivots + self.sum_by_segment(deviations / self.counts[self.group_segments]))
        low_groups, high_groups, fractions = self._find_ends(kind, level)
        low, high = self.values[low_groups], self.values[high_groups]
        if kind == "quantile":
            return np.where(fractions > 0, low + fractions * (high - low), low)
        gaps = high - low if kind == "difference" else np.where(low >= 0, low / high, np.nan)
        return np.asarray(np.where(self.counts > 1, gaps, np.nan))

    @np.errstate(all="ignore")
    def compute_gradient(self, kind: ReductionKind, level: float) -> Array:
        """Return the derivative of each segment's reduction by each of its groups' values."""
        if kind == "mean":
            return np.asarray(np.where(self.is_included, 1 / self.counts[self.group_segments], 0))
        low_groups, high_groups, fractions = self._find_ends(kind, level)
        low, high, gradient = self.values[low_groups], self.values[high_groups], np.zeros(len(self.values))
        slopes = {
            "quantile": (1 - fractions, fractions),
            "difference": (-1, 1),
            "ratio": (1 / high, -low / high / high),
        }
        gradient[low_groups] += slopes[kind][0]
        gradient[high_groups] += slopes[kind][1]
        return gradient

    @np.errstate(all="ignore")
    def compute_influences(self, kind: ReductionKind, level: float, unit_counts: Array) -> Array:
        """Return each group's influence on a mean or a quantile, if the groups are a sample of `unit_counts` units."""
        terms = self.values
        if kind == "quantile":
            is_above = self.values > self.reduce(kind, level)[self.group_segments]
            terms = is_above * self.bound_quantile(level, unit_counts).sparsity[self.group_segments]
        terms = np.where(self.is_included, terms, np.nan)
        means = GroupValues(terms, self.group_segments, self.segment_count).reduce("mean", level)
        influences = (terms - means[self.group_segments]) / self.counts[self.group_segments]
        return np.asarray(np.where(self.is_included, influences, 0))

    @np.errstate(all="ignore")
    def bound_quantile(self, level: float, unit_counts: Array) -> QuantileBounds:
        """Return the distribution-free interval of a quantile, if the groups are a sample of `unit_counts` units."""
        half_widths = np.nan_to_num(Z_95 * self.counts * np.sqrt(level * (1 - level) / unit_counts))
        low_ranks = np.floor(level * self.counts - half_widths - 0.25)
        high_ranks = np.ceil(level * self.counts + half_widths - 0.75)
        low, high = self.values[self.find_groups(low_ranks)], self.values[self.find_groups(high_ranks)]
        rank_distances = np.minimum(high_ranks, self.counts - 1) - np.maximum(low_ranks, 0)
        sparsity = (high - low) * self.counts / rank_distances
        return QuantileBounds(low, high, sparsity, low_ranks < 0, high_ranks >= self.counts)

    def _find_ends(self, kind: ReductionKind, level: float) -> tuple[Array, Array, Array]:
        """Return the two groups that decide each segment's value and, for a quantile, the upper one's weight."""
        if kind != "quantile":
            return self.find_groups(0), self.find_groups(self.counts), np.zeros(self.segment_count)
        ranks, fractions = np.divmod(level * (self.counts - 1), 1)
        return self.find_groups(ranks), self.find_groups(ranks + 1), fractions
