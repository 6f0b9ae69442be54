"""Causes, sentences, tables and plots for several outputs and labels."""

import numpy as np
import pytest

from pytest_modelquality import Predictions, evaluate
from pytest_modelquality.results import CauseKind
from tests.outputs.matrices import OUTPUT_NAMES, generate_labels, generate_outputs

Y, PRED, BASELINE = generate_outputs(row_count=500)
LABELS, SCORE, BASELINE_SCORE = generate_labels(row_count=500)
LABEL_NAMES = ["comedy", "drama", "romance", "short"]


def evaluate_outputs(pred, check="mae does not regress"):
    return evaluate(Predictions(dict(zip(OUTPUT_NAMES, Y.T, strict=True)), pred, baseline_pred=BASELINE), check)


def evaluate_labels(score, *checks, y=LABELS):
    predictions = Predictions(y, y_score=score, baseline_score=BASELINE_SCORE, classes=LABEL_NAMES)
    return evaluate(predictions, *(checks or ["f1 does not regress"]), task="multilabel")


def replace_column(values, index, column):
    values = values.copy()
    values[:, index] = column
    return values


@pytest.mark.parametrize("check", ["mae does not regress", "r2 >= 0.85"])
@pytest.mark.parametrize(
    ("pred", "kind", "text"),
    [
        (PRED[:, [1, 0, 2]], CauseKind.OUTPUT_ORDER, "column height predicts age and column age predicts height"),
        (PRED[:, [1, 2, 0]], CauseKind.OUTPUT_ORDER, "column price predicts age"),
        (PRED * [1, 100, 1], CauseKind.UNITS, "where output = height, "),
        (PRED + np.array([2, 0, 0]), CauseKind.BIAS, "where output = age, "),
        (np.log(PRED), CauseKind.LOG, "where output = "),
        (np.roll(PRED, 1, axis=0), CauseKind.ROW_SHIFT, "where output = "),
        (replace_column(PRED, 0, 10), CauseKind.CONSTANT, "where output = age, "),
    ],
    ids=lambda value: value if isinstance(value, CauseKind) else "",
)
def test_cause_in_outputs(pred, kind, text, check):
    (cause,) = evaluate_outputs(pred, check).result.diagnosis.causes
    assert (cause.kind, text in cause.summary) == (kind, True)


@pytest.mark.parametrize("check", ["f1 does not regress", "roc_auc >= 0.86"])
@pytest.mark.parametrize(
    ("score", "kind", "text"),
    [
        (SCORE[:, [0, 3, 2, 1]], CauseKind.OUTPUT_ORDER, "column short predicts drama"),
        (replace_column(SCORE, 1, 1 - SCORE[:, 1]), CauseKind.FLIPPED, "where label = drama, "),
        (SCORE[np.random.default_rng(0).permutation(500)], CauseKind.SHUFFLED, "where label = "),
    ],
    ids=lambda value: value if isinstance(value, CauseKind) else "",
)
def test_cause_in_labels(score, kind, text, check):
    (cause,) = evaluate_labels(score, check).result.diagnosis.causes
    assert (cause.kind, text in cause.summary) == (kind, True)


def test_weaker_model_gets_no_cause():
    logits = np.log(SCORE / (1 - SCORE)) + np.random.default_rng(1).normal(0, 2, SCORE.shape)
    for report in (evaluate_outputs(Y + (PRED - Y) * 1.5), evaluate_labels(1 / (1 + np.exp(-logits * 0.6)))):
        assert (report.passed, report.result.diagnosis.causes) == (False, ())


def test_worst_outputs_are_ranked_by_what_the_check_measures():
    pred = Y + (BASELINE - Y) * [3, 1, 2]
    assert [row[0] for row in evaluate_outputs(pred).result.worst_rows.rows] == ["age", "price", "height"]
    assert [row[0] for row in evaluate_outputs(pred, "mae <= 1").result.worst_rows.rows] == ["price", "height", "age"]


def test_markdown_does_not_describe_a_label_of_few_rows(tmp_path):
    y = replace_column(LABELS, 2, np.arange(len(LABELS)) < 3)
    report = evaluate_labels(SCORE, "f1 >= 0.99", y=y)
    report.save(tmp_path / "report.md")
    assert "romance" in report.result.checks[0].interpretation
    assert "romance" not in (tmp_path / "report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("check", ["f1(average=micro) >= 0.5", "f1 does not regress"])
def test_html_plots_the_metric_by_label_once(check, tmp_path):
    evaluate_labels(SCORE, check).save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count(" by label</") == page.count("<figure") == 1
    assert all(name in page for name in LABEL_NAMES)


def test_messages_match_snapshot(assert_snapshot):
    averages = ("macro", "micro", "weighted", "samples", "worst")
    checks = [
        *(f"f1(average={average}) >= 0.99" for average in averages),
        "accuracy >= 0.9",
        "recall >= 1 where label = drama",
    ]
    results = [
        evaluate_labels(SCORE, *checks).result,
        evaluate_outputs(PRED[:, [1, 0, 2]]).result,
        evaluate_outputs(PRED * 1000, "wape <= 5%").result,
    ]
    lines = []
    for result in results:
        lines += [check.interpretation for check in result.checks]
        lines += [f"{cause.text} {cause.evidence} {cause.hint}" for cause in result.diagnosis.causes]
        lines += [*result.diagnosis.observations, result.worst_rows.title, " | ".join(result.worst_rows.header), ""]
    assert_snapshot("\n".join(lines))
