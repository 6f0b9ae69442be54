"""Protection of lazily read feature columns against writes that follow the evaluation."""

import zlib
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ..exceptions import ModelQualityError
from .arrays import Array, get_series_library, has_method, is_masked_array, is_tensor, to_numpy

_MAX_COPIED_VALUES = 1_000_000
_SAMPLE_STRIDE = 251


class FeatureSnapshot:
    """Copies small feature columns, and keeps a checksum of the buffers of large ones."""

    def __init__(self) -> None:
        self._checksums: list[tuple[Array, tuple[int, int]]] = []

    def capture_columns(self, columns: Mapping[str, Any], row_count: int) -> dict[str, Any]:
        """Return columns that either keep their values or make `is_unmodified` false."""
        is_small = row_count * len(columns) <= _MAX_COPIED_VALUES
        captured = {name: _detach_column(values, name) for name, values in columns.items()}
        views_by_base: defaultdict[int, list[Array]] = defaultdict(list)
        for name, values in captured.items():
            buffers = _get_buffers(values)
            if is_small and len(buffers) == 1:
                captured[name] = buffers[0].copy()
                continue
            for buffer in buffers:
                views_by_base[id(buffer if buffer.base is None else buffer.base)].append(buffer)
        for views in views_by_base.values():
            # One pass over a matrix is much faster than a strided pass for each of its columns.
            base = views[0].base
            covers_base = isinstance(base, np.ndarray) and base.nbytes == sum(view.nbytes for view in views)
            for array in [np.asarray(base)] if covers_base else views:
                self._checksums.append((array, _compute_checksum(array)))
        return captured

    def is_unmodified(self) -> bool:
        return all(checksum == _compute_checksum(array) for array, checksum in self._checksums)


def _detach_column(values: Any, name: str) -> Any:
    """Return a column that assignments through the object `values` do not reach, where that needs no deep copy."""
    if isinstance(values, list):
        return values.copy()
    if has_method(values, "iloc"):  # Copy-on-write.
        return values.copy(deep=False)
    if is_tensor(values):
        with suppress(ModelQualityError):  # An unreadable column is an error only if a check names it.
            return to_numpy(values, name)
    if isinstance(values, np.ndarray):
        return values.copy() if values.dtype.kind in "OT" or is_masked_array(values) else values
    return values.clone() if has_method(values, "clone") else values


def _get_buffers(values: Any) -> list[Array]:
    """Return zero-copy views of the memory that `values` may share with a writable NumPy array."""
    if isinstance(values, np.ndarray):
        return [] if values.dtype.hasobject or values.dtype.kind == "T" or is_masked_array(values) else [values]
    if has_method(values, "iloc"):
        is_numpy = isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind in "fiub"
        return [values.to_numpy()] if is_numpy else []
    library = get_series_library(values)
    if library == "polars":
        is_numpy = str(values.dtype).startswith(("Float", "Int", "UInt")) and not str(values.dtype).endswith("128")
        return [chunk.to_numpy() for chunk in values.get_chunks()] if is_numpy and not values.null_count() else []
    if library == "pyarrow":
        is_numpy = str(values.type).startswith(("float", "double", "int", "uint")) and not values.null_count
        return [chunk.to_numpy() for chunk in getattr(values, "chunks", [values])] if is_numpy else []
    return []


def _compute_checksum(array: Array) -> tuple[int, int]:
    """Return the sum of the bit patterns, which NaN cannot saturate, and an order-sensitive CRC of a sample."""
    word_size = next(size for size in (8, 4, 2, 1) if array.itemsize % size == 0)
    words = array[..., None].view(f"u{word_size}")
    return int(words.sum(dtype=np.uint64)), zlib.crc32(array[::_SAMPLE_STRIDE].tobytes())
