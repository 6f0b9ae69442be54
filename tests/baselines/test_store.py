"""Recording a baseline with its predictions, and comparing a later model with it."""

import errno
import hashlib
import io
import os
from copy import replace

import numpy as np
import pytest

from pytest_modelquality import ModelQualityError, Predictions
from pytest_modelquality.reasons import Reason
from pytest_modelquality.reporting.messages import format_reason
from tests.baselines.helpers import MODEL_ID

Y = [1.0, 2.0, 3.0, 4.0]
LABELS = ["a", "b", "b", "a"]
SCORES = np.array([0.2, 0.9, 0.4, 0.1])  # Of the class "b".
SCORE_LAYOUTS = {
    "vector": {"y_score": SCORES},
    "matrix": {"y_score": np.c_[1 - SCORES, SCORES]},
    "reversed": {"y_score": np.c_[SCORES, 1 - SCORES], "classes": ["b", "a"]},
}


@pytest.mark.parametrize("failing_call", [1, 2])
@pytest.mark.parametrize("exception", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_interrupted_write_preserves_old_baseline(project, monkeypatch, failing_call, exception):
    project.record_baseline((Y, [2, 3, 4, 5]))
    old_files, descriptors = project.read_files(), []

    def fail_fsync(descriptor):
        descriptors.append(descriptor)
        if len(descriptors) == failing_call:
            raise exception

    monkeypatch.setattr(os, "fsync", fail_fsync)
    with pytest.raises(ModelQualityError if isinstance(exception, OSError) else KeyboardInterrupt):
        project.record_baseline((Y, Y))
    assert old_files.items() <= project.read_files().items()
    assert not [name for name in project.read_files() if name.endswith(".tmp")]
    assert project.run_check((Y, Y), "mae does not regress").baseline == 1


def test_update_removes_old_predictions_and_keeps_other_files(project):
    project.record_baseline((Y, [2, 3, 4, 5]))
    (project.directory / "metrics.baseline/unrelated.npz").write_text("unrelated")
    project.record_baseline((Y, Y))
    assert len(project.read_files()) == 3
    project.record_baseline((Y, Y), keep_predictions=False)
    assert set(project.read_files()) == {"metrics.baseline.json", "unrelated.npz"}


def test_only_predictions_are_stored(project):
    project.record_baseline({"y_true": Y, "y_pred": [5, 6, 7, 8], "row_id": list("wxyz"), "secret": [9] * 4})
    (path,) = (project.directory / "metrics.baseline").iterdir()
    with np.load(path, allow_pickle=False) as arrays:
        assert {name: sorted(arrays[name]) for name in arrays} == {"pred": [5, 6, 7, 8]}


@pytest.mark.parametrize(
    "arrays", [{"pred": np.array([{}] * 4)}, {"pred": np.ones(3)}, {"pred": np.full(4, np.nan)}, {"other": np.ones(4)}]
)
def test_invalid_arrays_with_valid_checksum_are_rejected(project, arrays):
    project.record_baseline((Y, Y))
    np.savez(buffer := io.BytesIO(), **arrays)
    store = project.open_store()
    baseline = store.baselines[MODEL_ID]
    file_info = replace(baseline.predictions, sha256=hashlib.sha256(buffer.getvalue()).hexdigest())
    store.write({MODEL_ID: replace(baseline, predictions=file_info)}, {file_info.file_name: buffer.getvalue()})
    with pytest.raises(ModelQualityError, match=file_info.file_name) as error:
        project.run_check((Y, Y), "mae does not regress")
    assert error.value.code == "corrupt_prediction_file"


def test_duplicate_row_ids_are_rejected(project):
    with pytest.raises(ModelQualityError) as error:
        project.record_baseline({"y_true": Y, "y_pred": Y, "row_id": [7, 8, 7, 9]})
    parameters = error.value.parameters
    assert (error.value.code, parameters["invalid_count"], parameters["row_count"]) == ("duplicate_row_ids", 1, 4)


def test_infinite_stream_is_rejected_at_row_limit(project):
    batches = iter(lambda: (np.ones(400_000), np.ones(400_000)), None)
    with pytest.raises(ModelQualityError) as error:
        project.record_baseline(batches)
    assert error.value.code == "predictions_too_large"


@pytest.mark.parametrize("old_layout", SCORE_LAYOUTS)
@pytest.mark.parametrize("new_layout", SCORE_LAYOUTS)
def test_stored_scores_align_with_any_layout(project, old_layout, new_layout):
    project.record_baseline(Predictions(LABELS, **SCORE_LAYOUTS[old_layout]), positive="b")
    predictions = Predictions(LABELS, **SCORE_LAYOUTS[new_layout])
    for check, expected in (("brier does not regress", 0.105), ("recall does not regress", 0.5)):
        assert project.run_check(predictions, check, positive="b").baseline == pytest.approx(expected)


def test_class_predicted_only_by_baseline_is_added(project):
    project.record_baseline((list("abcc"), list("abcz")))
    assert project.run_check((list("abcc"), list("abcc")), "accuracy does not regress").baseline == 0.75


def test_changed_positive_class_fails_baseline_check(project):
    project.record_baseline((LABELS, list("abaa")), positive="b")
    result = project.run_check((LABELS, list("abaa")), "recall >= baseline", positive="a")
    assert (result.status, result.reason_code) == ("failed", "positive_class_changed")


def test_changed_positive_class_gets_note_without_baseline_check(project):
    project.record_baseline((LABELS, LABELS), positive="b")
    reason = Reason("positive_class_changed", {"old_label": "b", "new_label": "a", "revision": None})
    assert format_reason(reason) in project.evaluate_model((LABELS, LABELS), "f1 >= 0.5", positive="a").notes


@pytest.mark.parametrize(
    ("check", "reason_code"),
    [("roc_auc >= baseline", "metric_not_stored"), ("roc_auc does not regress", "predictions_not_stored")],
)
def test_score_metric_fails_against_baseline_without_scores(project, check, reason_code):
    project.record_baseline((LABELS, LABELS), positive="b")
    result = project.run_check(Predictions(LABELS, y_score=SCORES), check, positive="b")
    assert (result.status, result.reason_code) == ("failed", reason_code)


def test_supplied_baseline_takes_precedence_over_stored_baseline(project):
    project.record_baseline((Y, Y))
    columns = {"y_true": Y, "y_pred": [2, 3, 4, 5], "baseline_pred": [3, 4, 5, 6]}
    assert project.run_check(columns, "mae <= baseline").limit == 2
