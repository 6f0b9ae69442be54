"""Bar plots of the groups that a reduction compares, with their confidence intervals."""

import math
from collections.abc import Iterator

import numpy as np

from ...aggregation.evaluator import GroupedEvaluator
from ...aggregation.reduction import GroupReduction
from ...aggregation.requests import MetricRequest
from ...checks.outcomes import CheckOutcome, find_worst_status
from ...data.batch import BASELINE
from ...formatting import format_count, format_value
from ...metrics.definition import BoundMetric, ReductionFormula
from ..plot_data import BarPlot, SegmentBar
from ..reductions import format_group_columns
from ..worst_segments import find_worst_segments, omit_redundant_overall
from .context import PlotContext
from .segments import format_bar_label

_MAX_PLOT_COUNT = 6
_MAX_BARS_PER_END = 5


def iter_group_plots(context: PlotContext) -> Iterator[BarPlot]:
    """Plot the groups of each reduction's worst segment, violated checks first. The values are those of all rows."""
    plots: dict[tuple[str, str], BarPlot] = {}
    for outcome in sorted(context.inputs.outcomes, key=lambda outcome: not outcome.is_violated):
        formula = outcome.check.metric.definition.formula
        if isinstance(formula, ReductionFormula) and outcome.reason is None and len(plots) < _MAX_PLOT_COUNT:
            for plot in _iter_check_plots(omit_redundant_overall(outcome), formula):
                plots.setdefault((plot["title"], str(plot["bars"])), plot)
    yield from plots.values()


def _iter_check_plots(outcome: CheckOutcome, formula: ReductionFormula) -> Iterator[BarPlot]:
    segment = find_worst_segments(outcome, find_worst_status(outcome.all_outcomes), max_count=1)[0]
    evaluator, index = segment.scope_outcome.evaluator, segment.segment_index
    groups = evaluator.get_group_evaluator(formula)
    reduction, label = GroupReduction(formula, evaluator, groups), evaluator.segments.format_label(index)
    for metric in formula.metrics:
        group_values = reduction.get_group_values(metric)
        group_indices = group_values.list_groups(index)
        caption = f"The groups of “{outcome.check.text}”. Lines are 95% confidence intervals."
        if omitted_count := int((reduction.group_segments == index).sum()) - len(group_indices):
            caption += f" Too small or undefined: {format_count(omitted_count, 'group')}."
        if len(group_indices) > 2 * _MAX_BARS_PER_END:  # Fewer keep their order, so that numeric bins stay in sequence.
            group_indices = group_indices[np.argsort(group_values.values[group_indices])]
            group_indices = np.delete(group_indices, np.s_[_MAX_BARS_PER_END:-_MAX_BARS_PER_END])
            caption += f" The lowest and highest {_MAX_BARS_PER_END} of {group_values.counts[index]:,}."
        if len(group_indices):
            yield BarPlot(
                kind="bars",
                title=f"{metric.key} by {format_group_columns(formula)}{f' where {label}' if label else ''}",
                caption=caption,
                shows_cause=False,
                is_sampled=False,
                bars=list(_iter_bars(groups, metric, formula.by, group_indices.tolist())),
            )


def _iter_bars(
    groups: GroupedEvaluator, metric: BoundMetric, columns: tuple[str, ...], group_indices: list[int]
) -> Iterator[SegmentBar]:
    values, request = groups.compute(metric).values, MetricRequest(metric, model=BASELINE)
    is_comparison = metric.definition.reads_baseline
    has_baseline = request.is_supported_by(groups.schema) and groups.can_compute(request) and not is_comparison
    for index, interval in zip(group_indices, groups.compute_intervals(metric, group_indices), strict=True):
        conditions = tuple(item for item in groups.segments.get_conditions(index) if item.column in columns)
        baseline_value = float(groups.compute(metric, BASELINE).values[index]) if has_baseline else math.nan
        bar = SegmentBar(
            label=format_bar_label(conditions, with_column=len(columns) > 1),
            row_count=int(groups.segments.row_counts[index]),
            value=float(values[index]),
            formatted_value=format_value(values[index], metric.definition.is_percent, 3),
            status=None,
            is_cause=False,
            markers={},
        )
        if not math.isnan(baseline_value):
            bar["markers"]["baseline"] = baseline_value
        if interval:
            bar["interval"] = [float(bound) for bound in interval]
        yield bar
