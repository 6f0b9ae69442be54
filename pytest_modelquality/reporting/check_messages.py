"""Text that compares the value of a check with its limit or baseline."""

import math

from ..checks.outcomes import CheckOutcome, SegmentStatus
from ..config.checks import BUILT_IN_REFERENCES, Check, RegressionCheck, ThresholdCheck
from ..formatting import (
    count_distinguishing_digits,
    format_count,
    format_number,
    format_percent,
    format_value,
)
from ..results import CheckResult
from .worst_segments import (
    SegmentOutcome,
    count_segments,
)
lazy from ..checks.loss_scale import is_relative_to_error
lazy from ..checks.segment_sizes import SMALL_SEGMENT_UNIT_COUNT
lazy from .messages import Message, build_undefined_message

_DEFAULT_DIGITS = 4


def add_message(result: CheckResult, reason_code: str, message: Message) -> CheckResult:
    return result._replace(
        reason_code=reason_code,
        summary=message.summary,
        details=message.details,
        summary_class_labels=message.class_labels,
    )


def _format_reference(check: Check) -> str:
    return f"the {check.reference}" if check.reference in BUILT_IN_REFERENCES else str(check.reference)


def explain_undefined_segment(check: Check, segment: SegmentOutcome, prefix: str = "") -> Message:
    """Explain why the segment's value is undefined or, if it is defined, why its limit is."""
    if segment.value is not None:
        prefix += f"for {_format_reference(check)}, "
    return build_undefined_message(segment.scope_outcome.get_undefined_reason(segment.segment_index), prefix)


def format_distance(check: Check, segment: SegmentOutcome) -> str:
    """Format the distance from the limit, as "1,200 over", or the change from the baseline, as "34% worse"."""
    excess, definition = segment.excess, check.metric.definition
    if isinstance(check, ThresholdCheck):
        if excess == 0:
            return "exactly at"
        side = "inside" if excess < 0 else "over" if check.is_upper_bound else "under"
        if definition.is_percent:
            return f"{format_number(abs(excess) * 100, 3)} points {side}"
        return f"{format_number(abs(excess), 3)} {side}"
    if excess == 0:
        return "the same"
    if _is_change_in_error(segment):
        direction = "more error" if excess > 0 else "less error"
    else:
        direction = "worse" if excess > 0 else "better"
    if math.isinf(excess):
        return direction
    percentage = format_percent(abs(excess), digits=3 if abs(excess) > 0.01 else 2)
    if definition.scale_metric:
        return f"{direction} by {percentage} of the baseline's {definition.scale_metric}"
    return f"{percentage} {direction}"


def _is_change_in_error(segment: SegmentOutcome) -> bool:
    """Return whether to word a change in terms of error. An F1 that falls from 0.90 to 0.88 is not "20% worse"."""
    definition, baseline_value = segment.scope_outcome.loss_definition, segment.reference_value
    return definition is not None and baseline_value is not None and is_relative_to_error(definition, baseline_value)


def format_scope(result: CheckResult, outcome: CheckOutcome, worst: SegmentOutcome) -> str:
    """Say which of the check's segments `worst` is, or return an empty string if the check has none."""
    if not result.segment_count:
        return ""
    # All rows together do not count as a segment.
    evaluated_count = result.segment_count - 1 if outcome.ungrouped_outcome else result.segment_count
    if result.status == "passed":
        return f"in the worst of {format_count(evaluated_count, 'segment')}" if worst.is_grouped else "overall"
    status_text = "failed" if worst.status is SegmentStatus.FAILED else "inconclusive"
    count = count_segments(outcome, worst.status)
    if not worst.is_grouped:
        return f"overall ({format_count(count - 1, 'segment')} {status_text})" if count > 1 else "overall"
    return f"in the worst segment ({count:,} of {evaluated_count:,} {status_text})"


def format_metric_value(result: CheckResult, value: float, digits: int = _DEFAULT_DIGITS) -> str:
    return f"{result.metric} = {format_value(value, result.is_percent, digits)}"


def add_comparison(result: CheckResult, check: Check, segment: SegmentOutcome) -> CheckResult:
    """Fill in the text that compares the value of the worst `segment` with its limit or baseline."""
    value, limit, is_percent = result.value, result.limit, result.is_percent
    if value is None or limit is None:
        return _add_undefined_reason(result, check, segment)
    digits = _DEFAULT_DIGITS if result.status == "passed" else count_distinguishing_digits(value, limit, is_percent)
    result = result._replace(value_text=format_metric_value(result, value, digits))
    if isinstance(check, RegressionCheck):
        # Both models saw the same rows, so one model's interval says little about their difference.
        return result._replace(summary=format_change(check, segment, is_percent))
    summary = f"{format_distance(check, segment)} the limit"
    if check.reference:
        summary += f" of {format_value(limit, is_percent, digits)}"
    context = []
    if result.low is not None and result.high is not None:
        context.append(f"95% CI {format_value(result.low, is_percent)} to {format_value(result.high, is_percent)}")
    if not check.requires_baseline and segment.reference_value is not None:
        context.append(f"{_format_reference(check)} scores {format_value(segment.reference_value, is_percent)}")
    if result.baseline is not None:
        context.append(f"baseline {format_value(result.baseline, is_percent)}")
    return result._replace(summary=summary, context="; ".join(context))


def format_change(check: Check, segment: SegmentOutcome, is_percent: bool) -> str:
    distance = format_distance(check, segment)
    baseline_text = format_value(segment.reference_value or 0, is_percent)  # It is defined wherever the limit is.
    if segment.excess == 0:
        text = f"{distance} as the baseline's {baseline_text}"
    elif check.metric.definition.scale_metric:
        text = f"from {baseline_text}, {distance}"
    else:
        text = f"{distance} {'than at' if _is_change_in_error(segment) else 'than'} the baseline's {baseline_text}"
    if lost_lead := segment.scope_outcome.lost_lead:
        return (
            f"{text}, which loses {format_percent(lost_lead.fraction, digits=3)} of the baseline's lead over the "
            f"dummy's {format_value(lost_lead.dummy_value, is_percent)}"
        )
    return f"{text}, not significant" if segment.status is SegmentStatus.INCONCLUSIVE else text


def _add_undefined_reason(result: CheckResult, check: Check, segment: SegmentOutcome) -> CheckResult:
    message, is_value_undefined = explain_undefined_segment(check, segment), result.value is None
    summary = f"{message.summary}."
    if is_value_undefined and (alternative := check.metric.definition.alternative):
        summary += f" Instead, use {alternative}."
    if segment.is_grouped and result.row_count < SMALL_SEGMENT_UNIT_COUNT:
        summary += " `min_rows` leaves small segments out."
    result = result._replace(value_text=f"{result.metric if is_value_undefined else 'the limit'} is undefined")
    reason_code = "undefined_metric" if is_value_undefined else "undefined_limit"
    return add_message(result, reason_code, message._replace(summary=summary))
