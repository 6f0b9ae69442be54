"""Values, standard errors and intervals on the cells of one scope."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from ..config.checks import OVERALL
from ..data.arrays import Array
from ..data.batch import PredictionBatch
from ..data.hashing import mix_hashes
from ..inference.cluster_robust import ClusterInfluences
from ..inference.confidence_intervals import ConfidenceInterval, SamplingError, compute_interval
from ..inference.custom_intervals import compute_custom_interval
from ..inference.delta_method import MIN_CELL_VARIANCE, MIN_RELATIVE_VARIANCE
from ..inference.jackknife import BUCKET_COUNT, MIN_BUCKET_UNITS, Buckets, SubsetStatistic, compute_jackknife_error
from ..inference.paired_tests import PairedTest
from ..metrics.definition import BoundMetric, MomentFormula
from ..reasons import Reason
from .cell_groups import Cells, ScopeCells
from .metric_inputs import SegmentValues
from .output_averages import Average, create_average, split_average
from .requests import MetricRequest


def _count_in_cells(result: SegmentValues) -> SegmentValues:
    """Return `result` with reasons that do not call a number of cells a number of rows."""

    def get_reason(segment_index: int) -> Reason:
        reason = result.get_reason(segment_index)
        return (
            Reason(reason.code, {**reason.parameters, "unit": "value"}) if "row_count" in reason.parameters else reason
        )

    return SegmentValues(result.values, get_reason)


class SingleOutputEstimator:
    """For a scope whose segments each have one output. The one-column engine applies unchanged."""

    def __init__(self, cells: ScopeCells) -> None:
        self._groups, self._evaluator = cells.pooled, cells.pooled.evaluator

    def _get_metric(self, metric: BoundMetric) -> BoundMetric:
        return split_average(metric, self._evaluator.schema.target.is_classification)[0]

    def plan_request(self, request: MetricRequest) -> None:
        self._evaluator.plan_request(request)

    def compute(self, request: MetricRequest) -> SegmentValues:
        estimate = self._evaluator.compute(self._get_metric(request.metric), request.model)

        def get_reason(segment_index: int) -> Reason:
            return self._groups.name_output(estimate.get_reason(segment_index), segment_index, with_prefix=False)

        return _count_in_cells(SegmentValues(estimate.values, get_reason))

    def compute_errors(self, request: MetricRequest, segment_indices: Sequence[int]) -> list[SamplingError]:
        error_mask = np.bincount(segment_indices, minlength=len(self._evaluator.segments.row_counts)) > 0
        estimate = self._evaluator.compute(
            self._get_metric(request.metric), request.model, relative_to=request.relative_to, error_mask=error_mask
        )
        return [estimate.errors[index] for index in segment_indices]

    def compute_intervals(
        self, request: MetricRequest, segment_indices: Sequence[int], _values: Sequence[float]
    ) -> list[ConfidenceInterval | None]:
        return self._evaluator.compute_intervals(self._get_metric(request.metric), segment_indices)

    def compute_cluster_influences(self, request: MetricRequest, segment_mask: Array) -> ClusterInfluences | None:
        if request.uses_rows:  # The jackknife's buckets would depend on the row order.
            return None
        request = request._replace(metric=self._get_metric(request.metric))
        return self._groups.influence_evaluator.compute_cluster_influences(request, segment_mask)

    def run_swap_test(self, metric: BoundMetric, segment_mask: Array) -> PairedTest:
        return self._evaluator.run_paired_test(self._get_metric(metric), segment_mask)


class AverageEstimator:
    """For a scope whose segments have several outputs. The errors of one row's outputs may be correlated."""

    def __init__(self, cells: ScopeCells) -> None:
        self._cells = cells
        self._planned_error_requests: list[MetricRequest] = []

    def plan_request(self, request: MetricRequest) -> None:
        if request.with_standard_error:
            self._planned_error_requests.append(request)
        self._cells.by_output.evaluator.plan_request(request._replace(with_standard_error=False))

    def compute(self, request: MetricRequest) -> SegmentValues:
        if not len(self._cells.by_output.batch):
            return SegmentValues(np.zeros(0), lambda _: Reason("no_rows"))
        return _count_in_cells(create_average(request.metric, self._cells).compute(request.model))

    @np.errstate(all="ignore")
    def compute_errors(self, request: MetricRequest, segment_indices: Sequence[int]) -> list[SamplingError]:
        average = create_average(request.metric, self._cells)
        groups = average.groups
        unit_counts = trial_counts = groups.units.unit_counts
        if groups.batch.target.is_classification:
            trial_counts = np.clip(np.bincount(groups.cell_segments, groups.batch.y), 1, unit_counts)
        if (influences := self._compute_influences(request, average)) is None:
            errors = [compute_jackknife_error(*self._prepare_jackknife(request, index)) for index in segment_indices]
        else:
            scales = np.zeros(len(unit_counts))  # They keep the squares in the floating-point range.
            np.fmax.at(scales, groups.cell_segments, np.abs(influences))
            scales[scales == 0] = 1
            influences = influences / scales[groups.cell_segments]
            standard_errors = scales * groups.units.compute_standard_errors(influences, MIN_RELATIVE_VARIANCE)
            errors = [(standard_errors[index], unit_counts[index] - 1) for index in segment_indices]
        max_biases = _compute_max_biases(request, average)
        return [
            SamplingError(float(error), float(degrees), float(trial_counts[index]), float(max_biases[index]), True)
            for index, (error, degrees) in zip(segment_indices, errors, strict=True)
        ]

    def compute_intervals(
        self, request: MetricRequest, segment_indices: Sequence[int], values: Sequence[float]
    ) -> list[ConfidenceInterval | None]:
        definition, target = request.metric.definition, self._cells.by_output.batch.target
        if not definition.is_builtin:
            return [
                compute_custom_interval(value, *self._prepare_jackknife(request, index))
                for index, value in zip(segment_indices, values, strict=True)
            ]
        errors = self.compute_errors(request, segment_indices)
        return list(map(partial(compute_interval, definition, target), values, errors, strict=True))

    @np.errstate(all="ignore")
    def compute_cluster_influences(self, request: MetricRequest, _segment_mask: Array) -> ClusterInfluences | None:
        average = create_average(request.metric, self._cells)
        if (influences := self._compute_influences(request, average)) is None:
            return None
        return ClusterInfluences(average.groups.cell_clusters, average.groups.cell_segments, influences)

    @np.errstate(all="ignore")
    def run_swap_test(self, metric: BoundMetric, segment_mask: Array) -> PairedTest:
        """Under the null hypothesis, the two models' predictions are exchangeable unit by unit."""
        average = create_average(metric, self._cells)
        variances = average.groups.units.sum_squared_totals(average.compute_swap_influences()) / 4
        standard_errors = np.sqrt(np.where(segment_mask & (variances > MIN_CELL_VARIANCE), variances, np.nan))
        return PairedTest(standard_errors, np.full(len(segment_mask), np.inf))

    def _compute_influences(self, request: MetricRequest, average: Average) -> Array | None:
        while self._planned_error_requests:
            self._cells.by_output.influence_evaluator.plan_request(self._planned_error_requests.pop())
        influences = average.compute_influences(request.model)
        if influences is None or request.relative_to is None:
            return influences
        if (reference_influences := average.compute_influences(request.relative_to)) is None:
            return None
        if request.metric.definition.better == "zero":  # Magnitudes are compared.
            segments = average.groups.cell_segments
            influences = influences * np.sign(average.compute(request.model).values)[segments]
            reference_influences = reference_influences * np.sign(average.compute(request.relative_to).values)[segments]
        return np.asarray(influences - reference_influences)

    def _prepare_jackknife(self, request: MetricRequest, segment_index: int) -> tuple[SubsetStatistic, Buckets, Array]:
        """Return the arguments of `compute_jackknife_error` for the cells of one segment."""
        groups = self._cells.by_output
        cell_indices = np.flatnonzero(groups.cell_segments == segment_index)
        batch, bins = groups.batch.take(cell_indices), groups.cells.bins
        cell_units = np.unique(groups.units.row_units[cell_indices], return_inverse=True)[1]

        @np.errstate(all="ignore")
        def evaluate_subset(subset: Array) -> float:
            average = create_average(request.metric, ScopeCells(Cells(batch.take(subset), bins), OVERALL))
            value = average.compute(request.model).values
            if request.relative_to:
                value = request.subtract(value, average.compute(request.relative_to).values)
            return float(value[0])

        def evaluate_subsets(subsets: Iterable[Array]) -> Array:
            return np.array(list(map(evaluate_subset, subsets)))

        return evaluate_subsets, _assign_buckets(batch, cell_units, request), cell_units


