"""Detection of one wrong function that is applied to all predictions of a regressor."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...data.arrays import Array
from ...data.batch import ModelOutput
from ...reasons import Reason
from ..candidates import DEFAULT_RECOVERY, LOW_RECOVERY, CandidateCause
from ..context import DiagnosticContext
from ..counterfactuals import Repair
from ..weighted_statistics import MIN_Z_SCORE, winsorize_values

# A gain is the fraction of the RMSE that a repair removes.
_MIN_GAIN = 0.03  # A sound model gains less from one fitted parameter.
_MIN_UNAMBIGUOUS_GAIN = 0.4
_SUFFICIENT_GAIN = 0.75  # This replaces the significance test.

# Effective parameter counts, which act as priors when fits are ranked.
_ATYPICAL_LOG_PARAMETER_COUNT = 0.5
_SQUARE_ROOT_PARAMETER_COUNT = 1.5
_SCALER_PARAMETER_COUNTS = frozendict(
    z_score_predictions=-1.5, z_score_targets=2, min_max_predictions=0.5, scaled_predictions=2
)

# Standardization. A scaler is fitted on the training rows, so its statistics only approximate those of these rows.
_Z_SCORE_MEAN_TOLERANCE = 0.15
_Z_SCORE_MEAN_TOLERANCE_STANDARD_ERRORS = 3
_MAX_Z_SCORE_STD = 1.25  # Plus twice the tolerance of the mean.
_MIN_SCALED_PRED_STD = 0.1
_MAX_SCALED_PRED_STD = 3
_MIN_POSSIBLE_Z_SCORE_TARGET_STD = 0.6
_MIN_Z_SCORE_TARGET_STD = 0.7
_MIN_INTERCEPT_STDS = 0.07  # Of the targets.
_SLOPE_TO_TARGET_STD_RANGE = (0.3, 2.5)
_SLOPE_TIMES_PRED_STD_RANGE = (0.4, 1.3)
_UNIT_INTERVAL_TOLERANCE = 0.1
_SLOPE_TO_TARGET_RANGE_RANGE = (0.7, 5)
_MIN_UNSCALED_TARGET_RANGE = 3
_MIN_SCALER_SLOPE = 2.5
_NEGATIVE_PRED_FRACTION_RANGE = (0.15, 0.85)

# Units. A factor is the ratio of the predictions to the reference.
_CONVERSION_FACTORS = (12, 24, 60, 100, 1000, 3600, 1e6, 2.20462, 1.609344, 2.54, 3.28084, 10.7639, 10, 1e4, 1e9)
_MIN_LOG_FACTOR = 0.02
_MAX_CENTERED_MEAN_STDS = 0.4  # Of the reference.
_MIN_INFLATED_SIGNAL_STDS = 1.05  # Of the reference, for the part of the predictions that correlates with it.
_MAX_MIN_MAX_FACTOR = 0.2  # Below this, predictions in the unit interval may be min-max scaled.
_MIN_PARAMETER_FREE_FACTOR = 10  # A known conversion of this size does not count as fitted.
_MAX_OFFSET_SLOPE_DEVIATION = 0.05  # From a slope of 1.
_MAX_OFFSET_SLOPE_TO_FACTOR_DEVIATION_RATIO = 0.25
_MIN_OFFSET_CORRELATION = 0.8
_OFFSET_TIE_BREAK_FACTOR = 1.001
# The tolerance for matching a known conversion, as a log ratio: a base, a number of standard errors, and a maximum.
_MIN_LARGE_FACTOR = 60
_LARGE_FACTOR_TOLERANCE = (0.05, 3, 0.2)
_SMALL_FACTOR_TOLERANCE = (0.015, 2, 0.05)

_MAX_BASELINE_BIAS_FRACTION = 0.1  # Of the offset from the baseline, for the offset from the targets to be reported.

# Shrinkage. Ensembles shrink slightly without harm.
_MIN_SHRINKAGE_SLOPE = 1.3
_MIN_PAIRED_SHRINKAGE_SLOPE = 1.1
_MIN_SHRINKAGE_GAIN = 0.01
_MAX_SHRINKAGE_BIAS_TO_CORRECTION_RATIO = 0.5
_MAX_SHRINKAGE_BIAS_TO_MEAN_RATIO = 2
_MAX_SHRINKAGE_BIAS_STANDARD_ERRORS = 2


class _Transform(NamedTuple):
    name: str
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]


_LOG1P = _Transform("log1p", np.log1p, np.expm1)
_LOG_TRANSFORMS = (
    _Transform("log", np.log, np.exp),
    _LOG1P,
    _Transform("log10", np.log10, lambda values: 10.0**values),
    _Transform("log2", np.log2, np.exp2),
)
_SQUARE_ROOT = _Transform("sqrt", np.sqrt, lambda values: np.square(values.clip(0)))


def _build_candidate(
    context: DiagnosticContext, code: str, repair_code: str, repaired: Array, fit_error: float, **parameters: Any
) -> CandidateCause:
    """Return a candidate whose pattern and repair both have `parameters`, and the means of `pred` and `y`."""
    parameters |= {"pred_mean": context.weights.mean(context.pred), "target_mean": context.weights.mean(context.y)}
    min_recovery = LOW_RECOVERY if context.fit.compute_gain(repaired) > _MIN_UNAMBIGUOUS_GAIN else DEFAULT_RECOVERY
    repair = Repair(Reason(repair_code, parameters), ModelOutput(repaired))
    return CandidateCause(Reason(code, parameters), repair, min_recovery, fit_error)


def _is_significant(context: DiagnosticContext, repaired: Array) -> bool:
    """Return whether the predictions deviate significantly from the reference in the direction of the correction."""
    fit, corrections = context.fit, context.pred - repaired
    projections = corrections / np.abs(corrections).max() * (context.pred - fit.reference)
    if fit.precision_weights.compute_t_statistic(winsorize_values(projections)) > MIN_Z_SCORE:
        return True
    return bool(fit.compute_gain(repaired) > _SUFFICIENT_GAIN and fit.is_good_fit(repaired))


def _remove_fitted_offset(context: DiagnosticContext) -> Array:
    return context.pred - context.fit.precision_weights.mean(context.pred - context.fit.reference)


def _is_between(value: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] < value < bounds[1]


def _is_in_unit_interval(values: Array) -> bool:
    return bool(values.min() > -_UNIT_INTERVAL_TOLERANCE and values.max() < 1 + _UNIT_INTERVAL_TOLERANCE)


def detect_wrong_sign(context: DiagnosticContext) -> CandidateCause | None:
    """Detect predictions that are negated, or subtracted from a constant."""
    fit, weights, pred = context.fit, context.weights, context.pred
    if fit.is_good_fit(-pred) and _is_significant(context, -pred):
        return _build_candidate(context, "negated", "negate", -pred, fit.compute_fit_error(-pred, parameter_count=0))
    intercept = weights.mean(fit.reference) + weights.mean(pred)
    repaired = intercept - pred
    if weights.to_z_score(fit.correlation) < -MIN_Z_SCORE and fit.is_good_fit(repaired):
        fit_error = fit.compute_fit_error(repaired, parameter_count=1)
        return _build_candidate(context, "reflected", "reflect", repaired, fit_error, intercept=intercept)
    return None


def _invert_transform(context: DiagnosticContext, transform: _Transform) -> tuple[Array, Array] | None:
    """If the predictions are on the scale of `transform`, return their inverse, without and with bias correction."""
    fit, mean, y = context.fit, context.weights.mean, context.y
    repaired, transformed_y = transform.inverse(context.pred), transform.forward(y)
    # By Jensen's inequality, inverting a mean of logs underestimates the mean, by at most that ratio in the targets.
    inverted_mean = transform.inverse(
        np.asarray(mean(np.where(np.isfinite(transformed_y), transformed_y, mean(context.pred))))
    )
    correction = np.clip(mean(fit.reference) / mean(repaired), 1, max(mean(y) / inverted_mean, 1))
    if np.isfinite(correction) and fit.is_good_fit(repaired * correction) and _is_significant(context, repaired):
        return repaired, repaired * correction
    return None


def detect_log_scale(context: DiagnosticContext) -> CandidateCause | None:
    """Detect predictions that are logarithms of the targets, or targets that are logarithms of the predictions."""
    fit, pred, candidates = context.fit, context.pred, []
    for transform in _LOG_TRANSFORMS:
        if inversion := _invert_transform(context, transform):
            repaired, corrected = inversion
            # On large targets log and log1p fit equally well, so prefer log1p only if a target is not positive.
            is_atypical = (transform is _LOG1P) == (context.y.min() > 0)
            fit_error = fit.compute_fit_error(corrected, _ATYPICAL_LOG_PARAMETER_COUNT if is_atypical else 0)
            candidates.append(
                _build_candidate(
                    context, "log_predictions", "invert_transform", repaired, fit_error, transform=transform.name
                )
            )
        if pred.min() > -1:
            repaired = transform.forward(pred)
            if fit.compute_gain(repaired) > _MIN_UNAMBIGUOUS_GAIN and fit.is_good_fit(repaired):
                fit_error = fit.compute_fit_error(repaired, parameter_count=0)
                candidates.append(
                    _build_candidate(
                        context, "log_targets", "apply_transform", repaired, fit_error, transform=transform.name
                    )
                )
    return min(candidates, key=lambda candidate: candidate.fit_error) if candidates else None


def detect_square_root(context: DiagnosticContext) -> CandidateCause | None:
    if inversion := _invert_transform(context, _SQUARE_ROOT):
        repaired, _ = inversion
        if context.fit.compute_gain(repaired) > _MIN_GAIN:
            fit_error = context.fit.compute_fit_error(repaired, _SQUARE_ROOT_PARAMETER_COUNT)
            return _build_candidate(
                context, "square_roots", "invert_transform", repaired, fit_error, transform=_SQUARE_ROOT.name
            )
    return None


def detect_standardization(context: DiagnosticContext) -> CandidateCause | None:
    """Detect predictions or targets that lack the inverse transform of a scaler."""
    fit, repaired = context.fit, context.weights.predict_linear(context.pred, context.fit.reference)
    code = _classify_scaler(context, repaired)
    if code is None or not (fit.is_good_fit(repaired) and _is_significant(context, repaired)):
        return None
    fit_error = fit.compute_fit_error(fit.linear_fit, _SCALER_PARAMETER_COUNTS[code])
    return _build_candidate(context, code, "rescale", repaired, fit_error)


def _classify_scaler(context: DiagnosticContext, repaired: Array) -> str | None:
    """Return the pattern code of the scaler that the linear fit `repaired` inverts, or None."""
    weights, pred, y = context.weights, context.pred, context.y
    tolerance = _Z_SCORE_MEAN_TOLERANCE + _Z_SCORE_MEAN_TOLERANCE_STANDARD_ERRORS / np.sqrt(weights.effective_row_count)

    def are_z_scores(values: Array, min_std: float) -> bool:
        return bool(
            abs(weights.mean(values)) < tolerance and min_std < weights.std(values) < _MAX_Z_SCORE_STD + 2 * tolerance
        )

    slope = weights.compute_slope(pred, context.fit.reference)
    has_intercept = abs(weights.mean(repaired - slope * pred)) > _MIN_INTERCEPT_STDS * weights.std(y)
    if (
        are_z_scores(pred, _MIN_SCALED_PRED_STD)
        and not are_z_scores(y, _MIN_POSSIBLE_Z_SCORE_TARGET_STD)
        and _is_between(slope / weights.std(y), _SLOPE_TO_TARGET_STD_RANGE)
    ):
        is_unit_conversion = not has_intercept and _match_conversion_factor(context, 1 / slope)
        return None if is_unit_conversion else "z_score_predictions"
    if (
        are_z_scores(y, _MIN_Z_SCORE_TARGET_STD)
        and not are_z_scores(pred, min_std=0)
        and _is_between(slope * weights.std(pred), _SLOPE_TIMES_PRED_STD_RANGE)
    ):
        return "z_score_targets"
    if (
        _is_in_unit_interval(pred)
        and np.ptp(y) > _MIN_UNSCALED_TARGET_RANGE
        and _is_between(slope / np.ptp(y), _SLOPE_TO_TARGET_RANGE_RANGE)
    ):
        return "min_max_predictions"
    if (
        slope > _MIN_SCALER_SLOPE
        and has_intercept
        and _is_between(weights.mean(pred < 0), _NEGATIVE_PRED_FRACTION_RANGE)
        and _MIN_SCALED_PRED_STD < weights.std(pred) < _MAX_SCALED_PRED_STD
    ):
        return "scaled_predictions"
    return None


def _match_conversion_factor(context: DiagnosticContext, factor: np.float64) -> float | None:
    """Return the known conversion that is within the sampling error of `factor` or its reciprocal, or None."""
    weights, reference, magnitude = context.weights, context.fit.reference, max(factor, 1 / factor)
    nearest = min(_CONVERSION_FACTORS, key=lambda conversion: abs(np.log(conversion / magnitude)))
    relative_error = weights.rms(context.pred / factor - reference) / weights.rms(reference)
    base, multiplier, maximum = _LARGE_FACTOR_TOLERANCE if nearest >= _MIN_LARGE_FACTOR else _SMALL_FACTOR_TOLERANCE
    tolerance = min(base + multiplier * relative_error / np.sqrt(weights.effective_row_count), maximum)
    return nearest if abs(np.log(nearest / magnitude)) < tolerance else None


def detect_wrong_units(context: DiagnosticContext) -> CandidateCause | None:
    """Detect predictions that are off by a constant factor."""
    fit, weights, pred = context.fit, context.weights, context.pred
    scaled = pred / np.abs(pred).max()
    fitted_factor = fit.precision_weights.mean(scaled * pred) / fit.precision_weights.mean(scaled * fit.reference)
    # Noise biases the least-squares factor but not the ratio of the means, which is unstable only near zero.
    is_centered = abs(weights.mean(fit.reference)) < _MAX_CENTERED_MEAN_STDS * fit.reference_std
    factor = fitted_factor if is_centered else weights.mean(pred) / weights.mean(fit.reference)
    if not 0 < factor < np.inf or abs(np.log(factor)) < _MIN_LOG_FACTOR:
        return None
    conversion = _match_conversion_factor(context, factor)
    repaired = pred / (factor if conversion is None else conversion if factor > 1 else 1 / conversion)
    if not (
        fit.is_good_fit(pred / factor) and _is_significant(context, repaired) and fit.compute_gain(repaired) > _MIN_GAIN
    ):
        return None
    if (
        is_centered
        and factor > 1
        and weights.std(pred) * abs(fit.correlation) < _MIN_INFLATED_SIGNAL_STDS * fit.reference_std
    ):
        return None  # The extra variance is noise.
    is_parameter_free = conversion is not None and conversion >= _MIN_PARAMETER_FREE_FACTOR
    fit_error = fit.compute_fit_error(pred / fitted_factor, parameter_count=0 if is_parameter_free else 1)
    # Predictions with a slope of 1 are offset and not scaled, even if dividing them reduces the error.
    max_deviation = min(_MAX_OFFSET_SLOPE_TO_FACTOR_DEVIATION_RATIO * abs(factor - 1), _MAX_OFFSET_SLOPE_DEVIATION)
    if (
        abs(weights.compute_slope(fit.reference, pred) - 1) < max_deviation
        and fit.correlation > _MIN_OFFSET_CORRELATION
    ):
        offset_fit_error = fit.compute_fit_error(_remove_fitted_offset(context), parameter_count=1)
        fit_error = max(fit_error, _OFFSET_TIE_BREAK_FACTOR * offset_fit_error)
    may_be_min_max = conversion is None and factor < _MAX_MIN_MAX_FACTOR and _is_in_unit_interval(pred)
    parameters = {"factor": factor, "conversion": conversion, "may_be_min_max": may_be_min_max}
    return _build_candidate(context, "wrong_units", "convert_units", repaired, fit_error, **parameters)


def detect_bias(context: DiagnosticContext) -> CandidateCause | None:
    """Detect predictions that are off by a constant offset."""
    fit, weights, pred = context.fit, context.weights, context.pred
    is_bias_checked = any(
        outcome.check.metric.definition.scale_metric for outcome in context.evaluator.violations.values()
    )
    code, offset, bias = "baseline_offset", weights.mean(pred - fit.reference), weights.mean(pred - context.y)
    if is_bias_checked or abs(offset - bias) < _MAX_BASELINE_BIAS_FRACTION * abs(offset):
        code, offset = "target_offset", bias
    repaired, best_fit = pred - offset, _remove_fitted_offset(context)
    is_large = fit.is_good_fit(best_fit) and (fit.compute_gain(repaired) > _MIN_GAIN or fit.is_paired)
    if not ((is_bias_checked or is_large) and _is_significant(context, repaired)):
        return None
    fit_error = fit.compute_fit_error(best_fit, parameter_count=1)
    return _build_candidate(
        context, code, "remove_offset", repaired, fit_error, offset=abs(offset), is_high=offset >= 0
    )


def detect_shrinkage(context: DiagnosticContext) -> CandidateCause | None:
    """Detect predictions that are shrunk toward their mean."""
    fit, weights, pred = context.fit, context.weights, context.pred
    slope, mean = weights.compute_slope(pred, fit.reference), weights.mean(pred)
    repaired = mean + slope * (pred - mean)
    min_slope = _MIN_PAIRED_SHRINKAGE_SLOPE if fit.is_paired else _MIN_SHRINKAGE_SLOPE
    if not (slope > min_slope and fit.compute_gain(repaired) > _MIN_SHRINKAGE_GAIN):
        return None
    bias, standard_error = (
        abs(mean - weights.mean(fit.reference)),
        fit.reference_std / np.sqrt(weights.effective_row_count),
    )
    is_scaled_toward_zero = bias > max(
        _MAX_SHRINKAGE_BIAS_TO_MEAN_RATIO * abs(mean), _MAX_SHRINKAGE_BIAS_STANDARD_ERRORS * standard_error
    )
    if is_scaled_toward_zero or bias > _MAX_SHRINKAGE_BIAS_TO_CORRECTION_RATIO * weights.rms(repaired - pred):
        return None
    if not (fit.is_good_fit(fit.linear_fit) and _is_significant(context, repaired)):
        return None
    fit_error = fit.compute_fit_error(fit.linear_fit, parameter_count=2)
    return _build_candidate(context, "shrunk", "stretch", repaired, fit_error, slope=slope, shrinkage=1 / slope)
