"""Failure reports and the run summary as terminal lines. Pass each line through `sanitize_line` to print it.

`verbosity` is pytest's. Above 0, all metrics are tabulated and the rule of `does not regress` is shown. Otherwise a
failing run is reduced to what explains the failure, and below 0 further.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from ..results import FAILING_STATUSES, CheckResult, ModelResult, RunResult
from . import summaries, tables
from .terminal_lines import StyledLine, sanitize_line, wrap_fields, wrap_text
from .terminal_tables import INDENT, render_table

_STATUS_STYLES = frozendict(passed="green", warned="yellow", skipped="yellow", failed="red", error="red")
_BLANK_LINE = StyledLine()
_CHECK_DETAIL_INDENT = " " * 10
_MAX_CHECK_COLUMN_FRACTION = 0.45  # Of the terminal width. A longer check does not widen the column.
_QUIET_ROW_COUNT, _DEFAULT_ROW_COUNT, _VERBOSE_ROW_COUNT = 3, 5, 20  # Of segments. The first applies to worst rows too.


def format_headline(check: CheckResult) -> str:
    """Return one line with the value and the limit, for pytest's short summary."""
    if not check.measurement or check.limit is None:
        return f"{check.text}: {check.explanation}"
    measurement, segments = check.measurement, check.failed_segments.items
    if check.segment_count and segments and segments[0].label:
        measurement = f"{check.value_text} where {segments[0].label}"
    return f"{measurement}, required {check.text}"


def format_location(model: ModelResult, check: CheckResult) -> str:
    """Return the config path and line number at which `check` is declared."""
    return summaries.format_config_location(model.config_display_path, check.line)


def render_failure(
    model: ModelResult, check: CheckResult, width: int, earlier_checks: Sequence[CheckResult] = (), verbosity: int = 0
) -> list[StyledLine]:
    """Render the report that replaces a check's traceback. The cause precedes the first of the model's reports."""
    sections = [] if earlier_checks else list(_iter_cause_sections(model, width, verbosity))
    sections += _iter_check_sections(model, summaries.omit_repeated_text(check, earlier_checks), width, verbosity)
    if not earlier_checks:
        sections.append(_wrap_paragraphs(model.diagnosis.observations, width))
    if (check.id == model.explained_check_id) if model.explained_check_id else not earlier_checks:
        if verbosity < (1 if model.diagnosis.causes else 0) and (worst_rows := model.worst_rows):
            model = model._replace(worst_rows=worst_rows._replace(rows=worst_rows.rows[:_QUIET_ROW_COUNT]))
        sections += (list(render_table(table, width)) for table in tables.build_error_tables(model))
    return _join_sections(sections, verbosity)


def render_model_error(summary: str, details: str, width: int) -> Iterator[StyledLine]:
    """Render the error that prevented the evaluation of a model."""
    yield from wrap_text(summary, width, "red")
    for line in details.splitlines():
        if line.startswith(" "):  # An indented line is preformatted: it quotes a file or a command.
            yield StyledLine(line)
        else:
            yield from wrap_text(line, width)


def render_run(run: RunResult, width: int, verbosity: int = 0) -> Iterator[StyledLine]:
    """Render the summary at the end of a pytest session."""
    is_brief = verbosity <= 0 and any(check.status == "failed" for check in run.checks)
    for model in run.models:
        name = summaries.format_model_name(model, run)
        if is_brief and _is_plain_pass(model):
            yield from wrap_text(f"{name}: {summaries.describe_task(model)}, all checks passed", width, "green")
            continue
        yield from _join_sections(_iter_summary_sections(model, name, width, verbosity, is_brief), verbosity)
        if verbosity >= 0:
            yield _BLANK_LINE
    for problem in run.problems:
        yield from wrap_text(problem.text, width, "red", prefix="FAILED  ")
    for note in run.notes:
        yield from wrap_text(note, width, continuation_prefix=INDENT)
    if run.checks:
        style = _STATUS_STYLES[summaries.get_run_status(run).status]
        yield from wrap_text(summaries.format_status_counts(run), width, style)


