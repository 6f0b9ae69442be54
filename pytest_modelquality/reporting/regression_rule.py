"""Text for `does not regress`: the statistics of a change, and the whole rule."""

import math

import numpy as np

from ..checks.outcomes import CheckOutcome, RegressionRule, SegmentStatus, Tolerance
from ..data.target import TIME_BLOCK_KEY
from ..formatting import format_difference, format_literal, format_number, format_percent, format_value
from ..metrics.definition import MetricDefinition
from ..results import ChangeTest, CheckResult
from .tables import INTERVAL_HEADING
from .worst_segments import SegmentOutcome
lazy from ..checks.loss_scale import has_root_loss, is_bounded_custom_score, is_builtin_score, to_loss
lazy from ..checks.regression_tests import FAILURE_ALPHA, LARGE_INCREASE_ALPHA, has_discrete_loss, is_overall
lazy from ..checks.segment_sizes import SMALL_SEGMENT_UNIT_COUNT
lazy from .change_tests import MIN_RELATIVE_CHANGE, compute_difference, is_test_cheap, run_change_test

_MIN_DISPLAYED_P_VALUE = 0.001


def add_change_statistics(result: CheckResult, outcome: CheckOutcome, segment: SegmentOutcome) -> CheckResult:
    """Return `result` with the change in `segment`, its confidence interval, its p-value and the margin."""
    rule, value, baseline_value = outcome.rule, segment.value, segment.reference_value
    if rule is None or value is None or baseline_value is None or segment.excess == 0:
        return result
    metric, evaluator = outcome.check.metric, segment.scope_outcome.evaluator
    is_segment = segment.is_grouped or not is_overall(evaluator)
    test_count = max(rule.segment_count, 1) if is_segment else 1
    change = ChangeTest(compute_difference(metric, value, baseline_value))
    if not math.isfinite(change.difference):
        return result
    if outcome.is_violated or is_test_cheap(evaluator, metric):
        change = run_change_test(evaluator, metric, value, baseline_value, segment.segment_index, test_count)
    subject = "change in magnitude" if metric.definition.better == "zero" else "change"
    fields = [f"{subject} {format_difference(change.difference, result.is_percent)}"]
    if change.low is not None and change.high is not None:
        low, high = (format_difference(bound, result.is_percent) for bound in (change.low, change.high))
        fields[0] += f", {INTERVAL_HEADING} {low.removesuffix(' pp')} to {high}"
    if change.p_value is not None and segment.excess > 0:
        fields.append(("adjusted " if test_count > 1 else "") + _format_p_value(change.p_value))
    tolerance = rule.overall
    if is_segment:
        is_small = evaluator.segments.unit_counts[segment.segment_index] < SMALL_SEGMENT_UNIT_COUNT
        tolerance = rule.small_segment if is_small else rule.segment
    margin, large_increase = _format_tolerance(tolerance, rule.absolute_margin)
    fields.append(f"margin {(is_segment and _format_applied_margin(rule, segment)) or margin}")
    if segment.status is SegmentStatus.FAILED and (change.p_value is None or change.p_value >= FAILURE_ALPHA):
        is_probable = change.p_value is not None and change.p_value < LARGE_INCREASE_ALPHA
        needs_test = is_probable and (evaluator.schema.target.task.family != "regression" or rule.definition.is_gap)
        condition = f"at p < {LARGE_INCREASE_ALPHA}" if needs_test else "without a test"
        fields.append(f"over {large_increase} fails {condition}")
    elif segment.status is SegmentStatus.INCONCLUSIVE and change.p_value is not None:
        fields.append(f"fails at p < {FAILURE_ALPHA}")
    is_in_interval = change.low is not None and change.high is not None and change.low <= 0 <= change.high
    if segment.status is SegmentStatus.PASSED and (is_in_interval or abs(segment.excess) < MIN_RELATIVE_CHANGE):
        size = "significant" if is_in_interval else "material"
        baseline_text = format_value(baseline_value, result.is_percent)
        result = result._replace(summary=f"no {size} change from the baseline's {baseline_text}")
    return result._replace(change=change, context="; ".join(fields))


def _format_p_value(p_value: float) -> str:
    return f"p < {_MIN_DISPLAYED_P_VALUE}" if p_value < _MIN_DISPLAYED_P_VALUE else f"p = {format_number(p_value, 2)}"


