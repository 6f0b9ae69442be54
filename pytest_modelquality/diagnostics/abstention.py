"""The observations of a diagnosis that names no cause."""

from collections.abc import Collection, Sequence

import numpy as np

from ..config.checks import OVERALL
from ..data.target import CLASSIFICATION_TASKS, REGRESSION_TASKS
from ..reasons import Reason
from ..results import MIN_PUBLIC_ROW_COUNT, CauseKind
from .context import DiagnosticContext
from .detectors import DETECTORS
from .weighted_statistics import MIN_Z_SCORE, winsorize_values

_MIN_RULE_OUT_ROW_COUNT = 30
# A shift is large from this fraction of the mean absolute difference from the reference, if it is significant.
_MIN_SHIFT_FRACTION = 0.35
_MIN_SHIFT_TO_ERROR_RATIO = 0.15  # To the mean absolute error.
_MIN_CLASS_RATE_RATIO = 1.5
# These observations describe the shift themselves, if there is one.
_SHIFT_EXPLAINING_CODES = frozenset({"partial_cause", "doubtful_cause", "weaker_model_pattern", "concentrated_errors"})


def explain_abstention(
    context: DiagnosticContext, candidate_kinds: Collection[CauseKind], observations: Sequence[Reason]
) -> tuple[Reason, ...]:
    """Return why no cause is reported, with the kinds that were ruled out, followed by the patterns that were seen."""
    evaluator = context.evaluator
    if len(context) < _MIN_RULE_OUT_ROW_COUNT:
        return Reason("too_few_rows", {"row_count": len(context)}), *observations
    if not any(map(evaluator.is_representative, evaluator.violations)):
        return Reason("failure_not_in_sample", {"row_count": len(context)}), *observations
    possible_kinds = set(candidate_kinds)
    if any(scope.per for scope in evaluator.failed_scopes):
        possible_kinds.add(CauseKind.SEGMENT)
    if shift := _find_shift(context):
        possible_kinds |= {CauseKind.BIAS, CauseKind.MISCALIBRATED}
        if not any(observation.code in _SHIFT_EXPLAINING_CODES for observation in observations):
            observations = [*observations, shift]
    ruled_out = tuple(
        detector.kind
        for detector in DETECTORS
        if detector.can_rule_out and detector.kind not in possible_kinds and detector.is_applicable(context)
    )
    if observations:
        return Reason("no_single_cause", {"ruled_out": ruled_out}), *observations
    conjecture = None
    if OVERALL in evaluator.failed_scopes:
        conjecture = Reason("weaker_than_baseline" if context.baseline else "too_weak_for_limit")
    return (Reason("no_pattern", {"ruled_out": ruled_out, "conjecture": conjecture}),)


def _find_shift(context: DiagnosticContext) -> Reason | None:
    """Return a large difference between the mean prediction and the baseline's or, without one, the mean target."""
    weights, task, baseline_pred = context.weights, context.target.task, context.baseline_pred
    reference, has_baseline = context.y if baseline_pred is None else baseline_pred, baseline_pred is not None
    if task in REGRESSION_TASKS:
        differences = winsorize_values(context.pred - reference)
        offset = weights.mean(context.pred - reference)
        min_offset = max(
            _MIN_SHIFT_FRACTION * weights.mean(np.abs(differences)),
            _MIN_SHIFT_TO_ERROR_RATIO * weights.mean(np.abs(context.pred - context.y)),
        )
        if abs(weights.compute_t_statistic(differences)) > MIN_Z_SCORE and abs(offset) > min_offset:
            return Reason("shifted_mean", {"offset": abs(offset), "is_high": offset > 0, "has_baseline": has_baseline})
    elif task in CLASSIFICATION_TASKS and context.candidate.pred is not None and has_baseline:
        # A sound model may predict a rare class much less often than it occurs, so the targets are no reference.
        class_count = context.target.class_count
        rates, old_rates = (np.bincount(labels, weights.values, class_count) for labels in (context.pred, reference))
        index = int(np.abs(np.sqrt(rates) - np.sqrt(old_rates)).argmax())
        low, high = sorted((rates[index], old_rates[index]))
        t_statistic = weights.compute_t_statistic(1.0 * (context.pred == index) - (reference == index))
        is_public = np.count_nonzero(context.y == index) >= MIN_PUBLIC_ROW_COUNT
        if is_public and abs(t_statistic) > MIN_Z_SCORE and high > _MIN_CLASS_RATE_RATIO * low:
            label = context.target.classes.format_label(index)
            return Reason("shifted_class_rate", {"label": label, "rate": rates[index], "old_rate": old_rates[index]})
    return None
