"""Evaluation of `does not regress`, which separates a worse model from the noise of retraining.

A loss increase over the margin fails if it is significant or large, and is inconclusive otherwise.
A significant increase that costs half of the baseline's lead over the dummy fails whatever the margin.
The constants were chosen on the tuning sets of benchmarks/guard.py, and docs/benchmarks.md has their error rates.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..aggregation.evaluator import GroupedEvaluator
from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.schema import InputSchema
from ..config.checks import OVERALL, RegressionCheck, Scope
from ..config.model_config import ModelConfig
from ..data.arrays import Array
from ..data.batch import BASELINE, CANDIDATE
from ..data.target import TIME_BLOCK_KEY
from ..metrics.definition import BoundMetric, CountFormula, MetricDefinition, MomentFormula, ReductionFormula
from .dummy_lead import MAX_LOST_LEAD_FRACTION, compute_dummy_value
from .loss_scale import compute_loss_scale, from_loss, infer_score_range, is_bounded_custom_score, to_loss
from .margins import Margin, convert_absolute_margin, get_margin, get_scale_metric
from .outcomes import (
    LostLead,
    RegressionRule,
    ScopeOutcome,
    SegmentPool,
    SegmentStatus,
    Tolerance,
    build_reason_lookup,
)
from .segment_sizes import SMALL_SEGMENT_UNIT_COUNT, build_pool, has_min_size, has_too_few_clusters
from .thresholds import compute_rounding_tolerance
lazy from ..aggregation.output_evaluator import selects_output
lazy from ..inference.run_variance import UnboundedRunTest
lazy from . import serial_noise

MIN_OVERALL_ROW_FRACTION = 0.5  # A filter that keeps this much, such as `where y_true != 0`, counts as all rows.
# A metric can be undefined because the model stopped predicting a class. Under `anywhere`, that fails a segment only
# if the baseline predicted the class for this many of its rows.
MIN_DROPPED_CLASS_ROW_COUNT = 30

# Added to the configured margin, because retraining moves a segment's loss more than the overall loss.
SEGMENT_EXTRA_MARGIN = 0.15
SMALL_SEGMENT_EXTRA_MARGIN = 0.45

# A relative loss increase above these is large.
OVERALL_LARGE_INCREASE = 0.2
SEGMENT_LARGE_INCREASE = 0.5
SMALL_SEGMENT_LARGE_INCREASE = 2.0
# With more segments than this, the two segment thresholds grow as the expected maximum of that many normal variables.
REFERENCE_SEGMENT_COUNT = 20

# One-sided significance levels, each divided by the number of segments (Bonferroni correction).
FAILURE_ALPHA = 0.01  # At this level, any increase over the margin fails.
# A classifier's large increase must reach this level to fail, because a small error count often rises by half.
LARGE_INCREASE_ALPHA = 0.05
# In a small or per-value segment, for a classifier or with several runs, an increase must reach this level to warn.
# Otherwise most retrainings would.
WARNING_ALPHA = 0.5

_THRESHOLD_TOLERANCE = 1e-9  # Relative. An increase that equals a threshold up to rounding does not exceed it.


class _LossChange(NamedTuple):
    """The change from the baseline to the model, per segment."""

    increase: Array  # Of the loss. NaN if either value is undefined.
    difference: Array  # The same change in the metric's units, which are those of its standard error.
    scale: Array  # The denominator of the relative increase.
    # `scale`, but at least that of all rows. Where the baseline is nearly perfect, any increase is relatively large.
    floored_scale: Array
    baseline_values: Array


class RegressionOutcomes(NamedTuple):
    rule: RegressionRule
    scope_outcomes: tuple[ScopeOutcome, ...]
    pooled_outcomes: tuple[ScopeOutcome, ...]


def run_regression_check(
    check: RegressionCheck, model: ModelConfig, evaluators: EvaluatorSet, scope_evaluators: Sequence[GroupedEvaluator]
) -> RegressionOutcomes:
    """Compare the model with the baseline in the check's segments, in the pools of small ones, and on all its rows."""
    ungrouped_evaluator = evaluators[check.scope.ungrouped]
    target = evaluators.schema.target
    if target.output_names and not (selects_output(check.scope, target) or target.output_key in check.metric.columns):
        # An output with large values would hide the others in their mean.
        output_scope = Scope(check.scope.where, (target.output_key,), anywhere=True)
        scope_evaluators = [*scope_evaluators, evaluators[output_scope]]
    if ungrouped_evaluator not in scope_evaluators:
        scope_evaluators = [*scope_evaluators, ungrouped_evaluator]
    pools = dict(filter(None, (build_pool(evaluators, evaluator, model.min_rows) for evaluator in scope_evaluators)))
    segment_count = len(pools) + sum(
        int(has_min_size(evaluator.segments, model.min_rows).sum())
        for evaluator in scope_evaluators
        if not is_overall(evaluator)
    )
    definition = check.metric.definition
    if not definition.is_builtin:
        definition = infer_score_range(definition, ungrouped_evaluator.compute(check.metric, BASELINE).values)
    rule = _build_rule(definition, get_margin(check, model.margin), segment_count, model.min_rows)

    scope_outcomes = []
    for evaluator in scope_evaluators:
        outcome = _compare_segments(check, evaluator, ungrouped_evaluator, rule)
        is_ungrouped = evaluator is ungrouped_evaluator
        scope_outcomes.append(_apply_dummy_lead(check, evaluators, outcome) if is_ungrouped else outcome)
    pooled_outcomes = (
        _compare_segments(check, evaluator, ungrouped_evaluator, rule, pool) for pool, evaluator in pools.items()
    )
    return RegressionOutcomes(rule, tuple(scope_outcomes), tuple(pooled_outcomes))


