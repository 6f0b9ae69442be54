"""Baselines, `does not regress` and the initial config, through pytest runs where they are stored."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from tests.outputs.matrices import OUTPUT_NAMES, generate_labels, generate_outputs

CONFTEST = """
import pandas as pd, pytest
from pytest_modelquality import Predictions

@pytest.fixture(scope="session")
def predictions():
    return Predictions(**pd.read_pickle("roles.pickle"))
"""


@pytest.fixture
def run_project(pytester):
    pytester.makeconftest(CONFTEST)

    def run_pytest(option, **roles):
        """Return the exit code and the model's entry in the JSON report."""
        pd.to_pickle(roles, "roles.pickle")
        exit_code = pytester.runpytest(option, "--model-quality-report=report.json").ret
        return exit_code, json.loads(Path("report.json").read_text(encoding="utf-8"))["models"][0]

    return run_pytest


def to_frame(values):
    return pd.DataFrame(values, columns=OUTPUT_NAMES)


def list_failed_segments(check):
    return [item.label for item in check.failed_segments.items if item.label]


@pytest.mark.parametrize("scope", ["", " per group", " anywhere", " where group = 1"])
def test_regression_of_a_small_output_fails(scope):
    y, pred, baseline = generate_outputs(row_count=2000)
    roles = {"baseline_pred": baseline, "features": {"group": np.arange(len(y)) % 2}}
    assert evaluate(Predictions(y, pred, **roles), f"mae does not regress{scope}").passed
    pred = y + (baseline - y) * [1.4, 1, 1]
    (check,) = evaluate(Predictions(to_frame(y), pred, **roles), f"mae does not regress{scope}").result.checks
    assert (check.status, list_failed_segments(check)) == ("failed", ["output = age"])


@pytest.mark.parametrize("metric", ["f1(average=micro)", "f1(average=samples)", "roc_auc", "hamming_loss"])
def test_regression_of_one_label_fails(metric):
    y, _, baseline = generate_labels(label_count=30)
    score = baseline.copy()
    score[:, 20] = score[::-1, 20]
    predictions = Predictions(y, y_score=score, baseline_score=baseline)
    (check,) = evaluate(predictions, f"{metric} does not regress by more than 10%", task="multilabel").result.checks
    assert (check.status, list_failed_segments(check)) == ("failed", ["label = 20"])


def test_accurate_label_is_judged_on_its_own_loss():
    y, _, score = generate_labels(row_count=2000)
    baseline = score > 0.5
    baseline[10:, 3] = y[10:, 3]
    pred = baseline.copy()
    pred[10:60, 3] ^= True
    report = evaluate(Predictions(y, pred, baseline_pred=baseline), "f1 does not regress", task="multilabel")
    assert list_failed_segments(report.result.checks[0]) == ["label = 3"]


def test_label_without_positives_does_not_fail():
    y, score, _ = generate_labels()
    y[:, 0] = 0
    assert evaluate(
        Predictions(y, y_score=score, baseline_score=score), "recall does not regress", task="multilabel"
    ).passed


def test_paired_tests_equal_the_classical_ones():
    y, pred, baseline = generate_outputs()
    pred = y + (pred - y) * 1.2
    (check,) = evaluate(Predictions(y, pred, baseline_pred=baseline), "mae does not regress").result.checks
    row_errors = [np.abs(values - y).mean(axis=1) for values in (pred, baseline)]
    assert check.change.p_value == pytest.approx(stats.ttest_rel(*row_errors, alternative="greater").pvalue, rel=1e-4)

    y, score, baseline = generate_labels()
    pred, baseline = score > 0.7, baseline > 0.5
    (check,) = evaluate(
        Predictions(y, pred, baseline_pred=baseline), "accuracy does not regress", task="multilabel"
    ).result.checks
    losses = (baseline == y).all(axis=1).astype(int) - (pred == y).all(axis=1)
    assert check.change.p_value == pytest.approx(stats.norm.sf(losses.sum() / np.sqrt(np.abs(losses).sum())), rel=1e-4)


