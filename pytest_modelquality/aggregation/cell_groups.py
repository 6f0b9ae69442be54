"""The cells of a batch with several outputs, grouped by segment and by output."""

from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ..config.checks import Scope
from ..data.arrays import Array
from ..data.batch import ModelKey, PredictionBatch
from ..data.cells import melt_outputs
from ..data.columns import Column
from ..formatting import format_literal
from ..inference.cluster_robust import SamplingUnits
from ..metrics.definition import BoundMetric
from ..reasons import Reason
from .binning import BinEdges
from .clustered_confusion import ClusteredConfusionAccumulator
from .evaluator import GroupedEvaluator
from .grouping import GroupedRows, rank_keys
from .requests import MetricRequest
from .row_accumulator import RowAccumulator


class Cells:
    """The result of `melt_outputs`, or a subset of it, for the one-column engine."""

    def __init__(self, batch: PredictionBatch, bins: BinEdges) -> None:
        self.batch, self.bins = batch, bins
        (self.output_key,) = batch.keys
        self.rows = RowAccumulator.from_batch(batch, bins)

    @cached_property
    def clustered_rows(self) -> RowAccumulator:
        """The same cells, with the input row as the cluster unless there is a `cluster_id`."""
        if self.batch.clusters is not None:
            return self.rows
        return RowAccumulator.from_batch(
            replace(self.batch, clusters=Column(self.batch.get_source_indices().astype(np.int64))), self.bins
        )


_CELLS_BY_ROWS: WeakKeyDictionary[RowAccumulator, Cells] = WeakKeyDictionary()


def get_cells(rows: RowAccumulator) -> Cells:
    """Return the cells of `rows`, which the evaluators of all scopes share."""
    if rows not in _CELLS_BY_ROWS:
        _CELLS_BY_ROWS[rows] = Cells(melt_outputs(rows.batch), rows.bins)
    return _CELLS_BY_ROWS[rows]


class InfluenceEvaluator(GroupedEvaluator):
    """For clustered rows. It returns each row's influence on the value of its segment."""

    def compute_influences(self, metric: BoundMetric, model: ModelKey) -> Array | None:
        """Return None for a formula of rows, which has no linearization."""
        request = MetricRequest(metric, self.scope, model, with_standard_error=True)
        accumulator = self._get_accumulator(request)
        is_selected = np.ones(len(self.segments.row_counts), bool)
        if request.uses_rows or (influences := self.compute_cluster_influences(request, is_selected)) is None:
            return None
        if not request.is_absolute:
            return influences.values
        return np.asarray(influences.values * np.sign(accumulator.compute(request).values)[self.units.row_segments])

    def compute_swap_influences(self, metric: BoundMetric, model: ModelKey, other_model: ModelKey) -> Array:
        """Return the change in the value of `model` if each row had the prediction of `other_model`."""
        accumulator = self._get_accumulator(MetricRequest(metric, self.scope, model))
        if not isinstance(accumulator, ClusteredConfusionAccumulator):
            raise TypeError(f"{metric.key} is not a metric of class counts.")
        return accumulator.compute_swap_influences(metric, model, other_model)


class CellGroups:
    """The cells of one scope. A group is the cells of one segment or, if `by_output`, of one output in a segment."""

    def __init__(self, cells: Cells, scope: Scope, by_output: bool) -> None:
        self.cells, self._per_count = cells, len(scope.per)
        self.scope = scope._replace(per=(*scope.per, cells.output_key)) if by_output else scope
        self.evaluator = GroupedEvaluator(self.scope, cells.rows.schema, cells.rows)

    @cached_property
    def influence_evaluator(self) -> InfluenceEvaluator:
        rows = self.cells.clustered_rows
        return InfluenceEvaluator(self.scope, rows.schema, rows)

    @cached_property
    def grouped_rows(self) -> GroupedRows:
        return self.cells.rows.group_rows(self.scope)

    @property
    def batch(self) -> PredictionBatch:
        """The cells that match the scope's filter."""
        return self.grouped_rows.batch

    @cached_property
    def group_segments(self) -> Array:
        """The segment index of each group, in ascending order."""
        if not self.scope.per:
            return np.zeros(min(len(self.batch), 1), np.intp)
        groups = self.evaluator.segments
        if not self._per_count:
            return np.zeros(len(groups.row_counts), np.intp)
        return rank_keys(groups.keys[: self._per_count], len(groups.row_counts))[0]

    @cached_property
    def segment_starts(self) -> Array:
        """The index of each segment's first group."""
        segments = self.group_segments
        return segments.searchsorted(np.arange(segments.max(initial=-1) + 1))

    @cached_property
    def cell_groups(self) -> Array:
        rows = self.grouped_rows
        if rows.codes is None:
            return np.zeros(len(rows.batch), np.intp)
        code_groups = np.zeros(rows.group_count, np.intp)
        occurring_codes = rows.find_segment_groups(np.bincount(rows.codes))
        code_groups[occurring_codes] = np.arange(len(occurring_codes))
        return np.asarray(code_groups[rows.codes])

    @cached_property
    def cell_segments(self) -> Array:
        return (
            np.asarray(self.group_segments[self.cell_groups]) if self._per_count else np.zeros(len(self.batch), np.intp)
        )

    @cached_property
    def cell_weights(self) -> Array:
        """The weight of each cell's row, scaled so that sums cannot overflow."""
        weight = self.batch.weight
        return np.ones(len(self.batch)) if weight is None else weight / weight.max(initial=0)

    @cached_property
    def input_rows(self) -> SamplingUnits:
        """One unit per input row and segment."""
        return SamplingUnits(self.cell_segments, self.batch.get_source_indices(), len(self.segment_starts))

    @cached_property
    def units(self) -> SamplingUnits:
        """The independent sampling units: clusters if the input has any, else input rows."""
        if self.batch.clusters is None:
            return self.input_rows
        return SamplingUnits(self.cell_segments, self.cell_clusters, len(self.segment_starts))

    @cached_property
    def cell_clusters(self) -> Array:
        clusters = self.batch.clusters
        return self.batch.get_source_indices() if clusters is None else clusters.encode_sparse()[0]

    def name_output(self, reason: Reason, group_index: int, with_prefix: bool) -> Reason:
        """Add the output of a group, which must have only one, to the `reason` why its value is undefined."""
        key = self.cells.output_key
        name = format_literal(self.batch.keys[key].get_value(int((self.cell_groups == group_index).argmax())))
        if "class_label" in reason.parameters:
            return Reason(reason.code, {**reason.parameters, "class_label": name})
        if not with_prefix or "row_count" in reason.parameters:  # That counts the cells of all outputs.
            return reason
        return Reason(reason.code, {**reason.parameters, "output": f"{key} {name}"})

    def sum_by_segment(self, group_values: Array) -> Array:
        return np.bincount(self.group_segments, group_values, len(self.segment_starts))


class ScopeCells:
    """The two groupings of one scope's cells. They are the same if each segment has a single output."""

    def __init__(self, cells: Cells, scope: Scope, is_single_output: bool = False) -> None:
        self.pooled = CellGroups(cells, scope, by_output=False)
        self.by_output = self.pooled if is_single_output else CellGroups(cells, scope, by_output=True)
