"""The minimum sizes of a segment under `does not regress`, and the pool of the segments that are too small."""

import numpy as np

from ..aggregation.evaluator import GroupedEvaluator
from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.segments import Segments
from ..data.arrays import Array
from .outcomes import SegmentPool
lazy from ..aggregation.pooling import pool_segments

# A segment's sampling units are its clusters if the input has any, and otherwise its rows.
MIN_SEGMENT_UNIT_COUNT = 5  # A segment with fewer units is tested only in a pool.
SMALL_SEGMENT_UNIT_COUNT = 30  # A segment with fewer units is small: its margin is wider, and at least its noise.
MIN_EFFECTIVE_CLUSTER_COUNT = 3  # By Kish's formula. With fewer, the largest cluster decides any test.


def has_min_size(segments: Segments, min_row_count: int) -> Array:
    """Return the mask of the segments that are large enough to be evaluated."""
    return (segments.row_counts >= min_row_count) & (segments.unit_counts >= MIN_SEGMENT_UNIT_COUNT)


def has_too_few_clusters(evaluator: GroupedEvaluator) -> bool:
    """Return whether even the worst model might not differ significantly on the rows of the ungrouped `evaluator`."""
    if not evaluator.schema.has_clusters:
        return False
    sizes = np.bincount(evaluator.units.row_units).astype(float)
    return bool(len(sizes) < MIN_SEGMENT_UNIT_COUNT or sizes.sum() ** 2 < MIN_EFFECTIVE_CLUSTER_COUNT * sizes @ sizes)


def build_pool(
    evaluators: EvaluatorSet, evaluator: GroupedEvaluator, min_row_count: int
) -> tuple[SegmentPool, GroupedEvaluator] | None:
    """Pool the segments that are too small. Return None if the pool is too small too, or has all rows."""
    segments = evaluator.segments
    is_too_small = ~has_min_size(segments, min_row_count)
    if is_too_small.all() or segments.row_counts[is_too_small].sum() < max(min_row_count, MIN_SEGMENT_UNIT_COUNT):
        return None
    pooled_evaluator = pool_segments(evaluators, evaluator, is_too_small)
    if not has_min_size(pooled_evaluator.segments, min_row_count)[0]:  # The segments share their clusters.
        return None
    return SegmentPool(evaluator.scope, int(is_too_small.sum())), pooled_evaluator
