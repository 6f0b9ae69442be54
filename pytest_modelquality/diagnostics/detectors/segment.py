"""Detection of a regression that is confined to one segment and, without a baseline, of concentrated errors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...config.checks import OVERALL
from ...data.arrays import Array
from ...data.batch import ModelOutput
from ...reasons import Reason
from ..candidates import CandidateCause
from ..context import DiagnosticContext
from ..fit_comparison import compute_binned_means
from ..recalibration import compute_hellinger_distances
from ..slice_finder import Segment
from ..weighted_statistics import MIN_Z_SCORE

type PatternFinder = Callable[[DiagnosticContext], Reason | None]

_MIN_SEGMENT_CHI_SQUARED = 25.0  # For the best of thousands of segments.
_SIGNAL_CAP_RANK = 3  # The signal is capped at the value with this rank from the top.

# The change of a row is the distance of its prediction from the baseline's.
_MAX_ERROR_BIN_COUNT = 8
_MIN_ERROR_BIN_ROW_COUNT = 40
_ERROR_FLOOR_RATIO = 0.2  # To the baseline's mean error. It is added to each bin's error.
_DISSIMILAR_MODEL_ERROR_WEIGHT = 2
_PROBABILITY_SMOOTHING = 0.002  # Changes between smaller probabilities have little weight.

# A segment is observed within these bounds. An inside-outside ratio compares it with the other rows.
_MIN_LOSS_TO_WEIGHT_FRACTION_RATIO = 1.3
_MIN_INSIDE_OUTSIDE_MEDIAN_CHANGE_RATIO = 1.2
_MIN_MEDIAN_TO_MEAN_CHANGE_RATIO = 0.2
_MIN_INSIDE_OUTSIDE_MEAN_CHANGE_RATIO = 2.5
_MAX_OUTSIDE_LOSS_T_STATISTIC = 2
# It is a cause within these bounds. A relative loss is the added loss divided by the baseline's loss.
_MIN_ADDED_LOSS_FRACTION = 0.6
_MAX_OUTSIDE_INSIDE_ADDED_LOSS_RATIO = 0.25
_MAX_OUTSIDE_INSIDE_RELATIVE_LOSS_RATIO = 0.3
_MAX_OUTSIDE_RELATIVE_LOSS = 0.15
_SUFFICIENT_OUTSIDE_INSIDE_RELATIVE_LOSS_RATIO = 0.1  # This overrides the previous bound.
_MAX_NOISE_BIAS_FRACTION = 0.5  # Of the mean absolute change.
_MAX_NOISE_INSIDE_OUTSIDE_RATIO = 1.5  # Of the change relative to the prediction.
_SEGMENT_FIT_ERROR_FACTOR = 1.25  # The search can select the rows that differ most by chance.
_MAX_RECALIBRATED_DISTANCE_FRACTION = 0.5

# Concentrated errors.
_MIN_CONCENTRATED_LOSS_FRACTION = 0.2
_MIN_INSIDE_OUTSIDE_LOSS_RATIO = 1.8
_CONCENTRATION_PARAMETER_COUNT = 6


def detect_regressed_segment(context: DiagnosticContext, find_pattern: PatternFinder) -> CandidateCause | None:
    """Detect a segment with most of the loss that the candidate adds. `find_pattern` diagnoses the segment's rows."""
    weights = context.weights
    losses, baseline_losses, changes = _compare_with_baseline(context)
    segment = _find_significant_segment(context, changes)
    if segment is None:
        return None
    row_mask, added_losses = segment.row_mask, losses - baseline_losses
    weight_fraction = weights.mean(row_mask)
    inside, outside = weights.mean(added_losses * row_mask), weights.mean(added_losses * ~row_mask)
    loss_fraction = inside / (inside + max(outside, 0))
    is_disproportionate = inside > 0 and loss_fraction > _MIN_LOSS_TO_WEIGHT_FRACTION_RATIO * weight_fraction
    if not (is_disproportionate and _has_distinct_change(context, changes, added_losses, row_mask)):
        return None
    parameters = _describe_segment(context, segment, loss_fraction, losses, baseline_losses, find_pattern)
    observation = Reason("largest_regression", parameters)
    # Noise that grows with the target is also concentrated in a segment, but it affects the other rows too.
    relative_inside = inside / weights.mean(baseline_losses * row_mask)
    max_relative_outside = max(
        min(_MAX_OUTSIDE_INSIDE_RELATIVE_LOSS_RATIO * relative_inside, _MAX_OUTSIDE_RELATIVE_LOSS),
        _SUFFICIENT_OUTSIDE_INSIDE_RELATIVE_LOSS_RATIO * relative_inside,
    )
    if not (
        (outside <= 0 or outside / weights.mean(baseline_losses * ~row_mask) < max_relative_outside)
        and outside / (1 - weight_fraction) < _MAX_OUTSIDE_INSIDE_ADDED_LOSS_RATIO * inside / weight_fraction
        # A check on segments can fail in a segment that has little of the total loss.
        and (loss_fraction >= _MIN_ADDED_LOSS_FRACTION or OVERALL not in context.evaluator.failed_scopes)
        and not _is_multiplicative_noise(context, row_mask)
    ):
        return CandidateCause(fit_error=np.inf, observation=observation)
    repair = context.repair_rows(row_mask)
    pattern, fit_error = Reason("regressed_segment", parameters), _compute_fit_error(context, row_mask, repair.output)
    return CandidateCause(pattern, repair, fit_error=fit_error, segment=segment.conditions, observation=observation)


