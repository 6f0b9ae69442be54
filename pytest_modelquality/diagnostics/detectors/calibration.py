"""Detection of scores that rank the rows well but are miscalibrated as probabilities."""

import numpy as np

from ...aggregation.evaluator_set import EvaluatorSet
from ...config.checks import OVERALL
from ...data.arrays import Array
from ...data.target import ScoreLayout, Task
from ...metrics import registry
from ...reasons import Reason
from ..candidates import DEFAULT_RECOVERY, FULL_RECOVERY, LOW_RECOVERY, CandidateCause
from ..context import DiagnosticContext
from ..counterfactuals import Repair
from ..recalibration import Recalibration, compute_hellinger_distances, recalibrate_probabilities

_MIN_PROBABILITY = 1e-6
# The likelihood-ratio statistic of the recalibration, beyond its degrees of freedom.
_MIN_CHI_SQUARED = 20.0
_MIN_CHI_SQUARED_WITH_BASELINE = 10.0
_MIN_LOG_LOSS_GAIN_FRACTION = 0.04
# Noise also makes a model overconfident. A scale is an inverse temperature.
_MAX_AMBIGUOUS_SCALE = 0.8
_MAX_AMBIGUOUS_PRIOR_GAIN_FRACTION = 0.75  # Of the gain in log loss, from correcting only the class priors.
_MAX_OVERCONFIDENT_SCALE = 0.65
_MIN_OVERCONFIDENT_T_STATISTIC = 2
_PRIOR_CORRECTION_ITERATIONS = 8
# The pattern is a shifted prior, and not wrong confidence, within either of these bounds.
_NEUTRAL_SCALE_RANGE = (0.7, 1.4)
_MIN_PRIOR_SHIFT_FRACTION = 0.8  # Of the mean absolute correction of the class's probability.
# The ranking is preserved within these bounds.
_MAX_AUC_ERROR_RATIO = 1.2  # Of 1 - roc_auc to the stored baseline's.
_AUC_TOLERANCE = 0.002
_MAX_RANKING_LOSS_T_STATISTIC = 2.5
_MAX_RANKING_LOSS_FRACTION = 0.2  # Of the baseline's distance from a perfect ranking.
_TIE_BREAK_WEIGHT = 1e-3
_MAX_RECALIBRATED_DISTANCE_FRACTION = 0.72  # Of the distance from the baseline's probabilities.


def detect_miscalibration(context: DiagnosticContext) -> CandidateCause | None:
    """Detect raw scores in place of probabilities, a shifted class prior, or overconfidence or underconfidence."""
    failed_metrics = [outcome.check.metric.definition for outcome in context.evaluator.violations.values()]
    failed_score_metrics = [metric for metric in failed_metrics if "y_score" in metric.required_roles]
    if context.target.task is Task.BINARY and not failed_score_metrics:
        return None  # Only metrics of labels failed, which the threshold detector explains.
    weights, probabilities = context.weights, context.probabilities
    if probabilities is None:
        return CandidateCause(Reason("raw_scores"), _convert_logits(context), LOW_RECOVERY)
    recalibration = recalibrate_probabilities(probabilities, context.y, weights)
    true_class_probabilities = _get_true_class_probabilities(context, probabilities)
    row_gains = np.log(_get_true_class_probabilities(context, recalibration.probabilities) / true_class_probabilities)
    gain, log_loss = weights.mean(row_gains), -weights.mean(np.log(true_class_probabilities))
    min_chi_squared = _MIN_CHI_SQUARED_WITH_BASELINE if context.baseline else _MIN_CHI_SQUARED
    if not (
        2 * weights.effective_row_count * gain > min_chi_squared + max(recalibration.bias_count, 1)
        and gain > _MIN_LOG_LOSS_GAIN_FRACTION * log_loss
        and recalibration.scale > 0
        and is_ranking_preserved(context)
    ):
        return None
    min_recovery = DEFAULT_RECOVERY
    if context.baseline is None or context.baseline.score is None:
        # Without a ranking to compare with, only a full recovery distinguishes miscalibration from a weak model.
        if any(metric.better == "higher" for metric in failed_score_metrics):
            min_recovery = FULL_RECOVERY
        if recalibration.scale < _MAX_AMBIGUOUS_SCALE and not (
            _compute_prior_gain(context, probabilities) > _MAX_AMBIGUOUS_PRIOR_GAIN_FRACTION * gain
        ):
            is_significant = weights.compute_t_statistic(row_gains) > _MIN_OVERCONFIDENT_T_STATISTIC
            if not (recalibration.scale < _MAX_OVERCONFIDENT_SCALE and is_significant):
                return None
            min_recovery = FULL_RECOVERY
    repair = Repair(Reason("recalibrate"), context.replace_score(recalibration.probabilities))
    pattern = _describe_miscalibration(context, probabilities, recalibration)
    return CandidateCause(pattern, repair, min_recovery, context.recalibrated_distance)


