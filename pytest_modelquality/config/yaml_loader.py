"""Load YAML as a tree of text with line numbers. Scalars are not typed, so `no` and `010` stay as written."""

import re
from collections.abc import Iterator
from itertools import batched, starmap
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from .nodes import YAML_INDICATORS, YAML_NULLS, ConfigNodeError, Entry, Node, to_yaml_scalar
from .parser import infer_check

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
# These two apply after aliases are expanded.
MAX_VALUE_COUNT = 50_000
MAX_CHARACTER_COUNT = 1_000_000

_ADJACENT_COMMENT = re.compile(r"\s?#[^\s#].*")
# Tabs between words, and no-break spaces after a key, which PyYAML does not treat as whitespace.
_IRREGULAR_WHITESPACE = re.compile(r"(?m)^[ \t]++(?=\r|$)|(?<=:)[ \t\xa0]+|(?<=\S)[ \t]+")


def decode_yaml(data: bytes) -> str:
    """Decode UTF-8, or UTF-16 with a byte order mark."""
    if len(data) > MAX_BYTES:
        summary = f"The file is larger than the limit of {MAX_BYTES // 1024} KB."
        raise ConfigNodeError(Node(None), summary, "file_too_large")
    try:
        return str(yaml.reader.Reader(data).buffer).removeprefix("\ufeff").removesuffix("\0")
    except yaml.reader.ReaderError as error:
        is_control_character = error.encoding == "unicode"  # Then the position counts characters, not bytes.
        content = data.decode(errors="replace").encode("ascii", "replace") if is_control_character else data
        location = Node(None, content[: error.position].count(b"\n") + 1)
        if is_control_character:
            raise ConfigNodeError(location, "This line contains a control character.", "control_character") from None
        raise ConfigNodeError(location, "This line is not UTF-8. Save the file as UTF-8.", "invalid_encoding") from None


def parse_yaml(text: str) -> Node:
    lines = text.splitlines()
    try:
        return _TreeBuilder(lines).build(_IRREGULAR_WHITESPACE.sub(lambda match: " " * len(match[0]), text))
    except yaml.MarkedYAMLError as error:
        raise _translate_yaml_error(error, lines) from None
    except ConfigNodeError:
        raise
    except ValueError, OverflowError:
        summary = "An escape such as \\U in double quotes names no character."
        raise ConfigNodeError(Node(None), summary, "invalid_escape") from None


class _Size(NamedTuple):
    value_count: int
    character_count: int


class _OpenCollection(NamedTuple):
    start_event: Any
    items: list[Node]
    size_at_start: _Size


