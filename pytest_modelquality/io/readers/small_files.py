"""Reading of many small delimited files as one text, which saves the fixed cost of each file."""

import io
import re
from bisect import bisect_right
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, override

from ...data.options import InputOptions
from ...exceptions import ModelQualityError
from ..discovery import format_path, get_compression, get_file_format
from .delimited import DelimitedReader, match_total_row
from .streams import translate_read_errors
from .text_file import TextFile

_MAX_FILE_BYTES = 1 << 18
_MAX_GROUP_BYTES = 1 << 21
_SIMPLE_QUOTING = re.compile(rb'(?:[^"]++|"[^",;|\t\r\n]*+")*+')  # No quoted cell spans cells or lines.
_POINT_AS_THOUSANDS_SEPARATOR = re.compile(rb"\.[0-9]{3}[^0-9,;|\t\r\n]{1,3}[0-9]{3}")


class ConcatenatedTextFile(TextFile):
    """UTF-8 files that all start with `header`, as one text that has it once."""

    def __init__(self, paths: Sequence[Path], base_directory: Path, header: bytes) -> None:
        self._paths, self._header = paths, header
        self._names = [format_path(path, base_directory) for path in paths]
        super().__init__(paths[0], self._names[0], "utf-8")

    def _read_rows(self) -> list[bytes]:
        parts = []
        for path, name in zip(self._paths, self._names, strict=True):
            with translate_read_errors(name):
                parts.append(path.read_bytes()[len(self._header) :].removesuffix(b"\n") + b"\n")
        return parts

    @override
    @contextmanager
    def _open(self) -> Generator[tuple[BinaryIO, BinaryIO]]:
        stream = io.BytesIO(b"".join([self._header, *self._read_rows()]))
        yield stream, stream

    @override
    def locate_offset(self, offset: int) -> str:
        start_offsets = list(accumulate(map(len, self._read_rows()[:-1]), initial=len(self._header)))
        index = max(bisect_right(start_offsets, offset) - 1, 0)
        file = TextFile(self._paths[index], self._names[index], "utf-8")
        return file.locate_offset(offset - start_offsets[index] + len(self._header))


def concatenate_small_files(
    paths: Sequence[Path], partitions: Sequence[object], base_directory: Path, options: InputOptions
) -> dict[int, TextFile]:
    """Return a text for each run of files with equal `partitions`, by the index of its first file.

    The result is empty unless all files are small, have the same header, and mean the same when concatenated.
    """
    if options.encoding != "utf-8" or any(
        get_file_format(path) != "delimited" or get_compression(path) for path in paths
    ):
        return {}
    groups: dict[int, list[Path]] = {}
    header, separator, start_index, group_bytes = b"", b"", 0, 0
    for index, path in enumerate(paths):
        try:
            with path.open("rb") as file:
                data = file.read(_MAX_FILE_BYTES)
            if not data:
                continue
            if not header:
                reader = DelimitedReader(TextFile(path, path.name, "utf-8"), options)
                header, separator = data[: reader.data_offset], reader.separator
        except OSError, ModelQualityError:  # Reading the file by itself reports it.
            return {}
        if len(data) == _MAX_FILE_BYTES or not _is_concatenable(data, header, separator):
            return {}
        if not groups or group_bytes > _MAX_GROUP_BYTES or partitions[index] != partitions[start_index]:
            start_index, group_bytes = index, 0
        groups.setdefault(start_index, []).append(path)
        group_bytes += len(data)
    return {index: ConcatenatedTextFile(group, base_directory, header) for index, group in groups.items()}


def _is_concatenable(data: bytes, header: bytes, separator: bytes) -> bool:
    """Return whether no rule that applies per file concerns `data`: its number style, its last row, an open quote."""
    rows = data[len(header) :]
    return (
        header.endswith(b"\n")
        and data.startswith(header)
        and (separator == b"," or b"," not in rows)
        and _SIMPLE_QUOTING.fullmatch(rows) is not None
        and not _POINT_AS_THOUSANDS_SEPARATOR.search(rows)
        and not match_total_row(rows)
    )
