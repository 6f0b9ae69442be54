"""Reject limits that parse but cannot be what was intended. An error's `correction` replaces the limit."""

import math

from ..metrics.definition import MetricDefinition, Unit
from .checks import Amount, CheckSyntaxError, Limit


def validate_limit(metric: MetricDefinition, limit: Limit) -> None:
    if limit.reference == "dummy" and not metric.has_dummy:
        cause = "has no better direction" if metric.better == "neither" else "is undefined for a constant prediction"
        cause = "compares groups" if metric.is_gap else cause
        summary = f"{metric.name} {cause}, so it has no dummy. Use a number."
        raise CheckSyntaxError(summary, "no_dummy")
    if limit.reference:
        _validate_offset(metric, limit)
        return
    if limit.is_percent and metric.unit is Unit.TARGET:
        raise CheckSyntaxError(
            f"{metric.name} is in the target's units, so it is unclear what this is a percentage of. "
            "For a fraction of the targets use wape or mape; for a change, compare with the baseline.",
            "percent_of_target_unit",
        )
    if metric.is_percent and not limit.is_percent and limit.amount >= 1:
        summary = f"{metric.name} is a percentage error, and {limit.amount:g} would mean {limit.amount:.0%}."
        raise CheckSyntaxError(summary, "missing_percent_sign", f"{limit.amount:.12g}%")
    _validate_range(metric, limit)


def validate_margin(metric: MetricDefinition, margin: Amount) -> None:
    """Validate the X of `does not regress by more than X`."""
    if margin.value < 0:
        text = f"{-margin.value * 100:.12g}%" if margin.is_percent else f"{-margin.value:.12g}"
        summary = f"The margin is how much worse {metric.name} may get, so it must not be negative, got -{text}."
        raise CheckSyntaxError(summary, "negative_margin", text)
    minimum, maximum = metric.range
    is_fraction = metric.unit not in (Unit.TARGET, Unit.UNITLESS)
    if not margin.is_percent and margin.value >= min(maximum - minimum, 1 if is_fraction else math.inf):
        raise CheckSyntaxError(
            f"A margin without % is in the units of {metric.name}, so {margin.value:g} would allow almost any model. "
            f"Write {margin.value / 100:.12g} for percentage points, or {margin.value:g}% for a relative margin.",
            "margin_too_large",
        )


def _validate_range(metric: MetricDefinition, limit: Limit) -> None:
    minimum, maximum = metric.range
    if minimum <= limit.amount <= maximum:
        return

    def format_amount(amount: float) -> str:
        return f"{amount * 100:.12g}%" if limit.is_percent else f"{amount:.12g}"

    valid_range = f"at most {maximum:g}" if minimum == -math.inf else f"from {minimum:g} to {maximum:g}"
    if maximum == math.inf:
        valid_range = f"at least {minimum:g}"
    alternatives = [-limit.amount] if limit.is_percent else [limit.amount / 100, -limit.amount]
    correction = next((format_amount(amount) for amount in alternatives if minimum <= amount <= maximum), None)
    summary = f"{metric.name} is {valid_range}, so it can never be {format_amount(limit.amount)}."
    raise CheckSyntaxError(summary, "limit_out_of_range", correction)


def _validate_offset(metric: MetricDefinition, limit: Limit) -> None:
    if metric.unit in (Unit.TARGET, Unit.UNITLESS) or not limit.amount:
        return
    offset, prefix = abs(limit.amount), f"{limit.reference} {'-' if limit.amount < 0 else '+'}"
    if limit.is_percent and metric.unit in (Unit.PROPORTION, Unit.PERCENT):
        raise CheckSyntaxError(
            f"For {metric.name}, {offset * 100:g}% could mean percentage points or a fraction of the "
            f"{limit.reference}. Write points as a fraction.",
            "ambiguous_percent_offset",
            f"{prefix} {offset:.12g}",
        )
    if not limit.is_percent and offset >= 1:
        summary = f"{metric.name} is a fraction, so an offset of {offset:g} is {offset * 100:g} percentage points."
        raise CheckSyntaxError(summary, "offset_too_large", f"{prefix} {offset / 100:.12g}")
