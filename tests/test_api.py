import numpy as np
import pytest

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from pytest_modelquality.results import ModelResult, decode_record, encode_record

PAIR = [10.0, 20.0, 30.0, 40.0], [11.0, 18.0, 33.0, 40.0]


def has_code(code):
    return lambda error: error.code == code


def test_report_truth_value_is_whether_checks_passed():
    assert evaluate(PAIR, "mae <= 2", "r2 >= 0.9")
    assert not evaluate(PAIR, ["mae <= 1", "r2 >= 0.9"])
    assert not evaluate(PAIR, checks=["mae <= 1"])
    assert repr(evaluate(PAIR, "mae <= 1", "r2 >= 0.9")) == "<Report: 1 of 2 checks passed; failed 'mae <= 1'>"


def test_report_without_checks_has_no_truth_value():
    report = evaluate(PAIR)
    assert report.to_dict()["passed"] is None
    with pytest.raises(ModelQualityError, check=has_code("no_checks")):
        bool(report)


def test_metrics_are_computed_on_access():
    metrics = evaluate(([0, 10], [1, 15])).metrics
    assert (metrics["MAE"], metrics["huber(delta=2)"], type(metrics["mae"])) == (3, 4.25, float)
    assert ("mae" in metrics, "mape" in metrics, "mape" in dict(metrics)) == (True, False, False)
    with pytest.raises(ModelQualityError, match="wape", check=has_code("zero_target")) as raised:
        metrics["mape"]
    assert raised.value.parameters["row_count"] == 1
    with pytest.raises(ModelQualityError, check=has_code("unknown_metric")):
        metrics["rsme"]
    with pytest.raises(ModelQualityError, check=has_code("task_mismatch")):
        metrics["f1"]


def test_stream_provides_only_accumulated_metrics():
    metrics = evaluate(iter([PAIR, PAIR]), "huber(delta=2) <= 9").metrics
    assert (metrics["mae"], metrics["huber(delta=2)"]) == (1.5, 1.625)
    for name in ("median_ae", "huber(delta=3)"):
        with pytest.raises(ModelQualityError, check=has_code("metric_not_accumulated")):
            metrics[name]


@pytest.mark.parametrize(
    ("arguments", "settings", "code", "expected_hint"),
    [
        (PAIR, {}, "expected_check", "evaluate((y_true, y_pred)"),
        ((PAIR, "mape <= 10"), {}, "missing_percent_sign", "mape <= 10%"),
        ((PAIR,), {"margins": 0.1}, "unknown_key", "margin?"),
        ((PAIR,), {"margin": 5}, "missing_percent_sign", "5%"),
        ((PAIR, "mae does not regress"), {}, "keep_predictions_required", "baseline_pred"),
        ((([], []),), {}, "no_rows", ""),
        ((iter([([], [])]),), {}, "no_rows", ""),
        (({"y_true": [1], "y_pred": [1], "sample_weight": [0]},), {}, "zero_total_weight", "sample_weight"),
        (("no/such/file.csv",), {}, "file_not_found", "no/such/file.csv"),
    ],
)
def test_invalid_input_raises(arguments, settings, code, expected_hint):
    with pytest.raises(ModelQualityError) as raised:
        evaluate(*arguments, **settings)
    assert raised.value.code == code
    assert expected_hint in str(raised.value)


def test_small_arrays_are_copied():
    y, pred = np.array(PAIR)
    report = evaluate((y, pred), "mae <= 2")
    pred += 100
    assert report.metrics["max_error"] == 3


@pytest.mark.parametrize("change", [np.ndarray.sort, lambda values: values.fill(0)])
def test_modifying_large_arrays_raises_on_next_computation(change):
    y, pred = np.random.default_rng(0).normal(size=(2, 200_000))
    report = evaluate((y, pred), "mae <= 2")
    value = report.metrics["mae"]
    change(pred)
    assert report.passed
    assert report.metrics["mae"] == value
    for read in (lambda: report.metrics["rmse"], report.to_dict):
        with pytest.raises(ModelQualityError, check=has_code("input_modified")):
            read()


def test_result_survives_json_round_trip():
    columns = {"y_true": PAIR[0], "y_pred": PAIR[1], "shop": list("aabb")}
    result = evaluate(columns, "mae <= 1 per shop", "mape <= 1%").result
    assert decode_record(ModelResult, encode_record(result)) == result


def get_notes(*arguments):
    return " ".join(evaluate(*arguments).to_dict()["notes"])


def test_notes_on_loose_and_marginal_limits_appear_only_when_applicable():
    y = np.linspace(0, 100, 1000)
    pair = y, y + np.random.default_rng(0).normal(size=1000)
    assert get_notes(pair, "mae <= 2", "rmse <= 50") == ""
    assert "dummy" in get_notes(pair, "mae <= 26", "rmse <= 50")
    assert get_notes(pair, "mae <= 26", "pearson >= 0.1") == ""
    limit = np.abs(pair[1] - y).mean() * 1.01
    assert "noise" in get_notes(pair, f"mae <= {limit}")


def test_expensive_metrics_are_deferred_on_large_inputs():
    y = np.arange(1_000_001.0)
    metrics = evaluate((y, y + 1), "median_ae <= 1").to_dict()["metrics"]
    assert {"mae", "r2", "median_ae"} <= metrics.keys()
    assert not {"spearman", "kendall"} & metrics.keys()


def test_positive_class_accepts_bytes():
    labels = np.array([b"ham", b"spam"])
    assert evaluate(Predictions(labels, y_score=[0.1, 0.9]), positive=b"spam").metrics["roc_auc"] == 1
