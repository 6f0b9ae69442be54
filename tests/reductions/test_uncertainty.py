"""The standard errors, intervals and tests of reductions, against closed forms."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pytest_modelquality import evaluate, metric
from pytest_modelquality.config.checks import OVERALL
from pytest_modelquality.config.metric_parser import parse_metric
from tests.reductions.examples import compute_group_maes, make_classification, make_regression

FRAME = make_regression()
ERRORS = (FRAME.y_pred - FRAME.y_true).abs()
CHANGES = ERRORS - (FRAME.baseline_pred - FRAME.y_true).abs()
ALL_ROWS = np.array([True])


def get_evaluator(frame, **settings):
    return evaluate(frame, **settings)._run.evaluators[OVERALL]


def compute_error(frame, key, **settings):
    estimate = get_evaluator(frame, **settings).compute(parse_metric(key, Path()), error_mask=ALL_ROWS)
    return estimate.standard_errors[0]


def compute_paired_error(frame, key, **settings):
    return get_evaluator(frame, **settings).run_paired_test(parse_metric(key, Path()), ALL_ROWS).standard_errors[0]


def get_interval(frame, key, **settings):
    return get_evaluator(frame, **settings).compute_intervals(parse_metric(key, Path()), [0])[0]


def test_few_groups_are_fixed():
    assert compute_error(FRAME, "mean(mae, by=region)") == pytest.approx(
        np.hypot.reduce(ERRORS.groupby(FRAME.region).sem()) / 3
    )
    assert compute_paired_error(FRAME, "mean(mae, by=region)") == pytest.approx(
        np.hypot.reduce(CHANGES.groupby(FRAME.region).sem()) / 3
    )


def test_many_groups_are_a_sample():
    assert compute_error(FRAME, "mean(mae, by=store)") == pytest.approx(ERRORS.groupby(FRAME.store).mean().sem())
    assert compute_paired_error(FRAME, "mean(mae, by=store)") == pytest.approx(
        CHANGES.groupby(FRAME.store).mean().sem()
    )


def test_few_groups_that_are_clusters_are_a_sample():
    frame = FRAME[FRAME.store < 8]
    error = compute_error(frame, "mean(mae, by=store)", columns={"cluster_id": "store"})
    assert error == pytest.approx(compute_group_maes(frame, "store").sem())


def test_groups_within_one_cluster_are_sampled_together():
    maes = compute_group_maes(FRAME, ["store", "size"])
    totals = ((maes - maes.mean()) / len(maes)).groupby("store").sum()
    error = compute_error(FRAME, "mean(mae, by=(store, size))", columns={"cluster_id": "store"})
    assert error == pytest.approx(np.sqrt((totals**2).sum() * 40 / 39))


@pytest.mark.parametrize("inner", ["mae", "custom_mae"])
def test_shared_clusters_give_the_covariance_between_groups(inner):
    """Each customer has nearly the same error in both periods, so their mean is as noisy as one, and their gap less."""
    metric(better="lower", name="custom_mae")(lambda y_true, y_pred: np.abs(y_pred - y_true).mean())
    rng = np.random.default_rng(0)
    errors = np.tile(rng.uniform(1, 3, 500), 2) + rng.normal(0, 0.02, 1000)
    frame = pd.DataFrame({"y_true": 0.0, "y_pred": errors, "period": np.repeat([0, 1], 500)})
    frame["customer"], settings = np.tile(np.arange(500), 2), {"columns": {"cluster_id": "customer"}}
    tolerance = 1e-4 if inner == "mae" else 0.3  # A user's metric has the jackknife, with 23 degrees of freedom.
    mean_error, gap_error = stats.sem((errors[:500] + errors[500:]) / 2), stats.sem(errors[:500] - errors[500:])
    assert compute_error(frame, f"mean({inner}, by=period)", **settings) == pytest.approx(mean_error, tolerance)
    assert compute_error(frame, f"difference({inner}, by=period)", **settings) == pytest.approx(gap_error, tolerance)
    assert get_interval(frame, f"difference({inner}, by=period)", **settings).high < 5 * gap_error


def test_interval_of_two_distant_proportions_is_newcombes():
    """That interval combines the two Wilson intervals in quadrature."""
    counts = [560, 140, 480, 320]
    data = {"y_true": np.resize([0, 1], 1500), "y_pred": np.repeat([1, 0, 1, 0], counts)}
    data["group"] = np.repeat(list("aabb"), counts)
    first, second = (stats.binomtest(*pair).proportion_ci(method="wilson") for pair in ((560, 700), (480, 800)))
    expected = 0.2 - np.hypot(0.8 - first.low, second.high - 0.6), 0.2 + np.hypot(first.high - 0.8, 0.6 - second.low)
    interval = get_interval(data, "demographic_parity_difference(by=group)", task="classification")
    assert interval == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize(("group_count", "group_size"), [(10, 100), (80, 8), (3000, 10)])
def test_gap_between_equal_groups_is_within_noise(group_count, group_size):
    rng, groups = np.random.default_rng(1), np.arange(group_count).repeat(group_size)
    data = {"y_true": np.zeros(len(groups)), "y_pred": rng.laplace(size=len(groups)), "group": groups}
    assert get_interval(data, "difference(mae, by=group)").low == 0
    assert get_interval(data, "ratio(mae, by=group)").high == 1
    data["y_pred"][groups == 0] += 30
    assert get_interval(data, "difference(mae, by=group)").low > 0


def test_noisy_group_does_not_hide_the_gap_between_precise_ones():
    rng, groups = np.random.default_rng(0), np.repeat([0, 1, 2], [20_000, 20_000, 6])
    y_pred = rng.random(len(groups)) < np.array([0.4, 0.5, 0.45])[groups]
    data = {"y_true": rng.random(len(groups)) < 0.5, "y_pred": y_pred, "group": groups}
    assert 0.07 < get_interval(data, "demographic_parity_difference(by=group)").low < 0.1


def test_interval_of_a_quantile_of_many_groups_matches_scipy():
    rng = np.random.default_rng(0)
    data = {"y_true": np.zeros(400), "y_pred": rng.exponential(size=400), "group": np.arange(400)}
    expected = stats.quantile_test(data["y_pred"], p=0.8).confidence_interval()
    interval = get_interval(data, "quantile(mae, by=group, q=0.8)")
    assert np.sort(data["y_pred"]).searchsorted(interval) == pytest.approx(
        np.sort(data["y_pred"]).searchsorted(expected), abs=1
    )
    assert get_interval(data, "quantile(mae, by=group, q=0.999)") is None


@pytest.mark.parametrize("settings", [{}, {"columns": {"cluster_id": "store"}}])
@pytest.mark.parametrize(
    ("make_frame", "key"),
    [
        (make_regression, "difference(mae, by=region)"),
        (make_regression, "ratio(mae, by=region)"),
        (make_regression, "quantile(mae, by=store, q=0.75)"),
        (make_classification, "equalized_odds_difference(by=region)"),
        (make_classification, "demographic_parity_ratio(by=region)"),
        (make_classification, "mean(roc_auc, by=region)"),
    ],
)
def test_disadvantaged_group_regresses_and_the_reverse_does_not(make_frame, key, settings):
    frame = make_frame(3000)
    assert not evaluate(frame, f"{key} does not regress", **settings).passed
    role = "pred" if "y_pred" in frame else "score"
    swapped = frame.rename(columns={f"y_{role}": f"baseline_{role}", f"baseline_{role}": f"y_{role}"})
    assert evaluate(swapped, f"{key} does not regress", **settings).result.checks[0].status == "passed"


def test_large_change_of_a_noisy_gap_needs_a_test():
    """Both models are equally good, and the gap between 40 small stores grows by far more than the margin."""
    frame = make_regression(seed=3).query("region == 'south'")
    gap, baseline_gap = (np.ptp(compute_group_maes(frame, "store", name)) for name in ("y_pred", "baseline_pred"))
    assert gap - baseline_gap > 0.3 * compute_group_maes(frame, "store", "baseline_pred").mean()
    assert evaluate(frame, "difference(mae, by=store) does not regress").result.checks[0].status == "warned"


@pytest.mark.parametrize(
    ("key", "settings"),
    [("difference(max_error, by=region)", {}), ("difference(mae, by=region)", {"columns": {"cluster_id": "region"}})],
)
def test_large_change_of_a_gap_fails_if_it_has_no_test(key, settings):
    assert not evaluate(FRAME, f"{key} does not regress", **settings).passed


def test_interval_of_a_gap_scales_with_the_targets():
    huge = FRAME[["y_true", "y_pred"]].mul(1e200).assign(region=FRAME.region)
    expected = np.multiply(get_interval(FRAME, "difference(mae, by=region)"), 1e200)
    assert get_interval(huge, "difference(mae, by=region)") == pytest.approx(expected)


def test_clusters_that_span_many_groups_widen_the_interval():
    """Each of 20 stores has its own level of error on all of 60 days, so the days' values hardly differ."""
    rng, (stores, days) = np.random.default_rng(0), np.divmod(np.arange(1200), 60)
    errors = rng.uniform(1, 3, 20)[stores] + rng.normal(0, 0.05, 1200)
    data, settings = {"y_true": np.zeros(1200), "y_pred": errors, "store": stores, "day": days}, {"cluster_id": "store"}
    expected = stats.sem(errors.reshape(20, 60).mean(axis=1))
    assert compute_error(data, "mean(mae, by=day)", columns=settings) == pytest.approx(expected)
    assert np.ptp(get_interval(data, "median(mae, by=day)", columns=settings)) > 4 * expected


def test_gap_of_averages_without_sample_variance_is_not_certain():
    data = {"y_true": list("xyzxyz") * 5, "y_pred": list("xzzxyz") * 5, "group": list("aaabbb") * 5}
    low, high = get_interval(data, "difference(recall, by=group)")
    assert low < 0.15 < 0.5 < high
