"""The entry point for reading predictions from files. It can be imported without the `files` extra."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from ..data.options import InputOptions
from ..exceptions import ModelQualityError, require_extra
from .discovery import find_files
from .raw_batch import RawBatch
lazy from .dataset import FileDataset
lazy from .file_set import open_files

__all__ = ["find_files", "read_files", "read_with_retry"]


def read_files(
    pattern: str,
    base_directory: Path,
    options: InputOptions,
    required_columns: Collection[str],
    read_all_features: bool,
    filter_columns: Collection[str],
    is_optimistic: bool = False,
) -> Iterator[RawBatch]:
    """Return the rows of a path, directory or glob in batches.

    Args:
        required_columns: The feature columns that must exist. The role columns are always read.
        read_all_features: Whether to read all other columns too.
        filter_columns: The columns that `where` conditions use. Their type is inferred before the first batch.
        is_optimistic: Whether to infer the types of numeric text columns from their first rows. See `read_with_retry`.
    """
    paths = find_files(pattern, base_directory)
    require_extra("files", "Reading a file", "pyarrow")
    files = open_files(paths, pattern, base_directory, options, required_columns, read_all_features)
    return FileDataset(files, pattern, options, required_columns, filter_columns, is_optimistic).iter_batches()


def read_with_retry[T](read: Callable[[bool], T]) -> T:
    """Return `read(is_optimistic)`. An optimistic read may fail because of a wrong type, so an exact one follows."""
    with suppress(ModelQualityError):
        return read(True)
    return read(False)
