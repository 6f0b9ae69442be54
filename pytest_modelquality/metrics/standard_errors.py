"""The last step of every cluster-robust standard error."""

import numpy as np

from ..data.arrays import Array


@np.errstate(all="ignore")
def compute_sandwich_errors(square_sums: Array, unit_counts: Array) -> Array:
    """Return each group's standard error from the sum of its units' squared influences, or NaN for a single unit."""
    return np.where(unit_counts > 1, np.sqrt(square_sums * unit_counts / (unit_counts - 1)), np.nan)
