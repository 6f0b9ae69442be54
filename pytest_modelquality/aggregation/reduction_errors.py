"""Standard errors and paired tests of reductions.

A few groups are fixed, and only their rows are a sample, so the error follows from the groups' own errors. Many groups,
or groups of one sampling unit, are themselves a sample, so the error follows from the spread of their values.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..data.arrays import Array
from ..data.batch import BASELINE
from ..inference.cluster_robust import ClusterInfluences, SamplingUnits
from ..inference.confidence_intervals import SamplingError
from ..inference.paired_tests import PairedTest
from ..metrics.definition import BoundMetric
from ..metrics.standard_errors import compute_sandwich_errors
from .reduction import GroupReduction
from .requests import MetricRequest

MAX_FIXED_GROUP_COUNT = 30  # A mean or a quantile of more groups treats them as a sample.
_MAX_JACKKNIFED_GROUP_COUNT = 1000  # The covariance between groups costs a metric of rows time per group.


class ReductionErrors(GroupReduction):
    """A reduction with the methods of an accumulator that concern its standard error."""

    def compute_errors(self, request: MetricRequest, segment_indices: Sequence[int]) -> list[SamplingError]:
        errors = self._estimate_errors(request, self._build_mask(segment_indices))
        trial_counts = self.parent.segments.unit_counts
        return [
            SamplingError(
                errors.standard_errors.item(index), errors.degrees_of_freedom.item(index), trial_counts[index]
            )
            for index in segment_indices
        ]

    def run_paired_test(self, metric: BoundMetric, segment_mask: Array) -> PairedTest:
        return self._estimate_errors(MetricRequest(metric, relative_to=BASELINE), segment_mask, is_test=True)

    def compute_cluster_influences(self, _request: MetricRequest, _segment_mask: Array) -> ClusterInfluences | None:
        return None

    def _build_mask(self, segment_indices: Sequence[int]) -> Array:
        return np.bincount(segment_indices, minlength=self.segment_count) > 0

    def _sum_by_segment(self, group_terms: Array) -> Array:
        return np.bincount(self.group_segments, group_terms, self.segment_count)

    @cached_property
    def _shares_units(self) -> Array:
        """The mask of the segments in which a sampling unit has rows in several groups."""
        return np.asarray(self._sum_by_segment(self.groups.segments.unit_counts) > self.parent.segments.unit_counts)

    @cached_property
    def _group_units(self) -> SamplingUnits:
        """The sampling units if the groups are a sample: their clusters if each group lies in one, else the groups."""
        group_clusters = np.arange(len(self.group_segments))
        if self.parent.schema.has_clusters and self._shares_units.any() and self.groups.segments.unit_counts.max() == 1:
            group_clusters[self.groups.units.row_segments] = self.parent.units.row_units
        return SamplingUnits(self.group_segments, group_clusters, self.segment_count)

    @np.errstate(all="ignore")
    def _estimate_errors(self, request: MetricRequest, segment_mask: Array, is_test: bool = False) -> PairedTest:
        """Return the errors in the segments of `segment_mask`. `is_test` estimates them under the null hypothesis."""
        errors = self._build_undefined_errors()
        if not (segment_mask.any() and request.metric.definition.has_interval):
            return errors
        is_fixed = segment_mask.copy()
        if not self.formula.is_gap:
            is_fixed &= self.get_group_values(self.formula.metrics[0], request.model).counts <= MAX_FIXED_GROUP_COUNT
        if is_fixed.any():
            errors = self._estimate_fixed_errors(request, is_fixed, is_test)
        is_sampled = segment_mask & np.isnan(errors.standard_errors)
        if self.formula.is_gap or not is_sampled.any():
            return errors
        sampled, shared = self._estimate_sampled_errors(request), self._estimate_shared_errors(request, is_sampled)
        sampled = _select_errors(shared.standard_errors > sampled.standard_errors, shared, sampled)
        return _select_errors(is_sampled, sampled, errors)

    def _estimate_shared_errors(self, request: MetricRequest, segment_mask: Array) -> PairedTest:
        """Return the error of the groups' mean where clusters span groups. Their spread does not show that noise."""
        request = request._replace(metric=self.formula.metrics[0])
        group_values = self.get_group_values(request.metric, request.model)
        segment_mask = segment_mask & self._shares_units & (self.groups.segments.unit_counts.max() > 1)
        if request.uses_rows:
            segment_mask &= group_values.counts <= _MAX_JACKKNIFED_GROUP_COUNT
        if not segment_mask.any():
            return self._build_undefined_errors()
        errors = self._combine(request, group_values.compute_gradient("mean", 0) * segment_mask[self.group_segments])
        return _select_errors(segment_mask, errors, self._build_undefined_errors())

    def _build_undefined_errors(self) -> PairedTest:
        return PairedTest(np.full(self.segment_count, np.nan), np.full(self.segment_count, np.inf))

    def _estimate_fixed_errors(self, request: MetricRequest, segment_mask: Array, is_test: bool) -> PairedTest:
        """Linearize the reduction. Two models may be decided by different groups, so their variances are averaged."""
        formula, parts = self.formula, []
        models = [request.model, *([request.relative_to] if request.relative_to and formula.kind != "mean" else [])]
        for model in models:
            deciding_metrics = self.reduce_metrics(model).argmax(axis=0)
            part = self._build_undefined_errors()
            for metric_index, metric in enumerate(formula.metrics):
                if (mask := segment_mask & (deciding_metrics == metric_index)).any():
                    gradient = self.get_group_values(metric, model).compute_gradient(formula.kind, formula.level)
                    gradient = np.where(mask[self.group_segments], np.nan_to_num(gradient), 0)
                    part = _select_errors(mask, self._combine(request._replace(metric=metric), gradient, is_test), part)
            parts.append(part)
        errors = np.hypot.reduce([part.standard_errors for part in parts]) / math.sqrt(len(parts))
        return PairedTest(errors, np.min([part.degrees_of_freedom for part in parts], axis=0))

    def _combine(self, request: MetricRequest, coefficients: Array, is_test: bool = False) -> PairedTest:
        """Return the error of each segment's sum of `coefficients` times its groups' values of `request.metric`."""
        metric, group_mask = request.metric, coefficients != 0
        estimate = self.groups.compute(
            metric, request.model, relative_to=request.relative_to, error_mask=None if is_test else group_mask
        )
        if is_test:  # The test of a group in which both models predict the same labels is undefined.
            errors, degrees = self.groups.run_paired_test(metric, group_mask)
            errors = np.where(np.isnan(errors) & (estimate.values == 0), 0, errors)
        else:
            errors, degrees = estimate.standard_errors, estimate.degrees_of_freedom
        terms = np.where(group_mask, coefficients * errors, 0)
        scale = np.nanmax(np.abs(terms), initial=0) or 1  # Prevents overflow of the powers.
        variances = self._sum_by_segment((terms / scale) ** 2)
        # Satterthwaite's approximation.
        inverse_degrees = self._sum_by_segment(np.where(terms != 0, (terms / scale) ** 4 / degrees, 0)) / variances**2
        unit_degrees = np.maximum(self.parent.segments.unit_counts - 1, 1)
        independent = PairedTest(scale * np.sqrt(variances), np.where(variances > 0, 1 / inverse_degrees, unit_degrees))
        is_shared = self._shares_units & (self._sum_by_segment(group_mask) > 1) & independent.is_defined
        if not is_shared.any():
            return independent
        influences = self.groups.compute_cluster_influences(request, group_mask & is_shared[self.group_segments])
        if influences is None:  # The largest error that groups with non-negative correlations can have.
            shared_errors = np.hypot(*(self._sum_by_segment(np.maximum(sign * terms, 0)) for sign in (1, -1)))
        else:
            units = SamplingUnits(self.group_segments[influences.segments], influences.clusters, self.segment_count)
            values = np.nan_to_num(influences.values) * coefficients[influences.segments] / scale
            shared_errors = scale * units.compute_standard_errors(values, 0)
            unit_degrees = np.maximum(units.unit_counts - 1, 1)
        shared = PairedTest(shared_errors, np.minimum(independent.degrees_of_freedom, unit_degrees))
        return _select_errors(is_shared, shared, independent)

    def _estimate_sampled_errors(self, request: MetricRequest) -> PairedTest:
        formula, units, influences = self.formula, self._group_units, np.zeros(len(self.group_segments))
        is_included = np.zeros(len(influences), bool)
        for sign, model in ((1, request.model), (-1, request.relative_to)):
            if model is None:
                continue
            group_values = self.get_group_values(formula.metrics[0], model)
            is_included |= group_values.is_included
            signs = np.full(self.segment_count, sign)
            if request.relative_to and request.metric.definition.better == "zero":  # Magnitudes are compared.
                signs = np.where(group_values.reduce(formula.kind, formula.level) < 0, -sign, sign)
            unit_counts = units.count_units(group_values.is_included)
            influences += signs[self.group_segments] * group_values.compute_influences(
                formula.kind, formula.level, unit_counts
            )
        scale, unit_counts = np.nanmax(np.abs(influences), initial=0) or 1, units.count_units(is_included)
        errors = scale * compute_sandwich_errors(units.sum_squared_totals(influences / scale), unit_counts)
        return PairedTest(errors, np.maximum(unit_counts - 1.0, 1))


def _select_errors(mask: Array, selected: PairedTest, others: PairedTest) -> PairedTest:
    return PairedTest(*(np.where(mask, first, second) for first, second in zip(selected, others, strict=True)))
