"""Helpers that recover the rows of each segment from a report."""

import numpy as np

from tests.helpers import run_check


def make_data(**features):
    """Give row i an error of 2**i, so that the total error of a segment encodes its row indices."""
    row_count = len(next(iter(features.values())))
    return {"y_true": np.zeros(row_count), "y_pred": 2.0 ** np.arange(row_count), **features}


def collect_segment_rows(data, scope, **settings):
    """Return the row indices of each segment of `scope`, by label."""
    rows_by_label = {}
    for segment in run_check(data, f"mae <= 0 {scope}", **settings).failed_segments.items:
        total_error = round(segment.value * segment.row_count)
        rows_by_label[segment.label] = [index for index in range(total_error.bit_length()) if total_error >> index & 1]
    return rows_by_label


def select_rows(data, condition):
    return next(iter(collect_segment_rows(data, f"where {condition}").values()), [])
