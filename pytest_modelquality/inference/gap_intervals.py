"""Confidence intervals of the gap between the highest and the lowest of several groups.

Noise separates the extremes even if all groups are equal, so the observed gap is biased upwards. The upper bound is
that of the most distant pair, less that bias. The lower bound inverts a test: it is the smallest gap from which noise
could produce the observed one, if the true values are the observed ones clipped to that gap.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.hashing import mix_hashes
from ..metrics.definition import MetricDefinition
from ..metrics.quantiles import Z_95
from .confidence_intervals import ConfidenceInterval
from .student_t import compute_t_critical

_ALPHA = 0.05
_PAIRWISE_ALPHA = 0.03  # Over all pairs of groups. That test mostly rejects where the test of the extremes does.
_TAIL_FACTOR = 1.3  # The extremes of very many groups lie where the normal approximation is too narrow.
_DRAW_COUNT = 4000
_BISECTION_STEP_COUNT = 12
_MIN_LOG_DISTANCE = -12.0
_FULL_ALPHA_HALF_WIDTHS = 2  # From a true gap of this many half-widths on, each bound has half of alpha.
_PRIOR_TRIAL_COUNT = 5  # The weight of the pooled dispersion in each group's own.


class GroupSample(NamedTuple):
    """The values of groups. A group's variance is its `variance_factors` times a function of its true value."""

    values: Array
    variance_factors: Array
    # The ends of the metric's range at which its variance vanishes: both for a proportion, the lower for a loss.
    minimum: float
    maximum: float

    def compute_scales(self, means: Array) -> Array:
        """Return the square root of that function."""
        roots = [np.sqrt(np.abs(means - end)) for end in (self.minimum, self.maximum) if math.isfinite(end)]
        return roots[0] * roots[-1] if roots else np.ones(len(means))

    def compute_bounds(self, z: float) -> tuple[Array, Array]:
        """Return each group's lower and upper bound at the normal quantile `z`."""
        shrinkage, width = z * z * self.variance_factors, self.maximum - self.minimum
        if math.isfinite(width):  # Wilson's score interval.
            proportions = (self.values - self.minimum) / width
            centers = self.minimum + width * (proportions + shrinkage / 2) / (1 + shrinkage)
            half_widths = width * np.sqrt(shrinkage * (proportions * (1 - proportions) + shrinkage / 4))
            return centers - half_widths / (1 + shrinkage), centers + half_widths / (1 + shrinkage)
        low, high = (self._perturb(self.values, sign * np.sqrt(shrinkage)) for sign in (-1, 1))
        return np.minimum(low, high), np.maximum(low, high)

    def simulate(self, means: Array, normal_draws: Array) -> Array:
        """Return one row of the groups' values for each row of `normal_draws`, given their true `means`."""
        return self._perturb(means, np.sqrt(self.variance_factors) * normal_draws)

    def _perturb(self, means: Array, noise: Array) -> Array:
        ends = list(filter(math.isfinite, (self.minimum, self.maximum)))
        if len(ends) == 1:
            return np.asarray(ends[0] + (means - ends[0]) * np.exp(noise))
        values = means + self.compute_scales(means) * noise
        if ends:  # The Cornish-Fisher term for the skewness of a binomial proportion.
            values += (sum(ends) - 2 * means) / 6 * (noise**2 - self.variance_factors)
        return np.asarray(values.clip(self.minimum, self.maximum))


@np.errstate(all="ignore")
def fit_group_sample(
    definition: MetricDefinition, values: Array, errors: Array, degrees_of_freedom: Array, trial_counts: Array
) -> GroupSample | None:
    """Model the noise of groups with these standard `errors`, or return None if all of them are undefined.

    A group that is small, or whose proportion is 0 or 1, borrows the dispersion of the others.
    """
    minimum, maximum = (-math.inf, math.inf) if definition.scale_metric else definition.range
    sample = GroupSample(values, np.zeros(len(values)), minimum, maximum)
    dispersions = trial_counts * np.square(errors / sample.compute_scales(values))
    # A macro average of proportions that are each 0 or 1 has no sample variance either.
    is_known = np.isfinite(dispersions) & ((dispersions > 0) | math.isinf(maximum - minimum))
    weights = np.where(is_known, trial_counts, 0)
    dispersions = np.where(weights > 0, dispersions, 0)
    if weights.any():
        pooled_dispersion = np.average(dispersions, weights=weights)
    elif math.isfinite(maximum - minimum):
        pooled_dispersion = 1.0  # That of a binomial proportion.
    else:
        return None
    moderated = (weights * dispersions + _PRIOR_TRIAL_COUNT * pooled_dispersion) / (weights + _PRIOR_TRIAL_COUNT)
    # The dispersions are estimates. Rounding the degrees of freedom lets the critical values be cached.
    degrees = np.fmax(degrees_of_freedom, 1).round() + _PRIOR_TRIAL_COUNT
    inflations = np.array(list(map(compute_t_critical, degrees.tolist()))) / Z_95
    return sample._replace(variance_factors=moderated * inflations**2 / trial_counts)