@np.errstate(over="ignore")
def _assign_buckets(cells: PredictionBatch, cell_units: Array, request: MetricRequest) -> Buckets:
    """Assign the units round-robin in the order of a hash of their values, which is independent of the row order."""
    (output_column,) = cells.keys.values()
    hashes = mix_hashes(output_column.values)
    # Other models, such as named references, must not affect the result.
    outputs = [cells.outputs[model] for model in (request.model, request.relative_to) if model in cells.outputs]
    for values in (cells.y, *(array for output in outputs for array in (output.pred, output.score))):
        if values is not None:
            hashes = mix_hashes(hashes + values.astype(np.float32).view(np.uint32))
    unit_hashes = np.zeros(cell_units.max() + 1, np.uint64)
    np.add.at(unit_hashes, cell_units, hashes)
    unit_count = min_class_count = len(unit_hashes)
    if cells.target.is_classification:
        min_class_count = np.bincount(2 * output_column.values.astype(np.intp) + cells.y, minlength=2).min()
    # A user's metric may be a total, which one bucket does not estimate.
    are_large = (
        request.metric.definition.is_builtin
        and cells.clusters is None
        and bool(min_class_count >= MIN_BUCKET_UNITS * BUCKET_COUNT)
    )
    return Buckets(np.argsort(np.argsort(unit_hashes)) % BUCKET_COUNT, min(unit_count, BUCKET_COUNT), are_large)


def _compute_max_biases(request: MetricRequest, average: Average) -> Array:
    """Return the mean over the outputs of `SamplingError.max_bias`."""
    groups, formula = average.groups, request.metric.definition.formula
    if request.relative_to or not (isinstance(formula, MomentFormula) and formula.summands):
        return np.zeros(len(groups.segment_starts))
    is_selected = np.ones(len(groups.group_segments), bool)
    errors = groups.evaluator.compute(average.metric, request.model, error_mask=is_selected).errors
    max_biases = np.array([error.max_bias for error in errors.values()])
    return np.asarray(groups.sum_by_segment(max_biases) / groups.sum_by_segment(is_selected))
