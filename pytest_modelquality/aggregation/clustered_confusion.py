"""The accumulator for formulas of class counts, where the sampling unit is the cluster."""

from collections.abc import Callable, Sequence
from typing import override

import numpy as np

from ..config.checks import Scope
from ..data.arrays import Array
from ..data.batch import BASELINE, CANDIDATE, ModelKey
from ..data.hashing import factorize
from ..inference.cluster_robust import ClusterInfluences, SamplingUnits
from ..inference.delta_method import DERIVATIVE_STEP, MIN_CELL_VARIANCE
from ..metrics.definition import BoundMetric, Unit
from .clustered_rows import ClusteredRows
from .confusion import ConfusionCells, ConfusionCounts
from .confusion_accumulator import ConfusionAccumulator
from .requests import MetricRequest
from .schema import InputSchema

type CountStatistic = Callable[[ConfusionCounts], Array]

_BLOCK_COUNTS = 262_144  # Perturbed class counts are evaluated in blocks of about this many numbers.
_MIN_DENOMINATOR_SLOPE = 1e-6  # A smaller slope is a rounding error.


class ClusteredConfusionAccumulator(ConfusionAccumulator):
    """Takes values from the table, and influence values from the rows that `get_rows` returns."""

    def __init__(self, schema: InputSchema, scope: Scope, get_rows: Callable[[], ClusteredRows]) -> None:
        super().__init__(schema, scope)
        self._get_rows = get_rows
        self._cell_tables: dict[tuple[ModelKey, ...], _CellTable] = {}

    @override
    def count_minority_units(self) -> Array:
        rows, cells = self._get_rows(), self.cells
        row_counts = cells._replace(weights=self.table.sums.row_counts).count_classes().actual_positives
        return rows.units.count_units(rows.batch.y != row_counts.argmax(axis=1)[rows.units.row_segments])

    @override
    @np.errstate(all="ignore")
    def compute_swap_errors(self, metric: BoundMetric) -> Array:
        """Under the null hypothesis, the two models' predictions are exchangeable cluster by cluster."""
        influences = self.compute_swap_influences(metric, CANDIDATE, BASELINE)
        influences -= self.compute_swap_influences(metric, BASELINE, CANDIDATE)
        variances = self._get_rows().units.sum_squared_totals(influences) / 4
        return np.sqrt(np.where(variances > MIN_CELL_VARIANCE, variances, np.nan))

    @np.errstate(all="ignore")
    def compute_swap_influences(self, metric: BoundMetric, model: ModelKey, other_model: ModelKey) -> Array:
        """Return the change in the value of `model` if each row alone had the prediction of `other_model`."""
        table = self._get_cell_table(CANDIDATE, BASELINE)
        return table.compute_influences(np.nan_to_num(table.compute_swap_slopes(metric.compute, model, other_model)))

    @override
    @np.errstate(all="ignore")
    def _estimate_errors(self, request: MetricRequest) -> Array:
        units, (table, influences) = self._get_rows().units, self._linearize(request)
        errors = units.compute_standard_errors(influences, MIN_CELL_VARIANCE)
        trial_counts = self._count_trials(request) / _compute_rows_per_trial(request, table, units)
        max_biases, is_mixed = np.zeros(units.segment_count), units.find_mixed_segments(table.row_cells)
        return np.column_stack([errors, units.unit_counts - 1, trial_counts, max_biases, is_mixed])

    @override
    def compute_cluster_influences(self, request: MetricRequest, segment_mask: Array) -> ClusterInfluences:
        return self._get_rows().label_influences(self._linearize(request)[1])

    @np.errstate(all="ignore")
    def _linearize(self, request: MetricRequest) -> tuple[_CellTable, Array]:
        """Return the cells of the request's models, and each row's influence on its segment's value."""
        table = self._get_cell_table(*filter(None, (request.model, request.relative_to)))
        slopes = table.compute_slopes(request.metric.compute, request.model)
        if request.relative_to:
            slopes -= table.compute_slopes(request.metric.compute, request.relative_to)
        return table, table.compute_influences(slopes)

    def _get_cell_table(self, *models: ModelKey) -> _CellTable:
        table = self._cell_tables.get(models) or _CellTable(self._get_rows(), models)
        if not self.scope.anywhere:  # A table holds numbers per row, and `anywhere` has one scope per feature.
            self._cell_tables[models] = table
        return table


