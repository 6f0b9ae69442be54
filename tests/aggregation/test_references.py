"""Named references and factors in limits. Expected values come from scikit-learn."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from pytest_modelquality import evaluate
from pytest_modelquality.config.checks import CheckSyntaxError, Limit
from pytest_modelquality.config.loosening import compare_configs
from pytest_modelquality.config.parser import parse_check
from pytest_modelquality.config.project_config import parse_config
from tests.helpers import expect_error

SOURCE_KINDS = ["frame", "batches", "csv", "dask"]
ROW_COUNT = 400


def make_forecasts():
    generator = np.random.default_rng(0)
    y = generator.normal(100, 20, ROW_COUNT)
    scales = {"y_pred": 4, "seasonal": 9, "baseline_pred": 5}
    predictions = {name: y + generator.normal(0, scale, ROW_COUNT) for name, scale in scales.items()}
    return pd.DataFrame({"y_true": y, **predictions, "horizon": np.arange(ROW_COUNT) % 2})


def make_scores():
    generator = np.random.default_rng(0)
    y = np.arange(ROW_COUNT) % 2
    scores = {
        name: 1 / (1 + np.exp(generator.normal(1 - 2 * y, scale)))
        for name, scale in {"y_score": 1, "old_score": 2, "baseline_score": 0.7}.items()
    }
    labels = np.array(["ham", "spam"])
    return pd.DataFrame({"y_true": labels[y], **scores, "rule": labels[y ^ (generator.random(ROW_COUNT) < 0.3)]})


def collect_limits(source, *checks, **settings):
    return [check.limit for check in evaluate(source, *checks, **settings).result.checks]


@pytest.mark.parametrize("kind", SOURCE_KINDS)
def test_regressor_is_compared_with_reference_and_baseline(create_source, kind):
    frame = make_forecasts()
    checks = "mae <= naive * 0.1 per horizon", "median_ae <= NAIVE + 1", "mae <= baseline * 1.05 where seasonal > 100"
    per_horizon, median, baseline = evaluate(
        create_source(frame, kind), *checks, references={"naive": "seasonal"}
    ).result.checks
    assert {segment.label: segment.limit for segment in per_horizon.failed_segments.items} == pytest.approx(
        {
            f"horizon = {horizon}": 0.1 * metrics.mean_absolute_error(rows.y_true, rows.seasonal)
            for horizon, rows in frame.groupby("horizon")
        }
    )
    assert "naive scores" in per_horizon.context
    assert median.limit == pytest.approx(metrics.median_absolute_error(frame.y_true, frame.seasonal) + 1)
    rows = frame[frame.seasonal > 100]
    assert baseline.limit == pytest.approx(1.05 * metrics.mean_absolute_error(rows.y_true, rows.baseline_pred))


@pytest.mark.parametrize("kind", SOURCE_KINDS)
def test_classifier_references_hold_labels_or_scores(create_source, kind):
    frame = make_scores()
    checks = "f1 >= rule", "f1 >= old", "roc_auc >= old", "log_loss <= old", "accuracy >= baseline"
    is_spam = frame.y_true == "spam"
    references = {"rule": "rule", "old": "old_score"}
    assert collect_limits(create_source(frame, kind), *checks, references=references, positive="spam") == pytest.approx(
        [
            metrics.f1_score(is_spam, frame.rule == "spam"),
            metrics.f1_score(is_spam, frame.old_score >= 0.5),
            metrics.roc_auc_score(is_spam, frame.old_score),
            metrics.log_loss(is_spam, frame.old_score),
            metrics.accuracy_score(is_spam, frame.baseline_score >= 0.5),
        ]
    )


def test_multiclass_reference_pairs_score_columns_by_name():
    y, scores = np.array(list("abc") * 20), np.random.default_rng(0).dirichlet([1, 1, 1], 60)
    data = {"y_true": y, "y_pred": y[::-1], "c": scores[:, 2], "a": scores[:, 0], "b": scores[:, 1]}
    data["guess"] = np.where(y == "a", "other", y)
    references = {"old": ["c", "a", "b"]}
    expected = metrics.accuracy_score(y, np.array(list("abc"))[scores.argmax(axis=1)])
    assert collect_limits(data, "accuracy >= old", references=references) == pytest.approx([expected])
    assert collect_limits(data, "accuracy >= guess", references={"guess": "guess"}) == pytest.approx([2 / 3])


def test_ranking_reference_holds_scores():
    generator = np.random.default_rng(0)
    relevance, popularity = generator.integers(1, 4, (10, 6)), generator.permutation(60).reshape(10, 6)
    data = {"y_true": relevance.ravel(), "y_score": generator.random(60), "popularity": popularity.ravel()}
    data["user"], settings = np.arange(60) // 6, {"columns": {"query_id": "user"}, "references": {"top": "popularity"}}
    expected = metrics.ndcg_score(relevance, popularity, k=3)
    assert collect_limits(data, "ndcg@3 >= top", **settings) == pytest.approx([expected])


@pytest.mark.parametrize("kind", ["frame", "csv"])
@pytest.mark.parametrize(
    ("task", "check", "compute_expected"),
    [
        ("regression", "mae <= old + 0.9", metrics.mean_absolute_error),
        ("multilabel", "accuracy >= old - 0.9", metrics.accuracy_score),
    ],
)
def test_reference_of_several_outputs_pairs_by_position(create_source, kind, task, check, compute_expected):
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(60, 6)), columns=list("zyabcd"))
    settings = {
        "task": task,
        "columns": {"y_true": ["z", "y"], "y_pred": ["a", "b"]},
        "references": {"old": ["c", "d"]},
    }
    expected = compute_expected(frame[["z", "y"]].to_numpy(), frame[["c", "d"]].to_numpy())
    (result,) = evaluate(create_source(frame, kind), check, **settings).result.checks
    assert (result.reference, result.reference_value) == ("old", pytest.approx(expected))


@pytest.mark.parametrize("kind", SOURCE_KINDS)
def test_reduction_of_a_reference(create_source, kind):
    frame = make_forecasts().assign(day=pd.date_range("2026-01-01", periods=ROW_COUNT))
    expected = (frame.y_true - frame.seasonal).abs().groupby(frame.day.dt.to_period("M")).mean().mean()
    check, references = "mean(mae, by=month(day)) <= naive", {"naive": "seasonal"}
    assert collect_limits(create_source(frame, kind), check, references=references) == pytest.approx([expected])


def test_reference_beside_quantile_forecasts():
    frame = make_forecasts().drop(columns=["baseline_pred", "horizon"]).sample(frac=1, random_state=0)
    frame = frame.assign(shop=frame.index % 20, step=frame.index // 20, high=frame.y_pred + 5)
    columns = {"series_id": "shop", "time": "step", "y_quantiles": {0.5: "y_pred", 0.9: "high"}}
    expected = (frame.y_true - frame.seasonal).abs().sum() / frame.y_true.sum()
    settings = {"columns": columns, "references": {"naive": "seasonal"}}
    assert collect_limits(frame, "wape <= naive", **settings) == pytest.approx([expected])
    with expect_error("missing_role"):
        evaluate(frame, "wql <= naive", **settings)


@pytest.mark.parametrize("noise", [0, 5])
def test_reference_with_runs_is_the_mean_over_its_runs(noise):
    frame = make_forecasts()
    runs = [frame.assign(seed=n, y_pred=frame.y_pred + n, seasonal=frame.seasonal + n * noise) for n in range(3)]
    expected = np.mean([metrics.mean_absolute_error(run.y_true, run.seasonal) for run in runs])
    settings = {"columns": {"run_id": "seed"}, "references": {"naive": "seasonal"}}
    assert collect_limits(pd.concat(runs), "mae <= naive * 0.1", **settings) == pytest.approx([expected / 10])


def test_reference_is_no_feature_and_is_not_required_of_a_baseline_source():
    frame = make_forecasts()
    baseline = frame.y_true, frame.pop("baseline_pred")
    checks = "mae <= naive anywhere", "mae does not regress"
    report = evaluate(frame, *checks, baseline=baseline, references={"naive": "seasonal"})
    assert report.passed
    assert report.result.checks[0].segment_count == 3


def test_reference_works_beside_a_stored_baseline(pytester):
    frame = make_scores().drop(columns="baseline_score")
    frame.to_csv(pytester.path / "rows.csv", index=False)
    checks = "checks: [f1 >= rule * 1.1, f1 does not regress, f1 >= baseline * 0.99]"
    pytester.makefile(
        ".yml", metrics=f"file: rows.csv\npositive: spam\nreferences: {{rule: rule}}\nkeep_predictions: true\n{checks}"
    )
    assert pytester.runpytest("--model-quality-update").ret == 0
    frame.assign(y_score=frame.old_score).to_csv(pytester.path / "rows.csv", index=False)
    pytester.runpytest("--model-quality", "--model-quality-report=report.json").assert_outcomes(failed=3)
    results = json.loads((pytester.path / "report.json").read_text())["models"][0]["checks"]
    is_spam = frame.y_true == "spam"
    assert results[0]["limit"] == pytest.approx(1.1 * metrics.f1_score(is_spam, frame.rule == "spam"))
    assert results[2]["limit"] == pytest.approx(0.99 * metrics.f1_score(is_spam, frame.y_score >= 0.5))


@pytest.mark.parametrize(
    ("check", "references", "code"),
    [
        ("f1 >= old", {}, "unknown_reference"),
        ("f1 >= old * 0", {"old": "rule"}, "invalid_factor"),
        ("f1 >= 0", {"Baseline": "rule"}, "reserved_reference_name"),
        ("f1 >= 0", {"rmse": "rule"}, "reserved_reference_name"),
        ("f1 >= 0", {"old model": "rule"}, "invalid_reference_name"),
        ("f1 >= 0", {"old": "rule", "OLD": "rule"}, "duplicate_key"),
        ("f1 >= 0", {"old": {"label": "rule"}}, "unknown_role"),
        ("f1 >= old", {"old": np.zeros(ROW_COUNT)}, "reference_is_not_a_column"),
        ("f1 >= old", {"old": "rules"}, "unknown_column"),
        ("f1 >= old", {"old": "y_score"}, "reference_column_has_role"),
        ("f1 >= old", {"old": "incomplete"}, "missing_values"),
        ("f1 >= old", {"old": ["old_score", "complement"]}, "score_shape_mismatch"),
        ("roc_auc >= old", {"old": "rule"}, "missing_role"),
    ],
)
def test_invalid_reference_is_an_error(check, references, code):
    frame = make_scores().assign(incomplete=lambda rows: rows.old_score.shift(), complement=0.5)
    with expect_error(code):
        evaluate(frame, check, references=references, positive="spam")


def test_undefined_reference_fails():
    data = {"y_true": [1, 2, 3], "y_pred": [1, 2, 4], "flat": [2, 2, 2]}
    (result,) = evaluate(data, "pearson >= flat", references={"flat": "flat"}).result.checks
    assert (result.status, result.reason_code) == ("failed", "undefined_limit")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("naive*0,9", Limit("naive", factor=0.9)),
        ("Baseline × 105%", Limit("baseline", factor=1.05)),
        ("naive - 5%", Limit("naive", -0.05, is_percent=True)),
        ("0.9 * naive", "mae <= naive * 0.9"),
        ("niave * 0.9", "mae <= naive * 0.9"),
        ("naive * 90", "mae <= naive * 90%"),
        ("naive / 2", None),
    ],
)
def test_limit_parses_or_is_corrected(text, expected):
    try:
        actual = parse_check(f"mae <= {text}", Path(), ["naive"]).limit
    except CheckSyntaxError as error:
        actual = error.correction
    assert actual == expected


@pytest.mark.parametrize(
    ("old", "new", "is_loosened"),
    [
        ("mae <= a * 0.9", "mae <= a * 0.95", True),
        ("mae <= a * 0.9", "mae <= a * 0.8", False),
        ("mae <= a * 0.9", "mae <= a", True),
        ("mae <= a * 0.9", "mae <= a - 10%", False),
        ("mae <= a * 0.9", "mae <= a - 1000", True),
        ("mae <= a * 0.9", "mae <= b * 0.9", True),
        ("mae <= baseline + 5%", "mae <= baseline * 1.05", False),
        ("f1 >= a * 1.1", "f1 >= a * 1.05", True),
        ("r2 >= a * 0.9", "r2 >= a * 0.95", True),  # Easier if the reference's value is negative.
        ("mae <= a", "mae <= a\nreferences: {a: z, b: y}", True),
        ("mae <= a", "mae <= a\nreferences: {a: x, b: z, c: w}", False),
        ("mae <= a anywhere", "mae <= a anywhere\nreferences: {a: x, b: y, c: store}", True),
    ],
)
def test_loosening(old, new, is_loosened):
    texts = (text if "references" in text else f"{text}\nreferences: {{a: x, b: y}}" for text in (old, new))
    configs = (parse_config(f"checks: {text}".encode(), Path("metrics.yml"), "metrics.yml") for text in texts)
    assert bool(compare_configs(*configs)) == is_loosened
