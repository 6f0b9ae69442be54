"""Concatenation of small raw batches before validation, which costs about as much for one row as for 10,000."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import Array, get_series_library, has_method, is_tensor, to_numpy
from ..data.columns import Column, concatenate_columns
from ..data.precision import is_bfloat16
from ..data.predictions import EXPLICIT_ROLES, Predictions, count_rows, split_table
from ..exceptions import ModelQualityError
from .raw_batch import ColumnTable, RawBatch

_MAX_ROW_COUNT = 1024
_MAX_VALUE_COUNT = 16_384  # Per column, which may be a matrix.
_PLAIN_SERIES_TYPE = re.compile(r"(?i)(?P<integer>u?int\d+)|float\d*|double|bool(?:ean)?|str|(?:large_)?string")


class SmallBatch(NamedTuple):
    """A copy of a raw batch's columns, since the source may reuse its buffers."""

    source: RawBatch  # Without its data.
    roles: dict[str, Array | Column]  # The keyword arguments of `Predictions`.
    columns: dict[str, Array | Column]  # The columns of a table, or the features of `Predictions`.
    row_count: int
    schema: list[Hashable]  # Batches with equal schemas can be concatenated without a change of type.


def copy_small_batch(raw_batch: RawBatch) -> SmallBatch | None:
    """Return None unless `raw_batch` is small, and all of its columns are plain and of one length."""
    try:
        roles, columns = _split_batch(raw_batch.data)
        schema: list[Hashable] = [len(roles)]
        row_counts = set[int]()
        for part in (roles, columns):
            for name, values in part.items():
                part[name] = column = _copy_column(values)
                array, is_encoded = (
                    (column.values, column.levels is not None) if type(column) is Column else (column, None)
                )
                schema += name, array.dtype.kind == "U" or (array.dtype,), array.shape[1:], is_encoded
                row_counts.add(len(array))
    except ModelQualityError, _UnsupportedBatchError:  # `read_batch` reports the former, with its location.
        return None
    if len(row_counts) != 1:
        return None
    return SmallBatch(RawBatch(None, *raw_batch[1:]), roles, columns, row_counts.pop(), schema)


def concatenate_small_batches(batches: Sequence[SmallBatch]) -> RawBatch:
    """Return the rows of `batches`, which have one schema, under the name and row locator of the first."""

    def concatenate(parts: list[Any]) -> Any:
        return concatenate_columns(parts) if isinstance(parts[0], Column) else np.concatenate(parts)

    first = batches[0]
    roles = {role: concatenate([batch.roles[role] for batch in batches]) for role in first.roles}
    columns = {name: concatenate([batch.columns[name] for batch in batches]) for name in first.columns}
    return first.source._replace(data=Predictions(**roles, features=columns) if roles else ColumnTable(columns))


class _UnsupportedBatchError(Exception):
    """A batch is too large, or a table of NumPy arrays would lose some of its meaning."""


def _split_batch(data: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the `roles` and `columns` of a `SmallBatch`, not yet copied."""
    if type(data) in (tuple, list) and len(data) == 2:
        roles, table = {"y_true": data[0], "y_pred": data[1]}, {}
    elif isinstance(data, Predictions) and data.classes is None:
        roles, table = data.get_roles(), {} if data.features is None else data.features
        for role in EXPLICIT_ROLES:
            if isinstance(roles.get(role), int | str):
                roles[role] = [roles[role]] * (count_rows(data.y_true) or 0)
    else:
        roles, table = {}, data
    if (columns := split_table(table)) is None or "features" in columns or "classes" in columns:
        raise _UnsupportedBatchError
    # `read_batch` compares the indexes of pandas objects, unless they are the columns of one frame.
    for values in (*roles.values(), *(columns.values() if roles or isinstance(table, Mapping) else ())):
        if type(values) is not np.ndarray and has_method(values, "iloc"):
            raise _UnsupportedBatchError
    return roles, columns


def _copy_column(values: Any) -> Any:
    if isinstance(values, Column) and len(values.values) <= _MAX_ROW_COUNT:
        return values  # Only file readers create these.
    is_array = type(values) is np.ndarray and values.ndim > 0 and values.dtype.kind in "fiubUMm"
    array: Array = values if is_array else _convert_column(values)
    if not 0 < len(array) <= _MAX_ROW_COUNT or array.size > _MAX_VALUE_COUNT:
        raise _UnsupportedBatchError
    return array.copy()


def _convert_column(values: Any) -> Array:
    """Convert a list of scalars, a tensor, or a series of numbers or text."""
    if 0 < (count_rows(values) or 0) <= _MAX_ROW_COUNT:
        if type(values) is list and isinstance(values[0], int | float | str | np.number):
            return to_numpy(values, "")
        if is_tensor(values) and not is_bfloat16(values):
            return to_numpy(values, "")
        if library := get_series_library(values):
            match = _PLAIN_SERIES_TYPE.fullmatch(str(values.type if library == "pyarrow" else values.dtype))
            # Integers become floats if one is missing.
            if match and ((array := to_numpy(values, "")).dtype.kind in "iu" or not match["integer"]):
                return array
    raise _UnsupportedBatchError
