"""Tests of the difference between two models on the same rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from .delta_method import MIN_CELL_VARIANCE, iter_cell_directions
from .student_t import compute_t_criticals


class PairedTest(NamedTuple):
    """A one-sided paired t-test per segment."""

    standard_errors: Array  # Of the difference; NaN where it is undefined or was not requested.
    degrees_of_freedom: Array

    @property
    def is_defined(self) -> Array:
        return ~np.isnan(self.standard_errors)

    def compute_critical_differences(self, alpha: float) -> Array:
        """Return the difference that two equally good models exceed with probability `alpha`; NaN if undefined."""
        differences, segment_mask = self.standard_errors.copy(), self.is_defined
        distinct_degrees, indices = np.unique(self.degrees_of_freedom[segment_mask], return_inverse=True)
        differences[segment_mask] *= compute_t_criticals(distinct_degrees, alpha)[indices]
        return differences


@np.errstate(all="ignore")
def compute_swap_errors(
    difference: Callable[[Array], Array], cell_segments: Array, swap_weights: Array, segment_count: int
) -> Array:
    """Return, per segment, the standard error of a difference if the two models' predictions are exchangeable.

    This generalizes McNemar's test to any metric of labels. The delta method would miss the variance of a recall that
    falls from 1 to 0 on two rows, and the jump of a macro average when the only row of a class is misclassified.

    Args:
        difference: Maps the weight whose predictions are swapped, per discordant cell, to one value per segment.
        cell_segments: The segment index of each discordant cell, sorted.
        swap_weights: The Euclidean norm of the sampling units' weights in each discordant cell.
        segment_count: The length of the result.
    """
    variance = np.zeros(segment_count)
    for signs in iter_cell_directions(cell_segments):
        change = difference(swap_weights * (signs > 0)) - difference(swap_weights * (signs < 0))
        variance += np.nan_to_num(change) ** 2 / 4
    return np.sqrt(np.where(variance > MIN_CELL_VARIANCE, variance, np.nan))
