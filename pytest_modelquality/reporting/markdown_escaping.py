"""Escaping of users' text for Markdown.

GitHub and GitLab detect mentions, references, emoji and formulas after they remove backslash escapes, so only a code
span is safe. Messages contain users' names without delimiters, so each word that is not on an allowlist of patterns
is put into a code span.
"""

import re
from itertools import groupby
from typing import Literal

from ..formatting import escape_unprintable
from .text_width import truncate_end

_WORD_PATTERN = r"[^\W_]+(?:[-_,'][^\W_]+|\.\d+|[=+]\d+)*"
_SAFE_TOKEN = re.compile(rf"""["'(]*[-+−]?{_WORD_PATTERN}(?:\({_WORD_PATTERN})?[%"'),.;:?]*|[<>!]=|[-+=<>≤≥×÷−]|""")
_AUTOLINK = re.compile(r"[A-Za-z]-\d|[0-9a-f]{7}|(?i:www)\.")  # An issue key such as GH-12, a commit hash, or a URL.
_BLOCK_MARKER = re.compile(r"[-+=>]|>=|\d+[.)]")
_TOKEN = re.compile(r"[^\s`]*`[^`]+`[^\s`]*(?= |$)|[^ ]+")
_CODE_SPAN_TOKEN = re.compile(r"(?P<prefix>\(?)`(?P<code>[^`]+)`(?P<suffix>[),.;:?]*)")
_PYTEST_COMMAND = re.compile(r"pytest( --model-quality[\w-]*)+")


def format_code_span(text: str, max_length: int = 200) -> str:
    """Return `text` as a code span, delimited by more backticks than it contains in a row."""
    if not text:
        return ""
    text = truncate_end(escape_unprintable(text), max_length)
    delimiter = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{delimiter}{padding}{text}{padding}{delimiter}"


def escape_markdown(text: str, max_length: int = 1000) -> str:
    """Return Markdown that displays `text` literally, except that spans in backticks are displayed as code."""
    text = truncate_end(escape_unprintable(text), max_length)
    if "`" not in text:
        text = _PYTEST_COMMAND.sub(r"`\g<0>`", text)
    tokens: list[str] = _TOKEN.findall(text)
    classified_tokens = [(_classify_token(token, is_first=index == 0), token) for index, token in enumerate(tokens)]
    phrases: list[str] = []
    for kind, group in groupby(classified_tokens, key=lambda pair: pair[0]):
        phrase = " ".join(token for _, token in group)
        if kind == "code":
            phrase = _CODE_SPAN_TOKEN.sub(
                lambda match: match["prefix"] + format_code_span(match["code"], max_length) + match["suffix"], phrase
            )
        elif kind == "unsafe":
            content = phrase.rstrip(",.;") or phrase
            phrase = format_code_span(content, max_length) + phrase[len(content) :]
        phrases.append(phrase)
    return " ".join(phrases)


def _classify_token(token: str, is_first: bool) -> Literal["code", "safe", "unsafe"]:
    if _CODE_SPAN_TOKEN.fullmatch(token):
        return "code"
    if is_first and _BLOCK_MARKER.fullmatch(token):
        return "unsafe"
    return "safe" if _SAFE_TOKEN.fullmatch(token) and not _AUTOLINK.search(token) else "unsafe"
