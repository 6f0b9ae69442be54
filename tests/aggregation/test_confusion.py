"""Classifiers with many classes."""

import tracemalloc

import numpy as np
import pytest

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from pytest_modelquality.reasons import Reason
from tests.metrics.examples import bind_metric, build_evaluator


def test_memory_is_proportional_to_score_matrix():
    rng, row_count, class_count = np.random.default_rng(0), 6000, 1000
    y, score = np.arange(row_count) % class_count, rng.random((row_count, class_count))
    score[np.arange(row_count), y] += 0.5
    score /= score.sum(axis=1, keepdims=True)
    tracemalloc.start()
    try:
        report = evaluate(Predictions(y, y_score=score), "f1 >= dummy", "log_loss <= dummy", "ece <= 1").to_dict()
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert report["metrics"]["accuracy"]["value"] == pytest.approx(np.mean(score.argmax(axis=1) == y))
    assert peak_bytes < 2 * score.nbytes


def test_too_many_class_counts_raise():
    labels = np.arange(8000)
    with pytest.raises(ModelQualityError) as caught:
        evaluate((labels, labels), "accuracy >= 0.5 per y_true")
    assert caught.value.code == "too_many_class_counts"
    assert (caught.value.parameters["segment_count"], caught.value.parameters["class_count"]) == (8000, 8000)


def test_macro_averages_with_only_predicted_or_only_true_classes():
    metrics = evaluate((list("aabb"), list("acbb"))).metrics  # Two true classes: the default average is binary.
    assert metrics["recall(average=macro)"] == metrics["balanced_accuracy"] == pytest.approx((1 / 2 + 1) / 2)
    assert metrics["precision(average=macro)"] == pytest.approx((1 + 1 + 0) / 3)
    assert metrics["f1(average=macro)"] == pytest.approx((2 / 3 + 1 + 0) / 3)
    evaluator = build_evaluator({"y_true": list("abc"), "y_pred": list("abb")}, "classification")
    estimate = evaluator.compute(bind_metric("precision"))
    assert np.isnan(estimate.values[0])
    assert estimate.get_reason(0) == Reason("class_never_predicted", {"class_label": "c"})


def test_macro_auc_excludes_class_without_rows():
    score = [[0.6, 0.1, 0.3], [0.2, 0.7, 0.1], [0.7, 0.2, 0.1]]
    assert evaluate(Predictions([0, 1, 1], y_score=score)).metrics["roc_auc"] == (0.5 + 1) / 2