def detect_error_concentration(context: DiagnosticContext, find_pattern: PatternFinder) -> CandidateCause | None:
    """Detect the segment with the largest errors. It is never a cause, because some rows are hard for any model."""
    weights = context.weights
    losses = _compute_losses(context, context.candidate.pred, context.probabilities, context.candidate_signal)
    segment = _find_significant_segment(context, losses)
    if segment is None:
        return None
    row_mask = segment.row_mask
    loss_fraction = weights.mean(losses * row_mask) / weights.mean(losses)
    inside, outside = loss_fraction / weights.mean(row_mask), (1 - loss_fraction) / weights.mean(~row_mask)
    if not (loss_fraction > _MIN_CONCENTRATED_LOSS_FRACTION and inside > _MIN_INSIDE_OUTSIDE_LOSS_RATIO * outside):
        return None
    fit_error = np.inf
    if not context.target.is_classification:
        repaired = context.pred.copy()
        repaired[row_mask] = context.fit.precision_weights.select(row_mask).predict_linear(
            repaired[row_mask], context.y[row_mask]
        )
        fit_error = context.fit.compute_fit_error(repaired, _CONCENTRATION_PARAMETER_COUNT)
    parameters = _describe_segment(context, segment, loss_fraction, losses, None, find_pattern)
    parameters["has_baseline"] = context.batch.baseline is not None
    return CandidateCause(fit_error=fit_error, observation=Reason("concentrated_errors", parameters))


def _compute_losses(
    context: DiagnosticContext, pred: Array | None, probabilities: Array | None, signal: Array
) -> Array:
    """Return each row's loss from the first available of `probabilities`, `pred` and `signal`."""
    if probabilities is not None:
        return 1 - probabilities[np.arange(len(context)), context.y]
    if pred is None:
        return np.abs(signal - context.target_signal)
    return np.where(pred != context.y, 1.0, 0.0) if context.target.is_classification else np.abs(pred - context.y)


def _compare_with_baseline(context: DiagnosticContext) -> tuple[Array, Array, Array]:
    """Return the candidate's losses, the baseline's losses and the changes, from an output that both models have."""
    pred, baseline_pred = context.candidate.pred, context.baseline_pred
    probabilities, baseline_probabilities = context.probabilities, context.baseline_probabilities
    signal = context.candidate_signal
    baseline_signal = signal if context.baseline_signal is None else context.baseline_signal
    if probabilities is not None and baseline_probabilities is not None:
        log_ratios = np.log(probabilities + _PROBABILITY_SMOOTHING) - np.log(
            baseline_probabilities + _PROBABILITY_SMOOTHING
        )
        changes = np.ptp(log_ratios, axis=1)
    elif pred is not None and baseline_pred is not None:
        probabilities = baseline_probabilities = None
        is_classification = context.target.is_classification
        changes = (
            (pred != baseline_pred).astype(float)
            if is_classification
            else _compute_value_changes(context, baseline_pred)
        )
    else:
        pred = baseline_pred = probabilities = baseline_probabilities = None
        changes = np.abs(signal - baseline_signal)
    losses = _compute_losses(context, pred, probabilities, signal)
    return losses, _compute_losses(context, baseline_pred, baseline_probabilities, baseline_signal), changes


def _compute_value_changes(context: DiagnosticContext, baseline_pred: Array) -> Array:
    """Return a regressor's changes, relative to the baseline's error at similar predictions."""
    baseline_errors, changes = np.abs(baseline_pred - context.y), np.abs(context.pred - baseline_pred)
    scales = compute_binned_means(baseline_errors, baseline_pred, _MAX_ERROR_BIN_COUNT, _MIN_ERROR_BIN_ROW_COUNT)
    scales += _ERROR_FLOOR_RATIO * scales.mean()
    if np.median(changes) > np.median(baseline_errors):  # Between similar models, the targets would only add noise.
        changes += _DISSIMILAR_MODEL_ERROR_WEIGHT * np.abs(context.pred - context.y)
    return changes / (scales / scales.max()) if scales.max() > 0 else changes


