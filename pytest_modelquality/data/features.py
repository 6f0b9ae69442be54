"""Feature columns, converted on first use."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, override

import numpy as np

from ..exceptions import ModelQualityError
from .arrays import Array, has_method, is_tensor
from .columns import Column, read_column
lazy from .dates import AmbiguousDateError, infer_time_column


class Features(Mapping[str, Column]):
    """Feature columns, each converted on first use, because most are never used.

    `row_indices` restricts the columns to a subset of the rows of `raw_columns`.
    """

    def __init__(
        self, raw_columns: Mapping[str, Any], row_indices: Array | None = None, date_format: str | None = None
    ) -> None:
        self._raw_columns, self._row_indices, self._date_format = raw_columns, row_indices, date_format
        self._converted_columns: dict[str, Column] = {}
        self._unfiltered: Features | None = None

    @override
    def __getitem__(self, name: str) -> Column:
        if name not in self._converted_columns:
            self._converted_columns[name] = self._convert_column(name)
        return self._converted_columns[name]

    def _convert_column(self, name: str) -> Column:
        values = self._raw_columns[name]
        column = read_column(values, name) if self._row_indices is None else _read_rows(values, name, self._row_indices)
        column = self.apply_date_format(column.to_uniform_type())
        try:
            return infer_time_column(column, name)
        except AmbiguousDateError:
            # A row outside the subset may determine the order. If none does, only a comparison raises.
            if self._unfiltered is None or self._row_indices is None:
                return column
            return self._unfiltered[name].take(self._row_indices)

    def apply_date_format(self, column: Column) -> Column:
        """Attach the setting `date_format` to `column`, unless its formats are already known."""
        if self._date_format is None or column.date_formats is not None:
            return column
        return column._replace(date_formats=frozenset({self._date_format}))

    @override
    def __contains__(self, name: object) -> bool:
        return name in self._raw_columns

    @override
    def __iter__(self) -> Iterator[str]:
        return iter(self._raw_columns)

    @override
    def __len__(self) -> int:
        return len(self._raw_columns)

    def take(self, row_indices: Array) -> Features:
        raw_indices = row_indices if self._row_indices is None else self._row_indices[row_indices]
        subset = Features(self._raw_columns, raw_indices, self._date_format)
        subset._unfiltered = self._unfiltered or self
        return subset

    def drop(self, names: Collection[str]) -> Features:
        raw_columns = {name: values for name, values in self._raw_columns.items() if name not in names}
        return Features(raw_columns, self._row_indices, self._date_format)

    def get_scalar_columns(self) -> dict[str, Column]:
        """Convert and return the columns that hold one scalar per row."""
        columns = {}
        for name in self:
            with suppress(ModelQualityError):
                columns[name] = self[name]
        return columns


def _read_rows(values: Any, name: str, row_indices: Array) -> Column:
    """Convert some rows of a column. Where its library can select them, the other rows are never converted."""
    if isinstance(values, np.ndarray):
        return read_column(values[row_indices], name)
    if isinstance(values, list):
        return read_column([values[index] for index in row_indices.tolist()], name)
    method = next((method for method in ("gather", "take") if has_method(values, method)), None)
    if method and not is_tensor(values):
        with suppress(NotImplementedError):  # Arrow has no `take` for some types.
            return read_column(getattr(values, method)(row_indices), name)
    return read_column(values, name).take(row_indices)
