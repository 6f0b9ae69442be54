"""The text that explains why a metric's value is undefined."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..formatting import format_count, format_list, format_literal
from ..reasons import Reason
from ..results import MIN_PUBLIC_ROW_COUNT

# Each completes "<metric> is undefined: ", and is formatted with the reason's parameters.
SUMMARY_TEMPLATES = frozendict(
    overflow="it is too large for floating point",
    no_rows="there are no rows",
    no_constant_value="it has no value for any constant prediction",
    constant_column="{role} is constant",
    zero_target="y_true is zero",
    all_targets_zero="y_true is zero in every row",
    zero_target_sum="y_true sums to zero",
    prediction_not_positive="y_pred is not positive",
    log_error_domain="y_true or y_pred is -1 or less",
    log_target_domain="y_true is -1 or less",
    poisson_domain="y_true is negative or y_pred is not positive",
    gamma_domain="y_true or y_pred is not positive",
    not_probabilities="the scores are not probabilities (from 0 to 1, and summing to 1 over the classes)",
    too_few_score_columns="y_score needs more than k={k:g} columns, one for each class",
    class_never_predicted="the model never predicts {class_label}",
    class_always_predicted="the model always predicts {class_label}",
    class_absent="no row is of class {class_label}",
    class_absent_and_never_predicted="no row is of class {class_label}, and none is predicted to be",
    no_other_class="every row is of class {class_label}",
    single_true_class="y_true holds only one class",
    single_true_or_predicted_class="y_true or y_pred holds only one class",
    single_true_and_predicted_class="y_true and y_pred hold only one class",
    no_predict="it needs Predictions(..., features=X, predict=model.predict), in memory and with one run and output",
    unordered_feature="{role} holds text, which has no order",
    multiclass_direction="a prediction among more than two classes has no direction",
    no_loss="the model has no loss that could grow",
    negative_group="a group has a negative value, so only `difference` is meaningful",
    all_groups_zero="the value of every group is zero",
    undefined_in_row="some rows have no label or every label, and so no value of their own",
    no_history_scale="the history is missing, too short for the season, or constant",
    no_weighted_form="it has no weighted form; spearman has one",
    missing_weight_parameter="the rows are weighted, and it has no sample_weight parameter",
)


class ReasonText(NamedTuple):
    summary: str  # One clause without a full stop, which may be posted in public.
    details: str = ""  # A sentence that shows the values of single rows.


def format_undefined_reason(reason: Reason) -> ReasonText:
    """Format `reason`. One for a term's domain may have the parameters `row_count` and `examples`."""
    if reason.code in _GROUP_FORMATTERS:
        return _GROUP_FORMATTERS[reason.code](**reason.parameters)
    summary = SUMMARY_TEMPLATES[reason.code].format_map(reason.parameters)
    if row_count := reason.parameters.get("row_count"):
        summary += f" in {format_count(row_count, reason.parameters.get('unit', 'row'))}"
    if output := reason.parameters.get("output"):
        summary = f"for {output}, {summary}"
    if windows := reason.parameters.get("windows"):
        summary += f" in {reason.parameters['series_count']:,} series"
        return ReasonText(summary, f"At {format_list(windows, total_count=reason.parameters['window_count'])}.")
    examples = [f"row {index} ({format_literal(value)})" for index, value in reason.parameters.get("examples", ())]
    return ReasonText(summary, f"At {format_list(examples, total_count=row_count)}." if examples else "")


def _format_undefined_group(
    metric: str, group: str, group_row_count: int, undefined_count: int, group_count: int, cause: Reason, **_: Any
) -> ReasonText:
    """Name the largest undefined group of a reduction. If it has very few rows, only the details name it."""
    text, subject = format_undefined_reason(cause), f"{metric} has no value in {undefined_count:,} of "
    subject += format_count(group_count, "group")
    hint = "; `undefined=skip` leaves such groups out" if undefined_count < group_count else ""
    example = f"{group} ({format_count(group_row_count, 'row')}), {text.summary}"
    if group_row_count < MIN_PUBLIC_ROW_COUNT:
        return ReasonText(subject + hint, f"Where {example}. {text.details}".strip())
    return ReasonText(f"{subject} (where {example}){hint}", text.details)


def _format_too_few_groups(
    columns: tuple[str, ...], defined_count: int, group_count: int, min_row_count: int, **_: Any
) -> ReasonText:
    if group_count == defined_count:
        return ReasonText(f"it needs two groups, and {format_list(columns)} has only one value")
    condition = f"at least {format_count(min_row_count, 'row')} and a value" if min_row_count > 1 else "a value"
    subject = f"{'only one' if defined_count else 'none'} of {format_count(group_count, 'group')}"
    return ReasonText(f"{subject} of {format_list(columns)} has {condition}")


_GROUP_FORMATTERS: frozendict[str, Callable[..., ReasonText]] = frozendict(
    undefined_group=_format_undefined_group, too_few_groups=_format_too_few_groups
)
