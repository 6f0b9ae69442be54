"""Classification and conversion of text cells: numbers in several notations, booleans and text."""

import re
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.arrays import MAX_EXACT_INTEGER, Array, reject_rows
from ..data.columns import Column
from .arrow import get_string_buffers, to_bool_array, to_encoded_column, to_numeric_array

SIGN_PATTERN = "[-+−]?"
_EXPONENT_PATTERN = "(?:[eE][-+]?[0-9]+)?"
_GROUPING_SPACES = " '’\u00a0\u202f"
_AMBIGUOUS_PATTERN = rf"^{SIGN_PATTERN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}$"
_MISSING_PATTERN = r"^(?:NA|N/A|n/a|#N/A|<NA>|-?(?i:nan)|NULL|null|None|\\N)?$"
_BOOLEAN_PATTERN = "(?i)^(?:true|false)$"
_MAX_EXACT_DIGITS = 15


class NumberStyle(Enum):
    """A file's decimal separator and thousands separator."""

    POINT = (".", ",")
    COMMA = (",", ".")
    ASSUMED_POINT = (".", "")  # No evidence. A point is the decimal separator, as programs write it.
    UNKNOWN = ("", "")  # No evidence, and a point may separate thousands.

    def __init__(self, decimal_separator: str, thousands_separator: str) -> None:
        self.decimal_separator = decimal_separator
        self.grouping_pattern = f"[{thousands_separator}{_GROUPING_SPACES}]"
        digits = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{self.grouping_pattern}[0-9]{{3}})+)"
        if decimal_separator:
            digits = f"(?:{digits}(?:[{decimal_separator}][0-9]*)?|[{decimal_separator}][0-9]+)"
        self.pattern = f"^{SIGN_PATTERN}(?:{digits}{_EXPONENT_PATTERN}|(?i:inf|infinity))$"


type StyleGetter = Callable[[], NumberStyle]
"""Called only for cells that contain a point or a comma, since it may scan all files."""


class CellType(Enum):
    INTEGER = auto()
    LARGE_INTEGER = auto()  # Beyond the range in which float64 is exact.
    FLOAT = auto()
    MISSING = auto()
    BOOLEAN = auto()
    IDENTIFIER = auto()  # Digits that conversion to a number would alter, such as 007.
    AMBIGUOUS = auto()  # Such as 1,234 if the decimal separator is unknown.
    WORD = auto()


class ColumnType(Enum):
    INTEGER = auto()
    FLOAT = auto()
    BOOLEAN = auto()
    TEXT = auto()


class _ParsedNumbers(NamedTuple):
    values: Array  # NaN for missing and invalid cells.
    invalid_mask: Array | None  # The cells that are neither numbers nor missing. None if there are none.


def match_cells(cells: pa.StringArray, pattern: str, null_value: bool = False) -> Array:
    return to_bool_array(pc.match_substring_regex(cells, pattern), null_value)


def is_number(cell: str) -> bool:
    return any(re.match(style.pattern, cell.strip()) for style in (NumberStyle.POINT, NumberStyle.COMMA))


def is_word(cell: str) -> bool:
    return not (is_number(cell) or re.match(_MISSING_PATTERN, cell.strip()))


def is_class_label(cell: str) -> bool:
    """Return whether a target is a word, or an identifier such as 007."""
    return is_word(cell) or bool(re.match(r"\s*0[0-9]", cell))


def detect_number_style(columns: Iterable[pa.StringArray]) -> NumberStyle | None:
    """Return the majority style of the cells that are valid in only one style."""
    point_count = comma_count = 0
    for cells in map(pc.utf8_trim_whitespace, columns):
        point_mask = match_cells(cells, NumberStyle.POINT.pattern)
        comma_mask = match_cells(cells, NumberStyle.COMMA.pattern)
        point_count += int((point_mask & ~comma_mask).sum())
        comma_count += int((comma_mask & ~point_mask).sum())
    if comma_count > point_count:
        return NumberStyle.COMMA
    return NumberStyle.POINT if point_count else None


