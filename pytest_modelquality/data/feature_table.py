"""Row selection and column replacement in the caller's feature table, which keep its type and dtypes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .arrays import Array, has_method, is_tensor


def select_columns(table: Any, names: Sequence[str]) -> Any:
    """Return the columns `names` of a mapping, data frame or structured array."""
    if isinstance(table, Mapping):
        return {key: values for key, values in table.items() if str(key) in names}
    if has_method(table, "iloc"):
        return table[[key for key in table.columns if str(key) in names]]
    return table.select(names) if has_method(table, "select") else table[list(names)]


def take_rows(table: Any, row_indices: Array) -> Any:
    """Return a copy of some rows of a table or of a single column."""
    if isinstance(table, Mapping):
        return {key: take_rows(values, row_indices) for key, values in table.items()}
    if has_method(table, "iloc"):
        return table.iloc[row_indices].reset_index(drop=True)
    if isinstance(table, (list, tuple)):
        return [table[index] for index in row_indices.tolist()]
    return table.take(row_indices) if _is_arrow(table) else table[row_indices]


def build_rows(table: Any, row_indices: Array, name: str, donor_indices: Array) -> Any:
    """Return the rows `row_indices`, in which the feature `name` has the values of the rows `donor_indices`.

    The features of a matrix are named x0, x1 and so on.
    """
    is_matrix = isinstance(table, (list, tuple)) or is_tensor(table) or _is_plain_array(table)
    if not isinstance(table, Mapping) and np.ndim(table[:1]) == 1 and (is_matrix or not _list_keys(table)):
        return take_rows(table, donor_indices)  # A single column.
    rows = take_rows(table, row_indices)
    if is_matrix:
        index = int(name.removeprefix("x"))
        if isinstance(rows, list):
            pairs = zip(rows, donor_indices.tolist(), strict=True)
            return [[*row[:index], table[donor][index], *row[index + 1 :]] for row, donor in pairs]
        rows[:, index] = table[donor_indices, index]
        return rows
    key = next(key for key in _list_keys(table) if str(key) == name)
    values = take_rows(table[key], donor_indices)
    if _is_arrow(rows):
        return rows.set_column(rows.column_names.index(key), rows.field(key), values)
    if has_method(rows, "with_columns"):
        return rows.with_columns(values)
    rows[key] = values
    return rows


def _is_arrow(table: Any) -> bool:
    return type(table).__module__.startswith("pyarrow")


def _is_plain_array(table: Any) -> bool:
    return isinstance(table, np.ndarray) and table.dtype.names is None


def _list_keys(table: Any) -> list[Any]:
    """Return the column labels of a table, or an empty list for a single column."""
    if isinstance(table, Mapping):
        return list(table)
    if isinstance(table, np.ndarray):
        return list(table.dtype.names or ())
    return list(getattr(table, "column_names" if _is_arrow(table) else "columns", ()))
