"""Estimates, confidence intervals and paired tests of any metric, for the segments of one scope."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..config.checks import Scope
from ..data.arrays import Array
from ..data.batch import BASELINE, CANDIDATE, ModelKey
from ..exceptions import ModelQualityError
from ..inference.confidence_intervals import MIN_INTERVAL_ROWS, ConfidenceInterval
from ..metrics.definition import BoundMetric, CountFormula, ReductionFormula
from ..reasons import Reason
from .accumulator import Estimator
from .estimates import GroupedEstimate
from .moment_accumulator import MomentAccumulator
from .moment_sums import MomentRequest
from .requests import DUMMY, MetricRequest
from .row_accumulator import RowAccumulator
from .schema import InputSchema
from .segments import Segments
lazy from ..inference.cluster_robust import ClusterInfluences, SamplingUnits
lazy from ..inference.paired_tests import PairedTest
lazy from .clustered_confusion import ClusteredConfusionAccumulator
lazy from .clustered_moments import ClusteredMomentAccumulator
lazy from .confusion import ConfusionCells, ConfusionCounts
lazy from .confusion_accumulator import ConfusionAccumulator
lazy from .naive_forecast import NAIVE_FORECAST, attach_naive_forecast
lazy from .reduction_intervals import ReductionEstimator


class GroupedEvaluator:
    """Routes each request to an accumulator, and caches the estimates.

    With `rows`, it fills new accumulators on demand. Without, it is limited to those that a stream has filled.
    `create_evaluator` returns the evaluator of another scope of a stream, from which a reduction takes its groups.
    """

    def __init__(
        self,
        scope: Scope,
        schema: InputSchema,
        rows: RowAccumulator | None,
        moments: MomentAccumulator | None = None,
        confusion: ConfusionAccumulator | None = None,
        create_evaluator: Callable[[Scope], GroupedEvaluator] | None = None,
    ) -> None:
        self.scope, self.schema = scope, schema
        self._rows, self._confusion = rows, confusion
        self._moments = [moments] if moments else []  # One per pass over the rows.
        self._create_stream_evaluator = create_evaluator
        self._group_evaluators: dict[tuple[str, ...], GroupedEvaluator] = {}
        self._pending_moments = MomentRequest()
        self._has_planned_rows = False
        self._estimates: dict[tuple[BoundMetric, ModelKey], GroupedEstimate] = {}

    @cached_property
    def segments(self) -> Segments:
        only_counts_planned = not (self._pending_moments.factors or (self._has_planned_rows and self.has_rows))
        if self._moments:
            segments = self._moments[0].get_segments()
        elif self.schema.target.is_classification and self.scope.per and only_counts_planned:
            segments = self._get_confusion().get_segments()  # Saves a pass.
        else:
            segments = self._accumulate_moments().get_segments()
        if not self.schema.has_clusters:
            return segments
        return segments._replace(cluster_counts=self.units.unit_counts)

    @property
    def has_rows(self) -> bool:
        """Whether the retained rows have the scope's columns. If not, only accumulated sums are available."""
        return self._rows is not None

    @property
    def confusion_cells(self) -> ConfusionCells:
        return self._get_confusion().cells

    @property
    def units(self) -> SamplingUnits:
        """The clusters of each segment. The input must have clusters."""
        return self._require_rows().cluster_rows(self.scope).units

    def get_group_evaluator(self, formula: ReductionFormula) -> GroupedEvaluator:
        """Return the evaluator whose segments are the groups that `formula` reduces."""
        if formula.by not in self._group_evaluators:
            self._group_evaluators[formula.by] = self._create_group_evaluator(self.scope.subdivide(formula.by))
        return self._group_evaluators[formula.by]

    def plan_request(self, request: MetricRequest) -> None:
        """Make the next pass over the rows serve `request` too."""
        request = request.resolve(self.schema.target)
        if isinstance(formula := request.metric.definition.formula, ReductionFormula):
            for metric in formula.metrics:
                self.get_group_evaluator(formula).plan_request(request._replace(metric=metric))
        elif request.uses_moments and request.is_supported_by(self.schema):
            self._pending_moments.update(request.get_moment_request(self.schema.is_weighted))
        self._has_planned_rows |= request.uses_rows

    def is_cached(self, metric: BoundMetric) -> bool:
        """Return whether the candidate's estimate of `metric` is available without reading the rows."""
        return (metric.resolve(self.schema.target), CANDIDATE) in self._estimates

    def can_compute(self, request: MetricRequest) -> bool:
        request = request.resolve(self.schema.target)
        if isinstance(formula := request.metric.definition.formula, ReductionFormula):
            groups = self.get_group_evaluator(formula)
            return all(groups.can_compute(request._replace(metric=metric)) for metric in formula.metrics)
        if self.has_rows or not self._moments:
            return self.has_rows
        if request.uses_moments:
            return self._find_moments(request) is not None
        return not request.uses_rows

    def compute(
        self,
        metric: BoundMetric,
        model: ModelKey = CANDIDATE,
        *,
        relative_to: ModelKey | None = None,
        error_mask: Array | None = None,
    ) -> GroupedEstimate:
        """Estimate `metric` for `model` in each segment.

        Args:
            metric: A metric of the input's task.
            model: CANDIDATE, BASELINE or DUMMY.
            relative_to: A model whose values on the same rows are subtracted.
            error_mask: The segments for which to compute standard errors, which can cost far more than the values.
        """
        metric = metric.resolve(self.schema.target)
        estimate = self._get_estimate(metric, model)
        request = MetricRequest(metric, self.scope, model, relative_to, with_standard_error=True)
        if relative_to:
            estimate = _subtract_estimates(request, estimate, self._get_estimate(metric, relative_to))
        if error_mask is None or not (error_mask.any() and self._has_errors(request)):
            return estimate
        segment_indices = np.flatnonzero(error_mask).tolist()
        errors = self._get_accumulator(request).compute_errors(request, segment_indices)
        return replace(estimate, errors=dict(zip(segment_indices, errors, strict=True)))

    def compute_intervals(self, metric: BoundMetric, segment_indices: Sequence[int]) -> list[ConfidenceInterval | None]:
        """Return the candidate's 95% intervals, in segments where `metric` is defined; None if too few rows."""
        metric = metric.resolve(self.schema.target)
        request = MetricRequest(metric, self.scope, with_standard_error=True)
        is_supported = self._supports_intervals(metric)
        supported_indices = [index for index in segment_indices if is_supported[index]]
        if not (supported_indices and self._has_errors(request)):
            return [None] * len(segment_indices)
        values = self._get_estimate(metric, CANDIDATE).values[supported_indices].tolist()
        intervals = self._get_accumulator(request).compute_intervals(request, supported_indices, values)
        intervals_by_index = dict(zip(supported_indices, intervals, strict=True))
        return [intervals_by_index.get(index) for index in segment_indices]

    def run_paired_test(self, metric: BoundMetric, segment_mask: Array) -> PairedTest:
        """Test the candidate against the baseline in the segments of `segment_mask`."""
        metric = metric.resolve(self.schema.target)
        if isinstance(formula := metric.definition.formula, ReductionFormula):
            has_errors = self._has_errors(MetricRequest(metric, relative_to=BASELINE, with_standard_error=True))
            return self._get_reduction(formula).run_paired_test(metric, segment_mask & has_errors)
        if isinstance(formula, CountFormula) and segment_mask.any():
            standard_errors = np.where(segment_mask, self._get_confusion().compute_swap_errors(metric), np.nan)
            return PairedTest(standard_errors, np.full(len(segment_mask), np.inf))
        difference = self.compute(metric, relative_to=BASELINE, error_mask=segment_mask)
        return PairedTest(difference.standard_errors, difference.degrees_of_freedom)

    def compute_cluster_influences(self, request: MetricRequest, segment_mask: Array) -> ClusterInfluences | None:
        """Return the clusters' influences on the values in `segment_mask`, or None if they are not available."""
        request = request.resolve(self.schema.target)._replace(scope=self.scope)
        accumulator = self._get_accumulator(request._replace(with_standard_error=True))
        return accumulator.compute_cluster_influences(request, segment_mask) if self.schema.has_clusters else None

    def count_classes(self, model: ModelKey = CANDIDATE) -> ConfusionCounts:
        return self.confusion_cells.count_classes(model)

    def find_rare_classes(self, min_row_count: int) -> tuple[str, ...]:
        """Return the labels of the true classes that occur in fewer than `min_row_count` rows."""
        row_counts = self._get_confusion().count_class_rows()
        class_indices = np.flatnonzero((row_counts > 0) & (row_counts < min_row_count)).tolist()
        return tuple(map(self.schema.target.classes.format_label, class_indices))

    def _get_estimate(self, metric: BoundMetric, model: ModelKey) -> GroupedEstimate:
        if estimate := self._estimates.get((metric, model)):
            return estimate
        self.schema.validate_metric(metric, model)
        if model == DUMMY and self.schema.has_naive_dummy:
            rows = RowAccumulator(self.schema, self._require_rows().bins)
            rows.update(attach_naive_forecast(self._require_rows().batch, metric))
            estimate = GroupedEvaluator(self.scope, self.schema, rows).compute(metric, NAIVE_FORECAST)
            return self._estimates.setdefault((metric, model), estimate)
        request = MetricRequest(metric, self.scope, model)
        if not self.can_compute(request):
            raise _build_not_accumulated_error(metric.key)
        with np.errstate(all="ignore"):
            values, get_reason = self._get_accumulator(request).compute(request)
        values = np.where(np.isfinite(values), np.abs(values) if request.is_absolute else values, np.nan)
        minimum, maximum = metric.definition.range  # Rounding can exceed it.
        estimate = GroupedEstimate(self.segments, np.minimum(np.maximum(values, minimum), maximum), get_reason)
        self._estimates[metric, model] = estimate
        return estimate

    def _has_errors(self, request: MetricRequest) -> bool:
        return request.metric.definition.has_interval and self.can_compute(request)

    def _supports_intervals(self, metric: BoundMetric) -> Array:
        min_unit_count = 1 if isinstance(metric.definition.formula, CountFormula) else MIN_INTERVAL_ROWS
        is_supported = self.segments.unit_counts >= min_unit_count
        if metric.definition.interval_needs_minority_rows and "y_true" not in self.scope.columns:
            is_supported &= self._get_confusion().count_minority_units() >= MIN_INTERVAL_ROWS
        return is_supported

    def _create_group_evaluator(self, scope: Scope) -> GroupedEvaluator:
        if self._create_stream_evaluator:
            return self._create_stream_evaluator(scope)
        return GroupedEvaluator(scope, self.schema, self._rows)

    def _get_reduction(self, formula: ReductionFormula) -> ReductionEstimator:
        return ReductionEstimator(formula, self, self.get_group_evaluator(formula))

    def _get_accumulator(self, request: MetricRequest) -> Estimator:
        if isinstance(formula := request.metric.definition.formula, ReductionFormula):
            return self._get_reduction(formula)
        if not request.uses_moments:
            return self._require_rows() if request.uses_rows else self._get_confusion()
        if moments := self._find_moments(request):
            return moments
        self._pending_moments.update(request.get_moment_request(self.schema.is_weighted))
        return self._accumulate_moments()

    def _find_moments(self, request: MetricRequest) -> MomentAccumulator | None:
        return next((moments for moments in reversed(self._moments) if moments.covers(request)), None)

    def _accumulate_moments(self) -> MomentAccumulator:
        """Add a moment accumulator that has the pending sums."""
        rows, schema, scope, request = self._require_rows(), self.schema, self.scope, self._pending_moments
        if schema.has_clusters:
            moments = ClusteredMomentAccumulator(schema, scope, request, partial(rows.cluster_rows, scope))
        else:
            moments = MomentAccumulator(schema, scope, request)
        self._pending_moments = MomentRequest()
        moments.update(rows.group_rows(scope))
        self._moments.append(moments)
        return moments

    def _get_confusion(self) -> ConfusionAccumulator:
        if self._confusion is None:
            rows, schema, scope = self._require_rows(), self.schema, self.scope
            if schema.has_clusters:
                confusion = ClusteredConfusionAccumulator(schema, scope, partial(rows.cluster_rows, scope))
            else:
                confusion = ConfusionAccumulator(schema, scope)
            confusion.update(rows.group_rows(scope))
            self._confusion = confusion
        return self._confusion

    def _require_rows(self) -> RowAccumulator:
        if self._rows is None:
            raise _build_not_accumulated_error("This scope")
        return self._rows


@np.errstate(all="ignore")
def _subtract_estimates(
    request: MetricRequest, estimate: GroupedEstimate, reference: GroupedEstimate
) -> GroupedEstimate:
    def get_reason(segment_index: int) -> Reason:
        return (estimate if np.isnan(estimate.values[segment_index]) else reference).get_reason(segment_index)

    return GroupedEstimate(estimate.segments, request.subtract(estimate.values, reference.values), get_reason)


def _build_not_accumulated_error(subject: str) -> ModelQualityError:
    return ModelQualityError(
        f"{subject} was not computed, and the batches cannot be read again. Name it in a check, or under `warn`.",
        code="metric_not_accumulated",
    )
