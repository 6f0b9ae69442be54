"""Blocks of consecutive rows that fit in the CPU cache, with reductions to one value per group."""

from functools import reduce
from typing import override

import numpy as np

from ..data.arrays import Array

_MAX_DOT_LENGTH = 8192  # A longer dot product would start the threads of BLAS.
_MAX_SEQUENTIAL_TERMS = 16_384  # The relative rounding error of a running sum of this many terms is below 1e-12.


class Block:
    """Rows of a single group."""

    def __init__(self, row_count: int) -> None:
        self.row_counts: Array | int = row_count

    def broadcast(self, group_values: Array) -> Array:
        """Return, for each row, the value of its group."""
        return group_values  # NumPy broadcasts its single element.

    def sum(self, values: Array) -> Array | float:
        return float(np.einsum("i->", values))

    def sum_product(self, left: Array, right: Array) -> Array | float:
        if len(left) <= _MAX_DOT_LENGTH:
            return float(left @ right)
        if split := len(left) % _MAX_DOT_LENGTH:
            return self.sum_product(left[:split], right[:split]) + self.sum_product(left[split:], right[split:])
        return float(sum((left.reshape(-1, 1, _MAX_DOT_LENGTH) @ right.reshape(-1, _MAX_DOT_LENGTH, 1)).flat))

    def update_maxima(self, group_maxima: Array, values: Array) -> None:
        """Raise `group_maxima` in place to the maximum of `values` in each group."""
        np.maximum(group_maxima, values.max(), out=group_maxima)


class GroupedBlock(Block):
    """Rows of many groups, in any order."""

    def __init__(self, codes: Array, group_count: int) -> None:
        self._codes, self._group_count = codes.astype(np.intp, copy=False), group_count
        self.row_counts = row_counts = np.bincount(self._codes, minlength=group_count)
        step = _MAX_SEQUENTIAL_TERMS if row_counts.max() > _MAX_SEQUENTIAL_TERMS else len(codes)
        self._parts = [slice(start, start + step) for start in range(0, len(codes), step)]

    @override
    def broadcast(self, group_values: Array) -> Array:
        return group_values.take(self._codes, mode="wrap")  # This mode skips the bounds check.

    @override
    def sum(self, values: Array) -> Array:
        return reduce(np.add, (np.bincount(self._codes[part], values[part], self._group_count) for part in self._parts))

    @override
    def sum_product(self, left: Array, right: Array) -> Array:
        return self.sum(left * right)

    @override
    def update_maxima(self, group_maxima: Array, values: Array) -> None:
        np.maximum.at(group_maxima, self._codes, values)
