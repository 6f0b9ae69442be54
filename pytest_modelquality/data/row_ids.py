"""The hash of a `row_id` of several columns.

Stored baselines depend on these hashes, so no change may alter their values. Each value is hashed by itself, so the
result depends neither on the container or dtype, nor on the other rows of a batch.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from .arrays import Array
from .columns import Column, Level
from .hashing import hash_texts, mix_hashes
from .time_levels import TimeLevels
from .time_parsing import DAY_FIRST, ISO_DATE, TimeValue, parse_date, parse_duration

_MODULUS = 2**64
# The notations of text that may stand for a value of another type. "007" and "1.10" are text.
_TYPED_TEXT = re.compile(
    rf"""
      (?P<integer> (?: 0 | -?[1-9]\d{{0,19}} ) (?:\.0)? )
    | (?P<float> -?\d+ (?:\.\d+)? (?:e[+-]\d\d+)? )
    | (?P<iso_date> {ISO_DATE.pattern} )
    | (?P<date> \d{{4}}[-/.]\d\d?[-/.]\d.* )
    | (?P<duration> -?\d+ (?: \ day | :\d\d:\d\d ) .* )
    """,
    re.ASCII | re.VERBOSE,
)


def combine_id_parts(parts: Iterable[Column], date_format: str | None) -> Column:
    """Return one 64-bit hash per row of `parts`, which have equal lengths and no missing values."""
    hashes = np.zeros(1, np.uint64)
    for part in parts:
        hashes = mix_hashes(hashes ^ _hash_values(part, date_format))
    return Column(hashes.view(np.int64))


def _hash_values(column: Column, date_format: str | None) -> Array:
    """Return a uint64 per row that is equal for 7, 7.0 and "7", and for a date and its text."""
    if column.levels is None:
        return mix_hashes(_compute_number_keys(column.values))
    if isinstance(column.levels, TimeLevels):
        return mix_hashes(_compute_time_keys(column.levels.compute_utc_times())).take(column.values)
    return mix_hashes(_compute_level_keys(column.levels, date_format)).take(column.values)


def _compute_number_keys(values: Array) -> Array:
    if values.dtype.kind == "i":
        return values.astype(np.uint64)
    is_integer = (values == np.floor(values)) & (np.abs(values) < 2.0**63)
    integers = np.where(is_integer, values, 0).astype(np.int64)
    keys: Array = np.where(is_integer, integers.view(np.uint64), mix_hashes(values.view(np.uint64)))
    return keys


def _compute_time_keys(times: Array) -> Array:
    """Return the keys of microsecond `times`. Mixing separates them from the keys of integers."""
    return mix_hashes(times.view(np.uint64))


def _compute_level_keys(levels: Sequence[Level], date_format: str | None) -> Array:
    texts = [
        level if isinstance(level, str) else str(int(level) if isinstance(level, bool) else level) for level in levels
    ]
    keys = mix_hashes(hash_texts(texts))
    indices: defaultdict[str | None, list[int]] = defaultdict(list)
    for index, match in enumerate(map(_TYPED_TEXT.fullmatch, texts)):
        if match:
            indices[match.lastgroup].append(index)

    keys[indices["integer"]] = np.array(
        [int(texts[index].removesuffix(".0")) % _MODULUS for index in indices["integer"]], np.uint64
    )
    float_indices = [index for index in indices["float"] if repr(float(texts[index])) == texts[index]]
    keys[float_indices] = _compute_number_keys(np.array([float(texts[index]) for index in float_indices]))

    date_indices = indices["iso_date"] + indices["date"]
    with suppress(ValueError):  # NumPy is much faster, but rejects all texts if one is invalid.
        iso_dates = np.array([texts[index] for index in indices["iso_date"]], "M8[us]")
        keys[indices["iso_date"]], date_indices = _compute_time_keys(iso_dates), indices["date"]
    _set_time_keys(keys, {index: parse_date(texts[index], DAY_FIRST) for index in date_indices})
    _set_time_keys(keys, {index: parse_duration(texts[index]) for index in indices["duration"]})
    # Without `date_format`, 01/02/2026 stays text: the order of day and month would depend on the other rows.
    if date_format:
        notation, integer_indices = _compile_notation(date_format), set(indices["integer"])
        candidates = (
            index for index, text in enumerate(texts) if notation.match(text) and index not in integer_indices
        )
        _set_time_keys(keys, {index: parse_date(texts[index], date_format) for index in candidates})
    return keys


def _compile_notation(date_format: str) -> re.Pattern[str]:
    """Return a pattern for the separators of `date_format`, which rejects most other text faster than `strptime`."""
    return re.compile("".join(f"(?>.*?{re.escape(mark)})" for mark in re.sub(r"%.|[\w\s]", "", date_format)))


def _set_time_keys(keys: Array, values_by_index: dict[int, TimeValue | None]) -> None:
    parsed = {index: value for index, value in values_by_index.items() if value}
    keys[list(parsed)] = _compute_time_keys(TimeLevels.from_values(list(parsed.values())).compute_utc_times())
