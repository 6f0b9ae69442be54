"""The paired tests behind `does not regress` for classifiers."""

import math

import numpy as np
import pytest
from scipy import stats

from pytest_modelquality import Predictions, evaluate, metric


def run_on_cells(cells, check="accuracy does not regress", weight=None, **settings):
    """Each cell is (row count, true class, baseline prediction, candidate prediction, segment)."""
    counts, *columns = zip(*((*cell, 0)[:5] for cell in cells), strict=True)
    y, baseline, candidate, groups = (np.repeat(column, counts) for column in columns)
    weight = None if weight is None else np.repeat(weight, counts)
    predictions = Predictions(y, candidate, baseline_pred=baseline, sample_weight=weight, features={"g": groups})
    return evaluate(predictions, check, **settings).to_dict()["checks"][0]


def make_cells(both_correct, both_wrong, lost, gained=0, segment=0):
    """Return cells from row counts. Only the baseline is correct on `lost` rows, and only the candidate on `gained`."""
    return [
        (both_correct, 0, 0, 0, segment),
        (both_wrong, 1, 0, 0, segment),
        (lost, 1, 1, 0, segment),
        (gained, 1, 0, 1, segment),
    ]


def compute_mcnemar_p_value(lost, gained):
    return stats.chi2.sf((lost - gained) ** 2 / (lost + gained), 1) / 2


