"""The Gini coefficient, of a regressor or of a classifier. On targets of 0 and 1, the two are equal."""

import numpy as np

from ..data.arrays import Array
from ..data.target import CLASSIFICATION_TASKS, REGRESSION_TASKS, TargetSpec
from .classification import CLASS_PARAMETER
from .curves import AUC_FORMULA, compute_auc_errors
from .definition import Argument, BoundMetric, GroupedRowFormula, GroupedValues, MetricDefinition, Unit
from .goodness_of_fit import CONSTANT_TARGET, ZERO_SKILL, find_constant_groups
from .groups import reduce_groups
from .quantiles import compute_centered_ranks
from .terms import MetricInput


def _divide_rank_covariances(y: Array, pred: Array, weight: Array | None) -> Array:
    """Return the covariance of `y` with the ranks of `pred`, over that with its own ranks."""
    scaled_weight = None if weight is None else weight / weight.max(axis=1, keepdims=True)
    deviations = (y - y[:, :1]) * (
        1 if scaled_weight is None else scaled_weight
    )  # Ranks are centered, so any shift serves.
    model_sums, ideal_sums = (
        (deviations * compute_centered_ranks(values, scaled_weight)).sum(axis=1) for values in (pred, y)
    )
    return np.asarray(model_sums / ideal_sums)


def _compute_normalized_gini(rows: MetricInput, offsets: Array) -> GroupedValues:
    is_constant = find_constant_groups(rows.y, offsets)
    values = reduce_groups(_divide_rank_covariances, offsets, rows.y, rows.pred, rows.weight, group_mask=~is_constant)
    is_uninformative = find_constant_groups(rows.pred, offsets) & ~is_constant  # Exactly 0, whatever the rounding.
    return GroupedValues(np.where(is_uninformative, 0, values), [(is_constant, CONSTANT_TARGET)])


def _compute_rescaled_auc(rows: MetricInput, offsets: Array, **arguments: Argument) -> GroupedValues:
    auc = AUC_FORMULA.compute(rows, offsets, **arguments)
    return auc._replace(values=2 * auc.values - 1)


def _compute_rescaled_auc_errors(
    rows: MetricInput, baseline: MetricInput | None, offsets: Array, row_clusters: Array | None, **arguments: Argument
) -> tuple[Array, Array] | None:
    errors = compute_auc_errors(rows, baseline, offsets, row_clusters, **arguments)
    return errors and (2 * errors[0], errors[1])


def _resolve_gini(metric: BoundMetric, target: TargetSpec) -> BoundMetric:
    is_classifier = target.is_classification or "class" in metric.arguments
    return metric._replace(definition=_CLASSIFICATION_GINI if is_classifier else _REGRESSION_GINI)


_CLASSIFICATION_GINI = MetricDefinition(
    name="gini",
    aliases=("normalized_gini", "gini_coefficient"),
    tasks=CLASSIFICATION_TASKS,
    better="higher",
    unit=Unit.CORRELATION,
    range=(-1, 1),
    parameters={"class": CLASS_PARAMETER},
    required_roles=("y_score",),
    formula=GroupedRowFormula(_compute_rescaled_auc, standard_error=_compute_rescaled_auc_errors),
    is_summarized=False,
)
_REGRESSION_GINI = _CLASSIFICATION_GINI._replace(
    tasks=REGRESSION_TASKS,
    required_roles=("y_pred",),
    formula=GroupedRowFormula(_compute_normalized_gini),
    dummy=ZERO_SKILL,
)

METRICS = (_CLASSIFICATION_GINI._replace(tasks=CLASSIFICATION_TASKS | REGRESSION_TASKS, resolve=_resolve_gini),)
