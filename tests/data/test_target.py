"""The typed target, and the interpretation of scores."""

import numpy as np
import pytest
from scipy.special import softmax

from pytest_modelquality import Predictions
from pytest_modelquality.data.scores import are_probabilities, find_non_probability_rows, get_class_score
from pytest_modelquality.data.target import ScoreLayout, TargetSpec, Task
from tests.data.helpers import read_resolved_batch


@pytest.mark.parametrize(
    ("data", "task", "score_layout", "class_count"),
    [
        (([0.5, 1], [1, 2]), Task.REGRESSION, ScoreLayout.NONE, 0),
        ((["a", "a"], ["a", "a"]), Task.BINARY, ScoreLayout.NONE, 1),
        ((["a", "b"], ["a", "other"]), Task.BINARY, ScoreLayout.NONE, 3),
        (Predictions([0, 1], y_score=[0.1, 0.9]), Task.BINARY, ScoreLayout.VECTOR, 2),
        (Predictions([0, 1], [0, 1], baseline_score=np.eye(2)), Task.BINARY, ScoreLayout.MATRIX, 2),
        (Predictions([0, 1], y_score=np.eye(3)[:2]), Task.MULTICLASS, ScoreLayout.MATRIX, 3),
    ],
)
def test_target_describes_the_input(data, task, score_layout, class_count):
    target = read_resolved_batch(data).target
    assert (target.task, target.score_layout, target.class_count) == (task, score_layout, class_count)
    assert target.has_two_labels == (class_count == 2)


def test_task_families_are_the_serialized_names():
    assert [task.family for task in Task] == ["regression", "classification", "classification", "ranking"]


def test_regression_target_has_no_classes():
    with pytest.raises(TypeError):
        _ = TargetSpec().classes


@pytest.mark.parametrize(("positive", "expected"), [(None, 1), ("a", 0), ("b", 1)])
def test_positive_index_defaults_to_second_class(positive, expected):
    assert read_resolved_batch((["a", "b"], ["a", "b"]), positive=positive).target.positive_index == expected


@pytest.mark.parametrize(
    ("score", "expected_mask"),
    [
        ([0, 0.5, 1], [False, False, False]),
        ([-0.01, 0.5, 1.01], [True, False, True]),
        ([[0.33, 0.33, 0.33], [0.34, 0.34, 0.34], [1 + 1e-15, 0, 0]], [False, False, False]),
        ([[0.5, 0.47], [1.5, -0.5], [0.5, 0.5]], [True, True, False]),
    ],
)
def test_non_probability_rows_are_found(score, expected_mask):
    assert find_non_probability_rows(np.array(score)).tolist() == expected_mask
    assert are_probabilities(np.array(score)) == (not any(expected_mask))


@pytest.mark.parametrize("class_index", [0, 1])
def test_class_score_ranks_rows_equally_in_every_layout(class_index):
    logits = np.random.default_rng(0).normal(size=(50, 2))
    probabilities = softmax(logits, axis=1)
    expected_order = np.argsort(probabilities[:, class_index]).tolist()
    for score, positive_index in (
        (logits, None),
        (probabilities, None),
        (probabilities[:, 0], 0),
        (probabilities[:, 1], 1),
    ):
        assert np.argsort(get_class_score(score, class_index, positive_index)).tolist() == expected_order
