"""A significant loss of half the baseline's lead over the dummy fails, whatever the margin."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special
from sklearn import metrics

from pytest_modelquality import evaluate, metric
from pytest_modelquality.application.model_runner import run_model
from pytest_modelquality.config.keywords import read_keywords
from tests.helpers import split_into_batches

RNG = np.random.default_rng(0)
ROW_COUNT = 90_000
RATES = np.resize([0.06, 0.10, 0.14], ROW_COUNT)
COUNTS = RNG.poisson(RATES).astype(float)
SIGNAL = RNG.normal(size=ROW_COUNT)
Y = 100 + SIGNAL + 5 * RNG.normal(size=ROW_COUNT)  # The signal reduces the errors by 2%.
SHOPS = np.arange(ROW_COUNT) % 2


def to_dask_frame(columns):
    return dd.from_pandas(pd.DataFrame(columns), npartitions=3)


def run_check(source, check, **settings):
    (outcome,) = run_model(read_keywords([check], settings, Path()), source).outcomes
    return outcome


def make_columns(y, y_pred, baseline_pred):
    return {"y_true": y, "y_pred": np.resize(y_pred, len(y)), "baseline_pred": baseline_pred, "shop": SHOPS[: len(y)]}


@pytest.mark.parametrize("convert", [dict, split_into_batches, to_dask_frame])
@pytest.mark.parametrize("suffix", ["", "per shop", "anywhere", "where shop = 1", "by more than 50%"])
def test_constant_model_fails_against_weak_poisson_baseline(convert, suffix):
    outcome = run_check(convert(make_columns(COUNTS, 0.1, RATES)), f"poisson_deviance does not regress {suffix}")
    counts = COUNTS[SHOPS == 1] if suffix.startswith("where") else COUNTS
    assert outcome.status == "failed"
    assert outcome.ungrouped_outcome.lost_lead.dummy_value == pytest.approx(
        metrics.mean_poisson_deviance(counts, np.full(len(counts), counts.mean()))
    )


def test_report_names_lost_lead():
    baseline_loss, loss, dummy_loss = (
        metrics.mean_poisson_deviance(COUNTS, np.resize(rates, ROW_COUNT)) for rates in (RATES, 0.1, COUNTS.mean())
    )
    (result,) = evaluate(make_columns(COUNTS, 0.1, RATES), "poisson_deviance does not regress").result.checks
    assert result.limit == pytest.approx((baseline_loss + dummy_loss) / 2)
    lost_fraction = (loss - baseline_loss) / (dummy_loss - baseline_loss)
    assert result.summary.endswith(
        f"which loses {lost_fraction:.1%} of the baseline's lead over the dummy's {dummy_loss:.4}"
    )
    assert "Whatever the margin" in result.rule


@pytest.mark.parametrize("convert", [dict, split_into_batches])
@pytest.mark.parametrize(
    "name",
    ["mae", "rmse", "mse", "r2", "mape", "smape", "wape", "huber", "log_cosh", "quantile_loss(q=0.5)", "median_ae"],
)
def test_regression_metrics_fail_without_signal(convert, name):
    assert run_check(convert(make_columns(Y, 100.0, 100 + SIGNAL)), f"{name} does not regress").status == "failed"


@pytest.mark.parametrize("convert", [dict, split_into_batches])
def test_searched_dummy_agrees_with_scipy_and_stream_retains_no_rows(convert):
    weight = 1.0 + SHOPS * (np.abs(Y - 100) > 5)
    source = convert(make_columns(Y, 100.0, 100 + SIGNAL) | {"sample_weight": weight})
    run = run_model(read_keywords(["huber does not regress"], {}, Path()), source)
    expected = optimize.minimize_scalar(lambda constant: np.average(special.huber(1, Y - constant), weights=weight))
    assert run.outcomes[0].ungrouped_outcome.lost_lead.dummy_value == pytest.approx(expected.fun, rel=1e-6)
    assert (run.evaluators.batch is None) == (convert is split_into_batches)


@pytest.mark.parametrize(("lost_fraction", "status"), [(0.499, "passed"), (0.501, "failed")])
def test_boundary_is_half_of_lead(lost_fraction, status):
    y = np.resize([-1.0, 1.0], 100)  # The dummy's MAE is 1, and the baseline's 0.98.
    assert run_check(make_columns(y, 0.02 * (1 - lost_fraction) * y, 0.02 * y), "mae does not regress").status == status


def test_insignificant_loss_of_lead_passes():
    y = np.resize([-1.0, 1.0], 100)
    y_pred = 0.02 * y - 2 * y * (np.arange(100) == 0)  # One row costs the whole lead.
    assert run_check(make_columns(y, y_pred, 0.02 * y), "mae does not regress").status == "passed"


@pytest.mark.parametrize("baseline_factor", [0, -0.5])
def test_baseline_without_lead_keeps_its_margin(baseline_factor):
    y = np.resize([-1.0, 1.0], 100)
    columns = make_columns(y, (baseline_factor - 0.01) * y, baseline_factor * y)
    assert run_check(columns, "mae does not regress").status == "passed"


@pytest.mark.parametrize("name", ["pearson", "spearman"])
def test_correlation_lead_is_measured_from_zero(name):
    noise = np.random.default_rng(1).normal(size=(2, ROW_COUNT))
    columns = make_columns(Y, noise[0], SIGNAL + 3 * noise[1])  # The baseline's correlation is 0.06.
    assert run_check(columns, f"{name} does not regress").status == "failed"


@pytest.mark.parametrize("convert", [dict, split_into_batches])
@pytest.mark.parametrize("name", ["log_loss", "brier", "roc_auc", "average_precision", "accuracy"])
def test_classification_metrics_fail_without_signal(convert, name):
    baseline_score = np.resize([0.485, 0.515], ROW_COUNT)
    labels = (np.random.default_rng(1).random(ROW_COUNT) < baseline_score).astype(int)
    columns = {"y_true": labels, "y_score": np.full(ROW_COUNT, 0.499), "baseline_score": baseline_score}
    assert run_check(convert(columns), f"{name} does not regress").status == "failed"


@pytest.mark.parametrize(("better", "sign"), [("lower", 1), ("higher", -1)])
def test_custom_dummy_is_searched_on_bounded_sample(better, sign):
    constant_row_counts = []

    @metric(better=better)
    def total_error(y_true, y_pred):
        if np.ptp(y_pred) == 0:
            constant_row_counts.append(len(y_true))
        return sign * np.abs(y_pred - y_true).sum()

    outcome = run_check(make_columns(Y, 100 + 0.01 * SIGNAL, 100 + SIGNAL), "total_error does not regress")
    expected = sign * np.abs(Y - np.median(Y)).sum()
    assert outcome.ungrouped_outcome.lost_lead.dummy_value == pytest.approx(expected, rel=1e-4)
    assert sum(constant_row_counts) < 2 * ROW_COUNT


def test_custom_metric_that_rejects_constants_keeps_its_margin():
    @metric(better="lower")
    def scaled_error(y_true, y_pred):
        return float(np.abs(y_pred - y_true).mean()) / bool(np.ptp(y_pred))

    columns = make_columns(Y, 100 + 0.9 * SIGNAL[::-1], 100 + SIGNAL)
    assert run_check(columns, "scaled_error does not regress").status == "passed"


@pytest.mark.parametrize("role", ["run_id", "cluster_id"])
def test_constant_model_fails_with_runs_or_clusters(role):
    columns = make_columns(COUNTS, 0.1, RATES)
    batches = (
        columns | {"y_pred": np.full(ROW_COUNT, 0.1 + index / 1000), "group": groups}
        for index in range(3)
        for groups in [np.full(ROW_COUNT, index) if role == "run_id" else np.arange(ROW_COUNT) // 9]
    )
    outcome = run_check(batches, "poisson_deviance does not regress", columns={role: "group"})
    assert outcome.ungrouped_outcome.lost_lead.fraction == pytest.approx(1, abs=0.02)
