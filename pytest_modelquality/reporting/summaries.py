"""The headings, overall status and sort order that several reports share."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..formatting import format_count
from ..results import CheckKind, CheckResult, ModelResult, RunResult, SegmentList, Status

_SEVERITIES: frozendict[Status, int] = frozendict({"passed": 1, "skipped": 2, "warned": 3, "failed": 4, "error": 4})
_MODEL_ERROR_SEVERITY = 5
_MAX_REPEATED_NOTE_LENGTH = 80  # A short note, such as that a failure was accepted, is about its own check.
_STATUS_COUNT_ORDER: tuple[Status, ...] = ("passed", "warned", "skipped", "failed", "error")


class RunStatus(NamedTuple):
    status: Status
    description: str


def get_run_status(run: RunResult) -> RunStatus:
    """Return the overall status, which is "passed" only if no check warned or was skipped."""
    if run.passed is None:
        return RunStatus("skipped", "nothing was evaluated")
    if not run.passed:
        return RunStatus("failed", "failed")
    statuses = {check.status for check in run.checks}
    caveats = [text for status, text in (("warned", "warnings"), ("skipped", "skipped checks")) if status in statuses]
    if caveats:
        return RunStatus("warned", f"passed, with {' and '.join(caveats)}")
    return RunStatus("passed", "passed")


def get_model_status(model: ModelResult) -> RunStatus:
    """Return the status of a run with only this model."""
    return get_run_status(RunResult((model,)))


def format_status_counts(run: RunResult) -> str:
    """Count the same tests as pytest: the declared checks, and those that --model-quality-against adds."""
    if not run.checks:
        return "No check ran."
    declared_counts = Counter(check.status for check in run.checks if check.kind is CheckKind.DECLARED)
    counts = Counter(check.status for check in (*run.checks, *run.config_checks))
    executed_count = declared_counts.total() - declared_counts["skipped"]
    text = f"{executed_count:,} of {format_count(declared_counts.total(), 'declared check')} ran"
    if comparison_count := counts.total() - declared_counts.total():
        text += f", plus {format_count(comparison_count, 'comparison')} with the revision"
    formatted_counts = [
        format_count(counts[status], "error") if status == "error" else f"{counts[status]:,} {status}"
        for status in _STATUS_COUNT_ORDER
        if counts[status]
    ]
    text += f": {', '.join(formatted_counts)}."
    if run.problems and not (counts["failed"] or counts["error"]):
        text += f" But the run fails on {format_count(len(run.problems), 'problem')}."
    return text


def format_model_name(model: ModelResult, run: RunResult) -> str:
    """Return the name of `model`, qualified with the path of its config if `run` has several configs."""
    if model.config_display_path and any(
        other.config_display_path != model.config_display_path for other in run.models
    ):
        return f"{model.config_display_path}::{model.name}"
    return model.name


def describe_task(model: ModelResult) -> str:
    """Return the task, the row count and any run counts, such as "regression on 100 rows, mean of 5 runs"."""
    if not model.row_count:
        return "not evaluated"
    text = f"{'forecast' if model.is_forecast else model.task} on {format_count(model.row_count, 'row')}"
    if max(model.run_count, model.baseline_run_count) > 1:
        text += f", mean of {model.run_count} runs" if model.run_count > 1 else ", 1 run"
        text += f" (baseline: {format_count(model.baseline_run_count, 'run')})" if model.baseline_run_count else ""
    return text


def describe_model(model: ModelResult) -> str:
    """Return the task, the row count and the source of the predictions."""
    return describe_task(model) + (f", from {model.source}" if model.source else "")


def format_config_location(config_display_path: str, line_number: int | None) -> str:
    return f"{config_display_path}:{line_number}" if config_display_path and line_number else config_display_path


def get_cause_heading(rank: int) -> str:
    return "Likely cause" if rank == 0 else "Also possible"


def sort_checks_by_severity(checks: Sequence[CheckResult]) -> list[CheckResult]:
    """Return failed checks first, then warned, skipped and passed ones."""
    return sorted(checks, key=lambda check: _SEVERITIES[check.status], reverse=True)


def sort_models_by_severity(models: Sequence[ModelResult]) -> list[ModelResult]:
    """Return models that could not be evaluated first, then the others by their most severe check."""
    return sorted(models, key=_get_model_severity, reverse=True)


def _get_model_severity(model: ModelResult) -> int:
    if model.error:
        return _MODEL_ERROR_SEVERITY
    return max((_SEVERITIES[check.status] for check in model.checks), default=0)


def omit_repeated_text(check: CheckResult, earlier_checks: Sequence[CheckResult]) -> CheckResult:
    """Return `check` without the paragraphs that the report has shown for `earlier_checks`."""
    for earlier in earlier_checks:
        # The interpretation of a check with segments starts with one more sentence.
        shorter, longer = sorted((check.interpretation, earlier.interpretation), key=len)
        if shorter and longer.endswith(shorter):
            check = check._replace(interpretation="")
        if check.rule and check.rule == earlier.rule:
            check = check._replace(rule="")
        if check.details and check.message == earlier.message and check.details == earlier.details:
            check = check._replace(details="")
        if notes := {note for note in earlier.extra_notes if len(note) > _MAX_REPEATED_NOTE_LENGTH}:
            check = check._replace(extra_notes=tuple(note for note in check.extra_notes if note not in notes))
        if check.unevaluated_segments.items and _is_same_list(check.unevaluated_segments, earlier.unevaluated_segments):
            check = check._replace(unevaluated_segments=SegmentList())
    return check


def _is_same_list(first: SegmentList, second: SegmentList) -> bool:
    if first.total_count != second.total_count:
        return False
    return {segment.label for segment in first.items} == {segment.label for segment in second.items}


def list_checks(model: ModelResult) -> list[CheckResult]:
    """Return the checks by severity. One that failed or warned repeats no paragraph of an earlier one."""
    checks = sort_checks_by_severity(model.checks)
    return [
        check if check.status in ("passed", "skipped") else omit_repeated_text(check, checks[:index])
        for index, check in enumerate(checks)
    ]


def list_violated_checks(model: ModelResult) -> list[CheckResult]:
    """Return the checks that failed, followed by those that warned."""
    return [check for check in list_checks(model) if check.status not in ("passed", "skipped")]
