"""The Markdown report, for a pull request comment or a job summary."""

from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from itertools import accumulate
from typing import NamedTuple

from ..formatting import format_count
from ..results import CheckResult, ModelResult, RunResult
from . import summaries, tables
from .markdown_escaping import escape_markdown, format_code_span
from .redaction import redact_run
from .tables import ReportTable

_MAX_REPORT_BYTES = 60_000  # A GitHub comment holds 65,536 characters. The remainder is for text that the poster adds.
_MAX_PRIORITIZED_ITEMS = 5  # Further violated checks of a model, and further notes, get a lower priority.
_MAX_PRIORITIZED_PROBLEMS = 50
_MAX_DETAILED_CHECKS = 20
_MAX_NAMED_SEGMENTS = 3  # Outside the collapsed details.
_MAX_TABLE_ROWS = 50
_MAX_LABEL_LENGTH = 120
_MAX_CELL_LENGTH = 300
_STATUS_ICONS = frozendict(passed="✅", warned="⚠️", skipped="➖", failed="❌", error="❌")
TRUNCATION_NOTICE = "**This report is cut short** to fit a comment. The log and the JSON report have the rest."


class _Priority(IntEnum):
    """Blocks are dropped from the last priority upward. No block precedes its own heading in this order."""

    STATUS = auto()
    FAILURE = auto()
    CAUSE = auto()
    OTHER_MODEL = auto()
    DETAIL = auto()
    METRICS = auto()
    FURTHER_FAILURE = auto()
    FURTHER_DETAIL = auto()
    COLLAPSED = auto()


class _MarkdownBlock(NamedTuple):
    priority: _Priority
    text: str


def render_markdown(run: RunResult) -> str:
    """Return the redacted report. If it is too long for a comment, drop the blocks with the lowest priority."""
    blocks = [block for block in _iter_run_blocks(redact_run(run)) if block.text]
    separator = "\n\n"
    available_bytes = _MAX_REPORT_BYTES - len(TRUNCATION_NOTICE) - 1
    indices_by_priority = sorted(range(len(blocks)), key=lambda index: blocks[index].priority)
    total_sizes = accumulate(len(blocks[index].text.encode()) + len(separator) for index in indices_by_priority)
    included_count = sum(size <= available_bytes for size in total_sizes)
    texts = [blocks[index].text for index in sorted(indices_by_priority[:included_count])]
    if included_count < len(blocks):
        texts.append(TRUNCATION_NOTICE)
    return separator.join(texts) + "\n"


def _iter_run_blocks(run: RunResult) -> Iterator[_MarkdownBlock]:
    overall = summaries.get_run_status(run)
    yield _MarkdownBlock(_Priority.STATUS, f"## {_STATUS_ICONS[overall.status]} Model quality: {overall.description}")
    yield _MarkdownBlock(_Priority.STATUS, summaries.format_status_counts(run))
    for index, problem in enumerate(run.problems):
        priority = _Priority.FAILURE if index < _MAX_PRIORITIZED_PROBLEMS else _Priority.FURTHER_FAILURE
        location = _format_location_suffix(problem.config_display_path, problem.line)
        yield _MarkdownBlock(priority, f"{_STATUS_ICONS['failed']} {escape_markdown(problem.summary)}{location}")
    for index, note in enumerate(run.notes):
        priority = _Priority.CAUSE if index < _MAX_PRIORITIZED_ITEMS else _Priority.METRICS
        yield _MarkdownBlock(priority, escape_markdown(note))
    for model in summaries.sort_models_by_severity(run.models):
        highest_priority = _Priority.FAILURE if model.passed is False else _Priority.OTHER_MODEL
        for block in _iter_model_blocks(model, summaries.format_model_name(model, run)):
            yield block._replace(priority=max(block.priority, highest_priority))


