"""Score columns that are named after classes pair by name."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality import Predictions, evaluate
from pytest_modelquality.io.batching import MIN_BATCH_ROWS
from tests.data.helpers import INTERFACES, convert_frame, expect_error

CONTAINERS = [dict, pd.DataFrame, pl.DataFrame, pa.table, lambda columns: pl.DataFrame(columns).to_struct()]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["cat", "dog"], ["dog", "cat"]),
        (["cat", "cow"], ["p_cow", "p_cat"]),
        (["cat", "big dog"], ["P(Big_Dog)", "P(Cat)"]),
        (["cat", "dog"], ["dog_score", "cat_score"]),
        ([0, 1], ["proba_1", "proba_0"]),
        ([-1, 1], ["p_1", "p_-1"]),
        ([10, 11], ["class11", "class10"]),
        ([False, True], ["True", "False"]),
    ],
)
def test_columns_pair_by_name(container, labels, names):
    scores = container(dict(zip(names, [[0.9, 0.2], [0.1, 0.8]], strict=True)))
    assert evaluate(Predictions(labels, y_score=scores)).metrics["accuracy"] == 0


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("labels", [[1, 2, 10], ["cat", "dog", "owl"]])
def test_result_is_independent_of_column_order(interface, labels, tmp_path):
    rng = np.random.default_rng(0)
    codes = np.sort(rng.integers(0, 3, 200))
    frame = pd.DataFrame({"y_true": np.array(labels)[codes]})
    for prefix, signal in (("", 2), ("old_", 4)):
        votes = rng.integers(1, 5, (200, 3)) + signal * np.eye(3)[codes]  # With ties.
        frame[[f"{prefix}{label}" for label in labels]] = votes / votes.sum(axis=1, keepdims=True)
    checks = "accuracy >= 0.9", "log_loss does not regress", "roc_auc >= baseline"
    results = []
    for _ in range(3):
        columns = {
            role: [f"{prefix}{label}" for label in rng.permutation(labels)]
            for role, prefix in (("y_score", ""), ("baseline_score", "old_"))
        }
        report = evaluate(convert_frame(frame, interface, tmp_path), *checks, columns=columns)
        assert report.metrics["accuracy"] == np.mean(frame[list(map(str, labels))].to_numpy().argmax(axis=1) == codes)
        results.append(report.to_dict())
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("row_count", [2, MIN_BATCH_ROWS])
def test_batches_may_order_their_columns_differently(row_count):
    scores = pd.DataFrame({"dog": [0.9] * row_count, "cat": [0.1] * row_count})
    batches = [Predictions(["dog"] * row_count, y_score=scores[names]) for names in (["dog", "cat"], ["cat", "dog"])]
    assert evaluate(iter(batches)).metrics["accuracy"] == 1


def test_batches_with_different_column_names_are_rejected():
    batches = [Predictions(["a"], y_score={"a": [0.9], name: [0.1]}) for name in "bc"]
    with expect_error("score_name_mismatch") as raised:
        evaluate(iter(batches))
    assert "batch 2" in raised.value.summary


def test_names_supply_a_class_that_no_row_has():
    scores = {"p_owl": [0.7, 0.1], "p_dog": [0.1, 0.8], "p_cat": [0.2, 0.1]}
    assert evaluate(Predictions(["cat", "dog"], y_score=scores)).metrics["accuracy"] == 0.5


def test_conflict_resolve_labels_is_rejected():
    scores = {"dog": [0.9, 0.2], "cat": [0.1, 0.8]}
    with expect_error("score_order_conflict", columns=("dog", "cat"), classes=("cat", "dog")):
        evaluate(Predictions(["cat", "dog"], y_score=scores, classes=["cat", "dog"]))
    assert evaluate(Predictions(["cat", "dog"], y_score=scores, classes=["dog", "cat"])).metrics["accuracy"] == 0


def test_partly_matching_names_in_another_order_are_rejected():
    with expect_error("partial_score_names", role="y_score"):
        evaluate(Predictions(["cat", "dog"], y_score={"dog": [0.9, 0.2], "other": [0.1, 0.8]}))


@pytest.mark.parametrize(
    ("classes", "scores"),
    [
        ([1, 0], pd.DataFrame(np.eye(2))),
        ([1, 0], pl.DataFrame(np.eye(2))),
        ([0, 1], pd.DataFrame(np.eye(2), columns=["p1", "p2"])),
        (["dog", "cat"], pd.DataFrame(np.eye(2), columns=["left", "right"])),
    ],
)
def test_other_names_pair_by_position(classes, scores):
    assert evaluate(Predictions(classes, y_score=scores, classes=classes)).metrics["accuracy"] == 1
