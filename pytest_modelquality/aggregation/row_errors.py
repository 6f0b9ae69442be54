"""The standard errors of formulas of rows, for many segments at once."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..inference.jackknife import assign_group_buckets, compute_jackknife_errors, count_smallest_classes
from ..metrics.definition import BoundMetric, GroupedRowFormula
from ..metrics.groups import get_row_groups
from ..metrics.terms import MetricInput
from .metric_inputs import compute_group_value, compute_group_values


class SegmentSample(NamedTuple):
    """The rows of some segments. `offsets` and `row_clusters` are as in `GroupedRowFormula`."""

    metric: BoundMetric
    inputs: Sequence[MetricInput]  # For a request's model and, if there is one, the subtracted model.
    offsets: Array
    row_clusters: Array | None

    @property
    def row_units(self) -> Array:
        """The index of each row's sampling unit."""
        return np.arange(len(self.inputs[0])) if self.row_clusters is None else self.row_clusters

    @np.errstate(all="ignore")
    def estimate_errors(self) -> Array:
        """Return a row per segment with the leading fields of `SamplingError`, by the formula or the jackknife."""
        metric, inputs, offsets, row_clusters = self
        formula, estimates = metric.definition.formula, None
        if isinstance(formula, GroupedRowFormula) and formula.standard_error:
            baseline_rows = inputs[1] if len(inputs) > 1 else None
            estimates = formula.standard_error(inputs[0], baseline_rows, offsets, row_clusters, **metric.arguments)
        if estimates is None:
            buckets = assign_group_buckets(metric, inputs, offsets, row_clusters)
            estimates = compute_jackknife_errors(self.evaluate_groups, buckets, offsets, row_clusters)
        return np.asarray([*estimates, count_smallest_classes(inputs[0], offsets, row_clusters)], float).T

    @np.errstate(all="ignore")
    def evaluate_groups(self, row_indices: Array, offsets: Array) -> Array:
        """Return the first model's value on each subset of the rows, minus that of the second if there is one."""
        values = np.array(
            [
                compute_group_values(self.metric, rows.take(row_indices), offsets, tolerates_errors=True).values
                for rows in self.inputs
            ]
        )
        return np.asarray(values[0] - values[1:].sum(axis=0))

    def evaluate_subsets(self, subsets: Iterable[Array]) -> Array:
        """Return the first model's value on each subset of row indices, or raise the error that makes it undefined."""
        return np.array([compute_group_value(self.metric, self.inputs[0].take(subset)) for subset in subsets])


def number_clusters(row_ranks: Array, offsets: Array) -> Array:
    """Return `row_clusters` as in `GroupedRowFormula`, from the rank of each row's cluster among all clusters."""
    keys = get_row_groups(offsets) * (int(row_ranks.max()) + 1) + row_ranks
    if keys.max() < len(keys):  # A table is several times faster than a sort.
        return np.asarray((np.cumsum(np.bincount(keys) > 0) - 1)[keys])
    return np.unique(keys, return_inverse=True)[1]
