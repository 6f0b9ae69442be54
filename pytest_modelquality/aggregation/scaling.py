"""Scaling by powers of two, which is exact and keeps sums of products within the floating-point range.

Sums are scaled only after an overflow or underflow, so ordinary inputs have no exponents and pay nothing.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array

type Product = tuple[str, ...]  # The sorted keys of a product's factors. The empty product counts rows.

_ZERO_EXPONENT = -2000  # For a factor that is zero in every row: lower than the exponent of any other number.
_MAX_UNSCALED_SHIFT = 1e60  # Its fourth power, the highest in any sum, is still finite.


class Scaling(NamedTuple):
    """By factor key, the power of two by which each group's values were divided."""

    exponents: Mapping[str, Array] = frozendict()

    def unscale(self, key: str, values: Array, power: int = 1) -> Array:
        """Undo the scaling of per-group `values` that are proportional to the factor `key` raised to `power`."""
        return np.ldexp(values, power * self.exponents[key]) if key in self.exponents else values

    def make_explicit(self, totals: Mapping[Product, Array]) -> Scaling:
        """Return an equivalent scaling that has exponents, also if `totals` were not scaled."""
        if self.exponents:
            return self
        exponents = {}
        for key in {key for product in totals for key in product}:
            # When groups are merged, a factor that is zero in one must not set the scale for a tiny one in another.
            is_nonzero = np.any([total != 0 for product, total in totals.items() if key in product], axis=0)
            exponents[key] = np.where(is_nonzero, 0, _ZERO_EXPONENT)
        return Scaling(exponents)


NO_SCALING = Scaling()


def fit_scaling(max_magnitudes: Mapping[str, Array]) -> Scaling:
    """Return the scaling that maps each factor's maximum magnitude per group into [0.5, 1)."""
    return Scaling({key: _compute_exponents(magnitudes) for key, magnitudes in max_magnitudes.items()})


def scale_values(values: Array, exponents: Array) -> Array:
    return np.ldexp(values, -exponents)


def align_scales(
    scaling: Scaling, totals: Mapping[Product, Array], shifts: Mapping[str, Array], codes: Array, merged_count: int
) -> tuple[Scaling, Mapping[Product, Array], Mapping[str, Array]]:
    """Bring groups that share a code to a common scale, which also covers the `shifts` of their pivots.

    Return the scaling of the `merged_count` merged groups, and `totals` and `shifts` on that scale.
    """
    if not (scaling.exponents or _has_extreme_values(shifts.values())):
        return scaling, totals, shifts
    merged_exponents, increments, scaled_shifts = {}, {}, dict(shifts)
    for key, exponents in scaling.make_explicit(totals).exponents.items():
        required_exponents = np.maximum(exponents, _compute_exponents(shifts[key])) if key in shifts else exponents
        merged_exponents[key] = np.full(merged_count, _ZERO_EXPONENT, np.intc)
        np.maximum.at(merged_exponents[key], codes, required_exponents)
        increments[key] = (merged_exponents[key][codes] - exponents).astype(np.intc)
        if key in shifts:
            scaled_shifts[key] = scale_values(shifts[key], merged_exponents[key][codes])
    scaled_totals = {
        product: np.ldexp(total, -sum(increments[key] for key in product)) for product, total in totals.items()
    }
    return Scaling(merged_exponents), scaled_totals, scaled_shifts


def _has_extreme_values(arrays: Iterable[Array]) -> bool:
    magnitudes = (np.abs(values[values != 0]) for values in arrays)
    return any(((values > _MAX_UNSCALED_SHIFT) | (values < 1 / _MAX_UNSCALED_SHIFT)).any() for values in magnitudes)


def _compute_exponents(values: Array) -> Array:
    _, exponents = np.frexp(values)
    return np.asarray(np.where(values == 0, _ZERO_EXPONENT, exponents), np.intc)
