"""Inference of the decimal separator of delimited files."""

from collections.abc import Collection, Mapping, Sequence, Set
from enum import Enum
from threading import Lock
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .cells import SIGN_PATTERN, NumberStyle, detect_number_style, match_cells
from .readers.delimited import SAMPLE_BYTES, DelimitedReader

type DelimitedFiles = Mapping[DelimitedReader, Mapping[str, int]]
"""The header index of each selected column, per file."""

_MAX_COMMA_FILE_BLOCKS = 64  # Comma-separated files rarely use another style than decimal points.


class _Notation(Enum):
    """The spellings of numbers that indicate whether a point separates thousands."""

    SHORT_INTEGER = "[0-9]{1,3}"
    HUNDREDS = "[1-9][0-9]{2}"
    UNGROUPED_THOUSANDS = "[1-9][0-9]{3,}"
    THREE_DECIMALS = "[1-9][0-9]{0,2}[.][0-9]{3}"
    TRAILING_ZERO = "[1-9][0-9]{0,2}[.][0-9]{2}0"


class _Evidence(NamedTuple):
    style: NumberStyle | None  # From the first block that has cells that are valid in only one style.
    notations: dict[str, set[_Notation]]  # By column name.


class StyleResolver:
    """Resolves the number style of a column from `decimal`, its own file, or the files with the same separator."""

    def __init__(self, files: DelimitedFiles, numeric_columns: Collection[str], decimal: str | None) -> None:
        """`numeric_columns` are the role columns that contain numbers."""
        self._files = files
        self._numeric_columns = tuple(numeric_columns)
        self._declared_style = {".": NumberStyle.POINT, ",": NumberStyle.COMMA}.get(decimal or "")
        self._evidence: dict[tuple[DelimitedReader, tuple[str, ...]], _Evidence] = {}
        self._pooled_styles: dict[tuple[bytes, tuple[str, ...]], NumberStyle | None] = {}
        self._scan_lock = Lock()  # Parser threads would otherwise each scan the same file.

    def resolve_style(self, reader: DelimitedReader, name: str) -> NumberStyle:
        with self._scan_lock:
            return self._declared_style or self._infer_style(reader, name)

    def is_known_point_style(self, reader: DelimitedReader) -> bool:
        """Return whether the numeric role columns are known to use decimal points, without reading the file."""
        evidence = self._evidence.get((reader, self._numeric_columns))
        return (self._declared_style or (evidence and evidence.style)) is NumberStyle.POINT

    def _infer_style(self, reader: DelimitedReader, name: str) -> NumberStyle:
        is_feature, is_comma_separated = name not in self._numeric_columns, reader.separator == b","
        # In a comma-separated file, a feature such as "1,5" may be a list, so it does not select decimal commas.
        column_groups: list[tuple[str, ...]] = [(name,)] if is_feature and not is_comma_separated else []
        column_groups.append(self._numeric_columns)
        for names in column_groups:
            if style := self._scan_file(reader, names).style:
                return style
        pooled_styles = [self._pool_files(reader.separator, names) for names in column_groups]
        if style := next((style for style in pooled_styles if style in (NumberStyle.POINT, NumberStyle.COMMA)), None):
            return style
        if is_feature and is_comma_separated:
            pooled_styles.append(self._pool_files(reader.separator, (name,)))
        is_unknown = reader.separator == b";" or NumberStyle.UNKNOWN in pooled_styles
        return NumberStyle.UNKNOWN if is_unknown else NumberStyle.ASSUMED_POINT

    def _pool_files(self, separator: bytes, names: tuple[str, ...]) -> NumberStyle | None:
        """Return the style that the files agree on, or UNKNOWN if they conflict or a point may group thousands."""
        if (separator, names) not in self._pooled_styles:
            evidence = [self._scan_file(reader, names) for reader in self._files if reader.separator == separator]
            styles = {item.style for item in evidence if item.style}
            notations = [{notation for item in evidence for notation in item.notations[name]} for name in names]
            may_group = any(map(_is_grouping_likely, notations)) or (separator != b"," and _has_only_groups(notations))
            is_ambiguous = len(styles) > 1 or (not styles and may_group)
            self._pooled_styles[separator, names] = NumberStyle.UNKNOWN if is_ambiguous else next(iter(styles), None)
        return self._pooled_styles[separator, names]

    def _scan_file(self, reader: DelimitedReader, names: tuple[str, ...]) -> _Evidence:
        if (reader, names) not in self._evidence:
            indices = {name: index for name, index in self._files[reader].items() if name in names}
            notations: dict[str, set[_Notation]] = {name: set() for name in names}
            style = None
            loaders = reader.iter_chunk_loaders(indices.values(), SAMPLE_BYTES) if indices else ()
            for block_count, load_chunk in enumerate(loaders, 1):
                chunk = load_chunk()
                if style := detect_number_style(chunk.columns.values()):
                    break
                for name, index in indices.items() if chunk.row_count else ():
                    notations[name] |= _find_notations(chunk.columns[index], set(_Notation) - notations[name])
                is_past_limit = reader.separator == b"," and block_count >= _MAX_COMMA_FILE_BLOCKS
                if is_past_limit and not any(map(_is_grouping_likely, notations.values())):
                    break
            self._evidence[reader, names] = _Evidence(style, notations)
        return self._evidence[reader, names]


def _find_notations(cells: pa.StringArray, candidates: Set[_Notation]) -> set[_Notation]:
    """Return those of `candidates` that occur in `cells`."""
    has_point = pc.match_substring(cells, ".")
    notations = set()
    for notation in candidates:
        needs_point = notation in (_Notation.THREE_DECIMALS, _Notation.TRAILING_ZERO)
        subset = cells.filter(has_point if needs_point else pc.invert(has_point))
        if len(subset) and match_cells(pc.utf8_trim_whitespace(subset), f"^{SIGN_PATTERN}{notation.value}$").any():
            notations.add(notation)
    return notations


def _has_only_groups(notations_by_column: Sequence[Set[_Notation]]) -> bool:
    """Return whether every number looks like 15.000, in two columns or in the only one.

    Where points separate thousands, commas separate decimals and therefore not cells. Other files may be either.
    """
    columns = [notations for notations in notations_by_column if notations]
    grouped_count = sum(notations <= {_Notation.THREE_DECIMALS, _Notation.TRAILING_ZERO} for notations in columns)
    return grouped_count >= (1 if len(columns) == 1 else 2)


def _is_grouping_likely(notations: Set[_Notation]) -> bool:
    """Return whether a column mixes 1.200 with 900: a fixed precision would write 900.000, and rounding 1.2."""
    return _Notation.UNGROUPED_THOUSANDS not in notations and (
        notations >= {_Notation.SHORT_INTEGER, _Notation.TRAILING_ZERO}
        or notations >= {_Notation.HUNDREDS, _Notation.THREE_DECIMALS}
    )
