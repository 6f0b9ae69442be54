"""Styled lines on the standard streams."""

import os
from collections.abc import Iterable
from typing import TextIO

from ..io.progress import is_interactive
from ..reporting.terminal_lines import StyledLine, sanitize_line

_ANSI_CODES = frozendict(bold=1, red=31, green=32, yellow=33)


def print_lines(lines: Iterable[StyledLine], stream: TextIO) -> None:
    has_color = is_interactive(stream.isatty()) and not os.environ.get("NO_COLOR")
    for line in lines:
        text = sanitize_line(line.text, stream.encoding or "utf-8")
        print(f"\x1b[{_ANSI_CODES[line.style]}m{text}\x1b[0m" if has_color and line.style else text, file=stream)
    stream.flush()
