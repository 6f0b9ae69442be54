"""A digest of floats that is compared with a tolerance, so that no rounding boundary decides whether two are equal.

Each value becomes an integer that is monotonic in it and counts about one per unit in the last place (ULP). A sketch
holds sums of these integers, with pseudo-random coefficients that depend on each row's key. Rounding errors grow as
the square root of the row count, whereas a changed value moves every sum. The arithmetic is exact, so the sums do not
depend on the platform or on the batches. Stored baselines hold sketches, so no change may alter their values.
"""

import math
from functools import cache
from typing import NamedTuple, override

import numpy as np

from .arrays import Array

MAX_ROUNDING_ULPS = 2**16  # Rounding to 12 significant digits moves a value by at most 45,036 ULPs.
SKETCH_PATTERN = r"[0-9]{1,19}(?:\.[0-9a-f]{16}){4}"
_MAX_SHORT_DECIMAL_ULPS = 2**8  # The same bound for a value that has at most 11 significant digits.
_MAX_COEFFICIENT = 2**15
_TOLERANCE_FACTOR = 4  # With the slack in the bounds above, this is over 7 standard deviations.
_MODULUS = 2**64


class Sketch(NamedTuple):
    long_decimal_count: int  # The number of values that rounding to 12 significant digits can change.
    sums: tuple[int, ...]

    @classmethod
    def parse(cls, text: str) -> Sketch:
        """Invert `str`. `text` matches `SKETCH_PATTERN`."""
        count_text, *sum_texts = text.split(".")
        return cls(int(count_text), tuple(int(sum_text, 16) for sum_text in sum_texts))

    @override
    def __str__(self) -> str:
        return ".".join([str(self.long_decimal_count), *(f"{value:016x}" for value in self.sums)])

    def merge(self, other: Sketch) -> Sketch:
        sums = tuple((first + second) % _MODULUS for first, second in zip(self.sums, other.sums, strict=True))
        return Sketch(self.long_decimal_count + other.long_decimal_count, sums)

    def is_close(self, other: Sketch, row_count: int) -> bool:
        """Return whether rounding alone explains the difference between two sketches of `row_count` values."""
        long_decimal_count = min(self.long_decimal_count + other.long_decimal_count, row_count)
        squared_error = long_decimal_count * MAX_ROUNDING_ULPS**2 + row_count * _MAX_SHORT_DECIMAL_ULPS**2
        tolerance = _TOLERANCE_FACTOR * _MAX_COEFFICIENT * math.isqrt(squared_error)
        differences = ((first - second) % _MODULUS for first, second in zip(self.sums, other.sums, strict=True))
        return all(min(difference, _MODULUS - difference) <= tolerance for difference in differences)


def compute_sketch(values: Array, row_keys: Array) -> Sketch:
    """Sketch finite float64 `values`. `row_keys` are 64-bit hashes, each of which supplies four coefficients."""
    # Odd, with a magnitude from 2**14 to 2**15, so that every sum is sensitive to every row.
    random_bits = row_keys.astype("<u8", copy=False).view("<i2").reshape(-1, 4)
    coefficients = ((random_bits | 0x4001) & 0x7FFF) * (random_bits >> 15 | 1)
    magnitudes, signs = np.abs(values), np.sign(values).astype(np.int64)
    sums: list[int] = []
    # The square root separates values with equal sums in rows that have the same key.
    for first_index, floats in ((0, magnitudes), (2, np.sqrt(magnitudes))):
        bits = floats.view(np.int64)
        integers = (bits - (bits >> 16)) * signs  # Otherwise the multiples of a power of two would vanish modulo 2**64.
        sums += (int((integers * coefficients[:, first_index + index]).sum()) % _MODULUS for index in range(2))
    return Sketch(_count_long_decimals(magnitudes), tuple(sums))


def _count_long_decimals(magnitudes: Array) -> int:
    scaled = magnitudes * _build_decimal_scales().take(magnitudes.view(np.int64) >> 52)
    is_long = (np.abs(scaled - np.rint(scaled)) > 1e-4) | ((scaled < 1e10) & (magnitudes > 0))
    return int(np.count_nonzero(is_long))


@cache
def _build_decimal_scales() -> Array:
    """Return, by biased binary exponent, the power of ten that scales a value to between 1e10 and 2e11, if finite."""
    decimal_exponents = np.floor((np.arange(2048) - 1023) * 0.30102999566398120).astype(int)
    return np.array([float(f"1e{min(10 - exponent, 308)}") for exponent in decimal_exponents.tolist()])
