"""The per-row losses of the regression metrics, in forms that keep their precision at any scale."""

import numpy as np

from ..data.arrays import Array
from ..reasons import Reason
from .terms import ABS_ERROR, ABS_TARGET, ERROR, PREDICTION, MetricInput, Term, mask_undefined

_LOG_COSH_LINEAR_FROM = 20  # Above this error, log cosh is linear to the precision of float64.
_MAX_LOG_RATIO = 700  # Above this, the ratio itself may overflow or underflow.
_MAX_SERIES_DIFFERENCE = 0.01
_TWEEDIE_SERIES_DEGREE = 10


def compute_huber_loss(rows: MetricInput, delta: float, divisor: float = 1) -> Array:
    clipped_error = rows[ABS_ERROR].clip(0, delta)
    return np.asarray(clipped_error / divisor * (rows[ABS_ERROR] - clipped_error / 2))


def compute_pinball_loss(rows: MetricInput, q: float) -> Array:
    return np.maximum(rows[ERROR] * (1 - q), rows[ERROR] * -q)


def compute_epsilon_insensitive_loss(rows: MetricInput, epsilon: float) -> Array:
    return np.asarray((rows[ABS_ERROR] - epsilon).clip(0, np.inf))


def _compute_relative_error(rows: MetricInput) -> Array:
    ratio: Array = rows[ERROR] / rows.y
    np.abs(ratio, out=ratio)
    return ratio


def _compute_symmetric_error(rows: MetricInput) -> Array:
    mean_magnitude = rows[ABS_TARGET] / 2 + np.abs(rows.pred) / 2
    return np.asarray(np.divide(rows[ABS_ERROR], mean_magnitude, out=np.zeros(len(rows)), where=mean_magnitude > 0))


def _compute_row_minimum(rows: MetricInput) -> Array:
    return np.minimum(rows.y, rows.pred)


def _compute_log_error(rows: MetricInput) -> Array:
    # The logarithm of the ratio avoids the cancellation in a difference of two logarithms.
    denominator = _compute_row_minimum(rows)
    denominator += 1
    if denominator.min() <= 0:
        denominator[denominator <= 0] = np.nan
    ratio = np.divide(rows[ABS_ERROR], denominator, out=denominator)
    return np.asarray(np.log1p(ratio, out=ratio))


def _compute_log_target(rows: MetricInput) -> Array:
    return np.log1p(rows.y)


def _compute_log_cosh(rows: MetricInput) -> Array:
    clipped_error = rows[ABS_ERROR].clip(0, _LOG_COSH_LINEAR_FROM)
    # cosh(x) = 1 + 2 sinh²(x / 2), which is exact near 0.
    return np.asarray(np.log1p(2 * np.sinh(clipped_error / 2) ** 2) + (rows[ABS_ERROR] - clipped_error))


def _compute_ratio_divergence(numerator: Array, denominator: Array, factor: Array) -> Array:
    """Return `factor * (r - 1 - log(r))` for `r = numerator / denominator`."""
    log_ratio = np.log(numerator / denominator)
    extreme_indices = np.flatnonzero(np.abs(log_ratio) > _MAX_LOG_RATIO)
    log_ratio[extreme_indices] = np.log(numerator[extreme_indices]) - np.log(denominator[extreme_indices])
    divergence: Array = (numerator - denominator) / (denominator / factor) - factor * log_ratio
    # Near r = 1 the two parts cancel, so the Taylor series in x = r - 1 is used.
    relative_difference = (numerator - denominator) / denominator
    series_indices = np.flatnonzero(np.abs(relative_difference) < _MAX_SERIES_DIFFERENCE)
    x = relative_difference[series_indices]
    series = 1 / 2 - x * (1 / 3 - x * (1 / 4 - x * (1 / 5 - x * (1 / 6 - x * (1 / 7 - x / 8)))))
    divergence[series_indices] = factor[series_indices] * x * x * series
    return divergence


def _compute_poisson_deviance(rows: MetricInput) -> Array:
    half_deviance = np.where(rows.y == 0, rows.pred, _compute_ratio_divergence(rows.pred, rows.y, rows.y))
    return mask_undefined((rows.y < 0) | (rows.pred <= 0), 2 * half_deviance)


def _compute_gamma_deviance(rows: MetricInput) -> Array:
    half_deviance = _compute_ratio_divergence(rows.y, rows.pred, np.ones(len(rows)))
    return mask_undefined(_compute_row_minimum(rows) <= 0, 2 * half_deviance)


def _compute_tweedie_deviance(rows: MetricInput, power: float) -> Array:
    """Return the unit deviance for a `power` other than 0, 1 and 2."""
    y, pred = rows.y, rows.pred
    scale = pred ** (2 - power)
    half_deviance: Array = (
        np.maximum(y, 0) ** (2 - power) / ((1 - power) * (2 - power))
        - y * pred ** (1 - power) / (1 - power)
        + scale / (2 - power)
    )
    # Near y = pred the three parts cancel, so the Taylor series in x = y / pred - 1 is used.
    relative_difference = (y - pred) / pred
    series_indices = np.flatnonzero(np.abs(relative_difference) < _MAX_SERIES_DIFFERENCE)
    x, series = relative_difference[series_indices], np.ones(len(series_indices))
    for degree in range(_TWEEDIE_SERIES_DEGREE, 2, -1):
        series = 1 - x * series * (power + degree - 3) / degree
    half_deviance[series_indices] = scale[series_indices] * x * x / 2 * series
    is_target_invalid = (y <= 0) if power > 2 else (y < 0) & (power > 1)
    return mask_undefined(is_target_invalid | (pred <= 0), 2 * half_deviance)


def _compute_squared_error(rows: MetricInput) -> Array:
    return np.square(rows[ERROR])


def select_tweedie_deviance(power: float) -> Term:
    if power in (0, 1, 2):
        return (Term(_compute_squared_error), POISSON_DEVIANCE, GAMMA_DEVIANCE)[int(power)]
    if power < 0:
        return Term(_compute_tweedie_deviance, (power,), Reason("prediction_not_positive"), PREDICTION.function)
    domain = Reason("poisson_domain" if power < 2 else "gamma_domain")
    return Term(_compute_tweedie_deviance, (power,), domain, _compute_row_minimum)


RELATIVE_ERROR = Term(_compute_relative_error, domain=Reason("zero_target"))
SYMMETRIC_ERROR = Term(_compute_symmetric_error)
LOG_ERROR = Term(_compute_log_error, domain=Reason("log_error_domain"), example_values=_compute_row_minimum)
LOG_TARGET = Term(_compute_log_target, domain=Reason("log_target_domain"))
LOG_COSH = Term(_compute_log_cosh)
POISSON_DEVIANCE = Term(_compute_poisson_deviance, domain=Reason("poisson_domain"), example_values=_compute_row_minimum)
GAMMA_DEVIANCE = Term(_compute_gamma_deviance, domain=Reason("gamma_domain"), example_values=_compute_row_minimum)
