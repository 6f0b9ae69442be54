"""The accumulators that execute a plan on consecutive batches."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from ..config.checks import OVERALL, Scope
from ..data.batch import PredictionBatch
from ..data.concatenation import copy_batch
from ..data.features import Features
from ..data.label_resolution import resolve_labels
from .confusion_accumulator import ConfusionAccumulator
from .grouping import group_rows, has_too_many_categories, needs_per_value_scope, validate_segment_count
from .moment_accumulator import MomentAccumulator
from .plan import LARGE_ROW_COUNT, AccumulationPlan, is_groupable_scope
from .row_accumulator import RowAccumulator
from .schema import InputSchema, describe_batch, merge_schemas
lazy from ..data.fingerprint import Fingerprint, compute_fingerprint
lazy from .target_histogram import TargetHistogram


class ScopeAccumulators(NamedTuple):
    moments: MomentAccumulator
    confusion: ConfusionAccumulator | None  # None for regression.


class AccumulatorSet:
    """Call `update` and `merge` in the order of the rows, and then `finish` once."""

    def __init__(self, plan: AccumulationPlan) -> None:
        self.plan = plan
        self.schema = schema = plan.schema._replace(row_count=0)
        self.fingerprint: Fingerprint | None = None
        self.rows = None if plan.retained_columns is None else RowAccumulator(schema, plan.bins)
        self.histograms = {scope: TargetHistogram(scope) for scope in plan.histogram_scopes}
        self.scopes: dict[Scope, ScopeAccumulators] = {}
        for scope, request in plan.moment_requests.items():
            moments = MomentAccumulator(schema, scope, request | plan.optional_moments if scope == OVERALL else request)
            confusion = ConfusionAccumulator(schema, scope) if schema.target.is_classification else None
            self.scopes[scope] = ScopeAccumulators(moments, confusion)

    def update(self, batch: PredictionBatch) -> None:
        plan = self.plan
        self._append(describe_batch(batch), compute_fingerprint(batch) if plan.with_fingerprint else None)
        if self.schema.row_count > LARGE_ROW_COUNT and OVERALL in self.scopes:
            self.scopes[OVERALL].moments.request = plan.moment_requests[OVERALL]
        for scope, accumulators in list(self.scopes.items()):
            if not is_groupable_scope(batch, scope):
                del self.scopes[scope]
                continue
            grouped_rows = group_rows(batch, scope, plan.bins, is_complete=False)
            for accumulator in filter(None, accumulators):
                accumulator.update(grouped_rows)
        for histogram in self.histograms.values():
            histogram.update(batch)
        if self.rows and plan.retained_columns is not None:
            self.rows.update(_copy_columns(batch, plan.retained_columns))
        self._enforce_segment_limits()

    def merge(self, others: Sequence[AccumulatorSet]) -> None:
        """Append the rows that `others` have accumulated with the same plan. `others` are not modified."""
        others = [other for other in others if other.schema.row_count]
        for other in others:
            self._append(other.schema, other.fingerprint)
        for scope, (moments, confusion) in list(self.scopes.items()):
            if not all(scope in other.scopes for other in others):
                del self.scopes[scope]
                continue
            parts = [other.scopes[scope] for other in others]
            moments.merge([part.moments for part in parts])
            if confusion:
                confusion.merge([part.confusion for part in parts if part.confusion])
        for scope, histogram in self.histograms.items():
            histogram.merge([other.histograms[scope] for other in others])
        if self.rows:
            self.rows.merge([other.rows for other in others if other.rows])
        self._enforce_segment_limits()

    def finish(self, example_batch: PredictionBatch) -> None:
        """Resolve the classes and the quantile bins, which depend on all rows. `example_batch` is any input row."""
        self.merge([])
        options, target = self.plan.input_options, self.schema.target
        if target.is_classification:
            # Resolving one row against all labels raises the same errors as resolving all rows would.
            classes = resolve_labels(example_batch, options, target.classes).target.classes
            self.schema = self.schema._replace(target=replace(target, label_encoding=classes))
        self._add_per_value_scopes()
        for accumulators in self.scopes.values():
            for accumulator in filter(None, accumulators):
                accumulator.finish(self.schema)
        if self.rows:
            self.rows.finish(self.schema, options)

    def _add_per_value_scopes(self) -> None:
        """Keep the sums per value of the integer columns that `anywhere` is about to bin."""
        for scope, (moments, confusion) in list(self.scopes.items()):
            if scope.anywhere and not moments.table.edges and needs_per_value_scope(moments.table.keys[0]):
                per_value_scope = scope._replace(is_per_value=True)
                self.scopes[per_value_scope] = ScopeAccumulators(copy(moments), copy(confusion))
                for accumulator in filter(None, self.scopes[per_value_scope]):
                    accumulator.scope = per_value_scope

    def _append(self, schema: InputSchema, fingerprint: Fingerprint | None) -> None:
        self.schema = merge_schemas(self.schema, schema) if self.schema.row_count else schema
        self.fingerprint = self.fingerprint.append(fingerprint) if self.fingerprint and fingerprint else fingerprint

    def _enforce_segment_limits(self) -> None:
        for scope, accumulators in list(self.scopes.items()):
            if not accumulators.moments.tables:
                continue
            merged_table = accumulators.moments.tables[0]
            if scope.anywhere and has_too_many_categories(merged_table.keys[0]):
                del self.scopes[scope]
            else:
                validate_segment_count(merged_table.group_count, scope)


def _copy_columns(batch: PredictionBatch, names: frozenset[str]) -> PredictionBatch:
    """Copy the targets, outputs, weights and the columns `names`, because a source may reuse its buffers."""
    features = Features({name: batch.features[name] for name in names if name in batch.features})
    return copy_batch(replace(batch, features=features, ids=batch.ids if "row_id" in names else None))
