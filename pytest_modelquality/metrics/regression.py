"""The regression metrics that measure the size of the error, y_pred - y_true."""

import math
from collections.abc import Callable
from functools import partial

from ..data.arrays import Array
from ..data.target import REGRESSION_TASKS
from ..reasons import Reason
from . import best_constants, losses
from .definition import (
    GroupedRowFormula,
    GroupedValues,
    MetricDefinition,
    MomentFormula,
    MomentSource,
    Parameter,
    Unit,
    make_fraction_parameter,
    make_non_negative_parameter,
    make_positive_parameter,
)
from .forecasts import compute_quantile_loss
from .groups import reduce_groups
from .quantiles import compute_group_quantiles, compute_lower_quantiles, compute_quantile_interval
from .terms import ABS_ERROR, ABS_TARGET, ERROR, NEGATED_TARGET, TARGET, MetricInput, Term


def _compute_wape(moments: MomentSource) -> Array:
    return moments.mean(ABS_ERROR) / moments.require_nonzero(moments.mean(ABS_TARGET), Reason("all_targets_zero"))


def _compute_percent_bias(moments: MomentSource) -> Array:
    return moments.mean(ERROR) / moments.require_nonzero(moments.mean(TARGET), Reason("zero_target_sum"))


def _compute_smooth_l1(moments: MomentSource, beta: float) -> Array:
    return moments.mean(Term(losses.compute_huber_loss, (beta, beta)) if beta else ABS_ERROR)


def _compute_error_quantiles(rows: MetricInput, offsets: Array, q: float = 0.5) -> GroupedValues:
    return GroupedValues(reduce_groups(partial(compute_group_quantiles, q=q), offsets, rows[ABS_ERROR], rows.weight))


def _compute_error_quantile_interval(
    rows: MetricInput, row_clusters: Array | None, compute_t_critical: Callable[[float], float], q: float = 0.5
) -> tuple[float, float] | None:
    return compute_quantile_interval(rows[ABS_ERROR], q, rows.weight, row_clusters, compute_t_critical)


def _minimize_smooth_l1(y: Array, weight: Array | None, beta: float) -> Array:
    return best_constants.minimize_huber_loss(y, weight, beta)


_define_loss = partial(MetricDefinition, tasks=REGRESSION_TASKS, better="lower", unit=Unit.TARGET)
_ERROR_QUANTILE = GroupedRowFormula(_compute_error_quantiles, _compute_error_quantile_interval)
POWER_PARAMETER = Parameter(None, lambda power: -10 <= power <= 0 or 1 <= power <= 10, "from -10 to 0 or from 1 to 10")
_ZERO_BIAS = MomentFormula(lambda moments: 0 * moments.mean(TARGET))

