"""Inputs with `run_id`. All data is synthetic, and expected values come from NumPy, SciPy and scikit-learn."""

from dataclasses import replace
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from pytest_modelquality.aggregation import loading
from pytest_modelquality.aggregation.evaluator_set import EvaluatorSet
from pytest_modelquality.application.model_runner import RunOptions, run_model
from pytest_modelquality.config.checks import OVERALL
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.data.batch import BASELINE, CANDIDATE, ModelOutput
from pytest_modelquality.data.columns import Column
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.runs import MAX_RUN_COUNT, with_runs
from pytest_modelquality.data.validation import read_batch
from pytest_modelquality.metrics.registry import get_builtin
from pytest_modelquality.reporting.html_report import render_html
from pytest_modelquality.reporting.markdown import render_markdown
from pytest_modelquality.results import RunResult

ROW_COUNT = 400
RUN_COLUMNS = {"run_id": "seed"}
MAE = get_builtin("mae")


def create_frame(error_scales=(1, 1.1, 0.9), baseline_scales=None):
    """Return one run per error scale, with seeds from 0."""
    random = np.random.default_rng(0)
    y, shared_errors = random.normal(100, 20, ROW_COUNT), random.normal(0, 5, ROW_COUNT)
    rows = pd.DataFrame({"row_id": np.arange(ROW_COUNT), "y_true": y, "region": random.choice(list("abc"), ROW_COUNT)})

    def predict(scale):
        return y + scale * (shared_errors + random.normal(0, 1, ROW_COUNT))

    frame = pd.concat(rows.assign(seed=seed, y_pred=predict(scale)) for seed, scale in enumerate(error_scales))
    if baseline_scales:
        frame["baseline_pred"] = np.concatenate([predict(scale) for scale in baseline_scales])
    return frame.reset_index(drop=True)


def create_classifier_frame(run_count=3):
    random = np.random.default_rng(1)
    y = random.integers(2, size=ROW_COUNT)
    return pd.concat(
        pd.DataFrame({"y_true": y, "y_score": stats.norm.cdf(random.normal(y - 0.5)), "seed": seed})
        for seed in range(run_count)
    )


def compute_run_values(frame, function, column="y_pred"):
    return np.array([function(run["y_true"], run[column]) for _, run in frame.groupby("seed")])


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("mae", metrics.mean_absolute_error),
        ("rmse", metrics.root_mean_squared_error),
        ("median_ae", metrics.median_absolute_error),
        ("max_error", metrics.max_error),
        ("r2", metrics.r2_score),
    ],
)
def test_regression_value_is_mean_over_runs(name, function):
    frame = create_frame()
    actual = evaluate(frame, columns=RUN_COLUMNS).metrics[name]
    assert actual == pytest.approx(compute_run_values(frame, function).mean())


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("roc_auc", metrics.roc_auc_score),
        ("log_loss", metrics.log_loss),
        ("f1", lambda y, score: metrics.f1_score(y, score >= 0.5)),
    ],
)
def test_classification_value_is_mean_over_runs(name, function):
    frame = create_classifier_frame()
    actual = evaluate(frame, columns=RUN_COLUMNS).metrics[name]
    assert actual == pytest.approx(compute_run_values(frame, function, "y_score").mean())


