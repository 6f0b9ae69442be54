"""The classification metrics that measure the quality of predicted probabilities."""

import math
from collections.abc import Callable
from functools import partial
from operator import methodcaller

import numpy as np

from ..data.arrays import Array
from ..data.target import ScoreLayout
from ..reasons import Reason
from .classification import define_classification_metric
from .definition import MomentFormula, MomentSource, Unit, make_integer_parameter
from .scores import IS_NOT_PROBABILITY, TRUE_CLASS_SCORE
from .terms import MetricInput, Term, mask_undefined

_MIN_PROBABILITY = float(np.finfo(np.float64).eps)
MAX_LOG_LOSS = -math.log(_MIN_PROBABILITY)


def _has_multiclass_scores(rows: MetricInput) -> bool:
    return rows.output.score_layout is ScoreLayout.MATRIX and rows.score.shape[1] > 2


def _sum_scores(rows: MetricInput) -> Array:
    return rows.score if rows.output.score_layout is ScoreLayout.VECTOR else rows.score.sum(axis=1)


def _compute_log_loss(rows: MetricInput) -> Array:
    probability = rows[TRUE_CLASS_SCORE].clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return mask_undefined(rows[IS_NOT_PROBABILITY], -np.log(probability))


def _compute_brier_loss(rows: MetricInput) -> Array:
    losses: Array = (1 - rows[TRUE_CLASS_SCORE]) ** 2
    if _has_multiclass_scores(rows):
        # Subtracting the true class's square from the sum of all would cancel a confident model's small squares.
        other_scores = rows.score.copy()
        other_scores[np.arange(len(rows)), rows.y] = 0
        losses += np.einsum("ij,ij->i", other_scores, other_scores)
    return mask_undefined(rows[IS_NOT_PROBABILITY], losses)


def _compute_confidence(rows: MetricInput) -> Array:
    """Return the probability of the positive class or, with more than two classes, of the most likely one."""
    if _has_multiclass_scores(rows):
        return np.asarray(rows.score.max(axis=1))
    return rows.score if rows.output.score_layout is ScoreLayout.VECTOR else rows.score[:, rows.target.positive_index]


def _compute_overconfidence(rows: MetricInput) -> Array:
    class_indices = rows.score.argmax(axis=1) if _has_multiclass_scores(rows) else rows.target.positive_index
    return mask_undefined(rows[IS_NOT_PROBABILITY], rows[_CONFIDENCE] - (rows.y == class_indices))


def _assign_bins(rows: MetricInput, bin_count: int) -> Array:
    return np.searchsorted(np.arange(1, bin_count) / bin_count, rows[_CONFIDENCE])


def _compute_bin_overconfidence(rows: MetricInput, bin_index: int, bin_count: int) -> Array:
    return np.asarray(rows[_OVERCONFIDENCE] * (rows[Term(_assign_bins, (bin_count,))] == bin_index))


_define_probability_term = partial(Term, domain=Reason("not_probabilities"), example_values=_sum_scores)
LOG_LOSS = _define_probability_term(_compute_log_loss)
_BRIER_LOSS = _define_probability_term(_compute_brier_loss)
_CONFIDENCE = Term(_compute_confidence)
_OVERCONFIDENCE = Term(_compute_overconfidence)


def _build_bin_formulas(bins: float) -> list[Callable[[MomentSource], Array]]:
    """Return, per bin, the formula of its signed calibration gap times its proportion of the rows."""
    terms = (_define_probability_term(_compute_bin_overconfidence, (index, int(bins))) for index in range(int(bins)))
    return [methodcaller("mean", term) for term in terms]


def _compute_ece(moments: MomentSource, bins: float) -> Array:
    return np.asarray(sum(np.abs(formula(moments)) for formula in _build_bin_formulas(bins)))


_define_probability_metric = partial(
    define_classification_metric,
    required_roles=("y_score",),
    better="lower",
    unit=Unit.UNITLESS,
    alternative="roc_auc",
    interval_needs_minority_rows=True,
)

METRICS = (
    _define_probability_metric(
        name="log_loss",
        aliases=("cross_entropy",),
        range=(0, math.inf),
        max_value=lambda _: MAX_LOG_LOSS,
        formula=MomentFormula(lambda moments: moments.mean(LOG_LOSS)),
    ),
    _define_probability_metric(
        name="brier",
        aliases=("brier_score", "brier_score_loss"),
        range=(0, 2),
        max_value=lambda class_count: 2 if class_count > 2 else 1,
        formula=MomentFormula(lambda moments: moments.mean(_BRIER_LOSS)),
    ),
    _define_probability_metric(
        name="ece",
        aliases=("expected_calibration_error", "calibration_error"),
        parameters={"bins": make_integer_parameter(10, 50)},
        formula=MomentFormula(_compute_ece, summands=_build_bin_formulas),
        scale_metric="brier",
        is_expensive=True,
    ),
)
