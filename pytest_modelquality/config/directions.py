"""Reject a check that a worse model would pass more easily."""

import re
from collections.abc import Sequence

from .checks import MIRRORED_OPERATORS, Check, CheckSyntaxError, ThresholdCheck
from .parser import split_check


def validate_direction(check: Check, all_checks: Sequence[Check]) -> None:
    """Raise if `check` leaves a bad side of its metric unbounded, and none of `all_checks` bounds that side."""
    metric = check.metric.definition
    if metric.is_model_check and check.reference:
        summary = f"{metric.name} calls `predict`, which the {check.reference} lacks. Give it a fixed limit."
        raise CheckSyntaxError(summary, "model_check_with_reference")
    if metric.reads_baseline and check.reference:
        summary = f"{check.metric.key} already compares the model with the baseline. Give it a fixed limit."
        raise CheckSyntaxError(summary, "baseline_metric_with_reference")
    if metric.better == "neither" and not isinstance(check, ThresholdCheck):
        raise CheckSyntaxError(
            f"{check.metric.key} has no better direction, so it cannot regress. Limit it on either side, "
            f"as in `{check.metric.key} >= baseline - 0.02`.",
            "no_better_direction",
        )
    if not isinstance(check, ThresholdCheck) or not (metric.better == "zero" or check.is_leak_guard):
        return
    opposite_checks = (other for other in all_checks if _bounds_other_side(other, check))
    if metric.better == "zero":
        if not any(other.scope == check.scope and isinstance(other, ThresholdCheck) for other in opposite_checks):
            side, has_absolute_form = "low" if check.is_upper_bound else "high", metric.name == "bias"
            raise CheckSyntaxError(
                f"{metric.name} has a sign, so predictions could be any amount too {side} and pass. "
                f"{'Use abs_bias, or bound' if has_absolute_form else 'Bound'} both sides under `checks`.",
                "one_sided_bias",
                f"abs_bias <= {_format_limit_and_scope(check, '+').lstrip('-−')}" if has_absolute_form else None,
            )
    elif not any(opposite_checks):
        limit_and_scope = _format_limit_and_scope(check, "-" if check.is_upper_bound else "+")
        raise CheckSyntaxError(
            f"For {metric.name}, {metric.better} is better, so every bad model would pass this. "
            "As a guard against leaks, it needs a limit on the other side, under `checks` and on the same rows.",
            "reversed_limit",
            f"{split_check(check.text).metric} {MIRRORED_OPERATORS[check.operator]} {limit_and_scope}",
        )


def _bounds_other_side(other: Check, check: Check) -> bool:
    """Return whether `other` limits the opposite side of `check`, on all its rows and at least as strictly enforced."""
    is_opposite = other.metric == check.metric and other.is_upper_bound != check.is_upper_bound
    return is_opposite and other.is_gating >= check.is_gating and set(other.scope.where) <= set(check.scope.where)


def _format_limit_and_scope(check: ThresholdCheck, offset_sign: str) -> str:
    """Return the text after the operator, with `offset_sign` as the sign of any offset from another model."""
    parts = split_check(check.text)
    return re.sub(r"(?i)^(?!dummy\b)([^\W\d]\w*\s*)[+−–-]", rf"\1{offset_sign}", f"{parts.limit} {parts.scope}".strip())
