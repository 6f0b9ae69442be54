"""The metrics that compare a model's output with the baseline's."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pytest_modelquality import ModelQualityError, evaluate
from tests.metrics.examples import approx

Y = np.arange(200) % 2
BASELINE_SCORE = np.where(np.arange(200) < 20, 1 - Y, Y) * 0.5 + np.linspace(0.01, 0.49, 200)  # Wrong on 20 rows.
SCORE = np.where(np.isin(np.arange(200), [*range(10), 50, 61, 72]), 1 - BASELINE_SCORE, BASELINE_SCORE)
FRAME = pd.DataFrame(
    {"row_id": np.arange(200) + 1000, "y_true": Y, "y_score": SCORE, "baseline_score": BASELINE_SCORE, "shop": Y[::-1]}
)
CHECKS = ("flip_rate <= 1%", "negative_flip_rate <= 1%", "psi <= 0.001", "flip_rate <= 1% per shop")


def test_negative_flips_fail_a_more_accurate_model_and_are_listed():
    result = evaluate(FRAME, "accuracy >= baseline", "negative_flip_rate <= 1%").result
    accuracy, flips = result.checks
    assert (accuracy.status, flips.status, flips.value) == ("passed", "failed", approx(3 / 200))
    assert (flips.low, flips.high) == approx(stats.binomtest(3, 200).proportion_ci(method="wilson"), rel=1e-3)
    assert flips.details == "3 rows flipped: id 1050, 1061 and 1072."
    assert sorted(row[:3] for row in result.worst_rows.rows) == [
        ("1050", "0", "1"),
        ("1061", "1", "0"),
        ("1072", "0", "1"),
    ]
    assert not any("failed" in note for note in result.notes)


def test_flipped_rows_are_listed_after_another_failure_and_within_the_scope():
    check = evaluate(FRAME.drop(columns="row_id"), "accuracy >= 1", "flip_rate <= 0 where y_true = 1").result.checks[1]
    assert check.details == "6 rows flipped: index 1, 3, 5, 7, 9 and 61."


def test_markdown_lists_no_flipped_row(tmp_path):
    evaluate(FRAME, "negative_flip_rate <= 1%").save(path := tmp_path / "report.md")
    assert "negative" in path.read_text(encoding="utf-8")
    assert "1061" not in path.read_text(encoding="utf-8")


@pytest.mark.parametrize("source_name", ["file", "batches", "dask", "shuffled", "baseline source"])
def test_every_source_gives_the_same_values_and_intervals(source_name, tmp_path):
    FRAME.to_csv(path := tmp_path / "predictions.csv", index=False)
    source = {
        "file": path,
        "batches": (FRAME[start : start + 30] for start in range(0, 200, 30)),
        "dask": dd.from_pandas(FRAME, npartitions=3),
        "shuffled": FRAME.sample(frac=1, random_state=0),
    }.get(source_name, FRAME.drop(columns="baseline_score"))
    baseline = source.assign(y_score=BASELINE_SCORE) if source_name == "baseline source" else None

    def list_estimates(report):
        return [number for check in report.result.checks for number in (check.value, check.low, check.high)]

    assert list_estimates(evaluate(source, *CHECKS, baseline=baseline)) == approx(
        list_estimates(evaluate(FRAME, *CHECKS))
    )


@pytest.mark.parametrize("check", ["flip_rate <= 1", "psi <= 99", "mean(negative_flip_rate, by=shop) <= 1"])
def test_check_never_passes_without_baseline_rows(check):
    frame = FRAME.drop(columns="baseline_score")
    result = evaluate(frame, check, keep_predictions=True).result.checks[0]
    assert (result.status, result.reason_code) == ("failed", "no_baseline_store")
    with pytest.raises(ModelQualityError, check=lambda error: error.code == "keep_predictions_required"):
        evaluate(frame, check)


@pytest.mark.parametrize("check", ["flip_rate does not regress", "psi <= baseline + 0.1"])
def test_a_reference_is_rejected(check):
    with pytest.raises(ModelQualityError, check=lambda error: error.code == "baseline_metric_with_reference"):
        evaluate(FRAME, check)


@pytest.mark.parametrize("shift", [-1.5, 1.5])
def test_psi_detects_a_shift_from_a_constant_baseline(shift):
    data = {"y_true": np.linspace(0, 1, 50), "y_pred": np.full(50, 3 + shift), "baseline_pred": np.full(50, 3.0)}
    assert evaluate(data).metrics["psi"] == approx(2 * (1 - 1e-4) * np.log(1e4))


def test_psi_of_a_segment_is_that_of_its_rows_alone():
    segments = evaluate(FRAME, "psi(bins=5) < 0 per shop").result.checks[0].failed_segments.items
    expected = [evaluate(rows).metrics["psi(bins=5)"] for _, rows in FRAME.groupby("shop")]
    assert sorted(segment.value for segment in segments) == approx(sorted(expected))
