"""Snapshots of the wording of check results and baseline messages. Other tests assert on values and codes."""

import numpy as np
import pytest

from pytest_modelquality import ModelQualityError, evaluate, metric
from pytest_modelquality.baselines.serialization import deserialize_baselines
from pytest_modelquality.reasons import Reason
from pytest_modelquality.reporting.messages import format_reason

UPDATE = "pytest --model-quality-update"
RECORD_ADVICE = f"If that is intended, record the new baseline with: {UPDATE}"
TWO_ROWS = ([0, 8], [0, 4])  # MAE is 2, and R² is 1 - 16/32.
SHOP_COLUMNS = {"y_true": [0] * 60, "y_pred": [10] * 60, "baseline_pred": [10] * 60, "shop": [0, 1] * 30}
LABEL_COLUMNS = {
    "y_true": [1] * 100,
    "y_pred": [0] * 30 + [1] * 70,
    "baseline_pred": [0] * 10 + [1] * 90,
    "shop": [0, 1] * 50,
}
MODEL_RULE = "The model fails if it is over 5% worse with p < 0.01, or over 20% worse"
SEGMENT_RULE = "A segment fails if it is over 20% worse with adjusted p < 0.01, or over 50% worse"
WIDER_TOLERANCE = "The tolerance is wider for a low baseline loss, and under 30 rows"


def make_columns(y_pred, baseline_pred=10):
    return SHOP_COLUMNS | {"y_pred": np.resize(y_pred, 60), "baseline_pred": [baseline_pred] * 60}


@pytest.mark.parametrize(
    ("data", "check", "expected"),
    [
        (TWO_ROWS, "mae <= 1", "mae = 2: 1 over the limit"),
        (TWO_ROWS, "mae <= 5", "mae = 2: 3 inside the limit"),
        (TWO_ROWS, "r2 >= 0.75", "r2 = 0.5: 0.25 under the limit"),
        (TWO_ROWS, "r2 >= 0.25", "r2 = 0.5: 0.25 inside the limit"),
        (TWO_ROWS, "mae <= 1 where y_true = 3", "No row matches `y_true = 3`, so the check was not evaluated."),
        (make_columns(10), "mae does not regress", "mae = 10: the same as the baseline's 10"),
        (make_columns(12.5), "mae does not regress", "mae = 12.5: 25% worse than the baseline's 10"),
        (make_columns(9), "mae does not regress", "mae = 9: 10% better than the baseline's 10"),
        (make_columns(1, baseline_pred=0), "mae does not regress", "mae = 1: worse than the baseline's 0"),
        (make_columns(15), "bias does not regress", "bias = 15: from 10, worse by 50% of the baseline's mae"),
        (
            make_columns([70] + [10] * 59),
            "mae does not regress",
            "mae = 11: 10% worse than the baseline's 10, not significant",
        ),
        (
            make_columns([10, 20]),
            "mae does not regress per shop",
            "mae = 20 in the worst segment (1 of 2 failed): 100% worse than the baseline's 10",
        ),
        (
            make_columns([10, 20]),
            "mae does not regress anywhere",
            "mae = 15 overall (1 segment failed): 50% worse than the baseline's 10",
        ),
        (LABEL_COLUMNS, "accuracy does not regress", "accuracy = 0.7: 200% more error than at the baseline's 0.9"),
        (
            {"y_true": [1, 2], "y_pred": [3, 3], "baseline_pred": [1, 2]},
            "pearson >= baseline",
            "pearson is undefined: y_pred is constant. Instead, use mae.",
        ),
        (
            {"y_true": [1, 2], "y_pred": [1, 2], "baseline_pred": [3, 3]},
            "pearson >= baseline",
            "the limit is undefined: for the baseline, y_pred is constant.",
        ),
    ],
)
def test_check_message(data, check, expected):
    assert evaluate(data, check).result.checks[0]._replace(context="").message == expected


def test_undefined_segment_summary():
    columns = {"y_true": [1, 2], "y_pred": [3, 3], "shop": [0, 0]}
    (segment,) = evaluate(columns, "pearson >= 0 per shop").result.checks[0].failed_segments.items
    assert segment.summary == "undefined: y_pred is constant"


