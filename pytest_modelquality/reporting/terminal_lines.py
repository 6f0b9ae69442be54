"""Wrapping, alignment and escaping of terminal lines."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..formatting import escape_unprintable
from .text_width import compute_display_width

_MIN_WRAP_WIDTH = 40
_ASCII_REPLACEMENTS = str.maketrans({"≤": "<=", "≥": ">=", "²": "2", "×": "x", "≠": "!=", "−": "-"})
# The first character of a logging command of GitHub Actions or Azure Pipelines.
_CI_COMMAND_START = re.compile(r"^(\s*):(?=:)|#(?=#(?:vso)?\[)")
_UNBREAKABLE_SPAN = re.compile(r"pytest --model-quality\S*|`[^`]{1,50}`")


class StyledLine(NamedTuple):
    text: str = ""
    style: str = ""  # A markup name of pytest's terminal writer, such as "red".


def sanitize_line(text: str, encoding: str = "utf-8") -> str:
    """Escape control characters, CI logging commands, and characters that `encoding` cannot represent."""
    text = _CI_COMMAND_START.sub(r"\g<0> ", escape_unprintable(text))
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        return text.translate(_ASCII_REPLACEMENTS).encode(encoding, "backslashreplace").decode(encoding)
    return text


def wrap_text(
    text: str, width: int, style: str = "", *, prefix: str = "", continuation_prefix: str | None = None
) -> list[StyledLine]:
    """Wrap `text` to `width` columns, without breaking a command or a code span that the user may copy.

    The first line starts with `prefix`. The others start with `continuation_prefix`, by default as many spaces.
    """
    # NUL can stand in for a non-breaking space, because any NUL in `text` is escaped first.
    protected_text = _UNBREAKABLE_SPAN.sub(lambda match: match[0].replace(" ", "\0"), escape_unprintable(text))
    lines = textwrap.wrap(
        protected_text,
        max(width, _MIN_WRAP_WIDTH),
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix) if continuation_prefix is None else continuation_prefix,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [StyledLine(line.replace("\0", " "), style) for line in lines]


def wrap_fields(
    fields: Iterable[str], width: int, style: str = "", *, prefix: str = "", continuation_prefix: str = "  "
) -> list[StyledLine]:
    """Join `fields` with spaces, and break lines between them. Only a field that exceeds a whole line is broken."""
    lines: list[StyledLine] = []
    for field in map(escape_unprintable, fields):
        if lines and compute_display_width(text := f"{lines[-1].text} {field}") <= width:
            lines[-1] = StyledLine(text, style)
        else:
            line_prefix = continuation_prefix if lines else prefix
            lines += wrap_text(field.strip(), width, style, prefix=line_prefix, continuation_prefix=continuation_prefix)
    return lines


def align_columns(rows: Iterable[Sequence[str]], alignments: str, indent: str = "") -> list[str]:
    """Return one padded line per row, without the empty columns. `alignments` has "<" or ">" for each column."""
    escaped_rows = [[escape_unprintable(cell) for cell in row] for row in rows]
    widths = [max(map(compute_display_width, column)) for column in zip(*escaped_rows, strict=True)]
    lines = []
    for row in escaped_rows:
        columns = zip(row, widths, alignments, strict=True)
        cells = [_pad_cell(cell, width, alignment) for cell, width, alignment in columns if width]
        lines.append((indent + "  ".join(cells)).rstrip())
    return lines


def _pad_cell(cell: str, width: int, alignment: str) -> str:
    padding = " " * (width - compute_display_width(cell))
    return cell + padding if alignment == "<" else padding + cell
