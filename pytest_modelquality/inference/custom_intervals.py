"""Confidence intervals of users' metrics, whose range is not declared and has to be inferred."""

import math
import warnings
from contextlib import suppress

import numpy as np

from ..data.arrays import Array
from ..exceptions import ModelQualityError
from ..metrics.definition import UndefinedMetricError
from ..metrics.proportions import compute_wilson_interval
from .confidence_intervals import ConfidenceInterval
from .jackknife import Buckets, SubsetStatistic, compute_jackknife_error
from .student_t import compute_t_critical

_CANDIDATE_BOUNDS = (-1, 0, 1, 100)
_MIN_BUCKET_VALUES = 3
_MIN_CONCLUSIVE_BUCKET_VALUES = 20


def compute_custom_interval(
    value: float, statistic: SubsetStatistic, buckets: Buckets, row_units: Array
) -> ConfidenceInterval | None:
    """Return the t interval, or a score interval where that would cross a bound of the metric.

    One bucket's value is about five times as noisy as `value`. So if the t interval crosses a number that does not
    bound the metric, about a third of the buckets cross it too. The other arguments are those of the jackknife.
    """
    error, degrees_of_freedom = compute_jackknife_error(statistic, buckets, row_units)
    if not 0 < error < math.inf:  # A proportion of 0 or 1 has no sample variance, but is not certain.
        return None
    half_width = compute_t_critical(degrees_of_freedom) * error
    low, high = value - half_width, value + half_width
    if not any(low < bound < high for bound in _CANDIDATE_BOUNDS):
        return ConfidenceInterval(low, high)
    bucket_values = _evaluate_buckets(statistic, buckets, row_units)
    if len(bucket_values) < _MIN_BUCKET_VALUES:
        return None
    minimum, maximum = min(value, *bucket_values), max(value, *bucket_values)
    # The buckets of a total are all smaller than the total, and say nothing about its upper bound.
    is_conclusive = len(bucket_values) >= _MIN_CONCLUSIVE_BUCKET_VALUES and minimum < value < maximum
    upper = next((bound for bound in (0, 1, 100) if maximum <= bound), math.inf)
    if not (is_conclusive or upper in (maximum, 0)):
        upper = math.inf
    lower = -math.inf
    if minimum >= 0:
        lower = 0
    elif minimum == -1 or (is_conclusive and minimum > -1):
        lower = -1
    if lower < value < upper and math.isfinite(width := upper - lower):
        proportion = (value - lower) / width
        low, high = compute_wilson_interval(proportion, (half_width / width) ** 2 / (proportion * (1 - proportion)))
        return ConfidenceInterval(lower + width * low, lower + width * high)
    if (lower == 0 and low < 0 < value) or (upper == 0 and value < 0 < high):
        # The score interval of a count, whose variance is proportional to its mean.
        ratio = abs(half_width / value)
        factor = (ratio / 2 + math.hypot(1, ratio / 2)) ** 2
        low, high = sorted((value / factor, value * factor))
    return ConfidenceInterval(max(low, lower), min(high, upper))


def _evaluate_buckets(statistic: SubsetStatistic, buckets: Buckets, row_units: Array) -> list[float]:
    """Return the statistic of each bucket on which it is defined."""
    values, row_buckets = [], buckets.unit_buckets[row_units]
    with warnings.catch_warnings(action="ignore"):  # The user did not ask for the metric on so few rows.
        for bucket in range(buckets.bucket_count):
            with suppress(UndefinedMetricError, ModelQualityError):
                values += statistic([np.flatnonzero(row_buckets == bucket)]).tolist()
    return values
