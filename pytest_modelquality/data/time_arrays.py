"""Dictionary encoding of NumPy, pandas, Polars and Arrow arrays of dates and durations."""

from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from .arrays import Array, get_series_library
from .hashing import factorize
from .time_levels import TimeLevels

_MAX_DAYS = 10**8  # `datetime64[us]` overflows soon after this. Databases store infinity as a larger date.


def encode_times(
    times: Array, utc_times: Array | None = None, keep_nanoseconds: bool = False
) -> tuple[Array, TimeLevels]:
    """Encode local `times`. `utc_times` holds the same instants if they have a time zone."""
    dtype = f"{times.dtype.kind}8[us]"
    has_nanoseconds = keep_nanoseconds and np.datetime_data(times.dtype)[0] == "ns"
    if not has_nanoseconds:
        times, utc_times = times.astype(dtype, copy=False), None if utc_times is None else utc_times.astype(dtype)
    codes, row_indices = factorize((times if utc_times is None else utc_times).view(np.int64))
    distinct_times = times[row_indices]
    utc_offsets = None if utc_times is None else (distinct_times - utc_times[row_indices]).astype("m8[us]")
    nanoseconds = None
    if has_nanoseconds:
        nanoseconds = np.where(np.isnat(distinct_times), 0, distinct_times.view(np.int64) % 1000).astype(np.int16)
    return codes, TimeLevels(distinct_times.astype(dtype), utc_offsets, nanoseconds)


def encode_library_times(values: Any) -> tuple[Array, TimeLevels] | None:
    """Encode a pandas, Polars or Arrow column of a temporal type. Return None for any other input."""
    library, dtype = get_series_library(values), getattr(values, "dtype", None)
    if library == "pandas" and getattr(dtype, "kind", None) == "M":
        array = getattr(values, "array", values)
        if hasattr(dtype, "pyarrow_dtype"):
            return encode_arrow_times(array.__arrow_array__())
        utc_times = None if array.tz is None else np.asarray(array.tz_convert(None))
        return encode_times(np.asarray(array.tz_localize(None)), utc_times, keep_nanoseconds=True)
    if library == "polars" and str(dtype).startswith(("Date", "Duration")):
        if getattr(dtype, "time_zone", None):
            return encode_times(values.dt.replace_time_zone(None).to_numpy(), values.to_numpy())
        return encode_times(values.to_numpy())
    if library == "pyarrow" and is_arrow_time(values.type):
        # Stored fingerprints include nanoseconds for these columns only with a time zone or a dictionary.
        keep_nanoseconds = bool(getattr(values.type, "tz", None)) or pa.types.is_dictionary(values.type)
        return encode_arrow_times(values, keep_nanoseconds)
    return None


def is_arrow_time(arrow_type: Any) -> bool:
    value_type = arrow_type.value_type if pa.types.is_dictionary(arrow_type) else arrow_type
    return str(value_type).startswith(("timestamp", "date", "duration"))


def encode_arrow_times(array: Any, keep_nanoseconds: bool = True) -> tuple[Array, TimeLevels]:
    """Encode an Arrow array from its buffers, which does not import pandas."""
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if getattr(array.type, "tz", None):
        return encode_times(_read_arrow_times(pc.local_timestamp(array)), _read_arrow_times(array), keep_nanoseconds)
    return encode_times(_read_arrow_times(array), keep_nanoseconds=keep_nanoseconds)


def _read_arrow_times(array: Any) -> Array:
    validity, data = array.buffers()
    end, is_days = array.offset + len(array), pa.types.is_date32(array.type)
    counts = np.frombuffer(data or b"", np.int32 if is_days else np.int64, end).astype(np.int64)
    if is_days:
        counts = counts.clip(-_MAX_DAYS, _MAX_DAYS)
    unit = "D" if is_days else getattr(array.type, "unit", "ms")
    times = counts.view(f"{'m' if pa.types.is_duration(array.type) else 'M'}8[{unit}]")
    if array.null_count:
        times[np.unpackbits(np.frombuffer(validity, np.uint8), count=end, bitorder="little") == 0] = "NaT"
    return times[array.offset :]
