"""The tables that several reports share, and their footnotes. Cells are plain text, which each renderer escapes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..checks.thresholds import ROUNDING_TOLERANCE
from ..formatting import format_count, format_difference, format_list, format_optional_value, format_value
from ..results import CheckResult, MetricValue, ModelResult, SegmentList, SegmentResult

INTERVAL_HEADING = "95% CI"
_MAX_NAMED_UNEVALUATED_SEGMENTS = 3
_MAX_SEGMENT_NAMES_LENGTH = 110
_MAX_HEADING_LENGTH = 18  # A longer metric name would widen a column of numbers.
# With their default parameters, these nearly repeat another metric, or serve only as training losses.
_SECONDARY_METRIC_NAMES = frozenset(
    {"abs_bias", "epsilon_insensitive", "error_quantile", "explained_variance", "fbeta", "gamma_deviance", "huber"}
    | {"kendall", "log_cosh", "mse", "msle", "poisson_deviance", "quantile_loss", "smooth_l1"}
)


class ReportTable(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    alignments: str  # "<" or ">" for each column.
    omitted_row_count: int = 0
    interval_column: int | None = None  # The index of the confidence intervals, which a narrow terminal omits.
    title: str = ""  # Empty if the first heading serves as the title.
    is_heading_implied: bool = False


def build_metric_table(metrics: Sequence[MetricValue]) -> ReportTable:
    """Return a table of the metrics that are defined."""
    rows = [
        (
            metric.name,
            _format_value_or_blank(metric.value, metric.is_percent),
            _format_interval(metric.low, metric.high, metric.is_percent),
            _format_value_or_blank(metric.baseline, metric.is_percent),
            _format_change(metric),
            metric.change if metric.is_significant else "",
        )
        for metric in metrics
        if metric.value is not None
    ]
    header = ("metric", "value", INTERVAL_HEADING, "baseline", "change", "")
    return _drop_empty_columns(ReportTable(header, rows, "<><>><", interval_column=2))


def _format_change(metric: MetricValue) -> str:
    if metric.value is None or metric.baseline is None:
        return ""
    is_same = math.isclose(metric.value, metric.baseline, rel_tol=ROUNDING_TOLERANCE)
    return "0" if is_same else format_difference(metric.value - metric.baseline, metric.is_percent)


def partition_metrics(model: ModelResult) -> tuple[list[MetricValue], list[MetricValue]]:
    """Return the metrics that a check names and the others. Without checks, the first list has the usual ones."""
    names = {check.metric for check in model.checks if check.metric}
    names = names or {metric.name for metric in model.metrics} - _SECONDARY_METRIC_NAMES
    return (
        [metric for metric in model.metrics if metric.name in names],
        [metric for metric in model.metrics if metric.name not in names],
    )


def omit_secondary_metrics(model: ModelResult) -> ModelResult:
    """Return `model` without the secondary metrics that no check names."""
    names = _SECONDARY_METRIC_NAMES - {check.metric for check in model.checks}
    return model._replace(
        metrics=tuple(metric for metric in model.metrics if metric.name not in names),
        deferred_metrics=tuple(name for name in model.deferred_metrics if name not in names),
    )


def list_metric_values(metrics: Sequence[MetricValue]) -> list[str]:
    """Return the name and value of each metric that is defined."""
    return [
        f"{metric.name} {format_value(metric.value, metric.is_percent)}"
        for metric in metrics
        if metric.value is not None
    ]


def build_segment_tables(check: CheckResult, max_row_count: int = 10) -> list[ReportTable]:
    """Return the tables of the failed and the inconclusive segments. The first heading of each is its title."""
    segments_by_title = {
        "Failing segments": check.failed_segments,
        "Inconclusive segments": check.inconclusive_segments,
    }
    return [
        _build_segment_table(title, segments, check, max_row_count)
        for title, all_segments in segments_by_title.items()
        if check.segment_count and (segments := _omit_overall(all_segments)).items
    ]


def _omit_overall(segments: SegmentList) -> SegmentList:
    """Remove the unlabeled entry for all rows, which the check's own message describes."""
    items = tuple(segment for segment in segments.items if segment.label)
    return SegmentList(segments.total_count - len(segments.items) + len(items), items)


def format_segment_labels(table: ReportTable) -> str:
    """Return a table of `build_segment_tables` as one sentence, without the values."""
    labels = [row[0] for row in table.rows]
    if any(" and " in label or ", " in label for label in labels):
        labels += [f"and {table.omitted_row_count:,} more"] if table.omitted_row_count else []
        return f"{table.header[0]}: {'; '.join(labels)}."
    return f"{table.header[0]}: {format_list(labels, total_count=len(labels) + table.omitted_row_count)}."


