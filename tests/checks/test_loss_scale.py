"""The direction and the scale of a regression, for each metric."""

import math

import numpy as np
import pytest
from scipy import special
from sklearn import metrics

from pytest_modelquality import Predictions, evaluate, metric
from tests.metrics.references import CORE_METRICS, format_example_key, get_test_family

ROW_COUNT = 1200
SCOPES = ["", "per g", "anywhere", "where g = 1", "per g where x > 0.2"]
RNG = np.random.default_rng(0)
FEATURES = {"g": np.arange(ROW_COUNT) % 3, "x": RNG.random(ROW_COUNT)}
WEIGHT = RNG.uniform(0.5, 2, ROW_COUNT)
TARGET, NOISE = RNG.uniform(50, 100, ROW_COUNT), RNG.normal(size=ROW_COUNT)
LABEL, LOGITS = RNG.integers(4, size=ROW_COUNT), RNG.normal(size=(ROW_COUNT, 4))
GOOD_OUTPUTS = {
    "regression": TARGET + 2 * NOISE,
    "classification": special.softmax(2 * LOGITS + 4 * np.eye(4)[LABEL], axis=1),
}
BAD_OUTPUTS = {
    "regression": TARGET + 6 * NOISE + 3,
    "classification": special.softmax(3 * LOGITS + np.eye(4)[LABEL], axis=1),
}
DEFINITIONS = [definition for definition in CORE_METRICS if definition.better != "neither"]
WEIGHTED_DEFINITIONS = [definition for definition in DEFINITIONS if definition.name != "kendall"]


def evaluate_check(check, output, baseline_output, y=None, weight=None):
    if output.ndim == 1:
        columns = {"y_true": TARGET if y is None else y, "y_pred": output, "baseline_pred": baseline_output}
    else:
        columns = {"y_true": LABEL, "y_score": output, "baseline_score": baseline_output}
    return evaluate(Predictions(**columns, sample_weight=weight, features=FEATURES), check)


def run_check(*arguments, **keywords):
    return evaluate_check(*arguments, **keywords).result.checks[0]


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("definition", DEFINITIONS, ids=lambda definition: definition.name)
def test_every_metric_fails_worse_model_and_passes_better_model(definition, scope):
    check = f"{format_example_key(definition)} does not regress {scope}"
    good_output, bad_output = GOOD_OUTPUTS[get_test_family(definition)], BAD_OUTPUTS[get_test_family(definition)]
    assert not evaluate_check(check, bad_output, good_output).passed
    assert evaluate_check(check, good_output, good_output).passed
    assert run_check(check, good_output, bad_output).status == "passed"


@pytest.mark.parametrize("definition", WEIGHTED_DEFINITIONS, ids=lambda definition: definition.name)
def test_every_metric_uses_sample_weights(definition):
    check = f"{format_example_key(definition)} does not regress"
    good_output, is_degraded = GOOD_OUTPUTS[get_test_family(definition)], FEATURES["g"] == 0
    output = np.where(is_degraded, BAD_OUTPUTS[get_test_family(definition)].T, good_output.T).T
    assert not evaluate_check(check, output, good_output, weight=WEIGHT * is_degraded).passed
    assert evaluate_check(check, output, good_output, weight=WEIGHT * ~is_degraded).passed


def test_metric_without_weighted_form_fails_with_weights():
    good_output = GOOD_OUTPUTS["regression"]
    result = run_check("kendall does not regress", good_output, good_output, weight=WEIGHT)
    assert (result.status, result.value) == ("failed", None)


@pytest.mark.parametrize(("factor", "status"), [(1.049, "passed"), (1.051, "failed")])
@pytest.mark.parametrize("name", ["r2", "explained_variance", "rmse", "mae", "mape", "wape"])
def test_margin_applies_to_error_magnitude(name, factor, status):
    result = run_check(f"{name} does not regress", TARGET + factor * 2 * NOISE, GOOD_OUTPUTS["regression"])
    assert result.status == status


def test_r2_limit_matches_five_percent_larger_errors():
    result = run_check("r2 does not regress", GOOD_OUTPUTS["regression"], GOOD_OUTPUTS["regression"])
    assert result.limit == pytest.approx(metrics.r2_score(TARGET, TARGET + 1.05 * 2 * NOISE))


def test_correlation_limit_uses_root_loss():
    baseline_output = GOOD_OUTPUTS["regression"]
    baseline_loss = math.sqrt(1 - np.corrcoef(TARGET, baseline_output)[0, 1])
    assert run_check("pearson does not regress", baseline_output, baseline_output).limit == pytest.approx(
        1 - (1.05 * baseline_loss) ** 2
    )


@pytest.mark.parametrize(("true_positive_count", "limit"), [(1080, 0.895), (120, 0.095)])
def test_proportion_margin_is_relative_to_smaller_of_value_and_complement(true_positive_count, limit):
    baseline_output = 1 * (np.arange(ROW_COUNT) < true_positive_count)
    assert run_check(
        "recall does not regress", baseline_output, baseline_output, np.ones(ROW_COUNT, int)
    ).limit == pytest.approx(limit)


@pytest.mark.parametrize("name", ["bias", "abs_bias"])
@pytest.mark.parametrize(
    ("shift", "status"), [(0.19, "passed"), (0.21, "failed"), (-2.19, "passed"), (-2.21, "warned")]
)
def test_bias_change_in_either_direction_is_relative_to_mae(name, shift, status):
    baseline_output = TARGET + np.resize([5, -3], ROW_COUNT)  # A bias of 1 and an MAE of 4.
    result = run_check(f"{name} does not regress", baseline_output + shift, baseline_output)
    assert result.status == status


def test_bias_sign_change_is_tested_on_magnitude():
    baseline_output, output = (
        TARGET - 1 + np.resize([0.1, -0.1], ROW_COUNT),
        TARGET + 1.1 + np.resize([9, -9], ROW_COUNT),
    )
    assert run_check("bias does not regress", output, baseline_output).status == "warned"


@pytest.mark.parametrize("offset", [0, -100])
@pytest.mark.parametrize(("better", "sign"), [("lower", 1), ("higher", -1)])
def test_custom_metric_margin_is_relative_to_magnitude(better, sign, offset):
    @metric(better=better)
    def shifted_mae(y_true, y_pred):
        return sign * (np.abs(y_pred - y_true).mean() + offset)

    baseline_output, allowed_increase = TARGET + 20, 0.05 * abs(20 + offset)
    result = run_check("shifted_mae does not regress", baseline_output + 0.99 * allowed_increase, baseline_output)
    assert (result.status, result.limit) == ("passed", pytest.approx(sign * (20 + offset + allowed_increase)))
    assert (
        run_check("shifted_mae does not regress", baseline_output + 1.01 * allowed_increase, baseline_output).status
        == "failed"
    )
