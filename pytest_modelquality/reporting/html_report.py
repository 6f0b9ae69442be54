"""The HTML report: one page without scripts or external files."""

from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from ..formatting import escape_unprintable
from ..results import CheckResult, RunResult
from . import charts, summaries, tables
from .plot_data import Plot

_MAX_SVG_BYTES = 600_000  # With the text, this keeps the page under 1 MB and quick to render.
_MAX_GAUGES = 60


class _ChartRenderer:
    """Renders charts until the page's size limits are reached. The template requests the most severe ones first."""

    def __init__(self) -> None:
        self.omitted_count = 0
        self._chart_count = 0
        self._gauge_count = 0
        self._svg_bytes = 0

    @property
    def is_within_gauge_limit(self) -> bool:
        return self._gauge_count <= _MAX_GAUGES

    def render_plot(self, plot: Plot) -> Markup:
        if self._svg_bytes >= _MAX_SVG_BYTES:
            return self._omit_chart()
        return self._add_chart(charts.render_plot(plot, id_prefix=f"f{self._chart_count}"))

    def render_gauge(self, check: CheckResult) -> Markup:
        self._gauge_count += 1
        if not self.is_within_gauge_limit:
            return self._omit_chart()
        return self._add_chart(charts.render_gauge(check, id_prefix=f"f{self._chart_count}"))

    def _add_chart(self, svg: str) -> Markup:
        self._chart_count += 1
        self._svg_bytes += len(svg.encode())
        return Markup(svg)

    def _omit_chart(self) -> Markup:
        self.omitted_count += 1
        return Markup()


def render_html(run: RunResult) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        finalize=_escape_template_value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["render_code_spans"] = _render_code_spans
    resources = files(__package__)
    template = environment.from_string((resources / "page.html.jinja").read_text("utf-8"))
    style_sheet = Markup((resources / "page.css").read_text("utf-8"))
    with charts.apply_chart_style():
        return template.render(
            run=run, summaries=summaries, tables=tables, charts=_ChartRenderer(), style_sheet=style_sheet
        )


def _escape_template_value(value: object) -> object:
    """Escape the control characters of plain text. `Markup`, a subclass of `str`, passes unchanged."""
    return escape_unprintable(value) if type(value) is str else value


def _render_code_spans(text: str) -> Markup:
    """Escape `text`, and turn spans in backticks into code elements unless a backtick is unpaired."""
    text = escape_unprintable(text)
    parts = text.split("`")
    if len(parts) % 2 == 0 or "" in parts[1::2]:
        return escape(text)
    code_element = Markup("<code>{}</code>")
    return Markup().join(code_element.format(part) if index % 2 else part for index, part in enumerate(parts))
