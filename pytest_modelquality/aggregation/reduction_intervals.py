"""Confidence intervals of reductions."""

import math
from collections.abc import Sequence

import numpy as np

from ..data.arrays import Array
from ..inference.confidence_intervals import ConfidenceInterval, SamplingError, compute_interval
from ..inference.reductions import GroupValues
from ..inference.student_t import compute_t_critical
from ..metrics.definition import BoundMetric, MetricDefinition, ReductionFormula
from .reduction_errors import MAX_FIXED_GROUP_COUNT, ReductionErrors
from .requests import MetricRequest
lazy from ..inference.gap_intervals import GroupSample, compute_gap_interval, fit_group_sample

# With more groups than this, the interval of a gap uses the extreme ones, and evenly spaced ones for the dispersion.
_MAX_SIMULATED_GROUP_COUNT = 100
_EXTREME_GROUP_COUNT = 10
_SPACED_GROUP_COUNT = 50


class ReductionEstimator(ReductionErrors):
    """A reduction with all the methods by which an evaluator queries an accumulator."""

    @np.errstate(all="ignore")
    def compute_intervals(
        self, request: MetricRequest, segment_indices: Sequence[int], values: Sequence[float]
    ) -> list[ConfidenceInterval | None]:
        pairs = list(zip(segment_indices, values, strict=True))
        if self.formula.is_gap:
            all_bounds = [self._compute_gap_bounds(request, index) for index in segment_indices]
        elif self.formula.kind == "quantile":
            all_bounds = [
                self._reduce_bounds(index) or self._bound_quantile(request, index, value) for index, value in pairs
            ]
        else:
            errors = self.compute_errors(request, segment_indices)
            all_bounds = [self._bound_mean(*pair, error) for pair, error in zip(pairs, errors, strict=True)]
        minimum, maximum = request.metric.definition.range
        intervals: list[ConfidenceInterval | None] = []
        for bounds, value in zip(all_bounds, values, strict=True):
            low, high = bounds or (math.nan, math.nan)
            interval = ConfidenceInterval(min(max(low, minimum), value), max(min(high, maximum), value))
            intervals.append(interval if all(map(math.isfinite, interval)) else None)
        return intervals

    def _reduce_bounds(self, index: int) -> tuple[float, float] | None:
        """Reduce the bounds of fixed groups. That is conservative, but holds for biased values and for a quantile."""
        formula, metric = self.formula, self.formula.metrics[0]
        group_indices = self.get_group_values(metric).list_groups(index).tolist()
        if len(group_indices) > MAX_FIXED_GROUP_COUNT:
            return None
        intervals = list(filter(None, self.groups.compute_intervals(metric, group_indices)))
        if len(intervals) < len(group_indices):
            return None
        low, high = np.mean(intervals, 0) if formula.kind == "mean" else np.quantile(intervals, formula.level, 0)
        return float(low), float(high)

    def _bound_quantile(self, request: MetricRequest, index: int, value: float) -> tuple[float, float]:
        """Return the order statistics that enclose the quantile of a sample of groups, or else the range's ends."""
        group_values = self.get_group_values(self.formula.metrics[0])
        bounds = group_values.bound_quantile(
            self.formula.level, self._group_units.count_units(group_values.is_included)
        )
        minimum, maximum = request.metric.definition.range
        low = minimum if bounds.lacks_low[index] else bounds.low.item(index)
        high = maximum if bounds.lacks_high[index] else bounds.high.item(index)
        errors, degrees = self._estimate_shared_errors(request, self._build_mask([index]))
        half_width = float(np.nan_to_num(errors[index])) * compute_t_critical(degrees.item(index))
        return min(low, value - half_width), max(high, value + half_width)

    def _bound_mean(self, index: int, value: float, error: SamplingError) -> tuple[float, float] | None:
        metric = self.formula.metrics[0]
        definition, group_indices = self._get_scale_definition(metric), self.get_group_values(metric).list_groups(index)
        if definition.is_gap and (bounds := self._reduce_bounds(index)):
            return bounds
        if not (definition.is_builtin or error.standard_error):  # A user's proportion of 0 or 1 is not certain.
            return None
        trial_count, max_bias = error.degrees_of_freedom + 1, 0.0
        group_mask = self._build_group_mask(group_indices) & (len(group_indices) <= MAX_FIXED_GROUP_COUNT)
        if errors := self.groups.compute(metric, error_mask=group_mask).errors.values():
            *_, trial_counts, max_biases = np.array([error[:4] for error in errors]).T
            trial_count = min(error.trial_count, len(trial_counts) ** 2 / np.sum(1 / trial_counts))
            max_bias = float(max_biases.mean())
        error = error._replace(trial_count=float(trial_count), max_bias=max_bias, has_mixed_clusters=True)
        return compute_interval(definition, self.parent.schema.target, value, error)

    def _compute_gap_bounds(self, request: MetricRequest, index: int) -> tuple[float, float] | None:
        samples: list[GroupSample] = []
        group_count = 0
        for metric in self.formula.metrics:
            group_values = self.get_group_values(metric)
            group_count += int(group_values.counts[index])
            if (sample := self._fit_groups(request._replace(metric=metric), group_values, index)) is None:
                return None
            samples.append(sample)
        return compute_gap_interval(samples, self.formula.kind == "ratio", group_count)

    def _fit_groups(self, request: MetricRequest, group_values: GroupValues, index: int) -> GroupSample | None:
        """Model the noise of the groups of the segment at `index`."""
        group_indices, unit_counts = group_values.list_groups(index), self.groups.segments.unit_counts
        if len(group_indices) > _MAX_SIMULATED_GROUP_COUNT:
            values = group_values.values[group_indices]
            order = np.argsort((values - np.median(values)) * np.sqrt(unit_counts[group_indices]), kind="stable")
            spaced = np.linspace(0, len(values) - 1, _SPACED_GROUP_COUNT).astype(np.intp)
            extremes = (order[:_EXTREME_GROUP_COUNT], order[-_EXTREME_GROUP_COUNT:], [values.argmin(), values.argmax()])
            group_indices = group_indices[np.unique(np.concatenate([spaced, *extremes]))]
        if self.parent.schema.has_clusters and unit_counts[group_indices].max() < 2:
            return None  # The rows of one cluster say nothing about the variance between clusters.
        estimate = self.groups.compute(request.metric, error_mask=self._build_group_mask(group_indices))
        if not estimate.errors:
            return None
        errors, degrees, trial_counts = np.array([estimate.errors[group][:3] for group in group_indices.tolist()]).T
        trial_counts = np.where(trial_counts > 0, trial_counts, unit_counts[group_indices])
        definition, values = self._get_scale_definition(request.metric), group_values.values[group_indices]
        sample = fit_group_sample(definition, values, errors, degrees, trial_counts)
        if sample is None or not self._shares_units[index]:
            return sample
        # Shared clusters correlate the groups. All variances are scaled as that of the extreme pair is.
        gradient = group_values.compute_gradient(self.formula.kind, 0) * (self.group_segments == index)
        variance = self._combine(request, np.nan_to_num(gradient)).standard_errors[index] ** 2
        factor = variance / np.sum(np.square(gradient[group_indices] * errors))
        return sample._replace(variance_factors=sample.variance_factors * factor) if 0 < factor < math.inf else sample

    def _build_group_mask(self, group_indices: Array) -> Array:
        return np.bincount(group_indices, minlength=len(self.group_segments)) > 0

    def _get_scale_definition(self, metric: BoundMetric) -> MetricDefinition:
        """Return the definition whose scale the values of `metric` have: for a mean, that of the averaged metric."""
        definition = metric.resolve(self.parent.schema.target).definition
        if isinstance(formula := definition.formula, ReductionFormula) and not formula.is_gap:
            return self._get_scale_definition(formula.metrics[0])
        return definition
