"""JSON Lines files: one object per line, whose keys and types may differ between lines."""

import json
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, override

from .base import ChunkLoader, EmptyFileError, FileChunk, FileReader, build_location_error, run_in_threads
from .json_rows import DECODER, JsonRows, extract_columns, list_fields, merge_fields, parse_table
from .text_file import TextBlock, TextFile


class JsonLinesReader(FileReader):
    def __init__(self, text: TextFile) -> None:
        self.name, self._text = text.name, text
        # Any line may add a key, so the header needs a pass of its own.
        fields = run_in_threads(partial(self._list_fields, block) for block in self._iter_blocks())
        self.header, self.nested_columns = merge_fields(chain.from_iterable(fields))
        if not self.header and not any(block.data.strip() for block in self._iter_blocks()):
            raise EmptyFileError.from_name(self.name)

    @override
    def iter_chunk_loaders(self, column_indices: Collection[int]) -> Iterator[ChunkLoader]:
        keys = {index: self.header[index] for index in column_indices}
        return (partial(self._load_chunk, block, keys) for block in self._iter_blocks())

    def _iter_blocks(self) -> Iterator[TextBlock]:
        return self._text.iter_blocks(self._text.start_offset)

    def _list_fields(self, block: TextBlock) -> list[tuple[str, bool]]:
        return list_fields(self._parse_block(block, ()))

    def _load_chunk(self, block: TextBlock, keys: dict[int, str]) -> FileChunk:
        def locate_row(row_index: int) -> str:
            offset, _ = next(islice(_iter_lines(block), row_index, None))
            return self._text.locate_offset(offset)

        rows = self._parse_block(block, keys.values())
        return FileChunk(extract_columns(rows, keys), len(rows), locate_row, block.fraction_done)

    def _parse_block(self, block: TextBlock, keys: Collection[str]) -> JsonRows:
        line_count = block.data.count(b"\n")
        all_lines_start_objects = block.data.startswith(b"{") and block.data.count(b"\n{") == line_count - 1
        if all_lines_start_objects and (table := parse_table(block.data, line_count, keys)) is not None:
            return table
        return [self._decode_line(offset, line) for offset, line in _iter_lines(block)]

    def _decode_line(self, offset: int, line: bytes) -> dict[str, Any]:
        try:
            if isinstance(row := DECODER.decode(line.decode()), dict):
                return row
            details = ""
        except json.JSONDecodeError as error:
            details = f"{error.msg}: column {error.colno}."
        except (ValueError, RecursionError) as error:
            details = f"{error}."
        raise build_location_error(
            self._text.locate_offset(offset),
            "is not one complete JSON object. Write one object per line, "
            'as pandas does with orient="records", lines=True.',
            "invalid_json",
            details,
        )


def _iter_lines(block: TextBlock) -> Iterator[tuple[int, bytes]]:
    """Yield the non-blank lines, each with its offset in the file."""
    offset = block.offset
    for line in block.data.splitlines(keepends=True):
        if line.strip():
            yield offset, line
        offset += len(line)