class _CellTable:
    """The confusion cells of `models`, with the cell of each row. A cell's `weight_norms` is over its clusters."""

    def __init__(self, rows: ClusteredRows, models: Sequence[ModelKey]) -> None:
        batch, units, classes = rows.batch, rows.units, rows.batch.target.classes
        predictions = {model: batch.outputs[model].require_pred() for model in models}
        self.row_cells, cell_rows = factorize(units.row_segments * len(classes.names) + batch.y)
        for class_indices in predictions.values():
            self.row_cells, cell_rows = factorize(self.row_cells * len(classes.names) + class_indices)
        self._row_weights = np.ones(len(batch))
        if batch.weight is not None:  # Normalized, so that their squares stay in the floating-point range.
            max_weights = np.zeros(units.segment_count)
            np.maximum.at(max_weights, units.row_segments, batch.weight)
            self._row_weights = batch.weight / max_weights[units.row_segments]
        cell_units = SamplingUnits(self.row_cells, units.row_units, len(cell_rows))
        self._cells = ConfusionCells(
            classes,
            units.segment_count,
            units.row_segments[cell_rows],
            batch.y[cell_rows],
            {model: class_indices[cell_rows] for model, class_indices in predictions.items()},
            np.bincount(self.row_cells, self._row_weights),
            np.sqrt(cell_units.sum_squared_totals(self._row_weights)),
        )

    def compute_influences(self, cell_slopes: Array) -> Array:
        """Return each row's weight times the slope of its cell."""
        return np.asarray(cell_slopes[self.row_cells] * self._row_weights)

    def compute_slopes(self, statistic: CountStatistic, model: ModelKey) -> Array:
        """Return the derivative of the `statistic` of `model` by each cell's weight."""
        steps = DERIVATIVE_STEP * self._cells.weight_norms
        upper, lower = (self._evaluate_perturbed(statistic, model, {model: sign * steps}) for sign in (1, -1))
        return np.asarray((upper - lower) / (2 * steps))

    def compute_swap_slopes(self, statistic: CountStatistic, model: ModelKey, other_model: ModelKey) -> Array:
        """Return the change of `statistic` per unit of a cell's weight that gets the prediction of `other_model`.

        The step is finite, for the reasons given in `inference.paired_tests.compute_swap_errors`.
        """
        cells = self._cells
        steps = np.minimum(cells.weight_norms, cells.weights)
        changes = self._evaluate_perturbed(statistic, model, {model: -steps, other_model: steps})
        changes -= statistic(cells.count_classes(model))[cells.segment_indices]
        return np.where(cells.predicted_classes[model] == cells.predicted_classes[other_model], 0, changes / steps)

    def _evaluate_perturbed(
        self, statistic: CountStatistic, model: ModelKey, increments: dict[ModelKey, Array]
    ) -> Array:
        """Return, per cell, the `statistic` of `model` in the cell's segment after a change in that cell alone.

        Each array of `increments` is weight that is added with the cell's true class and its key's predicted class.
        """
        cells = self._cells
        counts, values = cells.count_classes(model), np.empty(len(cells.weights))
        block_size = max(_BLOCK_COUNTS // len(cells.classes.names), 1)
        for start in range(0, len(values), block_size):
            block = slice(start, start + block_size)
            perturbed_counts = counts.take(cells.segment_indices[block])
            for key, weights in increments.items():
                perturbed_counts.add(cells.true_classes[block], cells.predicted_classes[key][block], weights[block])
            values[block] = statistic(perturbed_counts)
        return values


def _compute_rows_per_trial(request: MetricRequest, table: _CellTable, units: SamplingUnits) -> Array:
    """Return, per segment, the mean size of a cluster among the rows in the denominator of the request's metric."""

    def compute_denominator(counts: ConfusionCounts) -> Array:
        request.metric.compute(counts)
        return counts.sum_last_denominator()

    if request.metric.definition.unit is Unit.CORRELATION:  # Every row is in the denominator of MCC and kappa.
        row_mask = np.ones(len(table.row_cells), bool)
    else:
        row_mask = (table.compute_slopes(compute_denominator, request.model) > _MIN_DENOMINATOR_SLOPE)[table.row_cells]
    return np.asarray(np.bincount(units.row_segments, row_mask) / units.count_units(row_mask))
