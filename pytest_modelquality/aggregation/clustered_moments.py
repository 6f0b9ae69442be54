"""The accumulator for formulas of moments, where the sampling unit is the cluster."""

from collections.abc import Callable
from typing import override

import numpy as np

from ..config.checks import Scope
from ..data.arrays import Array
from ..data.parallel import map_row_slices
from ..inference.cluster_robust import ClusterInfluences
from ..inference.delta_method import MIN_RELATIVE_VARIANCE, compute_moment_gradient
from ..metrics.definition import Unit
from .clustered_rows import ClusteredRows
from .metric_inputs import build_metric_inputs
from .moment_accumulator import MomentAccumulator
from .moment_sums import WEIGHT, Factor, MomentRequest
from .moments import MomentStatistic, bind_totals, trace_statistic
from .requests import MetricRequest
from .scaling import scale_values
from .schema import InputSchema

_BLOCK_ROWS = 65_536


class ClusteredMomentAccumulator(MomentAccumulator):
    """Takes values and gradients from the sums, and influence values from the rows that `get_rows` returns."""

    def __init__(
        self, schema: InputSchema, scope: Scope, request: MomentRequest, get_rows: Callable[[], ClusteredRows]
    ) -> None:
        super().__init__(schema, scope, request)
        self._get_rows = get_rows

    @override
    def _estimate_errors(self, request: MetricRequest) -> Array:
        units, definition = self._get_rows().units, request.metric.definition
        errors, row_slopes, _ = self._linearize_statistic(request.evaluate_formula)
        is_score = definition.task_family != "regression" or definition.unit is Unit.PROPORTION  # Only these read it.
        is_mixed = units.find_mixed_segments(row_slopes) if is_score else np.zeros(len(errors))
        max_biases = self._compute_max_biases(request)
        return np.column_stack([errors, units.unit_counts - 1, units.unit_counts, max_biases, is_mixed])

    @override
    @np.errstate(all="ignore")
    def compute_cluster_influences(self, request: MetricRequest, segment_mask: Array) -> ClusterInfluences:
        rows, (_, row_slopes, scale) = self._get_rows(), self._linearize_statistic(request.evaluate_formula)
        return rows.label_influences(self._apply_weights(row_slopes) * scale[rows.units.row_segments])

    @override
    def _estimate_standard_errors(self, statistic: MomentStatistic) -> Array:
        return self._linearize_statistic(statistic)[0]

    @np.errstate(all="ignore")
    def _linearize_statistic(self, statistic: MomentStatistic) -> tuple[Array, Array, Array]:
        """Return each segment's standard error, each row's influence per unit of weight, and its scale by segment."""
        units, sums, is_weighted = self._get_rows().units, self.table.sums, self.schema.is_weighted
        products, evaluate_totals = bind_totals(statistic, sums, is_weighted)
        norms = np.sqrt([sums.totals[tuple(sorted(product * 2))] for product in products])
        totals = np.array([sums.totals[product] for product in products])
        gradient, scale = compute_moment_gradient(evaluate_totals, totals, norms)
        factors = trace_statistic(statistic, is_weighted, with_standard_error=False).factors
        inputs, row_slopes = build_metric_inputs(self._get_rows().batch), np.zeros(len(units.row_segments))

        @np.errstate(all="ignore")
        def add_slopes(block: slice) -> None:
            row_segments = units.row_segments[block] if units.segment_count > 1 else 0
            block_inputs = {model: rows.take(block) for model, rows in inputs.items()}
            for product, coefficients, product_norms in zip(products, gradient, norms, strict=True):
                summands = np.where(product_norms > 0, coefficients / product_norms, 0)[row_segments]
                for factor in (factors[key] for key in product if key != WEIGHT.key):
                    summands = summands * self._rescale(block_inputs[factor.model][factor.term], factor, row_segments)
                row_slopes[block] += summands

        map_row_slices(add_slopes, len(row_slopes), _BLOCK_ROWS)
        errors = scale * units.compute_standard_errors(self._apply_weights(row_slopes), MIN_RELATIVE_VARIANCE)
        return errors, row_slopes, scale

    def _apply_weights(self, row_slopes: Array) -> Array:
        rows = self._get_rows()
        if rows.batch.weight is None:
            return row_slopes
        return np.asarray(row_slopes * self._rescale(rows.batch.weight, WEIGHT, rows.units.row_segments))

    def _rescale(self, values: Array, factor: Factor, row_segments: Array | int) -> Array:
        """Center and scale the `values` of a factor's term as for the sums."""
        sums = self.table.sums
        if factor.is_centered:
            values = values - sums.pivots[factor.key][row_segments]
        exponents = sums.scaling.exponents.get(factor.key)
        return values if exponents is None else scale_values(values, exponents[row_segments])
