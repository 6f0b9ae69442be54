"""The size and significance of a change from the baseline, for reports. Nothing here decides a check's status."""

import math

import numpy as np

from ..aggregation.evaluator import GroupedEvaluator
from ..aggregation.plan import LARGE_ROW_COUNT
from ..aggregation.requests import MetricRequest
from ..checks.loss_scale import compute_loss_scale, to_loss
from ..checks.regression_tests import FAILURE_ALPHA
from ..inference.student_t import compute_t_critical, compute_t_tail
from ..metrics.definition import BoundMetric
from ..results import ChangeTest, MetricValue

MIN_RELATIVE_CHANGE = 0.01  # Of the baseline's loss. On many rows, even the noise of retraining is significant.
_MAX_T_STATISTIC = 1e50  # Keeps its square finite.


def is_test_cheap(evaluator: GroupedEvaluator, metric: BoundMetric) -> bool:
    """Return whether a paired test that no check needs is worth its cost."""
    return evaluator.schema.row_count <= LARGE_ROW_COUNT or not MetricRequest(metric).uses_rows


def compute_difference(metric: BoundMetric, value: float, baseline_value: float) -> float:
    """Return the signed change. For a metric that is best at zero, it is that of the absolute value."""
    return abs(value) - abs(baseline_value) if metric.definition.better == "zero" else value - baseline_value


def run_change_test(
    evaluator: GroupedEvaluator,
    metric: BoundMetric,
    value: float,
    baseline_value: float,
    segment_index: int = 0,
    test_count: int = 1,
) -> ChangeTest:
    """Run the paired test in one segment, and correct its p-value for `test_count` tests."""
    definition, difference = metric.definition, compute_difference(metric, value, baseline_value)
    test = evaluator.run_paired_test(metric, np.arange(len(evaluator.segments.row_counts)) == segment_index)
    standard_error, degrees = test.standard_errors.item(segment_index), test.degrees_of_freedom.item(segment_index)
    if not (difference and math.isfinite(standard_error) and degrees > 0):
        return ChangeTest(difference)
    t = min(abs(difference) / standard_error, _MAX_T_STATISTIC) if standard_error else _MAX_T_STATISTIC
    is_worse = (difference < 0) == (definition.better == "higher")
    half_width = compute_t_critical(degrees) * standard_error
    minimum, maximum = definition.range
    if definition.better == "zero":
        minimum, maximum, baseline_value = 0, math.inf, abs(baseline_value)
    return ChangeTest(
        difference,
        low=max(difference - half_width, minimum - baseline_value),
        high=min(difference + half_width, maximum - baseline_value),
        p_value=min(test_count * compute_t_tail(t if is_worse else -t, degrees), 1.0),
    )


@np.errstate(all="ignore")
def is_change_significant(metric: BoundMetric, result: MetricValue, evaluator: GroupedEvaluator | None) -> bool:
    """Return whether the change exceeds noise: by the paired test if `evaluator` allows one, else by the interval."""
    value, baseline_value = result.value, result.baseline
    if value is None or baseline_value is None or result.change not in ("better", "worse"):
        return False
    loss, baseline_loss = to_loss(metric.definition, np.array([value, baseline_value]))
    scale = compute_loss_scale(metric.definition, np.array(baseline_value))
    if abs(loss - baseline_loss) < MIN_RELATIVE_CHANGE * scale:
        return False
    if evaluator and evaluator.schema.has_baseline_for(metric) and is_test_cheap(evaluator, metric):
        p_value = run_change_test(evaluator, metric, value, baseline_value).p_value
        if p_value is not None:
            return min(p_value, 1 - p_value) < FAILURE_ALPHA
    if metric.definition.better == "zero":
        baseline_value = math.copysign(baseline_value, value)
    return result.low is not None and result.high is not None and not result.low <= baseline_value <= result.high
