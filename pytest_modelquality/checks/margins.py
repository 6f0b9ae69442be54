"""The margin of a check: by how much the loss may exceed that of a reference value."""

from typing import NamedTuple

import numpy as np

from ..config.checks import Check, RegressionCheck
from ..data.arrays import Array
from ..metrics import registry
from ..metrics.definition import BoundMetric, MetricDefinition, ReductionFormula
from ..metrics.reductions import build_reduction
from .loss_scale import compute_loss_scale, has_root_loss, infer_score_range, to_loss
from .thresholds import compute_rounding_tolerance


class Margin(NamedTuple):
    """The allowed increase is the sum of both parts, of which at most one is not zero."""

    relative: float  # A fraction of the loss scale.
    absolute: float = 0.0  # In the metric's units.


def get_margin(check: Check, default_margin: float) -> Margin:
    """Return the check's own margin if it has one, and otherwise the model's `default_margin`."""
    if not isinstance(check, RegressionCheck) or check.margin is None:
        return Margin(default_margin)
    return Margin(check.margin.value) if check.margin.is_percent else Margin(0.0, check.margin.value)


def convert_absolute_margin(definition: MetricDefinition, amount: float, reference_values: Array) -> Array | float:
    """Return the loss increase of values that are worse than `reference_values` by `amount`."""
    if has_root_loss(definition):
        return to_loss(definition, reference_values - amount) - to_loss(definition, reference_values)
    return amount


def get_scale_metric(metric: BoundMetric) -> BoundMetric:
    """Return the metric whose baseline value is the denominator of a relative increase of `metric`.

    For a reduction that is normally near zero, it is a mean over the same groups, and so is defined where that is.
    """
    name, formula = metric.definition.scale_metric, metric.definition.formula
    if not (name and isinstance(formula, ReductionFormula)):
        return registry.get_builtin(name) if name else metric
    scale_formula = formula._replace(kind="mean", metrics=(get_scale_metric(formula.metrics[0]),))
    return build_reduction(f"scale of {metric.stored_key}", scale_formula)


@np.errstate(all="ignore")
def compute_allowed_increase(
    check: Check, default_margin: float, reference_value: float, scale_value: float | None = None
) -> float:
    """Return the loss increase that the margin of `check` allows from an overall `reference_value`.

    Args:
        default_margin: The model's `margin`, which applies unless the check has its own.
        scale_value: The reference's value of `definition.scale_metric`. If that is needed and None, the result is NaN.
    """
    margin, definition = get_margin(check, default_margin), get_scale_metric(check.metric).definition
    if not margin.relative:
        return float(convert_absolute_margin(check.metric.definition, margin.absolute, np.array(reference_value)))
    scale_values: Array = np.array([scale_value if check.metric.definition.scale_metric else reference_value], float)
    scale = compute_loss_scale(infer_score_range(definition, scale_values), scale_values)
    return float(margin.relative * scale[0])


@np.errstate(all="ignore")
def is_over_margin(
    check: Check, default_margin: float, value: float, reference_value: float, scale_value: float | None = None
) -> bool:
    """Return whether `value` is worse than `reference_value` by more than `compute_allowed_increase` and rounding."""
    loss, reference_loss = to_loss(check.metric.definition, np.array([value, reference_value]))
    allowed_increase = compute_allowed_increase(check, default_margin, reference_value, scale_value)
    return bool(loss - reference_loss > allowed_increase + compute_rounding_tolerance(check, np.array(reference_value)))
