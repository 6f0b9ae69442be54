"""Conversion of a `CheckOutcome` to a `CheckResult`: its worst value, segment lists, interpretation and notes."""

from collections.abc import Iterator

from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.grouping import MAX_ANYWHERE_CATEGORIES
from ..baselines.provider import BaselineProvider
from ..checks.outcomes import CheckOutcome, SegmentPool, SegmentStatus, find_worst_status
from ..config.checks import OVERALL, Check, RegressionCheck, ThresholdCheck, quote_literal
from ..formatting import (
    format_count,
    format_list,
    format_value,
)
from ..metrics.definition import ReductionFormula
from ..results import CheckKind, CheckResult, SegmentList, SegmentResult
from .check_messages import (
    add_comparison,
    add_message,
    explain_undefined_segment,
    format_change,
    format_distance,
    format_metric_value,
    format_scope,
)
from .regression_rule import add_change_statistics, format_regression_rule
from .worst_segments import (
    SegmentOutcome,
    count_segments,
    find_worst_segments,
    is_overall_redundant,
    omit_redundant_overall,
    read_segment,
)
lazy from ..checks.segment_sizes import MIN_SEGMENT_UNIT_COUNT
lazy from .counterexamples import describe_counterexample
lazy from .flipped_rows import describe_flipped_rows
lazy from .interpretations import interpret_metric
lazy from .messages import Message, build_message
lazy from .reductions import describe_groups

MAX_LISTED_SEGMENTS = 10_000  # Per status.
_MAX_SEGMENT_INTERVALS = 10  # Only the worst failed segments get a confidence interval, which can be expensive.
_MAX_LISTED_COLUMNS = 20


def build_check_result(outcome: CheckOutcome, evaluators: EvaluatorSet, baseline: BaselineProvider) -> CheckResult:
    check, evaluators = outcome.check, baseline.select_evaluators(outcome.check, evaluators)
    result = CheckResult(
        id=check.id,
        text=check.text,
        line=check.line,
        status=outcome.status,
        metric=check.metric.key,
        is_percent=check.metric.definition.is_percent,
        is_upper_bound=check.is_upper_bound,
        limit=check.limit.amount if isinstance(check, ThresholdCheck) and check.reference is None else None,
        reference=check.reference,
        has_filter=bool(check.scope.where),
        is_anywhere=check.scope.anywhere,
    )
    extra_notes = () if outcome.reason else tuple(_iter_notes(outcome, evaluators))
    rule = format_regression_rule(outcome, outcome.rule) if outcome.rule and not outcome.is_accepted else ""
    outcome = omit_redundant_overall(outcome)
    if any(scope_outcome.evaluator.scope != OVERALL for scope_outcome in outcome.scope_outcomes):
        result = _add_segment_lists(result, outcome)
    if outcome.reason:
        if outcome.is_baseline_missing and not (check.scope.per or check.metric.definition.reads_baseline):
            value = float(evaluators[check.scope.ungrouped].compute(check.metric).values[0])
            result = result._replace(value=value, value_text=format_metric_value(result, value))
        return add_message(result, outcome.reason.code, build_message(outcome.reason))

    segment = find_worst_segments(outcome, find_worst_status(outcome.all_outcomes), max_count=1)[0]
    worst = _build_segment_result(check, segment, with_interval=True)
    result = result._replace(
        row_count=worst.row_count,
        value=worst.value,
        limit=worst.limit,
        low=worst.low,
        high=worst.high,
        baseline=worst.baseline,
        reference_value=segment.reference_value,
        scope_text=format_scope(result, outcome, segment),
        rule=rule,
        extra_notes=extra_notes,
    )
    if check.scope == OVERALL and result.baseline is None:
        result = result._replace(baseline=baseline.get_overall_value(evaluators[OVERALL], check.metric))
    result = add_change_statistics(add_comparison(result, check, segment), outcome, segment)
    if isinstance(formula := check.metric.definition.formula, ReductionFormula):
        return describe_groups(result, check, formula, segment)
    if result.status == "passed":
        return result
    if check.metric.definition.is_model_check:
        result = result._replace(details=describe_counterexample(check.metric, segment, evaluators))
    if check.metric.definition.reads_baseline:
        result = result._replace(details=describe_flipped_rows(check.metric, segment, evaluators))
    return _add_interpretation(result, check, evaluators, segment.is_grouped)


def build_same_rows_result(baseline: BaselineProvider, row_count: int, revision_name: str | None) -> CheckResult:
    """Return the check that the evaluation rows are the revision's. On other rows, a fixed limit could be easier."""
    text, kind = f"same evaluation rows as {revision_name or 'the baseline'}", CheckKind.SAME_ROWS
    result = CheckResult(kind.value, text, None, "passed", kind=kind)
    if revision_name and baseline.is_incompatible and (reason := baseline.unavailable_reason):
        return add_message(result._replace(status="failed"), reason.code, build_message(reason))
    return result._replace(summary=f"{format_count(row_count, 'row')}, unchanged")


