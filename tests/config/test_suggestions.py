"""A corrected line is offered only when it has the meaning of the original, and reversed limits are rejected."""

from pathlib import Path

import pytest

from pytest_modelquality import ModelQualityError, evaluate
from pytest_modelquality.config.project_config import parse_config


def get_corrected_line(config_text):
    with pytest.raises(ModelQualityError) as caught:
        parse_config(config_text.encode(), Path("metrics.yml"), "metrics.yml")
    return caught.value.parameters["corrected_line"]


@pytest.mark.parametrize(
    "check",
    [
        "accuracy >= baseline / 1.05",
        "mape <= baseline / 1.05",
        "r2 >= baseline / 0.95",
        "nlr <= 0.9",
        "fdr <= 0.1",
        "msse <= 1",
        "rmspe <= 1",
        "d2_score >= 0.5",
        "f2_score >= 0.5",
        "mean_squared_scaled_error <= 1",
        "roc_auc(min_fpr=0.1) >= 0.7",
        "roc_auc(average=median) >= 0.7",
        "roc_auc(macro) >= 0.7",
        "recall_at(0.9) >= 0.7",
        "mae <= 5 million",
        "mae <= 10%",
        "mae != 5",
        "mae does not improve",
    ],
)
def test_check_with_another_meaning_gets_no_corrected_line(check):
    assert get_corrected_line(f"checks:\n  - {check}\n") is None


@pytest.mark.parametrize("setting", ["columns: {y_prob: p}", "columns: {fold_id: seed}", "min_score: 3"])
def test_setting_with_another_meaning_gets_no_corrected_line(setting):
    assert get_corrected_line(f"checks: [mae <= 1]\n{setting}\n") is None


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("mae <= 1.05 * baseline", "mae <= baseline * 1.05"),
        ("acuracy >= 0.9", "accuracy >= 0.9"),
        ("precission >= 0.9", "precision >= 0.9"),
        ("rsme <= 5", "rmse <= 5"),
    ],
)
def test_equivalent_check_is_offered(check, expected):
    assert get_corrected_line(f"checks:\n  - {check}\n") == f"- {expected}"


@pytest.mark.parametrize(
    ("checks", "warn"),
    [
        (["mae >= 5"], ["mae <= 10"]),
        (["r2 <= 0.99"], ["r2 does not regress"]),
        (["bias >= -5"], ["bias <= 5"]),
        (["mae >= 5 where y_true < 50", "mae <= 10 where y_true >= 50"], []),
    ],
)
def test_reversed_limit_needs_a_gating_bound_on_the_same_rows(checks, warn):
    with pytest.raises(ModelQualityError) as caught:
        evaluate(([0, 100], [500, 600]), *checks, warn=warn)
    expected_code = "one_sided_bias" if checks[0].startswith("bias") else "reversed_limit"
    assert (caught.value.code, caught.value.parameters["text"]) == (expected_code, checks[0])


def test_leak_guard_is_accepted_beside_a_bound_that_is_at_least_as_strict():
    assert evaluate(([0, 100], [7, 107]), "mae <= 10", warn="mae >= 5").passed
    assert evaluate(([0, 100], [7, 107]), "mae <= 10", "mae >= 5 where y_true < 50").passed
