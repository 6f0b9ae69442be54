"""One batch of a larger input, before validation."""

from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..data.arrays import InvalidRowsError

type RowLocator = Callable[[int], str]
"""Maps a row index to its location in the input, such as "scores.csv, line 12"."""


class FileSource(NamedTuple):
    pattern: str
    base_directory: Path


class ColumnTable:
    """Columns by name. In a plain mapping, the keys `classes` and `features` would have a special meaning."""

    def __init__(self, columns: Mapping[str, object]) -> None:
        self.columns = columns

    def __getitem__(self, name: str) -> object:
        return self.columns[name]


class RawBatch(NamedTuple):
    data: object  # Any input that `read_batch` accepts.
    locate_row: RowLocator | None = None
    fraction_done: float | None = None  # The fraction of the whole input that is read after this batch, if known.
    name: str = ""  # Such as "batch 3", for error messages.


@contextmanager
def locate_invalid_rows(locate_row: RowLocator) -> Generator[None]:
    """Replace the row indices in an `InvalidRowsError` with their locations."""
    try:
        yield
    except InvalidRowsError as error:
        raise error.with_locations(locate_row) from None