def render_failures(model: ModelResult, width: int, verbosity: int = 0) -> list[StyledLine]:
    """Render the reports of all failed checks of `model`, for a caller other than pytest."""
    checks = [check for check in model.checks if check.status in FAILING_STATUSES]
    return _join_sections(
        render_failure(model, check, width, checks[:index], verbosity) for index, check in enumerate(checks)
    )


def render_model_text(model: ModelResult, width: int, encoding: str = "utf-8") -> str:
    """Return the failures and the summary of `model` as sanitized text, for `print(report)`."""
    lines = _join_sections([render_failures(model, width), *_iter_summary_sections(model, model.name, width)])
    return "\n".join(sanitize_line(line.text, encoding) for line in lines)


def _join_sections(sections: Iterable[Sequence[StyledLine]], verbosity: int = 0) -> list[StyledLine]:
    separator = [] if verbosity < 0 else [_BLANK_LINE]
    return [line for section in sections if section for line in (*separator, *section)][len(separator) :]


def _wrap_paragraphs(paragraphs: Iterable[str], width: int, style: str = "", prefix: str = "") -> list[StyledLine]:
    return [line for paragraph in paragraphs for line in wrap_text(paragraph, width, style, prefix=prefix)]


def _iter_cause_sections(model: ModelResult, width: int, verbosity: int) -> Iterator[list[StyledLine]]:
    for rank, cause in enumerate(model.diagnosis.causes):
        paragraphs = [f"{cause.evidence} {cause.hint}".strip()] if verbosity < 0 else [cause.evidence, cause.hint]
        yield [
            *wrap_text(f"{summaries.get_cause_heading(rank)}: {cause.text}", width, "bold", continuation_prefix=INDENT),
            *_wrap_paragraphs(paragraphs, width, prefix=INDENT),
        ]


def _iter_check_sections(
    model: ModelResult, check: CheckResult, width: int, verbosity: int
) -> Iterator[list[StyledLine]]:
    location = format_location(model, check)
    requirement = "  expected" if check.status == "warned" else "  required"
    requirement += f" ({location})" if location else ""
    yield [
        *wrap_fields([check.text, requirement], width, "red", prefix="- "),
        *_render_measurement(check, width),
        *_wrap_paragraphs([*check.details.splitlines(), check.interpretation], width, prefix=INDENT),
    ]
    # With a cause, the values of segments add little if all rows together fail too.
    fails_overall = any(not segment.label for segment in check.failed_segments.items[:1])
    if model.diagnosis.causes and verbosity < (1 if fails_overall else 0):
        labels = map(tables.format_segment_labels, tables.build_segment_tables(check, _QUIET_ROW_COUNT)[:1])
        yield _wrap_paragraphs([*labels, *check.extra_notes], width, prefix=INDENT)
        return
    for table in tables.build_segment_tables(check, _VERBOSE_ROW_COUNT if verbosity > 0 else _DEFAULT_ROW_COUNT):
        yield list(render_table(table, width))
    yield _wrap_paragraphs(
        [*tables.format_check_notes(check, verbosity > 0), check.rule if verbosity > 0 else ""], width
    )


def _render_measurement(check: CheckResult, width: int) -> list[StyledLine]:
    """Render the "+" side of the diff. Lines break between the value, the distance and the statistics."""
    if not check.measurement:
        return wrap_text(check.explanation, width, "green", prefix="+ ")
    fields = [check.measurement, " " * max(len(check.text) - len(check.measurement), 0) + f"  {check.summary}"]
    if context := check.context and f"({check.context})":
        fields += [context] if len(INDENT + context) <= width else re.split("(?<=;) ", context)
    return wrap_fields(fields, width, "green", prefix="+ ")


