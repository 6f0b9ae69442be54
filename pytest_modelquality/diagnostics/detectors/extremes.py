"""Detection of faults in a regressor's extreme values: clipping and outliers."""

import numpy as np

from ...data.arrays import Array
from ...reasons import Reason
from ...results import MIN_PUBLIC_ROW_COUNT
from ..candidates import CandidateCause
from ..context import DiagnosticContext
from ..weighted_statistics import MIN_Z_SCORE

# Clipping. The overshoot of a row is the distance by which the reference lies beyond the prediction.
_CLIPPING_FIT_ERROR_FACTOR = 0.75  # Few other faults produce saturation, so it may fit worse than competing causes.
_MIN_DONOR_QUANTILE = 0.75  # Of the unsaturated predictions, for the rows whose errors the repair imputes.
_MAX_UNSATURATED_BIAS_RATIO = 0.5  # To the bias of the saturated rows.
_MIN_OVERSHOOT_T_STATISTIC = 2
_MIN_OVERSHOOT_ROW_FRACTION = 0.95  # An alternative to the t-statistic.
_MIN_OVERSHOOT_STDS = 0.03  # Of the reference.
# Soft saturation, as after training on clipped targets: predictions scatter within a width of the cap.
_RANGE_QUANTILES = (0.05, 0.95)
_WIDTH_RANGE_FRACTIONS = (0.08, 0.16)
_NEIGHBORHOOD_WIDTHS = 4
_MIN_SATURATED_ROW_FRACTION = 0.12
_MIN_SATURATED_TO_NEIGHBOR_COUNT_RATIO = 0.5
_MAX_ABOVE_CAP_WIDTHS = 3
_MAX_NEIGHBOR_OVERSHOOT_RATIO = 0.4  # To the overshoot of the saturated rows.
_MIN_OVERSHOOT_WIDTHS = 2

# Outliers.
_MAX_OUTLIER_ROW_FRACTION = 0.06
_MIN_OUTLIER_SEARCH_ROW_COUNT = 10
_OUTLIER_FIT_ERROR_FACTOR = 1.4  # Excluding the rows that fit worst improves any fit.
_OUTLIER_PARAMETER_COUNT = 3
_TYPICAL_QUANTILE = 0.9  # Defines the typical change and the typical error in the next three bounds.
_MIN_CHANGE_TO_TYPICAL_CHANGE_RATIO = 6
_MIN_CHANGE_TO_TYPICAL_ERROR_RATIO = 1.5
_MIN_ERROR_TO_TYPICAL_ERROR_RATIO = 5
_MIN_LOW_OUTLIER_RANGES = 0.5  # Below the central range of the predictions. A high outlier is a whole range above it.
_MIN_PRED_TO_TARGET_DEVIATION_RATIO = 2.5  # Both from the median target.
_MIN_FALLBACK_ROW_COUNT = 3
_MIN_FALLBACK_TARGET_QUANTILE = 0.15
_MIN_FALLBACK_TO_MEDIAN_ERROR_RATIO = 3
_MIN_TARGET_GAP_RATIO = 15  # Between consecutive deviations from the median target.
_MIN_ERROR_TO_TARGET_DEVIATION_RATIO = 0.5


