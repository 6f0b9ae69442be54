"""Text for the reason codes of `baselines` and `checks`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..exceptions import ModelQualityError
from ..formatting import format_count, format_list, format_percent
from ..reasons import Reason
from ..results import CheckResult, RowOverlap
lazy from .undefined_reasons import format_undefined_reason

UPDATE_COMMAND = "pytest --model-quality-update"
_TEMPLATES = frozendict(
    no_baseline=f"There is no baseline yet. Record one with: {UPDATE_COMMAND}",
    no_baseline_store="There is no baseline. Supply the old model's output as baseline_pred.",
    predictions_not_stored=(
        f"The baseline was recorded without the predictions that this needs. Record them with: {UPDATE_COMMAND}"
    ),
    metric_not_stored=f"The baseline has no value for {{metric}}. Record it with: {UPDATE_COMMAND}",
    history_changed="The history has changed since the baseline, and its stored {metric} depends on that. If that is "
    f"intended, run: {UPDATE_COMMAND} --model-quality-accept. With `keep_predictions: true`, the history may change.",
    quantile_levels_changed="The baseline has other quantile levels, so its {metric} is not comparable. If that is "
    f"intended, run: {UPDATE_COMMAND} --model-quality-accept",
    baseline_pending="This update has no comparable baseline.",
    worse_than_stored_value="Over all rows, {metric} is worse than the baseline by more than the margin.",
    limit_input_changed="The {input} has changed since the baseline, which can make `{check}` easier. If that is "
    f"intended, run {UPDATE_COMMAND}, and have a reviewer allow it with --model-quality-accept.",
    groups_lost="{metric} has no value in {lost_count:,} of the {group_count:,} groups in which `{reference}` has one. "
    "`undefined=skip` would compare the two on different rows.",
    most_groups_skipped="{metric} has a value in only {defined_count:,} of {group_count:,} groups. `undefined=skip` "
    "leaves out most groups only if their targets are the reason. Without it, the report names the reason.",
    most_series_skipped="{metric} would leave out most series: their history is missing, too short or constant. "
    "Complete the history, or exclude them with `where`.",
    order_independent="{metric} equals that of a random order, so the check does not depend on the scores. It needs "
    "queries with more than `k` rows, of different relevance: include the relevant items that the model missed.",
    no_matching_rows="No row matches `{filter}`, so the check was not evaluated.",
)
_ROW_CHANGE_CODES = frozenset({"row_count_changed", "rows_changed", "rows_reordered", "overlap_too_small"})
_REPEATED_ROW_CHANGE_SUMMARY = "Not evaluated, because the evaluation rows have changed since the baseline."
_SETTING_LINES = frozendict(
    row_id="`columns: {row_id: NAME}`", keep_predictions="`keep_predictions: true`", min_overlap="`min_overlap: 80%`"
)
_MAX_LISTED_COLUMNS = 10
_ROWS_CHANGED_TEMPLATE = "The evaluation rows have changed since the baseline: {}. This says nothing about the model."


class Message(NamedTuple):
    summary: str  # One line that may be posted in public, unless it names a rare class.
    details: str = ""  # Lines that may show single rows.
    class_labels: tuple[str, ...] = ()  # The classes that `summary` names.


def format_reason(reason: Reason) -> str:
    """Return the one-line summary of `build_message(reason)`."""
    return build_message(reason).summary


def build_message(reason: Reason) -> Message:
    """Format `CheckOutcome.reason` or `BaselineProvider.unavailable_reason`."""
    parameters = reason.parameters
    match reason.code:
        case "invalid_check":
            return build_error_message(parameters["error"])
        case "undefined_metric":
            return build_undefined_message(parameters["cause"], f"{parameters['metric']} is undefined: ")
        case "unmatched_members":
            conditions = format_list((f"`{text}`" for text in parameters["conditions"]), conjunction="or")
            return Message(f"No row of the check has {conditions}. Each value that `in` lists must match a row.")
        case "segments_too_small":
            min_size = format_count(parameters["min_row_count"], "row")
            return Message(f"No segment has at least {min_size}, so none was evaluated.")
        case "too_few_clusters":
            min_size = format_count(parameters["min_cluster_count"], "cluster")
            if parameters["min_row_count"] > parameters["min_cluster_count"]:
                min_size += f" and {format_count(parameters['min_row_count'], 'row')}"
            return Message(
                f"No segment has at least {min_size}, so none was evaluated. A limit on `baseline` needs no clusters."
            )
        case "row_count_changed":
            change = f"it has {format_count(parameters['old_count'], 'row')}, and this run {parameters['new_count']:,}"
            return _build_incompatibility_message(reason, _ROWS_CHANGED_TEMPLATE.format(change))
        case "rows_changed":
            identity = "ids" if parameters["has_row_ids"] else "order (a row_id column allows any order)"
            change = f"their number is the same, but they differ in y_true, weights or {identity}"
            return _build_incompatibility_message(reason, _ROWS_CHANGED_TEMPLATE.format(change))
        case "rows_reordered":
            columns = format_list(parameters["columns"], _MAX_LISTED_COLUMNS)
            change = f"they are in another order, judging by {columns} (a row_id column allows any order)"
            return _build_incompatibility_message(reason, _ROWS_CHANGED_TEMPLATE.format(change))
        case "overlap_too_small":
            min_overlap = parameters["min_overlap"]
            change = (
                f"{parameters['shared_count']:,} of its {format_count(parameters['old_count'], 'row')} remain with the "
                "same row_id and y_true, and `min_overlap` requires "
                f"{format_percent(min_overlap, digits=6) if min_overlap else 'one'}"
            )
            return _build_incompatibility_message(reason, _ROWS_CHANGED_TEMPLATE.format(change))
        case "score_classes_changed":
            change = "The baseline's scores are for other classes, so the shared rows cannot be compared."
            return _build_incompatibility_message(reason, change)
        case "anywhere_columns_removed":
            columns = format_list(parameters["columns"], _MAX_LISTED_COLUMNS)
            return Message(
                f"For the baseline, `anywhere` also checked the segments of {columns}, and now it cannot: the column "
                f"is missing or has too many values. Restore it or, if that is intended, run: {UPDATE_COMMAND} "
                f"--model-quality-accept{_format_review_hint(reason)}"
            )
        case "positive_class_changed":
            old_label, new_label = parameters["old_label"], parameters["new_label"]
            change = f"The baseline was recorded with the positive class {old_label}, and now it is {new_label}."
            return _build_incompatibility_message(reason, change, (str(old_label), str(new_label)))
        case "baseline_columns_added":
            change = "The run now has baseline_pred, baseline_score or baseline_file in place of the stored baseline."
            return _build_incompatibility_message(reason, change)
        case code:
            return Message(_TEMPLATES[code].format_map(parameters))


def _build_incompatibility_message(reason: Reason, change: str, class_labels: tuple[str, ...] = ()) -> Message:
    summary = f"{change} If that is intended, record the new baseline with: {UPDATE_COMMAND}"
    summary += _format_review_hint(reason)
    hint = _format_overlap_hint(reason)
    return Message(f"{summary}. {hint}" if hint else summary, class_labels=class_labels)


def _format_review_hint(reason: Reason) -> str:
    revision = reason.parameters["revision"]
    return f", and have a reviewer allow the change from {revision} with --model-quality-accept" if revision else ""


def _format_overlap_hint(reason: Reason) -> str:
    """Name the lines of metrics.yml that would let the rows change."""
    if (missing_settings := reason.parameters.get("missing_settings")) is None:
        return ""
    if reason.parameters["is_supplied"] and "min_overlap" in missing_settings:
        return "To let the rows change freely, add `min_overlap: 0%` to metrics.yml."
    if not missing_settings:
        return "The baseline was recorded without `min_overlap`, which applies from the next update."
    lines = format_list([_SETTING_LINES[name] for name in missing_settings])
    return f"To compare on the shared rows from the next update on, add to metrics.yml: {lines}."


def shorten_repeated_row_changes(results: Iterable[CheckResult]) -> Iterator[CheckResult]:
    """Yield the results of one model, of which only the first that changed rows affect explains the change."""
    is_explained = False
    for result in results:
        is_affected = result.reason_code in _ROW_CHANGE_CODES
        yield result._replace(summary=_REPEATED_ROW_CHANGE_SUMMARY) if is_affected and is_explained else result
        is_explained |= is_affected and result.status == "failed"


def format_allowed_row_change(row_count: int, overlap: RowOverlap | None) -> str:
    """Return the summary of a `same_rows` check that passes because of `min_overlap`."""
    counts = ""
    if overlap:
        counts = f": {overlap.shared_count:,} shared, {overlap.added_count:,} added, {overlap.removed_count:,} removed"
    return f"{format_count(row_count, 'row')}, changed as `min_overlap` allows{counts}"


def build_error_message(error: ModelQualityError) -> Message:
    return Message(error.summary, error.details, tuple(error.parameters.get("class_labels", ())))


def build_undefined_message(reason: Reason, prefix: str = "") -> Message:
    """Format a metric's reason for being undefined, after `prefix`."""
    text, class_label = format_undefined_reason(reason), reason.parameters.get("class_label")
    return Message(prefix + text.summary, text.details, () if class_label is None else (class_label,))
