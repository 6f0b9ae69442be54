"""Tokenization of delimited text.

PyArrow parses it faster, but it reports no line numbers, and after a stray quote it merges the following rows.
"""

import re
from collections.abc import Iterator

import numpy as np

_QUOTE = ord('"')


class Dialect:
    def __init__(self, separator: str) -> None:
        self.separator = separator.encode()
        parts = {b"separator": re.escape(self.separator), b"padding": b"" if separator == " " else b" *+"}
        parts[b"cell"] = rb'(?:%(padding)b"(?:[^"]++|"")*+"%(padding)b|(?!%(padding)b")[^%(separator)b\r\n]*+)' % parts
        self._cell_pattern = re.compile(rb"(%(cell)b)%(separator)b" % parts)
        self._row_pattern = re.compile(rb"(%(cell)b(?:%(separator)b%(cell)b)*+)(?:\r\n|\r|\n)" % parts)
        self._unclosed_row_pattern = re.compile(rb'(?:%(cell)b%(separator)b)*+ *+"(?:[^"]++|"")*+' % parts)
        self._boundaries = self.separator + b'"\r\n'

    def iter_rows(self, data: bytes, offset: int = 0) -> Iterator[re.Match[bytes]]:
        """Yield the rows before the first incomplete or malformed one. Group 1 is the row without its newline."""
        while row := self._row_pattern.match(data, offset):
            yield row
            offset = row.end()

    def split_cells(self, row: bytes) -> list[bytes]:
        if _QUOTE not in row:
            return row.split(self.separator)
        cells = (cell.strip(b" ") for cell in self._cell_pattern.findall(row + self.separator))
        return [cell[1:-1].replace(b'""', b'"') if cell.startswith(b'"') else cell for cell in cells]

    def join_cells(self, cells: list[bytes]) -> bytes:
        return self.separator.join(b'"%b"' % cell.replace(b'"', b'""') for cell in cells)

    def has_standard_quoting(self, lines: bytes) -> bool:
        """Return whether all quotes are pairs that enclose whole cells, which every parser reads identically."""
        if _QUOTE not in lines:
            return True
        data = np.frombuffer(lines, np.uint8)
        quote_offsets = np.flatnonzero(data == _QUOTE)
        quote_offsets[::2] -= 1  # The byte before each opening quote, and the byte after each closing one.
        quote_offsets[1::2] += 1
        return len(quote_offsets) % 2 == 0 and not data.take(quote_offsets).tobytes().translate(None, self._boundaries)

    def is_row_prefix(self, data: bytes) -> bool:
        """Return whether `data` ends inside a quoted cell, so that more text could complete the row."""
        return self._unclosed_row_pattern.fullmatch(data) is not None
