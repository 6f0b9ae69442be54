"""DeLong's standard error of ROC AUC, and of the difference between two models' AUCs on the same rows.

A row's placement is the proportion of the opposite class that it is correctly ordered against, with ties counting half.
Its influence on the AUC is its fraction of its class's weight times (placement - AUC). Influences subtract between
models and average over one-vs-rest classes, and the variance is the sum of their squares. With clusters, they are
summed per cluster before they are squared, as in Obuchowski (1997).
"""

from collections.abc import Iterable, Sequence

import numpy as np

from ..data.arrays import Array
from .groups import (
    count_class_units,
    find_run_ends,
    find_unit_offsets,
    get_row_groups,
    repeat_groups,
    restore_order,
    sort_matrix,
    sum_below,
    transform_groups,
)
from .terms import MetricInput

_ROUNDING_VARIANCE = 1e-26


@np.errstate(all="ignore")
def compute_delong_errors(
    rows: MetricInput,
    strata: Array,
    class_scores: Iterable[tuple[int, Sequence[Array]]],
    offsets: Array,
    row_clusters: Array | None,
) -> tuple[Array, Array]:
    """Return each group's standard error and degrees of freedom, for the mean AUC of the classes that it has.

    Args:
        strata: Each row's class, or whether it has the only class that is measured.
        class_scores: The index of each class that is measured, with the model's and optionally the baseline's scores.
    """
    unit_counts = count_class_units(strata, offsets, row_clusters)
    influences, measured_class_counts = np.zeros(len(rows)), np.zeros(len(unit_counts))
    for class_index, scores in class_scores:
        is_positive = rows.y == class_index
        counts = unit_counts if strata.dtype == bool else count_class_units(is_positive, offsets, row_clusters)
        measured_class_counts += counts[:, 1] > 0
        for sign, score in zip((1, -1), scores, strict=False):
            columns = is_positive, score, rows.weight, repeat_groups(counts, offsets)
            influences += sign * transform_groups(_compute_influences, offsets, *columns)
    influences /= repeat_groups(np.maximum(measured_class_counts, 1), offsets)
    # Each row's part of its cluster's squared total, which attributes the variance to the classes.
    squares = influences * (influences if row_clusters is None else np.bincount(row_clusters, influences)[row_clusters])
    row_cells = get_row_groups(offsets) * unit_counts.shape[1] + strata
    class_variances = np.bincount(row_cells, squares, unit_counts.size).reshape(unit_counts.shape)
    if (unit_counts == 1).any():  # The term of a class with one unit is not an estimate of a variance.
        squares *= unit_counts.take(row_cells) > 1
    unit_squares = squares if row_clusters is None else np.bincount(row_clusters, squares)
    unit_offsets = find_unit_offsets(offsets, row_clusters)
    fourth_power_sums = np.add.reduceat(np.square(unit_squares), unit_offsets[:-1])
    return _summarize_variances(class_variances, fourth_power_sums, unit_counts, np.diff(unit_offsets))


def _summarize_variances(
    class_variances: Array, fourth_power_sums: Array, class_unit_counts: Array, unit_counts: Array
) -> tuple[Array, Array]:
    """Apply Satterthwaite's approximation: a variance is less certain if it comes from a small class or few units."""
    variances, has_variance = class_variances.sum(axis=1), class_unit_counts > 1
    # Influences of two classes may cancel within a cluster.
    class_fractions = (class_variances / variances[:, np.newaxis]).clip(0, 1)
    inverse_class_dof = (np.square(class_fractions) / (class_unit_counts - 1)).sum(axis=1, where=has_variance)
    inverse_unit_dof = (fourth_power_sums / variances**2 - 1 / unit_counts) / 2
    max_dof = unit_counts - (class_unit_counts.sum(axis=1) != unit_counts)  # Fewer if classes share a cluster.
    degrees_of_freedom = 1 / np.max([inverse_class_dof, inverse_unit_dof, 1 / max_dof], axis=0)
    special_cases = [has_variance.sum(axis=1) < 2, variances < _ROUNDING_VARIANCE]
    return (
        np.select(special_cases, [np.nan, 0], np.sqrt(variances)),
        np.select(special_cases, [1, unit_counts - 1], degrees_of_freedom),
    )


def _compute_influences(is_positive: Array, score: Array, weight: Array | None, unit_counts: Array) -> Array:
    """Return each row's influence on the AUC, including Bessel's correction, for matrices with one group per row.

    The last axis of `unit_counts` has the group's numbers of negative and of positive units.
    """
    order, sorted_scores = sort_matrix(score)
    is_run_end, is_positive = find_run_ends(sorted_scores), is_positive.take(order)
    weights = 1.0 if weight is None else weight.take(order) / weight.max(axis=1, keepdims=True)
    class_weights = weights * ~is_positive, weights * is_positive
    for values in class_weights:
        totals = values.sum(axis=1, keepdims=True)
        values /= np.where(totals > 0, totals, 1)
    sorted_influences = np.zeros(order.shape)
    for label, sign in enumerate((-1, 1)):
        placements, counts = sum_below(class_weights[1 - label], is_run_end), unit_counts[:, :1, label]
        # In a macro average, a class with one unit has no sample variance: its distance from chance is used instead.
        placements -= np.where(counts > 1, np.einsum("gi,gi->g", class_weights[label], placements)[:, np.newaxis], 0.5)
        placements *= class_weights[label]
        placements *= sign * np.sqrt(counts / np.maximum(counts - 1, 1))
        sorted_influences += placements
    return restore_order(sorted_influences, order)
