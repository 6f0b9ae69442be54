"""The sentence that says how a value averages several outputs or labels, and which of them is the worst."""

from string.templatelib import Template
from typing import NamedTuple

import numpy as np

from ...aggregation.evaluator import GroupedEvaluator
from ...aggregation.evaluator_set import EvaluatorSet
from ...aggregation.output_averages import split_average
from ...config.checks import OVERALL
from ...diagnostics.output_ranking import rank_outputs
from ...formatting import format_count, format_percent, format_value
from ...metrics.definition import BoundMetric
from .context import ClassLabel

_AVERAGE_DESCRIPTIONS = frozendict(
    macro="This is the mean over {outputs}",
    weighted="This is the mean over {outputs}, weighted by their positive rows",
    micro="This pools the predictions for {outputs}, so frequent labels dominate",
    samples="This is the mean over the rows of the value on each row's {outputs}",
    worst="This is the worst of {outputs}",
    exact="In {fraction} of the rows, the predictions for all {outputs} are correct",
)


class OutputSummary(NamedTuple):
    introduction: Template  # Empty if the scope has one output.
    evaluator: GroupedEvaluator  # Of the worst output alone.
    metric: BoundMetric  # For one output.


def summarize_outputs(
    evaluator: GroupedEvaluator, metric: BoundMetric, value: float, by_regression: bool
) -> OutputSummary | None:
    """Describe the `value` of `metric` in the only segment of `evaluator`. Return None if no output has a value."""
    target = evaluator.schema.target
    output_metric, kind = split_average(metric, target.is_multilabel)
    ranking = rank_outputs(evaluator, output_metric, by_regression)
    if not len(indices := ranking.order[~np.isnan(ranking.values[ranking.order])]):
        return None
    output_evaluator = EvaluatorSet(ranking.evaluator.select_output_rows(indices[0]), {})[OVERALL]
    if len(ranking.names) == 1:
        return OutputSummary(t"", output_evaluator, output_metric)

    def format_output(index: np.intp) -> Template:
        value_text = format_value(ranking.values[index], metric.definition.is_percent, 3)
        return t"{value_text} for {ClassLabel(ranking.names[index])}"

    outputs = format_count(len(ranking.names), target.output_key)
    description = _AVERAGE_DESCRIPTIONS[kind].format(outputs=outputs, fraction=format_percent(value, digits=3))
    extremes = t"from {format_output(np.nanargmin(ranking.values))} to {format_output(np.nanargmax(ranking.values))}"
    worst = ClassLabel(ranking.names[indices[0]])
    qualifier = "" if ranking.baseline_values is None else ", with the worst change"
    introduction = (
        t"{description}. By {target.output_key}, {output_metric.key} runs {extremes}. For {worst}{qualifier}: "
    )
    return OutputSummary(introduction, output_evaluator, output_metric)