def detect_clipping(context: DiagnosticContext) -> CandidateCause | None:
    """Detect predictions that saturate at their maximum, their minimum or both."""
    pred, fit = context.pred, context.fit
    bounds, saturated_mask, donor_mask = [], np.zeros(len(pred), bool), np.zeros(len(pred), bool)
    for sign in (1, -1):
        if (row_mask := _find_saturated_rows(context, sign)) is not None:
            bounds.append(_describe_saturation(context, row_mask, is_upper=sign > 0))
            donor_mask |= sign * pred >= np.quantile(sign * pred[~row_mask], _MIN_DONOR_QUANTILE)
            saturated_mask |= row_mask
    donor_mask &= ~saturated_mask
    if np.count_nonzero(~saturated_mask) < MIN_PUBLIC_ROW_COUNT or not donor_mask.any():
        return None
    saturated_bias, unsaturated_bias = (
        abs(fit.precision_weights.select(mask).mean((pred - fit.reference)[mask]))
        for mask in (saturated_mask, ~saturated_mask)
    )
    if len(bounds) == 1 and not unsaturated_bias < _MAX_UNSATURATED_BIAS_RATIO * saturated_bias:
        return None  # All predictions are biased, not only the extreme ones.
    repair = context.repair_rows(saturated_mask, donor_mask)
    if fit.is_paired:
        fit_error = _CLIPPING_FIT_ERROR_FACTOR * fit.compute_fit_error_outside(saturated_mask)
    else:
        fit_error = fit.compute_fit_error(repair.output.require_pred(), parameter_count=0)
    code = "clipped" if len(bounds) == 1 else "clipped_at_both_ends"
    return CandidateCause(Reason(code, {"bounds": tuple(bounds)}), repair, fit_error=fit_error)


def _describe_saturation(context: DiagnosticContext, row_mask: Array, is_upper: bool) -> Reason:
    pred, mean = context.pred[row_mask], context.weights.select(row_mask).mean
    parameters = {
        "is_upper": is_upper,
        "fraction": context.weights.mean(row_mask),
        "target_mean": mean(context.y[row_mask]),
    }
    if np.ptp(pred) == 0:
        return Reason("hard_bound", {**parameters, "bound": pred[0]})
    return Reason("soft_bound", {**parameters, "bound": mean(pred)})


def _find_saturated_rows(context: DiagnosticContext, sign: int) -> Array | None:
    """Return a mask of the rows at the upper (`sign` 1) or lower (-1) bound, if their reference lies beyond it."""
    weights, pred, reference = context.weights, sign * context.pred, sign * context.fit.reference
    low, high = (weights.quantile(pred, q) for q in _RANGE_QUANTILES)
    for cap, width in [(pred.max(), 0), *((high, fraction * (high - low)) for fraction in _WIDTH_RANGE_FRACTIONS)]:
        row_mask: Array = pred >= cap - width
        row_count = np.count_nonzero(row_mask)
        if row_count < MIN_PUBLIC_ROW_COUNT or row_mask.all():
            continue
        saturated_weights, overshoots = weights.select(row_mask), reference[row_mask] - pred[row_mask]
        overshoot, t_statistic = saturated_weights.mean(overshoots), saturated_weights.compute_t_statistic(overshoots)
        neighbor_mask = (pred >= cap - _NEIGHBORHOOD_WIDTHS * width) & ~row_mask
        if width and not (
            row_count > _MIN_SATURATED_ROW_FRACTION * len(pred)
            and row_count > _MIN_SATURATED_TO_NEIGHBOR_COUNT_RATIO * np.count_nonzero(neighbor_mask)
            and pred.max() < cap + _MAX_ABOVE_CAP_WIDTHS * width
            and neighbor_mask.any()
            and abs(np.mean((reference - pred)[neighbor_mask])) < _MAX_NEIGHBOR_OVERSHOOT_RATIO * overshoot
            and t_statistic > MIN_Z_SCORE
            and overshoot > _MIN_OVERSHOOT_WIDTHS * width
        ):
            continue
        # A fallback value is also shared by many rows, but their reference values are not extreme.
        is_extreme = saturated_weights.mean(reference[row_mask]) > weights.mean(reference)
        is_significant = (
            t_statistic > _MIN_OVERSHOOT_T_STATISTIC or (overshoots > 0).mean() > _MIN_OVERSHOOT_ROW_FRACTION
        )
        if is_extreme and is_significant and overshoot > _MIN_OVERSHOOT_STDS * context.fit.reference_std:
            return row_mask
    return None


