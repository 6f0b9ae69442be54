"""Quantiles and ranks, in which integer weights count as repeated rows."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..data.arrays import MAX_EXACT_INTEGER, Array
from .groups import find_run_ends, restore_order, sort_matrix, sum_below
from .terms import mask_undefined

Z_95 = 1.959963984540054
_ROUNDING_TOLERANCE = 1e-12


def locate_quantile(q: float, total_weight: Array, weight: Array) -> tuple[Array, Array]:
    """Return the cumulative weights below the two values that enclose quantile `q`, and the interpolation fraction."""
    is_count = (total_weight < MAX_EXACT_INTEGER) & (weight == np.floor(weight)).all(axis=-1)
    lower_rank, fraction = np.divmod(q * (total_weight - 1), 1)
    rank_bounds = np.minimum([lower_rank, lower_rank + 1], total_weight - 1)
    q_bounds = [q * (1 - _ROUNDING_TOLERANCE), min(q * (1 + _ROUNDING_TOLERANCE), 1 - _ROUNDING_TOLERANCE)]
    return np.where(is_count, rank_bounds, np.multiply.outer(q_bounds, total_weight)), np.where(is_count, fraction, 0.5)


def compute_group_quantiles(values: Array, weight: Array | None, q: float) -> Array:
    """Return the quantile `q` of each row of the matrix `values`, interpolated linearly as NumPy does.

    Fractional weights are not row counts, so they use the averaged inverted CDF.
    """
    if weight is None:
        fraction, lower_rank = math.modf(q * (values.shape[1] - 1))
        lower_index = int(lower_rank)
        partitioned = np.partition(values, lower_index)
        low = partitioned[:, lower_index]
        return low + (partitioned[:, lower_index + 1 :].min(axis=1) - low) * fraction if fraction else low
    order, sorted_values = sort_matrix(values)
    cumulative_weight = weight.take(order).cumsum(axis=1)
    total_weight = cumulative_weight[:, -1]
    weight_bounds, fractions = locate_quantile(q, total_weight, weight)
    sorted_indices = (cumulative_weight > weight_bounds[..., np.newaxis]).argmax(axis=-1)
    low, high = sorted_values[np.arange(len(order)), sorted_indices]
    quantiles: Array = np.where(fractions > 0, low + (high - low) * fractions, low)
    return mask_undefined(np.isinf(total_weight), quantiles)


def compute_quantile(values: Array, q: float, weight: Array | None = None) -> float:
    """Return the interpolated quantile `q` of the vector `values`."""
    return float(compute_group_quantiles(values[np.newaxis], None if weight is None else weight[np.newaxis], q)[0])


def compute_group_lower_quantiles(values: Array, weight: Array | None, levels: Sequence[float]) -> Array:
    """Return the element that minimizes the pinball loss, for each of `levels` (the first axis) and each matrix row.

    This is `np.quantile(method="inverted_cdf")`, which is several times slower.
    """
    if weight is None:
        total = values.shape[1] * (1 - _ROUNDING_TOLERANCE)
        indices = [max(math.ceil(level * total) - 1, 0) for level in levels]
        return np.asarray((np.partition(values, indices[0]) if len(indices) == 1 else np.sort(values))[:, indices].T)
    order, sorted_values = sort_matrix(values)
    cumulative_weight = (weight.take(order) / weight.max(axis=1, keepdims=True)).cumsum(axis=1)
    totals = cumulative_weight[:, -1:] * (1 - _ROUNDING_TOLERANCE)
    sorted_indices = [(cumulative_weight >= level * totals).argmax(axis=1) for level in levels]
    return np.asarray(sorted_values[np.arange(len(order)), sorted_indices])


def compute_lower_quantiles(values: Array, weight: Array | None, q: float = 0.5) -> Array:
    """Return `compute_group_lower_quantiles` for the single level `q`."""
    return np.asarray(compute_group_lower_quantiles(values, weight, [q])[0])


def compute_quantile_interval(
    values: Array,
    q: float,
    weight: Array | None,
    row_clusters: Array | None,
    compute_t_critical: Callable[[float], float],
) -> tuple[float, float] | None:
    """Return the order statistics that form a 95% interval of quantile `q`, or None if there are too few rows."""
    effective_row_count = len(values) if weight is None else 1 / np.square(weight / weight.sum()).sum()
    critical_value = Z_95
    if row_clusters is not None:
        effective_row_count, is_estimated = _count_effective_rows(values, q, weight, row_clusters)
        if is_estimated:
            critical_value = compute_t_critical(int(row_clusters.max()))
    if max(q, 1 - q) ** effective_row_count > 0.05:
        return None
    half_width = critical_value * math.sqrt(q * (1 - q) / effective_row_count) + 0.5 / effective_row_count
    lower_q, upper_q = max(q - half_width, 0), min(q + half_width, 1)
    return compute_quantile(values, lower_q, weight), compute_quantile(values, upper_q, weight)


def _count_effective_rows(values: Array, q: float, weight: Array | None, row_clusters: Array) -> tuple[float, bool]:
    """Return the number of independent rows that would locate quantile `q` as precisely as the clusters do (Woodruff).

    The second result is whether that is an estimate, which it is unless each cluster lies on one side of the quantile.
    """
    fractions = np.full(len(values), 1 / len(values)) if weight is None else weight / weight.sum()
    is_above = values > compute_lower_quantiles(values[np.newaxis], fractions[np.newaxis], q)
    above_counts = np.bincount(row_clusters, is_above)
    influences = fractions * (is_above - (fractions * is_above).sum())
    row_variance, variance = np.square(influences).sum(), np.square(np.bincount(row_clusters, influences)).sum()
    is_mixed = (above_counts > 0) & (above_counts < np.bincount(row_clusters))
    if not is_mixed.any() or variance <= _ROUNDING_TOLERANCE * row_variance:
        return float(1 / np.square(np.bincount(row_clusters, fractions)).sum()), False
    variance *= len(above_counts) / (len(above_counts) - 1)
    return float(row_variance / variance / np.square(fractions).sum()), True


def compute_centered_ranks(values: Array, weight: Array | None) -> Array:
    """Return the average ranks along the last axis of a vector or matrix, scaled to the range from -0.5 to 0.5."""
    order, sorted_values = sort_matrix(values.reshape(-1, values.shape[-1]))
    is_run_end = find_run_ends(sorted_values)
    if weight is None and is_run_end.all():
        ranks = (np.arange(order.shape[1]) + 0.5) / order.shape[1] - 0.5
    else:
        sorted_weight = np.ones(order.shape) if weight is None else weight.take(order)
        ranks = sum_below(sorted_weight, is_run_end) / sorted_weight.sum(axis=1, keepdims=True) - 0.5
    return restore_order(ranks, order).reshape(values.shape)
