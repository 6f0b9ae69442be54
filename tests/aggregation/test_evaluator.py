"""Grouped estimates, and their independence of how the accumulators were filled."""

from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pytest_modelquality import ModelQualityError, evaluate
from pytest_modelquality.aggregation.requests import MetricRequest
from pytest_modelquality.application.model_runner import run_model
from pytest_modelquality.config.checks import OVERALL, Condition
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.data.batch import BASELINE
from tests.metrics.examples import approx, bind_metric, build_evaluator


@pytest.fixture
def frame():
    """Synthetic rows whose first shop is not the first in sorted order."""
    y, errors, baseline_errors = np.random.default_rng(0).normal(size=(3, 90))
    shops = np.resize(list("cabcb"), 90)
    return pd.DataFrame({"y_true": y, "y_pred": y + errors, "baseline_pred": y + baseline_errors, "shop": shops})


@pytest.mark.parametrize(("key", "reduction"), [("mae", "mean"), ("median_ae", "median")])
def test_estimate_has_keys_values_and_row_counts(frame, key, reduction):
    estimate = build_evaluator(frame, "regression", "shop").compute(bind_metric(key), BASELINE)
    groups = (frame.baseline_pred - frame.y_true).abs().groupby(frame.shop)
    assert list(map(estimate.segments.get_conditions, range(3))) == [(Condition("shop", "=", shop),) for shop in "abc"]
    assert estimate.values == approx(groups.agg(reduction).to_numpy())
    assert estimate.row_counts.tolist() == [18, 36, 36]
    assert np.isnan(estimate.standard_errors).all()


def test_difference_has_paired_standard_errors_only_in_masked_segments(frame):
    evaluator, segment_mask = build_evaluator(frame, "regression", "shop"), np.array([False, True, False])
    estimate = evaluator.compute(bind_metric("mae"), relative_to=BASELINE, error_mask=segment_mask)
    groups = ((frame.y_pred - frame.y_true).abs() - (frame.baseline_pred - frame.y_true).abs()).groupby(frame.shop)
    assert estimate.values == approx(groups.mean().to_numpy())
    assert estimate.standard_errors == approx([np.nan, groups.sem()["b"], np.nan], rel=1e-6)
    assert estimate.degrees_of_freedom[1] == 35
    critical_differences = evaluator.run_paired_test(bind_metric("mae"), segment_mask).compute_critical_differences(
        0.01
    )
    assert critical_differences == approx([np.nan, stats.t.isf(0.01, 35) * groups.sem()["b"], np.nan], rel=1e-6)


def test_stream_rejects_metric_that_was_not_planned(frame):
    evaluator = run_model(read_keywords(["mae <= 9"], {}, Path.cwd()), iter([frame])).evaluators[OVERALL]
    assert not evaluator.can_compute(MetricRequest(bind_metric("median_ae")))
    with pytest.raises(ModelQualityError, check=lambda error: error.code == "metric_not_accumulated"):
        evaluator.compute(bind_metric("median_ae"))


def test_accumulators_merge_across_processes_and_empty_partitions(frame):
    checks = ["rmse <= 9 per shop", "median_ae <= 9 per y_true"]
    row_mask = (frame.index < 20) | (frame.index >= 40)
    lazy_frame = dd.from_pandas(frame.assign(is_used=row_mask), npartitions=10)
    with dask.config.set(scheduler="processes", num_workers=1):
        actual = evaluate(lazy_frame[lazy_frame.is_used], *checks).result.checks
    expected = evaluate(frame[row_mask], *checks).result.checks
    for actual_check, expected_check in zip(actual, expected, strict=True):
        assert (actual_check.value, actual_check.low) == approx((expected_check.value, expected_check.low), rel=1e-6)
