"""A model whose loss fell by more than half gets a note about target leakage."""

import numpy as np
import pytest

from pytest_modelquality import evaluate, metric

ROW_INDICES = np.arange(1000)
Y = 10.0 * ROW_INDICES
ERRORS = np.resize([3.0, -1.0], 1000)


def has_leakage_note(source, checks):
    return any("leaked" in note for note in evaluate(source, checks).result.notes)


def make_columns(error_factor):
    return {"y_true": Y, "y_pred": Y + error_factor * ERRORS, "baseline_pred": Y + ERRORS}


@pytest.mark.parametrize("convert", [dict, lambda columns: iter([columns])], ids=["memory", "stream"])
@pytest.mark.parametrize("check", ["mae does not regress", "r2 does not regress", "rmse <= baseline"])
@pytest.mark.parametrize(("error_factor", "expected"), [(0.51, False), (0.49, True), (0, True)])
def test_note_needs_loss_below_half(convert, check, error_factor, expected):
    assert has_leakage_note(convert(make_columns(error_factor)), [check]) == expected


def test_note_appears_beside_failed_check():
    assert has_leakage_note(make_columns(0.4), ["mae does not regress", "mae <= 0.1"])


def test_smaller_bias_gets_no_note():
    assert not has_leakage_note(make_columns(1) | {"y_pred": Y + ERRORS - 1}, ["bias does not regress"])


@pytest.mark.parametrize("name", ["accuracy", "hit_rate"])
@pytest.mark.parametrize(("baseline_error_count", "error_count", "expected"), [(100, 40, True), (3, 1, False)])
def test_note_on_score_needs_gain_beyond_noise(name, baseline_error_count, error_count, expected):
    @metric(better="higher")
    def hit_rate(y_true, y_pred):
        return np.mean(y_true == y_pred)

    y = ROW_INDICES % 2
    columns = {
        "y_true": y,
        "y_pred": y ^ (error_count > ROW_INDICES),
        "baseline_pred": y ^ (baseline_error_count > ROW_INDICES),
    }
    assert has_leakage_note(columns, [f"{name} does not regress"]) == expected


def test_note_compares_shared_rows_when_rows_changed():
    baseline = {"row_id": ROW_INDICES[:900], "y_true": Y[:900], "y_pred": (Y + ERRORS)[:900]}
    columns = {"row_id": ROW_INDICES, "y_true": Y, "y_pred": Y + 0.4 * ERRORS}
    notes = evaluate(columns, "mae does not regress", baseline=baseline, min_overlap="80%").result.notes
    assert any("mae 0.8, from 2" in note and "leaked" in note for note in notes)
