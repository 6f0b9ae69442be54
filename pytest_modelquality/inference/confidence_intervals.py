"""95% confidence intervals of the built-in metrics, from their standard errors."""

import math
from typing import NamedTuple

from ..data.target import TargetSpec
from ..metrics.definition import GroupedRowFormula, MetricDefinition, MomentFormula, RowFormula, Unit
from ..metrics.proportions import compute_wilson_interval
from ..metrics.quantiles import Z_95
from .student_t import compute_t_critical

MIN_INTERVAL_ROWS = 5  # Fewer rows or clusters do not estimate a variance. Metrics of class counts need none.
_MAX_EXPONENT = 700  # `math.exp` overflows slightly above this.


class SamplingError(NamedTuple):
    """The uncertainty of one estimate."""

    standard_error: float  # NaN if it is undefined.
    degrees_of_freedom: float
    trial_count: float  # The denominator of a proportion, used if that is 0 or 1 and so has no sample variance.
    max_bias: float = 0  # An upper bound on how much sampling noise inflates the estimate on average.
    # Whether outcomes differ within a cluster. A proportion then does not determine its own variance.
    has_mixed_clusters: bool = False


class ConfidenceInterval(NamedTuple):
    low: float
    high: float


def compute_interval(
    definition: MetricDefinition, target: TargetSpec, value: float, error: SamplingError
) -> ConfidenceInterval | None:
    """Return the 95% interval around `value`, clipped to the values that the metric can attain on `target`."""
    if not math.isfinite(error.standard_error):
        return None
    minimum, maximum = definition.range
    if definition.max_value and target.is_classification:
        maximum = definition.max_value(len(target.classes.targets))
    low, high = _compute_bounds(definition, value, error)
    interval = ConfidenceInterval(min(max(low - error.max_bias, minimum), value), max(min(high, maximum), value))
    return interval if all(map(math.isfinite, interval)) else None


def _compute_bounds(definition: MetricDefinition, value: float, error: SamplingError) -> tuple[float, float]:
    """Compute the interval on the scale on which the metric's sampling distribution is closest to normal."""
    is_score = definition.task_family in ("classification", "ranking") and definition.better == "higher"
    if (is_score or definition.unit is Unit.PROPORTION) and all(map(math.isfinite, definition.range)):
        return _compute_score_bounds(definition, value, error)
    half_width = compute_t_critical(error.degrees_of_freedom) * error.standard_error
    if definition.unit in (Unit.EXPLAINED_VARIANCE, Unit.EXPLAINED_LOSS) and value < 1:
        # The unexplained fraction is a ratio of two sums, either of which may lack its rare large terms.
        factor = _compute_exp(_widen_for_tails(half_width / (1 - value), 0.5))
        return 1 - (1 - value) * factor, 1 - (1 - value) / factor
    if definition.unit is Unit.CORRELATION and abs(value) < 1:
        tail_strength = 1 if isinstance(definition.formula, MomentFormula) else 0  # Ranks have no heavy tails.
        fisher_half_width = _widen_for_tails(half_width / (1 - value**2), tail_strength)
        return math.tanh(math.atanh(value) - fisher_half_width), math.tanh(math.atanh(value) + fisher_half_width)
    if definition.range[0] == 0 and value > 0 and not definition.scale_metric:
        log_half_width = half_width / value
        upper_log_width = _widen_for_tails(log_half_width, 2 if definition.is_root else 1)
        return value / _compute_exp(log_half_width), value * _compute_exp(upper_log_width)
    return value - half_width, value + half_width


def _widen_for_tails(half_width: float, strength: float) -> float:
    """Correct for heavy tails: a sample that misses the rare large errors understates both a loss and its variance.

    A larger relative error indicates a heavier tail, so the correction is quadratic in `half_width`. It vanishes with
    more rows and needs no further sums. The strengths were chosen on the tuning sets of benchmarks/intervals.py.
    """
    return half_width * (1 + strength * half_width)


def _compute_exp(exponent: float) -> float:
    return math.exp(min(exponent, _MAX_EXPONENT))


def _compute_score_bounds(definition: MetricDefinition, value: float, error: SamplingError) -> tuple[float, float]:
    """Return Wilson's interval for the effective number of trials, which is the one that gives this standard error."""
    minimum, width = definition.range[0], definition.range[1] - definition.range[0]
    proportion, variance = (value - minimum) / width, (error.standard_error / width) ** 2
    if isinstance(definition.formula, RowFormula | GroupedRowFormula) or error.has_mixed_clusters:
        # The standard error is itself an estimate.
        variance *= (compute_t_critical(error.degrees_of_freedom) / Z_95) ** 2
    else:  # Undo Bessel's correction.
        variance *= error.degrees_of_freedom / (error.degrees_of_freedom + 1)
    if variance and 0 < proportion < 1:
        inverse_trial_count = variance / (proportion * (1 - proportion))
    else:
        inverse_trial_count = 1 / error.trial_count
    low, high = compute_wilson_interval(proportion, Z_95**2 * inverse_trial_count)
    return minimum + width * low, minimum + width * high
