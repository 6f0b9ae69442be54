"""Conversion of Arrow arrays to NumPy arrays and columns.

`to_numpy`, and any Python scalar passed to a compute function, make PyArrow import pandas, which takes longer than
reading most files. These functions read the buffers instead.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from ..data.arrays import Array
from ..data.columns import Column, from_levels
from ..data.time_arrays import encode_arrow_times, is_arrow_time

type RawColumn = pa.Array | list[Any]
"""A column as a reader returns it."""

_VALIDITY_BUFFER, _DATA_BUFFER = 0, 1


def combine_chunks(chunked_array: pa.ChunkedArray) -> pa.Array:
    """Return one array, without a copy if there is only one chunk."""
    return chunked_array.chunk(0) if chunked_array.num_chunks == 1 else chunked_array.combine_chunks()


def _unpack_bits(array: pa.Array, buffer_index: int) -> Array:
    packed = np.frombuffer(array.buffers()[buffer_index], np.uint8)
    return np.unpackbits(packed, count=array.offset + len(array), bitorder="little")[array.offset :].view(bool)


def _fill_nulls(array: pa.Array, values: Array, null_value: float) -> Array:
    return np.where(_unpack_bits(array, _VALIDITY_BUFFER), values, null_value) if array.null_count else values


def to_bool_array(array: pa.Array, null_value: bool = False) -> Array:
    return _fill_nulls(array, _unpack_bits(array, _DATA_BUFFER), null_value)


def to_numeric_array(array: pa.Array, null_value: float = np.nan) -> Array:
    kind = "f" if pa.types.is_floating(array.type) else "i" if pa.types.is_signed_integer(array.type) else "u"
    dtype = f"{kind}{array.type.bit_width // 8}"
    values = np.frombuffer(array.buffers()[_DATA_BUFFER], dtype, array.offset + len(array))
    return _fill_nulls(array, values[array.offset :], null_value)


def get_string_buffers(strings: pa.StringArray) -> tuple[Array, Array]:
    """Return the UTF-8 bytes and the offsets into them: string i spans `offsets[i]` to `offsets[i + 1]`."""
    _, offset_buffer, data_buffer = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(strings) + 1, 4 * strings.offset)
    return np.frombuffer(data_buffer or b"", np.uint8, offsets[-1]), offsets


def to_encoded_column(array: pa.Array, convert_level: Callable[[Any], object] | None = None) -> Column:
    """Dictionary-encode `array`, so that only its distinct values become Python objects."""
    if pa.types.is_dictionary(array.type) and len(array.dictionary) > len(array):
        array = array.dictionary_decode()
    array = array.dictionary_encode()
    levels = array.dictionary.to_pylist()
    codes = to_numeric_array(array.indices.cast(pa.int64()), null_value=len(levels))
    if convert_level:
        levels = list(map(convert_level, levels))
    if array.null_count:
        levels.append(None)
    return from_levels(codes, levels)


def is_nested(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_nested(getattr(data_type, "storage_type", data_type)))


def _is_numeric(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_floating(data_type) or pa.types.is_integer(data_type))


def convert_typed_column(array: RawColumn, is_numeric_role: bool) -> Column | Array | list[Any]:
    """Convert a column of a format with types to the form that `read_batch` validates fastest."""
    if isinstance(array, list):
        return array
    data_type = array.type
    if is_arrow_time(data_type):
        column = Column(*encode_arrow_times(array))
        return [column.get_value(index) for index in range(len(array))] if is_numeric_role else column
    if pa.types.is_time64(data_type):  # Without pandas, PyArrow cannot convert nanoseconds.
        array = array.cast(pa.time64("us"), safe=False)
    if pa.types.is_decimal(data_type):
        if data_type.scale == 0 and not is_numeric_role:
            return to_encoded_column(array, int)
        return to_numeric_array(array.cast(pa.string()).cast(pa.float64()))  # A direct cast may round incorrectly.
    if pa.types.is_floating(data_type) or (_is_numeric(data_type) and (is_numeric_role or not array.null_count)):
        return to_numeric_array(array)
    if pa.types.is_boolean(data_type) and not array.null_count:
        return to_bool_array(array)
    if pa.types.is_list(data_type) or pa.types.is_large_list(data_type) or pa.types.is_fixed_size_list(data_type):
        lengths, values = to_numeric_array(array.value_lengths(), null_value=0), array.flatten()
        if lengths.min() == lengths.max() > 0 and _is_numeric(values.type):
            return to_numeric_array(values).reshape(len(array), -1)
    is_encodable = not (
        is_nested(data_type) or pa.types.is_null(data_type) or isinstance(data_type, pa.BaseExtensionType)
    )
    return to_encoded_column(array) if is_encodable and not is_numeric_role else to_list(array)


def to_list(column: RawColumn) -> list[Any]:
    values: list[Any] = column if isinstance(column, list) else column.to_pylist()
    return values
