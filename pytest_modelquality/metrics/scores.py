"""The quantities that metrics derive from a classifier's scores."""

import numpy as np

from ..data.arrays import Array
from ..data.scores import find_non_probability_rows
from ..data.target import ScoreLayout
from .groups import find_run_ends, sort_matrix
from .terms import MetricInput, Term


def compute_threshold_counts(is_positive: Array, score: Array, weight: Array | None) -> tuple[Array, Array]:
    """Return the true and false positives with each distinct value of the vector `score` as the threshold."""
    [true_positives], [false_positives] = compute_group_threshold_counts(
        is_positive[np.newaxis], score[np.newaxis], None if weight is None else weight[np.newaxis]
    )
    return true_positives, false_positives


def compute_group_threshold_counts(is_positive: Array, score: Array, weight: Array | None) -> tuple[Array, Array]:
    """Return the true and false positives with each score as the threshold, from the highest down.

    The arguments and results are matrices with one group per row. Tied scores give one point of the curve, which is
    repeated if there are several groups, so that their curves have the same length.
    """
    if weight is None and score.min() >= 0:
        true_positives, false_positives, is_threshold = _count_by_packed_sort(is_positive, score)
    else:
        order, negated_scores = sort_matrix(-score)
        is_threshold, is_positive = find_run_ends(negated_scores), is_positive.take(order)
        sorted_weight = 1.0 if weight is None else weight.take(order) / weight.max(axis=1, keepdims=True)
        true_positives = np.cumsum(sorted_weight * is_positive, axis=1)
        false_positives = np.cumsum(sorted_weight * ~is_positive, axis=1)
    if is_threshold.all():
        return true_positives, false_positives
    point_indices = np.flatnonzero(is_threshold)
    if len(score) > 1:
        point_indices = np.repeat(point_indices, np.diff(point_indices, prepend=-1))
    point_indices = point_indices.reshape(len(score), -1)
    return true_positives.take(point_indices), false_positives.take(point_indices)


def _count_by_packed_sort(is_positive: Array, score: Array) -> tuple[Array, Array, Array]:
    """Return the cumulative true and false positives by descending `score`, and a mask of the last of tied scores.

    Non-negative floats are ordered like their bit patterns, and their sign bit leaves room for the label. That
    allows a sort, which is several times faster than an argsort.
    """
    keys = score.view(np.uint64) * np.uint64(2**64 - 2)  # Shift left and negate, so that the highest score is first.
    keys -= np.uint64(2)  # Zero wraps around to the end.
    keys |= is_positive
    keys.sort()
    labels = keys & np.uint64(1)
    keys ^= labels
    is_threshold = find_run_ends(keys)
    # Allocation costs more than the arithmetic, so the results reuse both buffers.
    true_positives, false_positives = keys.view(np.float64), labels.view(np.float64)
    true_positives[:] = labels.view(np.int64).cumsum(axis=1, out=labels.view(np.int64))
    predicted_positives = np.arange(1, score.shape[1] + 1, dtype=np.uint32 if score.size < 2**32 else float)
    np.subtract(predicted_positives, true_positives, out=false_positives)
    return true_positives, false_positives, is_threshold


def _get_true_class_score(rows: MetricInput) -> Array:
    if rows.output.score_layout is ScoreLayout.VECTOR:
        return np.where(rows.y == rows.target.positive_index, rows.score, 1 - rows.score)
    return rows.score[np.arange(len(rows)), rows.y]


def _find_non_probabilities(rows: MetricInput) -> Array:
    return find_non_probability_rows(rows.score)


TRUE_CLASS_SCORE = Term(_get_true_class_score)
IS_NOT_PROBABILITY = Term(_find_non_probabilities)