def make_unchanged_segments(segment_count, both_correct=90, both_wrong=10):
    """Half of the correct rows are positive, so that both models have a wide lead over the dummy."""
    cells = [(both_correct // 2, 0, 0, 0), (both_correct // 2, 1, 1, 1), (both_wrong, 1, 0, 0)]
    return [(*cell, segment) for segment in range(1, segment_count + 1) for cell in cells]


@pytest.mark.parametrize(("row_count", "lost", "status"), [(20, 10, "failed"), (20, 3, "failed"), (20, 2, "warned")])
def test_small_sample_fails_large_change_but_not_two_errors(row_count, lost, status):
    assert run_on_cells(make_cells(row_count - 2 - lost, 2, lost))["status"] == status


@pytest.mark.parametrize(
    ("both_wrong", "lost", "gained", "alpha", "status"),
    [
        (150, 45, 25, 0.01, "failed"),
        (150, 47, 27, 0.01, "warned"),
        (10, 23, 13, 0.05, "failed"),
        (10, 24, 14, 0.05, "warned"),
    ],
)
def test_significance_levels_match_mcnemar(both_wrong, lost, gained, alpha, status):
    """With 150 shared errors the change is about 11%, and with 10 it is large."""
    assert (compute_mcnemar_p_value(lost, gained) < alpha) == (status == "failed")
    assert compute_mcnemar_p_value(lost, gained) == pytest.approx(alpha, rel=0.2)
    assert run_on_cells(make_cells(1000, both_wrong, lost, gained))["status"] == status


def test_weakly_significant_change_fails_only_if_large():
    assert run_on_cells(make_cells(200, 20, 4))["status"] == "warned"
    assert run_on_cells(make_cells(200, 19, 4))["status"] == "failed"


def test_weights_affect_significance():
    cells = make_cells(100, 10, 3, 3)
    assert run_on_cells(cells)["status"] == "passed"
    # The weighted difference over the root of the squared weights: 87 / 52.0, and 57 / 34.7.
    assert run_on_cells(cells, weight=[9, 1, 30, 1])["status"] == "failed"
    assert run_on_cells(cells, weight=[9, 1, 20, 1])["status"] == "warned"


def test_one_error_against_perfect_baseline_only_warns():
    assert [run_on_cells(make_cells(100, 0, lost))["status"] for lost in (0, 1, 3)] == ["passed", "warned", "failed"]


@pytest.mark.parametrize("name", ["recall", "f1", "balanced_accuracy", "cohen_kappa"])
def test_misclassifying_only_two_positives_is_not_significant(name):
    assert run_on_cells(make_cells(200, 0, 2), f"{name} does not regress")["status"] == "warned"
    assert run_on_cells(make_cells(200, 0, 12), f"{name} does not regress")["status"] == "failed"


def test_macro_average_does_not_fail_on_single_row_class():
    common = [(450, 0, 0, 0), (50, 0, 1, 1), (450, 1, 1, 1), (50, 1, 0, 0)]
    assert run_on_cells([*common, (1, 2, 2, 0)], "f1 does not regress")["status"] == "warned"
    assert run_on_cells([*common, (20, 2, 2, 0)], "f1 does not regress")["status"] == "failed"


@pytest.mark.parametrize(("lost", "status"), [(190, "failed"), (160, "warned")])
def test_many_classes_approximate_mcnemar(lost, status):
    assert compute_mcnemar_p_value(190, 130) < 0.001 < 0.03 < compute_mcnemar_p_value(160, 130)
    cells = [(10, i, i, i) for i in range(200)] + [(1, i, i + 1, i + 1) for i in range(199)]
    cells += [(1, i, i, i + 1) for i in range(lost)] + [(1, i, i + 2, i) for i in range(130)]
    assert run_on_cells(cells)["status"] == status


@pytest.mark.parametrize(("lost", "status"), [(6, "passed"), (7, "warned"), (8, "warned"), (9, "failed")])
def test_alpha_has_bonferroni_correction_over_segments(lost, status):
    assert compute_mcnemar_p_value(7, 2) < 0.5 / 10 < compute_mcnemar_p_value(6, 2)
    assert compute_mcnemar_p_value(9, 1) < 0.05 / 8 < compute_mcnemar_p_value(8, 1)
    gained, other_count = (2, 9) if lost < 8 else (1, 7)
    result = run_on_cells(
        make_cells(90, 2, lost, gained) + make_unchanged_segments(other_count, 900, 100),
        "accuracy does not regress per g",
    )
    assert result["status"] == status


def test_segment_limit_includes_critical_difference():
    result = run_on_cells(
        make_cells(90, 2, 6, 2) + make_unchanged_segments(9, 900, 100), "accuracy does not regress per g"
    )
    assert result["limit"] == pytest.approx(0.96 - stats.norm.isf(0.05) * math.sqrt(8) / 100)


@pytest.mark.parametrize(("lost", "status"), [(20, "passed"), (21, "failed")])
def test_nearly_perfect_segment_uses_overall_margin(lost, status):
    cells = make_cells(1000 - lost, 0, lost) + make_unchanged_segments(1, 8000, 1000)
    assert run_on_cells(cells, "accuracy does not regress per g")["status"] == status


def test_fully_misclassified_small_segment_fails_among_many():
    result = run_on_cells(make_cells(0, 0, 10) + make_unchanged_segments(49), "accuracy does not regress per g")
    assert [entry["segment"] for entry in result["failed_segments"]] == ["g = 0"]


@pytest.mark.parametrize(("dropped", "status"), [(29, "warned"), (30, "failed")])
def test_anywhere_fails_segment_that_lost_many_positive_predictions(dropped, status):
    cells = [*make_cells(100, 0, dropped), (900, 1, 1, 1, 1), (100, 0, 1, 1, 1)]
    assert run_on_cells(cells, "precision does not regress anywhere")["status"] == status
    assert run_on_cells(cells, "precision does not regress per g")["status"] == "failed"


def test_anywhere_skips_segment_whose_false_positives_were_fixed():
    result = run_on_cells([(100, 0, 0, 0), (40, 0, 1, 0), (100, 1, 1, 1, 1)], "f1 does not regress anywhere")
    assert (result["status"], result["unjudged_segments"][0]["segment"]) == ("passed", "g = 0")


def run_on_ranking(check, positive_count=1):
    """In segment 0, the positive rows fall from the top of the ranking to the bottom."""
    y = np.append(np.arange(40) < positive_count, np.arange(4000) % 2)
    baseline = np.append(np.linspace(0.9, 0.1, 40), np.random.default_rng(0).random(4000) * 0.6 + 0.4 * y[40:])
    candidate = np.where(np.arange(4040) < positive_count, 0.01, baseline)
    predictions = Predictions(
        y, y_score=candidate, baseline_score=baseline, features={"g": 1 * (np.arange(4040) >= 40)}
    )
    return evaluate(predictions, check).to_dict()["checks"][0]


def test_auc_with_one_positive_row_is_not_significant():
    assert run_on_ranking("roc_auc does not regress per g")["status"] == "warned"
    result = run_on_ranking("roc_auc does not regress anywhere")
    assert (result["status"], result["unjudged_segments"][0]["segment"]) == ("passed", "g = 0")
    assert run_on_ranking("roc_auc does not regress anywhere", positive_count=4)["status"] == "failed"


@pytest.mark.parametrize("scope", ["per g", "anywhere"])
def test_custom_metric_without_standard_error_fails_large_change(scope):
    @metric(better="higher")
    def get_min_positive_score(y_true, y_score):
        return y_score[y_true == 1].min()

    assert (
        run_on_ranking(f"get_min_positive_score does not regress {scope}")["failed_segments"][0]["segment"] == "g = 0"
    )
