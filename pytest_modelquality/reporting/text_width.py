"""Measurement and truncation of text."""

import shutil
import textwrap
import unicodedata

MAX_WIDTH = 120


def get_text_width() -> int:
    return min(shutil.get_terminal_size().columns, MAX_WIDTH)


def compute_display_width(text: str) -> int:
    """Return the width of `text` in terminal columns. An East Asian wide character takes two."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def split_lines(text: str, max_width: int) -> list[str]:
    """Split `text` into lines of at most `max_width` columns, at spaces where possible."""
    character_width = 1 if compute_display_width(text) == len(text) else 2
    return textwrap.wrap(text, max(max_width // character_width, 1), break_on_hyphens=False) or [""]


def truncate_end(text: str, max_length: int) -> str:
    """Shorten `text` to `max_length` characters, the last of which is an ellipsis."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def truncate_middle(text: str, max_width: int) -> str:
    """Shorten `text` to `max_width` columns. The end is preserved, because labels often differ only there."""
    width = compute_display_width(text)
    if width <= max_width:
        return text
    character_width = 1 if width == len(text) else 2
    length = max(2, (max_width - 1) // character_width)
    prefix_length = length // 2
    return text[:prefix_length] + "…" + text[prefix_length - length :]
