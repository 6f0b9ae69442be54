"""Detection of a decision threshold that does not suit otherwise good scores."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...aggregation.binning import find_round_number
from ...aggregation.confusion import ConfusionCells
from ...aggregation.evaluator_set import EvaluatorSet
from ...aggregation.grouping import group_rows
from ...checks.outcomes import CheckOutcome, ScopeOutcome, SegmentStatus
from ...checks.thresholds import compute_excess
from ...config.checks import OVERALL, Check, ThresholdCheck
from ...data.arrays import Array
from ...data.batch import BASELINE, CANDIDATE, ModelOutput
from ...data.precision import restore_decimals
from ...data.target import ScoreLayout
from ...metrics.definition import CountFormula
from ...metrics.groups import get_row_groups
from ...reasons import Reason
from ..candidates import CandidateCause
from ..context import DiagnosticContext, locate_rows
from ..counterfactuals import Repair
from ..weighted_statistics import MIN_Z_SCORE
from .calibration import is_ranking_preserved

_MAX_EVALUATION_COUNT = 200_000  # Thresholds times segments.
_MAX_PASSING_EXCESS = 1e-12  # Rounding error, in the metric's unit.
_STRICT_LIMIT_EXCESS = 1e-9  # Makes a value that equals the limit fail `<` and `>`.
_MAX_ROUNDED_DIGIT_COUNT = 4
_MAX_FALSE_POSITIVE_RATE = 0.8  # Above this, a threshold passes only by predicting nearly all rows as positive.
_MIN_POSITIVE_RATE_CHANGE_T_STATISTIC = 1.4  # From the baseline's rate.
_MIN_SCORE_BIAS_T_STATISTIC = 2.5
_MIN_SCORE_BIAS_TO_MINORITY_RATE_RATIO = 0.3
# These rank the threshold after miscalibration, which is more informative where both apply.
_FIT_ERROR_FACTOR = 1.1
_FIT_ERROR_OFFSET = 1e-9


def can_search_thresholds(context: DiagnosticContext) -> bool:
    """Return whether a metric of labels failed, and `context` holds the labels and scores of the whole sample."""
    return (
        context.target.class_count > 1
        and context.candidate.score is not None
        and context.candidate.pred is not None
        and context.batch is context.evaluator.batch
        and bool(_select_label_outcomes(context.evaluator.violations.values()))
    )


def _select_label_outcomes(outcomes: Iterable[CheckOutcome]) -> list[CheckOutcome]:
    return [
        outcome
        for outcome in outcomes
        if isinstance(outcome.check.metric.definition.formula, CountFormula) and outcome.scope_outcomes
    ]


def detect_wrong_threshold(context: DiagnosticContext) -> CandidateCause | None:
    """Search for a threshold that passes all checks on labels. Name a cause if the current one is at fault."""
    evaluator, weights, positive_index = context.evaluator, context.weights, context.target.positive_index
    # Compare the scores in the same way as the `threshold` setting does.
    score = restore_decimals(
        context.get_positive_score(context.candidate), context.batch.narrow_dtypes.get("y_score", ())
    )
    outcomes = [
        outcome
        for outcome in _select_label_outcomes(evaluator.sample_outcomes)
        if "y_pred" not in outcome.check.scope.columns
    ]
    positive_mask, distinct_scores = context.y == positive_index, np.unique(score)
    if not outcomes or len(distinct_scores) < 2 or positive_mask.all() or not positive_mask.any():
        return None
    scoped_checks = [(outcome.check, scoped) for outcome in outcomes for scoped in outcome.scope_outcomes]
    segment_count = max(len(scoped.values) for _, scoped in scoped_checks)
    thresholds = distinct_scores[1 :: max(1, len(distinct_scores) * segment_count // _MAX_EVALUATION_COUNT)]
    excess = np.max(
        [_compute_worst_excess(context, check, scoped, score, thresholds) for check, scoped in scoped_checks], axis=0
    )
    passing_mask, positive_rate = excess <= _MAX_PASSING_EXCESS, weights.mean(context.pred == positive_index)
    # A check on recall alone has its optimum at an extreme threshold. The smallest change that passes is more useful.
    is_one_sided = bool(passing_mask[[0, -1]].any())
    best_index = int(excess.argmin())
    if is_one_sided:
        bin_weights = np.bincount(np.searchsorted(thresholds, score, "right"), weights.values, len(thresholds) + 1)
        best_index = int(np.where(passing_mask, np.abs(_sum_bins_above(bin_weights) - positive_rate), np.inf).argmin())
    threshold = _round_threshold(distinct_scores, thresholds, passing_mask, best_index)
    repair = _apply_threshold(context, score, threshold)
    if passing_mask.any():
        observation = Reason("passing_threshold", {"counterfactual": evaluator.build_counterfactual(repair)})
    else:
        # The limit of `does not regress` depends on the labels' variance, which the search holds fixed.
        has_fixed_limits = all(isinstance(outcome.check, ThresholdCheck) for outcome in outcomes)
        is_exhaustive = has_fixed_limits and len(thresholds) == len(distinct_scores) - 1 and not context.is_sampled
        observation = Reason("no_passing_threshold", {"is_exhaustive": is_exhaustive})
        repair = repair._replace(reason=Reason("closest_threshold", {"search": observation, "repair": repair.reason}))
    repaired_mask = score >= threshold
    if (
        weights.mean(repaired_mask & ~positive_mask) > _MAX_FALSE_POSITIVE_RATE * weights.mean(~positive_mask)
        or not _is_threshold_at_fault(context, repair.output.require_pred(), is_one_sided)
        or not is_ranking_preserved(context)
    ):
        return CandidateCause(fit_error=np.inf, observation=observation)
    parameters: dict[str, object] = {
        "is_high": weights.mean(repaired_mask) > positive_rate,
        "label": context.target.classes.format_label(positive_index),
        "positive_rate": positive_rate,
        "baseline": None,
        "prevalence": weights.mean(positive_mask),
    }
    if context.baseline_pred is not None:
        parameters["baseline"] = Reason(
            "baseline_rate", {"rate": weights.mean(context.baseline_pred == positive_index)}
        )
    fit_error = context.recalibrated_distance * _FIT_ERROR_FACTOR + _FIT_ERROR_OFFSET
    return CandidateCause(Reason("wrong_threshold", parameters), repair, fit_error=fit_error, observation=observation)


def _sum_bins_above(bin_weights: Array) -> Array:
    """Return the total weight above each threshold, given the weights of the bins that the thresholds delimit."""
    return bin_weights[::-1].cumsum(axis=0)[-2::-1]


def _compute_worst_excess(
    context: DiagnosticContext, check: Check, outcome: ScopeOutcome, score: Array, thresholds: Array
) -> Array:
    """Return, for each threshold, the excess over the limit in the worst segment of `outcome`."""
    positive_index, threshold_count = context.target.positive_index, len(thresholds)
    grouped_rows = group_rows(context.batch, outcome.evaluator.scope, context.evaluator.inputs.model.bins)
    row_indices = locate_rows(grouped_rows.batch, context.batch)
    codes = np.searchsorted(thresholds, score[row_indices], "right") * 2 + (context.y[row_indices] == positive_index)
    row_weights = context.weights.values[row_indices]
    is_selected = (outcome.segment_statuses != SegmentStatus.NOT_EVALUATED) & ~np.isnan(outcome.thresholds)
    if not is_selected.any():
        return np.full(threshold_count, -np.inf)
    row_order, offsets = grouped_rows.segment_order
    bin_count = 2 * threshold_count + 2
    keys = get_row_groups(offsets) * bin_count + codes[row_order]
    bin_weights = np.bincount(keys, row_weights[row_order], len(is_selected) * bin_count)
    bin_weights = bin_weights.reshape(len(is_selected), -1, 2)[is_selected].swapaxes(0, 1)
    # Each pair of a threshold and a segment is evaluated as one segment with four cells: TN, FN, FP and TP.
    cell_weights = np.dstack([bin_weights.cumsum(axis=0)[:-1], _sum_bins_above(bin_weights)]).ravel()
    pair_count, class_indices = len(cell_weights) // 4, np.array([1 - positive_index, positive_index])
    cells = ConfusionCells(
        context.target.classes,
        pair_count,
        np.repeat(np.arange(pair_count), 4),
        np.tile(class_indices, 2 * pair_count),
        {CANDIDATE: np.tile(class_indices.repeat(2), pair_count)},
        cell_weights,
        cell_weights,
    )
    values = check.metric.compute(cells.count_classes()).reshape(threshold_count, -1)
    excess = compute_excess(check, values, outcome.thresholds[is_selected])
    if isinstance(check, ThresholdCheck) and check.is_strict:
        excess = excess + _STRICT_LIMIT_EXCESS
    return np.asarray(np.nan_to_num(excess, nan=np.inf).max(axis=1))


def _round_threshold(distinct_scores: Array, thresholds: Array, passing_mask: Array, index: int) -> float:
    """Return a number with few digits that passes, or that gives the same labels as `thresholds[index]`."""
    threshold = float(thresholds[index])
    if passing_mask[index] and len(thresholds) == len(distinct_scores) - 1:
        for decimal_count in range(1, _MAX_ROUNDED_DIGIT_COUNT):
            unit = 10.0 ** (np.floor(np.log10(abs(threshold) or 1)) - decimal_count)
            for round_to_integer in (np.floor, np.ceil):
                rounded = float(f"{round_to_integer(threshold / unit) * unit:.6g}")
                if (
                    distinct_scores[0] < rounded <= distinct_scores[-1]
                    and passing_mask[np.searchsorted(thresholds, rounded)]
                ):
                    return rounded
    return find_round_number(float(distinct_scores[np.searchsorted(distinct_scores, threshold) - 1]), threshold)


def _apply_threshold(context: DiagnosticContext, score: Array, threshold: float) -> Repair:
    target, mean = context.target, context.weights.mean
    code = "apply_threshold"
    if target.score_layout is ScoreLayout.MATRIX and context.probabilities is None:
        code = "apply_logit_threshold"
    elif context.candidate.is_derived and target.classes.positive is not None:
        code = "configure_threshold"
    positive_mask = context.y == target.positive_index
    current_mask, repaired_mask = context.pred == target.positive_index, score >= threshold
    tradeoff = {
        "label": target.classes.format_label(target.positive_index),
        "recall": mean(repaired_mask & positive_mask) / mean(positive_mask),
        "current_recall": mean(current_mask & positive_mask) / mean(positive_mask),
        "false_positive_rate": mean(repaired_mask & ~positive_mask) / mean(~positive_mask),
        "current_false_positive_rate": mean(current_mask & ~positive_mask) / mean(~positive_mask),
    }
    output = ModelOutput(
        np.where(repaired_mask, target.positive_index, 1 - target.positive_index), context.candidate.score
    )
    return Repair(Reason(code, {"threshold": threshold}), output, tradeoff=Reason("threshold_tradeoff", tradeoff))


def _is_threshold_at_fault(context: DiagnosticContext, repaired_pred: Array, is_one_sided: bool) -> bool:
    """Return whether there is evidence against the current threshold, beyond another one fitting these rows better."""
    weights, positive_index = context.weights, context.target.positive_index
    if not weights.to_z_score(context.target_correlation) > MIN_Z_SCORE:
        return False
    current_mask = context.pred == positive_index
    sign = np.sign(weights.mean(current_mask) - weights.mean(repaired_pred == positive_index))
    if context.baseline_pred is not None:
        changes = current_mask.astype(float) - (context.baseline_pred == positive_index)
        return bool(sign * weights.compute_t_statistic(changes) > _MIN_POSITIVE_RATE_CHANGE_T_STATISTIC)
    if is_one_sided:
        return True
    if context.probabilities is not None:
        errors = context.probabilities[:, positive_index] - (context.y == positive_index)
        min_bias = _MIN_SCORE_BIAS_TO_MINORITY_RATE_RATIO * min(weights.mean(context.y), weights.mean(1 - context.y))
        if (
            sign * weights.compute_t_statistic(errors) > _MIN_SCORE_BIAS_T_STATISTIC
            and abs(weights.mean(errors)) > min_bias
        ):
            return True
    return _has_significant_gain(context, repaired_pred)


def _has_significant_gain(context: DiagnosticContext, repaired_pred: Array) -> bool:
    """Return whether a paired test shows that `repaired_pred` improves a failed metric over the current labels."""
    outputs = {CANDIDATE: ModelOutput(repaired_pred), BASELINE: ModelOutput(context.pred)}
    evaluator = EvaluatorSet(replace(context.batch, outputs=outputs), {})[OVERALL]
    for outcome in _select_label_outcomes(context.evaluator.violations.values()):
        if np.isnan(evaluator.compute(outcome.check.metric, BASELINE).values[0]):
            return True
        gain = evaluator.compute(outcome.check.metric, relative_to=BASELINE, error_mask=np.array([True]))
        if gain.values[0] > MIN_Z_SCORE * gain.standard_errors[0]:
            return True
    return False
