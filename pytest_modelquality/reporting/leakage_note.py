"""The note on a gain so large that it suggests target leakage."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..aggregation.evaluator import GroupedEvaluator
from ..aggregation.evaluator_set import EvaluatorSet
from ..checks.outcomes import CheckOutcome
from ..config.checks import OVERALL
from ..data.batch import BASELINE
from ..formatting import format_value
from ..metrics.definition import BoundMetric
from ..results import MetricValue
lazy from ..checks.loss_scale import infer_score_range, is_bounded_custom_score, to_loss

_MAX_LEAKAGE_LOSS_RATIO = 0.5  # A loss below this fraction of the baseline's suggests target leakage.
_MIN_GAIN_STANDARD_ERRORS = 2  # Three mistakes that become one are no evidence.


@np.errstate(all="ignore")
def format_leakage_note(
    outcomes: Sequence[CheckOutcome], metric_values: Sequence[MetricValue], evaluators: EvaluatorSet
) -> str:
    """Return a note on the first checked metric whose loss fell by more than half, or else an empty string."""
    for metric, evaluator, value, baseline_value in _iter_comparisons(outcomes, metric_values, evaluators):
        if _is_loss_halved(metric, value, baseline_value) and not _is_noise(evaluator, metric, value - baseline_value):
            change = format_gain(metric.key, value, baseline_value, metric.definition.is_percent)
            return (
                f"The model's loss is under half of its baseline's ({change}). "
                "So large a gain can mean that the target has leaked into the features."
            )
    return ""


def format_gain(metric_key: str, value: float, baseline_value: float, is_percent: bool) -> str:
    return f"{metric_key} {format_value(value, is_percent)}, from {format_value(baseline_value, is_percent)}"


def _iter_comparisons(
    outcomes: Sequence[CheckOutcome], metric_values: Sequence[MetricValue], evaluators: EvaluatorSet
) -> Iterator[tuple[BoundMetric, GroupedEvaluator, float, float]]:
    """Yield each checked metric with the overall value and the baseline's, on the rows that both share."""
    values_by_key = {metric_value.name: metric_value for metric_value in metric_values}
    for outcome in outcomes:
        check, overall = outcome.check, outcome.ungrouped_outcome
        summary = values_by_key.get(check.metric.key)
        if summary and summary.value is not None and summary.baseline is not None:
            yield check.metric, evaluators[OVERALL], summary.value, summary.baseline
        elif check.requires_baseline and not check.scope.where and overall and overall.references is not None:
            yield check.metric, overall.evaluator, overall.values.item(0), overall.references.item(0)


def _is_loss_halved(metric: BoundMetric, value: float, baseline_value: float) -> bool:
    """Return False also for a metric that is normally near zero, and for one whose best value is unknown."""
    values = np.array([value, baseline_value])
    definition = infer_score_range(metric.definition, values)
    losses = definition.range[1] - values if is_bounded_custom_score(definition) else to_loss(definition, values)
    has_best_value = definition.better != "neither" and not (definition.scale_metric or definition.is_gap)
    return has_best_value and bool(0 <= losses[0] < _MAX_LEAKAGE_LOSS_RATIO * losses[1])


def _is_noise(evaluator: GroupedEvaluator, metric: BoundMetric, difference: float) -> bool:
    return abs(difference) <= compute_noise_threshold(evaluator, metric)


def compute_noise_threshold(evaluator: GroupedEvaluator, metric: BoundMetric) -> float:
    """Return the largest gain over the baseline that counts as noise, or NaN if `metric` has no standard error.

    It is based on the paired standard error or, without baseline predictions, on the model's.
    """
    is_paired = evaluator.schema.has_baseline_for(metric)
    estimate = evaluator.compute(metric, relative_to=BASELINE if is_paired else None, error_mask=np.array([True]))
    return float(_MIN_GAIN_STANDARD_ERRORS * estimate.standard_errors[0])
