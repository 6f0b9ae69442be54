"""Bar plots of a metric by segment: for the checks with segments, or else for the most informative column."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ...aggregation.evaluator import GroupedEvaluator
from ...aggregation.evaluator_set import EvaluatorSet
from ...aggregation.grouping import group_rows, is_groupable_feature
from ...aggregation.segments import Segments
from ...checks.outcomes import CheckOutcome, ScopeOutcome, SegmentStatus
from ...config.checks import OVERALL, Condition, Scope, ThresholdCheck, quote_column, quote_literal
from ...data.arrays import Array
from ...data.batch import BASELINE
from ...exceptions import ModelQualityError
from ...formatting import format_count, format_list, format_value
from ...metrics import registry
from ...metrics.definition import BoundMetric
from ...metrics.ranking import select_query_metric
from ..plot_data import BarMarker, BarPlot, BarStatus, SegmentBar
from .context import PlotContext

_MAX_BARS = 8
_MAX_CHECK_PLOTS = 3
_MAX_CANDIDATE_FEATURES = 30
_MIN_RANKED_ROW_COUNT = 20  # Smaller segments are too noisy to rank, if there are several of this size.
_BAR_STATUSES: dict[int, BarStatus] = {SegmentStatus.FAILED: "failed", SegmentStatus.INCONCLUSIVE: "inconclusive"}


class _SegmentValue(NamedTuple):
    """The content of a bar, before it is formatted."""

    conditions: tuple[Condition, ...]
    row_count: int
    value: float
    markers: Mapping[BarMarker, float]  # NaN where undefined.
    status: BarStatus | None = None


def iter_segment_plots(context: PlotContext) -> Iterator[BarPlot]:
    outcomes = [outcome for outcome in context.inputs.outcomes if _list_grouped_outcomes(outcome)]
    outcomes.sort(key=lambda outcome: outcome.status == "passed")
    plots = [plot for outcome in outcomes[:_MAX_CHECK_PLOTS] if (plot := _build_check_plot(context, outcome))]
    yield from plots
    is_cause_missing = context.cause_conditions and not any(plot["shows_cause"] for plot in plots)
    target = context.batch.target
    plotted_scopes = [_select_scope(context, outcome).evaluator.scope for outcome in outcomes[:_MAX_CHECK_PLOTS]]
    is_by_output = any(scope.per == (target.output_key,) for scope in plotted_scopes)
    if target.output_names and not is_by_output and (plot := _build_exploratory_plot(context, (target.output_key,))):
        is_cause_missing = is_cause_missing and not plot["shows_cause"]
        yield plot
    can_choose_column = not (target.is_ranking or target.output_names)  # The choice needs a loss per row.
    if ((not plots and can_choose_column) or is_cause_missing) and (plot := _build_exploratory_plot(context)):
        yield plot


def _list_grouped_outcomes(outcome: CheckOutcome) -> list[ScopeOutcome]:
    """Return the outcomes of the scopes that have a `per` column, if the check was evaluated."""
    if outcome.reason is not None:
        return []
    return [scope_outcome for scope_outcome in outcome.scope_outcomes if scope_outcome.evaluator.scope.per]


def _select_scope(context: PlotContext, outcome: CheckOutcome) -> ScopeOutcome:
    """Return the scope to plot. Under `anywhere`, prefer the cause's columns, then the worst segment."""
    cause_columns = {condition.column for condition in context.cause_conditions}

    def get_priority(scope_outcome: ScopeOutcome) -> tuple[bool, int, float]:
        worst_index = _rank_by_severity(scope_outcome).argmax()
        return (
            set(scope_outcome.evaluator.scope.per) == cause_columns,
            int(scope_outcome.segment_statuses[worst_index]),
            float(np.nan_to_num(scope_outcome.excess[worst_index])),
        )

    return max(_list_grouped_outcomes(outcome), key=get_priority)


