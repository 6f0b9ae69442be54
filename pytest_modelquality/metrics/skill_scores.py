"""The D² scores: the fraction of the best constant prediction's loss that a model avoids."""

import math
from functools import partial

import numpy as np

from ..data.arrays import Array
from ..data.batch import ModelOutput
from ..data.target import CLASSIFICATION_TASKS, REGRESSION_TASKS
from ..reasons import Reason
from . import losses
from .best_constants import compute_means
from .definition import GroupedRowFormula, GroupedValues, MetricDefinition, Parameter, Unit
from .goodness_of_fit import CONSTANT_TARGET, ZERO_SKILL, find_constant_groups
from .groups import average_groups, reduce_groups, repeat_groups
from .probabilities import LOG_LOSS
from .quantiles import compute_lower_quantiles
from .regression import POWER_PARAMETER
from .terms import MetricInput, Term, mask_undefined


def _predict_constants(constants: Array, rows: MetricInput, offsets: Array) -> MetricInput:
    return rows.with_output(ModelOutput(repeat_groups(constants, offsets)))


def _compute_skill(rows: MetricInput, offsets: Array, loss: Term, dummy_losses: Array) -> GroupedValues:
    """Return 1 - loss / `dummy_losses` for each group."""
    mean_losses, is_constant = average_groups(offsets, rows[loss], rows.weight), find_constant_groups(rows.y, offsets)
    undefined_groups = [
        (is_constant, Reason("single_true_class") if rows.target.is_classification else CONSTANT_TARGET)
    ]
    if loss.domain:
        undefined_groups.append((np.isnan(mean_losses), loss.domain))
    return GroupedValues(1 - mean_losses / mask_undefined(is_constant, dummy_losses), undefined_groups)


def _compute_d2_quantile(rows: MetricInput, offsets: Array, q: float) -> GroupedValues:
    """Score the column of the quantile `q` if there is one, as `quantile_loss` does."""
    if rows.target.quantile_levels:
        rows = rows.with_output(ModelOutput(rows.get_quantile(q)))
    return _compute_d2_pinball(rows, offsets, q)


def _compute_d2_pinball(rows: MetricInput, offsets: Array, q: float = 0.5) -> GroupedValues:
    loss = Term(losses.compute_pinball_loss, (q,))
    quantiles = reduce_groups(partial(compute_lower_quantiles, q=q), offsets, rows.y, rows.weight)
    dummy_rows = _predict_constants(quantiles, rows, offsets)
    return _compute_skill(rows, offsets, loss, average_groups(offsets, dummy_rows[loss], rows.weight))


@np.errstate(all="ignore")
def _compute_d2_tweedie(rows: MetricInput, offsets: Array, power: float) -> GroupedValues:
    loss, means = losses.select_tweedie_deviance(power), average_groups(offsets, rows.y, rows.weight)
    dummy_rows = _predict_constants(means, rows, offsets)
    # The rounding error of a mean adds its own deviance, which matters if the targets have a large offset.
    mean_errors = average_groups(offsets, dummy_rows.pred - rows.y, rows.weight) / np.abs(means) ** (power / 2)
    return _compute_skill(rows, offsets, loss, average_groups(offsets, dummy_rows[loss], rows.weight) - mean_errors**2)


def _compute_d2_log_loss(rows: MetricInput, offsets: Array) -> GroupedValues:
    entropies = np.zeros(len(offsets) - 1)
    for class_index in np.flatnonzero(np.bincount(rows.y)):
        frequencies = average_groups(offsets, rows.y == class_index, rows.weight)
        entropies -= frequencies * np.log(np.where(frequencies > 0, frequencies, 1))
    return _compute_skill(rows, offsets, LOG_LOSS, entropies)


_define_skill_score = partial(
    MetricDefinition,
    tasks=REGRESSION_TASKS,
    better="higher",
    unit=Unit.EXPLAINED_LOSS,
    range=(-math.inf, 1),
    dummy=ZERO_SKILL,
    alternative="mae",
    is_summarized=False,
)

METRICS = (
    _define_skill_score(
        name="d2_absolute_error", aliases=("d2_absolute_error_score",), formula=GroupedRowFormula(_compute_d2_pinball)
    ),
    _define_skill_score(
        name="d2_pinball",
        aliases=("d2_pinball_score",),
        parameters={"q": Parameter(0.5, lambda q: 0 < q < 1, "a number between 0 and 1")},
        list_levels=lambda q: [q],
        formula=GroupedRowFormula(_compute_d2_quantile),
    ),
    _define_skill_score(
        name="d2_tweedie",
        aliases=("d2_tweedie_score",),
        parameters={"power": POWER_PARAMETER},
        required_parameters=(("power",),),
        formula=GroupedRowFormula(_compute_d2_tweedie),
        dummy=compute_means,  # Unlike ZERO_SKILL, it is undefined outside the domain.
    ),
    _define_skill_score(
        name="d2_log_loss",
        aliases=("d2_log_loss_score",),
        tasks=CLASSIFICATION_TASKS,
        required_roles=("y_score",),
        formula=GroupedRowFormula(_compute_d2_log_loss),
        dummy=None,
        alternative="roc_auc",
        interval_needs_minority_rows=True,
    ),
)
