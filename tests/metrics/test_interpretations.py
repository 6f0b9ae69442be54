"""The sentences that say what a metric's value means."""

import re

import numpy as np
import pytest

from pytest_modelquality.reporting.interpretations import Interpretation, classification, interpret_metric, regression
from pytest_modelquality.reporting.undefined_reasons import format_undefined_reason
from tests.metrics.examples import bind_metric, build_evaluator
from tests.metrics.references import CORE_METRICS, METRIC_KEYS

_Y = np.array([1.0, 2, 3, 5, 8, 13])
_SCORES = np.array([0.1, 0.7, 0.4, 0.9, 0.2, 0.6])
_BINARY, _MULTICLASS = np.array([0, 0, 1, 1, 0, 1]), np.array([0, 1, 2, 0, 1, 2])
REGRESSION_CASES = {
    "all zero": (0 * _Y, 0 * _Y),
    "zero targets": (0 * _Y, _Y),
    "zero predictions": (_Y, 0 * _Y),
    "negative": (-_Y, -_Y - 1),
    "mean of zero": (np.array([-1.0, 1, -2, 2, -3, 3]), _Y),
    "constant targets": (0 * _Y + 4, _Y),
    "constant predictions": (_Y, 0 * _Y + 4),
    "perfect": (_Y, _Y),
    "reversed": (_Y, _Y[::-1]),
    "offset": (_Y, _Y + 1e6),
    "one row": (_Y[:1], _Y[1:2]),
    "huge": (_Y * 1e300, _Y[::-1] * 1e300),
    "tiny": (_Y * 1e-300, _Y[::-1] * 1e-300),
    "tiny against huge": (_Y * 1e-300, _Y * 1e300),
    "tiny against a constant": (_Y * 1e-300, 0 * _Y + 1e7),
}
CLASSIFICATION_CASES = {
    "binary perfect": (_BINARY, _BINARY * 1.0),
    "binary always wrong": (_BINARY, 1.0 - _BINARY),
    "binary constant": (_BINARY, 0 * _SCORES),
    "only negatives": (0 * _BINARY, _SCORES),
    "only negatives, all correct": (0 * _BINARY, 0 * _SCORES),
    "only positives": (0 * _BINARY + 1, _SCORES),
    "classes perfect": (_MULTICLASS, np.eye(3)[_MULTICLASS]),
    "classes always wrong": (_MULTICLASS, np.eye(3)[(_MULTICLASS + 1) % 3]),
    "classes constant": (_MULTICLASS, np.full((6, 3), 1 / 3)),
    "classes missing": (0 * _MULTICLASS, np.eye(4)[_MULTICLASS]),
    "classes missing, all correct": (0 * _MULTICLASS, np.eye(4)[0 * _MULTICLASS]),
}


INVALID_TEXT = re.compile(r"(?i)\b(nan|inf|none\b(?! is))\b|-0\b(?!\.)|\b1 (rows|classes)|[{}]|Template")


@pytest.mark.parametrize(("task", "module"), [("regression", regression), ("classification", classification)])
def test_every_builtin_metric_has_an_interpreter(task, module):
    assert set(module.INTERPRETERS) == {metric.name for metric in CORE_METRICS if metric.task_family in (task, None)}


@pytest.mark.parametrize("weights", [None, [0.5, 2, 0, 1.25, 1, 3], [1e300] * 6, [1e-300] * 6])
@pytest.mark.parametrize("name", [*REGRESSION_CASES, *CLASSIFICATION_CASES])
def test_edge_cases_give_valid_text_and_report_every_quoted_label(name, weights):
    task, role = ("regression", "y_pred") if name in REGRESSION_CASES else ("classification", "y_score")
    y, output = (REGRESSION_CASES | CLASSIFICATION_CASES)[name]
    data = {"y_true": y, role: output} | ({"sample_weight": weights[: len(y)]} if weights else {})
    evaluator = build_evaluator(data, task)
    for metric in (bind_metric(key) for key in METRIC_KEYS[task] if 0 in y or "class=0" not in key):
        estimate, interpretation = evaluator.compute(metric), interpret_metric(evaluator, metric)
        if np.isnan(estimate.values[0]):
            assert interpretation == Interpretation()
            text = " ".join(format_undefined_reason(estimate.get_reason(0)))
        else:
            text = interpretation.text
            assert set(interpretation.class_labels) == set(re.findall(r'"(.*?)"', text)), metric.key
        assert len(text) > 10, metric.key
        assert not INVALID_TEXT.search(text), (metric.key, text)


@pytest.mark.parametrize(
    ("key", "expected_labels"),
    [
        ("accuracy", ("1",)),
        ("f1(average=macro)", ("2",)),
        ("fbeta(beta=2, class=0)", ("0",)),
        ("roc_auc(class=2)", ("2",)),
        ("roc_auc", ()),
        ("mcc", ()),  # Its text contains the numbers 0 and 1, which are also labels.
    ],
)
def test_class_labels_are_those_that_the_text_names(key, expected_labels):
    data = {"y_true": [0, 0, 1, 1, 1, 2], "y_score": np.eye(3)[[0, 0, 1, 1, 1, 1]]}
    assert interpret_metric(build_evaluator(data, "classification"), bind_metric(key)).class_labels == expected_labels
