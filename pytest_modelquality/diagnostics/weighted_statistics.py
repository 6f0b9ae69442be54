"""Weighted statistics that do not overflow. An undefined result is NaN, so every comparison with it is false."""

import numpy as np

from ..data.arrays import Array
from ..metrics.quantiles import compute_centered_ranks, compute_quantile

# The default significance level, in standard errors. It is strict because many patterns are tested on each model,
# and errors have heavy tails.
MIN_Z_SCORE = 4.0
_ROWS_PER_WINSORIZED_VALUE = 200
_MIN_WINSORIZED_ROW_COUNT = 50


class RowWeights:
    """Row weights that sum to 1, with the statistics of arrays that have one value per row."""

    def __init__(self, weight: Array) -> None:
        weight = weight / weight.max()
        self._is_uniform = bool(weight.min() == 1)
        self.values: Array = weight / weight.sum()
        self.effective_row_count = 1 / self.mean(self.values)  # Kish's effective sample size.

    def select(self, row_mask: Array) -> RowWeights:
        return RowWeights(self.values[row_mask])

    def mean(self, values: Array) -> np.float64:
        return np.float64(np.einsum("i,i->", self.values, values))

    def rms(self, values: Array) -> np.float64:
        scale = np.float64(np.abs(values).max())
        return np.float64(scale * np.sqrt(self.mean(np.square(values / scale)))) if 0 < scale < np.inf else scale

    def std(self, values: Array) -> np.float64:
        shifted = values - values[0]  # The standard deviation of a constant is then exactly 0.
        return self.rms(shifted - self.mean(shifted))

    def quantile(self, values: Array, q: float) -> np.float64:
        return np.float64(compute_quantile(values, q, None if self._is_uniform else self.values))

    def standardize(self, values: Array) -> Array:
        """Return z-scores, or zeros if `values` is constant."""
        std = self.std(values)
        return (values - self.mean(values)) / std if std > 0 else np.zeros(len(values))

    def standardize_ranks(self, values: Array) -> Array:
        """Return the z-scores of the ranks, which are invariant to outliers and monotonic transforms."""
        return self.standardize(compute_centered_ranks(values, None if self._is_uniform else self.values))

    def compute_correlation(self, x: Array, y: Array) -> np.float64:
        return self.mean(self.standardize(x) * self.standardize(y))

    def compute_slope(self, x: Array, y: Array) -> np.float64:
        return self.compute_correlation(x, y) * self.std(y) / self.std(x)

    def predict_linear(self, x: Array, y: Array) -> Array:
        """Return the fitted values of the least-squares regression of `y` on `x`."""
        z_scores, intercept = self.standardize(x), self.mean(y)
        return intercept + self.mean(z_scores * (y - intercept)) * z_scores

    def compute_t_statistic(self, values: Array) -> np.float64:
        """Return the mean of `values` divided by its standard error."""
        mean = self.mean(values)
        standard_error = self.rms((values - mean) * np.sqrt(self.values))
        return np.float64(mean / standard_error * np.sqrt(max(1 - 1 / self.effective_row_count, 0)))

    def to_z_score(self, correlation: float) -> np.float64:
        """Return `correlation` in standard errors, under the null hypothesis of independence."""
        return np.float64(correlation * np.sqrt(self.effective_row_count))


def winsorize_values(values: Array) -> Array:
    """Clip the largest 0.5% of the magnitudes, so that a few outliers cannot decide a comparison."""
    clipped_count = 1 + (len(values) - _MIN_WINSORIZED_ROW_COUNT) // _ROWS_PER_WINSORIZED_VALUE
    index = -1 - clipped_count
    bound = np.partition(np.abs(values), index)[index]
    return values.clip(-bound, bound) if bound > 0 else values
