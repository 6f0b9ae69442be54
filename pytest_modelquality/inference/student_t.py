"""Critical values of Student's t distribution. Importing SciPy for a few would add over 100 ms to a run."""

import math
from functools import lru_cache
lazy from statistics import NormalDist

import numpy as np
lazy from scipy.special import stdtrit

from ..data.arrays import Array
from ..metrics.quantiles import Z_95

_ALPHA_95 = 0.025  # The upper tail of a two-sided 95% interval.
# The expansion's relative error is below 1e-7 if the degrees of freedom reach both this number,
_MIN_EXPANSION_DEGREES = 30
_MIN_DEGREES_PER_SQUARED_Z = 7.5  # and this multiple of the squared normal quantile.
_MAX_SCALAR_CALL_COUNT = 3000  # More calls take longer than importing SciPy.
_MAX_SERIES_DEGREES = 1000  # Above this, a tail probability comes from a normal approximation.


@lru_cache(maxsize=1024)
def compute_t_critical(degrees_of_freedom: float, alpha: float = _ALPHA_95) -> float:
    """Return the value that t exceeds with probability `alpha`, which is in (0, 0.5].

    `degrees_of_freedom` is positive, and may be fractional or infinite.
    """
    z = Z_95 if alpha == _ALPHA_95 else -NormalDist().inv_cdf(alpha)
    quantile = _expand_quantile(z, max(degrees_of_freedom, 1))
    if z == 0 or degrees_of_freedom >= max(_MIN_EXPANSION_DEGREES, _MIN_DEGREES_PER_SQUARED_Z * z**2):
        return quantile
    # Newton's method on log-log axes, where the tail is nearly linear.
    step = math.inf
    while abs(step) > 1e-6:
        probability, log_slope = _compute_two_sided_tail(quantile, degrees_of_freedom)
        step = math.log(2 * alpha / probability) / log_slope
        quantile *= math.exp(step)
    return quantile


def compute_t_criticals(degrees_of_freedom: Array, alpha: float) -> Array:
    """Return `compute_t_critical` for each of `degrees_of_freedom`."""
    if len(degrees_of_freedom) > _MAX_SCALAR_CALL_COUNT:
        return np.asarray(-stdtrit(degrees_of_freedom, alpha))
    return np.array([compute_t_critical(degrees, alpha) for degrees in degrees_of_freedom.tolist()])


def compute_t_tail(t: float, degrees_of_freedom: float) -> float:
    """Return P(T > t)."""
    if t < 0:
        return 1 - compute_t_tail(-t, degrees_of_freedom)
    if degrees_of_freedom > _MAX_SERIES_DEGREES:
        z = t * (1 - 0.25 / degrees_of_freedom) / math.hypot(1, t / math.sqrt(2 * degrees_of_freedom))
        return math.erfc(z / math.sqrt(2)) / 2
    if t >= 1:
        return _compute_two_sided_tail(t, degrees_of_freedom)[0] / 2
    # That series converges slowly near 0, so sum the one of the complement, I_x(1/2, a).
    a, x = degrees_of_freedom / 2, t * t / (degrees_of_freedom + t * t)
    total, term, index = 1.0, 1.0, 0
    while term > 1e-12:
        term *= x * (a + 0.5 + index) / (1.5 + index)
        total += term
        index += 1
    return 0.5 - total * math.pow(1 - x, a) * math.sqrt(x / math.pi) * math.exp(math.lgamma(a + 0.5) - math.lgamma(a))


def _expand_quantile(z: float, degrees_of_freedom: float) -> float:
    """Evaluate the Cornish-Fisher expansion around the normal quantile `z`."""
    coefficients = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(coefficient / degrees_of_freedom**power for power, coefficient in enumerate(coefficients))


def _compute_two_sided_tail(t: float, degrees_of_freedom: float) -> tuple[float, float]:
    """Return P(|T| > t) and d log P / d log t, from the power series of the incomplete beta function I_x(a, 1/2)."""
    a, x = degrees_of_freedom / 2, degrees_of_freedom / (degrees_of_freedom + t * t)
    total, term, index = 1.0, 1.0, 0
    while term > 1e-12:
        term *= x * (a + 0.5 + index) / (a + 1 + index)
        total += term
        index += 1
    factor = x**a * math.sqrt((1 - x) / math.pi) * math.exp(math.lgamma(a + 0.5) - math.lgamma(a + 1))
    return factor * total, -degrees_of_freedom / total
