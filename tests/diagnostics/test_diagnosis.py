"""Properties of every diagnosis: correct counterfactuals, determinism, and robustness to degenerate data."""

import re

import numpy as np
import pytest

from pytest_modelquality import Predictions, evaluate, metric
from pytest_modelquality.config.checks import Condition
from pytest_modelquality.diagnostics.detectors import DETECTORS
from pytest_modelquality.diagnostics.findings import Findings
from pytest_modelquality.reasons import Reason
from pytest_modelquality.reporting.causes import templates
from pytest_modelquality.results import CauseKind

RNG = np.random.default_rng(0)
Y = RNG.normal(100, 20, 1000)
PRED = Y + RNG.normal(0, 2, 1000)
ZONE = RNG.choice(["a", "b", "c", "d"], 1000)
_KINDS_WITHOUT_DETECTOR = {CauseKind.FEATURE, CauseKind.PREPROCESSING, CauseKind.OUTPUT_ORDER}


def build_large_table(row_count=150_000):
    rng = np.random.default_rng(1)
    y = rng.normal(100, 20, row_count)
    return {"y_true": y, "y_pred": y + rng.normal(0, 2, row_count), "zone": rng.choice(["a", "b", "c"], row_count)}


def list_status_changes(cause):
    return [(outcome.actual_status, outcome.status) for outcome in cause.counterfactual.checks]


def test_every_kind_has_detector_and_templates():
    detected_kinds = {detector.kind for detector in DETECTORS} | _KINDS_WITHOUT_DETECTOR
    assert detected_kinds == set(templates.HINTS_BY_KIND) == set(CauseKind)
    assert {detector.kind for detector in DETECTORS if detector.can_rule_out} == set(templates.KIND_NAMES)


def test_warning_is_diagnosed_and_pass_is_not(diagnose):
    assert diagnose((Y, PRED + 10), "mae <= 20") == Findings()
    assert diagnose((Y, PRED + 10), "mae <= 20", warn=["rmse <= 3"]).causes[0].kind == "bias"


def test_repair_changes_neither_outcome_nor_input():
    pred = PRED + 10
    report = evaluate((Y, pred), "mae <= 2")
    assert report.to_dict()["causes"][0]["kind"] == "bias"
    assert not report.passed
    assert np.array_equal(pred, PRED + 10)
    assert str(report).count(report.result.diagnosis.causes[0].summary) == 1


def test_counterfactual_includes_check_that_still_fails(diagnose):
    (cause,) = diagnose((Y, PRED + 10), "mae <= 2", "pearson >= 0.9999").causes
    assert list_status_changes(cause) == [("failed", "passed"), ("failed", "failed")]


def test_counterfactual_includes_check_that_repair_breaks(diagnose):
    (cause,) = diagnose((Y, PRED + 10), "mae <= 2", "quantile_loss(q=0.99) <= 0.2").causes
    assert list_status_changes(cause) == [("failed", "passed"), ("passed", "failed")]


def test_fault_that_does_not_affect_failed_check_is_neither_cause_nor_ruled_out(diagnose):
    causes, observations = diagnose((Y, PRED * 1000), "pearson >= 0.9999")
    assert causes == ()
    assert "log" in observations[0].parameters["ruled_out"]
    assert "units" not in observations[0].parameters["ruled_out"]


def test_leak_guard_has_no_cause(diagnose):
    assert diagnose((Y, PRED + 10), "mae <= 50", "mae >= 20") == Findings()


def test_undefined_metric_has_cause_only_if_predictions_make_it_undefined(diagnose):
    assert diagnose((Y, np.zeros(1000)), "pearson >= 0.9").causes[0].kind == "constant"
    assert diagnose((Y, -PRED), "rmsle <= 0.1").causes[0].kind == "sign"
    assert diagnose((np.append(Y[1:], 0), np.append(PRED[1:], 0)), "mape <= 5%") == Findings()


@pytest.mark.parametrize(
    "check",
    ["abs_bias <= 1", "max_error <= 9", "r2 >= 0.95", "mape <= 3%", "mae <= dummy - 80%", "mae <= 2 per zone"],
)
def test_bias_is_detected_for_any_form_of_check(diagnose, check):
    (cause,) = diagnose({"y_true": Y, "y_pred": PRED + 10, "zone": ZONE}, check).causes
    assert (cause.kind, list_status_changes(cause)) == ("bias", [("failed", "passed")])


def test_small_offset_is_detected_if_bias_is_checked(diagnose):
    assert diagnose((Y, PRED + 0.45), "abs_bias <= 0.1").causes[0].kind == "bias"


def test_fault_is_detected_within_where_filter(diagnose):
    table = {"y_true": Y, "y_pred": np.where(ZONE == "b", PRED * 100, PRED), "zone": ZONE}
    (cause,) = diagnose(table, "mae <= 2 where zone = b").causes
    assert (cause.kind, cause.pattern.parameters["conversion"], cause.segment) == ("units", 100, ())
    assert cause.conditions == cause.row_filter == (Condition("zone", "=", "b"),)


