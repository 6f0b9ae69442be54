"""The `dummy` is the best constant for each metric, as verified by brute force."""

import numpy as np
import pytest

from pytest_modelquality import ModelQualityError, evaluate
from pytest_modelquality.aggregation.requests import DUMMY
from pytest_modelquality.metrics.best_constants import minimize_error_quantile
from pytest_modelquality.metrics.quantiles import compute_quantile
from tests.metrics.examples import (
    WEIGHT_KINDS,
    approx,
    bind_metric,
    build_evaluator,
    compute_values,
    make_example,
    take_rows,
)
from tests.metrics.references import METRIC_KEYS


def compute_dummies(data, task, *group_columns):
    evaluator, metrics = build_evaluator(data, task, *group_columns), map(bind_metric, METRIC_KEYS[task])
    return {metric: evaluator.compute(metric, DUMMY).values for metric in metrics if metric.definition.has_dummy}


def find_best_value(metric, values):
    if metric.definition.better == "higher":
        return np.fmax.reduce(values)
    return np.fmin.reduce(np.abs(values))


def build_constants_evaluator(data, constants):
    """Return an evaluator with one segment per constant prediction."""
    row_count = len(data["y_true"])
    tiled = take_rows(data, np.tile(np.arange(row_count), len(constants)))
    tiled |= {"y_pred": np.repeat(constants, row_count), "constant": np.repeat(np.arange(len(constants)), row_count)}
    return build_evaluator(tiled, "regression", "constant")


@pytest.mark.parametrize("weights", WEIGHT_KINDS)
@pytest.mark.parametrize(("name", "row_count"), [("prices", 14), ("near one", 40), ("signed", 9), ("counts", 40)])
def test_regression_dummy_is_best_constant(name, row_count, weights):
    data = take_rows(make_example(name, weights), slice(row_count))
    y, weight = data["y_true"], data.get("sample_weight")
    means = [np.average(y, weights=weight), np.expm1(np.average(np.log1p(y.clip(0)), weights=weight))]
    midpoints = np.unique([*np.add.outer(y, y).flat]) / 2
    constants = [*midpoints, *(y + 2), *(y - 2), *means, *np.linspace(y.min(), y.max(), 300)]
    evaluator = build_constants_evaluator(data, constants)
    for metric, (actual,) in compute_dummies(data, "regression").items():
        expected = find_best_value(metric, evaluator.compute(metric).values)
        sign = -1 if metric.definition.better == "higher" else 1
        # None of the constants is better, and one comes close. The numerical search is accurate to about 8 digits.
        assert not sign * actual > sign * expected + 1e-7 * abs(expected) + 1e-12, metric.key
        assert actual == approx(expected, rel=1e-3, abs=1e-9), metric.key


@pytest.mark.parametrize("seed", range(40))
def test_quantile_minimizer_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    y, q = rng.integers(0, 30, rng.integers(1, 9)).astype(float), rng.choice([0, 0.2, 0.5, 0.77, 0.95, 1])
    weight = [None, rng.integers(1, 4, len(y)) * 1.0, rng.integers(1, 4, len(y)) / 4][seed % 3]
    expected = min(compute_quantile(np.abs(y - constant), q, weight) for constant in np.arange(0, 30, 0.25))
    with np.errstate(invalid="ignore"):
        constant = minimize_error_quantile(y[np.newaxis], None if weight is None else weight[np.newaxis], q)
    assert compute_quantile(np.abs(y - constant), q, weight) == pytest.approx(expected)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_dummy_scales_with_targets(scale):
    data = take_rows(make_example("near one"), slice(30))
    scaled = compute_dummies({role: values * scale for role, values in data.items()}, "regression")
    powers = {"mae": 1, "rmse": 1, "median_ae": 1, "max_error": 1, "poisson_deviance": 1, "mape": 0, "smape": 0}
    for metric, values in compute_dummies(data, "regression").items():
        if metric.key in powers:
            assert scaled[metric] == approx(values * scale ** powers[metric.key]), metric.key


@pytest.mark.parametrize("weights", ["none", "fractional"])
@pytest.mark.parametrize("name", ["binary", "multiclass", "breast cancer"])
def test_classification_dummy_is_best_constant(name, weights):
    data = make_example(name, weights)
    y, score = data["y_true"], data["y_score"]
    class_weights = np.bincount(y, data.get("sample_weight"))
    rng = np.random.default_rng(0)
    candidate_values = []
    for index, probabilities in enumerate(
        [class_weights / class_weights.sum(), *rng.dirichlet(np.ones(len(class_weights)), 7)]
    ):
        constant = np.broadcast_to(probabilities[1] if score.ndim == 1 else probabilities, score.shape)
        labels = np.full(len(y), index % len(class_weights))
        candidate_values.append(
            compute_values(data | {"y_pred": labels, "y_score": constant}, METRIC_KEYS["classification"])
        )
    dummies = compute_dummies(data, "classification")
    for key in METRIC_KEYS["classification"]:
        if not (metric := bind_metric(key)).definition.has_dummy:
            continue
        # No constant has an MCC; by convention, guessing scores 0.
        expected = 0 if key == "mcc" else find_best_value(metric, [values[key] for values in candidate_values])
        assert dummies[metric][0] == approx(expected, abs=1e-15), key


def test_best_constant_can_be_rarest_class():
    y = np.repeat(np.arange(30), np.arange(31, 1, -1))
    check = evaluate((y, y), "specificity(average=weighted) >= dummy").to_dict()["checks"][0]
    assert check["limit"] == pytest.approx(1 - 2 / len(y))


@pytest.mark.parametrize(("name", "task"), [("signed", "regression"), ("multiclass", "classification")])
def test_dummy_is_computed_per_segment(name, task):
    data = make_example(name, "fractional")
    group = np.arange(len(data["y_true"])) % 2
    separate_dummies = [compute_dummies(take_rows(data, group == segment), task) for segment in (0, 1)]
    for metric, values in compute_dummies(data | {"group": group}, task, "group").items():
        assert values.tolist() == approx([dummies[metric][0] for dummies in separate_dummies], abs=1e-15), metric.key


@pytest.mark.parametrize("seed", range(20))
def test_constant_prediction_has_exactly_zero_kappa(seed):
    y = np.random.default_rng(seed).integers(0, 3, 37)
    assert evaluate((y, 0 * y), task="classification").metrics["cohen_kappa"] == 0


def test_correlation_has_no_dummy():
    with pytest.raises(ModelQualityError, check=lambda error: error.code == "no_dummy"):
        evaluate(([1, 2, 3], [1, 2, 4]), "pearson >= dummy")
