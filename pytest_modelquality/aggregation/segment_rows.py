"""The rows of one segment, for the reports that show single rows."""

import numpy as np

from ..data.batch import PredictionBatch
from ..data.columns import concatenate_columns
from ..data.equality import merge_equal_levels
from .grouping import group_rows, rank_keys
from .segments import Segments


def select_segment_rows(batch: PredictionBatch, segments: Segments, segment_index: int) -> PredictionBatch:
    """Return the rows of `batch`, which may be a sample of the input, that are in the segment at `segment_index`.

    Keys are compared as in grouping. The segment's conditions would fail on text that is ambiguous as a date or number.
    """
    rows = group_rows(batch, segments.scope, segments.edges, is_complete=False)
    if rows.codes is None or not len(rows.batch):
        return rows.batch
    keys = [
        concatenate_columns([segment_key.take(np.array([segment_index])), group_key]).to_uniform_type()
        for segment_key, group_key in zip(segments.keys, rows.keys, strict=True)
    ]
    ranks, _ = rank_keys(list(map(merge_equal_levels, keys)), rows.group_count + 1)
    return rows.batch.take(np.flatnonzero((ranks[1:] == ranks[0])[rows.codes]))
