"""The accumulator for formulas that need all rows of a segment at once."""

from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Self, override

import numpy as np

from ..config.checks import OVERALL, Scope
from ..data.arrays import Array
from ..data.batch import CANDIDATE, PredictionBatch
from ..data.label_resolution import resolve_labels
from ..data.options import InputOptions
from ..data.parallel import map_row_slices
from ..inference.confidence_intervals import ConfidenceInterval, SamplingError
from ..inference.jackknife import (
    assign_buckets,
    compute_bucket_influences,
)
from ..inference.student_t import compute_t_critical
from ..metrics.definition import GroupedRowFormula
from ..metrics.groups import split_groups
from ..metrics.terms import MovedInput
from ..reasons import Reason
from .accumulator import Accumulator
from .grouping import GroupedRows, group_rows
from .metric_inputs import SegmentValues, build_metric_inputs, compute_group_values
from .requests import DUMMY, MetricRequest
from .row_errors import SegmentSample, number_clusters
from .schema import InputSchema, describe_batch
lazy from ..data.concatenation import concatenate_batches
lazy from ..inference.cluster_robust import ClusterInfluences
lazy from ..inference.custom_intervals import compute_custom_interval
lazy from ..metrics.ranking import is_query_mean
lazy from .binning import BinEdges
lazy from .clustered_rows import ClusteredRows
lazy from .dummy import compute_row_dummies
lazy from .ranked_rows import RankedRows

_MAX_CACHED_GROUPINGS = 2  # Each holds a number per row, and `anywhere` creates one per feature.
_CHUNK_ROW_COUNT = 16_384  # Standard errors are computed for segments of about this many rows in total at a time.


