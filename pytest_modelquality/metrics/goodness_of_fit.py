"""The regression metrics that measure how well predictions follow the target: R² and correlations."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..data.arrays import Array
from ..data.target import REGRESSION_TASKS
from ..reasons import Reason
from .definition import (
    GroupedRowFormula,
    GroupedValues,
    MetricDefinition,
    MomentFormula,
    MomentSource,
    Unit,
)
from .groups import reduce_groups
from .quantiles import compute_centered_ranks
from .terms import ERROR, PREDICTION, TARGET, MetricInput
lazy from .kendall import compute_kendall_taus

CONSTANT_TARGET = Reason("constant_column", frozendict(role="y_true"))
_CONSTANT_PREDICTION = Reason("constant_column", frozendict(role="y_pred"))


def _require_target_std(moments: MomentSource) -> Array:
    return moments.require_nonzero(moments.std(TARGET), CONSTANT_TARGET)


def _compute_pearson(moments: MomentSource) -> Array:
    _require_target_std(moments)
    moments.require_nonzero(moments.std(PREDICTION), _CONSTANT_PREDICTION)
    return moments.correlation(TARGET, PREDICTION)


def _compute_ccc(moments: MomentSource) -> Array:
    target_std, prediction_std = _require_target_std(moments), moments.std(PREDICTION)
    scale = np.hypot(np.hypot(target_std, prediction_std), moments.mean(ERROR))
    correlation = np.where(prediction_std > 0, moments.correlation(TARGET, PREDICTION), 0)
    return np.asarray(2 * correlation * (target_std / scale) * (prediction_std / scale))


def find_constant_groups(values: Array, offsets: Array) -> Array:
    return np.asarray(np.minimum.reduceat(values, offsets[:-1]) == np.maximum.reduceat(values, offsets[:-1]))


def _compute_rank_correlation(y: Array, pred: Array, weight: Array | None) -> Array:
    target_ranks, prediction_ranks = compute_centered_ranks(y, weight), compute_centered_ranks(pred, weight)
    scaled_weight = None if weight is None else weight / weight.max(axis=1, keepdims=True)

    def sum_products(first: Array, second: Array) -> Array:
        return np.asarray(np.einsum("gi,gi->g", first if scaled_weight is None else first * scaled_weight, second))

    variance_product = sum_products(target_ranks, target_ranks) * sum_products(prediction_ranks, prediction_ranks)
    return np.asarray(sum_products(target_ranks, prediction_ranks) / np.sqrt(variance_product))


def _correlate_groups(correlate: Callable[..., Array], rows: MetricInput, offsets: Array) -> GroupedValues:
    has_constant_target = find_constant_groups(rows.y, offsets)
    has_constant_prediction = find_constant_groups(rows.pred, offsets)
    is_defined = ~(has_constant_target | has_constant_prediction)
    return GroupedValues(
        reduce_groups(correlate, offsets, rows.y, rows.pred, rows.weight, group_mask=is_defined),
        [(has_constant_target, CONSTANT_TARGET), (has_constant_prediction, _CONSTANT_PREDICTION)],
    )


def _compute_kendall(rows: MetricInput, offsets: Array) -> GroupedValues:
    if rows.weight is None:
        return _correlate_groups(lambda y, pred, _: compute_kendall_taus(y, pred), rows, offsets)
    group_mask = np.ones(len(offsets) - 1, bool)
    return GroupedValues(np.full(len(group_mask), np.nan), [(group_mask, Reason("no_weighted_form"))])


ZERO_SKILL = MomentFormula(lambda moments: 0 * _require_target_std(moments))
_define_fit_metric = partial(MetricDefinition, tasks=REGRESSION_TASKS, better="higher", alternative="mae")
_define_variance_metric = partial(
    _define_fit_metric,
    unit=Unit.EXPLAINED_VARIANCE,
    range=(-math.inf, 1),
    dummy=ZERO_SKILL,
)
_define_correlation = partial(_define_fit_metric, unit=Unit.CORRELATION, range=(-1, 1), has_dummy=False)

METRICS = (
    _define_variance_metric(
        name="r2",
        aliases=("r_squared", "r2_score", "rsq", "coefficient_of_determination"),
        formula=MomentFormula(
            lambda moments: 1 - (moments.root_mean_square(ERROR) / _require_target_std(moments)) ** 2
        ),
    ),
    _define_variance_metric(
        name="explained_variance",
        aliases=("explained_variance_score",),
        formula=MomentFormula(lambda moments: 1 - (moments.std(ERROR) / _require_target_std(moments)) ** 2),
    ),
    _define_correlation(
        name="pearson", aliases=("pearsonr", "pearson_correlation"), formula=MomentFormula(_compute_pearson)
    ),
    _define_correlation(
        name="spearman",
        aliases=("spearmanr", "spearman_rho", "spearman_correlation"),
        formula=GroupedRowFormula(partial(_correlate_groups, _compute_rank_correlation)),
        is_expensive=True,
    ),
    _define_correlation(
        name="kendall",
        aliases=("kendall_tau", "kendall_correlation"),
        formula=GroupedRowFormula(_compute_kendall),
        is_opt_in=True,
    ),
    _define_correlation(
        name="ccc",
        aliases=("concordance_correlation",),
        formula=MomentFormula(_compute_ccc),
        dummy=ZERO_SKILL,
        has_dummy=True,
        is_summarized=False,
    ),
)
