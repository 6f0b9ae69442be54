"""Arrow IPC files (Feather) and streams."""

import io
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import override

import pyarrow as pa
from pyarrow import ipc

from ..arrow import is_nested
from . import base
from .base import ChunkLoader, FileChunk, FileReader, create_row_locator
from .streams import open_seekable

_FILE_MAGIC = b"ARROW1"


class IpcReader(FileReader):
    def __init__(self, path: Path, name: str) -> None:
        self.name, self._path = name, path
        with self._open_batches([]) as (schema, _):
            self.header = schema.names
            self.nested_columns = {field.name for field in schema if is_nested(field.type)}

    @contextmanager
    def _open_batches(
        self, column_indices: list[int]
    ) -> Generator[tuple[pa.Schema, Iterator[tuple[pa.RecordBatch, float]]]]:
        """Yield the schema and an iterator of record batches, each with the fraction of the file read so far."""
        with open_seekable(self._path, self.name) as file:
            is_file_format = file.read(len(_FILE_MAGIC)) == _FILE_MAGIC
            byte_count = file.seek(0, io.SEEK_END)
            file.seek(0)
            options = ipc.IpcReadOptions(included_fields=column_indices, use_threads=False)
            if is_file_format:
                reader = ipc.open_file(file, options=options)
                count = reader.num_record_batches
                yield reader.schema, ((reader.get_batch(index), (index + 1) / count) for index in range(count))
            else:
                reader = ipc.open_stream(file, options=options)
                yield reader.schema, ((batch, file.tell() / byte_count) for batch in reader)

    @override
    def iter_chunk_loaders(self, column_indices: Collection[int]) -> Iterator[ChunkLoader]:
        sorted_indices, row_count = sorted(set(column_indices)), 0
        with self._open_batches(sorted_indices) as (_, batches):
            for batch, fraction_done in batches:
                batch.validate(full=True)  # The reader does not check offsets against the buffers.
                for offset in range(0, batch.num_rows, base.CHUNK_ROWS):
                    chunk = batch.slice(offset, base.CHUNK_ROWS)
                    columns = dict(zip(sorted_indices, map(_convert_views, chunk.columns), strict=True))
                    locate_row = create_row_locator(f"{self.name}, row", row_count)
                    yield partial(FileChunk, columns, chunk.num_rows, locate_row, fraction_done)
                    row_count += chunk.num_rows


def _convert_views(array: pa.Array) -> pa.Array:
    """Cast the string views that Polars writes, which several Arrow kernels do not support."""
    if pa.types.is_dictionary(array.type) and pa.types.is_string_view(array.type.value_type):
        return array.cast(pa.dictionary(pa.int64(), pa.large_string()))
    return array.cast(pa.large_string()) if pa.types.is_string_view(array.type) else array
