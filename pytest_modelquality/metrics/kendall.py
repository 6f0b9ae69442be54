"""Kendall's tau-b for many groups at once."""

import numpy as np
lazy from scipy.stats import kendalltau

from ..data.arrays import Array
from .groups import find_run_ends, sort_matrix

_RANK_BITS = 10
_MAX_PAIRWISE_SIZE = 1 << _RANK_BITS  # Up to this group size, comparing all pairs is faster than a call per group.


def compute_kendall_taus(y: Array, pred: Array) -> Array:
    """Return the correlation in each row of the two matrices. No row may be constant."""
    size = y.shape[1]
    if size > _MAX_PAIRWISE_SIZE:
        return np.array([kendalltau(*group, method="asymptotic").statistic for group in zip(y, pred, strict=True)])
    order, sorted_targets = sort_matrix(y)
    target_ranks = _rank_sorted(sorted_targets)
    order, sorted_predictions = sort_matrix(pred.take(order))
    prediction_ranks = _rank_sorted(sorted_predictions)
    keys = np.sort(prediction_ranks << _RANK_BITS | target_ranks.take(order))
    # The sum of the ranks is the number of pairs that are not tied.
    target_pairs, prediction_pairs, joint_pairs = (
        ranks.sum(axis=1) for ranks in (target_ranks, prediction_ranks, _rank_sorted(keys))
    )
    discordant_pairs = _count_inversions(keys & (_MAX_PAIRWISE_SIZE - 1))
    untied_pairs = target_pairs + prediction_pairs - joint_pairs
    return np.asarray((untied_pairs - 2 * discordant_pairs) / np.sqrt(target_pairs * prediction_pairs))


def _rank_sorted(sorted_values: Array) -> Array:
    """Return the number of lower values in the same row of the matrix."""
    ranks = np.tile(np.arange(sorted_values.shape[1], dtype=np.int32), (len(sorted_values), 1))
    if (is_run_end := find_run_ends(sorted_values)).all():
        return ranks
    ranks[:, 1:] *= is_run_end[:, :-1]
    return np.maximum.accumulate(ranks, axis=1)


def _count_inversions(ranks: Array) -> Array:
    columns = np.ascontiguousarray(ranks.T, np.int16)
    counts = np.zeros_like(columns)
    for lag in range(1, len(columns)):
        counts[lag:] += columns[:-lag] > columns[lag:]
    return np.asarray(counts.sum(axis=0))
