"""Conversion of metric values to losses, on which a relative change means the same for every metric."""

import math

import numpy as np

from ..data.arrays import Array
from ..metrics.definition import CountFormula, MetricDefinition, Unit


def is_builtin_score(definition: MetricDefinition) -> bool:
    """Return whether higher values are better and 1 is perfect, which is unknown for a custom metric."""
    return definition.better == "higher" and definition.is_builtin and definition.range[1] == 1


def infer_score_range(definition: MetricDefinition, baseline_values: Array) -> MetricDefinition:
    """Return `definition` with the range 0 to 1, if it is a custom score whose `baseline_values` are in that range."""
    is_unbounded_score = definition.better == "higher" and definition.range == (-math.inf, math.inf)
    if is_unbounded_score and not ((baseline_values < 0) | (baseline_values > 1)).any():
        return definition._replace(range=(0, 1))
    return definition


def is_bounded_custom_score(definition: MetricDefinition) -> bool:
    """Return whether `definition` is a custom metric whose best value is the finite upper end of its range."""
    return definition.better == "higher" and not definition.is_builtin and math.isfinite(definition.range[1])


def has_root_loss(definition: MetricDefinition) -> bool:
    """Return whether 1 - value grows with the square of the errors, so that the loss is its square root."""
    return definition.task_family == "regression" and definition.unit in (Unit.EXPLAINED_VARIANCE, Unit.CORRELATION)


def to_loss(definition: MetricDefinition, values: Array) -> Array:
    """Return a quantity that grows with the errors. A 2% margin on an R² of 0.97 would allow 65% more squared error."""
    if is_builtin_score(definition):
        return np.sqrt(1 - values) if has_root_loss(definition) else 1 - values
    if definition.better == "zero":
        return np.abs(values)
    return -values if definition.better == "higher" else values


def from_loss(definition: MetricDefinition, losses: Array) -> Array:
    """Invert `to_loss`."""
    if is_builtin_score(definition):
        return 1 - (losses**2 if has_root_loss(definition) else losses)
    return -losses if definition.better == "higher" else losses


def compute_loss_scale(definition: MetricDefinition, baseline_values: Array) -> Array:
    """Return the denominator of a relative loss increase.

    For a score without a root loss, below 0.5 that is the score itself: a drop from 0.10 to 0.06 is 40% worse.
    """
    if definition.is_gap:  # A ratio's distance from 1 is normally near zero, so it is its own scale.
        return np.abs(baseline_values)
    scale = np.abs(to_loss(definition, baseline_values))
    if is_bounded_custom_score(definition):
        return np.minimum(scale, definition.range[1] - baseline_values)
    if is_builtin_score(definition) and not has_root_loss(definition):
        return np.minimum(scale, np.abs(baseline_values))
    if isinstance(definition.formula, CountFormula):  # An error rate has the scale of its complement: fnr as recall.
        return np.minimum(scale, 1 - baseline_values)
    return scale


def is_relative_to_error(definition: MetricDefinition, baseline_value: float) -> bool:
    """Return whether `compute_loss_scale` gives a score's distance from 1, rather than the score itself."""
    if is_bounded_custom_score(definition):
        return definition.range[1] / 2 <= baseline_value <= definition.range[1]
    if definition.is_gap:
        return False
    return is_builtin_score(definition) and (has_root_loss(definition) or abs(baseline_value) >= 0.5)
