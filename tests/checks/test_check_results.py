"""The fields of a check's result other than its status."""

import numpy as np
import pytest

from pytest_modelquality import ModelQualityError, Predictions, evaluate

DATED_COLUMNS = {"y_true": [0] * 3, "y_pred": [1, 9, 2], "day": ["2026-01-31", "2026-01-31 10:00:00", "2026-02-01"]}


def run_check(data, check):
    return evaluate(data, check).result.checks[0]


@pytest.mark.parametrize(
    ("condition", "mae"),
    [("<= 2026-01-31", 5), ("= 2026-01-31", 5), ("> 2026-01-31", 2), ("!= 2026-01-31", 2), ("<= 2026-01-31 00:00", 1)],
)
def test_date_literal_matches_whole_day(condition, mae):
    assert run_check(DATED_COLUMNS, f"mae <= 1 where day {condition}").value == mae


@pytest.mark.parametrize(
    ("condition", "note_count"), [("day != 2025-01-31", 1), ("day != 2026-01-31", 0), ("y_pred != 0", 0)]
)
def test_filter_that_excludes_no_row_gets_note(condition, note_count):
    assert len(run_check(DATED_COLUMNS, f"mae <= 9 where {condition}").notes) == note_count


@pytest.mark.parametrize("threshold", [None, 0.5])
@pytest.mark.parametrize("positive", [0, 1])
def test_tied_score_columns_predict_first_class_unless_threshold_is_set(threshold, positive):
    predictions = Predictions([positive, 1 - positive], y_score=np.full((2, 2), 0.5))
    expected_recall = 1 if threshold is not None or positive == 0 else 0
    assert evaluate(predictions, positive=positive, threshold=threshold).metrics["recall"] == expected_recall


def test_misspelled_interface_gets_correction():
    with pytest.raises(ModelQualityError) as error:
        evaluate(([0], [0]), "f1_macro >= 0.5")
    assert error.value.parameters["correction"] == "f1(average=macro) >= 0.5"
    with pytest.raises(ModelQualityError, match=r"Predictions\(y_true, y_pred, sample_weight="):
        evaluate(([0], [0]), sample_weight=[1])


def test_report_fits_terminal_width(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    y = np.random.default_rng(0).lognormal(14, 0.4, 500)
    text = str(evaluate(Predictions(y, np.log(y), baseline_pred=y * 1.1), "mae <= 1"))
    assert max(map(len, text.splitlines())) <= 80


def test_small_segment_is_not_cause_of_global_regression():
    rng = np.random.default_rng(0)
    y, errors, is_small = rng.uniform(100, 300, 2000), rng.normal(0, 5, 2000), np.arange(2000) < 15
    data = Predictions(y, y + 1.3 * errors + 25 * is_small, baseline_pred=y + errors, features={"small": is_small})
    limit = evaluate(data).metrics["rmse"] * 0.99
    assert evaluate(data, "mae does not regress anywhere", f"rmse <= {limit}").to_dict()["causes"] == []


def test_segment_failure_neither_rules_out_segment_nor_calls_model_weak():
    rng = np.random.default_rng(0)
    y, shop = rng.uniform(100, 300, 500), np.arange(500) % 50
    y_pred = y + rng.normal(0, 5, 500)
    data = Predictions(y, y_pred, baseline_pred=y_pred, features={"shop": shop})
    observation = evaluate(data, "mae <= 5 per shop").to_dict()["observations"][0]
    assert ("No likely cause" in observation, "segment" in observation, "weak" in observation) == (True, False, False)


def test_threshold_that_selects_almost_every_row_is_not_cause():
    rng = np.random.default_rng(0)
    y = rng.random(1000) < 0.2
    score = np.clip(0.2 + 0.5 * y + rng.normal(0, 0.1, 1000), 0.01, 1)
    score[np.flatnonzero(y)[0]] = 0.05
    assert evaluate(Predictions(y, y_score=score), "recall >= 1").to_dict()["causes"] == []