def _iter_model_blocks(model: ModelResult, name: str) -> Iterator[_MarkdownBlock]:
    description = escape_markdown(summaries.describe_model(model))
    yield _MarkdownBlock(_Priority.FAILURE, f"### {format_code_span(name)}\n\n{description}")
    if model.error:
        text = f"{_STATUS_ICONS['error']} **Could not be evaluated:** {escape_markdown(model.error_summary)}"
        yield _MarkdownBlock(_Priority.FAILURE, text)
        return
    yield from _iter_cause_blocks(model)
    violated_checks = summaries.list_violated_checks(model)
    for index, check in enumerate(violated_checks):
        yield _build_violation_block(model, check, index)
    for observation in model.diagnosis.observations:
        yield _MarkdownBlock(_Priority.DETAIL, escape_markdown(observation))
    details = [_format_details(check, index) for index, check in enumerate(violated_checks[:_MAX_DETAILED_CHECKS])]
    yield _build_collapsed_block("Details of these checks", details)._replace(priority=_Priority.FURTHER_DETAIL)

    main_metrics, other_metrics = tables.partition_metrics(model)
    yield _MarkdownBlock(_Priority.METRICS, _render_table(tables.build_metric_table(main_metrics)))
    for note in tables.list_model_notes(model):
        yield _MarkdownBlock(_Priority.DETAIL, f"**Note:** {escape_markdown(note)}")
    for status, heading in (("skipped", "why"), ("passed", "result")):
        rows = [(check.text, _format_check_result(check)) for check in model.checks if check.status == status]
        title = f"{_STATUS_ICONS[status]} {format_count(len(rows), 'check')} {status}"
        yield _build_collapsed_block(title, [_render_table(ReportTable(("check", heading), rows, "<<"))])
    other_table = tables.build_metric_table(other_metrics)
    notes = tables.format_metric_notes(model)[:_MAX_PRIORITIZED_ITEMS]
    yield _build_collapsed_block("Other metrics", [_render_table(other_table), *map(escape_markdown, notes)])


def _build_violation_block(model: ModelResult, check: CheckResult, index: int) -> _MarkdownBlock:
    """Return the check's diff. Only the first one's interpretation is outside the collapsed details."""
    heading = f"{_STATUS_ICONS[check.status]} **{check.status.capitalize()}:** {format_code_span(check.text)}"
    heading += _format_location_suffix(model.config_display_path, check.line)
    lines = [heading, escape_markdown(check.message), escape_markdown("" if index else check.interpretation)]
    for table in tables.build_segment_tables(check, _MAX_NAMED_SEGMENTS)[:1]:
        labels = [format_code_span(row[0], _MAX_LABEL_LENGTH) for row in table.rows]
        lines.append(f"{table.header[0]}: {', '.join(labels)}{', …' if table.omitted_row_count else ''}")
    lines += map(escape_markdown, check.extra_notes)
    # Two trailing spaces are a line break both in a comment and in a file.
    text = "  \n".join(line for line in lines if line)
    return _MarkdownBlock(_Priority.FAILURE if index < _MAX_PRIORITIZED_ITEMS else _Priority.FURTHER_FAILURE, text)


def _format_details(check: CheckResult, index: int) -> str:
    body = _join_paragraphs(
        [
            escape_markdown(check.interpretation if index else ""),
            *map(_render_table, tables.build_segment_tables(check)),
            *map(escape_markdown, [*tables.format_check_notes(check._replace(extra_notes=())), check.rule]),
        ]
    )
    return body and f"**{format_code_span(check.text)}**\n\n{body}"


def _iter_cause_blocks(model: ModelResult) -> Iterator[_MarkdownBlock]:
    for rank, cause in enumerate(model.diagnosis.causes):
        paragraphs = [
            f"**{summaries.get_cause_heading(rank)}:** {escape_markdown(cause.text)}",
            escape_markdown(cause.evidence),
            escape_markdown(cause.hint),
        ]
        quotation = "\n>\n".join(f"> {paragraph}" for paragraph in paragraphs if paragraph)
        yield _MarkdownBlock(_Priority.CAUSE if rank == 0 else _Priority.DETAIL, quotation)


def _format_location_suffix(config_display_path: str, line_number: int | None) -> str:
    location = summaries.format_config_location(config_display_path, line_number)
    return f" ({format_code_span(location)})" if location else ""


def _format_check_result(check: CheckResult) -> str:
    sentences = [check.message.rstrip(".") + "."] if check.message else []
    return " ".join([*sentences, *tables.format_check_notes(check)])


def _join_paragraphs(paragraphs: Sequence[str]) -> str:
    return "\n\n".join(filter(None, paragraphs))


def _build_collapsed_block(title: str, paragraphs: Sequence[str]) -> _MarkdownBlock:
    body = _join_paragraphs(paragraphs)
    text = f"<details><summary>{title}</summary>\n\n{body}\n\n</details>" if body else ""
    return _MarkdownBlock(_Priority.COLLAPSED, text)


def _render_table(table: ReportTable) -> str:
    if not table.rows:
        return ""
    header = [escape_markdown(cell, _MAX_LABEL_LENGTH) for cell in table.header]
    delimiter_row = [":--" if alignment == "<" else "--:" for alignment in table.alignments]
    rows = [
        [format_code_span(label, _MAX_LABEL_LENGTH), *(escape_markdown(cell, _MAX_CELL_LENGTH) for cell in cells)]
        for label, *cells in table.rows[:_MAX_TABLE_ROWS]
    ]
    text = "\n".join(map(_render_table_row, [header, delimiter_row, *rows]))
    if omitted_count := table.omitted_row_count + len(table.rows) - len(rows):
        text += f"\n\nAnd {omitted_count:,} more."
    return text


def _render_table_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
