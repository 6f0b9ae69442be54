"""Parsing of JSON objects as rows, shared by JSON Lines and JSON arrays."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from ...data.arrays import MAX_EXACT_INTEGER
from ..arrow import RawColumn, combine_chunks, is_nested

type JsonRows = pa.Table | list[dict[str, Any]]
"""A table if PyArrow can parse the rows, or else the objects that `DECODER` returns, which is much slower."""


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(row := dict(pairs)) < len(pairs):
        raise ValueError("It has a duplicate key")
    return row


DECODER = json.JSONDecoder(object_pairs_hook=_build_object)


def parse_table(data: bytes, row_count: int, keys: Collection[str]) -> pa.Table | None:
    """Parse `row_count` consecutive objects. Return None if PyArrow rejects them or would alter values of `keys`."""
    read_options = arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    try:
        table = arrow_json.read_json(pa.BufferReader(data), read_options)
        fields = [field for field in table.schema if field.name in keys]
        # PyArrow converts strings that look like dates to timestamps.
        if date_fields := [(field.name, pa.string()) for field in fields if pa.types.is_timestamp(field.type)]:
            parse_options = arrow_json.ParseOptions(explicit_schema=pa.schema(date_fields))
            table = arrow_json.read_json(pa.BufferReader(data), read_options, parse_options)
        table.validate(full=True)
    except pa.ArrowException:
        return None
    float_columns = (table[field.name] for field in fields if pa.types.is_floating(field.type))
    may_be_rounded = any(pc.max(pc.abs(column)).as_py() >= MAX_EXACT_INTEGER for column in float_columns)
    return table if table.num_rows == row_count and not may_be_rounded else None


def list_fields(rows: JsonRows) -> list[tuple[str, bool]]:
    """Return the distinct pairs of a key and whether its value is a list or an object, in order of appearance."""
    if isinstance(rows, list):
        return list(dict.fromkeys((key, type(value) in (list, dict)) for row in rows for key, value in row.items()))
    return [(field.name, is_nested(field.type)) for field in rows.schema]


def merge_fields(fields: Iterable[tuple[str, bool]]) -> tuple[list[str], set[str]]:
    """Return the header and the nested columns."""
    distinct_fields = dict.fromkeys(fields)
    header = list(dict.fromkeys(key for key, _ in distinct_fields))
    return header, {key for key, is_nested_value in distinct_fields if is_nested_value}


def extract_columns(rows: JsonRows, keys: Mapping[int, str]) -> dict[int, RawColumn]:
    """Return the column of each key, with nulls where a row lacks it."""
    if isinstance(rows, list):
        return {index: [row.get(key) for row in rows] for index, key in keys.items()}
    present_keys = set(rows.column_names)
    return {
        index: combine_chunks(rows[key]) if key in present_keys else pa.nulls(len(rows)) for index, key in keys.items()
    }
