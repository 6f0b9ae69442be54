"""What a diagnosis says without a cause, and patterns that must not mislead the detectors."""

import numpy as np
import pytest
from scipy.special import expit

from pytest_modelquality import Predictions

RNG = np.random.default_rng(0)
Y = RNG.normal(100, 20, 1000)
PRED = Y + RNG.normal(0, 4, 1000)
NOISE = RNG.normal(size=1000)
DATES = np.datetime64("2026-01-01") + RNG.integers(365, size=1000).astype("timedelta64[D]")


def list_codes(findings):
    assert findings.causes == ()
    return [observation.code for observation in findings.observations]


@pytest.mark.parametrize("baseline_pred", [None, PRED])
def test_large_shift_is_observed_and_not_ruled_out(diagnose, baseline_pred):
    pred = PRED + 12 + 25 * NOISE
    findings = diagnose(Predictions(Y, pred, baseline_pred=baseline_pred), "mae <= 4")
    assert list_codes(findings) == ["no_single_cause", "shifted_mean"]
    verdict, shift = findings.observations
    assert "bias" not in verdict.parameters["ruled_out"]
    assert shift.parameters["offset"] == pytest.approx(np.mean(pred - (Y if baseline_pred is None else PRED)))


def test_shifted_class_rate_is_observed(diagnose):
    baseline_pred, pred = np.digitize(PRED, [85, 115]), np.digitize(PRED + 25 * NOISE, [85, 140])
    findings = diagnose(
        Predictions(np.digitize(Y, [85, 115]), pred, baseline_pred=baseline_pred),
        "accuracy >= 0.8",
        task="classification",
    )
    assert list_codes(findings) == ["no_single_cause", "shifted_class_rate"]
    assert findings.observations[1].parameters["rate"] == pytest.approx(np.mean(pred == 2))


@pytest.mark.parametrize("has_baseline", [False, True])
@pytest.mark.parametrize("errors", [10, 12 * NOISE])
def test_fault_in_range_of_dates_is_never_no_pattern(diagnose, errors, has_baseline):
    row_mask = np.isin(DATES, np.arange("2026-03-01", "2026-05-01", dtype="datetime64[D]"))
    baseline_pred = PRED if has_baseline else None
    predictions = Predictions(Y, PRED + errors * row_mask, baseline_pred=baseline_pred, features={"day": DATES})
    findings = diagnose(predictions, "mae <= 3.5")
    if has_baseline:
        conditions = findings.causes[0].segment
    else:
        assert list_codes(findings) == ["no_single_cause", "concentrated_errors"]
        conditions = findings.observations[1].parameters["conditions"]
    assert [condition.column for condition in conditions] == ["day", "day"]


def test_pattern_whose_repair_leaves_most_of_loss_is_observation(diagnose):
    # Without the offset, the MAE falls from about 9.3 to 6.4: a third of the way to the limit.
    findings = diagnose((Y, Y + 8 * NOISE + 8), "mae <= 1")
    assert list_codes(findings) == ["no_single_cause", "partial_cause"]


def test_offset_is_detected_in_duplicated_rows(diagnose):
    findings = diagnose((Y[:200].repeat(50), PRED[:200].repeat(50) + 30), "mae <= 4")
    assert findings.causes[0].pattern.parameters["offset"] == pytest.approx(np.mean(PRED[:200] - Y[:200]) + 30)


@pytest.mark.parametrize(("class_count", "row_count"), [(100, 2000), (50, 5000)])
def test_uninformative_classes_are_no_permutation(diagnose, class_count, row_count):
    rng, learned_count = np.random.default_rng(0), class_count // 5
    y = rng.integers(class_count, size=row_count)
    pred = np.where(y < learned_count, y, rng.integers(learned_count, class_count, row_count))
    assert diagnose((y, pred), f"accuracy >= {np.mean(y == pred) + 0.03}", task="classification").causes == ()


@pytest.mark.parametrize("kind", ["flipped", "threshold"])
def test_stray_label_does_not_hide_binary_cause(diagnose, kind):
    score = expit((PRED - 110) / 3)
    labels = np.where(score < 0.5 if kind == "flipped" else score > 0.999, "fraud", "ok")
    pred = np.where(np.arange(1000) % 100, labels, "unknown")
    predictions = Predictions(np.where(Y > 110, "fraud", "ok"), pred, y_score=score)
    assert [cause.kind for cause in diagnose(predictions, "f1 >= 0.8", positive="fraud").causes] == [kind]
