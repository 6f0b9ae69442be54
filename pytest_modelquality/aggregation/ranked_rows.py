"""The values and standard errors of ranking metrics, from per-query values. Each model's rows are sorted once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..data.arrays import Array
from ..data.batch import CANDIDATE, ModelKey
from ..inference.cluster_robust import SamplingUnits
from ..inference.confidence_intervals import SamplingError
from ..metrics.definition import BoundMetric, GroupedValues
from ..metrics.query_lists import QueryLists, RankedLists
from ..metrics.ranking import compute_list_values
from ..metrics.terms import mask_undefined
from ..reasons import Reason
from .grouping import GroupedRows
from .metric_inputs import build_metric_inputs
from .requests import DUMMY, MetricRequest

_MIN_VARIANCE = 1e-28  # A smaller variance of values from 0 to 1 is rounding error.


class RankedRows:
    """For the non-empty `grouped_rows` of a ranking. The dummy ties all scores, which is a random order."""

    def __init__(self, grouped_rows: GroupedRows) -> None:
        self._batch = batch = grouped_rows.batch
        self._row_order, offsets = grouped_rows.segment_order
        self.lists = QueryLists(build_metric_inputs(batch)[CANDIDATE].take(self._row_order), offsets)
        self._list_clusters = np.arange(len(self.lists))
        if batch.clusters is not None and batch.clusters is not batch.keys["query_id"]:
            row_clusters, _ = batch.clusters.encode_sparse()
            self._list_clusters = self.lists.get_list_values(row_clusters[self._row_order], "cluster_id")
        self._ranked_lists: dict[ModelKey, RankedLists] = {}

    @cached_property
    def first_rows(self) -> Array:
        """For each list, the index in the batch of one of its rows."""
        return np.asarray(np.arange(len(self._batch))[self._row_order][self.lists.first_rows])

    @cached_property
    def _units(self) -> SamplingUnits:
        return SamplingUnits(self.lists.segment_indices, self._list_clusters, self.lists.segment_count)

    def rank_lists(self, model: ModelKey = CANDIDATE) -> RankedLists:
        if model not in self._ranked_lists:
            score = np.zeros(len(self._batch)) if model == DUMMY else self._batch.outputs[model].require_score()
            self._ranked_lists[model] = self.lists.rank_rows(score[self._row_order])
        return self._ranked_lists[model]

    def compute_list_values(self, metric: BoundMetric, model: ModelKey = CANDIDATE) -> Array:
        return compute_list_values(metric, self.rank_lists(model))

    def compute_means(self, metric: BoundMetric, model: ModelKey = CANDIDATE) -> GroupedValues:
        """Return the value of `metric` in each segment.

        It is undefined if no segment has a relevant row, because every model would then equal its baseline.
        """
        values = self.lists.average_by_segment(self.compute_list_values(metric, model))
        is_undefined = np.full(len(values), not self.lists.relevant_counts.any())
        return GroupedValues(mask_undefined(is_undefined, values), [(is_undefined, Reason("all_targets_zero"))])

    def compute_errors(self, request: MetricRequest, segment_indices: Sequence[int]) -> list[SamplingError]:
        """Return the cluster-robust errors of the weighted means of the per-query values or paired differences."""
        lists, values = self.lists, self.compute_list_values(request.metric, request.model)
        if request.relative_to:
            values = values - self.compute_list_values(request.metric, request.relative_to)
        influences = lists.weights * (values - lists.average_by_segment(values)[lists.segment_indices])
        errors = self._units.compute_standard_errors(influences, _MIN_VARIANCE).tolist()
        degrees_of_freedom = (self._units.unit_counts - 1).tolist()
        trial_counts = (1 / self._units.sum_squared_totals(lists.weights)).tolist()  # Kish's effective sample size.
        return [
            SamplingError(errors[index], degrees_of_freedom[index], trial_counts[index]) for index in segment_indices
        ]
