"""Binary streams over files that may be compressed or damaged."""

import io
import lzma
import zlib
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO, cast
lazy import gzip
lazy import shutil
lazy import tempfile

import pyarrow as pa

from ...exceptions import ModelQualityError
from ..discovery import build_os_error, get_compression

_READ_ERRORS = (OSError, EOFError, OverflowError, UnicodeDecodeError, lzma.LZMAError, zlib.error, pa.ArrowException)


@contextmanager
def translate_read_errors(file_name: str) -> Generator[None]:
    """Convert the exceptions that libraries raise for a damaged file to an error that names the file."""
    try:
        yield
    except _READ_ERRORS as error:
        if isinstance(error, OSError) and error.strerror and error.filename:
            raise build_os_error(file_name, error) from None
        raise build_corrupt_file_error(file_name, str(error)) from None


def build_corrupt_file_error(file_name: str, details: str) -> ModelQualityError:
    return ModelQualityError(
        f"{file_name} cannot be read: it is truncated, damaged, or not in the format of its suffix.",
        details=details,
        code="corrupt_file",
        file=file_name,
    )


def open_decompressed(file: io.BufferedReader, path: Path) -> BinaryIO:
    """Wrap `file` in the decompressor that the suffix of `path` names, if any."""
    match get_compression(path):
        case None:
            return file
        case "gzip":
            return cast(BinaryIO, gzip.open(file))
        case "xz":
            return cast(BinaryIO, lzma.open(file))
        case compression:
            return io.BufferedReader(pa.CompressedInputStream(file, compression))


@contextmanager
def open_seekable(path: Path, file_name: str, magic: bytes | None = None) -> Generator[IO[bytes]]:
    """Open the uncompressed content of `path` for random access, through a temporary file if necessary.

    A file that starts with `magic` is not compressed, whatever its suffix.
    """
    with translate_read_errors(file_name), path.open("rb") as file:
        if get_compression(path) is None or (magic and file.peek(len(magic)).startswith(magic)):
            yield file
        else:
            with tempfile.TemporaryFile() as temporary_file:
                shutil.copyfileobj(open_decompressed(file, path), temporary_file)
                temporary_file.seek(0)
                yield temporary_file