@np.errstate(all="ignore")
def compute_gap_interval(samples: Sequence[GroupSample], is_ratio: bool, group_count: int) -> ConfidenceInterval | None:
    """Return the 95% interval of the difference or the ratio between the extreme groups.

    Args:
        samples: One per metric. The gap is the widest of theirs.
        is_ratio: Whether the gap is the lowest value over the highest, rather than their difference.
        group_count: The number of groups over all metrics. If `samples` has fewer, they include the extremes.
    """
    gap = max(float(_compute_gaps(sample.values, is_ratio)) for sample in samples)
    high = max(gap, *(_compute_upper_bound(sample, is_ratio) for sample in samples))
    is_complete = group_count == sum(len(sample.values) for sample in samples)
    # A noisy group can hide the gap between two precise ones from the test of the extremes, but not from that of pairs.
    z = -NormalDist().inv_cdf(_PAIRWISE_ALPHA / group_count / (group_count - 1))
    low = max(_compute_pairwise_bound(sample, is_ratio, z if is_complete else _TAIL_FACTOR * z) for sample in samples)
    if is_complete:
        simulator, half_width = _GapSimulator(samples, is_ratio), high - gap
        low = max(low, simulator.find_lower_bound(gap, half_width))
        high -= min(simulator.estimate_selection_bias(), half_width / 2)
    if not math.isfinite(low + high):
        return None
    return ConfidenceInterval(1 - high, 1 - min(low, gap)) if is_ratio else ConfidenceInterval(min(low, gap), high)


def _compute_gaps(values: Array, is_ratio: bool) -> Array:
    """Return the gap along the last axis. It is 0 for equal groups, so for a ratio it is 1 - ratio."""
    low, high = values.min(axis=-1), values.max(axis=-1)
    return np.asarray(np.where(high > 0, 1 - np.maximum(low, 0) / high, 0) if is_ratio else high - low)


def _compute_upper_bound(sample: GroupSample, is_ratio: bool) -> float:
    bound = _bound_pairs(sample, is_ratio, Z_95).min()
    return float(1 - bound if is_ratio else -bound)


def _compute_pairwise_bound(sample: GroupSample, is_ratio: bool, z: float) -> float:
    """Return the widest gap that some pair of groups has at least, or 0."""
    bound = _bound_pairs(sample, is_ratio, z).max()
    return float(1 - 1 / max(bound, 1) if is_ratio else max(bound, 0))


def _bound_pairs(sample: GroupSample, is_ratio: bool, z: float) -> Array:
    """Return the lower bound of the difference or ratio of each ordered pair of groups, by Zou and Donner's MOVER."""
    first, second = np.nonzero(~np.eye(len(sample.values), dtype=bool))
    values, (lows, highs) = sample.values, sample.compute_bounds(z)
    if not is_ratio:
        distances = np.hypot(values[first] - lows[first], highs[second] - values[second])
        return np.asarray(values[first] - values[second] - distances)
    # The smallest r at which the lower bound of `values[first] - r * values[second]` is 0.
    values, lows, highs = (array / sample.values.max() for array in (values, lows.clip(0), highs))
    constant, cross = (lows * (2 * values - lows))[first], values[first] * values[second]
    ratios = constant / (cross + np.sqrt(cross**2 - constant * (highs * (2 * values - highs))[second]))
    return np.nan_to_num(ratios, posinf=np.inf)