def test_offset_is_weighted_mean_error(diagnose):
    weight = np.where(ZONE == "a", 1.0, 1e-9)
    pred = PRED + np.where(ZONE == "a", 10, -10)
    (cause,) = diagnose(Predictions(Y, pred, sample_weight=weight), "mae <= 2").causes
    assert cause.pattern.parameters["offset"] == pytest.approx(np.average(pred - Y, weights=weight))
    assert cause.pattern.parameters["is_high"]


def test_fault_shared_with_baseline_is_detected(diagnose):
    assert diagnose(Predictions(Y, PRED + 10, baseline_pred=PRED + 10.1), "mae <= 2").causes[0].kind == "bias"


def test_rare_outliers_are_detected_in_sampled_input(diagnose):
    table = build_large_table()
    table["y_pred"][[5, 77_777, 149_999]] = 1e6
    (cause,) = diagnose(table, "rmse <= 3").causes
    (outcome,) = cause.counterfactual.checks
    assert {"outlier_count": 3, "row_count": 150_000, "is_sampled": True}.items() <= cause.pattern.parameters.items()
    assert (outcome.value, outcome.status) == (pytest.approx(2, abs=0.05), "passed")
    assert cause.counterfactual.sample_size < 150_000


@pytest.mark.parametrize("kind", ["row_shift", "units", "segment"])
def test_diagnosis_does_not_depend_on_batch_size(kind):
    table = build_large_table(60_000)
    pred = table["baseline_pred"] = table["y_pred"]
    faults = {"row_shift": np.roll(pred, 3), "units": pred / 100, "segment": pred + 9 * (table["zone"] == "b")}
    table["y_pred"] = faults[kind]
    expected = evaluate(table, "mae does not regress").result.diagnosis
    assert expected.causes[0].kind == kind
    for batch_size in (777, 25_000):
        starts = range(0, 60_000, batch_size)
        batches = ({name: values[start : start + batch_size] for name, values in table.items()} for start in starts)
        assert evaluate(batches, "mae does not regress").result.diagnosis == expected


def test_sum_metric_is_not_estimated_from_sample(diagnose):
    @metric(better="lower")
    def total_error(y_true, y_pred):
        return float(np.abs(y_pred - y_true).sum())

    table = build_large_table()
    table["y_pred"] += 10
    (cause,) = diagnose(table, "mae <= 2", "total_error <= 100000").causes
    assert list_status_changes(cause) == [("failed", "passed"), ("failed", None)]
    assert np.isnan(cause.counterfactual.checks[1].value)


def test_segment_with_fewer_than_five_rows_is_not_named():
    group = np.where(np.arange(1000) < 4, "private", "usual")
    table = {"y_true": Y, "y_pred": PRED + 500 * (group == "private"), "baseline_pred": PRED, "group": group}
    diagnosis = evaluate(table, "mae does not regress").result.diagnosis
    assert diagnosis.causes[0].kind == "outliers"
    assert "private" not in str(diagnosis)


@pytest.mark.parametrize("row_count", [1, 2, 4])
def test_fewer_than_five_rows_are_not_diagnosed(diagnose, row_count):
    findings = diagnose((Y[:row_count], Y[:row_count] + 50), "mae <= 1")
    assert findings == Findings(observations=(Reason("too_few_rows", {"row_count": row_count}),))


@pytest.mark.parametrize("seed", range(60))
def test_degenerate_data_gives_finite_diagnosis(seed):
    rng = np.random.default_rng(seed)

    def choose_option(*options):
        return options[rng.integers(len(options))]

    row_count, scale = choose_option(5, 6, 30, 200), choose_option(1, 1e300, 1e-300)
    y = choose_option(np.ones(row_count), np.zeros(row_count), rng.normal(size=row_count), rng.poisson(0.3, row_count))
    pred = choose_option(
        y + 3, np.full(row_count, 7), np.sign(y - 0.5) * 9, np.roll(y, 1) + 2, rng.normal(5, 1, row_count)
    )
    features = {
        "missing": np.full(row_count, np.nan),
        "infinite": rng.choice([np.inf, -np.inf, 0], row_count),
        "lists": [[1]] * row_count,
        "ids": [f"id{index}" for index in range(row_count)],
    }
    weight, baseline = choose_option(None, rng.random(row_count) * scale), choose_option(None, y * scale)
    predictions = Predictions(y * scale, pred * scale, baseline_pred=baseline, sample_weight=weight, features=features)
    diagnosis = evaluate(predictions, f"mae <= {scale / 100}").result.diagnosis
    assert diagnosis.causes or diagnosis.observations
    assert not re.search(r"\bnan\b|about -?inf", str(diagnosis))
