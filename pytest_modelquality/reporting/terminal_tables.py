"""Layout of a `ReportTable` within the terminal's width."""

from collections.abc import Iterator, Sequence

from ..formatting import escape_unprintable
from .tables import ReportTable
from .terminal_lines import StyledLine, align_columns, wrap_text
from .text_width import compute_display_width

INDENT = "  "
_MIN_LABEL_WIDTH = 12


def render_table(table: ReportTable, width: int, indent: str = "") -> Iterator[StyledLine]:
    """Render `table`. To fit `width`, a long label gets its own line; if that is not enough, intervals are omitted."""
    if not table.rows:
        return
    heading, label_indent = table.header[0], indent or INDENT
    if table.omitted_row_count:
        heading += f" ({len(table.rows)} of {len(table.rows) + table.omitted_row_count:,})"
    titled_heading = table.title if table.is_heading_implied else f"{table.title} ({heading})"
    if table.title and compute_display_width(titled_heading) <= _count_free_columns(_align_cells(table), width):
        heading = titled_heading
    elif table.title:
        yield from wrap_text(table.title, width, "bold", prefix=indent, continuation_prefix=label_indent)
        indent = label_indent
    labels = [escape_unprintable(indent + heading), *(escape_unprintable(label_indent + row[0]) for row in table.rows)]
    label_widths = list(map(compute_display_width, labels))
    lines = _align_cells(table)
    min_label_width = max(min(max(label_widths), _MIN_LABEL_WIDTH), label_widths[0])
    if table.interval_column is not None and _count_free_columns(lines, width) < min_label_width:
        lines = _align_cells(table, omitted_column=table.interval_column)
    max_width = max(_count_free_columns(lines, width), min_label_width)
    column_width = max(label_width for label_width in label_widths if label_width <= max_width)
    for index, (label, label_width, cells) in enumerate(zip(labels, label_widths, lines, strict=True)):
        if label_width > column_width:
            yield StyledLine(label)
            label, label_width = "", 0
        yield StyledLine(f"{label}{' ' * (column_width - label_width)}  {cells}".rstrip(), "" if index else "bold")


def _align_cells(table: ReportTable, omitted_column: int | None = None) -> list[str]:
    """Return the aligned cells of the header and of each row, without the labels."""
    rows = (
        ["" if index == omitted_column else cell for index, cell in enumerate(row)][1:]
        for row in (table.header, *table.rows)
    )
    return align_columns(rows, table.alignments[1:])


def _count_free_columns(lines: Sequence[str], width: int) -> int:
    return width - max(map(compute_display_width, lines)) - len("  ")
