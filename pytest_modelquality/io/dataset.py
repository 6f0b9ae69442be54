"""Conversion of a set of files, in any formats, to one stream of batches."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..data.arrays import reject_rows
from ..data.columns import from_levels
from ..data.date_parts import add_source_columns
from ..data.options import InputOptions
from ..exceptions import ModelQualityError
from ..formatting import format_count
from .arrow import RawColumn, convert_typed_column, to_numeric_array
from .cells import convert_numeric_role
from .column_selection import LABEL_ROLES, NUMERIC_ROLES, get_explicit_role_columns, get_role_columns
from .column_types import ColumnTypeResolver
from .date_order import DateOrderResolver
from .decimals import StyleResolver
from .file_set import InputFile
from .raw_batch import ColumnTable, RawBatch, locate_invalid_rows
from .readers.base import ChunkLoader, FileChunk, iter_chunks, run_in_threads
from .readers.delimited import DelimitedReader
from .readers.streams import translate_read_errors
from .task_inference import is_classification


class _ConvertedChunk(NamedTuple):
    file_index: int
    chunk: FileChunk
    columns: dict[str, object]  # None for a text column whose type is not inferred yet.


class FileDataset:
    def __init__(
        self,
        files: Sequence[InputFile],
        pattern: str,
        options: InputOptions,
        required_columns: Collection[str],
        filter_columns: Collection[str],
        is_optimistic: bool,
    ) -> None:
        self._files, self._pattern, self._options = files, pattern, options
        self._byte_offsets = list(accumulate((file.byte_count for file in files), initial=0))
        self._role_columns = get_role_columns(options, *LABEL_ROLES, *NUMERIC_ROLES)
        label_columns = get_role_columns(options, *LABEL_ROLES) if is_classification(files, options) else []
        self._numeric_columns = [name for name in self._role_columns if name not in label_columns]
        delimited = {file.reader: file.column_indices for file in files if isinstance(file.reader, DelimitedReader)}
        self._styles = StyleResolver(delimited, self._numeric_columns, options.decimal)
        self._column_types = ColumnTypeResolver(
            delimited,
            self._styles,
            required_columns=[*required_columns, *label_columns],
            id_columns=[*get_role_columns(options, "row_id"), *get_explicit_role_columns(options)],
            strict_columns=[*label_columns, *get_role_columns(options, *add_source_columns(filter_columns))],
            is_optimistic=is_optimistic,
        )
        self._column_types.infer_label_types(label_columns, options.classes is not None)
        self._date_order = DateOrderResolver(self._iter_column_chunks)

    def iter_batches(self) -> Iterator[RawBatch]:
        is_empty = True
        for converted in run_in_threads(self._iter_conversion_tasks()):
            if converted.chunk.row_count:
                is_empty = False
                yield self._build_batch(converted)
        if is_empty:
            raise ModelQualityError(f"{self._pattern} has columns but no rows.", code="no_rows")

    def _iter_column_chunks(self, name: str) -> Iterator[RawColumn]:
        for file in self._files:
            if name in file.partition_values:
                yield [file.partition_values[name]]
            elif (index := file.column_indices.get(name)) is not None:
                yield from (chunk.columns[index] for chunk in iter_chunks(file.reader, [index]))

    def _iter_conversion_tasks(self) -> Iterator[Callable[[], _ConvertedChunk]]:
        for file_index, file in enumerate(self._files):
            reader, indices = file.reader, file.column_indices
            if isinstance(reader, DelimitedReader):
                get_float_indices = partial(self._get_float_indices, reader, indices)
                loaders = reader.iter_chunk_loaders(indices.values(), get_float_indices=get_float_indices)
            else:
                loaders = reader.iter_chunk_loaders(indices.values())
            yield from (partial(self._convert_chunk, file_index, loader) for loader in loaders)

    def _get_float_indices(self, reader: DelimitedReader, indices: dict[str, int]) -> set[int]:
        """Return the columns that PyArrow may parse as floats: none until the file's decimal separator is known."""
        if not self._styles.is_known_point_style(reader):
            return set()
        return set(indices.values()) - {index for name, index in indices.items() if name not in self._numeric_columns}

    def _convert_chunk(self, file_index: int, load_chunk: ChunkLoader) -> _ConvertedChunk:
        """Parse and convert a chunk. This runs in a worker thread."""
        file, chunk = self._files[file_index], load_chunk()
        with locate_invalid_rows(chunk.locate_row), translate_read_errors(file.reader.name):
            columns = {name: self._convert_column(file, name, chunk) for name in file.column_indices if chunk.row_count}
        return _ConvertedChunk(file_index, chunk, columns)

    def _convert_column(self, file: InputFile, name: str, chunk: FileChunk) -> object:
        reader, is_numeric = file.reader, name in self._numeric_columns
        if not isinstance(reader, DelimitedReader):
            column = convert_typed_column(chunk.columns[file.column_indices[name]], is_numeric)
            if is_numeric and isinstance(column, list):
                _validate_row_shapes(name, column)
            return column
        cells: pa.Array = chunk.columns[file.column_indices[name]]
        if not is_numeric:
            return self._column_types.convert_column(reader, name, cells)
        if isinstance(cells, pa.DoubleArray):
            return to_numeric_array(cells)
        is_inferred_target = self._options.task is None and name in get_role_columns(self._options, "y_true")
        hint = "For class names, set `task: classification`." if is_inferred_target else ""
        return convert_numeric_role(name, cells, partial(self._styles.resolve_style, reader, name), hint)

    def _build_batch(self, converted: _ConvertedChunk) -> RawBatch:
        file_index, chunk, columns = converted
        file = self._files[file_index]
        pending_columns = [name for name, column in columns.items() if column is None]
        self._column_types.infer_types(pending_columns)
        for name in pending_columns:
            columns[name] = self._convert_column(file, name, chunk)
        for name, value in file.partition_values.items():
            if name in self._numeric_columns:
                columns[name] = [value] * chunk.row_count
            else:
                columns[name] = from_levels(np.zeros(chunk.row_count, np.intp), [value])
        if self._options.date_format is None:
            for name in columns.keys() - self._role_columns:
                columns[name] = self._date_order.attach_date_formats(name, columns[name])
        bytes_done = self._byte_offsets[file_index] + chunk.fraction_done * file.byte_count
        return RawBatch(ColumnTable(columns), chunk.locate_row, bytes_done / self._byte_offsets[-1], file.reader.name)


def _validate_row_shapes(name: str, rows: list[Any]) -> None:
    """Raise unless the rows of a numeric role are all scalars, or all lists of one length."""
    if len(rows) == 1 and isinstance(rows[0], dict):  # The default layout of `DataFrame.to_json`.
        hint = 'Write one object per row, as pandas does with orient="records".'
        values = np.fromiter(rows, object)
        reject_rows(name, values, np.ones(1, bool), "an object and not a number", hint, code="column_oriented_json")
    lengths = np.array([len(row) if isinstance(row, list) else -1 for row in rows])
    modal_length = int(np.bincount(lengths + 1).argmax()) - 1
    if (invalid_mask := lengths != modal_length).any():
        problem = "a list and not a number"
        if modal_length >= 0:
            problem = f"not a list of {format_count(modal_length, 'number')}"
        reject_rows(name, np.fromiter(rows, object), invalid_mask, problem, code="ragged_rows")
