"""Parquet files."""

from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import override

import pyarrow as pa
from pyarrow import parquet

from ..arrow import is_nested
from ..column_selection import build_duplicate_column_error
from ..discovery import get_compression
from . import base
from .base import ChunkLoader, FileChunk, FileReader, create_row_locator
from .streams import build_corrupt_file_error, open_seekable

_MAGIC = b"PAR1"  # In a name such as x.parquet.gzip, the suffix usually describes the pages and not the file.
_MIN_CHUNK_ROWS = 1000


class ParquetReader(FileReader):
    def __init__(self, path: Path, name: str) -> None:
        self.name, self._path = name, path
        with self._open() as file:
            self._schema = file.schema_arrow
        self.header = self._schema.names
        self.nested_columns = {field.name for field in self._schema if is_nested(field.type)}

    @contextmanager
    def _open(self, dictionary_columns: list[str] | None = None) -> Generator[parquet.ParquetFile]:
        with (
            open_seekable(self._path, self.name, _MAGIC) as file,
            # A native file is read without the GIL and without a copy.
            nullcontext(file) if get_compression(self._path) else pa.OSFile(str(self._path)) as source,
        ):
            yield parquet.ParquetFile(
                source,
                read_dictionary=dictionary_columns,
                buffer_size=1 << 20,
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",  # Nanoseconds overflow outside the years 1677 to 2262.
            )

    @override
    def iter_chunk_loaders(self, column_indices: Collection[int]) -> Iterator[ChunkLoader]:
        names = list(dict.fromkeys(self.header[index] for index in column_indices))
        for name in names:
            if (match_count := self.header.count(name)) > 1:
                raise build_duplicate_column_error(self.name, name, [name] * match_count)
        string_columns = [name for name in names if self._schema.field(name).type in (pa.string(), pa.large_string())]
        chunk_rows = min(base.CHUNK_ROWS, max(_MIN_CHUNK_ROWS, 2 * base.MAX_CHUNK_BYTES // (8 * len(names))))
        with self._open(string_columns) as file:
            row_count, expected_row_count = 0, file.metadata.num_rows
            for batch in file.iter_batches(chunk_rows, columns=names, use_threads=False):
                columns = {index: batch.column(self.header[index]) for index in column_indices}
                locate_row = create_row_locator(f"{self.name}, row", row_count)
                row_count += batch.num_rows
                yield partial(FileChunk, columns, batch.num_rows, locate_row, row_count / max(expected_row_count, 1))
        if row_count != expected_row_count:
            raise build_corrupt_file_error(self.name, f"{row_count:,} of its {expected_row_count:,} rows were read.")
