"""Standard errors by the delta method, with numerical derivatives.

The estimators draw no random numbers, and do not depend on the order of the rows or on how they are batched.
All of them process every segment at once.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ..data.arrays import Array
from ..data.hashing import mix_hashes

DERIVATIVE_STEP = 1e-4  # In standard errors: small enough for a derivative, and large enough to exceed rounding.
_MAX_DIRECTIONS = 64
MIN_RELATIVE_VARIANCE = 1e-13  # A smaller variance is the rounding error of terms that cancel.
MIN_CELL_VARIANCE = 1e-20  # The same for a statistic of confusion cells, whose magnitude is about 1.


@np.errstate(all="ignore")
def compute_moment_errors(
    statistic: Callable[[Array], Array], sums: Array, cross_products: Array, unit_counts: Array
) -> Array:
    """Return, per segment, the standard error of a function of sums.

    Args:
        statistic: Maps perturbed sums of shape (sums, perturbations, segments) to (perturbations, segments).
        sums: The sums over the sampling units, of shape (sums, segments).
        cross_products: The sums of the pairwise products of the units' terms, of shape (sums, sums, segments).
        unit_counts: The number of sampling units in each segment.
    """
    # Both factors of the quadratic form are normalized, so that it neither overflows nor underflows.
    norms = np.sqrt(np.einsum("iis->is", cross_products))
    gradient, scale = compute_moment_gradient(statistic, sums, norms)
    cosines = np.nan_to_num(cross_products / norms / norms[:, None])
    variance = np.einsum("is,ijs,js->s", gradient, cosines, gradient)
    variance = np.where(variance < MIN_RELATIVE_VARIANCE, 0, variance)
    return np.asarray(scale * np.sqrt(variance * unit_counts / (unit_counts - 1)))


@np.errstate(all="ignore")
def compute_moment_gradient(statistic: Callable[[Array], Array], sums: Array, norms: Array) -> tuple[Array, Array]:
    """Return the gradient of `statistic` by `sums / norms`, as a factor of at most 1 and a scale per segment.

    `norms` are the Euclidean norms of the terms of `sums`. The other arguments are those of `compute_moment_errors`.
    """
    sum_count = len(sums)
    signs = np.hstack([np.eye(sum_count), -np.eye(sum_count)])
    values = statistic(sums[:, None] + DERIVATIVE_STEP * signs[:, :, None] * norms[:, None])
    gradient = np.where(norms > 0, (values[:sum_count] - values[sum_count:]) / (2 * DERIVATIVE_STEP), 0)
    scale = np.abs(gradient).max(axis=0)
    return np.where(scale == 0, 0, gradient / scale), scale


@np.errstate(all="ignore")
def compute_cell_errors(
    statistic: Callable[[Array], Array], cell_segments: Array, weight_norms: Array, unit_counts: Array
) -> Array:
    """Return, per segment, the standard error of a function of confusion cells.

    Args:
        statistic: Maps an increment of each cell's weight to one value per segment.
        cell_segments: The segment index of each cell, sorted.
        weight_norms: The Euclidean norm of the sampling units' weights in each cell.
        unit_counts: The number of sampling units in each segment.
    """
    variance = np.zeros(len(unit_counts))
    for signs in iter_cell_directions(cell_segments):
        step = DERIVATIVE_STEP * weight_norms * signs
        variance += ((statistic(step) - statistic(-step)) / (2 * DERIVATIVE_STEP)) ** 2
    return np.sqrt(np.where(variance < MIN_CELL_VARIANCE, 0, variance) * unit_counts / (unit_counts - 1))


def iter_cell_directions(cell_segments: Array) -> Iterator[Array]:
    """Yield vectors of -1, 0 and 1 that each select one cell per segment, and together select every cell once.

    In a segment with more than `_MAX_DIRECTIONS` cells a vector selects several. Their signs are pseudo-random, so
    that the cross terms cancel in expectation.
    """
    ranks = np.arange(len(cell_segments)) - np.searchsorted(cell_segments, cell_segments)
    signs = np.where(mix_hashes(ranks) & np.uint64(1), 1, -1)
    for direction in range(min(int(ranks.max(initial=0)) + 1, _MAX_DIRECTIONS)):
        yield np.where(ranks % _MAX_DIRECTIONS == direction, signs, 0)