def detect_outliers(context: DiagnosticContext) -> CandidateCause | None:
    """Detect a few predictions or, without a baseline, a few targets that are far from all others."""
    weights, errors = context.weights, np.abs(context.pred - context.y)
    code, row_mask = "prediction_outliers", _find_prediction_outliers(context, errors)
    if not row_mask.any() and context.baseline is None:
        code, row_mask = "target_outliers", _find_target_outliers(context, errors)
    max_outlier_count = max(1, _MAX_OUTLIER_ROW_FRACTION * len(context))
    if not 0 < np.count_nonzero(row_mask) <= max_outlier_count or len(context) < _MIN_OUTLIER_SEARCH_ROW_COUNT:
        return None
    parameters = {
        "outlier_count": round(context.represented_row_counts[row_mask].sum()),
        "row_count": round(context.represented_row_counts.sum()),
        "is_sampled": context.is_sampled,
        "squared_error_fraction": (weights.rms(errors * row_mask) / weights.rms(errors)) ** 2,
        "inlier_mae": weights.select(~row_mask).mean(errors[~row_mask]),
    }
    repair = context.repair_rows(row_mask)
    if context.fit.is_paired:
        fit_error = _OUTLIER_FIT_ERROR_FACTOR * context.fit.compute_fit_error_outside(row_mask)
    else:
        fit_error = context.fit.compute_fit_error(repair.output.require_pred(), _OUTLIER_PARAMETER_COUNT)
    return CandidateCause(Reason(code, parameters), repair, fit_error=fit_error)


def _find_prediction_outliers(context: DiagnosticContext, errors: Array) -> Array:
    pred, y, quantile = context.pred, context.y, context.weights.quantile
    if context.baseline_pred is not None:
        changes, baseline_errors = np.abs(pred - context.baseline_pred), np.abs(context.baseline_pred - y)
        min_change = max(
            _MIN_CHANGE_TO_TYPICAL_CHANGE_RATIO * quantile(changes, _TYPICAL_QUANTILE),
            _MIN_CHANGE_TO_TYPICAL_ERROR_RATIO * quantile(baseline_errors, _TYPICAL_QUANTILE),
        )
        return (changes > min_change) & (errors > baseline_errors)
    # A sound model has large errors on extreme targets, but does not predict extreme values for ordinary ones.
    low, high = quantile(pred, _MAX_OUTLIER_ROW_FRACTION), quantile(pred, 1 - _MAX_OUTLIER_ROW_FRACTION)
    median = quantile(y, 0.5)
    row_mask = (pred > high + (high - low)) | (pred < low - _MIN_LOW_OUTLIER_RANGES * (high - low))
    row_mask &= np.abs(pred - median) > _MIN_PRED_TO_TARGET_DEVIATION_RATIO * np.abs(y - median)
    row_mask &= errors > _MIN_ERROR_TO_TYPICAL_ERROR_RATIO * quantile(errors, _TYPICAL_QUANTILE)
    return row_mask | (pred == pred.min()) if _has_fallback_value(context, errors) else row_mask


def _has_fallback_value(context: DiagnosticContext, errors: Array) -> bool:
    """Return whether several rows with ordinary targets share a prediction that is below all targets."""
    y, row_mask = context.y, context.pred == context.pred.min()
    return bool(
        _MIN_FALLBACK_ROW_COUNT <= np.count_nonzero(row_mask) < len(y)
        and context.pred.min() < y.min()
        and np.median(y[row_mask]) > context.weights.quantile(y, _MIN_FALLBACK_TARGET_QUANTILE)
        and np.median(errors[row_mask]) > _MIN_FALLBACK_TO_MEDIAN_ERROR_RATIO * np.median(errors)
    )


def _find_target_outliers(context: DiagnosticContext, errors: Array) -> Array:
    """Return a mask of the targets that a wide gap separates from the rest. A heavy tail has no such gap."""
    deviations = np.abs(context.y - context.weights.quantile(context.y, 0.5))
    largest = np.sort(deviations)[-max(2, int(_MAX_OUTLIER_ROW_FRACTION * len(deviations)) + 1) :]
    gap_indices = np.flatnonzero((largest[1:] > _MIN_TARGET_GAP_RATIO * largest[:-1]) & (largest[:-1] > 0))
    if not len(gap_indices):
        return np.zeros(len(deviations), bool)
    return (deviations > float(largest[gap_indices[0]])) & (errors > _MIN_ERROR_TO_TARGET_DEVIATION_RATIO * deviations)
