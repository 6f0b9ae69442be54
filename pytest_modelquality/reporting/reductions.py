"""Text about the groups of a reduction: those at both ends, those left out, and a gap that is only noise."""

import math
from collections.abc import Iterator

from ..aggregation.evaluator import GroupedEvaluator
from ..aggregation.reduction import GroupReduction
from ..checks.segment_sizes import SMALL_SEGMENT_UNIT_COUNT
from ..config.checks import Check, quote_column
from ..data.arrays import Array
from ..data.batch import BASELINE
from ..formatting import format_count, format_list, format_percent, format_value
from ..metrics.definition import BoundMetric, ReductionFormula
from ..results import MIN_PUBLIC_ROW_COUNT, CheckResult
from .tables import INTERVAL_HEADING
from .worst_segments import SegmentOutcome


def describe_groups(
    result: CheckResult, check: Check, formula: ReductionFormula, segment: SegmentOutcome
) -> CheckResult:
    """Add the notes and, unless the check passed, the interpretation for the groups of its worst `segment`."""
    evaluator, index = segment.scope_outcome.evaluator, segment.segment_index
    reduction = GroupReduction(formula, evaluator, evaluator.get_group_evaluator(formula))
    notes = list(_iter_omission_notes(formula, evaluator))
    if result.status == "passed" or segment.value is None:
        return result._replace(extra_notes=(*result.extra_notes, *notes))
    metric = reduction.find_deciding_metric(index)
    group_values = reduction.get_group_values(metric)
    group_count = int(group_values.counts[index])
    ends = [int(group_values.find_groups(rank)[index]) for rank in (0, group_count)]
    min_row_count = int(reduction.groups.segments.row_counts[ends].min())
    if formula.is_gap and (result.low == 0 if formula.kind == "difference" else result.high == 1):
        notes.append(_format_noise_note(group_count, min_row_count))
    text = method = _format_method(reduction, metric, group_count)
    if segment.is_grouped and not segment.scope_outcome.pool:
        text = f"For {evaluator.segments.format_label(index)}, {method[0].lower()}{method[1:]}"
    if group_count > 1:
        lowest, highest = (_format_group(reduction, metric, end, check.reference == "baseline") for end in ends)
        text += f" Lowest: {lowest}. Highest: {highest}."
    if min_row_count < MIN_PUBLIC_ROW_COUNT:  # Its value would follow from the gap and the other end.
        public_text = f"{method} A group at one end has under {MIN_PUBLIC_ROW_COUNT} rows, so only the log names them."
        result = result._replace(public_interpretation=public_text)
    return result._replace(interpretation=text, extra_notes=(*result.extra_notes, *notes))


def format_group_columns(formula: ReductionFormula) -> str:
    return format_list([quote_column(name) for name in formula.by])


def _format_method(reduction: GroupReduction, metric: BoundMetric, group_count: int) -> str:
    formula = reduction.formula
    groups = f"{format_count(group_count, 'group')} of {format_group_columns(formula)}"
    if formula.is_gap:
        operation = "highest {} less the lowest" if formula.kind == "difference" else "lowest {} over the highest"
        others = [other.key for other in formula.metrics if other != metric]
        comparison = f" The gap in {format_list(others)} is no wider." if others else ""
        return f"This is the {operation.format(metric.key)}, among {groups}.{comparison}"
    if formula.kind == "mean":
        return f"This is the mean of {metric.key} over {groups}, each of which counts equally."
    if metric.definition.better == "higher":
        return f"In {format_percent(1 - formula.level, digits=6)} of {groups}, {metric.key} is at least about this."
    return f"In {format_percent(formula.level, digits=6)} of {groups}, {metric.key} is at most about this."


def _format_group(reduction: GroupReduction, metric: BoundMetric, group_index: int, with_baseline: bool) -> str:
    """Format a group as "0.21 for sex = female (412 rows, 95% CI 0.18 to 0.24)"."""
    groups, is_percent = reduction.groups, metric.definition.is_percent
    facts = [format_count(groups.segments.row_counts[group_index], "row")]
    if interval := groups.compute_intervals(metric, [group_index])[0]:
        facts.append(f"{INTERVAL_HEADING} {' to '.join(format_value(bound, is_percent, 3) for bound in interval)}")
    has_baseline = with_baseline and groups.schema.has_baseline_for(metric)
    if has_baseline and not math.isnan(baseline_value := groups.compute(metric, BASELINE).values[group_index]):
        facts.append(f"baseline {format_value(baseline_value, is_percent, 3)}")
    value = format_value(groups.compute(metric).values[group_index], is_percent, 3)
    return f"{value} for {groups.segments.format_label(group_index, reduction.formula.by)} ({', '.join(facts)})"


def _format_noise_note(group_count: int, smaller_end_row_count: int) -> str:
    note = f"The gap is within sampling noise: {group_count:,} equal groups of these sizes could differ as much."
    has_small_end = group_count > 2 and smaller_end_row_count < SMALL_SEGMENT_UNIT_COUNT
    return f"{note} `min_rows` leaves small groups out." if has_small_end else note


def _iter_omission_notes(formula: ReductionFormula, evaluator: GroupedEvaluator) -> Iterator[str]:
    """Count the groups that were left out, over all segments of `evaluator`, also in nested reductions."""
    groups = evaluator.get_group_evaluator(formula)
    reduction = GroupReduction(formula, evaluator, groups)
    row_counts = groups.segments.row_counts

    def format_omission(group_mask: Array) -> str:
        total = f"{format_count(len(row_counts), 'group')} of {format_list(groups.scope.per)}"
        return f"{group_mask.sum():,} of {total} ({format_count(row_counts[group_mask].sum(), 'row')})"

    if reduction.is_too_small.any():
        yield f"Left out for having under {formula.min_row_count:,} rows: {format_omission(reduction.is_too_small)}."
    for metric in formula.metrics:
        is_undefined = reduction.find_undefined_groups(reduction.get_group_values(metric))
        if formula.skips_undefined and is_undefined.any():
            yield f"Left out because {metric.key} is undefined: {format_omission(is_undefined)}."
        if isinstance(inner_formula := metric.definition.formula, ReductionFormula):
            yield from _iter_omission_notes(inner_formula, groups)
