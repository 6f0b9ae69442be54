"""Expansion of a path or glob into files, and the format, compression and partition that each path encodes."""

import glob
import os
import re
from pathlib import Path
from typing import Literal
lazy from urllib.parse import unquote

from ..data.columns import Level
from ..exceptions import ModelQualityError
from ..formatting import format_list
from .table_formats import validate_parent_directories

type FileFormat = Literal["delimited", "parquet", "json", "ipc", "excel"]

_FORMATS_BY_SUFFIX: dict[str, FileFormat] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "delimited"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), "ipc"),
    ".xlsx": "excel",
}
_COMPRESSIONS_BY_SUFFIX = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".lz4": "lz4"}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]*")


def get_compression(path: Path) -> str | None:
    return _COMPRESSIONS_BY_SUFFIX.get(path.suffix.lower())


def get_file_format(path: Path) -> FileFormat | None:
    uncompressed_path = path.with_suffix("") if get_compression(path) else path
    return _FORMATS_BY_SUFFIX.get(uncompressed_path.suffix.lower())


def format_path(path: Path, base_directory: Path) -> str:
    """Return `path` for messages: relative to `base_directory` if it is inside it."""
    if path == base_directory:
        return "."
    return path.as_posix().removeprefix(base_directory.as_posix().removesuffix("/") + "/")


def find_files(pattern: str, base_directory: Path) -> list[Path]:
    """Return the files of a path, directory or glob in natural order: part-2 precedes part-10."""
    if "://" in pattern:
        raise ModelQualityError("Only local files are read, not URLs. Download the predictions first.", code="url_path")
    if not pattern:  # Typically an unset variable. It would match every file below `base_directory`.
        raise ModelQualityError("The path of the predictions is empty.", code="empty_path")
    matches = [base_directory / pattern]
    if not os.path.exists(matches[0]):
        matches = [base_directory / match for match in glob.glob(pattern, root_dir=base_directory, recursive=True)]
    paths = sorted({path for match in matches for path in _list_files(match, base_directory)}, key=_get_natural_key)
    if not paths:
        is_single_path = not matches and not re.search(r"[*?[]", pattern)
        raise ModelQualityError(
            f"{pattern} is missing." if is_single_path else f"No file matches {pattern}.",
            details=f"Looked in {base_directory.absolute()}.",
            code="file_not_found",
            pattern=pattern,
        )
    validate_parent_directories(paths, lambda directory: format_path(directory, base_directory.absolute()))
    for path in paths:
        if get_file_format(path) is None:
            file_name = format_path(path, base_directory)
            raise ModelQualityError(
                f"{file_name} is not of a known format. "
                f"The supported suffixes are {format_list(_FORMATS_BY_SUFFIX, len(_FORMATS_BY_SUFFIX))}, "
                f"followed by {format_list(_COMPRESSIONS_BY_SUFFIX, conjunction='or')} if compressed.",
                code="unknown_file_format",
                file=file_name,
            )
    return paths


def _list_files(path: Path, base_directory: Path) -> list[Path]:
    """Return the data files at or below `path`."""
    if not path.is_dir():
        is_marker = path.name.startswith("_") and get_file_format(path) is None  # Such as Spark's _SUCCESS.
        is_excel_lock = path.name.startswith("~$")
        return [] if is_marker or is_excel_lock else [path]
    try:
        entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
    except OSError as error:
        raise build_os_error(format_path(path, base_directory), error) from None
    return [file_path for entry in entries for file_path in _list_files(entry, base_directory)]


def build_os_error(file_name: str, error: OSError) -> ModelQualityError:
    return ModelQualityError(f"{file_name} cannot be read: {error.strerror}.", code="unreadable_file", file=file_name)


def _get_natural_key(path: Path) -> tuple[list[str | int], Path]:
    tokens = re.split(r"([0-9]+)", str(path))  # Digits are at the odd indices.
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)], path


def parse_partitions(paths: list[Path], pattern: Path) -> list[dict[str, Level]]:
    """Return each file's Hive partition values, such as region=north, apart from those that are part of `pattern`."""
    partitions: list[dict[str, str]] = []
    for path in paths:
        pairs = [part.split("=", 1) for part in path.parent.parts if "=" in part and part not in pattern.parts]
        partitions.append(
            {unquote(name): "" if value == _NULL_PARTITION else unquote(value) for name, value in pairs if name}
        )
    text_columns = {
        name
        for partition in partitions
        for name, value in partition.items()
        if value and not _CANONICAL_INTEGER.fullmatch(value)
    }

    def parse_value(name: str, value: str) -> Level:
        if not value:
            return None
        return value if name in text_columns else int(value)

    return [{name: parse_value(name, value) for name, value in partition.items()} for partition in partitions]
