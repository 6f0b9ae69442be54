"""Columns of features, ids and labels: numbers, or dictionary-encoded text, dates and durations."""

import datetime
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_literal
from .arrays import (
    MAX_EXACT_INTEGER,
    Array,
    exceeds_exact_integers,
    get_series_library,
    is_missing,
    is_number,
    to_numpy,
    to_single_column,
)
from .hashing import factorize, find_representative_rows, hash_strings
from .precision import cast_to_dtype, restore_decimals, widen_floats
lazy from .time_arrays import encode_library_times, encode_times
lazy from .time_levels import TimeLevels, convert_time_object, merge_time_levels
lazy from .time_parsing import TimeValue

type Level = str | bool | int | float | None
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d)(:\d\d)?")


class Column(NamedTuple):
    """int64 or float64 numbers, with NaN for missing; or, with `levels`, each row's index in that sequence.

    The `levels` of a date or duration column are `TimeLevels`.
    """

    values: Array
    levels: Sequence[Level] | None = None
    float_dtype: str | None = None  # The name of the input's dtype, if it was narrower than float64.
    date_formats: frozenset[str] | None = None  # The formats that its text dates may have. Empty if rows conflict.

    @property
    def is_text(self) -> bool:
        """Whether the values are unordered levels, such as text or booleans, and not numbers, dates or durations."""
        return self.levels is not None and not isinstance(self.levels, TimeLevels)

    @property
    def times(self) -> Array | None:
        """Each row's local `datetime64[us]` or `timedelta64[us]`, with NaT for missing. None for other types."""
        return self.levels.times[self.values] if isinstance(self.levels, TimeLevels) else None

    def take(self, row_indices: Array | slice) -> Column:
        return Column(self.values[row_indices], self.levels, self.float_dtype, self.date_formats)

    def compute_sort_keys(self) -> Array:
        """Return one number per row, whose order is that of the values."""
        return self.values if self.levels is None else np.asarray(self.rank_levels()[self.values])

    def rank_levels(self) -> Array:
        """Return each level's rank in sort order, with missing last. Dates and durations sort chronologically."""
        if isinstance(self.levels, TimeLevels):
            labels = self.levels.labels
            tie_breakers = [] if labels is None else [Column(self.values, labels).rank_levels()]
            return np.argsort(np.lexsort((*tie_breakers, self.levels.times, self.levels.rank_values())))
        levels = self.levels or ()
        sort_keys: Sequence[Any] = levels if set(map(type, levels)) == {str} else list(map(get_sort_key, levels))
        return np.argsort(sorted(range(len(levels)), key=sort_keys.__getitem__))

    def compare(self, comparison: Callable[[Array, Any], Any], number: float) -> Array:
        """Return the row mask `comparison(values, number)`, evaluated in the input's dtype as NumPy and PyTorch do."""
        if self.float_dtype is None:
            return np.asarray(comparison(self.values, number))
        rounded_number = cast_to_dtype(np.array([number], np.float64), self.float_dtype)
        return np.asarray(comparison(cast_to_dtype(self.values, self.float_dtype), rounded_number))

    def get_value(self, row_index: int) -> Level:
        value = self.values[row_index].item()
        if self.levels is not None:
            return self.levels[int(value)]
        return None if value != value else value

    def get_hash_keys(self) -> Array:
        """Return 64-bit integers that are equal exactly where the values are."""
        if self.values.dtype.kind == "f":
            return np.where(np.isnan(self.values), np.nan, self.values + 0.0).view(np.uint64)
        return self.values.astype(np.int64, copy=False)

    def encode(self) -> tuple[Array, list[Level]]:
        """Return each row's code, and the value of each code. Every code occurs."""
        codes, dictionary = self.encode_sparse()
        is_used = find_representative_rows(codes, len(dictionary.values)) >= 0
        codes = codes if is_used.all() else (np.cumsum(is_used) - 1).take(codes)
        used_values = dictionary.values[is_used]
        if isinstance(self.levels, TimeLevels):
            return codes, list(self.levels.take(used_values))
        if self.levels is not None:
            return codes, [self.levels[code] for code in used_values.tolist()]
        if used_values.dtype.kind == "i":
            return codes, used_values.tolist()
        return codes, [_convert_to_level(value) for value in used_values.tolist()]

    def encode_sparse(self) -> tuple[Array, Column]:
        """Return each row's code, and a column with the value of each code. Some codes may not occur."""
        if self.levels is not None:
            return self.values, self._replace(values=np.arange(len(self.levels)))
        if self.values.dtype.kind == "i" and len(self.values):
            # Integers in a small range are their own codes. The unsigned maximum finds most such ranges in one pass.
            max_range = max(len(self.values) // 8, 256)
            low, high = 0, int(self.values.view(np.uint64).max())
            if high >= min(max_range, 4096):
                low, high = int(self.values.min()), int(self.values.max())
            if high - low < max_range:
                return self.values - low if low else self.values, self._replace(values=np.arange(high - low + 1) + low)
        codes, row_indices = factorize(self.get_hash_keys())
        return codes, self.take(row_indices)

    def to_uniform_type(self) -> Column:
        """Convert levels of mixed types to text, so that 7 and "7" are one value."""
        if self.levels is None or isinstance(self.levels, TimeLevels):
            return self
        if len(set(map(type, self.levels)) - {type(None)}) < 2:
            return self
        texts = [None if level is None else format_literal(level) for level in self.levels]
        return from_levels(self.values, texts)._replace(date_formats=self.date_formats)


def read_column(values: Any, name: str) -> Column:
    """Convert a list, array, series or tensor. `name` is for error messages."""
    if isinstance(values, Column):
        return values
    try:
        if encoded_times := encode_library_times(values):
            return Column(*encoded_times)
        if encoded := _encode_with_library(values):
            return from_levels(*encoded)
        if isinstance(values, (list, tuple)) and _contains_text(values):  # NumPy would pad each text to the longest.
            return _encode_objects(values)
        return _convert_array(to_single_column(to_numpy(values, name), name))
    except TypeError, NotImplementedError:
        raise ModelQualityError(
            f"{name} holds lists or other objects, not one value per row.", code="nested_values", column=name
        ) from None


def _contains_text(values: Sequence[Any]) -> bool:
    return any(issubclass(value_type, str | bytes) for value_type in set(map(type, values)))


def _convert_array(array: Array) -> Column:
    kind = array.dtype.kind
    if kind == "b":
        return Column(array.astype(np.intp), (False, True))
    if kind == "i" or (kind == "u" and array.max(initial=0) < 2**63):
        return Column(array.astype(np.int64, copy=False))
    if kind == "f" and array.itemsize == 8:
        return Column(array.astype(np.float64, copy=False))
    if kind == "f":
        return Column(widen_floats(array), float_dtype=array.dtype.name if array.itemsize < 8 else None)
    if kind in "Mm":
        return Column(*encode_times(array))
    if kind == "U":
        codes, row_indices = factorize(hash_strings(array))
        return from_levels(codes, array[row_indices].tolist())
    return _encode_objects(array.tolist())


def build_numeric_column(values: Array, dtypes: Collection[str]) -> Column:
    """Return a column of float64 `values` that were widened from `dtypes`, which compares in the original dtype."""
    for dtype in ("float16", "float32"):
        if dtype in dtypes and np.array_equal(narrow_values := cast_to_dtype(values, dtype), values):
            return _convert_array(narrow_values)
    # Batches of different dtypes leave no single dtype to compare in.
    is_bfloat16 = "bfloat16" in dtypes and np.array_equal(cast_to_dtype(values, "bfloat16"), values, equal_nan=True)
    return Column(restore_decimals(values, dtypes), float_dtype="bfloat16" if is_bfloat16 else None)


def _encode_with_library(values: Any) -> tuple[Array, list[Any]] | None:
    """Return codes and levels from the column's own library, which creates no Python object per row.

    This covers text, categories, and nullable integers, which NumPy would round to floats. Other types give None.
    """
    match get_series_library(values):
        case "pandas":
            dtype = values.dtype
            if dtype.kind in "OU" or (dtype.kind in "iu" and not isinstance(dtype, np.dtype)):
                codes, levels = values.factorize()
                has_missing = codes.min(initial=0) < 0
                return (codes + 1, [None, *levels.tolist()]) if has_missing else (codes, levels.tolist())
        case "polars":
            dtype = values.dtype
            is_hashable = not dtype.is_nested() and str(dtype) != "Object"  # Polars panics on the others.
            if is_hashable and (not dtype.is_numeric() or (dtype.is_integer() and values.null_count())):
                codes, row_indices = factorize(values.hash().to_numpy())
                return codes, values.gather(row_indices).to_list()
        case "pyarrow":
            type_name = str(values.type)
            has_null_integers = type_name.endswith("int64") and values.null_count
            if type_name.startswith(("string", "large_string", "dict")) or has_null_integers:
                encoded = values.dictionary_encode()
                encoded = encoded.combine_chunks() if hasattr(encoded, "chunks") else encoded
                levels = [*encoded.dictionary.to_pylist(), None]
                return np.asarray(encoded.indices.cast("int64").fill_null(len(levels) - 1)), levels
    return None


def _encode_objects(objects: Sequence[Any]) -> Column:
    codes_by_value: defaultdict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(codes_by_value.__getitem__, objects), np.intp, len(objects))
    return from_levels(codes, list(codes_by_value))