@pytest.mark.parametrize(
    ("metric_name", "scope", "margin", "expected"),
    [
        ("mae", "", "5%", f"{MODEL_RULE}."),
        ("mae", "", "35%", "The model fails if it is over 35% worse with p < 0.01, or over 35% worse."),
        ("mae", "per shop", "5%", f"{MODEL_RULE}. {SEGMENT_RULE}. {WIDER_TOLERANCE} (50% and 200%)."),
        (
            "mae",
            "anywhere",
            "2%",
            "The model fails if it is over 2% worse with p < 0.01, or over 20% worse. A segment fails if it is "
            f"over 17% worse with adjusted p < 0.01, or over 50% worse. {WIDER_TOLERANCE} (47% and 200%).",
        ),
        (
            "max_error",
            "",
            "5%",
            "The model fails if it is over 20% worse (max_error has no statistical test, so over 5% only warns).",
        ),
        ("bias", "", "5%", f"{MODEL_RULE}. The change is measured relative to the baseline's mae."),
        ("abs_bias", "", "5%", f"{MODEL_RULE}. The change is measured relative to the baseline's mae."),
        (
            "r2",
            "",
            "5%",
            f"{MODEL_RULE}. The change is measured on sqrt(1 - r2), which grows in proportion to the errors.",
        ),
        ("custom_score", "", "5%", f"{MODEL_RULE}."),
        (
            "accuracy",
            "anywhere",
            "5%",
            f"{MODEL_RULE} with p < 0.05. {SEGMENT_RULE} with adjusted p < 0.05. "
            f"{WIDER_TOLERANCE} (50% and 200%). "
            "The change is measured on 1 - accuracy, or on accuracy itself where that is smaller.",
        ),
    ],
)
def test_regression_rule(metric_name, scope, margin, expected):
    @metric(better="higher")
    def custom_score(y_true, y_pred):
        return -np.abs(y_true - y_pred).mean()

    data = LABEL_COLUMNS if metric_name == "accuracy" else SHOP_COLUMNS
    (check,) = evaluate(data, f"{metric_name} does not regress {scope}", margin=margin).result.checks
    assert check.notes == (f"Rule: {expected}",)


def test_scope_notes():
    routes = [f"r{index}" for index in range(101)]
    columns = {"y_true": [0] * 101, "y_pred": [1] * 101, "route": routes, "shop": ["a"] * 101}
    assert evaluate(columns, "mae <= 9 anywhere where shop != b").result.checks[0].notes == (
        "`anywhere` excludes text columns with over 100 distinct values: route. A check with `per route` covers one.",
        "`where shop != b` excludes no row. Is the value written as in the data?",
    )


@pytest.mark.parametrize(
    ("code", "parameters", "expected"),
    [
        ("no_baseline", {}, f"There is no baseline yet. Record one with: {UPDATE}"),
        ("no_baseline_store", {}, "There is no baseline. Supply the old model's output as baseline_pred."),
        ("metric_not_stored", {"metric": "mae"}, f"The baseline has no value for mae. Record it with: {UPDATE}"),
        (
            "predictions_not_stored",
            {},
            f"The baseline was recorded without the predictions that this needs. Record them with: {UPDATE}",
        ),
        ("baseline_pending", {}, "This update has no comparable baseline."),
        (
            "worse_than_stored_value",
            {"metric": "mae"},
            "Over all rows, mae is worse than the baseline by more than the margin.",
        ),
        ("segments_too_small", {"min_row_count": 5}, "No segment has at least 5 rows, so none was evaluated."),
        (
            "row_count_changed",
            {"old_count": 4, "new_count": 1000, "revision": "main"},
            "The evaluation rows have changed since the baseline: it has 4 rows, and this run 1,000. This says "
            f"nothing about the model. {RECORD_ADVICE}, and have a reviewer allow the change from main with "
            "--model-quality-accept",
        ),
        (
            "rows_changed",
            {"has_row_ids": True, "revision": None},
            "The evaluation rows have changed since the baseline: their number is the same, but they differ in "
            f"y_true, weights or ids. This says nothing about the model. {RECORD_ADVICE}",
        ),
        (
            "positive_class_changed",
            {"old_label": "b", "new_label": "a", "revision": None},
            f"The baseline was recorded with the positive class b, and now it is a. {RECORD_ADVICE}",
        ),
        (
            "baseline_columns_added",
            {"revision": None},
            "The run now has baseline_pred, baseline_score or baseline_file in place of the stored baseline. "
            + RECORD_ADVICE,
        ),
    ],
)
def test_reason_text(code, parameters, expected):
    assert format_reason(Reason(code, parameters)) == expected


@pytest.mark.parametrize(
    ("check", "subject"),
    [("mae does not regress", "`does not regress`"), ("mae <= baseline per y_true", "A baseline limit with a scope")],
)
def test_keep_predictions_error_names_its_subject(check, subject):
    with pytest.raises(ModelQualityError, match=f"{subject} needs the baseline's prediction for each row"):
        evaluate(([1], [1]), check)


def test_corrupt_baseline_error_names_model_and_metric():
    entry = b'{"task": "regression", "rows": 1, "fingerprint": "", "metrics": {"mae": NaN}}'
    with pytest.raises(ModelQualityError) as error:
        deserialize_baselines(b'{"format": 1, "models": {"price": %s}}' % entry, "b.json")
    assert str(error.value) == (
        "b.json is corrupt: in the model 'price', 'mae' is nan, not a finite number. "
        f"Restore it from version control, or delete it and run {UPDATE}."
    )
