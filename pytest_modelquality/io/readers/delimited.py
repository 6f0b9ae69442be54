"""CSV and TSV files. Their columns are text, which `column_types` and `cells` convert."""

import codecs
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import NamedTuple, override

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ...data.arrays import MAX_EXACT_INTEGER
from ...data.options import InputOptions
from ...exceptions import ModelQualityError
from ...formatting import format_count
from ..arrow import combine_chunks, to_numeric_array
from ..column_selection import get_role_columns, normalize_name, strip_comment_prefix
from .base import ChunkLoader, EmptyFileError, FileChunk, FileReader, build_location_error
from .dialect import Dialect
from .header_row import (
    MAX_TITLE_ROWS,
    TOTAL_LABEL_PATTERN,
    RoleIndices,
    build_missing_header_error,
    build_row_error,
    find_role_indices,
    is_data_row,
    is_subtotal_label,
)
from .text_file import TextBlock, TextFile

SAMPLE_BYTES = 1 << 16
_SEPARATORS = ",;\t|"
_EMPTY_ROW_BYTES = _SEPARATORS.encode() + b' "\r\n'
_TOTAL_ROW = re.compile(rb'(?i)%b[ :"]*[%b]' % (TOTAL_LABEL_PATTERN.encode(), _SEPARATORS.encode()))
_get_dialect = cache(Dialect)


class _HeaderCandidate(NamedTuple):
    dialect: Dialect
    match: re.Match[bytes]
    cells: list[str]