def _build_rule(definition: MetricDefinition, margin: Margin, segment_count: int, min_row_count: int) -> RegressionRule:
    multiplicity_factor = math.sqrt(math.log(max(segment_count, REFERENCE_SEGMENT_COUNT), REFERENCE_SEGMENT_COUNT))

    def to_metric_scale(increase: float) -> float:
        return (1 + increase) ** 2 - 1 if definition.is_squared else increase

    def build_tolerance(extra_margin: float, large_increase: float) -> Tolerance:
        relative_margin = margin.relative + to_metric_scale(extra_margin)
        return Tolerance(relative_margin, to_metric_scale(large_increase * multiplicity_factor))

    return RegressionRule(
        definition,
        margin.absolute,
        overall=Tolerance(margin.relative, OVERALL_LARGE_INCREASE),
        segment=build_tolerance(SEGMENT_EXTRA_MARGIN, SEGMENT_LARGE_INCREASE),
        small_segment=build_tolerance(SMALL_SEGMENT_EXTRA_MARGIN, SMALL_SEGMENT_LARGE_INCREASE),
        segment_count=segment_count,
        min_row_count=min_row_count,
    )


def is_overall(evaluator: GroupedEvaluator) -> bool:
    """Return whether the overall tolerance applies to the evaluator's scope, rather than those of segments."""
    if evaluator.scope.per:
        return False
    min_row_count = MIN_OVERALL_ROW_FRACTION * evaluator.schema.row_count
    return evaluator.scope == OVERALL or bool(evaluator.segments.row_counts.sum() >= min_row_count)


def has_discrete_loss(definition: MetricDefinition, schema: InputSchema) -> bool:
    """Return whether the loss may come from a few mistakes or groups, so that a large increase can be chance."""
    return schema.target.task.family != "regression" or is_bounded_custom_score(definition) or definition.is_gap


@np.errstate(all="ignore")
def _compare_segments(
    check: RegressionCheck,
    evaluator: GroupedEvaluator,
    ungrouped_evaluator: GroupedEvaluator,
    rule: RegressionRule,
    pool: SegmentPool | None = None,
) -> ScopeOutcome:
    """Compare the model with the baseline in each segment. `ungrouped_evaluator` has all rows of the check."""
    metric, definition = check.metric, check.metric.definition
    estimate, baseline_estimate = evaluator.compute(metric), evaluator.compute(metric, BASELINE)
    values, baseline_values = estimate.values, baseline_estimate.values
    if not (baseline_values > rule.definition.range[1]).any():  # Such a value disproves the inferred range.
        definition = rule.definition
    baseline_losses, distances = to_loss(definition, baseline_values), np.abs(values - baseline_values)
    increase = to_loss(definition, values) - baseline_losses
    increase[distances <= compute_rounding_tolerance(check, baseline_values)] = 0
    floored_scale = scale = _compute_scale(metric, definition, evaluator)
    # Any other custom metric may be a total, whose overall value no segment reaches.
    # An output is not floored either: it has all rows, and the mean's scale is that of the other outputs.
    is_output = bool(evaluator.schema.target.output_names) and evaluator.scope.per == (
        evaluator.schema.target.output_key,
    )
    if (definition.is_builtin or is_bounded_custom_score(definition)) and not is_output:
        floored_scale = np.fmax(scale, _compute_scale(metric, definition, ungrouped_evaluator))
    difference = increase if definition.better == "zero" else distances
    change = _LossChange(increase, difference, scale, floored_scale, baseline_values)

    statuses, allowed_increase = _classify_segments(
        metric, evaluator, rule._replace(definition=definition), change, is_pool=pool is not None
    )
    if evaluator.scope.anywhere or pool:
        _downgrade_undefined_segments(definition, evaluator, values, baseline_values, statuses)
    return ScopeOutcome(
        evaluator,
        values,
        thresholds=from_loss(definition, baseline_losses + allowed_increase),
        references=baseline_values,
        excess=np.where(increase == 0, 0, increase / scale),
        segment_statuses=statuses,
        get_undefined_reason=build_reason_lookup(estimate, baseline_estimate),
        loss_definition=definition,
        pool=pool,
    )


