"""The statistics of a change from the baseline, against SciPy."""

import numpy as np
import pytest
from scipy import stats

from pytest_modelquality import evaluate
from pytest_modelquality.inference.student_t import compute_t_tail
from pytest_modelquality.reporting import tables, terminal
from pytest_modelquality.results import RunResult

ROW_COUNT = 400
ERRORS, NOISE = np.random.default_rng(0).normal(size=(2, ROW_COUNT))
TARGETS = np.arange(ROW_COUNT) + 100.5


def make_columns(errors):
    return {"y_true": TARGETS, "y_pred": TARGETS + errors, "baseline_pred": TARGETS + ERRORS, "shop": TARGETS // 200}


@pytest.mark.parametrize("degrees_of_freedom", [1, 2.5, 30, 1000, 1001, 1e7, np.inf])
@pytest.mark.parametrize("t", [-3, -0.5, 0, 1e-4, 0.99, 1, 2.4, 4])
def test_t_tail_matches_scipy(t, degrees_of_freedom):
    assert compute_t_tail(t, degrees_of_freedom) == pytest.approx(stats.t.sf(t, degrees_of_freedom), rel=1e-3)


def test_change_matches_paired_t_test():
    errors = ERRORS + 0.4 * NOISE
    (check,) = evaluate(make_columns(errors), "mae does not regress").result.checks
    expected = stats.ttest_rel(np.abs(errors), np.abs(ERRORS))
    assert check.change.difference == pytest.approx(np.abs(errors).mean() - np.abs(ERRORS).mean())
    assert (check.change.low, check.change.high) == pytest.approx(expected.confidence_interval(), abs=2e-4)
    assert check.change.p_value == pytest.approx(expected.pvalue / 2, rel=0.1)
    assert check.context.endswith("margin 5%")


def test_segment_p_value_is_adjusted_for_the_segment_count():
    is_affected = TARGETS < 200
    errors = np.where(is_affected, ERRORS + 0.9 * NOISE, ERRORS)
    (check,) = evaluate(make_columns(errors), "mae does not regress per shop").result.checks
    expected = stats.ttest_rel(np.abs(errors[is_affected]), np.abs(ERRORS[is_affected]), alternative="greater")
    assert check.change.p_value == pytest.approx(3 * expected.pvalue, rel=0.1)
    assert "adjusted p" in check.context


def test_accuracy_p_value_matches_mcnemar():
    columns = {"y_true": [1] * 100, "y_pred": [0] * 16 + [1] * 84, "baseline_pred": [1] * 94 + [0] * 6}
    (check,) = evaluate(columns, "accuracy does not regress").result.checks
    assert check.change.p_value == pytest.approx(stats.norm.sf((16 - 6) / np.sqrt(16 + 6)))


@pytest.mark.parametrize(
    ("errors", "expected_label"),
    [
        (ERRORS, ""),
        (ERRORS * 1.004, ""),  # Statistically significant, and as small as the noise of retraining.
        (ERRORS + (TARGETS < 101) * 20, ""),  # 6% worse, because of one row.
        (ERRORS * 1.03, "worse"),  # Inside the model's own interval, and significant when paired.
        (ERRORS * 0.7, "better"),
    ],
)
def test_only_a_change_beyond_noise_is_labeled(errors, expected_label):
    result = evaluate(make_columns(errors), "mae <= 5").result
    (row,) = tables.build_metric_table(result.metrics[:1]).rows
    assert "".join(row[5:]) == expected_label


@pytest.mark.parametrize("errors", [ERRORS * 1.004, ERRORS * 0.996, ERRORS + (TARGETS < 101) * 10])
def test_passing_check_does_not_call_noise_better_or_worse(errors):
    (check,) = evaluate(make_columns(errors), "mae does not regress").result.checks
    assert check.status == "passed"
    assert "change from the baseline" in check.summary


@pytest.mark.parametrize("verbosity", [0, 1])
def test_verbose_output_has_the_rule_and_tabulates_all_metrics(verbosity):
    result = evaluate(make_columns(ERRORS * 2), "mae does not regress").result
    lines = [
        *terminal.render_failures(result, 80, verbosity),
        *terminal.render_run(RunResult((result,)), 80, verbosity),
    ]
    assert any(line.text.startswith("Rule:") for line in lines) == bool(verbosity)
    assert any(line.text.startswith("  pearson   ") for line in lines) == bool(verbosity)
