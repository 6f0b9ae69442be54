"""The bounded summary of a stream's targets."""

import numpy as np
import pytest

from pytest_modelquality.aggregation.target_histogram import MAX_BIN_COUNT, TargetHistogram
from pytest_modelquality.config.checks import OVERALL
from pytest_modelquality.data.batch import CANDIDATE, ModelOutput, PredictionBatch

NORMAL = np.random.default_rng(0).normal(size=50_000)


def build_histogram(parts):
    histogram = TargetHistogram(OVERALL)
    for y in parts:
        histogram.update(PredictionBatch(y, {CANDIDATE: ModelOutput(y)}))
    return histogram


def test_few_distinct_targets_are_exact():
    histogram = build_histogram([np.array([2.0, 1.0]), np.array([]), np.array([2.0, -3.0])])
    assert dict(zip(histogram.means, histogram.weights, strict=True)) == {-3: 1, 1: 1, 2: 2}


@pytest.mark.parametrize("y", [NORMAL, 1e9 + NORMAL, np.exp(3 * NORMAL), np.append(NORMAL, 1e6)])
def test_bins_are_bounded_accurate_and_independent_of_batches(y):
    histogram, merged = build_histogram([y]), TargetHistogram(OVERALL)
    merged.merge([build_histogram(np.array_split(part, 5)) for part in np.array_split(np.sort(y), 3)])
    assert len(histogram.means) <= MAX_BIN_COUNT
    assert merged.weights.tolist() == histogram.weights.tolist()
    assert merged.means == pytest.approx(histogram.means, rel=1e-12)
    deviation = np.average(np.abs(histogram.means - np.median(y)), weights=histogram.weights)
    assert deviation == pytest.approx(np.abs(y - np.median(y)).mean(), rel=1e-6)