def _find_significant_segment(context: DiagnosticContext, magnitudes: Array) -> Segment | None:
    signal = np.sqrt(magnitudes / magnitudes.max())
    if not np.isfinite(signal).all():
        return None
    segment = context.find_segment(np.minimum(signal, np.sort(signal)[-min(_SIGNAL_CAP_RANK, len(signal))]))
    chi_squared = segment.explained_variance * context.weights.effective_row_count if segment else 0
    return segment if chi_squared > _MIN_SEGMENT_CHI_SQUARED else None


def _has_distinct_change(context: DiagnosticContext, changes: Array, added_losses: Array, row_mask: Array) -> bool:
    """Return whether the segment changed as a whole, and does not merely enclose a few outliers."""
    inside, outside = context.weights.select(row_mask), context.weights.select(~row_mask)
    mean_change = inside.mean(changes[row_mask])
    if not context.target.is_classification and not np.median(changes[row_mask]) > max(
        _MIN_INSIDE_OUTSIDE_MEDIAN_CHANGE_RATIO * np.median(changes[~row_mask]),
        _MIN_MEDIAN_TO_MEAN_CHANGE_RATIO * mean_change,
    ):
        return False
    if mean_change > _MIN_INSIDE_OUTSIDE_MEAN_CHANGE_RATIO * outside.mean(changes[~row_mask]):
        return True
    # If the baseline is another kind of model, all predictions changed, and only the losses are informative.
    return bool(
        inside.compute_t_statistic(added_losses[row_mask]) > MIN_Z_SCORE
        and outside.compute_t_statistic(added_losses[~row_mask]) < _MAX_OUTSIDE_LOSS_T_STATISTIC
    )


def _is_multiplicative_noise(context: DiagnosticContext, row_mask: Array) -> bool:
    """Return whether the segment's changes are unbiased and, relative to the predictions, like those elsewhere."""
    baseline_pred = context.baseline_pred
    if context.target.is_classification or baseline_pred is None:
        return False
    changes = context.pred - baseline_pred
    if abs(changes[row_mask].mean()) > _MAX_NOISE_BIAS_FRACTION * np.abs(changes[row_mask]).mean():
        return False
    inside, outside = (
        np.abs(changes[mask]).mean() / np.abs(baseline_pred[mask]).mean() for mask in (row_mask, ~row_mask)
    )
    return bool(inside < _MAX_NOISE_INSIDE_OUTSIDE_RATIO * outside)


def _compute_fit_error(context: DiagnosticContext, row_mask: Array, repaired: ModelOutput) -> float:
    if not context.target.is_classification:
        if context.fit.is_paired:
            return _SEGMENT_FIT_ERROR_FACTOR * context.fit.compute_fit_error_outside(row_mask)
        return context.fit.compute_fit_error(repaired.require_pred(), parameter_count=0)
    if context.probabilities is None or context.baseline_probabilities is None:
        return _SEGMENT_FIT_ERROR_FACTOR
    distances = compute_hellinger_distances(context.probabilities, context.baseline_probabilities)
    # With a rare class, a change in all scores is visible only in the segment where that class occurs.
    if context.recalibrated_distance < _MAX_RECALIBRATED_DISTANCE_FRACTION * context.weights.rms(distances):
        return _SEGMENT_FIT_ERROR_FACTOR * context.recalibrated_distance
    return _SEGMENT_FIT_ERROR_FACTOR * context.weights.select(~row_mask).rms(distances[~row_mask])


def _describe_segment(
    context: DiagnosticContext,
    segment: Segment,
    loss_fraction: float,
    losses: Array,
    baseline_losses: Array | None,
    find_pattern: PatternFinder,
) -> dict[str, Any]:
    """Return the segment's size, its own pattern, and its loss against the baseline's or else the other rows'."""
    row_mask, row_counts = segment.row_mask, context.represented_row_counts
    loss_code = "score_loss" if context.target.is_classification else "value_loss"
    pred, baseline_pred = context.candidate.pred, context.baseline_pred
    if context.target.is_classification and pred is not None and (baseline_losses is None or baseline_pred is not None):
        loss_code, losses = "label_loss", np.not_equal(pred, context.y)
        baseline_losses = None if baseline_pred is None else np.not_equal(baseline_pred, context.y)
    reference_mask, reference_losses = (~row_mask, losses) if baseline_losses is None else (row_mask, baseline_losses)
    comparison = {
        "loss": context.weights.select(row_mask).mean(losses[row_mask]),
        "reference_loss": context.weights.select(reference_mask).mean(reference_losses[reference_mask]),
    }
    size = {"row_count": row_counts[row_mask].sum(), "fraction": row_counts[row_mask].sum() / row_counts.sum()}
    pattern = find_pattern(context.take(np.flatnonzero(row_mask)))
    return {
        "conditions": segment.conditions,
        "size": Reason("estimated_size" if context.is_sampled else "exact_size", size),
        "loss_fraction": loss_fraction,
        "comparison": Reason(loss_code, comparison),
        "inner": pattern and Reason("inner_pattern", {"pattern": pattern}),
    }
