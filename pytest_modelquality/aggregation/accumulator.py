"""The protocol of the accumulators, of which there is one per kind of formula."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol, Self, override

from ..config.checks import Scope
from ..data.arrays import Array
from ..inference.confidence_intervals import ConfidenceInterval, SamplingError, compute_interval
from .grouped_sums import GroupedSums, apply_quantile_bins, merge_tables
from .grouping import GroupedRows
from .metric_inputs import SegmentValues
from .requests import MetricRequest
from .schema import InputSchema
lazy from ..inference.cluster_robust import ClusterInfluences

_MAX_PENDING_TABLES = 16
_MIN_PENDING_GROUPS = 100_000


class Estimator(Protocol):
    """What an evaluator needs for a request. `Accumulator` describes the methods."""

    def compute(self, request: MetricRequest, /) -> SegmentValues: ...
    def compute_errors(self, request: MetricRequest, segment_indices: Sequence[int], /) -> list[SamplingError]: ...
    def compute_intervals(
        self, request: MetricRequest, segment_indices: Sequence[int], values: Sequence[float], /
    ) -> list[ConfidenceInterval | None]: ...
    def compute_cluster_influences(
        self, request: MetricRequest, segment_mask: Array, /
    ) -> ClusterInfluences | None: ...


class Accumulator[Rows](ABC):
    """Mergeable state, from which the requests of one kind of formula are computed."""

    def __init__(self, schema: InputSchema) -> None:
        self.schema = schema

    @abstractmethod
    def update(self, rows: Rows, /) -> None:
        """Add the next batch."""

    @abstractmethod
    def merge(self, others: Sequence[Self]) -> None:
        """Add the batches of `others`, which follow those of this accumulator, without modifying them."""

    @abstractmethod
    def compute(self, request: MetricRequest) -> SegmentValues:
        """Return the formula's result for `request.model` in each segment."""

    @abstractmethod
    def compute_errors(self, request: MetricRequest, segment_indices: Sequence[int]) -> list[SamplingError]:
        """Return the sampling errors of the request's values in the given segments."""

    def compute_intervals(
        self, request: MetricRequest, segment_indices: Sequence[int], values: Sequence[float]
    ) -> list[ConfidenceInterval | None]:
        """Return the 95% intervals around `values`, which are the request's values in the given segments."""
        errors = self.compute_errors(request, segment_indices)
        return [
            compute_interval(request.metric.definition, self.schema.target, value, error)
            for value, error in zip(values, errors, strict=True)
        ]

    def compute_cluster_influences(self, request: MetricRequest, segment_mask: Array) -> ClusterInfluences | None:
        """Return the influences on at least the segments of `segment_mask`, or None if they are not available."""
        return None


class TableAccumulator(Accumulator[GroupedRows]):
    """An accumulator for one scope, whose state is a table of sums and does not grow with the number of rows."""

    def __init__(self, schema: InputSchema, scope: Scope) -> None:
        super().__init__(schema)
        self.scope = scope
        self.tables: list[GroupedSums] = []  # The merged table, followed by those of the batches since the last merge.
        self._errors_by_request: dict[MetricRequest, Array] = {}

    @property
    def table(self) -> GroupedSums:
        """The table of all batches."""
        self._merge_pending_tables()
        return self.tables[0]

    @abstractmethod
    def _build_table(self, rows: GroupedRows) -> GroupedSums: ...

    @abstractmethod
    def _estimate_errors(self, request: MetricRequest) -> Array:
        """Return a matrix with one row per segment and a column for each leading field of `SamplingError`."""

    @override
    def compute_errors(self, request: MetricRequest, segment_indices: Sequence[int]) -> list[SamplingError]:
        if request not in self._errors_by_request:
            self._errors_by_request[request] = self._estimate_errors(request)
        return [SamplingError(*self._errors_by_request[request][index].tolist()) for index in segment_indices]

    @override
    def update(self, rows: GroupedRows, /) -> None:
        self.tables.append(self._build_table(rows))
        # A merge costs time per group, so it is deferred until the pending groups outnumber the merged ones.
        pending_group_count = sum(table.group_count for table in self.tables[1:])
        max_pending_groups = max(self.tables[0].group_count, _MIN_PENDING_GROUPS)
        if len(self.tables) > _MAX_PENDING_TABLES or pending_group_count > max_pending_groups:
            self._merge_pending_tables()

    @override
    def merge(self, others: Sequence[Self]) -> None:
        self.tables += [table for other in others for table in other.tables]
        self._merge_pending_tables()

    def finish(self, schema: InputSchema) -> None:
        """End a stream, whose whole input has `schema`."""
        self.schema, self.tables = schema, [apply_quantile_bins(self.table, self.scope)]

    def _merge_pending_tables(self) -> None:
        if len(self.tables) > 1:
            self.tables = [merge_tables(self.tables, self.scope)]