def _parse_numbers(cells: pa.StringArray, get_style: StyleGetter) -> _ParsedNumbers:
    data, _ = get_string_buffers(cells)
    has_point = bool((data == ord(".")).any())
    style = get_style() if has_point or (data == ord(",")).any() else NumberStyle.POINT
    if style.decimal_separator == "." or (style.decimal_separator == "," and not has_point):
        normalized = cells if style.decimal_separator == "." else pc.replace_substring(cells, ",", ".")
        with suppress(pa.ArrowInvalid):
            normalized[:100].cast(pa.float64())  # A failing cast is slow, so try a few cells first.
            return _ParsedNumbers(to_numeric_array(normalized.cast(pa.float64())), None)
    cells = pc.utf8_trim_whitespace(cells)
    is_valid = pc.match_substring_regex(cells, style.pattern)
    normalized = pc.replace_substring_regex(cells.filter(is_valid), style.grouping_pattern, "")
    normalized = pc.replace_substring(pc.replace_substring(normalized, ",", "."), "−", "-")
    values, valid_mask = np.full(len(cells), np.nan), to_bool_array(is_valid)
    if len(normalized):
        values[valid_mask] = to_numeric_array(normalized.cast(pa.float64()))
    invalid_mask = ~valid_mask & ~match_cells(cells, _MISSING_PATTERN, null_value=True)
    return _ParsedNumbers(values, invalid_mask if invalid_mask.any() else None)


def _parse_large_integers(cells: pa.StringArray, values: Array) -> Array | None:
    """Return `cells` as int64 if all are integers and their float `values` may be rounded."""
    if not cells.null_count and np.abs(values).max() >= MAX_EXACT_INTEGER:
        with suppress(pa.ArrowInvalid):
            return to_numeric_array(pc.utf8_trim_whitespace(cells).cast(pa.int64()))
    return None


def reject_cells(name: str, cells: pa.StringArray, invalid_mask: Array, problem: str, hint: str, code: str) -> NoReturn:
    reject_rows(name, np.array(cells.to_pylist(), object), invalid_mask, problem, hint, code=code)


def reject_ambiguous_numbers(name: str, cells: pa.StringArray, get_style: StyleGetter) -> None:
    if (invalid_mask := _parse_numbers(cells, get_style).invalid_mask) is None:
        return
    if (ambiguous_mask := invalid_mask & match_cells(pc.utf8_trim_whitespace(cells), _AMBIGUOUS_PATTERN)).any():
        hint = (
            "A number such as 1,234 or 1.234 may be near one or over a thousand, and no other in the file shows "
            'which. Set `decimal` to the decimal separator of the file: "." or ",".'
        )
        reject_cells(name, cells, ambiguous_mask, "ambiguous", hint, "ambiguous_number")


def convert_numeric_role(name: str, cells: pa.StringArray, get_style: StyleGetter, hint: str = "") -> Array:
    """Return `cells` as numbers, with NaN for missing. `hint` is for the error if a cell is a word."""
    values, invalid_mask = _parse_numbers(cells, get_style)
    if invalid_mask is not None:
        reject_ambiguous_numbers(name, cells, get_style)
        code = "non_numeric_values"
        if is_number(cells[int(invalid_mask.argmax())].as_py()):
            hint = "Write all numbers with decimal points or all with decimal commas, matching `decimal` if it is set."
            code = "mixed_decimal_separators"
        reject_cells(name, cells, invalid_mask, "not a number", hint, code)
    integers = _parse_large_integers(cells, values)
    return values if integers is None else integers


