"""Regression bases for single features, and weighted least squares on them."""

import numpy as np

from ...data.arrays import Array
from ...data.columns import Column
from ...results import MIN_PUBLIC_ROW_COUNT
from ..weighted_statistics import RowWeights

_KNOT_COUNT = 4
_MAX_CATEGORY_COUNT = 30
_MIN_ROWS_PER_CATEGORY_COLUMN = 15  # Of all rows, for each indicator.
_MIN_RELATIVE_EIGENVALUE = 1e-10


def get_numbers(column: Column) -> Array | None:
    """Return numbers, dates or durations as floats, with NaN for missing. Return None for categories."""
    if (times := column.times) is not None:
        return np.where(np.isnat(times), np.nan, times.view(np.int64))
    return np.where(np.isfinite(column.values), column.values, np.nan) if column.levels is None else None


def find_frequent_rows(column: Column, max_count: int = _MAX_CATEGORY_COUNT) -> Array:
    """Return one row index for each of the most frequent values that may be named in public, most frequent first."""
    _, row_indices, counts = np.unique(column.values, return_index=True, return_counts=True)
    order = np.lexsort((row_indices, -counts))[:max_count]
    return np.asarray(row_indices[order[counts[order] >= MIN_PUBLIC_ROW_COUNT]])


def build_basis(column: Column) -> Array:
    """Return a linear spline for an ordered column, and indicators of the frequent categories for another."""
    if (numbers := get_numbers(column)) is not None:
        return build_spline_basis(numbers)
    max_count = min(_MAX_CATEGORY_COUNT, len(column.values) // _MIN_ROWS_PER_CATEGORY_COLUMN)
    return np.equal.outer(column.values, column.values[find_frequent_rows(column, max_count)]).astype(float)


def build_spline_basis(numbers: Array, knot_count: int = _KNOT_COUNT) -> Array:
    """Return one ramp between each two knots, which lie at quantiles, and an indicator of any missing values."""
    missing_mask = np.isnan(numbers)
    ordered = np.sort(numbers[~missing_mask]) / 2  # Halved, so that differences do not overflow.
    knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, knot_count).astype(np.intp)] if len(ordered) else [])
    ramps = ((numbers[:, None] / 2 - knots[:-1]) / np.diff(knots)).clip(0, 1)
    return np.column_stack([np.nan_to_num(ramps), missing_mask]) if missing_mask.any() else ramps


class LeastSquares:
    """Weighted least squares with an intercept. On whitened matrices, a sum of squares is a weighted variance."""

    def __init__(self, weights: RowWeights) -> None:
        self._weights, self._roots = weights.values, np.sqrt(weights.values)[:, None]
        self.row_count = float(weights.effective_row_count)

    def whiten(self, matrix: Array) -> Array:
        """Center the columns of `matrix`, and scale its rows by the roots of their weights."""
        shifted = matrix - matrix[:1]  # A constant column is then exactly 0.
        return np.asarray((shifted - self._weights @ shifted) * self._roots)

    def unwhiten(self, matrix: Array) -> Array:
        """Invert `whiten`, except for the centering."""
        return np.asarray(matrix / self._roots)

    def orthonormalize(self, matrix: Array) -> Array:
        """Return a whitened orthonormal basis for the columns of `matrix`. A constant has no columns."""
        whitened = self.whiten(matrix)
        eigenvalues, eigenvectors = np.linalg.eigh(whitened.T @ whitened)
        is_used = eigenvalues > _MIN_RELATIVE_EIGENVALUE * eigenvalues.max(initial=0)
        return np.asarray(whitened @ (eigenvectors[:, is_used] / np.sqrt(eigenvalues[is_used])))

    def compute_residual_variance(self, basis: Array, response: Array) -> np.float64:
        """Return the unbiased residual variance of a whitened `response` on an orthonormal `basis`."""
        residuals = response - basis @ (basis.T @ response)
        return np.float64(np.square(residuals).sum() / max(1 - (basis.shape[1] + 1) / self.row_count, 1e-3))

    def predict(self, matrix: Array, response: Array) -> Array:
        """Return the fitted values of the regression of `response` on `matrix`. Neither is whitened."""
        basis = self.orthonormalize(matrix)
        return np.asarray(self._weights @ response + self.unwhiten(basis @ (basis.T @ self.whiten(response))))
