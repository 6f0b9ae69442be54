"""Goodness of fit of a regressor's repaired predictions, which ranks competing causes."""

from functools import cached_property

import numpy as np

from ..data.arrays import Array
from .weighted_statistics import RowWeights, winsorize_values

_MIN_BASELINE_CORRELATION = 0.7  # Rank correlation with the predictions, for the baseline to be the reference.
_MAX_NOISE_BIN_COUNT = 8
_MIN_NOISE_BIN_ROW_COUNT = 25
_NOISE_FLOOR_RATIO = 0.3  # To the mean noise. It is added to each bin's noise, to bound the weights.
_MIN_DISTANCE_STDS = 1e-6  # Of the reference. Rounding errors would rank closer fits.
_PARAMETER_PENALTY_CHI_SQUARED = 3.0
_MAX_PENALTY_ROW_COUNT = 500  # The penalty stops decreasing here.
_MAX_ATTAINABLE_TO_NOISE_RATIO = 1.1
_MAX_UNEXPLAINED_FRACTION = 0.3  # Of the squared distance that any function of the predictions could remove.
# A repair is close to the reference if its distance is within any of the next three bounds.
_MAX_DISTANCE_TO_ATTAINABLE_RATIO = 1.6
_MAX_DISTANCE_STDS = 0.02  # Of the reference.
_MAX_DISTANCE_TO_RMSE_RATIO = 0.6
_MAX_REPAIRED_RMSE_STDS = 1.25  # Of the targets.


class FitComparison:
    """Compares repaired predictions with a reference.

    Attributes:
        is_paired: Whether the model is similar enough to the baseline for the baseline to be the reference.
        reference: The baseline's predictions if `is_paired`, because they are far less noisy; else the targets.
        correlation: The rank correlation of the predictions with `reference`.
    """

    def __init__(
        self, y: Array, pred: Array, baseline_pred: Array | None, weights: RowWeights, correlations: tuple[float, float]
    ) -> None:
        """Select the reference. `correlations` are those of `pred` with `y` and with `baseline_pred`."""
        self._y, self._pred, self._weights = y, pred, weights
        target_correlation, baseline_correlation = correlations
        self.reference, self.correlation, self.is_paired = y, target_correlation, False
        if baseline_pred is not None and abs(baseline_correlation) > max(
            _MIN_BASELINE_CORRELATION, abs(target_correlation)
        ):
            self.reference, self.correlation, self.is_paired = baseline_pred, baseline_correlation, True
        self.reference_std = weights.std(self.reference)

    @cached_property
    def _row_noise(self) -> Array:
        """The noise in the reference, estimated from rows with adjacent predictions."""
        order = np.argsort(self._pred, kind="stable")
        reference, is_first = self.reference[order], np.diff(self._pred[order], prepend=np.nan) != 0
        # Copies of one row would show no noise, so they count once. They are tied predictions with a single reference.
        tie_indices = is_first.cumsum() - 1
        is_varied = np.bincount(tie_indices, reference != reference[is_first][tie_indices]) > 0
        is_distinct = is_first | is_varied[tie_indices]
        distinct = reference[is_distinct]
        noise = np.empty(len(order))
        differences = np.diff(distinct, prepend=distinct[min(1, len(distinct) - 1)])
        noise[order] = np.abs(differences[is_distinct.cumsum() - 1]) / np.sqrt(2)
        return winsorize_values(noise)

    @cached_property
    def precision_weights(self) -> RowWeights:
        """The row weights divided by the local variance of the noise."""
        local_noise = compute_binned_means(self._row_noise, self._pred, _MAX_NOISE_BIN_COUNT, _MIN_NOISE_BIN_ROW_COUNT)
        mean_noise = self._weights.mean(local_noise)
        if not mean_noise > 0:
            return self._weights
        return RowWeights(self._weights.values / (local_noise / mean_noise + _NOISE_FLOOR_RATIO) ** 2)

    @cached_property
    def linear_fit(self) -> Array:
        """The linear function of the predictions that is closest to the reference."""
        return self.precision_weights.predict_linear(self._pred, self.reference)

    @cached_property
    def _current_distance(self) -> np.float64:
        return self._compute_distance(self._pred)

    @cached_property
    def _attainable_distance(self) -> np.float64:
        """The smallest distance that any function of the predictions could reach."""
        noise = self.precision_weights.rms(self._row_noise)
        return min(self._compute_distance(self.linear_fit), _MAX_ATTAINABLE_TO_NOISE_RATIO * noise)

    def _compute_distance(self, repaired: Array) -> np.float64:
        distance = self.precision_weights.rms(winsorize_values(repaired - self.reference))
        return np.float64(np.maximum(distance, _MIN_DISTANCE_STDS * self.reference_std))

    def _compute_robust_rmse(self, pred: Array) -> np.float64:
        return self._weights.rms(winsorize_values(pred - self._y))

    def compute_fit_error(self, repaired: Array, parameter_count: float) -> float:
        """Return the distance from the reference, with a penalty for each of the repair's fitted parameters."""
        row_count = min(self._weights.effective_row_count, _MAX_PENALTY_ROW_COUNT)
        penalty = np.exp(parameter_count * _PARAMETER_PENALTY_CHI_SQUARED / (2 * row_count))
        return float(self._compute_distance(repaired) * penalty)

    def compute_fit_error_outside(self, row_mask: Array) -> float:
        """Return the distance in the other rows, for a repair that copies the reference into `row_mask`."""
        differences = winsorize_values(self._pred - self.reference)
        return float(self.precision_weights.select(~row_mask).rms(differences[~row_mask]))

    def is_good_fit(self, repaired: Array) -> bool:
        """Return whether `repaired` achieves most of the attainable improvement, and is close to the reference."""
        distance, current, attainable = (
            self._compute_distance(repaired),
            self._current_distance,
            self._attainable_distance,
        )
        unexplained, explainable = (
            (distance / current) ** 2 - (attainable / current) ** 2,
            1 - (attainable / current) ** 2,
        )
        if not (distance < current and unexplained <= _MAX_UNEXPLAINED_FRACTION * explainable):
            return False
        rms = self._weights.rms
        is_close = (
            distance <= max(_MAX_DISTANCE_TO_ATTAINABLE_RATIO * attainable, _MAX_DISTANCE_STDS * self.reference_std)
            # Models that differ only in their seed can be far apart relative to the noise, but not to their error.
            or rms(repaired - self.reference) <= _MAX_DISTANCE_TO_RMSE_RATIO * rms(repaired - self._y)
        )
        return bool(
            is_close and self._compute_robust_rmse(repaired) <= _MAX_REPAIRED_RMSE_STDS * self._weights.std(self._y)
        )

    def compute_gain(self, repaired: Array) -> np.float64:
        """Return the fraction of the RMSE that the repair removes."""
        return 1 - self._compute_robust_rmse(repaired) / self._compute_robust_rmse(self._pred)


def compute_binned_means(values: Array, keys: Array, max_bin_count: int, min_bin_row_count: int) -> Array:
    """Return, for each row, the mean of `values` in the row's equal-frequency bin of `keys`."""
    means = np.empty(len(keys))
    bin_count = max(1, min(max_bin_count, len(keys) // min_bin_row_count))
    for row_indices in np.array_split(np.argsort(keys, kind="stable"), bin_count):
        means[row_indices] = values[row_indices].mean()
    return means