def _add_segment_lists(result: CheckResult, outcome: CheckOutcome) -> CheckResult:
    def build_list(status: SegmentStatus, interval_count: int = 0) -> SegmentList:
        items = (
            _build_segment_result(outcome.check, segment, with_interval=rank < interval_count)
            for rank, segment in enumerate(find_worst_segments(outcome, status, MAX_LISTED_SEGMENTS))
        )
        return SegmentList(count_segments(outcome, status), tuple(items))

    evaluated_statuses = set(SegmentStatus) - {SegmentStatus.NOT_EVALUATED}
    has_segments = any(scope_outcome.evaluator.scope.per for scope_outcome in outcome.scope_outcomes)
    return result._replace(
        segment_count=sum(count_segments(outcome, status) for status in evaluated_statuses) if has_segments else 0,
        failed_segments=build_list(SegmentStatus.FAILED, _MAX_SEGMENT_INTERVALS),
        inconclusive_segments=build_list(SegmentStatus.INCONCLUSIVE),
        unevaluated_segments=build_list(SegmentStatus.NOT_EVALUATED),
    )


def _build_segment_result(check: Check, segment: SegmentOutcome, with_interval: bool) -> SegmentResult:
    evaluator, index = segment.scope_outcome.evaluator, segment.segment_index
    value, limit = segment.value, segment.limit
    interval = evaluator.compute_intervals(check.metric, [index])[0] if with_interval and value is not None else None
    is_too_small, cluster_count = False, None
    if value is None or limit is None:
        message = explain_undefined_segment(check, segment, "undefined: ")
    else:
        is_too_small = segment.status is SegmentStatus.NOT_EVALUATED
        unit_count = int(evaluator.segments.unit_counts[index])
        if is_too_small and isinstance(check, RegressionCheck) and evaluator.schema.has_clusters:
            cluster_count = unit_count if unit_count < MIN_SEGMENT_UNIT_COUNT else None
        too_small_text = "too few rows" if cluster_count is None else "too few clusters"
        message = Message(too_small_text if is_too_small else format_distance(check, segment))
    pool = segment.scope_outcome.pool
    return SegmentResult(
        label=_format_pool(pool) if pool else evaluator.segments.format_label(index),
        row_count=int(evaluator.segments.row_counts[index]),
        value=value,
        limit=limit,
        baseline=segment.reference_value if check.requires_baseline else None,
        low=interval.low if interval else None,
        high=interval.high if interval else None,
        summary=message.summary,
        is_too_small=is_too_small,
        cluster_count=cluster_count,
        class_labels=message.class_labels,
    )


def _format_pool(pool: SegmentPool) -> str:
    return f"{format_count(pool.segment_count, 'small segment')} of {format_list(pool.scope.per)}, pooled"


def _add_interpretation(result: CheckResult, check: Check, evaluators: EvaluatorSet, is_grouped: bool) -> CheckResult:
    evaluator = evaluators[check.scope.ungrouped]
    interpretation = interpret_metric(evaluator, check.metric, check.requires_baseline)
    if not (text := interpretation.text):
        return result
    if is_grouped:
        estimate = evaluator.compute(check.metric)
        value_text = format_value(estimate.values[0], result.is_percent)
        text = f"Over all {format_count(estimate.row_counts[0], 'row')}, {result.metric} is {value_text}. {text}"
    elif check.is_leak_guard:
        text += " That is better than this check allows: has the target leaked into the features?"
    return result._replace(interpretation=text, interpretation_class_labels=interpretation.class_labels)


def _iter_notes(outcome: CheckOutcome, evaluators: EvaluatorSet) -> Iterator[str]:
    scope, excluded_columns = outcome.check.scope, outcome.excluded_columns
    if outcome.is_accepted:
        yield "Accepted with --model-quality-accept."
    if is_overall_redundant(outcome) and (overall := outcome.ungrouped_outcome):
        segment = read_segment(overall, 0, find_worst_status([overall]))
        if segment.status >= SegmentStatus.INCONCLUSIVE and segment.value is not None and segment.limit is not None:
            change = format_change(outcome.check, segment, outcome.check.metric.definition.is_percent)
            yield f"All rows together {'fail' if segment.status is SegmentStatus.FAILED else 'warn'} too: {change}."
    if excluded_columns:
        yield (
            f"`anywhere` excludes text columns with over {MAX_ANYWHERE_CATEGORIES} distinct values: "
            f"{format_list(excluded_columns, _MAX_LISTED_COLUMNS)}. "
            f"A check with `per {quote_literal(excluded_columns[0])}` covers one."
        )
    # `y_true != 0` and `is not missing` are precautions, which often exclude no row.
    excludes_value = any(condition.operator == "!=" and condition.value not in (None, "0") for condition in scope.where)
    if excludes_value and evaluators[scope.ungrouped].segments.row_counts[0] == evaluators.schema.row_count:
        yield f"`where {scope.filter_text}` excludes no row. Is the value written as in the data?"
