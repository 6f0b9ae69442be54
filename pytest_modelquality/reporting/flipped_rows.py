"""The list of the rows that count against a flip rate."""

import numpy as np

from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.metric_inputs import build_metric_inputs
from ..aggregation.segment_rows import select_segment_rows
from ..data.batch import CANDIDATE
from ..formatting import format_count, format_list
from ..metrics.definition import BoundMetric
from ..metrics.stability import FLIP_TERMS
from .worst_segments import SegmentOutcome

_MAX_LISTED_ROWS = 10


def describe_flipped_rows(metric: BoundMetric, segment: SegmentOutcome, evaluators: EvaluatorSet) -> str:
    """Name the segment's first flipped rows. The text is empty for another metric, or if no rows were retained."""
    term, evaluator, batch = FLIP_TERMS.get(metric.definition.name), segment.scope_outcome.evaluator, evaluators.batch
    if term is None or batch is None or not evaluator.has_rows or batch.y.ndim > 1:
        return ""
    batch = select_segment_rows(batch, evaluator.segments, segment.segment_index)
    if not len(row_indices := np.flatnonzero(build_metric_inputs(batch)[CANDIDATE][term])):
        return ""
    label_name, labels = batch.take(row_indices[:_MAX_LISTED_ROWS]).format_row_labels()
    run_text = " in the first run" if evaluators.run_count > 1 else ""
    return (
        f"{format_count(len(row_indices), 'row')} flipped{run_text}: {label_name} "
        f"{format_list(labels, _MAX_LISTED_ROWS, total_count=len(row_indices))}."
    )