class DelimitedReader(FileReader):
    def __init__(self, text: TextFile, options: InputOptions) -> None:
        self.name, self._text = text.name, text
        self._options, header = options, self._find_header(options)
        self.header, self.nested_columns = header.cells, ()
        self._dialect, self.separator = header.dialect, header.dialect.separator
        self._header_line = header.match[1]
        self.data_offset = text.start_offset + header.match.end()

    def _read_head(self) -> bytes:
        head = b""
        for block in self._text.iter_blocks(self._text.start_offset, SAMPLE_BYTES):
            head += block.data
            if len(head.splitlines()) > MAX_TITLE_ROWS and head.strip(_EMPTY_ROW_BYTES):
                break
        if not head.strip(_EMPTY_ROW_BYTES):
            raise EmptyFileError.from_name(self.name)
        return head

    def _find_header(self, options: InputOptions) -> _HeaderCandidate:
        """Return the first row that names the role columns or, for `select_columns` to reject, some of them."""
        head = self._read_head()
        rows: list[_HeaderCandidate] = []
        for row in _iter_header_candidates(head, _SEPARATORS):
            if role_indices := find_role_indices(row.cells, options):
                self._reject_data_above(row, rows, role_indices)
                return row
            rows.append(row)
        # The forms of `np.savetxt` come last, since a comment or a title may mention the role columns too.
        all_rows = [*rows, *_iter_header_candidates(head, " ")]
        for row in all_rows:
            cells = [strip_comment_prefix(row.cells[0]), *row.cells[1:]]
            if row.dialect.separator == b" ":
                cells = cells if cells[0] else cells[1:]
                next_row = next(row.dialect.iter_rows(head, row.match.end()), None)
                if next_row and len(row.dialect.split_cells(next_row[1])) != len(cells):
                    continue
            if role_indices := find_role_indices(cells, options):
                header = row._replace(cells=cells)
                self._reject_data_above(header, all_rows, role_indices)
                return header
        role_columns = set(map(normalize_name, get_role_columns(options, "y_true", "y_pred", "y_score")))
        if partial_matches := [row for row in rows if role_columns.intersection(map(normalize_name, row.cells))]:
            return max(partial_matches, key=lambda row: len(row.cells))
        raise build_missing_header_error(self.name, (row.cells for row in rows), options)

    def _reject_data_above(
        self, header: _HeaderCandidate, rows: list[_HeaderCandidate], role_indices: RoleIndices
    ) -> None:
        for row in rows:
            is_above = row.dialect is header.dialect and row.match.start() < header.match.start()
            if is_above and len(row.cells) == len(header.cells) and is_data_row(row.cells, role_indices):
                location = self._text.locate_offset(self._text.start_offset + row.match.start())
                raise build_row_error(location, "data_above_header")

    @override
    def iter_chunk_loaders(
        self,
        column_indices: Collection[int],
        block_bytes: int | None = None,
        get_float_indices: Callable[[], Collection[int]] = tuple,
    ) -> Iterator[ChunkLoader]:
        """Yield loaders of string columns.

        Args:
            get_float_indices: Called for each block. Returns the columns to parse directly as float64, which is
                faster. They stay strings in a block where one has an invalid, missing or very large value.
        """
        last_text, last_text_end = b"", 0
        has_standard_quoting = True

        def find_rows_end(offset: int, lines: bytes) -> int:
            nonlocal has_standard_quoting
            has_standard_quoting = self._dialect.has_standard_quoting(lines)
            return len(lines) if has_standard_quoting else self._find_rows_end(offset, lines)

        for block in self._text.iter_blocks(self.data_offset, block_bytes, find_rows_end):
            is_standard = has_standard_quoting or self._dialect.has_standard_quoting(block.data)
            yield partial(self._load_chunk, block, is_standard, sorted(set(column_indices)), get_float_indices())
            tail_start = max(len(block.data) - SAMPLE_BYTES, 0)
            if tail := block.data[tail_start:].rstrip(_EMPTY_ROW_BYTES):
                last_text, last_text_end = tail, block.offset + tail_start + len(tail)
        if last_text:
            self._reject_total_row(last_text, last_text_end)

    def _reject_total_row(self, last_text: bytes, offset: int) -> None:
        """Raise if the last row of `last_text` starts with a label such as "Subtotal", or a unique "Total"."""
        if match := match_total_row(last_text):
            label_count = sum(block.data.count(match[1]) for block in self._text.iter_blocks(self.data_offset))
            if label_count == 1 or is_subtotal_label(match[1].decode(), self._options):
                raise build_row_error(self._text.locate_offset(offset), "total_row")

    def _find_rows_end(self, offset: int, lines: bytes) -> int:
        end = max((row.end() for row in self._dialect.iter_rows(lines)), default=0)
        if end < len(lines) and not self._dialect.is_row_prefix(lines[end:]):
            raise build_location_error(
                self._text.locate_offset(offset + end),
                "has a quote that opens a cell but does not close at its end. "
                'Quote the whole cell, and double the quotes inside it: "a ""b"" c".',
                "malformed_quote",
            )
        return end

    def _load_chunk(
        self, block: TextBlock, has_standard_quoting: bool, column_indices: list[int], float_indices: Collection[int]
    ) -> FileChunk:
        def locate_row(row_index: int) -> str:
            offset, _ = next(islice(self._iter_normalized_rows(block), row_index, None))
            return self._text.locate_offset(offset)

        columns = self._parse_clean_block(block.data, column_indices, float_indices) if has_standard_quoting else None
        if columns is None:
            data = b"".join(row + b"\n" for _, row in self._iter_normalized_rows(block))
            columns = self._parse_columns(data, column_indices) if data else {}
        row_count = len(columns[column_indices[0]]) if columns else 0
        return FileChunk(columns, row_count, locate_row, block.fraction_done)

    def _parse_clean_block(
        self, data: bytes, column_indices: list[int], float_indices: Collection[int]
    ) -> dict[int, pa.Array] | None:
        """Parse `data` with PyArrow alone. Return None if some row needs `_iter_normalized_rows`."""
        if self._header_line in data or data.isspace():
            return None
        if float_indices:
            with suppress(pa.ArrowInvalid):
                columns = self._parse_columns(data, column_indices, float_indices)
                # The comparison is false for missing values too.
                if all(np.abs(to_numeric_array(columns[index])).max() < MAX_EXACT_INTEGER for index in float_indices):
                    return columns
        try:
            columns = self._parse_columns(data, column_indices)
        except pa.ArrowInvalid:
            return None
        if all(cells.null_count or pc.any(pc.utf8_is_space(cells)).as_py() for cells in columns.values()):
            empty_row_pattern = rb'[\r\n][ \t\v\f"%b]+[\r\n]' % re.escape(self.separator)
            if re.search(empty_row_pattern, b"\n" + data):
                return None
        return columns

    def _parse_columns(
        self, data: bytes, column_indices: list[int], float_indices: Collection[int] = ()
    ) -> dict[int, pa.Array]:
        column_types = {str(index): pa.float64() if index in float_indices else pa.string() for index in column_indices}
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(
                column_names=[str(index) for index in range(len(self.header))],
                use_threads=False,
                block_size=len(data) + 1,
            ),
            csv.ParseOptions(delimiter=self.separator.decode(), newlines_in_values=True),
            csv.ConvertOptions(
                column_types=column_types,
                include_columns=list(column_types),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        return {index: combine_chunks(table[str(index)]) for index in column_indices}

    def _iter_normalized_rows(self, block: TextBlock) -> Iterator[tuple[int, bytes]]:
        """Validate the non-empty rows, and yield each one's offset in the file and its text with standard quoting."""
        header = [cell.encode() for cell in self.header]
        for match in self._dialect.iter_rows(block.data):
            row, offset = match[1], block.offset + match.start()
            cells = self._dialect.split_cells(row)
            if not b"".join(cells).strip():
                continue
            if len(cells) != len(header):
                raise self._build_cell_count_error(offset, len(cells))
            if [cells[0].removeprefix(codecs.BOM_UTF8), *cells[1:]] == header:
                raise build_row_error(self._text.locate_offset(offset), "repeated_header")
            yield offset, self._dialect.join_cells(cells) if b'"' in row else row

    def _build_cell_count_error(self, offset: int, cell_count: int) -> ModelQualityError:
        location = self._text.locate_offset(offset)
        advice = " A cell that contains the separator needs quotes." if cell_count > len(self.header) else ""
        return ModelQualityError(
            f"{location} has {format_count(cell_count, 'cell')}, but the header has {len(self.header)}.{advice}",
            code="cell_count_mismatch",
            location=location,
            cell_count=cell_count,
            expected=len(self.header),
        )


def match_total_row(data: bytes) -> re.Match[bytes] | None:
    """Match a label such as "Total" at the start of the last non-empty row of `data`."""
    data = data.rstrip(_EMPTY_ROW_BYTES)
    return _TOTAL_ROW.match(data[max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 :].lstrip(_EMPTY_ROW_BYTES))


def _iter_header_candidates(head: bytes, separators: str) -> Iterator[_HeaderCandidate]:
    """Yield each of the first lines of `head` once per separator."""
    dialects = [_get_dialect(separator) for separator in separators]
    for line in islice(re.finditer(rb"[^\r\n]+", head), MAX_TITLE_ROWS):
        for dialect in dialects:
            if match := next(dialect.iter_rows(head, line.start()), None):
                yield _HeaderCandidate(dialect, match, [cell.decode() for cell in dialect.split_cells(match[1])])
