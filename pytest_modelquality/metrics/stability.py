"""The metrics that compare a model's output with the baseline's on the same rows."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..data.arrays import Array
from ..data.scores import get_class_score
from ..data.target import CLASSIFICATION_TASKS, REGRESSION_TASKS
from ..exceptions import ModelQualityError
from .definition import (
    BASELINE_ROLE,
    GroupedRowFormula,
    GroupedValues,
    MetricDefinition,
    MomentFormula,
    Parameter,
    Unit,
)
from .groups import reduce_groups
from .quantiles import compute_group_lower_quantiles
from .terms import SAMPLE_WEIGHT, MetricInput, Term

_MIN_BIN_PROPORTION = 1e-4  # An empty bin would make the index infinite.


def _find_flips(rows: MetricInput) -> Array:
    return np.asarray(rows.pred != rows.get_baseline().require_pred(), float)


def _find_negative_flips(rows: MetricInput) -> Array:
    return np.asarray((rows.get_baseline().require_pred() == rows.y) & (rows.pred != rows.y), float)


_FLIP = Term(_find_flips)
_NEGATIVE_FLIP = Term(_find_negative_flips)
FLIP_TERMS = frozendict(flip_rate=_FLIP, negative_flip_rate=_NEGATIVE_FLIP)  # By metric name.


def _select_outputs(rows: MetricInput) -> tuple[list[Array], bool]:
    """Return the model's and the baseline's values to compare, and whether they are class indices."""
    output, baseline, target = rows.output, rows.get_baseline(), rows.target
    if target.is_classification and target.score_width <= 2 and output.score is not None and baseline.score is not None:
        scores = (output.score, baseline.score)
        return [get_class_score(score, target.positive_index, target.classes.positive) for score in scores], False
    if output.pred is None or baseline.pred is None:
        summary = "psi needs y_score and baseline_score, or y_pred and baseline_pred."
        raise ModelQualityError(summary, code="missing_role", metric="psi", role="baseline_score")
    return [output.pred, baseline.pred], target.is_classification


def _assign_bins(values: Array, baseline_values: Array, weight: Array | None, bin_count: int) -> Array:
    """Return both models' bin indices, for matrices with one group per row. The edges are the baseline's quantiles.

    A bin includes its upper edge. A value at several edges has its own bin, so that a shift from a constant counts.
    """
    edges = compute_group_lower_quantiles(baseline_values, weight, [index / bin_count for index in range(1, bin_count)])
    both_values = np.stack([values, baseline_values])
    lower_counts, equal_counts = np.zeros((2, *both_values.shape), np.uint8)
    for edge in edges[..., np.newaxis]:
        lower_counts += edge < both_values
        equal_counts += edge == both_values
    return np.asarray(2 * lower_counts + (equal_counts > 1))


def _compute_proportions(bin_indices: Array, weight: Array | None) -> Array:
    """Return each bin's proportion of the weight, by model and group as in `bin_indices`."""
    group_count, bin_count = bin_indices.shape[1], int(bin_indices.max()) + 1
    weights = None if weight is None else (weight / weight.max(axis=1, keepdims=True)).ravel()
    keys = bin_indices + bin_count * np.arange(group_count)[:, np.newaxis]
    totals = np.array([np.bincount(model_keys.ravel(), weights, group_count * bin_count) for model_keys in keys])
    totals = totals.reshape(2, group_count, bin_count)
    return np.asarray(np.maximum(totals / totals.sum(axis=2, keepdims=True), _MIN_BIN_PROPORTION))


def _compute_psi(rows: MetricInput, offsets: Array, bins: float) -> GroupedValues:
    outputs, are_labels = _select_outputs(rows)

    def compare_groups(values: Array, baseline_values: Array, weight: Array | None) -> Array:
        indices = (
            np.stack([values, baseline_values])
            if are_labels
            else _assign_bins(values, baseline_values, weight, int(bins))
        )
        actual, expected = _compute_proportions(indices, weight)
        return np.asarray(((actual - expected) * np.log(actual / expected)).sum(axis=1))

    return GroupedValues(reduce_groups(compare_groups, offsets, *outputs, rows.weight))


def _compute_psi_interval(
    rows: MetricInput, row_clusters: Array | None, compute_t_critical: Callable[[float], float], bins: float
) -> tuple[float, float]:
    """Apply the delta method to the square root of the index, a distance that sampling noise biases upwards."""
    (values, baseline_values), are_labels = _select_outputs(rows)
    weight = rows[SAMPLE_WEIGHT][np.newaxis] / rows[SAMPLE_WEIGHT].max()
    indices = np.stack([values, baseline_values])[:, np.newaxis]
    indices = indices if are_labels else _assign_bins(indices[0], indices[1], weight, int(bins))
    ((actual,), (expected,)), ((actual_bins,), (expected_bins,)) = _compute_proportions(indices, weight), indices
    row_weights, log_ratios = weight[0] / weight.sum(), np.log(actual / expected)
    value = float((actual - expected) @ log_ratios)
    if np.array_equal(actual_bins, expected_bins):  # The influences would be rounding errors.
        return 0.0, 0.0
    influences = (log_ratios - expected / actual)[actual_bins] - (log_ratios + actual / expected)[expected_bins]
    influences = row_weights * (influences - row_weights @ influences)
    totals = influences if row_clusters is None else np.bincount(row_clusters, influences)
    half_width = compute_t_critical(len(totals) - 1) * float(np.linalg.norm(totals)) / (2 * math.sqrt(value) or 1)
    inverse_proportions = 2 / (actual + expected)
    noise = (inverse_proportions[actual_bins] + inverse_proportions[expected_bins]) * (actual_bins != expected_bins)
    unbiased_value = max(value - float(row_weights**2 @ noise), 0)
    return max(math.sqrt(unbiased_value) - half_width, 0) ** 2, (math.sqrt(value) + half_width) ** 2


_define_comparison = partial(MetricDefinition, better="lower", family="stability", has_dummy=False, is_summarized=False)
_define_flip_rate = partial(
    _define_comparison,
    tasks=CLASSIFICATION_TASKS,
    unit=Unit.PROPORTION,
    range=(0, 1),
    required_roles=("y_pred", "baseline_pred", BASELINE_ROLE),
)

METRICS = (
    _define_flip_rate(name="flip_rate", formula=MomentFormula(lambda moments: moments.mean(_FLIP))),
    _define_flip_rate(
        name="negative_flip_rate", aliases=("nfr",), formula=MomentFormula(lambda moments: moments.mean(_NEGATIVE_FLIP))
    ),
    _define_comparison(
        name="psi",
        aliases=("population_stability_index",),
        tasks=CLASSIFICATION_TASKS | REGRESSION_TASKS,
        unit=Unit.UNITLESS,
        parameters={
            "bins": Parameter(10, lambda bins: bins == int(bins) and 3 <= bins <= 100, "a whole number from 3 to 100")
        },
        required_roles=(BASELINE_ROLE,),
        optional_roles=("y_pred", "y_score", "baseline_pred", "baseline_score"),
        formula=GroupedRowFormula(_compute_psi, _compute_psi_interval),
    ),
)
