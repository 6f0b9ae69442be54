"""Opening a set of files, and checking that they have the same columns."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from ..data.columns import Level
from ..data.options import InputOptions
from ..data.predictions import ROLES
from ..exceptions import ModelQualityError, require_extra
from .column_selection import (
    format_column_names,
    get_explicit_role_columns,
    get_role_columns,
    is_index_column,
    normalize_name,
    select_columns,
)
from .discovery import format_path, get_file_format, parse_partitions
from .readers.base import EmptyFileError, FileReader
from .readers.delimited import DelimitedReader
from .readers.text_file import TextFile
lazy from .readers.excel import ExcelReader
lazy from .readers.ipc import IpcReader
lazy from .readers.json_array import JsonArrayReader
lazy from .readers.json_lines import JsonLinesReader
lazy from .readers.parquet import ParquetReader
lazy from .readers.small_files import concatenate_small_files


class InputFile(NamedTuple):
    """A file and its selected columns, by the names that the user gave."""

    reader: FileReader
    column_indices: dict[str, int]
    partition_values: dict[str, Level]  # The columns that its directory names define.
    byte_count: int


def open_files(
    paths: list[Path],
    pattern: str,
    base_directory: Path,
    options: InputOptions,
    required_columns: Collection[str],
    read_all_features: bool,
) -> list[InputFile]:
    """Return the non-empty files. All headers are validated up front, so an error in the last file appears at once."""
    files: list[InputFile] = []
    first_names: dict[str, str] = {}
    partitions = parse_partitions(paths, base_directory / pattern)
    texts = concatenate_small_files(paths, partitions, base_directory, options) if len(paths) > 1 else {}
    for path_index in texts or range(len(paths)):
        path, partition, text = paths[path_index], partitions[path_index], texts.get(path_index)
        try:
            reader = DelimitedReader(text, options) if text else _create_reader(path, base_directory, options)
        except EmptyFileError:  # Spark and Dask write one for a partition without rows.
            if len(paths) == 1:
                raise
            continue
        is_empty_frame = get_file_format(path) in ("parquet", "ipc") and all(map(is_index_column, reader.header))
        if is_empty_frame and len(paths) > 1:
            continue
        stored_names = set(map(normalize_name, reader.header))
        header = [*reader.header, *(name for name in partition if normalize_name(name) not in stored_names)]
        names = {normalize_name(name): name for name in header if not is_index_column(name)}
        requested_columns = list(required_columns)
        if files:
            _validate_same_columns(reader.name, names, files[0].reader.name, first_names)
            # Select by the first file's names, which may differ in case from this file's.
            first_columns = [*files[0].column_indices, *files[0].partition_values]
            requested_columns += [name for name in first_columns if normalize_name(name) in names]
        else:
            first_names = names
        indices = select_columns(reader.name, header, options, requested_columns, read_all_features)
        column_indices = {name: index for name, index in indices.items() if index < len(reader.header)}
        partition_values = {name: partition[header[indices[name]]] for name in indices if name not in column_indices}
        byte_count = text.byte_count if text else path.stat().st_size
        files.append(InputFile(reader, column_indices, partition_values, byte_count))
    if not files:
        raise ModelQualityError(
            f"All {len(paths):,} files of {pattern} are empty.", code="all_files_empty", file_count=len(paths)
        )
    _drop_nested_features(files, pattern, options, required_columns)
    return files


def _create_reader(path: Path, base_directory: Path, options: InputOptions) -> FileReader:
    name = format_path(path, base_directory)
    match get_file_format(path):
        case "parquet":
            return ParquetReader(path, name)
        case "ipc":
            return IpcReader(path, name)
        case "excel":
            require_extra("files", "Reading a workbook", "python_calamine")
            return ExcelReader(path, name, options)
        case "json":
            text = TextFile(path, name, options.encoding)
            return JsonArrayReader(text) if text.first_character == b"[" else JsonLinesReader(text)
        case _:
            return DelimitedReader(TextFile(path, name, options.encoding), options)


def _validate_same_columns(
    file_name: str, names: dict[str, str], first_file_name: str, first_names: dict[str, str]
) -> None:
    """Raise unless both files have the same keys in their mapping from normalized name to name."""
    missing = [name for key, name in first_names.items() if key not in names]
    extra = [name for key, name in names.items() if key not in first_names]
    differences = {"lacks": missing, "adds": extra}
    if clauses := [f"{verb} {format_column_names(columns)}" for verb, columns in differences.items() if columns]:
        raise ModelQualityError(
            f"The columns of {file_name} differ from those of {first_file_name}: it {', and '.join(clauses)}.",
            code="column_mismatch",
            file=file_name,
            missing=missing,
            extra=extra,
        )


def _drop_nested_features(
    files: Sequence[InputFile], pattern: str, options: InputOptions, required_columns: Collection[str]
) -> None:
    """Deselect the features that contain lists or objects in any file."""
    nested_columns = {
        name
        for file in files
        for name, index in file.column_indices.items()
        if file.reader.header[index] in file.reader.nested_columns
    }
    if invalid_columns := nested_columns.intersection(required_columns):
        column = min(invalid_columns)
        raise ModelQualityError(
            f"In {pattern}, {column} contains lists or objects, not one value per row.",
            code="nested_column",
            column=column,
        )
    for name in nested_columns.difference(get_role_columns(options, *ROLES), get_explicit_role_columns(options)):
        for file in files:
            file.column_indices.pop(name, None)