def _build_check_plot(context: PlotContext, outcome: CheckOutcome) -> BarPlot | None:
    """Plot the values that a check evaluated."""
    check, scope_outcome = outcome.check, _select_scope(context, outcome)
    segments, statuses = scope_outcome.evaluator.segments, scope_outcome.segment_statuses
    is_eligible = np.isfinite(scope_outcome.values) & (statuses != SegmentStatus.NOT_EVALUATED)
    indices, note = _select_segments(_rank_by_severity(scope_outcome), is_eligible)
    markers: dict[BarMarker, Array] = {"limit": scope_outcome.thresholds} if isinstance(check, ThresholdCheck) else {}
    if check.requires_baseline and scope_outcome.references is not None:
        markers["baseline"] = scope_outcome.references
    segment_values = [
        _get_segment_value(segments, index, scope_outcome.values, markers)._replace(
            status=_BAR_STATUSES.get(int(statuses[index]))
        )
        for index in indices
    ]
    if not segment_values:
        return None
    caption = f"As evaluated by “{check.text}”. {note}"
    return _build_bar_plot(context, check.metric, segments.scope.per, caption, segment_values, is_sampled=False)


def _rank_by_severity(outcome: ScopeOutcome) -> Array:
    """Rank the segments by their status and then by their excess over the limit. The worst has the highest rank."""
    return np.argsort(np.lexsort((np.nan_to_num(outcome.excess), outcome.segment_statuses)))


def _select_segments(severities: Array, is_eligible: Array) -> tuple[list[int], str]:
    """Return the indices of the segments to draw, and a sentence about the omitted ones.

    If all eligible segments fit, they keep their order, so that numeric bins stay in sequence.
    """
    indices = np.flatnonzero(is_eligible)
    if len(indices) > _MAX_BARS:
        indices = indices[np.argsort(-severities[indices], kind="stable")[:_MAX_BARS]]
        return indices.tolist(), f"The worst {_MAX_BARS} of {format_count(len(is_eligible), 'segment')}."
    omitted_count = len(is_eligible) - len(indices)
    note = f"Too small or undefined: {format_count(omitted_count, 'segment')}." if omitted_count else ""
    return indices.tolist(), note


def _build_exploratory_plot(context: PlotContext, per: tuple[str, ...] = ()) -> BarPlot | None:
    """Plot a metric, computed on the sample, by `per` or else by columns that no check needs to name."""
    metric, evaluators = _choose_metric(context), EvaluatorSet(context.batch, context.inputs.model.bins)
    try:
        evaluator = evaluators[Scope(per=per or _choose_columns(context), anywhere=True)]
        values = evaluator.compute(metric).values
        overall_value = evaluators[OVERALL].compute(metric).values[0]
    except ModelQualityError:  # For example, there are too many segments for a confusion matrix each.
        return None
    has_baseline = evaluators.schema.has_baseline_for(metric)

    def get_value(evaluator: GroupedEvaluator, index: int) -> _SegmentValue:
        values = evaluator.compute(metric).values
        markers: dict[BarMarker, Array] = {"all rows": np.broadcast_to(overall_value, values.shape)}
        if has_baseline:
            markers = {"baseline": evaluator.compute(metric, BASELINE).values}
        return _get_segment_value(evaluator.segments, index, values, markers)

    is_large = evaluator.segments.row_counts >= _MIN_RANKED_ROW_COUNT
    is_eligible = np.isfinite(values) & (is_large if is_large.sum() > 1 else True)
    severities = {"higher": -values, "zero": np.abs(values)}.get(metric.definition.better, values)
    indices, caption = _select_segments(severities, is_eligible)
    segment_values = [get_value(evaluator, index) for index in indices]
    conditions, columns = context.cause_conditions, evaluator.scope.per
    if conditions and not per and all(segment.conditions != conditions for segment in segment_values):
        cause_evaluator = evaluators[Scope(conditions)]
        if np.isfinite(cause_evaluator.compute(metric).values).any():
            segment_values.insert(0, get_value(cause_evaluator, 0))
    if len(segment_values) < 2:
        return None
    if not conditions and columns[0] in context.batch.features:
        caption = f"The feature along which the errors differ most. {caption}"
    return _build_bar_plot(context, metric, columns, caption, segment_values, context.is_sampled)


