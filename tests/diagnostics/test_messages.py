"""The text of causes, observations and error tables. Other tests assert on reason codes and values."""

import numpy as np
from scipy.special import softmax

from pytest_modelquality import Predictions, evaluate, metric
from tests.diagnostics import classification_examples, regression_examples
from tests.diagnostics.classification_examples import ANIMAL_LOGITS, ANIMAL_Y, SCORE
from tests.diagnostics.regression_examples import BASELINE_PRED, CHECK, PRED, REGION, Y, build_predictions


def iter_reports():
    @metric(better="lower")
    def total_error(y_true, y_pred):
        return float(np.abs(y_pred - y_true).sum())

    for _, pred, *_ in regression_examples.FAULTS:
        yield evaluate(build_predictions(pred), CHECK)
    for _, score, checks, *_ in classification_examples.FAULTS:
        yield evaluate(classification_examples.build_predictions(score), *checks, positive="fraud")
    for column_order in ([0, 2, 1, 3], [1, 2, 0, 3]):
        yield evaluate(
            Predictions(ANIMAL_Y, y_score=softmax(ANIMAL_LOGITS, axis=1)[:, column_order]), "accuracy >= 0.7"
        )
    segment_pred = np.where(REGION == "north", PRED / 100, PRED)
    yield evaluate(build_predictions(segment_pred, BASELINE_PRED), "mae does not regress")
    yield evaluate(build_predictions(segment_pred), f"{CHECK} where region = north")
    yield evaluate(build_predictions(PRED + 60_000 * (REGION == "north")), CHECK)
    yield evaluate((Y, PRED + 30_000), CHECK, "pearson >= 0.9999", "quantile_loss(q=0.99) <= 400")
    y, errors = np.random.default_rng(0).normal(0, [[50_000], [5000]], (2, 50_000))
    yield evaluate((y, y + errors + 30_000), CHECK, "total_error <= 100000")
    yield evaluate(classification_examples.build_predictions(SCORE), "f1 >= 0.9", positive="fraud")
    yield evaluate((Y[:4], PRED[:4]), "mae <= 1")


def test_messages_match_snapshot(assert_snapshot):
    lines, seen_hints = [], set()
    for report in iter_reports():
        diagnosis = report.result.diagnosis
        for cause in diagnosis.causes[:1]:
            lines += [f"{cause.kind}: {cause.text}", f"  {cause.evidence}"]
            if cause.hint not in seen_hints:
                lines.append(f"  {cause.hint}")
            seen_hints.add(cause.hint)
        lines += diagnosis.observations
    y = np.arange(70) % 7
    for predictions in ((y % 2, y % 3 % 2), (y, y.clip(0, 4))):
        result = evaluate(predictions, "accuracy >= 1").result
        for table in (result.worst_rows, result.confusion_matrix):
            lines += [" | ".join(row) for row in ((table.title,), table.header, table.rows[0])]
    assert_snapshot("\n".join(lines) + "\n")