def test_segment_has_mean_value_and_row_count_of_one_run():
    frame = create_frame()
    report = evaluate(frame, "mae <= 0 per region", columns=RUN_COLUMNS).to_dict()
    assert (report["rows"], report["runs"], report["baseline_runs"]) == (ROW_COUNT, 3, None)
    actual = {entry["segment"]: (entry["rows"], entry["value"]) for entry in report["checks"][0]["failed_segments"]}
    assert actual == {
        f"region = {region}": (len(rows) // 3, pytest.approx((rows["y_pred"] - rows["y_true"]).abs().mean()))
        for region, rows in frame.groupby("region")
    }


def test_value_is_undefined_if_one_run_is():
    frame = create_classifier_frame()
    frame.loc[frame["seed"] == 2, "y_score"] = 0.1
    (check,) = evaluate(frame, "precision >= 0.1", columns=RUN_COLUMNS).result.checks
    assert (check.status, check.value) == ("failed", None)


@pytest.mark.parametrize("interface", ["shuffled", "batches", "csv", "parquet", "dask"])
def test_every_interface_gives_in_memory_result(interface, tmp_path):
    frame, checks = create_frame(baseline_scales=(0.5, 0.6, 0.4)), ("mae does not regress anywhere", "median_ae <= 1")
    expected = evaluate(frame, *checks, columns=RUN_COLUMNS).result
    source = tmp_path / f"predictions.{interface}"
    match interface:
        case "shuffled":
            source = frame.sample(frac=1, random_state=0)
        case "batches":
            source = (frame[start : start + 170] for start in range(0, len(frame), 170))
        case "dask":
            source = dd.from_pandas(frame, npartitions=4)
        case _:
            getattr(frame, f"to_{interface}")(source, index=False)
    actual = evaluate(source, *checks, columns=RUN_COLUMNS).result
    assert (actual.row_count, actual.run_count, actual.baseline_run_count) == (ROW_COUNT, 3, 3)
    assert [check.message for check in actual.checks] == [check.message for check in expected.checks]
    assert actual.worst_rows == expected.worst_rows
    for actual_metric, metric in zip(actual.metrics, expected.metrics, strict=True):
        assert actual_metric[:7] == pytest.approx(metric[:7])  # From the name to the change.


def test_generator_yields_one_run_per_batch():
    y = np.arange(10.0)
    report = evaluate(Predictions(y, y + error, run_id=f"seed {error}") for error in (1, 2, 6))
    assert (report.metrics["rmse"], report.result.row_count) == (3, 10)


def test_interleaved_runs_pair_by_position():
    report = evaluate(Predictions([1.0, 1, 2, 2, 3, 3], [2.0, 4, 3, 5, 4, 6], run_id=[7, 8] * 3))
    assert (report.metrics["rmse"], report.result.row_count) == (2, 3)


def change_last_row(column, value):
    return lambda frame: frame.assign(**{column: frame[column].mask(frame.index == len(frame) - 1, value)})


@pytest.mark.parametrize(
    ("modify", "check", "code"),
    [
        (lambda frame: frame[:-1], "mae <= 9", "run_row_count_mismatch"),
        (change_last_row("row_id", 9999), "mae <= 9", "run_row_ids_mismatch"),
        (change_last_row("row_id", 0), "mae <= 9", "duplicate_row_ids"),
        (change_last_row("y_true", 0), "mae <= 9", "run_values_mismatch"),
        (lambda frame: frame.assign(sample_weight=frame["seed"] + 1), "mae <= 9", "run_values_mismatch"),
        (lambda frame: frame.drop(columns="row_id").sample(frac=1, random_state=0), "mae <= 9", "run_values_mismatch"),
        (change_last_row("region", "z"), "mae <= 9 per region", "run_values_mismatch"),
        (change_last_row("region", "z"), "mae <= 9 anywhere", "run_values_mismatch"),
        (lambda frame: frame.assign(seed=frame.index % (MAX_RUN_COUNT + 1)), "mae <= 9", "too_many_runs"),
        (lambda frame: frame, "mae <= 9 per seed", "scope_on_run_id"),
        (lambda frame: frame, "mae <= 9 where y_pred > 100", "scope_on_run_output"),
    ],
)
def test_invalid_runs_raise_error(modify, check, code):
    with pytest.raises(ModelQualityError) as error:
        evaluate(modify(create_frame()), check, columns=RUN_COLUMNS)
    assert error.value.code == code


def test_unused_feature_may_differ_between_runs():
    frame = create_frame()
    assert evaluate(frame.assign(fold=frame.index % 7), "mae <= 9 per region", columns=RUN_COLUMNS).passed


def test_stream_over_row_limit_raises_error(monkeypatch):
    monkeypatch.setattr(loading, "MAX_RUN_ROW_COUNT", ROW_COUNT)
    with pytest.raises(ModelQualityError) as error:
        evaluate(iter([create_frame()]), columns=RUN_COLUMNS)
    assert error.value.code == "too_many_run_rows"


def test_interval_adds_half_widths_of_rows_and_runs():
    frame = create_frame()
    runs = [evaluate(run, "mae <= 9").result.checks[0] for _, run in frame.groupby("seed")]
    values = [run.value for run in runs]
    run_half_width = stats.t.ppf(0.975, 2) * stats.sem(values)
    row_half_width = np.mean([run.high - run.value for run in runs])
    (check,) = evaluate(frame, "mae <= 9", columns=RUN_COLUMNS).result.checks
    assert check.high - np.mean(values) == pytest.approx(np.hypot(run_half_width, row_half_width))


@pytest.mark.parametrize("cluster_size", [1, 8])
@pytest.mark.parametrize(
    ("run_count", "baseline_run_count", "tolerance"), [(5, 5, 1e-5), (1, 5, 1e-5), (4, 1, 1e-5), (12, 9, 0.02)]
)
def test_paired_test_matches_closed_form(run_count, baseline_run_count, tolerance, cluster_size):
    random = np.random.default_rng(2)
    y = random.normal(size=ROW_COUNT)
    batch, losses = read_batch((y, y), InputOptions()), []
    if cluster_size > 1:
        batch = replace(batch, clusters=Column(np.arange(ROW_COUNT) // cluster_size))
    for model, count in ((CANDIDATE, run_count), (BASELINE, baseline_run_count)):
        errors = random.normal(size=ROW_COUNT) + random.normal(0, 0.5, (count, ROW_COUNT))
        batch = with_runs(batch, model, [ModelOutput(y + run_errors) for run_errors in errors])
        losses.append(np.abs(errors))
    differences = (losses[0].mean(axis=0) - losses[1].mean(axis=0)).reshape(-1, cluster_size).mean(axis=1)
    row_variance, run_degrees = stats.sem(differences) ** 2, run_count + baseline_run_count - 2
    pooled_variance = sum(((runs.mean(axis=1) - runs.mean()) ** 2).sum() for runs in losses) / run_degrees
    run_variance = pooled_variance * (1 / run_count + 1 / baseline_run_count)
    variance = row_variance + run_variance
    degrees = variance**2 / (row_variance**2 / (len(differences) - 1) + run_variance**2 / run_degrees)

    test = EvaluatorSet(batch, {})[OVERALL].run_paired_test(MAE, np.array([True]))
    assert test.standard_errors[0] == pytest.approx(np.sqrt(variance), rel=tolerance)
    assert test.degrees_of_freedom[0] == pytest.approx(degrees, rel=4 * tolerance)


def test_increase_within_spread_between_runs_does_not_fail():
    frame = create_frame((1.2, 1, 1.1, 1.25, 0.95), baseline_scales=(1, 0.85, 1.15, 0.9, 1.1))
    assert evaluate(frame, "mae does not regress", columns=RUN_COLUMNS).result.checks[0].status == "warned"
    assert not evaluate(frame.drop(columns=["seed", "row_id"]), "mae does not regress").passed


def test_increase_in_every_run_fails():
    frame = create_frame([1.1] * 5, baseline_scales=[1] * 5)
    assert not evaluate(frame, "mae does not regress", columns=RUN_COLUMNS).passed


def test_one_collapsed_run_of_a_classifier_fails():
    random = np.random.default_rng(3)
    y = random.integers(2, size=4000)

    def predict(error_rate):
        return y ^ (random.random(len(y)) < error_rate)

    runs = (
        Predictions(y, predict(error_rate), baseline_pred=predict(0.05), run_id=seed)
        for seed, error_rate in enumerate([0.05, 0.05, 0.5, 0.05, 0.05])
    )
    assert not evaluate(runs, "accuracy does not regress").passed


@pytest.mark.parametrize("metric", ["f1", "roc_auc", "average_precision", "log_loss"])
def test_identical_runs_give_result_of_one_run_with_clusters(metric):
    frame = create_classifier_frame(1).assign(customer=np.arange(ROW_COUNT) // 5)
    frame["baseline_score"] = (2 * frame["y_score"] + 0.3 * frame["y_true"]) / 2.3
    check, columns = f"{metric} does not regress", {"cluster_id": "customer"}
    (expected,) = evaluate(frame, check, columns=columns).result.checks
    (actual,) = evaluate(pd.concat([frame, frame.assign(seed=1)]), check, columns=columns | RUN_COLUMNS).result.checks
    assert (actual.status, actual.message) == (expected.status, expected.message)


def test_repeated_baseline_column_is_one_run():
    frame = create_frame()
    result = evaluate(frame.assign(baseline_pred=frame["y_true"] + 5), columns=RUN_COLUMNS).result
    assert (result.run_count, result.baseline_run_count) == (3, 1)


def test_diagnosis_examines_the_faulty_run():
    frame = create_frame([1] * 5, baseline_scales=[1] * 5)
    frame.loc[frame["seed"] == 3, "y_pred"] *= 1000
    result = evaluate(frame, "mae does not regress", columns=RUN_COLUMNS).result
    assert [cause.kind for cause in result.diagnosis.causes] == ["units"]
    assert "run 3 alone" in result.diagnosis.observations[-1]
    faulty_run = frame[frame["seed"] == 3].drop(columns="seed")
    expected_rows = evaluate(faulty_run, "mae does not regress").result.worst_rows.rows
    # The last column is the prediction of a typical run of the baseline.
    assert [row[:-1] for row in result.worst_rows.rows] == [row[:-1] for row in expected_rows]


def test_runs_pair_by_row_id_of_several_columns():
    frame = create_frame().sample(frac=1, random_state=0).rename(columns={"row_id": "day"})
    frame.loc[frame["day"] == 7, ["y_pred", "region"]] = 1000, "z"
    report = evaluate(frame, "mae <= 1", columns=RUN_COLUMNS | {"row_id": ["region", "day"]})
    assert (report.result.row_count, report.result.worst_rows.rows[0][0]) == (ROW_COUNT, "z, 7")


def test_diagnosis_repairs_a_fault_of_all_runs():
    frame = create_frame([1] * 5, baseline_scales=[1] * 5)
    frame.loc[frame["region"] == "b", "y_pred"] += 30
    (cause,) = evaluate(frame, "mae does not regress", columns=RUN_COLUMNS).result.diagnosis.causes
    assert cause.segment == "region = b"


def test_reports_describe_runs(assert_snapshot, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    frame = create_frame([1] * 5, baseline_scales=[1] * 5)
    frame["y_pred"] += 8 + frame["seed"]
    regression_report = evaluate(frame, "mae <= baseline", columns=RUN_COLUMNS)
    classification_report = evaluate(create_classifier_frame(), "recall >= 0.9", columns=RUN_COLUMNS)
    texts = [str(report).partition("\n\n  metric")[0] for report in (regression_report, classification_report)]
    assert_snapshot("\n\n".join(texts) + "\n")
    assert "mean of 5 runs" in render_markdown(RunResult((regression_report.result,)))


@pytest.mark.parametrize("check", ["accuracy >= 0.1", "accuracy >= 0.99"])
def test_plots_show_one_named_run(check):
    config = read_keywords([check], {"columns": RUN_COLUMNS}, Path.cwd())
    result = run_model(config, create_classifier_frame(), options=RunOptions(plots=True)).result
    (matrix,) = (plot for plot in result.plots["plots"] if plot["kind"] == "matrix")
    assert np.sum(matrix["counts"]) == ROW_COUNT
    assert "the other plots show run " in render_html(RunResult((result,)))