@np.errstate(all="ignore")
def _format_applied_margin(rule: RegressionRule, segment: SegmentOutcome) -> str:
    """Format a segment's margin after widening for noise or a low baseline loss; empty if it is not a percentage."""
    values = np.array([segment.value, segment.limit, segment.reference_value], dtype=float)
    loss, max_loss, baseline_loss = to_loss(segment.scope_outcome.loss_definition or rule.definition, values)
    margin = float(segment.excess * (max_loss - baseline_loss) / (loss - baseline_loss))
    is_relative = math.isfinite(margin) and not (rule.absolute_margin or segment.scope_outcome.lost_lead)
    return format_percent(margin, digits=3) if is_relative else ""


def format_regression_rule(outcome: CheckOutcome, rule: RegressionRule) -> str:
    """Describe the parts of `rule` that apply to the scopes of `outcome`."""
    definition = rule.definition
    evaluators = [scope_outcome.evaluator for scope_outcome in outcome.scope_outcomes]
    schema = evaluators[0].schema

    def format_condition(tolerance: Tolerance, p_value_name: str) -> str:
        margin, large_increase = _format_tolerance(tolerance, rule.absolute_margin)
        large_condition = f"over {large_increase} worse"
        if rule.absolute_margin:
            large_condition = f"over both that and {large_increase} worse"
        if not definition.has_interval:
            if rule.absolute_margin:
                large_condition = f"over both {margin} and {large_increase} worse"
            return f"{large_condition} ({definition.name} has no statistical test, so over {margin} only warns)"
        condition = f"over {margin} worse with {p_value_name} < {FAILURE_ALPHA}, or {large_condition}"
        if has_discrete_loss(definition, schema):
            return f"{condition} with {p_value_name} < {LARGE_INCREASE_ALPHA}"
        if TIME_BLOCK_KEY in schema.roles:
            return f"{condition} and beyond the baseline's variation between blocks of time"
        return condition

    sentences = ["Rule:"]
    if any(map(is_overall, evaluators)):
        sentences.append(f"The model fails if it is {format_condition(rule.overall, 'p')}.")
    if not all(map(is_overall, evaluators)):
        sentences.append(
            f"A segment fails if it is {format_condition(rule.segment, 'adjusted p')}. "
            f"The tolerance is wider for a low baseline loss, and under {SMALL_SEGMENT_UNIT_COUNT} "
            f"{'clusters' if schema.has_clusters else 'rows'} "
            f"({' and '.join(_format_tolerance(rule.small_segment, rule.absolute_margin))})."
        )
    if outcome.pooled_outcomes:
        sentences.append("Segments that are too small on their own are pooled, and evaluated as one.")
    if loss_scale := _format_loss_scale(definition):
        sentences.append(f"{'A relative' if rule.absolute_margin else 'The'} change is measured {loss_scale}.")
    if any(scope_outcome.lost_lead for scope_outcome in outcome.scope_outcomes):
        sentences.append(
            f"Whatever the margin, losing half of the baseline's lead over the dummy fails with p < {FAILURE_ALPHA}."
        )
    return " ".join(sentences)


def _format_tolerance(tolerance: Tolerance, absolute_margin: float) -> tuple[str, str]:
    """Format the margin and the large increase. An increase within the margin is never large."""
    margin = format_percent(tolerance.margin, digits=3)
    if absolute_margin:
        margin = format_literal(absolute_margin) + (f" + {margin}" if tolerance.margin else "")
    return margin, format_percent(max(tolerance.margin, tolerance.large_increase), digits=3)


def _format_loss_scale(definition: MetricDefinition) -> str:
    """Describe what a relative increase refers to, or return an empty string if it is the metric itself."""
    if definition.scale_metric:
        return f"relative to the baseline's {definition.scale_metric}"
    if definition.is_gap or not (is_builtin_score(definition) or is_bounded_custom_score(definition)):
        return ""
    if has_root_loss(definition):
        return f"on sqrt(1 - {definition.name}), which grows in proportion to the errors"
    best_value = format_literal(definition.range[1])
    return f"on {best_value} - {definition.name}, or on {definition.name} itself where that is smaller"
