"""Evaluation of several outputs or labels, by averaging what the one-column engine computes on their cells."""

from functools import cached_property
from typing import override

import numpy as np

from ..config.checks import Scope
from ..data.arrays import Array
from ..data.batch import PredictionBatch
from ..data.cells import encode_label
from ..data.target import TargetSpec
from ..inference.cluster_robust import ClusterInfluences, SamplingUnits
from ..inference.confidence_intervals import MIN_INTERVAL_ROWS
from ..inference.paired_tests import PairedTest
from ..metrics.definition import BoundMetric, CountFormula, ReductionFormula
from .accumulator import Estimator
from .cell_groups import ScopeCells, get_cells
from .confusion import ConfusionCells
from .evaluator import GroupedEvaluator
from .output_estimators import AverageEstimator, SingleOutputEstimator
from .requests import MetricRequest
from .row_accumulator import RowAccumulator
from .schema import InputSchema
from .segments import Segments

_CELL_ROLES = frozenset({"y_true", "y_pred", "y_score", "baseline_pred"})  # Their values differ within a row.


def selects_output(scope: Scope, target: TargetSpec) -> bool:
    """Return whether each segment of `scope` has one output, and so is an ordinary one-column problem."""
    key = target.output_key
    return key in scope.per or any((condition.column, condition.operator) == (key, "=") for condition in scope.where)


class OutputEvaluator(GroupedEvaluator):
    """Segments count input rows, and the cells of one row are one sampling unit."""

    def __init__(self, scope: Scope, schema: InputSchema, rows: RowAccumulator) -> None:
        super().__init__(scope, schema, rows)
        self._is_single_output = selects_output(scope, schema.target)
        self._cells = ScopeCells(get_cells(rows), scope, self._is_single_output)
        self._estimator = (SingleOutputEstimator if self._is_single_output else AverageEstimator)(self._cells)

    @classmethod
    def split_scope(cls, evaluator: GroupedEvaluator) -> OutputEvaluator:
        """Return an evaluator with one segment per output, for the rows of the ungrouped `evaluator`."""
        scope = evaluator.scope.subdivide((evaluator.schema.target.output_key,))
        return cls(scope, evaluator.schema, evaluator._require_rows())

    @cached_property
    @override
    def segments(self) -> Segments:
        groups, column_roles = self._cells.by_output, self._cells.by_output.batch.column_roles
        segments, starts = groups.evaluator.segments, groups.segment_starts
        if self._is_single_output or not len(starts):
            return segments._replace(scope=self.scope, keys=segments.keys[: len(self.scope.per)])
        has_whole_rows = _CELL_ROLES.isdisjoint(column_roles.get(name, name) for name in self.scope.columns)
        return segments._replace(
            scope=self.scope,
            keys=[key.take(starts) for key in segments.keys[:-1]],
            row_counts=segments.row_counts[starts] if has_whole_rows else groups.input_rows.unit_counts,
            cluster_counts=self.units.unit_counts if self.schema.has_clusters else None,
        )

    @property
    @override
    def units(self) -> SamplingUnits:
        return self._cells.by_output.units

    def select_output_rows(self, index: int) -> PredictionBatch:
        """Return the cells of the segment at `index`, which has one output, as a one-column batch."""
        groups = self._cells.by_output
        batch = groups.batch.take(np.flatnonzero(groups.cell_groups == index))
        return encode_label(batch, batch.keys[groups.cells.output_key].get_value(0))

    @property
    @override
    def confusion_cells(self) -> ConfusionCells:
        return self._cells.pooled.evaluator.confusion_cells

    @override
    def plan_request(self, request: MetricRequest) -> None:
        request = request.resolve(self.schema.target)
        if isinstance(request.metric.definition.formula, ReductionFormula):
            super().plan_request(request)
        elif request.uses_moments and request.is_supported_by(self.schema):
            self._estimator.plan_request(request)

    @override
    def run_paired_test(self, metric: BoundMetric, segment_mask: Array) -> PairedTest:
        metric = metric.resolve(self.schema.target)
        if isinstance(metric.definition.formula, CountFormula) and segment_mask.any():
            return self._estimator.run_swap_test(metric, segment_mask)
        return super().run_paired_test(metric, segment_mask)

    @override
    def compute_cluster_influences(self, request: MetricRequest, segment_mask: Array) -> ClusterInfluences | None:
        request = request.resolve(self.schema.target)._replace(scope=self.scope)
        return self._get_accumulator(request).compute_cluster_influences(request, segment_mask)

    @override
    def _supports_intervals(self, metric: BoundMetric) -> Array:
        return self._is_single_output | (self.segments.unit_counts >= MIN_INTERVAL_ROWS)

    @override
    def _create_group_evaluator(self, scope: Scope) -> GroupedEvaluator:
        return OutputEvaluator(scope, self.schema, self._require_rows())

    @override
    def _get_accumulator(self, request: MetricRequest) -> Estimator:
        is_reduction = isinstance(request.metric.definition.formula, ReductionFormula)
        return super()._get_accumulator(request) if is_reduction else self._estimator
