"""Selection and computation of the metrics in a model's summary table."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..aggregation.evaluator import GroupedEvaluator
from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.plan import LARGE_ROW_COUNT
from ..aggregation.requests import MetricRequest
from ..aggregation.schema import InputSchema
from ..baselines.provider import BaselineProvider
from ..checks.thresholds import ROUNDING_TOLERANCE
from ..config.checks import OVERALL, Check
from ..data.batch import BASELINE
from ..exceptions import ModelQualityError
from ..metrics import forecasts, registry
from ..metrics.definition import BoundMetric
from ..results import ChangeDirection, MetricValue
lazy from ..checks.loss_scale import to_loss
lazy from ..metrics import ranking
lazy from .change_tests import is_change_significant
lazy from .messages import build_error_message, build_undefined_message

_LARGE_SCORE_COUNT = 5 * LARGE_ROW_COUNT  # A score matrix with more cells counts as large, whatever its row count.
_LARGE_LABEL_CELL_COUNT = LARGE_ROW_COUNT // 4  # With rare labels, a curve's interval costs 24 times its value.


def list_summary_metrics(schema: InputSchema, checks: Sequence[Check]) -> list[BoundMetric]:
    """Return the metrics of `checks`, followed by the built-in ones that the input supports."""
    builtins = [
        BoundMetric(metric) for metric in registry.BUILT_IN if metric.is_summarized and not metric.required_parameters
    ]
    if schema.target.is_ranking:
        builtins = list(ranking.SUMMARY_METRICS)
    elif level := forecasts.find_widest_interval(schema.target.quantile_levels):
        interval_metrics = (definition for definition in forecasts.METRICS if "level" in definition.parameters)
        builtins += [BoundMetric(definition, (("level", level),)) for definition in interval_metrics]
    elif schema.target.score_width <= 2:
        builtins = [metric for metric in builtins if "k" not in metric.arguments]  # Top-k metrics are trivial.
    return [
        metric
        for metric in dict.fromkeys([*(check.metric for check in checks), *builtins])
        if schema.target.task in metric.definition.tasks and not schema.find_missing_roles(metric)
    ]


def remove_overridden(metrics: Sequence[BoundMetric], checks: Sequence[Check]) -> list[BoundMetric]:
    """Omit the unchecked built-ins whose names are those of users' metrics. A baseline still stores them."""
    checked_metrics = {check.metric for check in checks}
    return [metric for metric in metrics if metric in checked_metrics or not registry.is_overridden(metric)]


def iter_summary_requests(metric: BoundMetric, schema: InputSchema) -> Iterator[MetricRequest]:
    yield MetricRequest(metric, with_standard_error=True)
    if schema.has_baseline:
        yield MetricRequest(metric, model=BASELINE)


def partition_by_cost(
    evaluators: EvaluatorSet, checks: Sequence[Check], verbose: bool
) -> tuple[list[BoundMetric], list[BoundMetric]]:
    """Return the summary metrics to compute, and those that are deferred until a check names them."""
    schema, checked_metrics = evaluators.schema, {check.metric for check in checks}
    is_large = schema.cell_count > LARGE_ROW_COUNT or schema.row_count * schema.target.score_width > _LARGE_SCORE_COUNT
    is_large |= schema.target.is_multilabel and schema.cell_count > _LARGE_LABEL_CELL_COUNT
    included, deferred = list[BoundMetric](), list[BoundMetric]()
    for metric in list_summary_metrics(schema, checks):
        is_expensive = metric.definition.is_opt_in or (metric.definition.is_expensive and is_large)
        should_compute = verbose or metric in checked_metrics or not is_expensive
        if should_compute and evaluators[OVERALL].can_compute(MetricRequest(metric)):
            included.append(metric)
        else:
            deferred.append(metric)
    return included, deferred


def summarize_metrics(
    evaluators: EvaluatorSet, metrics: Sequence[BoundMetric], baseline: BaselineProvider, checks: Sequence[Check] = ()
) -> tuple[MetricValue, ...]:
    """Compute each metric over all rows, with its confidence interval and its change from the baseline.

    The change of a metric of `checks` gets a paired test.
    """
    schema, checked_metrics = evaluators.schema, {check.metric for check in checks}
    evaluators.plan_requests(request for metric in metrics for request in iter_summary_requests(metric, schema))
    evaluator = evaluators[OVERALL]
    return tuple(
        add_change(
            metric, _summarize_metric(evaluator, metric, baseline), evaluator if metric in checked_metrics else None
        )
        for metric in metrics
    )


def _summarize_metric(evaluator: GroupedEvaluator, metric: BoundMetric, baseline: BaselineProvider) -> MetricValue:
    result = MetricValue(metric.key, metric.definition.is_percent, None, stored_key=metric.stored_key)
    try:
        estimate = evaluator.compute(metric)
    except ModelQualityError as error:
        message = build_error_message(error)
        return result._replace(undefined_reason=message.summary.rstrip("."), class_labels=message.class_labels)
    result = result._replace(baseline=baseline.get_overall_value(evaluator, metric))
    if math.isnan(value := float(estimate.values[0])):
        message = build_undefined_message(estimate.get_reason(0))
        return result._replace(undefined_reason=message.summary, class_labels=message.class_labels)
    if interval := evaluator.compute_intervals(metric, [0])[0]:
        result = result._replace(low=interval.low, high=interval.high)
    return result._replace(value=value)


def add_change(metric: BoundMetric, result: MetricValue, evaluator: GroupedEvaluator | None = None) -> MetricValue:
    """Return `result` with the direction and significance of its change. `evaluator` allows a paired test."""
    change = "" if result.value is None else _classify_change(metric, result.value, result.baseline)
    result = result._replace(change=change)
    is_changed = change in ("better", "worse")
    return result._replace(is_significant=is_changed and is_change_significant(metric, result, evaluator))


@np.errstate(all="ignore")
def _classify_change(metric: BoundMetric, value: float, baseline_value: float | None) -> ChangeDirection:
    if baseline_value is None or metric.definition.better == "neither":
        return ""
    if math.isclose(value, baseline_value, rel_tol=ROUNDING_TOLERANCE):
        return "same"
    loss, baseline_loss = to_loss(metric.definition, np.array([value, baseline_value]))
    return "worse" if loss > baseline_loss else "better"