def from_levels(codes: Array, values: Sequence[Any]) -> Column:
    """Build the column whose row i is `values[codes[i]]`. It is numeric if int64 or float64 holds `values` exactly."""
    levels = [value if type(value) is str else _convert_to_level(value) for value in values]
    level_types = set(map(type, levels))
    max_integer = max(abs(level) for level in levels if type(level) is int) if int in level_types else 0
    if level_types == {int} and max_integer < 2**63:
        return Column(np.array(levels, np.int64)[codes])
    if level_types <= {int, float, type(None)}:
        if max_integer <= MAX_EXACT_INTEGER:
            return Column(np.array(levels, np.float64)[codes])
        levels = [None if level is None else format_literal(level) for level in levels]
    codes_by_level = {level: code for code, level in enumerate(dict.fromkeys(levels))}
    if len(codes_by_level) < len(levels):
        codes = np.array([codes_by_level[level] for level in levels])[codes]
    return Column(codes, _build_time_levels(values, levels) or list(codes_by_level))


def _build_time_levels(values: Sequence[Any], levels: Sequence[Level]) -> TimeLevels | None:
    """Return the distinct `levels` as `TimeLevels` if `values` are all date objects or all duration objects."""
    time_values: dict[str | None, TimeValue | None] = {}
    for value, level in zip(values, levels, strict=True):
        if level is None:
            time_values[None] = None
        elif time_value := convert_time_object(value):
            time_values.setdefault(str(level), time_value)
        else:
            return None
    if len({type(value.time) for value in time_values.values() if value}) != 1:
        return None
    return TimeLevels.from_values(list(time_values.values()), list(time_values))


