"""Text files, compressed or not, as blocks of complete lines."""

import codecs
import io
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pyarrow as pa

from ...exceptions import ModelQualityError
from . import base
from .base import MAX_CHUNK_BYTES, build_location_error
from .streams import open_decompressed, translate_read_errors

_HEAD_BYTES = 1 << 20
_MAX_READLINE_BYTES = 1 << 16


class TextBlock(NamedTuple):
    offset: int  # In the decompressed UTF-8 stream.
    data: bytes
    fraction_done: float


def _count_lines(data: bytes) -> int:
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


def _find_last_line_end(data: bytes) -> int:
    """Return the length of the complete lines. A final CR is incomplete, since an LF may follow it."""
    return data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1


class TextFile:
    """A file's text as UTF-8 bytes, whatever its `encoding`."""

    def __init__(self, path: Path, name: str, encoding: str) -> None:
        self.name, self._path, self._encoding = name, path, encoding
        with self._open() as (_, stream):
            head = stream.read(_HEAD_BYTES)
        if b"\0" in head[:4]:  # UTF-16 can be valid UTF-8.
            raise self._build_encoding_error(name)
        self.start_offset = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        self.first_character = head[self.start_offset :].lstrip()[:1]
        self._block_bytes = min(MAX_CHUNK_BYTES, max(len(head), 1) * base.CHUNK_ROWS // max(_count_lines(head), 1))

    @contextmanager
    def _open(self) -> Generator[tuple[BinaryIO, BinaryIO]]:
        """Yield the file, whose position gives the progress, and its UTF-8 stream."""
        with (
            translate_read_errors(self.name),
            self._path.open("rb") as file,
            open_decompressed(file, self._path) as stream,
        ):
            try:
                if self._encoding == "utf-8":
                    yield file, stream
                else:
                    transcoded = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), self._encoding, "utf-8")
                    yield file, io.BufferedReader(transcoded)
            except UnicodeError:
                raise self._build_encoding_error(self.name) from None

    @cached_property
    def byte_count(self) -> int:
        """The size before decompression and transcoding."""
        with self._open() as (file, _):
            return file.seek(0, io.SEEK_END)

    @contextmanager
    def open_text(self) -> Generator[io.TextIOBase]:
        with self._open() as (_, stream), io.TextIOWrapper(stream, "utf-8-sig") as text:
            yield text

    def iter_blocks(
        self, offset: int, block_bytes: int | None = None, find_rows_end: Callable[[int, bytes], int] | None = None
    ) -> Iterator[TextBlock]:
        """Yield the text from `offset` on, in blocks that end with a newline.

        Args:
            block_bytes: The approximate block size. By default, the size of `CHUNK_ROWS` lines.
            find_rows_end: For rows that may span lines: maps an offset and its lines to the complete rows' length.
        """
        block_bytes = block_bytes or self._block_bytes
        with self._open() as (file, stream):
            stream.read(offset)
            buffer = b""
            while True:
                new_data = stream.read(max(block_bytes, len(buffer)))
                # Reading to the end of the line avoids a second copy of the block.
                buffer = b"".join([buffer, new_data, stream.readline(min(block_bytes, _MAX_READLINE_BYTES))])
                if not buffer:
                    return
                if not new_data and not buffer.endswith(b"\n"):
                    buffer += b"\n"
                lines = buffer[: _find_last_line_end(buffer)]
                self._validate_encoding(offset, lines)
                end = find_rows_end(offset, lines) if find_rows_end else len(lines)
                if end:
                    yield TextBlock(offset, lines[:end], file.tell() / self.byte_count)
                offset, buffer = offset + end, buffer[end:]
                if len(buffer) > MAX_CHUNK_BYTES or (buffer and not new_data):
                    location = self.locate_offset(offset)
                    if end < len(lines):
                        raise build_location_error(location, "has a quote that is never closed.", "unclosed_quote")
                    raise build_location_error(location, f"exceeds {MAX_CHUNK_BYTES >> 20} MB.", "line_too_long")

    def _validate_encoding(self, offset: int, data: bytes) -> None:
        try:
            if not data.isascii():
                data.decode()
        except UnicodeDecodeError as error:
            raise self._build_encoding_error(self.locate_offset(offset + error.start)) from None

    def _build_encoding_error(self, location: str) -> ModelQualityError:
        return ModelQualityError(
            f"{location} is not {self._encoding.upper()} text. Set `encoding` to the file's encoding, "
            'such as cp1252 or utf-16, or save it as UTF-8 (in Excel: "CSV UTF-8").',
            code="invalid_encoding",
            location=location,
            encoding=self._encoding,
        )

    def locate_offset(self, offset: int) -> str:
        """Return the file name and line number of a byte. This rereads the file, so only errors use it."""
        line_number, last_byte = 1, b""
        with self._open() as (_, stream):
            while offset and (data := stream.read(min(offset, _HEAD_BYTES))):
                line_number += _count_lines(last_byte + data) - _count_lines(last_byte)
                offset, last_byte = offset - len(data), data[-1:]
        return f"{self.name}, line {line_number}"