def _build_segment_table(title: str, segments: SegmentList, check: CheckResult, max_row_count: int) -> ReportTable:
    listed_segments = segments.items[:max_row_count]
    has_baseline = any(segment.baseline is not None for segment in listed_segments)
    has_varying_limit = len({segment.limit for segment in listed_segments}) > 1
    rows = [
        (
            segment.label,
            f"{segment.row_count:,}",
            _format_value_or_blank(segment.value, check.is_percent),
            _format_value_or_blank(segment.baseline, check.is_percent),
            _format_value_or_blank(segment.limit, check.is_percent) if has_varying_limit and not has_baseline else "",
            "" if has_baseline else _format_interval(segment.low, segment.high, check.is_percent),
            segment.summary,
        )
        for segment in listed_segments
    ]
    value_heading = check.metric if len(check.metric) <= _MAX_HEADING_LENGTH else "value"
    header = (title, "rows", value_heading, "baseline", "limit", INTERVAL_HEADING, "")
    return _drop_empty_columns(
        ReportTable(header, rows, "<>>>><<", segments.total_count - len(rows), interval_column=5)
    )


def build_error_tables(model: ModelResult) -> list[ReportTable]:
    """Return the confusion matrix and the worst rows. They show single rows, so they are not for public reports."""
    text_tables = [table for table in (model.confusion_matrix, model.worst_rows) if table is not None]
    return [
        ReportTable(
            table.header,
            table.rows,
            "<".ljust(len(table.header), ">"),
            title=table.title,
            is_heading_implied=table.is_heading_implied,
        )
        for table in text_tables
    ]


def _drop_empty_columns(table: ReportTable) -> ReportTable:
    indices = [index for index in range(len(table.header)) if any(row[index] for row in table.rows)]
    return table._replace(
        header=[table.header[index] for index in indices],
        rows=[[row[index] for index in indices] for row in table.rows],
        alignments="".join(table.alignments[index] for index in indices),
        interval_column=next((new for new, old in enumerate(indices) if old == table.interval_column), None),
    )


def _format_value_or_blank(value: float | None, is_percent: bool) -> str:
    return "" if value is None else format_value(value, is_percent)


def _format_interval(low: float | None, high: float | None, is_percent: bool) -> str:
    if low is None or high is None:
        return ""
    if low >= 1e7 and high > 1.02 * low and not is_percent:
        # With all digits, the interval of a squared error would not fit in 80 columns.
        return f"{low:.2e} to {high:.2e}".replace("e+0", "e").replace("e+", "e")
    return f"{format_value(low, is_percent)} to {format_value(high, is_percent)}"


def format_check_notes(check: CheckResult, is_verbose: bool = False) -> list[str]:
    """Return the notes on `check`: the segments that were not evaluated, and any others.

    Those of `anywhere` need `is_verbose`: nearly every column has rare values, whose rows count in larger segments.
    """
    has_note = check.unevaluated_segments.total_count and (is_verbose or not check.is_anywhere)
    notes = [_describe_unevaluated_segments(check.unevaluated_segments)] if has_note else []
    return [*notes, *check.extra_notes]


def _describe_unevaluated_segments(segments: SegmentList) -> str:
    are_all_too_small = all(segment.is_too_small for segment in segments.items)
    units = dict.fromkeys("rows" if segment.cluster_count is None else "clusters" for segment in segments.items)
    reason = f"too few {' or '.join(units) or 'rows'}" + ("" if are_all_too_small else " or no value")
    text = f"{format_count(segments.total_count, 'segment')} not evaluated, for {reason}"
    names = [
        f"{segment.label} ({_format_segment_size(segment)})"
        for segment in segments.items[:_MAX_NAMED_UNEVALUATED_SEGMENTS]
    ]
    while len(names) > 1 and sum(map(len, names)) > _MAX_SEGMENT_NAMES_LENGTH:
        names.pop()
    return f"{text}: {format_list(names, len(names), segments.total_count)}." if names else f"{text}."


def _format_segment_size(segment: SegmentResult) -> str:
    size = format_count(segment.row_count, "row")
    return size if segment.cluster_count is None else f"{size} in {format_count(segment.cluster_count, 'cluster')}"


def describe_row_overlap(model: ModelResult) -> str:
    """Return the counts of shared, added and removed rows, and the metrics on the added ones; empty if unchanged."""
    overlap = model.row_overlap
    if overlap is None or not (overlap.added_count or overlap.removed_count):
        return ""
    text = (
        f"Baseline checks use the {format_count(overlap.shared_count, 'row')} shared with the baseline "
        f"({overlap.added_count:,} added, {overlap.removed_count:,} removed)."
    )
    measurements = []
    for metric in overlap.added_metrics:
        value = format_optional_value(metric.value, metric.is_percent)
        interval = _format_interval(metric.low, metric.high, metric.is_percent)
        measurements.append(f"{metric.name} = {value}" + (f" ({INTERVAL_HEADING} {interval})" if interval else ""))
    return f"{text} On the added rows: {'; '.join(measurements)}." if measurements else text


def list_model_notes(model: ModelResult) -> list[str]:
    """Return the description of the changed rows, if there is one, followed by the model's notes."""
    return list(filter(None, (describe_row_overlap(model), *model.notes)))


def format_metric_notes(model: ModelResult) -> list[str]:
    """Return the reasons why metrics are missing from the table of metrics."""
    names_by_reason = defaultdict[str, list[str]](list)
    for metric in model.metrics:
        if metric.value is None:
            names_by_reason[metric.undefined_reason].append(metric.name)
    notes = [f"No {format_list(names, 20, conjunction='or')}: {reason}." for reason, names in names_by_reason.items()]
    if model.deferred_metrics:
        notes.append(f"Computed when a check names them: {', '.join(model.deferred_metrics)}.")
    return notes
