"""Cluster-robust variances.

To first order, an estimate's error is the sum of its rows' influence values. Clusters are independent where rows are
not, so the variance is the sum of the squared totals per cluster.
"""

from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.hashing import factorize
from ..metrics.standard_errors import compute_sandwich_errors


class ClusterInfluences(NamedTuple):
    """Parallel arrays. A cluster's influence on a segment's value is the sum of its `values` in that segment."""

    clusters: Array
    segments: Array
    values: Array


class SamplingUnits:
    """The sampling units of all segments. A unit is the rows that one cluster has in one segment."""

    def __init__(self, row_segments: Array, row_clusters: Array, segment_count: int) -> None:
        """`row_segments` and `row_clusters` are each row's segment index and non-negative cluster code."""
        self.row_segments, self.segment_count = row_segments, segment_count
        self.row_units, self.representative_rows = factorize(
            row_clusters.astype(np.int64) * segment_count + row_segments
        )
        self.unit_segments = row_segments[self.representative_rows]
        self.unit_counts = np.bincount(self.unit_segments, minlength=segment_count)

    def sum_squared_totals(self, row_values: Array) -> Array:
        """Return, per segment, the sum of the squares of its units' totals of `row_values`."""
        return np.bincount(self.unit_segments, np.square(np.bincount(self.row_units, row_values)), self.segment_count)

    @np.errstate(all="ignore")
    def compute_standard_errors(self, influences: Array, min_variance: float) -> Array:
        """Return each segment's standard error, or NaN for a single unit. A variance below `min_variance` is 0."""
        square_sums = self.sum_squared_totals(influences)
        return compute_sandwich_errors(np.where(square_sums < min_variance, 0, square_sums), self.unit_counts)

    def count_units(self, row_mask: Array) -> Array:
        """Return, per segment, the number of units that have a row in `row_mask`."""
        unit_mask = np.bincount(self.row_units, row_mask) > 0
        return np.bincount(self.unit_segments[unit_mask], minlength=self.segment_count)

    def find_mixed_segments(self, row_values: Array) -> Array:
        """Return a mask of the segments in which `row_values` differ within a unit."""
        return self.count_units(row_values != row_values[self.representative_rows][self.row_units]) > 0