class RowAccumulator(Accumulator[PredictionBatch]):
    """Retains the batches, without copying them. It serves every scope, and feeds later accumulators."""

    def __init__(self, schema: InputSchema, bins: BinEdges) -> None:
        super().__init__(schema)
        self.bins = bins
        self._batches: list[PredictionBatch] = []
        self._groupings: dict[Scope, GroupedRows] = {}  # The most recently used comes last.
        self._clustered_rows: dict[Scope, ClusteredRows] = {}  # For scopes in `_groupings`.
        self._ranked_rows: dict[Scope, RankedRows] = {}  # For scopes in `_groupings`, and for all rows.
        self._errors_by_request: dict[MetricRequest, dict[int, SamplingError]] = {}  # Then by segment index.

    @classmethod
    def from_batch(cls, batch: PredictionBatch, bins: BinEdges) -> Self:
        """Return an accumulator whose whole input is `batch`."""
        rows = cls(describe_batch(batch), bins)
        rows.update(batch)
        return rows

    @property
    def batch(self) -> PredictionBatch:
        """All rows. If there were several batches, `finish` must have been called."""
        (batch,) = self._batches
        return batch

    @override
    def update(self, batch: PredictionBatch, /) -> None:
        self._batches.append(batch)

    @override
    def merge(self, others: Sequence[Self]) -> None:
        self._batches += [batch for other in others for batch in other._batches]

    def finish(self, schema: InputSchema, options: InputOptions) -> None:
        """End a stream, whose whole input has `schema`."""
        self.schema, self._batches = schema, [resolve_labels(concatenate_batches(self._batches), options)]

    def group_rows(self, scope: Scope) -> GroupedRows:
        grouped_rows = self._groupings.pop(scope, None) or group_rows(self.batch, scope, self.bins)
        self._groupings[scope] = grouped_rows
        if len(self._groupings) > _MAX_CACHED_GROUPINGS:
            oldest_scope = next(iter(self._groupings))
            del self._groupings[oldest_scope]
            self._clustered_rows.pop(oldest_scope, None)
            if oldest_scope != OVERALL:
                self._ranked_rows.pop(oldest_scope, None)
        return grouped_rows

    def cluster_rows(self, scope: Scope) -> ClusteredRows:
        """Return the rows of `scope` with their sampling units. The input must have the role `cluster_id`."""
        grouped_rows = self.group_rows(scope)
        if scope not in self._clustered_rows:
            self._clustered_rows[scope] = ClusteredRows(grouped_rows)
        return self._clustered_rows[scope]

    def rank_rows(self, scope: Scope) -> RankedRows:
        """Return the queries of `scope`, which must have rows. The input must have the role `query_id`."""
        ranked_rows = self._ranked_rows.get(scope) or RankedRows(self.group_rows(scope))
        if scope in self._groupings or scope == OVERALL:
            self._ranked_rows[scope] = ranked_rows
        return ranked_rows

    @override
    def compute(self, request: MetricRequest) -> SegmentValues:
        metric, is_dummy = request.metric, request.model == DUMMY
        grouped_rows = self.group_rows(request.scope)
        if self.schema.target.is_ranking and is_query_mean(metric) and len(grouped_rows.batch):
            result = self.rank_rows(request.scope).compute_means(metric, request.model)
            return SegmentValues(result.values, result.get_reason)
        inputs = build_metric_inputs(grouped_rows.batch, with_extra_roles=not metric.definition.is_builtin)
        rows = inputs[CANDIDATE if is_dummy else request.model]
        if not len(rows):
            return SegmentValues(np.zeros(0), lambda _: Reason("no_rows"))
        positions, offsets = grouped_rows.segment_positions
        rows = rows if positions is None else MovedInput(rows, positions)
        return (compute_row_dummies if is_dummy else compute_group_values)(metric, rows, offsets)

    @override
    def compute_errors(self, request: MetricRequest, segment_indices: Sequence[int]) -> list[SamplingError]:
        if self.schema.target.is_ranking and is_query_mean(request.metric):
            return self.rank_rows(request.scope).compute_errors(request, segment_indices)
        errors = self._errors_by_request.setdefault(request, {})
        if missing_indices := [index for index in segment_indices if index not in errors]:
            errors.update(zip(missing_indices, self._estimate_errors(request, np.array(missing_indices)), strict=True))
        return [errors[index] for index in segment_indices]

    def _estimate_errors(self, request: MetricRequest, indices: Array) -> list[SamplingError]:
        definition = request.metric.definition
        sizes = np.diff(self.group_rows(request.scope).segment_order[1])[indices]
        select_sample, chunks = self._bind_sample_selector(request), split_groups(sizes, _CHUNK_ROW_COUNT)
        errors = np.empty((len(indices), 3))

        def estimate_chunks(chunk_slice: slice) -> None:
            for chunk in chunks[chunk_slice]:
                errors[chunk] = select_sample(indices[chunk]).estimate_errors()

        # A user's function may not be thread-safe.
        calls_user_code = not definition.is_builtin or definition.is_model_check
        map_row_slices(estimate_chunks, len(chunks), len(chunks) if calls_user_code else 1)
        return list(starmap(SamplingError, errors.tolist()))

    @override
    def compute_intervals(
        self, request: MetricRequest, segment_indices: Sequence[int], values: Sequence[float]
    ) -> list[ConfidenceInterval | None]:
        metric, definition, formula = request.metric, request.metric.definition, request.metric.definition.formula
        compute_interval = formula.interval if isinstance(formula, GroupedRowFormula) else None
        if definition.is_builtin and not compute_interval:
            return super().compute_intervals(request, segment_indices, values)
        samples = map(self._bind_sample_selector(request), np.reshape(segment_indices, (-1, 1)))
        if compute_interval:
            intervals = [
                compute_interval(sample.inputs[0], sample.row_clusters, compute_t_critical, **metric.arguments)
                for sample in samples
            ]
            return [None if interval is None else ConfidenceInterval(*interval) for interval in intervals]
        custom_intervals = (
            compute_custom_interval(
                value,
                sample.evaluate_subsets,
                assign_buckets(metric, sample.inputs, sample.row_clusters),
                sample.row_units,
            )
            for value, sample in zip(values, samples, strict=True)
        )
        return [
            bounds and ConfidenceInterval(*np.clip(bounds, *definition.range).tolist()) for bounds in custom_intervals
        ]

    @override
    def compute_cluster_influences(self, request: MetricRequest, segment_mask: Array) -> ClusterInfluences | None:
        segment_indices = np.flatnonzero(segment_mask)
        row_indices, offsets = self.group_rows(request.scope).select_segments(segment_indices)
        sample = self._bind_sample_selector(request)(segment_indices)
        row_ranks = self.cluster_rows(request.scope).row_ranks[row_indices]
        influences = compute_bucket_influences(sample.evaluate_groups, offsets, row_ranks)
        return influences and influences._replace(segments=segment_indices[influences.segments])

    def _bind_sample_selector(self, request: MetricRequest) -> Callable[[Array], SegmentSample]:
        """Return a function from segment indices to the rows of those segments."""
        grouped_rows = self.group_rows(request.scope)
        inputs = build_metric_inputs(grouped_rows.batch, with_extra_roles=not request.metric.definition.is_builtin)
        models = [request.model, request.relative_to] if request.relative_to else [request.model]
        row_ranks = self.cluster_rows(request.scope).row_ranks if self.schema.has_clusters else None

        def select_sample(segment_indices: Array) -> SegmentSample:
            row_indices, offsets = grouped_rows.select_segments(segment_indices)
            row_clusters = None if row_ranks is None else number_clusters(row_ranks[row_indices], offsets)
            model_inputs = [inputs[model].take(row_indices) for model in models]
            return SegmentSample(request.metric, model_inputs, offsets, row_clusters)

        return select_sample
