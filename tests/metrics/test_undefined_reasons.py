"""The reason that each undefined value reports."""

import numpy as np
import pytest

from pytest_modelquality.reasons import Reason
from pytest_modelquality.reporting.undefined_reasons import format_undefined_reason
from tests.metrics.examples import bind_metric, build_evaluator


def get_reason(key, data):
    metric = bind_metric(key)
    estimate = build_evaluator(data, metric.definition.task_family).compute(metric)
    assert np.isnan(estimate.values[0])
    return estimate.get_reason(0)


@pytest.mark.parametrize(
    ("key", "y_true", "output", "code", "parameters"),
    [
        ("mape", [1, 0], [1, 1], "zero_target", {"row_count": 1, "examples": ((1, 0),)}),
        ("wape", [0, 0], [1, 1], "all_targets_zero", {}),
        ("rmsle", [1, 2], [-3, 1], "log_error_domain", {"row_count": 1, "examples": ((0, -3),)}),
        ("poisson_deviance", [1, -2], [0, 1], "poisson_domain", {"row_count": 2, "examples": ((0, 0), (1, -2))}),
        ("gamma_deviance", [1, 0], [1, 1], "gamma_domain", {"row_count": 1, "examples": ((1, 0),)}),
        ("mse", [0, 0], [1e300, 1e300], "overflow", {}),
        ("r2", [1, 1], [1, 2], "constant_column", {"role": "y_true"}),
        ("pearson", [1, 2], [1, 1], "constant_column", {"role": "y_pred"}),
        ("spearman", [1, 1], [1, 1], "constant_column", {"role": "y_true"}),
        ("spearman", [1, 2], [1, 1], "constant_column", {"role": "y_pred"}),
        ("kendall", [1, 2], [1, 1], "constant_column", {"role": "y_pred"}),
        ("precision", [0, 1], [0, 0], "class_never_predicted", {"class_label": "1"}),
        ("recall", [0, 0], [0, 1], "class_absent", {"class_label": "1"}),
        ("specificity", [1, 1], [0, 1], "no_other_class", {"class_label": "1"}),
        ("specificity(average=micro)", [1, 1], [1, 1], "single_true_class", {}),
        ("f1", [0, 0], [0, 0], "class_absent_and_never_predicted", {"class_label": "1"}),
        ("mcc", [0, 1], [1, 1], "single_true_or_predicted_class", {}),
        ("cohen_kappa", [1, 1], [1, 1], "single_true_and_predicted_class", {}),
        ("roc_auc", [0, 0], [0.2, 0.7], "class_absent", {"class_label": "1"}),
        ("average_precision", [1, 1], [0.2, 0.7], "no_other_class", {"class_label": "1"}),
        ("top_k_accuracy", [0, 1], [0.2, 0.7], "too_few_score_columns", {"k": 2}),
        ("log_loss", [0, 1], [0.2, 1.5], "not_probabilities", {"row_count": 1, "examples": ((1, 1.5),)}),
        ("ece", [0, 1], [0.2, 1.5], "not_probabilities", {"row_count": 1, "examples": ((1, 1.5),)}),
    ],
)
def test_undefined_value_has_a_reason_that_can_be_formatted(key, y_true, output, code, parameters):
    [role] = bind_metric(key).definition.required_roles
    reason = get_reason(key, {"y_true": y_true, role: output})
    assert reason == Reason(code, parameters)
    assert bool(format_undefined_reason(reason).details) == ("examples" in parameters)


def test_kendall_is_undefined_with_weights():
    reason = get_reason("kendall", {"y_true": [1, 2], "y_pred": [1, 2], "sample_weight": [1, 2]})
    assert reason == Reason("no_weighted_form")
