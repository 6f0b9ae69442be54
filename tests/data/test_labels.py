"""Labels, scores, the order of classes and the positive one."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality import Predictions
from pytest_modelquality.data.label_encoding import LabelEncoding
from pytest_modelquality.data.label_resolution import resolve_labels
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.target import Task
from pytest_modelquality.data.validation import read_batch
from tests.data.helpers import expect_error, read_resolved_batch

TEXT_LABELS = ["ok", "fraud", "ok"]
MATRIX = [[0.9, 0.1], [0.2, 0.8]]


def read_classifier_batch(data, **settings):
    return read_resolved_batch(data, task="classification", **settings)


def format_labels(batch, class_indices):
    return [batch.target.classes.format_label(index) for index in class_indices]


@pytest.mark.parametrize(
    "values",
    [
        TEXT_LABELS,
        [[label] for label in TEXT_LABELS],
        np.array(TEXT_LABELS),
        np.array(TEXT_LABELS, "S"),
        pd.Series(TEXT_LABELS),
        pd.Categorical(TEXT_LABELS, ["ok", "unused", "fraud"]),
        pl.Series(TEXT_LABELS, dtype=pl.Categorical),
        pa.chunked_array([TEXT_LABELS[:1], TEXT_LABELS[1:]]),
    ],
    ids=lambda values: type(values).__name__,
)
def test_text_labels_are_encoded_from_any_container(values):
    assert read_batch((values, values), InputOptions()).target.task is Task.BINARY
    batch = read_classifier_batch((values, ["fraud", "fraud", "ok"]), positive="fraud")
    assert batch.target.classes == LabelEncoding(("fraud", "ok"), positive=0)
    assert (batch.y.tolist(), batch.candidate.pred.tolist()) == ([1, 0, 1], [0, 0, 1])


@pytest.mark.parametrize("values", [[1, 0], [True, False], [1.0, 0.0], np.uint8([1, 0]), pd.array([True, False])])
def test_booleans_and_integers_are_the_same_labels(values):
    batch = read_classifier_batch((values, [1, 1]))
    assert batch.target.classes == LabelEncoding((0, 1), positive=1)
    assert (batch.y.tolist(), batch.candidate.pred.tolist()) == ([1, 0], [1, 1])


@pytest.mark.parametrize(
    ("data", "options", "task"),
    [
        (([0, 1], [0, 1]), InputOptions(), "regression"),
        (([True, False], [1, 0]), InputOptions(), "classification"),
        (([0, 1], [0, 1]), InputOptions(positive="1"), "classification"),
        (Predictions([0, 1], y_score=[0, 1]), InputOptions(), "classification"),
    ],
)
def test_task_is_inferred_from_input(data, options, task):
    assert read_batch(data, options).target.task.family == task


@pytest.mark.parametrize(
    ("values", "literal", "positive"),
    [
        ([0, 1], None, "1"),
        ([-1, 1], None, "1"),
        ([False, True], None, "True"),
        ([0, 0], None, "1"),
        ([False, False], None, "True"),
        ([0, 1], "false", "0"),
        (["no", "yes"], "no", "no"),
        (["010", "10"], "010", "010"),
        (["ok", "ok"], "fraud", "fraud"),
        ([0, 1, 2], "2", "2"),
        ([0, 1, 2], None, None),
        ([2, 3], None, None),
        (["0", "1"], None, None),
    ],
)
def test_positive_class_is_resolved(values, literal, positive):
    classes = read_classifier_batch((values, values), positive=literal).target.classes
    assert (classes.positive if positive is None else classes.format_label(classes.positive)) == positive


@pytest.mark.parametrize(
    ("data", "settings", "expected_labels"),
    [
        (Predictions([0, 1, 1], y_score=[0.1, 0.5, 0.4]), {}, ["0", "1", "0"]),
        (Predictions([0, 1], y_score=[[0.1], [0.4]]), {"threshold": 0.3}, ["0", "1"]),
        (Predictions([0, 1], y_score=[-2, 3]), {"threshold": 0}, ["0", "1"]),
        (Predictions(TEXT_LABELS, y_score=[0.9, 0.6, 0.1]), {"positive": "fraud"}, ["fraud", "fraud", "ok"]),
        (Predictions([1, 1], y_score=[0.2, 0.9]), {}, ["not 1", "1"]),
        (Predictions([0, 1], [1, 1], y_score=[0.1, 0.9]), {}, ["1", "1"]),
        (Predictions(["spam", "ham"], y_score=MATRIX), {}, ["ham", "spam"]),
        (Predictions(["spam", "ham"], y_score=MATRIX, classes=np.array(["spam", "ham"])), {}, ["spam", "ham"]),
        (Predictions([0, 1], y_score=MATRIX), {"classes": ("1", "0")}, ["1", "0"]),
        (Predictions([0, 1], y_score=MATRIX, classes=[1.0, 0.0]), {"classes": ("1", "0")}, ["1", "0"]),
        (Predictions([True, False], y_score=MATRIX), {"classes": ("true", "false")}, ["True", "False"]),
        (Predictions([0, 1], y_score=MATRIX), {"threshold": 0.05}, ["1", "1"]),
        (Predictions([0, 2], y_score=[[0, 1, 0], [0, 0, 1]]), {}, ["1", "2"]),
        (Predictions([10, 9], y_score=pl.Series(MATRIX)), {}, ["9", "10"]),
    ],
)
def test_labels_are_derived_from_scores(data, settings, expected_labels):
    batch = read_classifier_batch(data, **settings)
    assert format_labels(batch, batch.candidate.pred) == expected_labels
    assert format_labels(batch, batch.y) == list(map(str, data.y_true))


def test_logits_without_threshold_give_no_labels():
    assert read_classifier_batch(Predictions([0, 1], y_score=[-2, 3])).candidate.pred is None


def test_baseline_shares_label_encoding():
    batch = read_classifier_batch(Predictions(["b", "a"], ["b", "b"], baseline_pred=["c", "a"]))
    assert format_labels(batch, batch.baseline.pred) == ["c", "a"]
    assert read_classifier_batch(Predictions([0, 1], [0, 1], baseline_score=[0.9, 0.1])).baseline.pred.tolist() == [
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("data", "settings", "code", "parameters"),
    [
        (
            ([1, 0, 1], ["1", "0", "1"]),
            {},
            "label_type_mismatch",
            {"sources": ("y_true", "y_pred"), "types": ("int", "str")},
        ),
        (([1, 0, "1"], [1, 0, 1]), {}, "mixed_label_types", {"row_indices": [2]}),
        (([0, 1, 1], [0.1, 0.6, 0.8]), {}, "fractional_labels", {"column": "y_pred"}),
        (([0, 1], MATRIX), {}, "multiple_columns", {"column": "y_pred"}),
        (([0.5, 1], [0, 1]), {}, "fractional_labels", {"column": "y_true"}),
        (([0, 1], [0, np.inf]), {}, "fractional_labels", {"values": ["inf"]}),
        (
            (TEXT_LABELS, ["ok", None, "ok"]),
            {},
            "missing_values",
            {"column": "y_pred", "invalid_count": 1, "row_count": 3},
        ),
        (
            (TEXT_LABELS, TEXT_LABELS),
            {"positive": "Fraud"},
            "unknown_class",
            {"label": "Fraud", "class_labels": ("fraud", "ok")},
        ),
        (([0, 0], [0, 0]), {"positive": "fraud"}, "unknown_class", {"label": "fraud"}),
        (Predictions(TEXT_LABELS, y_score=[0, 1, 0]), {}, "positive_class_required", {"classes": ("fraud", "ok")}),
        (Predictions([0, 1, 2], y_score=[0, 1, 0]), {}, "score_width_mismatch", {"score_width": 1, "class_count": 3}),
        (
            Predictions(["a", "b"], y_score=np.eye(3)[:2]),
            {},
            "score_width_mismatch",
            {"score_width": 3, "class_count": 2},
        ),
        (
            Predictions([0, 1], y_score=[[0, 1], [1, np.nan]]),
            {},
            "missing_values",
            {"column": "y_score", "row_indices": [1]},
        ),
        (
            Predictions([0, 1], y_score=MATRIX, baseline_score=[0, 1]),
            {},
            "score_shape_mismatch",
            {"baseline_shape": (2,)},
        ),
        (Predictions([0, 2], y_score=MATRIX, classes=[0, 1]), {}, "undeclared_labels", {"labels": [2]}),
        (Predictions([0, 1], y_score=MATRIX, classes=[0, 0]), {}, "duplicate_classes", {}),
        (Predictions([0, 0], y_score=MATRIX, classes=[0, None]), {}, "missing_values", {"column": "classes"}),
        (Predictions([0, 1], y_score=MATRIX, classes=[0, 1]), {"classes": ("1", "0")}, "conflicting_classes", {}),
        (([0, 1], [0, 1]), {"threshold": 0.3}, "threshold_without_scores", {}),
        (
            Predictions([0, 1], [0, 0], y_score=[0.1, 0.4]),
            {"threshold": 0.3},
            "threshold_label_mismatch",
            {"row_indices": [1]},
        ),
        (Predictions([0, 1, 2], y_score=np.eye(3)), {"threshold": 0.3}, "multiclass_threshold", {"class_count": 3}),
        ((np.arange(100_001), np.arange(100_001)), {}, "too_many_classes", {"limit": 100_000}),
    ],
)
def test_invalid_labels_and_scores_are_rejected(data, settings, code, parameters):
    with expect_error(code, **parameters):
        read_classifier_batch(data, **settings)


def test_scores_are_rejected_in_regression():
    with expect_error("scores_in_regression", role="y_score"):
        read_batch(Predictions([0, 1], y_score=[0, 1]), InputOptions(task="regression"))


def test_require_positive_raises_without_positive_class():
    with expect_error("positive_class_required", required_by="f1", class_labels=("fraud", "ok")):
        read_classifier_batch((TEXT_LABELS, TEXT_LABELS)).target.classes.require_positive("f1")


def test_positive_class_may_occur_in_a_later_batch():
    options = InputOptions(positive="c")
    batch = read_batch((["b", "a"], ["a", "a"]), options)
    assert resolve_labels(batch, options, is_complete=False).target.classes == LabelEncoding(("a", "b"))
    assert resolve_labels(batch, options, known_labels=LabelEncoding(("c",))).target.classes == LabelEncoding(
        ("a", "b", "c"), 2
    )
    with expect_error("label_type_mismatch", types=("int", "str")):
        resolve_labels(batch, options, known_labels=LabelEncoding((1,)))
