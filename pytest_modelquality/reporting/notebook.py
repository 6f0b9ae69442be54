"""The result of one model as HTML for a notebook cell. Text and background colors come from the notebook's theme."""

import html
from collections.abc import Iterable, Iterator, Sequence

from ..formatting import escape_unprintable
from ..results import CheckResult, ModelResult, Status
from . import summaries, tables
from .tables import ReportTable

_STATUS_ICONS = frozendict(passed="✓", warned="!", skipped="–", failed="✗", error="✗")
_STATUS_COLORS = frozendict(
    passed="#1a9c6b33", warned="#e6a70040", skipped="#88888833", failed="#e5484d40", error="#e5484d40"
)


def render_notebook_html(model: ModelResult) -> str:
    # These classes prevent MathJax from parsing dollar signs in names as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(_iter_elements(model))}</div>'


def _iter_elements(model: ModelResult) -> Iterator[str]:
    overall = summaries.get_model_status(model)
    badge = _render_badge(overall.status, overall.description)
    yield f"<p>{badge} <b>{_escape_html(model.name)}</b>: {_escape_html(summaries.describe_model(model))}</p>"
    yield from map(_render_paragraph, model.error.splitlines())
    for rank, cause in enumerate(model.diagnosis.causes):
        lines = _render_lines([cause.text, cause.evidence, cause.hint])
        yield f"<p><b>{summaries.get_cause_heading(rank)}:</b> {lines}</p>"
    check_rows = [_render_check_cells(check) for check in summaries.list_checks(model)]
    yield _render_escaped_table(("status", "check", "result"), check_rows, "<<<")
    yield from map(_render_paragraph, (*model.diagnosis.observations, *tables.list_model_notes(model)))
    main_metrics, other_metrics = tables.partition_metrics(model)
    yield '<div style="display:flex;flex-wrap:wrap;gap:0 2em;align-items:flex-start">'
    yield from map(_render_table, (tables.build_metric_table(main_metrics), *tables.build_error_tables(model)))
    yield "</div>"
    if (other_table := tables.build_metric_table(other_metrics)).rows:
        yield f"<details><summary>Other metrics</summary>{_render_table(other_table)}</details>"
    yield from map(_render_paragraph, tables.format_metric_notes(model))


def _render_check_cells(check: CheckResult) -> list[str]:
    lines = [check.message, *check.details.splitlines(), check.interpretation, *tables.format_check_notes(check)]
    result = _render_lines(lines) + "".join(map(_render_table, tables.build_segment_tables(check)))
    return [_render_badge(check.status, check.status), f"<code>{_escape_html(check.text)}</code>", result]


def _escape_html(text: str) -> str:
    # Some viewers strip the classes that disable MathJax, but no formula can span several elements.
    return html.escape(escape_unprintable(text)).replace("$", "<span>$</span>")


def _render_lines(lines: Iterable[str]) -> str:
    return "<br>".join(_escape_html(line) for line in lines if line)


def _render_paragraph(text: str) -> str:
    return f"<p>{_escape_html(text)}</p>"


def _render_badge(status: Status, label: str) -> str:
    style = f"background:{_STATUS_COLORS[status]};padding:.1em .5em;border-radius:1em;white-space:nowrap"
    return f'<b style="{style}">{_STATUS_ICONS[status]} {label}</b>'


def _render_table(table: ReportTable) -> str:
    header, *rows = ([_escape_html(cell) for cell in row] for row in (table.header, *table.rows))
    footer = _render_paragraph(f"And {table.omitted_row_count:,} more.") if table.omitted_row_count else ""
    title = f"<b>{_escape_html(table.title)}</b>" if table.title else ""
    return f"<div>{title}{_render_escaped_table(header, rows, table.alignments)}{footer}</div>"


def _render_escaped_table(header: Sequence[str], rows: Sequence[Sequence[str]], alignments: str) -> str:
    """Render a table whose cells are already HTML."""
    if not rows:
        return ""
    styles = [f"text-align:{'left' if alignment == '<' else 'right'};vertical-align:top" for alignment in alignments]

    def render_row(tag: str, cells: Sequence[str]) -> str:
        elements = (f'<{tag} style="{style}">{cell}</{tag}>' for style, cell in zip(styles, cells, strict=True))
        return f"<tr>{''.join(elements)}</tr>"

    body = "".join(render_row("td", row) for row in rows)
    return f'<table style="margin:.5em 0"><thead>{render_row("th", header)}</thead><tbody>{body}</tbody></table>'