def is_ranking_preserved(context: DiagnosticContext) -> bool:
    """Return whether the scores separate the classes as well as the baseline's. It is true if that is unknown."""
    baseline, weights = context.baseline, context.weights
    if baseline is None or baseline.score is None:
        stored_auc = context.evaluator.inputs.baseline.stored_values.get("roc_auc", np.nan)
        if not stored_auc > 0:
            return True
        auc = EvaluatorSet(context.evaluator.batch, {})[OVERALL].compute(registry.get_builtin("roc_auc")).values[0]
        return not 1 - auc > _MAX_AUC_ERROR_RATIO * (1 - stored_auc) + _AUC_TOLERANCE
    if context.target.task is Task.BINARY:
        signal = context.target_signal
        ranks = weights.standardize_ranks(context.get_positive_score(context.candidate))
        baseline_ranks = weights.standardize_ranks(context.get_positive_score(baseline))
        perfect_ranks = weights.standardize_ranks(signal + _TIE_BREAK_WEIGHT * baseline_ranks)
        losses, headroom = signal * (baseline_ranks - ranks), weights.mean(signal * (perfect_ranks - baseline_ranks))
        is_significant = weights.compute_t_statistic(losses) > _MAX_RANKING_LOSS_T_STATISTIC
        if is_significant and weights.mean(losses) > _MAX_RANKING_LOSS_FRACTION * headroom:
            return False
    # Labels that are not derived from the scores can change while the scores stay the same.
    if context.probabilities is None or context.baseline_probabilities is None or not context.are_labels_derived:
        return True
    distance = weights.rms(compute_hellinger_distances(context.probabilities, context.baseline_probabilities))
    return bool(distance == 0 or context.recalibrated_distance < _MAX_RECALIBRATED_DISTANCE_FRACTION * distance)


def _convert_logits(context: DiagnosticContext) -> Repair:
    logits, is_matrix = context.candidate.require_score(), context.candidate.score_layout is ScoreLayout.MATRIX
    if not is_matrix:
        logits = context.stack_class_columns(np.zeros(len(logits)), logits)
    # Importing scipy.special for its softmax would take longer than a typical run.
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    output = context.replace_score(exponentials / exponentials.sum(axis=1, keepdims=True))
    return Repair(Reason("apply_softmax" if is_matrix else "apply_sigmoid"), output)


def _get_true_class_probabilities(context: DiagnosticContext, probabilities: Array) -> Array:
    return probabilities[np.arange(len(context)), context.y].clip(_MIN_PROBABILITY)


def _compute_prior_gain(context: DiagnosticContext, probabilities: Array) -> float:
    """Return the decrease in log loss from matching each class's mean probability to its frequency."""
    row_weights, corrected = context.weights.values, probabilities.clip(_MIN_PROBABILITY)
    frequencies = np.bincount(context.y, row_weights, probabilities.shape[1])
    for _ in range(_PRIOR_CORRECTION_ITERATIONS):
        corrected = corrected * (frequencies / np.einsum("i,ik->k", row_weights, corrected)).clip(_MIN_PROBABILITY)
        corrected /= np.einsum("ik->i", corrected)[:, None]
    ratios = _get_true_class_probabilities(context, corrected) / _get_true_class_probabilities(context, probabilities)
    return context.weights.mean(np.log(ratios))


def _describe_miscalibration(context: DiagnosticContext, probabilities: Array, recalibration: Recalibration) -> Reason:
    weights, target = context.weights, context.target
    means, frequencies = weights.values @ probabilities, np.bincount(context.y, weights.values, probabilities.shape[1])
    index = target.positive_index if target.task is Task.BINARY else int(np.abs(means - frequencies).argmax())
    shift, correction = (
        means[index] - frequencies[index],
        weights.mean(np.abs(probabilities - recalibration.probabilities)[:, index]),
    )
    min_scale, max_scale = _NEUTRAL_SCALE_RANGE
    if min_scale < recalibration.scale < max_scale or abs(shift) > _MIN_PRIOR_SHIFT_FRACTION * correction:
        label = target.classes.format_label(index)
        return Reason(
            "shifted_prior",
            {"label": label, "is_high": shift > 0, "mean": means[index], "frequency": frequencies[index]},
        )
    confidence, accuracy = (
        weights.mean(probabilities.max(axis=1)),
        weights.mean(probabilities.argmax(axis=1) == context.y),
    )
    parameters = {"is_overconfident": recalibration.scale < 1, "confidence": confidence, "accuracy": accuracy}
    return Reason("wrong_confidence", parameters)