@pytest.mark.parametrize("scope", ["per group", "per group where output != 1"])
def test_small_segments_are_pooled(scope):
    y, _, baseline = generate_outputs(row_count=2000)
    group = np.minimum(np.arange(len(y)) // 2, 15)
    pred = y + (baseline - y) * np.where(group < 15, 4, 1)[:, None]
    predictions = Predictions(y, pred, baseline_pred=baseline, features={"group": group})
    (check,) = evaluate(predictions, f"mae does not regress {scope}").result.checks
    assert [(item.label, item.row_count) for item in check.failed_segments.items] == [
        ("15 small segments of group, pooled", 30)
    ]


def test_small_segments_are_pooled_over_runs():
    y, _, baseline = generate_outputs(row_count=2000)
    group = np.minimum(np.arange(len(y)) // 2, 15)
    pred = y + (baseline - y) * np.where(group < 15, 4, 1)[:, None]
    runs = (Predictions(y, pred, baseline_pred=baseline, features={"group": group}, run_id=run) for run in range(2))
    (check,) = evaluate(runs, "mae does not regress per group, output").result.checks
    assert [item.row_count for item in check.failed_segments.items] == [30]


def test_value_is_the_mean_over_runs():
    y, first, second = generate_outputs()
    runs = (Predictions(y, pred, baseline_pred=(first + y) / 2, run_id=run) for run, pred in enumerate((first, second)))
    result = evaluate(runs, "mae does not regress").result
    assert (result.row_count, result.run_count, result.checks[0].status) == (300, 2, "failed")
    assert result.checks[0].value == pytest.approx(np.abs([first - y, second - y]).mean())
    assert result.worst_rows.title == "Worst outputs"


def test_other_predictions_pair_by_id_and_name():
    y, pred, baseline = generate_outputs()
    ids = np.arange(len(y))
    other = Predictions(to_frame(y[::-1]).iloc[:, ::-1], to_frame(baseline[::-1]), row_id=ids[::-1])
    report = evaluate(Predictions(to_frame(y), pred, row_id=ids), "mae <= baseline", baseline=other)
    assert report.result.checks[0].baseline == pytest.approx(np.abs(baseline - y).mean())
    with pytest.raises(ModelQualityError, match="only the baseline has age"):
        evaluate(Predictions(y, pred, row_id=ids), "mae <= baseline", baseline=other)


def test_rows_pair_after_rounding_and_not_after_a_change():
    y = np.random.default_rng(0).normal(size=(200, 60))
    rounded = np.vectorize(lambda value: float(f"{value:.12g}"))(y)
    rounded[0, :2], rounded[1, 5], rounded[2, 7] = y[0, 1::-1], -y[1, 5], y[2, 7] * (1 + 1e-6)
    model, other = (Predictions(targets, y + 1, row_id=np.arange(200)) for targets in (y, rounded))
    assert evaluate(model, "mae <= baseline", baseline=other, min_overlap="80%").result.row_overlap.shared_count == 197


def test_stored_outputs(run_project):
    Path("metrics.yml").write_text("keep_predictions: true\nmin_overlap: 80%\nchecks: [mae does not regress]\n")
    y, pred, _ = generate_outputs()
    ids = np.arange(len(y))
    assert run_project("--model-quality-update", y_true=to_frame(y), y_pred=pred, row_id=ids)[0] == 0

    reordered = to_frame(y[::-1]).iloc[:, ::-1].map(lambda value: float(f"{value:.12g}"))
    exit_code, model = run_project("--model-quality", y_true=reordered, y_pred=to_frame(pred[::-1]), row_id=ids[::-1])
    assert (exit_code, model["checks"][0]["baseline"]) == (0, pytest.approx(np.abs(pred - y).mean()))

    changed = y.copy()
    changed[:10, 0] += 1
    exit_code, model = run_project("--model-quality", y_true=to_frame(changed), y_pred=pred, row_id=ids)
    assert (exit_code, model["row_overlap"]["shared"]) == (0, 290)
    assert run_project("--model-quality", y_true=to_frame(y), y_pred=y + (pred - y) * [2, 1, 1], row_id=ids)[0] == 1
    assert run_project("--model-quality", y_true=to_frame(y).iloc[:, 1:], y_pred=y[:, 1:], row_id=ids)[0] == 1


def test_stored_labels(run_project):
    Path("metrics.yml").write_text(
        "task: multilabel\nkeep_predictions: true\nchecks: [f1 does not regress, roc_auc does not regress]\n"
    )
    y, score, _ = generate_labels()
    assert run_project("--model-quality-update", y_true=y, y_score=score)[0] == 0
    assert run_project("--model-quality", y_true=y.astype(bool), y_score=score)[0] == 0
    exit_code, model = run_project("--model-quality", y_true=y, y_score=score[:, [1, 0, 2, 3]])
    assert (exit_code, [check["status"] for check in model["checks"]]) == (1, ["failed", "failed"])
    y[5, 2] ^= 1
    exit_code, model = run_project("--model-quality", y_true=y, y_score=score)
    assert (exit_code, model["checks"][0]["baseline"]) == (1, None)


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_initial_config_passes_and_catches_one_bad_column(run_project, task):
    y, output, _ = generate_outputs() if task == "regression" else generate_labels()
    role = "y_pred" if task == "regression" else "y_score"
    assert run_project("--model-quality-init", y_true=y, **{role: output})[0] == 0
    exit_code, model = run_project("--model-quality", y_true=y, **{role: output})
    assert (exit_code, model["task"], len(model["checks"])) == (0, task, 3)
    output[:, 0] = output[::-1, 0]
    assert run_project("--model-quality", y_true=y, **{role: output})[0] == 1
