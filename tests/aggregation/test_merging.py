"""Sums of batches with different pivots and scales merge into the sums of all rows."""

import numpy as np
import pytest

from pytest_modelquality.aggregation.merging import concatenate_sums, merge_groups
from pytest_modelquality.aggregation.moment_sums import compute_moment_sums
from pytest_modelquality.aggregation.moments import Moments, estimate_standard_errors
from pytest_modelquality.aggregation.requests import MetricRequest
from pytest_modelquality.data.batch import CANDIDATE, ModelOutput
from pytest_modelquality.metrics.terms import MetricInput
from tests.metrics.examples import approx, bind_metric, make_example
from tests.metrics.references import METRIC_KEYS

# Each of three batches is multiplied by a scale and shifted by an offset.
SCALES_AND_OFFSETS = {
    "plain": ([1, 1, 1], [0, 0, 0]),
    "one offset": ([1, 1, 1], [1e12, 1e12, 1e12]),
    "drifting": ([1, 1, 1], [0, 1e6, 1e12]),
    "huge": ([1e300] * 3, [0, 0, 0]),
    "tiny": ([1e-300] * 3, [0, 0, 0]),
    "all scales": ([1e-300, 1e300, 1], [0, 0, 0]),
    "zeros and tiny": ([0, 1e-300, 0], [0, 0, 0]),
    "constants far apart": ([0, 0, 0], [1e200, -1e200, 1]),
    "one constant": ([0, 0, 0], [0.1, 0.1, 0.1]),
}


@np.errstate(all="ignore")
def compute_value(metric, sums, is_weighted):
    (value,) = metric.compute(Moments(sums, is_weighted))
    return value if np.isfinite(value) else np.nan


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("case", SCALES_AND_OFFSETS)
def test_merged_values_and_errors_equal_single_batch(case, is_weighted):
    data = make_example("near one", "fractional")
    batch_indices = np.searchsorted([1, 50], np.arange(len(data["y_true"])), side="right")
    scale, offset = (np.array(values)[batch_indices] for values in SCALES_AND_OFFSETS[case])
    weight = data["sample_weight"] if is_weighted else None
    rows = MetricInput(data["y_true"] * scale + offset, ModelOutput(data["y_pred"] * scale + offset), weight)
    for metric in map(bind_metric, METRIC_KEYS["regression"]):
        request = MetricRequest(metric, with_standard_error=True)
        if not request.uses_moments:
            continue
        unsplit_sums, *batch_sums = (
            compute_moment_sums({CANDIDATE: rows.take(row_mask)}, request.get_moment_request(is_weighted))
            for row_mask in (slice(None), batch_indices == 0, batch_indices == 1, batch_indices == 2)
        )
        merged_sums = merge_groups(concatenate_sums(batch_sums), np.zeros(3, np.intp), 1)
        expected = compute_value(metric, unsplit_sums, is_weighted)
        assert compute_value(metric, merged_sums, is_weighted) == approx(expected), metric.key
        if metric.definition.has_interval and np.isfinite(expected):
            actual_error, expected_error = (
                estimate_standard_errors(request.evaluate_formula, sums, is_weighted)
                for sums in (merged_sums, unsplit_sums)
            )
            assert actual_error == approx(expected_error, rel=1e-4, abs=1e-9 * abs(expected)), metric.key
