"""Evaluation of several segments of a scope together, as one segment."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..config.checks import OVERALL, Scope
from ..data.arrays import Array
from ..data.batch import PredictionBatch
from .accumulator_set import AccumulatorSet
from .confusion_accumulator import ConfusionAccumulator
from .evaluator import GroupedEvaluator
from .evaluator_set import EvaluatorSet
from .grouped_sums import GroupedSums
from .grouping import group_rows, rank_keys
from .merging import merge_groups
from .moment_accumulator import MomentAccumulator
from .row_accumulator import RowAccumulator
lazy from ..data.cells import melt_outputs


def pool_segments(evaluators: EvaluatorSet, evaluator: GroupedEvaluator, segment_mask: Array) -> GroupedEvaluator:
    """Return an evaluator whose only segment has the rows of those segments of `evaluator` in `segment_mask`."""
    if evaluators.stream:
        return _pool_stream(evaluators, evaluators.stream, evaluator.scope, segment_mask, OVERALL)
    # A pool of several outputs has whole rows, from which the scope's filter may still select outputs.
    scope = evaluator.scope.ungrouped if evaluators.schema.target.output_names else OVERALL
    return EvaluatorSet(_pool_rows(evaluators, evaluator.scope, segment_mask), evaluators.bins)[scope]


def _pool_rows(evaluators: EvaluatorSet, scope: Scope, segment_mask: Array) -> PredictionBatch:
    if (batch := evaluators.batch) is None:
        raise TypeError(f"The scope {scope} has neither accumulators nor rows.")
    cells = melt_outputs(replace(batch, source_indices=None)) if batch.output_names else batch
    grouped_rows = group_rows(cells, scope, evaluators.bins)
    row_order, offsets = grouped_rows.segment_order
    row_indices = np.arange(len(grouped_rows.batch))[row_order][np.repeat(segment_mask, np.diff(offsets))]
    if batch.output_names:
        return batch.take(np.unique(grouped_rows.batch.get_source_indices(row_indices)))
    return grouped_rows.batch.take(np.sort(row_indices))


def _pool_stream(
    evaluators: EvaluatorSet, stream: AccumulatorSet, scope: Scope, segment_mask: Array, pooled_scope: Scope
) -> GroupedEvaluator:
    """Return the evaluator of `pooled_scope` within the pool. It has `per` columns only for a reduction's groups."""
    create_evaluator = partial(_pool_stream, evaluators, stream, scope, segment_mask)
    source_scope = scope.subdivide(pooled_scope.per)
    if (accumulators := stream.scopes.get(source_scope)) is None:
        batch = _pool_rows(evaluators, scope, segment_mask)
        rows = RowAccumulator.from_batch(batch, evaluators.bins)
        return GroupedEvaluator(pooled_scope, rows.schema, rows, create_evaluator=create_evaluator)

    def pool_table(table: GroupedSums) -> list[GroupedSums]:
        key_indices = [*map(source_scope.per.index, pooled_scope.per), *range(len(source_scope.per), len(table.keys))]
        return [_pool_table(table, len(scope.per), segment_mask, key_indices)]

    schema = accumulators.moments.schema
    moments, confusion = MomentAccumulator(schema, pooled_scope, accumulators.moments.request), None
    moments.tables = pool_table(accumulators.moments.table)
    if accumulators.confusion:
        confusion = ConfusionAccumulator(schema, pooled_scope)
        confusion.tables = pool_table(accumulators.confusion.table)
    return GroupedEvaluator(pooled_scope, schema, None, moments, confusion, create_evaluator)


def _pool_table(table: GroupedSums, per_count: int, segment_mask: Array, key_indices: Sequence[int]) -> GroupedSums:
    """Select segments, which the first `per_count` keys define, and merge their groups by the keys at `key_indices`."""
    segment_indices, _ = rank_keys(table.keys[:per_count], table.group_count)
    group_indices = np.flatnonzero(segment_mask[segment_indices])
    keys = [table.keys[index].take(group_indices) for index in key_indices]
    codes, first_groups = rank_keys(keys, len(group_indices))
    sums = merge_groups(table.sums.take(group_indices), codes, len(first_groups))
    return table._replace(keys=[key.take(first_groups) for key in keys], sums=sums)
