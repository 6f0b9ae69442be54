"""A metric's values in the segments of one scope."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ..data.arrays import Array
from ..inference.confidence_intervals import SamplingError
from ..reasons import Reason
from .segments import Segments


@dataclass(frozen=True)
class GroupedEstimate:
    """A metric's value in each segment.

    Attributes:
        values: NaN where the metric is undefined.
        get_reason: Returns why the value at a segment index is NaN.
        errors: The sampling errors by segment index, for the segments for which they were requested.
    """

    segments: Segments
    values: Array
    get_reason: Callable[[int], Reason] = lambda _: Reason("no_rows")
    errors: Mapping[int, SamplingError] = frozendict()

    @property
    def row_counts(self) -> Array:
        return self.segments.row_counts

    @property
    def standard_errors(self) -> Array:
        """NaN where they are undefined or were not requested."""
        standard_errors = np.full(len(self.values), np.nan)
        standard_errors[list(self.errors)] = [error.standard_error for error in self.errors.values()]
        return standard_errors

    @property
    def degrees_of_freedom(self) -> Array:
        degrees_of_freedom = np.full(len(self.values), np.inf)
        degrees_of_freedom[list(self.errors)] = [error.degrees_of_freedom for error in self.errors.values()]
        return degrees_of_freedom
