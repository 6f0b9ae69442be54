"""The reader protocol, and the functions that consume any reader."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import call
from typing import NamedTuple, Protocol

from ...exceptions import ModelQualityError
from ..arrow import RawColumn
from ..raw_batch import RowLocator

CHUNK_ROWS = 131_072
MAX_CHUNK_BYTES = 32 << 20
_THREAD_COUNT = 2  # Each thread holds a chunk in memory, and more threads would wait for the consumer.


class FileChunk(NamedTuple):
    """Consecutive rows of one file. If `row_count` is 0, `columns` may be empty."""

    columns: Mapping[int, RawColumn]  # By index in the header.
    row_count: int
    locate_row: RowLocator
    fraction_done: float


type ChunkLoader = Callable[[], FileChunk]
"""Parses one chunk. It may run in any thread."""


class FileReader(Protocol):
    """One file, whose header has been read. No file handle stays open between calls."""

    name: str
    header: Sequence[str]
    nested_columns: Collection[str]  # The columns that contain lists or objects.

    def iter_chunk_loaders(self, column_indices: Collection[int]) -> Iterator[ChunkLoader]:
        """Read the file from its start, and yield one loader per chunk."""
        ...


class EmptyFileError(ModelQualityError):
    """A file has neither columns nor rows. It is skipped if other files have rows."""

    @classmethod
    def from_name(cls, file_name: str) -> EmptyFileError:
        return cls(f"{file_name} is empty.", code="empty_file", file=file_name)


def build_location_error(location: str, problem: str, code: str, details: str = "") -> ModelQualityError:
    return ModelQualityError(f"{location} {problem}", details=details, code=code, location=location)


def create_row_locator(prefix: str, first_row_index: int) -> RowLocator:
    """Return a locator that appends the 1-based row number to `prefix`, for a chunk starting at `first_row_index`."""
    return lambda row_index: f"{prefix} {first_row_index + row_index + 1}"


def iter_chunks(reader: FileReader, column_indices: Collection[int]) -> Iterator[FileChunk]:
    """Yield the non-empty chunks, parsed in the calling thread."""
    return (chunk for load_chunk in reader.iter_chunk_loaders(column_indices) if (chunk := load_chunk()).row_count)


def run_in_threads[T](tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Yield the results of `tasks` in order, while the next ones run."""
    with ThreadPoolExecutor(_THREAD_COUNT, "modelquality") as executor:
        yield from executor.map(call, tasks, buffersize=_THREAD_COUNT)
