"""The rows of a scope, with their segments and clusters."""

from functools import cached_property

import numpy as np

from ..data.arrays import Array
from ..inference.cluster_robust import ClusterInfluences, SamplingUnits
from .grouping import GroupedRows, rank_keys


class ClusteredRows:
    """For `grouped_rows` of a batch that has the role `cluster_id`."""

    def __init__(self, grouped_rows: GroupedRows) -> None:
        if (clusters := grouped_rows.batch.clusters) is None:
            raise TypeError("The batch has no `cluster_id`.")
        self.grouped_rows, self.batch = grouped_rows, grouped_rows.batch
        self._codes, self._dictionary = clusters.encode_sparse()
        row_order, offsets = grouped_rows.segment_order
        row_segments = np.empty(len(self.batch), np.intp)
        row_segments[row_order] = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
        self.units = SamplingUnits(row_segments, self._codes, len(offsets) - 1)

    def label_influences(self, row_influences: Array) -> ClusterInfluences:
        return ClusterInfluences(self.row_ranks, self.units.row_segments, row_influences)

    @property
    def row_ranks(self) -> Array:
        """The rank of each row's `cluster_id`."""
        return np.asarray(self._code_ranks[self._codes])

    @cached_property
    def _code_ranks(self) -> Array:
        return rank_keys([self._dictionary], len(self._dictionary.values))[0]