def _is_plain_pass(model: ModelResult) -> bool:
    return {check.status for check in model.checks} == {"passed"} and not tables.list_model_notes(model)


def _iter_summary_sections(
    model: ModelResult, name: str, width: int, verbosity: int = 0, is_brief: bool = False
) -> Iterator[list[StyledLine]]:
    """Yield the verdicts, the metrics, the notes and the warnings.

    `is_brief` omits the secondary metrics, and the report of a warning beside a failure.
    """
    heading_fields = [f"{name}: {summaries.describe_task(model)}"]
    if model.source:
        heading_fields = [f"{heading_fields[0]},", f"from {model.source}"]
    heading = wrap_fields(heading_fields, width, "bold")
    if model.error:
        yield heading + wrap_text(model.error_summary, width, "red", prefix=INDENT)
        return
    yield [*heading, *_render_verdicts(model.checks, width, verbosity)]
    yield list(_render_metrics(model, width, verbosity, is_brief))
    yield wrap_text(tables.describe_row_overlap(model), width, prefix=INDENT)
    yield _wrap_paragraphs(model.notes, width, "yellow", INDENT)
    # pytest prints no failure report for a check that warns.
    shown_checks = [check for check in model.checks if check.status in FAILING_STATUSES]
    for check in model.checks:
        if check.status == "warned" and not (is_brief and shown_checks):
            yield [StyledLine("Warning", "yellow"), *render_failure(model, check, width, shown_checks, verbosity)]
            shown_checks.append(check)


def _render_metrics(model: ModelResult, width: int, verbosity: int, is_brief: bool) -> Iterator[StyledLine]:
    metric_count = len(model.metrics)
    if is_brief:
        model = tables.omit_secondary_metrics(model)
    tabulated_metrics, other_metrics = (model.metrics, ()) if verbosity > 0 else tables.partition_metrics(model)
    yield from render_table(tables.build_metric_table(tabulated_metrics), width, INDENT)
    if is_brief and verbosity < 0:
        return
    values = tables.list_metric_values(other_metrics)
    if len(model.metrics) < metric_count:
        values.append("more with -v" if values else "shown with -v")
    if values:
        fields = ["Other metrics:", *(f"{value}," for value in values[:-1]), values[-1]]
        yield from wrap_fields(fields, width, prefix=INDENT, continuation_prefix=2 * INDENT)
    for note in tables.format_metric_notes(model):
        yield from wrap_text(note, width, prefix=INDENT, continuation_prefix=2 * INDENT)


def _render_verdicts(checks: Sequence[CheckResult], width: int, verbosity: int) -> Iterator[StyledLine]:
    lengths = [len(check.text) for check in checks]
    column_width = max((length for length in lengths if length < _MAX_CHECK_COLUMN_FRACTION * width), default=0)
    for check in checks:
        prefix, style = f"{INDENT}{check.status.upper():8}", _STATUS_STYLES[check.status]
        measurement = "" if check.status == "skipped" else check.measurement.removeprefix(f"{check.metric} = ")
        measurement = measurement.removeprefix(f"{check.metric} is ")
        # The column gives way before the line is broken.
        padding = max(min(column_width, width - len(prefix + measurement) - 2) - len(check.text), 0)
        fields = [check.text, " " * (padding + 1) + measurement] if measurement else [check.text]
        yield from wrap_fields(fields, width, style, prefix=prefix, continuation_prefix=_CHECK_DETAIL_INDENT)
        # A check with any other status has its own report, which shows the notes.
        if check.status == "skipped":
            yield from wrap_text(check.explanation, width, prefix=_CHECK_DETAIL_INDENT)
        elif check.status == "passed":
            statistics = [check.explanation, check.rule] if verbosity > 0 and check.rule else []
            yield from _wrap_paragraphs(
                [*statistics, *tables.format_check_notes(check, verbosity > 0)], width, "", _CHECK_DETAIL_INDENT
            )
