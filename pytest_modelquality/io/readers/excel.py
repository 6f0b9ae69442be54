"""Excel workbooks. The one worksheet that has the role columns is held in memory."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import batched, product
from pathlib import Path
from typing import Any, NamedTuple, override

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum

from ...data.arrays import MAX_EXACT_INTEGER
from ...data.options import InputOptions
from ...data.predictions import ROLES
from ...exceptions import ModelQualityError
from ...formatting import format_list
from ..column_selection import LABEL_ROLES, get_role_columns, normalize_name
from . import base
from .base import ChunkLoader, EmptyFileError, FileChunk, FileReader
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
from .streams import build_corrupt_file_error, open_seekable


class _Worksheet(NamedTuple):
    sheet: CalamineSheet
    title_rows: list[list[str]]
    header: list[str]
    role_indices: RoleIndices


class ExcelReader(FileReader):
    def __init__(self, path: Path, name: str, options: InputOptions) -> None:
        worksheet = _find_worksheet(path, name, options)
        self.name, self.header, self.nested_columns = name, worksheet.header, ()
        self._options, self._sheet_name = options, worksheet.sheet.name
        self._rows_by_index = _read_rows(worksheet.sheet, len(worksheet.title_rows) + 1)
        self._validate_rows(worksheet)
        if options.task not in ("regression", "ranking"):
            self._convert_mixed_labels(worksheet.role_indices)

    def _validate_rows(self, worksheet: _Worksheet) -> None:
        for row_index, cells in enumerate(worksheet.title_rows):
            if is_data_row(cells, worksheet.role_indices):
                raise build_row_error(self._locate_row(row_index), "data_above_header")
        header_values = [cell or None for cell in self.header]
        for row_index, row in self._rows_by_index.items():
            if row == header_values:
                raise build_row_error(self._locate_row(row_index), "repeated_header")
        if _has_total_row(list(self._rows_by_index.values()), worksheet.role_indices, self._options):
            raise build_row_error(self._locate_row(max(self._rows_by_index)), "total_row")
        rows = self._rows_by_index.values()
        if rows and all(row[index] == 0 for row, index in product(rows, worksheet.role_indices)):
            raise ModelQualityError(
                f"Every target and prediction in {self.name} is 0, as for formulas that were never calculated. "
                "Open and save it in a spreadsheet program or, if the values are right, save it as CSV.",
                code="uncalculated_formulas",
                file=self.name,
            )

    def _find_column_indices(self, *roles: str) -> list[int]:
        names = set(map(normalize_name, get_role_columns(self._options, *roles)))
        return [index for index, name in enumerate(self.header) if normalize_name(name) in names]

    def _convert_mixed_labels(self, role_indices: RoleIndices) -> None:
        """Convert integer labels to text if targets and predictions share a word: Excel stores 101 as a number."""
        rows = self._rows_by_index.values()
        targets, outputs = ({row[index] for row in rows if type(row[index]) is str} for index in role_indices)
        label_indices = self._find_column_indices(*LABEL_ROLES)
        if targets & outputs and not any(type(row[index]) is float for row, index in product(rows, label_indices)):
            for row, index in product(rows, label_indices):
                if type(row[index]) is int:
                    row[index] = str(row[index])

    def _locate_row(self, row_index: int) -> str:
        return f"{self.name}, sheet {self._sheet_name!r}, row {row_index + 1}"

    @override
    def iter_chunk_loaders(self, column_indices: Collection[int]) -> Iterator[ChunkLoader]:
        row_count = 0
        for row_indices in batched(self._rows_by_index, base.CHUNK_ROWS, strict=False):
            row_count += len(row_indices)
            yield partial(self._load_chunk, row_indices, column_indices, row_count / len(self._rows_by_index))

    def _load_chunk(
        self, row_indices: Sequence[int], column_indices: Collection[int], fraction_done: float
    ) -> FileChunk:
        def locate_row(offset: int) -> str:
            return self._locate_row(row_indices[offset])

        rows = [self._rows_by_index[row_index] for row_index in row_indices]
        columns = {index: [row[index] for row in rows] for index in column_indices}
        role_column_indices = self._find_column_indices(*ROLES, *self._options.columns)
        for index, values in columns.items():
            for offset, value in enumerate(values):
                if isinstance(value, CellError):
                    if index in role_column_indices:
                        raise ModelQualityError(
                            f"{locate_row(offset)} has {value.value} in {self.header[index]}.",
                            code="error_cell",
                            location=locate_row(offset),
                            column=self.header[index],
                            value=value.value,
                        )
                    values[offset] = None
        return FileChunk(columns, len(rows), locate_row, fraction_done)


def _load_sheets(path: Path, name: str) -> Iterator[CalamineSheet]:
    try:
        with open_seekable(path, name) as file:
            workbook = CalamineWorkbook.from_filelike(file)
            for metadata in workbook.sheets_metadata:
                if metadata.typ == SheetTypeEnum.WorkSheet:
                    yield workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
    except PasswordError:
        raise ModelQualityError(
            f"{name} is encrypted. Save it without a password.", code="encrypted_file", file=name
        ) from None
    except CalamineError as error:
        raise build_corrupt_file_error(name, str(error)) from None


def _find_worksheet(path: Path, name: str, options: InputOptions) -> _Worksheet:
    """Return the only worksheet whose header names the role columns."""
    matches: list[_Worksheet] = []
    all_rows: list[list[str]] = []
    for sheet in _load_sheets(path, name):
        rows = [[str(cell).strip() for cell in row] for row in sheet.to_python(False, MAX_TITLE_ROWS)]
        all_rows += rows
        for row_index, row in enumerate(rows):
            if role_indices := find_role_indices(row, options):
                matches.append(_Worksheet(sheet, rows[:row_index], row, role_indices))
                break
    if len(matches) > 1:
        sheet_names = [match.sheet.name for match in matches]
        raise ModelQualityError(
            f"{name} has predictions in the sheets {format_list(map(repr, sheet_names))}. Save each as its own file.",
            code="multiple_sheets",
            sheets=sheet_names,
        )
    if matches:
        return matches[0]
    if not any(map(any, all_rows)):
        raise EmptyFileError.from_name(name)
    raise build_missing_header_error(name, all_rows, options)


def _read_rows(sheet: CalamineSheet, start: int) -> dict[int, list[Any]]:
    """Return the non-empty rows from index `start` on, by their index in the sheet."""
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [list(map(_normalize_value, row)) for row in cells]
    populated_indices = [index for index in range(start, len(rows)) if any(cell is not None for cell in rows[index])]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:  # Only the first cell of a range stores its value.
        if start <= top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return {index: rows[index] for index in populated_indices}


def _normalize_value(value: object) -> object:
    if isinstance(value, str):
        return value.strip() or None
    # Excel stores integers as floats.
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < MAX_EXACT_INTEGER else value


def _has_total_row(rows: list[list[Any]], role_indices: RoleIndices, options: InputOptions) -> bool:
    """Return whether the last row has a label such as "Subtotal" or a unique "Total", or sums beside empty cells."""
    if len(rows) < 2:
        return False
    *body, last_row = rows
    label = next(cell for cell in last_row if cell is not None)
    if isinstance(label, str) and re.fullmatch(rf"(?i){TOTAL_LABEL_PATTERN}[ :]*", label):
        return is_subtotal_label(label, options) or not any(label in row for row in body)
    columns = [[row[index] for row in rows] for index in role_indices]
    return (
        len(body) > 2
        and any(cell is None and all(row[index] is not None for row in body) for index, cell in enumerate(last_row))
        and all(type(value) in (int, float) for column in columns for value in column)
        and all(abs(column[-1]) > 1 and math.isclose(column[-1], sum(column[:-1])) for column in columns)
    )