@np.errstate(all="ignore")
def _apply_dummy_lead(check: RegressionCheck, evaluators: EvaluatorSet, outcome: ScopeOutcome) -> ScopeOutcome:
    """Return the `outcome` of an ungrouped scope, failed if the model lost too much of the lead over the dummy."""
    metric, definition, evaluator = check.metric, check.metric.definition, outcome.evaluator
    is_tolerated = outcome.segment_statuses[0] in (SegmentStatus.PASSED, SegmentStatus.INCONCLUSIVE)
    if not (is_tolerated and outcome.excess[0] > 0) or definition.scale_metric:  # There, the dummy's loss is 0.
        return outcome
    value, baseline_value = outcome.values[0], evaluator.compute(metric, BASELINE).values[0]

    @cache
    def is_significant() -> bool:
        if has_too_few_clusters(evaluator):
            return True
        test = evaluator.run_paired_test(metric, np.array([True]))
        return bool(abs(value - baseline_value) > test.compute_critical_differences(FAILURE_ALPHA)[0])

    # A test on sums costs less than the dummy, and a test on rows costs more.
    if isinstance(definition.formula, MomentFormula | ReductionFormula) and not is_significant():
        return outcome
    dummy_value = compute_dummy_value(metric, evaluators, evaluator.scope)
    loss, baseline_loss, dummy_loss = to_loss(definition, np.array([value, baseline_value, dummy_value]))
    lead = dummy_loss - baseline_loss
    has_lead = lead > compute_rounding_tolerance(check, np.array(baseline_value))
    lost_fraction = float((loss - baseline_loss) / lead)
    if not (has_lead and lost_fraction >= MAX_LOST_LEAD_FRACTION * (1 - _THRESHOLD_TOLERANCE) and is_significant()):
        return outcome
    return outcome._replace(
        thresholds=from_loss(definition, np.array([baseline_loss + MAX_LOST_LEAD_FRACTION * lead])),
        segment_statuses=np.array([SegmentStatus.FAILED]),
        lost_lead=LostLead(lost_fraction, dummy_value),
    )


def _compute_scale(metric: BoundMetric, definition: MetricDefinition, evaluator: GroupedEvaluator) -> Array:
    """Return the denominator of a relative increase. `definition` is that of `metric`, with any inferred range."""
    scale_metric = get_scale_metric(metric)
    scale_definition = scale_metric.definition if definition.scale_metric else definition
    return compute_loss_scale(scale_definition, evaluator.compute(scale_metric, BASELINE).values)