def _convert_to_level(value: Any) -> Level:
    """Normalize a scalar of any library. Integral floats become integers, and non-numeric values text."""
    if isinstance(value, np.datetime64 | np.timedelta64):  # In nanoseconds, `item` would return an integer.
        value = value.astype(f"{value.dtype.kind}8[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if is_missing(value):
        return None
    if isinstance(value, int):
        return value if isinstance(value, bool) else int.__int__(value)  # Unwraps an IntEnum.
    if is_number(value):
        return int(value) if float(value).is_integer() and abs(value) <= MAX_EXACT_INTEGER else float(value)
    if isinstance(value, datetime.datetime):
        return str(value.date() if value.time() == datetime.time() else value)
    if isinstance(value, str):  # `str` would return the name of an enum member, not its value.
        return str.__str__(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def concatenate_columns(columns: Sequence[Column]) -> Column:
    """Concatenate columns, which may differ in type and in their levels."""
    known_formats = [column.date_formats for column in columns if column.date_formats is not None]
    date_formats = frozenset.intersection(*known_formats) if known_formats else None
    if all(column.levels is None for column in columns):
        values = np.concatenate([column.values for column in columns])
        if not any(column.values.dtype != values.dtype and exceeds_exact_integers(column.values) for column in columns):
            float_dtypes = {column.float_dtype for column in columns}
            float_dtype = float_dtypes.pop() if len(float_dtypes) == 1 else None
            return Column(values, None, float_dtype, date_formats)
    if date_formats != frozenset() and (times := _concatenate_times(columns)):
        return times._replace(date_formats=date_formats)
    code_parts, levels = [], list[Level]()
    for column in columns:
        codes, column_levels = column.encode()
        code_parts.append(codes + len(levels))
        levels += column_levels
    return from_levels(np.concatenate(code_parts), levels)._replace(date_formats=date_formats)


def _concatenate_times(columns: Sequence[Column]) -> Column | None:
    """Concatenate columns that hold only dates, or only durations, apart from missing values."""
    dtypes = {column.levels.times.dtype for column in columns if isinstance(column.levels, TimeLevels)}
    if len(dtypes) != 1:
        return None
    missing_level = TimeLevels(np.array(["NaT"], dtypes.pop()))
    code_parts, level_parts, level_count = [], [], 0
    for column in columns:
        if isinstance(column.levels, TimeLevels):
            used_codes, codes = np.unique(column.values, return_inverse=True)
            level_parts.append(column.levels.take(used_codes))
        elif set(column.encode()[1]) <= {None}:
            codes = np.zeros(len(column.values), np.intp)
            level_parts.append(missing_level[: len(codes)])
        else:
            return None
        code_parts.append(codes + level_count)
        level_count += len(level_parts[-1])
    new_codes, levels = merge_time_levels(level_parts)
    return Column(new_codes[np.concatenate(code_parts)], levels)


def get_sort_key(level: Level) -> tuple[int, Any]:
    """Return a sort key for levels of any type, with missing last."""
    return (2, 0) if level is None else (int(isinstance(level, str)), level)


def matches_literal(level: Level, literal: str) -> bool:
    """Return whether `literal`, as a user wrote it in a setting or check, denotes `level`."""
    if isinstance(level, str) or level is None:
        if level == literal:
            return True
        match = _TIMESTAMP.fullmatch(literal)
        # Compare in the notation of `_convert_to_level`.
        return bool(match and level == "{} {}{}".format(*match.groups(":00")).removesuffix(" 00:00:00"))
    literal = {"true": "1", "false": "0"}.get(literal.casefold(), literal)
    try:
        return level == (int(literal) if literal.lstrip("+-").isdigit() else float(literal))
    except ValueError:
        return False