class _TreeBuilder:
    """Build the tree from parser events, so that the limits apply before aliases are expanded."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._anchors: dict[str, tuple[Node, _Size]] = {}
        self._size = _Size(0, 0)

    def build(self, text: str) -> Node:
        stack = [_OpenCollection(None, [], self._size)]
        events: Iterator[Any] = yaml.parse(text, yaml.BaseLoader)
        for event in events:
            if isinstance(event, yaml.CollectionStartEvent):
                if len(stack) > MAX_DEPTH:
                    summary = f"This is nested deeper than the limit of {MAX_DEPTH} levels."
                    raise ConfigNodeError(_locate_event(event), summary, "nesting_too_deep")
                stack.append(_OpenCollection(event, [], self._size))
            elif isinstance(event, yaml.CollectionEndEvent):
                node = self._close_collection(stack.pop(), event)
                stack[-1].items.append(node)
            elif isinstance(event, yaml.AliasEvent):
                stack[-1].items.append(self._resolve_alias(event))
            elif isinstance(event, yaml.ScalarEvent):
                is_in_flow = bool(getattr(stack[-1].start_event, "flow_style", False))
                node = self._build_scalar(event)._replace(is_in_flow=is_in_flow)
                stack[-1].items.append(self._add_node(node, event, self._size, _Size(1, len(event.value))))
        documents = [document for document in stack[0].items if document.value is not None]
        if len(documents) > 1:
            summary = "A second YAML document starts here. Remove the `---` above it."
            raise ConfigNodeError(documents[1], summary, "multiple_documents")
        return documents[0] if documents else Node(None)

    def _close_collection(self, collection: _OpenCollection, end_event: Any) -> Node:
        start_event, items, size_at_start = collection
        is_mapping = isinstance(start_event, yaml.MappingStartEvent)
        value = list(starmap(Entry, batched(items, 2, strict=True))) if is_mapping else items
        column_range = _get_column_range(start_event.start_mark, end_event.end_mark)
        node = Node(value, start_event.start_mark.line + 1, is_mapping, column_range=column_range)
        return self._add_node(node, start_event, size_at_start, _Size(1, 0))

    def _resolve_alias(self, event: Any) -> Node:
        if event.anchor not in self._anchors:
            raise _build_indicator_error(event)
        node, size = self._anchors[event.anchor]
        self._add_size(size, event)
        return node

    def _add_node(self, node: Node, event: Any, size_at_start: _Size, own_size: _Size) -> Node:
        """Count `node` towards the limits, and record it with its total size if it has an anchor."""
        self._add_size(own_size, event)
        if event.anchor:
            total_size = _Size(*(now - before for now, before in zip(self._size, size_at_start, strict=True)))
            self._anchors[event.anchor] = node, total_size
        return node

    def _add_size(self, size: _Size, event: Any) -> None:
        self._size = _Size(self._size.value_count + size.value_count, self._size.character_count + size.character_count)
        limits = ((MAX_VALUE_COUNT, "values"), (MAX_CHARACTER_COUNT, "characters"))
        for count, (limit, unit) in zip(self._size, limits, strict=True):
            if count > limit:
                summary = f"With aliases expanded, the file is over the limit of {limit:,} {unit}."
                raise ConfigNodeError(_locate_event(event), summary, f"too_many_{unit}")

    def _build_scalar(self, event: Any) -> Node:
        is_only_syntax = not event.value and (event.style in (">", "|") or event.anchor)  # As in `positive: &x`.
        if is_only_syntax or event.tag not in (None, "tag:yaml.org,2002:str"):
            raise _build_indicator_error(event)
        start, end = event.start_mark, event.end_mark
        node = Node(event.value, start.line + 1, column_range=_get_column_range(start, end))
        if event.style:
            return node
        for line_index in range(start.line + 1, end.line + 1):
            if self._lines[line_index].lstrip().startswith("- "):
                summary = "YAML joins this line to the one above. Align the dashes of a list, under a `key:`."
                raise ConfigNodeError(Node(None, line_index + 1), summary, "misaligned_list_item")
        match = _ADJACENT_COMMENT.match(self._lines[end.line], end.column) if end.line < len(self._lines) else None
        comment = match[0].partition(" # ")[0].rstrip() if match else ""
        return node._replace(value=None if event.value in YAML_NULLS else event.value, adjacent_comment=comment)


def _locate_event(event: Any) -> Node:
    return Node(None, event.start_mark.line + 1)


def _get_column_range(start_mark: Any, end_mark: Any) -> tuple[int, int] | None:
    return (start_mark.column, end_mark.column) if start_mark.line == end_mark.line else None


def _build_indicator_error(event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem="found an undefined alias or a tag", problem_mark=event.start_mark)


def _translate_yaml_error(error: yaml.MarkedYAMLError, lines: list[str]) -> ConfigNodeError:
    """Name the common typing errors behind PyYAML's messages, which identify its state only as text."""
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark and mark.line < len(lines)]
    for mark in reversed(marks):
        line, location = lines[mark.line], Node(None, mark.line + 1)
        if re.match(r" *[\t\xa0]", line) and line.strip():
            summary = "This line is indented with a tab or a no-break space, which YAML forbids. Use spaces."
            return ConfigNodeError(location, summary, "invalid_indentation")
        if line.startswith(YAML_INDICATORS, mark.column):
            return _translate_indicator_error(location, line, mark.column)
        if "double-quoted" in str(error.context) and "\\" in line and line.count('"') == 2:
            summary = "In double quotes, YAML reads a backslash as an escape. Use single quotes."
            return ConfigNodeError(location, summary, "invalid_escape", line.replace('"', "'"))
        if "simple key" in str(error.context) and re.match(r" *\w+:\S", line):
            summary = "YAML needs a space after the colon."
            return ConfigNodeError(location, summary, "missing_space", line.replace(":", ": ", 1))
    summary = f"This is not valid YAML: {error.problem}. Check the indentation and quotes around here."
    return ConfigNodeError(Node(None, marks[0].line + 1 if marks else len(lines)), summary, "invalid_yaml")


def _translate_indicator_error(location: Node, line: str, column: int) -> ConfigNodeError:
    """Explain a value that starts at `column` with one of `YAML_INDICATORS`."""
    prefix, value = line[:column], line[column:].partition(" #")[0]
    if not prefix.strip() and value.startswith("```"):
        summary = "This is a Markdown fence, not YAML. Remove the lines that start with ```."
        return ConfigNodeError(location, summary, "markdown_fence")
    if not prefix.strip() and value.startswith("* "):
        return ConfigNodeError(location, "The items of a list start with a dash.", "invalid_bullet", f"-{value[1:]}")
    is_in_flow = "[" in prefix or "{" in prefix
    value = (re.split(r"[,\]}]", value)[0] if is_in_flow else value).rstrip()
    if value[0] == ">" and not is_in_flow and (check := infer_check(prefix.strip(" -:"), value, Path())):
        summary = "A check is one line of text, with no colon, listed under `checks:`."
        return ConfigNodeError(location, summary, "check_as_mapping", f"- {to_yaml_scalar(check)}")
    node = location._replace(value=value, column_range=(column, column + len(value)))
    return ConfigNodeError(node, f"YAML reads {value[0]} as syntax. Quote the value.", "unquoted_indicator", value)
