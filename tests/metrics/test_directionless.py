"""A metric with no better direction, and error rates, for which lower is better."""

import numpy as np
import pytest
from scipy import stats

from pytest_modelquality import ModelQualityError, evaluate

DATA = {"y_true": [0, 1] * 50, "y_pred": [1] * 30 + [0] * 70, "baseline_pred": [1] * 90 + [0] * 10}


@pytest.mark.parametrize(
    ("limit", "is_passed"),
    [("<= 0.3", True), ("<= 0.29", False), (">= 30%", True), (">= 31%", False), (">= baseline - 0.5", False)],
)
def test_selection_rate_takes_a_limit_on_either_side(limit, is_passed):
    report = evaluate(DATA, f"selection_rate {limit}")
    assert report.passed == is_passed
    assert report.result.metrics[0].change == ""
    assert not any("leak" in note for note in report.result.notes)


@pytest.mark.parametrize(("predicate", "code"), [("does not regress", "no_better_direction"), (">= dummy", "no_dummy")])
def test_selection_rate_rejects_checks_that_need_a_direction(predicate, code):
    with pytest.raises(ModelQualityError, check=lambda error: error.code == code):
        evaluate(DATA, f"selection_rate {predicate}")


@pytest.mark.parametrize(
    ("name", "count", "total"),
    [("selection_rate", 30, 100), ("fpr", 15, 50), ("fnr", 35, 50), ("hamming_loss", 50, 100)],
)
def test_rates_have_wilson_intervals(name, count, total):
    result = evaluate(DATA, f"{name} <= 0.1").result.checks[0]
    assert (result.low, result.high) == pytest.approx(
        stats.binomtest(count, total).proportion_ci(method="wilson"), 1e-4
    )


@pytest.mark.parametrize("found_count", [40, 900])
def test_fnr_has_the_regression_limit_of_recall(found_count):
    pred = 1 * (np.arange(1000) < found_count)
    data = {"y_true": np.ones(1000, int), "y_pred": pred, "baseline_pred": pred}
    fnr, recall = evaluate(data, "fnr does not regress", "recall does not regress").result.checks
    assert fnr.limit == pytest.approx(1 - recall.limit)