def _choose_metric(context: PlotContext) -> BoundMetric:
    """Return MAE for regression. For a classifier, prefer a checked metric, because accuracy ignores a rare class."""
    if context.batch.target.is_ranking:
        return select_query_metric(outcome.check.metric for outcome in context.inputs.outcomes)
    if not (context.batch.target.is_classification or context.batch.output_names):
        return registry.get_builtin("mae")
    for outcome in sorted(context.inputs.outcomes, key=lambda outcome: not outcome.is_violated):
        if (
            outcome.scope_outcomes
            and outcome.check.metric.definition.is_builtin
            and not outcome.check.metric.group_columns
        ):
            return outcome.check.metric
    if not context.batch.target.is_classification:
        return registry.get_builtin("mae")
    return registry.get_builtin("roc_auc" if context.batch.candidate.pred is None else "accuracy")


def _choose_columns(context: PlotContext) -> tuple[str, ...]:
    """Return the cause's columns, or else the feature that explains most variance of the loss, or else the target."""
    if context.cause_conditions:
        return tuple(dict.fromkeys(condition.column for condition in context.cause_conditions))
    batch, weights, losses = context.batch, context.weights, context.inputs.sample.row_losses
    weighted_deviations = weights * (losses - weights @ losses)
    scores_by_feature: dict[str, float] = {}
    for name in list(batch.features)[:_MAX_CANDIDATE_FEATURES]:
        if not is_groupable_feature(batch, name):
            continue
        codes = group_rows(batch, Scope(per=(name,), anywhere=True), context.inputs.model.bins).codes
        if codes is None:
            continue
        group_weights = np.bincount(codes, weights)
        if (group_count := np.count_nonzero(group_weights)) > 1:
            between_group_variance = np.nansum(np.bincount(codes, weighted_deviations) ** 2 / group_weights)
            # Each additional group explains some variance by chance.
            scores_by_feature[name] = float(np.nan_to_num(between_group_variance / (group_count - 1) ** 0.5))
    return (max(scores_by_feature, key=scores_by_feature.__getitem__, default="y_true"),)


def _get_segment_value(
    segments: Segments, index: int, values: Array, markers: Mapping[BarMarker, Array]
) -> _SegmentValue:
    return _SegmentValue(
        conditions=segments.get_conditions(index) or segments.scope.where,
        row_count=int(segments.row_counts[index]),
        value=float(values[index]),
        markers={name: float(marker_values[index]) for name, marker_values in markers.items()},
    )


def _build_bar_plot(
    context: PlotContext,
    metric: BoundMetric,
    columns: tuple[str, ...],
    caption: str,
    segment_values: list[_SegmentValue],
    is_sampled: bool,
) -> BarPlot:
    bars = [
        SegmentBar(
            label=format_bar_label(segment.conditions, with_column=len(columns) > 1),
            row_count=None if is_sampled else segment.row_count,
            value=segment.value,
            formatted_value=format_value(segment.value, metric.definition.is_percent, 3),
            status=segment.status,
            is_cause=segment.conditions == context.cause_conditions,
            markers={name: value for name, value in segment.markers.items() if np.isfinite(value)},
        )
        for segment in segment_values
    ]
    return BarPlot(
        kind="bars",
        title=f"{metric.key} by {format_list(columns)}",
        caption=caption.strip(),
        shows_cause=any(bar["is_cause"] for bar in bars),
        is_sampled=is_sampled,
        bars=bars,
    )


def format_bar_label(conditions: tuple[Condition, ...], with_column: bool) -> str:
    return " and ".join(map(str if with_column else _format_without_column, conditions))


def _format_without_column(condition: Condition) -> str:
    """Format a condition on the column that the plot's title names, as in "north" or ">= 3"."""
    if condition.members:
        return str(condition).removeprefix(quote_column(condition.column)).lstrip()
    if condition.value is None:
        return "is missing" if condition.operator == "=" else "is not missing"
    literal = quote_literal(condition.value)
    return literal if condition.operator == "=" else f"{condition.operator} {literal}"
