"""The bounded sample that the diagnosis and the plots are drawn from."""

import numpy as np
import pytest

from pytest_modelquality.aggregation.sampling import (
    MAX_SAMPLE_ROWS,
    NO_CUTOFF,
    WORST_ROW_COUNT,
    Sampler,
    compute_cutoff,
    sample_rows,
)
from pytest_modelquality.aggregation.schema import describe_batch
from pytest_modelquality.data.label_resolution import resolve_labels
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch
from tests.metrics.examples import take_rows

ROW_COUNT = 150_000


def build_batch(data):
    return resolve_labels(read_batch(data, InputOptions()), InputOptions())


def make_regression_data(row_count=ROW_COUNT):
    row_indices, errors = np.arange(row_count), np.random.default_rng(0).standard_t(2, row_count)
    return {"y_true": row_indices * 1.0, "y_pred": row_indices + errors, "x": row_indices}


def test_small_input_is_sampled_completely():
    sample = sample_rows(build_batch(make_regression_data(MAX_SAMPLE_ROWS)))
    assert sample.is_complete
    assert sample.to_weighted_batch().weight is None


def test_sample_is_bounded_and_has_worst_rows_and_consecutive_runs():
    data = make_regression_data()
    sample = sample_rows(build_batch(data))
    source_indices = sample.batch.get_source_indices()
    assert MAX_SAMPLE_ROWS - 64 <= len(source_indices) <= MAX_SAMPLE_ROWS + WORST_ROW_COUNT
    assert set(source_indices[sample.is_worst]) == set(
        np.argsort(np.abs(data["y_pred"] - data["y_true"]))[-WORST_ROW_COUNT:]
    )
    assert np.mean(np.diff(source_indices) == 1) > 0.95
    assert (sample.batch.y == source_indices).all()
    assert (sample.batch.features["x"].values == source_indices).all()


def test_sample_weights_correct_for_worst_rows():
    data = make_regression_data()
    data["y_pred"][::1500] += 1e6
    weighted = sample_rows(build_batch(data)).to_weighted_batch()
    assert weighted.weight.sum() == pytest.approx(ROW_COUNT)
    estimate = np.average(np.abs(weighted.candidate.pred - weighted.y), weights=weighted.weight)
    assert estimate == pytest.approx(np.abs(data["y_pred"] - data["y_true"]).mean(), rel=0.01)


def test_zero_weight_rows_are_excluded():
    data = make_regression_data(10) | {"sample_weight": [0, 1] * 5}
    sample = sample_rows(build_batch(data))
    assert (sample.batch.get_source_indices().tolist(), sample.population_size) == ([1, 3, 5, 7, 9], 5)


@pytest.mark.parametrize("batch_size", [1000, 40_001])
@pytest.mark.parametrize(
    ("kind", "is_length_known"),
    [("plain", False), ("plain", True), ("tied errors", False), ("sparse weights", True), ("labels", True)],
)
def test_sample_is_independent_of_batch_size(kind, batch_size, is_length_known):
    data, row_indices = make_regression_data(), np.arange(ROW_COUNT)
    data |= {
        "plain": {},
        "tied errors": {"y_pred": row_indices + row_indices % 3.0},
        "sparse weights": {"sample_weight": row_indices // 500 % 2},
        "labels": {"y_true": row_indices % 2 == 0, "y_pred": row_indices % 3 == 0},
    }[kind]
    expected = sample_rows(build_batch(data))
    sampler = Sampler(
        InputOptions(), compute_cutoff(describe_batch(build_batch(data))) if is_length_known else NO_CUTOFF
    )
    for start in range(0, ROW_COUNT, batch_size):
        sampler.update(build_batch(take_rows(data, slice(start, start + batch_size))))
    actual = sampler.compute(expected.batch.target)
    assert actual.population_size == expected.population_size
    assert np.array_equal(actual.batch.get_source_indices(), expected.batch.get_source_indices())
    assert np.array_equal(actual.is_worst, expected.is_worst)


@pytest.mark.parametrize(
    "output",
    [
        {"y_pred": [False, False, True]},
        {"y_score": [0.2, 0.1, 0.9]},
        {"y_score": [-2, -3, 4]},
        {"y_score": [[0.8, 0.2], [0.9, 0.1], [0.1, 0.9]]},
    ],
)
def test_only_misclassified_rows_have_positive_loss(output):
    sample = sample_rows(build_batch({"y_true": [False, True, True], **output}))
    assert (sample.row_losses > 0).tolist() == [False, True, False]
