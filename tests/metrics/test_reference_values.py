"""Every built-in metric against scikit-learn, SciPy or exact arithmetic."""

import numpy as np
import pytest
from scipy import stats

from pytest_modelquality import evaluate
from tests.metrics.examples import (
    EXAMPLE_NAMES,
    REGRESSION_EXAMPLES,
    WEIGHT_KINDS,
    approx,
    compute_values,
    get_task_family,
    make_example,
    take_rows,
)
from tests.metrics.references import (
    CORE_METRICS,
    METRIC_KEYS,
    SCIKIT_LEARN_REGRESSION,
    compute_classification_references,
    compute_exact_values,
    get_test_family,
)


@pytest.mark.parametrize("metric", CORE_METRICS, ids=lambda metric: metric.name)
def test_every_metric_and_parameter_has_a_reference(metric):
    keys = [key for key in METRIC_KEYS[get_test_family(metric)] if key.partition("(")[0] == metric.name]
    assert keys
    assert [name for name in metric.parameters if not any(f"{name}=" in key for key in keys)] == []


@pytest.mark.parametrize("weights", WEIGHT_KINDS)
@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_every_metric_agrees_with_its_reference(name, weights):
    data = make_example(name, weights)
    expected = compute_exact_values(data) if name in REGRESSION_EXAMPLES else compute_classification_references(data)
    assert compute_values(data, METRIC_KEYS[get_task_family(name)]) == approx(expected)


@pytest.mark.parametrize("weights", WEIGHT_KINDS)
@pytest.mark.parametrize("name", ["prices", "diabetes"])
def test_regression_agrees_with_scikit_learn(name, weights):
    data = make_example(name, weights)
    y, pred, weight = data["y_true"], data["y_pred"], data.get("sample_weight")
    assert compute_values(data, SCIKIT_LEARN_REGRESSION) == approx(
        {key: reference(y, pred, sample_weight=weight) for key, reference in SCIKIT_LEARN_REGRESSION.items()}
    )


@pytest.mark.parametrize("name", REGRESSION_EXAMPLES)
def test_correlations_agree_with_scipy(name):
    y, pred = make_example(name)["y_true"], make_example(name)["y_pred"]
    expected = {"pearson": stats.pearsonr(y, pred).statistic, "spearman": stats.spearmanr(y, pred).statistic}
    assert compute_values((y, pred), expected) == approx(expected)


@pytest.mark.parametrize("weights", ["none", "fractional"])
@pytest.mark.parametrize(
    ("scale", "offset"),
    [(1e300, 0), (1e-300, 0), (-1e300, 0), (1e153, 0), (1e-150, 0), (1e-9, 0), (1, 1e9), (1, -1e15), (1e288, 1e300)],
)
def test_regression_is_accurate_at_any_scale(scale, offset, weights):
    data = take_rows(make_example("near one", weights), slice(24))
    data |= {role: data[role] * scale + offset for role in ("y_true", "y_pred")}
    assert compute_values(data, METRIC_KEYS["regression"]) == approx(compute_exact_values(data, digits=700))


def test_regression_is_accurate_where_rows_differ_in_scale():
    y = np.array([1e-300, 1e-10, 1.0, 3.0, 1e150, 1e300])
    data = {"y_true": y, "y_pred": y * [2, 0.5, 1.001, 1e-200, 1e100, 0.9]}
    assert compute_values(data, METRIC_KEYS["regression"]) == approx(compute_exact_values(data, digits=700))


def test_poisson_deviance_is_finite_when_the_ratio_overflows():
    data = {"y_true": np.array([1e-300, 1e300]), "y_pred": np.array([1e300, 1e-300])}
    assert evaluate(data).metrics["poisson_deviance"] == approx(1e300 * 600 * np.log(10))


@pytest.mark.parametrize("factor", [1e300, 1e-300])
@pytest.mark.parametrize("name", ["prices", "binary", "multiclass"])
def test_values_are_invariant_to_the_scale_of_weights(name, factor):
    data, keys = make_example(name, "fractional"), METRIC_KEYS[get_task_family(name)]
    scaled = data | {"sample_weight": data["sample_weight"] * factor}
    assert compute_values(scaled, keys) == approx(compute_values(data, keys))


@pytest.mark.parametrize(("scale", "offset"), [(1e300, 0), (1e-300, 0), (1, 1e9), (20, -10)])
@pytest.mark.parametrize("name", ["tied", "multiclass"])
def test_curve_metrics_are_accurate_for_scores_of_any_scale(name, scale, offset):
    data = make_example(name)
    keys = [
        key for key in METRIC_KEYS["classification"] if key.startswith(("roc", "average", "recall_at", "precision_at"))
    ]
    expected = compute_classification_references(data)
    actual = compute_values(data | {"y_score": data["y_score"] * scale + offset}, [*keys, "log_loss"])
    are_probabilities = (name, scale) == ("tied", 1e-300)
    assert np.isfinite(actual.pop("log_loss")) == are_probabilities
    assert actual == approx({key: expected[key] for key in keys})


def test_brier_keeps_its_precision_for_probabilities_near_one():
    epsilon = 2.0**-30
    data = {"y_true": [0, 1, 2], "y_score": np.where(np.eye(3), 1 - 2 * epsilon, epsilon)}
    assert evaluate(data).metrics["brier"] == approx(6 * epsilon**2)


@pytest.mark.parametrize("name", ["prices", "multiclass"])
def test_many_blocks_of_rows_give_the_same_values(name):
    data, keys = (
        make_example(name),
        [key for key in METRIC_KEYS[get_task_family(name)] if not key.startswith(("error_q", "kendall"))],
    )
    repeated = take_rows(data, np.tile(np.arange(len(data["y_true"])), 2300))
    assert compute_values(repeated, keys) == approx(compute_values(data, keys))
