"""Parameters and tasks that select between the variants of a metric."""

import numpy as np
import pytest
from sklearn import metrics as sk

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from tests.helpers import expect_error
from tests.metrics.examples import approx, make_example, take_rows

GRADES = np.array(["low", "medium", "high", "top"])


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_weighted_kappa_orders_text_by_classes_and_numbers_by_value(weights):
    example, key = make_example("multiclass"), f"cohen_kappa(weights={weights})"
    expected = approx(sk.cohen_kappa_score(example["y_true"], example["y_pred"], weights=weights))
    data = {role: GRADES[example[role]] for role in ("y_true", "y_pred")}
    batches = (take_rows(data, slice(start, start + 7)) for start in range(0, 120, 7))
    assert evaluate(data, classes=GRADES.tolist()).metrics[key] == expected
    assert evaluate(batches, f"{key} >= 0", classes=GRADES.tolist()).metrics[key] == expected
    assert evaluate((example["y_true"], example["y_pred"]), classes=[2, 0, 3, 1]).metrics[key] == expected
    with expect_error("class_order_required"):
        evaluate(data, f"{key} >= 0")


@pytest.mark.parametrize("key", ["f1(average=samples)", "roc_auc(average=micro)", "average_precision(average=samples)"])
def test_multilabel_averages_are_rejected_for_one_label_per_row(key):
    with expect_error("average_needs_multilabel"):
        evaluate(make_example("multiclass"), f"{key} >= 0")


def test_d2_pinball_reads_the_column_of_its_quantile():
    y, pred = make_example("prices")["y_true"], make_example("prices")["y_pred"]
    report = evaluate(Predictions(y, y_quantiles={0.5: pred, 0.9: 1.3 * pred}))
    assert report.metrics["d2_pinball(q=0.9)"] == approx(sk.d2_pinball_score(y, 1.3 * pred, alpha=0.9))


def test_percent_bias_needs_a_limit_on_both_sides():
    with pytest.raises(
        ModelQualityError, check=lambda error: error.code == "one_sided_bias" and "abs_" not in str(error)
    ):
        evaluate(make_example("prices"), "percent_bias <= 5%")


def test_gini_of_a_classifier_has_the_rescaled_interval_of_auc():
    gini, auc = evaluate(make_example("tied"), "gini >= 0.99", "roc_auc >= 0.99").result.checks
    assert (gini.value, gini.low, gini.high) == approx([2 * number - 1 for number in (auc.value, auc.low, auc.high)])


@pytest.mark.parametrize("name", ["gini", "ccc"])
def test_a_constant_regressor_scores_exactly_zero(name):
    data = make_example("prices", "fractional")
    assert evaluate(data | {"y_pred": np.full(120, 0.1)}).metrics[name] == 0


@pytest.mark.parametrize(("name", "loss"), [("d2_absolute_error", "mae"), ("d2_tweedie(power=1)", "poisson_deviance")])
def test_d2_score_has_the_margin_of_its_loss(name, loss):
    data = make_example("prices")
    data = data | {"baseline_pred": data["y_pred"]}
    score_check, loss_check = evaluate(data, f"{name} does not regress", f"{loss} does not regress").result.checks
    assert score_check.value > 0.5
    assert (1 - score_check.limit) / (1 - score_check.value) == approx(loss_check.limit / loss_check.value)
