"""Detection of a model that gives the same output for all rows."""

import numpy as np

from ...reasons import Reason
from ...results import MIN_PUBLIC_ROW_COUNT
from ..candidates import CandidateCause
from ..context import DiagnosticContext
from ..weighted_statistics import MIN_Z_SCORE

# Bounds for predictions of which most, but not all, have one value.
_MIN_MODAL_PRED_FRACTION = 0.97
_MAX_MODAL_TARGET_FRACTION = 0.7
_MAX_MODAL_CORRELATION = 0.15
# Bounds for outputs that are nearly constant.
_MAX_PRED_TO_TARGET_STD_RATIO = 0.01
_MAX_PRED_STD_TO_MEDIAN_RATIO = 0.005
_MAX_SCORE_RANGE_TO_MAGNITUDE_RATIO = 1e-4


def detect_constant_output(context: DiagnosticContext) -> CandidateCause | None:
    if len(context) < MIN_PUBLIC_ROW_COUNT or np.all(context.y == context.y[0]):
        return None
    pattern = _find_constant_class(context) if context.target.is_classification else _find_constant_value(context)
    return CandidateCause(pattern) if pattern else None


def _find_constant_value(context: DiagnosticContext) -> Reason | None:
    weights, pred = context.weights, context.pred
    median, target_std = np.sort(pred)[len(pred) // 2], weights.std(context.y)
    modal_fraction = weights.mean(pred == median)
    parameters = {"value": median, "target_std": target_std, "target_mean": weights.mean(context.y)}
    if np.all(pred == median):
        return Reason("constant_value", {**parameters, "is_sampled": context.is_sampled})
    if (
        modal_fraction > _MIN_MODAL_PRED_FRACTION
        and weights.mean(context.y == median) < _MAX_MODAL_TARGET_FRACTION
        and not context.fit.correlation > _MAX_MODAL_CORRELATION
    ):
        return Reason("mostly_constant_value", {**parameters, "fraction": modal_fraction})
    # Logs and z-scores also vary little relative to the targets, but not relative to their own magnitude.
    max_std = min(_MAX_PRED_TO_TARGET_STD_RATIO * target_std, _MAX_PRED_STD_TO_MEDIAN_RATIO * abs(median))
    if weights.std(pred) < max_std and weights.to_z_score(context.fit.correlation) < MIN_Z_SCORE:
        return Reason("nearly_constant_value", parameters)
    return None


def _find_constant_class(context: DiagnosticContext) -> Reason | None:
    if (score := context.candidate.score) is not None:
        score_range = np.ptp(score, axis=0).max()
        is_narrow = score_range < _MAX_SCORE_RANGE_TO_MAGNITUDE_RATIO * np.abs(score).max()
        is_constant = score_range == 0 or (is_narrow and not _is_informative(context))
        return Reason("constant_score", {"is_sampled": context.is_sampled}) if is_constant else None
    class_index = context.pred[0]
    if np.any(context.pred != class_index):
        return None
    # A sound model may never predict a rare class, so require evidence that it should have.
    if context.baseline_pred is None:
        is_unexpected = np.count_nonzero(context.y != class_index) >= MIN_PUBLIC_ROW_COUNT
    else:
        is_unexpected = np.any(context.baseline_pred != class_index)
    if not is_unexpected:
        return None
    label, accuracy = context.target.classes.format_label(class_index), context.weights.mean(context.y == class_index)
    return Reason("constant_label", {"label": label, "accuracy": accuracy, "is_sampled": context.is_sampled})


def _is_informative(context: DiagnosticContext) -> bool:
    """Return whether the scores may carry information about the targets."""
    if context.candidate_signal.dtype.kind != "f":
        return True
    return bool(abs(context.weights.to_z_score(context.target_correlation)) > MIN_Z_SCORE)
