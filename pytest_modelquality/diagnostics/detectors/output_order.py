"""Detection of outputs or labels whose predictions are in each other's columns."""

import math
from collections.abc import Iterator

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from ...data.arrays import Array
from ...data.batch import PredictionBatch
from ...formatting import format_literal
from ...reasons import Reason
from ..candidates import CandidateCause
from ..counterfactuals import Repair

_MAX_OUTPUT_COUNT = 2000  # The search takes quadratic memory and cubic time.
_MIN_GAIN_STANDARD_ERRORS = 3  # Of a correlation, beyond the largest that chance gives among all columns.
_MIN_CORRELATION_GAIN = 0.1
_MAX_SQUARED_ERROR_RATIO = 0.5


def iter_output_order_candidates(batch: PredictionBatch) -> Iterator[CandidateCause]:
    """Yield permutations of the predictions' columns that fit the targets clearly better."""
    output, output_count = batch.candidate, len(batch.output_names)
    if output_count > _MAX_OUTPUT_COUNT:
        return
    weights = np.full(len(batch), 1.0) if batch.weight is None else batch.weight / batch.weight.max()
    weights = weights / weights.sum()
    targets, predictions = batch.y.astype(float), output.require_pred() if output.score is None else output.score
    target_means, prediction_means = weights @ targets, weights @ predictions
    targets, predictions = targets - target_means, predictions - prediction_means
    target_variances, prediction_variances = (weights @ targets**2)[:, None], weights @ predictions**2
    covariances = (targets.T * weights) @ predictions  # One row per target, and one column per prediction.

    permutations = []
    if not batch.target.is_classification:  # This separates correlated outputs, such as a minimum and a maximum.
        offsets = target_means[:, None] - prediction_means
        errors = target_variances + prediction_variances - 2 * covariances + offsets**2
        sources = linear_sum_assignment(np.nan_to_num(errors))[1]
        new_errors = errors[np.arange(output_count), sources]
        is_better = new_errors < np.minimum(_MAX_SQUARED_ERROR_RATIO * errors.diagonal(), target_variances[:, 0])
        permutations.append(_keep_cycles(sources, is_better, min_mean_gain=1))
    correlations = np.nan_to_num(covariances / np.sqrt(target_variances * prediction_variances), posinf=0, neginf=0)
    sources = linear_sum_assignment(correlations, maximize=True)[1]
    noise = (_MIN_GAIN_STANDARD_ERRORS + math.sqrt(2 * math.log(output_count))) * math.sqrt(weights @ weights)
    gains = correlations[np.arange(output_count), sources] - correlations.diagonal().clip(0)
    permutations.append(_keep_cycles(sources, gains, max(noise, _MIN_CORRELATION_GAIN)))

    names = list(map(format_literal, batch.output_names))
    for sources in permutations:
        if pairs := [(names[source], names[index]) for index, source in enumerate(sources) if source != index]:
            pattern = Reason("output_order", {"key": batch.target.output_key, "pairs": pairs})
            repaired = output.map(lambda values, sources=sources: values.take(sources, axis=1))
            yield CandidateCause(pattern, Repair(Reason("reorder_columns"), repaired))


def _keep_cycles(sources: Array, gains: Array, min_mean_gain: float) -> Array:
    """Return the permutation `sources` with only those of its cycles whose mean gain reaches `min_mean_gain`."""
    cycles, jumps = np.arange(len(sources)), sources
    for _ in range(len(sources).bit_length()):  # Pointer doubling finds the lowest index in each cycle.
        cycles, jumps = np.minimum(cycles, cycles[jumps]), jumps[jumps]
    mean_gains = np.bincount(cycles, gains)[cycles] / np.bincount(cycles)[cycles]
    return np.where(mean_gains >= min_mean_gain, sources, np.arange(len(sources)))
