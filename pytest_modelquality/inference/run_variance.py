"""Standard errors and intervals of a mean over training runs, which varies with both the rows and the runs."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from .confidence_intervals import ConfidenceInterval
from .paired_tests import PairedTest
from .student_t import compute_t_critical

# Each run is paired with at most this many runs of each model, so that the time is linear in the number of runs.
_MAX_PARTNER_COUNT = 5
# The pooled variance is at most this multiple of the baseline's, if that has enough runs to estimate one. Otherwise a
# single diverged run would raise the standard error as much as the mean, and never be significant.
_MAX_VARIANCE_RATIO = 100
_MIN_REFERENCE_RUN_COUNT = 3


class RunSpread(NamedTuple):
    """How the runs of one model differ, per segment."""

    values: Array  # One row per run.
    # The mean variance over rows of the difference between two of the runs. 0 for a single run.
    pair_variances: Array


class UnboundedRunTest(PairedTest):
    """A test against a baseline that has too few runs to bound the variance between the model's runs."""

    row_test: PairedTest  # Without that variance.


def list_cross_pairs(run_count: int, baseline_run_count: int) -> list[tuple[int, int]]:
    """Return pairs of a model's run index and a baseline's, in which the runs of each side occur equally often."""
    if min(run_count, baseline_run_count) <= _MAX_PARTNER_COUNT:
        return list(product(range(run_count), range(baseline_run_count)))
    return [
        (index % run_count, (index + offset) % baseline_run_count)
        for index in range(max(run_count, baseline_run_count))
        for offset in range(_MAX_PARTNER_COUNT)
    ]


def list_within_pairs(run_count: int) -> list[tuple[int, int]]:
    """Return pairs of distinct run indices of one model, in which each run occurs equally often."""
    max_offset = _MAX_PARTNER_COUNT // 2
    return [
        (first, second)
        for second in range(run_count)
        for first in range(second)
        if min(second - first, run_count - second + first) <= max_offset
    ]


@np.errstate(all="ignore")
def combine_paired_tests(cross_tests: Sequence[PairedTest], spreads: Sequence[RunSpread]) -> PairedTest:
    """Return the test of the difference between two models' means over runs.

    Its variance is that over rows plus s²(1/k₁ + 1/k₂), where s² is the pooled variance between the runs of a model.
    The former follows from pairs of single runs, and so holds for every metric and sampling unit:

        Var(mean a - mean b) = mean Var(aᵢ - bⱼ) - Σ over both models of (1 - 1/k) / 2 · mean Var(aᵢ - aⱼ), i ≠ j

    Args:
        cross_tests: The test of each of `list_cross_pairs`. A segment is undefined if all of these are.
        spreads: One for the model, and one for the baseline.
    """
    is_defined = np.array([test.is_defined for test in cross_tests])

    def average_defined(arrays: Sequence[Array]) -> Array:
        return np.asarray(np.where(is_defined, arrays, 0).sum(axis=0) / is_defined.sum(axis=0))

    row_variances = average_defined([test.standard_errors**2 for test in cross_tests])
    row_degrees = average_defined([test.degrees_of_freedom for test in cross_tests])
    for spread in spreads:
        row_variances = row_variances - (1 - 1 / len(spread.values)) / 2 * spread.pair_variances
    return add_run_variance(np.maximum(row_variances, 0), row_degrees, [spread.values for spread in spreads])


@np.errstate(all="ignore")
def add_run_variance(row_variances: Array, row_degrees: Array, run_values: Sequence[Array]) -> PairedTest:
    """Add the variance between runs, with Satterthwaite's degrees of freedom.

    `run_values` has a matrix for the model and, if there is one, another for the baseline.
    """
    run_degrees = sum(len(values) - 1 for values in run_values)
    if not run_degrees:
        return PairedTest(np.sqrt(row_variances), row_degrees)
    pooled_variances = sum(len(values) * values.var(axis=0) for values in run_values) / run_degrees
    if is_bounded := len(run_values[-1]) >= _MIN_REFERENCE_RUN_COUNT:
        pooled_variances = np.minimum(pooled_variances, _MAX_VARIANCE_RATIO * run_values[-1].var(axis=0, ddof=1))
    run_variances = pooled_variances * sum(1 / len(values) for values in run_values)
    variances = row_variances + run_variances
    run_fractions = np.where(variances > 0, run_variances / variances, 0)
    degrees = 1 / ((1 - run_fractions) ** 2 / row_degrees + run_fractions**2 / run_degrees)
    if is_bounded:
        return PairedTest(np.sqrt(variances), degrees)
    test = UnboundedRunTest(np.sqrt(variances), degrees)
    test.row_test = PairedTest(np.sqrt(row_variances), row_degrees)
    return test


def combine_intervals(
    values: Sequence[float], intervals: Sequence[ConfidenceInterval], bounds: tuple[float, float]
) -> ConfidenceInterval:
    """Return the 95% interval of the mean of the runs' `values`, clipped to `bounds`.

    On each side, the runs' mean half-width over rows and the half-width of the t interval over runs add in quadrature.
    That keeps the asymmetry of the runs' `intervals` (Zou and Donner's MOVER).
    """
    mean, (low, high) = compute_run_mean(np.array(values)).item(), compute_run_mean(np.array(intervals)).tolist()
    degrees = len(values) - 1
    standard_error = math.hypot(*(value - mean for value in values)) / math.sqrt(degrees * len(values))
    half_width = compute_t_critical(degrees) * standard_error
    return ConfidenceInterval(
        max(mean - math.hypot(mean - low, half_width), bounds[0]),
        min(mean + math.hypot(high - mean, half_width), bounds[1]),
    )


def compute_run_mean(values: Array) -> Array:
    """Return the mean over the first axis. It is exact if all runs agree, and does not overflow."""
    return np.asarray(values[0] + ((values - values[0]) / len(values)).sum(axis=0))
