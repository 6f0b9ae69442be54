"""Planning of the single pass over a stream or a Dask data frame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..config.checks import OVERALL, Scope
from ..data.batch import PredictionBatch
from ..data.columns import Column
from ..data.date_parts import add_source_columns
from ..data.options import InputOptions
from .conditions import filter_rows
from .grouping import is_groupable_feature, needs_per_value_scope
from .moment_sums import MomentRequest
from .requests import MetricRequest
from .schema import InputSchema, describe_batch
lazy from ..data.time_levels import TimeLevels
lazy from .binning import BinEdges, count_distinct_values, needs_bins
lazy from .target_histogram import HISTOGRAM_DUMMY

LARGE_ROW_COUNT = 1_000_000  # Above this, files are streamed, and expensive metrics are computed only on request.
MAX_STORED_ROW_COUNT = 1_000_000  # The most rows whose predictions a baseline can hold.


class AccumulationPlan(NamedTuple):
    """What to accumulate from each batch."""

    input_options: InputOptions
    bins: BinEdges
    schema: InputSchema  # Of the first batch.
    moment_requests: Mapping[Scope, MomentRequest]  # For the scopes that do not use retained rows.
    optional_moments: MomentRequest  # Overall sums that are dropped once the input exceeds LARGE_ROW_COUNT.
    retained_columns: frozenset[str] | None  # Retained beside targets, outputs and weights. None retains no rows.
    with_fingerprint: bool
    histogram_scopes: frozenset[Scope] = frozenset()  # The scopes whose targets are summarized for the dummy.


type PlanFactory = Callable[[PredictionBatch], AccumulationPlan]  # Called with the first batch.


def build_plan(
    first_batch: PredictionBatch,
    input_options: InputOptions,
    bins: BinEdges,
    requests: Sequence[MetricRequest],
    optional_requests: Sequence[MetricRequest],
    with_fingerprint: bool,
) -> AccumulationPlan:
    """Plan `requests`, and the overall `optional_requests` as long as the input is small."""
    schema = describe_batch(first_batch)
    histogram_scopes = frozenset(
        request.scope for request in requests if request.model == HISTOGRAM_DUMMY and schema.has_baseline
    )
    requests = [
        part
        for request in requests
        if request.model != HISTOGRAM_DUMMY and request.is_supported_by(schema)
        for scope in list_candidate_scopes(request.scope, schema.features)
        if is_groupable_scope(first_batch, scope)
        for part in request._replace(scope=scope).expand(schema.target)
    ]
    moment_requests = {OVERALL: MomentRequest()}
    row_scopes = set()
    for request in requests:
        moment_request = moment_requests.setdefault(request.scope, MomentRequest())
        if request.uses_moments:
            moment_request.update(request.get_moment_request(schema.is_weighted))
        elif request.uses_rows:
            row_scopes.add(request.scope)
    for scope in moment_requests:
        filtered_batch = filter_rows(first_batch, scope.where)
        if any(name not in bins and _may_need_bins(filtered_batch.get_column(name), scope, name) for name in scope.per):
            row_scopes.add(scope)  # Quantile edges depend on all rows.
    if schema.has_clusters:  # A cluster may span batches, and its influence on a metric depends on all rows.
        row_scopes.update(moment_requests)
    optional_moments = MomentRequest()
    for request in optional_requests:
        if request.uses_moments and request.is_supported_by(schema):
            optional_moments.update(request.get_moment_request(schema.is_weighted))
    retained_columns = None
    if row_scopes:
        row_scopes.add(OVERALL)
        names = {first_batch.column_roles.get(name, name) for scope in row_scopes for name in scope.columns}
        for request in requests:
            if request.uses_rows:
                names.update(request.metric.definition.roles)
            names.update(request.metric.columns - request.metric.group_columns)
        retained_columns = frozenset(first_batch.column_roles.get(name, name) for name in add_source_columns(names))
    moment_requests = {scope: request for scope, request in moment_requests.items() if scope not in row_scopes}
    return AccumulationPlan(
        input_options,
        bins,
        schema,
        moment_requests,
        optional_moments,
        retained_columns,
        with_fingerprint,
        histogram_scopes,
    )


def list_candidate_scopes(scope: Scope, features: Iterable[str]) -> list[Scope]:
    """Expand `anywhere` to the ungrouped scope and one scope per feature. Any other scope stands for itself."""
    if not scope.anywhere:
        return [scope]
    return [scope.ungrouped, *(scope._replace(per=(name,)) for name in features)]


def list_per_value_scopes(scope: Scope, features: Iterable[str], bins: BinEdges) -> list[Scope]:
    """Return the further candidates of `anywhere`, which evaluate an automatically binned column per value too.

    No stream plans them: either it retains the column for its bins, or it has sums per value until it ends.
    """
    names = features if scope.anywhere else ()
    return [scope._replace(per=(name,), is_per_value=True) for name in names if name not in bins]


def is_groupable_scope(batch: PredictionBatch, scope: Scope) -> bool:
    """Return False if `scope` was expanded from `anywhere`, and its feature cannot be grouped in `batch`."""
    if scope.is_per_value:
        return needs_per_value_scope(filter_rows(batch, scope.where).get_column(scope.per[0]))
    return not scope.anywhere or is_groupable_feature(filter_rows(batch, scope.where), scope.per[0])


def _may_need_bins(column: Column, scope: Scope, name: str) -> bool:
    is_all_missing = len(column.values) > 0 and not count_distinct_values(column)  # Later batches may hold fractions.
    if isinstance(levels := column.levels, TimeLevels) and levels.has_only_whole_days:
        return False  # Days are few enough for sums per value, which are binned at the end.
    return is_all_missing or needs_bins(column, scope.bins_integers(name))
