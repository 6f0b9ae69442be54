"""The untyped tree that a config is read from, and errors that are located in it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..exceptions import ModelQualityError
from ..formatting import escape_unprintable, format_literal
from .parser import MAX_CHECK_LENGTH

YAML_NULLS = ("", "~", "null", "Null", "NULL")
YAML_INDICATORS = tuple("*&!>|%@`")  # A plain scalar cannot start with one of these.
_MAX_SUMMARY_LENGTH = 1000
_MAX_QUOTED_LINE_LENGTH = 200


class Node(NamedTuple):
    """A YAML value. `value` is text, a list of nodes, a list of `Entry` if `is_mapping`, or None."""

    value: Any
    line: int | None = None
    is_mapping: bool = False
    adjacent_comment: str = ""  # A comment such as `#12`, which may have been meant as part of the value.
    column_range: tuple[int, int] | None = None  # None if the node spans several lines.
    is_in_flow: bool = False  # Inside [ ] or { }, where a comma ends a scalar.


class Entry(NamedTuple):
    key: Node
    value: Node


class ConfigNodeError(ModelQualityError):
    """An error at `node`. `correction` replaces the node's text or, with `replaces_line`, its whole line."""

    def __init__(
        self, node: Node, summary: str, code: str, correction: str | None = None, replaces_line: bool = False
    ) -> None:
        super().__init__(summary, code=code)
        self.node, self.correction, self.replaces_line = node, correction, replaces_line

    def locate_in_file(self, file_name: str, lines: Sequence[str], hint: str = "") -> ModelQualityError:
        """Return an error that names the file and line, and shows that line with its correction and `hint`."""
        line_number = min(self.node.line or 1, len(lines)) if lines else self.node.line or 1
        source_line = lines[line_number - 1] if lines else ""
        details = [f"  found:  {source_line.strip()[:_MAX_QUOTED_LINE_LENGTH]}"] if source_line.strip() else []
        corrected_line = self._correct_line(source_line)
        if corrected_line is not None and len(corrected_line) < 2 * MAX_CHECK_LENGTH:
            details.append(f"  write:  {corrected_line}")
        return ModelQualityError(
            escape_unprintable(f"{file_name}:{line_number}: {self.summary[:_MAX_SUMMARY_LENGTH]}"),
            details="\n".join(escape_unprintable(line) for line in (*details, hint) if line),
            code=self.code,
            line=line_number,
            corrected_line=corrected_line,
        )

    def _correct_line(self, source_line: str) -> str | None:
        replacement = self.correction
        if replacement is None or self.replaces_line or self.node.column_range is None:
            return replacement and replacement.strip()
        start, end = self.node.column_range
        if isinstance(self.node.value, str):
            was_quoted = source_line.startswith(("'", '"'), start)
            replacement = _quote_yaml(replacement) if was_quoted else to_yaml_scalar(replacement, self.node.is_in_flow)
        return (source_line[:start] + replacement + source_line[end:]).strip()


def to_yaml_scalar(text: str, is_in_flow: bool = False) -> str:
    """Return `text`, quoted if YAML would otherwise read something else."""
    has_syntax = text.startswith((*YAML_INDICATORS, *"#[]{},'\"")) or re.search(r":( |$)| #", text)
    has_flow_syntax = is_in_flow and re.search(r"[,\[\]{}?]", text)
    return _quote_yaml(text) if has_syntax or has_flow_syntax or text in YAML_NULLS else text


def _quote_yaml(text: str) -> str:
    return "'" + text.replace("'", "''") + "'" if '"' in text or "\\" in text else f'"{text}"'


def convert_to_node(value: Any) -> Node:
    """Convert a keyword argument to the node that the same value in YAML would give."""
    if isinstance(value, Mapping):
        return Node(
            [Entry(convert_to_node(key), convert_to_node(item)) for key, item in value.items()], is_mapping=True
        )
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple, range)):
        return Node([convert_to_node(item) for item in value])
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return Node(None if value is None else format_literal(value))


def reject_adjacent_comment(node: Node) -> None:
    """Raise if YAML cut the value at a `#` that may belong to it, as in `shop = No #12`."""
    if comment := node.adjacent_comment:
        full_text = f"{node.value or ''}{comment}".strip()
        end = node.column_range[1] + len(comment) if node.column_range else None
        raise ConfigNodeError(
            node._replace(value=full_text, column_range=None if end is None else (end - len(full_text), end)),
            f"YAML drops {comment.strip()!r} as a comment. If it is one, put a space after the #; if not, add quotes.",
            "value_cut_by_comment",
            full_text,
        )


def read_text(node: Node, allow_comment: bool = False) -> str:
    """Return a non-empty scalar. Set `allow_comment` for values that never contain `#`."""
    if not allow_comment:
        reject_adjacent_comment(node)
    if node.value is None and node.column_range and node.column_range[0] < node.column_range[1]:
        raise ConfigNodeError(node, "YAML reads this as null. If it is meant as text, quote it.", "null_value")
    if not node.value:
        raise ConfigNodeError(node, "The value is missing.", "missing_value")
    if not isinstance(node.value, str):
        summary = f"The value must be a scalar, got a {'mapping' if node.is_mapping else 'list'}."
        raise ConfigNodeError(node, summary, "expected_scalar")
    return node.value


def read_items(node: Node) -> list[Node]:
    """Return the items of a list. A scalar is a list of one."""
    if node.is_mapping:
        raise ConfigNodeError(node, "The value must be a list such as [a, b], got a mapping.", "expected_list")
    return node.value if isinstance(node.value, list) else [node]


def read_mapping(node: Node, example: str, normalize_keys: bool = False) -> dict[str, Entry]:
    """Return a mapping's entries by key. With `normalize_keys`, `Min-Rows` is `min_rows`."""
    if not node.is_mapping:
        raise ConfigNodeError(node, f"The value must be a mapping, such as {example}.", "expected_mapping")
    entries: dict[str, Entry] = {}
    for entry in node.value:
        key = read_text(entry.key)
        if normalize_keys:
            key = re.sub(r"[\s-]+", "_", key.casefold())
        if key == "<<":
            summary = "YAML's `<<` is not supported. Models inherit the settings at the top of the file."
            raise ConfigNodeError(entry.key, summary, "merge_key")
        if key in entries:
            summary = f"`{key}` is given twice, first on line {entries[key].key.line}. Merge the two entries."
            raise ConfigNodeError(entry.key, summary, "duplicate_key")
        entries[key] = entry
    return entries