METRICS = (
    _define_loss(
        name="mae",
        aliases=("mean_absolute_error", "l1", "l1_loss"),
        formula=MomentFormula(lambda moments: moments.mean(ABS_ERROR)),
        dummy=compute_lower_quantiles,
    ),
    _define_loss(
        name="rmse",
        is_root=True,
        aliases=("root_mean_squared_error", "root_mean_square_error"),
        formula=MomentFormula(lambda moments: moments.root_mean_square(ERROR)),
        dummy=MomentFormula(lambda moments: moments.std(TARGET)),
    ),
    _define_loss(
        name="mse",
        aliases=("mean_squared_error", "mean_square_error", "l2", "l2_loss"),
        formula=MomentFormula(lambda moments: moments.mean_square(ERROR)),
        dummy=MomentFormula(lambda moments: moments.std(TARGET) ** 2),
        alternative="rmse",
        is_squared=True,
    ),
    _define_loss(
        name="median_ae",
        aliases=("median_absolute_error", "medae"),
        formula=_ERROR_QUANTILE,
        dummy=best_constants.minimize_error_quantile,
        is_expensive=True,
    ),
    _define_loss(
        name="error_quantile",
        parameters={"q": make_fraction_parameter(0.95)},
        formula=_ERROR_QUANTILE,
        dummy=best_constants.minimize_error_quantile,
        is_expensive=True,
    ),
    _define_loss(
        name="max_error",
        aliases=("maximum_error", "max_ae"),
        formula=MomentFormula(lambda moments: moments.max(ABS_ERROR)),
        dummy=MomentFormula(lambda moments: moments.max(TARGET) / 2 + moments.max(NEGATED_TARGET) / 2),
        has_interval=False,
    ),
    _define_loss(
        name="bias",
        aliases=("mean_error", "mean_bias_error"),
        better="zero",
        range=(-math.inf, math.inf),
        formula=MomentFormula(lambda moments: moments.mean(ERROR)),
        dummy=_ZERO_BIAS,
        scale_metric="mae",
    ),
    _define_loss(
        name="abs_bias",
        aliases=("absolute_bias",),
        formula=MomentFormula(lambda moments: moments.mean(ERROR), absolute=True),
        dummy=_ZERO_BIAS,
        scale_metric="mae",
    ),
    _define_loss(
        name="mape",
        aliases=("mean_absolute_percentage_error",),
        unit=Unit.PERCENT,
        formula=MomentFormula(lambda moments: moments.mean(losses.RELATIVE_ERROR)),
        dummy=best_constants.minimize_relative_error,
        alternative="wape, or add `where y_true != 0`",
    ),
    _define_loss(
        name="smape",
        aliases=("symmetric_mean_absolute_percentage_error",),
        unit=Unit.PERCENT,
        range=(0, 2),
        formula=MomentFormula(lambda moments: moments.mean(losses.SYMMETRIC_ERROR)),
        is_expensive=True,
    ),
    _define_loss(
        name="wape",
        aliases=("wmape", "weighted_absolute_percentage_error"),
        unit=Unit.PERCENT,
        formula=MomentFormula(_compute_wape),
        dummy=compute_lower_quantiles,
        alternative="mae",
    ),
    _define_loss(
        name="rmsle",
        is_root=True,
        aliases=("root_mean_squared_log_error",),
        unit=Unit.UNITLESS,
        formula=MomentFormula(lambda moments: moments.root_mean_square(losses.LOG_ERROR)),
        dummy=MomentFormula(lambda moments: moments.std(losses.LOG_TARGET)),
        alternative="rmse",
    ),
    _define_loss(
        name="msle",
        aliases=("mean_squared_log_error",),
        unit=Unit.UNITLESS,
        formula=MomentFormula(lambda moments: moments.mean_square(losses.LOG_ERROR)),
        dummy=MomentFormula(lambda moments: moments.std(losses.LOG_TARGET) ** 2),
        alternative="rmse",
        is_squared=True,
    ),
    _define_loss(
        name="huber",
        aliases=("huber_loss",),
        parameters={"delta": make_positive_parameter(1)},
        formula=MomentFormula(lambda moments, delta: moments.mean(Term(losses.compute_huber_loss, (delta,)))),
        dummy=best_constants.minimize_huber_loss,
        is_expensive=True,
    ),
    _define_loss(
        name="smooth_l1",
        aliases=("smooth_l1_loss",),
        parameters={"beta": make_non_negative_parameter(1)},
        formula=MomentFormula(_compute_smooth_l1),
        dummy=_minimize_smooth_l1,
        is_expensive=True,
    ),
    _define_loss(
        name="log_cosh",
        aliases=("log_cosh_loss",),
        formula=MomentFormula(lambda moments: moments.mean(losses.LOG_COSH)),
        dummy=best_constants.minimize_log_cosh,
        is_expensive=True,
    ),
    _define_loss(
        name="quantile_loss",
        aliases=("pinball", "pinball_loss", "mean_pinball_loss"),
        parameters={"q": make_fraction_parameter(0.5)},
        list_levels=lambda q: [q],
        formula=MomentFormula(lambda moments, q: moments.mean(Term(compute_quantile_loss, (q,)))),
        dummy=compute_lower_quantiles,
        is_expensive=True,
    ),
    _define_loss(
        name="epsilon_insensitive",
        aliases=("epsilon_insensitive_loss",),
        parameters={"epsilon": make_non_negative_parameter(0.1)},
        formula=MomentFormula(
            lambda moments, epsilon: moments.mean(Term(losses.compute_epsilon_insensitive_loss, (epsilon,)))
        ),
        dummy=best_constants.minimize_epsilon_insensitive_loss,
        is_expensive=True,
    ),
    _define_loss(
        name="poisson_deviance",
        aliases=("mean_poisson_deviance",),
        formula=MomentFormula(lambda moments: moments.mean(losses.POISSON_DEVIANCE)),
        dummy=best_constants.compute_means,
        alternative="mae",
        is_expensive=True,
    ),
    _define_loss(
        name="gamma_deviance",
        aliases=("mean_gamma_deviance",),
        unit=Unit.UNITLESS,
        formula=MomentFormula(lambda moments: moments.mean(losses.GAMMA_DEVIANCE)),
        dummy=best_constants.compute_means,
        alternative="wape",
        is_expensive=True,
    ),
    _define_loss(
        name="tweedie_deviance",
        aliases=("mean_tweedie_deviance",),
        unit=Unit.UNITLESS,
        parameters={"power": POWER_PARAMETER},
        required_parameters=(("power",),),
        formula=MomentFormula(lambda moments, power: moments.mean(losses.select_tweedie_deviance(power))),
        dummy=best_constants.compute_means,
        alternative="mae",
    ),
    _define_loss(
        name="percent_bias",
        aliases=("pbias", "relative_bias"),
        better="zero",
        unit=Unit.PERCENT,
        range=(-math.inf, math.inf),
        formula=MomentFormula(_compute_percent_bias),
        dummy=_ZERO_BIAS,
        alternative="bias",
        scale_metric="wape",
        is_summarized=False,
    ),
)
