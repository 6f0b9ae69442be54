"""The sentences that say what a metric's value means, one function per built-in metric."""

import math
from collections.abc import Iterator
from importlib import import_module
from string.templatelib import Template
from typing import NamedTuple

from ...aggregation.evaluator import GroupedEvaluator
from ...aggregation.requests import MetricRequest
from ...config.checks import Scope
from ...data.target import TaskFamily
from ...metrics.definition import BoundMetric
from .context import SUPPORTING_METRICS, ClassLabel, InterpretationContext
lazy from .outputs import summarize_outputs


class Interpretation(NamedTuple):
    text: str = ""
    class_labels: tuple[str, ...] = ()  # The classes that `text` names, so that rare ones can be redacted.


def iter_interpretation_requests(task_family: TaskFamily, scope: Scope) -> Iterator[MetricRequest]:
    """Yield the requests for the values that interpretations quote beside their own metric."""
    return (MetricRequest(metric, scope.ungrouped) for metric in SUPPORTING_METRICS[task_family])


def interpret_metric(evaluator: GroupedEvaluator, metric: BoundMetric, by_regression: bool = False) -> Interpretation:
    """Interpret `metric` in the only segment of `evaluator`. The text is empty if the metric is undefined there.

    Of several outputs, it describes the worst or, with `by_regression`, the one that lost most against the baseline.
    """
    context, definition = InterpretationContext(evaluator, metric), metric.definition
    if math.isnan(context.value):
        return Interpretation()
    introduction = t""
    if context.target.output_names and not metric.group_columns:
        if (summary := summarize_outputs(evaluator, metric, context.value, by_regression)) is None:
            return Interpretation()
        introduction, metric = summary.introduction, summary.metric
        context = InterpretationContext(summary.evaluator, metric)
    if definition.is_builtin:
        interpreters = import_module(f".{definition.family or context.target.task.family}", __name__).INTERPRETERS
        sentences = interpreters[definition.name](context, **metric.arguments)
    else:
        sentences = f"{definition.description or 'Your own metric'}; {definition.better} is better."
    parts = list(_flatten_template(t"{introduction}{sentences}"))
    class_labels = dict.fromkeys(part.label for part in parts if isinstance(part, ClassLabel))
    return Interpretation("".join(map(str, parts)), tuple(class_labels))


def _flatten_template(value: object) -> Iterator[object]:
    """Yield the literal strings and interpolated values of nested templates, in order."""
    if isinstance(value, Template):
        for part in value:
            yield from _flatten_template(part if isinstance(part, str) else part.value)
    else:
        yield value
