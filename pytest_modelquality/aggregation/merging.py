"""Merging of moment sums that were computed around different pivots and at different scales."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations

import numpy as np

from ..data.arrays import Array
from .moment_sums import MomentSums, merge_violations
from .scaling import NO_SCALING, Product, Scaling, align_scales


def concatenate_sums(parts: Sequence[MomentSums]) -> MomentSums:
    """Concatenate the groups of `parts`, keeping the sums that all of them have."""
    scaling = NO_SCALING
    if any(part.scaling.exponents for part in parts):
        scaling = Scaling(_concatenate_shared([part.scaling.make_explicit(part.totals).exponents for part in parts]))
    return MomentSums(
        _concatenate_shared([part.totals for part in parts]),
        _concatenate_shared([part.maxima for part in parts]),
        _concatenate_shared([part.pivots for part in parts]),
        scaling,
        merge_violations(part.violations for part in parts),
    )


@np.errstate(all="ignore")
def merge_groups(sums: MomentSums, codes: Array, merged_count: int) -> MomentSums:
    """Merge the groups that share a code, around the pivots of the largest of them. No group may be empty."""
    largest_groups = np.zeros(merged_count, np.intp)
    order = np.argsort(sums.row_counts, kind="stable")
    largest_groups[codes[order]] = order
    pivots = {key: values[largest_groups] for key, values in sums.pivots.items()}
    shifts = {key: values - pivots[key][codes] for key, values in sums.pivots.items()}
    scaling, totals, shifts = align_scales(sums.scaling, sums.totals, shifts, codes, merged_count)
    merged_totals = {
        product: np.bincount(codes, _recenter_total(product, totals, shifts), merged_count) for product in totals
    }
    maxima = {key: np.full(merged_count, -np.inf) for key in sums.maxima}
    for key, values in sums.maxima.items():
        np.maximum.at(maxima[key], codes, values)
    return MomentSums(merged_totals, maxima, pivots, scaling, sums.violations)


def _concatenate_shared[K](parts: Sequence[Mapping[K, Array]]) -> dict[K, Array]:
    shared_keys = (key for key in parts[0] if all(key in part for part in parts))
    return {key: np.concatenate([part[key] for part in parts]) for key in shared_keys}


def _recenter_total(product: Product, totals: Mapping[Product, Array], shifts: Mapping[str, Array]) -> Array:
    """Return the sum of `product` with its shift added to each centered factor, by binomial expansion."""
    centered_indices = [index for index, key in enumerate(product) if key in shifts]
    total = totals[product]
    for shift_count in range(1, len(centered_indices) + 1):
        for shift_indices in combinations(centered_indices, shift_count):
            remainder = totals[tuple(key for index, key in enumerate(product) if index not in shift_indices)]
            total = total + reduce(np.multiply, (shifts[product[index]] for index in shift_indices), remainder)
    return total
