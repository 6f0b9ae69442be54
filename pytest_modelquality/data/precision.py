"""Comparisons between decimal literals and values that were widened from float32, float16 or bfloat16.

The float32 nearest to 0.7 is 0.699999988 in float64. Metrics use that value, but `threshold: 0.7` must include it.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from .arrays import Array

_SIGNIFICANT_DIGITS = frozendict(float32=9, float16=5, bfloat16=4)  # Enough to identify any value of the dtype.


def get_narrow_dtypes(values: Any, array: Array) -> frozenset[str]:
    """Return the name of the narrow float dtype of `values`, if any. `array` is its NumPy conversion."""
    name = "bfloat16" if is_bfloat16(values) else array.dtype.name
    return frozenset({name} & _SIGNIFICANT_DIGITS.keys())


def is_bfloat16(values: Any) -> bool:
    """Return whether `values`, or the first item of a list, is a bfloat16 tensor or array."""
    while isinstance(values, (list, tuple)) and values:
        values = values[0]
    return str(getattr(values, "dtype", "")).endswith("bfloat16")


@np.errstate(over="ignore")
def cast_to_dtype(values: Array, dtype: str) -> Array:
    """Return the nearest values of `dtype`. NumPy has no bfloat16, so those are stored as float32."""
    if dtype != "bfloat16":
        return values.astype(dtype)
    bits = values.astype(np.float32).view(np.uint32)  # bfloat16 is the upper half; ties round to even.
    rounded: Array = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
    return rounded.view(np.float32)


def reaches_threshold(score: Array, threshold: float, dtypes: Collection[str]) -> Array:
    """Return `score >= threshold` as it evaluates in the original dtype of `score`."""
    row_mask = score >= threshold
    for dtype in dtypes:
        if (rounded := cast_to_dtype(np.array([threshold]), dtype).item()) < threshold:
            row_mask |= score == rounded
    return row_mask


@np.errstate(all="ignore")
def restore_decimals(values: Array, dtypes: Collection[str]) -> Array:
    """Replace each float64 value of one of `dtypes` with the shortest decimal that rounds to it in that dtype."""
    restored = values
    for dtype in sorted(dtypes, key=_SIGNIFICANT_DIGITS.__getitem__, reverse=True):
        magnitude = np.floor(np.log10(np.abs(values)))
        digit_limit = _SIGNIFICANT_DIGITS[dtype]
        # With 3 digits fewer, every decimal survives the dtype, so no shorter one needs a pass of its own.
        for digit_count in range(digit_limit, digit_limit - 4, -1):
            scale = 10.0 ** np.maximum(digit_count - 1 - magnitude, 0)
            decimals = np.round(values * scale) / scale
            restored = np.where(cast_to_dtype(decimals, dtype) == values, decimals, restored)
    return restored


@np.errstate(all="ignore")
def widen_floats(floats: Array) -> Array:
    """Convert NumPy floats to float64, so that a float32 0.1 becomes 0.1.

    Unlike `restore_decimals`, this keeps a value exact if it has no decimal within about the dtype's precision.
    Fingerprints hash the result for row ids, so stored baselines depend on it.
    """
    exact = floats.astype(np.float64)
    widened, precision = exact, np.finfo(floats.dtype).precision
    magnitude = np.floor(np.log10(np.abs(exact)))
    for digit_count in (precision + 1, precision):
        scale = 10.0 ** (digit_count - 1 - magnitude)
        decimals = np.round(exact * scale) / scale
        widened = np.where((decimals.astype(floats.dtype) == floats) & (scale > 1), decimals, widened)
    return widened
