"""JSON files that contain one array of objects, parsed incrementally."""

import io
import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any, override

import pyarrow as pa

from .base import (
    MAX_CHUNK_BYTES,
    ChunkLoader,
    EmptyFileError,
    FileChunk,
    FileReader,
    build_location_error,
    create_row_locator,
)
from .json_rows import DECODER, JsonRows, extract_columns, list_fields, merge_fields, parse_table
from .text_file import TextFile

_BLOCK_CHARACTERS = 1 << 21
_WHITESPACE = re.compile(r"[ \t\r\n]*")
_OBJECT_SEPARATOR = re.compile(rb"\}[ \t\r\n]*,[ \t\r\n]*\{")
# Up to the last brace that appears to close an item. It may in fact be inside a string or a nested list.
_COMPLETE_OBJECTS = re.compile(r"(?s)\{.*\}(?=\s*(?:,\s*\{|\]\s*\Z))")


class _Scanner:
    """A cursor in a text stream that buffers about one block."""

    def __init__(self, stream: io.TextIOBase) -> None:
        self._stream, self._buffer, self._offset = stream, "", 0
        self._discarded_count = 0

    @property
    def position(self) -> int:
        return self._discarded_count + self._offset

    def _extend_buffer(self) -> bool:
        text = self._stream.read(max(_BLOCK_CHARACTERS, len(self._buffer) - self._offset))
        self._discarded_count += self._offset
        self._buffer, self._offset = self._buffer[self._offset :] + text, 0
        return bool(text)

    def peek_character(self) -> str:
        """Skip whitespace and return the next character, or "" at the end of the stream."""
        while True:
            if whitespace := _WHITESPACE.match(self._buffer, self._offset):
                self._offset = whitespace.end()
            if self._offset < len(self._buffer) or not self._extend_buffer():
                return self._buffer[self._offset : self._offset + 1]

    def skip_character(self, expected: str) -> bool:
        is_next = self.peek_character() == expected
        self._offset += is_next
        return is_next

    def skip_comma(self) -> None:
        if not self.skip_character(","):
            raise ValueError("Expecting ',' or ']' before it")

    def peek_objects(self) -> str:
        """Return the text of about one block of items, or "" if its end cannot be found."""
        self.peek_character()
        if len(self._buffer) - self._offset < _BLOCK_CHARACTERS // 2:
            self._extend_buffer()
        match = _COMPLETE_OBJECTS.match(self._buffer, self._offset)
        return match[0] if match else ""

    def skip_text(self, text: str) -> None:
        self._offset += len(text)

    def decode_object(self) -> dict[str, Any]:
        if self.peek_character() != "{":
            raise ValueError("Expecting '{'")
        while True:
            try:
                decoded: tuple[dict[str, Any], int] = DECODER.raw_decode(self._buffer, self._offset)
                row, self._offset = decoded
                return row
            except ValueError:
                if len(self._buffer) > MAX_CHUNK_BYTES or not self._extend_buffer():
                    raise


class JsonArrayReader(FileReader):
    def __init__(self, text: TextFile) -> None:
        self.name, self._text = text.name, text
        fields: list[tuple[str, bool]] = []
        self._row_count = 0
        for rows in self._iter_row_blocks(()):  # Any object may add a key, so the header needs a pass of its own.
            fields += list_fields(rows)
            self._row_count += len(rows)
        if not self._row_count:
            raise EmptyFileError.from_name(self.name)
        self.header, self.nested_columns = merge_fields(fields)

    @override
    def iter_chunk_loaders(self, column_indices: Collection[int]) -> Iterator[ChunkLoader]:
        keys = {index: self.header[index] for index in column_indices}
        row_count = 0
        for rows in self._iter_row_blocks(keys.values()):
            locate_row = create_row_locator(f"{self.name}, item", row_count)
            row_count += len(rows)
            yield partial(FileChunk, extract_columns(rows, keys), len(rows), locate_row, row_count / self._row_count)

    def _iter_row_blocks(self, keys: Collection[str]) -> Iterator[JsonRows]:
        with self._text.open_text() as stream:
            scanner, row_count = _Scanner(stream), 0
            scanner.skip_character("[")
            while not scanner.skip_character("]"):
                rows = self._parse_block(scanner, row_count, keys)
                row_count += len(rows)
                yield rows
            if scanner.peek_character():
                raise build_location_error(self.name, "has text after the end of its JSON array.", "trailing_text")

    def _parse_block(self, scanner: _Scanner, first_row_index: int, keys: Collection[str]) -> JsonRows:
        """Parse at least one item: a block with PyArrow if possible, or else the same items one at a time."""
        rows: list[dict[str, Any]] = []
        try:
            if first_row_index:
                scanner.skip_comma()
            text = scanner.peek_objects()
            if text and (table := _parse_objects(text, keys)) is not None:
                scanner.skip_text(text)
                return table
            end_position = scanner.position + len(text)
            rows.append(scanner.decode_object())
            while scanner.position < end_position and scanner.peek_character() != "]":
                scanner.skip_comma()
                rows.append(scanner.decode_object())
            return rows
        except UnicodeError:
            raise
        except (ValueError, RecursionError) as error:
            raise build_location_error(
                f"{self.name}, item {first_row_index + len(rows) + 1}",
                "is not a complete JSON object. Write an array with one object per row, "
                'as pandas does with orient="records".',
                "invalid_json",
                f"{getattr(error, 'msg', error)}.",
            ) from None


def _parse_objects(text: str, keys: Collection[str]) -> pa.Table | None:
    # PyArrow reads objects that are separated by newlines. A replacement inside a string or a nested list makes the
    # JSON invalid, so it cannot change a value.
    data, separator_count = _OBJECT_SEPARATOR.subn(b"}\n{", text.encode())
    return parse_table(data + b"\n", separator_count + 1, keys)
