"""The targets and `classes` decide whether a task is binary, and which class is positive by default."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, recall_score
from sklearn.neighbors import KNeighborsClassifier

from pytest_modelquality import Predictions, evaluate
from pytest_modelquality.io.batching import MIN_BATCH_ROWS
from tests.data.helpers import INTERFACES, convert_frame, expect_error

FALSE_NEGATIVE_COUNTS = r"\b70 of (the )?100\b"  # The binary interpretation of recall reports them.


def make_frame(labels, role):
    """Return 900 negative rows and 100 positive ones, with recall 0.3 and one non-target label in `role`."""
    negative, positive, non_target = labels
    predicted = [negative] * 970 + [positive] * 30
    frame = pd.DataFrame({"y_true": [negative] * 900 + [positive] * 100, "y_pred": predicted})
    frame["baseline_pred"] = predicted
    frame.loc[400, role] = non_target
    return frame


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("role", ["y_pred", "baseline_pred"])
@pytest.mark.parametrize("labels", [(0, 1, -1), (-1, 1, 0), (0, 1, 2)])
def test_non_target_label_keeps_recall_binary(interface, role, labels, tmp_path):
    report = evaluate(convert_frame(make_frame(labels, role), interface, tmp_path), "recall >= 0.6")
    assert not report.passed
    assert report.metrics["recall"] == 0.3
    assert report.metrics["accuracy"] == (0.929 if role == "y_pred" else 0.93)
    assert re.search(FALSE_NEGATIVE_COUNTS, str(report))


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("role", ["y_pred", "baseline_pred"])
def test_non_target_text_label_still_requires_positive(interface, role, tmp_path):
    frame = make_frame(("ok", "spam", "error"), role)
    with expect_error("positive_class_required", classes=("ok", "spam")):
        evaluate(convert_frame(frame, interface, tmp_path), "recall >= 0.6")
    assert evaluate(convert_frame(frame, interface, tmp_path), positive="spam").metrics["recall"] == 0.3


@pytest.mark.parametrize("interface", ["pandas", "batches", "dask"])
@pytest.mark.parametrize("role", ["y_pred", "baseline_pred"])
@pytest.mark.parametrize("labels", [(0, 1, -1), ("ok", "fraud", "error")])
def test_non_target_label_with_score_vector(interface, role, labels, tmp_path):
    frame = make_frame(labels, role)
    frame["y_score"] = np.random.default_rng(0).uniform(0.1, 0.9, len(frame))
    checks = "recall >= 0.6", "log_loss <= 0.2", "roc_auc >= 0.9"
    report = evaluate(convert_frame(frame, interface, tmp_path), *checks, positive=labels[1])
    assert report.metrics["recall"] == 0.3
    assert report.metrics["log_loss"] == pytest.approx(log_loss(frame.y_true == labels[1], frame.y_score))
    assert re.search(FALSE_NEGATIVE_COUNTS, str(report))


@pytest.mark.parametrize(("last_target", "expected"), [(1, 2 / 3), (2, (1 + 0.5 + 1) / 3)])
def test_label_is_non_target_only_if_no_batch_has_it_as_target(last_target, expected):
    ones, zeros = np.ones(MIN_BATCH_ROWS, int), np.zeros(MIN_BATCH_ROWS, int)
    batches = [(ones, 2 * ones), (zeros, zeros), (ones, ones), (last_target * ones, last_target * ones)]
    assert evaluate(iter(batches), "recall >= 0.9").metrics["recall"] == pytest.approx(expected)


def test_swapped_labels_are_diagnosed_with_non_target_label():
    y_true = np.random.default_rng(0).integers(0, 2, 300)
    predictions = Predictions(y_true, [-1, *(1 - y_true[1:])], y_score=0.8 - 0.6 * y_true)
    clean_predictions = Predictions(y_true, 1 - y_true, y_score=0.8 - 0.6 * y_true)
    for data in (predictions, clean_predictions):
        assert [cause["kind"] for cause in evaluate(data, "recall >= 0.6").to_dict()["causes"]] == ["flipped"]


def test_declared_third_class_makes_the_task_multiclass():
    y_true, y_pred = [0, 0, 1, 1], [0, 2, 1, 1]
    expected = recall_score(y_true, y_pred, labels=[0, 1], average="macro")
    assert evaluate((y_true, y_pred), classes=[0, 1, 2]).metrics["recall"] == expected


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_non_target_label_does_not_raise_average_specificity(average):
    metrics = evaluate((list("aabbcc"), list("bbccax"))).metrics
    assert metrics[f"specificity(average={average})"] == pytest.approx((3 + 2 + 2) / 12)


@pytest.mark.parametrize("scores", ["None", "[0.2] * 970 + [0.8] * 30"])
@pytest.mark.parametrize(("recorded_label", "current_label"), [(-1, 0), (0, -1)])
def test_non_target_label_with_stored_baseline(pytester, recorded_label, current_label, scores):
    def write_model(label, true_positive_count):
        pytester.makeconftest(f"""
            import pytest
            from pytest_modelquality import Predictions

            @pytest.fixture
            def predictions():
                y_pred = [{label}] + [0] * {999 - true_positive_count} + [1] * {true_positive_count}
                return Predictions([0] * 900 + [1] * 100, y_pred, y_score={scores})
        """)

    config = "keep_predictions: true\nchecks:\n  - recall >= 0.6\n  - recall does not regress\n"
    pytester.makefile(".yml", metrics=config)
    write_model(recorded_label, 100)
    assert pytester.runpytest("--model-quality-update").ret == 0
    write_model(current_label, 30)
    result = pytester.runpytest("--model-quality")
    result.assert_outcomes(failed=2)
    assert re.search(FALSE_NEGATIVE_COUNTS, result.stdout.str())


@pytest.mark.parametrize("interface", INTERFACES)
def test_labels_one_and_two_require_positive(interface, tmp_path):
    frame = pd.DataFrame({"y_true": [1, 2, 2, 1], "y_score": [0.1, 0.8, 0.9, 0.3]})
    with expect_error("positive_class_required", classes=(1, 2)):
        evaluate(convert_frame(frame, interface, tmp_path), "roc_auc >= 0.9")
    assert evaluate(convert_frame(frame, interface, tmp_path), "roc_auc >= 0.9", positive=2).metrics["roc_auc"] == 1


def test_init_proposes_positive_for_labels_one_and_two(pytester):
    pytester.makeconftest("""
        import pytest

        @pytest.fixture
        def predictions():
            return {"y_true": [1, 2, 2, 1] * 10, "y_score": [0.1, 0.8, 0.9, 0.3] * 10}
    """)
    assert pytester.runpytest("--model-quality-init").ret == 0
    assert "\npositive: 2 " in (pytester.path / "metrics.yml").read_text()
    assert pytester.runpytest("--model-quality").ret == 0


def test_baseline_recorded_with_positive_one_matches_without_positive(pytester):
    pytester.makeconftest("""
        import pytest

        @pytest.fixture
        def predictions():
            return [1, 2, 2, 1] * 10, [1, 2, 2, 2] * 10
    """)
    config = "checks:\n  - accuracy >= baseline\n"
    pytester.makefile(".yml", metrics=f"positive: 1\n{config}")
    assert pytester.runpytest("--model-quality-update").ret == 0
    pytester.makefile(".yml", metrics=config)
    pytester.runpytest("--model-quality").assert_outcomes(passed=1)


def test_tied_probabilities_match_the_classifiers_predict():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(600, 2))
    y_true = (features[:, 0] + rng.normal(size=600) > 0.5).astype(int)
    model = KNeighborsClassifier(4).fit(features[:300], y_true[:300])
    scores = model.predict_proba(features[300:])
    predictions = Predictions(y_true[300:], y_score=scores)
    assert (scores[:, 1] == 0.5).any()
    assert evaluate(predictions).metrics["recall"] == recall_score(y_true[300:], model.predict(features[300:]))
    assert evaluate(predictions, threshold=0.5).metrics["recall"] == recall_score(y_true[300:], scores[:, 1] >= 0.5)
