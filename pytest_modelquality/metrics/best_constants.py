"""The constant predictions that minimize the regression losses.

Each function takes the targets and weights as matrices with one group per row, and returns one constant per group.
"""

from collections.abc import Callable

import numpy as np

from ..data.arrays import Array
from .groups import sort_matrix
from .quantiles import compute_lower_quantiles, locate_quantile

_BISECTION_STEP_COUNT = 36  # The loss is smooth, so its error is about the square of that of the constant.
_BLOCK_SIZE = 16_384  # The temporary arrays of this many windows stay in the CPU cache.
_TANH_SATURATION = 20  # From here on, tanh is 1 to the precision of float64.


def compute_means(y: Array, weight: Array | None, **_: float) -> Array:
    return np.asarray(np.average(y, axis=1, weights=None if weight is None else _normalize_weights(weight)))


def minimize_relative_error(y: Array, weight: Array | None) -> Array:
    """Return the median of the targets, weighted by their inverse magnitude."""
    magnitudes = np.abs(y)
    inverse_magnitudes = magnitudes.min(axis=1, keepdims=True) / magnitudes
    return compute_lower_quantiles(y, inverse_magnitudes * (1 if weight is None else weight))


def minimize_epsilon_insensitive_loss(y: Array, weight: Array | None, epsilon: float) -> Array:
    """Up to a constant, the loss is the mean absolute error to both `y - epsilon` and `y + epsilon`."""
    bounds, weights = np.hstack([y - epsilon, y + epsilon]), None if weight is None else np.tile(weight, 2)
    # The midpoint of the optimal range avoids a rounding error at its ends, where the loss may be exactly zero.
    return compute_lower_quantiles(bounds, weights) / 2 - compute_lower_quantiles(-bounds, weights) / 2


def minimize_huber_loss(y: Array, weight: Array | None, delta: float) -> Array:
    return _find_zero_slope(lambda errors: errors.clip(-delta, delta, out=errors), y, weight, delta)


def minimize_log_cosh(y: Array, weight: Array | None) -> Array:
    return _find_zero_slope(lambda errors: np.tanh(errors, out=errors), y, weight, _TANH_SATURATION)


def _find_zero_slope(compute_slopes: Callable[[Array], Array], y: Array, weight: Array | None, radius: float) -> Array:
    """Minimize a convex loss by bisection. It is linear for errors above `radius`, so the median is that close."""
    medians, errors = compute_lower_quantiles(y, weight), np.empty(y.shape)
    low, high = np.maximum(medians - radius, y.min(axis=1)), np.minimum(medians + radius, y.max(axis=1))
    weight = None if weight is None else _normalize_weights(weight)
    for _ in range(_BISECTION_STEP_COUNT):
        middle = low / 2 + high / 2
        slopes = compute_slopes(np.subtract(middle[:, np.newaxis], y, out=errors))
        is_rising = (np.einsum("gi->g", slopes) if weight is None else np.einsum("gi,gi->g", slopes, weight)) > 0
        low, high = np.where(is_rising, low, middle), np.where(is_rising, middle, high)
    return np.asarray(low / 2 + high / 2)


def minimize_error_quantile(y: Array, weight: Array | None, q: float = 0.5) -> Array:
    """Return the point that minimizes the quantile `q` of the distances to the targets.

    It is the midpoint of a window of sorted targets whose weight just exceeds one of the two cumulative weights that
    enclose the quantile. Each target starts one inner and one outer window.
    """
    size, group_indices = y.shape[1], np.arange(len(y))
    if weight is None:
        sorted_targets, cumulative_weight = np.sort(y), None
        window_weights, fractions = locate_quantile(q, np.array([float(size)]), np.ones((1, 1)))
    else:
        order, sorted_targets = sort_matrix(y)
        cumulative_weight = np.cumulative_sum(weight.take(order), axis=1, include_initial=True)
        window_weights, fractions = locate_quantile(q, cumulative_weight[:, -1], weight)
    targets = np.pad(sorted_targets, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))

    def find_ends(block: slice, widths: Array) -> Array:
        if cumulative_weight is None:
            return targets.take(np.arange(block.start, block.stop) + int(widths.item()) + 1, axis=1, mode="clip")
        return np.take_along_axis(targets, _count_at_most(cumulative_weight, cumulative_weight[:, block] + widths), 1)

    def search_block(block: slice) -> tuple[Array, Array]:
        """Return the best constants and their quantiles among the windows that start in `block`."""
        starts = sorted_targets[:, block]
        inner_ends, outer_ends = (find_ends(block, widths) for widths in window_weights[..., np.newaxis])
        centers = starts / 2 + inner_ends / 2
        radii = inner_ends - centers
        next_distances = np.maximum(np.minimum(outer_ends - centers, centers - targets[:, block]), radii)
        inner_quantiles = radii + fractions[:, np.newaxis] * (next_distances - radii)
        quantiles = np.fmin(np.hstack([inner_quantiles, outer_ends / 2 - starts / 2]), np.inf)
        best = group_indices, quantiles.argmin(axis=1)
        return np.hstack([centers, starts / 2 + outer_ends / 2])[best], quantiles[best]

    blocks = (slice(start, min(start + _BLOCK_SIZE, size)) for start in range(0, size, _BLOCK_SIZE))
    constants, quantiles = np.stack(list(map(search_block, blocks)), axis=1)
    return np.asarray(constants[quantiles.argmin(axis=0), group_indices])


def _count_at_most(sorted_values: Array, limits: Array) -> Array:
    """Return `np.searchsorted(side="right")` for each row. Complex numbers are ordered by their real part first."""
    if len(limits) == 1:
        return np.searchsorted(sorted_values[0], limits, side="right")
    group_indices = np.arange(len(limits))[:, np.newaxis]
    flat_indices = np.searchsorted((group_indices + 1j * sorted_values).ravel(), group_indices + 1j * limits, "right")
    return np.asarray((flat_indices - group_indices * sorted_values.shape[1]).clip(0, sorted_values.shape[1]))


def _normalize_weights(weight: Array) -> Array:
    return np.asarray(weight / weight.max(axis=1, keepdims=True))