def _classify_segments(
    metric: BoundMetric, evaluator: GroupedEvaluator, rule: RegressionRule, change: _LossChange, is_pool: bool
) -> tuple[Array, Array]:
    """Return each segment's status, and the loss increase that its margin allows."""
    segments, is_discrete = evaluator.segments, has_discrete_loss(rule.definition, evaluator.schema)
    is_small, is_custom = segments.unit_counts < SMALL_SEGMENT_UNIT_COUNT, not metric.definition.is_builtin
    if is_overall(evaluator) and not is_pool:
        margin, large_increase = rule.overall.margin, rule.overall.large_increase
        test_count, is_evaluated, is_all_rows = 1, segments.row_counts > 0, True
    else:
        margin = np.where(is_small, rule.small_segment.margin, rule.segment.margin)
        large_increase = np.where(is_small, rule.small_segment.large_increase, rule.segment.large_increase)
        test_count, is_evaluated = max(rule.segment_count, 1), has_min_size(segments, rule.min_row_count)
        is_all_rows = False
    # The rare values of an integer column are also in its bins, and are often a few near-duplicates with a low loss.
    is_per_value = evaluator.scope.is_per_value
    allowed_increase = margin * np.where(is_discrete | (is_per_value & is_small), change.floored_scale, change.scale)
    allowed_increase += convert_absolute_margin(rule.definition, rule.absolute_margin, change.baseline_values)
    is_large = _is_above(change.increase, large_increase * change.floored_scale)
    if TIME_BLOCK_KEY in evaluator.schema.roles and is_large.any():
        is_extreme = _is_above(change.increase, serial_noise.MAX_NOISE_INCREASE * change.floored_scale)
        is_large &= is_extreme | ~(change.difference <= serial_noise.compute_serial_noise(evaluator, metric, is_large))

    # A regressor's large increase fails without a test. A custom score must also have lost that much of its value.
    needs_no_test = is_large & (evaluator.schema.target.task.family == "regression" and not rule.definition.is_gap)
    if is_discrete:
        needs_no_test &= _is_above(change.increase, large_increase * np.abs(change.baseline_values))
    # Unless the loss is discrete, it also fails a segment that has enough rows but too few clusters for a test.
    has_enough_rows = (segments.row_counts >= max(rule.min_row_count, SMALL_SEGMENT_UNIT_COUNT)) & (not is_discrete)
    is_over_margin = _is_above(change.increase, allowed_increase) & (is_evaluated | (needs_no_test & has_enough_rows))
    test = evaluator.run_paired_test(metric, is_over_margin & ~needs_no_test)
    noise_floor = test.compute_critical_differences(WARNING_ALPHA / test_count) * change.increase / change.difference
    has_noise_floor = is_small | is_discrete | is_per_value | evaluator.schema.has_runs
    allowed_increase = np.fmax(allowed_increase, has_noise_floor * noise_floor)
    is_over_margin &= _is_above(change.increase, allowed_increase)
    is_evaluated |= is_over_margin
    if is_discrete:
        # A built-in metric's test is undefined if one row decides the change, and a custom one's if it needs all rows.
        # That of a gap is undefined if a group at either end is a single sampling unit.
        # The model's own diverged runs must not excuse a large increase on all rows.
        large_test = test
        if is_all_rows and evaluator.schema.has_runs and isinstance(test, UnboundedRunTest):
            large_test = test.row_test
        is_probable = change.difference > large_test.compute_critical_differences(LARGE_INCREASE_ALPHA / test_count)
        is_confirmed = np.where(test.is_defined, is_probable, is_custom or rule.definition.is_gap)
        is_large &= is_confirmed | (is_all_rows and is_large.any() and has_too_few_clusters(evaluator))
        if (evaluator.scope.anywhere or is_pool) and not is_custom:
            is_evaluated &= test.is_defined | ~is_over_margin
    is_significant = change.difference > test.compute_critical_differences(FAILURE_ALPHA / test_count)

    is_failed = np.isnan(change.increase) | (is_over_margin & (is_significant | is_large))
    statuses = np.select(
        [~is_evaluated, is_failed, is_over_margin],
        [SegmentStatus.NOT_EVALUATED, SegmentStatus.FAILED, SegmentStatus.INCONCLUSIVE],
        default=SegmentStatus.PASSED,
    )
    return statuses, allowed_increase


def _is_above(increase: Array, threshold: Array) -> Array:
    return increase > threshold * (1 + _THRESHOLD_TOLERANCE)


def _downgrade_undefined_segments(
    definition: MetricDefinition, evaluator: GroupedEvaluator, values: Array, baseline_values: Array, statuses: Array
) -> None:
    """Update `statuses` so that an undefined value fails only where it is evidence of a regression.

    This is for `anywhere` and for pools, whose segments the user did not choose.
    """
    statuses[np.isnan(baseline_values)] = SegmentStatus.NOT_EVALUATED
    became_undefined = np.isnan(values) & (statuses == SegmentStatus.FAILED)
    if isinstance(definition.formula, CountFormula) and became_undefined.any():
        # For example precision, where the baseline predicted a class for a few rows and the model never does.
        counts, baseline_counts = (evaluator.count_classes(key).predicted_positives for key in (CANDIDATE, BASELINE))
        dropped_weights = (baseline_counts * (counts == 0)).sum(axis=1)
        dropped_row_counts = (evaluator.segments.row_counts * dropped_weights / baseline_counts.sum(axis=1)).round()
        statuses[became_undefined & (dropped_row_counts < MIN_DROPPED_CLASS_ROW_COUNT)] = SegmentStatus.INCONCLUSIVE
        statuses[became_undefined & (baseline_values <= 0)] = SegmentStatus.NOT_EVALUATED  # It cannot be worse.