def find_cell_types(cells: pa.StringArray, get_style: StyleGetter) -> set[CellType]:
    """Return the types that occur in `cells`."""
    if len(cells[:1000].unique()) < 500:  # With many repeats, deduplication costs less than it saves.
        cells = cells.unique()
    values, invalid_mask = _parse_numbers(cells, get_style)
    cells = pc.utf8_trim_whitespace(cells)
    number_mask, integer_mask = ~np.isnan(values), np.isfinite(values) & (values == np.floor(values))
    masks = {
        CellType.INTEGER: integer_mask,
        CellType.FLOAT: number_mask & ~integer_mask,
        CellType.MISSING: ~number_mask,
        CellType.IDENTIFIER: number_mask & _find_leading_zeros(cells),
    }
    if invalid_mask is not None:
        masks[CellType.MISSING] &= ~invalid_mask
        masks[CellType.BOOLEAN] = match_cells(cells, _BOOLEAN_PATTERN)
        masks[CellType.AMBIGUOUS] = invalid_mask & match_cells(cells, _AMBIGUOUS_PATTERN)
        masks[CellType.WORD] = invalid_mask & ~masks[CellType.BOOLEAN] & ~masks[CellType.AMBIGUOUS]
    if (large_mask := np.abs(values) >= MAX_EXACT_INTEGER).any():
        masks[CellType.LARGE_INTEGER] = large_mask & match_cells(cells, "^-?[0-9]+$")
        masks[CellType.FLOAT] |= large_mask & ~masks[CellType.LARGE_INTEGER]
        if _parse_large_integers(cells, values) is None:
            masks[CellType.IDENTIFIER] |= masks[CellType.LARGE_INTEGER]
    return {cell_type for cell_type, mask in masks.items() if mask.any()}


def _find_leading_zeros(cells: pa.StringArray) -> Array:
    """Return the mask of cells that start with a zero and another digit, after an optional sign."""
    data, offsets = get_string_buffers(cells)
    data = np.append(data, np.zeros(3, np.uint8))  # Padding for the reads past the last cell.
    first_offsets = offsets[:-1] + np.isin(data[offsets[:-1]], list(b"+-"))
    second_bytes = data[first_offsets + 1]
    has_second_digit = (first_offsets + 1 < offsets[1:]) & (second_bytes >= ord("0")) & (second_bytes <= ord("9"))
    mask: Array = (data[first_offsets] == ord("0")) & has_second_digit
    return mask


def find_type_mismatches(cells: pa.StringArray, expected_type: ColumnType) -> Array:
    """Return the mask of cells that are not missing and not of `expected_type`, which is boolean or numeric."""
    if expected_type is ColumnType.BOOLEAN:
        patterns = [_BOOLEAN_PATTERN, _MISSING_PATTERN]
    else:
        patterns = [NumberStyle.POINT.pattern, NumberStyle.COMMA.pattern, _MISSING_PATTERN]
    valid_pattern = "|".join(f"(?:{pattern})" for pattern in patterns)
    return ~match_cells(pc.utf8_trim_whitespace(cells), valid_pattern, null_value=True)


def infer_column_type(cell_types: Set[CellType]) -> ColumnType:
    value_types = cell_types - {CellType.MISSING}
    if value_types == {CellType.BOOLEAN}:
        return ColumnType.BOOLEAN
    if value_types and cell_types <= {CellType.INTEGER, CellType.LARGE_INTEGER}:
        return ColumnType.INTEGER
    if value_types and value_types <= {CellType.INTEGER, CellType.FLOAT}:
        return ColumnType.FLOAT
    return ColumnType.TEXT


def convert_canonical_integers(cells: pa.StringArray) -> Column | None:
    """Return `cells` as integers if formatting each one restores its text."""
    data, offsets = get_string_buffers(cells)
    if cells.null_count or np.diff(offsets).max() > _MAX_EXACT_DIGITS or data.min() < ord("0") or data.max() > ord("9"):
        return None
    return None if _find_leading_zeros(cells).any() else Column(to_numeric_array(cells.cast(pa.int64())))


def convert_cells(cells: pa.StringArray, column_type: ColumnType, get_style: StyleGetter) -> Column:
    match column_type:
        case ColumnType.TEXT:
            return to_encoded_column(cells, lambda cell: cell.strip() or None)
        case ColumnType.BOOLEAN:
            return to_encoded_column(cells, lambda cell: {"true": True, "false": False}.get(cell.strip().casefold()))
        case ColumnType.FLOAT:
            return Column(_parse_numbers(cells, get_style).values)
        case ColumnType.INTEGER:
            values = _parse_numbers(cells, get_style).values
            integers = _parse_large_integers(cells, values)
            return Column(values.astype(np.int64) if integers is None else integers)
