"""The values of a reduction, from an evaluator whose segments are its groups."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from ..data.arrays import Array
from ..data.batch import CANDIDATE, ModelKey
from ..inference.cluster_robust import ClusterInfluences, SamplingUnits
from ..inference.confidence_intervals import ConfidenceInterval
from ..inference.paired_tests import PairedTest
from ..inference.reductions import GroupValues
from ..metrics.definition import BoundMetric, ReductionFormula
from ..reasons import Reason
from .estimates import GroupedEstimate
from .grouping import rank_keys
from .metric_inputs import SegmentValues
from .requests import MetricRequest
from .schema import InputSchema
from .segments import Segments


class SegmentEvaluator(Protocol):
    """What a reduction needs of a `GroupedEvaluator`."""

    schema: InputSchema

    @cached_property
    def segments(self) -> Segments: ...
    @property
    def units(self) -> SamplingUnits: ...

    def compute(
        self,
        metric: BoundMetric,
        model: ModelKey = CANDIDATE,
        *,
        relative_to: ModelKey | None = None,
        error_mask: Array | None = None,
    ) -> GroupedEstimate: ...
    def compute_intervals(
        self, metric: BoundMetric, segment_indices: Sequence[int]
    ) -> list[ConfidenceInterval | None]: ...
    def run_paired_test(self, metric: BoundMetric, segment_mask: Array) -> PairedTest: ...
    def compute_cluster_influences(self, request: MetricRequest, segment_mask: Array) -> ClusterInfluences | None: ...


class GroupReduction:
    """Reduces the segments of `groups` to those of `parent`, whose scope lacks the columns `formula.by`.

    Attributes:
        group_segments: The index of each group's segment in `parent`, in ascending order.
        is_too_small: The mask of the groups that `min_rows` leaves out.
    """

    def __init__(self, formula: ReductionFormula, parent: SegmentEvaluator, groups: SegmentEvaluator) -> None:
        self.formula, self.parent, self.groups = formula, parent, groups
        self.group_segments = find_parent_segments(groups.segments, len(parent.segments.scope.per))
        self.segment_count = len(parent.segments.row_counts)
        self.is_too_small = groups.segments.row_counts < formula.min_row_count
        self._group_values: dict[tuple[BoundMetric, ModelKey], GroupValues] = {}

    def get_group_values(self, metric: BoundMetric, model: ModelKey = CANDIDATE) -> GroupValues:
        """Return the values of one of the formula's metrics. Those of small or undefined groups are NaN."""
        if (metric, model) not in self._group_values:
            values = np.where(self.is_too_small, np.nan, self.groups.compute(metric, model).values)
            self._group_values[metric, model] = GroupValues(values, self.group_segments, self.segment_count)
        return self._group_values[metric, model]

    def find_undefined_groups(self, group_values: GroupValues) -> Array:
        """Return the mask of the groups that are large enough, but have no value."""
        return np.asarray(~group_values.is_included & ~self.is_too_small)

    def reduce_metrics(self, model: ModelKey = CANDIDATE) -> Array:
        """Return a matrix with one row per metric of the formula and one column per segment."""
        formula, rows = self.formula, []
        for metric in formula.metrics:
            group_values = self.get_group_values(metric, model)
            rows.append(group_values.reduce(formula.kind, formula.level) if self.segment_count else np.zeros(0))
            if not formula.skips_undefined:
                rows[-1][self.group_segments[self.find_undefined_groups(group_values)]] = np.nan
        return np.array(rows)

    def find_deciding_metric(self, segment_index: int) -> BoundMetric:
        """Return the one of the formula's metrics whose reduction is the candidate's value in a segment."""
        return self.formula.metrics[int(self.reduce_metrics()[:, segment_index].argmax())]

    def compute(self, request: MetricRequest) -> SegmentValues:
        values = self.reduce_metrics(request.model)
        # `parent` caches the result, so a reference back to it would keep its rows alive until a garbage collection.
        explanation = _Explanation(self, request.model, values)
        return SegmentValues(values.max(axis=0), explanation.get_reason)


class _Explanation:
    """Why a reduction is undefined in a segment."""

    def __init__(self, reduction: GroupReduction, model: ModelKey, values: Array) -> None:
        self._formula, self._values, self._is_too_small = reduction.formula, values, reduction.is_too_small
        self._group_segments = reduction.group_segments
        self._estimates = [reduction.groups.compute(metric, model) for metric in reduction.formula.metrics]

    def get_reason(self, segment_index: int) -> Reason:
        formula, metric_index = self._formula, int(np.isnan(self._values[:, segment_index]).argmax())
        start, stop = np.searchsorted(self._group_segments, [segment_index, segment_index + 1]).tolist()
        estimate, large_groups = self._estimates[metric_index], start + np.flatnonzero(~self._is_too_small[start:stop])
        is_undefined = np.isnan(estimate.values[large_groups])
        undefined_groups, defined_values = large_groups[is_undefined], estimate.values[large_groups[~is_undefined]]
        parameters = {"metric": formula.metrics[metric_index].key, "columns": formula.by}
        if len(undefined_groups) and not (formula.skips_undefined and len(defined_values)):
            group_index = int(undefined_groups[estimate.row_counts[undefined_groups].argmax()])
            cause = estimate.get_reason(group_index)
            return Reason(
                "undefined_group",
                {
                    **parameters,
                    "group": estimate.segments.format_label(group_index, formula.by),
                    "group_row_count": int(estimate.row_counts[group_index]),
                    "undefined_count": len(undefined_groups),
                    "group_count": len(large_groups),
                    "cause": cause,
                    "class_label": cause.parameters.get("class_label"),
                },
            )
        if len(defined_values) < (2 if formula.is_gap else 1):
            counts = {"defined_count": len(defined_values), "group_count": stop - start}
            return Reason("too_few_groups", {**parameters, **counts, "min_row_count": formula.min_row_count})
        if formula.kind == "ratio":
            return Reason("negative_group" if defined_values.min() < 0 else "all_groups_zero")
        return Reason("overflow")


def find_parent_segments(groups: Segments, parent_column_count: int) -> Array:
    """Return each group's index among the segments of the first `parent_column_count` columns of its scope."""
    return rank_keys(groups.keys[:parent_column_count], len(groups.row_counts))[0]
