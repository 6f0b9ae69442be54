"""Choose the checks of an initial config: round limits that the model passes and a clearly worse one fails."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..checks.loss_scale import compute_loss_scale, from_loss, to_loss
from ..config.metric_parser import parse_metric
from ..data.batch import PredictionBatch
from ..data.scores import are_probabilities
from ..formatting import format_literal
from ..metrics.definition import MetricDefinition
from ..results import MetricValue, ModelResult

# The distance from the current value to the limit, as a fraction of the loss. Within this range, noise decides.
_MIN_RELATIVE_MARGIN, _MAX_RELATIVE_MARGIN = 0.1, 0.25
_METRIC_NAMES_BY_TASK = frozendict(
    regression=("mae", "rmse", "r2"),
    classification=("balanced_accuracy", "f1", "roc_auc"),
    multilabel=("f1", "accuracy", "roc_auc"),
    forecast=("mase", "wape"),  # Over series of different sizes, r2 is near 1 for any model.
    ranking=("ndcg@10", "recall@10", "mrr"),
)


class ProposedCheck(NamedTuple):
    text: str
    metric_name: str
    current_value: float
    is_percent: bool = False


def list_comparison_metrics(batch: PredictionBatch) -> list[str]:
    """Return the task's main metric, followed by one for each further output of the model that it does not read."""
    target, output = batch.target, batch.candidate
    main_metric = _METRIC_NAMES_BY_TASK["multilabel" if target.is_multilabel else target.task.family][0]
    if not target.is_classification or output.score is None:
        return [main_metric, "wql"] if target.quantile_levels else [main_metric]
    has_probabilities = are_probabilities(output.score.ravel() if target.is_multilabel else output.score)
    return ["roc_auc", *["log_loss"] * has_probabilities, *[main_metric] * (output.pred is not None)]


def propose_checks(result: ModelResult) -> Iterator[ProposedCheck]:
    """Yield a check for each of the task's main metrics that is defined in `result`."""
    metrics_by_name = {metric.name: metric for metric in result.metrics}
    for name in (*_METRIC_NAMES_BY_TASK["forecast" if result.is_forecast else result.task or "regression"], "wql"):
        bound_metric = parse_metric(name, Path.cwd())
        metric, definition = metrics_by_name.get(bound_metric.key), bound_metric.definition
        if metric is None or metric.value is None:
            continue
        operator, worse_bound = (">=", metric.low) if definition.better == "higher" else ("<=", metric.high)
        limit = _propose_limit(definition, metric.value, worse_bound or metric.value)
        text = f"{limit * 100:.12g}%" if definition.is_percent else format_literal(limit)
        yield ProposedCheck(f"{name} {operator} {text}", name, metric.value, metric.is_percent)
    for metric in result.metrics:
        if metric.name.startswith("coverage(") and metric.value is not None:
            yield from _propose_coverage_checks(metric, metric.value)


def _propose_coverage_checks(metric: MetricValue, value: float) -> Iterator[ProposedCheck]:
    """Yield a limit on each side, beyond the confidence interval and never on the far side of the nominal level."""
    level = parse_metric(metric.name, Path.cwd()).arguments["level"]
    margin = _MAX_RELATIVE_MARGIN * (1 - level)
    lower = math.floor(100 * min(min(value, level) - margin, metric.low or value)) / 100
    upper = math.ceil(100 * max(max(value, level) + margin, metric.high or value)) / 100
    for operator, limit in ((">=", lower), ("<=", upper)):
        if 0 < limit < 1:
            yield ProposedCheck(f"{metric.name} {operator} {format_literal(limit)}", metric.name, value)


def _propose_limit(definition: MetricDefinition, value: float, worse_bound: float) -> float:
    """Return a round limit near `worse_bound`, the worse end of the confidence interval of `value`."""
    loss, allowed_loss = to_loss(definition, np.array([value, worse_bound]))
    if loss:
        scale = float(compute_loss_scale(definition, np.array(value)))
        allowed_loss = np.clip(allowed_loss, loss + _MIN_RELATIVE_MARGIN * scale, loss + _MAX_RELATIVE_MARGIN * scale)
    limit = float(from_loss(definition, np.array(allowed_loss)))
    step = 10.0 ** math.floor(math.log10(abs(limit - value) / 2)) if limit != value else 1e-9
    round_outward = math.floor if definition.better == "higher" else math.ceil
    rounded_limit = max(round_outward(limit / step) * step, definition.range[0])
    return float(f"{rounded_limit:.12g}")  # Removes the floating-point residue of the multiplication.
