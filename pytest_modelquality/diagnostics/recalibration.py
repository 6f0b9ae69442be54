"""Temperature scaling with a bias per class, and distances between class probabilities."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from .weighted_statistics import RowWeights

_MAX_BIAS_COUNT = 20  # With more classes, only the temperature is fitted.
_MIN_PROBABILITY = 1e-15
_MAX_ITERATIONS = 25
_MAX_TEMPERATURE_ONLY_ITERATIONS = 6
_HESSIAN_RIDGE = 1e-9
_MAX_BIAS_STEP_LOGITS = 3
_MAX_SCALE_DECREASE_FRACTION = 0.7  # Per step, so that the scale stays positive.
_LINE_SEARCH_STEP_SIZES = (1, 0.3, 0.1, 0.01)
_MIN_RELATIVE_IMPROVEMENT = 1e-4  # Of the loss per iteration.


class Recalibration(NamedTuple):
    probabilities: Array
    scale: float  # The inverse temperature. It is below 1 for an overconfident model.
    bias_count: int


def recalibrate_probabilities(probabilities: Array, targets: Array, weights: RowWeights) -> Recalibration:
    """Fit softmax(scale * log(probabilities) + biases) by Newton's method on the cross-entropy.

    `targets` is a vector of class indices, or a matrix of probabilities.
    """
    row_count, class_count = probabilities.shape
    bias_count = class_count if class_count <= _MAX_BIAS_COUNT else 0
    floor = max(probabilities[probabilities > 0].min() / 2, _MIN_PROBABILITY)
    # The shape is (classes, rows), because NumPy is slow at sums along a short last axis.
    logs = np.ascontiguousarray(np.log(probabilities.clip(floor)).T)
    logs -= logs.max(axis=0)
    if targets.ndim == 1:
        class_frequencies = np.bincount(targets, weights.values, class_count)
        mean_log = weights.mean(logs[targets, np.arange(row_count)])
    else:
        class_frequencies = np.einsum("i,ik->k", weights.values, targets)
        mean_log = np.einsum("i,ik,ki->", weights.values, targets, logs)
    sufficient_statistics = np.append(class_frequencies[:bias_count], mean_log)

    def compute_loss(parameters: Array) -> tuple[float, Array]:
        """Return the loss and the fitted probabilities. `parameters` holds the biases and then the scale."""
        logits = parameters[-1] * logs + (parameters[:-1, None] if bias_count else 0)
        max_logits = logits.max(axis=0)
        exponentials = np.exp(logits - max_logits)
        totals = exponentials.sum(axis=0)
        return float(
            weights.mean(np.log(totals) + max_logits) - parameters @ sufficient_statistics
        ), exponentials / totals

    parameters = np.append(np.zeros(bias_count), 1.0)
    loss, fitted = compute_loss(parameters)
    for _ in range(_MAX_ITERATIONS if bias_count else _MAX_TEMPERATURE_ONLY_ITERATIONS):
        weighted = fitted * weights.values
        centered = logs - np.einsum("ki,ki->i", fitted, logs)
        fitted_frequencies = weighted[:bias_count].sum(axis=1)
        gradient = np.append(fitted_frequencies, np.einsum("ki,ki->", weighted, logs)) - sufficient_statistics
        hessian = np.diag(np.append(fitted_frequencies, np.einsum("ki,ki,ki->", weighted, centered, centered)))
        hessian[:-1, :-1] -= np.einsum("ki,li->kl", weighted[:bias_count], fitted[:bias_count])
        hessian[-1, :-1] = hessian[:-1, -1] = np.einsum("ki,ki->k", weighted[:bias_count], centered[:bias_count])
        step = np.linalg.solve(hessian + _HESSIAN_RIDGE * np.eye(bias_count + 1), gradient)
        max_bias_step, max_scale_step = np.abs(step[:-1]).max(initial=0), _MAX_SCALE_DECREASE_FRACTION * parameters[-1]
        step /= max(1, max_bias_step / _MAX_BIAS_STEP_LOGITS, step[-1] / max_scale_step)
        previous_loss = loss
        for step_size in _LINE_SEARCH_STEP_SIZES:
            new_loss, new_fitted = compute_loss(parameters - step_size * step)
            if new_loss < loss:
                parameters, loss, fitted = parameters - step_size * step, new_loss, new_fitted
                break
        if previous_loss - loss < _MIN_RELATIVE_IMPROVEMENT * loss:
            break
    return Recalibration(fitted.T, parameters[-1], bias_count)


def compute_hellinger_distances(first: Array, second: Array) -> Array:
    """Return the unnormalized Hellinger distance between the class probabilities of each row."""
    differences = np.sqrt(first) - np.sqrt(second)
    return np.asarray(np.sqrt(np.einsum("ik,ik->i", differences, differences)))
