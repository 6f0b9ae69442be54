"""The detectors name each fault that is injected into a regressor's predictions."""

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error

from pytest_modelquality import evaluate
from pytest_modelquality.config.checks import Condition
from tests.diagnostics.regression_examples import (
    AREA,
    BASELINE_PRED,
    CHECK,
    FAULTS,
    NOISE,
    OUTLIER_MASK,
    PRED,
    REGION,
    Y,
    build_predictions,
)

with_and_without_baseline = pytest.mark.parametrize("baseline", [None, BASELINE_PRED], ids=["no_baseline", "baseline"])


@with_and_without_baseline
@pytest.mark.parametrize(("kind", "pred", "code", "parameters"), FAULTS, ids=[code for *_, code, _ in FAULTS])
def test_injected_fault_is_first_cause(diagnose, kind, pred, code, parameters, baseline):
    cause = diagnose(build_predictions(pred, baseline), CHECK).causes[0]
    assert (cause.kind, cause.pattern.code) == (kind, code)
    assert {name: cause.pattern.parameters[name] for name in parameters} == parameters


@with_and_without_baseline
@pytest.mark.parametrize(("clip", "bound", "is_upper"), [(np.minimum, 280_000, True), (np.maximum, 180_000, False)])
def test_clipping_reports_its_bound(diagnose, clip, bound, is_upper, baseline):
    cause = diagnose(build_predictions(clip(PRED, bound), baseline), CHECK).causes[0]
    ((code, parameters),) = cause.pattern.parameters["bounds"]
    assert (code, parameters["bound"], parameters["is_upper"]) == ("hard_bound", bound, is_upper)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
@pytest.mark.parametrize(
    ("kind", "pred"), [(kind, pred) for kind, pred, *_ in FAULTS if kind not in ("log", "square_root", "standardized")]
)
def test_cause_is_scale_invariant(diagnose, kind, pred, scale):
    assert diagnose(build_predictions(pred * scale, y=Y * scale), f"mae <= {9000 * scale}").causes[0].kind == kind


@pytest.mark.parametrize(
    ("kind", "inject_fault"),
    [("bias", lambda y: y + 5), ("units", lambda y: y * 100), ("sign", np.negative), ("log", np.log)],
)
def test_repair_of_perfect_model_on_few_rows_has_zero_error(diagnose, kind, inject_fault):
    y = np.arange(10.0, 30.0)
    (cause,) = diagnose((y, inject_fault(y)), "mae <= 0.1").causes
    (outcome,) = cause.counterfactual.checks
    assert (cause.kind, outcome.value, outcome.status) == (kind, 0, "passed")


def test_counterfactual_value_is_metric_of_repaired_predictions(diagnose):
    pred = PRED + 30_000
    offset = np.mean(pred - Y)
    (cause,) = diagnose(build_predictions(pred), CHECK).causes
    (outcome,) = cause.counterfactual.checks
    assert cause.pattern.parameters["offset"] == pytest.approx(offset)
    assert (outcome.value, outcome.status) == (pytest.approx(mean_absolute_error(Y, pred - offset)), "passed")


def test_targets_on_log_scale_are_detected(diagnose):
    cause = diagnose(build_predictions(PRED, y=np.log(Y)), "mae <= 0.1").causes[0]
    assert (cause.kind, cause.pattern.code) == ("log", "log_targets")


def test_log1p_is_distinguished_from_log_on_counts(diagnose):
    counts = np.random.default_rng(1).poisson(AREA / 40)
    repair = diagnose(build_predictions(np.log1p(AREA / 40), y=counts), "mae <= 1.4").causes[0].counterfactual.repair
    assert (repair.code, repair.parameters["transform"]) == ("invert_transform", "log1p")


def test_sentinel_targets_are_outliers(diagnose):
    code, parameters = (
        diagnose(build_predictions(PRED, y=np.where(OUTLIER_MASK, 99_999_999, Y)), CHECK).causes[0].pattern
    )
    assert (code, parameters["outlier_count"], parameters["row_count"]) == ("target_outliers", 4, 1000)


def test_segment_reports_size_loss_fraction_and_inner_pattern(diagnose):
    row_mask = REGION == "north"
    predictions = build_predictions(np.where(row_mask, PRED / 100, PRED), BASELINE_PRED)
    (cause,) = diagnose(predictions, "mae does not regress").causes
    parameters = cause.pattern.parameters
    inner_parameters = parameters["inner"].parameters["pattern"].parameters
    assert (cause.kind, cause.segment) == ("segment", (Condition("region", "=", "north"),))
    assert cause.conditions == cause.segment
    assert parameters["size"].parameters["row_count"] == row_mask.sum()
    assert parameters["loss_fraction"] > 0.995
    assert (inner_parameters["conversion"], inner_parameters["factor"]) == (100, pytest.approx(0.01, rel=0.01))
    expected_mae = mean_absolute_error(Y, np.where(row_mask, BASELINE_PRED, PRED))
    assert cause.counterfactual.checks[0].value == pytest.approx(expected_mae)


def test_segment_label_is_valid_where_filter():
    row_mask = (REGION == "east") & (AREA >= 120)
    predictions = build_predictions(PRED + row_mask * 60_000, BASELINE_PRED)
    label = evaluate(predictions, "mae does not regress anywhere").to_dict()["causes"][0]["segment"]
    (check,) = evaluate(predictions, f"mae <= 1 where {label}").result.checks
    assert check.value == pytest.approx(mean_absolute_error(Y[row_mask], PRED[row_mask] + 60_000))


def test_segment_is_only_an_observation_without_baseline(diagnose):
    causes, (_, observation) = diagnose(build_predictions(PRED + (REGION == "north") * 60_000), CHECK)
    assert causes == ()
    assert observation.code == "concentrated_errors"
    assert observation.parameters["conditions"] == (Condition("region", "=", "north"),)


@with_and_without_baseline
@pytest.mark.parametrize(
    ("pred", "check"),
    [(PRED, "mae <= 5000"), (PRED, "mae <= 8000"), (PRED + 15_000 * NOISE, CHECK), (PRED * (1 + NOISE / 10), CHECK)],
    ids=["strict_limit", "slightly_strict_limit", "additive_noise", "multiplicative_noise"],
)
def test_model_without_fault_has_no_cause(diagnose, pred, check, baseline):
    causes, observations = diagnose(build_predictions(pred, baseline), check)
    assert causes == ()
    assert observations[0].code == "no_pattern"
    assert "units" in observations[0].parameters["ruled_out"]


def test_weak_model_is_not_diagnosed_as_shuffled(diagnose):
    rng = np.random.default_rng(2)
    for _ in range(20):
        pred = 10 + 0.15 * rng.normal(size=100)
        assert diagnose((pred + rng.normal(size=100), pred), "r2 >= 0.5").causes == ()
