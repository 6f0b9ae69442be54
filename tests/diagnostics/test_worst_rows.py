"""The worst rows belong to the failing check's scope and metric."""

import numpy as np
import pytest

from pytest_modelquality import evaluate

VALUES = {
    "y_true": [1000, 2, 500, 50, 10, 10],
    "y_pred": [1100, 4, 440, 55, 10, 11],
    "baseline_pred": [1099, 2, 500, 80, 10, 11],
    "shop": ["a", "a", "a", "b", "b", "b"],
}
LABELS = {
    "y_true": [1, 1, 1, 0, 0, 0],
    "y_score": [0.4, 0.1, 0.9, 0.6, 0.99, 0.2],
    "baseline_score": [0.9, 0.2, 0.9, 0.1, 0.99, 0.2],
    "shop": ["a", "b", "a", "a", "b", "a"],
}


@pytest.mark.parametrize(
    ("columns", "check", "expected_indices"),
    [
        (VALUES, "mae <= 1", [0, 2, 3, 1, 5]),
        (VALUES, "mape <= 1% where shop = a", [1, 2, 0]),
        (VALUES, "abs_bias <= 1", [0, 3, 1, 5]),
        (VALUES, "quantile_loss(q=0.9) <= 1", [2, 0, 3, 1, 5]),
        (VALUES, "mae <= 5 per shop", [0, 2, 1]),
        (VALUES, "mean(mape, by=shop) <= 1%", [1, 2, 0, 3, 5]),
        (VALUES, "mae <= baseline", [2, 1, 0]),
        (LABELS, "accuracy >= 1", [4, 1, 0, 3]),
        (LABELS, "recall >= 1", [1, 0]),
        (LABELS, "precision >= 1", [4, 3]),
        (LABELS, "recall(class=0) >= 1", [4, 3]),
        (LABELS, "accuracy >= 0.5 per shop", [4, 1]),
        (LABELS, "recall >= baseline", [0]),
    ],
)
def test_rows_are_ranked_by_the_failing_check(columns, check, expected_indices):
    result = evaluate(columns, check).result
    assert [int(row[0]) for row in result.worst_rows.rows] == expected_indices
    assert result.checks[0].metric in result.worst_rows.title


def test_gap_between_groups_has_no_worst_rows():
    assert (
        evaluate(LABELS | {"shop": list("abaabb")}, "difference(selection_rate, by=shop) <= 0").result.worst_rows
        is None
    )
    assert evaluate(LABELS, "difference(fpr, by=shop) <= 0", "recall >= 1").result.worst_rows.title.endswith("recall")


def test_confusion_matrix_is_that_of_the_worst_segment():
    table = evaluate(LABELS, "accuracy >= 0.5 per shop").result.confusion_matrix
    assert (table.title, table.rows) == ("Confusion matrix where shop = b", (("0", "0", "1"), ("1", "1", "0")))


def test_worst_relative_error_is_found_outside_the_sample():
    y = np.full(300_000, 1000.5)
    y[123_457] = 0.01
    pred = y + np.random.default_rng(0).normal(size=len(y))
    table = evaluate((y, pred), "mape <= 0.01%").result.worst_rows
    assert (table.title, table.rows[0][0]) == ("Worst rows for mape", "123457")


def test_rows_follow_the_report_of_their_check():
    text = str(evaluate(VALUES, "r2 >= -1", "mape <= 1%", "mae <= 1"))
    assert text.index("- mape") < text.index("Worst rows for mape") < text.index("- mae")


@pytest.mark.parametrize(("first", "second"), [("31/01/2026", "01/31/2026"), ("30", "30,0")])
def test_rows_are_listed_for_a_segment_whose_label_is_no_valid_filter(first, second):
    columns = {"y_true": [0, 1, 0, 1], "y_pred": [0, 1, 1, 1], "baseline_pred": [0, 1, 0, 1], "x": [first, second] * 2}
    result = evaluate(columns, "flip_rate <= 0.1 per x", task="classification").result
    assert [row[0] for row in result.worst_rows.rows] == ["2"]
    assert result.checks[0].details == "1 row flipped: index 2."
