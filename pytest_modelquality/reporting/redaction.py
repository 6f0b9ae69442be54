"""Removal of single rows, small segments and rare classes from results that may be posted in public."""

from collections.abc import Set

from ..results import MIN_PUBLIC_ROW_COUNT, CheckResult, MetricValue, ModelResult, RunResult, SegmentList

_RARE_CLASS_PLACEHOLDER = "See the log: this names a class with very few rows."


def redact_run(run: RunResult) -> RunResult:
    return run._replace(
        models=tuple(map(_redact_model, run.models)),
        problems=tuple(problem._replace(details="") for problem in run.problems),
    )


def _redact_model(model: ModelResult) -> ModelResult:
    rare_labels = frozenset(model.rare_class_labels)
    overlap = model.row_overlap
    if overlap and overlap.added_count < MIN_PUBLIC_ROW_COUNT:  # Their metrics would describe single rows.
        overlap = overlap._replace(added_metrics=())
    return model._replace(
        row_overlap=overlap,
        checks=tuple(_redact_check(check, rare_labels) for check in model.checks),
        metrics=tuple(_redact_metric(metric, rare_labels) for metric in model.metrics),
        # An error that has only details must still fail the model.
        error_summary=model.error_summary or ("See the log." if model.error_details else ""),
        error_details="",
        worst_rows=None,
        confusion_matrix=None,
        plots=None,
    )


def _redact_text(text: str, named_labels: tuple[str, ...], rare_labels: Set[str]) -> str:
    """Return `text`, or a placeholder if it names a rare class, because it then describes single rows."""
    return text if rare_labels.isdisjoint(named_labels) else _RARE_CLASS_PLACEHOLDER


def _redact_metric(metric: MetricValue, rare_labels: Set[str]) -> MetricValue:
    reason = _redact_text(metric.undefined_reason, metric.class_labels, rare_labels)
    return metric._replace(undefined_reason=reason)


def _redact_segments(segments: SegmentList, rare_labels: Set[str]) -> SegmentList:
    public_items = (
        segment._replace(summary=_redact_text(segment.summary, segment.class_labels, rare_labels))
        for segment in segments.items
        if segment.row_count >= MIN_PUBLIC_ROW_COUNT
    )
    return segments._replace(items=tuple(public_items))


def _redact_check(check: CheckResult, rare_labels: Set[str]) -> CheckResult:
    public = check._replace(
        summary=_redact_text(check.summary, check.summary_class_labels, rare_labels),
        details="",
        interpretation=_redact_text(
            check.public_interpretation or check.interpretation, check.interpretation_class_labels, rare_labels
        ),
        failed_segments=_redact_segments(check.failed_segments, rare_labels),
        inconclusive_segments=_redact_segments(check.inconclusive_segments, rare_labels),
        unevaluated_segments=_redact_segments(check.unevaluated_segments, rare_labels),
    )
    reported_segments = (*check.failed_segments.items, *check.inconclusive_segments.items)
    if check.segment_count and any(segment.row_count < MIN_PUBLIC_ROW_COUNT for segment in reported_segments):
        note = f"Segments of under {MIN_PUBLIC_ROW_COUNT} rows are named only in the log."
        public = public._replace(extra_notes=(*check.extra_notes, note))
    if check.row_count >= MIN_PUBLIC_ROW_COUNT:
        return public
    # An interpretation quotes the extreme targets of the check's rows, which include every segment's.
    if not (public.failed_segments.items or public.inconclusive_segments.items or public.unevaluated_segments.items):
        public = public._replace(interpretation="")
    if check.row_count and (check.segment_count or check.has_filter):
        public = public._replace(value=None, low=None, high=None, baseline=None, change=None)
        summary = f"The value is based on fewer than {MIN_PUBLIC_ROW_COUNT} rows, so only the log shows it."
        public = public._replace(value_text="", scope_text="", summary=summary, context="")
    return public