class _GapSimulator:
    """Simulates the observed gap with fixed draws, so that the same groups always get the same interval."""

    def __init__(self, samples: Sequence[GroupSample], is_ratio: bool) -> None:
        self._samples, self._is_ratio = samples, is_ratio
        sizes = [len(sample.values) for sample in samples]
        self._draws = np.split(_get_normal_draws(sum(sizes)), np.cumsum(sizes)[:-1], axis=1)
        self._windows = [_list_windows(sample) for sample in samples]

    def estimate_selection_bias(self) -> float:
        """Return by how much the other groups widen the gap of the observed extremes, on average."""
        all_values = [
            sample.simulate(sample.values, draws) for sample, draws in zip(self._samples, self._draws, strict=True)
        ]
        index = int(np.argmax([_compute_gaps(sample.values, self._is_ratio) for sample in self._samples]))
        values = self._samples[index].values
        pair_gaps = _compute_gaps(all_values[index][:, [values.argmin(), values.argmax()]], self._is_ratio)
        return float(np.mean(np.max([_compute_gaps(values, self._is_ratio) for values in all_values], 0) - pair_gaps))

    def find_lower_bound(self, gap: float, half_width: float) -> float:
        """Return the smallest true gap that the observed `gap` does not reject."""

        def is_rejected(true_gap: float) -> bool:
            # The upper bound cannot miss a gap near 0, so the lower bound spends all of alpha there.
            if self._is_ratio:  # Both are compared on the scale of the ratio's logarithm.
                distance = np.nan_to_num(np.log1p(-true_gap) / np.log1p(-half_width / np.float64(1 - gap)))
            else:
                distance = true_gap / half_width
            alpha = _ALPHA * (1 - min(distance / _FULL_ALPHA_HALF_WIDTHS, 1) / 2)
            return bool(np.mean(self._simulate_gaps(true_gap) >= gap) < alpha)

        if not ((half_width > 0 or self._is_ratio) and is_rejected(0)):
            return 0.0
        # The bound is usually near `gap`, so the search runs over the logarithm of its relative distance.
        rejected, accepted = 0.0, _MIN_LOG_DISTANCE
        for _ in range(_BISECTION_STEP_COUNT):
            middle = (rejected + accepted) / 2
            rejected, accepted = (middle, accepted) if is_rejected(-gap * math.expm1(middle)) else (rejected, middle)
        return -gap * math.expm1((rejected + accepted) / 2)

    def _simulate_gaps(self, true_gap: float) -> Array:
        """Simulate from the most likely true values whose gap is at most `true_gap`."""
        gaps = []
        for sample, windows, draws in zip(self._samples, self._windows, self._draws, strict=True):
            low, high = (np.interp(true_gap, _compute_gaps(windows, self._is_ratio), ends) for ends in windows.T)
            gaps.append(_compute_gaps(sample.simulate(sample.values.clip(low, high), draws), self._is_ratio))
        return np.asarray(np.max(gaps, axis=0))


def _list_windows(sample: GroupSample) -> Array:
    """Return rows of (low, high), from a single point to the values' range, between which interpolation is linear.

    Clipping the values to such a window is the weighted least-squares fit for its width: the weighted distances of the
    values below it and of those above it have the same sum.
    """
    order = np.argsort(sample.values)
    values, factors = sample.values[order], sample.variance_factors[order]
    weights = np.nan_to_num(factors.min() / factors, nan=1)
    distances = values[:, np.newaxis] - values
    sums_below, sums_above = distances.clip(0) @ weights, (-distances).clip(0) @ weights
    center_sum = np.interp(np.average(values, weights=weights), values, sums_below)
    sums = np.unique(np.concatenate([sums_below, sums_above]).clip(max=center_sum))[::-1]
    return np.array([np.interp(sums, sums_below, values), np.interp(sums, sums_above[::-1], values[::-1])]).T


@lru_cache(maxsize=4)
def _get_normal_draws(column_count: int) -> Array:
    """Return fixed standard normal values, from hashes by the Box-Muller transform. They must not be modified."""
    hashes = mix_hashes(np.arange(2 * _DRAW_COUNT * column_count) + 1)
    radii, angles = (((hashes >> np.uint64(11)) + 0.5) / 2**53).reshape(2, column_count, _DRAW_COUNT)
    return np.asarray((np.sqrt(-2 * np.log(radii)) * np.cos(2 * np.pi * angles)).T)
