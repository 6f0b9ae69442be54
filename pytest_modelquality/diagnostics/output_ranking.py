"""The outputs or labels of a scope, from the worst to the best."""

from typing import NamedTuple

import numpy as np

from ..aggregation.evaluator import GroupedEvaluator
from ..aggregation.output_averages import split_average
from ..aggregation.output_evaluator import OutputEvaluator
from ..checks.loss_scale import compute_loss_scale, to_loss
from ..data.arrays import Array
from ..data.batch import BASELINE
from ..formatting import format_literal
from ..metrics.definition import BoundMetric


class OutputRanking(NamedTuple):
    """`names` and the values have one element per segment of `evaluator`."""

    evaluator: OutputEvaluator
    metric: BoundMetric
    names: list[str]
    values: Array
    baseline_values: Array | None
    order: Array  # The worst comes first, and undefined values last.


@np.errstate(all="ignore")
def rank_outputs(evaluator: GroupedEvaluator, metric: BoundMetric, by_regression: bool = False) -> OutputRanking:
    """Rank the outputs in the ungrouped scope of `evaluator` by their loss or its increase over the baseline's.

    A reduction is replaced by the metric that it reduces. With several runs, the values are those of the first.
    """
    target = evaluator.schema.target
    metric, _ = split_average(metric.innermost, target.is_multilabel)
    outputs = OutputEvaluator.split_scope(evaluator)
    (key,), values = outputs.segments.keys, outputs.compute(metric).values
    names = [format_literal(key.get_value(index)) for index in range(len(values))]
    losses, baseline_values = to_loss(metric.definition, values), None
    if by_regression and evaluator.schema.has_baseline_for(metric):
        baseline_values = outputs.compute(metric, BASELINE).values
        losses = losses - to_loss(metric.definition, baseline_values)
        if not (target.is_multilabel or metric.definition.scale_metric):  # Labels share one scale, and outputs do not.
            losses = np.where(losses == 0, 0, losses / compute_loss_scale(metric.definition, baseline_values))
    return OutputRanking(outputs, metric, names, values, baseline_values, np.argsort(-losses, kind="stable"))
