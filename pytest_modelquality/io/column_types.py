"""Inference of whether each column of delimited text contains numbers, booleans or text.

A single cell anywhere can change the type, so exact inference is a separate pass over the files. Otherwise 1.50 could
be a number in one chunk and text in the next, and results would depend on the chunk boundaries. An optimistic read
saves that pass for columns that start with numbers, and raises if a later cell contradicts their type.
"""

from collections.abc import Callable, Collection
from functools import partial
from itertools import islice

import pyarrow as pa

from ..data.columns import Column
from ..exceptions import ModelQualityError
from .cells import (
    CellType,
    ColumnType,
    convert_canonical_integers,
    convert_cells,
    find_cell_types,
    find_type_mismatches,
    infer_column_type,
    reject_ambiguous_numbers,
    reject_cells,
)
from .decimals import DelimitedFiles, StyleResolver
from .raw_batch import locate_invalid_rows
from .readers.base import ChunkLoader, iter_chunks, run_in_threads
from .readers.delimited import SAMPLE_BYTES, DelimitedReader

_TEXT_CELL_TYPES = frozenset({CellType.WORD, CellType.IDENTIFIER})  # One such cell makes a column text.


class ColumnTypeResolver:
    def __init__(
        self,
        files: DelimitedFiles,
        styles: StyleResolver,
        required_columns: Collection[str],
        id_columns: Collection[str],
        strict_columns: Collection[str],
        is_optimistic: bool,
    ) -> None:
        """Create a resolver that has inferred no type yet.

        Args:
            required_columns: Columns in which an ambiguous number is an error. Others become text.
            strict_columns: Columns for which it matters from the first chunk on whether 7 is a number or text.
        """
        self._files, self._styles = files, styles
        self._required_columns, self._id_columns, self._strict_columns = required_columns, id_columns, strict_columns
        self._is_optimistic = is_optimistic
        self._column_types: dict[str, ColumnType] = {}
        self._assumed_cell_types: dict[str, set[CellType]] = {}  # Of the columns whose type rests on a sample.

    def convert_column(self, reader: DelimitedReader, name: str, cells: pa.StringArray) -> Column | None:
        """Return `cells` as a column, or None if `infer_types` must run first."""
        column_type = self._column_types.get(name)
        # Canonical integers need no inference: if a later chunk is text, formatting restores their text.
        is_integer_allowed = column_type is ColumnType.INTEGER or name not in self._strict_columns
        if is_integer_allowed and (integers := convert_canonical_integers(cells)) is not None:
            return integers
        if column_type is None:
            return None
        get_style = partial(self._styles.resolve_style, reader, name)
        if column_type is not ColumnType.TEXT and (assumed_types := self._assumed_cell_types.get(name)):
            cell_types = assumed_types | find_cell_types(cells, get_style)
            if self._select_type(name, cell_types) is not column_type:
                raise ModelQualityError(f"The type of {name} changes after its first rows.", code="column_type_changed")
        return convert_cells(cells, column_type, get_style)

    def infer_types(self, names: Collection[str]) -> dict[str, set[CellType]]:
        """Infer the type of those of `names` that have none yet, and return their cell types."""
        cell_types_by_name = self._sample_cell_types([name for name in names if name not in self._column_types])
        for name, cell_types in cell_types_by_name.items() if self._is_optimistic else ():
            # Other integer columns need inference only after a chunk that is not canonical, so they often change.
            is_strict_integer = (
                self._select_type(name, cell_types) is ColumnType.INTEGER and name in self._strict_columns
            )
            if is_strict_integer or self._select_type(name, cell_types) is ColumnType.FLOAT:
                self._assumed_cell_types[name] = cell_types
        self._scan_cell_types(
            {name: types for name, types in cell_types_by_name.items() if name not in self._assumed_cell_types}
        )
        for name, cell_types in cell_types_by_name.items():
            is_numeric = cell_types.isdisjoint({*_TEXT_CELL_TYPES, CellType.BOOLEAN})
            if name in self._required_columns and is_numeric and CellType.AMBIGUOUS in cell_types:
                self._validate_column(name, self._reject_ambiguous_numbers)
            self._column_types[name] = self._select_type(name, cell_types)
        return cell_types_by_name

    def _select_type(self, name: str, cell_types: set[CellType]) -> ColumnType:
        is_dotted_id = name in self._id_columns and CellType.FLOAT in cell_types  # 1.1 and 1.10 are distinct ids.
        return ColumnType.TEXT if is_dotted_id else infer_column_type(cell_types)

    def infer_label_types(self, names: Collection[str], has_declared_classes: bool) -> None:
        """Infer the types of the label columns, which are either all text or none."""
        populated = [name for name, cell_types in self.infer_types(names).items() if cell_types - {CellType.MISSING}]
        text_columns = [name for name in populated if self._column_types[name] is ColumnType.TEXT]
        other_columns = [name for name in populated if name not in text_columns]
        if other_columns and not has_declared_classes:
            for name in text_columns:
                self._validate_column(name, partial(self._reject_text_labels, other_columns[0]))
        if text_columns:
            self._column_types |= dict.fromkeys(populated, ColumnType.TEXT)

    def _sample_cell_types(self, names: Collection[str]) -> dict[str, set[CellType]]:
        """Return the cell types in the first rows of those of `names` that a delimited file has."""
        cell_types: dict[str, set[CellType]] = {}
        for reader, indices in self._files.items() if names else ():
            if new_names := [name for name in names if name in indices and name not in cell_types]:
                cell_types |= {name: set() for name in new_names}
                for loader in islice(reader.iter_chunk_loaders([indices[name] for name in new_names], SAMPLE_BYTES), 1):
                    cell_types |= self._scan_chunk(reader, new_names, loader)
        return cell_types

    def _scan_cell_types(self, cell_types: dict[str, set[CellType]]) -> None:
        """Add the types of all cells to the sets in `cell_types`. A column's scan stops once it is known to be text."""

        def list_undecided(reader: DelimitedReader) -> list[str]:
            return [
                name for name in self._files[reader] if name in cell_types and not cell_types[name] & _TEXT_CELL_TYPES
            ]

        for reader, indices in self._files.items() if cell_types else ():
            if not (undecided := list_undecided(reader)):
                continue
            loaders = reader.iter_chunk_loaders([indices[name] for name in undecided])
            tasks = (partial(self._scan_chunk, reader, list_undecided(reader), loader) for loader in loaders)
            for chunk_cell_types in run_in_threads(tasks):
                for name, new_cell_types in chunk_cell_types.items():
                    cell_types[name] |= new_cell_types
                if not list_undecided(reader):
                    break

    def _scan_chunk(
        self, reader: DelimitedReader, names: list[str], load_chunk: ChunkLoader
    ) -> dict[str, set[CellType]]:
        chunk, indices = load_chunk(), self._files[reader]
        return {
            name: find_cell_types(chunk.columns[indices[name]], partial(self._styles.resolve_style, reader, name))
            for name in names
            if chunk.row_count
        }

    def _validate_column(self, name: str, validate: Callable[[DelimitedReader, str, pa.StringArray], None]) -> None:
        """Call `validate` on each chunk of a column, and add the file location to its error."""
        for reader, indices in self._files.items():
            for chunk in iter_chunks(reader, [indices[name]]):
                with locate_invalid_rows(chunk.locate_row):
                    validate(reader, name, chunk.columns[indices[name]])

    def _reject_ambiguous_numbers(self, reader: DelimitedReader, name: str, cells: pa.StringArray) -> None:
        reject_ambiguous_numbers(name, cells, partial(self._styles.resolve_style, reader, name))

    def _reject_text_labels(self, other_column: str, _: DelimitedReader, name: str, cells: pa.StringArray) -> None:
        expected_type = self._column_types[other_column]
        if (invalid_mask := find_type_mismatches(cells, expected_type)).any():
            noun = "booleans" if expected_type is ColumnType.BOOLEAN else "numbers"
            hint = f"{other_column} contains only {noun}. If these are class names, list the classes under `classes`."
            reject_cells(name, cells, invalid_mask, "text", hint, "label_type_mismatch")
