"""The values of reductions, against pandas, scikit-learn and fairlearn."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from sklearn.metrics import roc_auc_score

from pytest_modelquality import ModelQualityError, evaluate, metric
from pytest_modelquality.aggregation import loading
from pytest_modelquality.application.model_runner import RunOptions, run_model
from pytest_modelquality.config.keywords import read_keywords
from tests.reductions.examples import compute_group_maes, iter_batches, make_classification, make_regression

FRAME = make_regression()
REFERENCES = {
    "mean({}, by={})": np.mean,
    "median({}, by={})": np.median,
    "quantile({}, by={}, q=0.9)": lambda values: np.quantile(values, 0.9),
    "difference({}, by={})": np.ptp,
    "ratio({}, by={})": lambda values: values.min() / values.max(),
}
SHORTHANDS = ["demographic_parity_difference", "demographic_parity_ratio", "equalized_odds_difference"]


def get_undefined_code(data, key):
    with pytest.raises(ModelQualityError) as error:
        evaluate(data).metrics[key]
    return error.value.code


@pytest.mark.parametrize("template", REFERENCES)
@pytest.mark.parametrize("by", ["region", "store", "(region, size)", "month(date)"])
def test_value_matches_pandas(template, by):
    frame = FRAME.assign(month=FRAME.date.dt.month)
    maes = compute_group_maes(frame, {"(region, size)": ["region", "size"], "month(date)": "month"}.get(by, by))
    assert evaluate(FRAME).metrics[template.format("mae", by)] == pytest.approx(REFERENCES[template](maes), abs=1e-12)


@pytest.mark.parametrize("name", SHORTHANDS)
@pytest.mark.parametrize("seed", range(6))
def test_shorthand_matches_fairlearn(name, seed):
    frame = make_classification(300, seed)
    y_pred, by = (frame.y_score > 0.5) * 1, ["region", "size"][: 1 + seed % 2]
    weights = {"sample_weight": np.random.default_rng(seed).uniform(0.1, 3, 300)} if seed % 3 else {}
    expected = getattr(fairlearn, name)(frame.y_true, y_pred, sensitive_features=frame[by], **weights)
    value = evaluate(frame.assign(**weights)).metrics[f"{name}(by=({', '.join(by)}))"]
    assert value == pytest.approx(expected, abs=1e-9)


def test_group_without_positives_is_undefined_where_fairlearn_reports_the_worst_gap():
    data = {"y_true": [0, 1, 0, 1, 0, 0], "y_pred": [0, 1, 0, 1, 0, 0], "group": list("aabbcc")}
    assert fairlearn.equalized_odds_difference(data["y_true"], data["y_pred"], sensitive_features=data["group"]) == 1
    assert not evaluate(data, "equalized_odds_difference(by=group) <= 0.1", task="classification").passed
    report = evaluate(data, task="classification")
    assert "equalized_odds_difference(by=group)" not in report.metrics
    assert report.metrics["equalized_odds_difference(by=group, undefined=skip)"] == 0


def test_shorthand_takes_a_class():
    data = {"y_true": list("xyzxyz"), "y_pred": list("xzzxyz"), "group": list("aaabbb")}
    assert evaluate(data).metrics["demographic_parity_ratio(by=group, class=z)"] == 0.5


@pytest.mark.parametrize(
    ("key", "code"),
    [
        ("difference(mae, by=constant)", "too_few_groups"),
        ("mean(mae, by=group, min_rows=3)", "too_few_groups"),
        ("ratio(bias, by=group)", "negative_group"),
        ("ratio(epsilon_insensitive(epsilon=9), by=group)", "all_groups_zero"),
        ("mean(mape, by=group)", "undefined_group"),
        ("difference(mape, by=group, undefined=skip)", "too_few_groups"),
    ],
)
def test_undefined_reduction_has_a_reason(key, code):
    data = {"y_true": [0.0, 1.5, 2, 3], "y_pred": [1.0, 2, 1, 2], "group": list("aabb"), "constant": [1] * 4}
    assert get_undefined_code(data, key) == code


def test_skipped_groups_are_left_out():
    frame = make_classification(300)
    aucs = [roc_auc_score(rows.y_true, rows.y_score) for _, rows in frame.groupby("store") if rows.y_true.nunique() > 1]
    assert len(aucs) < frame.store.nunique()
    assert get_undefined_code(frame, "mean(roc_auc, by=store)") == "undefined_group"
    assert evaluate(frame).metrics["mean(roc_auc, by=store, undefined=skip)"] == pytest.approx(np.mean(aucs))


def test_min_rows_of_the_model_applies_unless_the_reduction_has_its_own():
    maes, sizes = compute_group_maes(FRAME, "store"), FRAME.groupby("store").size()
    report = evaluate(FRAME, "mean(mae, by=store) <= 9", min_rows=25)
    assert report.result.checks[0].value == pytest.approx(maes[sizes >= 25].mean())
    assert report.metrics["mean(mae, by=store)"] == pytest.approx(maes[sizes >= 25].mean())
    assert report.metrics["mean(mae, by=store, min_rows=20)"] == pytest.approx(maes[sizes >= 20].mean())


def test_nested_reduction():
    expected = np.ptp(compute_group_maes(FRAME, ["region", "store"]).groupby("region").mean())
    assert evaluate(FRAME).metrics["difference(mean(mae, by=store), by=region)"] == pytest.approx(expected)


def test_users_metric_is_reduced_even_if_it_has_the_name_of_a_reduction():
    @metric(better="lower")
    def ratio(y_true, y_pred, power=1):
        return np.mean(y_pred / y_true) ** power

    metrics, ratios = evaluate(FRAME).metrics, (FRAME.y_pred / FRAME.y_true).groupby(FRAME.region).mean()
    assert metrics["ratio(power=2)"] == pytest.approx((FRAME.y_pred / FRAME.y_true).mean() ** 2)
    assert metrics["ratio(ratio, by=region)"] == pytest.approx(ratios.min() / ratios.max())


def test_scope_selects_the_rows_before_they_are_grouped():
    report = evaluate(FRAME, "difference(mae, by=region) <= 0 per size where store < 20")
    expected = compute_group_maes(FRAME[FRAME.store < 20], ["size", "region"]).groupby("size").agg(np.ptp)
    values = {segment.label: segment.value for segment in report.result.checks[0].failed_segments.items}
    assert values == pytest.approx({f"size = {size}": value for size, value in expected.items()})


def test_anywhere_neither_bins_the_groups_nor_segments_by_them():
    frame = FRAME.drop(columns=["date", "region"])
    report = evaluate(frame, "mean(mae, by=store) <= 0 anywhere")
    expected = compute_group_maes(frame, ["size", "store"]).groupby("size").mean()
    values = {segment.label: segment.value for segment in report.result.checks[0].failed_segments.items}
    assert values.pop("") == pytest.approx(compute_group_maes(frame, "store").mean())
    assert values == pytest.approx({f"size = {size}": value for size, value in expected.items()})


def test_anywhere_skips_the_source_of_a_date_part():
    frame = FRAME[["y_true", "y_pred", "date", "size"]]
    check = evaluate(frame, "difference(mae, by=month(date)) <= 9 anywhere").result.checks[0]
    assert (check.status, check.segment_count) == ("passed", 3)


def test_dummy_is_the_best_constant_of_each_group():
    medians = FRAME.groupby("region").y_true.transform("median")
    expected = compute_group_maes(FRAME.assign(median=medians), "region", "median").mean()
    assert evaluate(FRAME, "mean(mae, by=region) <= dummy").result.checks[0].limit == pytest.approx(expected)


def test_value_is_the_mean_over_training_runs():
    runs = [FRAME.assign(run=seed, y_pred=make_regression(seed=0).y_pred + seed / 2) for seed in range(3)]
    frame = pd.concat(runs).drop(columns="baseline_pred")
    check = evaluate(frame, "ratio(mae, by=region) >= 1", columns={"run_id": "run"}).result.checks[0]
    maes = [compute_group_maes(run, "region") for run in runs]
    assert check.value == pytest.approx(np.mean([values.min() / values.max() for values in maes]))
    assert check.low < check.value < check.high


SOURCE_CHECKS = {
    make_regression: [
        "difference(mae, by=region) <= 0.1 per size",
        "quantile(wape, by=store, q=0.9) <= baseline",
        "ratio(rmse, by=month(date)) >= 0.99 where size = large",
        "mean(mae, by=region) does not regress per store",
        "difference(mean(mae, by=size), by=region) does not regress",
        "mean(median_ae, by=region) does not regress per store",
    ],
    make_classification: [
        "equalized_odds_difference(by=region) does not regress per store",
        "demographic_parity_ratio(by=region) >= 0.8 anywhere",
        "mean(f1, by=store, undefined=skip) >= dummy",
        "mean(log_loss, by=size) does not regress",
    ],
}


@pytest.mark.parametrize("make_frame", SOURCE_CHECKS)
@pytest.mark.parametrize("source", ["batches", "parquet", "dask"])
def test_stream_gives_the_result_in_memory(make_frame, source, tmp_path, monkeypatch):
    frame, checks = make_frame(), SOURCE_CHECKS[make_frame]
    monkeypatch.setattr(loading, "LARGE_ROW_COUNT", 100)
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=200)
    sources = {"batches": iter_batches(frame), "dask": dd.from_pandas(frame, npartitions=4)}
    settings = {"min_rows": 20, "task": "regression" if make_frame is make_regression else "classification"}
    streamed = evaluate(sources.get(source, tmp_path / "rows.parquet"), *checks, **settings).result.checks
    for actual, expected in zip(streamed, evaluate(frame, *checks, **settings).result.checks, strict=True):
        assert (actual.status, actual.message, actual.notes) == (expected.status, expected.message, expected.notes)
        assert actual.interpretation == expected.interpretation
        assert (actual.value, actual.low, actual.high) == pytest.approx((expected.value, expected.low, expected.high))


def test_stream_plots_the_groups_without_sums_for_the_baseline(tmp_path):
    evaluate(iter_batches(FRAME), "ratio(mae, by=region) >= 0.8 per size").save(tmp_path / "report.html")
    assert "mae by region where size" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("key", "expected_markers"), [("accuracy", ["baseline"]), ("flip_rate", []), ("psi", [])])
def test_group_plot_does_not_compare_the_baseline_with_itself(tmp_path, key, expected_markers):
    config = read_keywords([f"difference({key}, by=region) <= 0.5"], {}, tmp_path)
    plots = run_model(config, make_classification(), options=RunOptions(plots=True)).result.plots["plots"]
    (plot,) = (plot for plot in plots if plot["caption"].startswith("The groups of"))
    assert [list(bar["markers"]) for bar in plot["bars"]] == [expected_markers] * 3


def test_stream_retains_no_rows_for_a_metric_of_sums():
    checks = ["difference(mae, by=region) does not regress per size", "mean(mae, by=store) does not regress"]
    assert evaluate(iter_batches(FRAME), *checks)._run.evaluators.batch is None
