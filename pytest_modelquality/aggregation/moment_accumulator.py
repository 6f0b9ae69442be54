"""The accumulator for formulas of moments."""

import math
from collections.abc import Callable
from typing import override

import numpy as np

from ..config.checks import Scope
from ..data.arrays import Array
from ..data.batch import CANDIDATE
from ..metrics.definition import MomentFormula, MomentSource
from .accumulator import TableAccumulator
from .grouped_sums import GroupedSums, sum_groups
from .grouping import GroupedRows
from .metric_inputs import SegmentValues
from .moment_sums import MomentRequest
from .moments import Moments, MomentStatistic, estimate_standard_errors
from .requests import DUMMY, MetricRequest
from .schema import InputSchema
from .segments import Segments

_HALF_NORMAL_MEAN = math.sqrt(2 / math.pi)


class MomentAccumulator(TableAccumulator):
    """Accumulates the sums of `request`. If that is changed between batches, the sums common to all remain."""

    def __init__(self, schema: InputSchema, scope: Scope, request: MomentRequest) -> None:
        super().__init__(schema, scope)
        self.request = request

    def get_segments(self) -> Segments:
        table = self.table
        return Segments(self.scope, table.keys, table.edges, table.sums.row_counts, None, table.unmatched_members)

    def covers(self, request: MetricRequest) -> bool:
        return self.table.sums.covers(request.get_moment_request(self.schema.is_weighted))

    @override
    def compute(self, request: MetricRequest) -> SegmentValues:
        model = CANDIDATE if request.model == DUMMY else request.model
        moments = Moments(self.table.sums, self.schema.is_weighted, model)
        values = request.evaluate_formula(lambda _: moments)
        return SegmentValues(np.broadcast_to(values, self.table.group_count), moments.get_reason)

    @override
    def _estimate_errors(self, request: MetricRequest) -> Array:
        errors, row_counts = self._estimate_standard_errors(request.evaluate_formula), self.table.sums.row_counts
        return np.column_stack([errors, row_counts - 1, row_counts, self._compute_max_biases(request)])

    def _estimate_standard_errors(self, statistic: MomentStatistic) -> Array:
        return estimate_standard_errors(statistic, self.table.sums, self.schema.is_weighted)

    @override
    def _build_table(self, rows: GroupedRows) -> GroupedSums:
        return sum_groups(rows, self.request)

    def _compute_max_biases(self, request: MetricRequest) -> Array:
        """Return, per segment, the expected value of a sum of magnitudes whose true summands are all zero."""
        formula = request.metric.definition.formula
        if request.relative_to or not (isinstance(formula, MomentFormula) and formula.summands):
            return np.zeros(self.table.group_count)

        def estimate_summand_errors(summand: Callable[[MomentSource], Array]) -> Array:
            return self._estimate_standard_errors(lambda get_moments: summand(get_moments(request.model)))

        errors = [estimate_summand_errors(summand) for summand in formula.summands(**request.metric.arguments)]
        return _HALF_NORMAL_MEAN * np.sum(errors, axis=0)
